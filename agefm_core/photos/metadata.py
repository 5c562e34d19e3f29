"""The allow-list: the only facts that pass from a source to its copy, each parsed and then written afresh."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from agefm_core.photos.headers import colour_codes
from agefm_core.photos.icc import rebuild_profile

MARK = "agefm"
BMP_MARK, BMP_MARK_AT = b"agfm", slice(6, 10)  # the header's four bytes for the writing program

_COPYRIGHT_CHARACTERS = 300
_DATE = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)[ T](\d\d:\d\d:\d\d)", re.ASCII)
_XMP_DATE = re.compile(r"""(?:exif:DateTimeOriginal|photoshop:DateCreated)(?:=["']|>)([^"'<]+)""")
_XMP_RIGHTS = re.compile(r"<dc:rights>\s*<rdf:Alt>\s*<rdf:li[^<>]*>([^<]+)")
_IPTC_COPYRIGHT = (2, 116)


@dataclass(frozen=True)
class Metadata:
    icc: bytes | None = None
    colour_codes: tuple[int, int] | None = None  # H.273 primaries and transfer: nclx in HEIF and AVIF, cICP in PNG
    gamma: float | None = None  # PNG's gAMA, cHRM and sRGB
    chromaticity: tuple[float, ...] | None = None
    srgb_intent: int | None = None
    captured: str | None = None
    copyright: str | None = None
    protected: bool = False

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
    """The main and the Exif directory as one. Broken metadata does not spoil sound pixels."""
    tags: dict[int, Any] = {}
    with suppress(Exception):
        exif = image.getexif()
        tags.update(exif)
        tags = exif.get_ifd(IFD.Exif) | tags
    return tags


def read_metadata(image: Image.Image, tags: dict[int, Any], data: bytes) -> Metadata:
    info, xmp = image.info, _text(image.info.get("xmp"))
    profile, chromaticity = info.get("icc_profile"), info.get("chromaticity")
    date = _DATE.match(_text(tags.get(Tag.DateTimeOriginal))) or _DATE.match(_found(_XMP_DATE, xmp))
    notices = (tags.get(Tag.Copyright), _found(_XMP_RIGHTS, xmp), _iptc_copyright(image), info.get("Copyright"))
    return Metadata(
        icc=rebuild_profile(profile) if isinstance(profile, bytes) else None,
        colour_codes=colour_codes(image, data),
        # A PNG text chunk of the same name lands under the same key, hence the type checks.
        gamma=info["gamma"] if isinstance(info.get("gamma"), float) else None,
        chromaticity=chromaticity if isinstance(chromaticity, tuple) and len(chromaticity) == 8 else None,
        srgb_intent=info["srgb"] if isinstance(info.get("srgb"), int) else None,
        captured="{}:{}:{} {}".format(*date.groups()) if date else None,
        copyright=next(filter(None, map(_notice, notices)), None),
        protected=_text(tags.get(Tag.Software)) == MARK
        or (image.format == "GIF" and _text(info.get("comment")) == MARK)
        or (image.format == "BMP" and data[BMP_MARK_AT] == BMP_MARK),
    )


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
