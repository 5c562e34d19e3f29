"""Gives a batch of faces an attempt by the step rule."""

from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import Tensor

from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.method import Descent, Method
from agefm_core.methods.optimiser import Fields
from agefm_core.methods.step_rule import Guide, Scene, descend, masks_of
from agefm_core.models.recogniser import Recogniser
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks import stepper


@cache
def load_stepper(file: WeightFile, device: torch.device) -> stepper.Stepper:
    return stepper.load(locate(file)).to(device)


@torch.no_grad()
def run_descent(method: Method, plan: Descent, batch: FaceBatch, surrogates: Sequence[Recogniser], seed: int) -> Tensor:
    """Starts afresh, so that a face can begin at any attempt. Stores each edit and returns the changed canvases."""
    random = torch.Generator().manual_seed(seed * len(method.attempts) + batch.faces[0].attempts)

    def view(surrogate: Recogniser, images: Tensor, count: int) -> Tensor:
        return batch.crop_for(surrogate, images, plan.views.draw(random, count).to(batch.device))

    guides = [
        Guide(
            one,
            partial(view, one),
            batch.originals[one.name],
            batch.targets[one.name],
            plan.towards_target,
            batch.limits[one.name],
        )
        for one in surrogates
    ]
    asked = Fields(torch.zeros_like(batch.image))
    if edit := method.latent:  # an attribute was asked for, so it is not counted against the look
        asked = asked.plus({edit: edit.field(torch.zeros_like(batch.latent), batch, 1)}, batch)
    masks = (*masks_of(batch.region, batch.skin, batch.beside_pupils), batch.sharpness)
    scene = Scene((batch.image + asked.change).clamp(0, 1), *masks)
    network = load_stepper(plan.weights, batch.device)
    light, flow = descend(network, scene, guides, plan.allowance * batch.tolerance, plan.rounds)
    fields = Fields(scene.render(light, flow) - Scene(batch.image, *masks).moved(flow), scene.shift(flow))
    for face, change in zip(batch.faces, fields.edits(as_light=True), strict=True):
        face.edit = change
        face.attempts += 1
    return fields.render(batch)
