"""The faces that the step rule is trained on, and how they are drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop, frame_of, turn_of
from agefm_core.faces.region import changeable_region
from agefm_core.faces.skin import skin_weights
from agefm_core.methods.age_plus import CANVAS
from agefm_core.methods.face_batch import beside_pupils, pupils_of
from agefm_core.methods.step_rule import Scene, masks_of, resolution_of
from agefm_core.models.recogniser import Recogniser
from agefm_core.pipeline.look_alikes import LookAlikes
from agefm_core.training.variation import Dice, hard_lit, masked, moved, toned

_HARD_SHARE = 0.2  # of the people drawn: once for profiles, and once for children
_SMALL_SHARE, _CANVAS_TO_FACE = 0.2, 1.4


class Example(NamedTuple):
    planes: Pixels  # the canvas, its region, its skin and the weights beside its pupils
    to_crop: Floats  # where the ArcFace crop lies in the canvas
    alike: Tensor  # the decoys' rows, nearest first
    kinds: dict[str, Tensor]  # by teacher
    turn: float
    is_common: bool  # most strangers of its kind match it, as among children


Person = Sequence[Example]


def example_of(photo: Pixels, face: Detection, teachers: Sequence[Recogniser], look_alikes: LookAlikes) -> Example:
    frame = frame_of(face, CANVAS.alignment)
    canvas = crop(photo, frame, CANVAS.size)
    region = changeable_region(frame, [], photo.shape[:2], CANVAS.size, CANVAS.roundness, CANVAS.feather)
    pupils = beside_pupils(torch.from_numpy(pupils_of(frame, face))[None].float(), CANVAS.size)[0, 0].numpy()
    masks = (255 * mask for mask in (region, skin_weights(canvas, frame, face), pupils))
    to_crop = (np.linalg.inv(frame) @ frame_of(face, "arcface")).astype(np.float32)
    embeddings = {one.name: one.embed([one.crop(photo, face)])[0] for one in teachers}
    (alike,), turn = look_alikes.of([embeddings], [teachers[0].crop(photo, face)]), turn_of(face)
    strangers = {one.name: look_alikes.strangers(one, embeddings[one.name], alike, turn) for one in teachers}
    is_common = strangers[teachers[0].name].usual > teachers[0].spec.threshold()
    kinds = {name: one.mean for name, one in strangers.items()}
    return Example(np.dstack([canvas, *masks]).astype(np.uint8), to_crop, alike, kinds, turn, is_common)


class People:
    def __init__(self, people: Sequence[Person]) -> None:
        profiles = [turned for person in people if (turned := [one for one in person if one.turn > 0.5])]
        common = [person for person in people if person[0].is_common]
        self._groups = [profiles or people, common or people, people]

    def pairs(self, count: int, dice: Dice) -> list[Example]:
        """A photo of each of `count` people, and then another of each, or the same where there is no other."""
        groups = [self._groups[min(2, int(draw / _HARD_SHARE))] for draw in dice.between(0, 1, count).tolist()]
        chosen = [(group[dice.below(len(group))[0]], dice.below(1 << 30)[0]) for group in groups]
        return [person[(start + offset) % len(person)] for offset in (0, 1) for person, start in chosen]


def scene_of(examples: Sequence[Example], dice: Dice) -> tuple[Scene, Tensor]:
    """Varied at random. With the size that each face now has, in pixels."""
    planes = torch.from_numpy(np.stack([one.planes for one in examples])).to(dice.device).permute(0, 3, 1, 2)
    images, *masks = moved(planes.contiguous() / 255, dice).split([3, 1, 1, 1], 1)
    sizes = torch.where(dice.some(images, _SMALL_SHARE) > 0, dice.each(images, 20, 70), CANVAS.size).flatten()
    resolution = resolution_of(_CANVAS_TO_FACE * sizes)
    images = resolution @ toned(hard_lit(masked(images, dice), dice), dice) @ resolution.mT
    return Scene(images, *masks_of(*masks), resolution=resolution), sizes
