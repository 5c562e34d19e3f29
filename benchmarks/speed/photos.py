"""Large photos and crowds, made of portraits."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from agefm_core.evaluation.treatments import as_jpeg
from benchmarks.scenes import background, read, scene

CROWD = 103


def large_photo(portraits: Sequence[Path], seed: int = 0) -> bytes:
    """12 MP, with two portraits of 1,000 px on a busy background."""
    random = np.random.default_rng(seed)
    rgb = background(3000, 4000, random)
    for left, portrait in zip((700, 2300), portraits, strict=False):
        head = read(portrait)[50:200, 50:200]  # without the bystanders of LFW's frames
        rgb[1000:2000, left : left + 1000] = cv2.resize(head, (1000, 1000), interpolation=cv2.INTER_CUBIC)
    grain = random.normal(0, 3, (3000, 4000, 1))  # makes the file as heavy as a camera's
    return as_jpeg((rgb + grain).clip(0, 255).astype(np.uint8), 92)


def crowd(portraits: Sequence[Path]) -> bytes:
    """5 MP, with faces of 40 px."""
    return as_jpeg(scene([(one, "40 px") for one in portraits[:CROWD]], 5, np.random.default_rng(0))[0], 92)
