"""Scores a published photo against its original again, knowing only the boxes that the manifest kept."""

from collections.abc import Mapping, Sequence

import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Portrait, Specs, crops_of, embed
from agefm_core.evaluation.similarity import similarities
from agefm_core.faces.detection import Box
from agefm_core.faces.search import FaceFinder
from agefm_core.pipeline.ensemble import Crops
from agefm_core.pipeline.seam import find_all_round, unrolled_box

CropPair = tuple[Crops, ...]  # before and after


def crop_pairs(
    finder: FaceFinder, original: Pixels, published: Pixels, boxes: Mapping[int, Box], recognisers: Specs
) -> dict[int, CropPair]:
    """By the first alignment of the protection's own check. A face that shows in neither picture is left out."""
    shift, before = find_all_round(finder, original)
    if shift:
        original, published = (np.roll(rgb, shift, axis=1) for rgb in (original, published))
    after, latecomers = finder.find_again(published, before)
    seen = [(old, new or old) for old, new in zip(before, after, strict=True)] + [(new, new) for new in latecomers]
    pairs, width = {}, original.shape[1]
    for number, box in boxes.items():
        # In face sizes, since another detector draws another box around the same face.
        offsets = [np.abs(np.subtract(unrolled_box(old, shift, width), box)).mean() / old.size for old, _ in seen]
        if min(offsets, default=1) < 0.5:
            old, new = map(Portrait, (original, published), seen[np.argmin(offsets)])
            pairs[number] = tuple(crops_of(one, recognisers, "aligned", recognisers) for one in (old, new))
    return pairs


def likenesses(pairs: Sequence[CropPair], specs: Specs) -> list[dict[str, float]]:
    """Of each pair, by recogniser."""
    vectors = embed([crops for pair in pairs for crops in pair], specs)
    return [
        {name: float(similarities(name, old[name][None], new[name][None])[0, 0]) for name in old}
        for old, new in zip(vectors[::2], vectors[1::2], strict=True)
    ]
