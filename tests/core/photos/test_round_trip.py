import io
from typing import get_args

import numpy as np
import pytest
from PIL import Image

from agefm_core.errors import PhotoError
from agefm_core.options import OutputFormat
from agefm_core.photos import bands
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.photos.formats import EXTENSIONS
from agefm_core.photos.photo import Photo
from agefm_core.samples import PORTRAITS
from tests.core.photos import files
from tests.core.photos.files import KINDS, LEFT, LOSSLESS, LOSSY, SIDE, TOP, distance, file_of, portrait, saved

FACE = np.s_[TOP : TOP + SIDE, LEFT : LEFT + SIDE]
BELOW_FACE = np.s_[TOP + SIDE + 16 :]
# What a camera stores, given what it shows.
STORED = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_90"}
STORED |= {7: "TRANSVERSE", 8: "ROTATE_270"}


@pytest.fixture(autouse=True)
def several_bands(monkeypatch):
    monkeypatch.setattr(bands, "_BAND_PIXELS", 3000)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_shows_the_portrait(kind):
    photo, grey = decode(file_of(kind)), "grey" in kind or "1-bit" in kind
    expected = portrait().convert("1" if "1-bit" in kind else "L" if grey else "RGB").convert("RGB")
    assert (photo.format, photo.width, photo.height) == (kind.split()[0], files.WIDTH, files.HEIGHT)
    assert distance(photo.rgb, expected) < 6
    assert (photo.is_grey, photo.is_cmyk, photo.alpha is not None) == (grey, "cmyk" in kind, "alpha" in kind)
    assert not photo.already_protected


@pytest.mark.parametrize("name", PORTRAITS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_subtle_change_survives_and_the_rest_stays(kind, name):
    source, photo = decode(file_of(kind, name)), decode(file_of(kind, name))
    photo.add(TOP, LEFT, files.subtle_change())
    encoded = encode(photo)
    copy = decode(encoded.data)

    assert copy.format == encoded.format == source.format
    assert (copy.colour.shape, copy.colour.dtype) == (source.colour.shape, source.colour.dtype)
    assert copy.already_protected
    wanted, got = (image.rgb[FACE].astype(float) - source.rgb[FACE] for image in (photo, copy))
    assert (wanted * got).sum() / (wanted**2).sum() > (0.55 if kind in files.DITHERED else 0.85)
    if kind in LOSSLESS:
        assert np.array_equal(copy.colour, photo.colour)
    assert distance(copy.rgb[BELOW_FACE], source.rgb[BELOW_FACE]) <= (2.5 if kind in LOSSY else 0)
    if "alpha" in kind:
        assert distance(copy.opacity, source.opacity) <= (0.005 * source.white if kind.startswith("heic") else 0)


@pytest.mark.parametrize("kind", LOSSLESS | files.DITHERED)
def test_an_untouched_lossless_photo_keeps_its_pixels_and_gets_no_mark(kind):
    photo = decode(file_of(kind))
    encoded = encode(photo)
    copy = decode(encoded.data)
    assert np.array_equal(copy.colour, photo.colour)
    assert np.array_equal(copy.opacity, photo.opacity)
    assert not copy.already_protected
    modes = [Image.open(io.BytesIO(data)).mode.removesuffix("B") for data in (file_of(kind), encoded.data)]
    assert modes[0] == modes[1] or "palette replaced by full colour" in encoded.changes or kind == "gif grey"


@pytest.mark.parametrize("kind", ["png 16-bit", "tiff 16-bit"])
def test_all_16_bits_are_read(kind):
    assert np.array_equal(decode(file_of(kind)).colour, files.deep(portrait()))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "deep png", "deep tiff", "lzw tiff"])
