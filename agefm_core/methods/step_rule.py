"""The learned step rule: in each round a U-Net turns the guides' gradients into light and flow.

It works on tensors alone, so that training and protection run the same code.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from agefm_core.methods.filters import SSIM_CONTRAST_FLOOR, blur, brightness, enlarged, look_of, rms
from agefm_core.methods.objective import as_cosine
from agefm_core.models.recogniser import Recogniser
from agefm_core.networks.stepper import MEMORY, ROUNDS, SIZE, Stepper

_LIGHT_UNIT, _FLOW_UNIT = 0.03, 0.25
_HEADROOM = 0.3  # the largest change, over the pixel's brightness
_TONE_SIGMA = 14
_LARGEST_STRETCH = 4  # where a change does not show at all, the allowance would never be spent


class Guide(NamedTuple):
    recogniser: Recogniser
    crop: Callable[[Tensor, int], Tensor]  # its view of the canvases, mirrored for an odd number
    owner: Tensor
    target: Tensor
    pull: float  # towards the target, against 1 away from the owner
    limit: Tensor  # the similarity to the owner that passes


@dataclass(frozen=True)
class Scene:
    """The canvases, and where they may change."""

    images: Tensor
    movable: Tensor
    lit: Tensor
    resampling: Tensor | None = None  # a matrix for each face, which takes out detail finer than its own

    def shift(self, flow: Tensor) -> Tensor:
        """How far away each pixel reads from, in the frame's units."""
        return enlarged(flow, SIZE) * self.movable * (2 / SIZE)

    def moved(self, flow: Tensor) -> Tensor:
        axis = (torch.arange(SIZE, device=flow.device) * 2 + 1) / SIZE - 1
        grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1) + self.shift(flow).permute(0, 2, 3, 1)
        return F.grid_sample(self.images, grid, "bicubic", "border", align_corners=False)

    def gain(self, light: Tensor) -> Tensor:
        """The share by which each pixel brightens. The skin's tone and the pupils are kept."""
        light = enlarged(light, SIZE)
        if self.resampling is not None:
            light = self.resampling @ light @ self.resampling.mT
        light = (light - blur(light, _TONE_SIGMA)) * self.lit
        gain, grey = _HEADROOM * torch.tanh(light / _HEADROOM), self.images.mean(1, keepdim=True)
        # Left alone, the rule darkens the whole face by about 3%.
        added, lit = ((grey * field).sum((2, 3), keepdim=True) for field in (gain, self.lit))
        return gain - self.lit * added / lit.clamp_min(1e-3)

    def render(self, light: Tensor, flow: Tensor) -> Tensor:
        return (self.moved(flow) * (1 + self.gain(light))).clamp(0, 1)


def masks_of(region: Tensor, skin: Tensor, beside_pupils: Tensor) -> tuple[Tensor, Tensor]:
    """Where pixels may move, which takes in the face's outline, and where the light may change: on the face alone."""
    return region * (4 * blur(skin, 6)).clamp(max=1), region * skin * beside_pupils


@torch.enable_grad()
def slopes(images: Tensor, guides: Sequence[Guide], number: int) -> tuple[Tensor, Tensor]:
    """Each guide's gradient, and its cosines with the owner and the target."""
    leaf, gradients, cosines = blur(images.detach(), 0.6).requires_grad_(), [], []
    for index, guide in enumerate(guides):
        unit = guide.recogniser.features(guide.crop(leaf, number + index))
        if guide.recogniser.spec.metric == "cosine":  # with the norm held, the first step has a slope too
            unit = unit / unit.detach().norm(dim=1, keepdim=True)
        gradient = blur(torch.autograd.grad((unit * (guide.owner - guide.pull * guide.target)).sum(), leaf)[0], 0.6)
        gradients.append(gradient / rms(gradient))
        aims = (guide.owner, guide.target)
        cosines.append(torch.stack([as_cosine(guide.recogniser, unit.detach(), aim) for aim in aims], 1))
    return torch.stack(gradients), torch.stack(cosines)


