"""The words that Sluice knows before any example, as a table of phrases that a model carries.

Number words come from the Unicode CLDR's spelling rules, and the rest from lexicon.toml.
"""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import product

import numpy as np
import regex

from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import kernel, no_alloc
from sluice.engine.numeric.namespaces import NO_WORDS
from sluice.engine.numeric.tables import CELL, Array, Counts, find, record, union
from sluice.engine.text import flags
from sluice.engine.text.characters import HYPOTHESIS_BREAK, SOFT, to_glyphs
from sluice.engine.text.normalize import without_accents
from sluice.engine.text.tokenizer import tokenize

# `value` is a number's value, or the tokens that a negator reaches. A phrase's prefixes have cells.
ENTRY = union(CELL, record(key="<i8", flags="<i4", value="<i4"))
BOTH_WAYS = 100  # is added to the reach of a negator that also reverses what came before it
_CLASSES = {
    "fillers": (flags.FILLER, 0),
    "please": (flags.FILLER | flags.OPENER | flags.CLOSER, 0),
    "homographs": (flags.HOMOGRAPH, 0),
    "starters": (flags.OPENER | flags.HESITATION, 0),
    "hesitations": (flags.OPENER | flags.CLOSER | flags.HESITATION, 0),
    "courtesy": (flags.OPENER | flags.CLOSER, 0),
    "openers": (flags.OPENER, 0),
    "closers": (flags.CLOSER, 0),
    "tags": (flags.TAG, 0),
    "lead_ins": (flags.LEAD_IN, 0),
    "small_talk": (flags.SMALL_TALK, 0),
    "isolating": (flags.ISOLATING, 0),
    "literal": (flags.IN_LEXICON, 0),
    "minus": (flags.MINUS, 0),
    "negators": (flags.NEGATOR, 5),
    "late_negators": (flags.NEGATOR, 5 + BOTH_WAYS),
    "negative_determiners": (flags.NEGATOR, 1),
    "joiners": (flags.JOINER, 0),
    "pronouns": (flags.PRONOUN, 0),
    "function_words": (flags.FUNCTION_WORD, 0),
}
_SPELT_NUMBERS = [*range(100), *range(100, 1001, 100)]  # larger ones are made of these
_UNMISTAKABLE = 5  # characters; `öhm` is shorter, and would take the English `ohm`
_SCALES = (100, 1000, 1_000_000)


@no_alloc
def longest_entry(lexicon: Array, tokens: Array, start: int) -> tuple[int, int, int]:
    """The end, flags and value of the longest phrase at `start`. With none, it ends there."""
    key, found = NO_WORDS, (start + 0, 0, 0)
    for at in range(start, len(tokens)):
        key = mix(key, tokens[at]["key"])
        entry = lexicon[find(lexicon, key)]
        if entry["key"] == 0 or (at > start and tokens[at]["flags"] & flags.BOUNDARY):
            break
        if entry["flags"]:
            found = (at + 1, entry["flags"] | found[1] & flags.LEAD_IN, entry["value"] + 0)
    return found


def load_lexicon(stored: bytes) -> Counts:
    lexicon = Counts(ENTRY)
    lexicon.restore(stored)
    return lexicon


@cache
def lexicon_of(language: str) -> Counts:
    """It never changes, so the models of one language share it."""
    entries = list(_closed_classes(language))
    for text, flag, value in _numbers(language):
        entries += [(spelling, flag, value) for spelling in _as_typed(text, is_own=True)]
    keys, bounds = _prefix_keys(HYPOTHESIS_BREAK.join(to_glyphs(text) for text, _, _ in entries))
    cells = defaultdict[int, tuple[int, int]](lambda: (0, 0), dict.fromkeys(keys.tolist(), (0, 0)))
    for key, (_, flag, value) in zip(keys[bounds[1:] - 1].tolist(), entries, strict=True):
        cells[key] = cells[key][0] | flag, value or cells[key][1]
    return load_lexicon(np.array([(key, *cell) for key, cell in cells.items()], CELL).tobytes())


def _closed_classes(language: str) -> Iterator[tuple[str, int, int]]:
    lists = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text("utf-8"))
    for code, classes in lists.items():
        is_own = code == language.partition("-")[0]
        for name, phrases in classes.items():
            for pattern in map(str.strip, phrases.split(",")):
                if is_own or not pattern.endswith("*"):
                    choices = (part.split("|") for part in regex.split("[{}]", pattern.rstrip("*")))
                    for text in map("".join, product(*choices)):
                        yield from ((each, *_CLASSES[name]) for each in _as_typed(text, is_own))


def _as_typed(text: str, is_own: bool) -> list[str]:
    """Without its accents too, unless it could then be a word of the model's language."""
    is_safe = is_own or len(text) >= _UNMISTAKABLE
    return list(dict.fromkeys([text, without_accents(text) if is_safe else text]))


def _numbers(language: str) -> Iterator[tuple[str, int, int]]:
    from unicode_rbnf import RbnfEngine  # A process that only parses never loads it.

    codes = language.replace("-", "_"), language.partition("-")[0]
    if not (known := [code for code in codes if code in RbnfEngine.get_supported_languages()]):
        return
    engine = RbnfEngine.for_language(known[0])

    def spellings(number: int) -> list[str]:
        return sorted(set(engine.format_number(number).text_by_ruleset.values()))

    for number in _SPELT_NUMBERS:
        yield from ((spelling, flags.NUMBER, number) for spelling in spellings(number))
    # A scale's own word is what follows the count, in each form that a count gives it.
    counts = "|".join(
        regex.escape(spelling) for count in (1, 2, 5) for spelling in spellings(count)
    )
    for scale in _SCALES:
        for spelling in (each for count in (1, 2, 5) for each in spellings(count * scale)):
            if word := regex.fullmatch(rf"(?:{counts})(?: |(?=\p{{Han}}))(\w+)", spelling):
                yield word[1], flags.NUMBER, scale


@kernel
def _prefix_keys(glyphs: bytes) -> tuple[Array, Array]:
    """The key of each phrase up to each of its tokens, and where each phrase's tokens start."""
    tokens, bounds, _ = tokenize(np.frombuffer(glyphs, np.int32))
    keys = np.empty(len(tokens), np.int64)
    for phrase in range(len(bounds) - 1):
        key = NO_WORDS
        for at in range(bounds[phrase], bounds[phrase + 1]):
            if tokens[at]["kind"] != SOFT:
                key = mix(key, tokens[at]["key"])
            keys[at] = key
    return keys, bounds
