"""The formats, and what a file's name suggests. Light to import."""

from pathlib import PurePosixPath
from typing import Literal

from agefm_core.errors import NotAStillPhoto

Format = Literal["jpeg", "png", "webp", "tiff", "heic", "avif", "bmp", "gif"]

# The usual extension comes first.
SUFFIXES: dict[Format, tuple[str, ...]] = {
    "jpeg": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "png": (".png",),
    "webp": (".webp",),
    "tiff": (".tif", ".tiff"),
    "heic": (".heic", ".heif", ".hif"),
    "avif": (".avif",),
    "bmp": (".bmp",),
    "gif": (".gif",),
}
EXTENSIONS: dict[Format, str] = {format: suffixes[0] for format, suffixes in SUFFIXES.items()}
NOT_FOR_BROWSERS = ("tiff", "heic")
WITH_QUALITY = ("jpeg", "webp", "heic", "avif")
WITHOUT_METADATA = ("bmp", "gif")
# Among a copy's changes if its source has captions. Only such a photo is redone when `keep_captions` changes.
CAPTIONS_KEPT, CAPTIONS_REMOVED = "captions kept", "captions removed"

_VIDEO = "3g2 3gp asf avi flv insv lrv m2ts m4v mkv mod mov mp4 mpeg mpg mts mxf ogv qt vob webm wmv"
_RAW = "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"


def raw_file() -> NotAStillPhoto:
    return NotAStillPhoto("raw", "The file is a camera RAW file. Export it as JPEG or TIFF to protect it.")


def skip_reason_from_name(name: str) -> NotAStillPhoto | None:
    """Why a file need not be read at all, if its name says so."""
    extension = suffix(name).removeprefix(".")
    if extension in _VIDEO.split():
        return NotAStillPhoto("video", "The file is a video.")
    return raw_file() if extension in _RAW.split() else None


def format_from_name(name: str) -> Format | None:
    return next((format for format, suffixes in SUFFIXES.items() if suffix(name) in suffixes), None)


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()
