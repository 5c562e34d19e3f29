"""Where a change hides: the paper's texture (equation 3) and hair (equation 5), and local contrast."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats, Pixels
from agefm_core.models import catalogue
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks.bisenet import BiSeNetHair

BLUR_SIDE = 19
BLUR_SIGMA = 5
TEXTURE_THRESHOLD = 0.003
_PARSER_SIZE = 512


def texture_mask(crop: Pixels) -> NDArray[np.bool_]:
    """|x - B(x)| > gamma in each channel, for x from 0 to 1."""
    image = crop.astype(np.float32) / 255
    return np.abs(image - cv2.GaussianBlur(image, (BLUR_SIDE, BLUR_SIDE), BLUR_SIGMA)) > TEXTURE_THRESHOLD


def contrast_mask(crop: Pixels) -> Floats:
    """How much change each pixel hides, by SSIM's contrast term. One channel, with a root mean square of 1."""
    grey = crop.mean(2, dtype=np.float32) / 255
    variance = (cv2.blur(grey * grey, (7, 7)) - cv2.blur(grey, (7, 7)) ** 2).clip(0)
    weight = cv2.GaussianBlur(np.sqrt(2 * variance + 0.03**2).clip(max=0.15), (0, 0), 1.5)
    return (weight / np.sqrt(np.square(weight).mean()))[..., None]


class HairParser:
    """MediaPipe's hair segmentation."""

    def __init__(self, path: Path) -> None:
        self._network = cv2.dnn.readNet(str(path))

    def __call__(self, crop: Pixels) -> NDArray[np.bool_]:
        # The fourth channel is the previous video frame's mask: none.
        planes = np.zeros((1, 4, _PARSER_SIZE, _PARSER_SIZE), np.float32)
        planes[0, :3] = cv2.resize(crop, (_PARSER_SIZE, _PARSER_SIZE)).transpose(2, 0, 1) / 255
        self._network.setInput(planes)
        background, hair = self._network.forward()[0]
        return cv2.resize(hair - background, crop.shape[1::-1], interpolation=cv2.INTER_AREA) > 0


@cache
def load_hair_parser(file: WeightFile, device: str) -> Callable[[Pixels], NDArray[np.bool_]]:
    return BiSeNetHair(locate(file), device) if file == catalogue.BISENET else HairParser(locate(file))
