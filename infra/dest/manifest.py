"""The manifest store. It changes one part at a time, in steps that a crash cannot turn into a wrong result.

A part is three Parquet files of one name. To commit a part:

1. A journal notes the rows it replaces and the outputs it is about to write.
2. The old rows go, then their outputs.
3. The new outputs are written, then scores, faces and photos. The photos file is the commit.
4. The journal goes.

So a path never has two rows, and a row never names a file that is yet to come. Where a journal is found without its
photos file, everything it names is removed and those photos are done again.
"""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from agefm.infra.dest import layout
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import parquet_bytes, parquet_files, read_table
from agefm.schemas.manifest import TABLES

_EMPTY_PART = "empty"  # has no rows, so that each folder can be read even when nothing else is in it


class OldRow(NamedTuple):
    path: str
    part: str
    output: str | None  # relative to DEST


class Manifest:
    def __init__(self, storage: Storage, check_lock: Callable[[], None] = lambda: None) -> None:
        self._storage = storage
        self._check_lock = check_lock
        self._rewriting = threading.Lock()

    def parts(self, table: str) -> list[str]:
        folder = layout.table_folder(table)
        return [name[len(folder) : -len(".parquet")] for name in parquet_files(self._storage, folder)]

    def read(self, table: str, part: str, columns: Sequence[str] | None = None) -> pa.Table:
        remedy = f"delete {self._storage.resolve(layout.part_file('photos', part))}, and its photos are done again"
        return read_table(self._storage, layout.part_file(table, part), columns, remedy)

    def read_all(self, table: str, columns: Sequence[str] | None = None) -> Iterator[tuple[str, pa.Table]]:
        """Every part with its name, with the requests overlapped."""
        return self._storage.map(lambda part: (part, self.read(table, part, columns)), self.parts(table))

    def recover(self) -> None:
        """Makes the manifest whole, whether it is new or a run died while changing it."""
        self._check_lock()
        for file in list(self._storage.walk(layout.JOURNALS)):
            if not names.is_litter(file.name):
                self._close(**json.loads(self._storage.read(file.name)))
        found = dict(zip(TABLES, self._storage.map(self.parts, TABLES), strict=True))
        for table, parts in found.items():
            if _EMPTY_PART not in parts:
                self._write(table, _EMPTY_PART, TABLES[table].empty_table())
            for orphan in set(parts) - {*found["photos"], _EMPTY_PART}:
                self._storage.delete(layout.part_file(table, orphan))

    @contextmanager
    def replacing(self, part: str, old: Sequence[OldRow], outputs: Sequence[str] = ()) -> Iterator[None]:
        """Removes `old`. The block writes `outputs` and then calls `commit`, or else they are removed too."""
        self._open(part, old, outputs)
        try:
            self._remove(old)
            yield
        finally:
            self._check_lock()  # under another run's lock, these names may be that run's outputs by now
            self._close(part, old, outputs)

    def commit(self, part: str, tables: Mapping[str, pa.Table]) -> None:
        details = [table for table in ("scores", "faces") if tables[table].num_rows]
        self._storage.each(lambda table: self._write(table, part, tables[table]), details)
        self._check_lock()
        if tables["photos"].num_rows:
            self._write("photos", part, tables["photos"])

    def remove(self, label: str, old: Sequence[OldRow]) -> None:
        self._open(label, old, ())
        self._close(label, old, ())

    def rewrite(self, table: str, part: str, rows: pa.Table) -> None:
        """Replaces one file of a committed part in one step. It can neither add a photo to the part nor drop one."""
        rows = rows.select(TABLES[table].names).cast(TABLES[table])
        self._check_lock()
        with self._rewriting:
            known, given = self.read("photos", part, ["path"])["path"].to_pylist(), rows["path"].to_pylist()
            if not (sorted(given) == sorted(known) if table == "photos" else set(given) <= set(known)):
                raise ValueError(f"These rows are not of the photos in {layout.part_file('photos', part)}.")
            self._write(table, part, rows)

    def set_values(self, part: str, column: str, by_path: Mapping[str, object]) -> None:
        """In the part's `photos` file, which is left alone if it has them already."""
        rows = self.read("photos", part)
        old = rows[column].to_pylist()
        if (new := list(map(by_path.get, rows["path"].to_pylist(), old))) != old:
            self.rewrite("photos", part, rows.drop_columns(column).append_column(column, [new]))

    def _open(self, part: str, old: Sequence[OldRow], outputs: Sequence[str]) -> None:
        self._check_lock()
        journal = {"part": part, "old": old, "outputs": outputs}
        self._storage.write(f"{layout.JOURNALS}{part}.json", json.dumps(journal).encode())

    def _close(self, part: str, old: Sequence[OldRow], outputs: Sequence[str]) -> None:
        if not self._storage.exists(layout.part_file("photos", part)):
            self._remove([OldRow(*row) for row in old])
            self._storage.each(
                self._storage.delete, (*outputs, layout.part_file("faces", part), layout.part_file("scores", part))
            )
        self._storage.delete(f"{layout.JOURNALS}{part}.json")

    def _remove(self, old: Sequence[OldRow]) -> None:
        paths: dict[str, list[str]] = {}
        for row in old:
            paths.setdefault(row.part, []).append(row.path)

        def drop(part: str) -> None:
            for table in TABLES:
                self._drop(table, part, pa.array(paths[part], pa.string()))

        if paths:
            with self._rewriting:
                self._storage.each(drop, paths)
        self._storage.each(self._storage.delete, (row.output for row in old if row.output))

    def _drop(self, table: str, part: str, paths: pa.Array) -> None:
        try:
            rows = self.read(table, part)
        except FileNotFoundError:
            return
        kept = rows.filter(pc.invert(pc.is_in(rows["path"], paths)))
        if not kept.num_rows:
            self._storage.delete(layout.part_file(table, part))
        elif kept.num_rows < rows.num_rows:
            self._write(table, part, kept)

    def _write(self, table: str, part: str, rows: pa.Table) -> None:
        self._storage.write(layout.part_file(table, part), parquet_bytes(rows))
