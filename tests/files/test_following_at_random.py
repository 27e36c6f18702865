"""Whatever happens to a log, in whatever order, each line is read exactly once.

SLUICE_FOLLOW_SEEDS=5000 tries more histories than the default.
"""

import errno
import os
import random
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from sluice.connectors import lines
from tests.files.following import (
    WAYS,
    Counted,
    Dated,
    Follower,
    add_bytes,
    compress,
    encoded,
    finish,
    replace_with_longer_copy,
    write_slowly,
)

SEEDS = int(os.environ.get("SLUICE_FOLLOW_SEEDS", 160))
GROUPS = 8
HEADER = "header"


class History:
    """A writer, a rotator and a careless operator. Each action yields between its system calls."""

    def __init__(self, log, rng):
        self.log, self.rng = log, rng
        self.names = rng.choice(
            [Counted(log), Dated(log, "app.jsonl-{}"), Dated(log, "app-{}.jsonl")]
        )
        self.ways = rng.sample(WAYS, rng.randint(1, len(WAYS)))
        self.has_headers, self.appends = rng.random() < 0.3, rng.random() < 0.7
        self.has_late_writer = rng.random() < 0.3
        self.width = rng.choice([0, 0, 300])
        self.numbers, self.backups = count(), count(1)
        self.written, self.read = [], []
        self.hole = 0  # where a writer that does not append goes on after a truncation
        self.is_begun = False
        self.late = None  # a writer that still has the renamed file

    def new_lines(self, is_late=False):
        texts = [f"{next(self.numbers)} {'x' * self.width}." for _ in range(self.rng.randint(1, 4))]
        if not is_late:
            texts = [HEADER] * (self.has_headers and not self.is_begun) + texts
            self.is_begun = True
        self.written += texts
        return encoded(texts)

    def write(self):
        data = b"\0" * self.hole + self.new_lines()
        # The cut often comes after the first line, and may come inside any.
        cut = self.rng.choice([data.index(b"\n") + 1, self.rng.randint(self.hole + 1, len(data))])
        self.hole = 0
        for part in data[:cut], data[cut:]:
            add_bytes(self.log, part)
            yield

    def write_late(self):
        if self.late:
            add_bytes(self.late, self.new_lines(is_late=True))
            yield

    def rotate(self):
        if self.is_begun:
            way, size = self.rng.choice(self.ways), self.log.stat().st_size
            yield from getattr(self.names, way)()
            self.is_begun = False
            self.hole = size if way.startswith("copy") and not self.appends else 0
            is_open = way == "rename" and self.has_late_writer
            self.late = self.names.rotations()[-1] if is_open else None
            if self.rng.random() < 0.5:
                self.log.touch()

    def compress_later(self):
        if plain := [path for path in self.names.rotations() if path.suffix != ".gz"]:
            self.late = None
            yield from compress(plain[0])

    def expire(self):
        if len(rotations := self.names.rotations()) > 1 and not self.unread_in(rotations[0]):
            rotations[0].unlink()
            yield

    def unread_in(self, path):
        texts = {line.data[10:-2].decode() for line in lines.read_lines(path)}
        return texts & set(self.written) - set(self.read)

    def touch(self):
        if rotations := self.names.rotations():
            self.rng.choice(rotations).touch()
            yield

    def back_up(self):
        if self.is_begun:
            backup = self.log.with_name(f"app.jsonl_2031{next(self.backups) + 100:04}")
            yield from write_slowly(backup, self.log.read_bytes())

    def rsync(self):
        if self.is_begun:
            yield from replace_with_longer_copy(self.log, self.new_lines())

    def steps(self):
        actions = [self.write] * 5 + [self.rotate] * 3 + [self.write_late, self.compress_later]
        actions += [self.expire, self.touch, self.back_up, self.rsync]
        for _ in range(self.rng.randint(5, 30)):
            yield from self.rng.choice(actions)()

    def before_the_first_run(self):
        for _ in range(self.rng.choice([0, 0, 1, 3])):
            finish(self.write())
            finish(self.rotate())
        self.written.clear()
        if self.rng.random() < 0.5:
            finish(self.write())


class Interference:
    """Lets the history go on, or a call fail, in the middle of the follower's work."""

    def __init__(self, monkeypatch, rng):
        self.rng, self.steps = rng, None
        self.rate = rng.choice([0, 0.02, 0.1])
        for owner, name in (os, "scandir"), (os, "pread"), (Path, "open"), (Path, "stat"):
            monkeypatch.setattr(owner, name, self.around(getattr(owner, name)))

    def around(self, call):
        def interfered(*arguments, **options):
            if (steps := self.steps) and self.rng.random() < self.rate:
                if self.rng.random() < 0.2:
                    raise OSError(errno.EMFILE, "Too many open files")
                self.steps = None
                for _ in range(self.rng.choice([1, 1, 2, 6])):
                    next(steps, None)
                self.steps = steps
            return call(*arguments, **options)

        return interfered


def check(folder, seed):
    rng, log = random.Random(seed), folder / "app.jsonl"
    history, follower = History(log, rng), Follower(log)
    history.before_the_first_run()
    with pytest.MonkeyPatch.context() as patch, closing(follower):
        patch.setattr(lines, "CHUNK_BYTES", rng.choice([200, 65536]))
        interference, steps = Interference(patch, rng), history.steps()
        history.read += follower.poll()
        attention, mortality = rng.choice([0.05, 0.3, 1]), rng.choice([0, 0.1, 0.5])
        for _ in steps:
            interference.steps = steps
            for _ in range(rng.randint(1, 4) * (rng.random() < attention)):
                follower.now += rng.choice([0, 0, 1, 10])
                history.read += follower.poll(commit=rng.random() >= mortality / 2)
            interference.steps = None
            if rng.random() < mortality:
                follower.stop()
        history.read += follower.texts()
        follower.stop()
        history.read += follower.texts()
    written, read = Counter(history.written), Counter(history.read)
    assert (written - read, read - written) == ({}, {}), f"lost and doubled, with seed {seed}"
    if not history.has_late_writer:
        assert history.read == history.written, f"out of order, with seed {seed}"


@pytest.mark.parametrize("group", range(GROUPS))
def test_no_history_loses_doubles_or_reorders_a_line(tmp_path, group):
    for seed in range(group, SEEDS, GROUPS):
        (folder := tmp_path / str(seed)).mkdir()
        check(folder, seed)
