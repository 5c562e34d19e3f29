"""An AVIF's crop, rotation and mirroring. Pillow ignores the crop, and the order in which the file lists the three."""

import math
import struct
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from agefm_core.photos.bands import Samples

Box = tuple[bytes, memoryview]  # its type and its content

CROP = b"clap"
_ROTATION, _MIRROR = b"irot", b"imir"


def read_transforms(avif: bytes) -> list[Box]:
    """Those of the primary image, in the order in which they apply."""
    meta = dict(_boxes(_child(memoryview(avif), b"meta")[4:]))
    if b"pitm" not in meta:  # a sequence of one frame
        return []
    properties = list(_boxes(_child(meta[b"iprp"], b"ipco")))
    primary = int.from_bytes(meta[b"pitm"][4 : 8 if meta[b"pitm"][0] else 6])
    tables = (content for kind, content in _boxes(meta[b"iprp"]) if kind == b"ipma")
    own = (properties[index - 1] for table in tables for item, index in _links(table) if item == primary and index)
    return [box for box in own if box[0] in (CROP, _ROTATION, _MIRROR)]


def transformed(samples: Samples, transforms: list[Box]) -> Samples:
    for kind, content in transforms:
        if kind == CROP:
            width, height, across, down = _fractions(content)
            samples = samples[_span(samples.shape[0], height, down), _span(samples.shape[1], width, across)]
        else:
            samples = np.rot90(samples, content[0] & 3) if kind == _ROTATION else np.flip(samples, content[0] & 1)
    return np.ascontiguousarray(samples)


def _fractions(crop: memoryview) -> list[Fraction]:
    pairs = list(struct.iter_unpack(">iI", crop[:32]))
    if not all(denominator for _, denominator in pairs):
        raise ValueError("its crop is not valid")
    return [Fraction(*pair) for pair in pairs]


def _span(whole: int, length: Fraction, offset: Fraction) -> slice:
    """`offset` is that of the crop's centre from the picture's."""
    start = math.floor(offset + (whole - length) / 2)
    if not 0 <= start < start + round(length) <= whole:
        raise ValueError("its crop is not inside the picture")
    return slice(start, start + round(length))


def _child(parent: memoryview, kind: bytes) -> memoryview:
    return next((content for found, content in _boxes(parent) if found == kind), parent[:0])


def _boxes(data: memoryview) -> Iterator[Box]:
    while len(data) >= 8:
        size, kind = struct.unpack_from(">I4s", data)
        header, size = (16, int.from_bytes(data[8:16])) if size == 1 else (8, size or len(data))
        yield kind, data[header:size]
        data = data[max(size, header) :]


def _links(table: memoryview) -> Iterator[tuple[int, int]]:
    """Each item's number with that of each of its properties, which count from 1."""
    item_bytes, index_bytes, at = 4 if table[0] else 2, 1 + table[3] % 2, 8
    for _ in range(int.from_bytes(table[4:8])):
        item, count = int.from_bytes(table[at : at + item_bytes]), table[at + item_bytes]
        at += item_bytes + 1
        for _ in range(count):
            yield item, int.from_bytes(table[at : at + index_bytes]) % 2 ** (8 * index_bytes - 1)  # less a flag
            at += index_bytes
