"""Compiled hash tables and arithmetic, which know nothing of language."""
