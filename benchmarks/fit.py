"""`fit` against its fastest peers, with sandwich errors on both sides.

Run ``python -m benchmarks.fit``; words after it pick the rows whose names contain them.
"""

import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats
from statsmodels.othermod.betareg import BetaModel

import klic_lab as kl
from benchmarks.timing import ratio

Race = tuple[str, Callable[[], object], Callable[[], object], float]
rng = np.random.default_rng(1)


def sandwich(scores: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    influence = np.linalg.solve(hessian, scores)
    return np.sqrt((influence**2).sum(1))


def weibull_errors(y: np.ndarray) -> np.ndarray:
    c, _, s = stats.weibull_min.fit(y, floc=0)
    logs = np.log(y / s)
    z = np.exp(c * logs)
    mixed = (z - 1 + c * z * logs).sum() / s
    hessian = [[-(c**-2 + z * logs**2).sum(), mixed], [mixed, c * (1 - (c + 1) * z).sum() / s**2]]
    return sandwich(np.array([1 / c + logs * (1 - z), c * (z - 1) / s]), np.array(hessian))


def scipy_errors(law: Any, y: np.ndarray, **fixed: float) -> np.ndarray:
    """SciPy's fit, and the sandwich from differences of its log-density."""
    theta = np.array(law.fit(y, **fixed))
    names = [*(law.shapes or "").replace(",", " ").split(), "loc", "scale"]
    steps = 1e-4 * np.eye(len(names))[[f"f{name}" not in fixed for name in names]]

    def at(move: Any) -> np.ndarray:
        return law.logpdf(y, *(theta + move))

    up, down, level = np.array([*map(at, steps)]), np.array([*map(at, -steps)]), at(0).sum()
    hessian = np.diag(up.sum(1) + down.sum(1) - 2 * level)
    for i, j in zip(*np.triu_indices(len(steps), 1), strict=True):
        hessian[i, j] = hessian[j, i] = (at(steps[i] + steps[j]) - up[i] - up[j]).sum() + level
    return 1e-4 * sandwich((up - down) / 2, hessian)


def errors(*arguments: Any, **options: Any) -> Callable[[], object]:
    return lambda: kl.fit(*arguments, **options).se


def robust(model: Any, *arguments: Any, **options: Any) -> Callable[[], object]:
    return lambda: model(*arguments, **options).fit(disp=0, cov_type="HC0").bse


def samples(n: int) -> Iterator[Race]:
    y = 3 * rng.weibull(2, n)
    yield "Weibull", errors(kl.Weibull, y), partial(weibull_errors, y), 5 if n < 1000 else 10
    zero = {"floc": 0}
    for family, law, fixed in [
        (kl.Normal, stats.norm(1, 2), {}),
        (kl.Logistic, stats.logistic(1, 2), {}),
        (kl.Cauchy, stats.cauchy(1, 2), {}),
        (kl.StudentT, stats.t(4, 1, 2), {}),
        (kl.Gumbel, stats.gumbel_r(1, 2), {}),
        (kl.Exponential, stats.expon(0, 2), zero),
        (kl.Gamma, stats.gamma(3, 0, 2), zero),
        (kl.LogNormal, stats.lognorm(0.5, 0, 2), zero),
        (kl.InverseGaussian, stats.invgauss(0.5, 0, 2), zero),
        (kl.Lomax, stats.lomax(3, 0, 2), zero),
        (kl.Beta, stats.beta(2, 3), zero | {"fscale": 1}),
    ]:
        y = law.rvs(n, rng)
        yield family.name, errors(family, y), partial(scipy_errors, law.dist, y, **fixed), 2
    y, ones = rng.negative_binomial(3, 0.5, n), np.ones(n)
    for family, peer in [
        (kl.Poisson, sm.Poisson),
        (kl.NegativeBinomial, sm.NegativeBinomial),
        (kl.ZeroInflatedPoisson, sm.ZeroInflatedPoisson),
    ]:
        yield family.name, errors(family, y), robust(peer, y, ones), 2
    for family, law in [(kl.Weibull, stats.weibull_min), (kl.Gamma, stats.gamma)][: 2 * (n < 1000)]:
        y, event = rng.gamma(3, 2, n), rng.random(n) < 0.7
        data = stats.CensoredData.right_censored(y, ~event)
        peer = partial(law.fit, data, floc=0)
        yield f"censored {family.name} (peer: no errors)", errors(family, y, event=event), peer, 2


def censored_t(n: int) -> Iterator[Race]:
    times, limits = stats.t(4, 1, 2).rvs(n, rng), rng.normal(3, 2, n)
    y, event = np.minimum(times, limits), times < limits
    peer = partial(stats.t.fit, stats.CensoredData.right_censored(y, ~event))
    yield "censored StudentT (peer: no errors)", errors(kl.StudentT, y, event=event), peer, 2
    censored, whole = kl.fit(kl.StudentT, y, event=event), kl.fit(kl.StudentT, times)
    ours, peer = (partial(kl.bootstrap, fit, 100) for fit in (censored, whole))
    yield "censored StudentT bootstrap (peer: uncensored)", ours, peer, 0.1


def design(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(n, p))
    X[:, 0] = 1
    return X, X @ np.linspace(1, -1, p) / np.sqrt(p)


def regressions(n: int, p: int) -> Iterator[Race]:
    (X, eta), target = design(n, p), 2 if n < 1000 else 3
    binary, counts = 1.0 * (rng.random(n) < special.expit(eta)), 1.0 * rng.poisson(np.exp(eta))
    yield "logit", errors(kl.Bernoulli, binary, X), robust(sm.Logit, binary, X), target
    yield "Poisson", errors(kl.Poisson, counts, X), robust(sm.Poisson, counts, X), target
    yield "probit", errors(kl.Bernoulli, binary, X, link="probit"), robust(sm.Probit, binary, X), 2
    y = eta + rng.normal(size=n)
    yield "linear", errors(kl.Normal, y, X), robust(sm.OLS, y, X), 1 if n < 1000 else 2
    yield (
        "linear, jackknife",
        lambda: kl.fit(kl.Normal, y, X).standard_errors("jackknife"),
        lambda: sm.OLS(y, X).fit(cov_type="HC3").bse,
        2,
    )
    frame = pd.DataFrame(X[:, 1:]).add_prefix("x")
    formula, frame = f"y ~ {' + '.join(frame)}", frame.assign(y=binary)
    ours, peer = errors(kl.Bernoulli, formula, data=frame), robust(smf.logit, formula, frame)
    yield "logit by formula", ours, peer, 2
    z, gamma = rng.gamma(3, np.exp(eta) / 3), sm.families.Gamma(sm.families.links.Log())
    yield "gamma", errors(kl.Gamma, z, X), robust(sm.GLM, z, X, gamma), 2
    z = 1.0 * rng.poisson(z)
    yield (
        "negative binomial",
        errors(kl.NegativeBinomial, z, X),
        robust(sm.NegativeBinomial, z, X),
        2,
    )
    z = rng.beta(8 * special.expit(eta), 8 * special.expit(-eta)).clip(1e-9, 1 - 1e-9)[:50_000]
    yield (
        f"beta ({len(z):,} rows)",
        errors(kl.Beta, z, X[: len(z)]),
        robust(BetaModel, z, X[: len(z)]),
        2,
    )
    few = slice(50_000)
    yield (
        f"median ({len(z):,} rows)",
        lambda: kl.fit(kl.Laplace, y[few], X[few]).params,
        lambda: sm.QuantReg(y[few], X[few]).fit().params,
        2,
    )


def leave_one_out(n: int) -> Iterator[Race]:
    y, (X, eta), keep = 3 * rng.weibull(2, n), design(n, 5), ~np.eye(n, dtype=bool)
    binary = 1.0 * (rng.random(n) < special.expit(eta))
    yield (
        "Weibull",
        lambda: kl.fit(kl.Weibull, y).refit(weights=keep).params,
        lambda: [stats.weibull_min.fit(y[rows], floc=0) for rows in keep],
        20,
    )
    yield (
        "logit",
        lambda: kl.fit(kl.Bernoulli, binary, X).refit(weights=keep).params,
        lambda: [sm.Logit(binary[rows], X[rows]).fit(disp=0).params for rows in keep],
        20,
    )


def memory(work: str, family: kl.Family, *data: np.ndarray) -> None:
    tracemalloc.start()
    errors(family, *data)()
    share = tracemalloc.get_traced_memory()[1] / sum(array.nbytes for array in data)
    tracemalloc.stop()
    print(f"{work:<58}peak {share:.1f} times the data{'' if share < 3 else ' MISSED'}")


def wanted(work: str) -> bool:
    return all(word in work for word in sys.argv[1:])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for setting, races, rounds in [
        ("sample of 200", samples(200), 100),
        ("regression, 200 by 5", regressions(200, 5), 200),
        ("leave-one-out, 500 rows", leave_one_out(500), 2),
        ("sample of 1,000,000", islice(samples(1_000_000), 1), 1),
        ("sample of 100,000", islice(samples(100_000), 1, None), 1),
        ("regression, 500,000 by 20", regressions(500_000, 20), 1),
        ("sample of 400", censored_t(400), 5),
    ]:
        for name, ours, peer, target in races:
            if wanted(work := f"{name}, {setting}"):
                ratio(work, ours, peer, target=target, rounds=rounds)
    if wanted(work := "memory, Weibull sample of 10,000,000"):
        memory(work, kl.Weibull, rng.weibull(2, 10_000_000))
    if wanted(work := "memory, logit, 5,000,000 by 20"):
        X, eta = design(5_000_000, 20)
        memory(work, kl.Bernoulli, 1.0 * (rng.random(len(X)) < special.expit(eta)), X)
