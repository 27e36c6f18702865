"""What each message does to the journal: ids, replacement, retraction and late labels."""

from collections.abc import Callable, Sequence

import msgspec

from sluice.engine.runtime import rereading, review
from sluice.engine.runtime.redundancy import Done, done_by, news_in, without
from sluice.engine.runtime.review import read_kept, wording
from sluice.engine.schema import messages
from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.fields import spelled
from sluice.engine.schema.messages import Amendment, Example, Request, ValueChange, said_text
from sluice.engine.schema.validation import merge
from sluice.engine.storage.changelog import Step, body_of, read_example
from sluice.engine.streaming.protocols import Effect, Receipt, Record
from sluice.engine.text.normalize import fold
from sluice.state import retention
from sluice.state.journal import Journal
from sluice.state.retention import REJECTION_SECONDS, Waiting
from sluice.state.rows import Row

Kept = tuple[Request, float]  # with the certainty of its answer
Provenance = tuple[float, str | None]  # when a change came, and from which source


class Recorder:
    """Writes within one transaction, and lists in `steps` what the live model must then do."""

    def __init__(
        self,
        journal: Journal,
        now: float,
        keep_seconds: float | None,
        admit: Callable[[Example], None] = lambda example: None,
    ) -> None:
        """`admit` raises MessageError for an example that the model has no room for."""
        self.journal, self.now, self._admit = journal, now, admit
        self.steps: list[Step] = []
        self.rejected: list[tuple[str, MessageError]] = []  # each with its place
        self.has_expired = False  # some rejected message
        self._expires = None if keep_seconds is None else now + keep_seconds
        self._rejection_seconds = min(keep_seconds or REJECTION_SECONDS, REJECTION_SECONDS)
        self._version = journal.totals.version
        self._done: dict[str, Done] = {}  # by file
        self._labels_wait = keep_seconds is not None and journal.waiting.exist()

    def record(self, record: Record) -> Receipt | MessageError:
        """A message to learn from or to set aside. A request to answer goes to `keep`."""
        if (seen := rereading.see(record, self.journal)) is None:
            return self._apply(record)
        if seen.row is None:
            return self._receipt("unchanged", None)
        if isinstance(outcome := self._apply(self._edited_part(seen)), Receipt):
            is_example = isinstance(record.message, Example)
            version = self.journal.version_of(seen.row.id) if is_example else outcome.version
            self.journal.rows.add(seen.file, seen.row, version)
        return outcome

    def _edited_part(self, seen: rereading.Seen) -> Record:
        """An edited line of values must not do again what it did before, and was undone since."""
        if not isinstance(change := seen.record.message, ValueChange):
            return seen.record
        if seen.file not in self._done:
            self._done[seen.file] = done_by(self.journal.rows.earlier_edits(seen.file))
        return seen.record._replace(message=without(change, self._done[seen.file]))

    def _apply(self, record: Record, received: float | None = None) -> Receipt | MessageError:
        came = self.now if received is None else received, record.source
        try:
            match record.message:
                case Example() as example:
                    receipt = self._hold(example, came)
                    self._join_waiting(example.id)
                    return receipt
                case ValueChange() as change:
                    return self._edit(change, "values", came)
                case messages.SettingsChange() as change:
                    return self._edit(change, "settings", came)
                case messages.Retraction(retract=id):
                    return self._retract(id, came)
                case Amendment() as amendment:
                    return self._amend(amendment, record.place, came)
                case messages.FileMemory(file=file, rows=rows):
                    known = (Row(name, n, bytes.fromhex(d), id) for name, n, d, id in rows)
                    self.journal.rows.adopt(file, known)
                    return self._receipt("unchanged", None)
                case Request(id=asked):
                    remedy = 'give "intent", "out_of_scope", "slots" or "acts"'
                    raise MessageError("message", f"has no label to learn; {remedy}", asked)
                case MessageError() as error:
                    raise error
            return self._receipt("skipped", None)
        except MessageError as error:
            self._reject(record, error)
            return error

    def revise_values(self, dataset: str, change: ValueChange, added: int | None = None) -> None:
        """Add a dataset's values, or put them in place of those that it `added` at a version."""
        came, body = (self.now, f"dataset:{dataset}"), body_of(change)
        if added is None:
            self.journal.add_values(self._step(came, change=change), body, dataset)
        else:
            self.journal.rewrite_values(self._step(came), added, body)

    def keep(self, answered: Sequence[Kept]) -> None:
        """Keep answered requests, if asked to, and join the labels that were waiting for them."""
        if self._expires is None or not answered:
            return
        rows = (
            retention.Kept(
                _key(request.id), review.wordings_in(request), certainty, body_of(request)
            )
            for request, certainty in answered
        )
        self.journal.requests.add(rows, self._expires)
        for request, _ in answered:
            self._join_waiting(_key(request.id))

    def dismiss(self, text: str) -> None:
        self.journal.requests.dismiss(wording(text))

    def expire(self) -> bool:
        """Drop what has been kept for long enough, and tell whether there was any."""
        late = self.journal.waiting.take_expired(self.now)
        for waiting in late:
            amendment, record = _unpacked(waiting)
            reason = "no request of this id came in time; check the id, or keep requests for longer"
            self._reject(record, MessageError("id", reason, amendment.id))
        self.has_expired = self.journal.rejected.expire(self.now - self._rejection_seconds)
        return self.journal.requests.expire(self.now) or self.has_expired or bool(late)

    def _reject(self, record: Record, error: MessageError) -> None:
        rejection = record.rejection(error, self.now)
        self.journal.reject(
            rejection, review.wordings_in_record(f"{rejection.raw}\n{rejection.reason}")
        )
        self.rejected.append((record.place, error))

    def _edit(
        self, edit: ValueChange | messages.SettingsChange, effect: Effect, came: Provenance
    ) -> Receipt:
        if (news := news_in(edit, self.journal)) is None:
            return self._receipt("unchanged", None)
        self.journal.add_values(self._step(came, change=news), body_of(news))
        return self._receipt(effect, None)

    def _hold(self, example: Example, came: Provenance) -> Receipt:
        self._admit(example)
        id, body = example.id, body_of(example)
        if id is None:
            id = f"{self._version + 1}{rereading.checksum_of(example)}"
            while self.journal.example(id) is not None:
                id += "+"
            example = msgspec.structs.replace(example, id=id)
            held, body = None, body_of(example)
        elif (held := self.journal.example(id)) == body:
            return self._receipt("unchanged", id)
        version, said = self._step(came, None if held is None else id, example), said_text(example)
        if held is not None:
            self.journal.remove_example(version, id)
        self.journal.add_example(version, id, fold(said), wording(said), body)
        if example.pin and example.nbest:
            self.dismiss(example.nbest[0].text)  # The queue knows it by what was heard.
        return self._receipt("learnt" if held is None else "replaced", id)

    def _retract(self, id: str, came: Provenance) -> Receipt:
        if is_held := self.journal.example(id) is not None:
            self.journal.remove_example(self._step(came, forget=id), id)
        self.journal.erase_traces(id)
        return self._receipt("retracted" if is_held else "unchanged", id)

    def _amend(self, amendment: Amendment, place: str, came: Provenance) -> Receipt:
        id = amendment.id
        if (held := self.journal.example(id)) is not None:
            return self._hold(merge(read_example(held), amendment), came)
        if (kept := self.journal.requests.get(id, self.now)) is not None:
            example = merge(read_kept(kept), amendment)
            if all(getattr(example, label) is None for label in messages.LABELS):
                request = example.as_request()
                self.journal.requests.update(id, review.wordings_in(request), body_of(request))
                return self._receipt("kept", id)
            receipt = self._hold(example, came)
            self.journal.requests.erase(id, [])
            return receipt
        if self._expires is None:
            fault = "no example of this id is held, and requests are not being kept"
            remedy = "run with --keep-requests, or send the whole example"
            raise MessageError("id", f"{fault}; {remedy}", id)
        waiting = Waiting(place, body_of(amendment), *came)
        self.journal.waiting.add(
            id, self._expires, waiting, review.wordings_in_amendment(amendment)
        )
        self._labels_wait = True
        return self._receipt("kept", id)

    def _join_waiting(self, id: str | None) -> None:
        if self._labels_wait and id is not None:
            for waiting in self.journal.waiting.take(id):
                self._apply(_unpacked(waiting)[1], waiting.received)

    def _step(
        self, came: Provenance, forget: str | None = None, change: messages.Change | None = None
    ) -> int:
        self._version = self.journal.next_version(*came)
        self.steps.append(Step(self._version, forget, change))
        return self._version

    def _receipt(self, effect: Effect, id: str | None) -> Receipt:
        return Receipt(effect, id, self._version)


def _key(id: str | float | None) -> str | None:
    return None if id is None else spelled(id)


def _unpacked(waiting: Waiting) -> tuple[Amendment, Record]:
    amendment = msgspec.json.decode(waiting.body, type=Amendment)
    raw = msgspec.json.encode({"id": amendment.id, "amend": True, **amendment.keys})
    return amendment, Record(amendment, waiting.place, raw, source=waiting.source)
