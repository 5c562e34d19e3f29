"""The learned step rule: in each round a U-Net turns the guides' gradients into light and flow.

It works on tensors alone, so that training and protection run the same code.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from agefm_core.methods.filters import SSIM_CONTRAST_FLOOR, blur, brightness, enlarged, gaussians, rms, spent_on
from agefm_core.models.recogniser import Recogniser
from agefm_core.networks.stepper import MEMORY, ROUNDS, SIZE, Stepper
from agefm_core.networks.tuning import mixed_precision

_LIGHT_UNIT, _FLOW_UNIT = 0.03, 0.25
_HEADROOM = 0.3  # the largest change, over the pixel's brightness
_TONE_SIGMA = 14
_SMALL_FACE = 56  # pixels
_LARGEST_STRETCH = 4  # where a change does not show at all, the allowance would never be spent


class Guide(NamedTuple):
    recogniser: Recogniser
    crop: Callable[[Tensor, int], Tensor]  # its view of the canvases in a round
    owner: Tensor
    target: Tensor
    kind: Tensor  # the mean of the face's look-alikes. It is left out, so that a child is not steered from childhood.

    def cosine(self, embeddings: Tensor, other: Tensor) -> Tensor:
        return torch.cosine_similarity(embeddings - self.kind, other - self.kind)


@dataclass(frozen=True)
class Scene:
    """The canvases, and where they may change."""

    images: Tensor
    movable: Tensor
    lit: Tensor
    # Matrices for each face. One takes out detail that is finer than its own, and one what its photo cannot hold.
    sharpness: Tensor | None = None
    resolution: Tensor | None = None

    def held(self, difference: Tensor) -> Tensor:
        with mixed_precision(difference.device):
            return (
                difference if self.resolution is None else (self.resolution @ difference @ self.resolution.mT).float()
            )

    def shift(self, flow: Tensor) -> Tensor:
        """How far away each pixel reads from, in the frame's units."""
        return enlarged(flow, SIZE) * self.movable * (2 / SIZE)

    def moved(self, flow: Tensor, mode: str = "bicubic") -> Tensor:
        axis = (torch.arange(SIZE, device=flow.device) * 2 + 1) / SIZE - 1
        grid = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1) + self.shift(flow).permute(0, 2, 3, 1)
        return F.grid_sample(self.images, grid, mode, "border", align_corners=False)

    @cached_property
    def _grey(self) -> Tensor:
        return self.images.mean(1, keepdim=True)

    def gain(self, light: Tensor) -> Tensor:
        """The share by which each pixel brightens. The skin's tone and the pupils are kept."""
        light = enlarged(light, SIZE)
        if self.sharpness is not None:
            light = self.sharpness @ light @ self.sharpness.mT
        light = (light - blur(light, _TONE_SIGMA)) * self.lit
        gain = _HEADROOM * torch.tanh(light / _HEADROOM)
        # Left alone, the rule darkens the whole face by about 3%.
        added, lit = ((self._grey * field).sum((2, 3), keepdim=True) for field in (gain, self.lit))
        return gain - self.lit * added / lit.clamp_min(1e-3)

    def render(self, light: Tensor, flow: Tensor, mode: str = "bicubic") -> Tensor:
        return self.images + self.held((self.moved(flow, mode) * (1 + self.gain(light))).clamp(0, 1) - self.images)

    def spending(self, light: Tensor, flow: Tensor, allowance: Tensor) -> tuple[Tensor, Tensor]:
        """Scaled to cost about the allowance. A second call comes nearer."""
        grey = replace(self, images=self._grey)
        factor = (allowance / spent_on(self._grey, grey.render(light, flow)).clamp_min(1e-5)).sqrt()
        factor = factor.clamp(max=_LARGEST_STRETCH)
        return light * factor, flow * factor


def resolution_of(sides: Tensor) -> Tensor:
    """What a change loses on its way into a photo where the canvas is `sides` pixels wide, and back into a crop."""
    return gaussians(SIZE, 0.1 + 0.5 * ((SIZE / sides).square() - 1).relu().sqrt())[:, None]


