"""The manifest store. It changes one part at a time, in steps that neither a crash nor a full disk can turn into a
wrong result or a lost copy.

A part is three Parquet files of one name. To commit a part:

1. A journal notes the rows that it may replace and the outputs that it will write.
2. Everything is written. What takes the place of something older waits in a staging folder.
3. The part's photos file is written, which is the commit. From here on files are only moved or deleted.
4. The old rows go, the copies move into place, and then the new rows do.
5. The journal goes.

So a path never has two rows, and a row never names a file that is yet to come. A journal that is found later is
undone if it has no photos file, and is otherwise carried through.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from agefm.infra.dest import layout
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import parquet_bytes, parquet_files, read_table
from agefm.schemas.manifest import TABLES
from agefm_core.results import Row

Tables = Mapping[str, pa.Table]


class OldRow(NamedTuple):
    path: str
    part: str
    output: str | None  # relative to DEST
    why: str = "interrupted"  # for the summary, should a published copy go without a replacement


class _Journal(NamedTuple):
    part: str
    old: Sequence[OldRow]
    outputs: Sequence[str]
    is_removal: bool = True  # its old rows go whatever happens, as in every journal of format 1's first release

    @property
    def name(self) -> str:
        return f"{layout.JOURNALS}{self.part}.json"

    def staged(self, key: object) -> str:
        return f"{layout.STAGED}{self.part}.{key}"

    def places(self) -> dict[str, str]:
        """Where each output is written: in its place, unless an older copy lies there."""
        taken = {row.output for row in self.old}
        return {name: self.staged(at) if name in taken else name for at, name in enumerate(self.outputs)}


class Manifest:
    def __init__(self, storage: Storage, check_lock: Callable[[], None] = lambda: None) -> None:
        self._storage = storage
        self._check_lock = check_lock
        self._rewriting = threading.Lock()
        self.removed: dict[str, int] = {}  # published copies that went without a replacement, by their rows' `why`

    def parts(self, table: str) -> list[str]:
        folder = layout.table_folder(table)
        return [name[len(folder) : -len(".parquet")] for name in parquet_files(self._storage, folder)]

    def read(self, table: str, part: str, columns: Sequence[str] | None = None) -> pa.Table:
        remedy = f"delete {self._storage.resolve(layout.part_file('photos', part))}, and its photos are done again"
        return read_table(self._storage, layout.part_file(table, part), columns, remedy)

    def read_all(
        self, table: str, columns: Sequence[str] | None = None, parts: Iterable[str] | None = None
    ) -> Iterator[tuple[str, pa.Table]]:
        """Every part with its name, with the requests overlapped. One that a run removes meanwhile is passed over."""

        def read(part: str) -> tuple[str, pa.Table] | None:
            with suppress(FileNotFoundError):
                return part, self.read(table, part, columns)
            return None

        return filter(None, self._storage.map(read, self.parts(table) if parts is None else parts))

    def rows_of(self, table: str, part: str, paths: Sequence[str], columns: Sequence[str] | None = None) -> pa.Table:
        try:
            rows = self.read(table, part, columns)
        except FileNotFoundError:  # the part has no such rows, or has just gone
            return TABLES[table].empty_table()
        return rows.filter(pc.is_in(rows["path"], pa.array(paths, pa.string())))

    def recover(self) -> None:
        """Makes the manifest whole, whether it is new or a run died while changing it."""
        self._check_lock()
        for file in list(self._storage.walk(layout.JOURNALS)):
            if not names.is_litter(file.name):
                stored = json.loads(self._storage.read(file.name))
                self._settle(_Journal(**stored | {"old": [OldRow(*row) for row in stored["old"]]}))
        found = dict(zip(TABLES, self._storage.map(self.parts, TABLES), strict=True))
        for table, parts in found.items():
            if layout.EMPTY_PART not in parts:
                self._write(layout.part_file(table, layout.EMPTY_PART), TABLES[table].empty_table())
            for orphan in set(parts) - {*found["photos"], layout.EMPTY_PART}:
                self._storage.delete(layout.part_file(table, orphan))

    def commit(
        self, part: str, old: Sequence[OldRow], outputs: Sequence[str], write: Callable[[Mapping[str, str]], Tables]
    ) -> None:
        """`write` gets the place to write each output to, and returns the part's rows.

        A row of `old` stays, with its copy, unless the part has a row for its path.
        """
        journal = self._open(_Journal(part, old, outputs, is_removal=False))
        try:
            tables = write(journal.places())
            if tables["photos"].num_rows:
                self._record(journal, tables)
        except BaseException:
            self._check_lock()  # under another run's lock, these names may be that run's outputs by now
            self._settle(journal)
            raise
        self._storage.delete(journal.name)

    def remove(self, label: str, old: Sequence[OldRow]) -> None:
        self._settle(self._open(_Journal(label, old, ())))

    def delete_copy(self, row: OldRow, replacement: str | None = None) -> None:
        if not row.output:
            return
        is_lost = layout.is_published(row.output) and not layout.is_published(replacement)
        is_lost = is_lost and self._storage.exists(row.output)
        self._storage.delete(row.output)
        if is_lost:
            with self._rewriting:
                self.removed[row.why] = self.removed.get(row.why, 0) + 1

    def rewrite(self, table: str, part: str, rows: pa.Table) -> None:
        """Replaces one file of a committed part in one step. It can neither add a photo to the part nor drop one."""
        rows = rows.select(TABLES[table].names).cast(TABLES[table])
        self._check_lock()
        with self._rewriting:
            known, given = self.read("photos", part, ["path"])["path"].to_pylist(), rows["path"].to_pylist()
            if not (sorted(given) == sorted(known) if table == "photos" else set(given) <= set(known)):
                raise ValueError(f"These rows are not of the photos in {layout.part_file('photos', part)}.")
            self._write(layout.part_file(table, part), rows)

    def update(self, part: str, by_path: Mapping[str, Row]) -> None:
        """Sets values in the part's `photos` file, which is left alone if it has them already, or has gone."""
        self._check_lock()
        with self._rewriting, suppress(FileNotFoundError):
            old = self.read("photos", part).to_pylist()
            if (new := [row | by_path.get(row["path"], {}) for row in old]) != old:
                self._write(layout.part_file("photos", part), pa.Table.from_pylist(new, TABLES["photos"]))

    def _open(self, journal: _Journal) -> _Journal:
        self._check_lock()
        self._storage.write(journal.name, json.dumps(journal._asdict()).encode())
        return journal

    def _record(self, journal: _Journal, tables: Tables) -> None:
        def write(table: str) -> None:
            self._check_lock()
            self._write(journal.staged(table) if journal.old else layout.part_file(table, journal.part), tables[table])

        self._storage.each(write, [table for table in ("scores", "faces") if tables[table].num_rows])
        if journal.old:
            self._replace(journal, tables["photos"], commit=lambda: write("photos"))
        else:
            write("photos")

    def _replace(self, journal: _Journal, photos: pa.Table, commit: Callable[[], None] = lambda: None) -> None:
        """Step 4, which may be repeated."""
        paths, *columns = (photos[name].to_pylist() for name in ("path", "output_path", "weak_path"))
        new = dict(zip(paths, map(layout.output_of, *columns), strict=True))
        replaced = [row for row in journal.old if row.path in new]
        self._drop_rows(journal, replaced, commit)
        moves = ((place, name) for name, place in journal.places().items() if place != name)
        self._storage.each(self._move, moves)
        leftovers = (row for row in replaced if row.output != new[row.path])
        self._storage.each(lambda row: self.delete_copy(row, new[row.path]), leftovers)
        for table in reversed(TABLES):
            self._move((journal.staged(table), layout.part_file(table, journal.part)))

    def _settle(self, journal: _Journal) -> None:
        """Carries an open journal through, or undoes it."""
        storage = self._storage
        if storage.exists(journal.staged("photos")):
            self._replace(journal, read_table(storage, journal.staged("photos")))
        elif not storage.exists(layout.part_file("photos", journal.part)):
            if journal.is_removal:
                self._drop_rows(journal, journal.old)
                storage.each(self.delete_copy, journal.old)
            details = (layout.part_file(table, journal.part) for table in ("faces", "scores"))
            storage.each(storage.delete, (*journal.places().values(), *details))
        staged = [file.name for file in storage.walk(layout.STAGED) if file.name.startswith(journal.staged(""))]
        storage.each(storage.delete, staged)
        storage.delete(journal.name)

    def _drop_rows(self, journal: _Journal, old: Sequence[OldRow], commit: Callable[[], None] = lambda: None) -> None:
        """Calls `commit` once all that needs room is written, and before anything has changed."""
        paths = defaultdict(list)
        for row in old:
            paths[row.part].append(row.path)

        def rewritten(file: tuple[str, str]) -> tuple[str | None, str]:
            table, part = file
            name, staged = layout.part_file(table, part), journal.staged(f"{table}.{part}")
            try:
                rows = self.read(table, part)
            except FileNotFoundError:
                return None, name
            if kept := rows.filter(pc.invert(pc.is_in(rows["path"], pa.array(paths[part], pa.string())))):
                self._write(staged, kept)
            return staged if kept else None, name

        with self._rewriting:
            moves = list(self._storage.map(rewritten, product(TABLES, paths)))
            commit()
            for step in (moves[: len(paths)], moves[len(paths) :]):  # photos first, so that no row lacks its faces
                self._storage.each(self._move, step)

    def _move(self, move: tuple[str | None, str]) -> None:
        """Without a source, the target goes."""
        source, target = move
        with suppress(FileNotFoundError):  # it has moved already, or there was nothing to write
            self._storage.move(source, target) if source else self._storage.delete(target)

    def _write(self, name: str, rows: pa.Table) -> None:
        self._storage.write(name, parquet_bytes(rows))
