"""The confidence set's resamples, against the multinomial law that a bootstrap has."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from klic_lab.contract.dependence import Blocks, Dependence
from klic_lab.selection.resampling import poisson_counts, times_drawn


def agrees(seen, chances):
    """By Pearson's test, with the rare cells and all that are not listed as one."""
    total, seen = seen.sum(), seen[: len(chances)]
    common = total * chances[: len(seen)] > 20
    seen, chances = seen[common], chances[: len(common)][common]
    rest = total - seen.sum(), 1 - chances.sum()
    return stats.chisquare([*seen, rest[0]], total * np.append(chances, rest[1])).pvalue > 1e-4


@pytest.mark.parametrize("mean", [0.003, 0.2, np.log(2), 0.98, 1])
def test_counts_are_poisson_far_into_the_tail(mean):
    counts = poisson_counts(mean, 5_000_001, np.random.default_rng(1))
    assert agrees(np.bincount(counts), stats.poisson.pmf(np.arange(30), mean))


@pytest.mark.parametrize("n", [5, 8, 12, 100])
def test_the_joint_law_of_the_tallies_is_multinomial(n):
    times = times_drawn(Dependence(np.ones(n)), 3_000_000 // n, np.random.default_rng(2))
    watched = times[:, [0, n // 2, -1]].astype(int)
    seen = np.bincount(np.ravel_multi_index(watched.T, (13,) * 3), minlength=13**3)
    cells = np.indices((13,) * 3).reshape(3, -1).T
    tallies = np.c_[cells, n - cells.sum(1)]
    assert agrees(seen, stats.multinomial.pmf(tallies, n, [1 / n] * 3 + [1 - 3 / n]))


def test_the_number_of_units_left_out_has_the_occupancy_law():
    n, chances = 40, np.eye(41)[0]
    for _ in range(n):  # each draw is of a unit that was seen before, or of a new one
        repeats = chances * np.arange(n + 1) / n
        chances = repeats + np.roll(chances - repeats, 1)
    times = times_drawn(Dependence(np.ones(n)), 100_000, np.random.default_rng(3))
    assert agrees(np.bincount((times > 0).sum(1)), chances)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 3000), st.integers(1, 400), st.booleans(), st.booleans())
def test_every_sample_has_as_many_units_as_the_data(n, reps, blocks, one_absent):
    counts = np.append(np.ones(n), [0.0] * one_absent)
    units = Blocks(counts, np.arange(len(counts))) if blocks else Dependence(counts)
    times = times_drawn(units, reps, np.random.default_rng(n))
    assert times.sum(1).tolist() == [n] * reps
    assert not times[:, n:].any()
