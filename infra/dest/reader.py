"""Reads a DEST without its lock and without trusting it, a bounded number of rows at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from agefm.infra.dest import layout
from agefm.infra.dest.batch import ManifestBatch
from agefm.infra.dest.destination import Destination
from agefm.infra.storage import names, open_storage
from agefm.infra.storage.base import Storage
from agefm.infra.storage.local import LocalStorage
from agefm.infra.storage.parquet import Damaged, read_table
from agefm.schemas.manifest import TABLES
from agefm.schemas.summary import Summary
from agefm_core.errors import UsageError

Versions = dict[str, str]  # of a part's files, by table
BATCH_ROWS = 200_000  # of the three tables together
_BATCH_PARTS = 1000  # a part takes memory however few rows it has
_THREADS = 8


class ManifestPart(NamedTuple):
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
    if folder.storage.kind() == "file" or not folder.is_ours:
        raise UsageError(
            f"{folder.uri} has no {layout.MARKER}: give the DEST of `agefm protect`, the folder above photos/."
        )
    folder.storage.overlap = max(folder.storage.overlap, _THREADS)  # hashing and Parquet release the GIL
    return folder


def storage_for_output(result: Storage, folder: str) -> Storage:
    """Keeps records and reports, which name files and can show faces, out of what is published or checked."""
    storage = open_storage(folder)
    if f"{result.relative(storage.uri)}/".startswith((*layout.OUTPUTS, layout.MANIFEST)):
        raise UsageError(f"{storage.uri} is among the result's own files: choose another place for --output.")
    if storage.kind() == "file":
        raise UsageError(f"{storage.uri} is a file, and --output needs a folder there.")
    return _UsersFolder(storage.uri) if isinstance(storage, LocalStorage) else storage


def list_parts(storage: Storage) -> tuple[dict[str, Versions], list[str]]:
    """The manifest's parts, and the files among them that belong to none."""
    parts: dict[str, Versions] = defaultdict(dict)
    foreign = []
    for table in TABLES:
        folder = layout.table_folder(table)
        for file in storage.walk(folder):
            name = file.name.removeprefix(folder)
            if names.is_litter(name):
                continue
            if file.kind == "file" and name.endswith(".parquet") and "/" not in name and name.isprintable():
                parts[name.removesuffix(".parquet")][table] = file.version
            else:
                foreign.append(names.escape(file.name))
    return dict(sorted(parts.items())), foreign


def batches(storage: Storage, parts: Iterable[str]) -> Iterator[tuple[ManifestBatch, dict[str, list[str]]]]:
    """Whole parts, joined so that fixed costs are paid seldom, and what is wrong with those that were left out."""
    held: list[ManifestPart] = []
    rows = 0

    def joined() -> tuple[ManifestBatch, dict[str, list[str]]]:
        sound = {part.name: part.tables for part in held if not part.faults}
        return ManifestBatch(sound), {part.name: part.faults for part in held if part.faults}

    for part in storage.map(lambda name: read_part(storage, name), parts):
        held.append(part)
        rows += sum(table.num_rows for table in part.tables.values())
        if rows >= BATCH_ROWS or len(held) >= _BATCH_PARTS:
            yield joined()
            held, rows = [], 0
    if held:
        yield joined()


def read_part(storage: Storage, part: str) -> ManifestPart:
    tables, faults = {}, []
    for table, schema in TABLES.items():
        name = layout.part_file(table, part)
        try:
            tables[table] = read_table(storage, name)
            if not tables[table].schema.equals(schema):
                faults.append(f"{name} {_other_columns(tables[table].schema, schema)}")
        except FileNotFoundError:  # it has no rows
            tables[table] = schema.empty_table()
        except Damaged:
            faults.append(f"{name} is damaged or is not Parquet")
    return ManifestPart(part, {} if faults else tables, faults)


def _other_columns(found: pa.Schema, expected: pa.Schema) -> str:
    pair = next(pair for pair in zip_longest(found, expected) if str(pair[0]) != str(pair[1]))
    has, needs = (f"{field.name} ({field.type})" if field else "no column" for field in pair)
    return f"has {has} where the format has {needs}"


def read_summary(storage: Storage, run_id: str) -> Summary | None:
    try:
        return Summary.model_validate(storage.read_json(layout.run_file(run_id, layout.SUMMARY)))
    except ValueError:
        return None
