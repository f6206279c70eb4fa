"""How often a confidence set from fits holds every model of least expected loss.

Every model is wrong. The last rows give the same leave-one-out losses as `cross_validate` returns
them, and as a bare table, which has no floor under its standard errors.
Run with a number of replicates (2,000).
"""

import sys

import numpy as np
import pandas as pd

import klic_lab as kl
from klic_lab.selection.losses import FOLDS

SIZES = (50, 200, 1000)


def counts(rng, n, mean, models):
    """Poisson regressions on negative binomial counts of size 1, with x and z each ±1."""
    x, z = rng.choice([-1.0, 1.0], (2, n))
    y = rng.negative_binomial(1, 1 / (1 + mean(x, z)))
    (y, x, z), weights = np.unique([y, x, z], axis=1, return_counts=True)
    columns = {"1": np.ones(len(y)), "x": x, "z": z}
    designs = {name: np.column_stack([columns[c] for c in name]) for name in models}
    return {name: kl.fit(kl.Poisson, y, X, weights=weights) for name, X in designs.items()}


def line(rng, n, slope):
    """Normal regressions where the noise grows with |x|. Rounding to ¼ saves refits."""
    x = np.round(4 * rng.normal(size=n)) / 4
    y = np.round(4 * (slope * x + np.abs(x) * rng.normal(size=n))) / 4
    (y, x), weights = np.unique([y, x], axis=1, return_counts=True)
    designs = {"1": None, "1x": np.column_stack([x**0, x])}
    return {name: kl.fit(kl.Normal, y, X, weights=weights) for name, X in designs.items()}


def tied_counts(rng, n):
    return counts(rng, n, lambda x, z: 3 * np.exp(0.4 * (x + z)), ["1x", "1z", "1"]), ["1x", "1z"]


def needless_in_counts(rng, n):
    return counts(rng, n, lambda x, z: 3 + 0 * x, ["1", "1x"]), ["1"]


def borderline_in_counts(rng, n):
    # A slope of one standard error gains what it costs to estimate, to first order.
    slope = np.sqrt(4 / 3 / n)
    return counts(rng, n, lambda x, z: 3 * np.exp(slope * x), ["1", "1x"]), ["1", "1x"]


def needless_in_line(rng, n):
    return line(rng, n, 0), ["1"]


def borderline_in_line(rng, n):
    return line(rng, n, np.sqrt(3 / n)), ["1", "1x"]


CASES = {
    "Poisson, two tied regressors": tied_counts,
    "Poisson, a needless slope": needless_in_counts,
    "Poisson, a slope just worth its cost": borderline_in_counts,
    "Line, a needless slope": needless_in_line,
    "Line, a slope just worth its cost": borderline_in_line,
}


def least_pvalues(case, n, reps, given="fits", folds=None):
    """In each replicate, the least p-value among the best models."""
    rng, found = np.random.default_rng(n), []
    for seed in range(reps):
        models, best = case(rng, n)
        weights = models["1"].observations.weights if given == "a bare table" else None
        if given != "fits":
            models = {name: -kl.cross_validate(fit).logliks for name, fit in models.items()}
        if given == "a bare table":
            models = pd.DataFrame(models)
        result = kl.confidence_set(models, reps=500, seed=seed, weights=weights, folds=folds)
        found.append(result.pvalues[best].min())
    return np.array(found)


def report(name, n, reps, given="fits", folds=None):
    pvalues = least_pvalues(CASES[name], n, reps, given, folds)
    given += f", {folds} folds" if folds else ""
    shares = "".join(f"{np.mean(pvalues >= alpha):>8.1%}" for alpha in (0.05, 0.1))
    print(f"{f'{name}, from {given}':<66}{n:>6}{shares}", flush=True)


if __name__ == "__main__":
    reps = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print(f"{f'coverage in {reps:,} replicates':<66}{'n':>6}{'95%':>8}{'90%':>8}")
    for n in SIZES:
        for name in CASES:
            report(name, n, reps)
        for given in ("cross_validate's losses", "a bare table"):
            report("Poisson, a slope just worth its cost", n, reps, given)
    for name in CASES:
        report(name, SIZES[-1], reps, folds=FOLDS)
