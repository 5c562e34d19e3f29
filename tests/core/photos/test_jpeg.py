import io
import re

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

from agefm_core.errors import PhotoError
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.samples import sample_path
from tests.core.photos.files import distance, portrait, saved, subtle_change


def changed_copy(data):
    photo = decode(data)
    photo.add(0, 0, subtle_change())
    encoded = encode(photo)
    return encoded, Image.open(io.BytesIO(encoded.data))


@pytest.mark.parametrize("coding", [{}, {"optimize": True}, {"progressive": True}])
@pytest.mark.parametrize("quality", [1, 20, 75, 98, 100])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_size_stays_within_one_and_a_half_times(mode, quality, coding):
    data = saved(portrait().convert(mode), "JPEG", quality=quality, **coding)
    assert len(changed_copy(data)[0].data) <= 1.5 * len(data)


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("progressive", [False, True])
def test_the_coding_is_kept_and_steps_are_halved(subsampling, progressive):
    image = Image.open(sample_path("astronaut"))
    data = saved(image, "JPEG", qtables=[[6] * 64, [10] * 64], subsampling=subsampling, progressive=progressive)
    encoded, copy = changed_copy(data)
    assert copy.quantization == {0: [3] * 64, 1: [5] * 64}
    assert (JpegImagePlugin.get_sampling(copy), "progressive" in copy.info) == (subsampling, progressive)
    assert encoded.changes == ()
    assert distance(np.asarray(copy)[64:], decode(data).rgb[64:]) < 0.4


def test_a_turned_photo_gets_turned_tables_and_loses_no_chroma():
    exif, table = Image.Exif(), 2 * np.arange(1, 65)
    exif[274] = 6
    encoded, copy = changed_copy(saved(portrait(), "JPEG", qtables=[table.tolist()], subsampling="4:2:2", exif=exif))
    assert copy.quantization[0] == (table.reshape(8, 8).T // 2).ravel().tolist()
    assert "chroma subsampling changed from 4:4:0 to 4:4:4" in encoded.changes


def test_noise_at_top_quality_is_written_without_complaint(capfd):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8))
    photo = decode(saved(noise, "JPEG", quality=100, subsampling=0))
    photo.origin.progressive = True  # Pillow itself cannot write such a source
    assert "stored as baseline JPEG" in encode(photo).changes
    assert capfd.readouterr().err == ""


CODINGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"progressive": True, "restart_marker_blocks": 3}]


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_missing_end_marker_costs_no_pixel(coding, mode):
    for quality in (30, 60, 90):
        data = saved(portrait().convert(mode), "JPEG", quality=quality, **coding)
        for cut in (1, 2):
            assert np.array_equal(decode(data[:-cut]).colour, decode(data).colour)


@pytest.mark.parametrize("coding", CODINGS)
def test_a_file_cut_anywhere_else_fails(coding):
    data = saved(portrait(), "JPEG", quality=90, **coding)
    markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", data)]
    for length in {*markers, *(at + 2 for at in markers), *range(len(data) - 40, len(data) - 3)}:
        with pytest.raises(PhotoError):
            decode(data[:length], "a.jpg")
