"""Distances between two sets of feature vectors, one vector a row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.floating]
Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Moments:
    """All that the Fréchet distance needs of a set, in memory that does not grow with it. Merge sets with `+`."""

    count: int
    total: Doubles
    outer_total: Doubles

    @classmethod
    def of(cls, features: Features) -> "Moments":
        rows = _rows(features)
        return cls(len(rows), rows.sum(axis=0), rows.T @ rows)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.count + other.count, self.total + other.total, self.outer_total + other.outer_total)


def frechet_distance(a: Features | Moments, b: Features | Moments) -> float:
    """The squared Fréchet distance between Gaussians fitted to the sets. On Inception features this is FID."""
    (mean_a, root_a), (mean_b, root_b) = _gaussian(a), _gaussian(b)
    # These singular values sum to the trace of sqrt(cov_a cov_b), and stay real where a covariance is singular.
    shared = np.linalg.svd(root_a @ root_b.T, compute_uv=False).sum()
    return max(0.0, float(np.sum((mean_a - mean_b) ** 2) + np.sum(root_a**2) + np.sum(root_b**2) - 2 * shared))


def kernel_distance(a: Features, b: Features, subset_size: int = 1000, subsets: int = 20) -> float:
    """KID on Inception features: the squared MMD under a cubic kernel. It is unbiased, so it can be slightly negative.

    Sets larger than `subset_size` are estimated from seeded subsets, which bounds the time and memory.
    """
    _need_two(min(len(a), len(b)))
    random = np.random.default_rng(0)

    def subset(features: Features) -> Doubles:
        return _rows(features[random.choice(len(features), min(len(features), subset_size), replace=False)])

    draws = subsets if max(len(a), len(b)) > subset_size else 1
    return float(np.mean([_squared_mmd(subset(a), subset(b)) for _ in range(draws)]))


def _squared_mmd(a: Doubles, b: Doubles) -> float:
    def kernel(x: Doubles, y: Doubles) -> Doubles:
        return (x @ y.T / x.shape[1] + 1) ** 3

    def within(x: Doubles) -> float:
        return kernel(x, x)[~np.eye(len(x), dtype=bool)].mean()

    return within(a) + within(b) - 2 * kernel(a, b).mean()


def _gaussian(sample: Features | Moments) -> tuple[Doubles, Doubles]:
    """The mean, and a matrix R with as few rows as the sample allows for which the covariance is R'R."""
    if not isinstance(sample, Moments):
        rows = _rows(sample)
        if len(rows) > rows.shape[1]:
            return _gaussian(Moments.of(rows))
        _need_two(len(rows))
        return rows.mean(axis=0), (rows - rows.mean(axis=0)) / np.sqrt(len(rows) - 1)
    _need_two(sample.count)
    mean, rank = sample.total / sample.count, sample.count - 1
    variances, axes = np.linalg.eigh((sample.outer_total - np.outer(sample.total, mean)) / rank)
    return mean, (axes * np.sqrt(variances.clip(min=0))).T[-rank:]


def _rows(features: Features) -> Doubles:
    rows = np.asarray(features, dtype=np.float64)
    if rows.ndim != 2 or not np.isfinite(rows).all():
        raise ValueError("Features must be a matrix of finite numbers, one vector a row.")
    return rows


def _need_two(count: int) -> None:
    if count < 2:
        raise ValueError(f"A distance between sets needs at least two vectors in each, not {count}.")
