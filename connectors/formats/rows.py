"""What every dataset reader gives: rows in the contract's keys, and notes on what it left out."""

from collections import Counter
from typing import Any, NamedTuple

from sluice.engine.schema.errors import MessageError


class Row(NamedTuple):
    """A message as plain data, not yet validated, or the reason why the row gave none."""

    place: str
    data: Any | MessageError


# How often the file held each thing that Sluice does not use, by a plural phrase that names it.
Unused = Counter[str]
