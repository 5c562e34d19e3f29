"""The search on the sample portraits. What holds for both detectors is tested on both."""

from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image

from agefm_core.faces import detector_pair
from agefm_core.faces.views import to_points
from agefm_core.models import catalogue
from agefm_core.models.packs import PACKS
from agefm_core.models.weights import locate
from agefm_core.pipeline.request import load_finder
from agefm_core.samples import FACELESS, PORTRAITS, sample_path
from benchmarks.scenes import KINDS, read, scene

ASTRONAUT = read(sample_path("astronaut"))
HEAD = ASTRONAUT[20:220, 125:325]
HEAD_CENTRE, HEAD_SIZE = 100 + 102j, 95


@pytest.fixture(scope="module")
def builtin():
    return load_finder(PACKS["builtin"])


@pytest.fixture(scope="module")
def standard(model_dir):
    return load_finder(PACKS["standard"])


@pytest.fixture(params=["builtin", "standard"])
def finder(request):
    return request.getfixturevalue(request.param)


def head(face_size):
    side = round(len(HEAD) * face_size / HEAD_SIZE)
    return np.array(Image.fromarray(HEAD).resize((side, side), Image.Resampling.LANCZOS))


def turned(rgb, degrees):
    return np.array(Image.fromarray(rgb).rotate(degrees, Image.Resampling.BICUBIC, expand=True))


def collage(height, width, *pieces):
    rgb = np.full((height, width, 3), 110, np.uint8)
    for top, left, piece in pieces:
        rgb[top : top + piece.shape[0], left : left + piece.shape[1]] = piece
    return rgb


def middle(rgb):
    return complex(rgb.shape[1], rgb.shape[0]) / 2


def points(face):
    return to_points(np.vstack([face.landmarks, face.corners]))


def centre(face):
    return to_points(face.box.reshape(2, 2)).mean()


@pytest.mark.parametrize("name", PORTRAITS)
def test_a_portrait_has_one_face_with_the_corners_dlib_would_give(finder, name):
    import dlib

    rgb = read(sample_path(name))
    (face,) = finder.find(rgb)
    box = max(dlib.get_frontal_face_detector()(rgb), key=lambda box: box.area())
    shape = dlib.shape_predictor(str(locate(catalogue.DLIB_5_POINTS)))(rgb, box)
    corners = np.array([complex(point.x, point.y) for point in shape.parts()])
    assert abs(to_points(face.corners) - corners).mean() < 0.02 * face.size
    eyes = [corners[2:4].mean(), corners[:2].mean()]
    assert abs(to_points(face.landmarks[:2]) - eyes).max() < 0.05 * face.size


@pytest.mark.parametrize("degrees", [20, 45, 70, 90, 160, 180, 235, 270, 330])
def test_landmarks_turn_with_the_face(finder, degrees):
    (upright,) = finder.find(HEAD)
    rgb = turned(HEAD, degrees)
    (face,) = finder.find(rgb)
    expected = (points(upright) - middle(HEAD)) * np.exp(-1j * np.radians(degrees)) + middle(rgb)
    assert abs(points(face) - expected).mean() < 0.035 * HEAD_SIZE
    assert face.size == pytest.approx(upright.size, rel=0.2)


@pytest.mark.parametrize(("pack", "size"), [("standard", 24), ("standard", 1200), ("builtin", 36), ("builtin", 300)])
def test_landmarks_scale_with_the_face(request, pack, size):
    finder = request.getfixturevalue(pack)
    (usual,) = finder.find(HEAD)
    rgb = head(size)
    (face,) = finder.find(rgb)
    shrunk = (points(face) + 0.5 + 0.5j) * len(HEAD) / len(rgb) - 0.5 - 0.5j
    assert abs(shrunk - points(usual)).mean() < 0.035 * HEAD_SIZE


