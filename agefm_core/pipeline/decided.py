"""Applies a person's decisions to the faces found in a photo."""

from dataclasses import replace

import numpy as np

from agefm_core.faces.detection import Box, Detection, box_of
from agefm_core.faces.geometry import face_in_box
from agefm_core.faces.search import FaceFinder
from agefm_core.instructions import is_same_face, overlap
from agefm_core.photos.photo import Photo
from agefm_core.pipeline.seam import rolled_boxes
from agefm_core.pipeline.state import PhotoState

EXTRA_ATTEMPTS = 2  # of a strengthened face
_SAFEST_FIRST = ("cover", "strengthen", "add", "leave")  # should two decisions fit one face


def follow_decisions(state: PhotoState, photo: Photo, found: list[Detection], finder: FaceFinder) -> list[Detection]:
    """Puts the covered and left faces in the state. Returns the others, with those that a person added."""
    free = list(found)
    claimed: list[Detection] = []
    for action, decided in sorted(state.instructions.faces, key=lambda one: _SAFEST_FIRST.index(one[0])):
        for box in rolled_boxes(decided, state.shift, photo.width):
            if face := _at(box, free):
                free.remove(face)
            elif action != "cover" and _at(box, [*claimed, *state.covered]):
                continue
            if action == "leave":
                state.left.append(face or face_in_box(box))
            elif action != "cover" and (face := face or _on_a_close_look(box, photo, finder)):
                claimed.append(face)
                if action == "strengthen":
                    state.extra_attempts[face] = EXTRA_ATTEMPTS
            else:
                face = replace(face, box=np.array(box, np.float32)) if face else face_in_box(box)
                state.small.append(face)
                state.covered.add(face)
    return [face for face in dict.fromkeys([*found, *claimed]) if face in free or face in claimed]


def _at(box: Box, faces: list[Detection]) -> Detection | None:
    same = (face for face in faces if is_same_face(box, box_of(face)))
    return max(same, key=lambda face: overlap(box, box_of(face)), default=None)


def _on_a_close_look(box: Box, photo: Photo, finder: FaceFinder) -> Detection | None:
    """A doubtful face may be aligned wrongly, and the check would then pass it for nothing."""
    (face,), _ = finder.find_again(photo.rgb, [face_in_box(box)])
    return _at(box, [face]) if face and finder.is_sure_of(face) else None
