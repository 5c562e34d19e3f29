"""Reads a TensorFlow checkpoint without TensorFlow.

The `.index` file is an uncompressed LevelDB table from each variable's name to a protobuf message with its place in a
`.data` file.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from agefm_core.arrays import Floats
from agefm_core.errors import ModelError

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_FLOAT32 = 1
_TYPE, _SHAPE, _SHARD, _OFFSET, _SIZE, _CRC = range(1, 7)  # the fields of TensorFlow's BundleEntryProto


def read_bundle(index: Path, wanted: Callable[[str], bool]) -> dict[str, Floats]:
    entries = dict(_table(index.read_bytes()))
    (shards,) = _message(entries.pop(""))[1]
    return {name: _tensor(index, shards, name, _message(entry)) for name, entry in entries.items() if wanted(name)}


def _tensor(index: Path, shards: int, name: str, entry: dict[int, list[Any]]) -> Floats:
    if entry[_TYPE] != [_FLOAT32]:
        raise ModelError(f"{name} is not float32")
    # Protobuf leaves out a field that is 0, and the sum of no values is 0.
    shard, offset, size, crc = (sum(entry[field]) for field in (_SHARD, _OFFSET, _SIZE, _CRC))
    path = index.with_suffix(f".data-{shard:05d}-of-{shards:05d}")
    with path.open("rb") as stream:
        stream.seek(offset)
        data = stream.read(size)
    found = google_crc32c.value(data)
    if ((found >> 15 | found << 17) + 0xA282EAD8) & 0xFFFFFFFF != crc:  # stored rotated and shifted
        raise ModelError(f"{path.name} is damaged or cut short at {name}")
    shape = [sum(_message(axis)[1]) for axis in _message(entry[_SHAPE][0])[2]]
    return np.frombuffer(data, "<f4").reshape(shape)


def _table(file: bytes) -> Iterator[tuple[str, bytes]]:
    if not file.endswith(_MAGIC):
        raise ModelError("it is not the index of a TensorFlow checkpoint")
    footer = io.BytesIO(file[-_FOOTER_BYTES:])
    _varint(footer), _varint(footer)  # the place of a block that TensorFlow leaves empty
    for _, place in _block(file, footer):
        yield from ((key.decode(), value) for key, value in _block(file, io.BytesIO(place)))


def _block(file: bytes, place: io.BytesIO) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as the length that it shares with the one before, and the rest."""
    start, size = _varint(place), _varint(place)
    block = file[start : start + size]
    end = size - 4 * (int.from_bytes(block[-4:], "little") + 1)  # a list of offsets closes the block
    stream, key = io.BytesIO(block), b""
    while stream.tell() < end:
        shared, rest, length = _varint(stream), _varint(stream), _varint(stream)
        key = key[:shared] + stream.read(rest)
        yield key, stream.read(length)


def _message(data: bytes) -> dict[int, list[Any]]:
    """A protobuf message's values by field number."""
    stream, fields = io.BytesIO(data), defaultdict[int, list[Any]](list)
    while stream.tell() < len(data):
        field, kind = divmod(_varint(stream), 8)
        if kind == 2:
            fields[field].append(stream.read(_varint(stream)))
        else:
            fields[field].append(int.from_bytes(stream.read(4), "little") if kind == 5 else _varint(stream))
    return fields


def _varint(stream: io.BytesIO) -> int:
    (byte,) = stream.read(1)
    return byte if byte < 128 else byte - 128 + 128 * _varint(stream)
