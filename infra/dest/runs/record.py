"""DEST/runs/<run id>/: what a run was asked to do, with which models, and how it went."""

import json
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from agefm.infra.dest import layout
from agefm.infra.dest.runs.heartbeat import BEAT_SECONDS, heartbeat_now
from agefm.infra.storage.base import Storage
from agefm.infra.storage.liveness import renewing
from agefm.infra.storage.parquet import parquet_bytes
from agefm.schemas.errors import describe
from agefm.schemas.manifest import FORMAT_VERSION, HISTORY
from agefm.schemas.recipe import Recipe
from agefm.schemas.settings import Settings
from agefm.schemas.summary import Summary

_PACKAGES = ("agefm", "torch", "pillow", "prefect", "ray")
_HISTORY_ROWS = 1000


def new_run_id() -> str:
    """Sorts by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03d}Z-{secrets.token_hex(2)}"


def _cause(error: BaseException) -> str:
    return describe(error) if isinstance(error, OSError) else str(error)


class RunRecord:
    def __init__(self, storage: Storage, summary: Summary) -> None:
        self._storage = storage
        self.summary = summary
        self._file = partial(layout.run_file, summary.run_id)
        self.settings_file = self._file(layout.SETTINGS)
        self.ran_out_of_time = False
        self._history: list[dict[str, Any]] = []
        self._older_history: list[pa.Table] = []  # a tenth of the memory

    @contextmanager
    def open(self, settings: Settings, recipe: Recipe) -> Iterator[None]:
        """Records how the block ends. DEST must be locked."""
        self._mark_crashed_run()
        versions = {name: version(name) for name in _PACKAGES}
        asked = recipe.record | {"settings": settings.model_dump(), "versions": versions}
        for name, content in ((layout.MODELS, {"sha256": asked.pop("models")}), (layout.SETTINGS, asked)):
            text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2)
            self._storage.write(self._file(name), text.encode())
        self._save()
        try:
            with renewing(self._save_summary, BEAT_SECONDS):
                yield
        except BaseException as error:
            is_fault = isinstance(error, Exception)
            self.summary.state = "stopped" if is_fault else "interrupted"
            self.summary.error = ascii(_cause(error))[1:-1] if is_fault else None
            with suppress(OSError):  # the storage may be the very cause
                self._save()
            raise
        self.summary.state = "out_of_time" if self.ran_out_of_time else "finished"
        self._save()

    def add_shard(self, shard: str, photos: int, faces: int, seconds: Mapping[str, float]) -> None:
        shared = {"shard": shard, "photos": photos, "faces": faces, "finished_at": datetime.now(UTC)}
        self._history += [shared | {"stage": stage, "seconds": spent} for stage, spent in seconds.items()]
        self.summary.stage_seconds = dict(Counter(self.summary.stage_seconds) + Counter(seconds))
        if len(self._history) >= _HISTORY_ROWS:
            self._older_history.append(pa.Table.from_pylist(self._history, HISTORY))
            self._history = []

    def _save(self) -> None:
        history = pa.concat_tables([*self._older_history, pa.Table.from_pylist(self._history, HISTORY)])
        self._storage.write(self._file(layout.HISTORY), parquet_bytes(history))
        self._save_summary()

    def _save_summary(self) -> None:
        self.summary.pulse = heartbeat_now()
        self.summary.seconds = (self.summary.pulse.at - self.summary.started_at).total_seconds()
        self._storage.write(self._file(layout.SUMMARY), self.summary.model_dump_json(indent=2).encode())

    def _mark_crashed_run(self) -> None:
        for last in self._storage.folders_with(layout.RUNS, layout.SUMMARY)[-1:]:
            summary = self._storage.read_json(name := layout.run_file(last, layout.SUMMARY))
            if summary.get("state") == "running":
                self._storage.write(name, json.dumps(summary | {"state": "crashed"}, indent=2).encode())
