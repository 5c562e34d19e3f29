import numpy as np
import pytest
from scipy.stats import fisher_exact

from agefm_core.evaluation.drift import Count, against_baseline, chance_of_rise, on_first_night


def test_the_chance_is_fishers():
    expected = fisher_exact([[30, 170], [10, 140]], alternative="greater").pvalue
    assert chance_of_rise(Count(30, 200), Count(10, 150)) == pytest.approx(expected)


def test_chance_seldom_fails_a_night_and_a_real_drop_nearly_always_does():
    def share_failed(rate):
        draws = np.random.default_rng(0).binomial(1000, [rate, 0.1], (1000, 2))
        return np.mean([against_baseline(Count(a, 1000), Count(b, 1000), 1).verdict == "dropped" for a, b in draws])

    assert share_failed(0.1) <= 0.015
    assert share_failed(0.16) >= 0.9


def test_slow_decay_adds_up_and_a_failed_night_never_becomes_the_baseline():
    baseline, verdicts = Count(100, 1000), []
    for matched in range(102, 200, 2):
        judged = against_baseline(Count(matched, 1000), baseline, 1)
        baseline = Count(matched, 1000) if judged.is_baseline else baseline
        verdicts.append(judged.verdict)
    assert verdicts == ["steady"] * 17 + ["dropped"] * 32


@pytest.mark.parametrize(
    ("tonight", "baseline", "verdict", "is_baseline"),
    [
        ((65, 1000), (100, 1000), "steady", False),  # luck
        ((20, 1000), (100, 1000), "improved", True),
        ((5, 100), (0, 10), "steady", True),
        ((90, 100), (0, 10), "dropped", False),
        ((90, 100), (2, 2), "dropped", False),  # that baseline was too small to be refused
    ],
)
def test_only_a_far_better_or_far_larger_night_moves_the_baseline(tonight, baseline, verdict, is_baseline):
    judged = against_baseline(Count(*tonight), Count(*baseline), 1)
    assert (judged.verdict, judged.is_baseline) == (verdict, is_baseline)


@pytest.mark.parametrize(
    ("matched", "known", "verdict"),
    [(12, Count(10, 100), "first"), (40, Count(10, 100), "dropped"), (40, None, "first"), (70, None, "dropped")],
)
def test_a_first_night_is_judged_too(matched, known, verdict):
    judged = on_first_night(Count(matched, 100), known, 1)
    assert (judged.verdict, judged.is_baseline) == (verdict, verdict == "first")
