"""What the run that wrote a row was told to do, from its record."""

from collections.abc import Iterator
from typing import NamedTuple

from agefm.infra.dest import layout
from agefm.infra.dest.reader import folders_with
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm_core.errors import UsageError
from agefm_core.models.packs import pack_for
from agefm_core.options import Options

_NEEDED = ("pack", "recognisers", "on_weak", "keep_faceless")


class Recipe(NamedTuple):
    roles: dict[str, str]  # every changed face has a score of each of these recognisers
    covers: bool
    keeps_faceless: bool


class Recipes:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._known: dict[str, Recipe | None] = {}

    def find(self, settings_key: str, run_id: str | None) -> Recipe | None:
        if settings_key not in self._known:
            recipes = (self._read(run, settings_key) for run in self._runs(run_id))
            self._known[settings_key] = next(filter(None, recipes), None)
        return self._known[settings_key]

    def _runs(self, own: str | None) -> Iterator[str]:
        """Any run with the same key will do, so old records can be cleared away."""
        if own and names.is_safe(own) and "/" not in own:
            yield own
        yield from reversed(folders_with(self._storage, layout.RUNS, layout.SETTINGS))

    def _read(self, run: str, settings_key: str) -> Recipe | None:
        record = self._storage.read_json(layout.run_file(run, layout.SETTINGS))
        if record.get("settings_key") != settings_key:
            return None
        try:
            options = Options(**{name: value for name, value in record["settings"].items() if name in _NEEDED})
            roles = dict(record.get("roles") or pack_for(options).roles)  # as recorded, should the pack change
        except (KeyError, AttributeError, TypeError, ValueError, UsageError):
            return None
        return Recipe(roles, options.on_weak == "cover", options.keep_faceless)
