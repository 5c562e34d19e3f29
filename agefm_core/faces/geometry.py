"""Frames: where a square crop lies in a photo.

A frame is a 3x3 matrix from the crop's square, -1 to 1 on both axes, to the photo's pixels. It fits any crop size.
"""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Box, Detection

Frame = NDArray[np.floating]
Alignment = Literal["arcface", "dlib", "ffhq", "face"]

ARCFACE_SIZE = 112
_ARCFACE_POINTS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
_DLIB_SIZE = 150
_DLIB_POINTS = np.array([[110.957, 46.350], [89.606, 47.897], [37.058, 46.373], [58.409, 47.906], [74.011, 87.780]])
_USUAL_CORNERS = np.array([[81.5, 52.5], [67, 53.2], [30.3, 52.5], [44.8, 53.2], [56, 80.5]])  # in ArcFace's crop
# ArcFace's crop, widened and lowered so that it holds the whole head from hairline to chin.
_AROUND_ARCFACE = np.array([[8 / 7, 0, 0], [0, 8 / 7, 0.04], [0, 0, 1]])
CORNERS = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])


def square_to_pixels(size: int) -> Frame:
    return np.array([[size / 2, 0, (size - 1) / 2], [0, size / 2, (size - 1) / 2], [0, 0, 1]])


def transform(matrix: Frame, points: NDArray[np.floating]) -> NDArray[np.float64]:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def fit_similarity(source: NDArray[np.floating], destination: NDArray[np.floating]) -> Frame:
    """The least-squares rotation, scale and shift. In the complex plane this is a straight-line fit."""
    start, end = (points[:, 0].astype(float) + 1j * points[:, 1] for points in (source, destination))
    centred = start - start.mean()
    turn = np.vdot(centred, end) / np.vdot(centred, centred)
    shift = end.mean() - turn * start.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


def usual_corners(landmarks: NDArray[np.floating]) -> NDArray[np.float64]:
    """Where dlib's points lie on an average face with these ArcFace points."""
    return transform(np.linalg.inv(fit_similarity(landmarks, _ARCFACE_POINTS)), _USUAL_CORNERS)


def turn_of(face: Detection) -> float:
    """0 up to a three-quarter view, and 1 in profile, where the eyes close up."""
    left_eye, right_eye, _, *mouth = face.landmarks
    height = np.linalg.norm(left_eye + right_eye - sum(mouth)) / 2
    return float(np.clip((0.65 - np.linalg.norm(right_eye - left_eye) / max(height, 1e-6)) / 0.2, 0, 1))


def face_in_box(box: Box) -> Detection:
    """An average upright face, for a box that a person drew."""
    start, end = np.array(box, np.float32).reshape(2, 2)
    points = (start + end) / 2 + (_ARCFACE_POINTS - (56, 62)) * min(end - start) / ARCFACE_SIZE
    return Detection(np.array(box, np.float32), 0, points.astype(np.float32), usual_corners(points).astype(np.float32))


def _arcface_frame(face: Detection) -> Frame:
    return np.linalg.inv(fit_similarity(face.landmarks, _ARCFACE_POINTS)) @ square_to_pixels(ARCFACE_SIZE)


def _dlib_frame(face: Detection) -> Frame:
    # dlib centres its chip on template point (75, 75), half a pixel from the middle.
    return fit_similarity(_DLIB_POINTS - 0.5, face.corners) @ square_to_pixels(_DLIB_SIZE)


def _ffhq_frame(face: Detection) -> Frame:
    left_eye, right_eye, _, left_mouth, right_mouth = face.landmarks.astype(float)
    between_eyes = (left_eye + right_eye) / 2
    across, down = right_eye - left_eye, (left_mouth + right_mouth) / 2 - between_eyes
    axis = np.array([across[0] + down[1], across[1] - down[0]])
    axis *= max(2.0 * np.hypot(*across), 1.8 * np.hypot(*down)) / np.hypot(*axis)
    centre = between_eyes + 0.1 * down
    return np.array([[axis[0], -axis[1], centre[0]], [axis[1], axis[0], centre[1]], [0, 0, 1]])


_FRAMES: dict[Alignment, Callable[[Detection], Frame]] = {
    "arcface": _arcface_frame,
    "dlib": _dlib_frame,
    "ffhq": _ffhq_frame,
    "face": lambda face: _arcface_frame(face) @ _AROUND_ARCFACE,
}


def frame_of(face: Detection, alignment: Alignment) -> Frame:
    return _FRAMES[alignment](face)


def side_of(frame: Frame) -> float:
    """The crop's side in the photo's pixels."""
    return 2 * float(np.hypot(frame[0, 0], frame[1, 0]))


def window_of(frame: Frame, height: int, width: int, margin: float = 0) -> tuple[slice, slice]:
    """The rows and columns of the photo that the frame touches."""
    corners = transform(frame, CORNERS)
    left, top = np.clip(np.floor(corners.min(0) - margin), 0, (width, height)).astype(int)
    right, bottom = np.clip(np.ceil(corners.max(0) + margin) + 1, 0, (width, height)).astype(int)
    return slice(top, bottom), slice(left, right)


def relative_to(window: tuple[slice, slice]) -> Frame:
    """From the photo's pixels to the window's."""
    return np.array([[1, 0, -window[1].start], [0, 1, -window[0].start], [0, 0, 1.0]])


def crop(photo: Pixels, frame: Frame, size: int) -> Pixels:
    """The frame's content, black beyond the photo's edge. Large faces are averaged down, never skipped over."""
    shrink = side_of(frame) / size
    window = window_of(frame, photo.shape[0], photo.shape[1], margin=2 * max(shrink, 1))
    region: NDArray = photo[window]
    if not region.size:
        return np.zeros((size, size, 3), np.uint8)
    to_region = relative_to(window) @ frame @ np.linalg.inv(square_to_pixels(size))
    if shrink > 1.5:
        height, width = region.shape[:2]
        columns, rows = (max(1, round(side * 1.25 / shrink)) for side in (width, height))
        region = cv2.resize(region, (columns, rows), interpolation=cv2.INTER_AREA)
        x, y = columns / width, rows / height
        to_region = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]) @ to_region
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(region, to_region[:2], (size, size), flags=flags))
