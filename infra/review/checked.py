"""Which photos a person has looked at. This is progress and not a decision: no run reads it."""

import json
import threading
from collections.abc import Collection

from agefm.infra.dest import layout
from agefm.infra.dest.runs.record import new_run_id
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage


class Checked:
    """Each server writes a file of its own, so that two people never overwrite each other. Without storage, none."""

    def __init__(self, storage: Storage | None = None) -> None:
        self._storage, self._file, self._lock = storage, f"{layout.CHECKED}{new_run_id()}.json", threading.Lock()
        self._own: dict[str, bool] = {}
        marks: dict[str, bool] = {}
        if storage:
            files = sorted(file.name for file in storage.walk(layout.CHECKED) if not names.is_litter(file.name))
            for stored in storage.map(storage.read_json, files):
                marks |= stored
        self.versions = frozenset(version for version, is_checked in marks.items() if is_checked)

    def set(self, versions: Collection[str], is_checked: bool) -> None:
        with self._lock:
            own = self._own | dict.fromkeys(versions, is_checked)
            if self._storage:
                self._storage.write(self._file, json.dumps(own).encode())
            self._own = own
            self.versions = self.versions.union(versions) if is_checked else self.versions.difference(versions)
