"""Telling speech on another topic from speech like the examples."""
