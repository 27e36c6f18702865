"""An immutable model, for other threads, replicas and exported files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from sluice.engine.pipeline.parser import Parser
from sluice.engine.schema.messages import Example, Request
from sluice.engine.schema.results import Result
from sluice.engine.schema.validation import read_request
from sluice.engine.storage.checkpoint import read_parser
from sluice.engine.storage.migrations import read_model
from sluice.state import container
from sluice.state.errors import StateError
from sluice.state.folder import StateFolder, check_not_state

Parsable = str | Mapping[str, Any] | Request | Example


class Snapshot:
    """A model that no longer learns. Any number of threads may parse with it at once."""

    def __init__(self, parser: Parser) -> None:
        """Nothing may be learning into `parser`."""
        self.parser = parser

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Snapshot":
        """Read a snapshot file, or a state folder as it stands. Raises StateError."""
        path = Path(path)
        if path.is_dir():
            return cls(read_parser(StateFolder(path)))
        return cls.from_bytes(container.read_file(path, "snapshot"), str(path))

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the snapshot") -> "Snapshot":
        _, model = read_model("snapshot", data, name)
        try:
            return cls(Parser.load(model))
        except StateError as error:
            raise type(error)(f"{name}: {error}") from None

    @property
    def version(self) -> int:
        """The journal number of the last change that this model has learnt."""
        return self.parser.version

    @property
    def examples(self) -> int:
        return self.parser.examples

    def labels(self) -> dict[str, list[str]]:
        """The names in use, under "intents", "slots" and "acts"."""
        return self.parser.labels()

    def parse(self, message: Parsable) -> Result:
        """Parse a text or a message, whose labels are ignored. Raises MessageError."""
        return self.parser.parse(read_request(message))

    def parse_many(self, messages: Iterable[Parsable]) -> list[Result]:
        """The same answers as `parse`, in order, and faster."""
        return self.parser.parse_many(read_requests(messages))

    def to_bytes(self) -> bytes:
        return b"".join(self._pieces())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, atomically."""
        path = Path(path)
        if path.exists() and not path.is_file():
            raise StateError(f"{path}: is not an ordinary file; give a name such as model.sluice")
        check_not_state(path)
        container.write_atomically(path, self._pieces())

    def __repr__(self) -> str:
        return f"<Snapshot of version {self.version}, {self.examples} examples>"

    def _pieces(self) -> Iterator[bytes]:
        summary = {"version": self.version, "examples": self.examples}
        return container.pack("snapshot", summary, self.parser.dump())


def read_requests(messages: Iterable[Parsable]) -> list[Request]:
    if isinstance(messages, str | Mapping):
        raise TypeError("parse_many takes a list of texts or messages; use parse for one")
    return [read_request(message) for message in messages]
