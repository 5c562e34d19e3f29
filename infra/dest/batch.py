"""Some parts of the manifest in memory, with each score tied to its face and each face to its photo."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from agefm.schemas.facepp import RECOGNISER
from agefm.schemas.manifest import TABLES

Mask = NDArray[np.bool_]


class Rows:
    """One table. A null number reads as NaN, with which every comparison is false."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.table[column].to_numpy()

    def has(self, column: str) -> Mask:
        return self.table[column].is_valid().to_numpy()

    def is_(self, column: str, *values: object) -> Mask:
        return pc.is_in(self.table[column], pa.array(values, self.table[column].type)).to_numpy()

    def lists(self, column: str, start: str) -> Mask:
        """The rows whose list has an entry that begins so."""
        lists, found = self.table[column], np.zeros(len(self), bool)
        found[pc.list_parent_indices(lists).filter(pc.starts_with(pc.list_flatten(lists), start)).to_numpy()] = True
        return found

    def values(self, column: str, mask: Mask) -> list[Any]:
        """The distinct ones, without null."""
        return sorted(self.table[column].filter(mask).unique().drop_null().to_pylist())

    def where(self, mask: Mask) -> Iterator[dict[str, Any]]:
        if mask.any():
            for chunk in self.table.filter(mask).to_batches(1024):
                yield from chunk.to_pylist()

    def repeats(self, *keys: NDArray[Any]) -> Mask:
        """The rows whose keys an earlier row has."""
        order = np.lexsort(keys)
        repeated = np.zeros(len(self), bool)
        repeated[order[1:]] = np.logical_and.reduce([key[order[1:]] == key[order[:-1]] for key in keys])
        return repeated

    def codes(self, column: str) -> NDArray[np.int32]:
        """Equal numbers for equal values."""
        return pc.index_in(self.table[column], self.table[column].unique()).to_numpy()


class Link:
    """Ties each row of a table to the row of another that has its key."""

    def __init__(self, keys: pa.Array, parent_keys: pa.Array) -> None:
        self._parents = len(parent_keys)
        self.parent = pc.index_in(keys, parent_keys, skip_nulls=True).fill_null(self._parents).to_numpy()
        self.orphans: Mask = self.parent == self._parents

    def down(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each row's value of its parent; zero or false without one."""
        return np.append(values, np.zeros(1, values.dtype))[self.parent]

    def count(self, mask: Mask | None = None) -> NDArray[np.intp]:
        """For each parent, how many of its rows `mask` picks."""
        return np.bincount(self.parent if mask is None else self.parent[mask], minlength=self._parents + 1)[:-1]


class ManifestBatch:
    def __init__(self, parts: Mapping[str, Mapping[str, pa.Table]]) -> None:
        self.parts = list(parts)
        self.photos, self.faces, self.scores = (Rows(_joined(table, parts)) for table in TABLES)

    @cached_property
    def photo_of_face(self) -> Link:
        return Link(_paths(self.faces), _paths(self.photos))

    @cached_property
    def photo_of_score(self) -> Link:
        return Link(_paths(self.scores), _paths(self.photos))

    @cached_property
    def face_of_score(self) -> Link:
        return Link(_numbered(self.scores, self.photo_of_score), _numbered(self.faces, self.photo_of_face))

    @cached_property
    def released_faces(self) -> Mask:
        """The faces of protected photos that carry the method's change: not the softened or covered ones."""
        changed = self.faces.is_("status", "protected", "indistinct")
        return changed & self.photo_of_face.down(self.photos.is_("status", "protected"))

    @cached_property
    def local_scores(self) -> Mask:
        """Those that hold similarities, as Face++ rows do not."""
        return ~self.scores.is_("recogniser", RECOGNISER)

    @cached_property
    def matches(self) -> Mask:
        """The scores by which the saved face is still its original. A missing figure clears no face."""
        return self.local_scores & ~(self.scores["original_similarity"] <= self.scores["threshold"])

    @cached_property
    def clear_scores(self) -> Mask:
        """Of released faces. As in a run's summary, without indistinct ones, which match anything as poor."""
        clear = self.released_faces & self.faces.is_("status", "protected")
        return self.local_scores & self.face_of_score.down(clear)


def _joined(table: str, parts: Mapping[str, Mapping[str, pa.Table]]) -> pa.Table:
    pieces: Iterable[pa.Table] = [tables[table] for tables in parts.values()]
    rows = pa.concat_tables([TABLES[table].empty_table(), *pieces]).combine_chunks()
    numbers = np.repeat(np.arange(len(parts)), [piece.num_rows for piece in pieces] or 0)
    return rows.append_column("part", pa.array(list(parts), pa.string()).take(numbers))


def _paths(rows: Rows) -> pa.Array:
    return pc.binary_join_element_wise(rows.table["part"], rows.table["path"], "/").combine_chunks()


def _numbered(rows: Rows, photo: Link) -> pa.Array:
    faces = rows.table["face"].fill_null(-1).to_numpy()
    return pa.array((photo.parent.astype(np.int64) << 32) + faces, mask=photo.orphans | (faces < 0))
