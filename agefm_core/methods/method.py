"""What a method is made of."""

from dataclasses import dataclass

from agefm_core.faces.geometry import Alignment
from agefm_core.methods.objective import Objective
from agefm_core.methods.parts import Latent, MaskKind, Noise, Part, Shading
from agefm_core.methods.rules import LookRule, SignRule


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

    parts: tuple[Part, ...]
    steps: int
    rule: SignRule | LookRule
    objective: Objective
    ramps_attribute: bool = False


@dataclass(frozen=True)
class Attempt:
    budget: float  # as a multiple of the first attempt's at the default strength
    phases: tuple[Phase, ...]


@dataclass(frozen=True)
class Method:
    canvas: Canvas
    attempts: tuple[Attempt, ...]  # a face that fails its check goes on to the next
    margin: float = 0  # how far below its threshold a surrogate must put the original

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(dict.fromkeys(part for at in self.attempts for phase in at.phases for part in phase.parts))

    @property
    def mask(self) -> MaskKind | None:
        return next((part.mask for part in self.parts if isinstance(part, Noise | Shading)), None)

    @property
    def latent(self) -> Latent | None:
        return next((part for part in self.parts if isinstance(part, Latent)), None)
