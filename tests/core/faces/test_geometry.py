import cv2
import dlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from agefm_core.faces import paste
from agefm_core.faces.geometry import crop, fit_similarity, frame_of, side_of, transform
from agefm_core.faces.paste import FaceEdit, footprint, patches
from agefm_core.faces.region import changeable_region
from agefm_core.models.packs import PACKS
from agefm_core.pipeline.request import load_finder
from agefm_core.samples import sample_path

seeded = settings(derandomize=True, max_examples=60, deadline=None)
HEIGHT, WIDTH, SIZE = 420, 520, 64


def frame_at(x, y, side, angle=0.0):
    cos, sin = side / 2 * np.cos(angle), side / 2 * np.sin(angle)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


angles = st.floats(-np.pi, np.pi)
inside = st.builds(frame_at, st.floats(230, 290), st.floats(200, 220), st.floats(40, 270), angles)
anywhere = st.builds(frame_at, st.floats(-300, 800), st.floats(-300, 700), st.floats(8, 900), angles)


def ramp_photo():
    """Red is half of x and green half of y, so a pixel says where it came from."""
    x, y = np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT))
    return np.dstack([x * 0.45, y * 0.45, np.full_like(x, 100)]).round().astype(np.uint8)


def region_of(frame, neighbours=()):
    return changeable_region(frame, neighbours, (HEIGHT, WIDTH), SIZE, roundness=3, feather=0.2)[..., None]


def pasted(photo, frame, edit):
    result = photo.astype(np.float32)
    for top, left, patch in patches(photo, frame, edit):
        result[top : top + patch.shape[0], left : left + patch.shape[1]] += patch
    return result


@seeded
@given(anywhere)
def test_fitting_recovers_a_similarity(frame):
    points = np.random.default_rng(0).normal(size=(5, 2))
    np.testing.assert_allclose(fit_similarity(points, transform(frame, points)), frame, atol=1e-6)


@seeded
@given(inside)
def test_a_crop_shows_the_pixels_that_its_frame_names(frame):
    axis = (np.arange(SIZE) * 2 + 1) / SIZE - 1
    expected = transform(frame, np.stack(np.meshgrid(axis, axis), -1)) * 0.45
    error = crop(ramp_photo(), frame, SIZE)[..., :2] - expected
    assert np.abs(error).max() < 1.5
    assert np.abs(error.mean((0, 1))).max() < 0.2


@seeded
@given(inside)
def test_a_pasted_change_comes_back_in_the_crop(frame):
    x, y = np.meshgrid(*[np.linspace(-1, 1, SIZE)] * 2)
    change = (np.dstack([40 * x, 40 * y, 20 * x * y]) * region_of(frame)).astype(np.float32)
    photo = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    again = crop(pasted(photo, frame, FaceEdit(change)).round().astype(np.uint8), frame, SIZE) - 128.0
    assert np.abs(again - change).mean() < 0.6


@seeded
@given(inside)
def test_a_flow_moves_pixels_along_the_frames_own_axes(frame):
    flow = (region_of(frame) * [0.1, -0.05]).astype(np.float32)
    moved = pasted(ramp_photo(), frame, FaceEdit(np.zeros((SIZE, SIZE, 3), np.float32), flow)) - ramp_photo()
    x, y = frame[:2, 2].round().astype(int)
    shift = moved[y - 4 : y + 5, x - 4 : x + 5, :2].mean((0, 1)) / 0.45
    np.testing.assert_allclose(shift, frame[:2, :2] @ [0.1, -0.05], atol=1)  # the ramp is rounded to whole levels


@seeded
@given(anywhere)
def test_nothing_changes_outside_the_frame_wherever_it_lies(frame):
    random = np.random.default_rng(1)
    photo = random.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    change, flow = (random.normal(size=(SIZE, SIZE, n)) * scale * region_of(frame) for n, scale in ((3, 9), (2, 0.01)))
    changed = (pasted(photo, frame, FaceEdit(change.astype(np.float32), flow.astype(np.float32))) != photo).any(2)
    reach = np.abs(transform(np.linalg.inv(frame), np.argwhere(changed)[:, ::-1].astype(float)))
    assert (reach <= 1 + 4 / side_of(frame)).all()
    assert crop(photo, frame, SIZE).shape == (SIZE, SIZE, 3)


def test_strips_give_the_same_photo_as_one_piece(monkeypatch):
    frame = frame_at(250, 200, 300, 0.4)
    random = np.random.default_rng(2)
    photo = cv2.GaussianBlur(random.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8), (0, 0), 2)
    edit = FaceEdit(
        (region_of(frame) * [5, -5, 9]).astype(np.float32), (region_of(frame) * [0, 0.05]).astype(np.float32)
    )
    whole = pasted(photo, frame, edit)
    monkeypatch.setattr(paste, "_STRIP_PIXELS", 5000)
    assert len(list(patches(photo, frame, edit))) > 20
    np.testing.assert_allclose(pasted(photo, frame, edit), whole, atol=1.1)


def test_a_change_that_acts_as_light_leaves_fine_dark_lines_dark():
    frame = frame_at(250, 200, 320)
    photo = np.full((HEIGHT, WIDTH, 3), 160, np.uint8)
    photo[:, 250] = 10
    lighter = (region_of(frame) * [30, 30, 30]).astype(np.float32)
    plain, as_light = (pasted(photo, frame, FaceEdit(lighter, as_light=flag))[200, :, 0] for flag in (False, True))
    assert (plain[250], plain[220]) == pytest.approx((40, 190), abs=0.5)
    assert as_light[250] < 15
    assert as_light[220] == pytest.approx(190, abs=0.5)


def test_a_region_leaves_the_neighbours_face_and_the_void_alone():
    frame, neighbour = frame_at(20, 200, 100), frame_at(55, 200, 100)
    alone, shared = region_of(frame)[SIZE // 2, :, 0], region_of(frame, [neighbour])[SIZE // 2, :, 0]
    neighbours_centre, beyond_the_photo = round(SIZE * 0.85), round(SIZE * 0.25)
    assert alone[neighbours_centre] > 0.9
    assert shared[neighbours_centre] == 0
    assert shared[SIZE // 2] == 1
    assert alone[beyond_the_photo] == 0


def test_a_footprint_is_clipped_to_the_photo():
    top, left, mask = footprint(frame_at(0, 100, 80), HEIGHT, WIDTH)
    assert (top, left, mask.shape, mask.all()) == (60, 0, (81, 41), True)


def test_the_dlib_frame_gives_dlibs_own_chip():
    photo = np.asarray(Image.open(sample_path("astronaut")).convert("RGB"))
    (face,) = load_finder(PACKS["builtin"]).find(photo)
    points = dlib.points([dlib.point(*point) for point in face.corners.round().astype(int).tolist()])
    chip = dlib.get_face_chip(photo, dlib.full_object_detection(dlib.rectangle(0, 0, 1, 1), points))
    ours = crop(photo, frame_of(face, "dlib"), 150)
    assert np.abs(ours.astype(int) - chip).mean() == pytest.approx(0, abs=5)
