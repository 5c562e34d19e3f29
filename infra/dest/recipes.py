"""The settings and models behind each `settings_key` of the manifest."""

import json
from collections.abc import Iterator
from typing import Any

from agefm.infra.dest import layout
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.recipe import Recipe
from agefm_core.errors import UsageError


class Recipes:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._known: dict[str, Recipe | None] = {}
        self._unfiled: dict[str, dict[str, Any]] = {}

    def find(self, key: str, run_id: str | None) -> Recipe | None:
        if key not in self._known:
            self._known[key] = next(filter(None, map(_parsed, self._records(key, run_id))), None)
        return self._known[key]

    def keep(self, own: Recipe) -> None:
        """Files a run's recipe, and those found in run records, so that old records can be cleared away."""
        for key, record in (self._unfiled | ({} if self._stored(own.key) else {own.key: own.record})).items():
            self._storage.write(_file(key), json.dumps(record, indent=2).encode())

    def _stored(self, key: str) -> dict[str, Any]:
        return self._storage.read_json(_file(key)) if key.isalnum() else {}

    def _records(self, key: str, own_run: str | None) -> Iterator[dict[str, Any]]:
        yield self._stored(key)
        for run in self._runs(own_run):
            record = self._storage.read_json(layout.run_file(run, layout.SETTINGS))
            if record.get("settings_key") == key and key.isalnum():
                record["models"] = self._storage.read_json(layout.run_file(run, layout.MODELS)).get("sha256", {})
                self._unfiled[key] = record
                yield record

    def _runs(self, own: str | None) -> Iterator[str]:
        if own and names.is_safe(own) and "/" not in own:
            yield own
        yield from reversed(self._storage.folders_with(layout.RUNS, layout.SETTINGS))


def _parsed(record: dict[str, Any]) -> Recipe | None:
    try:
        return Recipe(record)
    except (KeyError, AttributeError, TypeError, ValueError, UsageError):
        return None


def _file(key: str) -> str:
    return f"{layout.RECIPES}{key}.json"
