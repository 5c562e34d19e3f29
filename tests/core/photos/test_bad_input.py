import struct
import subprocess
import sys
import warnings

import numpy as np
import pytest
from PIL import Image

from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.photos import limits
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.photos.formats import EXTENSIONS, skip_reason_from_name
from tests.core.photos.files import KINDS, file_of, png, portrait, saved, tiff

MP4 = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom" + bytes(64)


def outcome(data, name=""):
    try:
        decode(data, name)
    except PhotoError as error:
        assert str(error).endswith(".")
        return "skipped" if isinstance(error, NotAStillPhoto) else "failed", error.cause
    return "read", None


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        (b"", "a.jpg", ("failed", "empty")),
        (b"", "", ("failed", "empty")),
        (b"", "notes.txt", ("skipped", "not_a_photo")),
        (b"<html>Not found</html>", "a.JPG", ("failed", "unreadable")),
        (b"<html>Not found</html>", "index", ("skipped", "not_a_photo")),
        (b"BMW, 1998: the first car we had", "notes.txt", ("skipped", "not_a_photo")),
        (MP4, "clip.MOV", ("skipped", "video")),
        (MP4, "clip", ("skipped", "not_a_photo")),
    ],
)
def test_the_name_words_the_reason(data, name, expected):
    assert outcome(data, name) == expected


@pytest.mark.parametrize("name", ["", "a", "a.PNG", "a.txt", "a.heic"])
def test_the_content_decides_the_format(name):
    assert decode(file_of("jpeg"), name).format == "jpeg"


def test_videos_and_raw_files_are_known_by_name():
    reasons = [skip_reason_from_name(name) for name in ("a/b.MP4", "c.Nef", "mov", "d.mov/e.jpg")]
    assert [reason and reason.cause for reason in reasons] == ["video", "raw", None, None]


@pytest.mark.parametrize("format", ["EPS", "PPM", "ICO", "PDF", "TGA"])
def test_no_other_reader_runs(format):
    assert outcome(saved(portrait(), format)) == ("skipped", "not_a_photo")


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF", "TIFF"])
def test_animations_and_documents_are_skipped(format):
    data = saved(portrait(), format, save_all=True, append_images=[portrait("astronaut")], speed=10)
    assert outcome(data) == ("skipped", "multi_page" if format == "TIFF" else "animation")


def test_the_preview_of_a_raw_file_is_not_taken_for_the_photo():
    assert outcome(saved(portrait(), "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "dng.tif") == ("skipped", "raw")
    assert outcome(saved(portrait(), "TIFF", tiffinfo={254: 1, 330: 8}), "nef.tif") == ("skipped", "raw")
    assert outcome(file_of("tiff"), "a.cr2") == ("skipped", "raw")


def test_a_scan_with_a_reduced_copy_is_one_photo():
    preview = portrait().resize((20, 24))
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    photo = decode(saved(portrait(), "TIFF", save_all=True, append_images=[preview]))
    assert np.array_equal(photo.rgb, portrait())
    assert "secondary images removed" in encode(photo).changes


def test_floating_point_samples_are_refused():
    assert outcome(tiff(np.ones((4, 4), np.float32))) == ("failed", "unsupported")


def test_broken_exif_does_not_spoil_the_photo():
    for exif in (b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08\0\0\0\xff\xff" + bytes(range(200))):
        assert outcome(saved(portrait(), "JPEG", exif=exif)) == ("read", None)


@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_an_error_with_a_cause_and_makes_no_noise(kind, capfd):
    data, name, random = file_of(kind), "a" + EXTENSIONS[kind.split()[0]], np.random.default_rng(0)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for length in (5, 30, len(data) // 3):
            assert outcome(data[:length], name)[0] == "failed"
        for reach in (100, len(data), len(data)):  # any outcome will do, but no other exception
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[random.integers(0, reach, 4)] ^= 0x11
            outcome(damaged.tobytes(), name)
    assert (warned, *capfd.readouterr()) == ([], "", "")


def claiming(format, side):
    """A tiny file whose header claims to be `side` pixels square."""
    if format == "PNG":
        return png(side, side, 8, 2, bytes(100))
    data = saved(Image.new("RGB", (78, 78)), format, lossless=True, speed=10)
    if format == "WEBP":
        return data[:21] + struct.pack("<I", (side - 1) * (1 + 2**14)) + data[25:]
    code = {"JPEG": ">2H", "GIF": "<2H", "BMP": "<2I", "HEIF": ">2I", "AVIF": ">2I"}.get(format)
    if code:
        return data.replace(struct.pack(code, 78, 78), struct.pack(code, side, side))
    return data.replace(struct.pack("<HII", 4, 1, 78), struct.pack("<HII", 4, 1, side))


CAPPED = """
import pathlib, resource, sys, psutil
from agefm_core.errors import PhotoError
from agefm_core.photos.decode import decode
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**28,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        decode(path.read_bytes(), path.name)
    except PhotoError as error:
        print(path.stem, type(error).__name__, error.cause)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_too_many_pixels_are_refused_under_a_memory_cap(tmp_path):
    cases = [(format, 16000) for format in ("JPEG", "PNG", "TIFF", "BMP", "GIF", "HEIF", "AVIF")]
    expected = {}
    for format, side in [*cases, ("PNG", 100_000), ("JPEG", 65000), ("PNG", 15000)]:
        (tmp_path / f"{format}-{side}.jpg").write_bytes(claiming(format, side))
        expected[f"{format}-{side}"] = "too_large" if side**2 > limits.MAX_PIXELS else "out_of_memory"
    result = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == [f"{name} PhotoError {cause}" for name, cause in sorted(expected.items())]
    assert result.stderr == ""


def test_too_many_pixels_in_a_webp():
    # Not under the cap: libwebp reserves its canvas, without touching it, before it tells the size.
    assert outcome(claiming("WEBP", 16000)) == ("failed", "too_large")


def test_too_many_bytes_are_refused():
    assert limits.MAX_PIXELS >= 200 * 10**6
    assert limits.MAX_FILE_BYTES >= 10**9
    assert outcome(bytes(limits.MAX_FILE_BYTES + 1), "a.jpg") == ("failed", "too_large")  # untouched pages cost nothing
