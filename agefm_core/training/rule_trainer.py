"""Trains the step rule against more recognisers than guide it, against linking, a second pass and a critic of looks."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from agefm_core.faces.geometry import ARCFACE_SIZE
from agefm_core.methods.age_plus import RULE_ALLOWANCE, TURN_ALLOWANCE, pull_on
from agefm_core.methods.face_batch import reach_of
from agefm_core.methods.filters import blur, look_of
from agefm_core.methods.step_rule import Guide, Scene, descend, for_size
from agefm_core.models.recogniser import Recogniser
from agefm_core.networks.guard import Guard
from agefm_core.networks.stepper import ROUNDS, Stepper
from agefm_core.pipeline.look_alikes import LookAlikes
from agefm_core.pipeline.targets import LOOK_ALIKES
from agefm_core.training.examples import Example, People, Person, scene_of
from agefm_core.training.guard_trainer import guard_optimiser, learn, logits_of
from agefm_core.training.variation import Dice, jittered, misaligned, sampled

GUIDES = 2  # the first of the teachers
_AWAY, _APART = 0.35, 0.1  # the negative cosines beyond which the owner, and another copy, count no more
_LINKING, _TARGET, _MARKS, _SPENDING, _SECOND_PASS, _CRITIC = 0.5, 0.25, 9, 4, 3, 0.02  # weights in the loss
_LONG_EVERY = 5  # steps, of which one has the rounds of a retry
Losses = dict[str, Tensor]


class RuleTrainer:
    """A step depends on its number and the state alone, so a run can resume.

    The critic starts as the guard, and goes on learning to tell the rule's faces from clean ones.
    """

    def __init__(
        self,
        network: Stepper,
        critic: Guard,
        teachers: Sequence[Recogniser],
        look_alikes: LookAlikes,
        people: Sequence[Person],
        rate: float,
    ) -> None:
        self.device, self.teachers, self.people, self.rate = teachers[0].device, teachers, People(people), rate
        self.network, self.critic = network.to(self.device).requires_grad_(), critic.to(self.device)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.optimiser = torch.optim.AdamW(self.network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.02)
        self.critic_optimiser = guard_optimiser(self.critic, pace=0.5)
        self.done = 0
        self._decoys = [look_alikes.embeddings(teacher).to(self.device) for teacher in teachers]
        self._to_crop = torch.from_numpy(people[0][0].to_crop).to(self.device)

    @property
    def _parts(self) -> dict[str, Any]:
        names = ("network", "average", "optimiser", "critic", "critic_optimiser")
        return {name: getattr(self, name) for name in names}

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()} | {"done": self.done}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
        self.done = state["done"]

    def step(self, pairs: int, last: int, seed: int) -> dict[str, float]:
        """One step on `pairs` pairs of photos, of `last` steps in all. Returns the parts of its loss."""
        dice = Dice(seed * 1_000_003 + self.done, self.device)
        losses, changed, clean = self.losses(pairs, dice)
        self.optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward(inputs=list(self.network.parameters()))
        self.optimiser.param_groups[0]["lr"] = self.rate * min(1, (self.done + 1) / 20, (1 - self.done / last) / 0.6)
        if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1).isfinite():
            self.optimiser.step()
            learn(self.critic, self.critic_optimiser, changed.detach(), clean)
        self.done += 1
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight.detach(), max(0.02, 1 / self.done))
        return {name: loss.item() for name, loss in losses.items()}

    def losses(self, pairs: int, dice: Dice) -> tuple[Losses, Tensor, Tensor]:
        """With the critic's view of the changed faces and of the clean ones."""
        examples = self.people.pairs(pairs, dice)
        scene, sizes = scene_of(examples, dice)
        owners = self._embed(scene.images, dice)
        others = [owner.roll(pairs, 0) for owner in owners]
        losses, after, guides, seen = self._protect(scene, sizes, examples, owners, others, 1, dice)
        linking = [
            _beyond(guide.cosine(now, now.roll(pairs, 0)), _APART) for guide, now in zip(guides, seen, strict=True)
        ]
        losses["linking"] = _LINKING * self._weighed(linking)
        # Blurred, so that it judges what shows and not the traces of resampling.
        changed, clean = (self._view(ARCFACE_SIZE, dice, 0.04, blur(one, 0.7), 0) for one in (after, scene.images))
        losses["critic"] = _CRITIC * softplus(logits_of(self.critic, changed)).mean()
        if self.done % 2:  # on twice as many every other step, since small batches are slow
            few = max(1, pairs // 2)
            resolution = None if scene.resolution is None else scene.resolution[:few]
            copies = Scene(blur(after[:few].detach(), 0.5), scene.movable[:few], scene.lit[:few], None, resolution)
            originals, now = [owner[:few] for owner in owners], self._embed(copies.images, dice)
            again = self._protect(copies, sizes[:few], examples[:few], now, originals, _SECOND_PASS, dice)[0]
            losses["twice"] = torch.stack(list(again.values())).sum() * few / (4 * pairs)
        return losses, changed, clean

    def _protect(
        self,
        scene: Scene,
        sizes: Tensor,
        examples: Sequence[Example],
        owners: Sequence[Tensor],
        others: Sequence[Tensor],
        other_weight: float,
        dice: Dice,
    ) -> tuple[Losses, Tensor, list[Guide], list[Tensor]]:
        """The losses, the changed canvases, the teachers' aims and their embeddings of the change.

        `owners` are each teacher's embeddings of the scene, and `others` those of other clean photos of its people.
        """
        images, alike = scene.images, torch.stack([one.alike for one in examples])
        targets = alike[range(len(alike)), dice.below(LOOK_ALIKES, len(alike))]
        turns = images.new_tensor([one.turn for one in examples])
        guides: list[Guide] = []
        for teacher, own, decoys in zip(self.teachers, owners, self._decoys, strict=True):
            view = partial(self._view, teacher.spec.size, dice, 0.02, turns=turns, offset=len(guides))
            kind = torch.stack([one.kinds[teacher.name] for one in examples]).to(self.device)
            guides.append(Guide(teacher, view, own, decoys[targets], kind))
        pull = dice.between(0.5, 1, len(images)) * images.new_tensor([pull_on(one.turn) for one in examples])
        scale = dice.each(images, 0.8, 1.3) * (1 + TURN_ALLOWANCE * turns.view(-1, 1, 1, 1))
        pull, scale = for_size(sizes, pull, scale.flatten())
        allowance = RULE_ALLOWANCE * scale.view(-1, 1, 1, 1) * reach_of(scene.movable)
        rounds = ROUNDS + 2 * (self.done % _LONG_EVERY == 0)
        after = scene.render(*descend(self.network, scene, guides[:GUIDES], pull, allowance, rounds))
        softened = (blur(after, 0.1 + quarters / 4) for quarters in dice.below(4, len(guides)))
        seen = [
            one(self._view(one.spec.size, dice, 0.045, of, 0, turns))
            for one, of in zip(self.teachers, softened, strict=True)
        ]
        away, towards = [], []
        for guide, now, other in zip(guides, seen, others, strict=True):
            own, elsewhere = (_beyond(guide.cosine(now, aim), _AWAY) for aim in (guide.owner, other))
            away.append((own + other_weight * elsewhere) / 2)
            towards.append((pull * (1 - guide.cosine(now, guide.target)).square()).mean())
        spent, marks = look_of(images, after)
        look = _MARKS * (marks / scale**1.5).mean() + _SPENDING * (spent / allowance - 1).square().mean()
        return (
            {"away": self._weighed(away), "target": _TARGET * self._weighed(towards), "look": look},
            after,
            guides,
            seen,
        )

    @torch.no_grad()
    def _embed(self, images: Tensor, dice: Dice) -> list[Tensor]:
        return [one(self._view(one.spec.size, dice, 0, images, 0)) for one in self.teachers]

    def _view(
        self,
        size: int,
        dice: Dice,
        jitter: float,
        images: Tensor,
        number: int,
        turns: Tensor | None = None,
        offset: int = 0,
    ) -> Tensor:
        frames = jittered(self._to_crop.expand(len(images), 3, 3), dice, jitter)
        crops = sampled(images, frames if turns is None else misaligned(frames, dice, turns), size)
        return crops.flip(3) if (number + offset) % 2 else crops

    def _weighed(self, losses: Sequence[Tensor]) -> Tensor:
        says = losses[0].new_tensor([one.spec.say for one in self.teachers])
        return torch.stack(list(losses)) @ says / says.sum()


def _beyond(cosines: Tensor, enough: float) -> Tensor:
    return (cosines + enough).relu().square().mean()
