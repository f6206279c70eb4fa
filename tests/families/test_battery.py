"""One set of checks for every family: built in, fixed, reparametrized or a user's own."""

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy import stats

import klic_lab as kl
from klic_lab.expectation.numeric.quadrature import Quadrature
from klic_lab.families.family import CATALOGUE
from klic_lab.symbolic.compiling import stabilise, to_numpy

x, a, b = sp.symbols("x a b")
POSITIVE = (0, sp.oo)
COUNTS = np.arange(60)
RAYLEIGH = kl.Family(
    "Rayleigh",
    sp.log(x / a**2) - x**2 / (2 * a**2),
    x,
    {a: POSITIVE},
    (0, sp.oo),
    survival=sp.exp(-(x**2) / (2 * a**2)),
)
POWER = kl.Family("Power", sp.log(a * x ** (a - 1)), x, {a: POSITIVE}, (0, 1))
LOG_SERIES = kl.Family(
    "LogSeries",
    x * sp.log(a) - sp.log(x) - sp.log(-sp.log(1 - a)),
    x,
    {a: (0, 1)},
    (1, sp.oo),
    True,
)
INFLATED = stats.rv_discrete(
    values=(COUNTS, 0.3 * (COUNTS == 0) + 0.7 * stats.poisson.pmf(COUNTS, 2.5))
)
CASES = [
    (kl.Normal, (1.5, 2), stats.norm(1.5, 2)),
    (kl.Laplace, (1.5, 2), stats.laplace(1.5, 2)),
    (kl.Logistic, (1.5, 2), stats.logistic(1.5, 2)),
    (kl.Cauchy, (1.5, 2), stats.cauchy(1.5, 2)),
    (kl.StudentT, (3.5, 1.5, 2), stats.t(3.5, 1.5, 2)),
    (kl.Gumbel, (1.5, 2), stats.gumbel_r(1.5, 2)),
    (kl.Exponential, (2,), stats.expon(scale=2)),
    (kl.Gamma, (0.4, 2), stats.gamma(0.4, scale=2)),
    (kl.Gamma, (1, 2), stats.expon(scale=2)),
    (kl.Gamma, (3.5, 2), stats.gamma(3.5, scale=2)),
    (kl.Weibull, (0.6, 2), stats.weibull_min(0.6, scale=2)),
    (kl.Weibull, (1, 2), stats.expon(scale=2)),
    (kl.Weibull, (3.5, 2), stats.weibull_min(3.5, scale=2)),
    (kl.LogNormal, (0.5, 0.8), stats.lognorm(0.8, scale=np.exp(0.5))),
    (kl.InverseGaussian, (1.5, 4), stats.invgauss(1.5 / 4, scale=4)),
    (kl.Lomax, (0.8, 2), stats.lomax(0.8, scale=2)),
    (kl.Beta, (0.4, 0.7), stats.beta(0.4, 0.7)),
    (kl.Beta, (1, 3.5), stats.beta(1, 3.5)),
    (kl.Uniform, (-1, 3), stats.uniform(-1, 4)),
    (kl.Bernoulli, (0.3,), stats.bernoulli(0.3)),
    (kl.Binomial.fix(trials=12), (0.3,), stats.binom(12, 0.3)),
    (kl.Poisson, (2.5,), stats.poisson(2.5)),
    (kl.Geometric, (0.3,), stats.geom(0.3)),
    (kl.Geometric0, (0.3,), stats.nbinom(1, 0.3)),
    (kl.NegativeBinomial, (3, 2), stats.nbinom(2, 0.4)),
    (kl.ZeroInflatedPoisson, (2.5, 0.3), INFLATED),
    (kl.StudentT.fix(df=11, scale=1), (2,), stats.t(11, 2)),
    (kl.NegativeBinomial.fix(size=sp.oo), (2.5,), stats.poisson(2.5)),
    (kl.Normal.reparametrize([a, b], mean=a, sd=sp.sqrt(b)), (1, 4), stats.norm(1, 2)),
    (kl.Gamma.reparametrize([b], scale=1 / b).fix(shape=2), (4,), stats.gamma(2, scale=0.25)),
    (RAYLEIGH, (2,), stats.rayleigh(scale=2)),
    (RAYLEIGH.reparametrize([b], a=sp.exp(b)), (-1,), stats.rayleigh(scale=np.exp(-1))),
    (POWER, (0.3,), stats.beta(0.3, 1)),
    (LOG_SERIES, (0.8,), stats.logser(0.8)),
]
LEVELS = np.array([1e-6, 0.01, 0.23, 0.52, 0.81, 0.99, 1 - 1e-6])


