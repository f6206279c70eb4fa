"""Regressions that are not concave, with gross outliers, against a search of their own."""

from itertools import combinations

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, special

import klic_lab as kl
from klic_lab.solver.model import model_of
from klic_lab.solver.outliers import levels_off

x, m, s = sp.symbols("x m s")
OWN_WALD = kl.Family(
    "Wald",
    sp.log(s / (2 * sp.pi * x**3)) / 2 - s * (x / m - 1) ** 2 / (2 * x),
    x,
    {m: (0, sp.oo), s: (0, sp.oo)},
    (0, sp.oo),
)
# Each likelihood is highest where the sum of these squared is least.
RESIDUALS = {
    kl.Normal: lambda y, eta: y - np.exp(eta),
    kl.InverseGaussian: lambda y, eta: (y * np.exp(-eta) - 1) / np.sqrt(y),
}
RESIDUALS[OWN_WALD] = RESIDUALS[kl.InverseGaussian]
STEP_SEEDS = (0, 1, 2, 32, 71, 74, 87, 88, 105)  # the last six have a smooth peak below a step


def contaminated(family, seed, n=14):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(n), rng.normal(size=(n, 2))]
    y = rng.wald(np.exp(X @ [1, 0.3, -0.3]), 10)
    y[0] *= 60 if family is kl.Normal else 0.01
    return X, y


def squares(family, X, y, beta):
    return np.square(RESIDUALS[family](y, X @ beta)).sum()


def least_squares(family, X, y, start):
    with np.errstate(all="ignore"):
        if not squares(family, X, y, start) < 1e12:
            return np.inf
        found = optimize.leastsq(lambda b: RESIDUALS[family](y, X @ b), start, full_output=True)
    return squares(family, X, y, found[0])


@pytest.mark.parametrize("family", RESIDUALS, ids=lambda family: family.name)
def test_the_highest_peak_is_found_whatever_least_squares_leads_to(family):
    misled = 0
    for seed in range(35, 43):
        X, y = contaminated(family, seed)
        triples = ([0, *pair] for pair in combinations(range(1, len(y)), 2))
        planes = (np.linalg.solve(X[rows], np.log(y[rows])) for rows in triples)
        best = min(least_squares(family, X, y, plane) for plane in planes)
        fit = kl.fit(family, y, X, link="log", on=family.names[0])
        assert squares(family, X, y, fit.params.to_numpy()[:3]) < best * (1 + 1e-7)
        misled += least_squares(family, X, y, np.linalg.lstsq(X, np.log(y))[0]) > 1.001 * best
    assert misled


def test_refits_reach_their_own_highest_peaks():
    X, y = contaminated(kl.InverseGaussian, 3)
    weights = np.random.default_rng(0).poisson(1.5, (6, len(y)))
    refits = kl.fit(kl.InverseGaussian, y, X).refit(weights=weights)
    for loglik, counts in zip(refits.loglik, weights, strict=True):
        alone = kl.fit(kl.InverseGaussian, y.repeat(counts), X.repeat(counts, 0))
        assert loglik == pytest.approx(alone.loglik, abs=1e-6)


def test_an_identity_link_keeps_the_mean_in_its_range():
    for seed in range(6):
        X, y = contaminated(kl.InverseGaussian, seed)
        assert (X @ kl.fit(kl.InverseGaussian, y, X, link="identity").params[:3] > 0).all()


@pytest.mark.parametrize(
    "name", ["Normal", "Bernoulli", "Poisson", "Gamma", "Weibull", "NegativeBinomial", "Beta"]
)
def test_the_usual_regressions_need_no_search(name):
    assert not levels_off(model_of(getattr(kl, name), regression=True))


def test_an_outlier_barely_outside_the_other_rows_hull_gets_its_own_curve():
    X = np.c_[np.ones(41), np.r_[[[0, 1.02]], np.random.default_rng(0).uniform(-1, 1, (40, 2))]]
    X[1:3, 1:] = [[-0.9, 1], [0.9, 1]]
    y = np.r_[500, np.linspace(1, 3, 40)]
    steep = np.linalg.solve(X[:3], np.log(y[:3]))
    beta = kl.fit(kl.Normal, y, X, link="log").params.to_numpy()[:3]
    assert squares(kl.Normal, X, y, beta) <= squares(kl.Normal, X, y, steep) * (1 + 1e-7)


def test_refits_reach_the_peaks_that_fresh_fits_do():
    rng = np.random.default_rng(5)
    X = np.c_[np.ones(25), rng.normal(size=(25, 2))]
    y = np.exp(1 + 0.4 * X[:, 1]) * rng.gamma(8, 1 / 8, 25) * np.r_[[1] * 23, 40, 25]
    kept = ~np.eye(25, dtype=bool)
    fresh = [kl.fit(kl.Normal, y[rows], X[rows], link="log").loglik for rows in kept]
    np.testing.assert_allclose(
        kl.fit(kl.Normal, y, X, link="log").refit(weights=kept).loglik, fresh
    )


