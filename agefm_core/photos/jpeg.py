"""Write a JPEG that keeps a subtle change, leaves the other blocks alone and stays near the source's size."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageFile

from agefm_core.photos.draft import Draft, save

MAX_GROWTH = 1.5
_CONVERSION_QUALITY = 95
# Steps of half the size have every level of the source's, so an untouched block can come out as it was.
_FINER = 0.5
_COARSER = (1.25, 1.5, 2, 3, 5, 10, 255)
_WRITABLE = {"4:4:0": "4:4:4", "4:1:1": "4:2:2"}  # the nearest that loses nothing


def write_jpeg(draft: Draft) -> bytes:
    image, origin = draft.image(), draft.origin
    if origin.format != "jpeg":
        return save(image, "JPEG", quality=_CONVERSION_QUALITY, subsampling="4:4:4", **draft.pillow_metadata())
    limit = MAX_GROWTH * origin.file_size
    for scale, subsampling in _attempts(draft):
        options = {"qtables": _tables(draft, scale), "subsampling": subsampling, **draft.pillow_metadata()}
        data, progressive = _write(image, options, origin.progressive, limit)
        if len(data) <= limit:
            break
    else:
        raise ValueError(f"it does not fit in {MAX_GROWTH} times the size of its source")
    changes = {
        f"chroma subsampling changed from {origin.subsampling} to {subsampling}": subsampling != origin.subsampling,
        "quality lowered to stay within the size limit": scale > 1,
        f"stored as {'progressive' if progressive else 'baseline'} JPEG": progressive != origin.progressive,
    }
    draft.changes += [change for change, applies in changes.items() if applies]
    return data


def _attempts(draft: Draft) -> Iterator[tuple[float, str]]:
    """Scales of the source's quantisation with a subsampling, best first."""
    subsampling = _WRITABLE.get(draft.origin.subsampling, draft.origin.subsampling)
    if draft.edited or draft.origin.turned:  # turning can shift the grid of blocks
        yield _FINER, subsampling
    yield 1, subsampling
    if subsampling != draft.origin.subsampling:
        yield 1, (subsampling := "4:2:0")
    yield from ((scale, subsampling) for scale in _COARSER)


def _tables(draft: Draft, scale: float) -> list[list[int]]:
    # A CMYK source may have been coded as luma and chroma. Here every ink is a plane of its own, as fine as luma.
    source = draft.origin.tables[: 1 if draft.mode == "CMYK" else None]
    tables = [np.ceil(table * scale).clip(1, 255).astype(int).ravel().tolist() for table in source]
    return tables[:2] if tables[1:2] == tables[2:] else tables


def _write(image: Image.Image, options: dict[str, Any], progressive: bool, limit: float) -> tuple[bytes, bool]:
    """The fastest entropy coding that fits, and whether it is progressive. All of them give the same pixels."""
    write = partial(save, image, "JPEG", **options)
    data = write()
    # The tighter codings must fit a buffer of Pillow's choosing, which noise at top quality overflows.
    if len(data) > max(ImageFile.MAXBLOCK, (4 if image.mode == "CMYK" else 2) * image.width * image.height):
        return data, False
    if progressive and len(data := write(progressive=True)) <= limit:
        return data, True
    if len(data) > limit:
        data = write(optimize=True)
    if len(data) > limit and not progressive:
        return write(progressive=True), True
    return data, False
