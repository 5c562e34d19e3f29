"""The way of a photo: align, parse, mask, invert, attack, score."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from agefm_core.attacker import Attacker, method_for
from agefm_core.batch import Batch, Job
from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.experiment import Experiment
from agefm_core.faces.detection import Detection
from agefm_core.intake import Intake
from agefm_core.methods.subject import Embeddings, Subject
from agefm_core.models.packs import pack_for
from agefm_core.models.recogniser import default_device
from agefm_core.options import Options
from agefm_core.panel import Crops, Panel
from agefm_core.photos.decode import decode
from agefm_core.request import check_request, load_finder
from agefm_core.results import PhotoResult
from agefm_core.saving import SavedCopy, save
from agefm_core.verdict import face_results, faceless_result, photo_result

SPARE_SAVES = 4  # beyond one for each attempt: for covers, and for faces that show only in a saved copy
NO_EXPERIMENT = Experiment()


class Protector:
    def __init__(
        self,
        options: Options,
        target: bytes | None = None,
        device: str | None = None,
        experiment: Experiment = NO_EXPERIMENT,
    ) -> None:
        check_request(options, target, experiment.protocol)
        pack, device = pack_for(options), device or default_device()
        self.options, self.experiment, self.device = options, experiment, device
        self.method = method_for(options, experiment.protocol)
        self.finder = load_finder(pack)
        roles = experiment.roles(pack.roles)
        specs = pack.recognisers
        margins = self.method.margins([specs[name] for name, role in roles.items() if role == "surrogate"])
        self.panel = Panel(specs, roles, margins, experiment.protocol, device)
        self.intake = Intake(pack, self.method.canvas, self.panel, target, options.seed, experiment.central_face_only)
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
                crops |= self.intake.take_on(job, photo, self.intake.faces_in(photo))
                if not job.subjects:
                    job.result = faceless_result(job, photo, self.options)
        self.intake.identify(crops)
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
        crops: dict[Subject, Crops] = {}
        saved: dict[Subject, Embeddings] = {}
        while waiting := [job for job in batch.jobs if job.result is None]:
            copies: dict[Job, SavedCopy] = {}
            for job in waiting:
                with _failing_alone(job):
                    copies[job] = save(job, self.options.format, self.finder, self.panel)
            # In a crowd, most faces read back from a later copy exactly as they did from the last.
            seen = (face for copy in copies.values() for face in copy.crops.items())
            new = {subject: now for subject, now in seen if subject not in crops or _differ(crops[subject], now)}
            crops |= new
            saved |= zip(new, self.panel.embed(list(new.values())), strict=True)
            self.attacker.attack([subject for job, copy in copies.items() for subject in self._judge(job, copy, saved)])
        return [job.result for job in batch.jobs if job.result]

    def _judge(self, job: Job, copy: SavedCopy, saved: dict[Subject, Embeddings]) -> list[Subject]:
        """Gives the job its result, or leaves it to be saved again. Returns the faces to attack before that."""
        faces = face_results(job, copy, saved, self.panel, self.method)
        weak = [subject for subject, face in faces.items() if face.status == "weak"]
        if job.saves < len(self.method.attempts) + SPARE_SAVES:
            if again := [*filter(self.attacker.can_try_again, weak), *self._latecomers(job, copy.new_faces)]:
                return again
            if weak and self.options.on_weak == "cover":
                job.covered.update(weak)
                return []
        job.result = photo_result(job, copy, list(faces.values()), self.options)
        return []

    def _latecomers(self, job: Job, faces: list[Detection]) -> list[Subject]:
        """Prepares faces that the detector saw only in the saved copy."""
        if not faces:
            return []
        crops = self.intake.take_on(job, decode(job.source, job.name), faces)
        self.intake.identify(crops)
        subjects = list(crops)
        for stage in (self.attacker.parse, self.attacker.mask, self.attacker.invert):
            stage(subjects)
        return subjects


def _differ(first: Crops, second: Crops) -> bool:
    return not all(np.array_equal(first[name], second[name]) for name in first)


@contextmanager
def _failing_alone(job: Job) -> Iterator[None]:
    try:
        yield
    except PhotoError as error:
        job.result = PhotoResult("skipped" if isinstance(error, NotAStillPhoto) else "failed", error.cause, str(error))
