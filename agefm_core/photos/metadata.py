"""The allow-list: the only facts that pass from a source to its copy, each parsed and then written afresh."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from agefm_core.photos.icc import adobe_rgb_profile, rebuild_profile
from agefm_core.photos.panorama import Panorama, read_panorama
from agefm_core.photos.readers.headers import colour_codes

MARK = "agefm"
BMP_MARK, BMP_MARK_AT = b"agfm", slice(6, 10)  # the header's four bytes for the writing program

_COPYRIGHT_CHARACTERS = 300
_DATE = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)[ T](\d\d:\d\d:\d\d)", re.ASCII)
_XMP_DATE = re.compile(r"""(?:exif:DateTimeOriginal|photoshop:DateCreated)(?:=["']|>)([^"'<]+)""")
_XMP_RIGHTS = re.compile(r"<dc:rights>\s*<rdf:Alt>\s*<rdf:li[^<>]*>([^<]+)")
_IPTC_COPYRIGHT = (2, 116)
_UNCALIBRATED, _ADOBE_RGB = 0xFFFF, 2  # of EXIF's ColorSpace; the second is not standard, but some cameras write it


@dataclass(frozen=True)
class Metadata:
    icc: bytes | None = None
    colour_codes: tuple[int, int] | None = None  # H.273 primaries and transfer: nclx in HEIF and AVIF, cICP in PNG
    gamma: float | None = None  # PNG's gAMA, cHRM and sRGB
    chromaticity: tuple[float, ...] | None = None
    srgb_intent: int | None = None
    captured: str | None = None
    copyright: str | None = None
    panorama: Panorama | None = None
    protected: bool = False

    @property
    def wraps_around(self) -> bool:
        """Whether the left and right edges meet in a viewer, so that a face can lie across them."""
        return self.panorama is not None and self.panorama.wraps_around

    def xmp(self) -> bytes:
        return self.panorama.xmp() if self.panorama else b""

    def tags(self) -> dict[int, bytes]:
        """The text items by TIFF tag."""
        texts = {
            Tag.Software: MARK if self.protected else None,
            Tag.Copyright: self.copyright,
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
    info, xmp = image.info, _text(image.info.get("xmp"))
    profile, chromaticity = info.get("icc_profile"), info.get("chromaticity")
    date = _DATE.match(_text(tags.get(Tag.DateTimeOriginal))) or _DATE.match(_found(_XMP_DATE, xmp))
    notices = (tags.get(Tag.Copyright), _found(_XMP_RIGHTS, xmp), _iptc_copyright(image), info.get("Copyright"))
    return Metadata(
        icc=rebuild_profile(profile) if isinstance(profile, bytes) else _profile_from_exif(image, tags, data),
        colour_codes=colour_codes(image, data),
        # A PNG text chunk of the same name lands under the same key, hence the type checks.
        gamma=info["gamma"] if isinstance(info.get("gamma"), float) else None,
        chromaticity=chromaticity if isinstance(chromaticity, tuple) and len(chromaticity) == 8 else None,
        srgb_intent=info["srgb"] if isinstance(info.get("srgb"), int) else None,
        captured="{}:{}:{} {}".format(*date.groups()) if date else None,
        copyright=next(filter(None, map(_notice, notices)), None),
        panorama=read_panorama(xmp),
        protected=_text(tags.get(Tag.Software)) == MARK
        or (image.format == "GIF" and _text(info.get("comment")) == MARK)
        or (image.format == "BMP" and data[BMP_MARK_AT] == BMP_MARK),
    )


def _profile_from_exif(image: Image.Image, tags: dict[int, Any], data: bytes) -> bytes | None:
    """Cameras mark Adobe RGB in EXIF alone. A format's own description of its colours comes first."""
    if image.format in ("HEIF", "AVIF") or image.info.keys() & {"srgb", "gamma"} or colour_codes(image, data):
        return None
    space, index = tags.get(Tag.ColorSpace), _text(tags.get(Tag.InteropIndex))
    return adobe_rgb_profile() if space == _ADOBE_RGB or (space == _UNCALIBRATED and index[:3] == "R03") else None


def _iptc_copyright(image: Any) -> object:
    with suppress(Exception):
        return (IptcImagePlugin.getiptcinfo(image) or {}).get(_IPTC_COPYRIGHT)
    return None


def _found(pattern: re.Pattern[str], xmp: str) -> str:
    match = pattern.search(xmp)
    return html.unescape(match[1]) if match else ""


def _notice(value: object) -> str:
    """One line of text, too short to hold a picture. What follows a NUL is invisible in viewers, and is dropped."""
    line = " ".join(_text(value).partition("\0")[0].split())
    return "".join(filter(str.isprintable, line[:_COPYRIGHT_CHARACTERS])).strip()


def _text(value: object) -> str:
    """Pillow reads EXIF text as Latin-1, while most programs write UTF-8."""
    text = value.decode("latin-1") if isinstance(value, bytes) else value if isinstance(value, str) else ""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text
