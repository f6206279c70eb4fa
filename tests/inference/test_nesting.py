"""Pairs whose nesting is known from their formulas."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import klic_lab as kl
from klic_lab.inference.nesting import find_nesting

x, a, b, t = sp.symbols("x a b t", positive=True)
m, g = sp.symbols("m g", real=True)
RAYLEIGH = kl.Family("Rayleigh", sp.log(x / a) - x**2 / (2 * a), x, {a: (0, sp.oo)}, (0, sp.oo))
NB_ALPHA = kl.NegativeBinomial.reparametrize([a], size=1 / a)
BY_VARIANCE = kl.Normal.reparametrize([m, b], mean=m, sd=sp.sqrt(b))
ZIP_LOGIT = kl.ZeroInflatedPoisson.reparametrize({g: (-sp.oo, sp.oo)}, zero=1 / (1 + sp.exp(-g)))
RATE = kl.Exponential.reparametrize([a], scale=1 / a)
SHAPE_2, CAUCHY_UNIT = kl.Weibull.fix(shape=2), kl.Cauchy.fix(scale=1)
UNIT_NORMAL, LOMAX_3 = kl.Normal.fix(mean=0, sd=1), kl.Lomax.fix(shape=3)
LAPLACE_0, UNIFORM_0 = kl.Laplace.fix(loc=0), kl.Uniform.fix(lower=0)


@cache
def table(seed=0, n=80):
    rng = np.random.default_rng(seed)
    u, v = rng.normal(size=(2, n))
    columns = {
        "u": u,
        "v": v,
        "year": 1950.0 + rng.permutation(n),
        "group": rng.choice(list("abc"), n),
        "normal": u + rng.normal(size=n),
        "exact": 1000 * u + 1e-3 * rng.normal(size=n),
        "light": rng.uniform(-1, 1, n),
        "heavy": rng.standard_t(2, n),
        "wait": rng.lognormal(0.3 * u, 1.3),
        "regular": rng.weibull(4, n),
        "tight": rng.normal(1000, 1, n),
        "over": rng.negative_binomial(1, 1 / (1 + np.exp(1 + 0.4 * u))),
        "under": rng.binomial(4, 0.5, n),
        "flag": rng.binomial(1, 1 / (1 + np.exp(-0.3 * u))),
    }
    return pd.DataFrame(columns)


def relation(small, large, data):
    fits = [kl.fit(family, y, data=data, **dict(*rest)) for family, y, *rest in (small, large)]
    nesting = find_nesting(*fits)
    if nesting is None:
        return "no"
    return "irregular" if not nesting.regular else "inside" if nesting.edge is None else "boundary"


PAIRS = [
    *(
        (kind, (small, y), (large, y))
        for kind, small, large, responses in [
            ("inside", kl.Exponential, kl.Weibull, ["wait", "regular", "tight", "wait ~ u"]),
            ("inside", kl.Exponential, kl.Gamma, ["wait", "regular", "tight", "wait ~ year"]),
            ("inside", RATE, kl.Weibull, ["wait"]),
            ("inside", RAYLEIGH, kl.Weibull, ["wait", "regular"]),
            ("inside", SHAPE_2, kl.Weibull, ["wait ~ u"]),
            ("inside", LOMAX_3, kl.Lomax, ["wait", "regular"]),
            ("inside", kl.Geometric0, kl.NegativeBinomial, ["over", "under", "flag", "over ~ u"]),
            ("inside", kl.Cauchy, kl.StudentT, ["heavy", "light", "normal ~ u"]),
            ("inside", CAUCHY_UNIT, kl.StudentT, ["heavy"]),
            ("inside", UNIT_NORMAL, BY_VARIANCE, ["heavy", "normal"]),
            ("inside", LAPLACE_0, kl.Laplace, ["heavy"]),
            ("irregular", UNIFORM_0, kl.Uniform, ["wait"]),
            ("boundary", kl.Poisson, kl.NegativeBinomial, ["over", "under", "flag", "over ~ year"]),
            ("boundary", kl.Poisson, NB_ALPHA, ["over", "under"]),
            ("boundary", kl.Poisson, kl.ZeroInflatedPoisson, ["over", "under", "under ~ u"]),
            ("boundary", kl.Poisson, ZIP_LOGIT, ["over"]),
            ("boundary", kl.Normal, kl.StudentT, ["heavy", "light", "tight", "light ~ u"]),
            ("boundary", kl.Exponential, kl.Lomax, ["wait", "regular", "wait ~ u", "regular ~ u"]),
            ("no", kl.Exponential, kl.LogNormal, ["wait"]),
            ("no", RAYLEIGH, kl.Gamma, ["regular"]),
            ("no", kl.Gamma, kl.Weibull, ["wait"]),
            ("no", kl.Normal, kl.Gamma, ["tight"]),
            ("no", kl.LogNormal, kl.Gamma, ["tight"]),
            ("no", kl.Logistic, kl.StudentT, ["normal"]),
            ("no", kl.Geometric0, kl.ZeroInflatedPoisson, ["flag", "over"]),
            ("no", kl.Bernoulli, kl.NegativeBinomial, ["flag"]),
            ("no", kl.NegativeBinomial, kl.ZeroInflatedPoisson, ["under"]),
            ("no", kl.Lomax, kl.Weibull, ["regular"]),
            ("no", kl.Exponential, kl.Uniform, ["wait"]),
            # The limit needs the scale to grow with the shape, and so needs an intercept.
            ("no", kl.Exponential, kl.Lomax, ["wait ~ 0 + u"]),
        ]
        for y in responses
    ),
    ("inside", (kl.Normal, "normal ~ I(u + 2 * v)"), (kl.Normal, "normal ~ u + v")),
    ("inside", (kl.Normal, "exact"), (kl.Normal, "exact ~ u")),
    ("inside", (BY_VARIANCE, "exact"), (kl.Normal, "exact ~ u")),
    (
        "inside",
        (kl.Normal, "normal ~ year"),
        (kl.Normal, "normal ~ year + I(year**2) + I(year**3)"),
    ),
    ("inside", (kl.Poisson, "over"), (kl.Poisson, "over ~ 0 + group")),
    ("inside", (kl.Gamma, "wait"), (kl.Gamma, "wait ~ u")),
    ("inside", (kl.Exponential, "wait"), (kl.Weibull, "wait ~ u + year")),
    ("inside", (kl.Poisson, "over ~ 1", {"offset": "u"}), (kl.Poisson, "over ~ u")),
    ("inside", (kl.Bernoulli, "flag ~ 1"), (kl.Bernoulli, "flag ~ u", {"link": "probit"})),
    ("inside", (kl.NegativeBinomial, "under"), (kl.NegativeBinomial, "under ~ u")),
    ("inside", (kl.StudentT, "light"), (kl.StudentT, "light ~ u")),
    ("inside", (kl.Lomax, "regular"), (kl.Lomax, "regular ~ u")),
    (
        "inside",
        (kl.Normal.reparametrize([m], mean=m * sp.Symbol("u")), "normal"),
        (kl.Normal, "normal ~ u"),
    ),
    ("boundary", (kl.Poisson, "over"), (kl.NegativeBinomial, "over ~ u + v")),
    ("boundary", (kl.Poisson, "under ~ u"), (kl.NegativeBinomial, "under ~ u + year")),
    ("boundary", (kl.Exponential, "wait"), (kl.Lomax, "wait ~ year")),
    ("no", (kl.Bernoulli, "flag ~ u"), (kl.Bernoulli, "flag ~ u + v", {"link": "probit"})),
    ("no", (kl.Normal, "normal ~ u"), (kl.Normal, "normal ~ v + year")),
    ("no", (kl.Normal, "normal"), (kl.Normal, "normal ~ 0 + u + v")),
    ("no", (kl.Poisson, "over ~ 1", {"offset": "u"}), (kl.Poisson, "over ~ v")),
]


@pytest.mark.parametrize(
    ("kind", "small", "large"),
    PAIRS,
    ids=lambda p: p if isinstance(p, str) else f"{p[0].name} {p[1]}",
)
def test_known_pairs(kind, small, large):
    assert relation(small, large, table()) == kind


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_fit_at_its_limit_does_not_stand_for_its_whole_family(seed):
    assert relation((kl.Lomax, "regular"), (kl.Weibull, "regular"), table(seed)) == "no"


def test_a_slope_fitted_as_exactly_zero_does_not_make_a_nesting():
    data = {
        "y": [1, 3, 1, 3, 2, 7, 2, 7],
        "u": [0, 0, 1, 1] * 2,
        "v": range(8),
        "w": [1, 5, 2, 2, 7, 1, 0, 3],
    }
    assert relation((kl.Normal, "y ~ u"), (kl.Normal, "y ~ v + w"), data) == "no"


def test_one_row_in_thousands_can_break_a_nesting():
    data = table(n=4000).assign(near=lambda d: d.u + (d.index == 1234))
    assert relation((kl.Poisson, "over ~ near"), (kl.Poisson, "over ~ u + v"), data) == "no"
    assert (
        relation((kl.Poisson, "over ~ I(near - u)"), (kl.Poisson, "over ~ u + near"), data)
        == "inside"
    )


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 1000), st.integers(-12, 12), st.sampled_from([15, 200]))
def test_verdicts_hold_for_any_sample_in_any_units(seed, power, n):
    data = table(seed, n).assign(
        wait=lambda d: d.wait * 10.0**power, normal=lambda d: d.normal * 10.0**power
    )
    for kind, small, large, y in [
        ("inside", kl.Exponential, kl.Gamma, "wait"),
        ("boundary", kl.Exponential, kl.Lomax, "wait"),
        ("boundary", kl.Normal, kl.StudentT, "normal"),
        ("no", kl.Exponential, kl.LogNormal, "wait"),
    ]:
        assert relation((small, y), (large, y), data) == kind


@pytest.mark.parametrize(
    ("small", "terms", "large", "nested"),
    [
        (kl.Poisson, "u + C(level)", kl.NegativeBinomial, True),
        (kl.Poisson, "C(level)", kl.Poisson, True),
        (kl.Exponential, "u + C(level)", kl.Gamma, True),
        (kl.Exponential, "C(level)", kl.Weibull, True),
        (kl.Normal, "C(level)", BY_VARIANCE, True),
        (kl.Poisson, "v + C(level)", kl.NegativeBinomial, False),
        (kl.Exponential, "I(u * (level == 7)) + C(level)", kl.Gamma, False),
        (kl.LogNormal, "C(level)", kl.Gamma, False),
        # The predictor is another function of the member's, or must grow with the shape.
        (RATE, "u + C(level)", kl.Weibull, True),
        (RATE, "v + C(level)", kl.Weibull, False),
        (kl.Exponential, "u + C(level)", kl.Lomax, True),
    ],
)
def test_nesting_in_a_design_with_more_columns_than_a_few_rows_can_fix(small, terms, large, nested):
    rng = np.random.default_rng(0)
    u, v = rng.normal(size=(2, 600))
    y = 1 + rng.negative_binomial(3, 0.4, 600)
    data = pd.DataFrame({"y": y, "u": u, "v": v, "level": np.arange(600) % 30})
    first = kl.fit(small, f"y ~ {terms}", data=data)
    on = {"on": "m", "link": "identity"} if large is BY_VARIANCE else {}
    second = kl.fit(large, "y ~ u + C(level)", data=data, **on)
    assert (find_nesting(first, second) is not None) == nested
