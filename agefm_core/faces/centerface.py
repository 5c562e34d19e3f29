"""CenterFace (Xu and others 2019): five times YuNet's cost, and sounder on profiles and on what is no face."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate
from agefm_core.faces.views import HALF, to_points
from agefm_core.networks.onnx_session import for_any_size, session_of

STRIDE = 4


def load(path: Path) -> Callable[[Pixels, float], list[Candidate]]:
    """Returns a function from a picture, whose sides are multiples of 32, and the least confidence to its faces."""
    session = session_of(for_any_size(path), cv2.getNumThreads())

    def detect(rgb: Pixels, least: float) -> list[Candidate]:
        outputs = session.run(None, {"input.1": np.array(cv2.split(rgb), np.float32)[None]})
        (scores,), sides, offsets, points = (output[0] for output in outputs)
        found = []
        for row, column in np.argwhere((scores >= least) & (scores == cv2.dilate(scores, np.ones((3, 3))))):
            height, width = (np.exp(sides[:, row, column]) * STRIDE).tolist()
            centre = complex(complex(column, row) + HALF + to_points(offsets[::-1, row, column])) * STRIDE
            landmarks = centre + to_points((points[:, row, column].reshape(5, 2)[:, ::-1] - 0.5) * (width, height))
            found.append(Candidate(centre, width, height, float(scores[row, column]), landmarks))
        return found

    return detect
