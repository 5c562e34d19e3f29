"""Whom each face is steered towards, and how much strangers of its kind resemble it."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.methods.face_state import Embeddings, FaceState, Target
from agefm_core.models import decoys
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import Recogniser
from agefm_core.models.specs import Protocol
from agefm_core.models.weights import WeightFile
from agefm_core.pipeline.ensemble import ROUNDING_MARGIN, Ensemble
from agefm_core.pipeline.request import target_face

DECOY_FACES = Path(decoys.__file__).with_name("decoys.npz")  # written by benchmarks/decoy_faces.py
# A decoy of like age, sex and skin is reached with a smaller, more natural change. With fewer to draw from,
# two photos of one person would often get the same decoy and could be linked.
LOOK_ALIKES, NEAREST_DECOYS = 96, 12
_RIDGE = 1
_PROFILE_EASE = 0.75  # of the margin. Strangers in profile lie close together too, but the decoys are all frontal.
Sheets = tuple[WeightFile, ...]


@cache
def _table() -> dict[str, tuple[Detection, Floats]]:
    with np.load(DECOY_FACES) as table:
        rows = zip(*(table[key] for key in ("name", "box", "landmarks", "corners", "traits")), strict=True)
        return {str(name): (Detection(box, 1.0, *points), traits) for name, box, *points, traits in rows}


@cache
def decoy_portraits(sheets: Sheets) -> dict[str, tuple[Pixels, Detection]]:
    return {name: (pixels, _table()[name][0]) for name, pixels in decoys.decoy_photos(sheets) if name in _table()}


@cache
def _embedded(sheets: Sheets, recogniser: Recogniser, protocol: Protocol) -> Tensor:
    return recogniser.embed([recogniser.crop(*face, protocol) for face in decoy_portraits(sheets).values()])


@cache
def _one_embedded(sheets: Sheets, name: str, recogniser: Recogniser, protocol: Protocol) -> Tensor:
    return recogniser.embed([recogniser.crop(*decoy_portraits(sheets)[name], protocol)])[0]


def skin_tone(arcface_crop: Pixels) -> float:
    """The cheeks' brightness, in steps that count as much as the other traits."""
    return float(np.median(arcface_crop[60:80, 28:84].mean(2))) / 40


def turn_of(face: Detection) -> float:
    """0 up to a three-quarter view, and 1 in profile, where the eyes close up."""
    left_eye, right_eye, _, *mouth = face.landmarks
    height = np.linalg.norm(left_eye + right_eye - sum(mouth)) / 2
    return float(np.clip((0.65 - np.linalg.norm(right_eye - left_eye) / max(height, 1e-6)) / 0.2, 0, 1))


class Targets:
    def __init__(self, pack: Pack, ensemble: Ensemble, target: bytes | None) -> None:
        self._sheets, self._ensemble, self._given = pack.decoy_sheets, ensemble, None
        self._surrogates = [member for member in ensemble.members if member.role == "surrogate"]
        self._decoys = list(decoy_portraits(self._sheets))
        if target is not None:
            self._given = Target("target", *ensemble.embed([ensemble.crops(*target_face(pack, target))]))

    @property
    def candidates(self) -> list[Target]:
        return [self._given] if self._given else [self._decoy(row) for row in range(len(self._decoys))]

    def choose(self, face: FaceState) -> Target | None:
        if self._given or not self._decoys:
            return self._given
        alike = self._look_alikes(face)
        excess = torch.stack(
            [self._likeness(face.original, m.recogniser)[alike] - m.threshold for m in self._surrogates]
        )
        # A decoy that a surrogate takes for the owner would pull the face back to them, so those come last.
        ranks = torch.where(excess.amax(0) > 0, excess.amax(0), excess.sum(0).neg() - 100)
        return self._decoy(int(alike[ranks.argsort(stable=True)[face.seed % NEAREST_DECOYS]]))

    def limits(self, face: FaceState) -> dict[str, float]:
        """The most similarity to the original that passes, for each recogniser with a say.

        Recognisers put strangers of some kinds, such as children, close together. A face need not become less like
        itself than its look-alike strangers are, but it always has to get below the threshold.
        """
        limits = dict(self._ensemble.limits)
        if self._decoys:
            alike = self._look_alikes(face)[: LOOK_ALIKES // 3]
            for member in self._surrogates:
                name, usual = (
                    member.recogniser.name,
                    float(self._likeness(face.original, member.recogniser)[alike].median()),
                )
                highest = member.threshold - ROUNDING_MARGIN
                in_profile = limits[name] + _PROFILE_EASE * turn_of(face.detection) * (highest - limits[name])
                limits[name] = max(in_profile, min(usual, highest))
        return limits

    def _decoy(self, row: int) -> Target:
        name, protocol = self._decoys[row], self._ensemble.protocol
        others = (member.recogniser for member in self._ensemble.members if member.role != "surrogate")
        embeddings = {one.name: self._column(one)[row] for one in self._ensemble.surrogates}
        return Target(name, embeddings | {one.name: _one_embedded(self._sheets, name, one, protocol) for one in others})

    def _column(self, surrogate: Recogniser) -> Tensor:
        return _embedded(self._sheets, surrogate, self._ensemble.protocol)

    def _likeness(self, original: Embeddings, surrogate: Recogniser) -> Tensor:
        return surrogate.similarity(self._column(surrogate), original[surrogate.name])

    def _look_alikes(self, face: FaceState) -> Tensor:
        """The decoys nearest to the face in age, sex and skin, nearest first. Age and sex are read from embeddings."""
        surrogates = tuple(self._ensemble.surrogates)
        middle, weights, traits = _trait_reader(self._sheets, surrogates, self._ensemble.protocol)
        own = (torch.cat([face.original[one.name] for one in surrogates]) - middle) @ weights + traits.mean(0)
        own[-1] = (own[-1] + 2 * skin_tone(face.look_crop)) / 3  # the pixels say more, but depend on the light
        return (traits - own).norm(dim=1).topk(LOOK_ALIKES, largest=False).indices


@cache
def _trait_reader(sheets: Sheets, surrogates: tuple[Recogniser, ...], protocol: Protocol) -> tuple[Tensor, ...]:
    """A ridge regression from the decoys' embeddings to their traits: the mean, the weights and the traits."""
    embeddings = torch.cat([_embedded(sheets, one, protocol) for one in surrogates], 1)
    traits = embeddings.new_tensor(np.stack([_table()[name][1] for name in decoy_portraits(sheets)]))
    centred = embeddings - (middle := embeddings.mean(0))
    gram = centred @ centred.T + _RIDGE * torch.eye(len(centred), device=centred.device)
    return middle, centred.T @ torch.linalg.solve(gram, traits - traits.mean(0)), traits
