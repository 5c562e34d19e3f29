"""Loads every network of a pack, as a run would."""

from functools import partial

import torch

from agefm_core.arrays import Floats
from agefm_core.faces.masks import load_hair_parser
from agefm_core.methods.learned import load_stepper
from agefm_core.models.generator import load_generator
from agefm_core.models.guard import load_guard
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import Recogniser, default_device, load_recogniser
from agefm_core.models.sanity_check import sanity_check
from agefm_core.pipeline.request import load_finder


def check_loading(pack: Pack) -> None:
    device = default_device()
    load_finder(pack)
    if pack.hair_parser:
        load_hair_parser(pack.hair_parser, device)
    if pack.guard:
        load_guard(pack.guard, device)
    if pack.step_rule:
        load_stepper(pack.step_rule, device)
    if pack.generator:
        load_generator(pack.generator, device)
    recognisers = [load_recogniser(spec, device) for spec in pack.recognisers.values()]
    for recogniser in recognisers:
        if pack.roles[recogniser.name] == "surrogate":
            recogniser.require_gradient()
        if recogniser.spec.weights.by_hand:
            remedy = f"every file loads, but {recogniser.spec.weights.name} does not hold trained weights"
            sanity_check(recogniser.spec, partial(_embed, recogniser), remedy)


def _embed(recogniser: Recogniser, images: Floats) -> Floats:
    return recogniser.network(torch.from_numpy(images).to(recogniser.device)).cpu().numpy()
