"""The files beside a log: which of them are named as its rotations, and in what order."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

_STAMP = r"[._-](\d[\d._T-]*)"  # what rotation adds to a name: a counter or a date
_COUNTER = re.compile(r"\d{1,5}")
_DATE = re.compile(r"(19|20)\d\d[._-]?[01]\d[._-]?[0-3]\d|1\d{9}")  # year first, or Unix time


class Name(NamedTuple):
    """What a file's name says of it."""

    series: str = ""  # the name with its digits masked, if it has a counter or a date
    stamp: str = ""
    is_rotation: bool = False

    @property
    def is_counted(self) -> bool:
        return bool(_COUNTER.fullmatch(self.stamp))


class Found(NamedTuple):
    path: Path
    name: Name
    inode: int
    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, path: Path, name: Name, status: os.stat_result) -> "Found":
        times = status.st_mtime_ns, status.st_ctime_ns
        return cls(path, name, status.st_ino, status.st_size, *times)

    @property
    def version(self) -> tuple[int, int, int]:
        """What a write changes and a rename does not."""
        return self.inode, self.size, self.modified


def find(path: Path, name: Name) -> Found | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Found.of(path, name, status) if stat.S_ISREG(status.st_mode) else None


def files_beside(log: Path, inodes: Container[int]) -> dict[int, Found]:
    """By inode: the log, the files named like it, and any of `inodes` under whatever name."""
    stem, own = log.stem, log.name
    try:
        with os.scandir(log.parent) as entries:
            names = [e.name for e in entries if e.name.startswith(stem) or e.inode() in inodes]
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except PermissionError:  # A folder that cannot be listed may still let the log be read.
        names = []
    named = [_named(log, name) for name in sorted(names) if name != own]
    # Of several links to one file, the last counts.
    named.sort(key=lambda pair: pair[1].is_rotation)
    found = (find(path, name) for path, name in [*named, (log, Name())])
    return {file.inode: file for file in found if file}


def oldest_first(files: Iterable[Found]) -> list[Found]:
    """Names give the order within a series, since anything may touch a file. Times merge them."""
    series = defaultdict(list)
    for file in files:
        series[file.name.series].append(file)
    timed: list[tuple[int, Found]] = []
    for members in series.values():
        times = sorted(file.modified for file in members)
        timed += zip(times, _in_order(members), strict=True)
    return [file for _, file in sorted(timed, key=lambda pair: pair[0])]


def _in_order(series: list[Found]) -> list[Found]:
    if all(file.name.is_counted for file in series):
        rising = sorted(series, key=lambda file: int(file.name.stamp))
        numbered = {file.name.stamp: file for file in rising}.values()
        counts_up = all(_counts_up(*pair) for pair in pairwise(numbered))
        return rising if counts_up else rising[::-1]
    if all(_DATE.match(file.name.stamp) for file in series):
        # A counter after the date may run either way.
        return sorted(series, key=lambda f: (re.sub(r"\.\d\d?$", "", f.name.stamp), f.modified))
    return sorted(series, key=lambda file: file.modified)


def _counts_up(lower: Found, higher: Found) -> bool:
    """logrotate gives the oldest file the highest number, but some writers give it the lowest."""
    if not (lower.modified < higher.modified and lower.changed <= higher.modified):
        return False
    # Touching logrotate's older file looks the same, but for the rename after the last write.
    is_renamed = higher.modified < higher.changed and higher.path.suffix != ".gz"
    return is_renamed or not higher.name.is_rotation


@lru_cache(maxsize=16384)
def _named(log: Path, name: str) -> tuple[Path, Name]:
    bare, stem, suffix = name.removesuffix(".gz"), re.escape(log.stem), re.escape(log.suffix)
    after = re.fullmatch(rf"{stem}{suffix}{_STAMP}", bare)
    match = after or re.fullmatch(
        rf"{stem}{_STAMP}{re.escape(log.suffix.removesuffix('.gz'))}", bare
    )
    if match is None:
        return log.with_name(name), Name()
    stamp = match[1]
    masked = "#" if _COUNTER.fullmatch(stamp) else re.sub(r"\d+", "0", stamp)
    series = bare[: match.start(1)] + masked + bare[match.end(1) :]
    # app-2.log may be a log of its own, unless this one is seen to rotate that way.
    return log.with_name(name), Name(series, stamp, bool(after or _DATE.match(stamp)))
