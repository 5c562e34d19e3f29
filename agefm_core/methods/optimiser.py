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

PartFields = dict[Part, Tensor]


@dataclass(frozen=True)
class Fields:
    """The sum of some parts' changes to a scene."""

    change: Tensor
    flow: Tensor | None = None

    def plus(self, fields: PartFields, scene: Scene) -> "Fields":
        added, flow = torch.zeros_like(self.change), self.flow
        for part, field in fields.items():
            if part.moves_pixels:
                flow = field * scene.region + (0 if flow is None else flow)
            else:
                added = added + field
        return Fields(self.change + scene.region * (scene.lighting(added) if scene.as_light else added), flow)

    def scaled(self, factor: Tensor, around: "Fields") -> "Fields":
        """The flow is scaled whole, since no attribute edit moves pixels."""
        return Fields(torch.lerp(around.change, self.change, factor), None if self.flow is None else self.flow * factor)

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
        resting = (part for part in method.parts if part.name in values and part not in phase.parts)
        held = nothing.plus(_fields_of(resting, values, scene), scene)
        fields = _run_phase(phase, scene, held, values, surrogates, random)
    for index, (subject, edit) in enumerate(zip(subjects, fields.edits(scene.as_light), strict=True)):
        subject.values = {name: value[index] for name, value in values.items()}
        subject.edit = edit
        subject.attempts += 1
    return fields.render(scene)


def _fields_of(parts: Iterable[Part], values: Values, scene: Scene, ramp: float = 1) -> PartFields:
    return {part: part.field(values[part.name], scene, ramp) for part in parts}


def _run_phase(
    phase: Phase, scene: Scene, held: Fields, values: Values, surrogates: Sequence[Recogniser], random: torch.Generator
) -> Fields:
    """Moves the phase's parts in `values`, and returns their fields added to `held`."""
    zeros = {part.name: scene.image.new_zeros(len(scene.image), *part.shape(scene)) for part in phase.parts}
    own = {name: values.get(name, zero).detach().requires_grad_() for name, zero in zeros.items()}
    velocities = dict(zeros)
    # The attribute edit was asked for, so it is not counted against the look.
    asked = held if scene.attribute is None else held.plus(_fields_of(phase.parts, zeros, scene), scene)
    unchanged = asked.render(scene)
    # A part that waits for its turn keeps its field, and the pulls on that add up.
    fields: PartFields = {}
    leaves: PartFields = {}
    for step in range(phase.steps):
        ramp = step / phase.steps if phase.ramps_attribute else 1
        for part, field in _fields_of((part for part in phase.parts if part not in fields), own, scene, ramp).items():
            fields[part], leaves[part] = field, field.detach().requires_grad_()
        image = held.plus(leaves, scene).render(scene)
        gradient = phase.objective.gradient(scene, image, surrogates, random, steps_left=phase.steps - 1 - step)
        gradient, radius = phase.rule.steer(gradient, scene, image, unchanged, own)
        image.backward(gradient, inputs=list(leaves.values()))
        for part in phase.parts:
            if stride := phase.stride(part, step):
                name = part.name
                (slope,) = torch.autograd.grad(fields.pop(part), own[name], leaves[part].grad)
                velocities[name] = phase.rule.momentum**stride * velocities[name] + slope / rms(slope)
                progress = step / max(phase.steps - 1, 1)
                moved = phase.rule.move(own[name].detach(), velocities[name], radius, progress, stride)
                own[name] = moved.requires_grad_()
    values |= {name: value.detach() for name, value in own.items()}
    kept = {part: field.detach() for part, field in fields.items()}
    reached = held.plus(kept | _fields_of((part for part in phase.parts if part not in kept), values, scene), scene)
    return reached.scaled(phase.rule.settle(scene, reached.render(scene), unchanged), around=asked)
