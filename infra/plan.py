"""What a run has to do: SOURCE, the manifest and the outputs, compared in a temporary database on disk."""

import hashlib
import os
import pickle
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, groupby
from pathlib import PurePosixPath

from agefm.infra import names
from agefm.infra.manifest import Manifest, OldRow
from agefm.infra.source import Source, is_unlisted
from agefm.infra.storage.base import Storage
from agefm.schemas.outcome import PHOTOS_FOLDER, WEAK_FOLDER, Entry
from agefm.schemas.summary import Group
from agefm_core.errors import UsageError

_COLUMNS = ("path", "status", "cause", "reason", "settings_key", "source_version", "source_bytes", "source_sha256")
_OUTPUT_COLUMNS = ("output_bytes", "output_path", "weak_path")
_TABLES = f"""
    PRAGMA journal_mode = OFF;
    CREATE TABLE source (path PRIMARY KEY, size, version, verdict, wanted, unlisted) WITHOUT ROWID;
    CREATE TABLE row (part, {", ".join(_COLUMNS)}, output_bytes, output, PRIMARY KEY (path)) WITHOUT ROWID;
    CREATE TABLE found (name PRIMARY KEY, size) WITHOUT ROWID;
    CREATE TABLE claim (output PRIMARY KEY, path) WITHOUT ROWID;
    CREATE TABLE same (path PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE done (path PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE gone (path PRIMARY KEY) WITHOUT ROWID;
    CREATE INDEX unlisted_folders ON source (path) WHERE unlisted;
"""
_INTACT = "EXISTS (SELECT 1 FROM found WHERE name = CAST(row.output AS BLOB) AND found.size = row.output_bytes)"
_TO_DO = "FROM source WHERE wanted AND path NOT IN done"


