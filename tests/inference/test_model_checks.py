"""The information matrix, dispersion and zero-count tests."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import klic_lab as kl
from klic_lab.inference.parametric import _censoring_times
from tests.references import reference, reference_fit

rng = np.random.default_rng(2)
YEAR = np.arange(1950.0, 2030)
COUNTS, WAITS = rng.poisson(np.exp(0.01 * (YEAR - 1920))), rng.weibull(1.5, 80)


@pytest.mark.parametrize(
    "case", reference("tests")["information_matrix"]["tests"], ids=lambda c: c["case"]
)
@pytest.mark.parametrize("method", ["opg", "white"])
def test_asymptotic_forms_match_r(case, method):
    test = kl.information_matrix_test(reference_fit(case["case"]), method=method)
    assert test.law.weights.size == case["df"]
    expected = case[f"{method}_statistic"], case[f"{method}_p"]
    assert (test.statistic, test.pvalue) == approx(expected, rel=1e-7, abs=0)


def test_the_bootstrap_law_is_that_of_a_direct_simulation():
    z = stats.zscore(np.random.default_rng(0).normal(size=(4000, 50)), axis=1)
    basis = np.linalg.qr(np.stack([z, z**2 - 1, z**3 - 3 * z, z**4 - 6 * z**2 + 3], axis=2)).Q
    direct = (basis.sum(1) ** 2).sum(1)
    test = kl.information_matrix_test(kl.fit(kl.Normal, 5 + 3 * z[0]), reps=4000, seed=1)
    assert test.statistic == approx(direct[0])
    assert stats.ks_2samp(test.law.draws, direct).pvalue > 0.01


@pytest.mark.parametrize("method", ["bootstrap", "opg", "white"])
def test_units_raw_years_and_weights_change_nothing(method):
    def pvalue(y, t, event, **options):
        fit = kl.fit(kl.Weibull, y, np.column_stack([t**0, t, t**2]), event=event, **options)
        return kl.information_matrix_test(fit, method=method, reps=99, seed=1).pvalue

    times, event = np.arange(80) % 4, WAITS < 1.6
    repeated = (np.repeat(column, times) for column in (WAITS * 1e8, YEAR, event))
    assert pvalue(*repeated) == approx(pvalue(WAITS, YEAR - 1990, event, weights=times), rel=1e-4)


def test_clusters_are_summed_or_refused():
    copied = kl.fit(kl.Gamma, np.tile(WAITS, 2), cluster=np.tile(YEAR, 2))
    plain = kl.information_matrix_test(kl.fit(kl.Gamma, WAITS), method="opg")
    assert kl.information_matrix_test(copied, method="opg").statistic == approx(plain.statistic)
    with pytest.raises(kl.KlicError, match="cluster="):
        kl.information_matrix_test(copied)


def test_censoring_times_follow_the_kaplan_meier_estimate():
    y, censored = np.arange(1.0, 6), np.arange(5) % 2 == 1
    times = _censoring_times(y, censored, np.tile((np.arange(800) + 0.5)[:, None] / 800, 5))
    assert (times == 2).mean(0) == approx([1 / 4, 1, 0, 0, 0])
    assert (times == 4).mean(0) == approx([3 / 8, 0, 1 / 2, 1, 0])


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 99), st.sampled_from([0.5, 2, 6]))
def test_poisson_samples_have_the_textbook_statistics(seed, mean):
    y = np.random.default_rng(seed).poisson(mean, 60)
    values, counts = np.unique(y, return_counts=True)
    p = np.exp(-y.mean())
    zeros = ((y == 0).sum() - 60 * p) / np.sqrt(60 * p * (1 - p - y.mean() * p))
    for fit in (kl.fit(kl.Poisson, y), kl.fit(kl.Poisson, values, weights=counts)):
        assert kl.dispersion_test(fit).statistic == approx(
            30**0.5 * (y.var() / y.mean() - 1), abs=1e-9
        )
        assert kl.zero_count_test(fit).statistic == approx(zeros)


def test_dispersion_in_a_poisson_regression():
    X = np.column_stack([YEAR**0, YEAR])
    fit = kl.fit(kl.Poisson, COUNTS, X)
    mean = fit.predict()
    slopes = mean[:, None] * X - (mean[:, None] * X).mean(0)
    absorbed = np.trace(np.linalg.solve(X.T * mean @ X, slopes.T @ slopes))
    z = (((COUNTS - mean) ** 2 - COUNTS).sum() + absorbed) / np.sqrt(2 * (mean**2).sum())
    for side, expected in [("greater", stats.norm.sf(z)), ("two-sided", 2 * stats.norm.sf(abs(z)))]:
        assert kl.dispersion_test(fit, side).pvalue == approx(expected)


def test_dispersion_of_binomial_counts_large_counts_and_a_users_family():
    y = rng.binomial(10, 0.3, 50)
    spread = y.mean() * (1 - y.mean() / 10)
    expected = 50 * (y.var() / spread - 1) / np.sqrt(2 * 50 * 9 / 10)
    assert kl.dispersion_test(kl.fit(kl.Binomial, y, trials=10)).statistic == approx(expected)
    x, t = sp.symbols("x t", real=True)
    density = x * t - sp.exp(t) - sp.loggamma(x + 1)
    own = kl.Family("Own", density, x, {t: (-sp.oo, sp.oo)}, (0, sp.oo), discrete=True)
    y = rng.poisson(1e5, 50)
    assert kl.dispersion_test(kl.fit(own, y)).statistic == approx(
        5 * (y.var() / y.mean() - 1), rel=1e-5
    )


@pytest.mark.parametrize("mean", [300, 1e4, 1e8, 1e11])
def test_dispersion_of_wide_laws_is_that_of_the_closed_form(mean):
    y = np.random.default_rng(0).gamma(4, mean / 4, 50).round()
    expected = 5 * (y.var() / y.mean() - 1)
    assert kl.dispersion_test(kl.fit(kl.Poisson, y)).statistic == approx(expected, rel=1e-4)


def test_a_wide_law_that_is_not_smooth_is_summed_count_by_count():
    """Even counts are three times as likely as odd ones, which leaves the Poisson's moments."""
    x, t = sp.symbols("x t", positive=True)
    density = x * sp.log(t) - t - sp.loggamma(x + 1) + sp.log(1 + sp.cos(sp.pi * x) / 2)
    density -= sp.log(1 + sp.exp(-2 * t) / 2)
    uneven = kl.Family("Uneven", density, x, {t: (0, sp.oo)}, (0, sp.oo), discrete=True)
    y = np.random.default_rng(0).poisson(2000, 50)
    expected = 5 * (y.var() / y.mean() - 1)
    assert kl.dispersion_test(kl.fit(uneven, y)).statistic == approx(expected, rel=1e-5)


