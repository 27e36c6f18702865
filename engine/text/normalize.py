"""Texts as people compare them, for searching and scoring. `tokenizer` does so for the models."""

import unicodedata


def split_words(text: str) -> list[str]:
    """Spacing and Unicode form are ignored, as editors change them unasked."""
    return unicodedata.normalize("NFKC", text).split()


def fold(text: str) -> str:
    """The same string for texts that differ only in spacing, Unicode form and case."""
    return " ".join(split_words(text)).casefold()
