"""Whom each face is steered towards: the user's target, a synthetic decoy, or nobody."""

import torch

from agefm_core.methods.subject import Subject, Target
from agefm_core.models.decoys import decoy_photos
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import Recogniser
from agefm_core.panel import Panel
from agefm_core.request import load_finder, target_face

# A decoy of like age, sex and build is reached with a smaller, more natural change. With fewer to draw from,
# two photos of one person would often get the same decoy and could be linked.
NEAREST_DECOYS = 16


class Targets:
    def __init__(self, pack: Pack, panel: Panel, target: bytes | None) -> None:
        if target is not None:
            faces = {"target": target_face(pack, target)}
        else:
            find = load_finder(pack).find
            faces = {name: (pixels, find(pixels)[0]) for name, pixels in decoy_photos(pack.decoy_sheets)}
        embeddings = panel.embed([panel.crops(*face) for face in faces.values()])
        self.candidates = list(map(Target, faces, embeddings))
        self._surrogates = panel.surrogates

    def choose(self, subject: Subject) -> Target | None:
        if not self.candidates:
            return None
        likeness = torch.stack([self._likeness(subject, surrogate) for surrogate in self._surrogates]).sum(0)
        nearest = likeness.argsort(descending=True)[:NEAREST_DECOYS].tolist()
        return self.candidates[nearest[subject.seed % len(nearest)]]

    def _likeness(self, subject: Subject, surrogate: Recogniser) -> torch.Tensor:
        decoys = torch.stack([candidate.embeddings[surrogate.name] for candidate in self.candidates])
        return surrogate.similarity(decoys, subject.original[surrogate.name])
