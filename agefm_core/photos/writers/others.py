"""Write the formats that need little more than one call to a library."""

import io
from typing import Any

import cv2
import numpy as np
import pillow_heif
import tifffile

from agefm_core.photos.metadata import BMP_MARK, BMP_MARK_AT, MARK
from agefm_core.photos.readers.headers import with_colour_codes
from agefm_core.photos.writers.draft import Draft, save
from agefm_core.photos.writers.palette import compact_image, gif_image

# High enough to keep a change of a few grey levels; docs/formats.md has the measurements.
_WEBP_QUALITY, _AVIF_QUALITY, _HEIC_QUALITY = 95, 90, 70
_HEIC_TILE = 1024  # bounds the encoder's memory
_TIFF_XMP = 700


def write_webp(draft: Draft) -> bytes:
    coding = {"lossless": True, "quality": 25} if draft.origin.lossless else {"quality": draft.quality or _WEBP_QUALITY}
    return save(draft.image(), "WEBP", exact=True, method=2, **coding, **draft.pillow_metadata())


def write_tiff(draft: Draft) -> bytes:
    """Through tifffile, since Pillow writes no 16-bit colour."""
    samples, file = draft.samples(), io.BytesIO()
    bilevel = draft.origin.bits == 1 and draft.mode == "L" and draft.origin.palette is None and not draft.edited
    if draft.origin.palette is not None:
        draft.changes.append("palette replaced by full colour")
    elif (draft.origin.bits < 8 and not bilevel) or 8 < draft.origin.bits < 16:
        draft.changes.append(f"{draft.origin.bits}-bit samples widened to {8 * samples.itemsize}")
    tags: list[Any] = [(tag, "s", 0, text, True) for tag, text in draft.metadata.tags().items()]
    if xmp := draft.metadata.xmp():
        tags.append((_TIFF_XMP, "B", len(xmp), xmp, True))
    tifffile.imwrite(
        file,
        samples[..., 0] > 0 if bilevel else samples[..., 0] if draft.mode == "L" else samples,
        photometric={1: "minisblack", 3: "rgb", 4: "separated"}[draft.channels],
        planarconfig=None if draft.mode == "L" else "contig",
        extrasamples=None if draft.opacity is None else ["unassalpha"],
        compression="adobe_deflate",
        compressionargs={"level": 3},
        predictor=not bilevel,
        iccprofile=draft.metadata.icc,
        extratags=tags,
        software=False,
        metadata=None,
        maxworkers=1,
    )
    return file.getvalue()


def write_heic(draft: Draft) -> bytes:
    origin, metadata, file = draft.origin, draft.metadata, io.BytesIO()
    options: dict[str, Any] = {"quality": draft.quality or _HEIC_QUALITY, "subsampling": "4:2:0"}
    if origin.lossless:
        options = {"quality": -1, "subsampling": "4:4:4"} | ({"matrix_coefficients": 0} if draft.channels == 3 else {})
    elif origin.subsampling == "4:4:4":
        options["subsampling"] = "4:4:4"
    if metadata.colour_codes:
        options["color_primaries"], options["transfer_characteristics"] = metadata.colour_codes
    mode, samples = draft.mode, np.ascontiguousarray(draft.samples())
    if draft.deep:
        bits = 10 if origin.bits == 10 else 12
        mode, samples = f"{mode};{bits}", samples >> (16 - bits)
        if origin.bits > bits:
            draft.changes.append(f"{origin.bits} bits reduced to {bits}")
    if not origin.lossless:  # libheif does not say whether YCbCr was coded without loss
        draft.changes.append("compressed with loss" + ("" if draft.opacity is None else ", alpha too"))
    pillow_heif.encode(
        mode,
        draft.size,
        samples.data.cast("B"),
        file,
        icc_profile=metadata.icc,
        exif=metadata.exif() or None,
        xmp=metadata.xmp() or None,
        tile_size=_HEIC_TILE if max(draft.size) > 2 * _HEIC_TILE else 0,
        enc_params={"preset": "ultrafast", "x265:pools": "none", "x265:frame-threads": "1"},
        **options,
    )
    return file.getvalue()


def write_avif(draft: Draft) -> bytes:
    origin, grey = draft.origin, draft.mode == "L"
    if origin.lossless and not grey:
        draft.changes.append("colours rounded through YCbCr, as AVIF cannot be written without loss")
    data = save(
        draft.image(),
        "AVIF",
        quality=100 if origin.lossless else draft.quality or _AVIF_QUALITY,
        subsampling="4:0:0" if grey else "4:4:4" if origin.subsampling == "4:4:4" else "4:2:0",
        speed=8,
        advanced={"alpha:lossless": "1"},
        max_threads=1,  # the bytes depend on it
        **draft.pillow_metadata(),
    )
    return with_colour_codes(data, codes) if (codes := draft.metadata.colour_codes) else data


def write_bmp(draft: Draft) -> bytes:
    if draft.opacity is None:
        data = bytearray(save(compact_image(draft), "BMP"))
    else:  # Pillow would not declare the fourth byte as alpha
        data = bytearray(cv2.imencode(".bmp", draft.samples()[..., [2, 1, 0, 3]])[1])
    if draft.metadata.protected:
        data[BMP_MARK_AT] = BMP_MARK
    return bytes(data)


def write_gif(draft: Draft) -> bytes:
    return save(gif_image(draft), "GIF", optimize=False, comment=MARK if draft.metadata.protected else "")
