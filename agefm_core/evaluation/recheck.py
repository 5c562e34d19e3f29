"""Scores a published photo against its original again, knowing only the boxes that the manifest kept."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Portrait, crops_of, embed
from agefm_core.faces.detection import Box
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of, turn_of
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import Recogniser, default_device, load_recogniser
from agefm_core.pipeline.ensemble import Crops
from agefm_core.pipeline.look_alikes import LookAlikes
from agefm_core.pipeline.request import load_finder
from agefm_core.pipeline.seam import find_all_round, unrolled_box

# A similarity and its threshold: the recogniser's, or more where the face's look-alike strangers reach more.
Likeness = tuple[float, float]


class CropPair(NamedTuple):
    before: Crops  # also for the pack's surrogates, which tell the face's kind
    after: Crops
    arcface: Pixels  # of the original
    turn: float


def crop_pairs(
    pack: Pack, original: Pixels, published: Pixels, boxes: Mapping[int, Box], recognisers: Sequence[str]
) -> dict[int, CropPair]:
    """By the first alignment of the protection's own check. A face that shows in neither picture is left out."""
    finder, specs = load_finder(pack), pack.recognisers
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
            pairs[number] = CropPair(
                crops_of(old, [*recognisers, *pack.surrogates], "aligned", specs),
                crops_of(new, recognisers, "aligned", specs),
                crop(original, frame_of(old.face, "arcface"), ARCFACE_SIZE),
                turn_of(old.face),
            )
    return pairs


def likenesses(pairs: Sequence[CropPair], pack: Pack) -> list[dict[str, Likeness]]:
    """Of each pair, by recogniser."""
    loaded = {name: load_recogniser(spec, default_device()) for name, spec in pack.recognisers.items()}
    decoys = pack.decoy_sheets and LookAlikes(pack.decoy_sheets, [loaded[name] for name in pack.surrogates], "aligned")
    vectors = embed([crops for pair in pairs for crops in pair[:2]], pack.recognisers)
    embedded = [{name: torch.from_numpy(vector) for name, vector in face.items()} for face in vectors]

    before, after = embedded[::2], embedded[1::2]
    ranked = decoys.of(before, [pair.arcface for pair in pairs]) if decoys and pairs else torch.empty(len(pairs))

    def likeness(one: Recogniser, old: Tensor, new: Tensor, alike: Tensor, turn: float) -> Likeness:
        raised = [decoys.strangers(one, old, alike, turn).high] if decoys else []
        return float(one.similarity(old, new)), max([one.spec.threshold(), *raised])

    return [
        {name: likeness(loaded[name], old[name], new[name], alike, pair.turn) for name in new}
        for pair, old, new, alike in zip(pairs, before, after, ranked, strict=True)
    ]
