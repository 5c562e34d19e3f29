"""Brings DEST in line with a plan: tidies it, then publishes and records one shard at a time."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from agefm.infra.dest import layout
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.plan import Plan
from agefm.infra.dest.refusals import judged
from agefm.infra.dest.retry_queue import dequeue
from agefm.infra.dest.rows import tables_of
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.outcome import Outcome
from agefm_core.photos.formats import EXTENSIONS, Format, format_from_name

Publish = Callable[[Storage, Mapping[str, str]], Mapping[str, str]]  # as ShardActor.publish
_FOLDERS = {"protected": layout.PHOTOS, "no_face": layout.PHOTOS, "weak": layout.WEAK}


class Committer:
    def __init__(self, storage: Storage, manifest: Manifest, plan: Plan, run_id: str, settings_key: str) -> None:
        self.storage = storage
        self.manifest = manifest
        self.plan = plan
        self.run_id = run_id
        self.settings_key = settings_key
        self._dequeuing = threading.Lock()

    def set_strays_aside(self) -> int:
        """Nothing unchecked may stay among the outputs, but it is not ours to delete."""
        folder = f"{layout.SET_ASIDE}{self.run_id}/"
        return self.storage.each(lambda name: self.storage.move(name, folder + name), self.plan.strays())

    def update_old_rows(self, prune: bool) -> None:
        self.storage.each(
            lambda touched: self.manifest.set_values(touched[0], "source_version", touched[1]), self.plan.touched()
        )
        for rows in self.plan.obsolete(prune):
            self.manifest.remove(f"{self.run_id}-removal", rows)
        dequeue(self.storage, self.plan.ended_queue_entries())

    def commit(self, shard: str, outcomes: Sequence[Outcome], publish: Publish | None = None) -> list[Outcome]:
        """Returns the outcomes as recorded: a photo whose output cannot be written has failed."""
        part = f"{self.run_id}-{shard}"
        named = [self._named(judged(outcome)) for outcome in outcomes]
        outputs = {outcome.entry.path: outcome.output for outcome in named if outcome.output}
        old = self.plan.old_rows([outcome.entry for outcome in named])
        with self.manifest.replacing(part, old, list(outputs.values())):
            refused = publish(self.storage, outputs) if publish else {}
            recorded = [
                outcome.failed("unwritable", refused[outcome.entry.path]) if outcome.entry.path in refused else outcome
                for outcome in named
            ]
            self.manifest.commit(part, tables_of(recorded, self.run_id, self.settings_key))
        if redone := [each.entry.path for each in recorded if each.entry.flag and each.result.status != "failed"]:
            with self._dequeuing:
                dequeue(self.storage, self.plan.queue_entries(redone))
        return recorded

    def _named(self, outcome: Outcome) -> Outcome:
        path, result = outcome.entry.path, outcome.result
        if outcome.output_sha256 is None:
            return outcome
        format = result.output_format
        keeps_extension = format in (result.source_format, format_from_name(path))
        extension = None if keeps_extension else EXTENSIONS[cast(Format, format)]
        if names.unescape(path) != path:
            result = replace(result, changes=(*result.changes, "file name escaped"))
        return replace(outcome, result=result, output=self.plan.name_output(_FOLDERS[result.status], path, extension))
