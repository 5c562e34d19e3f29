"""Tell a JPEG that lacks only its end marker from one that is truncated. A decoder would fill either up with grey."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import closing

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

_END = b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)  # a marker with a length
_START_OF_SCAN = b"\xda"
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_NOISE = hashlib.shake_128().digest(1024).replace(b"\xff", b"")


def with_end_marker(data: bytes) -> bytes | None:
    """The mended file, if it has every scan and no pixel depends on what follows its last byte."""
    data = data.removesuffix(b"\xff")
    try:
        with closing(JpegImageFile(io.BytesIO(data))) as image:
            needed = {(component, index) for component, *_ in image.layer for index in range(64)}
            if not needed <= set(_finished_coefficients(data, "progressive" in image.info)):
                return None
        return data + _END if _digest(data + _END) == _digest(data + _continuation(data) + _END) else None
    except (OSError, SyntaxError, ValueError):
        return None


def _finished_coefficients(data: bytes, progressive: bool) -> Iterator[tuple[int, int]]:
    """The component and index of each coefficient whose last bit has a scan."""
    at = 0
    while found := _SEGMENT.search(data, at):
        at = found.end(1) + int.from_bytes(found[2])
        if found[1] == _START_OF_SCAN:
            _, *components, first, last, bits = data[found.end() : at]
            if not progressive or bits % 16 == 0:
                indices = range(first, last + 1) if progressive else range(64)
                yield from ((component, index) for component in components[::2] for index in indices)


def _continuation(data: bytes) -> bytes:
    """Arbitrary picture data, also after the next restart marker, in case the file was cut just before that."""
    restarts = len(_RESTART.findall(data, data.rfind(b"\xff" + _START_OF_SCAN)))
    return _NOISE + bytes([0xFF, 0xD0 + restarts % 8]) + _NOISE


def _digest(jpeg: bytes) -> bytes:
    with closing(Image.open(io.BytesIO(jpeg), formats=["JPEG"])) as image:
        return hashlib.sha256(image.tobytes()).digest()
