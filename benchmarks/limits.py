"""Compare the estimates of ``klic_lab.limits`` with the processor time that jobs really take.

Run as ``python -m benchmarks.limits [WORD]``, for the jobs whose names have that word.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from time import process_time
from unittest.mock import patch

import numpy as np
import pandas as pd
import sympy as sp
from threadpoolctl import threadpool_limits

import klic_lab as kl
from klic_lab.limits import Cost

Job = tuple[str, Callable[[], object]]
rng = np.random.default_rng(0)
x, mode = sp.symbols("x mode")
height = 2 * sp.Min(x / mode, (1 - x) / (1 - mode))
Triangular = kl.Family("Triangular", sp.log(height), x, {mode: (0, 1)}, (0, 1))
REAL, POSITIVE, COUNT = kl.StudentT(5, 0, 1), kl.LogNormal(0, 0.7), kl.Geometric0(0.2)
TRUTHS = {
    **dict.fromkeys((kl.Normal, kl.Laplace, kl.StudentT, kl.Cauchy), REAL),
    **dict.fromkeys((kl.Weibull, kl.Gamma), POSITIVE),
    **dict.fromkeys((kl.Poisson, kl.NegativeBinomial), COUNT),
    kl.Bernoulli: kl.Bernoulli(0.4),
    Triangular: kl.Beta(3, 4),
}
CENSORED = (kl.Normal, kl.Weibull, kl.Gamma, kl.Poisson, kl.Laplace, kl.StudentT)


def fitting(family: kl.Family, n: int, p: int = 0, censored: bool = False) -> Callable[[], kl.Fit]:
    X = np.c_[np.ones(n), rng.normal(size=(n, p - 1))] if p else None
    event = rng.random(n) < 0.7 if censored else None
    return partial(kl.fit, family, TRUTHS[family].sample(n, rng), X, event=event)


def refits() -> Iterator[Job]:
    for family in TRUTHS:
        for p in (0,) if family is Triangular else (0, 4):
            for censored in (False, True) if family in CENSORED else (False,):
                for n in (200, 3000):
                    name = f"bootstrap {'censored ' * censored}{family.name}, {n} by {p}"
                    if sys.argv[1:] and sys.argv[1] not in name:
                        continue
                    fit = fitting(family, n, p, censored)()
                    reps = int(np.clip(0.1 / fit.refitter(1).cost().seconds, 4, 2000))
                    yield name, partial(kl.bootstrap, fit, reps)


def fits() -> Iterator[Job]:
    for family, n, p, censored in [
        (kl.Weibull, 5_000_000, 0, False),
        (kl.Bernoulli, 500_000, 20, False),
        (kl.Poisson, 5000, 700, False),
        (kl.NegativeBinomial, 300_000, 5, False),
        (kl.StudentT, 1_000_000, 0, False),
        (kl.StudentT, 200_000, 10, False),
        (kl.StudentT, 5000, 100, False),
        (kl.Laplace, 200_000, 10, False),
        (Triangular, 30_000, 0, False),
        (kl.Gamma, 50_000, 4, True),
        (kl.StudentT, 50_000, 4, True),
    ]:
        run = fitting(family, n, p, censored)
        errors = (lambda fit: fit.se) if family not in (kl.Laplace, Triangular) else id
        name = f"fit {'censored ' * censored}{family.name}, {n} by {p}"
        yield name, lambda run=run, errors=errors: errors(run())


def others() -> Iterator[Job]:
    noise = rng.normal(size=(20_000, 200))
    y, line = noise[:, :3].sum(1) + rng.normal(size=20_000), fitting(kl.Normal, 2000, 5)()
    rows = pd.DataFrame({"g": np.arange(3000) % 30, "y": COUNT.sample(3000, rng)})
    counts = kl.fit(kl.Poisson, "y ~ C(g)", data=rows)
    shape = kl.constrain(counts, increasing="g")
    foreign = kl.from_arrays(line.logliks, line.scores, -line.n * line.I)
    for family in (kl.Normal, kl.Weibull, kl.Gamma, kl.Laplace, kl.StudentT):
        for n in (20, 1000):
            reps = 100 if family is kl.StudentT else 3_000_000 // (n + 100)
            study = partial(kl.simulate, family, TRUTHS[family], n, reps, 0)
            yield f"simulate {family.name}, n = {n}", study
    truth = kl.Normal(x, 1).given({x: REAL})
    regression = partial(kl.simulate, kl.Normal, truth, 200, reps=2000, seed=0, formula="y ~ x")
    yield "simulate a regression", regression
    yield "simulate with a statistic", partial(regression, reps=300, statistic=lambda f: f.aic)
    yield "bootstrap of a long t", partial(kl.bootstrap, fitting(kl.StudentT, 100_000, 5)(), 10)
    yield "leave-one-out, 2000 by 5", partial(kl.cross_validate, line)
    yield "leave-one-out, Gamma", partial(kl.cross_validate, fitting(kl.Gamma, 5000)())
    yield "leave-one-out, foreign", partial(kl.cross_validate, foreign)
    yield "optimism under constraints", partial(kl.optimism, shape, 200)
    yield "test_shape", partial(shape.test_shape, reps=5000, seed=rng)
    yield "best_subset, least squares", partial(kl.best_subset, fitting(kl.Normal, 200, 20)())
    yield "best_subset, logit", partial(kl.best_subset, fitting(kl.Bernoulli, 500, 13)())
    yield "best_subset by CV", partial(kl.best_subset, fitting(kl.Normal, 200, 8)(), "CV")
    yield "confidence_set, long", partial(kl.confidence_set, noise[:, :5])
    yield "confidence_set, wide", partial(kl.confidence_set, noise[:500])
    for n, p in [(20_000, 100), (100, 200), (1000, 200)]:
        yield f"lasso, {n} by {p}", partial(kl.lasso, kl.Normal, y[:n], noise[:n, :p])
    for n, p in [(5000, 30), (300, 150)]:
        yield f"lasso, logit {n} by {p}", partial(kl.lasso, kl.Bernoulli, y[:n] > 0, noise[:n, :p])
    yield "lr_test", partial(kl.lr_test, line, "x1 = 0", reps=999)
    yield "information_matrix_test, 5", partial(kl.information_matrix_test, line, reps=300)
    yield "information_matrix_test, 30", partial(kl.information_matrix_test, counts, method="opg")
    yield "dispersion_test", partial(kl.dispersion_test, fitting(kl.Poisson, 50_000, 5)())
    yield "marginal_effects", counts.marginal_effects
    yield "overselection", partial(kl.overselection, 20_000)
    yield "weighted_chi2.sf", partial(kl.weighted_chi2(y[:100]).sf, y[:1000])
    yield "weighted_chi2.ppf", partial(kl.weighted_chi2([1, 2]).ppf, rng.random(100))
    spoilt = np.r_[2000, 1 + noise[1:3000, 0] / 9]
    outlying = kl.fit(kl.Normal, spoilt, np.c_[np.ones(3000), noise[:3000, 1:4]], link="log")
    yield "bootstrap with an outlier", partial(kl.bootstrap, outlying, 10)
    yield "jackknife", partial(fitting(kl.Normal, 20_000, 300)().standard_errors, "jackknife")
    yield "survival", partial(fitting(kl.Weibull, 2000, 5)().survival, y[:200] % 3, level=0.9)
    yield "delta", partial(line.delta, lambda params: params["x1"] * y[:300])
    yield "cdf by integration", partial(Triangular(mode).cdf, 0.5, {mode: rng.random(5000)})
    yield "quantile by integration", partial(Triangular(0.3).quantile, rng.random(10**5))
    yield "Cone", partial(kl.Cone, np.eye(1000))
    yield "sample", partial(POSITIVE.sample, 10**7)


def compare(name: str, job: Callable[[], object]) -> float:
    """Print the job's largest estimate and its time, and give their ratio."""
    costs = [Cost()]
    with patch.object(Cost, "check", lambda cost, *_, **__: costs.append(cost)):
        start = process_time()
        job()
        seconds = process_time() - start
    estimate = max(cost.seconds for cost in costs)
    print(f"{name:<52}{estimate:>9.3f} s{seconds:>9.3f} s{estimate / seconds:>8.2f}", flush=True)
    return estimate / seconds


@threadpool_limits.wrap(limits=1)
def main(word: str = "") -> None:
    print(f"{'':<52}{'estimate':>11}{'measured':>11}{'ratio':>8}")
    kl.lasso(kl.Normal, [1, 2, 4], [[1], [3], [2]], criterion=None)  # to import scikit-learn
    jobs = (job for kind in (refits, fits, others) for job in kind())
    ratios = np.array([compare(name, job) for name, job in jobs if word in name])
    near = np.mean(abs(np.log(ratios)) < np.log(3))
    print(f"{len(ratios)} jobs: the median ratio is {np.median(ratios):.2f}, the range is ", end="")
    print(f"{ratios.min():.2f} to {ratios.max():.1f}, and {near:.0%} are within a factor of 3")


if __name__ == "__main__":
    main(*sys.argv[1:])
