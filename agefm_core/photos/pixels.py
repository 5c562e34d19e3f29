"""From an opened file to upright arrays of colour and opacity, at the file's own depth."""

import io

import cv2
import numpy as np
import pillow_heif
from PIL import Image
from PIL.ExifTags import Base as Tag

from agefm_core.errors import PhotoError
from agefm_core.photos.bands import Samples, bands, by_bands, full_scale
from agefm_core.photos.origin import Origin
from agefm_core.photos.quiet import no_native_messages

# By EXIF orientation: the step along rows, the step along columns, and whether the two then swap.
_TURNS = {2: (1, -1, 0), 3: (-1, -1, 0), 4: (-1, 1, 0), 5: (1, 1, 1), 6: (-1, 1, 1), 7: (-1, -1, 1), 8: (1, -1, 1)}
_PILLOW_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_PNG_COLOUR_TYPE, _PNG_GREY_ALPHA = 25, 4
_WHITE_IS_ZERO = 0


def is_turned(orientation: int) -> bool:
    return orientation in _TURNS


def is_sideways(orientation: int) -> bool:
    return is_turned(orientation) and bool(_TURNS[orientation][2])


def colours_in(image: Image.Image, most: int) -> Samples:
    """The distinct RGBA colours, or none if there are more than `most`."""
    return np.array(sorted(colour for _, colour in image.convert("RGBA").getcolors(most) or []), np.uint8)


def read_pixels(image: Image.Image, data: bytes, orientation: int, origin: Origin) -> tuple[Samples, Samples | None]:
    """Read a loaded image. Notes in `origin` its palette and what could not be kept."""
    if image.mode in ("I", "F"):
        raise PhotoError("unsupported", "The photo has signed, 32-bit or floating-point samples. Save it with 16 bits.")
    samples = _deep_colour(image, data, orientation, origin) if origin.bits > 8 else None
    if samples is None:
        samples = _from_pillow(image, orientation, origin)
    if samples.shape[2] in (2, 4) and image.mode != "CMYK":
        return np.ascontiguousarray(samples[..., :-1]), samples[..., -1].copy()
    if (key := image.info.get("transparency")) is not None and origin.palette is None:
        origin.changes.append("transparent colour became an alpha channel")
        return samples, _opacity_from_key(samples, key, origin.bits)
    return samples, None


def _from_pillow(image: Image.Image, orientation: int, origin: Origin) -> Samples:
    mode = _plain_mode(image, origin)
    inverted = origin.format == "tiff" and image.getexif().get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO
    row_step, column_step, swap = _TURNS.get(orientation, (1, 1, 0))
    width, height = image.size[::-1] if swap else image.size

    def upright_band(rows: slice) -> Samples:
        backwards = (column_step if swap else row_step) < 0
        start, stop = (height - rows.stop, height - rows.start) if backwards else (rows.start, rows.stop)
        band = image.crop((start, 0, stop, width) if swap else (0, start, width, stop))
        if is_turned(orientation):
            band = band.transpose(_PILLOW_TURNS[orientation])
        if mode == "I;16":  # Pillow neither inverts nor scales these
            levels = np.asarray(band).astype(np.uint16) << (16 - origin.bits if origin.format == "tiff" else 0)
            return np.atleast_3d(~levels if inverted else levels)
        if origin.palette is not None:
            band = band.convert("RGBA")
        return np.atleast_3d(np.asarray(band if band.mode == mode else band.convert(mode)))

    return by_bands(height, width, upright_band)


def _plain_mode(image: Image.Image, origin: Origin) -> str:
    if image.mode.startswith("I;16"):
        return "I;16"
    if origin.bits > 8:
        origin.changes.append(f"{origin.bits} bits reduced to 8")
        origin.bits = 8
    if image.mode in ("P", "PA") or origin.format == "gif":
        origin.palette = palette = colours_in(image, 2**16)
        is_grey = (palette[:, :3] == palette[:, :1]).all()
        return ("L" if is_grey else "RGB") + ("A" if palette[:, 3].min() < 255 else "")
    if image.mode in ("LAB", "YCbCr"):
        origin.changes.append(f"{image.mode} converted to RGB")
    return {"1": "L", "La": "LA", "RGBa": "RGBA", "RGBX": "RGB", "LAB": "RGB", "YCbCr": "RGB"}.get(
        image.mode, image.mode
    )


def _deep_colour(image: Image.Image, data: bytes, orientation: int, origin: Origin) -> Samples | None:
    """Pillow keeps only 8 bits of colour. libheif supplies the rest, or OpenCV if it sees the same picture."""
    if image.mode not in ("RGB", "RGBA") or origin.format == "avif":
        return None
    if origin.format == "heic":
        image.close()
        return np.array(pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False))
    with no_native_messages():
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if deep is None or deep.dtype != np.uint16 or deep.ndim != 3 or deep.shape[1::-1] != image.size:
        return None
    channels = [2, 1, 0, 3][: len(image.mode)]
    for rows in bands(image.height, image.width):
        shallow = np.asarray(image.crop((0, rows.start, image.width, rows.stop)))
        if not np.array_equal(deep[rows][..., channels] // 256, shallow):
            return None
    image.close()
    if origin.format == "png" and data[_PNG_COLOUR_TYPE] == _PNG_GREY_ALPHA:
        channels = [0, 3]
    row_step, column_step, swap = _TURNS.get(orientation, (1, 1, 0))
    upright = deep[::row_step, ::column_step].swapaxes(0, swap)
    return by_bands(len(upright), upright.shape[1], lambda rows: upright[rows][..., channels])


def _opacity_from_key(colour: Samples, key: int | tuple[int, ...], bits: int) -> Samples:
    opaque = full_scale(colour)
    level = np.array(key) * (opaque // (2**bits - 1) if bits in (2, 4) else 1)  # Pillow scales the pixels only
    return by_bands(
        len(colour), colour.shape[1], lambda rows: (colour[rows] != level).any(axis=2).astype(colour.dtype) * opaque
    )
