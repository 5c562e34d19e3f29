"""The default method: light and a warp, grown until the face passes its check."""

from dataclasses import replace
from typing import NamedTuple

from agefm_core.methods.method import Attempt, Canvas, Descent, Method, Phase
from agefm_core.methods.objective import CheckObjective, Views
from agefm_core.methods.parts import Latent, Perturbation, Shading, Warp
from agefm_core.methods.rules import LookRule
from agefm_core.models.weights import WeightFile
from agefm_core.options import Strength

CANVAS = Canvas("face", 128, roundness=3, feather=0.2, as_light=True)
GENERATOR_SIZE = 96
LATENT = Latent(0.045, GENERATOR_SIZE, colour=0.5)
UNIT_ALLOWANCE, RULE_ALLOWANCE = 0.038, 0.041  # the SSIM that a budget of 1 may cost
VIEWS = Views(zoom=0.04, turn=0.04, shift=0.03, mirror=True, softening=0.7)
# A face that has failed twice is seldom aligned the same way twice.
WIDE_VIEWS = Views(zoom=0.1, turn=0.12, shift=0.08, softening=0.7)
WIDEST_VIEWS = Views(zoom=0.18, turn=0.2, shift=0.14, softening=0.7)
TURN_ALLOWANCE = 0.55
RULE_MARGIN = 0.75  # of the plain one, since its change fits the surrogates less closely
CALM_VIEWS = Views(zoom=0.02, turn=0.02, shift=0.02, mirror=True)
# Its share of the budget and of the target's pull, its rounds, its views, and the looks that it takes in a round.
RULE_PLANS = (
    (1, 1, 5, CALM_VIEWS, 1),
    (0.9, 0.9, 6, CALM_VIEWS, 1),
    (0.85, 0.55, 6, VIEWS, 1),
    (0.85, 0.1, 6, VIEWS, 2),
    (0.85, 0, 6, WIDE_VIEWS, 2),
)


class Ladder(NamedTuple):
    budgets: tuple[float, ...]
    margin: float
    towards_target: float


LADDERS: dict[Strength, Ladder] = {
    "subtle": Ladder((0.6, 0.8, 1.05, 1.4, 1.9, 2.3), margin=0.03, towards_target=0.5),
    "balanced": Ladder((1, 1.25, 1.7, 2.2, 2.7, 3.2), margin=0.15, towards_target=0.7),
    "strong": Ladder((1.6, 1.9, 2.2, 2.5, 2.9, 3.3), margin=0.2, towards_target=1.0),
}


def pull_on(turn: float) -> float:
    """The share of the target's pull that a turned face gets. The decoys are frontal, and would dent a profile."""
    return 1 - 0.75 * turn


def allowance_on(turn: float) -> float:
    """Times a frontal face's. A profile has less to work with, and a tracker may align it in many ways."""
    return 1 + TURN_ALLOWANCE * turn


def learned(strength: Strength, weights: WeightFile, has_attributes: bool) -> Method:
    """By the step rule. The faces that it fails on, mostly masked or in profile, get the last plain attempts."""
    method, pull = plain(strength, has_generator=has_attributes), LADDERS[strength].towards_target
    attempts = []
    for plain_attempt, (size, share, rounds, views, looks) in zip(method.attempts, RULE_PLANS, strict=False):
        budget = round(size * plain_attempt.budget, 2)
        attempts.append(
            Attempt(budget, descent=Descent(weights, budget * RULE_ALLOWANCE, rounds, pull * share, views, looks))
        )
    return replace(method, margin=method.margin * RULE_MARGIN, attempts=(*attempts, *method.attempts[-2:]))


def plain(strength: Strength, has_generator: bool) -> Method:
    """By plain gradient steps, which also move the generator's code."""
    # The budgets set each part's share. How much there is to share is up to the look rule.
    parts: tuple[Perturbation, ...] = (Shading(1.7 / 255, cells=64), Warp(0.13, cells=16))
    if has_generator:
        parts += (LATENT,)
    ladder = LADDERS[strength]
    pull = ladder.towards_target
    hiding = CheckObjective(0, 1, WIDEST_VIEWS, focus=4)  # the decoy no longer counts
    # Steps, the first one's size, those at which the latent code moves, and the objective.
    plans = (
        (12, 0.55, (1, 4, 8), CheckObjective(pull, 1, VIEWS)),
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
