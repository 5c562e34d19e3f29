"""An audit, or a run's closing checks, in words."""

from collections.abc import Iterator

from agefm.flows.text.terminal import printable
from agefm.schemas.audit import CHECKS, Audit, Check, Checked

_REDO = "To have a photo done again, delete its copy and run `agefm protect`."
_ADVICE = {
    "schema": "Remove what does not belong. Delete a damaged part from manifest/photos and run `agefm protect`.",
    "files": "`agefm protect` makes these again.",
    "hashes": _REDO,
    "backed": _REDO,
    "decisions": "`agefm protect` removes these copies, or makes them again.",
    "unchanged": _REDO,
    "unlisted": "Move them out of DEST, or let `agefm protect` set them aside.",
    "commits": "`agefm protect` undoes it and goes on.",
}


def audit_text(audit: Audit) -> str:
    verdict = "Passed" if audit.ok else f"FAILED {len(audit.failed)} of {len(audit.checks)} checks"
    lines = [f"{verdict}: {audit.photos:,} rows in {audit.seconds:,.0f} s."]
    lines += [line for check in audit.checks for line in _lines(check)]
    record = "The record" if audit.ok else "The record, with every finding"
    return "\n".join(map(printable, [*lines, "", *audit.notes, f"{record}: {audit.stored_in}"]))


def closing_lines(checked: Checked) -> list[str]:
    if checked.ok:
        return [f"The closing checks passed on {checked.photos:,} rows. `agefm audit` also hashes every copy."]
    lines = [line for check in checked.failed for line in _lines(check)]
    return ["The closing checks FAILED. Do not publish before `agefm audit` passes.", *lines]


def _lines(check: Check) -> Iterator[str]:
    figure = f" ({check.figure})" if check.figure else ""
    yield f"  {'FAIL' if check.findings else 'ok':<5}{check.name:<16}{CHECKS[check.name]}{figure}"
    more = check.findings - len(check.examples)
    advice = _ADVICE.get(check.name) if check.findings else None
    yield from (" " * 9 + line for line in (*check.examples, more and f"and {more:,} more", advice) if line)
