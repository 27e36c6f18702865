"""Which bytes of the files beside a log have been read: the ledger, matched to them by content.

Names, inodes and times all change under rotation, so they only choose between equal contents.

1. Each entry goes to one file that begins with its bytes.
2. A file whose bytes all begin another file is a copy. Only the longer one is read.
3. Any other rotation is new, and is read from its start, unless it came before the first run.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from sluice.connectors.files.contents import Content, version_of
from sluice.connectors.files.ledger import Entry, Kind, Ledger

_MAX_LOST = 8  # A file can be missing for a moment, as while rsync mirrors a rotation.


@dataclass
class Share:
    """A file's part in the stream."""

    content: Content
    entry: Entry  # For a copy this is all of it, and counts once the original is read that far.
    original: "Share | None" = None


class Matching:
    """`shares` are in the order of reading. `ledger` replaces the old one, which is not changed."""

    def __init__(self, old: Ledger, others: list[Content], log: Content | None) -> None:
        """`others` are the oldest first."""
        self._old, self._others, self._log = old, others, log
        self._files = [*others, *filter(None, [log])]
        self._by_inode = {file.found.inode: file for file in self._files}
        self._rank = {file: rank for rank, file in enumerate(self._files)}
        self._age = {entry: age for age, entry in enumerate(old.entries)}
        self._series = list(old.series)
        self._adopted_at: dict[str, int] = {}
        self._claims: dict[Content, Entry] = {}
        self._known_copies: dict[Content, Entry] = {}
        self._originals: dict[Content, Content] = {}

        self._claim()
        self._adopt_series()
        members = [file for file in self._files if self._is_member(file) or file in self._claims]
        self._find_originals(members)
        self.shares = self._share_out(members)
        self.ledger = self._new_ledger()

    def log_may_be_refilling(self) -> bool:
        """Whether the log has the start of what was read, and no other file has taken the rest."""
        log, taken = self._log, {e for file, e in self._claims.items() if not file.is_gone}
        if log is None or not log.head or self.shares[-1].entry.offset:
            return False
        return any(
            entry.kind is Kind.LOG and entry.head == log.head and entry.offset > log.length
            for entry in self._old.entries
            if entry not in taken
        )

    def _is_member(self, file: Content) -> bool:
        name = file.found.name
        return file is self._log or file.is_gone or name.is_rotation or name.series in self._series

    def _claim(self) -> None:
        entries = [e for e in self._old.entries if e.offset or e.kind is Kind.LOG]
        originals = {entry.digest for entry in entries if entry.kind is not Kind.COPY}
        entries.sort(key=lambda entry: (-entry.offset, entry.kind is Kind.COPY))
        # First the files that have not changed, so that the rest have few to choose from.
        waiting = []
        for entry in entries:
            file = self._by_inode.get(entry.inode)
            is_same = file and file is not self._log and entry.version == version_of(file.found)
            is_spare = entry.kind is Kind.COPY and entry.digest in originals
            if not (file and is_same and not is_spare and self._give(entry, file)):
                waiting.append(entry)
        for entry in waiting:
            any(self._give(entry, file) for file in self._candidates(entry))

    def _candidates(self, entry: Entry) -> Iterator[Content]:
        """The files that may now have an entry's bytes, the most likely first."""
        log, same = self._log, self._by_inode.get(entry.inode)
        is_first_run = self._old.since is None
        if same and (is_first_run or self._goes_by_inode(entry, same)):
            yield same
        if not entry.offset:
            return
        members = [file for file in self._others if self._is_member(file)]
        if is_first_run:
            members.reverse()
        elif entry.is_weak and entry.digest:
            members = self._likeliest_for(entry, members)
        yield from members
        if log and (entry.kind is Kind.LOG or (same is log and not entry.is_weak)):
            yield log
        strangers = [file for file in self._others if not self._is_member(file)]
        yield from (file for file in strangers if file is same)
        if entry.kind is Kind.LOG:
            yield from strangers

    def _goes_by_inode(self, entry: Entry, file: Content) -> bool:
        if file is self._log:  # It keeps its inode when truncated, so a copy has the better claim.
            return False
        if not entry.offset:
            return file.is_renamed_from(entry)
        if self._is_member(file):  # The inode of a deleted file is soon given to another.
            return not entry.is_weak or (file.is_held and entry.kind is not Kind.LOG)
        # A file of any other name may be the log's replacement in the making.
        is_hidden = file.found.path.name.startswith(".")
        return entry.is_weak and not is_hidden and file.is_renamed_from(entry)

    def _likeliest_for(self, entry: Entry, members: list[Content]) -> list[Content]:
        """For a line that may begin every file: the oldest that is no copy of a known file."""
        ranks = {}
        for file in members:
            if file not in self._claims and file not in self._known_copies and file.holds(entry):
                longer = [other for other in self._files if other.begins_with(file)]
                if file.ends_at(entry) or not any(other in self._claims for other in longer):
                    ranks[file] = max((self._rank[other] for other in longer), default=0)
        return sorted(ranks, key=lambda f: (ranks[f], -f.length, f.found.inode != entry.inode))

    def _give(self, entry: Entry, file: Content) -> bool:
        if file in self._claims or file in self._known_copies or not file.holds(entry):
            return False
        if entry.kind is not Kind.COPY:
            if is_given := self._may_claim(file, entry):
                self._claims[file] = entry
        elif is_given := file is not self._log and self._is_member(file) and file.ends_at(entry):
            self._known_copies[file] = entry
        return is_given

    def _may_claim(self, file: Content, entry: Entry) -> bool:
        if not entry.is_weak or file.is_gone:
            return True
        # One line proves little, so the file must also be where that entry would be expected.
        if not self._is_member(file):
            if file.found.inode in self._old.neighbours:
                return False
            if not entry.offset and not file.found.name.series:
                return False
        if entry.offset and file is not self._log and file.ends_at(entry):
            return True
        return not entry.is_lost and not any(
            self._age[other] > self._age[entry] and self._rank[holder] < self._rank[file]
            for holder, other in self._claims.items()
            if holder.found.name.series == file.found.name.series or file is self._log
        )

    def _adopt_series(self) -> None:
        """A doubtful name is a rotation's once the log's lines have moved to it."""
        gone = [file for file, entry in self._claims.items() if file.is_gone and entry.offset]
        for file in self._others:
            if not file.found.name.series or self._is_member(file):
                continue
            has_lines = file in self._claims or (
                file.found.inode not in self._old.neighbours
                and any(file.holds(self._claims[other]) for other in gone)
            )
            if has_lines and not (self._log and self._is_copy(file, self._log)):
                self._series.append(file.found.name.series)
                self._adopted_at[file.found.name.series] = self._rank[file]

    def _find_originals(self, members: list[Content]) -> None:
        members = [file for file in members if file not in self._known_copies]
        unsettled = [file for file in members if not self._is_settled(file)]
        alike = defaultdict(list)
        for file in members:
            alike[file.head].append(file)
        # Of two equal files, the one that will outlast the other is the original.
        for file in sorted(members, key=lambda file: (not file.is_gone, file in self._claims)):
            others = alike[file.head] if file.head else members
            if self._is_settled(file):
                others = unsettled
            for other in reversed(others):
                if self._original_of(other) is not file and self._is_copy(file, other):
                    self._originals[file] = other
                    break

    def _original_of(self, file: Content) -> Content:
        while file in self._originals:
            file = self._originals[file]
        return file

    def _is_settled(self, file: Content) -> bool:
        """Whether it was already known as a rotation in its own right."""
        return file in self._claims and self._claims[file].kind is Kind.ROTATION

    def _is_copy(self, file: Content, other: Content) -> bool:
        return file is not self._log and self._may_be_copy(file, other) and other.begins_with(file)

    def _may_be_copy(self, file: Content, other: Content) -> bool:
        """False where it is known that two files are distinct, even if one repeats the other."""
        entry, name, its_name = self._claims.get(file), file.found.name, other.found.name
        in_series = bool(name.series) and name.series == its_name.series
        if other.is_gone or (in_series and name.stamp == its_name.stamp and not file.is_gone):
            return entry is None or other not in self._claims
        if entry is None:
            return file.is_gone or not in_series or self._rank[file] < self._rank[other]
        if entry.kind is Kind.ROTATION:
            if other is self._log or other in self._claims:
                return False
            return file.is_gone or not (in_series or file.is_one_line)
        if other is self._log and file.is_renamed_from(entry):
            # That is a rotation, unless the name or the length points to a backup by rsync.
            is_backup = file.found.path.name.endswith("~")
            return is_backup or not (name.is_counted or file.is_one_line)
        return not (in_series and self._rank[other] < self._rank[file]) or file.is_gone

    def _share_out(self, members: list[Content]) -> list[Share]:
        claims: dict[Content, Entry] = {}
        for file, entry in sorted(self._claims.items(), key=lambda claim: claim[1].offset):
            claims[self._original_of(file)] = entry
        originals = [file for file in members if file not in self._originals]
        ranks = dict(self._rank)
        for copy in self._originals:  # A backup may have been made before its rotation.
            original = self._original_of(copy)
            ranks[original] = max(ranks[original], ranks[copy])
        # What was begun is finished first, whatever the names and times say.
        ages = {file: self._age[entry] for file, entry in claims.items() if entry.offset}
        originals.sort(key=lambda f: (f is self._log, ages.get(f, len(self._age)), ranks[f]))
        shares = {file: Share(file, self._entry_for(file, claims)) for file in originals}
        copies = [
            Share(file, file.as_read(Kind.COPY), shares[self._original_of(file)])
            for file in self._originals
        ]
        return [*copies, *shares.values()]

    def _entry_for(self, file: Content, claims: dict[Content, Entry]) -> Entry:
        found, kind = file.found, Kind.LOG if file is self._log else Kind.ROTATION
        if known := self._known_copies.get(file):
            return replace(known, inode=found.inode, version=version_of(found), is_lost=False)
        if (claim := claims.get(file)) is None:
            if file is self._log:
                return Entry(kind, found.inode)
            if self._came_before(file, claims):
                return file.as_skipped()
            return file.as_read(Kind.COPY) if self._is_cut_short(file) else Entry(kind, found.inode)
        if file.is_gone and file.is_deleted:  # A longer copy may yet take its place.
            kind = claim.kind
        entry = replace(claim, kind=kind, inode=found.inode, version=0, is_lost=False)
        entry.head = file.head_within(entry.offset) if entry.digest else entry.head
        if file is not self._log and file.ends_at(claim):
            entry.version = version_of(found)
        elif not entry.digest:
            entry.move_to(file.mark_at(entry.offset))
        return entry

    def _came_before(self, file: Content, claims: dict[Content, Entry]) -> bool:
        """Whether a file that the ledger does not know was rotated before the first run."""
        series, rank = file.found.name.series, self._rank[file]
        if self._old.since is None:
            return not any(self._rank[holder] < rank for holder in claims)
        if series in self._adopted_at:
            return rank < self._adopted_at[series]
        return file.found.modified < self._old.since and any(
            holder.found.name.series == series and self._rank[holder] > rank
            for holder in claims
            if not holder.is_gone
        )

    def _is_cut_short(self, file: Content) -> bool:
        """Whether it is a copy that missed the last lines of a file which has since gone."""
        return bool(file.head) and any(
            entry.head == file.head and entry.offset > file.length for entry in self._unclaimed()
        )

    def _unclaimed(self) -> list[Entry]:
        taken = {*self._claims.values(), *self._known_copies.values()}
        digests = {entry.digest for entry in taken}
        return [
            entry
            for entry in self._old.entries
            if entry.offset and entry not in taken
            if entry.kind is not Kind.COPY or entry.digest not in digests
        ]

    def _new_ledger(self) -> Ledger:
        unclaimed = sorted(self._unclaimed(), key=lambda entry: not entry.is_lost)
        lost = [replace(entry, is_lost=True) for entry in unclaimed[-_MAX_LOST:]]
        entries = [
            share.entry
            for share in self.shares
            if not share.original or share.entry.offset <= share.original.entry.offset
        ]
        if (since := self._old.since) is None:
            times = [file.found.modified for file in self._files]
            since = min(times[-1] if times else 0, time.time_ns())
        neighbours = [
            file.found.inode
            for file in self._files
            if file.found.name.series and not self._is_member(file) and file not in self._claims
        ]
        return Ledger([*lost, *entries], since, self._series, neighbours)
