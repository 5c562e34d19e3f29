"""Reads the two files of a manifest row, and only if they are the ones that the row describes."""

import hashlib

from agefm.infra.dest import layout
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm_core.arrays import Pixels
from agefm_core.errors import PhotoError
from agefm_core.photos.decode import decode
from agefm_core.photos.limits import MAX_PIXELS
from agefm_core.photos.photo import Photo
from agefm_core.photos.resize import enlarged
from agefm_core.results import Row


def original_pixels(source: Storage, row: Row) -> Pixels:
    """Raises a PhotoError whose cause is source_gone, source_changed or unreadable."""
    return _photo(source, names.unescape(row["path"]), row["source_sha256"], "source").rgb


def published_pixels(dest: Storage, row: Row) -> Pixels:
    """At the original's size, so that the row's boxes fit a smaller copy too.

    Raises a PhotoError whose cause is output_gone, output_changed or unreadable.
    """
    copy = _photo(dest, layout.PHOTOS + row["output_path"], row["output_sha256"], "output")
    shape = row["height"] or copy.height, row["width"] or copy.width
    if min(shape) < 1 or shape[0] * shape[1] > MAX_PIXELS:
        raise PhotoError("unreadable", f"The manifest gives {row['output_path']} a size that no photo has.")
    return enlarged(copy, shape).rgb


def verified_bytes(storage: Storage, path: str, sha256: str, side: str) -> bytes:
    """`side` begins the cause of its errors."""
    try:
        data = storage.read(path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise PhotoError(f"{side}_gone", f"{path} has gone.") from None
    except PermissionError:
        raise PhotoError("unreadable", f"{path} may not be read.") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise PhotoError(f"{side}_changed", f"{path} has changed.")
    return data


def _photo(storage: Storage, path: str, sha256: str, side: str) -> Photo:
    data = verified_bytes(storage, path, sha256, side)
    try:
        return decode(data, path)
    except PhotoError as error:
        raise PhotoError("unreadable", error.message) from error
