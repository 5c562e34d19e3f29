"""The few columns of the manifest that the queues need, read in the background so that the page opens at once."""

import threading
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agefm.infra.dest import layout
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.reader import Versions, list_parts
from agefm.infra.dest.retry_queue import queued
from agefm.infra.review.queues import Snapshot, face_ranks, photo_columns
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import read_table
from agefm.schemas.errors import describe
from agefm.schemas.manifest import TABLES
from agefm_core.errors import UsageError
from agefm_core.results import Row

_PARTS_AT_ONCE = 50
_COLUMNS = {
    "photos": ["path", "status", "source_sha256", "output_sha256", "output_path", "run_id"],
    "faces": ["path", "status", "confidence", "ssim"],
    "scores": ["path", "role", "original_similarity", "threshold"],
}


class PhotoRows(NamedTuple):
    photo: Row
    faces: list[Row]
    scores: list[Row]


class Index:
    """`snapshot` changes only in a refresh, so that a queue keeps its order under the person who works through it."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._manifest = storage, Manifest(storage)
        self._refreshing, self.has_begun = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._versions: dict[str, Versions] = {}
        self._chunks: list[pa.Table] = []
        self._faults: dict[str, str] = {}  # by part
        self._refused: set[str] = set()  # paths whose copy an evaluation has matched since the last run
        self.snapshot = Snapshot([self._photos([])])
        self.progress: float | None = 0  # of a refresh that is under way

    @property
    def faults(self) -> list[str]:
        return sorted(set(self._faults.copy().values()))

    def refresh_soon(self) -> threading.Thread:
        """Joins one that is under way."""
        if not (self._thread and self._thread.is_alive()):
            self.progress = 0
            self._thread = threading.Thread(target=self.refresh, daemon=True)
            self._thread.start()
        return self._thread

    def refresh(self) -> None:
        """Reads the parts that have changed."""
        with self._refreshing:
            try:
                self._faults.pop("", None)
                self._read(list_parts(self._storage)[0])
            except OSError as error:
                self._faults[""] = f"The manifest cannot be read: {describe(error)}"
            except UsageError as error:
                self._faults[""] = str(error)
            finally:
                self.progress = None
                self.has_begun.set()

    def rows_of(self, path: str) -> PhotoRows:
        photo = self.photo_row(path)
        faces, scores = (self._manifest.rows_of(table, photo["part"], [path]) for table in ("faces", "scores"))
        return PhotoRows(photo, faces.to_pylist(), scores.to_pylist())

    def photo_row(self, path: str) -> Row:
        """As it is now: a run may have moved it to another part."""
        snapshot = self.snapshot
        for part in chain(snapshot.parts_with([path], []), self._unseen(snapshot)):
            for row in self._manifest.rows_of("photos", part, [path]).to_pylist():
                return row | {"part": part}
        raise UsageError("This photo is no longer in the result. Reload the page to bring the queues up to date.")

    def parts(self, paths: Sequence[str], hashes: Sequence[str | None]) -> list[str]:
        """Every part that can hold these photos or their content. No row is ever added to a part."""
        snapshot = self.snapshot
        return [*snapshot.parts_with(paths, hashes), *self._unseen(snapshot)]

    def photos(self, paths: Sequence[str], hashes: Sequence[str | None]) -> dict[str, Row]:
        """The snapshot's photos with these paths or this content, as they are now."""
        known = self.snapshot.about(paths, hashes)
        wanted, rows = known["path"].to_pylist(), dict[str, Row]()
        for parts in (known["part"].unique().to_pylist(), self._unseen(self.snapshot)):
            if len(rows) < len(wanted):
                tables = self._storage.map(lambda part: self._manifest.rows_of("photos", part, wanted), parts)
                rows |= {row["path"]: row for table in tables for row in table.to_pylist()}
        return rows

    def _unseen(self, snapshot: Snapshot) -> Iterator[str]:
        yield from (part for part in reversed(self._manifest.parts("photos")) if part not in snapshot.parts)

    def _read(self, versions: dict[str, Versions]) -> None:
        stale = {part for part, old in self._versions.items() if versions.get(part) != old or part in self._faults}
        new = [part for part in versions if part in stale or part not in self._versions]
        refused = {refusal.path for refusals in queued(self._storage).values() for refusal in refusals}
        if not new and not stale and refused == self._refused:
            return
        is_first = not self._versions
        self._faults = {part: fault for part, fault in self._faults.items() if part not in stale}
        gone = pa.array(stale, pa.string())
        chunks = [rows.filter(pc.invert(pc.is_in(rows["part"], gone))) for rows in self._chunks]
        groups = [new[at : at + _PARTS_AT_ONCE] for at in range(0, len(new), _PARTS_AT_ONCE)]
        # Photos first: they alone make the riskiest queues, and the search.
        for done, group in enumerate(groups, 1):
            chunks.append(self._photos(group))
            self.progress = done / len(groups) / 3
            if is_first and len(groups) > 1 and done in (1, len(groups)):
                self.snapshot = Snapshot(chunks)
                self.has_begun.set()
        for done, group in enumerate(groups):
            at = done - len(groups)
            faces, scores = (self._joined(table, group)[0] for table in ("faces", "scores"))
            chunks[at] = face_ranks(chunks[at], faces, scores)
            self.progress = (1 + 2 * done / len(groups)) / 3
        self.snapshot = Snapshot(chunks or [self._photos([])], sorted(refused))
        self._chunks, self._versions, self._refused = chunks, versions, refused

    def _photos(self, parts: Sequence[str]) -> pa.Table:
        rows, counts = self._joined("photos", parts)
        numbers = np.repeat(np.arange(len(parts)), np.array(counts, int))
        return photo_columns(rows).append_column("part", pa.array(parts, pa.string()).take(numbers))

    def _joined(self, table: str, parts: Sequence[str]) -> tuple[pa.Table, list[int]]:
        empty = TABLES[table].empty_table().select(_COLUMNS[table])

        def read(part: str) -> pa.Table:
            name = layout.part_file(table, part)
            try:
                rows = read_table(self._storage, name, _COLUMNS[table])
                if rows.schema.equals(empty.schema):
                    return rows
                self._faults[part] = f"{name} has other columns than agefm writes."
            except FileNotFoundError:  # it has no such rows
                pass
            except UsageError as error:
                self._faults[part] = str(error)
            return empty

        pieces = list(self._storage.map(read, parts))
        return pa.concat_tables([empty, *pieces]).combine_chunks(), [len(piece) for piece in pieces]
