"""Punctuation that belongs to a value, as in `7 p.m.` and `Yahoo!`, which no model sees."""

from collections.abc import Iterator

import msgspec
import regex

Vote = tuple[str, int]  # a word with marks on one side, and 1 if they were in its value, or else -1

_MOST_MARKS = 3
_WORD = r"(?:[\p{L}\p{M}]{1,40}|\d{0,40})"
_LAST_WORD, _FIRST_WORD = regex.compile(rf"(?r){_WORD}$"), regex.compile(_WORD)
_ABBREVIATION = regex.compile(r"(?r)(?<!\w)(?:\p{L}\.){2,}$")
_WORDS = regex.compile(r"[^\p{P}\s](?:.*[^\p{P}\s])?")
_OPENERS = {")": "(", "]": "[", "”": "“", "»": "«"}
_is_mark = regex.compile(r"\p{P}").match


def votes_of(text: str, words: tuple[int, int], label: tuple[int, int]) -> Iterator[Vote]:
    """What a label shows of the marks beside its `words`. Each is a start and an end."""
    for key, end in _outward(text, *words, 1):
        yield key, 1 if end <= label[1] else -1
        if end > label[1]:
            break
    for key, start in _outward(text, *words, -1):
        yield key, 1 if start >= label[0] else -1
        if start < label[0]:
            break


def marks_end(text: str, end: int) -> int:
    """Where the marks that follow a word end."""
    while _is_mark(text[end : end + 1]):
        end += 1
    return end


def _outward(text: str, start: int, end: int, step: int) -> Iterator[tuple[str, int]]:
    """The word at one edge with each further mark beside it, and the offset that this reaches."""
    for size in range(1, _MOST_MARKS + 1):
        at = end + size - 1 if step > 0 else start - size
        if not (0 <= at < len(text) and _is_mark(text[at])):
            return
        if step > 0:
            yield (_LAST_WORD.findall(text[start:end])[0] + text[end : at + 1]).casefold(), at + 1
        else:
            yield (text[at:start] + _FIRST_WORD.findall(text[start:end])[0]).casefold(), at


class Marks:
    def __init__(self) -> None:
        self._votes: dict[str, int] = {}

    def count(self, votes: list[Vote], amount: int) -> None:
        for key, vote in votes:
            self._votes[key] = self._votes.get(key, 0) + amount * vote
            if not self._votes[key]:
                del self._votes[key]

    def supply(self, form: str) -> None:
        if (_is_mark(form[:1]) or _is_mark(form[-1:])) and (words := _WORDS.search(form)):
            self.count(list(votes_of(form, words.span(), (0, len(form)))), 1)

    def widen(self, text: str, start: int, end: int) -> tuple[int, int]:
        """A span of words, with the marks that values have had there, or that it plainly needs."""
        if not (text[end : end + 1].strip() or text[start - 1 : start].strip()):
            return start, end
        first, last = start, end
        for key, at in _outward(text, start, end, 1):
            is_open = _OPENERS.get(text[at - 1], "\0") in text[start:end] and at == end + 1
            if self._votes.get(key, is_open or bool(_ABBREVIATION.search(text[start:at]))) <= 0:
                break
            last = at
        for key, at in _outward(text, start, end, -1):
            if self._votes.get(key, 0) <= 0:
                break
            first = at
        return first, last

    def dump(self) -> dict[str, int]:
        return dict(self._votes)

    def restore(self, stored: object) -> None:
        self._votes = msgspec.convert(stored, dict[str, int])
