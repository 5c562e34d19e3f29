"""From a saved copy to the status of each face and of the photo."""

from agefm_core.batch import Job
from agefm_core.faces.detection import box_of
from agefm_core.methods.method import Method
from agefm_core.methods.subject import Embeddings, Subject
from agefm_core.metrics.look import psnr, ssim
from agefm_core.options import Options
from agefm_core.panel import Panel, status_of
from agefm_core.photos.encode import encode
from agefm_core.photos.photo import Photo
from agefm_core.results import FaceResult, PhotoResult
from agefm_core.saving import SavedCopy


def _too_small(job: Job) -> list[FaceResult]:
    return [FaceResult(box_of(face), face.confidence, "too_small") for face in job.too_small]


def face_results(
    job: Job, copy: SavedCopy, saved: dict[Subject, Embeddings], panel: Panel, method: Method
) -> dict[Subject, FaceResult]:
    results = {}
    for subject in copy.crops:
        face, covered = subject.detection, subject in job.covered
        scores = () if covered else panel.scores(subject, saved[subject])
        results[subject] = FaceResult(
            box_of(face),
            face.confidence,
            "covered" if covered else status_of(scores),
            attempts=subject.attempts,
            budget=method.attempts[subject.attempts - 1].budget,
            target=subject.target.name if subject.target and not covered else None,
            found_again=copy.found_again[subject],
            psnr=None if covered else psnr(subject.look_crop, job.saved_crops[subject]),
            ssim=None if covered else ssim(subject.look_crop, job.saved_crops[subject]),
            scores=scores,
        )
    return results


def photo_result(job: Job, copy: SavedCopy, faces: list[FaceResult], options: Options) -> PhotoResult:
    weak = [face for face in faces if face.status == "weak"]
    cause = reason = None
    if weak:
        judges = ", ".join(sorted({s.recogniser for face in weak for s in face.scores if s.passed is False}))
        cause, reason = "still_matches", f"{len(weak)} of {len(faces)} faces stayed too like the original for {judges}."
    elif any(face not in job.detections for face in copy.new_faces):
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
        faces=(*faces, *_too_small(job)),
    )


def faceless_result(job: Job, photo: Photo, options: Options) -> PhotoResult:
    """A kept photo is written anew all the same, so that its metadata stays behind."""
    encoded = encode(photo, options.format) if options.keep_faceless else None
    return PhotoResult(
        "no_face",
        "faces_too_small" if job.too_small else "no_face",
        "The only faces found are too small for a recogniser." if job.too_small else "No face was found.",
        data=encoded.data if encoded else None,
        source_format=photo.format,
        output_format=encoded.format if encoded else None,
        width=photo.width,
        height=photo.height,
        changes=encoded.changes if encoded else (),
        faces=tuple(_too_small(job)),
    )