@pytest.mark.parametrize(
    "rgb",
    [HEAD // 12, HEAD[..., [1, 1, 1]], HEAD[60:155, 58:142], HEAD[:, 72:], HEAD[:, ::-1]],
    ids=["dark", "grey", "fills the frame", "cut at the side", "strided"],
)
def test_hard_portraits(finder, rgb):
    assert len(finder.find(rgb)) == 1


def test_a_face_cut_at_the_mouth(standard):
    assert len(standard.find(HEAD[:128])) == 1


def test_neighbours_are_told_apart_and_come_largest_first(finder):
    rgb = collage(200, 260, (0, 0, HEAD), (50, 145, head(60)[15:, 32:]))
    faces = finder.find(rgb)
    assert [centre(face).real > 145 for face in faces] == [False, True]
    assert [points(face).tolist() for face in finder.find(rgb)] == [points(face).tolist() for face in faces]


@pytest.mark.parametrize("degrees", [45, 90, 180])
def test_a_turned_head_beside_an_upright_one(finder, degrees):
    assert len(finder.find(collage(200, 400, (0, 0, HEAD), (0, 205, turned(head(60), degrees))))) == 2


def test_a_crowd_of_100_across_tile_seams(standard):
    one = head(45)
    faces = standard.find(np.tile(one, (10, 10, 1)))
    assert sorted((centre(face).real // len(one), centre(face).imag // len(one)) for face in faces) == [
        (column, row) for column in range(10) for row in range(10)
    ]


def test_a_30_px_face_beside_a_large_one_in_48_megapixels(standard):
    _, small = standard.find(collage(6000, 8000, (300, 300, head(900)), (4000, 6500, head(30))))
    assert abs(centre(small) - (6500 + 4000j + HEAD_CENTRE * 30 / HEAD_SIZE)) < 6


@pytest.mark.parametrize("degrees", [90, 180])
def test_a_small_face_alone_in_a_large_scan_lying_wrong(standard, degrees):
    assert len(standard.find(collage(1500, 2000, (700, 900, turned(head(22), degrees))))) == 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (12, 12), (13, 900)])
def test_strips_and_specks_have_no_face(finder, shape):
    assert finder.find(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)) == []


@pytest.mark.parametrize("name", FACELESS)
def test_a_cat_and_a_cup_have_no_face(finder, name):
    assert finder.find(read(sample_path(name))) == []


def test_opencv_prints_nothing(model_dir, capfd):
    detector_pair.load(*PACKS["standard"].detector_files).find(HEAD)
    assert capfd.readouterr() == ("", "")


def test_find_again_aligns_afresh(finder):
    rgb = turned(HEAD, 90)
    known = finder.find(rgb)
    (face,), new = finder.find_again(np.roll(rgb, 9, axis=1), known)
    assert new == []
    assert abs(points(face) - points(known[0]) - 9).mean() < 0.03 * HEAD_SIZE


def test_find_again_reports_a_face_that_went_and_one_that_came(finder):
    known = finder.find(collage(300, 400, (50, 50, HEAD)))
    faces, new = finder.find_again(collage(300, 400, (50, 190, HEAD[:, 40:])), known)
    assert faces == [None]
    assert [abs(centre(face) - (150 + 50j + HEAD_CENTRE)) < 15 for face in new] == [True]


def has_face_at(faces, place, size):
    return any(abs(centre(face) - place) < size / 2 and 0.5 < face.size / size < 2 for face in faces)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("10 px", "12 px", "20 px, any turn")])
def test_each_hard_kind_of_face(standard, data_dir, kind):
    wanted = [(path, kind) for path in sorted(data_dir.glob("lfw/tune/*/1.jpg"))[:6]]
    rgb, heads = scene(wanted, 0.5, np.random.default_rng(0))
    faces = standard.find(rgb)
    assert sum(has_face_at(faces, one.centre, one.size) for one in heads) >= (5 if KINDS[kind].grey else 6)


def test_group_photos(standard, data_dir):
    found, detections = [], 0
    for labels in sorted(data_dir.glob("wild/groups/*.xml")):
        for image in ElementTree.parse(labels).iter("image"):
            faces = standard.find(read(labels.parent / image.get("file")))
            boxes = ([int(box.get(key)) for key in ("left", "top", "width")] for box in image.iter("box"))
            found += [has_face_at(faces, complex(left + side / 2, top + side / 2), side) for left, top, side in boxes]
            detections += sum(face.size >= 20 for face in faces)  # the smaller ones have no labels
    assert (sum(found), len(found), detections) == (43, 43, 43)


def test_group_photos_give_the_same_faces_after_jpeg(standard, data_dir):
    for rgb in map(read, sorted(data_dir.glob("wild/groups/2*.jpg"))):
        known = standard.find(rgb)
        saved = cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_COLOR)
        faces, new = standard.find_again(saved, known)
        assert new == []
        assert all(face for face, before in zip(faces, known, strict=True) if before.confidence > 0.8)


def test_close_ups(standard, data_dir):
    paths = sorted((data_dir / "wild/close_up").glob("*.jpg"))
    assert [len(standard.find(read(path))) for path in paths] == [1, 1, 1, 1]
    assert len(standard.find(read(paths[0])[400:1250, 270:900])) == 1  # nothing but face
