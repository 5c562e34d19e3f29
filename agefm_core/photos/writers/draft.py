"""A photo on its way into a file: reduced to what the format holds, with a note of each loss."""

import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from agefm_core.photos.bands import Samples, by_bands, full_scale, to_8_bits
from agefm_core.photos.formats import CAPTIONS_KEPT, CAPTIONS_REMOVED, WITH_QUALITY, WITHOUT_METADATA, Format
from agefm_core.photos.metadata import Metadata
from agefm_core.photos.origin import Origin
from agefm_core.photos.photo import Photo
from agefm_core.photos.texts import CAPTIONS, RIGHTS, within_limits

_SRGB_PRIMARIES, _SRGB_LIKE_TRANSFERS = (1, 2), (1, 2, 6, 13)


@dataclass
class Draft:
    """The arrays may be the photo's own: replace them, never write to them."""

    colour: Samples
    opacity: Samples | None
    metadata: Metadata
    origin: Origin
    edited: bool
    changes: list[str]
    quality: int | None = None  # None leaves it to the writer

    @property
    def channels(self) -> int:
        return self.colour.shape[2]

    @property
    def deep(self) -> bool:
        return self.colour.dtype == np.uint16

    @property
    def mode(self) -> str:
        return {1: "L", 3: "RGB", 4: "CMYK"}[self.channels] + ("" if self.opacity is None else "A")

    @property
    def size(self) -> tuple[int, int]:
        return self.colour.shape[1], self.colour.shape[0]

    def samples(self, rows: slice = slice(None)) -> Samples:
        """Colour and opacity interleaved."""
        return self.colour[rows] if self.opacity is None else np.dstack([self.colour[rows], self.opacity[rows]])

    def image(self) -> Image.Image:
        """A new 8-bit image, which has nothing in its `info` for a writer to pick up."""
        return Image.frombuffer(self.mode, self.size, np.ascontiguousarray(self.samples()), "raw", self.mode, 0, 1)

    def pillow_metadata(self) -> dict[str, Any]:
        return {"icc_profile": self.metadata.icc, "exif": self.metadata.exif(), "xmp": self.metadata.xmp()}


def save(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def draft_for(photo: Photo, format: Format, quality: int | None, keep_captions: bool, needs_rgb: bool) -> Draft:
    metadata = replace(photo.metadata, protected=photo.edited or photo.already_protected)
    draft = Draft(photo.colour, photo.opacity, metadata, photo.origin, photo.edited, list(photo.origin.changes))
    if format != photo.format:
        draft.changes.append(f"converted from {photo.format} to {format}")
    if quality and format in WITH_QUALITY:
        draft.quality, draft.origin = quality, replace(photo.origin, lossless=False)
        draft.changes.append(f"compressed at quality {quality}")
    _choose_texts(draft, format, keep_captions)
    # Pillow could not read a 16-bit grey TIFF with alpha back, so it could not be checked.
    if draft.deep and (format not in ("png", "tiff", "heic") or (format, draft.mode) == ("tiff", "LA")):
        draft.colour, draft.opacity = to_8_bits(photo.colour, photo.white), photo.alpha
        draft.changes.append(f"{photo.origin.bits} bits reduced to 8")
        if photo.white < full_scale(photo.colour):
            draft.changes.append("levels stretched, as the photo uses only the darkest")
    if draft.opacity is not None and format == "jpeg":
        draft.colour, draft.opacity = _on_white(draft.colour, draft.opacity), None
        draft.changes.append("transparency flattened on white")
    if photo.is_cmyk and (needs_rgb or format not in ("jpeg", "tiff")):
        _to_rgb(draft, photo, "CMYK")
    if photo.is_grey and (format == "webp" or (draft.mode == "LA" and format in ("avif", "bmp", "heic"))):
        _to_rgb(draft, photo, "grey")
    if _loses_colour_space(metadata, format):
        draft.changes.append(f"colour space description dropped, as {format} cannot hold it")
    return draft


def _choose_texts(draft: Draft, format: Format, keep_captions: bool) -> None:
    texts = draft.metadata.texts
    if format in WITHOUT_METADATA:
        return
    if texts.keys() & CAPTIONS:
        draft.changes.append(CAPTIONS_KEPT if keep_captions else CAPTIONS_REMOVED)
    chosen = {name: lines for name, lines in texts.items() if keep_captions or name in RIGHTS}
    draft.metadata = replace(draft.metadata, texts=(kept := within_limits(chosen)))
    draft.changes += [f"{name} shortened" for name in kept if kept[name] != chosen[name]]


def _on_white(colour: Samples, opacity: Samples) -> Samples:
    def flatten(rows: slice) -> Samples:
        darkness = (255 - colour[rows]).astype(np.uint16) * opacity[rows, :, None]
        return (255 - (darkness + 127) // full_scale(opacity)).astype(np.uint8)

    return by_bands(len(colour), colour.shape[1], flatten)


def _to_rgb(draft: Draft, photo: Photo, name: str) -> None:
    """An RGB file cannot carry the grey or CMYK profile, so the profile is applied."""
    if draft.metadata.icc and not draft.deep:
        image = replace(draft, opacity=None).image()
        profile, srgb = io.BytesIO(draft.metadata.icc), ImageCms.createProfile("sRGB")
        draft.colour = np.asarray(ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB"))
    else:
        draft.colour = photo.rgb if photo.is_cmyk else draft.colour.repeat(3, axis=2)
    draft.metadata = replace(draft.metadata, icc=None)
    draft.changes.append(f"{name} converted to RGB")


def _loses_colour_space(metadata: Metadata, format: Format) -> bool:
    if metadata.icc or format == "png":
        return False
    if metadata.colour_codes:
        primaries, transfer = metadata.colour_codes
        return format not in ("heic", "avif") and not (
            primaries in _SRGB_PRIMARIES and transfer in _SRGB_LIKE_TRANSFERS
        )
    return metadata.srgb_intent is None and bool(metadata.gamma or metadata.chromaticity)
