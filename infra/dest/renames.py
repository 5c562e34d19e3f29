"""Gives a renamed source the copy and the rows that its content already has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count

import pyarrow as pa

from agefm.infra.dest.committer import Committer
from agefm.infra.dest.manifest import Tables
from agefm.infra.dest.plan.plan import Rename
from agefm.infra.dest.rows import place_of, tables_of
from agefm.infra.storage.base import write_output
from agefm.schemas.manifest import TABLES
from agefm.schemas.outcome import Outcome
from agefm_core.results import PhotoResult, Row

_IN_A_PART = 1000
_RESULT = ("status", "cause", "reason", "source_format", "output_format")


def carry_renames(committer: Committer) -> None:
    """The old name keeps its own copy and row, like any source that has gone."""
    for number in count(1):
        if not (renames := committer.plan.renames(_IN_A_PART)):
            return
        carried = _carry(committer, f"renamed-{number}", renames)
        for rename in renames:
            committer.plan.renamed(rename.entry.path, rename.entry.path in carried)


def _carry(committer: Committer, shard: str, renames: Sequence[Rename]) -> set[str]:
    storage, rows = committer.storage, _donors_rows(committer, renames)
    donors = {rename.entry.path: rename.donor for rename in renames}

    def checked(rename: Rename) -> Outcome | None:
        """An earlier rename may have replaced the donor, and only the very bytes that were checked will do."""
        for row in rows["photos"][rename.donor.path]:
            copy = row["output_sha256"], row["output_bytes"]
            with suppress(FileNotFoundError):
                if not rename.donor.output or storage.sha256(rename.donor.output, copy[1]) == copy[0]:
                    result = PhotoResult(**{name: row[name] for name in _RESULT}, changes=tuple(row["changes"] or ()))
                    return Outcome(rename.entry, result, row["source_sha256"], *copy)
        return None

    def write(places: Mapping[str, str]) -> dict[str, str]:
        def copy(path: str) -> str | None:
            return write_output(storage, places[path], storage.read(str(donors[path].output)))

        return {path: why for path, why in zip(places, storage.map(copy, places), strict=True) if why}

    def rows_of(outcomes: Sequence[Outcome]) -> Tables:
        failed = tables_of(
            [each for each in outcomes if each.result.status == "failed"],
            committer.summary.run_id,
            committer.settings_key,
        )
        new: dict[str, list[Row]] = {table: failed[table].to_pylist() for table in TABLES}
        for outcome in (each for each in outcomes if each.result.status != "failed"):
            path = outcome.entry.path
            for table in TABLES:
                new[table] += (row | place_of(outcome) | {"path": path} for row in rows[table][donors[path].path])
        return {table: pa.Table.from_pylist(new[table], schema) for table, schema in TABLES.items()}

    outcomes = [committer.named(outcome) for outcome in storage.map(checked, renames) if outcome]
    return {outcome.entry.path for outcome in committer.record(shard, outcomes, write, rows_of)}


def _donors_rows(committer: Committer, renames: Sequence[Rename]) -> dict[str, dict[str, list[Row]]]:
    """By table and path."""
    paths = defaultdict(list)
    for rename in renames:
        paths[rename.donor.part].append(rename.donor.path)
    rows: dict[str, dict[str, list[Row]]] = {table: defaultdict(list) for table in TABLES}
    for table in TABLES:
        for part in paths:
            for row in committer.manifest.rows_of(table, part, paths[part]).to_pylist():
                rows[table][row["path"]].append(row)
    return rows
