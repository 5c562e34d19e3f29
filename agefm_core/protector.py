"""The way of a photo: align, parse, mask, invert, attack, score.

This module loads torch. A driver that only checks a request imports `check_request` from `agefm_core.request`.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from agefm_core.attacker import Attacker, method_for
from agefm_core.batch import Batch, Job
from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.methods.subject import Subject
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import default_device
from agefm_core.models.specs import Protocol
from agefm_core.options import Options
from agefm_core.panel import Crops, Panel
from agefm_core.photos.decode import decode
from agefm_core.photos.photo import Photo
from agefm_core.request import check_request, load_finder
from agefm_core.results import PhotoResult, Role
from agefm_core.saving import SavedCopy, save
from agefm_core.targets import Targets
from agefm_core.verdict import face_results, faceless_result, photo_result

MAX_FACES = 500
SMALLEST_FACE, SMALLEST_CLEAR_FACE = 7, 20  # pixels; measured by benchmarks/poor_faces.py
SPARE_SAVES = 4  # beyond one for each attempt: for covers, and for faces that show only in a saved copy


@dataclass(frozen=True)
class Experiment:
    """Departures from a protection run that only an evaluation makes."""

    protocol: Protocol = "aligned"
    held_out: str | None = None  # leave-one-out: this recogniser has no influence
    central_face_only: bool = False

    def roles(self, roles: dict[str, Role]) -> dict[str, Role]:
        """When a surrogate is left out, the pack's own held-out recogniser takes its place."""
        if self.held_out is None:
            return roles
        vacated = roles[self.held_out]
        stand_in: Role = "held_out" if vacated == "held_out" else "surrogate"
        others = {name: stand_in if role == "held_out" else role for name, role in roles.items()}
        return others | {self.held_out: "held_out"}


