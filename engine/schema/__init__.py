"""The contract: messages, results, errors and limits, and their validation."""
