"""A growing log, followed through rotation, copying and replacement, also across restarts.

A ledger says which bytes have been read. Whenever the files do anything but grow, it is matched
to them afresh, just as at a start. Whatever it does not cover is then read, the oldest first.
"""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from sluice.connectors.files.contents import (
    Content,
    MovedError,
    is_permitted,
    open_found,
    reopen,
    version_of,
)
from sluice.connectors.files.cursor import Cursor, Probe
from sluice.connectors.files.ledger import Entry, Kind, Positioner
from sluice.connectors.files.matching import Matching
from sluice.connectors.files.rotations import Found, Name, files_beside, find, oldest_first
from sluice.connectors.formats.records import records_of
from sluice.connectors.lines import GzipError
from sluice.engine.streaming.protocols import Batch, Positions, Source

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_SWEEP_SECONDS = 1.0  # An idle follower watches the newest files, and lists the folder this often.
_PATIENCE_SECONDS = 5.0  # for more to be written to a deleted file, or to a log that is refilling
_WATCHED = 3  # the log, and the rotations that a slow writer is most likely to have open


@dataclass(eq=False)
class _Track:
    """A file between one matching and the next."""

    content: Content
    entry: Entry
    found: Found  # at the last look
    changed_at: float
    is_readable: bool  # It is no copy, and had something in it when it was matched.
    is_drained: bool
    cursor: Cursor | None = None
    probe: Probe | None = None  # of the log's end when it was matched, which may be unread
    copies: list[Entry] = field(default_factory=list)  # of more than has been read of it

    def is_intact(self) -> bool:
        cursor, probe = self.cursor, self.probe
        return not cursor or (cursor.is_intact() and (not probe or probe.is_in(cursor.file)))

    def close(self) -> None:
        if self.cursor:
            self.cursor.file.close()
        self.cursor = None


