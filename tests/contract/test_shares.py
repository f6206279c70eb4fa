"""The short cuts for many functions and many points, against sums that are written out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from klic_lab.contract.dependence import dependence_of
from klic_lab.contract.jackknife import Whitened
from klic_lab.contract.shares import Shares
from klic_lab.contract.slopes import Slopes


def problem(seed, rows, k, sets, clusters):
    rng = np.random.default_rng(seed)
    frequencies = rng.integers(0, 3, rows).astype(float)
    way = dependence_of(frequencies, rng.integers(clusters, size=rows) if clusters else None)
    columns = Whitened(rng.standard_t(5, (k, rows)), rng.normal(size=(k, k)))
    shares = Shares(way, columns, rng.random(rows), way.n)
    return shares, rng.normal(size=(sets, 1, k)), rows * rng.random(sets) ** 4


def written_out(shares, directions, even):
    way, result = shares.dependence, []
    for (direction,), amount in zip(directions, even, strict=True):
        along = shares.columns.root @ direction @ shares.columns.values
        each = (shares.weights * along**2 + amount / way.n).repeat(way.frequencies.astype(int))
        if not way.independent:
            each = np.bincount(way.groups.repeat(way.frequencies.astype(int)), each)
        result.append([np.sum((each / each.sum()) ** 2), each.max() / each.sum()])
    return np.transpose(result)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([3, 80]), st.sampled_from([0, 4, 60])
)
def test_shares_are_the_same_for_few_functions_and_for_many(seed, k, sets, clusters):
    shares, directions, even = problem(seed, 150, k, sets, clusters)
    expected = written_out(shares, directions, even)
    np.testing.assert_allclose(shares.squares_and_largest(directions, even, 0), expected, 1e-9)
    squares, _ = shares.squares_and_largest(directions, even, 0, largest=False)
    np.testing.assert_allclose(squares, expected[0], 1e-9)


def test_a_direction_in_which_the_rows_hardly_vary_keeps_its_digits():
    shares, directions, even = problem(0, 150, 2, 80, 0)
    first, second = shares.columns.values
    shares.columns = Whitened(np.array([first, first + 1e-4 * second]), np.eye(2))
    directions[0], even[0] = [1, -1], 0
    squares, _ = shares.squares_and_largest(directions, even, 0, largest=False)
    np.testing.assert_allclose(squares, written_out(shares, directions, even)[0], 1e-5)


@pytest.mark.parametrize("clusters", [0, 30])
def test_a_bound_for_very_many_functions_is_above_each_one_s_sum(clusters):
    shares, directions, even = problem(1, 400, 3, 30_000, clusters)
    bound, _ = shares.squares_and_largest(directions, even, enough=1)
    squares, _ = written_out(shares, directions[:300], even[:300])
    assert np.ptp(bound) == 0 and squares.max() <= bound[0] < 4 * squares.max()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(0, 4), st.integers(0, 2))
def test_slopes_multiply_as_the_matrix_that_they_stand_for(seed, p, m):
    rng = np.random.default_rng(seed)
    rows = rng.integers(6, size=20)
    one, other = (
        Slopes(rng.normal(size=(columns, 6)), rows, rng.normal(size=(1 + others, 20)))
        for columns, others in [(p, m), (2, 1)]
    )
    A, B = (np.vstack([s.X[:, rows] * s.values[0], s.values[1:]]) for s in (one, other))
    step, kept = rng.normal(size=p + m), rng.random(p + m) < 0.6
    for found, expected in [
        (one.gram, A @ A.T),
        (one.cross(other), A @ B.T),
        (one.times(B), A @ B.T),
        (one.along(step), step @ A),
        (one.only(kept).written_out(), A[kept]),
        (one.lengths, np.linalg.norm(A, axis=1)),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-11, strict=True)
