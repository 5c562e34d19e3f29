"""Photos on their way through the stages."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE
from agefm_core.methods.face_state import FaceState
from agefm_core.results import PhotoResult


@dataclass(eq=False)
class PhotoState:
    """One file. It keeps the bytes and not the pixels, so that a batch of huge photos stays small."""

    name: str
    source: bytes
    faces: list[FaceState] = field(default_factory=list)
    too_small: list[Detection] = field(default_factory=list)  # for any recogniser
    ignored: list[Detection] = field(default_factory=list)  # by an evaluation that measures one face alone
    covered: set[FaceState] = field(default_factory=set)
    saved_crops: dict[FaceState, Pixels] = field(default_factory=dict)
    saves: int = 0
    result: PhotoResult | None = None

    @property
    def detections(self) -> list[Detection]:
        return [*(face.detection for face in self.faces), *self.too_small, *self.ignored]


@dataclass
class PhotoBatch:
    photos: list[PhotoState]

    @property
    def faces(self) -> list[FaceState]:
        return [face for state in self.photos for face in state.faces]

    @property
    def face_count(self) -> int:
        return len(self.faces)

    def crop_pairs(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """The ArcFace crops of the released faces, before and after."""
        pairs = [
            (face.look_crop, state.saved_crops[face])
            for state in self.photos
            if state.result and state.result.status == "protected"
            for face in state.faces
            if face not in state.covered
        ]
        both = np.array(pairs, np.uint8).reshape(-1, 2, ARCFACE_SIZE, ARCFACE_SIZE, 3)
        return both[:, 0], both[:, 1]
