import inspect
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytorch_fid.fid_score import calculate_frechet_distance
from scipy.linalg import sqrtm

from agefm_core.metrics.distribution import Moments, frechet_distance, kernel_distance


def sample(seed, count, dimension):
    random = np.random.default_rng(seed)
    return random.normal(size=(count, dimension)) @ random.normal(size=(dimension, dimension)) + random.normal()


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.integers(2, 40), st.integers(1, 20), st.floats(0.1, 3), st.floats(-2, 2), st.sampled_from([np.array, Moments.of])
)
def test_frechet_distance_to_a_scaled_and_shifted_copy_has_a_closed_form(count, dimension, scale, shift, form):
    a = sample(0, count, dimension)
    b = (a - a.mean(axis=0)) * scale + a.mean(axis=0) + shift
    expected = dimension * shift**2 + (1 - scale) ** 2 * a.var(axis=0, ddof=1).sum()
    assert frechet_distance(form(a), form(b)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.skipif(
    "disp" not in inspect.signature(sqrtm).parameters, reason="pytorch-fid's distance needs SciPy < 1.18"
)
@pytest.mark.filterwarnings("ignore:.*disp.*:DeprecationWarning")
@pytest.mark.parametrize("counts", [(200, 300), (10, 300), (10, 12)])
def test_frechet_distance_is_pytorch_fids(counts):
    a, b = sample(0, counts[0], 24), sample(1, counts[1], 24)
    theirs = calculate_frechet_distance(a.mean(axis=0), np.cov(a.T), b.mean(axis=0), np.cov(b.T))
    assert frechet_distance(a, b) == pytest.approx(theirs, rel=1e-6)


@pytest.mark.parametrize("count", [10, 100])
def test_merged_moments_give_the_distance_of_the_whole(count):
    a, b = sample(0, count, 24).astype(np.float32), sample(1, 50, 24)
    merged = Moments.of(a[:0]) + Moments.of(a[:1]) + Moments.of(a[1:7]) + Moments.of(a[7:])
    assert merged.count == count
    assert frechet_distance(merged, b) == pytest.approx(frechet_distance(b, a))


def test_kernel_distance_follows_its_definition():
    a, b = sample(0, 6, 4), sample(1, 9, 4)

    def mean(pairs):
        return np.mean([(x @ y / 4 + 1) ** 3 for x, y in pairs])

    expected = mean(permutations(a, 2)) + mean(permutations(b, 2)) - 2 * mean(product(a, b))
    assert kernel_distance(a, b) == pytest.approx(expected)


def test_kernel_distance_from_subsets_is_repeatable_and_close_to_the_whole():
    a, b = np.random.default_rng(0).normal(size=(2, 400, 16))
    estimate = kernel_distance(a, b + 1, subset_size=100)
    assert estimate == kernel_distance(a, b + 1, subset_size=100) == pytest.approx(kernel_distance(a, b + 1), rel=0.1)
    assert abs(kernel_distance(a, b)) < 0.01 * estimate


@pytest.mark.parametrize("distance", [frechet_distance, kernel_distance])
@pytest.mark.parametrize(("bad", "cause"), [(np.ones((1, 4)), "at least two"), (np.full((9, 4), np.nan), "finite")])
def test_too_few_or_broken_vectors_are_refused(distance, bad, cause):
    with pytest.raises(ValueError, match=cause):
        distance(sample(0, 9, 4), bad)
