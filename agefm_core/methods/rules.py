"""How a step moves the parts' values, and what holds them to their budget."""

from dataclasses import dataclass

import torch
from torch import Tensor

from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.filters import look_of, rms

Values = dict[str, Tensor]  # by part
_LARGEST_STRETCH = 1.25
_LARGEST_RADIUS = 8  # where a change does not show at all, the allowance would never be spent


@dataclass(frozen=True)
class SignRule:
    """The paper's projected sign steps (equations 4, 7 and 9). `step` is a share of the budget."""

    step: float
    momentum: float = 0

    def steer(
        self, gradient: Tensor, batch: FaceBatch, image: Tensor, unchanged: Tensor, values: Values
    ) -> tuple[Tensor, Tensor]:
        return gradient, image.new_ones(())

    def move(self, value: Tensor, velocity: Tensor, radius: Tensor, progress: float, stride: float) -> Tensor:
        return (value - stride * self.step * velocity.sign()).clamp(-radius, radius)

    def settle(self, batch: FaceBatch, image: Tensor, unchanged: Tensor) -> Tensor:
        return image.new_ones(())


@dataclass(frozen=True)
class LookRule:
    """Smooth steps inside a ball that grows or shrinks until the face has lost `allowance` of its SSIM."""

    allowance: float
    first_step: float  # as a share of the radius
    last_step: float = 0.2
    momentum: float = 0.4
    look_weight: float = 0.55  # turns each step away from where the change shows most

    def steer(
        self, gradient: Tensor, batch: FaceBatch, image: Tensor, unchanged: Tensor, values: Values
    ) -> tuple[Tensor, Tensor]:
        """The gradient with the look's own added, and the radius at which the allowance would be spent."""
        image = image.detach().requires_grad_()
        spent, marks = look_of(unchanged, image)
        (look_gradient,) = torch.autograd.grad(marks.sum(), image)
        share = spent.detach() / (self.allowance * batch.tolerance)
        size = torch.stack([rms(value.detach()) for value in values.values()]).mean(0)
        radius = torch.where(share > 1e-4, size / share.sqrt(), 1).clamp(max=_LARGEST_RADIUS)
        # At full weight from the start, the look would keep a face with noisy gradients from using its allowance.
        weight = self.look_weight * share.clamp(max=1)
        return gradient / rms(gradient) + weight * look_gradient / rms(look_gradient), radius

    def move(self, value: Tensor, velocity: Tensor, radius: Tensor, progress: float, stride: float) -> Tensor:
        step = self.first_step + (self.last_step - self.first_step) * progress
        value = value - stride * step * radius * velocity / rms(velocity)
        return value * (radius / rms(value)).clamp(max=1)

    def settle(self, batch: FaceBatch, image: Tensor, unchanged: Tensor) -> Tensor:
        """The factor on the finished change that spends the allowance, which the steps only come near."""
        spent, _ = look_of(unchanged, image)
        return (self.allowance * batch.tolerance / spent.clamp_min(1e-6)).sqrt().clamp(max=_LARGEST_STRETCH)
