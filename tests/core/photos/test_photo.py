import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.photos.photo import COVER_GREY, Photo
from tests.core.photos.files import KINDS, LEFT, SIDE, TOP, distance, file_of, portrait, tiff

LAYOUTS = [(1, np.uint8), (3, np.uint8), (4, np.uint8), (1, np.uint16), (3, np.uint16)]


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.sampled_from(LAYOUTS), st.tuples(*[st.integers(0, 8)] * 2), st.tuples(*[st.integers(1, 8)] * 2), st.integers(0)
)
def test_a_change_lands_in_its_window_and_nowhere_else(layout, corner, size, seed):
    (channels, dtype), random = layout, np.random.default_rng(seed)
    colour = random.integers(0, np.iinfo(dtype).max, (16, 17, channels), dtype, endpoint=True)
    photo, before = Photo(colour.copy()), Photo(colour)
    change = np.zeros((16, 17, 3), np.float32)
    window = np.s_[corner[0] : corner[0] + size[0], corner[1] : corner[1] + size[1]]
    change[window] = random.integers(-20, 20, (*size, 1 if channels == 1 else 3))
    photo.add(*corner, change[window])

    untouched = ~change.any(axis=2)
    assert np.array_equal(photo.colour[untouched], colour[untouched])
    assert np.array_equal(photo.rgb, (before.rgb + change).clip(0, 255))
    assert np.array_equal(photo.rgb, Photo(photo.colour).rgb)


def test_16_bits_take_a_change_finer_than_one_level():
    photo = Photo(np.full((2, 2, 3), 40000, np.uint16))
    photo.add(0, 0, np.full((2, 2, 3), 0.25, np.float32))
    assert (photo.colour == 40064).all()


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_scan_stored_unscaled_in_16_bits_does_not_hide_its_face_in_the_dark(bits):
    grey = np.asarray(portrait().convert("L"))
    photo = decode(tiff(grey.astype(np.uint16) << (bits - 8)))
    assert distance(photo.rgb[..., 0], grey) < 1
    assert distance(decode(encode(photo, "jpeg").data).rgb, photo.rgb) < 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_cover_is_solid_and_opaque_in_the_file(kind):
    photo, mask = decode(file_of(kind)), np.ones((SIDE, SIDE), bool)
    mask[0, 0], corner = False, photo.colour[TOP, LEFT].copy()
    photo.fill(TOP, LEFT, mask)
    assert np.array_equal(photo.colour[TOP, LEFT], corner)
    assert np.array_equal(photo.rgb, Photo(photo.colour).rgb)

    copy, inside = decode(encode(photo).data), np.s_[TOP + 12 : TOP + SIDE - 12, LEFT + 12 : LEFT + SIDE - 12]
    assert copy.rgb[inside].std(axis=(0, 1)).max() < 1.5
    assert distance(copy.rgb[inside], COVER_GREY) < (20 if kind.startswith("gif") else 2)
    assert copy.alpha is None or copy.alpha[inside].min() >= 253


@pytest.mark.parametrize(("top", "left", "value"), [(-1, 0, 1), (0, -3, 1), (3, 0, 1), (0, 3, 1), (0, 0, np.nan)])
def test_a_change_outside_the_photo_or_not_finite_is_refused(top, left, value):
    photo = Photo(np.zeros((4, 4, 3), np.uint8))
    with pytest.raises(ValueError, match=r"not (inside|finite)"):
        photo.add(top, left, np.full((2, 2, 3), value, np.float32))
    assert not photo.edited
