"""Scores a published photo against its original again, knowing only the boxes that the manifest kept."""

from collections.abc import Mapping, Sequence

import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Portrait, Specs, crops_of, embed
from agefm_core.evaluation.similarity import similarities
from agefm_core.faces.detection import Box, Detection
from agefm_core.faces.search import FaceFinder
from agefm_core.pipeline.ensemble import Crops

CropPair = tuple[Crops, ...]  # before and after


def crop_pairs(
    finder: FaceFinder, original: Pixels, published: Pixels, boxes: Mapping[int, Box], recognisers: Specs
) -> dict[int, CropPair]:
    """Aligned as the protection's own check does it. A face that shows in neither picture is left out."""
    before = finder.find(original)
    after, latecomers = finder.find_again(published, before)
    seen = [(old, new or old) for old, new in zip(before, after, strict=True)] + [(new, new) for new in latecomers]
    pairs = {}
    for number, box in boxes.items():
        nearest = min(seen, key=lambda pair: _offset(pair[0], box), default=None)
        if nearest and _offset(nearest[0], box) < 0.5:
            old, new = Portrait(original, nearest[0]), Portrait(published, nearest[1])
            pairs[number] = tuple(crops_of(one, recognisers, "aligned", recognisers) for one in (old, new))
    return pairs


def likenesses(pairs: Sequence[CropPair], specs: Specs) -> list[dict[str, float]]:
    """Of each pair, by recogniser."""
    vectors = embed([crops for pair in pairs for crops in pair], specs)
    return [
        {name: float(similarities(name, old[name][None], new[name][None])[0, 0]) for name in old}
        for old, new in zip(vectors[::2], vectors[1::2], strict=True)
    ]


def _offset(face: Detection, box: Box) -> float:
    """In face sizes. Another detector draws another box around the same face."""
    return float(np.abs(face.box - box).mean() / face.size)
