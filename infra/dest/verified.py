"""Reads the two files of a manifest row, and only if they are the ones that the row describes."""

import hashlib

from agefm.infra.dest import layout
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm_core.arrays import Pixels
from agefm_core.errors import PhotoError
from agefm_core.photos.decode import decode
from agefm_core.results import Row


def original_pixels(source: Storage, row: Row) -> Pixels:
    """Raises a PhotoError whose cause is source_gone, source_changed or unreadable."""
    return _pixels(source, names.unescape(row["path"]), row["source_sha256"], "source")


def published_pixels(dest: Storage, row: Row) -> Pixels:
    """Raises a PhotoError whose cause is output_gone, output_changed or unreadable."""
    return _pixels(dest, layout.PHOTOS + row["output_path"], row["output_sha256"], "output")


def _pixels(storage: Storage, path: str, sha256: str, side: str) -> Pixels:
    try:
        data = storage.read(path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise PhotoError(f"{side}_gone", f"{path} has gone.") from None
    except PermissionError:
        raise PhotoError("unreadable", f"{path} may not be read.") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise PhotoError(f"{side}_changed", f"{path} has changed.")
    try:
        return decode(data, path).rgb
    except PhotoError as error:
        raise PhotoError("unreadable", error.message) from error
