"""The align stage: finds a photo's faces, crops them, and settles what each must become."""

import hashlib
from collections.abc import Sequence

from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.faces.detection import SMALLEST_FACE, Detection
from agefm_core.faces.ffhq import ffhq_crop
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.methods.face_state import FaceState
from agefm_core.methods.method import Canvas
from agefm_core.models.packs import Pack
from agefm_core.photos.photo import Photo
from agefm_core.pipeline.ensemble import Crops, Ensemble, smeared
from agefm_core.pipeline.experiment import central_face
from agefm_core.pipeline.request import load_finder
from agefm_core.pipeline.state import PhotoState
from agefm_core.pipeline.targets import Targets

MAX_FACES = 500
SMALLEST_CLEAR_FACE = 20  # pixels; see benchmarks/poor_faces.py
_DRAWN_FACE_CONFIDENCE = 0.85  # above what the outline of a cut-out head gets


class Aligner:
    def __init__(
        self, pack: Pack, canvas: Canvas, ensemble: Ensemble, target: bytes | None, seed: int, central_face_only: bool
    ) -> None:
        self._pack, self._canvas, self._ensemble = pack, canvas, ensemble
        self._seed, self._central_face_only = seed, central_face_only
        self._targets = Targets(pack, ensemble, target)

    def faces_in(self, photo: Photo) -> list[Detection]:
        if photo.already_protected:
            message = "agefm made this photo. It is not changed twice, and only its original can be checked."
            raise NotAStillPhoto("already_protected", message)
        find, alpha = load_finder(self._pack).find, photo.alpha
        if alpha is not None and alpha.min() < alpha.max():
            drawn = (view[..., None].repeat(3, axis=2) for view in (alpha, 255 - alpha))
            if any(detection.confidence > _DRAWN_FACE_CONFIDENCE for view in drawn for detection in find(view)):
                raise PhotoError("face_in_alpha", "A face is drawn in the transparency itself; flatten the picture.")
        detections = find(photo.rgb)
        if len(detections) > MAX_FACES:
            raise PhotoError("too_many_faces", f"The photo has {len(detections)} faces; the limit is {MAX_FACES}.")
        return detections

    def add_faces(self, state: PhotoState, photo: Photo, detections: Sequence[Detection]) -> dict[FaceState, Crops]:
        """Adds the faces to the job. Returns the recognisers' crops of those to be attacked."""
        state.too_small += [detection for detection in detections if detection.size < SMALLEST_FACE]
        chosen = [detection for detection in detections if detection.size >= SMALLEST_FACE]
        if self._central_face_only and chosen:
            central = [] if state.faces else [central_face(chosen, photo.width, photo.height)]
            state.ignored += [detection for detection in chosen if detection not in central]
            chosen = central
        frames = [
            *(s.frame for s in state.faces),
            *(frame_of(detection, self._canvas.alignment) for detection in chosen),
        ]
        digest = hashlib.sha256(state.source).hexdigest()
        crops = {}
        for index, detection in enumerate(chosen, len(state.faces)):
            seed = hashlib.sha256(f"{digest} {index} {self._seed}".encode()).digest()
            face = FaceState(
                detection,
                frames[index],
                crop(photo.rgb, frames[index], self._canvas.size),
                crop(photo.rgb, frame_of(detection, "arcface"), ARCFACE_SIZE),
                neighbours=frames[:index] + frames[index + 1 :],
                photo_size=(photo.height, photo.width),
                seed=int.from_bytes(seed[:8]),
            )
            if side := self._pack.generator and self._pack.generator.ffhq_size:
                face.ffhq_crop = ffhq_crop(photo.rgb, detection, side)
            state.faces.append(face)
            crops[face] = self._ensemble.crops(photo.rgb, detection)
        return crops

    def identify(self, crops: dict[FaceState, Crops]) -> None:
        """Gives each face its embeddings, its limits and its target. One call serves many photos."""
        indistinct = [face for face in crops if not self._is_clear(face)]
        embedded = self._ensemble.embed([*crops.values(), *(smeared(crops[face]) for face in indistinct)])
        smears = dict(zip(indistinct, embedded[len(crops) :], strict=True))
        for face, embeddings in zip(crops, embedded, strict=False):
            face.original = embeddings
            face.limits = self._ensemble.limits(embeddings, smears.get(face))
            face.target = self._targets.choose(face)

    def _is_clear(self, face: FaceState) -> bool:
        detection, needed = face.detection, self._pack.clear_confidence
        return needed is None or (detection.confidence >= needed and detection.size >= SMALLEST_CLEAR_FACE)
