"""The learner as a service: its transactions, locks and threads."""
