"""DEST/runs/<run>/: a run's saved files and rows. Each shard adds one file, so a stop loses only the shards in hand."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from agefm.infra.dest.runs.record import new_run_id
from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.infra.source.dataset import person_of
from agefm.infra.storage import names
from agefm.infra.storage.parquet import parquet_files, read_table, write_rows
from agefm.schemas.evaluation import COPIES, DISTANCES, MEASURES
from agefm.schemas.manifest import FORMAT_VERSION
from agefm.schemas.outcome import Entry
from agefm.schemas.recipe import key_of, recipe_of
from agefm_core.evaluation.runs import CLEAN, EvaluationRun
from agefm_core.evaluation.scoring import MEASURE_VERSION
from agefm_core.hashing import sha256
from agefm_core.options import Options
from agefm_core.results import Row

_SCHEMAS = {"copies": COPIES, "measures": MEASURES, "distances": DISTANCES}


class RunStore:
    def __init__(self, request: EvaluationRequest, run: EvaluationRun) -> None:
        self.request, self.run, self.dest = request, run, request.dest.storage
        recipe = {"experiment": asdict(run.experiment), "roles": run.roles}
        if run.protects:
            recipe |= recipe_of(run.options, request.target, request.models) | {"thresholds": request.thresholds}
        self.name = f"{run.name}-{key_of(recipe)[:10]}"
        self.folder = f"runs/{self.name}/"
        description = json.dumps({"format_version": FORMAT_VERSION, **recipe}, indent=2)
        self.dest.write(f"{self.folder}recipe.json", description.encode())

        self.photos = [*request.firsts, *(request.seconds if run.method == CLEAN else request.linked)]
        given = request.source if run.method == CLEAN else request.images
        self.files = self.dest if run.protects or not given else given.storage  # where each copy's `output` lies
        copies = filter(self._is_current, self._read("copies")) if run.protects else map(self._as_given, self.photos)
        paths = {entry.path for entry in self.photos}
        self.copies = {row["path"]: row for row in copies if row["path"] in paths}
        self.measures = {row["key"]: row for row in self._read("measures")}
        self.distances = {(row["key"], row["measure"]): row for row in self._read("distances")}

    @property
    def recipe(self) -> tuple[Options, bytes | None, dict[str, Any]]:
        """What a worker loads to make this run's copies."""
        return self.run.options, self.request.target, asdict(self.run.experiment)

    def to_protect(self) -> list[Entry]:
        return [entry for entry in self.photos if entry.path not in self.copies]

    def to_measure(self) -> list[Entry]:
        return [entry for entry in self.request.firsts if self.measure_key(entry.path) not in self.measures]

    def pair(self, path: str) -> tuple[Row, Row | None]:
        """The copies of a person's first photo and, if it is linked, of the second."""
        return self.copies[path], self.copies.get(self.request.people[person_of(path)][1].path)

    def measure_key(self, path: str) -> str:
        pair = [copy and [copy.get(column) for column in ("status", "output_sha256")] for copy in self.pair(path)]
        return key_of([self.request.measuring_key, path, pair])

    def distance_key(self) -> str:
        copies = [self.copies[entry.path].get("output_sha256") for entry in self.request.firsts]
        return key_of([self.request.digests, self.request.models, copies, MEASURE_VERSION])

    def faces(self) -> list[Row]:
        groups = self.request.groups
        rows = (self.measures[self.measure_key(entry.path)] for entry in self.request.firsts)
        return [row | {"group": groups.get(row["path"], "unlabelled" if groups else None)} for row in rows]

    def add_copies(self, rows: Iterable[Row]) -> None:
        self.copies |= {row["path"]: row for row in self._add("copies", rows)}

    def add_measures(self, rows: Iterable[Row]) -> None:
        self.measures |= {row["key"]: row for row in self._add("measures", rows)}

    def add_distances(self, rows: Iterable[Row]) -> None:
        self.distances |= {(row["key"], row["measure"]): row for row in self._add("distances", rows)}

    def read_copy(self, copy: Row) -> bytes:
        return self.files.read(names.unescape(copy["output"]))

    def _is_current(self, copy: Row) -> bool:
        if copy["status"] == "failed" or copy["source_sha256"] != self.request.digests.get(copy["path"]):
            return False
        try:
            return not copy["output"] or sha256(self.read_copy(copy)) == copy["output_sha256"]
        except FileNotFoundError:
            return False

    def _as_given(self, entry: Entry) -> Row:
        copy: Row = {"path": entry.path, "source_sha256": self.request.digests[entry.path]}
        if self.run.method == CLEAN:
            return copy | {"status": "given", "output": entry.path, "output_sha256": copy["source_sha256"]}
        copy |= {"output": self.request.given.get(entry.path), "target": "target" if self.request.target else None}
        if not copy["output"]:
            return copy | {"status": "missing"}
        return copy | {"status": "given", "output_sha256": sha256(self.read_copy(copy))}

    def _add(self, table: str, rows: Iterable[Row]) -> list[Row]:
        return write_rows(self.dest, f"{self.folder}{table}/{new_run_id()}.parquet", rows, _SCHEMAS[table]).to_pylist()

    def _read(self, table: str) -> list[Row]:
        """Oldest first."""
        files = parquet_files(self.dest, f"{self.folder}{table}/")
        tables = (read_table(self.dest, name, remedy="delete it, and it is redone") for name in files)
        return [row for rows in tables for row in rows.to_pylist()]
