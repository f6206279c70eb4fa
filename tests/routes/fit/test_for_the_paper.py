"""Residuals, marginal effects and survival, against statsmodels, SciPy and formulas by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import klic_lab as kl

QUINE, GEHAN = kl.datasets.quine(), kl.datasets.gehan()


def survey(seed, n=300):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.normal(size=n), "z": rng.lognormal(size=n)})
    d = d.assign(g=rng.choice(list("abc"), n), b=rng.integers(2, size=n))
    return d.assign(y=1 * (rng.random(n) < special.expit(d["x"] + 0.5 * d["b"])))


@pytest.mark.parametrize("kind", ["response", "pearson"])
def test_residuals_are_those_of_a_glm(kind):
    theirs = smf.glm("days ~ eth + age", QUINE, family=sm.families.Poisson()).fit(tol=1e-12)
    ours = kl.fit(kl.Poisson, "days ~ eth + age", data=QUINE).residuals(kind)
    np.testing.assert_allclose(ours, getattr(theirs, f"resid_{kind}"), atol=1e-6)


def test_a_censored_row_has_only_a_quantile_residual_beyond_its_value():
    fit = kl.fit(kl.Exponential, "weeks ~ treated", data=GEHAN, event="event")
    seen, at_value = GEHAN["event"] == 1, stats.norm.isf(np.exp(-GEHAN["weeks"] / fit.predict()))
    np.testing.assert_array_equal(np.isnan(fit.residuals("pearson")), ~seen)
    np.testing.assert_allclose(fit.residuals("quantile")[seen], at_value[seen])
    assert (fit.residuals("quantile")[~seen] > at_value[~seen]).all()


def test_effects_of_a_logit_are_those_of_statsmodels():
    d = survey(1)
    theirs = smf.logit("y ~ x + z + b", d).fit(disp=0).get_margeff(dummy=True)
    ours = kl.fit(kl.Bernoulli, "y ~ x + z + b", data=d).marginal_effects(errors="model")
    ours = ours.loc[["x", "z", "b: 1 − 0"]]
    np.testing.assert_allclose(ours["estimate"], theirs.margeff, rtol=1e-5)
    np.testing.assert_allclose(ours["se"], theirs.margeff_se, rtol=1e-4)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([1e-6, 1.0, 1e6]))
def test_an_effect_passes_through_every_term_in_any_units(seed, unit):
    d = survey(seed, 120)
    d["z"] *= unit
    fit = kl.fit(kl.Normal, "y ~ x * g + I(x**2) + log(z)", data=d)
    b, effects = fit.params, fit.marginal_effects()["estimate"]
    by_level = d["g"].map({"a": 0, "b": b["x:g[T.b]"], "c": b["x:g[T.c]"]})
    square = b.filter(like="**").item()
    assert effects["x"] == pytest.approx((b["x"] + by_level + 2 * square * d["x"]).mean(), abs=1e-6)
    assert effects["z"] == pytest.approx((b["log(z)"] / d["z"]).mean(), rel=1e-3)
    assert effects["g: c − a"] == pytest.approx(b["g[T.c]"] + b["x:g[T.c]"] * d["x"].mean())


def test_an_effect_s_error_counts_the_sampling_of_the_regressors():
    """With almost no noise, the mean slope of x² is known only as well as 2x̄."""
    rng = np.random.default_rng(2)
    x = rng.normal(size=400)
    fit = kl.fit(kl.Normal, "y ~ x + I(x**2)", data={"x": x, "y": x**2 + rng.normal(0, 0.01, 400)})
    se = fit.marginal_effects(errors="sandwich").loc["x", "se"]
    assert se == pytest.approx(2 * x.std() / 20, rel=0.01)
    assert fit.marginal_effects().loc["x", "se"] == pytest.approx(se, rel=0.02)


def test_a_linear_effect_is_its_coefficient_and_weights_are_repeated_rows():
    d, times = survey(3, 60), np.arange(60) % 3
    X = sm.add_constant(d[["x", "z"]])
    line = kl.fit(kl.Normal, d["y"], X)
    columns = ["estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(
        line.marginal_effects(), line.summary().loc[["x", "z"], columns], 1e-5
    )
    weighted = kl.fit(kl.Bernoulli, "y ~ x + g", data=d, weights=times)
    repeated = kl.fit(kl.Bernoulli, "y ~ x + g", data=d.loc[d.index.repeat(times)])
    pd.testing.assert_frame_equal(
        weighted.marginal_effects(), repeated.marginal_effects(), rtol=1e-4
    )


def test_a_slope_keeps_its_digits_beside_a_large_intercept():
    d = survey(5, 80).assign(y=lambda d: 1e9 + d["x"] + d["y"])
    fit = kl.fit(kl.Normal, "y ~ x + z", data=d)
    expected = fit.summary().loc[["x", "z"], ["estimate", "se", "lower", "upper"]]
    np.testing.assert_allclose(fit.marginal_effects(), expected, 1e-7)


def test_an_effect_that_turns_back_along_its_path_has_the_turn_for_its_limit():
    """With x = ±2 the effect is b p(1 − p) at p = expit(2b), which peaks inside b's interval."""
    data = {"x": [2.0] * 12 + [-2.0] * 12, "y": [1] * 9 + [0] * 12 + [1] * 3}
    fit = kl.fit(kl.Bernoulli, "y ~ 0 + x", data=data)
    b = np.linspace(*fit.conf_int(errors="model").loc["x"], 2001)
    effects = b * stats.logistic.pdf(2 * b)
    found = fit.marginal_effects(errors="model").loc["x"]
    assert effects.max() > 1.02 * effects[-1]
    np.testing.assert_allclose(found[["lower", "upper"]], [effects.min(), effects.max()], 5e-3)


