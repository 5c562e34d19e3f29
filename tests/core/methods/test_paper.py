"""Each equation of the paper, held on saved files. Step counts are cut short where they do not matter."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from agefm_core.faces.geometry import crop
from agefm_core.faces.masks import texture_mask
from agefm_core.faces.paste import FaceEdit, patches
from agefm_core.methods import paper
from agefm_core.methods.objective import Objective
from agefm_core.methods.parts import Latent, Noise
from agefm_core.methods.rules import SignRule
from agefm_core.models.recogniser import load_recogniser
from agefm_core.models.specs import RECOGNISERS
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.protector import Protector
from agefm_core.samples import sample_path

ASTRONAUT, HOPPER = (sample_path(name).read_bytes() for name in ("astronaut", "hopper"))


def run(monkeypatch, name, steps, pack="standard", watch=None, **options):
    method = paper.METHODS[name]
    (attempt,) = method.attempts
    phases = tuple(replace(phase, steps=count) for phase, count in zip(attempt.phases, steps, strict=True))
    monkeypatch.setitem(paper.METHODS, name, replace(method, attempts=(replace(attempt, phases=phases),)))
    protector = Protector(Options(method=name, pack=pack, on_weak="keep", **options), HOPPER)
    if watch:
        watch(protector)
    batch = protector.align([("a.png", ASTRONAUT)])
    for stage in (protector.parse, protector.mask, protector.invert, protector.attack):
        stage(batch)
    (result,) = protector.score(batch)
    return batch.faces[0], result, decode(result.data).rgb.astype(int) - decode(ASTRONAUT).rgb


def reach_of(mask, face):
    """The photo's pixels that a canvas mask touches, with the interpolation's reach."""
    photo = decode(ASTRONAUT).rgb
    wide = cv2.dilate(mask.astype(np.float32), np.ones((7, 7)))
    ((top, left, patch),) = patches(photo, face.frame, FaceEdit(np.dstack([wide] * 3)))
    touched = np.zeros(photo.shape[:2], bool)
    touched[top : top + patch.shape[0], left : left + patch.shape[1]] = patch[..., 0] > 0
    return touched


def test_the_defaults_are_the_papers():
    latent, noise = paper.METHODS["age-ftm"].attempts[0].phases
    assert (latent.parts, latent.steps) == ((Latent(0.1, 256),), 10)
    assert (noise.parts, noise.steps) == ((Noise(16 / 255, "hair"),), 50)
    assert (latent.rule.step * 0.1, noise.rule.step * 16) == pytest.approx((0.02, 2))
    assert latent.objective == noise.objective == Objective()
    masks = {name: method.mask for name, method in paper.METHODS.items()}
    assert masks == {
        "tma": "texture",
        "ftm": "hair",
        "age": None,
        "age-tma": "texture",
        "age-ftm": "hair",
        "tip-im": "none",
        "pgd": "none",
    }


@pytest.mark.parametrize("name", paper.METHODS)
def test_no_method_passes_a_face_that_is_only_just_under_the_thresholds(name, model_dir):
    members = [
        member for member in Protector(Options(method=name), HOPPER).ensemble.members if member.role == "surrogate"
    ]
    assert [member.threshold - member.limit for member in members] == pytest.approx([0.2] * 2)


def test_equation_1_is_one_minus_the_cosine_with_the_target(model_dir):
    embeddings, originals, targets = torch.tensor([[[1.0, 0]], [[0, 1.0]], [[0.6, 0.8]]])
    recogniser = load_recogniser(RECOGNISERS["mobilefacenet"], "cpu")
    assert Objective().loss(recogniser, embeddings, originals, targets).item() == pytest.approx(0.4)
    away = Objective(away_from_owner=1)
    assert away.loss(recogniser, embeddings, originals, targets).item() == pytest.approx(1.4)
    assert away.loss(recogniser, embeddings, -embeddings, None).item() == 0


def test_equation_3_marks_what_differs_from_its_blur():
    image = decode(ASTRONAUT).rgb[:256, 100:356]
    blurred = ndimage.gaussian_filter(image / 255, (5, 5, 0), radius=(9, 9, 0), mode="mirror")
    expected = np.abs(image / 255 - blurred) > 0.003
    assert 0.3 < expected.mean() < 0.95
    assert (texture_mask(image) == expected).mean() > 0.9999
    assert not texture_mask(np.full((64, 64, 3), 90, np.uint8)).any()


def test_a_sign_step_is_projected_onto_the_budget():
    value, velocity = torch.tensor([[0.95, -0.95, 0, 0.5], [-1e-9, 7, 3, 0]])
    assert SignRule(0.125).move(value, velocity, torch.tensor(1.0), 0, 1).tolist() == [1, -1, -0.125, 0.5]


@pytest.mark.parametrize("name", ["pgd", "tma", "tip-im"])
@pytest.mark.parametrize(("steps", "largest"), [(1, 2), (12, 16)])
def test_noise_keeps_its_step_and_budget_after_saving(monkeypatch, name, steps, largest):
    _, result, difference = run(monkeypatch, name, [steps], pack="builtin")
    assert np.abs(difference).max() == largest
    (score,) = result.faces[0].scores
    assert score.target_similarity > score.clean_target_similarity


def test_tma_changes_textured_pixels_only(monkeypatch):
    face, _, _ = run(monkeypatch, "tma", [3], pack="builtin")
    texture = texture_mask(face.canvas)
    assert not face.edit.change[~texture].any()
    assert (face.edit.change[texture] != 0).mean() > 0.3


def test_equation_5_ftm_changes_textured_hair_only(monkeypatch, model_dir):
    face, _, difference = run(monkeypatch, "ftm", [3])
    assert face.hair[25:45, 110:150].mean() > 0.9  # above the forehead
    assert not face.hair[115:200, 100:156].any()  # eyes, nose and mouth
    mask = texture_mask(face.canvas) & face.hair[..., None]
    assert not face.edit.change[~mask].any()
    assert difference.any()
    assert not difference[~reach_of(mask.any(2), face)].any()


def test_equation_9_ramps_the_attribute_and_holds_the_latent_budget(monkeypatch, model_dir):
    codes, attackers = [], []

    def watch(protector):
        attackers.append(protector.attacker)
        decode_latent = protector.attacker.plain.generator.decode
        spy = lambda code, _: codes.append(code.detach()[0]) or decode_latent(code)  # noqa: E731
        monkeypatch.setattr(protector.attacker.plain.generator, "decode", spy)

    face, _, _ = run(monkeypatch, "age", [6], watch=watch, attributes={"smile": 1.0})
    attribute = attackers[0].plain.attribute
    *_, final = walk = codes[-7:]
    for k, code in enumerate(walk):
        offset = code - face.latent - k / 6 * attribute
        assert offset.abs().max().item() == pytest.approx(min(0.02 * k, 0.1), abs=1e-5)
    torch.testing.assert_close(final, face.latent + attribute + 0.1 * face.values["latent"])


def test_equation_10_adds_the_masked_noise_to_the_generators_edit(monkeypatch, model_dir):
    age, _, _ = run(monkeypatch, "age", [1])
    both, _, difference = run(monkeypatch, "age-ftm", [1, 2])
    noise = both.edit.change - age.edit.change
    assert np.abs(noise[both.mask == 0]).max() < 1e-3
    assert np.abs(noise).max() == pytest.approx(4, abs=1e-3)
    assert crop(np.abs(difference).astype(np.uint8), both.frame, 256)[115:200, 100:156].mean() > 1
