import numpy as np
import pytest

from agefm_core.evaluation.reader import crops_of, embed, portrait_of
from agefm_core.evaluation.treatments import treatments_for
from agefm_core.evaluation.undoing import undone
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.metrics.look import psnr
from agefm_core.models.packs import PACKS
from agefm_core.options import Options
from agefm_core.pipeline.protector import Protector
from agefm_core.pipeline.request import load_finder
from agefm_core.samples import sample_path


@pytest.fixture(scope="module")
def portrait():
    return portrait_of(load_finder(PACKS["builtin"]), sample_path("astronaut").read_bytes())


def likeness(*portraits):
    return psnr(*(crop(rgb, frame_of(face, "arcface"), 112) for rgb, face in portraits))


def test_each_treatment_changes_the_face_and_keeps_track_of_it(portrait):
    treated = {name: treat(portrait) for name, treat in treatments_for(PACKS["builtin"]).items()}
    scores = {name: likeness(portrait, each) for name, each in treated.items()}
    assert 50 > scores["jpeg-90"] > scores["jpeg-75"] > scores["jpeg-50"] > 28
    assert 26 < scores["half-size"] < 40 and 26 < scores["blur"] < 40
    assert treated["half-size"].rgb.shape == (256, 256, 3)
    assert not np.ptp(treated["greyscale"].rgb, axis=2).any()


def test_the_purifier_redraws_the_head_alone(portrait, model_dir):
    purified = treatments_for(PACKS["standard"])["purifier"](portrait)
    assert 24 < likeness(portrait, purified) < 45
    np.testing.assert_array_equal(purified.rgb[300:], portrait.rgb[300:])


def test_undoing_leads_a_copy_back_towards_its_owner(model_dir):
    protector, file = Protector(Options()), sample_path("astronaut").read_bytes()
    (result,) = protector.protect([("a.png", file)])
    owner, copy = (portrait_of(protector.finder, data) for data in (file, result.data))
    seen = (owner, copy, *undone([copy], protector.ensemble.surrogates))
    own, hidden, back = (
        row["edgeface-xxs"] for row in embed([crops_of(one, ["edgeface-xxs"], "aligned") for one in seen])
    )
    assert own @ back > own @ hidden + 0.1
