"""What a run will do and why, in words."""

import json
from collections.abc import Iterator

from agefm.flows.text.terminal import many, printable
from agefm.schemas.summary import PlanSummary, Some

_REASONS = {
    "new": "new",
    "changed": "with other content",
    "renamed": "renamed, and keeping the earlier result",
    "refused": "whose copy an evaluation matched",
    "decided": "with a decision to apply",
    "failed": "that failed before",
    "unreadable": "that cannot be opened",
    "copy_missing": "whose copy is missing or altered",
    "listed": "left out by name, kind or size",
    "upgrade": "made by another version of agefm's algorithm",
    "unknown_settings": "whose settings DEST has no record of",
    "held_out": "that were refused, since the held-out recognisers have changed",
}


def plan_text(plan: PlanSummary) -> str:
    return "\n".join(map(printable, _lines(plan)))


def _lines(plan: PlanSummary) -> Iterator[str]:
    if plan.remembered:
        settings = ", ".join(f"{name} = {json.dumps(value)}" for name, value in plan.remembered.items())
        yield f"Remembered from DEST's last run: {settings}. --reset goes back to the defaults."
    yield f"{many(plan.files, 'file')}: {plan.files - plan.to_do:,} already done, {plan.to_open:,} to open."
    for why, some in plan.work.items():
        yield f"  {some.count:,} {_REASONS.get(why, f'affected by the change of {why}')}{_example(some)}"
    if plan.prune:
        for some, which in ((plan.gone, "whose source has gone"), (plan.excluded, "that the patterns exclude")):
            if some.count:
                yield f"To prune: the copies of {_photos(some)} {which}."
    yield from cautions(plan)


def cautions(plan: PlanSummary) -> Iterator[str]:
    """What is, or may become, published against the user's intent. It is said before a run and after it."""
    for pattern in plan.unmatched:
        yield f"The pattern '{pattern}' matched nothing."
    if plan.forgotten:
        yield f"The last run excluded {', '.join(plan.forgotten)}, and this one does not."
    if plan.gone.count and not plan.prune:
        yield f"Gone from SOURCE: {_photos(plan.gone)}. The copies stay until you pass --prune."
    if plan.excluded.count and not plan.prune:
        yield f"Excluded, yet STILL PUBLISHED: {_photos(plan.excluded)}. --prune removes the copies."
    if plan.refused.count:
        yield (
            f"Matched by an evaluation, yet STILL PUBLISHED: {_photos(plan.refused)}. "
            "The originals have gone, or this run leaves them out."
        )


def _photos(some: Some) -> str:
    return many(some.count, "photo") + _example(some)


def _example(some: Some) -> str:
    return f" ({'such as ' * (some.count > 1)}{some.example})"
