import io
import struct
from typing import get_args

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from agefm_core.options import OutputFormat
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.photos.icc import rebuild_profile
from tests.core.photos import leaks
from tests.core.photos.files import chunk, deep_png, file_of, portrait, saved, subtle_change

SECRET = "Jane Secret"
DATE, NOTICE = "2004:07:15 10:20:30", "© 2004 Åsa's archive"
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
FACE = file_of("jpeg", "astronaut")
XMP = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><mwg-rs:Name>{SECRET}</mwg-rs:Name></x:xmpmeta>'.encode()


def private_exif():
    exif = Image.Exif()
    exif.update({Tag.ImageDescription: SECRET, Tag.Software: SECRET, Tag.Copyright: f"{NOTICE}\0{SECRET}".encode()})
    exif[IFD.Exif] = {Tag.DateTimeOriginal: DATE + SECRET, Tag.BodySerialNumber: SECRET, Tag.MakerNote: FACE}
    exif[IFD.GPSInfo] = {1: "N", 2: (51.0, 30.0, 1.0), 18: SECRET}
    return exif.tobytes()


def private_files():
    """Each has names, a place and a second face in every spot that its format offers."""
    options = {"exif": private_exif(), "icc_profile": SRGB + FACE, "xmp": XMP, "comment": SECRET, "speed": 10}
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", SECRET)
    text.add(b"prVt", FACE)
    more = {"save_all": True, "append_images": [portrait("astronaut")]}
    extras = {
        "JPEG": {},
        "MPO": more,
        "PNG": {"pnginfo": text},
        "WEBP": {},
        "TIFF": {},
        "AVIF": {},
        "GIF": {},
        "BMP": {},
    }
    extras["HEIF"] = more | {"thumbnails": [64]}
    made = {format: saved(portrait(), format, **options, **extra) for format, extra in extras.items()}
    made["deep"] = deep_png(portrait(), made["PNG"][33 : made["PNG"].index(b"IDAT") - 4])
    made["TIFF"] = made["TIFF"].replace(b"?? 2004 ??", "© 2004 Å".encode())  # Pillow's TIFF writer knows only ASCII
    video = struct.pack(">I4s", 8 + len(FACE) + len(SECRET), b"mpvd") + FACE + SECRET.encode()
    return {name: data + video for name, data in made.items()}


@pytest.fixture(scope="module")
def outputs():
    sources, made = private_files(), {}
    for name, data in sources.items():
        photo = decode(data)
        made[f"{name}-faceless"] = encode(photo)
        photo.add(0, 0, subtle_change())
        made[f"{name}-changed"] = encode(photo)
    return made | {f"to-{format}": encode(decode(sources["MPO"]), format) for format in get_args(OutputFormat)}


def test_the_bytes_hold_no_secret_and_no_second_image(outputs):
    assert all(SECRET.encode() in data and leaks.EMBEDDED.search(data, 8) for data in private_files().values())
    for name, output in outputs.items():
        assert SECRET.encode() not in output.data, name
        leaks.assert_one_image_and_nothing_after(output.data, output.format)
        image = Image.open(io.BytesIO(output.data))
        assert getattr(image, "n_frames", 1) == 1
        if output.format not in ("gif", "bmp"):
            assert image.info["icc_profile"] == SRGB, name
            assert {"metadata removed", "private data removed from the colour profile"} <= set(output.changes)


def test_exiftool_finds_the_allowed_items_and_no_others(outputs, tmp_path):
    for name, output in outputs.items():
        (tmp_path / name).write_bytes(output.data)
    reports = leaks.read_with_exiftool(tmp_path)
    assert len(reports) == len(outputs)
    for report in reports:
        assert leaks.unexpected_tags(report) == {}, report["SourceFile"]
        if report["File:FileType"] not in ("GIF", "BMP"):
            assert report["IFD0:Copyright"] == NOTICE
            assert DATE in (report.get("ExifIFD:DateTimeOriginal"), report.get("IFD0:DateTimeOriginal"))
            assert report.get("IFD0:Software") == ("agefm" if report["SourceFile"].endswith("changed") else None)


