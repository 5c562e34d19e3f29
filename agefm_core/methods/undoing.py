"""Steps away from a face's own embedding. From a changed face, they lead back towards its owner."""

from collections.abc import Sequence

import torch

from agefm_core.arrays import Floats, Pixels
from agefm_core.device.batched import Pass, run_batched
from agefm_core.methods.filters import blur, rms
from agefm_core.models.recogniser import Recogniser, are_static, as_images, load_recogniser
from agefm_core.models.specs import RecogniserSpec

STEPS, SMOOTHING, SIZE = 3, 1.5, 4 / 255  # the last is the root mean square of the whole change


def undoing_changes(crops: Sequence[Pixels], guides: Sequence[Recogniser]) -> Floats:
    """What to add to each crop, in one channel. The guides must all see crops of that alignment."""
    return run_batched(_undoing, (tuple(one.spec for one in guides),), [crops], str(guides[0].device))[0].copy()


def _undoing(specs: tuple[RecogniserSpec, ...], device: str) -> Pass:
    guides = [load_recogniser(spec, device) for spec in specs]
    return Pass(lambda crops: [_change(as_images(crops), guides)], are_static(specs))


@torch.enable_grad()
def _change(images: torch.Tensor, guides: Sequence[Recogniser]) -> torch.Tensor:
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
    return (change * 255).permute(0, 2, 3, 1)
