"""How far a partition has been read, and how a topic's bookmarks are kept in the journal."""

from itertools import starmap
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata

NO_EPOCH = -1
_LOSS = "sluice loss: "  # Other tools may write a group's metadata too.


class Bookmark(NamedTuple):
    offset: int  # of the next record to read
    # A broker that loses records gives their offsets to new ones, but under a later leader epoch.
    epoch: int = NO_EPOCH
    # A loss that is not yet accepted. Later writes can hide it, so it is kept once it is seen.
    loss: str = ""

    @classmethod
    def of(cls, kept: OffsetAndMetadata) -> "Bookmark":
        before, _, loss = (kept.metadata or "").partition(_LOSS)
        epoch = NO_EPOCH if kept.leader_epoch is None else kept.leader_epoch
        return cls(kept.offset, epoch, "" if before else loss)

    def for_kafka(self) -> OffsetAndMetadata:
        return OffsetAndMetadata(self.offset, self.loss and _LOSS + self.loss, self.epoch)


def packed(topic_id: str | None, bookmarks: list[Bookmark]) -> list[Any]:
    """The id, and then a list for each field, with an entry for each partition."""
    return [topic_id, *map(list, zip(*bookmarks, strict=True))]


def unpacked(position: list[Any]) -> tuple[str | None, list[Bookmark]]:
    """Release 0.1.0 kept only the list of offsets."""
    topic_id, *fields = position
    return topic_id, list(starmap(Bookmark, zip(*fields, strict=True)))
