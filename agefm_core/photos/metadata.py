"""The allow-list: the only facts that pass from a source to its copy, each parsed and then written afresh."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from agefm_core.photos.icc import adobe_rgb_profile, rebuild_profile
from agefm_core.photos.panorama import Panorama, read_panorama
from agefm_core.photos.readers.headers import colour_codes
from agefm_core.photos.texts import FIELDS, RIGHTS, Texts, as_text, read_texts
from agefm_core.photos.xmp import Form, packet

MARK = "agefm"
BMP_MARK, BMP_MARK_AT = b"agfm", slice(6, 10)  # the header's four bytes for the writing program

_DATE = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)[ T](\d\d:\d\d:\d\d)", re.ASCII)
_XMP_DATE = re.compile(r"""(?:exif:DateTimeOriginal|photoshop:DateCreated)(?:=["']|>)([^"'<]+)""")
_UNCALIBRATED, _ADOBE_RGB = 0xFFFF, 2  # of EXIF's ColorSpace; the second is not standard, but some cameras write it


@dataclass(frozen=True)
class Metadata:
    icc: bytes | None = None
    colour_codes: tuple[int, int] | None = None  # H.273 primaries and transfer: nclx in HEIF and AVIF, cICP in PNG
    gamma: float | None = None  # PNG's gAMA, cHRM and sRGB
    chromaticity: tuple[float, ...] | None = None
    srgb_intent: int | None = None
    captured: str | None = None
    texts: Texts = field(default_factory=dict)
    panorama: Panorama | None = None
    protected: bool = False

    @property
    def wraps_around(self) -> bool:
        """Whether the left and right edges meet in a viewer, so that a face can lie across them."""
        return self.panorama is not None and self.panorama.wraps_around

    def xmp(self) -> bytes:
        texts = {name: (FIELDS[name].form, lines) for name, lines in self.texts.items()}
        view: dict[str, tuple[Form, tuple[str, ...]]] = {
            f"GPano:{name}": ("text", (value,)) for name, value in (self.panorama.tags() if self.panorama else ())
        }
        return packet(texts | view)

    def tags(self) -> dict[int, bytes]:
        """The text items by TIFF tag."""
        texts = {
            Tag.Software: MARK if self.protected else None,
            **{kind.exif: "; ".join(self.texts.get(name, ())) for name, kind in RIGHTS.items() if kind.exif},
            Tag.DateTimeOriginal: self.captured,
        }
        return {int(tag): text.encode() for tag, text in texts.items() if text}

    def exif(self) -> bytes:
        exif = Image.Exif()
        for tag, text in self.tags().items():
            # Pillow does not know the date's type, and would not store bytes as text.
            exif.update({IFD.Exif: {tag: text.decode()}} if tag == Tag.DateTimeOriginal else {tag: text})
        return exif.tobytes() if exif else b""


def read_tags(image: Image.Image) -> dict[int, Any]:
    """The main and the Exif directory as one, with the InteropIndex. Broken metadata does not spoil sound pixels."""
    tags: dict[int, Any] = {}
    with suppress(Exception):
        exif = image.getexif()
        tags.update(exif)
        tags = exif.get_ifd(IFD.Exif) | tags
        tags[Tag.InteropIndex] = exif.get_ifd(IFD.Interop)[Tag.InteropIndex]
    return tags


def read_metadata(image: Image.Image, tags: dict[int, Any], data: bytes) -> Metadata:
    info, xmp = image.info, as_text(image.info.get("xmp"))
    profile, chromaticity = info.get("icc_profile"), info.get("chromaticity")
    in_xmp = found[1] if (found := _XMP_DATE.search(xmp)) else ""
    date = _DATE.match(as_text(tags.get(Tag.DateTimeOriginal))) or _DATE.match(in_xmp)
    return Metadata(
        icc=rebuild_profile(profile) if isinstance(profile, bytes) else _profile_from_exif(image, tags, data),
        colour_codes=colour_codes(image, data),
        # A PNG text chunk of the same name lands under the same key, hence the type checks.
        gamma=info["gamma"] if isinstance(info.get("gamma"), float) else None,
        chromaticity=chromaticity if isinstance(chromaticity, tuple) and len(chromaticity) == 8 else None,
        srgb_intent=info["srgb"] if isinstance(info.get("srgb"), int) else None,
        captured="{}:{}:{} {}".format(*date.groups()) if date else None,
        texts=read_texts(image, tags, xmp),
        panorama=read_panorama(xmp),
        protected=as_text(tags.get(Tag.Software)) == MARK
        or (image.format == "GIF" and as_text(info.get("comment")) == MARK)
        or (image.format == "BMP" and data[BMP_MARK_AT] == BMP_MARK),
    )


def _profile_from_exif(image: Image.Image, tags: dict[int, Any], data: bytes) -> bytes | None:
    """Cameras mark Adobe RGB in EXIF alone. A format's own description of its colours comes first."""
    if image.format in ("HEIF", "AVIF") or image.info.keys() & {"srgb", "gamma"} or colour_codes(image, data):
        return None
    space, index = tags.get(Tag.ColorSpace), as_text(tags.get(Tag.InteropIndex))
    return adobe_rgb_profile() if space == _ADOBE_RGB or (space == _UNCALIBRATED and index[:3] == "R03") else None
