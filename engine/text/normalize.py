"""Texts as people compare them, for searching and scoring. `tokenizer` does so for the models."""

import re
import unicodedata


def split_words(text: str) -> list[str]:
    """Spacing and Unicode form are ignored, as editors change them unasked."""
    return unicodedata.normalize("NFKC", text).split()


def fold(text: str) -> str:
    """The same string for texts that differ only in spacing, Unicode form and case."""
    return " ".join(split_words(text)).casefold()


def without_accents(text: str) -> str:
    """As it is typed on a keyboard that has no accents for Latin letters."""
    return re.sub("(?<=[a-zA-Z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
