"""The work of `agefm models train`."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

import safetensors.torch
import torch

from agefm.infra.executor.progress import progress
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.dataset import people_in
from agefm.infra.source.listing import Source
from agefm.infra.storage import open_storage
from agefm.schemas.errors import as_usage_error
from agefm.schemas.recipe import key_of
from agefm_core.errors import UsageError
from agefm_core.evaluation.reader import portrait_of
from agefm_core.models import catalogue
from agefm_core.models.packs import PACKS, TEACHERS
from agefm_core.models.recogniser import default_device, load_recogniser
from agefm_core.models.specs import RECOGNISERS
from agefm_core.models.weights import locate
from agefm_core.networks import guard, stepper
from agefm_core.networks.checkpoint import halved
from agefm_core.pipeline.look_alikes import LookAlikes, decoy_portraits
from agefm_core.pipeline.request import load_finder
from agefm_core.training.examples import Example, example_of
from agefm_core.training.rule_trainer import GUIDES, RuleTrainer

CHECKPOINT, CRITIC, SAVE_EVERY = "checkpoint.pt", "critic.safetensors", 25
_PACK = PACKS["standard"]


def train_rule(
    dataset: str, out: Path, steps: int, pairs: int, rate: float, seed: int, say: Callable[[str], None]
) -> None:
    """Goes on from the checkpoint in `out`, or else from the shipped weights."""
    with as_usage_error():
        source, dest = Source(dataset), open_storage(str(out))
        photos = [[entry.path for entry in entries] for entries in people_in(source).values()]
        recipe = key_of([photos, pairs, rate, seed])
        saved = torch.load(out / CHECKPOINT, "cpu", weights_only=True) if (out / CHECKPOINT).exists() else None
    if saved and saved["recipe"] != recipe:
        raise UsageError(f"{out} holds a training on other photos or settings: repeat those, or choose a new folder.")
    if saved and saved["done"] >= steps:
        return say(f"{saved['done']:,} steps are done already.")
    specs = [RECOGNISERS[name] for name in TEACHERS]
    fetch_missing([*_PACK.files, *(spec.weights for spec in specs)], announce=True)
    teachers = [load_recogniser(spec, default_device()) for spec in specs]
    look_alikes = LookAlikes(_PACK.decoy_sheets, teachers[:GUIDES], "aligned")
    people = _people(source, photos, partial(example_of, teachers=teachers, look_alikes=look_alikes))
    critic = guard.load(locate(catalogue.GUARD), locate(catalogue.MOBILEFACENET))
    trainer = RuleTrainer(stepper.load(locate(catalogue.STEP_RULE)), critic, teachers, look_alikes, people, rate)
    if saved:
        trainer.restore(saved)
    while trainer.done < steps:
        losses = trainer.step(pairs, steps, seed)
        if trainer.done % SAVE_EVERY == 0 or trainer.done == steps:
            torch.save(trainer.state() | {"recipe": recipe}, state := io.BytesIO())
            dest.write(catalogue.STEP_RULE.name, safetensors.torch.save(halved(trainer.average)))
            dest.write(CRITIC, safetensors.torch.save(halved(trainer.critic)))
            dest.write(CHECKPOINT, state.getvalue())
            say(f"Step {trainer.done:,}: {', '.join(f'{name} {loss:.4f}' for name, loss in losses.items())}")
    return None


def _people(source: Source, photos: list[list[str]], example: Callable[..., Example]) -> list[list[Example]]:
    """With every other decoy, for children and the old. The rest are left to judge the result on."""
    people = []
    with as_usage_error(), progress("Finding faces", sum(map(len, photos)), shown=True) as advance:
        for paths in photos:
            portraits = (portrait_of(load_finder(_PACK), source.read(path)) for path in paths)
            people.append([example(*portrait) for portrait in portraits if portrait])
            advance(len(paths))
    if not any(people):
        raise UsageError(f"No face was found in {source.uri}.")
    decoys = list(decoy_portraits(_PACK.decoy_sheets).values())[::2]
    return [*filter(None, people), *([example(*one)] for one in decoys)]
