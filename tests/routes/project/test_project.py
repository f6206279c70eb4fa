"""Projections with closed forms, at awkward scales and near each way of having no answer."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, optimize, special, stats

import klic_lab as kl
from tests.references import label

x, a, b = sp.symbols("x a b")
STANDARD = kl.Normal(0, 1)
GAP = [kl.Uniform(0, 1), kl.Uniform(2, 3)]
quick = settings(derandomize=True, deadline=None, max_examples=15)
powers = st.floats(-6, 6).map(lambda exponent: 10**exponent)


def two_modes(place, sd, weights=None):
    return kl.mixture([kl.Normal(-place, sd), kl.Normal(place, sd)], weights)


@pytest.mark.parametrize("family", [kl.Normal, kl.Laplace, kl.Logistic, kl.Cauchy, kl.Gumbel])
@pytest.mark.parametrize(("loc", "scale"), [(1e6, 1), (0, 1e-6), (-1e6, 1e6), (1e3, 1e-3)])
def test_results_move_with_location_and_scale(family, loc, scale):
    unit = kl.project(family, stats.skewnorm(3))
    moved = kl.project(family, stats.skewnorm(3, loc, scale))
    assert (moved.params.to_numpy() - [loc, 0]) / scale == approx(unit.params.to_numpy(), abs=1e-8)
    assert moved.sandwich / scale**2 == approx(unit.sandwich, abs=1e-8)
    assert moved.kl == approx(unit.kl, abs=1e-9)


def test_a_spread_of_a_hundred_thousand_floats():
    found = kl.project(kl.Normal, kl.Laplace(1e6, 1e-5))
    assert found.params["sd"] / 1e-5 == approx(2**0.5, rel=1e-8)
    assert found.eigenvalues == approx([2.5, 1], 1e-8)


@quick
@given(st.floats(0.15, 40), powers)
def test_exponential_fitted_to_weibull(shape, scale):
    found = kl.project(kl.Exponential, kl.Weibull(shape, scale))
    first, second = special.gamma([1 + 1 / shape, 1 + 2 / shape])
    assert found.params["scale"] / scale == approx(first, 1e-9)
    assert found.penalty == approx(second / first**2 - 1, 1e-9)
    assert found.kl == approx(np.log(first * shape) - np.euler_gamma * (1 - 1 / shape), abs=1e-10)


@quick
@given(st.floats(0.05, 8), powers)
def test_weibull_fitted_to_lognormal(sdlog, scale):
    found = kl.project(kl.Weibull, stats.lognorm(sdlog, scale=scale))
    assert found.params.to_numpy() / [1, scale] == approx([1 / sdlog, np.exp(sdlog / 2)], 1e-9)
    assert found.kl == approx(1 - np.log(2 * np.pi) / 2, 1e-9)


@pytest.mark.parametrize("df", [2.05, 2.5, 3.5, 4, 4.05, 4.5])
def test_normal_fitted_to_t_near_its_last_moments(df):
    found = kl.project(kl.Normal, stats.t(df))
    assert found.params["sd"] ** 2 == approx(df / (df - 2), 1e-9)
    assert found.sandwich[0, 0] == approx(df / (df - 2), 1e-9)
    assert found.penalty == approx(2 + 3 / (df - 4) if df > 4 else np.inf, 1e-8)
    assert np.isnan(found.J[0, 1]) == (df <= 3)


@pytest.mark.parametrize("shape", [1.01, 1.5, 2, 2.01, 3])
def test_exponential_fitted_to_lomax(shape):
    found = kl.project(kl.Exponential, kl.Lomax(shape, 2))
    assert found.params["scale"] == approx(2 / (shape - 1), 1e-9)
    assert found.penalty == approx(shape / (shape - 2) if shape > 2 else np.inf, 1e-8)


def test_logarithms_tame_a_very_heavy_tail():
    # log X is exponential with mean 5, so its kurtosis is 9.
    found = kl.project(kl.LogNormal, stats.pareto(0.2))
    assert [*found.params, found.penalty] == approx([5, 5, 5], 1e-8)


def test_a_pole_can_make_j_infinite():
    found = kl.project(kl.InverseGaussian, kl.Gamma(1.5, 1))
    assert found.params.to_numpy() == approx([1.5, 1 / (2 - 1 / 1.5)], 1e-9)
    assert found.sandwich.diagonal() == approx([1.5, np.inf], 1e-9)


@pytest.mark.parametrize(
    ("truth", "mean", "variance"),
    [
        (stats.zipf(2.5), special.zeta(1.5) / special.zeta(2.5), np.inf),
        (stats.zipf(3.5), *stats.zipf.stats(3.5)),
        (kl.Geometric(1e-9), 1e9, 1e18 - 1e9),
        (kl.Poisson(1e9), 1e9, 1e9),
        (kl.Poisson(1e-6), 1e-6, 1e-6),
        (stats.Binomial(n=10, p=0.3), 3, 2.1),
        (stats.rv_discrete(values=([0, 10**7], [0.9, 0.1])), 1e6, 9e12),
    ],
    ids=label,
)
def test_poisson_fitted_to_counts(truth, mean, variance):
    found = kl.project(kl.Poisson, truth)
    assert [found.params["mean"] / mean, found.sandwich[0, 0] / mean] == approx(
        [1, variance / mean], 1e-9
    )


@pytest.mark.parametrize(
    ("family", "truth", "cause"),
    [
        (kl.Normal, stats.t(2), "no_pseudo_true"),
        (kl.Normal, kl.mixture([STANDARD, kl.Cauchy(0, 1)], [1 - 1e-9, 1e-9]), "no_pseudo_true"),
        (kl.Laplace, kl.Cauchy(1e6, 1), "no_pseudo_true"),
        (kl.Exponential, kl.Lomax(1, 2), "no_pseudo_true"),
        (kl.Gamma, kl.Lomax(0.5, 2), "no_pseudo_true"),
        (kl.Gumbel, stats.t(30), "no_pseudo_true"),
        (kl.InverseGaussian, kl.Exponential(1), "no_pseudo_true"),
        (kl.InverseGaussian, kl.Gamma(0.2, 1e-6), "no_pseudo_true"),
        (kl.Exponential, kl.Lomax(0.03, 1), "no_pseudo_true"),
        (kl.Logistic, stats.t(0.1), "no_pseudo_true"),
        (kl.Poisson, stats.zipf(1.1), "no_pseudo_true"),
        (kl.Poisson, stats.zipf(2), "no_pseudo_true"),
        (kl.Exponential, kl.Normal(100, 1), "support"),
        (kl.Beta, kl.Uniform(0, 1.000001), "support"),
        (kl.Poisson, kl.Gamma(2, 1), "support"),
        (kl.Gamma, kl.Poisson(2.6), "support"),
        (kl.Binomial.fix(trials=500), kl.Poisson(1), "support"),
        (kl.Uniform.fix(lower=0), kl.Uniform(-1, 1), "support"),
        (kl.Laplace, kl.mixture(GAP), "not_unique"),
        (kl.Laplace, kl.Bernoulli(0.5), "not_unique"),
        (kl.Cauchy.fix(scale=1), two_modes(1.2, 0.1), "not_unique"),
        (kl.Normal.reparametrize([a], mean=a**2), kl.Normal(4, 1), "not_unique"),
        (kl.Normal.reparametrize([a, b], mean=a + b), STANDARD, "not_unique"),
        (kl.Normal, kl.Bernoulli(1), "unbounded"),
        (kl.Normal, kl.Normal(1e12, 1e-3), "too_large"),
        (kl.Normal, kl.Normal, "invalid_input"),
        (STANDARD, kl.Normal, "invalid_input"),
        (kl.Normal, kl.Normal(a, 1), "invalid_input"),
        (kl.Normal, [1.0, 2.0], "invalid_input"),
        (kl.Binomial, kl.Bernoulli(0.5), "invalid_input"),
    ],
    ids=label,
)
def test_no_answer(family, truth, cause):
    with pytest.raises(kl.KlicError) as error:
        kl.project(family, truth)
    assert error.value.cause == cause


def test_a_slightly_heavier_mode_wins():
    found = kl.project(kl.Cauchy.fix(scale=1), two_modes(5, 1, [0.499999, 0.500001]))
    assert found.params["loc"] == approx(4.69542, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "truth", "params", "variances"),
    [
        (kl.NegativeBinomial, kl.Binomial(10, 0.3), [3, np.inf], [2.1, np.nan]),
        (kl.NegativeBinomial, kl.Poisson(3), [3, np.inf], [3, np.nan]),
        (kl.ZeroInflatedPoisson, kl.Binomial(10, 0.3), [3, 0], [2.1, np.nan]),
        (kl.StudentT, kl.Uniform(0, 1), [np.inf, 0.5, 12**-0.5], [np.nan, 1 / 12, 1 / 60]),
        (kl.StudentT, STANDARD, [np.inf, 0, 1], [np.nan, 1, 0.5]),
        (kl.Lomax, kl.Weibull(2, 2), [np.inf, np.inf], [np.nan, np.nan]),
        (kl.Poisson, kl.Poisson(0), [0], [np.nan]),
    ],
    ids=label,
)
def test_boundary(family, truth, params, variances):
    found = kl.project(family, truth)
    assert found.status == "boundary"
    assert "boundary" in repr(found)
    assert found.params.to_numpy() == approx(params, 1e-9)
    assert found.sandwich.diagonal() == approx(variances, 1e-9, nan_ok=True)
    assert found.kl == approx(kl.kl_divergence(truth, found.distribution), abs=1e-10)


def test_near_a_boundary_is_not_on_it():
    found = kl.project(kl.StudentT, kl.StudentT(300, 0, 1))
    assert (found.status, found.params["df"]) == ("converged", approx(300, 1e-7))


@pytest.mark.parametrize(
    ("truth", "median", "height"),
    [
        (kl.Exponential(1), np.log(2), 0.5),
        (kl.mixture(GAP, [0.4, 0.6]), 13 / 6, 0.6),
        (two_modes(3, 1), 0, stats.norm.pdf(3)),
    ],
    ids=label,
)
def test_laplace_estimates_the_median(truth, median, height):
    found = kl.project(kl.Laplace, truth)
    assert found.params["loc"] == approx(median, abs=1e-9)
    assert found.sandwich[0, 0] == approx(1 / (4 * height**2), 1e-9)


@pytest.mark.parametrize(
    ("family", "truth", "params"),
    [
        (kl.Laplace, stats.dweibull(2), [0, special.gamma(1.5)]),
        (kl.Laplace, stats.dweibull(0.5), [0, 2]),
        (kl.Laplace, kl.Binomial(2, 0.5), [1, 0.5]),
        (kl.Uniform, kl.Beta(30, 30), [0, 1]),
        (kl.Uniform, kl.mixture(GAP), [0, 3]),
    ],
    ids=label,
)
def test_irregular(family, truth, params):
    found = kl.project(family, truth)
    assert found.params.to_numpy() == approx(params, abs=1e-7)
    assert "no I, J or sandwich" in found._repr_html_()
    with pytest.raises(kl.KlicError) as error:
        _ = found.sandwich
    assert error.value.cause == "irregular"


def test_a_model_far_narrower_than_the_truth():
    # E(1 − X²)/(1 + X²)² for X ~ N(0, s²), from E 1/(c + X²) and its derivative in c.
    s = 1000
    mean = np.sqrt(np.pi / 2) / s * special.erfcx(1 / (s * np.sqrt(2)))
    found = kl.project(kl.Cauchy.fix(scale=1), kl.Normal(3, s))
    assert found.params["loc"] == approx(3, abs=1e-6)
    assert found.I[0, 0] / (2 * (1 - mean) / s**2) == approx(1, 1e-8)


def test_a_users_family_with_a_kink_in_its_score():
    z, total = x - a, np.sqrt(2 * np.pi) * special.erf(0.5**0.5) + 2 * np.exp(-0.5)
    loss = sp.Piecewise((z**2 / 2, abs(z) < 1), (abs(z) - sp.S.Half, True))
    huber = kl.Family("Huber", -loss - sp.log(total), x, {a: (-sp.oo, sp.oo)})
    truth = stats.gamma(2)

    def mean(function, centre):
        def weighted(t):
            return function(np.clip(t - centre, -1, 1)) * truth.pdf(t)

        return integrate.quad(weighted, 0, 60, points=[centre - 1, centre + 1], epsabs=1e-12)[0]

    centre = optimize.brentq(lambda c: mean(lambda s: s, c), 1.5, 2, xtol=1e-12)
    found = kl.project(huber, truth)
    assert found.params["a"] == approx(centre, 1e-9)
    assert found.I[0, 0] == approx(truth.cdf(centre + 1) - truth.cdf(centre - 1), 1e-9)
    assert found.J[0, 0] == approx(mean(np.square, centre), 1e-9)


def test_a_users_family_whose_support_moves():
    density = sp.log(a) + a * sp.log(b) - (a + 1) * sp.log(x)
    pareto = kl.Family("Pareto", density, x, {a: (0, sp.oo), b: (0, sp.oo)}, (b, sp.oo))
    found = kl.project(pareto, kl.Uniform(1, 2))
    assert found.params.to_numpy() == approx([1 / (2 * np.log(2) - 1), 1], 1e-9)


def test_a_density_fitted_to_counts_has_all_but_a_finite_divergence():
    found = kl.project(kl.Normal, kl.Poisson(3))
    assert found.params.to_numpy() == approx([3, 3**0.5])
    assert (found.kl, found.sandwich[0, 0]) == (np.inf, approx(3))


def test_a_family_with_nothing_to_estimate():
    found = kl.project(kl.Normal.fix(mean=0, sd=1), kl.Normal(1, 1))
    assert (len(found.params), found.kl, found.penalty) == (0, approx(0.5), 0)