def descend(
    network: Stepper, scene: Scene, guides: Sequence[Guide], allowance: Tensor, rounds: int = ROUNDS
) -> tuple[Tensor, Tensor]:
    """The light (64 px) and the flow (32 px, in canvas pixels) that cost each face `allowance` of its SSIM."""
    images = current = scene.images
    light, flow, memory = (images.new_zeros(len(images), c, side, side) for c, side in ((1, 64), (2, 32), (MEMORY, 64)))
    grey, hiding = brightness(images), _hiding(images)
    face = torch.cat([(images - 0.5) * 3, (grey / (blur(grey, 2) + 0.1) - 0.8) * 3], 1)
    for number in range(rounds):
        gradients, cosines = slopes(current, guides, number)
        on_light, spread, on_flow = _pulls(
            gradients * (_urgency(guides, cosines) if number >= 2 else 1), current.detach()
        )
        fine = F.pixel_unshuffle(torch.cat([face, torch.asinh(torch.cat([on_light, spread, on_flow], 1))], 1), 2)
        progress = 2 * cosines.mean(0)[..., None, None].expand(-1, -1, 64, 64)
        planes = [fine, light / _LIGHT_UNIT, enlarged(flow, 64) / _FLOW_UNIT, hiding, memory[:, :-2], progress]
        stage = min(number, ROUNDS - 1)  # rounds beyond those of training repeat the last
        for_light, for_flow, memory = network(torch.cat(planes, 1), stage)
        memory, for_flow = torch.tanh(memory), blur(for_flow, 0.8)
        # Where the network says nothing, this is plain gradient descent.
        plain_light, plain_flow = F.avg_pool2d(on_light, 2) * hiding, blur(F.avg_pool2d(on_flow, 4), 1)
        size = 0.8 ** (stage + 1)
        light_step = 2 * for_light[:, :1] - size * (1 + for_light[:, 1:2]) * plain_light / rms(plain_light)
        light = light * (1 + for_light[:, 2:3]) + _LIGHT_UNIT * hiding * light_step
        flow = flow + _FLOW_UNIT * (2 * for_flow[:, :2] - size * (1 + for_flow[:, 2:]) * plain_flow / rms(plain_flow))
        if number >= ROUNDS - 1:
            light, flow = _spending(scene, light, flow, allowance, tries=1 + (number == rounds - 1))
        current = scene.render(light, flow)
    return light, flow


def _urgency(guides: Sequence[Guide], cosines: Tensor) -> Tensor:
    """A guide's say grows with its similarity past the limit."""
    excess = cosines[..., 0] - torch.stack([guide.limit for guide in guides])
    return (1 + 4 * excess).clamp(0.5, 2)[..., None, None, None]


def _hiding(images: Tensor) -> Tensor:
    """How much light each place hides, at 64 px."""
    grey = brightness(images)
    variance = (blur(grey * grey) - blur(grey) ** 2).clamp_min(0)
    contrast = blur((2 * variance + SSIM_CONTRAST_FLOOR).sqrt().clamp(max=0.15), 1.5) / (blur(grey, 2) + 0.1)
    return F.avg_pool2d(contrast / rms(contrast), 2)


def _spending(scene: Scene, light: Tensor, flow: Tensor, allowance: Tensor, tries: int) -> tuple[Tensor, Tensor]:
    """Scaled to cost the allowance. One try only comes near it."""
    for _ in range(tries):
        spent, _ = look_of(scene.images, scene.render(light, flow))
        factor = (allowance / spent.clamp_min(1e-5)).sqrt().clamp(max=_LARGEST_STRETCH)
        light, flow = light * factor, flow * factor
    return light, flow


def _pulls(gradients: Tensor, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean gradient on the light, how far the guides disagree on it, and the mean gradient on the flow."""
    each = (gradients * images).sum(2, keepdim=True)
    on_light, mean = each.mean(0), gradients.mean(0)
    on_flow = torch.cat([(mean * edges).sum(1, keepdim=True) for edges in torch.gradient(images, dim=(3, 2))], 1)
    return on_light / rms(on_light), (each - on_light).abs().mean(0) / rms(on_light), on_flow / rms(on_flow)
