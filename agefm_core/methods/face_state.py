"""One face on its way through the stages. Its tensors stay on the CPU."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import Frame
from agefm_core.faces.paste import FaceEdit

Embeddings = dict[str, Tensor]  # by recogniser


@dataclass(frozen=True)
class Target:
    name: str
    embeddings: Embeddings


class Limits(NamedTuple):
    """Similarities of a face's copy to its original, for one recogniser."""

    threshold: float  # more is a match
    first: float | None  # the most that passes under each alignment, if the recogniser has a say
    second: float | None


@dataclass(eq=False)
class FaceState:
    detection: Detection
    frame: Frame  # where the canvas lies in the photo
    canvas: Pixels  # the crop that the method works on
    look_crop: Pixels  # the ArcFace crop, on which look is measured
    neighbours: list[Frame]
    photo_size: tuple[int, int]
    seed: int

    # Set by align, parse, mask and invert, in this order, where the method needs them.
    original: Embeddings = field(default_factory=dict)
    second_original: Embeddings | None = None  # under the detection's second alignment
    limits: dict[str, Limits] = field(default_factory=dict)  # by recogniser
    kind: Embeddings = field(default_factory=dict)  # what each surrogate sees in its look-alikes, on average
    target: Target | None = None
    changed_before: float = 0  # above 0 if the guard takes it for a face that agefm has changed
    hidden: Embeddings = field(default_factory=dict)  # if the guard is in doubt: whom an earlier change would hide
    is_blurred: bool = False
    is_clear: bool = True  # such a face gets every attempt
    ffhq_crop: Pixels | None = None  # for a generator that takes no other
    region: Floats | None = None
    skin: Floats | None = None
    hair: NDArray[np.bool_] | None = None
    mask: Floats | None = None
    latent: Tensor | None = None
    residual: Tensor | None = None  # what the latent code fails to hold, where the generator can put it back
    asked: Floats | None = None  # the attributes' change to the canvas, on which the step rule builds

    # The attack's state, kept so that another try goes on from here.
    values: dict[str, Tensor] = field(default_factory=dict)  # by part
    attempts: int = 0
    edit: FaceEdit | None = None
    looks_done: bool = False  # a forecast from the canvas, which saves encoding a photo in vain. Never a verdict.
