"""Each replicate of a batch is what `fit`, or a closed form, gives for that sample alone."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import klic_lab as kl
from tests.references import label

pytestmark = pytest.mark.filterwarnings("error")
x, z, b = sp.symbols("x z b", real=True)
STANDARD = kl.Normal(mean=0, sd=1)
CUBIC = kl.Normal(mean=x**3, sd=1).given({x: STANDARD})
LOGIT = 1 / (1 + sp.exp(-2 * x))


def assert_matches_fit(study, **arguments):
    formula = arguments.pop("formula", None)
    status, params, loglik = study.status, study.params, study.loglik
    for i in range(study.reps):
        data = study.sample(i)
        try:
            if isinstance(data, pd.DataFrame):
                fit = kl.fit(study.family, formula or "y", data=data, **arguments)
            else:
                fit = kl.fit(study.family, data, **arguments)
        except kl.KlicError as error:
            assert status[i] == error.cause, i
            assert params.loc[i].isna().all() and np.isnan(loglik[i])
            continue
        assert status[i] == fit.status, i
        assert list(params) == list(fit.params.index)
        assert loglik[i] == pytest.approx(fit.loglik, abs=1e-7)
        if fit.status == "converged" and study.family.smooth and study.family.regular:
            np.testing.assert_allclose(params.loc[i], fit.params, 1e-5, 1e-7)
            np.testing.assert_allclose(study.se.loc[i], fit.se, 1e-4, 1e-7)
            np.testing.assert_allclose(study.se_model.loc[i], fit.se_model, 1e-4)
            try:
                tic = fit.tic
            except kl.KlicError:
                tic = np.nan
            assert study.tic[i] == pytest.approx(tic, abs=1e-4, nan_ok=True)


def test_tic_is_withheld_just_where_fit_refuses_it():
    x = sp.Symbol("x", real=True)
    truth, formula = kl.Normal(x, 1).given({x: kl.Normal(0, 1)}), "y ~ poly(x, 4)"
    study = kl.simulate(kl.Normal, truth, 12, 25, 1, formula=formula)
    assert study.se.notna().all(axis=None) and 0 < study.tic.isna().sum() < study.reps
    for i, simulated in study.tic.items():
        fit = kl.fit(kl.Normal, formula, data=study.sample(i))
        if np.isnan(simulated):
            with pytest.raises(kl.KlicError, match="penalty misses"):
                _ = fit.tic
        else:
            assert simulated == pytest.approx(fit.tic)


@pytest.mark.parametrize(
    ("family", "truth", "n", "causes"),
    [
        (kl.Weibull, stats.lognorm(1), 30, set()),
        (kl.Gamma, kl.Normal(mean=2, sd=1), 20, {"support"}),
        (kl.Normal, kl.Poisson(mean=0.3), 4, {"constant"}),
        (kl.Poisson, kl.Poisson(mean=0.2), 5, {"boundary"}),
        (kl.Poisson, kl.Exponential(scale=1), 5, {"non_integer"}),
        (kl.Geometric, kl.Poisson(mean=3), 8, {"support"}),
        (kl.NegativeBinomial, stats.poisson(3), 20, {"boundary"}),
        (kl.ZeroInflatedPoisson, stats.poisson(2), 20, {"boundary"}),
        (kl.StudentT, stats.t(5), 40, {"boundary"}),
        (kl.Cauchy, kl.mixture([STANDARD, kl.Normal(mean=9, sd=1)]), 11, set()),
        (kl.Laplace, STANDARD, 11, set()),
        (kl.Uniform, kl.Beta(a=2, b=2), 10, set()),
        (kl.Lomax, kl.Exponential(scale=2), 25, {"boundary"}),
        (
            kl.LogNormal,
            kl.mixture([kl.Gamma(2, 1), kl.LogNormal(800, 1)], [0.9, 0.1]),
            6,
            {"non_finite"},
        ),
    ],
    ids=label,
)
def test_samples_match_single_fits(family, truth, n, causes):
    study = kl.simulate(family, truth, n=n, reps=16, seed=1)
    assert set(study.status) - {"converged"} == causes
    assert study.failures.sum() == study.params.isna().all(axis=1).sum()
    assert_matches_fit(study)


@pytest.mark.parametrize(
    ("family", "truth", "arguments", "causes"),
    [
        (kl.Normal, CUBIC, {"formula": "y ~ x + I(x**2)"}, set()),
        (kl.Normal.fix(sd=1).reparametrize([b], mean=b * x), CUBIC, {}, set()),
        (
            kl.Bernoulli,
            kl.Bernoulli(LOGIT).given({x: STANDARD}),
            {"formula": "y ~ x"},
            {"separation"},
        ),
        (
            kl.Bernoulli,
            kl.Bernoulli(LOGIT).given({x: STANDARD}, fixed=True),
            {"formula": "y ~ x", "link": "probit"},
            {"separation"},
        ),
        (
            kl.Gamma,
            kl.LogNormal(x + z, 0.5).given({x: STANDARD, z: kl.Bernoulli(0.15)}),
            {"formula": "y ~ x + z"},
            {"collinear"},
        ),
        (
            kl.Normal,
            kl.Normal(x / 50, 1).given({x: kl.Uniform(1990, 2020)}),
            {"formula": "y ~ x + I(x**2)"},
            set(),
        ),
        (
            kl.Normal,
            kl.Poisson(sp.exp(x)).given({x: kl.Bernoulli(0.5)}, fixed=True),
            {"formula": "y ~ C(x)"},
            set(),
        ),
        (
            kl.Poisson,
            kl.Poisson(z * sp.exp(x)).given({x: STANDARD, z: kl.Uniform(2, 9)}),
            {"formula": "y ~ x", "offset": "log(z)"},
            set(),
        ),
        (kl.Normal, kl.LogNormal(x, 1).given({x: STANDARD}), {"formula": "log(y) ~ x"}, set()),
        (
            kl.Normal.fix(mean=0),
            kl.Normal(0, sp.exp(x)).given({x: STANDARD}),
            {"formula": "y ~ x", "on": "sd"},
            set(),
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_regressions_match_single_fits(family, truth, arguments, causes):
    study = kl.simulate(family, truth, n=10, reps=12, seed=2, **arguments)
    assert set(study.failures.index) == causes
    assert_matches_fit(study, **arguments)


def test_a_response_that_the_regressors_fit_exactly_is_a_failure():
    truth = kl.Bernoulli((1 + 8 * x) / 10).given({x: kl.Bernoulli(0.5)})
    study = kl.simulate(kl.Normal, truth, n=6, reps=22, seed=1, formula="y ~ x")
    assert study.failures["unbounded"] > 0
    assert_matches_fit(study, formula="y ~ x")


def test_binomial_trials_come_from_the_truth_or_a_regressor():
    truth = kl.Binomial(trials=z + 1, p=LOGIT).given({x: STANDARD, z: kl.Poisson(6)})
    study = kl.simulate(kl.Binomial, truth, n=30, reps=5, seed=1, formula="y ~ x")
    assert_matches_fit(study, formula="y ~ x", trials="z + 1")
    study = kl.simulate(kl.Binomial, stats.betabinom(9, 2, 3), n=30, reps=5, seed=1, trials=9)
    assert study.params["p"].tolist() == pytest.approx(
        [study.sample(i).mean() / 9 for i in range(5)]
    )
    assert study.target["p"] == pytest.approx(0.4)


def test_errors_of_every_kind_match_statsmodels():
    study = kl.simulate(kl.Normal, CUBIC, n=25, reps=4, seed=3, formula="y ~ x")
    for i in range(4):
        peer = smf.ols("y ~ x", study.sample(i)).fit()
        for errors, theirs in {"sandwich": "HC0", "HC1": "HC1", "jackknife": "HC3"}.items():
            ours = study.standard_errors(errors).loc[i, ["Intercept", "x"]]
            np.testing.assert_allclose(ours, getattr(peer, f"{theirs}_se"), 1e-7)
        assert study.aic[i] == pytest.approx(peer.aic + 2)
        assert study.bic[i] == pytest.approx(peer.bic + np.log(25))
        assert study.aicc[i] == pytest.approx(peer.aic + 2 + 24 / 21)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(2, 900), st.integers(1, 1300), st.floats(-20, 20), st.integers(0, 2**32))
def test_the_exponential_has_its_closed_forms_in_any_chunk(n, reps, power, seed):
    scale = 10.0**power
    study = kl.simulate(kl.Exponential, kl.Gamma(shape=2, scale=scale), n=n, reps=reps, seed=seed)
    y, last = study.sample(reps - 1), reps - 1
    ratio = y.mean() / (2 * scale)
    assert len(study.params) == reps and study.params["scale"].is_unique
    assert study.params["scale"][last] == pytest.approx(y.mean(), rel=1e-9, abs=0)
    assert study.se["scale"][last] == pytest.approx(y.std() / np.sqrt(n), rel=1e-7, abs=0)
    assert study.lr[last] == pytest.approx(2 * n * (ratio - 1 - np.log(ratio)), abs=1e-6)
    assert study.loss[last] == pytest.approx(np.log(y.mean()) + 1 / ratio, abs=1e-7)


def test_a_fixed_design_repeats_and_a_random_one_does_not():
    arguments = {"n": 8, "reps": 2, "seed": 1, "formula": "y ~ x"}
    fixed, random = (kl.simulate(kl.Normal, CUBIC, fixed=f, **arguments) for f in (True, False))
    for i in range(2):
        np.testing.assert_allclose(fixed.sample(i)["x"], stats.norm.ppf((np.arange(8) + 0.5) / 8))
    assert not np.isin(random.sample(0)["x"], random.sample(1)["x"]).any()


def test_changing_a_table_leaves_the_study_alone():
    study = kl.simulate(kl.Normal, STANDARD, n=5, reps=3, seed=1)
    before, table = study.params.to_numpy().copy(), study.params
    table.iloc[:] = 0
    np.testing.assert_array_equal(study.params, before)


@pytest.mark.parametrize(
    ("family", "truth", "arguments", "cause", "words"),
    [
        (STANDARD, kl.Normal, {}, "invalid_input", "comes first"),
        (kl.Normal, kl.Normal(x, 1), {}, "invalid_input", "number for x"),
        (kl.Normal, STANDARD, {"n": 1}, "too_few_rows", "2 parameters"),
        (kl.Normal, STANDARD, {"n": None}, "invalid_input", "n must be"),
        (kl.Normal, STANDARD, {"reps": 2.5}, "invalid_input", "reps must be"),
        (kl.Normal, STANDARD, {"n": 10**12}, "too_large", "limits"),
        (kl.Normal, STANDARD, {"n": 10**6, "reps": 10**8}, "too_large", "n × reps"),
        (kl.Normal, STANDARD, {"fixed": True}, "invalid_input", "given"),
        (kl.Normal, STANDARD, {"link": "log"}, "invalid_input", "formula"),
        (kl.Normal, STANDARD, {"trials": 3}, "invalid_input", "Binomial"),
        (kl.Binomial, kl.Poisson(1), {}, "invalid_input", "how many trials"),
        (kl.Normal, CUBIC, {"formula": "y ~ xx"}, "invalid_input", "Did you mean 'x'"),
        (kl.Normal, CUBIC, {"formula": "x"}, "invalid_input", "y ~ x"),
        (kl.Normal, CUBIC, {"formula": "y ~ x + I(2*x)"}, "collinear", "Drop it"),
        (kl.Normal.reparametrize([b], mean=b * z), CUBIC, {}, "invalid_input", "value for z"),
        ([], STANDARD, {}, "invalid_input", "no models"),
        ([kl.Normal], CUBIC, {"formula": ["y ~ x"]}, "invalid_input", "pairs"),
        (kl.Normal, STANDARD, {"target": {"mu": 0}}, "invalid_input", "Unknown parameter"),
        (kl.Normal, STANDARD, {"statistic": "aic"}, "invalid_input", "function"),
        (kl.Normal, kl.Normal(x, 1), {"design": {"x": [1, 2]}}, "invalid_input", "2 rows"),
    ],
)
def test_bad_arguments_are_named(family, truth, arguments, cause, words):
    with pytest.raises(kl.KlicError, match=words) as caught:
        kl.simulate(family, truth, **{"n": 10, "reps": 3} | arguments)
    assert caught.value.cause == cause
