"""The sample portraits written into every kind of file, by other code than the product's."""

import io
import struct
import zlib
from functools import cache

import cv2
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from agefm_core.samples import sample_path

pillow_heif.register_heif_opener()

WIDTH, HEIGHT = 101, 118  # neither square nor made of whole JPEG blocks
TOP, LEFT, SIDE = 20, 30, 48


@cache
def _pixels(name):
    with Image.open(sample_path(name)) as image:
        return np.asarray(image.convert("RGB").resize((WIDTH, HEIGHT)))


def portrait(name="hopper"):
    return Image.fromarray(_pixels(name))


def opacity():
    """A ramp, with the face under fully transparent pixels."""
    alpha = np.tile(np.linspace(1, 255, WIDTH).astype(np.uint8), (HEIGHT, 1))
    alpha[TOP : TOP + SIDE, LEFT : LEFT + SIDE] = 0
    return alpha


def with_alpha(image):
    image = image.copy()
    image.putalpha(Image.fromarray(opacity()))
    return image


def subtle_change():
    field = np.random.default_rng(0).normal(0, 4, (12, 12)).astype(np.float32)
    return cv2.resize(field, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)[..., None].repeat(3, axis=2)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def deep(image):
    """16 bits, with a low byte that an 8-bit path would lose."""
    high = np.asarray(image).astype(np.uint16) << 8
    return high | np.random.default_rng(1).integers(0, 256, high.shape, np.uint16)


def chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def png(width, height, bits, colour_type, lines, extra=b""):
    header = chunk(b"IHDR", struct.pack(">IIBB3x", width, height, bits, colour_type))
    return b"\x89PNG\r\n\x1a\n" + header + extra + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")


def deep_png(image, extra=b""):
    lines = b"".join(b"\0" + row.astype(">u2").tobytes() for row in deep(image))
    return png(*image.size, 16, {"L": 0, "RGB": 2, "LA": 4, "RGBA": 6}[image.mode], lines, extra)


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, metadata=None, **options)
    return file.getvalue()


def deep_heic(image, bits):
    file = io.BytesIO()
    pillow_heif.encode(f"{image.mode};{bits}", image.size, (deep(image) >> (16 - bits)).tobytes(), file, quality=70)
    return file.getvalue()


def _with_hole(image):
    indexed = image.quantize(255)
    indexed.putpalette([*indexed.getpalette()[: 255 * 3], 0, 0, 0])
    indexed.paste(255, (0, 0, 8, 8))
    return indexed


LOSSLESS = {
    "png": lambda image: saved(image, "PNG"),
    "png grey": lambda image: saved(image.convert("L"), "PNG"),
    "png alpha": lambda image: saved(with_alpha(image), "PNG"),
    "png grey alpha": lambda image: saved(with_alpha(image.convert("L")), "PNG"),
    "png palette": lambda image: saved(image.quantize(256), "PNG"),
    "png palette alpha": lambda image: saved(_with_hole(image), "PNG", transparency=255),
    "png 1-bit": lambda image: saved(image.convert("1"), "PNG"),
    "png 16-bit": deep_png,
    "png 16-bit grey": lambda image: deep_png(image.convert("L")),
    "png 16-bit alpha": lambda image: deep_png(with_alpha(image)),
    "png 16-bit grey alpha": lambda image: deep_png(with_alpha(image.convert("L"))),
    "webp lossless": lambda image: saved(image, "WEBP", lossless=True),
    "webp lossless alpha": lambda image: saved(with_alpha(image), "WEBP", lossless=True, exact=True),
    "tiff": lambda image: saved(image, "TIFF"),
    "tiff lzw alpha": lambda image: saved(with_alpha(image), "TIFF", compression="tiff_lzw"),
    "tiff grey alpha": lambda image: saved(with_alpha(image.convert("L")), "TIFF"),
    "tiff cmyk": lambda image: saved(image.convert("CMYK"), "TIFF"),
    "tiff palette": lambda image: saved(image.quantize(256), "TIFF"),
    "tiff jpeg": lambda image: saved(image, "TIFF", compression="jpeg", quality=90),
    "tiff 1-bit": lambda image: saved(image.convert("1"), "TIFF", compression="group4"),
    "tiff 16-bit": lambda image: tiff(deep(image), photometric="rgb"),
    "tiff 16-bit big-endian grey": lambda image: tiff(deep(image.convert("L")), byteorder=">"),
    "tiff 16-bit inverted grey": lambda image: tiff(~deep(image.convert("L")), photometric="miniswhite"),
    "tiff 16-bit alpha": lambda image: tiff(deep(with_alpha(image)), photometric="rgb", extrasamples=["unassalpha"]),
    "heic lossless": lambda image: saved(image, "HEIF", quality=-1, chroma=444, matrix_coefficients=0),
    "bmp": lambda image: saved(image, "BMP"),
    "bmp palette": lambda image: saved(image.quantize(256), "BMP"),
    "bmp 1-bit": lambda image: saved(image.convert("1"), "BMP"),
    "bmp alpha": lambda image: cv2.imencode(".bmp", np.asarray(with_alpha(image))[..., [2, 1, 0, 3]])[1].tobytes(),
    "gif grey": lambda image: saved(image.convert("L"), "GIF"),
}
DITHERED = {
    "gif": lambda image: saved(image.quantize(256), "GIF"),
    "gif few colours": lambda image: saved(image.quantize(64), "GIF"),
    "gif alpha": lambda image: saved(_with_hole(image), "GIF", transparency=255),
}
LOSSY = {
    "jpeg": lambda image: saved(image, "JPEG", quality=85),
    "jpeg 4:2:2": lambda image: saved(image, "JPEG", quality=85, subsampling="4:2:2"),
    "jpeg 4:4:4": lambda image: saved(image, "JPEG", quality=85, subsampling="4:4:4"),
    "jpeg progressive": lambda image: saved(image, "JPEG", quality=85, progressive=True),
    "jpeg grey": lambda image: saved(image.convert("L"), "JPEG", quality=85),
    "jpeg cmyk": lambda image: saved(image.convert("CMYK"), "JPEG", quality=85),
    "jpeg mpo": lambda image: saved(image, "MPO", quality=85, save_all=True, append_images=[image.rotate(180)]),
    "webp": lambda image: saved(image, "WEBP", quality=90),
    "webp alpha": lambda image: saved(with_alpha(image), "WEBP", quality=90, exact=True),
    "heic": lambda image: saved(image, "HEIF", quality=70),
    "heic grey": lambda image: saved(image.convert("L"), "HEIF", quality=70),
    "heic alpha": lambda image: saved(with_alpha(image), "HEIF", quality=70),
    "heic 10-bit": lambda image: deep_heic(image, 10),
    "heic 12-bit alpha": lambda image: deep_heic(with_alpha(image), 12),
    "avif": lambda image: saved(image, "AVIF", quality=85, speed=10),
    "avif alpha": lambda image: saved(with_alpha(image), "AVIF", quality=85, speed=10),
}
KINDS = LOSSLESS | DITHERED | LOSSY


@cache
def file_of(kind, name="hopper"):
    return KINDS[kind](portrait(name))


def distance(first, second):
    return np.abs(np.asarray(first, np.float32) - np.asarray(second, np.float32)).mean()
