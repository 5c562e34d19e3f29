"""What an informed tracker can do with a copy alone: step away from its embedding, and so back to its owner."""

from collections.abc import Sequence

from agefm_core.evaluation.reader import Portrait
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.faces.paste import FaceEdit, patches
from agefm_core.methods.undoing import undoing_changes
from agefm_core.models.recogniser import Recogniser


def undone(portraits: Sequence[Portrait], surrogates: Sequence[Recogniser]) -> list[Portrait]:
    """Uses those of the surrogates that see the same crop as the first."""
    alignment, size = surrogates[0].spec.alignment, surrogates[0].spec.size
    frames = [frame_of(one.face, alignment) for one in portraits]
    crops = [crop(one.rgb, frame, size) for one, frame in zip(portraits, frames, strict=True)]
    changes = undoing_changes(crops, [one for one in surrogates if one.spec.alignment == alignment])
    results = []
    for portrait, frame, change in zip(portraits, frames, changes, strict=True):
        rgb = portrait.rgb.copy()
        for top, left, patch in patches(portrait.rgb, frame, FaceEdit(change)):
            part = rgb[top : top + patch.shape[0], left : left + patch.shape[1]]
            part[:] = (part + patch).round().clip(0, 255)
        results.append(portrait._replace(rgb=rgb))
    return results
