import io
from dataclasses import replace

import dlib
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from agefm_core.errors import UsageError
from agefm_core.faces.geometry import frame_of
from agefm_core.faces.paste import footprint
from agefm_core.models import catalogue
from agefm_core.models.packs import PACKS
from agefm_core.models.weights import locate
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.pipeline import align, save
from agefm_core.pipeline.experiment import Experiment
from agefm_core.pipeline.protector import Protector
from agefm_core.pipeline.request import check_request
from agefm_core.pipeline.verdict import passes
from agefm_core.results import Score
from agefm_core.samples import sample_path

UNREACHABLE = {"dlib": -0.99}


def portrait(name="astronaut"):
    image = Image.open(sample_path(name)).convert("RGB")
    return image.crop((110, 10, 340, 240)) if name == "astronaut" else image.crop((60, 30, 470, 440)).resize((230, 230))


def saved(image, format="PNG", **parameters):
    file = io.BytesIO()
    image.save(file, format, **parameters)
    return file.getvalue()


def pair():
    return Image.fromarray(np.hstack([portrait("astronaut"), portrait("hopper")]))


def protect(data, **options):
    (result,) = Protector(Options(**{"pack": "builtin", **options})).protect([("photo", data)])
    return result


def dlibs_own_descriptors(data):
    """From left to right, with none of our detection, alignment or networks."""
    pixels = np.array(Image.open(io.BytesIO(data)).convert("RGB"))
    points = dlib.shape_predictor(str(locate(catalogue.DLIB_5_POINTS)))
    model = dlib.face_recognition_model_v1(str(locate(catalogue.DLIB_RESNET)))
    boxes = sorted(dlib.get_frontal_face_detector()(pixels, 1), key=lambda box: box.left())
    return np.array([model.compute_face_descriptor(pixels, points(pixels, box)) for box in boxes])


@pytest.fixture(params=["builtin", "standard"])
def pack(request):
    if request.param == "standard":
        request.getfixturevalue("model_dir")
    return request.param


def test_every_face_is_lost_to_dlib_itself_and_the_rest_of_the_photo_is_untouched(pack):
    source = saved(pair())
    result = protect(source, pack=pack)
    assert (result.status, [face.status for face in result.faces]) == ("protected", ["protected"] * 2)
    distances = np.linalg.norm(dlibs_own_descriptors(source) - dlibs_own_descriptors(result.data), axis=1)
    assert len(distances) == 2
    assert distances.min() > 0.6
    assert min(face.ssim for face in result.faces) > 0.9

    before = decode(source).rgb
    changed = (decode(result.data).rgb != before).any(2)
    for face in Protector(Options(pack=pack)).finder.find(before):
        top, left, mask = footprint(frame_of(face, "face"), *changed.shape)
        changed[top : top + mask.shape[0], left : left + mask.shape[1]] &= ~mask
    assert not changed.any()


def test_the_verdict_comes_from_the_saved_bytes(monkeypatch):
    source = saved(portrait())
    monkeypatch.setattr(save, "encode_copy", lambda photo, options: encode(decode(source)))
    result = protect(source)
    assert (result.status, result.cause, result.data) == ("weak", "still_matches", None)
    assert result.faces[0].attempts == len(Protector(Options(pack="builtin")).method.attempts)
    assert result.faces[0].scores[0].original_similarity > 0.9


def test_a_face_that_fails_gets_a_larger_budget(monkeypatch):
    source = saved(portrait())
    (easy,) = protect(source).faces
    spoilt_once = [decode(source)]
    monkeypatch.setattr(save, "encode_copy", lambda photo, _: encode(spoilt_once.pop() if spoilt_once else photo))
    (hard,) = protect(source).faces
    assert (hard.status, hard.attempts) == ("protected", easy.attempts + 1)
    assert hard.budget > easy.budget


def test_a_weak_photo_is_kept_or_covered_only_on_request():
    source = saved(portrait())
    kept = protect(source, thresholds=UNREACHABLE, on_weak="keep")
    assert (kept.status, kept.data is not None) == ("weak", True)

    covered = protect(source, thresholds=UNREACHABLE, on_weak="cover")
    (face,) = covered.faces
    assert (covered.status, face.status, face.found_again) == ("protected", "covered", False)
    left, top, right, bottom = map(round, face.box)
    assert np.ptp(decode(covered.data).rgb[top + 8 : bottom - 8, left + 8 : right - 8]) == 0


