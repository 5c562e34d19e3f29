"""DEST/runs/<run>/: one edit's scores, in parts. Embeddings never get here."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from agefm.infra.dest.runs.record import new_run_id
from agefm.infra.jobs.study.request import StudyRequest
from agefm.infra.storage.parquet import parquet_bytes, parquet_files, read_table
from agefm.schemas.manifest import FORMAT_VERSION
from agefm.schemas.recipe import key_of
from agefm.schemas.study import FACES, SCORES
from agefm_core.arrays import Floats
from agefm_core.study.edits import ORIGINAL, RECONSTRUCTION, AttributeEdit
from agefm_core.study.figures import Scores
from agefm_core.study.pairs import Numbers

FEWEST_IN_A_PART = 64  # photos
_PARTS = 100  # in a large study, so a kill costs about 1% of it
_STATUSES = ("found", "lost", "unusable")


class Probe(NamedTuple):
    """One photo after one edit."""

    photo: int
    status: Literal["found", "lost", "unusable"]
    references: Numbers
    similarities: Floats  # to the original and to the reconstruction x recognisers x references


class EditStore:
    def __init__(self, request: StudyRequest, edit: AttributeEdit) -> None:
        self._request, self._edit, self._dest = request, edit, request.dest.storage
        recipe = request.recipe(edit)
        self.name = re.sub(r"[^\w.-]", "_", f"{edit.editor}-{edit.label}"[:60]) + f"-{key_of(recipe)[:10]}"
        self._folder = f"runs/{self.name}/"
        description = json.dumps({"format_version": FORMAT_VERSION, **recipe}, indent=2)
        self._dest.write(f"{self._folder}recipe.json", description.encode())
        self._parts = sorted(self._listed("faces") & self._listed("scores"))
        for table in ("faces", "scores"):
            for half in self._listed(table) - {*self._parts}:  # a stop came between its two files
                self._dest.delete(f"{self._folder}{table}/{half}")
        self._statuses = np.full(len(request.photos), -1, np.int8)
        for faces in self._read("faces", ["photo", "status"]):
            self._statuses[faces["photo"].to_numpy()] = list(map(_STATUSES.index, faces["status"].to_pylist()))

    def lacks(self, photo: int) -> bool:
        return self._statuses[photo] < 0

    def count(self, status: str) -> int:
        return int((self._statuses == _STATUSES.index(status)).sum())

    def write(self, probes: Sequence[Probe]) -> None:
        request, part = self._request, f"{new_run_id()}.parquet"
        photos, recognisers = [probe.photo for probe in probes], list(request.pack.roles)
        probe = np.repeat(photos, [len(probe.references) for probe in probes])
        reference = np.concatenate([probe.references for probe in probes])
        pairs = (probe, reference, request.design.person[probe] == request.design.person[reference])
        which = np.repeat(np.arange(len(recognisers), dtype=np.int16), len(probe))
        similarities = np.concatenate([probe.similarities for probe in probes], axis=2).reshape(2, -1)
        columns = [
            *(np.tile(column, len(recognisers)) for column in pairs),
            pa.DictionaryArray.from_arrays(which, recognisers),
            *(pa.array(column, mask=np.isnan(column)) for column in similarities),
        ]
        self._write(f"scores/{part}", columns, SCORES)
        entries = [request.photos[photo] for photo in photos]
        paths, people = [entry.path for entry in entries], [request.listed[entry] for entry in entries]
        self._write(f"faces/{part}", [photos, paths, people, [probe.status for probe in probes]], FACES)
        self._parts.append(part)
        self._statuses[photos] = [_STATUSES.index(probe.status) for probe in probes]

    def scores(self) -> Scores:
        recognisers, person = list(self._request.pack.roles), self._request.design.person
        kinds = [ORIGINAL.name] if self._edit == ORIGINAL else [ORIGINAL.name, RECONSTRUCTION]
        pairs, values = [], []
        for part in self._read("scores", ["probe", "reference", *(f"to_{kind}" for kind in kinds)]):
            count = len(part) // len(recognisers)
            pairs.append(np.stack([column[:count].to_numpy() for column in part.columns[:2]]))
            found = np.stack([column.to_numpy() for column in part.columns[2:]])
            values.append(found.reshape(len(kinds) * len(recognisers), count))
        probe, reference = np.concatenate(pairs, axis=1)
        order = np.argsort(probe, kind="stable")  # a probe's pairs are in one part, and in order
        genuine = (person[probe] == person[reference])[order]
        keys = ((kind, name) for kind in kinds for name in recognisers)
        similarities = {key: np.concatenate([part[at] for part in values])[order] for at, key in enumerate(keys)}
        lost = self.count("lost")
        return Scores(person[probe[order][genuine]], genuine, similarities, self.count("found") + lost, lost)

    def _write(self, name: str, columns: list, schema: pa.Schema) -> None:
        version = np.full(len(columns[0]), FORMAT_VERSION, np.int16)
        self._dest.write(self._folder + name, parquet_bytes(pa.table([*columns, version], schema=schema)))

    def _listed(self, table: str) -> set[str]:
        return {name.rpartition("/")[2] for name in parquet_files(self._dest, f"{self._folder}{table}/")}

    def _read(self, table: str, columns: list[str]) -> Iterator[pa.Table]:
        files = (f"{self._folder}{table}/{part}" for part in self._parts)
        return self._dest.map(lambda name: read_table(self._dest, name, columns, "delete it, and it is redone"), files)


class StudyStore:
    """Gathers the shards' scores into parts. Leaving the `with` block, for any reason, writes what it holds."""

    def __init__(self, request: StudyRequest) -> None:
        self.runs = {edit: EditStore(request, edit) for edit in request.edits}
        self._part_size = max(FEWEST_IN_A_PART, len(request.photos) // _PARTS)
        self._held: list[Mapping[AttributeEdit, Probe]] = []
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()

    def missing(self, photo: int) -> list[AttributeEdit]:
        return [edit for edit, run in self.runs.items() if run.lacks(photo)]

    def add(self, photos: Sequence[Mapping[AttributeEdit, Probe]]) -> None:
        with self._lock:
            self._held += photos
            if len(self._held) >= self._part_size:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            held, self._held = self._held, []
            for edit, run in self.runs.items():
                if probes := [photo[edit] for photo in held if edit in photo]:
                    run.write(probes)
