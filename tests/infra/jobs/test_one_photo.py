"""`agefm.protect_image`: what it takes, what it refuses, and what it leaves as it was."""

import io
import os
import re
import tracemalloc

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageCms
from PIL.ExifTags import Base as Tag
from threadpoolctl import threadpool_info

import agefm
from agefm_core.photos import limits
from agefm_core.photos.decode import decode
from agefm_core.photos.inputs import as_file
from agefm_core.pipeline.protector import Protector
from tests.core.photos.files import KINDS, deep, file_of, portrait, saved, with_alpha
from tests.support.photos import photo

HOPPER = photo("hopper")
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def protect(source, **settings):
    return agefm.protect_image(source, pack="builtin", **settings)


def opened(data):
    return Image.open(io.BytesIO(data))


def test_a_pillow_image_is_turned_upright_keeps_its_profile_and_is_not_protected_twice():
    exif = Image.Exif()
    exif.update({Tag.Orientation: 6, Tag.ImageDescription: "Jane Secret"})
    image = opened(saved(opened(HOPPER).rotate(90, expand=True), "JPEG", exif=exif, icc_profile=SRGB, quality=95))
    before = image.tobytes()
    result = protect(image)
    copy = opened(result.data)
    assert (result.status, result.output_format, copy.size) == ("protected", "png", opened(HOPPER).size)
    assert (copy.info["icc_profile"], dict(copy.getexif())) == (SRGB, {Tag.Software: "agefm"})
    assert "orientation applied to the pixels" in result.changes
    assert (image.tobytes(), image.getexif()[Tag.Orientation]) == (before, 6)
    assert protect(copy).cause == protect(copy.convert("L")).cause == "already_protected"


def test_an_array_with_a_file_object_as_the_target():
    pixels = np.array(opened(HOPPER))
    result = protect(pixels, target=io.BytesIO(photo("astronaut")), format="jpeg")
    assert (result.status, opened(result.data).format, result.faces[0].target) == ("protected", "JPEG", "target")
    assert np.array_equal(pixels, opened(HOPPER))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not re.search(r"1\d-bit", kind)])
def test_a_pillow_image_of_any_kind_has_the_pixels_of_its_file(kind):
    expected, found = decode(file_of(kind)), decode(as_file(opened(file_of(kind))).data)
    assert np.array_equal(found.rgb, expected.rgb)
    assert kind == "bmp alpha" or np.array_equal(found.alpha, expected.alpha)


@pytest.mark.parametrize(
    "image", [portrait(), portrait().convert("L"), with_alpha(portrait())], ids=["RGB", "L", "RGBA"]
)
def test_an_array_keeps_every_sample(image):
    for array in (np.asarray(image), deep(image), np.asarray(image)[::-1, ::2]):
        found = decode(as_file(array).data)
        samples = found.colour if found.opacity is None else np.dstack([found.colour, found.opacity])
        assert np.array_equal(samples, np.atleast_3d(array))


def test_a_16_bit_pillow_image_keeps_its_depth():
    levels = deep(portrait().convert("L"))
    assert np.array_equal(decode(as_file(Image.fromarray(levels)).data).colour[..., 0], levels)


def test_files_in_every_form_give_the_same_bytes(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(data := file_of("jpeg"))
    (just_written := io.BytesIO()).write(data)
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    with path.open("rb") as file, os.fdopen(reader, "rb") as pipe:
        forms = [path, str(path), file, pipe, just_written, bytearray(data), memoryview(data)]
        assert [as_file(form).data for form in forms] == [data] * len(forms)
        assert not file.closed


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (np.zeros((9, 9, 3)), "uint8 or uint16, not float64"),
        (np.zeros((3, 9, 9), np.uint8), "channels last"),
        (np.zeros((0, 9), np.uint8), "height x width"),
        (io.StringIO("text"), "binary mode"),
        ("absent.jpg", "absent.jpg: No such file"),
        (None, "not NoneType"),
    ],
)
def test_what_is_no_photo_is_a_wrong_call(wrong, words):
    with pytest.raises(agefm.UsageError, match=words):
        protect(wrong)


def test_a_bad_pillow_image_is_a_failed_result():
    assert protect(opened(HOPPER[:2000])).cause == "truncated"
    assert protect(Image.new("F", (9, 9))).cause == "unsupported"


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.tif").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    protect(b"")  # loads what any call needs
    tracemalloc.start()
    try:
        assert protect(path).cause == "too_large"
        with pytest.raises(agefm.UsageError, match=r"target photo.*limit"):
            protect(HOPPER, target=path)
        assert protect(path.rename(tmp_path / "huge.mov")).cause == "video"
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_an_endless_stream_is_read_only_to_the_limit(monkeypatch):
    class Endless:
        def read(self, size):
            return bytes(min(size, 1000))

    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    assert protect(Endless()).cause == "too_large"


@pytest.mark.parametrize("setting", [{"deadline": "8h"}, {"keys": "a.csv"}, {"facepp": True}, {"exclude": "*.jpg"}])
def test_a_run_setting_is_refused(setting):
    with pytest.raises(agefm.UsageError, match=f"cannot take {next(iter(setting))}: run settings"):
        protect(HOPPER, **setting)


def test_a_settings_file_of_the_runs_serves_too_with_its_target(tmp_path):
    (tmp_path / "friend.jpg").write_bytes(photo("astronaut"))
    (config := tmp_path / "agefm.toml").write_text('deadline = "8h"\nformat = "png"\ntarget = "friend.jpg"')
    result = protect(HOPPER, config=config)
    assert (result.output_format, result.faces[0].target) == ("png", "target")


def test_the_work_has_one_thread_and_the_caller_keeps_its_own(monkeypatch):
    def counts():
        blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        return torch.get_num_threads(), cv2.getNumThreads(), blas

    def fail(*_):
        raise RuntimeError(counts())

    monkeypatch.setattr(Protector, "protect", fail)
    torch_threads, cv2_threads, blas = counts()
    torch.set_num_threads(3)
    cv2.setNumThreads(5)
    try:
        with pytest.raises(RuntimeError) as during:
            protect(HOPPER)
        assert (during.value.args[0], counts()) == ((1, 1, {1}), (3, 5, blas))
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(cv2_threads)
