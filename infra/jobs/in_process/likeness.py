"""How alike the faces of two photos are, to each recogniser of a pack."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.listing import read_file
from agefm.schemas.errors import as_usage_error
from agefm_core.arrays import Floats, Pixels
from agefm_core.errors import PhotoError, UsageError
from agefm_core.evaluation.reader import Portrait, crops_of, embed
from agefm_core.evaluation.similarity import Vectors, similarities
from agefm_core.faces.detection import SMALLEST_FACE, Detection, box_of
from agefm_core.models.packs import pack_for
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.request import load_finder
from agefm_core.results import Role
from agefm_core.threads import one_thread


class Face(NamedTuple):
    detection: Detection
    vectors: Vectors


class Opinion(NamedTuple):
    recogniser: str
    role: Role
    similarity: float
    threshold: float

    @property
    def matches(self) -> bool:
        return self.similarity > self.threshold


class Comparison(NamedTuple):
    faces: dict[tuple[float, ...], list[Opinion]]  # the first photo's, by box, each against its most alike
    others: int  # faces in the second photo


class Likeness:
    def __init__(self, options: Options) -> None:
        self.pack = pack = pack_for(options)
        self.specs = pack.recognisers
        fetch_missing([*pack.detector_files, *(spec.weights for spec in self.specs.values())], announce=True)
        self.thresholds = np.array([spec.threshold() for spec in self.specs.values()])

    def faces_in(self, rgb: Pixels) -> list[Face]:
        """Largest first."""
        found = [face for face in load_finder(self.pack).find(rgb) if face.size >= SMALLEST_FACE]
        crops = [crops_of(Portrait(rgb, face), self.specs, "aligned", self.specs) for face in found]
        return list(map(Face, found, embed(crops, self.specs)))

    def faces_at(self, address: str) -> list[Face]:
        """At least one."""
        try:
            with as_usage_error():
                faces = self.faces_in(decode(read_file(address), address).rgb)
        except PhotoError as error:
            raise UsageError(f"{address} cannot be used: {error}") from None
        if not faces:
            raise UsageError(f"No face was found in {address}, so there is nothing to compare.")
        return faces

    def nearest(self, faces: Sequence[Face], others: Sequence[Face]) -> Floats:
        """Faces x recognisers: the highest similarity to any of the others, which is what a search would return."""

        def column(name: str) -> Floats:
            first, second = (np.stack([face.vectors[name] for face in side]) for side in (faces, others))
            return similarities(name, first, second).max(axis=1)

        return np.stack(list(map(column, self.specs)), axis=1)


def compare(first: str, second: str, options: Options) -> Comparison:
    likeness = Likeness(options)
    with one_thread():
        faces, others = likeness.faces_at(first), likeness.faces_at(second)
    roles, thresholds = likeness.pack.roles, likeness.thresholds.tolist()
    rows = (
        list(map(Opinion, roles, roles.values(), row, thresholds)) for row in likeness.nearest(faces, others).tolist()
    )
    return Comparison(dict(zip((box_of(face.detection) for face in faces), rows, strict=True)), len(others))
