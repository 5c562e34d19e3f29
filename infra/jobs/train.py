"""The work of `agefm models train`."""

import io
from collections.abc import Callable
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
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import default_device, load_recogniser
from agefm_core.models.weights import locate
from agefm_core.networks import stepper
from agefm_core.pipeline.request import load_finder
from agefm_core.pipeline.targets import decoy_portraits
from agefm_core.training.rule_trainer import Example, RuleTrainer, example_of

CHECKPOINT, SAVE_EVERY = "checkpoint.pt", 25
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
    fetch_missing(_PACK.files, announce=True)
    roles, device = _PACK.roles, default_device()
    teachers = [load_recogniser(spec, device) for name, spec in _PACK.recognisers.items() if roles[name] == "surrogate"]
    trainer = RuleTrainer(stepper.load(locate(catalogue.STEP_RULE)), teachers, _people(source, photos), rate)
    if saved:
        trainer.restore(saved)
    while trainer.done < steps:
        losses = trainer.step(pairs, steps, seed)
        if trainer.done % SAVE_EVERY == 0 or trainer.done == steps:
            weights = {name: value.half().cpu().contiguous() for name, value in trainer.average.state_dict().items()}
            torch.save(trainer.state() | {"recipe": recipe}, state := io.BytesIO())
            dest.write(catalogue.STEP_RULE.name, safetensors.torch.save(weights))
            dest.write(CHECKPOINT, state.getvalue())
            say(f"Step {trainer.done:,}: {', '.join(f'{name} {loss:.4f}' for name, loss in losses.items())}")
    return None


def _people(source: Source, photos: list[list[str]]) -> list[list[Example]]:
    """With the decoys, which bring children and the old."""
    people = []
    with as_usage_error(), progress("Finding faces", sum(map(len, photos)), shown=True) as advance:
        for paths in photos:
            portraits = (portrait_of(load_finder(_PACK), source.read(path)) for path in paths)
            people.append([example_of(*portrait) for portrait in portraits if portrait])
            advance(len(paths))
    if not any(people):
        raise UsageError(f"No face was found in {source.uri}.")
    return [*filter(None, people), *([example_of(*one)] for one in decoy_portraits(_PACK.decoy_sheets).values())]
