import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from agefm_core.metrics.rates import wilson_interval


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.integers(0, 2000), st.integers(0, 2000))
def test_the_interval_is_scipys_and_holds_the_rate(successes, failures):
    trials = max(1, successes + failures)
    low, high = wilson_interval(successes, trials)
    assert 0 <= low <= successes / trials <= high <= 1
    assert (low, high) == pytest.approx(tuple(binomtest(successes, trials).proportion_ci(method="wilson")))


def test_no_trials_say_nothing():
    assert wilson_interval(0, 0) == (0, 1)


@pytest.mark.parametrize("successes", [-1, 11])
def test_impossible_counts_are_refused(successes):
    with pytest.raises(ValueError, match="cannot be"):
        wilson_interval(successes, 10)
