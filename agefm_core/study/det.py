"""The detection error trade-off, and how sure its figures are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agefm_core.arrays import Floats
from agefm_core.metrics.rates import wilson_interval


class Curve(NamedTuple):
    """A similarity above the threshold is a match."""

    thresholds: Floats
    fmr: NDArray[np.float64]
    fnmr: NDArray[np.float64]


def det_curve(genuine: Floats, impostor: Floats, most_fmr: ArrayLike) -> Curve:
    """At the lowest thresholds whose false match rates do not exceed `most_fmr`, which are below 1."""
    genuine, impostor = np.sort(genuine), np.sort(impostor)
    allowed = np.floor(np.asarray(most_fmr) * len(impostor) + 1e-6).astype(int)
    thresholds = impostor[-1 - allowed]
    false_matches = len(impostor) - np.searchsorted(impostor, thresholds, side="right")
    misses = np.searchsorted(genuine, thresholds, side="right")
    return Curve(thresholds, false_matches / len(impostor), misses / len(genuine))


def trials_among(people: NDArray[np.integer]) -> int:
    """Kish's effective sample size if all of a person's pairs stood or fell together, which is the worst case."""
    pairs = np.bincount(people).astype(float)
    return int(pairs.sum() ** 2 / (pairs @ pairs) + 1e-6)


def rate_interval(rate: float, trials: int) -> tuple[float, float]:
    return wilson_interval(rate * trials, trials)


def rise_interval(newly_missed: float, newly_matched: float, trials: int) -> tuple[float, float, float]:
    """The rise of FNMR on the same pairs, and its 95% interval by Newcombe's square-and-add of two Wilson ones."""
    (missed_low, missed_high), (matched_low, matched_high) = (
        rate_interval(rate, trials) for rate in (newly_missed, newly_matched)
    )
    rise = newly_missed - newly_matched
    down = math.hypot(newly_missed - missed_low, matched_high - newly_matched)
    up = math.hypot(missed_high - newly_missed, newly_matched - matched_low)
    return rise, rise - down, rise + up
