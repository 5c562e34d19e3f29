"""Writes a photo's copy, then reads it back as a stranger would."""

from dataclasses import dataclass, replace

import numpy as np

from agefm_core.errors import PhotoError
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.faces.paste import footprint, patches
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.soften import CELLS, detail, detail_left, ellipse_of, softening
from agefm_core.methods.face_state import FaceState
from agefm_core.options import CoverStyle, Options
from agefm_core.photos.decode import decode
from agefm_core.photos.encode import Encoded, encode_copy
from agefm_core.photos.photo import Photo
from agefm_core.photos.resize import enlarged
from agefm_core.pipeline.ensemble import Aligned, Ensemble
from agefm_core.pipeline.seam import roll
from agefm_core.pipeline.state import PhotoState

_HEAD = 1.25  # a blur takes the outline of the face too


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
    encoded = encode_copy(roll(_changed(photo, state, options.cover_style), -state.shift), options)
    source_format, size = photo.format, (photo.height, photo.width)
    del photo  # a huge photo and its copy are never in memory together
    saved = roll(enlarged(decode(encoded.data), size), state.shift).rgb
    if saved.shape[:2] != size:
        raise PhotoError("unwritable", "The copy does not read back at the original's size.")
    detections, new_faces = finder.find_again(saved, state.detections, {*state.softened, *state.covered}, state.looks)
    again = dict(zip(state.detections, detections, strict=True))
    state.saved_crops = {s: crop(saved, frame_of(s.detection, "arcface"), ARCFACE_SIZE) for s in state.edited}
    return SavedCopy(
        encoded,
        source_format,
        width=size[1],
        height=size[0],
        crops={
            face: ensemble.aligned_crops(saved, _alignments(face.detection, again[face.detection]))
            for face in state.edited
        },
        detail_left={face: detail_left(before, detail(saved, face)) for face, before in details.items()},
        found_again={face: found is not None for face, found in again.items()},
        new_faces=new_faces,
    )


def _alignments(known: Detection, found: Detection | None) -> list[Detection]:
    found = found or known
    return [found, found.second or known.second] if known.second else [found]


def _changed(photo: Photo, state: PhotoState, style: CoverStyle) -> Photo:
    for face in state.edited:
        for patch in patches(photo.rgb, face.frame, face.edit) if face.edit else ():
            photo.add(*patch)
    for detection, attempt in state.softened.items():
        photo.overwrite(*softening(photo.rgb, detection, CELLS[-1 if detection in state.extra_attempts else attempt]))
    for detection in filter(state.covered.__contains__, state.judged):
        _cover(photo, detection, style)
    return photo


def _cover(photo: Photo, face: Detection, style: CoverStyle) -> None:
    centre, radii = ellipse_of(face)
    if style == "blur":
        head = replace(face, box=np.concatenate([centre - _HEAD * radii, centre + _HEAD * radii]))
        photo.overwrite(*softening(photo.rgb, head, CELLS[0]))
        return
    box = np.array([[radii[0], 0, centre[0]], [0, radii[1], centre[1]], [0, 0, 1]])
    for frame in (frame_of(face, "face"), box):  # a drawn box can reach past the face's frame
        photo.fill(*footprint(frame, photo.height, photo.width))
