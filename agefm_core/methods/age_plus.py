"""The default method: a latent edit, a warp and shading, grown until the face passes its check."""

from typing import NamedTuple

from agefm_core.methods.method import Attempt, Canvas, Method, Phase
from agefm_core.methods.objective import Objective, Views
from agefm_core.methods.parts import Latent, Part, Shading, Warp
from agefm_core.methods.rules import LookRule
from agefm_core.options import Strength

CANVAS = Canvas("face", 128, roundness=3, feather=0.2)
GENERATOR_SIZE = 96
UNIT_ALLOWANCE = 0.037  # the SSIM that a budget of 1 may cost
FIRST_STEPS, RETRY_STEPS = 12, 4
VIEWS = Views(zoom=0.04, turn=0.04, shift=0.03, mirror=True, softening=0.7)


class Ladder(NamedTuple):
    budgets: tuple[float, ...]
    margin: float
    towards_target: float


LADDERS: dict[Strength, Ladder] = {
    "subtle": Ladder((0.6, 0.8, 1.05, 1.4, 1.9), margin=0.03, towards_target=0.5),
    "balanced": Ladder((1, 1.3, 1.7, 2.2, 2.8), margin=0.17, towards_target=0.7),
    "strong": Ladder((1.8, 2.2, 2.7, 3.3, 4), margin=0.22, towards_target=1.0),
}


def age_plus(strength: Strength, has_generator: bool) -> Method:
    # The budgets set each part's share. How much there is to share is up to the look rule.
    parts: tuple[Part, ...] = (Shading(2.5 / 255, cells=64), Warp(0.2, cells=16))
    if has_generator:
        parts += (Latent(0.045, GENERATOR_SIZE, colour=0.3),)
    ladder = LADDERS[strength]
    objective = Objective(ladder.towards_target, away_from_owner=1, views=VIEWS, by_say=True)

    def attempt(budget: float, steps: int, first_step: float) -> Attempt:
        return Attempt(budget, (Phase(parts, steps, LookRule(budget * UNIT_ALLOWANCE, first_step), objective),))

    first, *later = ladder.budgets
    attempts = attempt(first, FIRST_STEPS, 0.55), *(attempt(budget, RETRY_STEPS, 0.3) for budget in later)
    return Method(CANVAS, attempts, ladder.margin)
