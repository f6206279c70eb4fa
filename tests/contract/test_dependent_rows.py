"""Time series and two-way clusters, against statsmodels, sums written out, and real refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from statsmodels.stats.sandwich_covariance import S_hac_simple

import klic_lab as kl
from benchmarks.calibration_dependence import pvalues

BOTH = {"cluster": ["firm", "year"]}
KINDS = pytest.mark.parametrize("options", [{"lags": 3}, {"lags": "auto"}, BOTH], ids=str)


def rows(seed=0, firms=20, years=10, shocks=1.0):
    """A panel which, read down its rows, is also a time series."""
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    effects = rng.normal(size=(3, firms))[:, firm] + rng.normal(size=(3, years))[:, year]
    x, z, noise = shocks * effects + rng.normal(size=effects.shape)
    columns = {"x": x, "z": z, "y": 0.3 * x + noise, "count": rng.poisson(np.exp(noise / 3))}
    return pd.DataFrame({"firm": firm, "year": year, **columns})


D = rows()
X = sm.add_constant(D[["x", "z"]])


def normal(formula="y ~ x + z", data=D, **options):
    return kl.fit(kl.Normal, formula, data=data, **options)


def refused(message):
    return pytest.raises(kl.KlicError, match=message)


def jackknife_variances(data, labels):
    """Of the slopes and intercept of y ~ x + z, from real refits."""
    design, y = sm.add_constant(data[["x", "z"]]).to_numpy(), data.y.to_numpy()
    kept = [np.asarray(labels) != label for label in np.unique(labels)]
    refits = np.array([np.linalg.lstsq(design[rest], y[rest])[0] for rest in kept])
    return np.square(refits - np.linalg.lstsq(design, y)[0]).sum(0)


@pytest.mark.parametrize("lags", [0, 1, 4, 30, 199])
def test_lags_give_statsmodels_newey_west(lags):
    hac = {"cov_type": "HAC", "cov_kwds": {"maxlags": lags}}
    fit = normal(lags=lags)
    assert_allclose(fit.se[:3], sm.OLS(D.y, X).fit(**hac).bse, 1e-9)
    counts = kl.fit(kl.Poisson, "count ~ x + z", data=D, lags=lags)
    assert_allclose(counts.se, sm.GLM(D["count"], X, sm.families.Poisson()).fit(**hac).bse, 1e-6)
    hac["cov_kwds"]["use_correction"] = True
    assert_allclose(fit.standard_errors("HC1")[:3], sm.OLS(D.y, X).fit(**hac).bse, 1e-9)


def test_auto_is_the_cosine_series():
    fit, time = normal(lags="auto"), np.arange(1, 201)
    waves = np.sqrt(2 / 200) * np.cos(np.pi * np.outer(np.arange(1, 14), time - 0.5) / 200)
    projections = waves @ fit.scores
    assert_allclose(fit.J, projections.T @ projections / 13)
    expected = 2 * stats.t.sf(abs(fit.params["z"] / fit.se["z"]), 13)
    assert fit.summary(errors="sandwich").pvalue["z"] == pytest.approx(expected)
    assert kl.wald_test(fit, "z", errors="sandwich").pvalue == pytest.approx(expected)
    assert kl.lr_test(fit, "z", errors="sandwich").pvalue == pytest.approx(expected, rel=0.05)


def test_two_way_errors_are_statsmodels_and_the_sum_of_three():
    fit, data = normal(data=D[7:], **BOTH), D[7:]
    groups = {"groups": data[["firm", "year"]].to_numpy()}
    theirs = sm.OLS(data.y, X[7:]).fit(cov_type="cluster", cov_kwds=groups)
    assert_allclose(fit.standard_errors("HC1")[:3], theirs.bse, 1e-9)
    data = D.assign(year=D.year // 3, cell=10 * D.firm + D.year // 3)
    firm, year, cell = (normal(data=data, cluster=c).covariance() for c in ("firm", "year", "cell"))
    assert_allclose(normal(data=data, **BOTH).covariance(), firm + year - cell)


@KINDS
def test_tic_charges_for_the_dependence(options):
    fit = normal(**options)
    assert fit.tic == pytest.approx(-2 * fit.loglik + 2 * np.trace(np.linalg.solve(fit.I, fit.J)))
    assert fit.penalty > normal().penalty + 1
    assert "delta_TIC" in kl.compare([fit, normal("y ~ x", **options)])
    assert kl.constrain(fit, positive="x").tic == pytest.approx(fit.tic)


def test_a_series_table_leaves_out_each_block():
    table = normal(lags="auto").summary()
    assert_allclose(table.se[:3] ** 2, jackknife_variances(D, np.arange(200) * 14 // 200))
    assert table.df.max() <= 13


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0.0, 1.0]))
def test_a_two_way_table_is_never_below_either_grouping(seed, shocks):
    data = rows(seed, 7, 6, shocks)
    firm, year, cell = (jackknife_variances(data, c) for c in (data.firm, data.year, data.index))
    fit = normal(data=data, **BOTH)
    assert_allclose(fit.summary().se[:3] ** 2, np.max([firm + year - cell, firm, year], 0))
    assert_allclose(kl.table([fit]).se.iloc[:, 0], fit.summary().se)
    assert_allclose(fit.marginal_effects().se, fit.summary().se[["x", "z"]], 1e-5)
    shuffled = normal(data=data.sample(frac=1, random_state=seed), cluster="year + firm")
    assert_allclose(shuffled.summary(), fit.summary(), 1e-6)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([{"lags": 2}, {"lags": "auto"}, BOTH]))
def test_table_intervals_and_wald_give_one_verdict(seed, options):
    fit = normal(data=rows(seed, 8, 6, seed % 2), **options)
    table, limits = fit.summary(), fit.conf_int()
    assert kl.wald_test(fit, "x").pvalue == pytest.approx(table.pvalue["x"])
    for name in ("z", "sd"):
        assert kl.wald_test(fit, {name: limits.upper[name]}).pvalue == pytest.approx(0.05)
    assert_allclose(fit.delta(lambda b: b["x"])[["lower", "upper"]], limits.loc["x"], 1e-6)


def test_a_negative_two_way_variance_is_missing_with_its_reason():
    # On a chessboard every firm's and every year's residuals add to 0, so V = −V₁₂.
    data = D.assign(y=(-1.0) ** (D.firm + D.year))
    fit = kl.fit(kl.Normal.fix(sd=1), "y ~ 1", data=data, **BOTH)
    assert fit.covariance().iloc[0, 0] == pytest.approx(-1 / 199)
    assert fit.se.isna().all() and fit.summary(errors="sandwich").se.isna().all()
    assert fit.penalty == 0
    shaped = kl.constrain(fit, at_least={"Intercept": 1})
    for test in (kl.wald_test, kl.lr_test):
        with refused("negative"):
            test(fit, {"Intercept": 1}, errors="sandwich")
    with refused("negative"):
        shaped.test_shape("sandwich")


def test_the_defaults_survive_a_negative_variance():
    fits = (normal(data=rows(seed, 6, 5, 0), **BOTH) for seed in range(200))
    fit = next(fit for fit in fits if np.isnan(fit.se["x"]))
    assert "is negative" in repr(fit)
    tests = [test(fit, "x") for test in (kl.wald_test, kl.lr_test, kl.score_test)]
    tests.append(kl.constrain(fit, negative="x").test_shape())
    assert all(0 < test.pvalue <= 1 for test in tests)


def test_vuong_keeps_its_default_where_the_classical_variance_is_negative():
    data = D.assign(y=(-1.0) ** (D.firm + D.year) + 0.05 * D.x)
    test = kl.vuong(*(kl.fit(kl.Normal.fix(mean=m, sd=1), "y", data=data, **BOTH) for m in (-1, 1)))
    assert np.isnan(test.statistic) and 0 < test.pvalue < 1
    assert "negative" in repr(test)


def test_what_one_block_or_cluster_determines_has_no_robust_error():
    crisis = normal("y ~ x + crisis", D.assign(crisis=1.0 * (D.index < 5)), lags=4)
    assert crisis.se.isna().tolist() == [False, False, True, False]
    with refused("a single block"):
        kl.wald_test(crisis, "crisis")
    effects = normal("y ~ x + C(firm) + C(year)", **BOTH)
    assert effects.summary().se.dropna().index.tolist() == ["x", "sd"]
    assert effects.se.dropna().index.tolist() == ["x", "sd"]
    with refused("penalty misses"):
        _ = effects.tic


def test_a_grouping_within_the_other_adds_nothing():
    data = D.assign(region=D.firm // 2)
    nested = normal(data=data, cluster=["firm", "region"])
    assert_allclose(nested.summary(), normal(data=data, cluster="region").summary())


def test_two_way_weights_are_repeated_rows():
    weights = np.arange(200) % 3 * (D.firm > 0)
    weighted = normal(weights=weights, **BOTH)
    repeated = normal(data=D.loc[D.index.repeat(weights)], **BOTH)
    assert_allclose(weighted.se, repeated.se)
    assert_allclose(weighted.summary().se, repeated.summary().se)


def test_the_plain_tests_use_newey_and_west():
    fit = normal("y ~ x + C(year)", lags=8)
    design = sm.add_constant(pd.get_dummies(D.year, drop_first=True, dtype=float).assign(x=D.x))
    theirs = sm.OLS(D.y, design.to_numpy()).fit(cov_type="HAC", cov_kwds={"maxlags": 8})
    expected = theirs.wald_test(np.eye(11)[1:10], use_f=False, scalar=True).statistic
    assert kl.wald_test(fit, "C(year)", errors="sandwich").statistic == pytest.approx(expected)
    with refused("8 blocks"):
        kl.wald_test(fit, "C(year)")

    first, second = normal("y ~ x", lags=8), normal("y ~ z", lags=8)
    delta = first.logliks - second.logliks
    z = delta.sum() / np.sqrt(S_hac_simple(delta - delta.mean(), 8).item())
    assert kl.vuong(first, second).statistic == pytest.approx(z)

    scores = D["count"].to_numpy() - 1.0
    test = kl.score_test(kl.fit(kl.Poisson, D["count"], lags=8), {"mean": 1}, errors="sandwich")
    assert test.statistic == pytest.approx(scores.sum() ** 2 / S_hac_simple(scores, 8).item())


@KINDS
def test_one_sided_shape_tests_follow_students_law(options):
    fit = normal(**options)
    t = fit.params["x"] / fit.summary().se["x"]
    expected = stats.t.sf(t, fit.summary().df["x"])
    assert kl.constrain(fit, positive="x").test_equality().pvalue == pytest.approx(expected)
    assert kl.constrain(fit, negative="x").test_shape().pvalue == pytest.approx(expected)


def test_the_bootstrap_draws_blocks():
    y = lfilter([1], [1, -0.7], np.random.default_rng(1).normal(size=200))
    means = y.reshape(10, 20).mean(1)
    drawn = kl.bootstrap(kl.fit(kl.Normal, y, lags=4), reps=4000)
    assert drawn.se["mean"] == pytest.approx(means.std() / np.sqrt(10), rel=0.04)
    width = np.ptp(drawn.conf_int().loc["mean"])
    assert width == pytest.approx(np.ptp(stats.ttest_1samp(means, 0).confidence_interval()), 0.1)


def test_cross_validation_leaves_out_runs_of_rows():
    fit, time = normal(lags=4), np.arange(200)
    for folds, labels in [(None, time // 20), (5, time // 40), (time // 67, time // 67)]:
        expected = kl.cross_validate(normal(), labels).logliks
        assert_allclose(kl.cross_validate(fit, folds).logliks, expected)
    with refused("split a block"):
        kl.cross_validate(fit, time % 5)
    by_blocks = kl.lasso(kl.Normal, "y ~ x + z", data=D, folds=time // 20).table["CV"]
    assert_allclose(kl.lasso(kl.Normal, "y ~ x + z", data=D, lags=4).table["CV"], by_blocks)


def test_two_forecasts_are_compared_by_a_t_test_of_their_blocks():
    losses = pd.DataFrame({"a": D.y**2, "b": (D.y - 0.3 * D.x) ** 2})
    blocks = (losses.a - losses.b).to_numpy().reshape(10, 20).mean(1)
    expected = stats.ttest_1samp(blocks, 0).pvalue
    found = kl.confidence_set(losses, lags=4, method="bonferroni")
    assert found.pvalues.min() == pytest.approx(expected / 2)
    resampled = kl.confidence_set(losses, lags=4, reps=20_000)
    assert resampled.pvalues.min() == pytest.approx(expected, abs=0.02)
    assert "10 independent blocks" in repr(resampled)


@pytest.mark.parametrize(
    "job",
    [
        kl.bootstrap,
        kl.optimism,
        kl.cross_validate,
        lambda fit: kl.confidence_set([fit, normal("y ~ x", **BOTH)]),
        lambda fit: kl.best_subset(fit, "CV"),
        lambda fit: kl.lasso(kl.Normal, "y ~ x", data=D, **BOTH),
    ],
)
def test_resampling_refuses_two_way_clusters(job):
    with refused("cannot honour two-way clusters"):
        job(normal(**BOTH))


@KINDS
def test_what_takes_rows_as_independent_refuses(options):
    fit = kl.fit(kl.Poisson, "count ~ x", data=D, **options)
    for job in (
        kl.dispersion_test,
        kl.zero_count_test,
        kl.information_matrix_test,
        lambda fit: kl.lr_test(fit, "x", reps=99),
        lambda fit: kl.bootstrap(fit, parametric=True),
        lambda fit: kl.vuong(fit, kl.fit(kl.Poisson, "count ~ z", data=D, lags=2)),
        lambda fit: kl.confidence_set([fit, fit], lags=2),
    ):
        with refused(next(iter(options)) + "="):
            job(fit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": -1}, "lags"),
        ({"lags": 1.5}, "lags"),
        ({"lags": True}, "lags"),
        ({"lags": [1, 2]}, "lags"),
        ({"lags": "x"}, "whole number or 'auto'"),
        ({"lags": 200}, "more than 200 rows"),
        ({"lags": 2, "cluster": "firm"}, "not both"),
        ({"lags": 2, "weights": "count"}, "one row for each time"),
        ({"lags": 2, "data": D.set_axis(pd.to_datetime(D.year, unit="D"))}, "time order"),
        ({"cluster": "firm + year + count"}, "at most two"),
        ({"cluster": "firm + yaer"}, "year"),
        ({"cluster": [D.firm, np.zeros(200)]}, "one cluster"),
    ],
)
def test_bad_dependence_is_refused(options, message):
    with refused(message):
        normal(**options)


@pytest.mark.parametrize(
    ("case", "most"),
    # The set's rate is 6.6% in the long run, and 300 samples give it a standard error of 1.4%.
    [("A slope; n = 200, auto", 0.075), ("Confidence set of forecasts; n = 200, auto", 0.1)],
)
def test_series_hold_their_level(case, most):
    rates = (pvalues(case, 300) < 0.05).mean()
    assert rates["ignored"] > 0.2 and 0.02 < rates["default"] <= most
