"""What a run has to do: SOURCE, the manifest and the outputs, compared in a temporary database on disk."""

import os
import pickle
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby, islice, zip_longest
from pathlib import PurePosixPath
from typing import Any

from agefm.infra.dest import layout
from agefm.infra.dest.manifest import Manifest, OldRow
from agefm.infra.dest.retry_queue import Queued, queued
from agefm.infra.source.listing import Source, is_missing, is_unlisted
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.outcome import SECOND_TRY, Entry, Flag
from agefm.schemas.summary import Group
from agefm_core.errors import UsageError
from agefm_core.photos.formats import format_from_name

_COLUMNS = ("path", "status", "cause", "reason", "settings_key", "source_version", "source_bytes", "source_sha256")
_OUTPUT_COLUMNS = ("output_sha256", "output_bytes", "output_path", "weak_path", "changes")
_TABLES = f"""
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -400000;
    CREATE TABLE source (path PRIMARY KEY, size, version, verdict, wanted, unlisted, missing) WITHOUT ROWID;
    CREATE TABLE row (part, {", ".join(_COLUMNS)}, output_sha256, output_bytes, output, second_try, UNIQUE (path));
    CREATE TABLE found (name PRIMARY KEY, size) WITHOUT ROWID;
    CREATE TABLE claim (output PRIMARY KEY, path) WITHOUT ROWID;
    CREATE TABLE same (path PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE touched (path PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE done (path PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE gone (path PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE queue (file, path, output_sha256, recogniser, is_open);
    CREATE TABLE flagged (path PRIMARY KEY, is_repeat) WITHOUT ROWID;
    CREATE INDEX queued_paths ON queue (path);
    CREATE INDEX second_tries ON row (path) WHERE second_try;
    CREATE INDEX unlisted_folders ON source (path) WHERE unlisted;
"""
_INTACT = "EXISTS (SELECT 1 FROM found WHERE name = CAST(row.output AS BLOB) AND found.size = row.output_bytes)"
_TO_DO = "FROM source WHERE wanted AND path NOT IN done"
_BATCH = 1000
_ROWS_IN_A_REMOVAL = 10_000


