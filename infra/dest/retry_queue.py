"""Published photos that an evaluation found still matching, waiting for the next protection run.

Anyone may add a file to the queue. Only the holder of DEST's lock changes or removes one, so adding needs no lock.
"""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from agefm.infra.dest import layout
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.infra.storage.parquet import parquet_bytes, read_table

_SCHEMA = pa.schema(dict.fromkeys(("path", "output_sha256", "recogniser"), pa.string()))


class Queued(NamedTuple):
    file: str
    path: str
    output_sha256: str
    recogniser: str


def enqueue(storage: Storage, label: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Each row has the `path` and `output_sha256` of a manifest row, and the `recogniser` that matched that copy."""
    table = pa.Table.from_pylist(list(rows), _SCHEMA)
    if any(column.null_count for column in table.columns):
        raise ValueError(f"A queued row needs {', '.join(_SCHEMA.names)}.")
    if table.num_rows:
        storage.write(f"{layout.QUEUE}{label}-{uuid.uuid4().hex[:8]}.parquet", parquet_bytes(table))


def queued(storage: Storage) -> Iterator[Queued]:
    for file in storage.walk(layout.QUEUE):
        if not names.is_litter(file.name):
            yield from (Queued(file.name, **row) for row in _read(storage, file.name))


def dequeue(storage: Storage, ended: Collection[Queued]) -> None:
    """DEST must be locked."""
    ended = set(ended)
    for file in {entry.file for entry in ended}:
        if kept := [row for row in _read(storage, file) if Queued(file, **row) not in ended]:
            storage.write(file, parquet_bytes(pa.Table.from_pylist(kept, _SCHEMA)))
        else:
            storage.delete(file)


def _read(storage: Storage, file: str) -> list[dict[str, str]]:
    try:
        return read_table(storage, file, remedy="delete it, and evaluate again").to_pylist()
    except FileNotFoundError:  # a run has just emptied it
        return []
