import io

import numpy as np
import pytest
from PIL import Image

from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode, encode_copy
from agefm_core.photos.photo import Photo
from agefm_core.photos.resize import enlarged, reduced
from agefm_core.photos.xmp import packet
from tests.core.photos.files import HEIGHT, KINDS, WIDTH, distance, file_of, portrait, saved


def copy_of(data, **options):
    return encode_copy(decode(data), Options(**options))


def on_grey(photo):
    alpha = 255 if photo.alpha is None else photo.alpha[..., None]
    return np.rint(128 + (photo.rgb - 128.0) * alpha / 255).astype(np.uint8)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_file_is_reduced_to_what_pillow_shows(kind):
    source, copy = decode(file_of(kind)), copy_of(file_of(kind), max_side=64)
    small = decode(copy.data)
    assert (small.format, small.width, small.height) == (source.format, 55, 64)
    assert "reduced to 55 x 64 pixels" in copy.changes
    expected = Image.fromarray(on_grey(source)).resize((55 * 8, 64 * 8), Image.Resampling.NEAREST).reduce(8)
    assert distance(on_grey(small), expected) < 5
    assert enlarged(small, (HEIGHT, WIDTH)).rgb.shape == source.rgb.shape


def test_a_photo_within_the_limit_gets_the_same_bytes():
    assert copy_of(file_of("jpeg"), max_side=HEIGHT) == encode(decode(file_of("jpeg")))


def test_a_spot_comes_back_to_its_place_and_a_copy_of_another_shape_does_not_come_back():
    pixels = np.zeros((301, 1003, 3), np.uint8)
    pixels[240:280, 900:940] = 255
    back = enlarged(reduced(Photo(pixels), 170), (301, 1003)).rgb[..., 0]
    assert np.argwhere(back > 127).mean(0) == pytest.approx((259.5, 919.5), abs=0.5)
    assert enlarged(Photo(pixels[:100, :170]), (301, 1003)).width == 170


def test_hidden_colours_do_not_bleed_into_an_outline():
    colour, opacity = np.zeros((128, 128, 3), np.uint8), np.full((128, 128), 255, np.uint8)
    colour[:, ::2], opacity[:, ::2] = 255, 0
    small = reduced(Photo(colour, opacity), 64)
    assert (small.colour.max(), np.unique(small.opacity).tolist()) == (0, [128])


def test_a_panoramas_sizes_follow_its_pixels():
    tags = {"ProjectionType": "equirectangular", "FullPanoWidthPixels": "512", "CroppedAreaImageWidthPixels": "256"}
    xmp = packet({f"GPano:{tag}": ("text", [value]) for tag, value in (tags | {"PosePitchDegrees": "8"}).items()})
    copy = copy_of(saved(portrait().resize((256, 128)), "JPEG", xmp=xmp), max_side=64)
    assert [number for _, number in decode(copy.data).metadata.panorama.numbers] == [128, 64, 8]


def test_a_reduced_jpeg_keeps_to_the_size_limit():
    source = saved(portrait(), "JPEG", quality=20)
    assert len(copy_of(source, max_side=HEIGHT - 1).data) <= 1.5 * len(source)


@pytest.mark.parametrize("kind", ["jpeg", "jpeg cmyk", "webp", "webp lossless", "heic", "heic lossless", "avif"])
def test_a_lower_quality_gives_a_smaller_and_less_exact_file(kind):
    low, high = (copy_of(file_of(kind), quality=quality).data for quality in (30, 80))
    original = decode(file_of(kind)).rgb
    assert len(low) < len(high)
    assert distance(decode(high).rgb, original) < distance(decode(low).rgb, original) < 15


def test_a_jpegs_quality_is_the_usual_scale_and_a_png_has_none():
    copy, usual = copy_of(file_of("png"), format="jpeg", quality=70).data, saved(portrait(), "JPEG", quality=70)
    assert Image.open(io.BytesIO(copy)).quantization == Image.open(io.BytesIO(usual)).quantization
    assert copy_of(file_of("png"), quality=70) == copy_of(file_of("png"))


@pytest.mark.parametrize("kind", ["jpeg", "jpeg cmyk", "png 16-bit", "webp", "avif", "gif", "bmp"])
def test_web_leaves_what_browsers_show(kind):
    assert copy_of(file_of(kind), format="web") == copy_of(file_of(kind))


@pytest.mark.parametrize(
    ("kind", "format", "mode"),
    [
        ("heic", "JPEG", "RGB"),
        ("tiff cmyk", "JPEG", "RGB"),
        ("tiff 16-bit big-endian grey", "JPEG", "L"),
        ("tiff lzw alpha", "PNG", "RGBA"),
        ("heic alpha", "PNG", "RGBA"),
    ],
)
def test_web_converts_the_rest(kind, format, mode):
    image = Image.open(io.BytesIO(copy_of(file_of(kind), format="web").data))
    assert (image.format, image.mode) == (format, mode)
