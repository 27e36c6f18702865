"""From the SOURCE, SINK and MODEL of the command line to the objects that they name."""

import logging
import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sluice.connectors.cli.terminal import TerminalSink
from sluice.connectors.extras import require
from sluice.connectors.files.datasets import DatasetSource, RecordsSource
from sluice.connectors.files.jsonl import FileSource, ReportLag
from sluice.connectors.files.pipes import PipeSource
from sluice.connectors.files.sinks import FileSink, LinesSink
from sluice.connectors.files.tail import LogSource
from sluice.connectors.formats import detect, read_records
from sluice.connectors.kafka.address import SCHEME, is_kafka
from sluice.connectors.kafka.options import KafkaOptions
from sluice.connectors.lines import STANDARD_STREAM, open_bytes
from sluice.engine.streaming.protocols import Sink, Source
from sluice.state.errors import SluiceError

if TYPE_CHECKING:  # A process that only parses files must pay for neither Kafka nor River.
    from sluice.connectors.kafka.topics import Topics
    from sluice.engine.runtime.file_index import FileIndex

log = logging.getLogger(__name__)


class Reading(NamedTuple):
    """How to read the sources."""

    format: str | None = None
    follow: bool = False
    prune: bool = False
    as_request: bool = False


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
    files: "FileIndex | None" = None,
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
    stream = f"file:{files.register(path) if files else path}"
    if reading.follow:
        return LogSource(path, stream, report_lag)
    return FileSource(path, stream, report_lag)


def open_topics(
    sources: Sequence[str], sink: str, dead_letters: str | None, options: KafkaOptions
) -> "Topics":
    """Those of these endpoints that are in Kafka."""
    require("kafka", "kafka", SCHEME)
    from sluice.connectors.kafka.topics import Topics

    return Topics(sources, sink, dead_letters, options)


def open_sink(sink: str) -> Sink:
    path = _local(sink)
    if path != STANDARD_STREAM:
        return FileSink(path)
    return TerminalSink() if sys.stdout.isatty() else LinesSink()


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
    is_descriptor = (
        path == STANDARD_STREAM or path.is_relative_to("/dev/fd") or path == Path("/dev/stdin")
    )
    return is_descriptor or (path.exists() and not path.is_file())


def _file_behind(name: str, standard: int) -> object:
    """What tells this ordinary file from any other, under any of its names."""
    try:
        found = os.fstat(standard) if Path(name) == STANDARD_STREAM else Path(name).stat()
    except OSError:
        return Path(name).resolve()
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
