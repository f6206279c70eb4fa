import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import klic_lab as kl
from klic_lab.solver.guesses import coordinates_of
from klic_lab.solver.likelihood import Likelihood
from klic_lab.solver.model import model_of
from klic_lab.solver.rows import Rows
from tests.solver.checks import assert_peak
from tests.solver.own_families import own

LAWS = {
    "Gamma": (lambda a, s: stats.gamma(a, 0, s), (2.5, 3e-7)),
    "StudentT": (stats.t, (3, 100, 2)),
    "Beta": (stats.beta, (2, 0.4)),
    "InverseGaussian": (lambda m, s: stats.invgauss(m / s, 0, s), (4, 9)),
    "Gumbel": (stats.gumbel_r, (1, 2)),
    "Cauchy": (stats.cauchy, (1, 2)),
    "Poisson": (stats.poisson, (40,)),
    "NegativeBinomial": (lambda m, r: stats.nbinom(r, r / (r + m)), (300, 0.7)),
    "LogLogistic": (lambda b, s: stats.fisk(b, 0, s), (3, 50)),
}


def family(name):
    return getattr(kl, name, None) or own(name)


def censored_logliks(law, y, event):
    return np.where(event, (getattr(law, "logpdf", None) or law.logpmf)(y), law.logsf(y))


def censor(law, n, seed=0):
    times, limits = law.rvs((2, n), np.random.default_rng(seed))
    return np.minimum(times, limits), times <= limits


@pytest.mark.parametrize("name", LAWS)
def test_censored_sample_matches_scipy(name):
    law, truth = LAWS[name]
    y, event = censor(law(*truth), 80)
    fit = kl.fit(family(name), y, event=event)
    assert_peak(fit, lambda params: censored_logliks(law(*params), y, event))


@pytest.mark.parametrize("name", ["Gamma", "StudentT", "Beta"])
def test_rows_that_share_their_integrals_lose_no_digits(name):
    law, truth = LAWS[name]
    y, event = censor(law(*truth), 2000)
    fit = kl.fit(family(name), y, event=event)
    assert_allclose(fit.logliks, censored_logliks(law(*fit.params), y, event), 1e-9, 1e-10)


def test_a_censored_t_regression_matches_scipy():
    X = np.c_[np.ones(150), np.linspace(0, 9, 150)]
    y, event = censor(stats.t(3), 150)
    fit = kl.fit(kl.StudentT, y := y + X[:, 1], X, event=event)
    assert_peak(fit, lambda b: censored_logliks(stats.t(b[2], X @ b[:2], b[3]), y, event))


def test_censored_laplace():
    y, event = censor(stats.laplace(3, 2), 81)
    fit = kl.fit(kl.Laplace, y, event=event)
    assert_peak(fit, lambda params: censored_logliks(stats.laplace(*params), y, event))


@pytest.mark.parametrize("name", ["Gamma", "Binomial", "ZeroInflatedPoisson"])
def test_censored_regression_matches_scipy(name):
    rng = np.random.default_rng(1)
    X = np.c_[np.ones(60), rng.normal(size=60)]
    trials = rng.choice([3, 30, 50, 400], 60)
    law, truth = {
        "Gamma": (lambda b: stats.gamma(b[2], 0, np.exp(X @ b[:2]) / b[2]), [1, 0.5, 3]),
        "Binomial": (lambda b: stats.binom(trials, special.expit(X @ b)), [2, 1.5]),
        "ZeroInflatedPoisson": (lambda b: stats.poisson(np.exp(X @ b[:2])), [1.5, 0.5]),
    }[name]
    times, limits = law(np.array(truth)).rvs((2, 60), rng)
    times[:15] *= name != "ZeroInflatedPoisson"
    y, event = np.minimum(times, limits), times <= limits

    def logliks(b):
        plain = censored_logliks(law(b), y, event)
        if name != "ZeroInflatedPoisson":
            return plain
        return np.log((1 - b[2]) * np.exp(plain) + b[2] * (event & (y == 0)))

    extra = {"trials": trials} if name == "Binomial" else {}
    assert_peak(kl.fit(family(name), y, X, event=event, **extra), logliks)


