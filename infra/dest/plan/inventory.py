"""SOURCE, the manifest and the outputs side by side, in a temporary database on disk. It changes nothing in DEST."""

import errno
import os
import pickle
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any

from agefm.infra.dest import layout
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.refusals import SECOND_TRY
from agefm.infra.source.listing import Source, is_missing, is_unlisted
from agefm.infra.storage import names
from agefm.infra.storage.base import Listed, Storage, Unreachable
from agefm.schemas.outcome import Entry
from agefm_core.errors import UsageError

_COLUMNS = (
    *("path", "status", "cause", "reason", "settings_key", "run_id", "source_version", "source_bytes", "source_sha256"),
    *("source_format", "output_format", "output_sha256", "output_bytes", "width", "height"),
)
_TABLES = f"""
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -400000;
    CREATE TABLE source (path PRIMARY KEY, size, version, verdict, wanted, unlisted, missing) WITHOUT ROWID;
    CREATE TABLE row (part, {", ".join(_COLUMNS)}, output, changes, UNIQUE (path));  -- changes between line breaks
    CREATE TABLE found (name PRIMARY KEY, size) WITHOUT ROWID;  -- among the outputs
    CREATE TABLE claim (output PRIMARY KEY, path) WITHOUT ROWID;
    CREATE TABLE hashed (path PRIMARY KEY, sha256) WITHOUT ROWID;  -- the sources that had to be read
    CREATE TABLE same (path PRIMARY KEY) WITHOUT ROWID;  -- sources that have their row's content
    CREATE TABLE gone (path PRIMARY KEY) WITHOUT ROWID;
    CREATE INDEX unlisted_folders ON source (path) WHERE unlisted;
"""
INTACT = "EXISTS (SELECT 1 FROM found WHERE name = CAST(row.output AS BLOB) AND found.size = row.output_bytes)"
PUBLISHED = f"row.output GLOB '{layout.PHOTOS}*' AND {INTACT}"
IS_SECOND_TRY = f"instr(changes, '{SECOND_TRY}') > 0"
_BATCH = 1000


class Inventory:
    """Memory does not grow with the number of files."""

    def __init__(self, source: Source, dest: Storage, is_listed: bool = True) -> None:
        self.source, self.dest = source, dest
        self._is_whole = is_listed and not source.keys
        self.db = sqlite3.connect("", check_same_thread=False)
        self.lock = threading.Lock()  # for the workers' threads
        self.db.executescript(_TABLES)
        unreadable: list[Listed] = []
        # In turns, so that on S3 the requests of all three are in flight together.
        for _ in zip_longest(
            self._list(source.entries(dest) if is_listed else ()), self._load_manifest(), self._list_outputs(unreadable)
        ):
            pass
        for folder in unreadable:  # its copies would pass for missing
            if self.count("FROM claim WHERE output > ?1 || '/' AND output < ?1 || '0'", names.escape(folder.name)):
                raise OSError(errno.EIO, folder.error, dest.resolve(folder.name))
        if source.keys and is_listed:
            self._check_keys()

    def count(self, rows: str, *values: object) -> int:
        return self.db.execute(f"SELECT count(*) {rows}", values).fetchone()[0]

    def insert(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        for _ in self._inserting(f"INSERT OR IGNORE INTO {table}", iter(rows)):
            pass

    def add_sources(self, paths: Iterable[str]) -> None:
        """Files that a key list does not name."""
        found = self.source.look_up(filter(names.is_safe, paths))
        list(self._list(entry for entry in found if not is_missing(entry)))

    def compare(self) -> None:
        """Finds the sources that have gone, and those that have not changed."""
        if not self._is_whole:
            # Only a listed file can be known to have gone.
            self.db.execute(
                "INSERT INTO gone SELECT path FROM source JOIN row USING (path) WHERE missing AND output NOTNULL"
            )
            self.db.execute("DELETE FROM source WHERE path IN gone")
        elif not self.source.only:
            self.db.execute(
                """INSERT INTO gone SELECT path FROM row WHERE path NOT IN (SELECT path FROM source)
                AND NOT EXISTS (SELECT 1 FROM source
                WHERE unlisted AND row.path > source.path || '/' AND row.path < source.path || '0')"""
            )
        alike = "FROM source JOIN row USING (path) WHERE wanted AND size = source_bytes"
        self.db.execute(f"INSERT INTO same SELECT path {alike} AND version = source_version")
        # A copied or touched file has a new version. Reading it costs far less than protecting it again.
        self.hash(f"{alike} AND version != source_version AND source_sha256 NOTNULL")
        self.db.execute(
            "INSERT INTO same SELECT path FROM hashed CROSS JOIN row USING (path) WHERE sha256 = source_sha256"
        )

    def hash(self, sources: str, *values: object) -> None:
        """Reads the files that `sources`, a FROM and WHERE clause, picks."""
        files = self.db.execute(
            f"SELECT path, size {sources} AND verdict IS NULL AND path NOT IN (SELECT path FROM hashed)", values
        )
        self.insert("hashed", filter(None, self.source.storage.map(self._hashed, files)))

    def _hashed(self, file: tuple[str, int]) -> tuple[str, str] | None:
        try:
            return file[0], self.source.sha256(*file)
        except Unreachable:
            raise
        except OSError:  # it fails when its turn comes
            return None

    def _inserting(self, statement: str, rows: Iterator[tuple[Any, ...]]) -> Iterator[None]:
        while batch := list(islice(rows, _BATCH)):
            self.db.executemany(f"{statement} VALUES ({', '.join('?' * len(batch[0]))})", batch)
            yield

    def _list(self, entries: Iterable[Entry]) -> Iterator[None]:
        def values(entry: Entry) -> tuple[Any, ...]:
            verdict = entry.verdict and pickle.dumps(entry.verdict)
            return *entry[:3], verdict, self.source.wants(entry), is_unlisted(entry), is_missing(entry)

        return self._inserting("INSERT OR REPLACE INTO source", map(values, entries))

    def _load_manifest(self) -> Iterator[None]:
        for part, table in Manifest(self.dest).read_all("photos", (*_COLUMNS, "output_path", "weak_path", "changes")):
            rows = (
                (part, *values, layout.output_of(photo, weak), "\n".join(["", *(changes or ()), ""]))
                for *values, photo, weak, changes in zip(*table.to_pydict().values(), strict=True)
            )
            try:
                yield from self._inserting("INSERT INTO row", rows)
            except sqlite3.IntegrityError as error:
                name = layout.part_file("photos", part)
                raise UsageError(f"{name} repeats another file's rows: delete one.") from error
        self.db.execute("INSERT OR IGNORE INTO claim SELECT output, path FROM row WHERE output NOTNULL ORDER BY 1")

    def _list_outputs(self, unreadable: list[Listed]) -> Iterator[None]:
        def rows() -> Iterator[tuple[bytes, int]]:
            for file in (file for folder in layout.OUTPUTS for file in self.dest.walk(folder)):
                if file.kind == "error":
                    unreadable.append(file)
                if not names.is_litter(file.name):
                    yield os.fsencode(file.name), file.size

        return self._inserting("INSERT OR REPLACE INTO found", rows())

    def _check_keys(self) -> None:
        """A list of another folder, or with another prefix, would leave a failed row for each of its keys."""
        source = self.source
        keys, missing, first = self.db.execute("SELECT count(*), sum(missing), min(path) FROM source").fetchone()
        if keys == missing > 1:
            raise UsageError(
                f"None of the keys in {source.keys}, such as {first!r}, is in {source.uri}: give keys relative to it."
            )
