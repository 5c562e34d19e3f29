"""What an informed tracker can do with a copy alone: step away from its embedding, and so back to its owner."""

from collections.abc import Sequence

import numpy as np
import torch

from agefm_core.evaluation.reader import Portrait
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.faces.paste import FaceEdit, patches
from agefm_core.methods.filters import blur, rms
from agefm_core.models.recogniser import Recogniser, faces_per_pass, to_tensor

STEPS, SMOOTHING, SIZE = 3, 1.5, 4 / 255  # the last is the root mean square of the whole change


def undone(portraits: Sequence[Portrait], surrogates: Sequence[Recogniser]) -> list[Portrait]:
    """Uses those of the surrogates that see the same crop as the first."""
    alignment, size, device = surrogates[0].spec.alignment, surrogates[0].spec.size, surrogates[0].device
    guides = [one for one in surrogates if one.spec.alignment == alignment]
    frames, step = [frame_of(one.face, alignment) for one in portraits], faces_per_pass(device)
    crops = [crop(one.rgb, frame, size) for one, frame in zip(portraits, frames, strict=True)]
    changes = (_change(to_tensor(crops[at : at + step], device), guides) for at in range(0, len(crops), step))
    results = []
    for portrait, frame, change in zip(portraits, frames, (one for batch in changes for one in batch), strict=True):
        rgb = portrait.rgb.copy()
        for top, left, patch in patches(portrait.rgb, frame, FaceEdit(change)):
            part = rgb[top : top + patch.shape[0], left : left + patch.shape[1]]
            part[:] = (part + patch).round().clip(0, 255)
        results.append(portrait._replace(rgb=rgb))
    return results


@torch.enable_grad()
def _change(images: torch.Tensor, guides: Sequence[Recogniser]) -> np.ndarray:
    def features(guide: Recogniser, of: torch.Tensor) -> torch.Tensor:
        return guide.features(torch.nn.functional.interpolate(of, guide.spec.size, mode="bilinear"))

    # A Euclidean model has no slope at its own embedding, so it is measured from a blur of the face.
    owns = [features(one, images).detach() for one in guides]
    owns = [
        own if one.spec.metric == "cosine" else own - features(one, blur(images, 8)).detach()
        for one, own in zip(guides, owns, strict=True)
    ]
    change = torch.zeros_like(images)
    for step in range(1, STEPS + 1):
        leaf = (images + change).requires_grad_()
        slopes = [torch.autograd.grad(features(one, leaf), leaf, own)[0] for one, own in zip(guides, owns, strict=True)]
        smooth = (blur(slope.mean(1, keepdim=True), SMOOTHING) for slope in slopes)
        total = torch.stack([slope / rms(slope) for slope in smooth]).sum(0)
        change = change - SIZE / STEPS**0.5 * total / rms(total)
        change = change * (SIZE * step / STEPS / rms(change))
    return (change * 255).permute(0, 2, 3, 1).contiguous().cpu().numpy()
