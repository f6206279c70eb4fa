"""Compiled formulas that are built on one another keep their values."""

import numpy as np
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from klic_lab.symbolic.compiling import to_numpy

x, m, w = sp.symbols("x m w", real=True)
FACTORS = x - m, w, sp.exp(x)
POWERS = st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=8)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(POWERS)
def test_products_of_powers_in_any_order(powers):
    powers = [(2, 1, 0), *powers, (1, 1, 0), (1, 2, 0)]
    formulas = [sp.Mul(*map(pow, FACTORS, each)) for each in powers]
    expected = np.prod(np.array([0.7 - 2.0, 1.9, np.exp(0.7)]) ** powers, axis=1)
    np.testing.assert_allclose(to_numpy([x, m, w], formulas)(0.7, 2.0, 1.9), expected, rtol=1e-13)
