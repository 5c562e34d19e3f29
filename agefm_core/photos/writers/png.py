"""Write a PNG of any depth."""

import io
import struct
import zlib
from collections.abc import Iterator

import numpy as np
from PIL.PngImagePlugin import putchunk

from agefm_core.photos.bands import bands
from agefm_core.photos.metadata import Metadata
from agefm_core.photos.writers.draft import Draft, save
from agefm_core.photos.writers.palette import compact_image

Chunk = tuple[bytes, bytes]

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = 33
_COLOUR_TYPES = {"L": 0, "RGB": 2, "LA": 4, "RGBA": 6}
_SUB_FILTER = 1
_LEVEL = 3


def write_png(draft: Draft) -> bytes:
    if draft.deep:
        plain = _SIGNATURE + _joined(_deep_chunks(draft))
    else:
        plain = save(compact_image(draft), "PNG", compress_level=_LEVEL)
    return b"".join([plain[:_HEADER_END], _joined(_metadata_chunks(draft.metadata)), memoryview(plain)[_HEADER_END:]])


def _deep_chunks(draft: Draft) -> Iterator[Chunk]:
    """Pillow writes no 16-bit colour, and OpenCV no grey with alpha."""
    width, height = draft.size
    yield b"IHDR", struct.pack(">IIBB3x", width, height, 16, _COLOUR_TYPES[draft.mode])
    deflate = zlib.compressobj(_LEVEL)
    for rows in bands(height, width):
        filtered = np.diff(draft.samples(rows).astype(">u2", order="C").view(np.uint8), axis=1, prepend=np.uint8(0))
        lines = np.insert(filtered.reshape(len(filtered), -1), 0, _SUB_FILTER, axis=1)
        yield b"IDAT", deflate.compress(lines.tobytes()) + (deflate.flush() if rows.stop == height else b"")
    yield b"IEND", b""


def _metadata_chunks(metadata: Metadata) -> Iterator[Chunk]:
    if metadata.icc:
        yield b"iCCP", b"ICC Profile\0\0" + zlib.compress(metadata.icc)
    elif metadata.srgb_intent is not None:
        yield b"sRGB", bytes([metadata.srgb_intent])
    if metadata.colour_codes:
        yield b"cICP", bytes([*metadata.colour_codes, 0, 1])  # RGB, full range
    if metadata.gamma:
        yield b"gAMA", struct.pack(">I", round(metadata.gamma * 100_000))
    if metadata.chromaticity:
        yield b"cHRM", struct.pack(">8I", *(round(value * 100_000) for value in metadata.chromaticity))
    if exif := metadata.exif():
        yield b"eXIf", exif.removeprefix(b"Exif\0\0")
    if xmp := metadata.xmp():
        yield b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + xmp  # not compressed, and in no language


def _joined(chunks: Iterator[Chunk]) -> bytes:
    file = io.BytesIO()
    for name, content in chunks:
        putchunk(file, name, content)
    return file.getvalue()
