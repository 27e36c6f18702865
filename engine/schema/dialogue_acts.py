"""Dialogue act items, such as `inform(food="thai")`, and their one canonical spelling."""

import json
import re
from functools import lru_cache
from typing import NamedTuple

import msgspec

# A comma outside the quotes means that several items were run together.
_ITEM = re.compile(
    r"""\s* (?P<act> [^\s()=",&]+ ) \s* \(
        (?P<slot> [^()=",]* ) (?: = \s* (?P<value> "(?:[^"\\]|\\.)*" ) \s* )?
        \) \s*""",
    re.VERBOSE | re.DOTALL,
)
_quoted = json.JSONEncoder(ensure_ascii=False).encode


class Item(NamedTuple):
    act: str
    slot: str = ""
    value: str | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.act}({self.slot})"
        return f"{self.act}({self.slot}={_quoted(self.value)})"


@lru_cache(maxsize=4096)
def read_item(text: str) -> Item:
    """Raises ValueError for anything but `act()`, `act(slot)` and `act(slot="value")`."""
    match = _ITEM.fullmatch(text)
    if match is None:
        raise ValueError(text)
    value = match["value"] and msgspec.json.decode(match["value"], type=str)
    return Item(match["act"], match["slot"].strip(), value)
