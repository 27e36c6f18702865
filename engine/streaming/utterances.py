"""Joining the pieces in a sequence of records into whole utterances, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from sluice.engine.schema.errors import MessageError
from sluice.engine.schema.messages import Message, Skipped
from sluice.engine.schema.validation import read_message
from sluice.engine.streaming.pieces import Piece, consecutive, has_speech
from sluice.engine.streaming.protocols import Record

MAX_HELD_BYTES = 4 * 2**20  # some ten thousand callers, all in mid-sentence at once


class Speaker(NamedTuple):
    source: str | None
    key: bytes | None
    call: str | None
    channel: int | None


class Unfinished(msgspec.Struct, frozen=True):
    speaker: Speaker
    place: str  # of its latest piece
    said: Piece  # all its pieces as one


class Held(NamedTuple):
    utterance: Unfinished
    stored: bytes
    begun: float  # the values of `Utterances.now` at its first piece and at its latest
    heard: float


class Utterances:
    """An utterance that cannot be held any longer ends early. None is ever dropped."""

    def __init__(self) -> None:
        self.now = 0.0  # Its owner keeps the time.
        self.held: dict[Speaker, Held] = {}  # the longest silent first
        self.changed: set[str | None] = set()  # sources, until the owner clears it
        self._bytes = 0

    def add(self, record: Record) -> list[Record]:
        """The records to act on in place of this one."""
        if not isinstance(piece := record.message, Piece):
            return [record]
        speaker = Speaker(record.source, record.key, piece.call, piece.channel)
        if piece.nbest is None:
            ended = [self._end(each, piece) for each in self._meant(speaker, piece)]
        else:
            ended = list(self._extend(Unfinished(speaker, record.place, piece)))
        while self._bytes > MAX_HELD_BYTES:
            ended.append(self._end(next(iter(self.held))))
        return ended or [record._replace(message=Skipped())]

    def end(self, is_over: Callable[[Held], bool] = lambda _: True) -> list[Record]:
        return [self._end(speaker) for speaker, held in list(self.held.items()) if is_over(held)]

    def restore(self, stored: bytes) -> None:
        self._hold(msgspec.json.decode(stored, type=Unfinished), self.now)

    def _extend(self, new: Unfinished) -> Iterator[Record]:
        speaker, piece, begun = new.speaker, new.said, self.now
        if not (piece.is_last or has_speech(piece.nbest or ())):
            return
        if (held := self.held.get(speaker)) is not None:
            if (both := _both(held.utterance.said, piece)) is None:
                yield self._end(speaker)
            else:
                new, begun = Unfinished(speaker, new.place, both), self._release(speaker).begun
        if piece.is_last:
            yield _record(new)
        else:
            self._hold(new, begun)

    def _meant(self, sender: Speaker, notice: Piece) -> list[Speaker]:
        """Those whose utterance a notice ends. If it names no call, its time must tell which."""
        fitting = [
            speaker
            for speaker in self.held
            if speaker[:2] == sender[:2]
            and sender.channel in (None, speaker.channel)
            and (sender.call is None or speaker.call in (None, sender.call))
        ]
        if sender.call is not None or notice.last_word is None:
            return fitting
        time = notice.last_word[0]

        def distance(speaker: Speaker) -> float:
            first, last = self.held[speaker].utterance.said.last_word or (time, time)
            is_possible = speaker.call is None or first <= time <= last
            return abs(time - (first + last) / 2) if is_possible else float("inf")

        nearest = min(reversed(fitting), key=distance, default=None)
        return [] if nearest is None or distance(nearest) == float("inf") else [nearest]

    def _hold(self, utterance: Unfinished, begun: float) -> None:
        stored = msgspec.json.encode(utterance)
        self.held[utterance.speaker] = Held(utterance, stored, begun, self.now)
        self._bytes += len(stored)
        self.changed.add(utterance.speaker.source)

    def _release(self, speaker: Speaker) -> Held:
        held = self.held.pop(speaker)
        self._bytes -= len(held.stored)
        self.changed.add(speaker.source)
        return held

    def _end(self, speaker: Speaker, notice: Piece | None = None) -> Record:
        return _record(self._release(speaker).utterance, notice)


def joined(records: Iterable[Record]) -> Iterator[Record]:
    """A whole sequence, whose end also ends its utterances."""
    utterances = Utterances()
    for record in records:
        yield from utterances.add(record)
    yield from utterances.end()


def _both(earlier: Piece, later: Piece) -> Piece | None:
    """The two as one, or None if they are too long together or the audio has begun again."""
    if earlier.start is not None and later.start is not None and later.start < earlier.start:
        return None
    try:
        nbest = tuple(consecutive([earlier.nbest or (), later.nbest or ()]))
    except MessageError:
        return None
    return msgspec.structs.replace(later, nbest=nbest, keys=earlier.keys | later.keys)


def _record(utterance: Unfinished, notice: Piece | None = None) -> Record:
    said, speaker = utterance.said, utterance.speaker
    data = said.keys | (notice.keys if notice else {}) | {"nbest": msgspec.to_builtins(said.nbest)}
    message: Message | MessageError
    try:
        message = read_message(data)
    except MessageError as error:  # Each piece was valid, but their labels may contradict.
        message = error.with_traceback(None)
    return Record(message, utterance.place, msgspec.json.encode(data), speaker.key, speaker.source)
