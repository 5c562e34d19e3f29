"""The uncertainty of a measured rate."""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """The 95% interval, which unlike the normal one stays honest at 0% and 100%. No trials leave all of [0, 1] open."""
    if not 0 <= successes <= trials:
        raise ValueError(f"There cannot be {successes} successes in {trials} trials.")
    if trials == 0:
        return 0.0, 1.0
    centre = successes + Z_95**2 / 2
    reach = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    low, high = (centre - reach) / (trials + Z_95**2), (centre + reach) / (trials + Z_95**2)
    return 0.0 if successes == 0 else low, 1.0 if successes == trials else high
