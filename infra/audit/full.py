"""The full audit, and its record."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra.audit.floors import judge, measure
from agefm.infra.audit.index import Index
from agefm.infra.audit.inspection import FILE_CHECKS, ROW_CHECKS, Inspection
from agefm.infra.dest import layout
from agefm.infra.dest.reader import open_result, read_summary, storage_for_output
from agefm.infra.dest.runs.record import new_run_id
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.audit import CHECKS, Audit, Finding, Floors
from agefm.schemas.manifest import FINDINGS, FORMAT_VERSION
from agefm.schemas.summary import Summary


def audit(dest: str, floors: Floors = Floors(), output: str | None = None) -> Audit:  # noqa: B008
    """Stores its record in a new folder below `output`, or else below DEST/audits."""
    storage, started, audit_id = open_result(dest).storage, datetime.now(UTC), new_run_id()
    records = storage_for_output(storage, output) if output else storage
    folder = f"{'' if output else layout.AUDITS}{audit_id}/"
    from agefm.infra.audit.ranges import RangeChecks  # after the refusals, since it takes seconds

    with closing(Index()) as index:
        ranges, last_run = RangeChecks(), _last_run(storage)
        inspection = Inspection(storage, index, has_lock=False)
        photos = inspection.run(
            with_files=True,
            further=[
                lambda batch: index.add(ranges.check(batch)),
                lambda batch: measure(batch, floors, index),
                inspection.check_hashes,
            ],
        )
        is_quiet = last_run == _last_run(storage)
        if is_quiet:
            index.add(_lost_rows(last_run, photos))
        made = (*ROW_CHECKS, *FILE_CHECKS, "ranges", "hashes")
        checks = [*(index.check(name) for name in CHECKS if name in made), *judge(floors, index)]
        result = Audit(
            photos=photos,
            checks=checks,
            format_version=FORMAT_VERSION,
            audit_id=audit_id,
            dest=names.escape(storage.uri),
            started_at=started,
            seconds=(datetime.now(UTC) - started).total_seconds(),
            passed=not any(check.findings for check in checks),
            floors=floors,
            notes=list(_notes(last_run, is_quiet)),
            stored_in=names.escape(records.resolve(folder.rstrip("/"))),
        )
        records.write(folder + "findings.parquet", _parquet(index.findings()))
        records.write(folder + "audit.json", result.model_dump_json(indent=2).encode())
        return result


def _last_run(storage: Storage) -> Summary | None:
    runs = storage.folders_with(layout.RUNS, layout.SUMMARY)
    return read_summary(storage, runs[-1]) if runs else None


def _lost_rows(run: Summary | None, photos: int) -> Iterator[Finding]:
    """A row without a copy or a face leaves no other trace when it goes."""
    if run and run.state not in ("running", "crashed") and photos < (counted := sum(run.statuses.values())):
        yield Finding("one_row", f"The last run counted {counted:,} files, and {photos:,} have a row")
    elif not run and not photos:
        yield Finding("one_row", "There is no row, and no record of a run")


def _notes(run: Summary | None, is_quiet: bool) -> Iterator[str]:
    if not is_quiet or (run and run.state == "running"):
        yield "A run is writing to DEST, or died doing so. The audit covers the rows that were there when it began."
    elif run and run.state != "finished":
        yield f"The last run did not finish ({run.state}), so some files of SOURCE may have no row yet."


def _parquet(findings: Iterator[Finding]) -> bytes:
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(buffer, FINDINGS, compression="zstd") as writer:
        while rows := [finding._asdict() for finding in islice(findings, 50_000)]:
            writer.write_table(pa.Table.from_pylist(rows, FINDINGS))
    return buffer.getvalue().to_pybytes()
