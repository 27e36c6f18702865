"""The ways in which typists and recognisers change a request without changing its meaning.

Each of `KINDS` is a pure function from an example and a seed to an example whose labels are still
right. The words that they insert or look for are English.
"""

from collections.abc import Callable, Iterator
from functools import partial
from random import Random

import regex

from sluice.engine.evaluation.rewrite import Edit, Labelled, rewrite
from sluice.engine.schema.messages import Example, said_text

Noise = Callable[[Example, int], Example]
_Kind = Callable[[Labelled, Random], Iterator[Edit]]

COMMA_SHARE = 0.1  # of the gaps between words: about one comma in a request of usual length
SHORTEST_MISTYPED = 4  # letters; a swap in a shorter word often makes another word


def _listed(phrases: str) -> tuple[str, ...]:
    return tuple(" ".join(phrase.split()) for phrase in phrases.split(","))


_POLITE_OPENINGS = _listed("""please, excuse me, if you don't mind, when you get a chance,
    if possible, do me a favour, sorry to bother you, quick one, if you would, pardon me""")
_POLITE_ENDINGS = _listed("""please, if you can, if you don't mind, if that's possible, would you,
    when you have a moment, if it's no trouble, pls, if you'd be so kind""")
# These are dialogue acts in themselves, so they would make an example's `acts` incomplete.
_GREETINGS = _listed("hi, hey, hello, hi there, good morning, okay thanks")
_THANKS = _listed("thanks, thank you, thanks a lot, cheers, thank you very much, much appreciated")
_HESITANT_OPENINGS = _listed("um, uh, er, erm, hmm, well, so, oh, let me see, uh so, i mean, umm")
_HESITANT_ENDINGS = _listed("um, uh, er, erm, hmm, you know, i guess, i think, or something, like")

_UNITS = _listed("""zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven,
    twelve, thirteen, fourteen, fifteen, sixteen, seventeen, eighteen, nineteen""")
_TENS = _listed("twenty, thirty, forty, fifty, sixty, seventy, eighty, ninety")
_NUMBERS = (*_UNITS, *(f"{t} {u}" if u else t for t in _TENS for u in ("", *_UNITS[1:10])))
_QUESTION_WORDS = _listed("""what, when, where, which, who, why, how, is, are, am, was, were, do,
    does, did, can, could, will, would, should, may""")
# A label does not say whether its value is a name, so all words but these are taken as names.
_NEVER_NAMES = (
    *_UNITS,
    *_TENS,
    *_listed("""a, an, the, and, or, of, in, on, at, to, for, from, with, by, me, my, our, this,
    that, next, last, now, today, tonight, tomorrow, yesterday, morning, afternoon, evening, night,
    noon, am, pm, o'clock, half, past, second, seconds, minute, minutes, hour, hours, day, days,
    week, weeks, month, months, year, years, people, here, nearby"""),
)

_FINAL_MARKS = ".?!…。？！؟।"
_PAUSES = ",;:、，،"
_MARKS = regex.compile(rf'[{_FINAL_MARKS}{_PAUSES}¿¡"“”«»()]+')
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’]*")
_GAP = regex.compile(r"(?<=\w)(?= \w)")
_LONG_WORD = regex.compile(rf"\p{{L}}{{{SHORTEST_MISTYPED},}}(?!\p{{M}})")
_NUMBER = regex.compile(
    r"(?<!\S|(?:hundred|thousand|million)(?: and)? )(?>[1-9]?[0-9]|\L<words>)"
    r"(?=[.,?!]*(?!\S))(?! (?:hundred|thousand|million))",
    regex.IGNORECASE | regex.ASCII,
    words=_NUMBERS,
)


def _final_mark(said: Labelled, draw: Random) -> Iterator[Edit]:
    return _ending_in(draw.choice(".?!"), said)


def _as_whisper_writes(said: Labelled, draw: Random) -> Iterator[Edit]:
    words = list(_WORD.finditer(said.text))
    for word in words:
        at, stem = word.start(), _stem(word[0])
        if said.text[at - 1 : at].isdigit():  # as in 7th
            continue
        opens = word is words[0] and not any(map(str.isalnum, said.text[:at]))
        in_value = any(start <= at < end for start, end in said.spans)
        if opens or stem == "i" or (in_value and word[0].lower() not in _NEVER_NAMES):
            yield Edit(at, at + 1, said.text[at].title())
    for gap in _GAP.finditer(said.masked()):
        if draw.random() < COMMA_SHARE:
            yield Edit(gap.start(), gap.end(), ",")
    if said.text.rstrip()[-1] not in _FINAL_MARKS:
        asks = words and _stem(words[0][0]) in _QUESTION_WORDS
        yield from _ending_in("?" if asks else ".", said)


