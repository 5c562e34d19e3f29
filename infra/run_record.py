"""DEST/runs/<run id>/: what a run was asked to do, with which models, and how it went."""

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from agefm.infra.manifest import parquet_bytes
from agefm.infra.pulse import beating, own_pulse
from agefm.infra.run_status import latest_summary_name
from agefm.infra.storage.base import Storage
from agefm.schemas.errors import describe
from agefm.schemas.manifest import FORMAT_VERSION, HISTORY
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
        self._folder = f"runs/{summary.run_id}/"
        self.settings_file = self._folder + "settings.json"
        self.ran_out_of_time = False
        self._history: list[dict[str, Any]] = []
        self._older_history: list[pa.Table] = []  # a tenth of the memory

    @contextmanager
    def open(self, settings: Mapping[str, Any], models: Mapping[str, Any]) -> Iterator[None]:
        """Records how the block ends. DEST must be locked."""
        self._mark_crashed_run()
        versions = {name: version(name) for name in _PACKAGES}
        for name, content in (("settings", {**settings, "versions": versions}), ("models", models)):
            text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2)
            self._storage.write(f"{self._folder}{name}.json", text.encode())
        self._save()
        try:
            with beating(self._save_summary):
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
        if len(self._history) >= _HISTORY_ROWS:
            self._older_history.append(pa.Table.from_pylist(self._history, HISTORY))
            self._history = []

    def _save(self) -> None:
        history = pa.concat_tables([*self._older_history, pa.Table.from_pylist(self._history, HISTORY)])
        self._storage.write(self._folder + "history.parquet", parquet_bytes(history))
        self._save_summary()

    def _save_summary(self) -> None:
        self.summary.pulse = own_pulse()
        self.summary.seconds = (self.summary.pulse.at - self.summary.started_at).total_seconds()
        self._storage.write(self._folder + "summary.json", self.summary.model_dump_json(indent=2).encode())

    def _mark_crashed_run(self) -> None:
        if last := latest_summary_name(self._storage):
            with suppress(ValueError):  # a damaged record must not stop the next run
                summary = json.loads(self._storage.read(last))
                if summary.get("state") == "running":
                    self._storage.write(last, json.dumps(summary | {"state": "crashed"}, indent=2).encode())
