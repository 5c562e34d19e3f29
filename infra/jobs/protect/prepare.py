"""The steps before the pixels: find what is left to do, and tidy DEST."""

from itertools import count, islice

from agefm.infra.dest import layout
from agefm.infra.dest.committer import Committer
from agefm.infra.dest.decisions import Decisions
from agefm.infra.dest.manifest import Manifest
from agefm.infra.dest.plan.plan import Plan
from agefm.infra.dest.renames import carry_renames
from agefm.infra.dest.takedown import take_down
from agefm.infra.jobs.protect.request import ProtectRequest
from agefm.schemas.outcome import Outcome
from agefm.schemas.summary import Summary
from agefm_core.errors import UsageError

_ROWS_IN_A_PART = 10_000


def plan(request: ProtectRequest, manifest: Manifest, summary: Summary) -> Committer:
    summary.removed = manifest.removed
    manifest.recover()
    dest, root, settings = request.dest, request.source.storage.uri, request.settings
    take_down(manifest, decisions := Decisions(dest.storage))
    found = Plan(request.source, dest.storage, request.recipe, settings.prune, settings.decided)
    summary.plan = request.described(found)
    if dest.last_source not in (None, root) and not settings.moved and (clash := found.first_changed()):
        raise UsageError(
            f"{dest.uri} was made from {dest.last_source}, whose {clash} is another photo and would be replaced: "
            "choose another DEST, or pass --moved if this is the same archive."
        )
    if settings.prune and summary.plan.gone.count and not found.has_photos:
        raise UsageError(f"{request.source.uri} holds no photos, as when a disk is not mounted, so nothing was pruned.")
    found.recipes.keep(request.recipe)
    dest.mark(root, settings.photo_settings | {"exclude": request.exclusions})
    return Committer(manifest, found, summary, request.recipe.key, len(decisions.all))


def tidy(committer: Committer) -> None:
    """Deals with refusals, strays, renamed sources, sources that have gone and files that need no opening."""
    storage, manifest, found, summary = committer.storage, committer.manifest, committer.plan, committer.summary
    summary.unchanged, summary.remaining = summary.plan.files - summary.plan.to_do, summary.plan.to_do
    summary.statuses |= found.statuses()
    for group in found.unchanged():
        summary.count(group)
    found.refused.file(summary.run_id)
    # Nothing unchecked may stay among the outputs, but it is not ours to delete.
    aside = f"{layout.SET_ASIDE}{summary.run_id}/"
    summary.set_aside = storage.each(lambda name: storage.move(name, aside + name), found.strays())
    storage.each(lambda touched: manifest.update(*touched), found.touched())
    carry_renames(committer)  # before pruning takes the old names' copies
    for rows in found.obsolete():
        manifest.remove(f"{summary.run_id}-removal", rows)
    summary.gone, summary.pruned = (0, summary.plan.gone.count) if summary.plan.prune else (summary.plan.gone.count, 0)
    listed, numbers = (Outcome(entry, entry.verdict) for entry in found.listed() if entry.verdict), count(1)
    while outcomes := list(islice(listed, _ROWS_IN_A_PART)):
        committer.commit(f"listed-{next(numbers)}", outcomes)
