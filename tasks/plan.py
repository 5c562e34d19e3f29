"""The steps before the pixels: find what is left to do, and tidy DEST."""

from itertools import count, islice

from agefm.infra.ledger import Ledger
from agefm.infra.manifest import Manifest
from agefm.infra.plan import Plan
from agefm.infra.request import Request
from agefm.infra.run_record import RunRecord
from agefm.schemas.outcome import Outcome
from agefm.tasks.stages import plain_task
from agefm_core.errors import UsageError

_ROWS_IN_A_PART = 10_000


@plain_task
def plan(request: Request, manifest: Manifest, run_id: str) -> Ledger:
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
    return Ledger(dest.storage, manifest, found, run_id, request.key)


@plain_task
def tidy(ledger: Ledger, record: RunRecord, prune: bool) -> None:
    """Deals with strays, with sources that have gone and with files that need no opening."""
    summary = record.summary
    summary.set_aside = ledger.set_strays_aside()
    ledger.update_old_rows(prune)
    summary.gone, summary.pruned = (0, ledger.plan.gone) if prune else (ledger.plan.gone, 0)
    summary.unchanged, summary.remaining = ledger.plan.total - ledger.plan.to_do, ledger.plan.to_do
    for group in ledger.plan.unchanged():
        summary.count(group)
    decided = (Outcome(entry, entry.verdict) for entry in ledger.plan.entries(to_open=False) if entry.verdict)
    numbers = count(1)
    while outcomes := list(islice(decided, _ROWS_IN_A_PART)):
        for outcome in ledger.commit(f"listed-{next(numbers)}", outcomes):
            summary.add(outcome)
