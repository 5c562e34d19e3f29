"""Writes a photo's copy, then reads it back as a stranger would."""

from dataclasses import dataclass

from agefm_core.batch import Job
from agefm_core.errors import PhotoError
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.faces.paste import footprint, patches
from agefm_core.faces.search import FaceFinder
from agefm_core.methods.subject import Subject
from agefm_core.options import OutputFormat
from agefm_core.panel import Crops, Panel
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import Encoded, encode


@dataclass(frozen=True)
class SavedCopy:
    encoded: Encoded
    source_format: str
    width: int
    height: int
    crops: dict[Subject, Crops]  # aligned afresh or, where the detector lost the face, as in the original
    found_again: dict[Subject, bool]
    new_faces: list[Detection]


def save(job: Job, format: OutputFormat | None, finder: FaceFinder, panel: Panel) -> SavedCopy:
    job.saves += 1
    encoded, source_format, size = _write(job, format)
    saved = decode(encoded.data).rgb
    if saved.shape[:2] != size:
        raise PhotoError("unwritable", "The copy does not read back at the original's size.")
    found, new_faces = finder.find_again(saved, job.detections)
    again = dict(zip(job.subjects, found, strict=False))
    job.saved_crops = {s: crop(saved, frame_of(s.detection, "arcface"), ARCFACE_SIZE) for s in job.subjects}
    return SavedCopy(
        encoded,
        source_format,
        width=size[1],
        height=size[0],
        crops={subject: panel.crops(saved, face or subject.detection) for subject, face in again.items()},
        found_again={subject: face is not None for subject, face in again.items()},
        new_faces=new_faces,
    )


def _write(job: Job, format: OutputFormat | None) -> tuple[Encoded, str, tuple[int, int]]:
    photo = decode(job.source, job.name)
    for subject in job.subjects:
        if subject.edit and subject not in job.covered:
            for patch in patches(photo.rgb, subject.frame, subject.edit):
                photo.add(*patch)
    for subject in job.covered:
        photo.fill(*footprint(frame_of(subject.detection, "face"), photo.height, photo.width))
    return encode(photo, format), photo.format, (photo.height, photo.width)
