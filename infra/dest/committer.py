"""Brings DEST in line with a plan, and counts what it does in the run's summary."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from agefm.infra.dest import layout
from agefm.infra.dest.manifest import Manifest, OldRow, Tables
from agefm.infra.dest.plan.output_names import reserve_name
from agefm.infra.dest.plan.plan import Earlier, Plan
from agefm.infra.dest.refusals import judged
from agefm.infra.dest.rows import tables_of
from agefm.infra.dest.takedown import obeying, take_down
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.outcome import Outcome
from agefm.schemas.summary import Summary
from agefm_core.photos.formats import EXTENSIONS, Format, format_from_name

Publish = Callable[[Storage, Mapping[str, str]], Mapping[str, str]]  # as ShardActor.publish
_FOLDERS = {"protected": layout.PHOTOS, "no_face": layout.PHOTOS, "released": layout.PHOTOS, "weak": layout.WEAK}
_VERDICTS = ("face_in_alpha", "too_many_faces")  # failures that find a fault with the photo, and not with the run
_ESCAPED = "file name escaped"


class Committer:
    def __init__(
        self, manifest: Manifest, plan: Plan, summary: Summary, settings_key: str, decisions_obeyed: int
    ) -> None:
        """`decisions_obeyed` is how many there were at the last takedown."""
        self.storage = plan.inventory.dest
        self.manifest = manifest
        self.plan = plan
        self.summary = summary
        self.settings_key = settings_key
        self._decisions_obeyed = decisions_obeyed
        self._counting = threading.Lock()

    def commit(self, shard: str, outcomes: Sequence[Outcome], publish: Publish | None = None) -> list[Outcome]:
        """Returns the outcomes as recorded: a photo whose output cannot be written has failed."""
        self.plan.decisions.refresh()
        judgements = (judged(outcome, self.plan.refused.of(outcome.source_sha256)) for outcome in outcomes)
        named = [self.named(obeying(outcome, self.plan.decisions)) for outcome in judgements]

        def write(places: Mapping[str, str]) -> Mapping[str, str]:
            return publish(self.storage, places) if publish else {}

        return self.record(shard, named, write, lambda new: tables_of(new, self.summary.run_id, self.settings_key))

    def record(
        self,
        shard: str,
        outcomes: Sequence[Outcome],
        write: Callable[[Mapping[str, str]], Mapping[str, str]],
        rows_of: Callable[[Sequence[Outcome]], Tables],
    ) -> list[Outcome]:
        """`write` puts each path's copy at the place that it is given, and returns why for those that it cannot."""
        earlier = self.plan.earlier([outcome.entry.path for outcome in outcomes])
        recorded: list[Outcome] = []

        def is_kept(outcome: Outcome) -> bool:
            return outcome.entry.path in earlier and _keeps_copy(outcome, earlier[outcome.entry.path])

        def write_part(places: Mapping[str, str]) -> Tables:
            unwritten = write({each.entry.path: places[each.output] for each in outcomes if each.output})
            for outcome in outcomes:
                why = unwritten.get(outcome.entry.path)
                recorded.append(outcome.failed("unwritable", why) if why else outcome)
            return rows_of([outcome for outcome in recorded if not is_kept(outcome)])

        old = [_explained(earlier[each.entry.path], each) for each in outcomes if each.entry.path in earlier]
        outputs = [outcome.output for outcome in outcomes if outcome.output]
        self.manifest.commit(part := f"{self.summary.run_id}-{shard}", old, outputs, write_part)
        with self._counting:
            for outcome in recorded:
                before = earlier.get(outcome.entry.path)
                self.summary.add(outcome, before.status if before else None, is_kept(outcome))
        self.obey_new_decisions([part])  # whoever made one meanwhile may have looked before this part was there
        return recorded

    def obey_new_decisions(self, parts: Sequence[str] | None = None) -> None:
        """Those that were made since the run began."""
        if self.plan.decisions.refresh() > self._decisions_obeyed:
            rows = take_down(self.manifest, self.plan.decisions, parts=parts)
            with self._counting:
                for row in rows:
                    self.summary.statuses[row["status"]] -= 1
                    self.summary.statuses["withheld"] += 1

    def named(self, outcome: Outcome) -> Outcome:
        path, result = outcome.entry.path, outcome.result
        if outcome.output_sha256 is None:
            return outcome
        format = result.output_format
        keeps_extension = format in (result.source_format, format_from_name(path))
        extension = None if keeps_extension else EXTENSIONS[cast(Format, format)]
        changes = [change for change in result.changes if change != _ESCAPED] + [_ESCAPED] * (
            names.unescape(path) != path
        )
        output = reserve_name(self.plan.inventory, _FOLDERS[result.status], path, extension)
        return replace(outcome, result=replace(result, changes=tuple(changes)), output=output)


def _has_changed(outcome: Outcome, earlier: Earlier) -> bool:
    """A file that could not be read is not known to have."""
    if outcome.source_sha256:
        return outcome.source_sha256 != earlier.source_sha256
    return outcome.result.status == "skipped" or outcome.result.cause == "too_large"


def _keeps_copy(outcome: Outcome, earlier: Earlier) -> bool:
    """Failing to read, work or write says nothing against a copy that was checked."""
    is_mishap = outcome.result.status == "failed" and outcome.result.cause not in _VERDICTS
    return is_mishap and earlier.is_intact and not earlier.is_doubted and not _has_changed(outcome, earlier)


def _explained(earlier: Earlier, outcome: Outcome) -> OldRow:
    why = "changed" if _has_changed(outcome, earlier) else "refused" if earlier.is_doubted else outcome.result.status
    return earlier.row._replace(why=why)
