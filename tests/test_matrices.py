"""Stacks of linear equations, against NumPy's routines for one matrix."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from klic_lab.matrices import is_definite, solve_definite


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([1, 3, 50]), st.integers(1, 10), st.integers(0, 1000))
def test_each_matrix_is_solved_and_judged_by_itself(count, k, seed):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(count, k, k))).Q
    values, definite = rng.uniform(0.1, 10, (count, k)), rng.random(count) < 0.7
    values[~definite, 0] *= -1
    units = 10 ** rng.uniform(-4, 4, (count, k, 1))
    A, wanted = (axes * values[:, None]) @ axes.mT, rng.normal(size=(count, k, 2))

    solution, pivots = solve_definite(A * units * units.mT, units * (A @ wanted))

    assert ((pivots > 0).all(1) == definite).all()
    assert (is_definite(A) == definite).all()
    np.testing.assert_allclose((units * solution)[definite], wanted[definite], atol=1e-11)
    determinants = (pivots / units[..., 0] ** 2).prod(1)
    np.testing.assert_allclose(determinants[definite], values.prod(1)[definite], rtol=1e-10)


@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize("wrong", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (0, 1), (1, 1)])
def test_a_matrix_that_is_not_finite_spoils_no_other(count, wrong, place):
    A = np.tile(np.eye(2), (count, 1, 1))
    A[0][place] = A[0].T[place] = wrong
    assert is_definite(A).tolist() == [False] + [True] * (count - 1)
