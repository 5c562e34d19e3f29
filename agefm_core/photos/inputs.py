"""From whatever a Python caller holds to the bytes of a file, since a photo is protected and checked as a file."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from agefm_core.errors import UsageError
from agefm_core.photos import limits
from agefm_core.photos.decode import decode_image
from agefm_core.photos.encode import encode
from agefm_core.photos.formats import CAPTIONS_KEPT, skip_reason_from_name
from agefm_core.photos.photo import Photo

PhotoInput = bytes | bytearray | memoryview | str | os.PathLike[str] | IO[bytes] | Image.Image | NDArray[Any]

_CHUNK = 2**24


@dataclass(frozen=True)
class InputFile:
    data: bytes
    name: str = "photo"
    changes: tuple[str, ...] = ()  # what making a file of it has changed


def as_file(photo: PhotoInput) -> InputFile:
    """Raises PhotoError for a bad photo, UsageError for what is none, and OSError for a file that cannot be read."""
    if isinstance(photo, bytes | bytearray | memoryview):
        limits.check_file_size(memoryview(photo).nbytes)
        return InputFile(bytes(photo))
    if isinstance(photo, str | os.PathLike):
        with Path(photo).open("rb") as file:
            return _read(file)
    if isinstance(photo, Image.Image):
        return _written(decode_image(photo))
    if isinstance(photo, np.ndarray):
        return _written(_from_array(photo))
    if hasattr(photo, "read"):
        return _read(photo)
    kinds = "a path, bytes, a binary file object, a Pillow image or a NumPy array"
    raise UsageError(f"A photo must be {kinds}, not {type(photo).__name__}.")


def _read(file: IO[bytes]) -> InputFile:
    if getattr(file, "closed", False) or isinstance(file.read(0), str):
        raise UsageError('The photo\'s file must be open in binary mode, as with open(path, "rb").')
    name = Path(path).name if isinstance(path := getattr(file, "name", None), str) else InputFile.name
    if reason := skip_reason_from_name(name):
        raise reason
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0, os.SEEK_END)
        limits.check_file_size(file.tell())
        file.seek(0)
    content = io.BytesIO()
    while chunk := file.read(_CHUNK):  # a stream tells no size, and may never end
        content.write(chunk)
        limits.check_file_size(content.tell())
    return InputFile(content.getvalue(), name)


def _from_array(array: NDArray[Any]) -> Photo:
    if array.dtype not in (np.uint8, np.uint16):
        raise UsageError(f"A photo's array must hold uint8 or uint16, not {array.dtype}, whose range is not known.")
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise UsageError(f"A photo's array must be height x width, with up to 4 channels last, not {array.shape}.")
    limits.check_pixel_count(array.shape[1], array.shape[0])
    samples = np.atleast_3d(array)
    colour, opacity = (samples[..., :-1], samples[..., -1]) if samples.shape[2] in (2, 4) else (samples, None)
    return Photo(colour, opacity)


def _written(photo: Photo) -> InputFile:
    """Without loss: pixels in memory have no format to keep."""
    photo.format = "tiff" if photo.is_cmyk else "png"
    encoded = encode(photo, keep_captions=True)  # the settings decide on them later
    return InputFile(encoded.data, changes=tuple(change for change in encoded.changes if change != CAPTIONS_KEPT))
