"""Photos on their way through the stages."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE
from agefm_core.methods.subject import Subject
from agefm_core.results import PhotoResult


@dataclass(eq=False)
class Job:
    """One file. It keeps the bytes and not the pixels, so that a batch of huge photos stays small."""

    name: str
    source: bytes
    subjects: list[Subject] = field(default_factory=list)
    too_small: list[Detection] = field(default_factory=list)  # for any recogniser
    ignored: list[Detection] = field(default_factory=list)  # by an evaluation that measures one face alone
    covered: set[Subject] = field(default_factory=set)
    saved_crops: dict[Subject, Pixels] = field(default_factory=dict)
    saves: int = 0
    result: PhotoResult | None = None

    @property
    def detections(self) -> list[Detection]:
        return [*(subject.detection for subject in self.subjects), *self.too_small, *self.ignored]


@dataclass
class Batch:
    jobs: list[Job]

    @property
    def subjects(self) -> list[Subject]:
        return [subject for job in self.jobs for subject in job.subjects]

    @property
    def face_count(self) -> int:
        return len(self.subjects)

    def crop_pairs(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """The ArcFace crops of the released faces, before and after."""
        pairs = [
            (subject.look_crop, job.saved_crops[subject])
            for job in self.jobs
            if job.result and job.result.status == "protected"
            for subject in job.subjects
            if subject not in job.covered
        ]
        both = np.array(pairs, np.uint8).reshape(-1, 2, ARCFACE_SIZE, ARCFACE_SIZE, 3)
        return both[:, 0], both[:, 1]
