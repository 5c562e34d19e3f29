"""Writes a photo's copy, then reads it back as a stranger would."""

from dataclasses import dataclass

from agefm_core.errors import PhotoError
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.faces.paste import footprint, patches
from agefm_core.faces.search import FaceFinder
from agefm_core.methods.face_state import FaceState
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import Encoded, encode_copy
from agefm_core.photos.resize import enlarged
from agefm_core.pipeline.ensemble import Crops, Ensemble
from agefm_core.pipeline.state import PhotoState


@dataclass(frozen=True)
class SavedCopy:
    encoded: Encoded
    source_format: str
    width: int
    height: int
    crops: dict[FaceState, Crops]  # aligned afresh or, where the detector lost the face, as in the original
    found_again: dict[FaceState, bool]
    new_faces: list[Detection]


def save(state: PhotoState, options: Options, finder: FaceFinder, ensemble: Ensemble) -> SavedCopy:
    state.saves += 1
    encoded, source_format, size = _write(state, options)
    saved = enlarged(decode(encoded.data), size).rgb
    if saved.shape[:2] != size:
        raise PhotoError("unwritable", "The copy does not read back at the original's size.")
    detections, new_faces = finder.find_again(saved, state.detections)
    again = dict(zip(state.faces, detections, strict=False))
    state.saved_crops = {s: crop(saved, frame_of(s.detection, "arcface"), ARCFACE_SIZE) for s in state.faces}
    return SavedCopy(
        encoded,
        source_format,
        width=size[1],
        height=size[0],
        crops={face: ensemble.crops(saved, found or face.detection) for face, found in again.items()},
        found_again={face: found is not None for face, found in again.items()},
        new_faces=new_faces,
    )


def _write(state: PhotoState, options: Options) -> tuple[Encoded, str, tuple[int, int]]:
    photo = decode(state.source, state.name)
    for face in state.faces:
        if face.edit and face not in state.covered:
            for patch in patches(photo.rgb, face.frame, face.edit):
                photo.add(*patch)
    for face in state.covered:
        photo.fill(*footprint(frame_of(face.detection, "face"), photo.height, photo.width))
    return encode_copy(photo, options), photo.format, (photo.height, photo.width)
