"""Leave-one-out for many rows, where most folds are forecast."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import klic_lab as kl


def frame(n, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=n), rng.lognormal(0, 1.3, n)
    mean = np.exp(0.4 * x + 0.02 * z.clip(0, 40))
    columns = {"x": x, "z": z, "time": rng.gamma(2, mean), "seen": rng.random(n) < 0.7}
    columns |= {"count": rng.poisson(rng.gamma(2, mean)), "yes": 1 * (rng.random(n) < mean / 3)}
    columns |= {"copies": rng.integers(0, 4, n), "firm": rng.integers(n, size=n)}
    return pd.DataFrame(columns | {"rare": rng.random(n) < 0.01, "share": rng.lognormal(size=n)})


def test_a_long_regression_has_the_closed_form_of_its_deleted_residuals():
    rng, n = np.random.default_rng(0), 100_000
    X = np.c_[np.ones(n), rng.normal(size=n), rng.lognormal(0, 1.5, n), np.arange(n) < 30]
    y = X.sum(1) + rng.standard_t(3, n)
    Q = np.linalg.qr(X).Q
    residuals, leverages = y - Q @ (Q.T @ y), (Q**2).sum(1)
    deleted = residuals / (1 - leverages)
    sd = np.sqrt((residuals @ residuals - residuals * deleted) / (n - 1))
    result = kl.cross_validate(kl.fit(kl.Normal, y, X))
    assert_allclose(result.logliks, stats.norm.logpdf(deleted, 0, sd), rtol=1e-8)


@pytest.mark.parametrize(
    ("family", "formula", "options"),
    [
        (kl.Bernoulli, "yes ~ x + z + rare", {}),
        (kl.NegativeBinomial, "count ~ x", {"offset": "log(share)"}),
        (kl.Gamma, "time ~ x + rare", {"weights": "copies"}),
        (kl.Gamma, "time ~ x", {"sampling_weights": "share"}),
        (kl.Weibull, "time ~ x", {"event": "seen"}),
        (kl.Poisson, "count ~ x", {"cluster": "firm"}),
        (kl.Logistic, "x", {}),
    ],
)
@settings(max_examples=2, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000))
def test_forecasts_are_what_refits_give(family, formula, options, seed):
    data = frame(2500, seed)
    fit = kl.fit(family, formula, data=data, **options)
    result = kl.cross_validate(fit)
    folds = result.folds
    assert fit.refitter(folds.count).forecaster
    for fold in range(0, folds.count, 7):
        own = folds.fold == fold
        weights = np.array(data.copies if "weights" in options else np.ones(len(data)), float)
        weights[folds.row[own]] -= folds.removed[own]
        expected = fit.refit(weights=weights).logliks[0, folds.row[own]]
        assert_allclose(result.values[own], expected, rtol=1e-8, atol=1e-8)


def test_a_fold_with_no_estimate_is_still_named():
    data = frame(5000, 1).assign(alone=np.arange(5000) == 77)
    result = kl.cross_validate(kl.fit(kl.Normal, "x ~ z + alone", data=data))
    assert result.failed.to_dict() == {77: "not_unique"}
