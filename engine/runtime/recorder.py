"""What each message does to the journal: ids, replacement, retraction and late labels."""

import zlib
from collections.abc import Sequence

import msgspec

from sluice.engine.runtime.review import read_kept, wordings, words_in_record
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import spelled
from sluice.engine.schema.messages import (
    LABELS,
    Amendment,
    Change,
    Example,
    Request,
    Retraction,
    ValueChange,
    said_text,
)
from sluice.engine.schema.validation import merge
from sluice.engine.storage.changelog import Step, body_of, read_example
from sluice.engine.streaming.protocols import Effect, Receipt, Record
from sluice.engine.text.normalize import fold
from sluice.state.journal import Journal

_read_amendment = msgspec.json.Decoder(Amendment).decode


class Recorder:
    """Writes within one transaction, and lists in `steps` what the live model must then do."""

    def __init__(self, journal: Journal, now: float, keep_seconds: float | None) -> None:
        self.journal = journal
        self.steps: list[Step] = []
        self.now = now
        self._expires = None if keep_seconds is None else now + keep_seconds
        self._version = journal.totals.version
        self._labels_wait = keep_seconds is not None and journal.waiting.exist()

    def record(self, record: Record) -> Receipt | MessageError:
        """Any record but a good request."""
        try:
            match record.message:
                case Example() as example:
                    receipt = self._hold(example)
                    self._join_waiting(example.id)
                    return receipt
                case ValueChange() as change:
                    return self.add_values(change)
                case Retraction(retract=id):
                    return self._retract(id)
                case Amendment() as amendment:
                    return self._amend(amendment, record.place)
                case MessageError() as error:
                    raise error
            return self._receipt("skipped", None)
        except MessageError as error:
            self.reject(record, error)
            return error

    def add_values(self, change: ValueChange, origin: str | None = None) -> Receipt:
        self.journal.add_values(self._step(change=change), body_of(change), origin)
        return self._receipt("values", None)

    def rewrite_values(self, added: int, change: ValueChange, origin: str) -> None:
        self.journal.rewrite_values(self._step(), added, body_of(change))

    def reject(self, record: Record, error: MessageError) -> None:
        rejection = record.rejection(error, self.now)
        self.journal.reject(rejection, words_in_record(rejection.raw))

    def keep(self, answered: Sequence[tuple[Request, float]]) -> None:
        """Keep answered requests, if asked to, and join the labels that were waiting for them."""
        if self._expires is None or not answered:
            return
        self.journal.requests.add(
            (_key(request.id), fold(said_text(request)), certainty, self._expires, _kept(request))
            for request, certainty in answered
        )
        for request, _ in answered:
            self._join_waiting(_key(request.id))

    def dismiss(self, text: str) -> None:
        self.journal.requests.dismiss(fold(text))

    def expire(self) -> bool:
        """Drop what has been kept for long enough, and tell whether there was any."""
        late = self.journal.waiting.take_expired(self.now)
        for place, body in late:
            amendment = _read_amendment(body)
            reason = "no request of this id came in time; check the id, or keep requests for longer"
            error = MessageError("id", reason, amendment.id)
            self.reject(Record(error, place, _wire(amendment)), error)
        return self.journal.requests.expire(self.now) or bool(late)

    def _hold(self, example: Example) -> Receipt:
        id, body = example.id, body_of(example)
        if id is None:
            # The checksum keeps apart the ids that two state folders give, should they be merged.
            id = f"{self._version + 1}-{zlib.crc32(body.encode()):08x}"
            while self.journal.example(id) is not None:
                id += "+"
            example = msgspec.structs.replace(example, id=id)
            held, body = None, body_of(example)
        elif (held := self.journal.example(id)) == body:
            return self._receipt("unchanged", id)
        version = self._step(None if held is None else id, example)
        if held is not None:
            self.journal.remove_example(version, id)
        self.journal.add_example(version, id, fold(said_text(example)), body)
        if example.pin and example.nbest:
            # The queue knows it by what was heard, not what was said.
            self.dismiss(example.nbest[0].text)
        return self._receipt("learnt" if held is None else "replaced", id)

    def _retract(self, id: str) -> Receipt:
        held = self.journal.example(id)
        self.journal.erase_traces(id, [] if held is None else wordings(read_example(held)))
        if held is None:
            return self._receipt("unchanged", id)
        self.journal.remove_example(self._step(forget=id), id)
        return self._receipt("retracted", id)

    def _amend(self, amendment: Amendment, place: str) -> Receipt:
        id = amendment.id
        if (held := self.journal.example(id)) is not None:
            return self._hold(merge(read_example(held), amendment))
        if (kept := self.journal.requests.get(id, self.now)) is not None:
            example = merge(read_kept(kept), amendment)
            if all(getattr(example, label) is None for label in LABELS):
                self.journal.requests.update(id, body_of(example.as_request()))
                return self._receipt("kept", id)
            self.journal.requests.erase(id, [])
            return self._hold(example)
        if self._expires is None:
            raise MessageError(
                "id",
                "no example of this id is held, and requests are not being kept; "
                "run with --keep-requests, or send the whole example",
                id,
            )
        self.journal.waiting.add(id, place, self._expires, body_of(amendment))
        self._labels_wait = True
        return self._receipt("kept", id)

    def _join_waiting(self, id: str | None) -> None:
        if self._labels_wait and id is not None:
            for place, body in self.journal.waiting.take(id):
                amendment = _read_amendment(body)
                self.record(Record(amendment, place, _wire(amendment)))

    def _step(self, forget: str | None = None, change: Change | None = None) -> int:
        self._version = self.journal.next_version()
        self.steps.append(Step(self._version, forget, change))
        return self._version

    def _receipt(self, effect: Effect, id: str | None) -> Receipt:
        return Receipt(effect, id, self._version)


def _key(id: str | float | None) -> str | None:
    return None if id is None else spelled(id)


def _kept(request: Request) -> str:
    """`meta` is only ever echoed, so it is not stored."""
    return body_of(Request(request.text, request.nbest, request.context, request.id))


def _wire(amendment: Amendment) -> bytes:
    return msgspec.json.encode({"id": amendment.id, "amend": True, **amendment.keys})
