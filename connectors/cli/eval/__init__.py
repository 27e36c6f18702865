"""`sluice eval`."""
