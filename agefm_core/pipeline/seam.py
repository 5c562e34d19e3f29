"""A 360° photo's left and right edges meet. One with a face there is worked on with its seam moved elsewhere."""

import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Box, Detection, box_of
from agefm_core.faces.search import FaceFinder
from agefm_core.photos.photo import Photo

_PLACES = 64  # at which the new seam may lie


def find_all_round(finder: FaceFinder, rgb: Pixels) -> tuple[int, list[Detection]]:
    """How many columns to roll the photo to the right, which is 0 for most, and its faces as they then lie."""
    faces, width = finder.find(rgb), rgb.shape[1]
    if not _wraps(rgb):
        return 0, faces
    reach = width // 8
    joined = finder.find(np.hstack([rgb[:, -reach:], rgb[:, :reach]]))
    if not (split := [face.box[::2] - reach for face in joined if face.box[0] < reach < face.box[2]]):
        return 0, faces
    left, right = np.array([*split, *(face.box[::2] for face in faces)]).T
    seams = np.arange(_PLACES) * width // _PLACES
    distances = abs((seams[:, None] - (left + right) / 2 + width / 2) % width - width / 2) - (right - left)
    shift = int(-seams[distances.min(1).argmax()] % width)
    return shift, finder.find(np.roll(rgb, shift, axis=1))


def roll(photo: Photo, shift: int) -> Photo:
    """In place."""
    planes = {id(plane): plane for plane in (photo.colour, photo.rgb, photo.opacity) if plane is not None}
    for plane in planes.values() if shift else ():
        plane[:] = np.roll(plane, shift, axis=1)
    return photo


def unrolled_box(face: Detection, shift: int, width: int) -> Box:
    """A face on the seam gets one box, which reaches past the edge on the side of its smaller part."""
    left, top, right, bottom = box_of(face)
    move = -shift + (width if shift and (left + right) / 2 < shift else 0)
    return left + move, top, right + move, bottom


def rolled_boxes(box: Box, shift: int, width: int) -> list[Box]:
    """The reverse of `unrolled_box`. A box across the new seam lies at both edges."""
    if not shift:
        return [box]
    left, top, right, bottom = box
    moved = ((left + move, top, right + move, bottom) for move in (shift - width, shift, shift + width))
    return [one for one in moved if one[0] < width - 1 and one[2] > 0]


def _wraps(rgb: Pixels) -> bool:
    """By its pixels, since the tags are often lost: it is wide, and its edges differ no more than neighbours do."""
    if rgb.shape[1] < max(2 * rgb.shape[0] - 2, _PLACES):
        return False
    before, across, after = abs(np.diff(rgb[:, [-2, -1, 0, 1]].astype(int), axis=1)).mean((0, 2))
    return bool(across <= 2 * (before + after) + 4)
