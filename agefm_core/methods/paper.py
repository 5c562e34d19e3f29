"""The five methods of the AGE-FTM paper (Lau, Liu and Chellappa), and two noise baselines, at the paper's settings."""

from agefm_core.methods.method import Attempt, Canvas, Method, Phase
from agefm_core.methods.objective import Objective, Views
from agefm_core.methods.parts import Latent, MaskKind, Noise
from agefm_core.methods.rules import SignRule

CANVAS = Canvas("ffhq", 256, roundness=16, feather=0.06)
EPSILON, EPSILON_STEP, NOISE_STEPS = 16 / 255, 2 / 255, 50
ETA, ETA_STEP, LATENT_STEPS = 0.1, 0.02, 10
EQUATION_1 = Objective()
MARGIN = 0.2  # noise that only just fools the surrogates leaves other recognisers matching the owner


def _noise(mask: MaskKind, objective: Objective = EQUATION_1, momentum: float = 0) -> Phase:
    rule = SignRule(EPSILON_STEP / EPSILON, momentum)
    return Phase((Noise(EPSILON, mask),), NOISE_STEPS, rule, objective)


def _method(*phases: Phase) -> Method:
    return Method(CANVAS, (Attempt(1, phases),), MARGIN)


_AGE = Phase((Latent(ETA, CANVAS.size),), LATENT_STEPS, SignRule(ETA_STEP / ETA), EQUATION_1, ramps_attribute=True)
_TIP_IM = Objective(away_from_owner=1, views=Views(zoom=0.05, turn=0.1, shift=0.05, perspective=0.05))

METHODS = {
    "tma": _method(_noise("texture")),
    "ftm": _method(_noise("hair")),
    "age": _method(_AGE),
    "age-tma": _method(_AGE, _noise("texture")),
    "age-ftm": _method(_AGE, _noise("hair")),
    "tip-im": _method(_noise("none", _TIP_IM, momentum=1)),
    "pgd": _method(_noise("none")),
}
