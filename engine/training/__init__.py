"""Updating the models, online and in batch, with no journal, clock or thread."""
