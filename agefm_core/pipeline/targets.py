"""Whom each face is steered towards: the user's target, a synthetic decoy, or nobody."""

from functools import cache

import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.search import FaceFinder
from agefm_core.methods.face_state import FaceState, Target
from agefm_core.models.decoys import decoy_photos
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import Recogniser
from agefm_core.models.specs import Protocol
from agefm_core.models.weights import WeightFile
from agefm_core.pipeline.ensemble import Ensemble
from agefm_core.pipeline.request import load_finder, target_face

# A decoy of like age, sex and build is reached with a smaller, more natural change. With fewer to draw from,
# two photos of one person would often get the same decoy and could be linked.
NEAREST_DECOYS = 16


@cache
def _decoys(sheets: tuple[WeightFile, ...], finder: FaceFinder) -> dict[str, tuple[Pixels, Detection]]:
    return {name: (pixels, finder.find(pixels)[0]) for name, pixels in decoy_photos(sheets)}


@cache
def _embedded(sheets: tuple[WeightFile, ...], finder: FaceFinder, recogniser: Recogniser, protocol: Protocol) -> Tensor:
    return recogniser.embed([recogniser.crop(*face, protocol) for face in _decoys(sheets, finder).values()])


class Targets:
    def __init__(self, pack: Pack, ensemble: Ensemble, target: bytes | None) -> None:
        self._surrogates = [member for member in ensemble.members if member.role == "surrogate"]
        self.candidates = []
        if target is not None:
            self.candidates = [Target("target", *ensemble.embed([ensemble.crops(*target_face(pack, target))]))]
        elif sheets := pack.decoy_sheets:
            finder, recognisers = load_finder(pack), [member.recogniser for member in ensemble.members]
            columns = {one.name: _embedded(sheets, finder, one, ensemble.protocol) for one in recognisers}
            for row, decoy in enumerate(_decoys(sheets, finder)):
                self.candidates.append(Target(decoy, {name: column[row] for name, column in columns.items()}))

    def choose(self, face: FaceState) -> Target | None:
        if not self.candidates:
            return None
        excess = torch.stack(
            [self._likeness(face, member.recogniser) - member.threshold for member in self._surrogates]
        )
        # A decoy that a surrogate takes for the owner would pull the face back to them, so those come last.
        ranks = torch.where(excess.amax(0) > 0, excess.amax(0), excess.sum(0).neg() - 100)
        nearest = ranks.argsort(stable=True)[:NEAREST_DECOYS].tolist()
        return self.candidates[nearest[face.seed % len(nearest)]]

    def _likeness(self, face: FaceState, surrogate: Recogniser) -> Tensor:
        decoys = torch.stack([candidate.embeddings[surrogate.name] for candidate in self.candidates])
        return surrogate.similarity(decoys, face.original[surrogate.name])
