"""Stated limits on input. Each is far above real use, and bounds the work of one message."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

MAX_MESSAGE_BYTES = 16 * 1024 * 1024  # holds a gazetteer of 200,000 values in one message
MAX_NESTING = 32
MAX_CHARACTERS = 8192  # in one text
MAX_TOKENS = 1024  # in one text
MAX_HYPOTHESES = 100
MAX_LABELS = 256  # entries of `slots`, `acts` or `context`
MAX_NAME_CHARACTERS = 1024  # of an id, an intent, a slot's name or an act

# Of the names in use in one model. They stop a producer that puts an id into a label.
MAX_NAMES = {"intents": 10_000, "slots": 2000, "acts": 20_000}
MAX_HEARD_CHARACTERS = 16_384  # of an N-best list; the hypotheses after that are not read

# A dataset is read whole, so that its edits can be found. A JSON Lines stream has no such limits.
MAX_DATASET_BYTES = 64 * 1024 * 1024  # of one file, with gzip and YAML's aliases expanded
MAX_DATASET_ROWS = 1_000_000
MAX_ROW_CHARACTERS = 128 * 1024  # of a line in a table: the most that `csv` takes in a cell

_VALUES_PER_MESSAGE = 5000  # far below the limit on size, so the message can be read back


def message_sized(values: Iterable[T]) -> Iterator[list[T]]:
    """A gazetteer's values, in parts that each fit one message."""
    rest = iter(values)
    return iter(lambda: list(islice(rest, _VALUES_PER_MESSAGE)), [])
