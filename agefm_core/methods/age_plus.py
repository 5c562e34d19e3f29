"""The default method: a latent edit, a warp and shading, grown until the face passes its check."""

from agefm_core.methods.method import Attempt, Canvas, Method, Phase
from agefm_core.methods.objective import Objective, Views
from agefm_core.methods.parts import Latent, Part, Shading, Warp
from agefm_core.methods.rules import LookRule
from agefm_core.options import Strength

CANVAS = Canvas("face", 128, roundness=3, feather=0.2)
GENERATOR_SIZE = 96
UNIT_ALLOWANCE = 0.04


def age_plus(strength: Strength, has_generator: bool) -> Method:
    parts: tuple[Part, ...] = (Shading(3 / 255, cells=64), Warp(0.2, cells=16))
    if has_generator:
        parts += (Latent(0.04, GENERATOR_SIZE, colour=0.3),)
    objective = Objective(0.5, 1, views=Views(zoom=0.04, turn=0.04, shift=0.03, mirror=True), equal_say=True)
    first = {"subtle": 0.6, "balanced": 1.0, "strong": 1.5}[strength]
    attempts = [Attempt(first, (Phase(parts, 12, LookRule(first * UNIT_ALLOWANCE), objective),))]
    for budget in (1.4 * first, 2 * first, 3 * first):
        rule = LookRule(budget * UNIT_ALLOWANCE, first_step=0.3)
        attempts.append(Attempt(budget, (Phase(parts, 5, rule, objective),)))
    return Method(CANVAS, tuple(attempts), margin=0.1)
