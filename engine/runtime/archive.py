"""A learner's journal as people browse it. It is `Engine.archive`."""

from sluice.engine.runtime.review import ReviewItem, read_kept
from sluice.engine.runtime.transaction import Writer
from sluice.engine.schema.messages import Example
from sluice.engine.storage.changelog import read_example
from sluice.engine.text.normalize import fold
from sluice.state.retention import Rejection


class Archive:
    """Each call waits for the batch in hand, so a server should make it from a worker thread."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer

    def example(self, id: str) -> Example | None:
        with self._writer.reading() as journal:
            body = journal.example(id)
        return None if body is None else read_example(body)

    def search(self, query: str = "", *, limit: int = 50, offset: int = 0) -> list[Example]:
        """The examples that contain these words, or have this id or intent, the newest first."""
        with self._writer.reading() as journal:
            bodies = journal.search(query, fold(query), limit, offset)
        return [read_example(body) for body in bodies]

    def least_certain(self, limit: int = 50) -> list[ReviewItem]:
        """Kept requests, one for each wording that no example has, the least certain first."""
        with self._writer.reading() as journal:
            rows = journal.requests.least_certain(self._writer.clock(), limit)
        return [ReviewItem(read_kept(body), certainty, count) for body, certainty, count in rows]

    def dismiss(self, text: str) -> None:
        """Take this wording off the queue until it is said again. Its requests stay kept."""
        self._writer.commit(lambda recorder: recorder.dismiss(text))

    def rejections(self, limit: int = 50) -> list[Rejection]:
        """The latest messages that were set aside, the newest first."""
        with self._writer.reading() as journal:
            return journal.rejected.latest(limit)