class Plan:
    """Making one changes nothing in DEST. Memory does not grow with the number of files."""

    def __init__(self, source: Source, dest: Storage, settings_key: str | None) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._naming = threading.Lock()
        self._db.executescript(_TABLES)
        self._list_source(source, dest)
        self._load_manifest(Manifest(dest))
        self._list_outputs(dest)
        self._find_same(source)
        self._db.execute(
            f"""INSERT INTO done SELECT path FROM same JOIN row USING (path)
            WHERE status != 'failed' AND settings_key = ? AND (output IS NULL OR {_INTACT})""",
            [settings_key],
        )
        if not source.only:
            self._db.execute(
                """INSERT INTO gone SELECT path FROM row WHERE path NOT IN (SELECT path FROM source)
                AND NOT EXISTS (SELECT 1 FROM source
                WHERE unlisted AND row.path > source.path || '/' AND row.path < source.path || '0')"""
            )
        self.total = self._count("FROM source WHERE wanted")
        self.to_do = self._count(_TO_DO)
        self.to_open = self._count(f"{_TO_DO} AND verdict IS NULL")
        self.gone = self._count(f"FROM gone JOIN row USING (path) WHERE {_INTACT}")

    def close(self) -> None:
        self._db.close()

    def entries(self, to_open: bool) -> Iterator[Entry]:
        """The files to do: those that need opening, or those that the listing decided."""
        query = f"SELECT path, size, version, verdict {_TO_DO} AND (verdict IS NULL) = ? ORDER BY path"
        for path, size, version, verdict in self._db.execute(query, [to_open]):
            yield Entry(path, size, version, verdict and pickle.loads(verdict))

    def unchanged(self) -> Iterator[Group]:
        query = "SELECT status, cause, count(*), min(path), reason FROM done JOIN row USING (path) GROUP BY 1, 2"
        for values in self._db.execute(query):
            yield Group(**dict(zip(Group.model_fields, values, strict=True)))

    def first_changed(self) -> str | None:
        """A file that has an output, and other content than that output was made from."""
        query = """SELECT min(path) FROM source JOIN row USING (path)
            WHERE wanted AND output NOTNULL AND path NOT IN same"""
        return self._db.execute(query).fetchone()[0]

    def touched(self) -> Iterator[tuple[str, dict[str, str]]]:
        """By part, the new versions of files whose content turned out to be the same."""
        query = """SELECT part, path, version FROM done JOIN row USING (path) JOIN source USING (path)
            WHERE version != source_version ORDER BY part"""
        for part, rows in groupby(self._db.execute(query), lambda row: row[0]):
            yield part, {path: version for _, path, version in rows}

    def strays(self) -> Iterator[str]:
        """Files among the outputs that no row vouches for."""
        query = """SELECT name FROM found WHERE NOT EXISTS (SELECT 1 FROM claim JOIN row USING (path)
            WHERE claim.output = CAST(name AS TEXT) AND output_bytes = size)"""
        return (os.fsdecode(name) for (name,) in self._db.execute(query))

    def obsolete(self, prune: bool) -> Iterator[list[OldRow]]:
        """By part, the rows to remove. Without `prune`, only rows that take no output with them."""
        query = f"""SELECT path, part, output FROM row WHERE (path IN gone AND (? OR output IS NULL))
            OR (output NOTNULL AND NOT {_INTACT} AND path NOT IN (SELECT path FROM source WHERE wanted))
            ORDER BY part"""
        for _, rows in groupby(map(OldRow._make, self._db.execute(query, [prune])), lambda row: row.part):
            yield list(rows)

    def old_rows(self, entries: Sequence[Entry]) -> list[OldRow]:
        query = "SELECT path, part, output FROM row WHERE path = ?"
        with self._naming:
            return [OldRow(*row) for entry in entries for row in self._db.execute(query, [entry.path])]

    def name_output(self, folder: str, path: str, new_extension: str | None) -> str:
        """Reserves a name that no other output has, and that no other file or folder of SOURCE will need."""
        with self._naming:
            for name in self._candidates(path, new_extension):
                if name != path and self._count("FROM source WHERE path = ?1 OR " + _between("/", "0"), name):
                    continue
                self._db.execute("INSERT OR IGNORE INTO claim VALUES (?, ?)", [folder + name, path])
                if self._count("FROM claim WHERE output = ? AND path = ?", folder + name, path):
                    break
        return folder + name

    def _candidates(self, path: str, new_extension: str | None) -> Iterator[str]:
        suffix = PurePosixPath(path).suffix
        stem, extension = path.removesuffix(suffix), new_extension or suffix
        if extension.lower() == suffix.lower():
            yield path
        elif self._count("FROM source WHERE path = ?1 OR " + _between(".", "/"), stem) == 1:
            yield stem + extension  # only where no namesake could want it, so that the order of work does not matter
        yield path + extension
        yield from (f"{path}-{number}{extension}" for number in count(2))

    def _count(self, rows: str, *values: str) -> int:
        return self._db.execute(f"SELECT count(*) {rows}", values).fetchone()[0]

    def _list_source(self, source: Source, dest: Storage) -> None:
        rows = (
            (*entry[:3], entry.verdict and pickle.dumps(entry.verdict), source.wants(entry), is_unlisted(entry))
            for entry in source.entries(dest)
        )
        self._db.executemany("INSERT OR REPLACE INTO source VALUES (?, ?, ?, ?, ?, ?)", rows)

    def _load_manifest(self, manifest: Manifest) -> None:
        for part in manifest.parts("photos"):
            columns = manifest.read("photos", part, (*_COLUMNS, *_OUTPUT_COLUMNS)).to_pydict().values()
            rows = (
                (part, *values, PHOTOS_FOLDER + photo if photo else weak and WEAK_FOLDER + weak)
                for *values, photo, weak in zip(*columns, strict=True)
            )
            try:
                self._db.executemany(f"INSERT INTO row VALUES (?, {'?, ' * len(_COLUMNS)} ?, ?)", rows)
            except sqlite3.IntegrityError as error:
                raise UsageError(f"manifest/photos/{part}.parquet repeats another file's rows: delete one.") from error
        self._db.execute("INSERT OR IGNORE INTO claim SELECT output, path FROM row WHERE output NOTNULL")

    def _list_outputs(self, dest: Storage) -> None:
        for folder in (PHOTOS_FOLDER, WEAK_FOLDER):
            files = (
                (os.fsencode(file.name), file.size) for file in dest.walk(folder) if not names.is_litter(file.name)
            )
            self._db.executemany("INSERT OR REPLACE INTO found VALUES (?, ?)", files)

    def _find_same(self, source: Source) -> None:
        alike = "FROM source JOIN row USING (path) WHERE wanted AND size = source_bytes"
        self._db.execute(f"INSERT INTO same SELECT path {alike} AND version = source_version")
        # A copied or touched file has a new version. Reading it costs far less than protecting it again.
        doubtful = f"SELECT path, source_sha256 {alike} AND version != source_version AND source_sha256 NOTNULL"
        for path, sha256 in self._db.execute(doubtful):
            with suppress(PermissionError, FileNotFoundError):  # the file gets its row when its turn comes
                if hashlib.sha256(source.read(path)).hexdigest() == sha256:
                    self._db.execute("INSERT INTO same VALUES (?)", [path])


def _between(low: str, high: str) -> str:
    """Paths that begin with the first parameter and then `low`, in a form that uses the index."""
    return f"(path >= ?1 || '{low}' AND path < ?1 || '{high}')"
