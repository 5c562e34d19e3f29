"""Trains the guard on clean and changed faces, each resized, compressed and toned at random."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Portrait
from agefm_core.evaluation.treatments import jpeg
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of, side_of, square_to_pixels, transform
from agefm_core.models.recogniser import normalised, to_tensor
from agefm_core.models.specs import RECOGNISERS
from agefm_core.networks.guard import STEM, TRUNK, Guard
from agefm_core.training.variation import Dice, toned

_EACH = 12  # changed faces in a step, and as many clean ones


def head_of(portrait: Portrait) -> Portrait:
    """Cut small, so that thousands fit in memory. Only the landmarks follow."""
    frame = frame_of(portrait.face, "face") @ np.diag([1.15, 1.15, 1])
    size = int(min(200, side_of(frame)))
    landmarks = transform(square_to_pixels(size) @ np.linalg.inv(frame), portrait.face.landmarks)
    return Portrait(crop(portrait.rgb, frame, size), replace(portrait.face, landmarks=landmarks.astype(np.float32)))


def _shared(head: Portrait, random: np.random.Generator) -> Pixels:
    """The crop of a face that has been through other people's software."""
    size = max(36, int(len(head.rgb) * (random.uniform(0.35, 1) if random.random() < 0.5 else 1)))
    landmarks = (head.face.landmarks + 0.5) * size / len(head.rgb) - 0.5 + random.normal(0, size * 0.005, (5, 2))
    rgb = np.asarray(cv2.resize(head.rgb, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
    head = Portrait(rgb, replace(head.face, landmarks=landmarks.astype(np.float32)))
    head = jpeg(head, int(random.integers(50, 96))) if random.random() < 0.7 else head
    return crop(head.rgb, frame_of(head.face, "arcface"), ARCFACE_SIZE)[:, :: random.choice([1, -1])]


def guard_optimiser(network: Guard, pace: float = 1) -> torch.optim.Adam:
    """Unfreezes the layers that learn."""
    layers = list(network.children())
    mixing = [one for one in nn.Sequential(*layers[STEM:TRUNK]).modules() if getattr(one, "groups", 0) == 1]
    # Folded batch norms leave each layer's weights at a size of their own.
    rates = [(p, 0.004 * p.detach().square().mean().sqrt().item()) for layer in mixing for p in layer.parameters()]
    head = nn.Sequential(*layers[TRUNK:])
    for layer in (*mixing, head):
        layer.requires_grad_()
    rates += [(p, 2e-3) for p in head.parameters()]
    return torch.optim.Adam([{"params": [p], "lr": pace * rate} for p, rate in rates])


def logits_of(network: Guard, crops: Tensor) -> Tensor:
    return network(normalised(RECOGNISERS["mobilefacenet"], crops))


def learn(network: Guard, optimiser: torch.optim.Optimizer, changed: Tensor, clean: Tensor) -> float:
    """One step on two batches of ArcFace crops. Returns its loss."""
    logits = logits_of(network, torch.cat([changed, clean]))
    labels = (torch.arange(len(logits), device=logits.device) < len(changed)).float()
    everywhere = labels[:, None, None].expand_as(logits)
    loss = cross_entropy(3 * logits.mean((1, 2)), labels) + cross_entropy(logits, everywhere)
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 2)
    optimiser.step()
    return loss.item()


def train_guard(
    network: Guard, pairs: Sequence[tuple[Portrait, Portrait]], clean: Sequence[Portrait], steps: int
) -> None:
    """`pairs` are heads before and after agefm, and `clean` further heads that it has not changed."""
    device = next(network.parameters()).device
    random, dice, optimiser = np.random.default_rng(0), Dice(0, device), guard_optimiser(network.train())
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda at: min((at + 1) / 30, 1, (1 - at / steps) * 1.5))
    for _ in range(steps):
        before, after = zip(*(pairs[at] for at in random.integers(len(pairs), size=_EACH)), strict=True)
        others = (clean[at] for at in random.integers(len(clean), size=_EACH // 2))
        crops = to_tensor([_shared(one, random) for one in (*after, *before[: _EACH // 2], *others)], device)
        crops = torch.lerp(crops, toned(crops, dice), dice.each(crops, 0, 1))
        learn(network, optimiser, *crops.split(_EACH))
        schedule.step()
    network.eval()