class Plan:
    """Making one changes nothing in DEST. Memory does not grow with the number of files."""

    def __init__(self, source: Source, dest: Storage, settings_key: str | None) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._naming = threading.Lock()
        self._db.executescript(_TABLES)
        # In turns, so that on S3 the requests of all three are in flight together.
        loads = (self._list_source(source, source.entries(dest)), self._load_manifest(dest), self._list_outputs(dest))
        for _ in zip_longest(*loads):
            pass
        if source.keys:
            self._check_keys(source)
        self._load_queue(source, dest)
        self._find_gone(source)
        self._find_same(source)
        self._find_flagged()
        self._db.execute(
            f"""INSERT INTO done SELECT path FROM same JOIN row USING (path)
            WHERE status != 'failed' AND settings_key = ? AND (output IS NULL OR {_INTACT})
            AND path NOT IN (SELECT path FROM queue WHERE is_open)""",
            [settings_key],
        )
        self.total = self._count("FROM source WHERE wanted")
        self.to_do = self.total - self._count("FROM done")
        self.to_open = self.to_do and self._count(f"{_TO_DO} AND verdict IS NULL")  # the queued ones included
        self.gone = self._count(f"FROM gone JOIN row USING (path) WHERE {_INTACT}")

    @property
    def has_photos(self) -> bool:
        """False where SOURCE has only what an empty mount point may have: litter, empty files and notes."""
        paths = self._db.execute("SELECT path FROM source WHERE verdict IS NULL AND size")
        return any(format_from_name(path) for (path,) in paths) or bool(
            self._count("FROM same JOIN row USING (path) WHERE output NOTNULL")
        )

    def close(self) -> None:
        self._db.close()

    def entries(self, to_open: bool) -> Iterator[Entry]:
        """The files to do: those that need opening, less the queued ones, or those that the listing decided."""
        chosen = "verdict IS NULL AND path NOT IN (SELECT path FROM flagged)" if to_open else "verdict NOTNULL"
        query = f"SELECT path, size, version, verdict {_TO_DO} AND {chosen} ORDER BY path"
        for path, size, version, verdict in self._db.execute(query):
            yield Entry(path, size, version, verdict and pickle.loads(verdict))

    def queued(self) -> Iterator[Entry]:
        """The photos that need `second_try.stronger` options, each with its `flag`."""
        query = """SELECT path, size, version, is_repeat FROM flagged CROSS JOIN source USING (path)
            WHERE wanted AND verdict IS NULL AND path NOT IN done ORDER BY path"""
        for path, size, version, is_repeat in self._db.execute(query):
            entries = self.queue_entries([path])
            recognisers = tuple(sorted({entry.recogniser for entry in entries}))
            refused = tuple(entry.output_sha256 for entry in entries)
            yield Entry(path, size, version, flag=Flag(recognisers, refused, bool(is_repeat)))

    def queue_entries(self, paths: Sequence[str]) -> list[Queued]:
        query = "SELECT file, path, output_sha256, recogniser FROM queue WHERE is_open AND path = ?"
        with self._naming:
            return [Queued(*row) for path in paths for row in self._db.execute(query, [path])]

    def ended_queue_entries(self) -> list[Queued]:
        """Those about a copy that has been replaced or removed since."""
        query = "SELECT file, path, output_sha256, recogniser FROM queue WHERE NOT is_open"
        return [Queued(*row) for row in self._db.execute(query)]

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
        query = """SELECT part, path, version
            FROM touched CROSS JOIN row USING (path) CROSS JOIN source USING (path)
            WHERE EXISTS (SELECT 1 FROM done WHERE path = touched.path) ORDER BY part"""
        for part, rows in groupby(self._db.execute(query), lambda row: row[0]):
            yield part, {path: version for _, path, version in rows}

    def strays(self) -> Iterator[str]:
        """Files among the outputs that no row vouches for."""
        query = """SELECT name FROM found WHERE NOT EXISTS (SELECT 1 FROM claim JOIN row USING (path)
            WHERE claim.output = CAST(name AS TEXT) AND output_bytes = size)"""
        return (os.fsdecode(name) for (name,) in self._db.execute(query))

    def obsolete(self, prune: bool) -> Iterator[list[OldRow]]:
        """In batches, the rows to remove. Without `prune`, only rows that take no output with them."""
        query = f"""SELECT path, part, output FROM row WHERE (path IN gone AND (? OR output IS NULL))
            OR (output NOTNULL AND path NOT IN done AND NOT {_INTACT}
                AND NOT EXISTS (SELECT 1 FROM source WHERE wanted AND path = row.path))
            ORDER BY part"""
        rows = map(OldRow._make, self._db.execute(query, [prune]))
        while batch := list(islice(rows, _ROWS_IN_A_REMOVAL)):
            yield batch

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

    def _insert(self, statement: str, rows: Iterator[tuple[Any, ...]]) -> Iterator[None]:
        while batch := list(islice(rows, _BATCH)):
            self._db.executemany(f"{statement} VALUES ({', '.join('?' * len(batch[0]))})", batch)
            yield

    def _list_source(self, source: Source, entries: Iterable[Entry]) -> Iterator[None]:
        def values(entry: Entry) -> tuple[Any, ...]:
            verdict = entry.verdict and pickle.dumps(entry.verdict)
            return *entry[:3], verdict, source.wants(entry), is_unlisted(entry), is_missing(entry)

        return self._insert("INSERT OR REPLACE INTO source", map(values, entries))

    def _load_manifest(self, dest: Storage) -> Iterator[None]:
        for part, table in Manifest(dest).read_all("photos", (*_COLUMNS, *_OUTPUT_COLUMNS)):
            rows = (
                (part, *values, layout.output_of(photo, weak), SECOND_TRY in (changes or ()))
                for *values, photo, weak, changes in zip(*table.to_pydict().values(), strict=True)
            )
            try:
                yield from self._insert("INSERT INTO row", rows)
            except sqlite3.IntegrityError as error:
                raise UsageError(
                    f"{layout.part_file('photos', part)} repeats another file's rows: delete one."
                ) from error
        self._db.execute("INSERT OR IGNORE INTO claim SELECT output, path FROM row WHERE output NOTNULL ORDER BY 1")

    def _list_outputs(self, dest: Storage) -> Iterator[None]:
        files = (file for folder in layout.OUTPUTS for file in dest.walk(folder))
        rows = ((os.fsencode(file.name), file.size) for file in files if not names.is_litter(file.name))
        return self._insert("INSERT OR REPLACE INTO found", rows)

    def _check_keys(self, source: Source) -> None:
        """A list of another folder, or with another prefix, would leave a failed row for each of its keys."""
        keys, missing, first = self._db.execute("SELECT count(*), sum(missing), min(path) FROM source").fetchone()
        if keys == missing > 1:
            raise UsageError(
                f"None of the keys in {source.keys}, such as {first!r}, is in {source.uri}: give keys relative to it."
            )

    def _load_queue(self, source: Source, dest: Storage) -> None:
        self._db.executemany("INSERT INTO queue VALUES (?, ?, ?, ?, FALSE)", queued(dest))
        # An entry outlives a try that crashed or failed, or the photo would get the refused copy again.
        self._db.execute(
            """UPDATE queue SET is_open = coalesce(
                (SELECT status = 'failed' OR row.output_sha256 IS queue.output_sha256 FROM row WHERE path = queue.path),
                ? OR path IN (SELECT path FROM source))""",
            [bool(source.only or source.keys)],
        )
        if source.keys:  # a list of tonight's new photos does not name the queued ones
            query = "SELECT DISTINCT path FROM queue WHERE is_open AND path NOT IN (SELECT path FROM source)"
            paths = [path for (path,) in self._db.execute(query) if names.is_safe(path)]
            list(self._list_source(source, (entry for entry in source.look_up(paths) if not is_missing(entry))))

    def _find_gone(self, source: Source) -> None:
        if source.keys:
            # Only a listed file can be known to have gone. Failing it would take its copy away without `prune`.
            self._db.execute(
                "INSERT INTO gone SELECT path FROM source JOIN row USING (path) WHERE missing AND output NOTNULL"
            )
            self._db.execute("DELETE FROM source WHERE path IN gone")
        elif not source.only:
            self._db.execute(
                """INSERT INTO gone SELECT path FROM row WHERE path NOT IN (SELECT path FROM source)
                AND NOT EXISTS (SELECT 1 FROM source
                WHERE unlisted AND row.path > source.path || '/' AND row.path < source.path || '0')"""
            )

    def _find_same(self, source: Source) -> None:
        def same_content(file: tuple[str, int, str]) -> tuple[str] | None:
            path, size, sha256 = file
            try:
                return (path,) if source.sha256(path, size) == sha256 else None
            except (PermissionError, FileNotFoundError):  # the file gets its row when its turn comes
                return None

        alike = "FROM source JOIN row USING (path) WHERE wanted AND size = source_bytes"
        self._db.execute(f"INSERT INTO same SELECT path {alike} AND version = source_version")
        # A copied or touched file has a new version. Reading it costs far less than protecting it again.
        doubtful = f"SELECT path, size, source_sha256 {alike} AND version != source_version AND source_sha256 NOTNULL"
        same = filter(None, source.storage.map(same_content, self._db.execute(doubtful)))
        list(self._insert("INSERT INTO touched", same))
        self._db.execute("INSERT INTO same SELECT path FROM touched")

    def _find_flagged(self) -> None:
        self._db.execute(
            """INSERT INTO flagged
            SELECT path, max(second_try AND row.output_sha256 = queue.output_sha256 AND path IN same)
            FROM queue LEFT JOIN row USING (path) WHERE is_open GROUP BY path"""
        )
        # Whenever such a photo is done again, the usual strength would bring the refused copy back.
        self._db.execute("INSERT OR IGNORE INTO flagged SELECT path, FALSE FROM row WHERE second_try AND path IN same")


def _between(low: str, high: str) -> str:
    """Paths that begin with the first parameter and then `low`, in a form that uses the index."""
    return f"(path >= ?1 || '{low}' AND path < ?1 || '{high}')"
