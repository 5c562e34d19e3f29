"""Reads a list of keys as a stream: Parquet, CSV, or the manifest.json of an S3 Inventory."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any, NamedTuple, cast
from urllib.parse import unquote_plus

import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra.storage import open_storage
from agefm_core.errors import UsageError
from agefm_core.results import Row

# By preference, in lower case and without spaces or underscores.
_HEADINGS = {
    "key": ("key", "keys", "objectkey", "s3key", "path", "filepath", "uri", "s3uri", "file", "filename", "name"),
    "size": ("size", "bytes", "sizebytes", "contentlength"),
    "etag": ("etag",),
    "bucket": ("bucket", "bucketname"),
    "is_latest": ("islatest",),
    "is_deleted": ("isdeletemarker",),
}
_SAMPLE_LINES = 100
_TITLE_LINES = 10  # the header may come after a title


class Key(NamedTuple):
    key: str
    size: int | None = None
    etag: str | None = None
    bucket: str | None = None  # where it is given, `key` starts at the top of the bucket


def read_keys(address: str, bucket: str | None = None) -> Iterator[Key]:
    """`bucket` is SOURCE's, by which an inventory's own CSV files are told from plain lists."""
    for row in _rows(address, bucket):
        is_current = str(row.get("is_latest")).lower() != "false" and str(row.get("is_deleted")).lower() != "true"
        if row.get("key") and is_current:
            size = str(row.get("size")).removesuffix(".0")  # as pandas writes a column with gaps
            etag = str(row.get("etag") or "").strip('"') or None
            yield Key(str(row["key"]), int(size) if size.isdecimal() else None, etag, row.get("bucket") or None)


def _rows(address: str, bucket: str | None, inventory_columns: Sequence[str] = ()) -> Iterator[Row]:
    whole = open_storage(address)
    if whole.kind() != "file":
        raise UsageError(f"The key list {whole.uri} {'is a folder' if whole.kind() else 'does not exist'}.")
    folder, _, name = whole.uri.rpartition("/")
    try:
        with open_storage(folder or "/").open(name) as file:
            start = file.read(4)
            file.seek(0)
            if start == b"PAR1":
                yield from _parquet_rows(file)
            elif name.lower().endswith(".json"):
                yield from _inventory_rows(json.load(file), folder.rpartition("/")[0], bucket)
            else:
                stream = cast(IO[bytes], gzip.open(file)) if start.startswith(b"\x1f\x8b") else file  # noqa: SIM115
                yield from _csv_rows(io.TextIOWrapper(stream, "utf-8-sig"), bucket, inventory_columns)
    except UnicodeError as error:
        raise UsageError(f"The key list {whole.uri} is not Parquet or UTF-8 text: save it as UTF-8 CSV.") from error
    except (ValueError, csv.Error, EOFError, gzip.BadGzipFile, zlib.error, pa.ArrowException) as error:
        raise UsageError(f"The key list {whole.uri} cannot be read: {str(error).rstrip('.')}.") from error


def _parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    parquet = pq.ParquetFile(file, pre_buffer=False)
    headings = parquet.schema_arrow.names
    columns = _columns(headings) or ({"key": 0} if len(headings) == 1 else {})
    if not columns:
        raise ValueError(f"none of its columns ({', '.join(headings)}) is called key or path")
    for batch in parquet.iter_batches(10_000, columns=[headings[at] for at in columns.values()], use_threads=False):
        for values in zip(*(batch[headings[at]].to_pylist() for at in columns.values()), strict=True):
            yield dict(zip(columns, values, strict=True))


def _inventory_rows(manifest: Any, inventory: str, bucket: str | None) -> Iterator[Row]:
    if not isinstance(manifest, dict) or manifest.get("fileFormat") not in ("CSV", "Parquet"):
        raise ValueError("a JSON file must be the manifest of an S3 Inventory in CSV or Parquet")
    for file in manifest["files"]:
        address = f"{inventory}/data/{file['key'].rpartition('/')[2]}"
        yield from _rows(address, bucket, manifest["fileSchema"].split(","))


def _csv_rows(text: Iterable[str], bucket: str | None, inventory_columns: Sequence[str]) -> Iterator[Row]:
    lines: Iterator[str] = (line for line in text if line.strip() and not re.fullmatch(r"sep=.\s*", line))
    sample = list(islice(lines, _SAMPLE_LINES))
    lines = chain(sample, lines)
    if any("\0" in line for line in sample):
        raise UnicodeError
    for delimiter in ",;\t" if sample else "":
        head = list(_split(sample, delimiter, strict=False))
        if inventory_columns or (len(head[0]) > 1 and head[0][0] == bucket):
            # Without its manifest, only an inventory's first two columns are known.
            for row in _named(_split(lines, delimiter), _columns(inventory_columns or ["bucket", "key"])):
                yield row | {"key": unquote_plus(row.get("key", ""))}
            return
        for at, cells in enumerate(head[:_TITLE_LINES]):
            if len(cells) > 1 and (columns := _columns(cells)) and (at == 0 or len(columns) > 1):
                yield from _named(islice(_split(lines, delimiter), at + 1, None), columns, len(cells))
                return
        if all(len(row) > 1 and (row[1].isdecimal() or not any(row[1:])) for row in head):
            yield from _named(_split(lines, delimiter), {"key": 0, "size": 1, "etag": 2})
            return
    # One key on each line, in which a comma is only a comma.
    for line in islice(lines, 1 if sample and _columns([sample[0]]) else 0, None):
        key = line.strip()
        yield {"key": key[1:-1].replace('""', '"').strip() if len(key) > 1 and key[0] == key[-1] == '"' else key}


def _split(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[list[str]]:
    for row in csv.reader(map(_trimmed, lines), delimiter=delimiter, skipinitialspace=True):
        if strict and any("\n" in cell for cell in row):
            raise ValueError(f"a quote is not closed in the line that begins {row[0][:40]!r}")
        yield [cell.strip() for cell in row]


def _trimmed(line: str) -> str:
    return line.strip(" \r\n") + "\n"


def _named(rows: Iterable[list[str]], columns: Mapping[str, int], width: int | None = None) -> Iterator[Row]:
    for row in rows:
        if width and any(row[width:]):
            raise ValueError(f"the line that begins {row[0]!r} has more cells than the header: quote its key")
        yield {name: row[at] for name, at in columns.items() if at < len(row)}


def _columns(headings: Sequence[str]) -> dict[str, int]:
    """Where each known column is. Empty unless these are headings, with one for the key."""
    plain = [re.sub(r'[\s_"-]', "", heading).lower() for heading in headings]
    places = {name: [plain.index(each) for each in known if each in plain] for name, known in _HEADINGS.items()}
    return {name: found[0] for name, found in places.items() if found} if places["key"] else {}
