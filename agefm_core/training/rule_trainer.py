"""Trains the step rule against more recognisers than guide it, against linking and against a second pass."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.faces.region import changeable_region
from agefm_core.faces.skin import skin_weights
from agefm_core.methods.age_plus import CANVAS, LADDERS, RULE_ALLOWANCE, RULE_MARGIN, RULE_ROUNDS
from agefm_core.methods.face_batch import beside_pupils, pupils_of, reach_of
from agefm_core.methods.filters import blur, look_of
from agefm_core.methods.step_rule import Guide, Scene, descend, masks_of
from agefm_core.models.recogniser import Recogniser
from agefm_core.networks.stepper import Stepper
from agefm_core.training.variation import Dice, jittered, moved, sampled, varied

_MARGIN = LADDERS["balanced"].margin * RULE_MARGIN
_AWAY, _APART = 0.35, 0.1  # the negative cosines beyond which the owner, and another copy, count no more
_LINKING, _TARGET, _MARKS, _SPENDING, _SECOND_PASS = 0.8, 0.3, 9, 4, 3  # weights in the loss


class Example(NamedTuple):
    planes: Pixels  # the canvas, its region, its skin and the weights beside its pupils
    to_crop: Floats  # where the ArcFace crop lies in the canvas


def example_of(photo: Pixels, face: Detection) -> Example:
    frame = frame_of(face, CANVAS.alignment)
    canvas = crop(photo, frame, CANVAS.size)
    region = changeable_region(frame, [], photo.shape[:2], CANVAS.size, CANVAS.roundness, CANVAS.feather)
    pupils = beside_pupils(torch.from_numpy(pupils_of(frame, face))[None].float(), CANVAS.size)[0, 0].numpy()
    masks = (255 * mask for mask in (region, skin_weights(canvas, frame, face), pupils))
    to_crop = np.linalg.inv(frame) @ frame_of(face, "arcface")
    return Example(np.dstack([canvas, *masks]).astype(np.uint8), to_crop.astype(np.float32))


class RuleTrainer:
    """`people` holds each person's examples. A step depends on its number and the state alone, so a run can resume."""

    def __init__(
        self, network: Stepper, teachers: Sequence[Recogniser], people: Sequence[Sequence[Example]], rate: float
    ) -> None:
        self.device, self.teachers, self.people, self.rate = teachers[0].device, teachers, people, rate
        self.network = network.to(self.device).requires_grad_()
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.optimiser = torch.optim.AdamW(self.network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.02)
        self.done = 0
        self._to_crop = torch.from_numpy(people[0][0].to_crop).to(self.device)

    def state(self) -> dict[str, Any]:
        parts = {"network": self.network, "average": self.average, "optimiser": self.optimiser}
        return {name: part.state_dict() for name, part in parts.items()} | {"done": self.done}  # type: ignore[attr-defined]

    def restore(self, state: dict[str, Any]) -> None:
        for name in ("network", "average", "optimiser"):
            getattr(self, name).load_state_dict(state[name])
        self.done = state["done"]

    def step(self, pairs: int, last: int, seed: int) -> dict[str, float]:
        """One step on `pairs` pairs of photos, of `last` steps in all. Returns the parts of its loss."""
        losses = self.losses(pairs, Dice(seed * 1_000_003 + self.done, self.device))
        self.optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        self.optimiser.param_groups[0]["lr"] = self.rate * min(1, (self.done + 1) / 20, (1 - self.done / last) / 0.6)
        if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1).isfinite():
            self.optimiser.step()
        self.done += 1
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight.detach(), max(0.01, 1 / self.done))
        return {name: loss.item() for name, loss in losses.items()}

    def losses(self, pairs: int, dice: Dice) -> dict[str, Tensor]:
        chosen = [self.people[at] for at in dice.below(len(self.people), pairs)]
        starts = dice.below(1 << 30, pairs)
        scene = self._scene(
            [one[(at + k) % len(one)] for k in (0, 1) for one, at in zip(chosen, starts, strict=True)], dice
        )
        losses, after, seen = self._protect(scene, scene.images.roll(pairs, 0), 1, dice)
        linking = [_beyond((one[:pairs] * one[pairs:]).sum(1), _APART) for one in seen]
        losses["linking"] = _LINKING * self._weighed(linking)
        few = max(1, pairs // 4)
        copies = Scene(blur(after[:few].detach(), 0.5), scene.movable[:few], scene.lit[:few])
        again, _, _ = self._protect(copies, scene.images[:few], _SECOND_PASS, dice)
        return losses | {"twice": torch.stack(list(again.values())).sum() * few / (2 * pairs)}

    def _scene(self, examples: Sequence[Example], dice: Dice) -> Scene:
        planes = torch.from_numpy(np.stack([one.planes for one in examples])).to(self.device).permute(0, 3, 1, 2)
        images, *masks = moved(planes / 255, dice).split([3, 1, 1, 1], 1)
        return Scene(varied(images, dice), *masks_of(*masks))

    def _protect(
        self, scene: Scene, owners: Tensor, owner_weight: float, dice: Dice
    ) -> tuple[dict[str, Tensor], Tensor, list[Tensor]]:
        """The losses, the changed canvases and each teacher's view of them. `owners` are clean photos of the people."""
        images = scene.images
        strangers = self._scene([self.people[at][0] for at in dice.below(len(self.people), len(images))], dice).images
        with torch.no_grad():
            known = [
                [one(self._view(one, dice, 0, of, 0)) for of in (images, owners, strangers)] for one in self.teachers
            ]
        pull = float(dice.between(0.3, 1))
        guides = [
            Guide(
                one,
                partial(self._view, one, dice, 0.02),
                own,
                target,
                pull,
                own.new_tensor([one.spec.threshold() - _MARGIN]),
            )
            for one, (own, _, target) in zip(self.teachers, known, strict=True)
        ]
        # With guides left out, it learns what carries over to a recogniser that it does not see.
        order = torch.randperm(len(guides), generator=dice.generator)[: dice.below(len(guides) - 1)[0] + 2].tolist()
        scale = dice.each(images, 0.7, 1.8)
        allowance = RULE_ALLOWANCE * scale * reach_of(scene.movable)
        after = scene.render(*descend(self.network, scene, [guides[at] for at in order], allowance, RULE_ROUNDS))
        seen = [one(self._view(one, dice, 0.04, blur(after, 0.1 + dice.below(4)[0] / 4), 0)) for one in self.teachers]
        own, other, target = ([(now * aims[k]).sum(1) for now, aims in zip(seen, known, strict=True)] for k in range(3))
        spent, marks = look_of(images, after)
        away = [(_beyond(a, _AWAY) + owner_weight * _beyond(b, _AWAY)) / 2 for a, b in zip(own, other, strict=True)]
        losses = {
            "away": self._weighed(away),
            "target": _TARGET * pull * self._weighed([(1 - cosine).square().mean() for cosine in target]),
            "look": _MARKS * (marks / scale.flatten() ** 1.5).mean()
            + _SPENDING * (spent / allowance - 1).square().mean(),
        }
        return losses, after, seen

    def _view(self, teacher: Recogniser, dice: Dice, jitter: float, images: Tensor, number: int) -> Tensor:
        crops = sampled(images, jittered(self._to_crop.expand(len(images), 3, 3), dice, jitter), teacher.spec.size)
        return crops.flip(3) if number % 2 else crops

    def _weighed(self, losses: Sequence[Tensor]) -> Tensor:
        says = losses[0].new_tensor([one.spec.say for one in self.teachers])
        return torch.stack(list(losses)) @ says / says.sum()


def _beyond(cosines: Tensor, enough: float) -> Tensor:
    return (cosines + enough).relu().square().mean()
