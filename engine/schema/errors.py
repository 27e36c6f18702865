"""The errors for a message that breaks the contract, and for a rebuild that fails."""

import reprlib

from sluice.state.errors import SluiceError

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60
_BRIEF.maxlevel = 2
_JSON_WORDS = {None: "null", True: "true", False: "false"}


class RebuildError(SluiceError):
    """A rebuild failed. The models that were there before it serve on."""


class MessageError(SluiceError, ValueError):
    """A bad message. `field` is the path to the fault, and `id` the message's, if readable.

    `is_request` says that someone is waiting for an answer to the rejected message.
    """

    index: int | None = None  # the message's place in a list that was refused whole

    def __init__(
        self, field: str, message: str, id: str | float | None = None, is_request: bool = False
    ) -> None:
        super().__init__(field, message, id, is_request)
        self.field = field
        self.message = message
        self.id = id
        self.is_request = is_request

    def __str__(self) -> str:
        owner = "" if self.id is None else f" (id {shown(self.id)})"
        return f"{self.field}{owner}: {self.message}"

    def of_message(self, id: str | float | None, *, is_request: bool) -> "MessageError":
        """The same fault, now that the message around it is known."""
        return MessageError(self.field, self.message, id, is_request)

    def inside(self, path: str) -> "MessageError":
        """The same fault, seen from the field that holds this one."""
        return MessageError(path + self.field, self.message, self.id, self.is_request)


def shown(value: object) -> str:
    """An offending value for an error's text: short, on one line, and safe to print."""
    if value is None or isinstance(value, bool):
        return _JSON_WORDS[value]
    try:
        return _BRIEF.repr(value)
    except ValueError:  # Python refuses to spell an integer of thousands of digits.
        return "a huge number"
