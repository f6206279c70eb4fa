"""Families stripped of all but their density must behave as the built-in ones do."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy import stats

import klic_lab as kl

x, a, b = sp.symbols("x a b")
LEVELS = np.array([1e-12, 1e-4, 0.21, 0.52, 0.9])


@cache
def bare(family):
    parts = family.log_density, family.x, family.parameters, family.support, family.discrete
    return kl.Family("Bare", *parts)


@pytest.mark.parametrize(
    ("family", "values"),
    [
        (kl.Normal, (1e6, 1)),
        (kl.Normal, (-3, 1e-6)),
        (kl.LogNormal, (14, 1e-4)),
        (kl.Cauchy, (0, 1e6)),
        (kl.Gamma, (0.05, 1e-6)),
        (kl.Lomax, (0.1, 2)),
        (kl.Beta, (0.3, 0.4)),
        (kl.Uniform, (1, 2)),
        (kl.Binomial, (10, 0.3)),
        (kl.Poisson, (5000,)),
        (kl.Geometric, (1e-5,)),
    ],
    ids=str,
)
def test_both_tails_keep_their_digits(family, values):
    law, twin = bare(family)(*values).law(), family(*values).law()
    low, high = twin.ppf(LEVELS), twin.isf(LEVELS[1:])
    assert law.cdf(low) == approx(twin.cdf(low), 1e-7, 0)
    assert law.sf(high) == approx(twin.sf(high), 1e-7, 0)
    assert law.ppf(LEVELS) == approx(low, 1e-9, 0)
    assert law.isf(LEVELS[1:]) == approx(high, 1e-9, 0)
    assert law.ppf([0, 1, 2]) == approx([*twin.support(), np.nan], nan_ok=True)
    assert law.cdf([-np.inf, np.inf, np.nan]) == approx([0, 1, np.nan], nan_ok=True)


@pytest.mark.parametrize("family", [kl.ZeroInflatedPoisson, bare(kl.ZeroInflatedPoisson)], ids=str)
@pytest.mark.parametrize("zero", [1e-9, 0.2, 0.7, 0.999])
def test_quantiles_of_counts_invert_the_cdf_exactly(family, zero):
    member, counts = family(4, zero), np.arange(12)
    assert np.array_equal(member.quantile(member.cdf(counts)), counts)


def test_extra_zeros_are_mixed_in_as_the_density_has_them():
    rng = np.random.default_rng(0)
    at = {a: rng.lognormal(1, 2, 200), b: rng.random(200)}
    member, summed = kl.ZeroInflatedPoisson(a, b), bare(kl.ZeroInflatedPoisson)(a, b)
    counts, levels = rng.poisson(at[a]) - 1, rng.random(200)
    assert member.cdf(counts, at) == approx(summed.cdf(counts, at), 1e-7, 0)
    assert member.sf(counts, at) == approx(summed.sf(counts, at), 1e-7, 0)
    assert np.array_equal(member.quantile(levels, at), summed.quantile(levels, at))


def test_parameters_may_be_arrays():
    scales = np.geomspace(1e-3, 1e3, 300)
    member, at = bare(kl.Gamma)(2, a), {a: scales}
    assert (
        approx(np.tile(stats.gamma.cdf([1, 3], 2), (300, 1)))
        == member.cdf(scales * [[1], [3]], at).T
    )
    assert member.quantile(0.3, at) == approx(stats.gamma.ppf(0.3, 2) * scales)
    assert (
        stats.kstest((member.sample((20, 300), 1, at) / scales).ravel(), "gamma", (2,)).pvalue
        > 1e-3
    )


def test_a_density_with_two_distant_peaks():
    density = (sp.exp(-((x - a) ** 2) / 2) + 3 * sp.exp(-((x - b) ** 2) / 2)) / sp.sqrt(32 * sp.pi)
    line = (-sp.oo, sp.oo)
    member = kl.Family("Pair", sp.log(density), x, {a: line, b: line})(-3000, 700)
    assert member.cdf([-3000, 0, 700]) == approx([0.125, 0.25, 0.625], 1e-9)
    assert kl.project(kl.Normal, member).params["mean"] == approx(-225, 1e-9)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_a_density_is_found_in_any_units(scale):
    assert bare(kl.Weibull)(2, scale).cdf(scale) == approx(1 - np.exp(-1))
