"""Random variations of face canvases, for what training photos seldom show."""

import torch
from torch import Tensor
from torch.nn import functional as F

from agefm_core.methods.filters import blur, brightness


class Dice:
    """Draws on the CPU, so that a seed means the same on every device."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.generator, self.device = torch.Generator().manual_seed(seed), device

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return (low + (high - low) * torch.rand(shape, generator=self.generator)).to(self.device)

    def each(self, batch: Tensor, low: float, high: float) -> Tensor:
        return self.between(low, high, len(batch), 1, 1, 1)

    def some(self, batch: Tensor, share: float) -> Tensor:
        return (self.each(batch, 0, 1) < share).float()

    def below(self, limit: int, count: int = 1) -> list[int]:
        return torch.randint(limit, (count,), generator=self.generator).tolist()


def _axes(images: Tensor) -> tuple[Tensor, ...]:
    axis = (torch.arange(images.shape[-1], device=images.device) * 2 + 1) / images.shape[-1] - 1
    return torch.meshgrid(axis, axis, indexing="xy")


def jittered(frames: Tensor, dice: Dice, amount: float) -> Tensor:
    """3x3 frames, each moved, turned and sheared a little."""
    return frames + F.pad(dice.between(-amount, amount, len(frames), 2, 3), (0, 0, 0, 1))


def misaligned(frames: Tensor, dice: Dice, turns: Tensor) -> Tensor:
    """Turned and zoomed as much as two detectors differ on a profile, times each face's turn."""
    angle, zoom = (dice.between(-most, most, len(frames)) * turns for most in (0.3, 0.15))
    cos, sin = (1 + zoom) * angle.cos(), (1 + zoom) * angle.sin()
    return frames @ torch.stack([cos, -sin, 0 * cos, sin, cos, 0 * cos, 0 * cos, 0 * cos, 1 + 0 * cos], 1).view(
        -1, 3, 3
    )


def sampled(images: Tensor, frames: Tensor, size: int) -> Tensor:
    grid = F.affine_grid(frames[:, :2], [len(images), 1, size, size], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def moved(planes: Tensor, dice: Dice) -> Tensor:
    """Mirrors and shifts canvases together with their masks."""
    frames = torch.eye(3, device=planes.device).repeat(len(planes), 1, 1)
    frames[:, 0, 0] = 1 - 2 * dice.some(planes, 0.5).flatten()
    return sampled(planes, jittered(frames, dice, 0.03), planes.shape[-1])


def masked(images: Tensor, dice: Dice, share: float = 0.08) -> Tensor:
    """A pleated cloth over nose and mouth."""
    x, y = _axes(images)
    cloth = (((x / dice.each(images, 0.55, 0.7)) ** 2 + ((y - 0.55) / dice.each(images, 0.4, 0.55)) ** 2) < 1).float()
    colour = dice.each(images, 0.1, 0.9) * dice.between(0.8, 1.1, len(images), 3, 1, 1) * (1 + 0.05 * torch.sin(25 * y))
    return torch.lerp(images, colour, blur(cloth, 0.7) * dice.some(images, share))


def hard_lit(images: Tensor, dice: Dice, share: float = 0.25) -> Tensor:
    """A shadow's edge across the face."""
    x, y = _axes(images)
    angle = dice.each(images, 0, 2 * torch.pi)
    across = (x * angle.cos() + y * angle.sin() + dice.each(images, -0.4, 0.4)) * dice.each(images, 4, 40)
    return images * (1 + dice.some(images, share) * dice.each(images, 0.3, 0.9) * (0.4 - across.sigmoid()))


def toned(images: Tensor, dice: Dice) -> Tensor:
    """Sharpness, saturation, tint, gamma, exposure and noise. A high gamma darkens skin."""
    images = torch.lerp(blur(images, 1), images, dice.each(images, 0.3, 1.6))
    images = torch.lerp(brightness(images), images, dice.each(images, 0.6, 1.3) * (1 - dice.some(images, 0.08)))
    images = images.clamp(1e-4, 1) ** dice.each(images, 0.7, 1.7) * dice.between(0.94, 1.06, len(images), 3, 1, 1)
    grain = dice.between(-1, 1, *images[:, :1].shape) * dice.each(images, 0, 0.015)
    return (images * dice.each(images, 0.75, 1.2) + grain).clamp(0, 1)
