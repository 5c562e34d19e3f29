"""What the check found for a photo, each of its faces and each recogniser."""

from dataclasses import dataclass, field
from typing import Any, Literal

Row = dict[str, Any]  # of a table
# `released` and `withheld` are a person's decisions, as is the face status `left`.
Status = Literal["protected", "weak", "no_face", "skipped", "failed", "released", "withheld"]
# Only manifests from before algorithm version 3 have the last two.
FaceStatus = Literal["protected", "softened", "weak", "covered", "left", "indistinct", "too_small"]
Role = Literal["surrogate", "checker", "held_out"]

# Recognisers cannot judge a softened face: at that size some match even a blank patch to the original. Its one score,
# under this name, is the share of the original's detail that the saved file still has.
DETAIL, MOST_DETAIL_LEFT = "detail-left", 0.2
GUARD = "guard"  # a face has a score of this name only if it looks changed by agefm already


@dataclass(frozen=True)
class Score:
    """One recogniser's view of one face in the saved file. Similarities are higher for more alike."""

    recogniser: str
    role: Role
    threshold: float  # above this it calls two faces one person: at 1% false accepts, or 10% among look-alikes if more
    limit: float | None  # the most similarity to the original that passes; None where it has no say
    original_similarity: float  # the saved face against the original face
    target_similarity: float | None  # the saved face against the target or decoy, if there is one
    clean_target_similarity: float | None  # the original face against the same

    @property
    def passed(self) -> bool | None:
        return None if self.limit is None else self.original_similarity <= self.limit

    @property
    def matches_original(self) -> bool:
        return self.original_similarity > self.threshold

    @property
    def matches_target(self) -> bool | None:
        return None if self.target_similarity is None else self.target_similarity > self.threshold


@dataclass(frozen=True)
class FaceResult:
    box: tuple[float, float, float, float]  # left, top, right, bottom in the upright photo
    confidence: float
    status: FaceStatus
    attempts: int = 0
    budget: float | None = None  # the change it got, as a multiple of the method's unit budget
    target: str | None = None  # a decoy's name, or "target" for the user's photo
    found_again: bool | None = None  # whether the detector finds it in the saved file
    psnr: float | None = None
    ssim: float | None = None
    scores: tuple[Score, ...] = ()


@dataclass(frozen=True)
class PhotoResult:
    status: Status
    cause: str | None = None  # a short fixed category for `reason`
    reason: str | None = None
    # The checked bytes. Set for `protected`; for `no_face` and `weak` only when the options keep them.
    data: bytes | None = field(default=None, repr=False)
    source_format: str | None = None
    output_format: str | None = None  # differs from `source_format` only when the photo was converted
    width: int | None = None  # these two of the upright original, as the boxes are, even if the copy is smaller
    height: int | None = None
    changes: tuple[str, ...] = ()  # what else had to change, such as the bit depth
    faces: tuple[FaceResult, ...] = ()

    @property
    def asr(self) -> float | None:
        """The share of faces that match their target, by the held-out recognisers alone."""
        hits = [
            score.matches_target
            for face in self.faces
            for score in face.scores
            if score.role == "held_out" and score.matches_target is not None
        ]
        return sum(hits) / len(hits) if hits else None
