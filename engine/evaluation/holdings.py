"""What a learner would hold at the end of a stream, without learning it."""

from sluice.engine.schema import fields
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import (
    Amendment,
    Change,
    Example,
    Message,
    Request,
    Retraction,
    ValueChange,
)
from sluice.engine.schema.validation import merge


class Holdings:
    """Replacements, amendments and retractions are settled, so no example is in two folds."""

    def __init__(self) -> None:
        self._held: dict[object, Change] = {}
        self._requests: dict[tuple[str, str], Request] = {}

    def add(self, message: Message, scope: str = "") -> None:
        """Ids are compared within one scope. Raises MessageError if an amendment fits nothing."""
        match message:
            case Example(id=None) | ValueChange():
                self._held[object()] = message
            case Example(id=id) if self._held.get((scope, id)) != message:
                self._held.pop((scope, id), None)
                self._held[scope, id] = message
            case Request(id=id) if id is not None:
                self._requests[scope, fields.spelled(id)] = message
            case Retraction(id):
                self._held.pop((scope, id), None)
                self._requests.pop((scope, id), None)
            case Amendment(id):
                utterance = self._held.get((scope, id)) or self._requests.get((scope, id))
                if not isinstance(utterance, Example | Request):
                    raise MessageError("id", "names no earlier example or request to amend", id)
                self.add(merge(utterance, message), scope)

    def changes(self) -> list[Change]:
        return list(self._held.values())
