"""Write a JPEG that keeps a subtle change, leaves the other blocks alone and stays near the source's size."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from agefm_core.photos.bands import bands
from agefm_core.photos.writers.draft import Draft, save

MAX_GROWTH = 1.5
_CONVERSION_QUALITY = 95
_REDUCED_QUALITY = 90
_FULL_CHROMA_FROM = 90  # quality
# Steps of half the size have every level of the source's, so an untouched block can come out as it was.
_FINER = 0.5
_COARSER = (1.25, 1.5, 2, 3, 5, 10, 255)
_WRITABLE = {"4:4:0": "4:4:4", "4:1:1": "4:2:2"}  # the nearest that loses nothing
# A decoder's upsampling and an encoder's averaging together blur chroma by (1, 6, 1) / 8. This undoes that.
_UNBLUR = np.array([0.036, -0.243, 1.414, -0.243, 0.036], np.float32)


def write_jpeg(draft: Draft) -> bytes:
    origin, metadata = draft.origin, draft.pillow_metadata()
    if draft.quality:
        return _at_quality(draft, draft.quality)
    limit, image_for = MAX_GROWTH * origin.file_size, cache(partial(_image, draft))
    if origin.reduced:  # its blocks are new, so the source's steps would spare none
        data = _at_quality(draft, _REDUCED_QUALITY)
        if origin.format != "jpeg" or len(data) <= limit:
            draft.changes.append(f"compressed at quality {_REDUCED_QUALITY}")
            return data
    if origin.format != "jpeg":
        return save(draft.image(), "JPEG", quality=_CONVERSION_QUALITY, subsampling="4:4:4", **metadata)
    for scale, subsampling in _attempts(draft):
        options = {"qtables": _tables(draft, scale), "subsampling": subsampling, **metadata}
        data, progressive = _write(image_for(subsampling), options, origin.progressive, limit)
        if len(data) <= limit:
            break
    changes = {
        f"chroma subsampling changed from {origin.subsampling} to {subsampling}": subsampling != origin.subsampling,
        "quality lowered to stay within the size limit": scale > 1,
        f"more than {MAX_GROWTH} times the source's size, as no JPEG of it is that small": len(data) > limit,
        f"stored as {'progressive' if progressive else 'baseline'} JPEG": progressive != origin.progressive,
    }
    draft.changes += [change for change, applies in changes.items() if applies]
    return data


def _at_quality(draft: Draft, quality: int) -> bytes:
    subsampling = "4:2:0" if draft.mode == "RGB" and quality < _FULL_CHROMA_FROM else "4:4:4"
    options = {"quality": quality, "subsampling": subsampling, **draft.pillow_metadata()}
    return _write(draft.image(), options, progressive=True, limit=np.inf)[0]


def _attempts(draft: Draft) -> Iterator[tuple[float, str]]:
    """Scales of the source's quantisation with a subsampling, best first."""
    subsampling = _WRITABLE.get(draft.origin.subsampling, draft.origin.subsampling)
    smallest = "4:2:0" if draft.mode == "RGB" else subsampling
    if draft.edited or draft.origin.turned:  # turning can shift the grid of blocks
        yield _FINER, subsampling
    yield from dict.fromkeys([(1, subsampling), (1, smallest), *((scale, smallest) for scale in _COARSER)])
    yield 1, subsampling  # nothing fits, so lose no quality in trying


def _image(draft: Draft, subsampling: str) -> Image.Image:
    """With subsampled chroma restored to what the source stored, so that it does not blur a second time."""
    if subsampling == "4:4:4":
        return draft.image()
    width, height = draft.size
    down = 2 if subsampling == "4:2:0" else 1
    image = Image.new("YCbCr", draft.size, None)
    for rows in bands((height + 1) // 2, 2 * width):  # in pairs of rows
        top, bottom = 2 * rows.start, min(2 * rows.stop, height)
        above = min(top, 4)  # the filter's reach
        luma, *chroma = cv2.split(cv2.cvtColor(draft.colour[top - above : bottom + 4], cv2.COLOR_RGB2YCrCb))
        red, blue = (_unblurred(plane, down) for plane in chroma)
        band = cv2.merge([luma, blue, red])[above : above + bottom - top]
        image.paste(Image.frombytes("YCbCr", (width, bottom - top), band.data), (0, top))
    return image


def _unblurred(plane: NDArray, down: int) -> NDArray:
    height, width = plane.shape
    plane = cv2.copyMakeBorder(plane, 0, height % down, 0, width % 2, cv2.BORDER_REPLICATE)
    small = cv2.resize(plane.astype(np.float32), None, fx=1 / 2, fy=1 / down, interpolation=cv2.INTER_AREA)
    small = cv2.sepFilter2D(
        small, -1, _UNBLUR, _UNBLUR if down == 2 else np.ones(1, np.float32), borderType=cv2.BORDER_REFLECT
    )
    stored = np.rint(small).clip(0, 255).astype(np.uint8)
    return cv2.resize(stored, plane.shape[::-1], interpolation=cv2.INTER_NEAREST)[:height, :width]


def _tables(draft: Draft, scale: float) -> list[list[int]]:
    # A CMYK source may have been coded as luma and chroma. Here every ink is a plane of its own, as fine as luma.
    source = draft.origin.tables[: 1 if draft.mode == "CMYK" else None]
    tables = [_scaled(table, scale).clip(1, 255).astype(int).ravel().tolist() for table in source]
    return tables[:2] if tables[1:2] == tables[2:] else tables


def _scaled(table: NDArray, scale: float) -> NDArray:
    scaled = np.ceil(table * scale)
    if scale != _FINER:
        return scaled
    # An odd step has no half. A third is exact too, and a small prime is better left than missed.
    return np.select([table % 2 == 0, table % 3 == 0, table <= 7], [scaled, table // 3, table], scaled)


def _write(image: Image.Image, options: dict[str, Any], progressive: bool, limit: float) -> tuple[bytes, bool]:
    """The fastest entropy coding that fits, and whether it is progressive. All of them give the same pixels."""
    write = partial(save, image, "JPEG", **options)
    data = write()
    # The tighter codings must fit a buffer of Pillow's choosing, which noise at top quality overflows.
    room = (4 if image.mode == "CMYK" else 2) * image.width * image.height + len(options["icc_profile"] or b"")
    if len(data) > max(ImageFile.MAXBLOCK, room):
        return data, False
    if progressive and len(data := write(progressive=True)) <= limit:
        return data, True
    if len(data) > limit:
        data = write(optimize=True)
    if len(data) > limit and not progressive:
        return write(progressive=True), True
    return data, False
