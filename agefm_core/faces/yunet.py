"""The standard pack's detector: YuNet (Wu, Peng and Yu 2023), run by OpenCV."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.sighting import Detector, Sighting
from agefm_core.faces.views import to_points

STRIDES = (8, 16, 32)
OUTPUTS = [f"{head}_{stride}" for stride in STRIDES for head in ("cls", "obj", "bbox", "kps")]
HINT = 0.4


def load(yunet_path: Path, five_point_path: Path) -> FaceFinder:
    # Not cv2.FaceDetectorYN, which prints a warning whenever one is made.
    network = cv2.dnn.readNetFromONNX(np.fromfile(yunet_path, np.uint8))
    detector = Detector(partial(_detect, network), zoom=1, turns=4, best_size=64, accept=0.7, certain=0.88)
    return FaceFinder(detector, five_point_path)


def _detect(network: cv2.dnn.Net, rgb: Pixels) -> list[Sighting]:
    network.setInput(np.array(cv2.split(rgb)[::-1], np.float32)[None])
    outputs = [np.asarray(output)[0] for output in network.forward(OUTPUTS)]
    boxes, scores, landmarks = [], [], []
    for index, stride in enumerate(STRIDES):
        is_face, is_object, box, points = outputs[4 * index : 4 * index + 4]
        score = np.sqrt(is_face * is_object).ravel()
        hits = np.flatnonzero(score >= HINT)
        cells = np.column_stack(np.divmod(hits, rgb.shape[1] // stride)[::-1])
        centres, sides = (cells + box[hits, :2]) * stride, np.exp(box[hits, 2:]) * stride
        boxes += np.hstack([centres - sides / 2, sides]).tolist()
        scores += score[hits].tolist()
        landmarks += list(to_points((cells[:, None] + points[hits].reshape(-1, 5, 2)) * stride))
    found = []
    for best in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.45):
        left, top, width, height = boxes[best]
        found.append(
            Sighting(complex(left + width / 2, top + height / 2), width, height, scores[best], landmarks[best])
        )
    return found
