"""The rows that each file has supplied, so that reading it again applies only its edits.

A row is compared with what the file held before, and not with what is held now, so a correction
or a retraction made since then stands. Only digests are kept, as a row outlives its retraction.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sluice.state.database import Database
from sluice.state.retention import storable


class Row(NamedTuple):
    name: str  # stays the same when the row's labels are edited
    number: int  # tells apart the rows of one name, from 1
    digest: bytes
    id: str | None  # of the example that it gives or changes


class FileRows:
    def __init__(self, database: Database) -> None:
        self._run, self._run_each, self._path = database.run, database.run_each, database.path

    def key_of(self, path: Path) -> str:
        """A short name for a file, which stays if it is moved or copied with the state folder."""
        path = path.resolve()
        home = self._path.resolve().parent if self._path else "/"
        places = os.fsencode(path), os.fsencode(os.path.relpath(path, home))
        same = self._run(
            "SELECT key FROM files WHERE absolute = ?1 OR relative = ?2"
            " ORDER BY (absolute = ?1) DESC, (relative = ?2) DESC, rowid DESC",
            *places,
        )
        key: str = same[0][0] if same else storable(path.name).replace("#", "_")
        taken = set() if same else {key for (key,) in self._run("SELECT key FROM files")}
        while key in taken:
            key += f"~{len(taken)}"
        self._run("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", key, *places)
        return key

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
            self._run(f"UPDATE rows SET is_seen = 1 {that}", file, name, same)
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
        """The held examples that came from a file which, read to its end, no longer has them."""
        ids = self._run(
            "SELECT id FROM changes WHERE ((id >= ?1 || '#' AND id < ?1 || '$')"
            " OR id IN (SELECT id FROM rows WHERE file = ?1 AND NOT is_seen"
            " AND name != lower(hex(digest))))"
            " AND id NOT IN (SELECT id FROM rows WHERE file = ?1 AND is_seen AND id NOT NULL)"
            " ORDER BY version",
            file,
        )
        return [id for (id,) in ids]

    def drop_unseen(self, file: str) -> None:
        """Should a row that is neither in the file nor held come back, it is a new one."""
        self._run(
            "DELETE FROM rows WHERE file = ? AND NOT is_seen"
            " AND NOT EXISTS (SELECT 1 FROM changes WHERE changes.id = rows.id)",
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