def test_one_zero_where_a_fifth_of_one_is_expected_is_no_evidence():
    y = np.append(0, np.random.default_rng(1).poisson(6.5, 99))
    test = kl.zero_count_test(kl.fit(kl.Poisson, y), "greater")
    assert test.statistic > 2
    assert test.pvalue == approx(1 - np.exp(-100 * np.exp(-y.mean())), rel=0.15)


@pytest.mark.parametrize(
    ("test", "family", "y", "options", "words"),
    [
        (kl.dispersion_test, kl.Exponential, WAITS, {}, "continuous"),
        (kl.dispersion_test, kl.NegativeBinomial, COUNTS, {}, "has a parameter"),
        (kl.dispersion_test, kl.Bernoulli, COUNTS > 1, {}, "nothing to test"),
        (kl.dispersion_test, kl.Poisson, COUNTS, {"cluster": YEAR // 10}, "cluster="),
        (kl.zero_count_test, kl.Geometric0, COUNTS, {"event": COUNTS < 4}, "event="),
        (kl.zero_count_test, kl.Geometric, COUNTS + 1, {}, "nothing to test"),
        (kl.zero_count_test, kl.ZeroInflatedPoisson, COUNTS * (WAITS < 1), {}, "nothing to test"),
        (kl.information_matrix_test, kl.Bernoulli, COUNTS > 1, {}, "nothing to test"),
        (kl.information_matrix_test, kl.Laplace, WAITS, {}, "kink"),
        (kl.information_matrix_test, kl.Normal, WAITS[:4], {}, "as many indicators"),
        (kl.information_matrix_test, kl.Normal, WAITS, {"weights": [10**6] * 80}, "Use fewer reps"),
    ],
)
def test_refusals(test, family, y, options, words):
    with pytest.raises(kl.KlicError, match=words):
        test(kl.fit(family, y, **options))


def test_a_row_of_no_weight_does_not_disturb_the_bootstrap():
    x, y = np.random.default_rng(2).normal(size=(2, 40))
    data = {"x": np.append(x, 50), "y": np.append(y, 0), "times": np.arange(41) < 40}
    fits = (
        kl.fit(kl.Normal, "y ~ x", data=data, weights="times"),
        kl.fit(kl.Normal, "y ~ x", data={"x": x, "y": y}),
    )
    assert kl.information_matrix_test(fits[0], reps=99).pvalue == approx(
        kl.information_matrix_test(fits[1], reps=99).pvalue
    )
