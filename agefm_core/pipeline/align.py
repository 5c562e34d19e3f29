"""The align stage: finds a photo's faces, crops them, and settles what each must become."""

import hashlib
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from agefm_core.errors import NotAStillPhoto, PhotoError
from agefm_core.faces.detection import SMALLEST_FACE, Detection
from agefm_core.faces.ffhq import ffhq_crop
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.faces.soften import is_blurred
from agefm_core.methods.face_state import FaceState
from agefm_core.methods.method import Canvas
from agefm_core.methods.undoing import undoing_changes
from agefm_core.models.guard import IN_DOUBT, guard_scores
from agefm_core.models.packs import Pack
from agefm_core.models.recogniser import embed_together
from agefm_core.photos.photo import Photo
from agefm_core.pipeline.decided import follow_decisions
from agefm_core.pipeline.ensemble import Aligned, Ensemble
from agefm_core.pipeline.experiment import central_face
from agefm_core.pipeline.request import load_finder
from agefm_core.pipeline.seam import find_all_round, roll
from agefm_core.pipeline.state import PhotoState
from agefm_core.pipeline.targets import Targets

MAX_FACES = 500  # for the method; softening is cheap
# In pixels. A face under the first is softened at once. One under the second gets only a few attempts before that, as
# do a doubtful one under the third and a blurred one of any size.
SMALLEST_FOR_METHOD, SMALLEST_CLEAR, SMALLEST_CLEAR_IN_DOUBT = 20, 64, 96
_LOOK_CROP = ("arcface", ARCFACE_SIZE)
_DRAWN_FACE_CONFIDENCE = 0.8  # above what the outline of a cut-out head gets


class Aligner:
    def __init__(
        self, pack: Pack, canvas: Canvas, ensemble: Ensemble, target: bytes | None, seed: int, central_face_only: bool
    ) -> None:
        self._pack, self._canvas, self._ensemble = pack, canvas, ensemble
        self._seed, self._central_face_only = seed, central_face_only
        self._finder = load_finder(pack)
        self._device = str(ensemble.surrogates[0].device)
        self._targets = Targets(pack, ensemble, target)

    def faces_in(self, state: PhotoState, photo: Photo) -> list[Detection]:
        """Rolls the photo if a face lies on its seam."""
        if photo.already_protected:
            message = "agefm made this photo. It is not changed twice, and only its original can be checked."
            raise NotAStillPhoto("already_protected", message)
        find, alpha = self._finder.find, photo.alpha
        if alpha is not None and alpha.min() < alpha.max():
            drawn = (view[..., None].repeat(3, axis=2) for view in (alpha, 255 - alpha))
            if any(detection.confidence > _DRAWN_FACE_CONFIDENCE for view in drawn for detection in find(view)):
                raise PhotoError("face_in_alpha", "A face is drawn in the transparency itself; flatten the picture.")
        state.shift, detections = find_all_round(self._finder, photo.rgb)
        roll(photo, state.shift)
        if (count := sum(detection.size >= SMALLEST_FOR_METHOD for detection in detections)) > MAX_FACES:
            raise PhotoError("too_many_faces", f"The photo has {count} faces; the limit is {MAX_FACES}.")
        return follow_decisions(state, photo, detections, self._finder)

    def add_faces(self, state: PhotoState, photo: Photo, detections: Sequence[Detection]) -> dict[FaceState, Aligned]:
        """Adds the faces to the photo's state. Returns the recognisers' crops of those to be attacked."""
        if self._central_face_only:
            labelled = [] if state.judged else [one for one in detections if one.size >= SMALLEST_FACE]
            central = labelled and [central_face(labelled, photo.width, photo.height)]
            state.ignored += [detection for detection in detections if detection not in central]
            detections = central
        small = [detection for detection in detections if detection.size < SMALLEST_FOR_METHOD]
        state.small += small
        state.softened |= dict.fromkeys(small, 0)
        chosen = [detection for detection in detections if detection.size >= SMALLEST_FOR_METHOD]
        frames = [
            *(s.frame for s in state.faces),
            *(frame_of(detection, self._canvas.alignment) for detection in (*chosen, *state.left)),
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
                is_blurred=is_blurred(photo.rgb, detection),
            )
            smallest = SMALLEST_CLEAR if self._finder.is_sure_of(detection) else SMALLEST_CLEAR_IN_DOUBT
            face.is_clear = detection.size >= smallest and not face.is_blurred
            if side := self._pack.generator and self._pack.generator.ffhq_size:
                face.ffhq_crop = ffhq_crop(photo.rgb, detection, side)
            state.faces.append(face)
            crops[face] = self._ensemble.aligned_crops(photo.rgb, [*filter(None, (detection, detection.second))])
        return crops

    def identify(self, photos: Sequence[dict[FaceState, Aligned]]) -> None:
        """Gives the faces of each photo their embeddings, their limits, their target and the guard's score."""
        crops = {face: aligned for photo in photos for face, aligned in photo.items()}
        for face, (first, *second) in zip(crops, self._ensemble.embed_aligned(list(crops.values())), strict=True):
            face.original, face.second_original = first, second[0] if second else None
        self._targets.assign(list(crops))
        if self._pack.guard and crops:
            scores = guard_scores(self._pack.guard, [face.look_crop for face in crops], self._device)
            own = dict(zip(crops, scores.tolist(), strict=True))
            # agefm changes all of a photo's faces, so the others speak for each. A group raises fewer false alarms so.
            for photo in filter(None, photos):
                mean = fmean(own[face] for face in photo)
                for face in photo:
                    face.changed_before = mean + (own[face] - mean) / len(photo) ** 0.5
            self._look_behind([face for face in crops if face.changed_before <= 0 and own[face] > IN_DOUBT])

    def _look_behind(self, faces: Sequence[FaceState]) -> None:
        """These may be copies that the guard has missed, so they are also steered from what undoing them shows."""
        guides = [one for one in self._ensemble.surrogates if (one.spec.alignment, one.spec.size) == _LOOK_CROP]
        if faces and guides:
            crops = np.stack([face.look_crop for face in faces])
            undone = (crops + undoing_changes(list(crops), guides)).round().clip(0, 255).astype(np.uint8)
            hidden = embed_together(guides, [{one.name: pixels for one in guides} for pixels in undone])
            for row, face in enumerate(faces):
                face.hidden = {name: column[row].clone() for name, column in hidden.items()}
