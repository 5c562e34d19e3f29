"""The few header fields that Pillow does not report, read from a file that it has already identified."""

import re
import struct

from PIL import Image
from PIL.ExifTags import Base as Tag

_HEAD = 2**20
_NCLX = re.compile(rb"\0\0\0\x13colrnclx\0(.)\0(.)\0(.)", re.DOTALL)
_PIXI = re.compile(rb"pixi\0\0\0\0[\1-\4](.)", re.DOTALL)
_CICP = re.compile(rb"\0\0\0\x04cICP(.)(.)", re.DOTALL)
_AV1_CODING = re.compile(rb"av1C\x81.(.)", re.DOTALL)
_AV1_SUBSAMPLED = 0b1000
_DEFAULT_CODES = ((2, 2), (1, 13))  # unspecified, and sRGB
_RGB_MATRIX = 0  # in place of YCbCr: what lossless HEIF and AVIF encoders choose


def bits_per_sample(image: Image.Image, data: bytes) -> int:
    match image.format:
        case "PNG":
            return data[24]
        case "TIFF":
            bits = image.getexif().get(Tag.BitsPerSample, 1)
            return max(bits) if isinstance(bits, tuple) else bits
        case "HEIF":
            return image.info["bit_depth"]
        case "AVIF" if found := _PIXI.search(data, 0, _HEAD):
            return ord(found[1])
    return 1 if image.mode == "1" else 8


def colour_codes(image: Image.Image, data: bytes) -> tuple[int, int] | None:
    if image.format != "PNG" and image.info.get("icc_profile"):
        return None  # any codes beside a profile may be those of a gain map
    codes = _codes(image, data)
    return (codes[0], codes[1]) if codes and codes[:2] not in _DEFAULT_CODES else None


def with_colour_codes(avif: bytes, codes: tuple[int, int]) -> bytes:
    """Pillow labels every AVIF that has no profile as sRGB."""
    return _NCLX.sub(lambda box: box[0][:12] + struct.pack(">HH", *codes) + box[0][16:], avif, count=1)


def has_full_chroma(image: Image.Image, data: bytes) -> bool:
    """Of a lossy HEIF, AVIF or WebP file; the last never has."""
    if image.format == "HEIF":
        return image.info.get("chroma") == 444
    codings = _AV1_CODING.findall(data, 0, _HEAD) if image.format == "AVIF" else []
    return any(not ord(flags) & _AV1_SUBSAMPLED for flags in codings)


def is_lossless(image: Image.Image, data: bytes) -> bool:
    match image.format:
        case "JPEG" | "MPO":
            return False
        case "HEIF" | "AVIF":
            return _codes(image, data)[2:] == (_RGB_MATRIX,)
        case "WEBP":
            at = 12
            while data[at : at + 4] not in (b"VP8 ", b"VP8L", b""):
                size = int.from_bytes(data[at + 4 : at + 8], "little")
                at += 8 + size + size % 2
            return data[at : at + 4] != b"VP8 "
    return True


def _codes(image: Image.Image, data: bytes) -> tuple[int, ...]:
    """Primaries, transfer and, outside PNG, the matrix."""
    if image.format == "HEIF" and (nclx := image.info.get("nclx_profile")):
        return nclx["color_primaries"], nclx["transfer_characteristics"], nclx["matrix_coefficients"]
    pattern = {"PNG": _CICP, "AVIF": _NCLX, "HEIF": _NCLX}.get(image.format or "")
    found = pattern.search(data, 0, _HEAD) if pattern else None
    return tuple(map(ord, found.groups())) if found else ()
