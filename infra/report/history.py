"""What DEST records beside the manifest: runs, nightly evaluations and audits."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from agefm.infra.dest import layout
from agefm.infra.dest.reader import read_summary
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import Damaged, parquet_files, read_table
from agefm.schemas import manifest, nightly
from agefm.schemas.audit import Audit
from agefm.schemas.summary import Summary

MOST_NIGHTS = 90


class DestRecords:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.unreadable: list[str] = []
        ids = storage.folders_with(layout.RUNS, layout.SUMMARY)[-MOST_NIGHTS:]
        summaries = dict(zip(ids, storage.map(lambda run: read_summary(storage, run), ids), strict=True))
        self.unreadable += [layout.run_file(run, layout.SUMMARY) for run, summary in summaries.items() if not summary]
        self.runs = [summary for summary in summaries.values() if summary]
        self.timed_run, self.stages = self._stages({run: each for run, each in summaries.items() if each})
        self.nights = self._rows(
            parquet_files(storage, layout.NIGHTLY_HISTORY)[-MOST_NIGHTS:], nightly.HISTORY
        ).to_pylist()
        self.last_night = [row for row in self.nights if row["night"] == self.nights[-1]["night"]]
        self.audit = self._last_audit()

    def _stages(self, runs: dict[str, Summary]) -> tuple[Summary | None, list[dict[str, Any]]]:
        """Of the last run that opened photos, in the order of the work."""
        for run, summary in reversed(runs.items()):
            if summary.processed and (rows := self._rows([layout.run_file(run, layout.HISTORY)], manifest.HISTORY)):
                sums = [(column, "sum") for column in ("seconds", "photos", "faces")]
                stages = rows.drop_null().group_by("stage", use_threads=False).aggregate(sums).to_pylist()
                order = rows["stage"].unique().to_pylist()
                return summary, sorted(stages, key=lambda stage: order.index(stage["stage"]))
        return None, []

    def _rows(self, files: Iterable[str], schema: pa.Schema) -> pa.Table:
        def read(name: str) -> pa.Table:
            try:
                return read_table(self._storage, name).select(schema.names).cast(schema)
            except (FileNotFoundError, Damaged, KeyError, pa.ArrowException):
                self.unreadable.append(names.escape(name))
                return schema.empty_table()

        return pa.concat_tables([schema.empty_table(), *self._storage.map(read, files)])

    def _last_audit(self) -> Audit | None:
        for audit in self._storage.folders_with(layout.AUDITS, "audit.json")[-1:]:
            with suppress(ValueError):
                return Audit.model_validate(self._storage.read_json(f"{layout.AUDITS}{audit}/audit.json"))
            self.unreadable.append(f"{layout.AUDITS}{audit}/audit.json")
        return None
