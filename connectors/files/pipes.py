"""Standard input, or any other pipe. It has no position: only ids prevent double counting."""

import queue
import threading
from contextlib import suppress
from pathlib import Path

from sluice.connectors.formats.records import records_of
from sluice.connectors.lines import Line, LineReader, input_name, open_bytes
from sluice.engine.streaming.protocols import Batch, Positions, Record, Source


class PipeSource(Source):
    def __init__(self, path: Path, *, as_request: bool = False) -> None:
        self._path = path
        self._name = input_name(path)
        self._as_request = as_request
        # A read may block for ever, so its thread ends only with the pipe or the process.
        self._chunks: queue.Queue[list[Record] | Exception | None] = queue.Queue(maxsize=1)

    def open(self, positions: Positions) -> None:
        threading.Thread(target=self._read, name="sluice-pipe", daemon=True).start()

    def poll(self, timeout: float) -> Batch | None:
        with suppress(queue.Empty):
            chunk = self._chunks.get(timeout=timeout)
            if isinstance(chunk, Exception):
                raise chunk
            return None if chunk is None else Batch(chunk, {})
        return Batch([], {})

    def _read(self) -> None:
        try:
            with open_bytes(self._path) as file:
                reader = LineReader(file, self._name)
                while (lines := reader.read()) is not None:
                    self._put(lines)
                self._put(reader.finish())
            self._chunks.put(None)
        except Exception as error:
            self._chunks.put(error)

    def _put(self, lines: list[Line]) -> None:
        records = records_of(lines, self._name, f"pipe:{self._path}", self._as_request)
        self._chunks.put(list(records))
