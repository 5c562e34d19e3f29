"""The steps before the pixels: find what is left to do, and tidy DEST."""

from itertools import count, islice

from agefm.infra.dest.committer import Committer
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.plan import Plan
from agefm.infra.dest.run_record import RunRecord
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.schemas.outcome import Outcome
from agefm_core.errors import UsageError

_ROWS_IN_A_PART = 10_000


def plan(request: ProtectRequest, manifest: Manifest, run_id: str) -> Committer:
    manifest.recover()
    dest, root = request.dest, request.source.storage.uri
    found = Plan(request.source, dest.storage, request.key)
    if dest.last_source not in (None, root) and not request.settings.moved and (clash := found.first_changed()):
        raise UsageError(
            f"{dest.uri} was made from {dest.last_source}, whose {clash} is another photo and would be replaced: "
            "choose another DEST, or pass --moved if this is the same archive."
        )
    if request.settings.prune and found.gone and not found.has_photos:
        raise UsageError(f"{request.source.uri} holds no photos, as when a disk is not mounted, so nothing was pruned.")
    dest.mark(root)
    return Committer(dest.storage, manifest, found, run_id, request.key)


def tidy(committer: Committer, record: RunRecord, prune: bool) -> None:
    """Deals with strays, with sources that have gone and with files that need no opening."""
    summary = record.summary
    summary.set_aside = committer.set_strays_aside()
    committer.update_old_rows(prune)
    summary.gone, summary.pruned = (0, committer.plan.gone) if prune else (committer.plan.gone, 0)
    summary.unchanged, summary.remaining = committer.plan.total - committer.plan.to_do, committer.plan.to_do
    for group in committer.plan.unchanged():
        summary.count(group)
    decided = (Outcome(entry, entry.verdict) for entry in committer.plan.entries(to_open=False) if entry.verdict)
    numbers = count(1)
    while outcomes := list(islice(decided, _ROWS_IN_A_PART)):
        for outcome in committer.commit(f"listed-{next(numbers)}", outcomes):
            summary.add(outcome)
