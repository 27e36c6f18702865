"""One reader for each field of a message: outside data in, a trusted value or an error out.

Readers of list entries name a fault by its path within the entry, and the list adds the rest,
so that no path is built for good input.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeVar

import msgspec

from sluice.engine.schema import limits
from sluice.engine.schema.dialogue_acts import Item, read_item
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.messages import Hypothesis, Slot

T = TypeVar("T")

SILENCE = (Hypothesis(""),)
_ROUNDED_ONE = 1.001  # Recognisers that sum in single precision report a little over 1.

_JSON_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?(?:e[-+][0-9]{1,2})?")
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,3}")


def expected(field: str, what: str, value: object) -> MessageError:
    if value is None:
        return MessageError(field, f"is missing; give {what}")
    return MessageError(field, f"expected {what}, got {shown(value)}")


def over_limit(field: str, count: int, limit: int, unit: str, remedy: str) -> MessageError:
    return MessageError(field, f"{count:,} {unit} is over the limit of {limit:,}; {remedy}")


def _string(value: str, field: str, limit: int, remedy: str = "shorten it") -> str:
    if len(value) > limit:
        raise over_limit(field, len(value), limit, "characters", remedy)
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise MessageError(
                field,
                f"character {error.start} is the lone surrogate {shown(value[error.start])}, "
                "half of a character that was cut or wrongly decoded; send whole characters",
            ) from None
    return value if type(value) is str else str.__str__(value)


def _number(value: object) -> int | float | None:
    """A finite number of any type, NumPy's included, as Python's; None for anything else."""
    if isinstance(value, bool) or not isinstance(value, float | int | Real):
        return None
    try:
        finite = math.isfinite(value)
    except OverflowError:
        return None
    if not finite:
        return None
    return float(value) if type(value) is float or not isinstance(value, Integral) else int(value)


def read_text(value: object, field: str = "text") -> str:
    if not isinstance(value, str):
        raise expected(field, "the words as a string", value)
    remedy = "send one utterance at a time"
    text = _string(value, field, limits.MAX_CHARACTERS, remedy)
    if len(text) > limits.MAX_TOKENS:
        from sluice.engine.text.tokenizer import tokens_of  # slow to import, and seldom needed

        if (tokens := len(tokens_of(text).tokens)) > limits.MAX_TOKENS:
            raise over_limit(field, tokens, limits.MAX_TOKENS, "tokens", remedy)
    return text


def read_id(value: object, field: str = "id") -> str | int | float:
    """A string or a number, as it was sent."""
    if isinstance(value, str):
        return _string(value, field, limits.MAX_NAME_CHARACTERS)
    if (number := _number(value)) is None:
        raise expected(field, "a string or a number", value)
    return number


def spelled(name: str | float) -> str:
    """A string or number as the string that it is compared by: 7, 7.0 and "7" are all "7"."""
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def _composed(label: str) -> str:
    """In NFC: two names that look the same would compete, and nobody could see why.

    Values are left as they were sent, since programs look them up.
    """
    return unicodedata.normalize("NFC", label)


def read_name(value: object, field: str) -> str:
    """An intent, a slot's name or a category."""
    if name := spelled(read_id(value, field)).strip():
        return _composed(name)
    raise MessageError(field, "is blank; give a name, or leave the label out if it is unknown")


def _value(value: object, field: str, limit: int = limits.MAX_NAME_CHARACTERS) -> str:
    """A slot's value or a surface form, which may come out blank."""
    if isinstance(value, str):
        return _string(value, field, limit).strip()
    if isinstance(value, bool):
        return shown(value)
    return "" if value is None else spelled(read_id(value, field))


def read_flag(value: object, field: str) -> bool:
    if not isinstance(value, bool):
        raise expected(field, "true or false, without quotes", value)
    return value


def read_probability(value: object, field: str) -> float:
    if (number := _number(value)) is None or not 0 <= number <= 1:
        raise expected(field, "a number from 0 to 1", value)
    return float(number)


