import shutil
import tomllib
from typing import get_args

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from agefm.flows.cli import app
from agefm.schemas.settings import Settings
from agefm_core.errors import UsageError
from agefm_core.evaluation.calibration import calibrate, check_pairs
from agefm_core.evaluation.similarity import similarities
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
    theirs = load_recogniser("dlib", "cpu").similarity(torch.from_numpy(rows)[:, None], torch.from_numpy(rows))
    np.testing.assert_allclose(similarities("dlib", rows, rows), theirs, atol=1e-5)


def test_every_recogniser_has_a_threshold_for_each_protocol():
    assert all(0 < spec.threshold(way) < 1 for spec in RECOGNISERS.values() for way in get_args(Protocol))


def test_the_command_prints_settings_near_the_shipped_thresholds(model_dir, data_dir, tmp_path):
    for person in sorted((data_dir / "lfw/tune").iterdir())[:25]:
        shutil.copytree(person, tmp_path / person.name, ignore=shutil.ignore_patterns("3.jpg"))
    result = CliRunner().invoke(app, ["models", "calibrate", str(tmp_path)], catch_exceptions=False)
    found = Settings(**tomllib.loads(result.stdout)).thresholds
    assert len(found) == 5
    assert found == pytest.approx({name: RECOGNISERS[name].threshold() for name in found}, abs=0.06)
