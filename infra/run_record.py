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
from agefm.infra.storage.base import Storage
from agefm.schemas.manifest import FORMAT_VERSION, HISTORY
from agefm.schemas.summary import Summary

_PACKAGES = ("agefm", "torch", "pillow", "prefect", "ray")


def new_run_id() -> str:
    """Sorts by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03d}Z-{secrets.token_hex(2)}"


class RunRecord:
    def __init__(self, storage: Storage, summary: Summary) -> None:
        self._storage = storage
        self.summary = summary
        self._folder = f"runs/{summary.run_id}/"
        self._history: list[dict[str, Any]] = []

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
            yield
        except BaseException as error:
            is_fault = isinstance(error, Exception)
            self.summary.state = "stopped" if is_fault else "interrupted"
            self.summary.error = ascii(str(error))[1:-1] if is_fault else None
            with suppress(OSError):  # the storage may be the very cause
                self._save()
            raise
        self.summary.state = "finished"
        self._save()

    def add_shard(self, shard: str, photos: int, faces: int, seconds: Mapping[str, float]) -> None:
        shared = {"shard": shard, "photos": photos, "faces": faces, "finished_at": datetime.now(UTC)}
        self._history += [shared | {"stage": stage, "seconds": spent} for stage, spent in seconds.items()]

    def _save(self) -> None:
        self.summary.seconds = (datetime.now(UTC) - self.summary.started_at).total_seconds()
        history = pa.Table.from_pylist(self._history, HISTORY)
        self._storage.write(self._folder + "history.parquet", parquet_bytes(history))
        self._storage.write(self._folder + "summary.json", self.summary.model_dump_json(indent=2).encode())

    def _mark_crashed_run(self) -> None:
        summaries = (file.name for file in self._storage.walk("runs/") if file.name.endswith("/summary.json"))
        if last := max(summaries, default=None):
            with suppress(ValueError):  # a damaged record must not stop the next run
                summary = json.loads(self._storage.read(last))
                if summary.get("state") == "running":
                    self._storage.write(last, json.dumps(summary | {"state": "crashed"}, indent=2).encode())
