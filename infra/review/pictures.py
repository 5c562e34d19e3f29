"""A photo's original and its copy, in a form that every browser shows as agefm saw it."""

import io
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image

from agefm.infra.dest import layout
from agefm.infra.dest.destination import Destination
from agefm.infra.dest.verified import verified_bytes
from agefm.infra.source.listing import Source
from agefm.infra.storage import names
from agefm.infra.storage.base import Storage
from agefm_core.errors import PhotoError, UsageError
from agefm_core.photos.decode import decode
from agefm_core.results import Row

_WHY = {
    "source_gone": "The original is missing from {}.",
    "source_changed": "The original in {} has changed since agefm read it. Run agefm protect again.",
    "output_gone": "The copy is not in {}.",
    "output_changed": "The copy in {} is not the file that was checked.",
}


class Picture(NamedTuple):
    data: bytes
    media_type: str


def source_of(dest: Destination) -> Storage:
    if not (address := dest.last_source):
        raise UsageError(f"{dest.uri} does not record where its originals are: run `agefm protect` on it again.")
    try:
        return Source(address).storage
    except UsageError:
        raise UsageError(
            f"The originals are missing: {names.escape(address)} does not exist. "
            "Connect that disk, or run `agefm protect NEW_PLACE DEST --moved`."
        ) from None


def original(dest: Destination, photo: Row) -> Picture:
    if not photo["source_sha256"]:
        raise UsageError("agefm could not read the original.")
    return _picture(source_of(dest), names.unescape(photo["path"]), photo["source_sha256"], "source")


def copy(dest: Destination, photo: Row) -> Picture:
    if not (output := layout.output_of(photo["output_path"], photo["weak_path"])):
        raise UsageError("There is no copy.")
    return _picture(dest.storage, output, photo["output_sha256"], "output")


def _picture(storage: Storage, name: str, sha256: str, side: str) -> Picture:
    if not names.is_safe(name):
        raise UsageError("This path leads outside its folder.")
    try:
        data = verified_bytes(storage, name, sha256, side)
        return _as_it_is(data) or _converted(data, name)
    except PhotoError as error:
        why = _WHY[error.cause].format(storage.uri) if error.cause in _WHY else error.message
        raise UsageError(why) from None


def _as_it_is(data: bytes) -> Picture | None:
    """Not where a browser might turn it otherwise than agefm did, or hide a face behind transparency."""
    with suppress(Exception), Image.open(io.BytesIO(data), formats=["JPEG"]) as image:  # `decode` names the fault
        if image.mode in ("RGB", "L") and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return Picture(data, "image/jpeg")
    return None


def _converted(data: bytes, name: str) -> Picture:
    photo, buffer = decode(data, name), io.BytesIO()
    profile = photo.metadata.icc if photo.colour.shape[2] == 3 else None
    Image.fromarray(photo.rgb).save(buffer, "JPEG", quality=97, subsampling=0, icc_profile=profile)
    return Picture(buffer.getvalue(), "image/jpeg")
