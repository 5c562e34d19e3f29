"""The one loop that every method runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from agefm_core.arrays import Floats
from agefm_core.faces.paste import Edit
from agefm_core.methods.filters import rms
from agefm_core.methods.method import Method, Phase
from agefm_core.methods.parts import Part
from agefm_core.methods.rules import Values
from agefm_core.methods.scene import Scene
from agefm_core.models.recogniser import Recogniser


@dataclass(frozen=True)
class Fields:
    """The sum of some parts' changes to a scene."""

    change: Tensor
    flow: Tensor | None = None

    def plus(self, parts: Iterable[Part], values: Values, scene: Scene, ramp: float = 1) -> "Fields":
        added, flow = torch.zeros_like(self.change), self.flow
        for part in parts:
            field = part.field(values[part.name], scene, ramp)
            if part.moves_pixels:
                flow = field * scene.region + (0 if flow is None else flow)
            else:
                added = added + field
        return Fields(self.change + scene.region * (scene.lighting(added) if scene.as_light else added), flow)

    def render(self, scene: Scene) -> Tensor:
        difference = self.change if self.flow is None else self.change + scene.warped(self.flow)
        return (scene.image + scene.as_pasted(difference)).clamp(0, 1)

    def edits(self, as_light: bool) -> list[Edit]:
        changes = _arrays(self.change * 255)
        flows = [None] * len(changes) if self.flow is None else _arrays(self.flow)
        return [Edit(change, flow, as_light) for change, flow in zip(changes, flows, strict=True)]


def _arrays(batch: Tensor) -> list[Floats]:
    return list(batch.permute(0, 2, 3, 1).contiguous().cpu().numpy())


def run_attempt(method: Method, scene: Scene, surrogates: Sequence[Recogniser], seed: int) -> Tensor:
    """Gives each face of the scene its next attempt and stores its edit. Returns the changed canvases."""
    subjects = scene.subjects
    attempt = subjects[0].attempts
    random = torch.Generator().manual_seed(seed * len(method.attempts) + attempt)
    values = {name: torch.stack([subject.values[name] for subject in subjects]) for name in subjects[0].values}
    nothing = Fields(torch.zeros_like(scene.image))
    for phase in method.attempts[attempt].phases:
        held = nothing.plus((p for p in method.parts if p.name in values and p not in phase.parts), values, scene)
        values |= _run_phase(phase, scene, held, values, surrogates, random)
    fields = held.plus(phase.parts, values, scene)
    for index, (subject, edit) in enumerate(zip(subjects, fields.edits(scene.as_light), strict=True)):
        subject.values = {name: value[index] for name, value in values.items()}
        subject.edit = edit
        subject.attempts += 1
    return fields.render(scene)


def _run_phase(
    phase: Phase, scene: Scene, held: Fields, start: Values, surrogates: Sequence[Recogniser], random: torch.Generator
) -> Values:
    zeros = {part.name: scene.image.new_zeros(len(scene.image), *part.shape(scene)) for part in phase.parts}
    values = {name: start.get(name, zero) for name, zero in zeros.items()}
    velocities = dict(zeros)
    # The attribute edit was asked for, so it is not counted against the look.
    unchanged = (held if scene.attribute is None else held.plus(phase.parts, zeros, scene)).render(scene)
    for step in range(phase.steps):
        values = {name: value.detach().requires_grad_() for name, value in values.items()}
        image = held.plus(phase.parts, values, scene, step / phase.steps if phase.ramps_attribute else 1).render(scene)
        gradient = phase.objective.gradient(scene, image, surrogates, random, step)
        gradient, radius = phase.rule.steer(gradient, scene, image, unchanged, values)
        gradients = torch.autograd.grad(image, list(values.values()), gradient)
        for (name, value), slope in zip(values.items(), gradients, strict=True):
            velocities[name] = phase.rule.momentum * velocities[name] + slope / rms(slope)
            values[name] = phase.rule.move(value.detach(), velocities[name], radius, step / max(phase.steps - 1, 1))
    return values