def test_a_face_that_shows_only_in_the_copy_is_protected_too(monkeypatch):
    protector = Protector(Options(pack="builtin"))
    find, find_again = protector.finder.find, protector.finder.find_again
    first, second = find(np.asarray(pair()))
    monkeypatch.setattr(protector.finder, "find", lambda pixels: [first])
    monkeypatch.setattr(
        protector.finder,
        "find_again",
        lambda pixels, known, *_: (find_again(pixels, known)[0], [second][len(known) - 1 :]),
    )
    (result,) = protector.protect([("pair", saved(pair()))])
    assert [face.status for face in result.faces] == ["protected", "protected"]


def test_a_photo_whose_copies_keep_showing_new_faces_is_withheld(monkeypatch):
    protector = Protector(Options(pack="builtin"))
    (face,) = protector.finder.find(np.asarray(portrait()))
    monkeypatch.setattr("agefm_core.pipeline.protector.SPARE_SAVES", 1 - len(protector.method.attempts))
    monkeypatch.setattr(protector.finder, "find_again", lambda pixels, known, *_: (list(known), [replace(face)]))
    (result,) = protector.protect([("a", saved(portrait()))])
    assert (result.status, result.cause, result.data) == ("weak", "unchecked_face", None)


def test_a_face_that_the_detector_loses_is_still_compared(monkeypatch):
    protector = Protector(Options(pack="builtin", thresholds=UNREACHABLE))
    monkeypatch.setattr(protector.finder, "find_again", lambda pixels, known, *_: ([None] * len(known), []))
    (result,) = protector.protect([("a", saved(portrait()))])
    assert (result.status, result.faces[0].found_again) == ("weak", False)


@pytest.mark.parametrize(
    ("limit", "similarity", "verdict"), [(0.1, 0.05, True), (0.1, 0.15, False), (0.5, 0.4, False), (None, 0, False)]
)
def test_a_face_passes_only_under_every_limit_and_threshold(limit, similarity, verdict):
    held_out = Score("held", "held_out", 0.2, None, 0.99, None, None)
    assert passes([Score("judge", "surrogate", 0.2, limit, similarity, None, None), held_out]) is verdict


def test_wrong_landmarks_do_not_pass(monkeypatch):
    """The method and the first alignment get a place beside the face, and the face itself stays as it is."""
    protector = Protector(Options(pack="builtin"))
    other = np.asarray(pair())[:, 230:]
    (face,), (beside,) = map(protector.finder.find, (np.asarray(portrait()), other))
    points = {name: getattr(beside, name) + np.float32((230, 0)) for name in ("landmarks", "corners")}
    monkeypatch.setattr(protector.finder, "find_again", lambda pixels, known, *_: (list(known), []))
    statuses = []
    for second in (None, face):
        monkeypatch.setattr(protector.finder, "find", lambda _, second=second: [replace(face, second=second, **points)])
        statuses += [result.status for result in protector.protect([("pair", saved(pair()))])]
    assert statuses == ["protected", "weak"]


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        ("JPEG", "CMYK"),
        ("JPEG", "L"),
        ("PNG", "P"),
        ("WEBP", "RGBA"),
        ("TIFF", "RGB"),
        ("HEIF", "RGB"),
        ("AVIF", "RGB"),
        ("BMP", "RGB"),
        ("GIF", "P"),
    ],
)
def test_the_protection_holds_in_each_format(format, mode):
    source = saved(portrait().convert(mode), format)
    result = protect(source)
    assert (result.status, Image.open(io.BytesIO(result.data)).format) == ("protected", format)
    assert np.linalg.norm(dlibs_own_descriptors(source) - dlibs_own_descriptors(result.data)) > 0.6


def test_a_scan_lying_on_its_side_is_protected_and_stays_as_it_lay():
    result = protect(saved(portrait().rotate(90)))
    upright = saved(Image.open(io.BytesIO(result.data)).rotate(-90))
    assert result.status == "protected"
    assert np.linalg.norm(dlibs_own_descriptors(saved(portrait())) - dlibs_own_descriptors(upright)) > 0.6


