"""Each class against our own fit of the same model, or against a likelihood written here."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize, special, stats
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.miscmodels.ordinal_model import OrderedModel

import klic_lab as kl
from tests.routes.foreign.samples import derivatives, refusal, sample

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
D = sample()
X, WIDE, Y = D[["const", "x"]], D[["const", "x", "z"]], D.y.to_numpy()
F, L = sm.families, sm.families.links
QUIET = {"disp": 0, "maxiter": 500}


class WrittenPoisson(GenericLikelihoodModel):
    def loglikeobs(self, params):
        eta = self.exog @ params
        return self.endog * eta - np.exp(eta) - special.gammaln(self.endog + 1)


def written(y, X, **options):
    start = sm.Poisson(y, X).fit(disp=0).params
    return WrittenPoisson(y, X).fit(np.asarray(start), **QUIET | options)


def glm(y, family, **options):
    return lambda X: sm.GLM(y, X, family, **options).fit()


def discrete(kind, y, **options):
    return lambda X: kind(y, X, **options).fit(**QUIET)


EXPOSED = {"exposure": D.t, "offset": D.z**2}
OFFSET = {"offset": np.log(D.t) + D.z**2}
SAME = {
    "OLS": (lambda X: sm.OLS(D.w, X).fit(cov_type="HC1"), kl.Normal, "w", {}),
    "Gaussian": (glm(D.w, F.Gaussian(L.Log())), kl.Normal, "w", {"link": "log"}),
    "Gamma": (glm(D.w, F.Gamma(L.Log())), kl.Gamma, "w", {}),
    "inverse Gaussian": (glm(D.w, F.InverseGaussian(L.Log())), kl.InverseGaussian, "w", {}),
    "GLM Poisson": (glm(D.y, F.Poisson(), **EXPOSED), kl.Poisson, "y", OFFSET),
    "frequencies": (glm(D.y, F.Poisson(), freq_weights=D.o), kl.Poisson, "y", {"weights": "o"}),
    "trials": (glm(np.c_[D.y, D.m - D.y], F.Binomial()), kl.Binomial, "y", {"trials": "m"}),
    "cloglog": (glm(D.b, F.Binomial(L.CLogLog())), kl.Bernoulli, "b", {"link": "cloglog"}),
    "alpha": (glm(D.y, F.NegativeBinomial(alpha=0.5)), kl.NegativeBinomial.fix(size=2), "y", {}),
    "Logit": (discrete(sm.Logit, D.b, offset=D.t), kl.Bernoulli, "b", {"offset": "t"}),
    "Probit": (discrete(sm.Probit, D.b), kl.Bernoulli, "b", {"link": "probit"}),
    "Poisson": (discrete(sm.Poisson, D.y, **EXPOSED), kl.Poisson, "y", OFFSET),
    "NB2": (discrete(sm.NegativeBinomial, D.y, **EXPOSED), kl.NegativeBinomial, "y", OFFSET),
    "NBP": (discrete(sm.NegativeBinomialP, D.y), kl.NegativeBinomial, "y", {}),
    "geometric": (
        discrete(sm.NegativeBinomial, D.y, loglike_method="geometric"),
        *(kl.Geometric0, "y", {}),
    ),
    "ZIP": (discrete(sm.ZeroInflatedPoisson, D.y, **EXPOSED), kl.ZeroInflatedPoisson, "y", OFFSET),
    "flows": (discrete(sm.Poisson, D.w), kl.Poisson, "w", {"quasi": True}),
    "shares": (discrete(sm.Logit, D.t - 1), kl.Bernoulli, "I(t - 1)", {"quasi": True}),
    "generic": (lambda X: written(D.y, X), kl.Poisson, "y", {}),
}


def figures(small, large):
    table = kl.compare([small, large])[["loglik", "k", "AIC", "BIC", "TIC"]]
    tests = [test(small, large) for test in (kl.lr_test, kl.wald_test, kl.vuong)]
    tests.append(kl.wald_test(large, "z"))
    return [*table.to_numpy().ravel(), *(v for t in tests for v in (t.statistic, t.pvalue))]


@pytest.mark.parametrize("case", SAME)
def test_a_model_fitted_both_ways_gives_the_same_figures(case):
    make, family, y, options = SAME[case]
    ours = [kl.fit(family, f"{y} ~ {terms}", data=D, **options) for terms in ("x", "x + z")]
    small, large = make(X), make(WIDE)
    for pair in (small, large), (ours[0], large), (small, ours[1]):
        assert_allclose(figures(*pair), figures(*ours), rtol=2e-6)


@pytest.mark.parametrize(
    ("covariance", "dependence"),
    [
        ({"cov_type": "cluster", "cov_kwds": {"groups": D.firm}}, {"cluster": "firm"}),
        (
            {"cov_type": "cluster", "cov_kwds": {"groups": D[["firm", "year"]].to_numpy()}},
            {"cluster": ["firm", "year"]},
        ),
        ({"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}, {"lags": 3}),
    ],
)
def test_its_dependence_is_honoured(covariance, dependence):
    ours = [kl.fit(kl.Poisson, f"y ~ {terms}", data=D, **dependence) for terms in ("x", "x + z")]
    theirs = sm.Poisson(D.y, X).fit(**QUIET, **covariance), written(D.y, WIDE, **covariance)
    assert_allclose(figures(*theirs), figures(*ours), rtol=2e-6)
    assert refusal("compared", kl.compare, [written(D.y, X), ours[0]]) == "different_data"


def eta(b):
    return b[0] + b[1] * D.x.to_numpy()


def negative_binomial(b, alpha, p=2, y=Y):
    size = np.exp(eta(b)) ** (2 - p) / alpha
    return stats.nbinom.pmf(y, size, size / (size + np.exp(eta(b))))


def generalised_poisson(b, alpha):
    rate, spread = np.exp(eta(b)) / (1 + alpha), alpha / (1 + alpha)
    return rate / (rate + spread * Y) * stats.poisson.pmf(Y, rate + spread * Y)


def poisson(b, y=Y):
    return stats.poisson.pmf(y, np.exp(eta(b)))


def inflated(share, mass):
    return share * (Y == 0) + (1 - share) * mass


def hurdle(zero, mass, mass_at_zero):
    return np.where(Y == 0, zero, (1 - zero) * mass / (1 - mass_at_zero))


def ordered(cdf, b):
    cuts = np.array([-np.inf, b[1], b[1] + np.exp(b[2]), np.inf])
    return cdf(cuts[D.o + 1] - b[0] * D.x.values) - cdf(cuts[D.o] - b[0] * D.x.values)


def binary(p):
    return np.where(D.b, p, 1 - p)


WRITTEN = {
    "NB1": (sm.NegativeBinomial(D.y, X, "nb1"), lambda b: negative_binomial(b, b[2], 1)),
    "NBP 1": (sm.NegativeBinomialP(D.y, X, p=1), lambda b: negative_binomial(b, b[2], 1)),
    "NBP": (sm.NegativeBinomialP(D.y, X, p=1.5), lambda b: negative_binomial(b, b[2], 1.5)),
    "GP": (sm.GeneralizedPoisson(D.y, X), lambda b: generalised_poisson(b, b[2])),
    "ZIP": (
        sm.ZeroInflatedPoisson(D.y, X, X),
        lambda b: inflated(special.expit(eta(b)), poisson(b[2:])),
    ),
    "ZIP probit": (
        sm.ZeroInflatedPoisson(D.y, X, X, inflation="probit", exposure=D.t),
        lambda b: inflated(special.ndtr(eta(b)), poisson([b[2] + np.log(D.t.values), b[3]])),
    ),
    "ZINB": (
        sm.ZeroInflatedNegativeBinomialP(D.y, X),
        lambda b: inflated(special.expit(b[0]), negative_binomial(b[1:], b[3])),
    ),
    "ZIGP": (
        sm.ZeroInflatedGeneralizedPoisson(D.y, X, p=1),
        lambda b: inflated(special.expit(b[0]), generalised_poisson(b[1:], b[3])),
    ),
    "hurdle": (
        HurdleCountModel(D.y, X),
        lambda b: hurdle(poisson(b, 0), poisson(b[2:]), poisson(b[2:], 0)),
    ),
    "hurdle NB": (
        HurdleCountModel(D.y, X, dist="negbin"),
        lambda b: hurdle(poisson(b, 0), *(negative_binomial(b[2:], b[4], y=y) for y in (Y, 0))),
    ),
    "MNLogit": (
        sm.MNLogit(D.o, X),
        lambda b: special.softmax([0 * Y, eta(b), eta(b[2:])], 0)[D.o, D.index],
    ),
    "ordered probit": (OrderedModel(D.o, D[["x"]]), lambda b: ordered(special.ndtr, b)),
    "ordered logit": (
        OrderedModel(D.o, D[["x"]], distr="logit"),
        lambda b: ordered(special.expit, b),
    ),
    "sqrt": (sm.GLM(D.y, X, F.Poisson(L.Sqrt())), lambda b: stats.poisson.pmf(Y, eta(b) ** 2)),
    "loglog": (
        sm.GLM(D.b, X, F.Binomial(L.LogLog())),
        lambda b: binary(stats.gumbel_r.cdf(eta(b))),
    ),
    "cauchit": (sm.GLM(D.b, X, F.Binomial(L.Cauchy())), lambda b: binary(stats.cauchy.cdf(eta(b)))),
    "reciprocal": (
        sm.GLM(D.w, X, F.Gamma()),
        lambda b: stats.gamma.pdf(D.w.values, b[2], scale=1 / eta(b) / b[2]),
    ),
    "inverse squared": (
        sm.GLM(D.w, X, F.InverseGaussian()),
        lambda b: stats.invgauss.pdf(D.w.values, eta(b) ** -0.5 / b[2], scale=b[2]),
    ),
}


@pytest.mark.parametrize("case", WRITTEN)
def test_a_model_that_we_lack_matches_its_likelihood_written_out(case):
    model, likelihood = WRITTEN[case]
    result = model.fit(**QUIET)
    start = np.ravel(result.params, order="F")
    start = start if result.scale == 1 else np.append(start, 1 / result.scale)
    peak = optimize.minimize(lambda b: -np.log(likelihood(b)).sum(), start, jac="3-point")
    scores, hessian = derivatives(lambda b: np.log(likelihood(b)), peak.x)
    row = kl.compare([result]).iloc[0]
    assert row["AIC"] == approx(2 * peak.fun + 2 * len(start), abs=1e-7)
    assert row["penalty"] == approx(np.linalg.solve(-hessian, scores.T @ scores).trace(), 1e-5)
    # Vuong's statistic needs each row's log-likelihood in its own place.
    y = "w" if result.scale != 1 else next(c for c in "ybo" if (D[c] == model.endog).all())
    rival = kl.fit(kl.LogNormal if y == "w" else kl.Geometric0, D[y])
    gaps = np.log(likelihood(peak.x)) - rival.logliks
    assert kl.vuong(result, rival).statistic == approx(gaps.mean() / gaps.std() * 240**0.5, 1e-5)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 999), st.sampled_from([1e-6, 1, 1e6]), st.sampled_from([0, 2000]))
def test_differences_do_not_depend_on_a_regressor_s_units_or_origin(seed, unit, origin):
    data = sample(80, seed)
    wide = data[["const", "x", "z"]].assign(z=(data.z + origin) * unit)
    ours = [kl.fit(kl.Poisson, data.y, columns) for columns in (wide[["const", "x"]], wide)]
    theirs = WrittenPoisson(data.y, wide).fit(ours[1].params.to_numpy(), "nm", 5000, disp=0)
    assert_allclose(figures(ours[0], theirs), figures(*ours), rtol=1e-4)


@pytest.mark.parametrize("spread", ["NB1", "NBP"])
def test_a_nesting_is_found_from_the_likelihoods_and_not_from_names(spread):
    counts = kl.fit(kl.Poisson, "y ~ x", data=D)
    spread, walled = (WRITTEN[case][0].fit(**QUIET) for case in (spread, "hurdle"))
    edge = kl.lr_test(counts, spread, errors="model")
    assert edge.pvalue == approx(stats.chi2.sf(2 * (spread.llf - counts.loglik), 1) / 2, 1e-5, 0)
    assert len(kl.lr_test(counts, walled).law.weights) == 2
    probit = OrderedModel(D.o, D[["x"]]).fit(**QUIET)
    logit = OrderedModel(D.o, D[["x", "z"]], distr="logit").fit(**QUIET)
    assert refusal("not nested", kl.lr_test, probit, logit) == "not_nested"
    assert kl.vuong(probit, logit).nested is None


def test_a_nesting_with_no_usual_limit_is_named():
    counts, mixed = sm.Poisson(D.y, X).fit(disp=0), WRITTEN["ZIP"][0].fit(**QUIET)
    assert refusal("no effect", kl.lr_test, counts, mixed) == "irregular"
    assert refusal("sampled", kl.lr_test, counts, mixed, reps=99) == "invalid_input"
    assert refusal("Use lr_test", kl.score_test, counts, mixed) == "invalid_input"
    two_edges = WRITTEN["ZINB"][0].fit(**QUIET)
    assert refusal("several boundaries", kl.lr_test, counts, two_edges) == "irregular"
    test = kl.vuong(counts, mixed)
    assert "no usual limit" in repr(test) and test.classical_pvalue is None


def test_a_fit_on_a_boundary_keeps_its_aic_and_loses_its_tic():
    y = np.random.default_rng(0).binomial(4, 0.5, len(D))
    result = sm.ZeroInflatedPoisson(y, X, X).fit(**QUIET)
    row = kl.compare([result]).iloc[0]
    assert row["AIC"] == approx(-2 * result.llf + 8)
    assert np.isnan(row["TIC"]) and "boundary" in row["note"]


def test_terms_and_categories_are_known_by_name():
    data = D.assign(kind=pd.Categorical.from_codes(D.o, ["none", "few", "many"], ordered=True))
    small, large = (smf.mnlogit(f"o ~ {terms}", data).fit(**QUIET) for terms in ("x", "x + C(g)"))
    R = np.eye(8)[[1, 2, 5, 6]]
    expected = float(large.wald_test(R, scalar=True).statistic)
    for null in small, "g", "C(g)":
        assert kl.wald_test(null, large, errors="model").statistic == approx(expected, 1e-5)
    assert refusal("Fit the smaller", kl.lr_test, large, "g") == "invalid_input"
    by_text = sm.MNLogit(data.kind.astype(str), X).fit(**QUIET)
    by_order = OrderedModel.from_formula("kind ~ x", data).fit(**QUIET)
    assert_allclose(kl.compare([by_text, by_order])["loglik"], [small.llf, by_order.llf])


def test_one_step_losses_are_near_those_of_refits_and_say_so():
    ours, theirs = kl.fit(kl.Poisson, "y ~ x", data=D), written(D.y, X)
    for folds in None, 10:
        exact, stepped = (kl.cross_validate(fit, folds) for fit in (ours, theirs))
        assert stepped.optimism == approx(exact.optimism, 0.01)
    assert "Newton step" in repr(stepped) and "Newton step" not in repr(exact)
    assert "Newton step" in kl.compare([theirs], "CV")["note"].iloc[0]
    rivals = [smf.poisson("y ~ z", D).fit(disp=0), kl.fit(kl.Poisson, "y ~ x + z", data=D)]
    exact, stepped = (kl.confidence_set([fit, *rivals]) for fit in (ours, theirs))
    assert_allclose(stepped.pvalues, exact.pvalues, atol=0.01)
    assert "Newton step" in repr(stepped) and "Newton step" not in repr(exact)


def test_a_category_of_one_row_is_seen_through_differences():
    columns = X.assign(lone=1.0 * (D.index == D.y.idxmax()))
    theirs = written(D.y, columns)
    assert "misses" in kl.compare([theirs, written(D.y, X)])["note"].iloc[0]
    assert refusal("single row", kl.wald_test, theirs, "lone") == "too_few_rows"
    assert refusal("no estimate", kl.confidence_set, [theirs, written(D.y, X)]) == "not_unique"


def test_rows_that_statsmodels_dropped_are_noticed():
    data = D.assign(x=D.x.mask(D.index == 3), z=D.z.mask(D.index == 4))
    first, second, whole = (smf.ols(f"w ~ {term}", data).fit() for term in "xzt")
    for other in second, whole:
        assert refusal("compared", kl.vuong, first, other) == "different_data"
    assert kl.compare([first, kl.fit(kl.Normal, "w ~ x", data=data.drop(3))])["AIC"].std() < 1e-9
    pair = smf.ols("y ~ x", D).fit(), WRITTEN["GP"][0].fit(**QUIET)
    assert refusal("densities", kl.compare, pair) == "different_data"


@pytest.mark.parametrize("case", ["NB1", "NBP"])
def test_a_table_shows_its_estimates_on_their_own_scale(case):
    model, likelihood = WRITTEN[case]
    result = model.fit(**QUIET)
    _, hessian = derivatives(lambda b: np.log(likelihood(b)), np.asarray(result.params))
    table = kl.table({case: result}, errors="model")
    assert_allclose(table.params[case], result.params, 1e-4)
    assert_allclose(table.se[case], np.linalg.inv(-hessian).diagonal() ** 0.5, 1e-3)


@pytest.mark.filterwarnings("ignore")
def test_an_nb1_fit_to_counts_with_too_little_spread_is_the_poisson():
    y = np.random.default_rng(0).binomial(6, 0.5, len(X))
    result, poisson = sm.NegativeBinomial(y, X, "nb1").fit(**QUIET), sm.Poisson(y, X).fit(**QUIET)
    assert kl.compare([result])["AIC"].iloc[0] == approx(poisson.aic + 2, abs=1e-5)
    assert kl.lr_test(poisson, result).pvalue == 1


def test_a_hurdle_with_a_dispersion_in_each_part_holds_the_negative_binomial():
    rng = np.random.default_rng(0)
    columns = np.c_[np.ones(1500), rng.normal(size=1500)]
    y = rng.negative_binomial(0.7, 0.7 / (0.7 + np.exp(columns @ [0.5, 1.5])))
    result = HurdleCountModel(y, columns, dist="negbin", zerodist="negbin").fit(**QUIET)
    assert_allclose(kl.table([result], errors="model").se.iloc[:, 0], result.bse, 5e-3)
    assert len(kl.lr_test(kl.fit(kl.NegativeBinomial, y, columns), result).law.weights) == 3


def test_too_many_hessians_give_way_to_their_total(monkeypatch):
    monkeypatch.setattr("klic_lab.routes.foreign.differences._MOST_NUMBERS", 10)
    theirs, ours = written(D.y, WIDE), kl.fit(kl.Poisson, D.y, WIDE)
    assert kl.compare([theirs])["TIC"].iloc[0] == approx(ours.tic, abs=1e-5)
    assert "only the total" in repr(kl.wald_test(theirs, "z"))


def test_a_pickled_result_is_read_alike():
    result = WRITTEN["NB1"][0].fit(**QUIET)
    assert kl.compare([pickle.loads(pickle.dumps(result))]).equals(kl.compare([result]))


class Penalised(WrittenPoisson):
    def loglike(self, params):
        return super().loglike(params) - params @ params


class OwnPoisson(sm.Poisson):
    pass


def emptied():
    result = sm.OLS(D.w, X).fit()
    result.remove_data()
    return result


REFUSED = {
    "WLS": lambda: sm.WLS(D.w, X, D.t).fit(),
    "RLM": lambda: sm.RLM(D.w, X).fit(),
    "GEE": lambda: sm.GEE(D.w, X, D.firm).fit(),
    "QuantReg": lambda: sm.QuantReg(D.w, X).fit(),
    "OwnPoisson": lambda: OwnPoisson(D.y, X).fit(disp=0),
    r"\.fit\(\) returns": lambda: sm.OLS(D.w, X),
    "Tweedie": lambda: sm.GLM(D.w, X, F.Tweedie(var_power=1.5)).fit(),
    "link Power": lambda: sm.GLM(D.w, X, F.Gamma(L.Power(0.3), check_link=False)).fit(),
    "var_weights": lambda: sm.GLM(D.w, X, var_weights=D.t).fit(),
    "scale='x2'": lambda: sm.GLM(D.y, X, F.Poisson()).fit(scale="X2"),
    "scale=2.0": lambda: sm.GLM(D.w, X).fit(scale=2),
    "OLS: A penalised": lambda: sm.OLS(D.w, X).fit_regularized(alpha=0.1),
    "GLM: A penalised": lambda: sm.GLM(D.w, X).fit_regularized(alpha=0.1, refit=True),
    "Logit: A penalised": lambda: sm.Logit(D.b, X).fit_regularized(alpha=1, disp=0),
    "fit_constrained": lambda: sm.GLM(D.y, X, F.Poisson()).fit_constrained("x = 0.4"),
    "Logit: fit_constrained": lambda: sm.Logit(D.b, X).fit_constrained("x = 0.4", disp=0),
    "Poisson: fit_constrained": lambda: sm.Poisson(D.y, X).fit_constrained("x = 0.4", disp=0),
    "remove_data": emptied,
    "hac-groupsum": lambda: sm.OLS(D.w, X).fit(
        cov_type="hac-groupsum", cov_kwds={"time": D.year.values, "maxlags": 1}
    ),
    "Bartlett": lambda: sm.OLS(D.w, X).fit(
        cov_type="HAC", cov_kwds={"maxlags": 1, "kernel": "uniform"}
    ),
    "Poisson: The fit has not converged": lambda: sm.Poisson(D.y, X).fit(disp=0, maxiter=1),
    "GLM: The fit has not converged": lambda: sm.GLM(D.y, X, F.Poisson()).fit(maxiter=1),
    "Model: The fit has not converged": lambda: HurdleCountModel(D.y, X).fit(disp=0, maxiter=1),
    "not at the maximum": lambda: sm.Logit(D.b, X).fit(method="bfgs", gtol=0.1, disp=0),
    "not at a smooth maximum": lambda: sm.MNLogit(D.o, X).fit(method="bfgs", gtol=0.1, disp=0),
    "not the sum": lambda: Penalised(D.y, X).fit(**QUIET),
    "no count": lambda: sm.GeneralizedPoisson(D.y + 0.5, X).fit(**QUIET),
    "collinear": lambda: sm.MNLogit(D.o, X.assign(c=2 * D.x)).fit(method="bfgs", **QUIET),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_has_not_been_checked_is_refused_by_name(words):
    result = REFUSED[words]()
    refusal(words, kl.compare, [result])
    refusal(words, kl.wald_test, result, "x")


def test_statsmodels_is_not_imported():
    code = (
        "import sys, klic_lab as kl; y = [1, 2, 4, 9, 3];"
        "fits = [kl.fit(f, y) for f in (kl.Gamma, kl.LogNormal)];"
        "kl.compare(fits); kl.vuong(*fits); sys.exit('statsmodels' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
