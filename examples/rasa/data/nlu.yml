version: "3.1"
nlu:
- intent: greet
  examples: |
    - hello
    - hi there
    - good morning
    - hey
    - hello again
- intent: book_flight
  examples: |
    - fly me from [Oslo]{"entity": "city", "role": "from"} to [Lima]{"entity": "city", "role": "to"}
    - book a flight from [Paris]{"entity": "city", "role": "from"} to [Oslo]{"entity": "city", "role": "to"}
    - I need to get to [Paris]{"entity": "city", "role": "to"} from [Cairo]{"entity": "city", "role": "from"}
    - a ticket from [Lima]{"entity": "city", "role": "from"} to [Cairo]{"entity": "city", "role": "to"} please
    - fly me from [Cairo]{"entity": "city", "role": "from"} to [NYC]{"entity": "city", "role": "to", "value": "New York"}
    - book a flight to [Lima]{"entity": "city", "role": "to"} from [New York]{"entity": "city", "role": "from"}
- intent: faq/baggage
  examples: |
    - how heavy may my bag be
    - what is the baggage allowance
    - can I bring a suitcase
- intent: faq/pets
  examples: |
    - can my dog come
    - are pets allowed on board
    - may I bring my cat