def cases(keep=lambda family: True):
    kept = [pytest.param(*case, id=f"{case[0].name}{case[1]}") for case in CASES if keep(case[0])]
    return pytest.mark.parametrize(("family", "values", "twin"), kept)


def test_every_built_in_family_is_covered():
    assert {family.root for family, _, _ in CASES} >= set(CATALOGUE.values())
    assert len(CATALOGUE) == 21


@cases()
def test_total_is_one(family, values, twin):
    assert Quadrature.of(family(*values), {}).rules[0].total == approx(1, abs=1e-10)


@cases(lambda family: family.regular)
def test_a_right_model_recovers_itself_with_i_equal_to_j(family, values, twin):
    found = kl.project(family, twin)
    assert found.params.to_numpy() == approx(values, 1e-9)
    assert approx(found.J, 1e-9, 1e-10) == found.I
    assert found.kl == approx(0, abs=1e-11)


@cases(lambda family: family.regular)
def test_printed_score_has_mean_zero_and_variance_i(family, values, twin):
    named, k = dict(zip(family.names, values, strict=True)), len(values)
    score = family.score(**named)
    entries = [*score, *(score * score.T), *family.hessian(**named)]
    compiled = to_numpy([family.x], [stabilise(entry) for entry in entries])
    means = Quadrature.of(family(*values), {}).mean(
        lambda y, _: np.array(np.broadcast_arrays(y, *compiled(y))[1:]), floor=1
    )[:, 0]
    assert means[:k] == approx(0, abs=1e-9)
    assert means[k : k + k * k] == approx(kl.project(family, twin).I.ravel(), 1e-8, 1e-9)
    if family.smooth:
        assert means[k : k + k * k] == approx(-means[k + k * k :], 1e-8, 1e-9)


@cases()
def test_agrees_with_scipy_inside_at_the_ends_and_beyond(family, values, twin):
    member, (low, high) = family(*values), twin.support()
    ends = [end for end in (low - 1, low, high, high + 1) if np.isfinite(end) and end < 50]
    points = np.r_[twin.ppf(LEVELS), ends, low + 0.5 if np.isfinite(low) else 0]
    with np.errstate(all="ignore"):
        expected = (twin.logpmf if family.discrete else twin.logpdf)(points)
    assert member.logpdf(points) == approx(expected, 1e-10, 1e-12)
    assert member.logpdf([-np.inf, np.inf, np.nan]) == approx(
        [-np.inf, -np.inf, np.nan], nan_ok=True
    )
    points = np.floor(points) if family.discrete else points
    assert member.cdf(points) == approx(twin.cdf(points), 1e-8, 1e-15)
    assert member.sf(points) == approx(twin.sf(points), 1e-8, 1e-15)
    assert member.quantile(LEVELS) == approx(twin.ppf(LEVELS), 1e-8, 0)


@cases()
def test_the_quantile_of_level_zero_is_the_least_value(family, values, twin):
    found = family(*values).quantile([0, -0.1, 1.1])
    assert found == approx([twin.support()[0], np.nan, np.nan], nan_ok=True)


@cases(lambda family: family.survival is not None)
def test_survival_formula(family, values, twin):
    member, points = family(*values), twin.ppf(LEVELS)
    stated = [float(member.survival.subs(member.x, point)) for point in points]
    assert stated == approx(twin.sf(points), 1e-8)


@cases()
def test_sampler_follows_the_density(family, values, twin):
    draws = family(*values).sample((4, 10_000), seed=1)
    edges = np.unique(twin.ppf(np.r_[0.002, np.arange(1, 20) / 20, 0.998]))
    edges = edges[twin.sf(edges) > 0]
    counts = np.bincount(np.searchsorted(edges, draws.ravel()), minlength=len(edges) + 1)
    expected = np.diff(np.r_[0, twin.cdf(edges), 1]) * draws.size
    assert stats.chisquare(counts, expected).pvalue > 1e-4
    assert np.array_equal(draws, family(*values).sample((4, 10_000), seed=1))
