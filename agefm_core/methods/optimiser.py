"""The one loop that every method runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from agefm_core.arrays import Floats
from agefm_core.faces.paste import FaceEdit
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.filters import rms
from agefm_core.methods.method import Method, Phase
from agefm_core.methods.parts import Perturbation
from agefm_core.methods.rules import Values
from agefm_core.models.recogniser import Recogniser

PartFields = dict[Perturbation, Tensor]


@dataclass(frozen=True)
class Fields:
    """The sum of some parts' changes to a batch."""

    change: Tensor
    flow: Tensor | None = None

    def plus(self, fields: PartFields, batch: FaceBatch) -> "Fields":
        added, flow = torch.zeros_like(self.change), self.flow
        for part, field in fields.items():
            if part.moves_pixels:
                flow = field * batch.region + (0 if flow is None else flow)
            else:
                added = added + field
        return Fields(self.change + batch.region * (batch.lighting(added) if batch.as_light else added), flow)

    def scaled(self, factor: Tensor, around: "Fields") -> "Fields":
        """The flow is scaled whole, since no attribute edit moves pixels."""
        return Fields(torch.lerp(around.change, self.change, factor), None if self.flow is None else self.flow * factor)

    def render(self, batch: FaceBatch) -> Tensor:
        difference = self.change if self.flow is None else self.change + batch.warped(self.flow)
        return (batch.image + batch.as_pasted(difference)).clamp(0, 1)

    def edits(self, as_light: bool) -> list[FaceEdit]:
        changes = _arrays(self.change * 255)
        flows = [None] * len(changes) if self.flow is None else _arrays(self.flow)
        return [FaceEdit(change, flow, as_light) for change, flow in zip(changes, flows, strict=True)]


def _arrays(batch: Tensor) -> list[Floats]:
    return list(batch.permute(0, 2, 3, 1).contiguous().cpu().numpy())


def run_attempt(method: Method, batch: FaceBatch, surrogates: Sequence[Recogniser], seed: int) -> Tensor:
    """Gives each face of the batch its next attempt and stores its edit. Returns the changed canvases."""
    faces = batch.faces
    attempt = faces[0].attempts
    random = torch.Generator().manual_seed(seed * len(method.attempts) + attempt)
    values = {name: torch.stack([face.values[name] for face in faces]).to(batch.device) for name in faces[0].values}
    nothing = Fields(torch.zeros_like(batch.image))
    for phase in method.attempts[attempt].phases:
        resting = (part for part in method.parts if part.name in values and part not in phase.parts)
        held = nothing.plus(_fields_of(resting, values, batch), batch)
        fields = _run_phase(phase, batch, held, values, surrogates, random)
    for index, (face, edit) in enumerate(zip(faces, fields.edits(batch.as_light), strict=True)):
        face.values = {name: value[index].to("cpu", copy=True) for name, value in values.items()}
        face.edit = edit
        face.attempts += 1
    return fields.render(batch)


def _fields_of(parts: Iterable[Perturbation], values: Values, batch: FaceBatch, ramp: float = 1) -> PartFields:
    return {part: part.field(values[part.name], batch, ramp) for part in parts}


def _run_phase(
    phase: Phase,
    batch: FaceBatch,
    held: Fields,
    values: Values,
    surrogates: Sequence[Recogniser],
    random: torch.Generator,
) -> Fields:
    """Moves the phase's parts in `values`, and returns their fields added to `held`."""
    zeros = {part.name: batch.image.new_zeros(len(batch.image), *part.shape(batch)) for part in phase.parts}
    own = {name: values.get(name, zero).detach().requires_grad_() for name, zero in zeros.items()}
    velocities = dict(zeros)
    # The attribute edit was asked for, so it is not counted against the look.
    asked = held if batch.attribute is None else held.plus(_fields_of(phase.parts, zeros, batch), batch)
    unchanged = asked.render(batch)
    # A part that waits for its turn keeps its field, and the pulls on that add up.
    fields: PartFields = {}
    leaves: PartFields = {}
    for step in range(phase.steps):
        ramp = step / phase.steps if phase.ramps_attribute else 1
        for part, field in _fields_of((part for part in phase.parts if part not in fields), own, batch, ramp).items():
            fields[part], leaves[part] = field, field.detach().requires_grad_()
        image = held.plus(leaves, batch).render(batch)
        gradient = phase.objective.gradient(batch, image, surrogates, random, steps_left=phase.steps - 1 - step)
        gradient, radius = phase.rule.steer(gradient, batch, image, unchanged, own)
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
    reached = held.plus(kept | _fields_of((part for part in phase.parts if part not in kept), values, batch), batch)
    return reached.scaled(phase.rule.settle(batch, reached.render(batch), unchanged), around=asked)
