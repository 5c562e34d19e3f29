"""What an audit must remember from one batch to the next, in a temporary database on disk."""

import os
import sqlite3
from collections.abc import Iterable, Iterator

from agefm.infra.dest import layout
from agefm.infra.dest.batch import ManifestBatch
from agefm.infra.storage.base import Listed
from agefm.schemas.audit import Check, Finding

_EXAMPLES = 5
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE found (name PRIMARY KEY, size) WITHOUT ROWID;
    CREATE TABLE row (part, path, output, size, sha256, source_with_face);
    CREATE TABLE tally (part, name, count);
    CREATE TABLE finding (name, detail, path, face, part);
"""
_OUTPUT = f"coalesce('{layout.PHOTOS}' || ?, '{layout.WEAK}' || ?)"
_WITH_FILE = "row LEFT JOIN found ON name = CAST(output AS BLOB) WHERE output NOTNULL AND row.rowid > ?"


class Index:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)
        self._before_batch = 0

    def close(self) -> None:
        self._db.close()

    def add_files(self, files: Iterable[Listed]) -> None:
        sizes = ((os.fsencode(file.name), file.size if file.kind == "file" else None) for file in files)
        self._db.executemany("INSERT OR REPLACE INTO found VALUES (?, ?)", sizes)

    def add_rows(self, batch: ManifestBatch) -> None:
        self._before_batch = self._db.execute("SELECT coalesce(max(rowid), 0) FROM row").fetchone()[0]
        photos = batch.photos
        columns = photos.table.select(["part", "path", "output_path", "weak_path", "output_bytes", "output_sha256"])
        sources = photos["source_sha256"]
        sources[~photos.is_("status", "protected", "weak")] = None
        rows = zip(*columns.to_pydict().values(), sources, strict=True)
        self._db.executemany(f"INSERT INTO row VALUES (?, ?, {_OUTPUT}, ?, ?, ?)", rows)

    def absent_copies(self) -> list[Finding]:
        """Of the last batch."""
        query = f"""SELECT output, found.size, row.size, path, part FROM {_WITH_FILE}
            AND (found.size ISNULL OR found.size IS NOT row.size)"""
        return [
            Finding(
                "files", f"{name} {'is missing' if has is None else f'has {has} bytes, not {needs}'}", path, None, part
            )
            for name, has, needs, path, part in self._db.execute(query, [self._before_batch])
        ]

    def present_copies(self) -> list[tuple[str, int, str, str, str]]:
        """The name, size, hash, path and part of the last batch's other copies."""
        query = f"SELECT output, row.size, sha256, path, part FROM {_WITH_FILE} AND found.size = row.size"
        return self._db.execute(query, [self._before_batch]).fetchall()

    def drop_files(self, names: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM found WHERE name = ?", ([name.encode()] for name in names))

    def unclaimed_files(self) -> Iterator[tuple[str, bool]]:
        """Each name, and whether it is a plain file."""
        query = """SELECT name, size NOTNULL FROM found
            WHERE name NOT IN (SELECT CAST(output AS BLOB) FROM row WHERE output NOTNULL)"""
        return ((os.fsdecode(name), is_plain) for name, is_plain in self._db.execute(query))

    def compare_rows(self) -> None:
        """The checks that need every row at once."""
        self._db.executescript(f"""
            INSERT INTO finding SELECT 'one_row', 'It has more than one row; this is in ' || part, path, NULL, part
            FROM row WHERE path IN (SELECT path FROM row GROUP BY path HAVING count(*) > 1);
            INSERT INTO finding SELECT 'one_row', 'Another photo also claims ' || output, path, NULL, part
            FROM row WHERE output IN (SELECT output FROM row GROUP BY output HAVING min(path) != max(path));
            INSERT INTO finding SELECT 'unchanged', output || ' is an unprotected original', path, NULL, part
            FROM row WHERE output GLOB '{layout.PHOTOS}*' AND sha256 IN (SELECT source_with_face FROM row);
        """)

    def add(self, findings: Iterable[Finding]) -> None:
        self._db.executemany("INSERT INTO finding VALUES (?, ?, ?, ?, ?)", findings)

    def add_tallies(self, tallies: Iterable[tuple[str, str, int]]) -> None:
        """Each is a part, a name and a count."""
        self._db.executemany("INSERT INTO tally VALUES (?, ?, ?)", tallies)

    def totals(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, sum(count) FROM tally GROUP BY name"))

    def parts_with_findings(self) -> set[str]:
        return {part for (part,) in self._db.execute("SELECT DISTINCT part FROM finding WHERE part NOTNULL")}

    def forget(self, parts: Iterable[str]) -> None:
        self._db.execute("CREATE TABLE stale (part PRIMARY KEY)")
        self._db.executemany("INSERT INTO stale VALUES (?)", ([part] for part in parts))
        for table in ("row", "tally", "finding"):
            self._db.execute(f"DELETE FROM {table} WHERE part IN stale")
        self._db.execute("DROP TABLE stale")

    def withdraw(self, check: str) -> None:
        self._db.execute("DELETE FROM finding WHERE name = ?", [check])

    def findings(self) -> Iterator[Finding]:
        return map(Finding._make, self._db.execute("SELECT * FROM finding ORDER BY name, path, face"))

    def check(self, name: str, figure: str | None = None) -> Check:
        (count,) = self._db.execute("SELECT count(*) FROM finding WHERE name = ?", [name]).fetchone()
        first = self._db.execute("SELECT * FROM finding WHERE name = ? ORDER BY path, face LIMIT ?", [name, _EXAMPLES])
        return Check(name=name, findings=count, examples=[_sentence(Finding(*row)) for row in first], figure=figure)


def _sentence(finding: Finding) -> str:
    face = "" if finding.face is None else f", face {finding.face}"
    return f"{finding.path}{face}: {finding.detail}" if finding.path else finding.detail
