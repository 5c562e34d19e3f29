"""The default method: a latent edit, a warp and shading, grown until the face passes its check."""

from typing import NamedTuple

from agefm_core.methods.method import Attempt, Canvas, Method, Phase
from agefm_core.methods.objective import Objective, Views
from agefm_core.methods.parts import Latent, Part, Shading, Warp
from agefm_core.methods.rules import LookRule
from agefm_core.options import Strength

CANVAS = Canvas("face", 128, roundness=3, feather=0.2, as_light=True)
GENERATOR_SIZE = 96
UNIT_ALLOWANCE = 0.035  # the SSIM that a budget of 1 may cost
VIEWS = Views(zoom=0.04, turn=0.04, shift=0.03, mirror=True, softening=0.7)
# A face that has failed three times is seldom aligned the same way twice, and hiding its owner is all that counts.
LAST_RESORT = Objective(0, 1, far_enough=-0.1, views=Views(zoom=0.1, turn=0.12, shift=0.08, softening=0.7), by_say=True)


class Ladder(NamedTuple):
    budgets: tuple[float, ...]
    margin: float
    towards_target: float


LADDERS: dict[Strength, Ladder] = {
    "subtle": Ladder((0.6, 0.8, 1.05, 1.4, 1.9), margin=0.03, towards_target=0.5),
    "balanced": Ladder((1, 1.3, 1.7, 2.2, 2.8), margin=0.15, towards_target=0.8),
    "strong": Ladder((1.7, 2, 2.3, 2.6, 3), margin=0.2, towards_target=1.0),
}


def age_plus(strength: Strength, has_generator: bool) -> Method:
    # The budgets set each part's share. How much there is to share is up to the look rule.
    parts: tuple[Part, ...] = (Shading(1.7 / 255, cells=64), Warp(0.2, cells=16))
    if has_generator:
        parts += (Latent(0.045, GENERATOR_SIZE, colour=0.5),)
    ladder = LADDERS[strength]
    usual = Objective(ladder.towards_target, away_from_owner=1, views=VIEWS, by_say=True)
    steps = (
        (12, 0.55, usual),
        (4, 0.3, usual),
        (4, 0.3, usual),
        (6, 0.4, LAST_RESORT),
        (6, 0.4, LAST_RESORT),
    )
    attempts = (
        Attempt(budget, (Phase(parts, count, LookRule(budget * UNIT_ALLOWANCE, first_step), objective),))
        for budget, (count, first_step, objective) in zip(ladder.budgets, steps, strict=True)
    )
    return Method(CANVAS, tuple(attempts), ladder.margin)