class LogSource(Source):
    def __init__(
        self,
        path: Path,
        stream: str,
        report_lag: Callable[[str, int | None], None] | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`stream` is the name of its position."""
        self._path, self._stream, self._report_lag, self._clock = path, stream, report_lag, clock
        self.streams = [stream]
        self._positioner = Positioner(stream, {})
        self._size_at_start = math.inf
        self._tracks: list[_Track] = []  # in the order of reading
        self._log: _Track | None = None
        self._layout: dict[int, Path] | None = None  # as matched, or None if a matching is due
        self._inodes: set[int] = set()
        self._looked_at = 0.0
        self._is_refilling = False
        self._only_log_moved = True
        self._failure: int | None = None
        self._warned: set[str] = set()

    def open(self, positions: Positions) -> None:
        self._positioner = Positioner(self._stream, positions)
        with suppress(OSError):  # `poll` tries again, and reports it.
            self._match()
            if self._log is None:
                log.info("%s: does not exist yet; waiting for it", self._path)
            else:
                self._size_at_start = self._log.found.size

    def poll(self, timeout: float) -> Batch:
        try:
            if not self._is_idle():
                batch, self._failure = self._step(), None
                return batch
        except OSError as error:
            # Nothing moves until a step succeeds, so waiting out a failure costs no line.
            self._layout = None
            if not isinstance(error, MovedError) and error.errno != self._failure:
                self._failure = error.errno
                log.warning("%s: cannot be read (%s); trying again", self._path, error.strerror)
        time.sleep(min(timeout, _POLL_SECONDS))
        return Batch([], {})

    def commit(self, positions: Positions) -> None:
        """Only the journal keeps a file's position."""
        if self._report_lag:
            with suppress(OSError):
                cursors = [t.cursor for t in self._tracks if t.cursor and not t.is_drained]
                self._report_lag(self._stream, sum(cursor.unread_lines() for cursor in cursors))

    def has_caught_up(self) -> bool:
        if (track := self._next()) is None:
            return self._layout is not None
        return track is self._log and track.entry.offset >= self._size_at_start

    def close(self) -> None:
        for track in self._tracks:
            track.close()

    def _is_idle(self) -> bool:
        if self._layout is None or self._next() or not self._only_log_moved:
            return False
        if self._clock() - self._looked_at >= _SWEEP_SECONDS:
            return False
        if self._log is None:
            if self._path.is_file():
                return False
        elif not self._log.is_intact():
            return False
        return all(self._now(track) == track.found for track in self._tracks[-_WATCHED:])

    def _step(self) -> Batch:
        if self._layout is not None and (track := self._next()):
            self._read(track)
        # Looking after reading means that no copy is ever behind the position without being known.
        if not self._have_only_grown():
            self._match()
        records, track = [], self._next()
        # The first ledger is stored alone, so that no crash after an answer can leave none.
        if self._positioner.has_stored and track and (cursor := track.cursor) and cursor.lines:
            head = track.entry.head or self._head(track, cursor)
            records = list(records_of(cursor.take(), str(track.found.path), self._stream))
            track.entry.move_to(cursor.mark)
            track.entry.head = head
            self._note_progress(track)
        current = None if self._is_refilling else self._log
        positions = self._positioner.changes(
            current.entry if current else None,
            current.cursor.mark if current and current.cursor else None,
            log_only=self._only_log_moved,
        )
        self._only_log_moved = True
        return Batch(records, positions)

    def _next(self) -> _Track | None:
        return next((track for track in self._tracks if not track.is_drained), None)

    def _read(self, track: _Track) -> None:
        try:
            if track.cursor is None:
                track.cursor = Cursor(open_found(track.found), str(track.found.path), track.entry)
            if track.cursor.lines or track.cursor.read():
                return
        except GzipError as error:  # If it is still being written, it is matched again later.
            self._warn(str(error))
            track.close()
            track.is_drained = True
            return
        except OSError:
            if not track.content.is_gone:  # The reader may have dropped part of a chunk.
                track.close()
            raise
        cursor = track.cursor
        if self._may_finish(track, cursor):
            cursor.lines += cursor.reader.finish()
        track.is_drained = not cursor.lines
        if track.is_drained and track is not self._log:
            if not cursor.reader.unfinished and cursor.file.tell() == track.found.size:
                track.entry.move_to(cursor.reader.mark)
                cursor.take()
                track.entry.version = version_of(track.found)
                self._note_progress(track)
            if not self._stays_open(track):
                track.close()

    def _may_finish(self, track: _Track, cursor: Cursor) -> bool:
        """Whether to stop waiting for the end of a rotation's last line."""
        later = self._tracks[self._tracks.index(track) + 1 :]
        if not cursor.reader.unfinished or not any(other.is_readable for other in later):
            return False
        if cursor.reader.compressed or len(later) >= _WATCHED:
            return True
        try:
            msgspec.json.decode(cursor.reader.unfinished)
        except (ValueError, RecursionError):
            return False
        return True

    def _stays_open(self, track: _Track) -> bool:
        if track is self._log or track.content.is_gone:
            return True
        return track in self._tracks[-_WATCHED:] and not track.content.is_compressed

    def _head(self, track: _Track, cursor: Cursor) -> bytes:
        head = Content(track.found, cursor.file.fileno()).head_within(cursor.reader.mark.offset)
        if not cursor.is_intact():
            raise MovedError
        return head

    def _note_progress(self, track: _Track) -> None:
        entries = self._positioner.ledger.entries
        passed = [copy for copy in track.copies if copy.offset <= track.entry.offset]
        track.copies = [copy for copy in track.copies if copy not in passed]
        entries[:0] = passed
        if passed or track is not self._log:
            self._only_log_moved = False
        if track is self._log:  # It has begun anew, so it can no longer resume an earlier log.
            for entry in entries:
                if entry.kind is Kind.LOG and entry is not track.entry:
                    entry.kind, self._only_log_moved = Kind.ROTATION, False

    def _now(self, track: _Track) -> Found | None:
        found = track.found
        if track.content.is_gone and track.cursor:
            return Found.of(found.path, found.name, os.fstat(track.cursor.file.fileno()))
        return find(found.path, found.name)

    def _have_only_grown(self) -> bool:
        """Look at the folder, and note which of the open files have more to read."""
        listing, now = files_beside(self._path, self._inodes), self._clock()
        self._looked_at = now
        if _layout_of(listing) != self._layout:
            return False
        for track in self._tracks:
            found = self._now(track) if track.content.is_gone else listing[track.found.inode]
            if found is None or not track.is_intact():
                return False
            if found.version != track.found.version:
                if not (track.cursor and track.is_readable) or track.cursor.reader.compressed:
                    return False
                track.is_drained, track.changed_at, track.entry.version = False, now, 0
            elif self._has_lapsed(track):
                return False
            track.found = found
        return True

    def _has_lapsed(self, track: _Track) -> bool:
        """Whether the wait for a refilling log, or for a file that has left the folder, is over."""
        if self._clock() - track.changed_at < _PATIENCE_SECONDS:
            return False
        if track is self._log:
            return self._is_refilling
        has_moved_on = self._log is not None and self._log.is_readable
        return track.content.is_gone and track.is_drained and has_moved_on

    def _match(self) -> None:
        """Match the ledger to the files. If this raises, nothing has changed."""
        self._layout = None
        held = {track.found.inode: track for track in self._tracks}
        inodes = {entry.inode for entry in self._positioner.ledger.entries if not entry.is_lost}
        with ExitStack() as undo:
            # Probes from before and after the look show if the log is truncated meanwhile.
            file, probes = None, []
            if before := find(self._path, Name()):
                file = undo.enter_context(open_found(before))
                probes.append(Probe.before(before.size, file))
            listing = files_beside(self._path, inodes)
            others, current = self._contents(listing, held)
            if (before and before.inode) != (current and current.found.inode):
                raise MovedError
            if file and current:
                probes.append(Probe.before(current.found.size, file))
            matching = Matching(self._positioner.ledger, others, current)
            is_refilling = matching.log_may_be_refilling()
            tracks = self._tracks_for(matching, held)
            if file:
                tracks[-1].probe = probes[-1]
                tracks[-1].cursor = tracks[-1].cursor or Cursor(
                    undo.enter_context(reopen(file)), str(self._path), tracks[-1].entry
                )
            is_truncated = file and not all(probe.is_in(file) for probe in probes)
            if is_truncated or _layout_of(files_beside(self._path, inodes)) != _layout_of(listing):
                raise MovedError
            undo.pop_all()
        if file:
            file.close()
        self._take_up(tracks, tracks[-1] if current else None, is_refilling)
        self._positioner.ledger, self._only_log_moved = matching.ledger, False
        self._layout, self._inodes = _layout_of(listing), inodes

    def _contents(
        self, listing: dict[int, Found], held: dict[int, _Track]
    ) -> tuple[list[Content], Content | None]:
        """The other files, the oldest first, and the log."""
        contents, gone, current = {}, [], None
        for inode, track in held.items():
            if (cursor := track.cursor) is None:
                continue
            if found := listing.get(inode):
                contents[inode] = Content(found, cursor.file.fileno())
                if cursor.is_intact() and not cursor.reader.compressed:
                    contents[inode].vouch(cursor.mark)
            elif not (track.content.is_gone and self._has_lapsed(track)):
                status = os.fstat(cursor.file.fileno())
                found = Found.of(track.found.path, track.found.name, status)
                gone.append(Content(found, cursor.file.fileno(), is_gone=True))
        others = []
        for found in listing.values():
            content = contents.setdefault(found.inode, Content(found))
            if found.path == self._path:
                current = content
            elif is_permitted(found):
                others.append(found)
            elif found.name.is_rotation:
                self._warn(f"{found.path}: is skipped until Sluice has permission to read it")
        return [*gone, *(contents[found.inode] for found in oldest_first(others))], current

    def _tracks_for(self, matching: Matching, held: dict[int, _Track]) -> list[_Track]:
        tracks = {}
        for share in matching.shares:
            content, entry, found = share.content, share.entry, share.content.found
            old, original = held.get(found.inode), share.original
            if content.is_gone and original and original.entry.kind is Kind.LOG:
                continue
            is_readable = entry.kind is not Kind.COPY and not content.is_empty
            is_drained = not is_readable or entry.version == version_of(found)
            is_same = old and old.found.version == found.version
            changed_at = old.changed_at if old and is_same else self._clock()
            track = tracks[content] = _Track(
                content, entry, found, changed_at, is_readable, is_drained
            )
            if cursor := old and old.cursor:
                is_in_step = cursor.mark.offset == entry.offset and cursor.is_intact()
                # One that was opened on an empty file could not tell whether that is gzipped.
                is_in_step &= cursor.reader.compressed == content.is_compressed
                if is_in_step or (content.is_gone and is_drained):
                    track.cursor = cursor
                elif content.is_gone:
                    track.cursor = Cursor(reopen(cursor.file), str(found.path), entry)
        for share in matching.shares:
            if share.original and share.entry.offset > share.original.entry.offset:
                tracks[share.original.content].copies.append(share.entry)
        return list(tracks.values())

    def _take_up(self, tracks: list[_Track], current: _Track | None, is_refilling: bool) -> None:
        kept = {track.cursor for track in tracks}
        for track in self._tracks:
            if track.cursor not in kept:
                track.close()
        self._tracks, self._log = tracks, current
        for track in tracks:
            if track.is_drained and not self._stays_open(track):
                track.close()
        self._is_refilling = is_refilling
        if current and is_refilling:
            if self._has_lapsed(current):
                self._is_refilling = False
            else:
                current.is_readable, current.is_drained = False, True

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)


def _layout_of(listing: dict[int, Found]) -> dict[int, Path]:
    return {inode: found.path for inode, found in listing.items()}
