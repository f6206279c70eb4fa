"""What a Fit offers beyond its estimates, each against a calculation of its own."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import sympy as sp
from numpy.testing import assert_allclose
from scipy import special, stats

import klic_lab as kl
from tests.references import reference_fit

STRIKES, ENGEL, QUINE = kl.datasets.strikes(), kl.datasets.engel(), kl.datasets.quine()


def test_scores_and_information_of_a_gamma():
    y = STRIKES.duration.to_numpy()
    fit = kl.fit(kl.Gamma, y)
    shape, scale = fit.params
    scores = np.c_[np.log(y / scale) - special.psi(shape), (y / scale - shape) / scale]
    I = np.array([[special.polygamma(1, shape), 1 / scale], [1 / scale, shape / scale**2]])
    J = scores.T @ scores / len(y)
    assert_allclose(fit.logliks, stats.gamma.logpdf(y, shape, scale=scale))
    assert_allclose(fit.scores, scores)
    assert_allclose([fit.I, fit.J], [I, J])
    assert_allclose(fit.sandwich, np.linalg.solve(I, np.linalg.solve(I, J).T))
    assert_allclose(fit.eigenvalues, sorted(np.linalg.eigvals(np.linalg.solve(I, J)))[::-1])
    assert_allclose(
        fit.conf_int(0.9, "sandwich")["upper"], fit.params + stats.norm.ppf(0.95) * fit.se
    )


def test_offset_and_predictions_match_statsmodels():
    data = QUINE.assign(weeks=np.arange(len(QUINE)) % 9 + 30)
    fit = kl.fit(kl.Poisson, "days ~ eth + age", data=data, offset="log(weeks)")
    model = sm.GLM.from_formula(
        "days ~ eth + age", data, offset=np.log(data.weeks), family=sm.families.Poisson()
    )
    peer, new = model.fit(cov_type="HC0", tol=1e-12), data.iloc[[140, 3]]
    expected = peer.get_prediction(new, offset=np.log(new.weeks))
    table = fit.predict(new.drop(columns="days"), level=0.95, errors="sandwich")
    assert list(table.index) == [140, 3]
    assert_allclose(table[["estimate", "se"]].T, [expected.predicted_mean, expected.se_mean], 1e-6)
    assert_allclose(table[["lower", "upper"]], expected.conf_int(), 1e-6)
    assert_allclose(fit.logpdf(new), stats.poisson.logpmf(new.days, expected.predicted_mean))


def test_new_rows_use_the_fitted_centring_and_categories():
    fit = kl.fit(kl.Gamma, "foodexp ~ scale(income) + I(income > 900)", data=ENGEL)
    assert_allclose(fit.predict(ENGEL[:2]), fit.predict()[:2])
    assert_allclose(fit.predict({"income": ENGEL.income[0]}), fit.predict()[:1])
    with pytest.raises(kl.KlicError, match="F9"):
        reference_fit("quine_poisson_eth_age").predict({"eth": "A", "age": "F9"})


def test_new_rows_of_a_matrix_are_matched_by_name():
    X = ENGEL[["income"]].assign(one=1.0)
    fit = kl.fit(kl.Normal, ENGEL.foodexp, X)
    line = np.polyval(np.polyfit(ENGEL.income, ENGEL.foodexp, 1), ENGEL.income[:3])
    assert_allclose(
        [fit.predict(X[:3][["one", "income"]]), fit.predict(X[:3].to_numpy())], [line] * 2
    )
    expected = stats.norm.logpdf([1, 2, 3], line, fit.params["sd"])
    assert_allclose(fit.logpdf([1, 2, 3], X[:3]), expected)
    with pytest.raises(kl.KlicError, match="columns"):
        fit.predict(X.rename(columns={"income": "wealth"}))


def test_an_offset_given_as_an_array_is_needed_again():
    fit = kl.fit(kl.Poisson, "days ~ eth", data=QUINE, offset=np.ones(len(QUINE)))
    with pytest.raises(kl.KlicError, match="need offset="):
        fit.predict(QUINE)
    assert_allclose(fit.predict(QUINE, offset=1), QUINE.groupby("eth").days.transform("mean"))


def test_means_and_quantiles_are_the_distribution_s_own():
    fit = reference_fit("gehan_weibull")
    intercept, effect, shape = fit.params
    law = stats.weibull_min(shape, scale=np.exp([intercept, intercept + effect]))
    new = pd.DataFrame({"treated": [0, 1], "weeks": [5, 5]})
    assert_allclose([fit.predict(new), fit.predict(new, 0.5)], [law.mean(), law.median()])
    assert_allclose(fit.logpdf(new), law.logpdf(5))
    assert_allclose(fit.logpdf(new.assign(event=0)), law.logsf(5))
    beetles = kl.datasets.beetles()
    binomial = reference_fit("beetles_logit")
    assert binomial.predict().sum() == pytest.approx(beetles.killed.sum())
    assert_allclose(
        binomial.predict({"logdose": beetles.logdose}, "p"), binomial.predict() / beetles.exposed
    )
    inflated = reference_fit("nitrofen_brood2_zip")
    assert inflated.predict()[0] == pytest.approx(kl.datasets.nitrofen().brood2.mean())


def test_new_values_outside_the_support_have_no_density():
    fit = kl.fit(kl.Gamma, STRIKES.duration)
    expected = stats.gamma.logpdf([-1, 3], fit.params["shape"], scale=fit.params["scale"])
    assert_allclose(fit.logpdf([-1, 3]), expected)
    assert_allclose(kl.fit(kl.Poisson, [0, 0, 0]).logpdf([0, 1, 0.5]), [0, -np.inf, -np.inf])
    assert_allclose(kl.fit(kl.Uniform, [1, 2, 5]).logpdf([1, 5, 5.1]), [-np.log(4)] * 2 + [-np.inf])


def test_delta_method():
    fit = kl.fit(kl.Gamma, STRIKES.duration)
    mean = [STRIKES.duration.mean(), STRIKES.duration.std(ddof=0) / np.sqrt(62)]
    assert_allclose(
        fit.delta(sp.Symbol("shape") * sp.Symbol("scale"), errors="sandwich")[["estimate", "se"]],
        mean,
    )
    both = fit.delta(
        lambda p: {"mean": p["shape"] * p["scale"], "shape": p["shape"]}, errors="sandwich"
    )
    assert_allclose(both["se"], [mean[1], fit.se["shape"]])
    with pytest.raises(kl.KlicError, match="Did you mean 'shape'"):
        fit.delta(lambda p: p["shap"])


def test_a_boundary_fit_is_its_limiting_model():
    y = [4, 5, 3, 4, 5, 4, 6, 3]
    fit = kl.fit(kl.NegativeBinomial, y)
    assert fit.distribution.family is kl.Poisson
    assert fit.se["mean"] == pytest.approx(np.std(y) / np.sqrt(8))
    assert np.isnan(fit.se["size"]) and "size = inf" in repr(fit)
    assert_allclose(fit.logpdf([0, 7]), stats.poisson.logpmf([0, 7], np.mean(y)))


def test_cluster_jackknife_of_a_line_matches_refits():
    data = ENGEL.assign(town=np.arange(len(ENGEL)) % 12)
    fit = kl.fit(kl.Normal, "foodexp ~ income", data=data, cluster="town")
    lines = [
        np.polyfit(*data[data.town != t][["income", "foodexp"]].T.values, 1) for t in range(12)
    ]
    moves = np.array(lines)[:, ::-1] - fit.params.to_numpy()[:2]
    assert_allclose(fit.standard_errors("jackknife").iloc[:2], np.sqrt((moves**2).sum(0)))


@pytest.mark.parametrize("errors", ["sandwich", "model", "HC1", "jackknife"])
@pytest.mark.parametrize("cluster", [None, "pair"])
def test_weights_are_repeated_rows(errors, cluster):
    data = kl.datasets.gehan().assign(count=np.arange(42) % 4)
    options = {"event": "event", "cluster": cluster}
    weighted = kl.fit(kl.Weibull, "weeks ~ treated", data=data, weights="count", **options)
    long = kl.fit(
        kl.Weibull, "weeks ~ treated", data=data.loc[data.index.repeat(data["count"])], **options
    )
    assert_allclose(weighted.summary(errors=errors), long.summary(errors=errors), 1e-6)
    assert_allclose([weighted.bic, weighted.tic], [long.bic, long.tic])


def test_a_regressor_left_over_in_the_family():
    beta, x = sp.symbols("beta income")
    fit = kl.fit(kl.Normal.reparametrize([beta], mean=beta * x), "foodexp", data=ENGEL)
    slope = ENGEL.income @ ENGEL.foodexp / (ENGEL.income @ ENGEL.income)
    assert_allclose(fit.predict({"income": [1, 1000]}), [slope, 1000 * slope])


@pytest.mark.parametrize("family", [kl.Laplace, kl.Uniform])
@pytest.mark.parametrize("quantity", ["se", "se_model", "tic", "I", "sandwich"])
def test_no_hessian_means_no_number(family, quantity):
    fit = kl.fit(family, kl.datasets.newcomb())
    with pytest.raises(kl.KlicError) as raised:
        getattr(fit, quantity)
    assert raised.value.cause == "irregular"
    assert "TIC does not exist" in repr(fit)


def test_laplace_and_uniform_estimates():
    y = kl.datasets.newcomb().deviation
    laplace, uniform = kl.fit(kl.Laplace, y), kl.fit(kl.Uniform, y)
    assert_allclose(laplace.params, [27, (y - 27).abs().mean()])
    assert laplace.loglik == pytest.approx(-221.854089139121)
    assert list(uniform.params) == [-44, 40]
    assert uniform.loglik == pytest.approx(-66 * np.log(84), rel=1e-10)


def test_aicc_needs_spare_rows():
    fit = kl.fit(kl.Normal, [1, 2, 4])
    with pytest.raises(kl.KlicError, match="n > k"):
        _ = fit.aicc
    assert "AICc does not exist" in repr(fit)


def test_names_stay_text_in_a_page():
    data = pd.DataFrame({"y": [1, 2, 4, 3], "g": ["<b>", "<script>"] * 2})
    assert "<script>" not in kl.fit(kl.Poisson, "y ~ g", data=data)._repr_html_()


def test_a_fit_survives_pickling():
    fit = reference_fit("engel_gamma")
    shown = repr(fit)
    copy = pickle.loads(pickle.dumps(fit))
    assert repr(copy) == shown
    assert_allclose(copy.predict(ENGEL[:2]), fit.predict()[:2])


def test_a_binomial_fit_says_what_it_counts():
    assert "n counts rows, not trials" in repr(reference_fit("beetles_logit"))


@pytest.mark.parametrize("family", [kl.Normal, kl.LogNormal])
def test_an_outlier_does_not_inflate_the_jackknife_of_a_mean(family):
    values = kl.datasets.newcomb().deviation.to_numpy()
    fit = kl.fit(family, values if family is kl.Normal else np.exp(values))
    moves = (values - values.mean()) / (len(values) - 1)
    assert fit.standard_errors("jackknife").iloc[0] == pytest.approx(np.linalg.norm(moves))


def test_a_sample_has_the_jackknife_of_its_regression_on_a_constant():
    data = kl.datasets.newcomb()
    sample, line = kl.fit(kl.StudentT, data), kl.fit(kl.StudentT, "deviation ~ 1", data=data)
    expected = line.standard_errors("jackknife")[["df", "Intercept", "scale"]]
    assert_allclose(sample.standard_errors("jackknife"), expected, 1e-6)


def test_a_large_logit_has_the_errors_of_statsmodels():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60_000, 20))
    y = rng.random(len(X)) < special.expit(X[:, 0] - X[:, 1])
    fit, peer = kl.fit(kl.Bernoulli, y, X), sm.Logit(y, X).fit(disp=0, cov_type="HC0")
    assert_allclose([fit.params, fit.se], [peer.params, peer.bse], rtol=2e-7)
    assert fit.loglik == pytest.approx(peer.llf, abs=1e-7)


def test_a_peak_too_steep_to_resolve_is_not_called_a_ridge():
    x = np.linspace(-2, 2, 12)
    y = np.r_[np.exp(x[:-1] / 2) + np.cos(7 * x[:-1]), 1e14]
    with pytest.raises(kl.KlicError, match="climbs so steeply to row 11"):
        kl.fit(kl.Normal, "y ~ x", data={"x": x, "y": y}, link="log")


def test_the_bootstrap_is_not_advised_for_clusters_that_it_refuses():
    rows = np.arange(12)
    fit = kl.fit(kl.Laplace, np.cos(rows), cluster=[rows % 3, rows // 3])
    with pytest.raises(kl.KlicError, match="with one-way clusters"):
        fit.standard_errors()
