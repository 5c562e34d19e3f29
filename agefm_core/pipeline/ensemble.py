"""A run's recognisers, each in its role, and what each needs to see to pass a face."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import Embeddings, FaceState
from agefm_core.methods.method import Method
from agefm_core.models.packs import pack_for
from agefm_core.models.recogniser import Recogniser, embed_together, load_recogniser
from agefm_core.models.specs import Protocol, RecogniserSpec
from agefm_core.options import Options
from agefm_core.pipeline.experiment import Experiment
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
        self.recognisers = [member.recogniser for member in self.members]
        self.surrogates = [member.recogniser for member in self.members if member.role == "surrogate"]
        self.gating = [member.recogniser for member in self.members if member.limit is not None]
        for surrogate in self.surrogates:
            surrogate.require_gradient()

    def crops(self, photo: Pixels, face: Detection, is_second: bool = False) -> Crops:
        """The second alignment serves the verdict, so a recogniser without a say skips it."""
        crops: Crops = {}
        shared: dict[object, Pixels] = {}
        for one in self.gating if is_second else self.recognisers:
            if (kind := (one.alignment(self.protocol), one.spec.size)) not in shared:
                shared[kind] = one.crop(photo, face, self.protocol)
            crops[one.name] = shared[kind]
        return crops

    def aligned_crops(self, photo: Pixels, alignments: Sequence[Detection]) -> Aligned:
        return [self.crops(photo, face, is_second=bool(index)) for index, face in enumerate(alignments)]

    def embed(self, faces: Sequence[Crops], is_second: bool = False) -> list[Embeddings]:
        columns = embed_together(self.gating if is_second else self.recognisers, faces) if faces else {}
        return [{name: column[row].clone() for name, column in columns.items()} for row in range(len(faces))]

    def embed_aligned(self, faces: Sequence[Aligned]) -> list[list[Embeddings]]:
        firsts = self.embed([face[0] for face in faces])
        seconds = iter(self.embed([crops for face in faces for crops in face[1:]], is_second=True))
        return [[first, *(next(seconds) for _ in face[1:])] for face, first in zip(faces, firsts, strict=True)]

    def scores(self, face: FaceState, saved: Sequence[Embeddings]) -> tuple[Score, ...]:
        return tuple(self._score(member, face, saved) for member in self.members)

    def _score(self, member: Member, face: FaceState, saved: Sequence[Embeddings]) -> Score:
        """Gives the similarity and limit of the alignment that comes nearest to failing."""
        name, compare = member.recogniser.name, member.recogniser.similarity
        threshold, limit, second_limit = face.limits[name]
        similarity = float(compare(saved[0][name], face.original[name]))
        if face.second_original and limit is not None and second_limit is not None:
            second = float(compare(saved[1][name], face.second_original[name]))
            if second - second_limit > similarity - limit:
                similarity, limit = second, second_limit
        target = face.target.embeddings[name] if face.target else None
        return Score(
            name,
            member.role,
            threshold,
            limit,
            original_similarity=similarity,
            target_similarity=None if target is None else float(compare(saved[0][name], target)),
            clean_target_similarity=None if target is None else float(compare(face.original[name], target)),
        )

    @torch.no_grad()
    def likely_to_pass(self, batch: FaceBatch, images: Tensor) -> list[bool]:
        passes = []
        for recogniser in self.gating:
            embeddings = recogniser(batch.crop_for(recogniser, images))
            passes.append(
                recogniser.similarity(embeddings, batch.originals[recogniser.name]) <= batch.limits[recogniser.name]
            )
        return torch.stack(passes).all(0).tolist()


def ensemble_for(options: Options, experiment: Experiment, method: Method, device: str) -> Ensemble:
    pack = pack_for(options)
    roles, specs = experiment.roles(pack.roles), pack.recognisers
    margins = method.margins([specs[name] for name, role in roles.items() if role == "surrogate"])
    return Ensemble(specs, roles, margins, experiment.protocol, device)
