"""Pairs that magnify the integrals' last digits: eight digits all the same, or a refusal."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special, stats

import klic_lab as kl
from tests.routes.project.test_extreme_truths import right_or_refused
from tests.solver.own_families import REAL, m, own, x


def is_its_own_projection(family, *params):
    found = kl.project(family, family(*params))
    assert found.status == "converged"
    assert found.params.to_numpy() / params == approx(1, 1e-8)
    assert found.eigenvalues == approx(1, 1e-8)
    assert found.kl < 1e-9
    return found


@pytest.mark.parametrize("a", [300, 3000])
def test_a_shifted_gamma_that_is_nearly_normal(a):
    found = is_its_own_projection(own("ShiftedGamma"), a, 10, 1)
    with mpmath.workdps(40):
        a = mpmath.mpf(a)
        I = [[mpmath.psi(1, a), 1 / (a - 1), 1], [1 / (a - 1), 1 / (a - 2), 1], [1, 1, a]]
        inverse = np.array((mpmath.matrix(I) ** -1).tolist(), float)
    assert found.sandwich == approx(inverse, 1e-8)


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.floats(2, 9))
def test_a_negative_binomial_that_is_nearly_poisson(power):
    is_its_own_projection(kl.NegativeBinomial, 3, 10**power)


@pytest.mark.parametrize(
    ("family", "params"),
    [
        (kl.StudentT, (1e7, 5, 2)),
        (kl.Lomax, (1e4, 1e4)),
        (kl.Lomax, (1e7, 1e7)),
        (kl.ZeroInflatedPoisson, (3, 1e-9)),
        ("TruncatedPoisson", (1e-7,)),
        ("GEV", (0.01, 1, 2)),
        ("AnyGEV", (1e-4, 1, 2)),
        ("AsymmetricLaplace", (1e-3, 10, 1)),
    ],
    ids=lambda value: getattr(value, "name", str(value)),
)
def test_a_member_near_the_edge_of_its_family(family, params):
    is_its_own_projection(own(family) if isinstance(family, str) else family, *params)


@pytest.mark.parametrize("scale", [2, 3])
def test_a_lomax_at_its_exponential_limit(scale):
    found = kl.project(kl.Lomax, kl.Exponential(scale))
    assert (found.status, found.penalty) == ("boundary", approx(1, 1e-9))


@pytest.mark.parametrize("shape", [0.02, 0.03])
def test_a_lomax_fitted_to_a_weibull_with_mass_beyond_the_floats(shape):
    # The trapezoidal rule for shape × log X, which is a Gumbel variable.
    w = np.linspace(-80, 5, 40_001)
    weights, logs = special.softmax(w - np.exp(w)), w / shape

    def score(u):
        return (1 + 1 / (weights @ np.logaddexp(0, logs - u))) * (weights @ special.expit(logs - u))

    u = optimize.brentq(lambda u: score(u) - 1, -400, 0, xtol=1e-13)
    truth = kl.Weibull(shape, 1)
    right_or_refused(kl.Lomax, truth, lambda found: found.params["scale"] / np.exp(u), 1)


def test_most_of_the_mass_within_rounding_of_an_end():
    right_or_refused(kl.Beta, kl.Beta(2, 0.01), lambda found: list(found.params), [2, 0.01])


@pytest.mark.parametrize("place", [1e8, 1e10])
def test_a_kink_far_from_zero(place):
    truth = kl.Normal(place, 1)
    right_or_refused(kl.Laplace, truth, lambda found: found.sandwich[0, 0], np.pi / 2)


def of_fixed_width(power):
    density = (1 - (x - m) ** 2) ** power
    density /= sp.integrate(density.subs(m, 0), (x, -1, 1))
    return kl.Family("Bump", sp.log(density), x, {m: REAL}, (m - 1, m + 1))


def test_a_support_of_fixed_width_that_the_truth_fills():
    # The information is ∫ f′²/f = (35/32) ∫ 36u²(1 − u²) du.
    assert is_its_own_projection(of_fixed_width(3), 5).I[0, 0] == approx(10.5, 1e-9)
    for power, divergence in ((0, 0), (1, 2 - np.log(6))):
        found = kl.project(of_fixed_width(power), kl.Uniform(0, 2))
        assert (found.params["m"], found.kl) == (1, approx(divergence, abs=1e-9))
        assert "no I, J or sandwich" in repr(found)


@pytest.mark.parametrize("truth", [kl.Uniform(0, 2.001), stats.norm()], ids=["wider", "endless"])
def test_a_support_of_fixed_width_that_the_truth_overflows(truth):
    with pytest.raises(kl.KlicError) as error:
        kl.project(of_fixed_width(1), truth)
    assert error.value.cause == "support"
