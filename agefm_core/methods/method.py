"""What a method is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from agefm_core.faces.geometry import Alignment
from agefm_core.methods.objective import Objective, Views
from agefm_core.methods.parts import Latent, MaskKind, Noise, Perturbation, Shading
from agefm_core.methods.rules import LookRule, SignRule
from agefm_core.models.specs import RecogniserSpec
from agefm_core.models.weights import WeightFile

_LONG_STRIDE = 1.8


@dataclass(frozen=True)
class Canvas:
    """The crop that a method works on, and the outline within which it may change it."""

    alignment: Alignment
    size: int
    roundness: float
    feather: float
    as_light: bool = False  # the change acts as light does: skin tone, pupils and fine detail are kept


@dataclass(frozen=True)
class Phase:
    """A run of steps on some parts. The other parts stay as they are."""

    parts: tuple[Perturbation, ...]
    steps: int
    rule: SignRule | LookRule
    objective: Objective
    ramps_attribute: bool = False
    latent_steps: tuple[int, ...] | None = None  # the generator is the dearest part, so its code may move only at these

    def stride(self, part: Perturbation, step: int) -> float:
        """How many steps' way the part goes at this step: a code that seldom moves goes further."""
        if self.latent_steps is None or not isinstance(part, Latent):
            return 1
        return _LONG_STRIDE if step in self.latent_steps else 0


@dataclass(frozen=True)
class Descent:
    """A run of the step rule."""

    weights: WeightFile
    allowance: float  # the SSIM that it costs
    rounds: int
    towards_target: float
    views: Views
    looks: int = 1  # the views of which each guide gives a gradient in a round


@dataclass(frozen=True)
class Attempt:
    budget: float  # as a multiple of the first attempt's at the default strength
    phases: tuple[Phase, ...] = ()
    descent: Descent | None = None  # in place of phases


@dataclass(frozen=True)
class Method:
    canvas: Canvas
    attempts: tuple[Attempt, ...]  # a face that fails its check goes on to the next
    margin: float = 0  # how far below its threshold a surrogate must put the original

    def margins(self, surrogates: Sequence[RecogniserSpec]) -> dict[str, float]:
        return {spec.name: self.margin * spec.span for spec in surrogates}

    @property
    def parts(self) -> tuple[Perturbation, ...]:
        return tuple(dict.fromkeys(part for at in self.attempts for phase in at.phases for part in phase.parts))

    @property
    def mask(self) -> MaskKind | None:
        return next((part.mask for part in self.parts if isinstance(part, Noise | Shading)), None)

    @property
    def latent(self) -> Latent | None:
        return next((part for part in self.parts if isinstance(part, Latent)), None)
