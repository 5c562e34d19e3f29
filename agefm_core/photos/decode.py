"""From the bytes of a file to a Photo, or to the reason why not."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image, PngImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag
from PIL.JpegImagePlugin import JpegImageFile

from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.photos import limits
from agefm_core.photos.formats import Format, format_from_name, skip_reason_from_name, suffix
from agefm_core.photos.icc import colour_space
from agefm_core.photos.metadata import Metadata, read_metadata, read_tags
from agefm_core.photos.origin import Origin
from agefm_core.photos.photo import Photo
from agefm_core.photos.pixels import is_sideways, is_turned, read_pixels
from agefm_core.photos.quiet import no_native_messages, no_pillow_warnings
from agefm_core.photos.readers import headers
from agefm_core.photos.readers.jpeg_end import with_end_marker
from agefm_core.photos.readers.still import check_still
from agefm_core.photos.readers.transforms import CROP, read_transforms, transformed

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = limits.MAX_PIXELS
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # editors leave megabytes of XMP in sound files

# The only readers that may run. Pillow has others, one of which starts Ghostscript.
_READERS: dict[str, Format] = {
    "JPEG": "jpeg",
    "PNG": "png",
    "WEBP": "webp",
    "TIFF": "tiff",
    "AVIF": "avif",
    "HEIF": "heic",
    "BMP": "bmp",
    "GIF": "gif",
}
_SUBSAMPLING = {(1, 1): "4:4:4", (2, 1): "4:2:2", (1, 2): "4:4:0", (2, 2): "4:2:0"}
# Tags that say how pixels are stored, and where other tags are.
_LAYOUT_TAGS = {*range(254, 267), 273, 274, 277, 278, 279, 284, 317, 320, *range(322, 326), 338, 339, 347, 34665, 34675}
_JPEG_START = b"\xff\xd8\xff"
_NOTES = ("xmp", "photoshop", "comment", "metadata")


def decode(data: bytes, name: str = "") -> Photo:
    """Raises NotAStillPhoto for a sound file of another kind, and PhotoError for one that cannot be read."""
    limits.check_file_size(len(data))
    try:
        return _decode(data, name)
    except PhotoError as error:
        if error.cause != "truncated" or not data.startswith(_JPEG_START):
            raise
        with _as_photo_error():
            if not (mended := with_end_marker(data)):
                raise
    photo = _decode(mended, name)
    photo.origin.changes.append("missing end marker added")
    return photo


def decode_image(image: Image.Image) -> Photo:
    """The present frame of a Pillow image, upright, with the metadata that Pillow holds for it."""
    with _as_photo_error():
        limits.check_pixel_count(*image.size)
        image.load()
        image = image.convert("RGB") if image.mode == "HSV" else image
        origin = Origin(bits=16 if image.mode.startswith("I;16") else 8)
        return _upright(image, b"", read_tags(image), origin)


def _decode(data: bytes, name: str) -> Photo:
    with _as_photo_error(), closing(_open(data, name)) as image:
        limits.check_pixel_count(*image.size)
        check_still(image, name)
        return _read(image, data)


@contextmanager
def _as_photo_error() -> Iterator[None]:
    try:
        with no_pillow_warnings():
            yield
    except PhotoError:
        raise
    except Image.DecompressionBombError:
        raise limits.too_many_pixels(f"more than {2 * limits.MAX_PIXELS:,}") from None
    except MemoryError:
        raise PhotoError("out_of_memory", "There is not enough memory to read the photo.") from None
    except Exception as error:  # on damaged input the readers raise nearly every built-in type
        detail = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        if "truncated" in detail.lower() or "end of file" in detail.lower():
            raise PhotoError("truncated", "The file is truncated: it ends before the photo does.") from error
        raise PhotoError("corrupt", f"The file is damaged or incomplete ({detail}).") from error


def _open(data: bytes, name: str) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=list(_READERS))
    except OSError as error:
        # A reader that fails on "notes.txt" was only misled by its first letters.
        if isinstance(error, UnidentifiedImageError) or (suffix(name) and not format_from_name(name)):
            raise _unidentified(data, name) from None
        raise


def _unidentified(data: bytes, name: str) -> PhotoError:
    expected = format_from_name(name)
    if not data and (expected or not name):
        return PhotoError("empty", "The file is empty.")
    if expected:
        return PhotoError("unreadable", f"The file is named as a {expected.upper()} photo but cannot be read as one.")
    return skip_reason_from_name(name) or NotAStillPhoto("not_a_photo", "The file is not a photo in a known format.")


def _read(image: Image.Image, data: bytes) -> Photo:
    format = "jpeg" if image.format == "MPO" else _READERS[image.format or ""]
    origin = Origin(format, len(data), headers.bits_per_sample(image, data), headers.is_lossless(image, data))
    tags = read_tags(image) if format == "tiff" else {}  # loading a TIFF applies its orientation and forgets it
    with no_native_messages() if format == "tiff" else nullcontext():
        image.load()
    tags = tags or read_tags(image)
    if isinstance(image, JpegImageFile):
        _note_jpeg_coding(image, origin, is_sideways(_orientation(tags)))
    elif not origin.lossless and not headers.has_full_chroma(image, data):
        origin.subsampling = "4:2:0"
    return _upright(image, data, tags, origin)


def _orientation(tags: dict[int, Any]) -> int:
    return tag if isinstance(tag := tags.get(Tag.Orientation), int) else 1


def _upright(image: Image.Image, data: bytes, tags: dict[int, Any], origin: Origin) -> Photo:
    orientation = _orientation(tags)
    origin.turned = is_turned(orientation) or is_turned(image.info.get("original_orientation") or 1)
    metadata = read_metadata(image, tags, data)
    origin.changes += _changes(image, tags, origin, metadata)
    had_profile = bool(image.info.get("icc_profile"))
    transforms = read_transforms(data) if origin.format == "avif" else []
    colour, opacity = read_pixels(image, data, 1 if origin.format == "tiff" or transforms else orientation, origin)
    if transforms:
        colour, opacity = transformed(colour, transforms), None if opacity is None else transformed(opacity, transforms)
    if any(kind == CROP for kind, _ in transforms):
        origin.changes.append("crop applied to the pixels")
    if metadata.icc and colour_space(metadata.icc) != {1: "GRAY", 3: "RGB", 4: "CMYK"}[colour.shape[2]]:
        if colour_space(metadata.icc) == "RGB" and origin.palette is not None:
            colour = colour.repeat(3, axis=2)  # a palette of greys, but one that the profile describes
        else:
            metadata = replace(metadata, icc=None)
    if had_profile and not metadata.icc:
        origin.changes.append("unusable colour profile removed")
    elif metadata.icc and not had_profile:
        origin.changes.append("Adobe RGB written as a colour profile")
    return Photo(colour, opacity, origin, metadata)


def _changes(image: Image.Image, tags: dict[int, Any], origin: Origin, metadata: Metadata) -> list[str]:
    info, profile = image.info, image.info.get("icc_profile")
    more_images = getattr(image, "is_animated", False) or any(map(info.get, ("thumbnails", "depth_images", "aux")))
    more_tags = tags.keys() - metadata.tags().keys() - _LAYOUT_TAGS
    changes = {
        "orientation applied to the pixels": origin.turned,
        "secondary images removed": more_images,
        "extra channels removed": origin.format == "tiff" and tags.get(Tag.SamplesPerPixel, 1) > len(image.getbands()),
        "JPEG compression undone": origin.format == "tiff" and info["compression"] in ("jpeg", "tiff_jpeg"),
        "metadata removed": more_tags or any(map(info.get, _NOTES)) or getattr(image, "text", None),
        "private data removed from the colour profile": metadata.icc and profile and metadata.icc != profile,
    }
    return [change for change, applies in changes.items() if applies]


def _note_jpeg_coding(image: JpegImageFile, origin: Origin, sideways: bool) -> None:
    tables = [np.reshape(image.quantization[table], (8, 8)) for *_, table in image.layer]
    origin.tables = [table.T for table in tables] if sideways else tables
    origin.progressive = bool(image.info.get("progressive"))
    if len(image.layer) == 3:
        across, down = (image.layer[0][axis] // image.layer[1][axis] for axis in (1, 2))
        origin.subsampling = _SUBSAMPLING.get((down, across) if sideways else (across, down), "4:1:1")
