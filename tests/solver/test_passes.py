"""The last pass over the rows, which gives both the Hessian and the variance of the scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import klic_lab as kl


@pytest.mark.parametrize("unit", [1e-120, 1, 1e120])
@pytest.mark.parametrize("n", [40, 20_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_regression_with_no_other_parameter_has_the_sandwich_worked_by_hand(unit, n, weighted):
    rng = np.random.default_rng(n)
    X, y = np.c_[np.ones(n), rng.normal(size=n)], rng.gamma(2, unit, n)
    weights = rng.integers(0, 3, n) if weighted else None
    fit = kl.fit(kl.Exponential, y, X, weights=weights)

    ratios, counts = y / np.exp(X @ fit.params), 1 if weights is None else weights
    bread = np.linalg.inv(X.T * counts * ratios @ X)
    sandwich = bread @ (X.T * counts * (ratios - 1) ** 2 @ X) @ bread
    assert_allclose(fit.se, np.sqrt(sandwich.diagonal()), 1e-8)


@pytest.mark.parametrize("family", [kl.Weibull, kl.Logistic, kl.Gamma, kl.Normal])
@pytest.mark.parametrize("regression", [False, True])
def test_no_digit_depends_on_what_is_asked_for_first(family, regression):
    rng = np.random.default_rng(1)
    y, X = rng.gamma(2, 3, 50), np.c_[np.ones(50), rng.normal(size=50)] if regression else None
    one, other = kl.fit(family, y, X), kl.fit(family, y, X)
    errors, loglik = one.se, other.loglik
    assert one.loglik == loglik
    assert other.se.equals(errors)