def test_the_exiftool_check_notices_a_leak(tmp_path):
    (tmp_path / "source").write_bytes(private_files()["MPO"])
    found = leaks.unexpected_tags(leaks.read_with_exiftool(tmp_path)[0])
    assert {"GPS:GPSLatitude", "IFD0:ImageDescription", "File:Comment"} <= found.keys()


def test_the_date_is_taken_from_xmp_too():
    photo = decode(saved(portrait(), "JPEG", xmp=b'<r exif:DateTimeOriginal="2004-07-15T10:20:30+02:00"/>'))
    assert decode(encode(photo).data).metadata.captured == DATE


def test_a_copyright_notice_is_too_short_for_a_picture():
    exif = Image.Exif()
    exif[Tag.Copyright] = FACE.hex()
    copy = encode(decode(saved(portrait(), "JPEG", exif=exif)))
    assert decode(copy.data).metadata.texts["dc:rights"] == (FACE.hex()[:300],)


@pytest.mark.parametrize("tag", [b"prvt", b"desc", b"rXYZ", b"rTRC"])
def test_nothing_hides_in_a_tag_of_the_colour_profile(tag):
    profile, entry = bytearray(SRGB), SRGB.index(b"cprt" if tag == b"prvt" else tag)
    start, size = struct.unpack_from(">II", SRGB, entry + 4)
    profile += SRGB[start : start + size] + FACE
    struct.pack_into(">4sII", profile, entry, tag, len(SRGB), size + len(FACE))
    struct.pack_into(">I", profile, 0, len(profile))
    rebuilt = rebuild_profile(bytes(profile))
    assert len(rebuilt) <= len(SRGB) + 40
    converted = ImageCms.profileToProfile(portrait(), io.BytesIO(rebuilt), io.BytesIO(SRGB))
    assert np.abs(np.asarray(converted, int) - portrait()).max() <= 1


@pytest.mark.parametrize("profile", [FACE, SRGB[:140], SRGB.replace(b"RGB ", b"CMYK", 1)])
def test_what_is_not_a_usable_profile_is_removed(profile):
    encoded = encode(decode(saved(portrait(), "JPEG", icc_profile=profile)))
    assert b"ICC_PROFILE" not in encoded.data
    assert "unusable colour profile removed" in encoded.changes


def test_a_grey_profile_is_applied_when_the_format_has_no_grey():
    profile = SRGB.replace(b"RGB ", b"GRAY", 1).replace(b"rTRC", b"kTRC")
    photo = decode(saved(portrait().convert("L"), "PNG", icc_profile=profile))
    kept, converted = (decode(encode(photo, format).data) for format in ("tiff", "webp"))
    assert (kept.metadata.icc[16:20], converted.metadata.icc) == (b"GRAY", None)
    assert np.abs(converted.rgb.astype(int) - photo.rgb).max() <= 1


def test_png_colour_chunks_are_kept():
    chunks = [chunk(b"gAMA", struct.pack(">I", 55555)), chunk(b"cHRM", struct.pack(">8I", *range(31270, 31278)))]
    chunks += [chunk(b"sRGB", b"\1"), chunk(b"cICP", b"\x0c\x0d\0\1")]
    output = encode(decode(deep_png(portrait(), b"".join(chunks)))).data
    assert all(each in output for each in chunks)


def test_hdr_colour_codes_pass_between_the_formats_that_have_them():
    photo = decode(saved(portrait(), "HEIF", color_primaries=9, transfer_characteristics=18))
    for format in ("avif", "png", "heic"):
        encoded = encode(photo, format)
        photo = decode(encoded.data)
    nclx = pillow_heif.open_heif(encoded.data).info["nclx_profile"]
    assert (nclx["color_primaries"], nclx["transfer_characteristics"]) == (9, 18)
    assert "colour space description dropped, as jpeg cannot hold it" in encode(photo, "jpeg").changes
