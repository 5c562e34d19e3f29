"""Published photos that an evaluation found still matching, waiting for the next protection run.

Anyone may add a file to the queue. Only the holder of DEST's lock changes or removes one, so adding needs no lock.
"""

import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra import names
from agefm.infra.manifest import parquet_bytes
from agefm.infra.storage.base import PRIVATE, Storage
from agefm_core.errors import UsageError

FOLDER = PRIVATE + "queue/"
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
        storage.write(f"{FOLDER}{label}-{uuid.uuid4().hex[:8]}.parquet", parquet_bytes(table))


def queued(storage: Storage) -> Iterator[Queued]:
    for file in storage.walk(FOLDER):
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
        return pq.ParquetFile(pa.BufferReader(storage.read(file))).read(use_threads=False).to_pylist()
    except FileNotFoundError:  # a run has just emptied it
        return []
    except pa.ArrowInvalid as error:
        raise UsageError(f"{storage.resolve(file)} is damaged: delete it, and evaluate again.") from error
