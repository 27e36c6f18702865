"""From the SOURCE and SINK of the command line to the objects that they name."""

import logging
import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sluice.connectors.cli.stderr import say
from sluice.connectors.extras import require
from sluice.connectors.files.datasets import DatasetSource, RecordsSource
from sluice.connectors.files.edited import EditedFileSource, key_of
from sluice.connectors.files.jsonl import FileSource, ReportLag
from sluice.connectors.files.pipes import PipeSource
from sluice.connectors.files.sinks import FileSink, LinesSink
from sluice.connectors.files.tail import LogSource
from sluice.connectors.formats import detect, read_records
from sluice.connectors.formats.datasets import validated
from sluice.connectors.formats.rows import Row
from sluice.connectors.kafka.address import SCHEME, KafkaOptions, is_kafka
from sluice.connectors.lines import STANDARD_STREAM, open_bytes
from sluice.engine.runtime.file_index import FileIndex
from sluice.engine.schema.errors import MessageError
from sluice.engine.streaming.protocols import Record, RejectSink, Sink, Source
from sluice.state.errors import SluiceError

if TYPE_CHECKING:  # It is an extra.
    from sluice.connectors.kafka.topics import Topics

log = logging.getLogger(__name__)


class Reading(NamedTuple):
    """How to read the sources."""

    format: str | None = None
    follow: bool = False
    prune: bool = False
    as_request: bool = False


class Complaints(RejectSink):
    """Names each bad message on standard error."""

    def add(self, record: Record, error: MessageError) -> None:
        say(f"{record.place}: {error}")


def check_endpoints(
    sources: Sequence[str], sink: str, reading: Reading, model: str | None = None
) -> None:
    """Catch a mistyped command before anything is created or learnt."""
    written = _file_behind(sink, 1)
    if model is not None and written is not None and written == _file_behind(model, 0):
        raise SluiceError(f"{model}: is both the model and the sink; write results to another file")
    seen = set()
    for source in sources:
        path = _local(source)
        detect(path, reading.format)
        if path.is_file() or not (path == STANDARD_STREAM or path.exists() or reading.follow):
            open_bytes(path).close()
        read = _file_behind(source, 0)
        if read is not None and read == written:
            raise SluiceError(
                f"{source}: is both a source and the sink; write results to another file"
            )
        if (read or source) in seen:
            raise SluiceError(f"{source}: is named twice; name each source once")
        seen.add(read or source)


def open_source(
    source: str,
    reading: Reading,
    files: FileIndex | None = None,
    report_lag: ReportLag | None = None,
) -> Source:
    """`files` is the learner's. A replica has none, and keeps no positions."""
    path = _local(source)
    format = detect(path, reading.format)
    if format != "jsonl":
        if reading.follow:
            log.info("%s: is read once, as %s; only JSON Lines can be followed", path, format)
        if files is None:
            return RecordsSource(read_records(path, format, as_request=reading.as_request))
        return DatasetSource(path, format, files, prune=reading.prune)
    # A file that is only parsed needs no position, and is quicker decoded on a second core.
    if _is_pipe(path) or reading.as_request:
        return PipeSource(path, as_request=reading.as_request)
    if files is not None and not reading.follow:
        return EditedFileSource(path, files, report_lag, prune=reading.prune)
    stream = f"file:{key_of(path, files) if files else path}"
    if reading.follow:
        return LogSource(path, stream, report_lag)
    return FileSource(path, stream, report_lag)


def open_requests(texts: Sequence[str], file: str | None, format: str | None) -> Source:
    """For `sluice parse`, which ignores labels."""
    if file is None:
        rows = (Row(f"text {number}", text) for number, text in enumerate(texts, 1))
        return RecordsSource(validated(row, as_request=True) for row in rows)
    check_endpoints([file], "-", reading := Reading(format, as_request=True))
    return open_source(file, reading)


def open_topics(
    sources: Sequence[str], sink: str, dead_letters: str | None, options: KafkaOptions
) -> "Topics":
    """Those of these endpoints that are in Kafka."""
    require("kafka", "kafka", SCHEME)
    from sluice.connectors.kafka.topics import Topics

    return Topics(sources, sink, dead_letters, options)


def open_sink(sink: str) -> Sink:
    path = _local(sink)
    if path == STANDARD_STREAM and sys.stdout.isatty():
        from sluice.connectors.cli.terminal import TerminalSink  # rich is slow to import

        return TerminalSink()
    return LinesSink() if path == STANDARD_STREAM else FileSink(path)


def _local(name: str) -> Path:
    if is_kafka(name):
        raise SluiceError(f"{SCHEME}: a topic has no end; read it with `sluice run`")
    if "://" in name:
        raise SluiceError(
            f"{name.partition('://')[0]}://: is not a kind of address that Sluice knows"
        )
    return Path(name)


def _is_pipe(path: Path) -> bool:
    # /dev/stdin is a different file on each run, even when it is redirected from one.
    is_descriptor = path in (STANDARD_STREAM, Path("/dev/stdin")) or path.is_relative_to("/dev/fd")
    return is_descriptor or (path.exists() and not path.is_file())


def _file_behind(name: str, standard: int) -> object:
    """What tells this ordinary file from any other, under any of its names."""
    try:
        found = os.fstat(standard) if Path(name) == STANDARD_STREAM else Path(name).stat()
    except OSError:
        return Path(name).resolve()
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
