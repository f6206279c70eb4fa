import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from numpy.testing import assert_allclose

import klic_lab as kl

ENGEL = kl.datasets.engel()
FORMULA = "foodexp ~ log(income)"
x, a, scale, power = sp.symbols("x a scale power", positive=True)
GENERALISED_GAMMA = kl.Family(
    "GeneralisedGamma",
    sp.log(power / x) + a * power * sp.log(x / scale) - (x / scale) ** power - sp.loggamma(a),
    x,
    dict.fromkeys([a, scale, power], (0, sp.oo)),
    (0, sp.oo),
)


@pytest.mark.parametrize("size", [1, 2])
def test_it_matches_refits_when_shapes_are_tied_to_the_intercept(size):
    labels = np.arange(len(ENGEL)) // size
    cluster = None if size == 1 else labels
    fit = kl.fit(GENERALISED_GAMMA, FORMULA, data=ENGEL, on="scale", cluster=cluster)
    moves = fit.refit(weights=1.0 * (labels != np.unique(labels)[:, None])).params
    moves = moves - fit.params.to_numpy()
    assert_allclose(fit.standard_errors("jackknife"), np.sqrt((moves**2).sum(0)), rtol=0.25)


@pytest.mark.parametrize("cluster", [None, np.arange(len(ENGEL)) % 20])
def test_it_is_the_same_when_the_intercept_absorbs_another_parameter(cluster):
    mean, log_sd = sp.symbols("m log_sd", real=True)
    tied = kl.LogNormal.reparametrize(
        [mean, log_sd], meanlog=mean + 30 * log_sd, sdlog=sp.exp(log_sd)
    )
    fits = [
        kl.fit(kl.LogNormal, FORMULA, data=ENGEL, cluster=cluster),
        kl.fit(tied, FORMULA, data=ENGEL, on="m", cluster=cluster),
    ]
    plain, other = (fit.standard_errors("jackknife") for fit in fits)
    assert_allclose(other["log(income)"], plain["log(income)"], rtol=1e-6)
    assert_allclose(other["log_sd"], plain["sdlog"] / fits[0].params["sdlog"], rtol=1e-6)


def test_it_matches_refits_on_the_curved_ridge_of_a_sample():
    fit = kl.fit(GENERALISED_GAMMA, ENGEL["foodexp"] / ENGEL["income"] ** 0.88)
    moves = fit.refit(weights=1 - np.eye(len(ENGEL))).params - fit.params.to_numpy()
    assert_allclose(fit.standard_errors("jackknife"), np.sqrt((moves**2).sum(0)), rtol=0.25)


def test_rows_in_many_blocks_give_hc3_and_find_a_lone_row_in_the_last():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(9000), rng.standard_t(3, size=(9000, 19))]
    y = X[:, 1] * rng.normal(size=9000)
    expected = sm.OLS(y, X).fit(cov_type="HC3").bse
    assert_allclose(kl.fit(kl.Normal, y, X).standard_errors("jackknife")[:20], expected, 1e-8)
    lone = kl.fit(kl.Normal, np.append(y, 5), np.c_[np.vstack([X, X[0]]), np.arange(9001) == 9000])
    assert_allclose(lone.standard_errors("jackknife")[:21], [*expected, np.nan], 1e-8)