def read_language(value: object, field: str) -> str:
    """A BCP 47 tag in its usual case, such as `pt-BR` or `zh-Hant`."""
    if not isinstance(value, str) or not _LANGUAGE_TAG.fullmatch(value):
        raise expected(field, 'a language tag such as "en", "de" or "pt-BR"', value)
    language, *rest = value.replace("_", "-").split("-")
    return "-".join([language.lower(), *(p.title() if len(p) == 4 else p.upper() for p in rest)])


def _entries(
    value: object, field: str, read: Callable[[Any], T], limit: int, example: str
) -> tuple[T, ...]:
    if not isinstance(value, list | tuple):
        raise expected(field, f"a list such as {example}", value)
    if len(value) > limit:
        raise over_limit(field, len(value), limit, "entries", "send fewer")
    entries: list[T] = []
    try:
        for entry in value:
            entries.append(read(entry))
    except MessageError as error:
        raise error.inside(f"{field}[{len(entries)}]") from None
    return tuple(entries)


def _hypothesis(entry: Any) -> Hypothesis:
    if type(entry) is not dict:
        if isinstance(entry, str):
            return Hypothesis(read_text(entry, ""))
        if not isinstance(entry, Mapping):
            raise expected("", 'an object such as {"text": "thai food", "p": 0.7}', entry)
    text, p = entry.get("text"), entry.get("p")
    # The usual entry needs no further call: this runs ten times in a parse.
    if not (type(text) is str and text.isascii() and len(text) <= limits.MAX_TOKENS):
        text = read_text(text, ".text")
    if type(p) is float and 0.0 <= p <= 1.0:
        return Hypothesis(text, p)
    if p is not None:
        score = _number(p)
        if score is None or not 0 <= score <= _ROUNDED_ONE:
            raise expected(".p", 'a number from 0 to 1 (a log score goes in "logp")', p)
        return Hypothesis(text, min(float(score), 1.0))
    if (logp := entry.get("logp")) is None:
        return Hypothesis(text)
    if (score := _number(logp)) is None:
        raise expected(".logp", "a finite number (leave out a score that is unknown)", logp)
    return Hypothesis(text, None, float(score))


def read_nbest(value: object) -> tuple[Hypothesis, ...]:
    """Never empty: a recogniser that offers nothing has heard silence."""
    example = '[{"text": "thai food", "p": 0.7}]'
    nbest = _entries(value, "nbest", _hypothesis, limits.MAX_HYPOTHESES, example)
    for hypothesis in nbest:
        if hypothesis.logp is not None:
            if any(other.p is not None for other in nbest):
                raise MessageError("nbest", 'mixes "p" and "logp"; score a whole list one way')
            break
    return nbest or SILENCE


@lru_cache(maxsize=4096)
def _canonical_item(text: str) -> str:
    _string(text, "", limits.MAX_NAME_CHARACTERS)
    try:
        act, slot, value = read_item(text)
    except ValueError:
        raise _not_an_item(text) from None
    return str(Item(_composed(act), _composed(slot), value))


def _not_an_item(value: object) -> MessageError:
    return expected("", 'one item such as bye(), request(phone) or inform(food="thai")', value)


def _item(entry: object) -> str:
    if not isinstance(entry, str):
        raise _not_an_item(entry)
    return _canonical_item(entry)


def read_items(value: object, field: str) -> tuple[str, ...]:
    """`acts` or `context`, each item once and in its canonical spelling."""
    items = _entries(value, field, _item, limits.MAX_LABELS, '["request(phone)"]')
    return items if len(items) < 2 else tuple(dict.fromkeys(items))


def _offset(value: object, field: str) -> int:
    number = value if type(value) is int else _number(value)
    if number is None or number < 0 or number != int(number):
        raise expected(field, "a whole number of code points, from 0", value)
    return int(number)


def _slot(entry: object) -> Slot:
    if not isinstance(entry, dict | Mapping):
        raise expected("", 'an object such as {"slot": "food", "start": 0, "end": 4}', entry)
    name = read_name(entry.get("slot"), ".slot")
    value = _value(entry.get("value"), ".value", limits.MAX_CHARACTERS) or None
    start, end = entry.get("start"), entry.get("end")
    is_json = not isinstance(entry.get("value"), str) or entry.get("json") is True
    is_json &= value is not None and _JSON_SCALAR.fullmatch(value) is not None
    if start is not None or end is not None:
        return Slot(name, _offset(start, ".start"), _offset(end, ".end"), value, is_json)
    if value is None:
        raise MessageError("", f'slot {shown(name)} needs "start" and "end", a "value", or both')
    return Slot(name, value=value, json=is_json)