def _capitals(said: Labelled, draw: Random) -> Iterator[Edit]:
    """One character at a time, since `ß` becomes `SS` and moves the spans after it."""
    for at, character in enumerate(said.text):
        if character.upper() != character:
            yield Edit(at, at + 1, character.upper())


def _lower_case(said: Labelled, draw: Random) -> Iterator[Edit]:
    """Marks stay inside a labelled value, and inside a word or number such as `5:30` or `.5`."""
    text = said.text
    for at, character in enumerate(text):
        if character.lower() != character:
            yield Edit(at, at + 1, character.lower())
    for marks in _MARKS.finditer(said.masked()):
        start, end = marks.span()
        before, after = text[start - 1 : start], text[end : end + 1]
        joins = before.isalnum() and after.isalnum()
        if marks[0] in (".", ",", ":") and (joins or after.isdigit()):
            continue
        yield Edit(start, end, " " if joins and (before + after).isascii() else "")


def _opening(
    phrases: tuple[str, ...], acts: tuple[str, ...], said: Labelled, draw: Random
) -> Iterator[Edit]:
    phrase = draw.choice(phrases if said.has_acts else phrases + acts)
    yield Edit(0, 0, phrase + draw.choice((" ", ", ")))


def _ending(
    phrases: tuple[str, ...], acts: tuple[str, ...], said: Labelled, draw: Random
) -> Iterator[Edit]:
    phrase, end = draw.choice(phrases if said.has_acts else phrases + acts), _end_of_words(said)
    yield Edit(end, end, draw.choice((" ", ", ")) + phrase)


def _swapped_letters(said: Labelled, draw: Random) -> Iterator[Edit]:
    """Never a word's first letter, which typists seldom get wrong."""
    text, edges = said.text, {edge for span in said.spans for edge in span}
    words = []
    for word in _LONG_WORD.finditer(text):
        pairs = range(word.start() + 1, word.end() - 1)
        if places := [at for at in pairs if text[at] != text[at + 1] and at + 1 not in edges]:
            words.append(places)
    if words:
        at = draw.choice(draw.choice(words))
        yield Edit(at, at + 2, text[at + 1] + text[at])


def _swapped_numbers(said: Labelled, draw: Random) -> Iterator[Edit]:
    """Whole numbers under 100, in either direction."""
    masked = said.masked()
    for match in _NUMBER.finditer(said.text):
        number, at = match[0].lower(), match.start()
        if any(start <= at < end for start, end in said.by_value):
            continue  # The label would have to change with it.
        if number.isdigit():
            yield Edit(at, match.end(), _NUMBERS[int(number)])
        elif number != "one" or masked[at] == "_":  # Unlabelled, it is mostly as in `that one`.
            yield Edit(at, match.end(), str(_NUMBERS.index(number)))


def _stem(word: str) -> str:
    return word.lower().replace("’", "'").partition("'")[0]


def _end_of_words(said: Labelled) -> int:
    """Where the final marks and spaces begin. A mark that ends a value belongs to the value."""
    return len(said.masked().rstrip().rstrip(f"{_FINAL_MARKS}{_PAUSES} "))


def _ending_in(mark: str, said: Labelled) -> Iterator[Edit]:
    end = _end_of_words(said)
    if end and said.text[end - 1] not in _FINAL_MARKS:
        yield Edit(end, len(said.text), mark)


def _noisy(kind: _Kind, example: Example, seed: int = 0) -> Example:
    """Every hypothesis gets the same draws, as they are hearings of one utterance."""
    return rewrite(example, lambda said: kind(said, Random(f"{seed} {said_text(example)}")))


_KINDS: dict[str, _Kind] = {
    "final punctuation": _final_mark,
    "as Whisper writes": _as_whisper_writes,
    "all capitals": _capitals,
    "bare lower case": _lower_case,
    "courtesy at start": partial(_opening, _POLITE_OPENINGS, _GREETINGS),
    "courtesy at end": partial(_ending, _POLITE_ENDINGS, _THANKS),
    "hesitation at start": partial(_opening, _HESITANT_OPENINGS, ()),
    "hesitation at end": partial(_ending, _HESITANT_ENDINGS, ()),
    "letters swapped": _swapped_letters,
    "numbers respelt": _swapped_numbers,
}
KINDS: dict[str, Noise] = {name: partial(_noisy, kind) for name, kind in _KINDS.items()}
