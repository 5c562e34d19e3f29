"""The tags without which a viewer shows a photo wrongly: its colour space and its projection."""

import io
from typing import get_args

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from agefm_core.options import OutputFormat
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from tests.core.photos import leaks
from tests.core.photos.files import portrait, saved

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
SECRET = "JaneSecret"
SPHERE = {
    "ProjectionType": "equirectangular",
    "FullPanoWidthPixels": 101,
    "FullPanoHeightPixels": 118,
    "CroppedAreaImageWidthPixels": 101,
    "CroppedAreaLeftPixels": 0,
    "PosePitchDegrees": -2.5,
}


def camera_jpeg(space, index, image=None, **options):
    exif = Image.Exif()
    exif[IFD.Exif] = {Tag.ColorSpace: space} | ({IFD.Interop: {Tag.InteropIndex: index}} if index else {})
    return saved(image or portrait(), "JPEG", exif=exif, **options)


@pytest.mark.parametrize("format", get_args(OutputFormat))
def test_adobe_rgb_marked_by_exif_alone_keeps_its_colours(format):
    encoded = encode(decode(camera_jpeg(0xFFFF, "R03")), format)
    profile = Image.open(io.BytesIO(encoded.data)).info["icc_profile"]
    shown = ImageCms.profileToProfile(portrait(), io.BytesIO(profile), SRGB)
    linear = (np.asarray(portrait()) / 255) ** 2.2 @ np.array([[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]]).T
    linear = linear.clip(0, 1)
    expected = 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    assert np.abs(shown - expected).max() < 2 and np.abs(portrait() - expected).max() > 10
    assert decode(encoded.data).metadata.icc == profile
    assert "Adobe RGB written as a colour profile" in encoded.changes


@pytest.mark.parametrize(
    ("space", "index", "is_adobe"), [(2, None, True), (0xFFFF, "R98", False), (0xFFFF, None, False), (1, "R03", False)]
)
def test_which_tags_mean_adobe_rgb(space, index, is_adobe):
    assert bool(decode(camera_jpeg(space, index)).metadata.icc) == is_adobe


def test_a_profile_or_grey_pixels_overrule_the_exif():
    assert decode(camera_jpeg(0xFFFF, "R03", icc_profile=(profile := SRGB.tobytes()))).metadata.icc == profile
    assert decode(camera_jpeg(0xFFFF, "R03", portrait().convert("L"))).metadata.icc is None


def panorama(tags, prefix="GPano", as_elements=False):
    attributes = "" if as_elements else " ".join(f'{prefix}:{name}="{value}"' for name, value in tags.items())
    elements = "".join(f"<{prefix}:{name}>{value}</{prefix}:{name}>" for name, value in tags.items() if as_elements)
    start = f"<rdf:Description xmlns:{prefix}='http://ns.google.com/photos/1.0/panorama/' {attributes}>"
    xmp = f"{start}{elements}<dc:creator>{SECRET}</dc:creator></rdf:Description>"
    return decode(saved(portrait(), "JPEG", xmp=xmp.encode()))


@pytest.mark.parametrize("format", get_args(OutputFormat))
def test_a_panorama_keeps_its_projection_and_no_other_xmp(format, tmp_path):
    private = {"StitchingSoftware": SECRET, "PoseRollDegrees": SECRET, "PoseHeadingDegrees": 100}
    photo = panorama(SPHERE | private | {"InitialViewHeadingDegrees": 90})
    (tmp_path / "copy").write_bytes(data := encode(photo, format).data)
    assert SECRET.encode() not in data
    assert decode(data).metadata.panorama == photo.metadata.panorama
    expected = SPHERE | {"UsePanoramaViewer": True, "InitialViewHeadingDegrees": 350}
    found = leaks.unexpected_tags(leaks.read_with_exiftool(tmp_path)[0])
    assert found == {f"XMP-GPano:{name}": value for name, value in expected.items()}


def test_any_spelling_of_the_xmp_is_read():
    assert dict(panorama(SPHERE).metadata.panorama.numbers)["PosePitchDegrees"] == -2.5
    assert panorama(SPHERE, "ns1", as_elements=True).metadata == panorama(SPHERE).metadata


@pytest.mark.parametrize(
    ("tags", "wraps"),
    [
        (SPHERE, True),
        ({"ProjectionType": "equirectangular"}, True),
        (SPHERE | {"FullPanoWidthPixels": 400}, False),
        (SPHERE | {"ProjectionType": SECRET}, False),
        ({}, False),
    ],
)
def test_only_a_full_circle_wraps_around(tags, wraps):
    assert panorama(tags).metadata.wraps_around == wraps
