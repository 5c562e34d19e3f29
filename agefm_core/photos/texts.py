"""The allow-list of texts: who made a photo and on what terms, and what it shows."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import IptcImagePlugin
from PIL.ExifTags import Base as Tag

from agefm_core.photos.xmp import Form, read_properties

Texts = Mapping[str, tuple[str, ...]]  # by XMP name

_IPTC_RECORD = 2
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in Indic scripts


class Field(NamedTuple):
    """The limits keep a text too short for a picture, and all of them within a JPEG's one XMP segment."""

    form: Form
    characters: int
    most: int = 1  # of a list
    iptc: int | None = None
    exif: int | None = None
    png: str | None = None


RIGHTS = {
    "dc:creator": Field("Seq", 100, 10, iptc=80, exif=Tag.Artist, png="Author"),
    "photoshop:Credit": Field("text", 300, iptc=110),
    "dc:rights": Field("Alt", 300, iptc=116, exif=Tag.Copyright, png="Copyright"),
    "xmpRights:Marked": Field("text", 5),
    "xmpRights:UsageTerms": Field("Alt", 1000),
    "xmpRights:WebStatement": Field("text", 300),
    "cc:license": Field("text", 300),
}
CAPTIONS = {
    "dc:title": Field("Alt", 256, iptc=5, png="Title"),
    "photoshop:Headline": Field("text", 256, iptc=105),
    "dc:description": Field("Alt", 2000, iptc=120, exif=Tag.ImageDescription, png="Description"),
    "Iptc4xmpCore:AltTextAccessibility": Field("Alt", 500),
    "Iptc4xmpCore:ExtDescrAccessibility": Field("Alt", 1000),
    "dc:subject": Field("Bag", 64, 64, iptc=25),
}
FIELDS = RIGHTS | CAPTIONS


def read_texts(image: Any, tags: Mapping[int, Any], xmp: str) -> Texts:
    """Editors update XMP and often leave the older places as they were, so XMP comes first and the camera's last."""
    properties, iptc, texts = read_properties(xmp), _iptc(image), {}
    for name, field in FIELDS.items():
        older = (iptc.get((_IPTC_RECORD, field.iptc)), image.info.get(field.png), tags.get(field.exif or -1))
        places = (properties.get(name, []), *(map(as_text, _listed(value)) for value in older))
        if lines := next(filter(None, map(_lines, places)), None):
            texts[name] = lines if field.form in ("Seq", "Bag") else lines[:1]
    return texts


def within_limits(texts: Texts) -> Texts:
    return {
        name: tuple(line[: FIELDS[name].characters].rstrip() for line in lines[: FIELDS[name].most])
        for name, lines in texts.items()
    }


def as_text(value: object) -> str:
    """Pillow reads EXIF text as Latin-1, while most programs write UTF-8."""
    text = value.decode("latin-1") if isinstance(value, bytes) else value if isinstance(value, str) else ""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


def _iptc(image: Any) -> Mapping[Any, object]:
    with suppress(Exception):
        return IptcImagePlugin.getiptcinfo(image) or {}
    return {}


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _lines(values: Iterable[str]) -> tuple[str, ...]:
    """Each as one printable line. What follows a NUL is invisible in viewers, and is dropped."""
    lines = (" ".join(value.partition("\0")[0].split()) for value in values)
    shown = ("".join(each for each in line if each.isprintable() or each in _JOINERS).strip() for line in lines)
    return tuple(filter(None, shown))
