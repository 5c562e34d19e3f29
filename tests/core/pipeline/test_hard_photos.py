"""Real photos that have tripped the search or the check. The expected places are model-labelled."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from agefm_core.faces.geometry import crop, frame_of
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import load_recogniser
from agefm_core.models.specs import RECOGNISERS
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.protector import Protector
from agefm_core.pipeline.request import load_finder
from tests.core.pipeline.test_protector import Image, saved


@pytest.fixture
def hard(data_dir, model_dir):
    return lambda name: decode((data_dir / "wild/hard" / name).read_bytes()).rgb


def find(rgb):
    return load_finder(PACKS["standard"]).find(rgb)


def protect(rgb, seed=0):
    (result,) = Protector(Options(seed=seed)).protect([("photo", saved(Image.fromarray(rgb)))])
    return result


def at(faces, box):
    """The faces of about that box's size whose centre lies in it."""
    side = np.subtract(box[2:], box[:2]).prod() ** 0.5
    centres = ((face, face.box.reshape(2, 2).mean(0)) for face in faces)
    return [face for face, xy in centres if (box[:2] < xy).all() and (xy < box[2:]).all() and face.size < 2 * side]


@pytest.mark.parametrize(
    ("name", "faces", "others"),
    [
        ("masks-at-edge.webp", [(776, 0, 867, 90), (568, 446, 684, 562)], []),
        ("masks-blurred.webp", [(667, 348, 771, 488)], [(37, 442, 80, 479), (288, 245, 310, 270)]),
    ],
)
def test_masked_faces_are_found_and_a_hand_or_an_ear_is_not(hard, name, faces, others):
    found = find(hard(name))
    assert [len(at(found, box)) for box in faces + others] == [1] * len(faces) + [0] * len(others)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("flowers.jpg", 0),
        ("hand.jpg", 1),
        ("large-face.jpg", 1),
        ("glasses.jpg", 1),
        ("old-scan.png", 1),
        ("friends.jpg", 3),
        ("out-of-focus.jpg", 3),
        ("profile-bright.jpg", 3),
        ("meeting.jpg", 5),
        ("mask-withheld.jpg", 10),
    ],
)
def test_each_face_is_found_once_and_nothing_else(hard, name, count):
    assert len(find(hard(name))) == count


def test_an_ear_in_a_portrait_is_no_face(data_dir, model_dir):
    assert len(find(decode((data_dir / "london/people/069/neutral.jpg").read_bytes()).rgb)) == 1


def test_a_profiles_landmarks_lie_on_its_features(hard):
    (man,) = at(find(hard("profile-grey.jpg")), (520, 90, 640, 250))
    expected = [(549, 157), (558, 156), (541, 196), (558, 207), (572, 215)]
    assert np.hypot(*(man.landmarks - expected).T).mean() < 0.1 * man.size


def test_specks_do_not_cost_the_photo(hard):
    result = protect(hard("specks.jpg"))
    assert (result.status, {face.status for face in result.faces}) == ("protected", {"softened"})


@pytest.mark.parametrize("name", ["square.jpg", "masks-blurred.webp", "profiles-in-crowd.jpg"])
def test_small_masked_and_turned_faces_do_not_cost_the_photo(hard, name):
    assert protect(hard(name)).status == "protected"


def test_ten_large_masked_faces_are_released_within_a_few_seeds(hard):
    # One of them passes only at the last attempt, where the number of threads can tip it.
    assert any(protect(hard("mask-withheld.jpg"), seed).status == "protected" for seed in range(3))


@pytest.mark.parametrize("name", ["large-face.jpg", "glasses.jpg", "old-scan.png", "hand.jpg"])
def test_a_plain_portrait_gets_a_small_change_and_nothing_else_is_touched(hard, name):
    result = protect(before := hard(name))
    (face,) = result.faces
    assert (face.status, face.attempts <= 3, face.ssim > 0.93) == ("protected", True, True)
    rows, columns = np.nonzero((decode(result.data).rgb != before).any(2))
    (left, top, right, bottom), reach = face.box, 0.5 * (face.box[3] - face.box[1])
    assert left - reach < columns.min() < columns.max() < right + reach
    assert top - reach < rows.min() < rows.max() < bottom + reach


def test_a_changed_profile_does_not_match_when_it_is_aligned_rightly(hard):
    before, judge = hard("profile-grey.jpg"), load_recogniser(RECOGNISERS["edgeface-xxs"], "cpu")
    (man,) = at(find(before), (520, 90, 640, 250))
    man = replace(man, landmarks=np.float32([(549, 157), (558, 156), (541, 196), (558, 207), (572, 215)]))
    crops = [judge.crop(rgb, man) for rgb in (before, decode(protect(before).data).rgb)]
    assert judge.similarity(*judge.embed(crops)) < 0.3  # a tenth of other people's profiles reach 0.23


def test_a_face_out_of_focus_gets_no_sharp_lines(hard):
    before = np.ascontiguousarray(hard("out-of-focus.jpg")[:500, :350])
    result, (face,) = protect(before), find(before)
    crops = (crop(rgb, frame_of(face, "arcface"), 112)[25:100, 25:87] for rgb in (before, decode(result.data).rgb))
    old, new = (cv2.Laplacian(one.mean(2), -1).std() for one in crops)
    assert new < 1.2 * old