class Protector:
    def __init__(
        self,
        options: Options,
        target: bytes | None = None,
        device: str | None = None,
        experiment: Experiment = Experiment(),
    ) -> None:
        check_request(options, target)
        pack, device = PACKS[options.pack], device or default_device()
        self.options, self.experiment, self.device = options, experiment, device
        self.method = method_for(options, experiment.protocol)
        self.finder = load_finder(pack)
        roles = experiment.roles(pack.roles)
        self.panel = Panel(roles, options.thresholds, self.method.margin, experiment.protocol, device)
        self.targets = Targets(pack, self.panel, target)
        self.attacker = Attacker(options, self.method, self.panel, device)

    def protect(self, files: Sequence[tuple[str, bytes]]) -> list[PhotoResult]:
        batch = self.align(files)
        for stage in (self.parse, self.mask, self.invert, self.attack):
            stage(batch)
        return self.score(batch)

    def align(self, files: Sequence[tuple[str, bytes]]) -> Batch:
        """Decodes each (name, bytes), finds its faces and crops them."""
        batch = Batch([Job(name, source) for name, source in files])
        crops: dict[Subject, Crops] = {}
        for job in batch.jobs:
            with _failing_alone(job):
                photo = decode(job.source, job.name)
                crops |= self._take_on(job, photo, self._faces_in(photo))
                if not job.subjects:
                    job.result = faceless_result(job, photo, self.options)
        self._identify(crops)
        return batch

    def parse(self, batch: Batch) -> None:
        self.attacker.parse(batch.subjects)

    def mask(self, batch: Batch) -> None:
        self.attacker.mask(batch.subjects)

    def invert(self, batch: Batch) -> None:
        self.attacker.invert(batch.subjects)

    def attack(self, batch: Batch) -> None:
        self.attacker.attack(batch.subjects)

    def score(self, batch: Batch) -> list[PhotoResult]:
        """Saves each photo and judges the saved bytes. Faces that fail are attacked again, and the photo saved anew."""
        while waiting := [job for job in batch.jobs if job.result is None]:
            copies: dict[Job, SavedCopy] = {}
            for job in waiting:
                with _failing_alone(job):
                    copies[job] = save(job, self.options.format, self.finder, self.panel)
            self.attacker.attack([subject for job, copy in copies.items() for subject in self._judge(job, copy)])
        return [job.result for job in batch.jobs if job.result]

    def _judge(self, job: Job, copy: SavedCopy) -> list[Subject]:
        """Gives the job its result, or leaves it to be saved again. Returns the faces to attack before that."""
        faces = face_results(job, copy, self.panel, self.method)
        weak = [subject for subject, face in faces.items() if face.status == "weak"]
        if job.saves < len(self.method.attempts) + SPARE_SAVES:
            if again := [*filter(self.attacker.can_try_again, weak), *self._latecomers(job, copy.new_faces)]:
                return again
            if weak and self.options.on_weak == "cover":
                job.covered.update(weak)
                return []
        job.result = photo_result(job, copy, list(faces.values()), self.options)
        return []

    def _faces_in(self, photo: Photo) -> list[Detection]:
        if photo.already_protected:
            raise NotAStillPhoto(
                "already_protected",
                "agefm made this photo. It is not changed twice, and only its original can be checked.",
            )
        alpha = photo.alpha
        if alpha is not None and alpha.min() < alpha.max():
            drawn = (view[..., None].repeat(3, axis=2) for view in (alpha, 255 - alpha))
            if any(face.confidence > 0.85 for view in drawn for face in self.finder.find(view)):
                raise PhotoError("face_in_alpha", "A face is drawn in the transparency itself; flatten the picture.")
        faces = self.finder.find(photo.rgb)
        if len(faces) > MAX_FACES:
            raise PhotoError("too_many_faces", f"The photo has {len(faces)} faces; the limit is {MAX_FACES}.")
        return faces

    def _take_on(self, job: Job, photo: Photo, faces: Sequence[Detection]) -> dict[Subject, Crops]:
        """Adds the faces to the job. Returns the recognisers' crops of those to be attacked."""
        chosen = [face for face in faces if face.size >= SMALLEST_FACE]
        if self.experiment.central_face_only:
            chosen = [] if job.subjects or not chosen else [central_face(chosen, photo.width, photo.height)]
        job.left_alone += [face for face in faces if face not in chosen]
        canvas = self.method.canvas
        frames = [*(s.frame for s in job.subjects), *(frame_of(face, canvas.alignment) for face in chosen)]
        digest = hashlib.sha256(job.source).hexdigest()
        crops = {}
        for index, face in enumerate(chosen, len(job.subjects)):
            seed = hashlib.sha256(f"{digest} {index} {self.options.seed}".encode()).digest()
            subject = Subject(
                face,
                frames[index],
                crop(photo.rgb, frames[index], canvas.size),
                crop(photo.rgb, frame_of(face, "arcface"), ARCFACE_SIZE),
                neighbours=frames[:index] + frames[index + 1 :],
                photo_size=(photo.height, photo.width),
                seed=int.from_bytes(seed[:8]),
            )
            job.subjects.append(subject)
            crops[subject] = self.panel.crops(photo.rgb, face)
        return crops

    def _identify(self, crops: dict[Subject, Crops]) -> None:
        for subject, embeddings in zip(crops, self.panel.embed(list(crops.values())), strict=True):
            subject.original = embeddings
            subject.limits = self.panel.limits(
                embeddings, None if self._is_clear(subject.detection) else crops[subject]
            )
            subject.target = self.targets.choose(subject)

    def _is_clear(self, face: Detection) -> bool:
        needed = PACKS[self.options.pack].clear_confidence
        return needed is None or (face.confidence >= needed and face.size >= SMALLEST_CLEAR_FACE)

    def _latecomers(self, job: Job, faces: list[Detection]) -> list[Subject]:
        """Prepares faces that the detector saw only in the saved copy."""
        if not faces:
            return []
        crops = self._take_on(job, decode(job.source, job.name), faces)
        self._identify(crops)
        subjects = list(crops)
        for stage in (self.attacker.parse, self.attacker.mask, self.attacker.invert):
            stage(subjects)
        return subjects


def central_face(faces: Sequence[Detection], width: int, height: int) -> Detection:
    """The face that a data set's label refers to."""
    return min(faces, key=lambda face: float(np.hypot(*(face.box[:2] + face.box[2:] - (width, height)))))


@contextmanager
def _failing_alone(job: Job) -> Iterator[None]:
    try:
        yield
    except PhotoError as error:
        job.result = PhotoResult("skipped" if isinstance(error, NotAStillPhoto) else "failed", error.cause, str(error))
