"""Removes the copies that show more than the decisions allow."""

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from agefm.infra.dest import layout
from agefm.infra.dest.decisions import Decisions, InForce
from agefm.infra.dest.manifest import Manifest, OldRow
from agefm.schemas.outcome import Outcome
from agefm_core.results import Row

_COLUMNS = ("path", "status", "cause", "reason", "source_sha256", "output_path", "weak_path", "changes")
_NO_COPY = dict.fromkeys(("output_path", "weak_path", "output_sha256", "output_bytes"))
UNDECIDABLE = ("failed", "skipped")  # they have no copy, and keep their own reason


def is_unapplied(in_force: InForce, status: str, changes: Iterable[str] | None) -> bool:
    """Whether a run would redo this row for its decisions."""
    is_due = status == "withheld" or not in_force.is_applied(changes)
    return is_due and not in_force.is_withheld and status not in UNDECIDABLE


def obeying(outcome: Outcome, decisions: Decisions) -> Outcome:
    """Withholds a new result that is against the decisions, which may have been made while it was."""
    result, in_force = outcome.result, decisions.of(outcome.entry.path, outcome.source_sha256)
    objection = in_force.objection(result.changes, has_copy=outcome.output_sha256 is not None)
    if not objection or result.status in UNDECIDABLE:
        return outcome
    withheld = replace(result, status="withheld", cause=objection[0], reason=objection[1], data=None)
    return Outcome(outcome.entry, withheld, outcome.source_sha256)


def take_down(
    manifest: Manifest, decisions: Decisions, has_lock: bool = True, parts: Iterable[str] | None = None
) -> list[Row]:
    """Returns the rows that had to change, as they were.

    Without DEST's lock only the copies go. The run that holds it puts the rows right before it ends.
    """
    if not decisions.all:
        return []
    found, changed = _decided_rows_by_part(manifest, decisions, parts), []
    decisions.add_aliases((row["path"], row["source_sha256"]) for rows in found.values() for row in rows)
    for part, rows in found.items():
        updates = {}
        for row in (row for row in rows if row["status"] not in UNDECIDABLE):
            output = layout.output_of(row["output_path"], row["weak_path"])
            objection = decisions.of(row["path"], row["source_sha256"]).objection(row["changes"], bool(output))
            if objection and (output or objection != (row["cause"], row["reason"])):
                updates[row["path"]] = {"status": "withheld", "cause": objection[0], "reason": objection[1]} | _NO_COPY
                changed.append(row)
                manifest.delete_copy(OldRow(row["path"], part, output, "withheld"))
        if updates and has_lock:
            manifest.update(part, updates)
    return changed


def _decided_rows_by_part(
    manifest: Manifest, decisions: Decisions, parts: Iterable[str] | None
) -> dict[str, list[Row]]:
    hashes, paths = (pa.array(values, pa.string()) for values in (decisions.hashes, decisions.paths))
    return {
        part: found
        for part, rows in manifest.read_all("photos", _COLUMNS, parts)
        if (
            found := rows.filter(
                pc.or_(pc.is_in(rows["source_sha256"], hashes), pc.is_in(rows["path"], paths))
            ).to_pylist()
        )
    }
