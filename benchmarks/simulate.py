"""Replicates in a batch against a loop of fits. Both sides draw, fit and form sandwich errors."""

import numpy as np
import statsmodels.api as sm
import sympy as sp
from scipy import special, stats

import klic_lab as kl
from benchmarks.timing import ratio

N, REPS = 200, 2000


def sandwich_errors(scores: list[np.ndarray], information: list[list[float]]) -> np.ndarray:
    influence = np.linalg.solve(information, scores)
    return np.sqrt(np.vecdot(influence, influence)) / N


def weibull_errors(y: np.ndarray) -> np.ndarray:
    shape, _, scale = stats.weibull_min.fit(y, floc=0)
    logs = np.log(y / scale)
    powers = np.exp(shape * logs)
    cross = -(powers @ logs) * shape / scale / N
    information = [[1 / shape**2 + powers @ logs**2 / N, cross], [cross, (shape / scale) ** 2]]
    scores = [1 / shape + logs * (1 - powers), shape / scale * (powers - 1)]
    return sandwich_errors(scores, information)


def gamma_errors(y: np.ndarray) -> np.ndarray:
    shape, _, scale = stats.gamma.fit(y, floc=0)
    information = [[special.zeta(2, shape), 1 / scale], [1 / scale, shape / scale**2]]
    scores = [np.log(y / scale) - special.digamma(shape), (y / scale - shape) / scale]
    return sandwich_errors(scores, information)


def samples(family: kl.Family, errors_of, draw, peer: str, target: float, rounds: int) -> None:
    truth = family(shape=2, scale=3)
    check = kl.simulate(family, truth, n=N, reps=1, seed=1)
    np.testing.assert_allclose(errors_of(check.sample(0)), check.se.loc[0], rtol=1e-3)
    rng = np.random.default_rng(1)
    ratio(
        f"{REPS:,} {family.name} replicates of n = {N} ({peer})",
        lambda: kl.simulate(family, truth, n=N, reps=REPS, seed=1).se,
        lambda: [errors_of(draw(rng)) for _ in range(REPS)],
        target=target,
        rounds=rounds,
    )


def logit() -> None:
    x, rng = sp.Symbol("x", real=True), np.random.default_rng(1)
    truth = kl.Bernoulli(p=1 / (1 + sp.exp(-x))).given({x: kl.Normal(mean=0, sd=1)})

    def one() -> np.ndarray:
        X = np.column_stack([np.ones(N), rng.normal(size=N)])
        y = rng.binomial(1, special.expit(X[:, 1]))
        return sm.Logit(y, X).fit(disp=0, cov_type="HC0").bse

    ratio(
        f"{REPS:,} logit replicates of n = {N} (statsmodels)",
        lambda: kl.simulate(kl.Bernoulli, truth, n=N, reps=REPS, seed=1, formula="y ~ x").se,
        lambda: [one() for _ in range(REPS)],
        target=14,
        rounds=2,
    )


if __name__ == "__main__":
    samples(kl.Weibull, weibull_errors, lambda rng: 3 * rng.weibull(2, N), "SciPy", 260, rounds=2)
    samples(kl.Gamma, gamma_errors, lambda rng: rng.gamma(2, 3, N), "SciPy", 11, rounds=5)
    logit()
