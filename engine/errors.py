"""The error for a message that breaks the contract."""

from sluice.state.errors import SluiceError


class MessageError(SluiceError, ValueError):
    """A bad message. `field` is the path to the fault, and `id` the message's, if readable."""

    def __init__(self, field: str, message: str, id: str | float | None = None) -> None:
        super().__init__(field, message, id)
        self.field = field
        self.message = message
        self.id = id

    def __str__(self) -> str:
        owner = "" if self.id is None else f" (id {self.id!r})"
        return f"{self.field}{owner}: {self.message}"