def test_bad_files_get_their_own_results_and_the_rest_go_on():
    jpeg = saved(portrait(), "JPEG")
    files = {
        "cut.jpg": jpeg[: len(jpeg) // 2],
        "notes.txt": b"shopping list",
        "strip.png": saved(Image.new("RGB", (900, 1))),
        "cat.png": sample_path("chelsea").read_bytes(),
        "good.jpg": jpeg,
    }
    results = Protector(Options(pack="builtin")).protect(list(files.items()))
    assert [result.status for result in results] == ["failed", "skipped", "no_face", "no_face", "protected"]
    assert [result.data is not None for result in results] == [False] * 4 + [True]


def test_a_protected_photo_is_not_changed_again():
    again = protect(protect(saved(portrait(), "JPEG")).data)
    assert (again.status, again.cause, again.data) == ("skipped", "already_protected", None)


def test_too_many_faces_are_refused(monkeypatch):
    monkeypatch.setattr(align, "MAX_FACES", 1)
    assert (protect(saved(pair())).status, protect(saved(pair())).cause) == ("failed", "too_many_faces")


def test_a_face_under_transparent_pixels_is_protected():
    hidden = portrait().convert("RGBA")
    hidden.putalpha(0)
    result = protect(saved(hidden))
    assert (result.status, len(result.faces)) == ("protected", 1)
    assert np.linalg.norm(dlibs_own_descriptors(saved(hidden)) - dlibs_own_descriptors(result.data)) > 0.6


def test_a_face_drawn_in_the_alpha_channel_is_never_published(pack):
    drawn = Image.new("RGBA", portrait().size, "white")
    drawn.putalpha(portrait().convert("L"))
    result = protect(saved(drawn), pack=pack, keep_faceless=True)
    assert (result.status, result.cause, result.data) == ("failed", "face_in_alpha", None)


def test_a_grey_photo_stored_as_colour_stays_grey(model_dir):
    result = protect(saved(portrait().convert("L").convert("RGB")), pack="standard")
    assert result.status == "protected"
    assert not np.ptp(decode(result.data).rgb, axis=2).any()


def test_the_held_out_recogniser_has_no_influence_and_skin_keeps_its_tone(model_dir, monkeypatch):
    source = saved(portrait())
    with_it = protect(source, pack="standard")
    roles = {name: role for name, role in PACKS["standard"].roles.items() if role != "held_out"}
    monkeypatch.setitem(PACKS, "standard", replace(PACKS["standard"], roles=roles))
    without_it = protect(source, pack="standard")
    assert with_it.data == without_it.data
    assert (with_it.asr is None, without_it.asr is None) == (False, True)

    left, top, right, bottom = map(round, with_it.faces[0].box)
    before, after = (decode(data).rgb[top:bottom, left:right].mean((0, 1)) for data in (source, with_it.data))
    assert np.abs(after - before).max() < 1


def test_a_dark_face_is_not_blackened_or_spotted():
    protector = Protector(Options(pack="builtin", strength="strong"))
    batch = protector.align([("dark", saved(portrait().point(lambda value: value // 3)))])
    for stage in (protector.parse, protector.mask, protector.attack):
        stage(batch)
    (face,) = batch.faces
    around = ndimage.gaussian_filter(face.canvas.mean(2), 2) + 5
    assert 0.1 < (np.abs(face.edit.change.mean(2)) / around).max() < 0.35


def test_decoys_vary_between_photos_and_a_target_replaces_them(model_dir):
    photos = [(str(shade), saved(portrait().point(lambda value, shade=shade: value - shade))) for shade in range(6)]
    assert len({face.target.name for face in Protector(Options()).align(photos).faces}) >= 3
    targeted = Protector(Options(), sample_path("hopper").read_bytes())
    assert targeted.align(photos[:1]).faces[0].target.name == "target"


def test_leaving_a_surrogate_out_seats_the_held_out_model_in_its_place():
    roles = {"a": "surrogate", "b": "checker", "c": "held_out"}
    assert Experiment(held_out="a").roles(roles) == {"a": "held_out", "b": "checker", "c": "surrogate"}
    assert Experiment(held_out="c").roles(roles) == Experiment().roles(roles) == roles


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        ({"method": "age"}, None, "needs a generator"),
        ({"method": "ftm"}, None, "needs a hair parser"),
        ({"method": "pgd"}, None, "pass --target"),
        ({"method": "tip-im", "strength": "strong"}, None, "only age-plus has strengths"),
        ({"attributes": {"smile": 1}}, None, "need the generator"),
        ({"thresholds": {"arcface": 0.3}}, None, "threshold for arcface"),
        ({}, lambda: b"text", "cannot be used"),
        ({}, lambda: saved(pair()), "but it shows 2"),
        ({}, sample_path("coffee").read_bytes, "but it shows 0"),
    ],
)
def test_an_impossible_request_is_refused_with_its_cause(options, target, message):
    with pytest.raises(UsageError, match=message):
        check_request(Options(pack="builtin", **options), target and target())
