"""Whom each face is steered towards, and how far from its original it has to get."""

from collections.abc import Sequence
from math import inf

import torch
from torch import Tensor

from agefm_core.faces.geometry import turn_of
from agefm_core.methods.face_state import FaceState, Limits, Target
from agefm_core.models.packs import Pack
from agefm_core.pipeline.ensemble import ROUNDING_MARGIN, Ensemble, Member
from agefm_core.pipeline.look_alikes import LookAlikes, Strangers, decoy_names
from agefm_core.pipeline.request import target_face

# A decoy of like age, sex and skin is reached with a smaller, more natural change. Of those, the ones that least
# resemble the face lead furthest from it. With fewer to draw from, two photos of one person would be linked more often.
LOOK_ALIKES, DRAWN_FROM = 96, 20


class Targets:
    def __init__(self, pack: Pack, ensemble: Ensemble, target: bytes | None) -> None:
        self._ensemble, self._given, self._decoys = ensemble, None, None
        if pack.decoy_sheets:
            self._decoys = LookAlikes(pack.decoy_sheets, ensemble.surrogates, ensemble.protocol)
            for recogniser in ensemble.recognisers:  # with the loading, as a user's own recogniser takes seconds
                self._decoys.embeddings(recogniser)
        if target is not None:
            self._given = Target("target", *ensemble.embed([ensemble.crops(*target_face(pack, target))]))

    @property
    def candidates(self) -> list[Target]:
        rows = range(len(decoy_names()) if self._decoys else 0)
        return [self._given] if self._given else list(map(self._decoy, rows))

    def assign(self, faces: Sequence[FaceState]) -> None:
        """Gives faces that have their embeddings their limits, their kind and their target."""
        rows: Sequence[Tensor | None] = [None] * len(faces)
        if self._decoys and faces:
            ranked = self._decoys.of([face.original for face in faces], [face.look_crop for face in faces])
            rows = list(ranked[:, :LOOK_ALIKES])
        for face, alike in zip(faces, rows, strict=True):
            self._assign(face, alike)

    def _assign(self, face: FaceState, alike: Tensor | None) -> None:
        members, turn, strangers = self._ensemble.members, turn_of(face.detection), dict[str, Strangers]()
        if self._decoys and alike is not None:
            for one in self._ensemble.recognisers:
                strangers[one.name] = self._decoys.strangers(one, face.original[one.name], alike, turn)
            face.kind = {one.name: strangers[one.name].mean for one in self._ensemble.surrogates}
        face.limits = {one.recogniser.name: _limits(one, strangers.get(one.recogniser.name)) for one in members}
        face.target = self._given or (None if alike is None else self._drawn(face, alike))

    def _drawn(self, face: FaceState, alike: Tensor) -> Target:
        assert self._decoys
        likeness = torch.stack(
            [
                one.similarity(self._decoys.embeddings(one)[alike], face.original[one.name]) / one.spec.span
                for one in self._ensemble.surrogates
            ]
        )
        return self._decoy(int(alike[likeness.sum(0).argsort(stable=True)[face.seed % DRAWN_FROM]]))

    def _decoy(self, row: int) -> Target:
        assert self._decoys
        recognisers = self._ensemble.recognisers
        return Target(decoy_names()[row], {one.name: self._decoys.embeddings(one)[row].clone() for one in recognisers})


def _limits(member: Member, strangers: Strangers | None) -> Limits:
    """Recognisers take strangers of some kinds, such as children, for one person, and then a match says nothing.

    Such a face has to become less like its original than half of its look-alike strangers are, and no more than that.
    The second alignment needs no margin: the change was not made for it, so a surrogate does not overrate it there.
    """
    usual, high = (strangers.usual, strangers.high) if strangers else (-inf, -inf)
    threshold = max(member.threshold, high)
    if member.limit is None:
        return Limits(threshold, None, None)
    margin = member.threshold - member.limit
    return Limits(threshold, max(member.limit, usual - max(ROUNDING_MARGIN, margin / 2)), threshold - ROUNDING_MARGIN)
