"""A run's recognisers, each in its role, and what each needs to see to pass a face."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import Embeddings, FaceState
from agefm_core.models.recogniser import Recogniser, load_recogniser
from agefm_core.models.specs import Protocol, RecogniserSpec
from agefm_core.results import Role, Score

Crops = dict[str, Pixels]  # one face, by recogniser
Aligned = list[Crops]  # one face under its first alignment and, if it has one, its second
ROUNDING_MARGIN = 0.01  # covers bfloat16, so that no face passes that the model in float32 would match


@dataclass(frozen=True)
class Member:
    recogniser: Recogniser
    role: Role
    threshold: float
    limit: float | None


class Ensemble:
    def __init__(
        self,
        specs: Mapping[str, RecogniserSpec],
        roles: Mapping[str, Role],
        margins: Mapping[str, float],
        protocol: Protocol,
        device: str,
    ) -> None:
        """A surrogate must be fooled by its margin beyond its threshold, as it overrates a change made to fool it."""
        self.protocol = protocol
        self.members = []
        for name, role in roles.items():
            recogniser = load_recogniser(specs[name], device)
            threshold = recogniser.spec.threshold(protocol)
            limit = threshold - max(ROUNDING_MARGIN, margins.get(name, 0))
            self.members.append(Member(recogniser, role, threshold, None if role == "held_out" else limit))
        self.surrogates = [member.recogniser for member in self.members if member.role == "surrogate"]
        self.gating = [member.recogniser for member in self.members if member.limit is not None]
        self.limits = {member.recogniser.name: member.limit for member in self.members if member.limit is not None}
        for surrogate in self.surrogates:
            surrogate.require_gradient()

    def crops(self, photo: Pixels, face: Detection) -> Crops:
        return {member.recogniser.name: member.recogniser.crop(photo, face, self.protocol) for member in self.members}

    def embed(self, faces: Sequence[Crops]) -> list[Embeddings]:
        if not faces:
            return []
        recognisers = [member.recogniser for member in self.members]
        columns = {one.name: one.embed([face[one.name] for face in faces]) for one in recognisers}
        return [{name: column[row] for name, column in columns.items()} for row in range(len(faces))]

    def embed_aligned(self, faces: Sequence[Aligned]) -> list[list[Embeddings]]:
        embedded = iter(self.embed([crops for face in faces for crops in face]))
        return [[next(embedded) for _ in face] for face in faces]

    def scores(self, face: FaceState, saved: Sequence[Embeddings]) -> tuple[Score, ...]:
        return tuple(self._score(member, face, saved) for member in self.members)

    def _score(self, member: Member, face: FaceState, saved: Sequence[Embeddings]) -> Score:
        """Gives the similarity and limit of the alignment that comes nearest to failing.

        The second needs no margin: the change was not made for it, so a surrogate does not overrate it there.
        """
        name, compare = member.recogniser.name, member.recogniser.similarity
        similarity, limit = float(compare(saved[0][name], face.original[name])), face.limits.get(name)
        if face.second_original:
            second = float(compare(saved[1][name], face.second_original[name]))
            second_limit = None if limit is None else member.threshold - ROUNDING_MARGIN
            if second - (second_limit or 0) > similarity - (limit or 0):
                similarity, limit = second, second_limit
        target = face.target.embeddings[name] if face.target else None
        return Score(
            name,
            member.role,
            member.threshold,
            limit,
            original_similarity=similarity,
            target_similarity=None if target is None else float(compare(saved[0][name], target)),
            clean_target_similarity=None if target is None else float(compare(face.original[name], target)),
        )

    @torch.no_grad()
    def likely_to_pass(self, batch: FaceBatch, images: Tensor) -> list[bool]:
        """A forecast from the canvases, which saves encoding a photo only to see it fail. Never a verdict."""
        passes = []
        for recogniser in self.gating:
            embeddings = recogniser(batch.crop_for(recogniser, images))
            passes.append(
                recogniser.similarity(embeddings, batch.originals[recogniser.name]) <= batch.limits[recogniser.name]
            )
        return torch.stack(passes).all(0).tolist()
