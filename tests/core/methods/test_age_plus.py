import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from agefm_core.evaluation.treatments import as_jpeg
from agefm_core.faces.geometry import square_to_pixels
from agefm_core.faces.paste import patches
from agefm_core.faces.skin import skin_weights
from agefm_core.methods.age_plus import RULE_ALLOWANCE
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.filters import look_of
from agefm_core.methods.learned import run_descent
from agefm_core.models.decoys import decoy_photos
from agefm_core.models.packs import PACKS
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline import align
from agefm_core.pipeline.experiment import Experiment
from agefm_core.pipeline.look_alikes import decoy_embeddings, decoy_portraits
from agefm_core.pipeline.method_choice import method_for
from agefm_core.pipeline.protector import Protector
from agefm_core.pipeline.targets import DRAWN_FROM
from agefm_core.samples import sample_path
from benchmarks.decoy_faces import kind_of

ASTRONAUT = sample_path("astronaut").read_bytes()


def noise(seed):
    return torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("seed", range(3))
def test_what_a_change_spends_is_its_ssim(seed):
    before = 0.5 + 0.05 * noise(seed)
    after = before + 0.01 * (seed + 1) * noise(seed + 9)
    expected = structural_similarity(before[0, 0].numpy(), after[0, 0].numpy(), data_range=1)
    assert look_of(before, after)[0].item() == pytest.approx(1 - expected, rel=0.03)


def test_a_gathered_change_marks_more_than_a_spread_one_of_the_same_cost():
    before, patch = 0.5 + 0.05 * noise(0), torch.zeros(1, 1, 128, 128)
    patch[..., 48:80, 48:80] = 1
    (gathered_cost, gathered), (spread_cost, spread) = (
        look_of(before, before + size * noise(1)) for size in (0.05 * patch, 0.0135)
    )
    assert gathered_cost <= spread_cost
    assert gathered > 2 * spread


def test_added_contrast_marks_more_than_the_same_contrast_removed():
    smooth, rough = torch.full((1, 1, 128, 128), 0.5), 0.5 + 0.03 * noise(0)
    assert look_of(smooth, rough)[1] > 1.5 * look_of(rough, smooth)[1]


@pytest.fixture(scope="module")
def protector(model_dir):
    return Protector(Options())


def prepared(protector, data):
    batch = protector.align([("a.png", data)])
    protector.parse(batch)
    return batch.faces[0]


def batch_of(face):
    return FaceBatch([face], torch.device("cpu"), "aligned", None, None, as_light=True)


def test_the_rule_spends_its_allowance_and_lights_the_skin_alone(protector):
    face, method = prepared(protector, ASTRONAUT), protector.method
    run_descent([face], [method.attempts[0].descent], protector.ensemble.surrogates, seed=0)
    ((_, _, change),) = patches(face.canvas, square_to_pixels(128), face.edit)
    before, after = (
        torch.from_numpy(one / 255).permute(2, 0, 1)[None].float() for one in (face.canvas, face.canvas + change)
    )
    assert look_of(before, after)[0].item() == pytest.approx(RULE_ALLOWANCE, rel=0.25)
    beside = (face.skin == 0) & (face.region > 0)
    assert beside.sum() > 200
    assert np.abs(face.edit.change[beside]).mean() < 0.01 < 2 < np.abs(face.edit.change[face.skin == 1]).mean()


def test_the_wall_before_a_profile_is_not_skin(protector, data_dir):
    face = prepared(protector, (data_dir / "london/turned/173/profile.jpg").read_bytes())
    skin, is_wall = skin_weights(face.canvas, face.frame, face.detection), face.canvas.min(2) > 205
    assert is_wall.mean() > 0.2
    assert skin[is_wall].mean() < 0.05
    assert skin[60:90, 70:95].mean() > 0.9


def test_a_soft_face_gets_a_soft_change(protector):
    face = prepared(protector, ASTRONAUT)
    soft = replace(face, canvas=cv2.GaussianBlur(face.canvas, (0, 0), 3))
    kept = [batch_of(one).sharpness[0, 0, 64, 64].item() for one in (face, soft)]
    assert kept[0] > 0.99 and kept[1] < 0.3


def test_the_rule_is_not_used_where_one_of_its_teachers_is_held_out():
    assert method_for(Options()).attempts[0].descent
    assert method_for(Options(recognisers={"facenet": "surrogate"})).attempts[0].descent
    assert not method_for(Options(recognisers={"facenet": "held_out"})).attempts[0].descent
    assert not method_for(Options(), Experiment(held_out="edgeface-xs")).attempts[0].descent


def test_the_commercial_pack_has_no_file_that_forbids_it():
    assert {file.licence for file in PACKS["commercial"].files} == {"MIT", "Apache-2.0", "CC0-1.0"}


