"""Checking another system's JSON against the part of its shape that Sluice reads."""

from typing import Any, TypeVar

import msgspec

from sluice.engine.schema.errors import MessageError
from sluice.state.errors import SluiceError

T = TypeVar("T")
Scalar = str | int | float


def shaped(data: Any, shape: type[T], maker: str) -> T:
    """`data` as `shape`. Numbers may come as strings, as some recognisers send them."""
    try:
        return msgspec.convert(data, shape, strict=False)
    except ValueError as error:
        fault, _, path = str(error).partition(" - at `$")
        field = path.strip(".`") or "message"
        raise MessageError(field, f"{fault}; write it as {maker} does") from None


def shaped_file(data: Any, shape: type[T], maker: str, name: str) -> T:
    """As `shaped`, where a fault leaves nothing of the file to read."""
    try:
        return shaped(data, shape, maker)
    except MessageError as error:
        raise SluiceError(f"{name}: {error}") from None
