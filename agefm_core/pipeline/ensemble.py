"""A run's recognisers, each in its role, and what each needs to see to pass a face."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import Embeddings, FaceState
from agefm_core.models.recogniser import Recogniser, load_recogniser
from agefm_core.models.specs import Protocol, RecogniserSpec
from agefm_core.results import FaceStatus, Role, Score

Crops = dict[str, Pixels]  # one face, by recogniser
ROUNDING_MARGIN = 0.01  # covers bfloat16, so that no face passes that the model in float32 would match
SMEAR = 0.09  # a blur that leaves nobody recognisable, as sigma over the crop's side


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

    def limits(self, original: Embeddings, smear: Embeddings | None) -> dict[str, float]:
        """The most similarity to the original that passes, for each recogniser with a say.

        A blurred, tiny or half-hidden face matches anything as poor as itself, so no change of identity could bring
        it under the usual limit. It has to become as unlike itself as `smear`, a featureless blur of it, is.
        """
        limits = {member.recogniser.name: member.limit for member in self.members if member.limit is not None}
        if smear:
            for recogniser in self.gating:
                name = recogniser.name
                limits[name] = max(limits[name], float(recogniser.similarity(smear[name], original[name])))
        return limits

    def scores(self, face: FaceState, saved: Embeddings) -> tuple[Score, ...]:
        return tuple(self._score(member, face, saved[member.recogniser.name]) for member in self.members)

    def _score(self, member: Member, face: FaceState, saved: Tensor) -> Score:
        name, compare = member.recogniser.name, member.recogniser.similarity
        original = face.original[name]
        target = face.target.embeddings[name] if face.target else None
        return Score(
            name,
            member.role,
            member.threshold,
            face.limits.get(name),
            original_similarity=float(compare(saved, original)),
            target_similarity=None if target is None else float(compare(saved, target)),
            clean_target_similarity=None if target is None else float(compare(original, target)),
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


def smeared(face: Crops) -> Crops:
    return {name: np.asarray(cv2.GaussianBlur(crop, (0, 0), SMEAR * len(crop))) for name, crop in face.items()}


def status_of(scores: Iterable[Score]) -> FaceStatus:
    gating = [score for score in scores if score.limit is not None]
    if not gating or not all(score.passed for score in gating):
        return "weak"
    return "indistinct" if any(score.matches_original for score in gating) else "protected"