def upper_gamma(y, a, s):
    return mpmath.gammainc(a, y / s, regularized=True)


@pytest.mark.parametrize(
    ("name", "params", "y", "survival"),
    [
        ("Gamma", (2.5, 1), 5000, upper_gamma),
        ("Gamma", (1e4, 1), 1e-3, upper_gamma),
        ("Gamma", (0.01, 1), 1e-80, upper_gamma),
        ("Gamma", (3, 1e-120), 4e-120, upper_gamma),
        ("Beta", (3, 0.01), 0.2, lambda y, a, b: mpmath.betainc(a, b, y, 1, True)),
        ("Beta", (2, 1e6), 4e-6, lambda y, a, b: (1 - y) ** b * (1 + b * y)),
        ("StudentT", (1, 0, 1), 1e30, lambda y, *_: mpmath.acot(y) / mpmath.pi),
        ("StudentT", (1, 0, 1), -1e6, lambda y, *_: 1 + mpmath.acot(y) / mpmath.pi),
        ("Poisson", (3,), 400, lambda y, m: mpmath.gammainc(y + 1, 0, m, True)),
        ("Poisson", (1e5,), 99900, lambda y, m: 1 - upper_gamma(m, y + 1, 1)),
        ("Poisson", (14,), 0, lambda y, m: 1 - mpmath.exp(-m)),
    ],
)
def test_remote_tails(name, params, y, survival):
    model, rows = model_of(family(name), censored=True), Rows(np.c_[y] * 1.0, event=np.c_[0.0])
    with np.errstate(all="ignore"):
        theta = coordinates_of(model, rows, np.array(params))
        value = model.kernel.constant + sum(model.kernel.data_only(y, 0.0))
        value += Likelihood(model, rows)(theta, 0).value
    with mpmath.workdps(30):
        expected = float(mpmath.log(survival(*map(mpmath.mpf, (y, *params)))))
    assert value == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_censoring_with_a_support_that_moves():
    y, event = np.array([0.5, 2, 3, 4, 5, 9.0]), np.array([0, 1, 0, 1, 1, 1])
    fit = kl.fit(own("ShiftedExponential"), y, event=event)
    assert_allclose(fit.params, [2, (y[1:] - 2).sum() / 4])
    fit = kl.fit(kl.Uniform.fix(lower=0), [1, 2, 8.0], event=[1, 1, 0])
    assert_allclose(fit.params, [12])  # maximises (u − 8)/u³
    assert_allclose(kl.fit(kl.Uniform.fix(lower=0), [1, 2, 8.0], event=[1, 0, 1]).params, [8])


@pytest.mark.parametrize("scale", [0.003, 0.1, 1, 30])
@pytest.mark.parametrize("n", [4, 40, 4000])
def test_tails_and_their_slopes_whatever_the_gaps_between_rows(n, scale):
    y = np.random.default_rng(n).standard_t(2, n)
    model, rows = model_of(kl.StudentT, censored=True), Rows(y[None], event=np.zeros((1, n)))
    good = coordinates_of(model, rows, np.array([3, 0.2, scale]))

    def mean_log_tail(theta):
        return stats.t.logsf(y, np.exp(theta[0]), theta[1], np.exp(theta[2])).mean()

    # A point with no value must not spoil the others of its stack.
    points, steps = np.array([good, [np.nan, 0, 0], [900, 0, 0], good + 0.5]), 1e-6 * np.eye(3)
    with np.errstate(all="ignore"):
        local = Likelihood(model, rows)(points, np.zeros(4, int))
    for j in (0, 3):
        theta = points[j]
        assert_allclose(local.value[j] + model.kernel.constant, mean_log_tail(theta), 1e-9)
        slopes = [(mean_log_tail(theta + h) - mean_log_tail(theta - h)) / 2e-6 for h in steps]
        assert_allclose(local.gradient[j], slopes, 1e-5, 1e-7)
