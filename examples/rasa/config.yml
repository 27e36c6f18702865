# No pipeline: Sluice is the NLU.
recipe: default.v1
assistant_id: travel
language: en
pipeline: []
policies:
- name: RulePolicy
