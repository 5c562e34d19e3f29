import shutil

import pytest
import torch

from agefm.infra.jobs import train
from agefm_core.errors import UsageError
from agefm_core.evaluation.reader import portrait_of
from agefm_core.models import catalogue
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import normalised, to_tensor
from agefm_core.models.specs import RECOGNISERS
from agefm_core.models.weights import locate
from agefm_core.networks import guard, stepper
from agefm_core.pipeline.request import load_finder
from agefm_core.samples import sample_path
from agefm_core.training.guard_trainer import head_of, train_guard
from agefm_core.training.rule_trainer import RuleTrainer
from benchmarks.guard import crop_of


@pytest.fixture
def people(tmp_path, model_dir, monkeypatch):
    for name in ("astronaut", "hopper"):
        (tmp_path / "people" / name).mkdir(parents=True)
        shutil.copy(sample_path(name), tmp_path / "people" / name)
    monkeypatch.setattr(train, "SAVE_EVERY", 1)
    monkeypatch.setattr(train, "decoy_portraits", lambda _: {})
    return tmp_path / "people"


def run(people, name, seed=0):
    said = []
    train.train_rule(str(people), people.parent / name, steps=2, pairs=1, rate=0.01, seed=seed, say=said.append)
    return said


def test_a_stopped_training_ends_with_the_weights_of_an_unbroken_one(people, monkeypatch):
    whole, step = run(people, "whole"), RuleTrainer.step

    def stopping(trainer, *args):
        if trainer.done:
            raise KeyboardInterrupt
        return step(trainer, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RuleTrainer, "step", stopping)
        run(people, "parts")
    assert run(people, "parts") == whole[1:]
    files = (people.parent / name / catalogue.STEP_RULE.name for name in ("whole", "parts"))
    first, second, shipped = (stepper.load(path).stem.weight for path in (*files, locate(catalogue.STEP_RULE)))
    assert torch.equal(first, second) and not torch.equal(first, shipped)
    assert run(people, "parts") == ["2 steps are done already."]
    with pytest.raises(UsageError, match="other photos or settings"):
        run(people, "parts", seed=1)


def test_the_guard_learns_what_it_is_shown(model_dir):
    torch.manual_seed(0)
    files = (sample_path(name).read_bytes() for name in ("astronaut", "hopper"))
    clean, changed = (head_of(portrait_of(load_finder(PACKS["standard"]), file)) for file in files)
    network = guard.Guard(locate(catalogue.MOBILEFACENET))
    train_guard(network, [(clean, changed)], [clean], steps=15)
    crops = normalised(RECOGNISERS["mobilefacenet"], to_tensor([crop_of(clean), crop_of(changed)], torch.device("cpu")))
    low, high = network(crops).mean((1, 2)).tolist()
    assert low + 0.3 < high