def read_slots(value: object) -> tuple[Slot, ...]:
    example = '[{"slot": "food", "value": "thai"}]'
    return _entries(value, "slots", _slot, limits.MAX_LABELS, example)


def check_spans(slots: Sequence[Slot], text: str | None) -> None:
    """Spans may overlap or cut a word; they must cover something of `text`."""
    for index, slot in enumerate(slots):
        if slot.start is None or slot.end is None:
            continue
        if text is None:
            fault = 'needs "text" to point into; add the transcript, or give the "value" alone'
        elif slot.end > len(text):
            fault = (
                f"runs past the end of the text, which has {len(text)} code points; "
                "count code points, not bytes or UTF-16 units"
            )
        elif not text[slot.start : slot.end].strip():
            fault = 'covers no words; "end" is the position just after the last character'
        else:
            continue
        span = f"{shown(slot.start)} to {shown(slot.end)}"
        raise MessageError(f"slots[{index}]", f"the span {span} of {shown(slot.slot)} {fault}")


def _forms(value: object) -> tuple[str, ...]:
    entries = value if isinstance(value, list | tuple | set | frozenset) else (value,)
    forms = dict.fromkeys(_value(entry, "") for entry in entries)  # lets other threads run
    forms.pop("", None)
    return tuple(sorted(forms) if isinstance(value, set | frozenset) else forms)


def read_removed(value: object) -> tuple[str, ...]:
    """One category of `remove_values`."""
    if isinstance(value, Mapping):
        raise expected("", 'a list of whole values such as ["thai"]', value)
    return _forms(value)


def read_values(value: object) -> dict[str, tuple[str, ...]]:
    """One category of `values`. A value with no surface form is said as it is written."""
    if not isinstance(value, Mapping):
        return {form: (form,) for form in _forms(value)}
    values: dict[str, tuple[str, ...]] = {}
    for key, forms in value.items():
        try:
            if name := _value(key, ""):
                said = _forms(forms) or (name,)
                values[name] = _forms(values[name] + said) if name in values else said
        except MessageError as error:
            raise error.inside(f"[{shown(key)}]") from None
    return values


def read_categories(value: object, field: str, read: Callable[[object], T]) -> dict[str, T]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise expected(field, 'an object of categories such as {"food": ["thai"]}', value)
    categories = {}
    for key, entries in value.items():
        try:
            name = read_name(key, "")
            if name in categories:
                raise MessageError("", "is given twice; join the two")
            if entries is not None:
                categories[name] = read(entries)
        except MessageError as error:
            raise error.inside(f"{field}[{shown(key)}]") from None
    return categories


def too_deep(field: str) -> MessageError:
    limit = limits.MAX_NESTING
    return MessageError(field, f"is nested deeper than the limit of {limit} levels; flatten it")


def check_nesting(data: object, field: str, levels: int = limits.MAX_NESTING) -> None:
    level: list[Any] = [data] if type(data) in (dict, list) else []
    for _ in range(levels):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    if level:
        raise too_deep(field)


def _extension_bytes(value: object) -> bytes:
    if isinstance(value, msgspec.msgpack.Ext):
        return bytes(value.data)
    raise TypeError(f"it holds a {type(value).__name__}")


_META_ENCODER = msgspec.json.Encoder(enc_hook=_extension_bytes)


def read_meta(value: object) -> Any:
    """A copy in JSON's own types, so that echoing it cannot fail after the parse."""
    try:
        meta = msgspec.json.decode(_META_ENCODER.encode(value))
    except RecursionError:
        raise too_deep("meta") from None
    except (TypeError, ValueError) as error:
        fault = f"cannot be echoed as JSON ({error}); use only what JSON can hold"
        raise MessageError("meta", fault) from None
    check_nesting(meta, "meta", limits.MAX_NESTING - 1)
    return meta
