"""The default method: a latent edit, a warp and shading, grown until the face passes its check."""

from typing import NamedTuple

from agefm_core.methods.method import Attempt, Canvas, Method, Phase
from agefm_core.methods.objective import CheckObjective, Views
from agefm_core.methods.parts import Latent, Perturbation, Shading, Warp
from agefm_core.methods.rules import LookRule
from agefm_core.options import Strength

CANVAS = Canvas("face", 128, roundness=3, feather=0.2, as_light=True)
GENERATOR_SIZE = 96
UNIT_ALLOWANCE = 0.038  # the SSIM that a budget of 1 may cost
VIEWS = Views(zoom=0.04, turn=0.04, shift=0.03, mirror=True, softening=0.7)
# A face that has failed twice is seldom aligned the same way twice.
WIDE_VIEWS = Views(zoom=0.1, turn=0.12, shift=0.08, softening=0.7)
WIDEST_VIEWS = Views(zoom=0.18, turn=0.2, shift=0.14, softening=0.7)


class Ladder(NamedTuple):
    budgets: tuple[float, ...]
    margin: float
    towards_target: float


LADDERS: dict[Strength, Ladder] = {
    "subtle": Ladder((0.6, 0.8, 1.05, 1.4, 1.9, 2.3), margin=0.03, towards_target=0.5),
    "balanced": Ladder((1, 1.25, 1.7, 2.2, 2.7, 3.2), margin=0.15, towards_target=0.7),
    "strong": Ladder((1.6, 1.9, 2.2, 2.5, 2.9, 3.3), margin=0.2, towards_target=1.0),
}


def age_plus(strength: Strength, has_generator: bool) -> Method:
    # The budgets set each part's share. How much there is to share is up to the look rule.
    parts: tuple[Perturbation, ...] = (Shading(1.7 / 255, cells=64), Warp(0.13, cells=16))
    if has_generator:
        parts += (Latent(0.045, GENERATOR_SIZE, colour=0.5),)
    ladder = LADDERS[strength]
    pull = ladder.towards_target
    hiding = CheckObjective(0, 1, WIDEST_VIEWS, focus=4)  # the decoy no longer counts
    # Steps, the first one's size, those at which the latent code moves, and the objective.
    plans = (
        (12, 0.55, (1, 4, 8), CheckObjective(pull, 1, VIEWS, thrifty=True)),
        (3, 0.3, (), CheckObjective(pull, 1, VIEWS)),
        # What is left is mostly masked or in profile. More steps help it more than a larger budget, and mark it less.
        (8, 0.4, (0, 4), CheckObjective(pull * 0.3, 1, WIDE_VIEWS)),
        (12, 0.4, (1, 5), hiding),
        (20, 0.4, (1, 5, 9), hiding),
        (24, 0.35, (1, 5, 9, 13), hiding),
    )
    attempts = (
        Attempt(budget, (Phase(parts, steps, LookRule(budget * UNIT_ALLOWANCE, first), aim, latent_steps=moves),))
        for budget, (steps, first, moves, aim) in zip(ladder.budgets, plans, strict=True)
    )
    return Method(CANVAS, tuple(attempts), ladder.margin)
