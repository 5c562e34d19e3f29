"""Reads and writes the Parquet files that agefm stores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm.schemas.manifest import FORMAT_VERSION
from agefm_core.errors import UsageError


class Damaged(UsageError):
    """A file is not the Parquet that its place calls for."""


def parquet_files(storage: Storage, folder: str) -> list[str]:
    """In the order of their names."""
    files = (file.name for file in storage.walk(folder))
    return sorted(name for name in files if name.endswith(".parquet") and not names.is_litter(name))


def read_table(
    storage: Storage, name: str, columns: Sequence[str] | None = None, remedy: str = "restore it, or delete it"
) -> pa.Table:
    data = storage.read(name)
    try:
        rows = pq.ParquetFile(pa.BufferReader(data)).read(columns, use_threads=False)
        rows.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Damaged(f"{storage.resolve(name)} is damaged: {remedy}.") from error
    version = (rows.schema.metadata or {}).get(b"agefm_format", b"")
    if version.isdigit() and int(version) > FORMAT_VERSION:
        raise UsageError(
            f"{storage.resolve(name)} was written by a newer agefm (format {int(version)}): upgrade agefm."
        )
    return rows


def parquet_bytes(rows: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(rows, buffer, compression="zstd")
    return buffer.getvalue().to_pybytes()


def write_rows(storage: Storage, name: str, rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """Fills in `format_version`, where the schema has it."""
    table = pa.Table.from_pylist([{**row, "format_version": FORMAT_VERSION} for row in rows], schema)
    storage.write(name, parquet_bytes(table))
    return table
