"""Rasa's training data and events."""
