"""From a saved copy to the status of each face and of the photo."""

from agefm_core.faces.detection import box_of
from agefm_core.methods.face_state import Embeddings, FaceState
from agefm_core.methods.method import Method
from agefm_core.metrics.look import psnr, ssim
from agefm_core.options import Options
from agefm_core.photos.encode import encode_copy
from agefm_core.photos.photo import Photo
from agefm_core.pipeline.ensemble import Ensemble, status_of
from agefm_core.pipeline.save import SavedCopy
from agefm_core.pipeline.state import PhotoState
from agefm_core.results import FaceResult, PhotoResult


def _too_small(state: PhotoState) -> list[FaceResult]:
    return [FaceResult(box_of(face), face.confidence, "too_small") for face in state.too_small]


def face_results(
    state: PhotoState, copy: SavedCopy, saved: dict[FaceState, Embeddings], ensemble: Ensemble, method: Method
) -> dict[FaceState, FaceResult]:
    results = {}
    for face in copy.crops:
        detection, covered = face.detection, face in state.covered
        scores = () if covered else ensemble.scores(face, saved[face])
        results[face] = FaceResult(
            box_of(detection),
            detection.confidence,
            "covered" if covered else status_of(scores),
            attempts=face.attempts,
            budget=method.attempts[face.attempts - 1].budget,
            target=face.target.name if face.target and not covered else None,
            found_again=copy.found_again[face],
            psnr=None if covered else psnr(face.look_crop, state.saved_crops[face]),
            ssim=None if covered else ssim(face.look_crop, state.saved_crops[face]),
            scores=scores,
        )
    return results


def photo_result(state: PhotoState, copy: SavedCopy, faces: list[FaceResult], options: Options) -> PhotoResult:
    weak = [face for face in faces if face.status == "weak"]
    cause = reason = None
    if weak:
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
        changes=copy.encoded.changes,
        faces=(*faces, *_too_small(state)),
    )


def faceless_result(state: PhotoState, photo: Photo, options: Options) -> PhotoResult:
    """A kept photo is written anew all the same, so that its metadata stays behind."""
    encoded = encode_copy(photo, options) if options.keep_faceless else None
    return PhotoResult(
        "no_face",
        "faces_too_small" if state.too_small else "no_face",
        "The only faces found are too small for a recogniser." if state.too_small else "No face was found.",
        data=encoded.data if encoded else None,
        source_format=photo.format,
        output_format=encoded.format if encoded else None,
        width=photo.width,
        height=photo.height,
        changes=encoded.changes if encoded else (),
        faces=tuple(_too_small(state)),
    )