def test_orientation_is_baked_in(kind, orientation):
    stored = portrait().transpose(Image.Transpose[STORED[orientation]]) if orientation > 1 else portrait()
    exif = Image.Exif()
    exif[274] = orientation
    if kind == "deep png":
        data = files.deep_png(stored, files.chunk(b"eXIf", exif.tobytes()[6:]))
    elif kind == "deep tiff":
        data = files.tiff(files.deep(stored), photometric="rgb", extratags=[(274, "H", 1, orientation, True)])
    elif kind == "lzw tiff":
        data = saved(stored, "TIFF", exif=exif.tobytes(), compression="tiff_lzw")
    else:
        data = saved(stored, kind, exif=exif.tobytes(), **({} if kind == "TIFF" else {"quality": 85, "speed": 10}))
    photo = decode(data)
    encoded = encode(photo)
    assert distance(photo.rgb, portrait()) < 6
    assert (photo.colour.dtype == np.uint16) == kind.startswith("deep")
    assert distance(decode(encoded.data).rgb, photo.rgb) < 3.5
    assert Image.open(io.BytesIO(encoded.data)).getexif().get(274, 1) == 1
    assert ("orientation applied to the pixels" in encoded.changes) == (orientation > 1)


@pytest.mark.parametrize("format", get_args(OutputFormat))
@pytest.mark.parametrize(
    "kind", ["jpeg", "jpeg cmyk", "png grey alpha", "png 16-bit grey alpha", "png 1-bit", "heic 10-bit", "gif alpha"]
)
def test_conversion_keeps_the_picture_or_says_what_it_lost(kind, format):
    photo = decode(file_of(kind))
    before = photo.colour.copy()
    encoded = encode(photo, format)
    copy, changes = decode(encoded.data), "; ".join(encoded.changes)

    assert copy.format == format
    assert encode(photo, format) == encoded
    assert np.array_equal(photo.colour, before)
    assert ("converted from" in changes) == (format != photo.format)
    assert ("reduced to 8" in changes) == (copy.colour.itemsize < photo.colour.itemsize)
    expected = photo.rgb
    if photo.alpha is not None and format == "jpeg":
        expected = 255 - (255 - photo.rgb) * (photo.alpha[..., None] / 255)
        assert "transparency flattened on white" in changes
    elif photo.alpha is not None:
        assert distance(copy.alpha, photo.alpha) < 1
    assert distance(copy.rgb, expected) < 4


@pytest.mark.parametrize("format", get_args(OutputFormat))
@pytest.mark.parametrize("shape", [(1, 1), (1, 333), (333, 1)])
def test_strips_one_pixel_wide(shape, format):
    photo = decode(saved(Image.new("RGB", shape, (200, 120, 40)), "JPEG"))
    assert distance(decode(encode(photo, format).data).rgb, photo.rgb) < 3


@pytest.mark.parametrize("source", ["JPEG", "PNG"])
def test_a_tiled_heic_of_odd_size(source):
    photo = decode(saved(portrait().resize((2049, 65)), source))
    assert distance(decode(encode(photo, "heic").data).rgb, photo.rgb) <= (2 if source == "JPEG" else 0)


@pytest.mark.parametrize(("format", "width"), [("webp", 16384), ("jpeg", 65501), ("avif", 32769), ("heic", 32769)])
def test_a_format_that_cannot_hold_the_photo(format, width):
    with pytest.raises(PhotoError, match=f"at most {width - 1} pixels") as refusal:
        encode(Photo(np.zeros((1, width, 3), np.uint8)), format)
    assert refusal.value.cause == "unwritable"


@pytest.mark.parametrize("kind", ["jpeg", "gif", "bmp", "tiff"])
def test_the_mark_outlives_a_second_copy(kind):
    photo = decode(file_of(kind))
    photo.fill(TOP, LEFT, np.ones((4, 4), bool))
    assert decode(encode(decode(encode(photo).data)).data).already_protected


def test_every_output_format_has_an_extension():
    assert set(EXTENSIONS) == {*get_args(OutputFormat), "bmp", "gif"}