def test_an_attribute_adds_to_the_rules_change(model_dir):
    changes = []
    for amount in (0, 2):
        protector = Protector(
            Options(attributes={"smile": amount}, thresholds=dict.fromkeys(PACKS["standard"].roles, 2))
        )
        (result,) = protector.protect([("a.png", ASTRONAUT)])
        assert result.faces[0].attempts == 1
        changes.append(1 - result.faces[0].ssim)
    assert changes[1] > 1.2 * changes[0]


def test_a_child_gets_a_child_as_its_decoy_and_the_limits_of_its_kind(protector):
    pixels = dict(decoy_photos(PACKS["standard"].decoy_sheets))["sfhq-age-r1c2"]
    child, adult = prepared(protector, as_jpeg(pixels, 95)), prepared(protector, ASTRONAUT)
    seeded = [replace(child, seed=seed) for seed in range(DRAWN_FROM)]
    protector.aligner._targets.assign(seeded)
    chosen = {face.target.name for face in seeded}
    assert len(chosen) == DRAWN_FROM and "sfhq-age-r1c2" not in chosen
    assert all(name.startswith("sfhq-age") and name.rsplit("-r")[-1][0] in "123" for name in chosen)
    for member in (one for one in protector.ensemble.members if one.limit is not None):
        own, usual = (face.limits[member.recogniser.name] for face in (child, adult))
        assert usual == pytest.approx((member.threshold, member.limit, member.threshold - 0.01))
        assert usual.first < own.first < own.second < own.threshold
    fixed = prepared(Protector(Options(thresholds={"mobilefacenet": 0.2})), as_jpeg(pixels, 95))
    assert fixed.limits["mobilefacenet"].threshold == 0.2


def test_adults_get_decoys_of_their_own_sex(protector, data_dir):
    with (data_dir / "london/london_info.csv").open() as table:
        people = list(csv.DictReader(table))[1::9]
    files = ((data_dir / f"london/people/{one['face_id']}/neutral.jpg").read_bytes() for one in people)
    kinds = [kind_of(prepared(protector, file).target.name).lower() for file in files]
    assert sum(kind == one["face_gender"][0] for kind, one in zip(kinds, people, strict=True)) >= len(people) - 1


def test_the_shipped_embeddings_are_the_decoys_own(protector):
    sheets = PACKS["standard"].decoy_sheets
    portraits = list(decoy_portraits(sheets).values())[::60]
    for one in protector.ensemble.recognisers:
        computed = one.embed([one.crop(*portrait) for portrait in portraits])
        assert one.similarity(computed, decoy_embeddings(sheets, one, "aligned")[::60]).min() > 0.97


def test_a_small_face_is_changed_within_what_its_photo_can_hold(protector):
    small = cv2.resize(decode(ASTRONAUT).rgb, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA)
    (result,) = protector.protect([("small.jpg", as_jpeg(small, 90))])
    (face,) = result.faces
    assert face.box[2] - face.box[0] < 32
    assert (face.status, face.attempts <= 2) == ("protected", True)


def test_a_copy_that_lost_its_mark_is_held_back_or_covered(protector):
    (first,) = protector.protect([("a.png", ASTRONAUT)])
    assert first.status == "protected"
    shared = as_jpeg(cv2.resize(decode(first.data).rgb, (440, 440), interpolation=cv2.INTER_AREA), 85)
    (second,) = protector.protect([("b.jpg", shared)])
    assert (second.status, second.cause, second.data) == ("weak", "already_changed", None)
    assert second.faces[0].attempts == 1
    (covered,) = Protector(Options(on_weak="cover")).protect([("b.jpg", shared)])
    assert [face.status for face in covered.faces] == ["covered"]


def test_a_copy_that_the_guard_only_doubts_is_not_led_back_to_its_owner(protector, data_dir, monkeypatch):
    files = [(file.parent.name, file.read_bytes()) for file in sorted(data_dir.glob("lfw/tune/*/*.jpg"))[:24:3]]
    central = Protector(Options(on_weak="keep"), experiment=Experiment(central_face_only=True))
    owners = torch.stack([face.original["edgeface-xxs"] for face in central.align(files).faces])
    copies = [("copy.jpg", as_jpeg(decode(result.data).rgb, 90)) for result in central.protect(files)]

    def likeness(score):
        monkeypatch.setattr(align, "guard_scores", lambda _, crops, __: np.full(len(crops), score))
        again = [("again.jpg", as_jpeg(decode(result.data).rgb, 95)) for result in central.protect(copies)]
        return (torch.stack([face.original["edgeface-xxs"] for face in central.align(again).faces]) * owners).sum(1)

    assert likeness(-1).mean() < likeness(-9).mean() - 0.05
