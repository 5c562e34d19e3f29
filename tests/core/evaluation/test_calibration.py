import shutil
from typing import get_args

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from agefm.flows.cli.main import app
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError
from agefm_core.evaluation.calibration import calibrate, check_fit, check_pairs
from agefm_core.evaluation.similarity import similarities
from agefm_core.models.packs import PACKS, pack_for
from agefm_core.models.recogniser import load_recogniser
from agefm_core.models.specs import RECOGNISERS, Protocol


def test_the_threshold_lets_one_impostor_pair_in_a_hundred_pass():
    people = [str(photo // 2) for photo in range(50)]
    matrix = np.full((50, 50), 9.0)  # the diagonal and the mirrored half must not count
    pairs = [(a, b) for b in range(50) for a in range(b)]
    for count, pair in enumerate((pair for pair in pairs if people[pair[0]] != people[pair[1]]), 1):
        matrix[pair] = count / 10_000
    for first in range(0, 50, 2):
        matrix[first, first + 1] = 0.1 if first < 10 else 0.5
    assert calibrate(matrix, people) == (0.1188, 20 / 25, 25, 1200)


@pytest.mark.parametrize(("people", "cause"), [("aabbcc", "12 pairs of strangers"), (range(60), "two usable photos")])
def test_too_few_pairs_are_refused(people, cause):
    with pytest.raises(UsageError, match=cause):
        check_pairs(list(map(str, people)))


def test_stored_similarities_are_the_recognisers_own():
    rows = np.random.default_rng(0).normal(0, 0.05, (3, 128)).astype(np.float32)
    theirs = load_recogniser(RECOGNISERS["dlib"], "cpu").similarity(
        torch.from_numpy(rows)[:, None], torch.from_numpy(rows)
    )
    np.testing.assert_allclose(similarities("dlib", rows, rows), theirs, atol=1e-5)


def test_every_standard_recogniser_has_a_threshold_for_each_protocol():
    specs = PACKS["standard"].recognisers.values()
    assert all(0 < spec.threshold(way) < 1 for spec in specs for way in get_args(Protocol))


def test_a_model_that_misses_most_owners_is_refused():
    people = [str(photo // 2) for photo in range(50)]
    with pytest.raises(UsageError, match="mine recognises only 0% of the pairs"):
        check_fit("mine", calibrate(np.full((50, 50), 0.9), people))


def test_the_command_prints_settings_near_the_shipped_thresholds(model_dir, data_dir, tmp_path):
    for person in sorted((data_dir / "lfw/tune").iterdir())[:25]:
        shutil.copytree(person, tmp_path / person.name, ignore=shutil.ignore_patterns("3.jpg"))
    config = tmp_path / "mine.toml"
    config.write_text(
        f"[recognisers.mine]\nrole = 'checker'\nfile = '{model_dir / 'MobileFaceNet.onnx'}'\nchannels = 'rgb'\n"
        "mean = [123.675, 116.28, 103.53]\nstd = [58.395, 57.12, 57.375]\n"
    )
    call = ["models", "calibrate", str(tmp_path), "--config", str(config)]
    config.write_text(config.read_text() + CliRunner().invoke(app, call, catch_exceptions=False).stdout)
    options = Settings.load(config).options
    found = options.thresholds
    assert len(found) == 4
    assert found == pytest.approx({name: RECOGNISERS[name].threshold() for name in found}, abs=0.06)
    # The same network, from its other file.
    assert pack_for(options).recognisers["mine"].threshold() == pytest.approx(found["mobilefacenet"], abs=0.01)
