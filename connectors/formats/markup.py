"""Labels written inside a string: Rasa's `[words](slot)` spans, and runs of dialogue acts."""

import json
import re
from typing import Any

from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.fields import over_limit
from sluice.engine.schema.limits import MAX_CHARACTERS, MAX_NAME_CHARACTERS

# No part may hold the bracket that opens it, so a line of stray brackets is read in linear time.
_SPAN = re.compile(
    rf"""\[ (?P<words> [^\[\]]+ ) \] (?:
          \( (?P<slot> [^():]+ ) (?: : (?P<value> [^)]{{0,{MAX_NAME_CHARACTERS}}} ) )? \)
        | (?P<labels> \{{ [^{{}}]* \}} | \[ \s* \{{ [^\[\]]* \] )
    )""",
    re.VERBOSE,
)
_MOST_MARKED_CHARACTERS = 8 * MAX_CHARACTERS  # room for the longest text, with many labels
_NEAR_MISS = re.compile(r"\] *[({]")
NEAR_MISSES = "brackets that are not quite [words](slot): they are read as text"

_ACT = re.compile(
    r"""[\s&,;|]* ( [^\s&,;|()]+ \s* \( (?: "(?:[^"\\]|\\.)*" | [^()"] )* \) )""", re.X
)


def read_markup(marked: str) -> tuple[str, list[dict[str, Any]]]:
    """The text without its markup, and its entities as Rasa's JSON spells them."""
    if len(marked) > _MOST_MARKED_CHARACTERS:
        raise over_limit("text", len(marked), MAX_CHARACTERS, "characters", "shorten it")
    pieces, entities, read, length = [], [], 0, 0
    for match in _SPAN.finditer(marked):
        before, words = marked[read : match.start()], match["words"]
        start = length + len(before)
        length, read = start + len(words), match.end()
        pieces += [before, words]
        entities += [label | {"start": start, "end": length} for label in _labels(match)]
    return "".join(pieces) + marked[read:], entities


def _labels(match: re.Match[str]) -> list[dict[str, Any]]:
    if match["slot"]:
        return [{"entity": match["slot"], "value": match["value"]}]
    try:
        labels = json.loads(match["labels"])
    except (ValueError, RecursionError):
        labels = None
    labels = labels if isinstance(labels, list) else [labels]
    if all(isinstance(label, dict) and "entity" in label for label in labels):
        return labels
    raise MessageError(
        "text",
        f"cannot read the label {shown(match[0])}; "
        'write it as [words]{"entity": "city"}, with straight double quotes',
    )


def has_near_miss(text: str) -> bool:
    """Whether a text that has lost its markup still seems to hold some."""
    return "]" in text and _NEAR_MISS.search(text) is not None


def slot_of(entity: dict[str, Any]) -> dict[str, Any]:
    """A Rasa entity as a slot. One with a role is the slot `entity:role`."""
    name, role = entity.get("entity"), entity.get("role")
    return {
        "slot": f"{name}:{role}" if name and role not in (None, "") else name,
        "start": entity.get("start"),
        "end": entity.get("end"),
        "value": entity.get("value"),
    }


def split_acts(run: str) -> list[str]:
    """`hello()&inform(food="thai")` as its items. What is no item comes last, to be rejected."""
    items, read = [], 0
    while match := _ACT.match(run, read):
        items.append(match[1])
        read = match.end()
    rest = run[read:].strip(" \t\r\n&,;|")
    return [*items, rest] if rest else items
