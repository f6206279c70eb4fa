"""Several models on the same draws, and statistics of their fits."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import stats

import klic_lab as kl

pytestmark = pytest.mark.filterwarnings("error")
x = sp.Symbol("x", real=True)
NESTED, WAITS = [kl.Exponential, kl.Weibull], kl.Exponential(scale=1)
COUNTS = kl.NegativeBinomial(sp.exp(1 + x / 2), 3).given({x: kl.Normal(mean=0, sd=1)})


def test_the_draws_do_not_depend_on_the_models():
    both = kl.simulate(NESTED, WAITS, n=20, reps=600, seed=5)
    alone = kl.simulate(kl.Weibull, WAITS, n=20, reps=600, seed=5)
    pd.testing.assert_frame_equal(both["Weibull"].params, alone.params, check_exact=True)
    assert both[1] is both["Weibull"] is list(both)[1]
    other = kl.simulate(kl.Weibull, WAITS, n=20, reps=600, seed=6)
    assert not np.isin(other.params, alone.params).any()
    with pytest.raises(kl.KlicError, match="Did you mean 'Weibull'"):
        both["weibul"]


@pytest.mark.parametrize(
    ("family", "formula", "names"),
    [
        (kl.Poisson, ["y ~ 1", "y ~ x"], ["y ~ 1", "y ~ x"]),
        (kl.Poisson, {"flat": "y ~ 1", "line": "y ~ x"}, ["flat", "line"]),
        ({0: kl.Poisson, 1: (kl.Poisson, "y ~ x")}, None, [0, 1]),
        ([kl.Poisson, kl.Candidate(kl.Poisson, "y ~ x")], None, ["Poisson", "Poisson: y ~ x"]),
        ([(kl.Poisson, "y ~ 1"), kl.Poisson], "y ~ x", ["y ~ 1", "y ~ x"]),
    ],
)
def test_ways_to_list_models(family, formula, names):
    studies = kl.simulate(family, COUNTS, n=30, reps=3, seed=1, formula=formula)
    assert studies.names == names and studies.k.tolist() == [1, 2]
    data = studies.sample(2)
    expected = [kl.fit(kl.Poisson, f, data=data).bic for f in ("y ~ 1", "y ~ x")]
    np.testing.assert_allclose(studies.bic.loc[2], expected)


def test_criteria_keep_a_needless_shape_as_often_as_theory_says():
    studies = kl.simulate(NESTED, WAITS, n=400, reps=3000, seed=1)
    table = studies.summary()
    for criterion, threshold in {"aic": 2, "bic": np.log(400)}.items():
        share, error = table.loc[criterion, "Weibull"]
        assert abs(share - stats.chi2.sf(threshold, 1)) < 3 * error
    gain = studies.loglik["Weibull"] - studies.loglik["Exponential"]
    assert (studies.picks["aic"] == "Weibull").tolist() == (gain > 1).tolist()
    own = studies.pick(-2 * studies.loglik + 4 * studies.k)
    assert (own == "Weibull").tolist() == (gain > 2).tolist()


def test_no_pick_is_made_where_a_fit_failed():
    studies = kl.simulate([kl.Gamma, kl.Laplace], kl.Normal(2, 1), n=15, reps=50, seed=1)
    failed = np.array([studies.sample(i).min() < 0 for i in range(50)])
    assert list(studies.picks) == ["aic", "aicc", "bic"]
    assert studies.picks["aic"].isna().tolist() == failed.tolist()
    assert studies.shares.loc["(a fit failed)", "bic"] == failed.mean() > 0
    np.testing.assert_allclose(studies.shares.sum(), 1)
    assert studies.failures.loc["support"].tolist() == [failed.sum(), 0]
    assert f"Gamma: {failed.sum()} of 50 replicates failed" in repr(studies)


def test_a_density_is_not_ranked_against_a_mass_function():
    studies = kl.simulate([kl.Poisson, kl.Normal], stats.poisson(9), n=15, reps=3, seed=1)
    with pytest.raises(kl.KlicError, match="cannot be compared"):
        studies.pick("aic")
    assert "cannot be compared" in repr(studies)


def test_a_statistic_gets_working_fits():
    def statistic(small, large):
        test = kl.lr_test(small, large)
        return {
            "p": test.pvalue,
            "mean": large.predict({"x": [0.5]})[0],
            "jackknife": large.standard_errors("jackknife")["x"],
            "density": large.logpdf({"x": [1.0], "y": [2]})[0],
            "first": large.observations.variables["x"][0],
            "score": large.scores[3, 1],
        }

    formulas = ["y ~ 1", "y ~ x"]
    studies = kl.simulate(kl.Poisson, COUNTS, 30, 4, 1, formula=formulas, statistic=statistic)
    for i in range(4):
        fits = [kl.fit(kl.Poisson, formula, data=studies.sample(i)) for formula in formulas]
        assert studies.statistic.loc[i].to_dict() == pytest.approx(statistic(*fits))


def test_a_test_is_its_own_statistic():
    studies = kl.simulate(NESTED, WAITS, n=30, reps=5, seed=1, statistic=kl.lr_test)
    gain = studies.loglik["Weibull"] - studies.loglik["Exponential"]
    np.testing.assert_allclose(studies.statistic["statistic"], 2 * gain, atol=1e-9)
    np.testing.assert_allclose(studies.statistic["classical_pvalue"], stats.chi2.sf(2 * gain, 1))


def test_both_kinds_of_statistic_agree_and_skip_the_same_failures():
    def statistic(normal, gamma):
        return {"gap": gamma.tic - normal.tic, "shape": gamma.params["shape"]}

    arguments = {"n": 12, "reps": 520, "seed": 1, "statistic": statistic}
    one, many = (
        kl.simulate([kl.Normal, kl.Gamma], kl.Normal(1, 1), vectorized=v, **arguments)
        for v in (False, True)
    )
    pd.testing.assert_frame_equal(one.statistic, many.statistic)
    np.testing.assert_allclose(many.statistic["gap"], many.tic["Gamma"] - many.tic["Normal"])
    assert (many.statistic_status == "no_fit").tolist() == many.failed["Gamma"].tolist()
    assert 0 < many.failed["Gamma"].sum() < 520


@pytest.mark.parametrize("fixed", [False, True])
def test_a_batch_holds_the_draws(fixed):
    def statistic(batch):
        fitted = np.exp(batch.X @ batch.params.to_numpy()[..., None])[..., 0]
        np.testing.assert_allclose(batch.scores, (batch.y - fitted)[..., None] * batch.X, atol=1e-9)
        return np.column_stack([batch.y[:, 0], batch.columns["x"][:, 0]])

    arguments = {"formula": "y ~ x", "statistic": statistic, "vectorized": True, "fixed": fixed}
    study = kl.simulate(kl.Poisson, COUNTS, n=20, reps=3, seed=1, **arguments)
    assert study.statistic.loc[2].tolist() == study.sample(2).loc[0, ["y", "x"]].tolist()


def test_a_statistics_refusals_are_counted_and_its_bugs_are_not():
    def statistic(fit):
        if fit.params["scale"] > 1:
            raise kl.KlicError("unbounded", "Too large.")
        return fit.params["scale"] < 0.8

    study = kl.simulate(kl.Exponential, WAITS, n=10, reps=40, seed=1, statistic=statistic)
    scale = study.params["scale"]
    assert (study.statistic_status == "unbounded").tolist() == (scale > 1).tolist()
    assert study.statistic.mean() == (scale[scale <= 1] < 0.8).mean()
    assert f"missing in {(scale > 1).sum()} replicates (unbounded). Too large." in repr(study)
    with pytest.raises(ZeroDivisionError):
        kl.simulate(kl.Exponential, WAITS, n=10, reps=2, statistic=lambda fit: 1 / 0)
    with pytest.raises(kl.KlicError, match="axis=1"):
        kl.simulate(kl.Exponential, WAITS, 9, 2, statistic=lambda b: b.y.mean(), vectorized=True)


def test_a_model_without_a_tic_is_passed_over_and_not_called_a_failure():
    design = {"x": np.linspace(-1, 1, 12), "first": np.arange(12) == 0}
    truth = kl.Normal(sp.Symbol("x", real=True), 1)
    both = kl.simulate(kl.Normal, truth, None, 50, 1, formula=["y ~ first", "y ~ x"], design=design)
    assert both.shares["tic"].to_dict() == {"y ~ first": 0, "y ~ x": 1}
    alone = kl.simulate(kl.Normal, truth, None, 50, 1, formula=["y ~ first"], design=design)
    assert alone.tic.isna().all(axis=None) and alone.shares["tic"].tolist() == [1]


@pytest.mark.parametrize("formulas", [["x", "poly(x, 4)"], ["poly(x, 4)", "poly(x, 5)"]])
def test_tic_picks_what_compare_ranks_first(formulas):
    x, formulas = sp.Symbol("x", real=True), [f"y ~ {terms}" for terms in formulas]
    truth = kl.Normal(x, 1).given({x: kl.Normal(0, 1)})
    studies = kl.simulate(kl.Normal, truth, 14, 25, 1, formula=formulas)
    for i, picked in studies.pick("tic").items():
        fits = {f: kl.fit(kl.Normal, f, data=studies.sample(i)) for f in formulas}
        assert picked == kl.compare(fits, "TIC")["delta_TIC"].idxmin()