def test_outliers_that_are_copies_of_one_another_are_seen():
    X, y = contaminated(kl.Normal, 36)
    once = kl.fit(kl.Normal, y, X, link="log")
    copied = kl.fit(kl.Normal, y.repeat(12), X.repeat(12, 0), link="log")
    assert copied.loglik / 12 == pytest.approx(once.loglik, abs=1e-7)


def shares_with_outliers(seed, n=15):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(n), rng.normal(size=(n, 2))]
    y = special.expit(X @ [0, 1.5, -1]) + rng.normal(0, 0.1, n)
    y[:2] += rng.normal(0, 2, 2)
    return X, y


def least_squares_of_a_step(X, y):
    """Every step passes between rows, so some step as good passes through two of them."""
    least = np.inf
    for pair in map(list, combinations(range(len(y)), 2)):
        for side in (X @ np.cross(*X[pair]) > 0, X @ np.cross(*X[pair]) < 0):
            means = 1.0 * side
            means[pair] = y[pair].clip(0, 1)
            least = min(least, np.square(y - means).sum())
    return least


def test_no_peak_is_reported_below_a_step():
    refused = 0
    for seed in STEP_SEEDS:
        X, y = shares_with_outliers(seed)
        step = least_squares_of_a_step(X, y)
        try:
            fit = kl.fit(kl.Normal, y, X, link="logit")
        except kl.KlicError as error:
            assert error.cause == "separation"
            start = np.linalg.lstsq(X, 4 * y - 2)[0]
            smooth = optimize.least_squares(lambda b, X=X, y=y: y - special.expit(X @ b), start)
            assert 2 * smooth.cost > step - 1e-7
            refused += 1
        else:
            assert np.square(y - fit.predict()).sum() < step
    assert 0 < refused < len(STEP_SEEDS)


@pytest.mark.parametrize("outlier", [1e6, 1e9])
def test_a_peak_so_steep_that_it_looks_flat(outlier):
    z, y = np.arange(12.0), np.r_[np.linspace(1, 2, 11), outlier]
    fit = kl.fit(kl.Normal, y, np.c_[np.ones(12), z], link="log")

    def score(slope):  # of the curve through the outlier
        means = outlier * np.exp(slope * (z - 11))
        return ((y - means) * means) @ (z - 11)

    slope = optimize.brentq(score, np.log(outlier / 4), np.log(outlier), xtol=1e-13)
    assert fit.params.iloc[1] == pytest.approx(slope, 1e-8)
    # Only the last two rows bear on it, and the outlier pins the curve's height.
    error = fit.params["sd"] / y[10]
    assert fit.standard_errors("model").iloc[1] == pytest.approx(error, 1e-3)
    kept = np.arange(12) != np.c_[[0, 11]]
    fresh = [kl.fit(kl.Normal, y[k], np.c_[np.ones(11), z[k]], link="log").loglik for k in kept]
    np.testing.assert_allclose(fit.refit(weights=kept).loglik, fresh)


def test_a_resample_gets_a_peak_that_no_other_has():
    # Each hides all but one outlier, and has the steep curve through that one.
    rng, count = np.random.default_rng(1), 60
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    Z = np.r_[np.c_[np.cos(angles), np.sin(angles)], rng.uniform(-0.65, 0.65, (40, 2))]
    X, y = np.c_[np.ones(len(Z)), Z], np.r_[np.full(count, 0.002), rng.wald(3, 20, 40)]
    kept = np.c_[np.eye(count, dtype=bool), np.ones((count, 40), bool)][::4]
    refits = kl.fit(kl.InverseGaussian, y, X).refit(weights=kept)
    fresh = [kl.fit(kl.InverseGaussian, y[rows], X[rows]).loglik for rows in kept]
    np.testing.assert_allclose(refits.loglik, fresh)


def test_clean_folds_need_no_search(monkeypatch):
    fit = kl.fit(kl.Normal, "foodexp ~ income", data=kl.datasets.engel(), link="log")
    monkeypatch.setattr("klic_lab.solver.outliers.steep_starts", pytest.fail)
    assert np.isfinite(kl.cross_validate(fit).loglik)


@pytest.mark.parametrize(
    ("family", "respond", "status"),
    [
        (kl.ZeroInflatedPoisson, lambda rng, m: rng.poisson(m * (rng.random(2000) > 0.2)), None),
        (kl.ZeroInflatedPoisson, lambda rng, m: rng.binomial(20, m / 20), "boundary"),
        (kl.StudentT, lambda rng, m: m + rng.uniform(size=2000), "boundary"),
        (kl.InverseGaussian, lambda rng, m: np.ceil(rng.wald(m, 20)), None),
    ],
)
def test_neither_tied_responses_nor_a_boundary_call_for_a_search(
    family, respond, status, monkeypatch
):
    rng = np.random.default_rng(0)
    X = np.c_[rng.uniform(-1, 1, 2000), np.eye(30)[np.arange(2000) % 30]]
    monkeypatch.setattr("klic_lab.solver.outliers.steep_starts", pytest.fail)
    fit = kl.fit(family, respond(rng, np.exp(1 + X[:, 0] / 10)), X)
    assert fit.status == (status or "converged")
