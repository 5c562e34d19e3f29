"""Matches that an evaluation has found, until a protection run files them as refusals.

Anyone may add a file to the queue. Only the holder of DEST's lock removes one, so adding needs no lock.
"""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress

from agefm.infra.dest import layout
from agefm.infra.dest.refusals import Refusal
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import parquet_files, read_table, write_rows
from agefm.schemas.manifest import REFUSALS
from agefm_core.results import Row


def enqueue(storage: Storage, label: str, rows: Iterable[Row]) -> None:
    """Each row has the columns of a refusal."""
    if rows := list(rows):
        write_rows(storage, f"{layout.QUEUE}{label}-{uuid.uuid4().hex[:8]}.parquet", rows, REFUSALS)


def queued(storage: Storage) -> dict[str, list[Refusal]]:
    """By file."""
    files = {}
    for name in parquet_files(storage, layout.QUEUE):
        with suppress(FileNotFoundError):  # a run has just filed it
            rows = read_table(storage, name, remedy="delete it, and evaluate again").to_pylist()
            files[name] = list(map(Refusal.of, rows))
    return files


def once_queued(storage: Storage) -> Iterator[Refusal]:
    """From the nightly history, which is all that a DEST without a table of refusals knows of them."""
    for name in parquet_files(storage, layout.NIGHTLY_HISTORY):
        if any(read_table(storage, name, ["queued"])["queued"].to_pylist()):
            with suppress(FileNotFoundError):
                scores = read_table(storage, name.replace(layout.NIGHTLY_HISTORY, layout.NIGHTLY_SCORES, 1))
                yield from (Refusal.of(row) for row in scores.to_pylist() if row["matches_original"])