def test_a_parameter_on_a_boundary_has_no_effects():
    fit = kl.fit(kl.NegativeBinomial, "y ~ x", data=survey(6))
    with pytest.raises(kl.KlicError, match="size is at an end"):
        fit.marginal_effects(what="size")


def test_a_jump_has_no_slope_and_a_sample_no_effects():
    d = survey(4).round(1)
    with pytest.raises(kl.KlicError, match="jumps"):
        kl.fit(kl.Normal, "y ~ x + I(1.0 * (x > 0))", data=d).marginal_effects()
    with pytest.raises(kl.KlicError, match="need a formula"):
        kl.fit(kl.Normal, d["x"]).marginal_effects()


def test_survival_of_an_exponential_takes_the_limits_of_its_scale():
    fit = kl.fit(kl.Exponential, GEHAN["weeks"], event=GEHAN["event"])
    table, scale = fit.survival([5, 200]), fit.summary().loc["scale"]
    for column in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(table[column], np.exp(-table.index / scale[column]), 1e-6)


def test_survival_in_a_regression_is_by_time_and_row():
    fit = kl.fit(kl.Weibull, "weeks ~ treated", data=GEHAN, event="event")
    b, table = fit.params, fit.survival([10, 20], {"treated": [0, 1]})
    assert table.index.names == ["time", "row"]
    by_delta = fit.delta(lambda b: np.exp(-((20 / np.exp(b.iloc[0] + b.iloc[1])) ** b["shape"])))
    assert table.loc[(10, 0), "estimate"] == pytest.approx(
        stats.weibull_min(b["shape"], scale=np.exp(b.iloc[0])).sf(10)
    )
    np.testing.assert_allclose(table.loc[(20, 1)], by_delta, rtol=1e-5)


def test_a_far_tail_has_a_band_that_is_that_of_its_logarithm():
    rng = np.random.default_rng(0)
    fit = kl.fit(kl.Weibull, "y ~ x", data={"y": rng.lognormal(0, 0.7, 500), "x": rng.random(500)})

    def log_tail(b):
        return -((80 / np.exp(b.iloc[0])) ** b["shape"])

    band, logs = fit.survival([80], {"x": [0.0]}).iloc[0], fit.delta(log_tail)
    assert 1e-250 < band["estimate"] < 1e-90
    limits = ["estimate", "lower", "upper"]
    np.testing.assert_allclose(np.log(band[limits]), logs[limits], 1e-3)
    assert band["se"] == pytest.approx(band["estimate"] * logs["se"], rel=0.01, abs=0)
    tiny = fit.delta(lambda b: 1e-200 * log_tail(b))
    np.testing.assert_allclose(tiny * 1e200, logs, 1e-6)


def test_a_survival_curve_of_many_times_has_each_time_s_own_band():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=3000), "y": rng.exponential(size=3000)})
    fit, times = kl.fit(kl.Exponential, "y ~ x", data=data), np.linspace(0.1, 3, 150)
    curve, means = fit.survival(times, data[:40]), fit.predict(data[:40], level=0.95)
    for column in ("estimate", "lower", "upper"):
        expected = np.exp(-times[:, None] / means[column].to_numpy())
        np.testing.assert_allclose(curve[column].unstack(), expected, 1e-6)
    assert fit.survival(times, data[:0]).empty


def test_a_factor_of_one_level_has_no_marginal_effect():
    data = pd.DataFrame({"x": [1.0, 2, 4, 7, 8], "y": [1.0, 3, 2, 6, 9], "site": "a"})
    effects = kl.fit(kl.Normal, "y ~ x + C(site)", data=data).marginal_effects()
    assert effects["estimate"].to_dict() == {"x": pytest.approx(np.polyfit(data.x, data.y, 1)[0])}
    with pytest.raises(kl.KlicError, match="site does not vary"):
        kl.fit(kl.Normal, "y ~ x + C(site)", data=data).marginal_effects("site")


def test_the_band_of_a_lomax_at_its_exponential_limit_is_about_the_sample_mean():
    y = np.random.default_rng(0).gamma(3, size=90)
    band = kl.fit(kl.Lomax, y).predict(level=0.9).iloc[0]
    assert band["lower"] < band["estimate"] == pytest.approx(y.mean())


def test_a_t_with_too_few_degrees_of_freedom_has_no_mean_to_predict():
    fit = kl.fit(kl.StudentT, np.random.default_rng(0).standard_t(0.6, 300))
    with pytest.raises(kl.KlicError, match="has no mean"):
        fit.predict()