def for_size(sizes: Tensor, pull: Tensor, allowance: Tensor) -> tuple[Tensor, Tensor]:
    """On a small face a change hardly shows, and there is too little of it to reach a decoy as well."""
    smallness = (_SMALL_FACE / sizes).clamp_min(1)
    return pull / smallness.square(), allowance * smallness


def masks_of(region: Tensor, skin: Tensor, beside_pupils: Tensor) -> tuple[Tensor, Tensor]:
    """Where pixels may move, which takes in the face's outline, and where the light may change: on the face alone."""
    return region * (4 * blur(skin, 6)).clamp(max=1), region * skin * beside_pupils


@torch.enable_grad()
def slopes(images: Tensor, guides: Sequence[Guide], pull: Tensor, number: int) -> tuple[Tensor, Tensor]:
    """Each guide's gradient, and its cosines with the owner and the target."""
    leaf, gradients, cosines = _smoothed(images.detach()).requires_grad_(), [], []
    for guide in guides:
        unit = guide.recogniser.features(guide.crop(leaf, number))
        if guide.recogniser.spec.metric == "cosine":  # with the norm held, the first step has a slope too
            unit = unit / unit.detach().norm(dim=1, keepdim=True)
        way = guide.owner - guide.kind - pull[:, None] * (guide.target - guide.kind)
        gradient = _smoothed(torch.autograd.grad((unit * way).sum(), leaf)[0])
        gradients.append(gradient / rms(gradient))
        cosines.append(torch.stack([guide.cosine(unit.detach(), aim) for aim in (guide.owner, guide.target)], 1))
    return torch.stack(gradients), torch.stack(cosines)


def descend(
    network: Stepper, scene: Scene, guides: Sequence[Guide], pull: Tensor, allowance: Tensor, rounds: int = ROUNDS
) -> tuple[Tensor, Tensor]:
    """The light (64 px) and the flow (32 px, in canvas pixels) that cost each face `allowance` of its SSIM.

    `pull` is each face's pull towards its target, against 1 away from its owner.
    """
    images = current = scene.images
    light, flow, memory = (images.new_zeros(len(images), c, side, side) for c, side in ((1, 64), (2, 32), (MEMORY, 64)))
    grey, hiding = brightness(images), _hiding(images)
    face = torch.cat([(images - 0.5) * 3, (grey / (blur(grey, 2) + 0.1) - 0.8) * 3], 1)
    for number in range(rounds):
        gradients, cosines = slopes(current, guides, pull, number)
        on_light, spread, on_flow = _pulls(scene.held(gradients), current.detach())
        fine = F.pixel_unshuffle(torch.cat([face, _asinh(torch.cat([on_light, spread, on_flow], 1))], 1), 2)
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
            light, flow = scene.spending(light, flow, allowance)
        if number < rounds - 1:
            current = scene.render(light, flow, "bilinear")  # the guides see it blurred anyway
    return scene.spending(light, flow, allowance)


def _smoothed(planes: Tensor) -> Tensor:
    with mixed_precision(planes.device):  # the guides are no more precise
        return blur(planes, 0.6).float()


def _asinh(values: Tensor) -> Tensor:
    """torch's own is not vectorised."""
    return (values.abs() + (values.square() + 1).sqrt()).log().copysign(values)


def _hiding(images: Tensor) -> Tensor:
    """How much light each place hides, at 64 px."""
    grey = brightness(images)
    variance = (blur(grey * grey) - blur(grey) ** 2).clamp_min(0)
    contrast = blur((2 * variance + SSIM_CONTRAST_FLOOR).sqrt().clamp(max=0.15), 1.5) / (blur(grey, 2) + 0.1)
    return F.avg_pool2d(contrast / rms(contrast), 2)


def _pulls(gradients: Tensor, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean gradient on the light, how far the guides disagree on it, and the mean gradient on the flow."""
    each = (gradients * images).sum(2, keepdim=True)
    on_light, mean = each.mean(0), gradients.mean(0)
    on_flow = torch.cat([(mean * edges).sum(1, keepdim=True) for edges in torch.gradient(images, dim=(3, 2))], 1)
    return on_light / rms(on_light), (each - on_light).abs().mean(0) / rms(on_light), on_flow / rms(on_flow)
