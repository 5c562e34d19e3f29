"""The standard pack's detector: YuNet (Wu, Peng and Yu 2023). onnxruntime runs it twice as fast as OpenCV."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate, Detector
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.views import Points, to_points
from agefm_core.networks.onnx_session import session_of

STRIDES = (8, 16, 32)
OUTPUTS = [f"{head}_{stride}" for head in ("cls", "obj", "bbox", "kps") for stride in STRIDES]
HINT = 0.4  # the confidence that earns a close look


def load(yunet_path: Path, five_point_path: Path) -> FaceFinder:
    detector = Detector(
        partial(_detect, session_of(_for_any_size(yunet_path), cv2.getNumThreads())),
        reach=32,
        other_sizes=(52, 32),
        drop=0.055,
        accept=0.52,
        confident=0.78,
        certain=0.905,
    )
    return FaceFinder(detector, five_point_path)


def _for_any_size(path: Path) -> bytes:
    """The file declares 640 x 640, though none of its layers minds."""
    model = onnx.load(path)
    del model.graph.value_info[:]
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.ClearField("shape")
    return model.SerializeToString()


def _detect(session: Any, rgb: Pixels) -> list[Candidate]:
    outputs = session.run(OUTPUTS, {"input": np.array(cv2.split(rgb)[::-1], np.float32)[None]})
    is_face, is_object, boxes, points = (np.concatenate(outputs[head : head + 3], axis=1)[0] for head in (0, 3, 6, 9))
    scores = np.sqrt(is_face * is_object).ravel()
    hits = np.flatnonzero(scores >= HINT)
    if not hits.size:
        return []
    cells, strides = (each[hits] for each in _cells(*rgb.shape[:2]))
    scores = scores[hits]
    centres = (cells + to_points(boxes[hits, :2])) * strides
    sides = np.exp(boxes[hits, 2:]) * strides[:, None]
    landmarks = (cells[:, None] + to_points(points[hits].reshape(-1, 5, 2))) * strides[:, None]

    # Several cells report each face. Their mean is steadier than the best one alone.
    found = []
    sizes, unused = np.sqrt(sides.prod(1)), np.ones(len(hits), bool)
    for best in np.argsort(-scores, kind="stable"):
        if unused[best]:
            same = (
                unused & (abs(centres - centres[best]) < 0.25 * sizes[best]) & (abs(np.log(sizes / sizes[best])) < 0.4)
            )
            unused &= ~same
            weights = same * scores**4
            weights /= weights.sum()
            width, height = (weights @ sides).tolist()
            found.append(Candidate(complex(weights @ centres), width, height, float(scores[best]), weights @ landmarks))
    return found


@lru_cache(maxsize=16)
def _cells(height: int, width: int) -> tuple[Points, NDArray]:
    """The position and stride of the cell behind each row of the outputs."""
    grids = [(np.arange(width // stride) + 1j * np.arange(height // stride)[:, None]).ravel() for stride in STRIDES]
    return np.concatenate(grids), np.repeat(STRIDES, [len(grid) for grid in grids])
