"""Which photos are compared: a seeded sample that never lists all pairs."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

COHORT_PHOTOS = 5000  # whose embeddings are in memory at one time
Numbers = NDArray[np.int64]


class Pairs(NamedTuple):
    """Places within a cohort, in the order of the probes. The probe is the one that gets edited."""

    probes: Numbers
    references: Numbers

    def references_of(self, probe: int) -> Numbers:
        return self.references[slice(*np.searchsorted(self.probes, (probe, probe + 1)))]


class Cohort(NamedTuple):
    """People who are compared only with each other."""

    photos: Numbers  # each person's lie together
    sizes: Numbers  # photos for each person

    @property
    def people(self) -> Numbers:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def possible(self) -> tuple[int, int]:
        """Ordered genuine and impostor pairs."""
        return int(self.sizes @ (self.sizes - 1)), int(self.sizes @ (len(self.photos) - self.sizes))

    def draw(self, genuine: int, impostor: int, random: np.random.Generator) -> Pairs:
        start, size = (np.cumsum(self.sizes) - self.sizes)[self.people], self.sizes[self.people]
        own, nth = _choose(size - 1, genuine, random)
        mates = start[own] + nth
        mates += mates >= own  # steps over the probe itself
        other, strangers = _choose(len(self.photos) - size, impostor, random)
        strangers += size[other] * (strangers >= start[other])  # steps over the probe's person
        probes, references = np.concatenate([own, other]), np.concatenate([mates, strangers])
        order = np.lexsort((references, probes))
        return Pairs(probes[order], references[order])


def _choose(choices: Numbers, count: int, random: np.random.Generator) -> tuple[Numbers, Numbers]:
    """Distinct (probe, choice) pairs, all equally likely, given each probe's number of choices."""
    ends = np.cumsum(choices)
    drawn = random.choice(ends[-1], count, replace=False, shuffle=False)
    probes = np.searchsorted(ends, drawn, side="right")
    return probes, drawn - (ends - choices)[probes]


class Design:
    """`people` names the person in each photo, and each person's photos lie together."""

    def __init__(self, people: Sequence[str], most_pairs: int, seed: int) -> None:
        self._most, self._seed = most_pairs, seed % 2**64
        sizes = np.array([len(list(run)) for _, run in groupby(people)])
        self.person = np.repeat(np.arange(len(sizes)), sizes)
        count = max(1, min(math.ceil(len(people) / COHORT_PHOTOS), len(sizes) // 2))
        groups = np.array_split(np.random.default_rng(self._seed).permutation(len(sizes)), count)
        self.cohorts = [Cohort(np.flatnonzero(np.isin(self.person, group)), sizes[np.sort(group)]) for group in groups]
        self.possible = [sum(kind) for kind in zip(*(cohort.possible for cohort in self.cohorts), strict=True)]

    def pairs(self, at: int) -> Pairs:
        """The cohort's share of at most `most_pairs` of each kind."""
        cohort = self.cohorts[at]
        genuine, impostor = self._shares(cohort)
        return cohort.draw(genuine, impostor, np.random.default_rng([self._seed, at]))

    def _shares(self, cohort: Cohort) -> Iterator[int]:
        for own, total in zip(cohort.possible, self.possible, strict=True):
            yield own * self._most // max(total, self._most)
