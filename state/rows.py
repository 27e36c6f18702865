"""The rows that each file has supplied, so that reading it again applies only its edits.

A row is compared with what the file held before, and not with what is held now, so a correction
or a retraction made since then stands. Only digests are kept, as a row outlives its retraction.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sluice.state.database import Database
from sluice.state.retention import storable

_IS_EXAMPLE = "name != lower(hex(digest))"  # Any other row is named by its digest.
_TOO_SOON = 2  # as `is_seen`: before a row of the same id that used to come first


class Row(NamedTuple):
    name: str  # stays the same when the row's labels are edited
    number: int  # tells apart the rows of one name, from 1
    digest: bytes
    id: str | None  # of the example that it gives or changes


class FileRows:
    def __init__(self, database: Database) -> None:
        self._run, self._run_each, self._path = database.run, database.run_each, database.path

    def key_of(self, path: Path) -> str | None:
        """A short name for a file, which stays if it is moved or copied with the state folder."""
        same = self._run(
            "SELECT key FROM files WHERE absolute = ?1 OR relative = ?2"
            " ORDER BY (absolute = ?1) DESC, (relative = ?2) DESC, rowid DESC",
            *self._places(path),
        )
        return same[0][0] if same else None

    def register(self, path: Path, missing: str | None) -> str:
        """Give a path its own key, that of the `missing` file which it really is, or a new one."""
        key = self.key_of(path)
        if key is None and missing is not None:
            self._run("DELETE FROM files WHERE key = ?", key := missing)
        if key is None:
            key, taken = storable(path.resolve().name).replace("#", "_"), self._keys()
            while key in taken:
                key += f"~{len(taken)}"
        self._run("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", key, *self._places(path))
        return key

    def missing(self) -> dict[str, bool]:
        """The files that are at no known path, and whether each had one: a copy knows none."""
        home, placed, present = self._home(), set(), set()
        for key, *places in self._run("SELECT key, absolute, relative FROM files"):
            placed.add(key)
            if any(os.access(home / os.fsdecode(place), os.F_OK) for place in places):
                present.add(key)
        return {key: key in placed for key in self._keys() - present}

    def of(self, file: str) -> list[Row]:
        rows = self._run("SELECT name, number, digest, id FROM rows WHERE file = ?", file)
        return [Row(*row) for row in rows]

    def rowless(self, file: str) -> list[str]:
        """The examples that have an id in a file's scope but no row, as in a copy."""
        bodies = self._run(
            "SELECT body FROM changes WHERE id >= ?1 || '#' AND id < ?1 || '$'"
            " AND id NOT IN (SELECT id FROM rows WHERE file = ?1 AND id NOT NULL)",
            file,
        )
        return [body for (body,) in bodies]

    def _keys(self) -> set[str]:
        keys = self._run(
            "SELECT key FROM files UNION SELECT file FROM rows"
            " UNION SELECT substr(id, 1, instr(id, '#') - 1) FROM changes WHERE instr(id, '#') > 1"
        )
        return {key for (key,) in keys}

    def _home(self) -> Path:
        return self._path.resolve().parent if self._path else Path("/")

    def _places(self, path: Path) -> tuple[bytes, bytes]:
        path = path.resolve()
        return os.fsencode(path), os.fsencode(os.path.relpath(path, self._home()))

    def start_over(self, file: str) -> None:
        """The file is about to be read from its start."""
        self._run("UPDATE rows SET is_seen = 0 WHERE file = ?", file)

    def see(self, file: str, name: str, digest: bytes) -> Row | None:
        """None if the file had this very row before. An edited row keeps its number and its id."""
        unseen = "FROM rows INDEXED BY unseen_rows WHERE file = ?1 AND name = ?2 AND NOT is_seen"
        [(same, edited, last)] = self._run(
            f"SELECT (SELECT number {unseen} AND digest = ?3), (SELECT number {unseen}),"
            " (SELECT ifnull(max(number), 0) FROM rows WHERE file = ?1 AND name = ?2)",
            *(file, name, digest),
        )
        that = "WHERE file = ? AND name = ? AND number = ?"
        if same is not None:
            self._run(
                "UPDATE rows SET is_seen = CASE WHEN EXISTS (SELECT 1 FROM rows AS earlier"
                " INDEXED BY unseen_rows_by_id WHERE file = rows.file AND id = rows.id"
                f" AND NOT is_seen AND version < rows.version) THEN {_TOO_SOON} ELSE 1 END {that}",
                *(file, name, same),
            )
            return None
        if edited is None:
            return Row(name, last + 1, digest, None)
        [(id,)] = self._run(f"SELECT id FROM rows {that}", file, name, edited)
        return Row(name, edited, digest, id)

    def add(self, file: str, row: Row, version: int | None) -> None:
        """`version` is that of the change that the row made, if it made one."""
        self._run("REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, 1)", file, *row, version)
        # What the rest of the file does to this example is then to be done again.
        self._run(
            "DELETE FROM rows INDEXED BY unseen_rows_by_id"
            " WHERE file = ? AND id = ? AND NOT is_seen",
            *(file, row.id),
        )

    def gone(self, file: str) -> list[str]:
        """The held examples that came from a file, now read to its end, and are in no file now."""
        ids = self._run(
            "SELECT id FROM changes WHERE ((id >= ?1 || '#' AND id < ?1 || '$')"
            f" OR id IN (SELECT id FROM rows WHERE file = ?1 AND NOT is_seen AND {_IS_EXAMPLE}))"
            " AND id NOT IN (SELECT id FROM rows WHERE file = ?1 AND is_seen AND id NOT NULL)"
            f" AND id NOT IN (SELECT id FROM rows WHERE is_seen AND id NOT NULL AND {_IS_EXAMPLE})"
            " ORDER BY version",
            file,
        )
        return [id for (id,) in ids]

    def rearranged(self, file: str) -> list[tuple[str, bytes, int]]:
        """Each id with a deleted or moved row, and the digest and version of its last change."""
        return self._run(
            "SELECT id, digest, max(version) FROM rows WHERE file = ? AND id != ''"
            " GROUP BY id HAVING count(version) AND total(is_seen != 1) AND total(is_seen)",
            file,
        )

    def forget(self, file: str, ids: Iterable[str]) -> None:
        self._run(
            "DELETE FROM rows WHERE file = ? AND id IN (SELECT value FROM json_each(?))",
            *(file, json.dumps(list(ids))),
        )

    def earlier_edits(self, file: str) -> list[str]:
        """What a file's lines of values did, as far as the last that this reading has not met."""
        bodies = self._run(
            "SELECT body FROM changes JOIN history USING (version) WHERE id IS NULL"
            " AND version <= (SELECT max(version) FROM rows INDEXED BY unseen_rows_by_id"
            " WHERE file = ?1 AND id IS NULL AND NOT is_seen) AND source = 'file:' || ?1",
            file,
        )
        return [body for (body,) in bodies]

    def drop_unseen(self, file: str) -> None:
        """Should a row that is neither in the file nor held come back, it is a new one."""
        self._run(
            "DELETE FROM rows WHERE file = ?1 AND NOT is_seen"
            " AND NOT EXISTS (SELECT 1 FROM changes WHERE changes.id = rows.id) AND (id IS NULL"
            f" OR id NOT IN (SELECT name FROM rows WHERE file = ?1 AND is_seen AND {_IS_EXAMPLE}))",
            file,
        )

    def overtaken(self, edits_in_force: list[int]) -> list[tuple[str, Row]]:
        """The rows that would undo a later change if applied again, with those of the same name."""
        rows = self._run(
            "SELECT file, name, number, digest, id FROM rows WHERE (file, name) IN"
            " (SELECT file, name FROM rows"
            " WHERE ifnull(version, 0) NOT IN (SELECT value FROM json_each(?)) AND NOT EXISTS"
            " (SELECT 1 FROM changes WHERE (id, version) = (rows.id, rows.version)))"
            " ORDER BY file, name, number",
            str(edits_in_force),
        )
        return [(file, Row(*row)) for file, *row in rows]

    def adopt(self, file: str, rows: Iterable[Row]) -> None:
        """Take over what another journal knew of a file."""
        statement = "INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, ?, NULL, 0)"
        self._run_each(statement, ((file, *row) for row in rows))
