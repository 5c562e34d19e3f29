"""Reads a DEST without its lock and without trusting it, a bounded number of rows at a time."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra import names
from agefm.infra.batch import Batch
from agefm.infra.destination import MARKER, Destination
from agefm.infra.storage import open_storage
from agefm.infra.storage.base import Storage
from agefm.infra.storage.local import LocalStorage
from agefm.schemas.manifest import FORMAT_VERSION, TABLES
from agefm.schemas.outcome import PHOTOS_FOLDER, WEAK_FOLDER
from agefm.schemas.summary import Summary
from agefm_core.errors import UsageError

Versions = dict[str, str]  # of a part's files, by table
AUDITS = "audits/"
BATCH_ROWS = 200_000  # of the three tables together
_BATCH_PARTS = 1000  # a part takes memory however few rows it has
_THREADS = 8


class Unusable(Exception):
    """A file is not the Parquet that its place calls for. The message follows the file's name."""


class Part(NamedTuple):
    name: str
    tables: dict[str, pa.Table]  # empty if one of its files is unusable
    faults: list[str]


class _UsersFolder(LocalStorage):
    """Writes in place, so that no scratch folder is left beside the user's own files."""

    def write(self, name: str, data: bytes, replace: bool = True) -> None:
        path = Path(self.uri, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def open_result(dest: str) -> Destination:
    """Refuses anything but a result of `protect` in a format that this version knows."""
    folder = Destination(dest)
    if folder.storage.kind() is None:
        raise UsageError(f"{folder.uri} does not exist.")
    if folder.storage.kind() == "file" or not folder.storage.exists(MARKER):
        raise UsageError(f"{folder.uri} has no {MARKER}: give the DEST of `agefm protect`, the folder above photos/.")
    folder.last_source  # noqa: B018 (reading the marker refuses a newer format)
    folder.storage.overlap = max(folder.storage.overlap, _THREADS)  # hashing and Parquet release the GIL
    return folder


def storage_for_output(result: Storage, folder: str) -> Storage:
    """Keeps records and reports, which name files and can show faces, out of what is published or checked."""
    storage = open_storage(folder)
    if f"{result.relative(storage.uri)}/".startswith((PHOTOS_FOLDER, WEAK_FOLDER, "manifest/")):
        raise UsageError(f"{storage.uri} is among the result's own files: choose another place for --output.")
    if storage.kind() == "file":
        raise UsageError(f"{storage.uri} is a file, and --output needs a folder there.")
    return _UsersFolder(storage.uri) if isinstance(storage, LocalStorage) else storage


def list_parts(storage: Storage) -> tuple[dict[str, Versions], list[str]]:
    """The manifest's parts, and the files among them that belong to none."""
    parts: dict[str, Versions] = defaultdict(dict)
    foreign = []
    for table in TABLES:
        folder = f"manifest/{table}/"
        for file in storage.walk(folder):
            name = file.name.removeprefix(folder)
            if names.is_litter(name):
                continue
            if file.kind == "file" and name.endswith(".parquet") and "/" not in name and name.isprintable():
                parts[name.removesuffix(".parquet")][table] = file.version
            else:
                foreign.append(names.escape(file.name))
    return dict(sorted(parts.items())), foreign


def batches(storage: Storage, parts: Iterable[str]) -> Iterator[tuple[Batch, dict[str, list[str]]]]:
    """Whole parts, joined so that fixed costs are paid seldom, and what is wrong with those that were left out."""
    held: list[Part] = []
    rows = 0

    def joined() -> tuple[Batch, dict[str, list[str]]]:
        sound = {part.name: part.tables for part in held if not part.faults}
        return Batch(sound), {part.name: part.faults for part in held if part.faults}

    for part in storage.map(lambda name: read_part(storage, name), parts):
        held.append(part)
        rows += sum(table.num_rows for table in part.tables.values())
        if rows >= BATCH_ROWS or len(held) >= _BATCH_PARTS:
            yield joined()
            held, rows = [], 0
    if held:
        yield joined()


def read_part(storage: Storage, part: str) -> Part:
    tables, faults = {}, []
    for table, schema in TABLES.items():
        name = f"manifest/{table}/{part}.parquet"
        try:
            tables[table] = read_parquet(storage, name)
            _check_columns(tables[table].schema, schema)
        except FileNotFoundError:  # it has no rows
            tables[table] = schema.empty_table()
        except Unusable as error:
            faults.append(f"{name} {error}")
    return Part(part, {} if faults else tables, faults)


def read_parquet(storage: Storage, name: str) -> pa.Table:
    data = storage.read(name)
    try:
        rows = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        rows.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Unusable("is damaged or is not Parquet") from error
    version = (rows.schema.metadata or {}).get(b"agefm_format", b"")
    if version.isdigit() and int(version) > FORMAT_VERSION:
        raise UsageError(
            f"{storage.resolve(name)} was written by a newer agefm (format {int(version)}): upgrade agefm."
        )
    return rows


def _check_columns(found: pa.Schema, expected: pa.Schema) -> None:
    if not found.equals(expected):
        pair = next(pair for pair in zip_longest(found, expected) if str(pair[0]) != str(pair[1]))
        has, needs = (f"{field.name} ({field.type})" if field else "no column" for field in pair)
        raise Unusable(f"has {has} where the format has {needs}")


def folders_with(storage: Storage, folder: str, file_name: str) -> list[str]:
    """The ids of runs or audits, oldest first."""
    found = (file.name.split("/") for file in storage.walk(folder))
    return sorted(parts[1] for parts in found if parts[2:] == [file_name])


def read_json(storage: Storage, name: str) -> dict[str, Any]:
    """Empty where the file is missing or damaged."""
    try:
        content = json.loads(storage.read(name))
    except (FileNotFoundError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def read_summary(storage: Storage, run_id: str) -> Summary | None:
    try:
        return Summary.model_validate(read_json(storage, f"runs/{run_id}/summary.json"))
    except ValueError:
        return None
