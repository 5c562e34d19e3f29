"""The align stage: finds a photo's faces, crops them, and settles what each must become."""

import hashlib
from collections.abc import Sequence

from agefm_core.batch import Job
from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.experiment import central_face
from agefm_core.faces.detection import SMALLEST_FACE, Detection
from agefm_core.faces.ffhq import ffhq_crop
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.methods.method import Canvas
from agefm_core.methods.subject import Subject
from agefm_core.models.packs import Pack
from agefm_core.panel import Crops, Panel, smeared
from agefm_core.photos.photo import Photo
from agefm_core.request import load_finder
from agefm_core.targets import Targets

MAX_FACES = 500
SMALLEST_CLEAR_FACE = 20  # pixels; see benchmarks/poor_faces.py
_DRAWN_FACE_CONFIDENCE = 0.85  # above what the outline of a cut-out head gets


class Intake:
    def __init__(
        self, pack: Pack, canvas: Canvas, panel: Panel, target: bytes | None, seed: int, central_face_only: bool
    ) -> None:
        self._pack, self._canvas, self._panel = pack, canvas, panel
        self._seed, self._central_face_only = seed, central_face_only
        self._targets = Targets(pack, panel, target)

    def faces_in(self, photo: Photo) -> list[Detection]:
        if photo.already_protected:
            message = "agefm made this photo. It is not changed twice, and only its original can be checked."
            raise NotAStillPhoto("already_protected", message)
        find, alpha = load_finder(self._pack).find, photo.alpha
        if alpha is not None and alpha.min() < alpha.max():
            drawn = (view[..., None].repeat(3, axis=2) for view in (alpha, 255 - alpha))
            if any(face.confidence > _DRAWN_FACE_CONFIDENCE for view in drawn for face in find(view)):
                raise PhotoError("face_in_alpha", "A face is drawn in the transparency itself; flatten the picture.")
        faces = find(photo.rgb)
        if len(faces) > MAX_FACES:
            raise PhotoError("too_many_faces", f"The photo has {len(faces)} faces; the limit is {MAX_FACES}.")
        return faces

    def take_on(self, job: Job, photo: Photo, faces: Sequence[Detection]) -> dict[Subject, Crops]:
        """Adds the faces to the job. Returns the recognisers' crops of those to be attacked."""
        job.too_small += [face for face in faces if face.size < SMALLEST_FACE]
        chosen = [face for face in faces if face.size >= SMALLEST_FACE]
        if self._central_face_only and chosen:
            central = [] if job.subjects else [central_face(chosen, photo.width, photo.height)]
            job.ignored += [face for face in chosen if face not in central]
            chosen = central
        frames = [*(s.frame for s in job.subjects), *(frame_of(face, self._canvas.alignment) for face in chosen)]
        digest = hashlib.sha256(job.source).hexdigest()
        crops = {}
        for index, face in enumerate(chosen, len(job.subjects)):
            seed = hashlib.sha256(f"{digest} {index} {self._seed}".encode()).digest()
            subject = Subject(
                face,
                frames[index],
                crop(photo.rgb, frames[index], self._canvas.size),
                crop(photo.rgb, frame_of(face, "arcface"), ARCFACE_SIZE),
                neighbours=frames[:index] + frames[index + 1 :],
                photo_size=(photo.height, photo.width),
                seed=int.from_bytes(seed[:8]),
            )
            if side := self._pack.generator and self._pack.generator.ffhq_size:
                subject.ffhq_crop = ffhq_crop(photo.rgb, face, side)
            job.subjects.append(subject)
            crops[subject] = self._panel.crops(photo.rgb, face)
        return crops

    def identify(self, crops: dict[Subject, Crops]) -> None:
        """Gives each face its embeddings, its limits and its target. One call serves many photos."""
        indistinct = [subject for subject in crops if not self._is_clear(subject)]
        embedded = self._panel.embed([*crops.values(), *(smeared(crops[subject]) for subject in indistinct)])
        smears = dict(zip(indistinct, embedded[len(crops) :], strict=True))
        for subject, embeddings in zip(crops, embedded, strict=False):
            subject.original = embeddings
            subject.limits = self._panel.limits(embeddings, smears.get(subject))
            subject.target = self._targets.choose(subject)

    def _is_clear(self, subject: Subject) -> bool:
        face, needed = subject.detection, self._pack.clear_confidence
        return needed is None or (face.confidence >= needed and face.size >= SMALLEST_CLEAR_FACE)
