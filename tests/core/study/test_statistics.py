import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from agefm_core.study.det import det_curve, rise_interval, trials_among
from agefm_core.study.edits import ORIGINAL, AttributeEdit
from agefm_core.study.figures import Figures, Scores
from agefm_core.study.pairs import Design
from agefm_core.study.text import advice, tables


def drawn(design):
    for at, cohort in enumerate(design.cohorts):
        yield cohort.photos[np.stack(design.pairs(at), 1)]


@pytest.mark.parametrize("digits", [1, 6], ids=["many ties", "few ties"])
def test_the_det_curve_is_scikit_learns(digits):
    random = np.random.default_rng(0)
    genuine, impostor = random.normal(1.5, 1, 300).round(digits), random.normal(0, 1, 2900).round(digits)
    truth, scores = np.arange(3200) < 300, np.concatenate([genuine, impostor])
    fmr, fnmr, _ = metrics.det_curve(truth, scores)
    targets = [0.001, 0.01, 0.07, 0.1, 0.29, 0.5]
    curve = det_curve(genuine, impostor, targets)
    assert curve.fnmr == pytest.approx([fnmr[fmr <= target].min() for target in targets])
    assert curve.fmr == pytest.approx([fmr[fmr <= target].max() for target in targets])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(1, 5), min_size=2, max_size=6))
def test_a_small_set_gives_every_ordered_pair_of_two_photos_once(sizes):
    (pairs,) = drawn(Design(np.repeat(range(len(sizes)), sizes), 1000, 0))
    assert list(map(tuple, pairs)) == list(permutations(range(sum(sizes)), 2))


def test_a_sample_follows_its_seed_and_favours_no_photo():
    people = np.repeat(range(100), 2)
    first, again, other = (next(drawn(Design(people, 20000, seed))) for seed in (0, 0, -1))
    assert (first == again).all() and (first != other).any()
    assert len(first) == 200 + 20000
    assert all(70 < count < 130 for side in first.T for count in np.bincount(side))


def test_celebas_size_takes_a_million_pairs_of_each_kind_in_little_memory():
    people = np.repeat(range(10000), np.random.default_rng(0).integers(5, 36, 10000))
    design, counts = Design(people.tolist(), 1_000_000, 0), np.zeros(2, int)
    tracemalloc.start()
    for probes, references in (pairs.T for pairs in drawn(design)):
        assert (probes != references).all() and (np.diff(probes * len(people) + references) > 0).all()
        counts += np.bincount(people[probes] == people[references])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ((counts > 999_900) & (counts <= 1_000_000)).all() and peak < 20e6
    assert sorted(np.concatenate([cohort.photos for cohort in design.cohorts])) == list(range(len(people)))


def test_a_persons_pairs_count_as_one_trial():
    assert trials_among(np.repeat(range(300), 6)) == 300
    assert trials_among(np.repeat(range(11), [1000] + [2] * 10)) == 1


@pytest.mark.parametrize(("missed", "matched"), [(0.002, 0), (0.03, 0.01), (0.4, 0.05)])
def test_the_interval_of_a_rise_covers_the_truth(missed, matched):
    samples = np.random.default_rng(0).multinomial(300, [missed, matched, 1 - missed - matched], 1000) / 300
    _, low, high = np.transpose([rise_interval(*sample[:2], 300) for sample in samples])
    assert ((low <= missed - matched) & (missed - matched <= high)).mean() > 0.93
    assert (high - low).mean() < 4.5 * ((missed + matched + 0.01) / 300) ** 0.5


def test_edits_are_ranked_against_their_controls_and_lost_faces_count():
    figures, genuine = Figures(), np.arange(1200) < 200

    def add(edit, missed, lost=0):
        values = np.concatenate([np.ones(200), np.linspace(-0.2, 0.2, 1000)])
        values[:missed], values[200 - lost : 200] = 0, np.nan
        kinds = ["original"] + ["reconstruction"] * (edit != ORIGINAL)
        figures.add(edit, Scores(np.arange(200), genuine, {(kind, "r"): values for kind in kinds}, 200, lost))

    add(ORIGINAL, 2)
    add(AttributeEdit("g", "reconstruction"), 20)
    add(AttributeEdit("g", "age", 1), 22)
    assert "age:1` comes first" in advice(figures.ranking) and "within the uncertainty" in advice(figures.ranking)
    add(AttributeEdit("g", "smile", 9), 20, lost=100)
    add(AttributeEdit("g", "smile", 2), 60)
    found = [[row[key] for key in ("rank", "attribute", "lost", "fnmr", "rise", "own_rise")] for row in figures.ranking]
    assert found == [
        pytest.approx([1, "smile:9", 100, 0.6, 0.59, 0.5]),
        pytest.approx([2, "smile:2", 0, 0.3, 0.29, 0.2]),
        pytest.approx([3, "age:1", 0, 0.11, 0.1, 0.01]),
        pytest.approx([None, None, 0, 0.1, 0.09, 0]),
    ]
    assert figures.ranking[1]["gap_lost"] == pytest.approx(1 - 0.7 / 0.99)
    assert advice(figures.ranking).startswith("`--attribute smile:2` hurts")
    controlled = [row["rise"] for row in figures.summary if (row["reference"], row["fmr"]) == ("reconstruction", 0.01)]
    assert controlled == pytest.approx([0, 0.01, 0.5, 0.2])
    assert next(tables(figures.summary, figures.ranking)).rows[-1] == ["g", "smile:2", "30.0 (24.1 to 36.7)"]
