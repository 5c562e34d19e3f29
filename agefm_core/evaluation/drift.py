"""Whether a night's match rate has risen beyond the sampling error. The trials are photos, never faces."""

from typing import Literal, NamedTuple

from scipy.stats import hypergeom

from agefm_core.metrics.rates import wilson_interval

FALSE_ALARMS = 0.01  # the share of nights that may fail by chance, divided among a night's comparisons
_SURELY_BETTER = 1e-6  # far stricter, since one lucky night as the baseline would fail ordinary ones for ever
_MOST_ON_A_FIRST_NIGHT = 0.5


class Count(NamedTuple):
    matched: int
    photos: int

    @property
    def rate(self) -> float:
        return self.matched / self.photos


class Judgement(NamedTuple):
    verdict: Literal["first", "steady", "improved", "dropped"]
    reason: str
    p_value: float | None
    is_baseline: bool


def chance_of_rise(tonight: Count, before: Count) -> float:
    """Fisher's exact test, one-sided. It allows for the error of both samples."""
    photos, matched = tonight.photos + before.photos, tonight.matched + before.matched
    return float(hypergeom.sf(tonight.matched - 1, photos, matched, tonight.photos))


def against_baseline(
    tonight: Count, baseline: Count, comparisons: int, known: Count | None = None, is_accepted: bool = False
) -> Judgement:
    """The baseline does not follow the nights, so a slow decay adds up until it shows."""
    chance = chance_of_rise(tonight, baseline)
    if chance < FALSE_ALARMS / comparisons:
        return Judgement("dropped", f"more matches than the baseline's {baseline.rate:.1%}", chance, False)
    if chance_of_rise(baseline, tonight) < _SURELY_BETTER:
        return Judgement("improved", f"far fewer matches than the baseline's {baseline.rate:.1%}", chance, True)
    # A baseline from the days when the archive was tiny could never show a drop.
    # Nor could its own night be judged, so one that takes its place has to pass as a first night too.
    is_firmer = tonight.photos >= 2 * baseline.photos
    if is_firmer and not is_accepted and (afresh := on_first_night(tonight, known, comparisons)).verdict == "dropped":
        return afresh
    return Judgement("steady", f"within the error of the baseline's {baseline.rate:.1%}", chance, is_firmer)


def on_first_night(tonight: Count, known: Count | None, comparisons: int) -> Judgement:
    """`known` is what other held-out recognisers found. A better model that beats them is the decay to look for."""
    chance = chance_of_rise(tonight, known) if known else None
    if known and chance is not None and chance < FALSE_ALARMS / comparisons:
        return Judgement("dropped", f"more matches than the {known.rate:.1%} known so far", chance, False)
    if wilson_interval(*tonight)[0] > _MOST_ON_A_FIRST_NIGHT:
        return Judgement("dropped", "it matches most photos", chance, False)
    return Judgement("first", "this is its baseline", chance, True)
