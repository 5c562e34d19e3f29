"""From a saved copy to the status of each face and of the photo."""

from collections.abc import Iterable
from dataclasses import replace

from agefm_core.faces.detection import Detection
from agefm_core.instructions import area
from agefm_core.methods.face_state import Embeddings, FaceState
from agefm_core.methods.method import Method
from agefm_core.metrics.look import psnr, ssim
from agefm_core.options import Options
from agefm_core.photos.encode import encode_copy
from agefm_core.photos.photo import Photo
from agefm_core.pipeline.ensemble import Ensemble
from agefm_core.pipeline.save import SavedCopy
from agefm_core.pipeline.seam import roll, unrolled_box
from agefm_core.pipeline.state import PhotoState
from agefm_core.results import DETAIL, GUARD, MOST_DETAIL_LEFT, FaceResult, PhotoResult, Score

Saved = dict[FaceState, list[Embeddings]]  # under each alignment


def passes(scores: Iterable[Score]) -> bool:
    gating = [score for score in scores if score.limit is not None]
    return bool(gating) and all(score.passed and not score.matches_original for score in gating)


def face_results(
    state: PhotoState, copy: SavedCopy, saved: Saved, ensemble: Ensemble, method: Method
) -> dict[Detection, FaceResult]:
    attacked = {face.detection: face for face in state.faces}
    results = {}
    for detection in state.judged:
        box = unrolled_box(detection, state.shift, copy.width)
        result = FaceResult(box, detection.confidence, "weak", found_again=copy.found_again[detection])
        if face := attacked.get(detection):
            result = replace(result, attempts=face.attempts, budget=method.attempts[face.attempts - 1].budget)
        if detection in state.covered:
            result = replace(result, status="covered")
        elif detection in state.softened:
            left = Score(DETAIL, "checker", MOST_DETAIL_LEFT, MOST_DETAIL_LEFT, copy.detail_left[detection], None, None)
            result = replace(result, status="softened" if passes([left]) else "weak", scores=(left,))
        elif face:
            scores, crops = ensemble.scores(face, saved[face]), (face.look_crop, state.saved_crops[face])
            if face.changed_before > 0:
                scores += (Score(GUARD, "checker", 0, 0, face.changed_before, None, None),)
            result = replace(
                result,
                status="protected" if passes(scores) else "weak",
                target=face.target.name if face.target else None,
                psnr=psnr(*crops),
                ssim=ssim(*crops),
                scores=scores,
            )
        results[detection] = result
    return results


def photo_result(state: PhotoState, copy: SavedCopy, faces: list[FaceResult], options: Options) -> PhotoResult:
    weak = [face for face in faces if face.status == "weak"]
    cause = reason = None
    if changed := sum(score.recogniser == GUARD for face in weak for score in face.scores):
        cause = "already_changed"
        reason = f"{changed} of {len(faces)} faces look changed by agefm already, which a second change could undo."
    elif weak:
        gating = ", ".join(sorted({s.recogniser for face in weak for s in face.scores if s.passed is False}))
        cause, reason = "still_matches", f"{len(weak)} of {len(faces)} faces stayed too like the original for {gating}."
    elif any(face not in state.detections for face in copy.new_faces):
        cause, reason = "unchecked_face", "Each saved copy showed another face that had not been found before."
    return PhotoResult(
        "weak" if cause else "protected",
        cause,
        reason,
        data=copy.encoded.data if not cause or options.on_weak == "keep" else None,
        source_format=copy.source_format,
        output_format=copy.encoded.format,
        width=copy.width,
        height=copy.height,
        changes=copy.encoded.changes + state.instructions.labels,
        faces=_with_left(state, faces, copy.width),
    )


def unchanged_result(state: PhotoState, photo: Photo, options: Options) -> PhotoResult:
    """For a photo with no face to change. A copy is written anew all the same, so that the metadata stays behind."""
    is_released = state.instructions.release or bool(state.left)
    encoded = encode_copy(roll(photo, -state.shift), options) if is_released or options.keep_faceless else None
    return PhotoResult(
        "released" if is_released else "no_face",
        None if is_released else "no_face",
        None if is_released else "No face was found.",
        data=encoded.data if encoded else None,
        source_format=photo.format,
        output_format=encoded.format if encoded else None,
        width=photo.width,
        height=photo.height,
        changes=(encoded.changes if encoded else ()) + state.instructions.labels,
        faces=_with_left(state, [], photo.width),
    )


def _with_left(state: PhotoState, faces: list[FaceResult], width: int) -> tuple[FaceResult, ...]:
    if not state.instructions.faces:
        return tuple(faces)
    left = (FaceResult(unrolled_box(face, state.shift, width), face.confidence, "left") for face in state.left)
    # Largest first, as they were found, and drawn boxes last, so that a decision seldom changes a face's number.
    return tuple(sorted([*faces, *left], key=lambda face: (not face.confidence, -area(face.box))))
