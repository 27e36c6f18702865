"""One token for a number however it is written: `twelve hundred`, `1,200` and `1200` are alike."""

from sluice.engine.numeric.hashing import mix
from sluice.engine.numeric.jit import inline, no_alloc
from sluice.engine.numeric.namespaces import LITERAL_NUMBER
from sluice.engine.numeric.tables import Array, Struct
from sluice.engine.text import flags
from sluice.engine.text.characters import DIGIT
from sluice.engine.text.lexicon import longest_entry
from sluice.engine.text.pool import MOST_DIGITS, Pool, append
from sluice.engine.text.tokenizer import seal, spoken_keys

_HUNDRED, _THOUSAND, _LARGEST_SCALE = 100, 1000, 10**6
_ZERO, _MINUS, _COMMA, _DOT = map(ord, "0-,.")
_SHORT_KEY = 2**31 - 1  # fits beside the characters of an encoded utterance
_GROUP = 3  # digits between the commas of a large number


@no_alloc
def _read_words(lexicon: Array, tokens: Array, end: int, value: int) -> tuple[int, int]:
    """Go on from a number's first phrase, as in `two thousand and five`. Returns end and value."""
    total = 0
    while end < len(tokens) and not tokens[end]["flags"] & flags.BOUNDARY:
        after, kind, part = longest_entry(lexicon, tokens, end)
        is_joined = (kind & flags.JOINER) != 0
        if is_joined:
            after, kind, part = longest_entry(lexicon, tokens, after)
        if not kind & flags.NUMBER or part == 0:
            break
        if value >= _THOUSAND and value > part:
            total, value = total + value, 0
        is_scale = part == _HUNDRED or part >= _THOUSAND
        if is_scale and not is_joined and 0 < value < part and total < _LARGEST_SCALE * _THOUSAND:
            value *= part
        elif (value == 0 and total > part) or (value % _HUNDRED == 0 and part < _HUNDRED <= value):
            value += part
        else:
            break
        end = after
    return end, total + value


@inline
def _whole_digits(token: Struct, characters: Array) -> int:
    at = token["first"] + 0  # as int64
    while at < token["last"] and characters[at] != _DOT:
        at += 1
    return int(at - token["first"])


@no_alloc
def _read_commas(tokens: Array, start: int, characters: Array) -> tuple[int, bool]:
    """The end of a number such as `1,500` or `12,50`, and whether its comma is a decimal one."""
    end = start + 1
    while end + 1 < len(tokens) and characters[tokens[end]["first"]] == _COMMA:
        joins = tokens[end]["flags"] & tokens[end + 1]["flags"] & flags.GLUED
        is_cut = (tokens[end]["flags"] | tokens[end + 1]["flags"]) & flags.BOUNDARY
        if not joins or is_cut or tokens[end + 1]["kind"] != DIGIT:
            break
        end += 2
    if end == start + 1 or tokens[end - 1]["last"] - tokens[start]["first"] > MOST_DIGITS:
        return start + 1, False
    if _whole_digits(tokens[end - 1], characters) == _GROUP:
        return end, False
    is_decimal = end == start + 3 and tokens[end - 1]["last"] - tokens[end - 1]["first"] < _GROUP
    return end if is_decimal else start + 1, is_decimal


@no_alloc
def _append_digits(pool: Pool, number: int) -> None:
    size = 1
    while number >= 10**size:
        size += 1
    for place in range(size - 1, -1, -1):
        append(pool, _ZERO + number // 10**place % 10)


@no_alloc
def read_number(
    lexicon: Array, tokens: Array, start: int, size: int, pool: Pool
) -> tuple[int, int]:
    """Put the number at `start` after `tokens[:size]`. Returns its end, and the new size."""
    token, first, is_decimal = tokens[start], pool.used[0], False
    end, kind, value = longest_entry(lexicon, tokens, start)
    if kind & flags.NUMBER:
        end, value = _read_words(lexicon, tokens, end, value)
    else:
        end, is_decimal = _read_commas(tokens, start, pool.characters)
    literal = mix(LITERAL_NUMBER, spoken_keys(tokens[start:end])[1]) & _SHORT_KEY
    is_negative = size > 0 and tokens[size - 1]["flags"] & flags.MINUS != 0
    if is_negative and not token["flags"] & flags.BOUNDARY:
        size -= 1
        append(pool, _MINUS + 0)  # as int64
        literal = mix(tokens[size]["literal"], literal) & _SHORT_KEY
        token["start"] = tokens[size]["start"]
        token["flags"] = tokens[size]["flags"] & ~flags.MINUS | flags.NUMBER
    if kind & flags.NUMBER:
        token["flags"] |= flags.NUMBER
        _append_digits(pool, value)
    elif pool.used[0] > first or end > start + 1:
        for at in range(token["first"], min(tokens[end - 1]["last"], token["first"] + MOST_DIGITS)):
            if pool.characters[at] != _COMMA or is_decimal:
                append(pool, _DOT if pool.characters[at] == _COMMA else pool.characters[at] + 0)
    token["literal"], token["end"] = literal, tokens[end - 1]["end"]
    if pool.used[0] > first:
        token["first"], token["last"], token["kind"] = first, pool.used[0], DIGIT
        seal(token, pool.characters)
    tokens[size] = token
    return end, size + 1
