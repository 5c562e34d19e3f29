"""The similarity at which a recogniser accepts 1% of pairs of strangers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agefm_core.arrays import Floats
from agefm_core.errors import UsageError

FALSE_ACCEPTS = 0.01
FEWEST_IMPOSTOR_PAIRS = 1000  # so that ten pairs lie above the threshold
FEWEST_GENUINE_ACCEPTS = 0.5  # a model that misses most owners anyway would pass unchanged faces
DIGITS = 4


class Calibration(NamedTuple):
    threshold: float
    genuine_accepts: float
    genuine_pairs: int
    impostor_pairs: int


def check_pairs(people: Sequence[str]) -> None:
    """`people` names the person in each photo."""
    genuine = sum(math.comb(count, 2) for count in np.unique(people, return_counts=True)[1])
    impostor = math.comb(len(people), 2) - genuine
    if impostor < FEWEST_IMPOSTOR_PAIRS:
        raise UsageError(
            f"The {len(people)} usable photos make {impostor} pairs of strangers, and a threshold takes "
            f"{FEWEST_IMPOSTOR_PAIRS:,}: add people (25 with two photos each are enough)."
        )
    if not genuine:
        raise UsageError("Nobody has two usable photos, so the thresholds cannot be tried: add a second for some.")


def check_fit(name: str, found: Calibration) -> None:
    if found.genuine_accepts < FEWEST_GENUINE_ACCEPTS:
        raise UsageError(
            f"At 1% false accepts {name} recognises only {found.genuine_accepts:.0%} of the pairs of one person, so it "
            "cannot judge protection: check its file and preprocessing, and that each subfolder holds one person."
        )


def calibrate(similarities: Floats, people: Sequence[str]) -> Calibration:
    """From every photo's similarity to every other."""
    check_pairs(people)
    labels = np.unique(people, return_inverse=True)[1]
    same, pair = labels[:, None] == labels, ~np.tri(len(labels), dtype=bool)
    genuine, impostor = similarities[same & pair], similarities[~same & pair]
    exact = float(np.quantile(impostor, 1 - FALSE_ACCEPTS, method="inverted_cdf"))
    threshold = round(exact, DIGITS)
    return Calibration(threshold, float(np.mean(genuine > threshold)), len(genuine), len(impostor))
