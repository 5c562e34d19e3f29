"""A person's decisions, through the real stages."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

from agefm_core.faces.detection import box_of
from agefm_core.instructions import Instructions, is_same_face
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.photos.photo import COVER_GREY, Photo
from agefm_core.pipeline import align
from agefm_core.pipeline.protector import Protector
from tests.core.pipeline.test_protector import pair, portrait, saved


@cache
def protector(**options):
    return Protector(Options(pack="builtin", **options))


def boxes_in(image):
    return sorted(map(box_of, protector().finder.find(np.asarray(image))))


def decided(image, *faces, release=False, **options):
    worker, instructions = protector(**options), Instructions(release, faces)
    batch = worker.align([("photo", saved(image))], {"photo": instructions})
    for stage in (worker.parse, worker.mask, worker.invert, worker.attack):
        stage(batch)
    (result,) = worker.score(batch)
    assert set(instructions.labels) <= set(result.changes)
    return result


def status_at(result, box):
    (status,) = {face.status for face in result.faces if is_same_face(face.box, box)}
    return status


def inside(pixels, box):
    left, top, right, bottom = (max(0, round(side)) for side in box)
    return np.asarray(pixels)[top:bottom, left:right]


def test_a_left_face_stays_as_it_is_beside_a_protected_one():
    first, second = boxes_in(pair())
    result = decided(pair(), ("leave", first))
    assert (result.status, status_at(result, first), status_at(result, second)) == ("protected", "left", "protected")
    copy = decode(result.data).rgb
    assert np.array_equal(inside(copy, first), inside(pair(), first))
    assert not np.array_equal(inside(copy, second), inside(pair(), second))


def test_a_photo_whose_faces_are_all_left_is_released_and_not_protected():
    result = decided(portrait(), ("leave", *boxes_in(portrait())))
    assert (result.status, [(face.status, face.scores) for face in result.faces]) == ("released", [("left", ())])
    assert np.array_equal(decode(result.data).rgb, portrait())


def test_neither_a_release_nor_leaving_another_place_lets_a_found_face_out_unchanged():
    result = decided(portrait(), ("leave", (0, 0, 30, 30)), release=True)
    assert (result.status, status_at(result, *boxes_in(portrait()))) == ("protected", "protected")


def test_a_faceless_photo_is_published_once_released():
    blank = Image.new("RGB", (90, 60), "teal")
    assert decided(blank).data is None
    result = decided(blank, release=True)
    assert (result.status, result.cause, decode(result.data).rgb.shape) == ("released", None, (60, 90, 3))


def test_a_cover_wins_over_leaving_and_fills_the_whole_box():
    ((left, top, right, bottom),) = (found,) = boxes_in(portrait())
    drawn = (left - 40, top, right + 40, bottom)
    result = decided(portrait(), ("leave", found), ("cover", drawn))
    assert (result.status, [face.status for face in result.faces]) == ("protected", ["covered"])
    assert (inside(decode(result.data).rgb, drawn) == COVER_GREY).all()


def test_a_blur_leaves_no_face_to_find():
    (box,) = boxes_in(portrait())
    result = decided(portrait(), ("cover", box), cover_style="blur")
    copy = decode(result.data).rgb
    assert (status_at(result, box), boxes_in(copy)) == ("covered", [])
    assert np.abs(inside(copy, box).mean((0, 1)) - inside(portrait(), box).mean((0, 1))).max() < 20


def test_an_added_face_is_protected_if_a_close_look_finds_it_and_covered_if_not(monkeypatch):
    (box,), corner = boxes_in(portrait()), (0, 190, 30, 229)
    monkeypatch.setattr(align, "find_all_round", lambda finder, rgb: (0, []))
    result = decided(portrait(), ("add", box), ("add", corner))
    assert (result.status, status_at(result, box), status_at(result, corner)) == ("protected", "protected", "covered")
    assert (inside(decode(result.data).rgb, corner) == COVER_GREY).all()


def test_strengthening_goes_on_after_the_face_has_passed():
    (box,) = boxes_in(portrait())
    (usual,), (stronger,) = (decided(portrait(), (action, box)).faces for action in ("add", "strengthen"))
    assert (usual.status, stronger.status) == ("protected", "protected")
    assert stronger.attempts >= usual.attempts + 2
    assert stronger.budget > usual.budget


@pytest.mark.parametrize("action", ["cover", "leave"])
def test_decisions_hold_all_round_a_panorama(action):
    middle = Image.new("RGB", (920, 300), (90, 110, 130))
    middle.paste(portrait(), (345, 35))
    ((left, top, right, bottom),) = boxes_in(middle)
    source, on_seam, band = np.roll(middle, 460, axis=1), (left - 460, top, right - 460, bottom), (200, 0, 720, 20)
    result = decided(Image.fromarray(source), (action, on_seam), ("cover", band))
    copy = decode(result.data).rgb
    assert (result.status, status_at(result, band)) == ("protected", "covered")
    assert (inside(copy, band) == COVER_GREY).all()
    face = inside(np.roll(copy, -460, axis=1), (left, top, right, bottom))
    assert (face == (COVER_GREY if action == "cover" else inside(middle, (left, top, right, bottom)))).all()


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.uint16), (1, np.uint16), (4, np.uint8)])
def test_overwriting_keeps_nothing_in_the_low_bits_or_the_black_ink(channels, dtype):
    photo = Photo(np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(8, 8, channels), dtype=dtype))
    photo.overwrite(0, 0, np.float32(90.25) - photo.rgb)
    assert (photo.colour == photo.colour[0, 0]).all()
    assert (photo.rgb == 90).all()
