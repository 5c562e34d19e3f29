"""Writes a photo's copy, then reads it back as a stranger would."""

from dataclasses import dataclass

from agefm_core.errors import PhotoError
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.faces.paste import footprint, patches
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.soften import CELLS, detail, detail_left, softening
from agefm_core.methods.face_state import FaceState
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import Encoded, encode_copy
from agefm_core.photos.photo import Photo
from agefm_core.photos.resize import enlarged
from agefm_core.pipeline.ensemble import Aligned, Ensemble
from agefm_core.pipeline.seam import roll
from agefm_core.pipeline.state import PhotoState


@dataclass(frozen=True)
class SavedCopy:
    encoded: Encoded
    source_format: str
    width: int
    height: int
    crops: dict[FaceState, Aligned]  # aligned afresh or, where a detector lost the face, as in the original
    detail_left: dict[Detection, float]  # of the softened faces
    found_again: dict[Detection, bool]
    new_faces: list[Detection]


def save(state: PhotoState, options: Options, finder: FaceFinder, ensemble: Ensemble) -> SavedCopy:
    state.saves += 1
    photo = state.open()
    details = {face: detail(photo.rgb, face) for face in state.softened}
    encoded = encode_copy(roll(_changed(photo, state), -state.shift), options)
    source_format, size = photo.format, (photo.height, photo.width)
    del photo  # a huge photo and its copy are never in memory together
    saved = roll(enlarged(decode(encoded.data), size), state.shift).rgb
    if saved.shape[:2] != size:
        raise PhotoError("unwritable", "The copy does not read back at the original's size.")
    detections, new_faces = finder.find_again(saved, state.detections)
    again = dict(zip(state.detections, detections, strict=True))
    state.saved_crops = {s: crop(saved, frame_of(s.detection, "arcface"), ARCFACE_SIZE) for s in state.edited}
    return SavedCopy(
        encoded,
        source_format,
        width=size[1],
        height=size[0],
        crops={
            face: [ensemble.crops(saved, one) for one in _alignments(face.detection, again[face.detection])]
            for face in state.edited
        },
        detail_left={face: detail_left(before, detail(saved, face)) for face, before in details.items()},
        found_again={face: found is not None for face, found in again.items()},
        new_faces=new_faces,
    )


def _alignments(known: Detection, found: Detection | None) -> list[Detection]:
    found = found or known
    return [found, found.second or known.second] if known.second else [found]


def _changed(photo: Photo, state: PhotoState) -> Photo:
    for face in state.edited:
        for patch in patches(photo.rgb, face.frame, face.edit) if face.edit else ():
            photo.add(*patch)
    for detection, attempt in state.softened.items():
        photo.add(*softening(photo.rgb, detection, CELLS[attempt]))
    for detection in filter(state.covered.__contains__, state.judged):
        photo.fill(*footprint(frame_of(detection, "face"), photo.height, photo.width))
    return photo
