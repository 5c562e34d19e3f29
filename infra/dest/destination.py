"""DEST: whether it is ours to write to, and what its marker file remembers."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from agefm.infra.dest import layout
from agefm.infra.source.listing import Source
from agefm.infra.storage import names, open_storage
from agefm.infra.storage.base import PRIVATE, Storage
from agefm.schemas.manifest import FORMAT_VERSION
from agefm_core.errors import UsageError


class Destination:
    def __init__(self, address: str, marker_name: str = layout.MARKER) -> None:
        self.marker_name = marker_name  # each command has its own, so that none takes another's DEST
        self.storage = open_storage(address)
        self.uri = self.storage.uri

    def check(self, source: Source | None = None) -> None:
        """Refuses a DEST where writing could do harm. Writes nothing."""
        inside = self.storage.relative(source.uri) if source else None
        if inside == "":
            raise UsageError("SOURCE and DEST are the same folder: choose a new folder for DEST.")
        if inside and f"{inside}/".startswith(layout.WRITTEN_BY_PROTECT):
            raise UsageError(f"SOURCE is part of the result in {self.uri}: choose a new folder for DEST.")
        if self.storage.kind() == "file":
            raise UsageError(f"{self.uri} is a file, and DEST must be a folder.")
        if not self.is_ours:
            for file in self.storage.walk(prune=lambda folder: folder.startswith((PRIVATE, "lost+found/"))):
                if not names.is_litter(file.name):
                    raise UsageError(
                        f"{self.uri} holds files that are not a result of agefm, such as {names.escape(file.name)}: "
                        "choose a new or empty folder for DEST."
                    )
        for folder in (name.rstrip("/") for name in layout.WRITTEN_BY_PROTECT):
            if self.storage.relative(self.storage.resolve(folder)) != folder:
                raise UsageError(f"{self.uri}/{folder} is a link, which could lead writes outside DEST: remove it.")

    def check_apart_from(self, *sources: Source | None) -> None:
        """For a data set, which unlike an archive may not hold its DEST."""
        for source in filter(None, sources):
            if source.storage.relative(self.uri) is not None:
                raise UsageError(f"DEST lies in {source.storage.uri}, which is only read: choose a folder outside it.")
        self.check(sources[0])

    @property
    def marker_file(self) -> tuple[Storage, str]:
        return self.storage, self.marker_name

    @property
    def is_ours(self) -> bool:
        """Also where the marker has been emptied or lost, and only this command could have written the rest."""
        if self._stored_marker():
            return True
        if self.marker_name == layout.MARKER:
            return self.storage.exists(layout.part_file("photos", layout.EMPTY_PART))
        return self.storage.exists(self.marker_name) and bool(self.storage.folders_with(layout.RUNS, "recipe.json"))

    @property
    def last_source(self) -> str | None:
        return self._marker().get("source")

    @property
    def last_settings(self) -> dict[str, Any]:
        """The photo settings and the exclusions of the last run."""
        return self._marker().get("settings", {})

    def mark(self, source_uri: str | None, settings: Mapping[str, Any] | None = None) -> None:
        marker = {"format_version": FORMAT_VERSION, "source": source_uri}
        self.storage.write(
            self.marker_name, json.dumps(marker if settings is None else marker | {"settings": settings}).encode()
        )

    @contextmanager
    def claim(self) -> Iterator[Callable[[], None]]:
        """Locks DEST and marks it as ours. Yields a function that raises if the lock has been lost."""
        with self.storage.lock() as check_lock:
            marker = self._marker()  # now, before this run's own record could be taken for the last
            if not marker or marker != self._stored_marker():
                self.mark(marker.get("source"), marker.get("settings"))
            yield check_lock

    def _marker(self) -> dict[str, Any]:
        """What a damaged or older marker lacks comes from the record of the last run that got past its plan."""
        marker = self._stored_marker()
        for run in [] if "settings" in marker else reversed(self.storage.folders_with(layout.RUNS, layout.SUMMARY)):
            summary, asked = (
                self.storage.read_json(layout.run_file(run, name)) for name in (layout.SUMMARY, layout.SETTINGS)
            )
            if "settings" in asked and any(summary.get(count) for count in ("unchanged", "processed", "remaining")):
                return {"source": names.unescape(summary["source"]), "settings": asked["settings"]} | marker
        return marker

    def _stored_marker(self) -> dict[str, Any]:
        marker = self.storage.read_json(self.marker_name)
        if not isinstance(version := marker.get("format_version"), int):
            return {}
        if version > FORMAT_VERSION:
            raise UsageError(f"{self.uri} was written by a newer agefm (format {version}): upgrade agefm.")
        return marker
