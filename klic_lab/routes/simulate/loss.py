"""How well given parameters fit: the samples, fresh samples, and the truth itself."""

from collections.abc import Callable
from typing import Any

import numpy as np

from klic_lab.expectation.numeric.quadrature import Columns, Function, Quadrature
from klic_lab.families.distribution import Distribution
from klic_lab.families.family import Family
from klic_lab.limits import Cost
from klic_lab.routes.project.joint import Joint

from .candidate import Candidate
from .experiment import Draws, Experiment
from .prepared import Prepared

_FITS_AT_ONCE = 250
_NUMBERS_AT_ONCE = 2**17
_ROWS_AT_ONCE = 64


def loglik_at(
    experiment: Experiment,
    prepared: Prepared,
    params: np.ndarray,
    limit: Distribution | None,
    chunk: int,
) -> np.ndarray:
    """Each sample's log-likelihood at one point, or under the ``limit`` if it is at infinity."""
    draws = experiment.draws(chunk)
    if limit is not None:
        return limit.logpdf(draws.y, draws.columns).sum(1)
    with np.errstate(all="ignore"):
        return prepared.logliks(params[None], prepared.arrays(draws)).sum(1)


def validated(
    experiment: Experiment, prepared: Prepared, params: np.ndarray, chunk: int
) -> np.ndarray:
    """Each fit's mean loss on its own fresh sample."""
    params, draws = params[experiment.replicates(chunk)], experiment.draws(chunk, validation=True)
    with np.errstate(all="ignore"):
        losses = -prepared.logliks(params, prepared.arrays(draws)).mean(1)
    return np.where(np.isnan(params).any(1), np.nan, losses)


def integrated(
    experiment: Experiment, prepared: Prepared, params: np.ndarray, chunk: int
) -> np.ndarray:
    """Each fit's exact loss."""
    return expected(experiment, prepared, params[experiment.replicates(chunk)])


def expected(experiment: Experiment, prepared: Prepared, params: np.ndarray) -> np.ndarray:
    """−E log f(Y; θ) for each row of parameters."""
    losses, found = np.full(len(params), np.nan), np.flatnonzero(~np.isnan(params).any(1))
    # Where each density bends or ends in its own place, few can share a rule.
    at_once = _FITS_AT_ONCE if prepared.model.family.regular and not prepared.model.kinks else 10
    mean = mean_under(experiment, prepared.model.family)
    for start in range(0, len(found), at_once):
        which = found[start : start + at_once]
        losses[which] = -mean(_log_densities(prepared, params[which]), len(which))
    return losses


def check_cost(experiment: Experiment, reps: int) -> None:
    """Refuse the exact losses of so many fits: each needs a quadrature at every design point."""
    regressors = len(getattr(experiment.truth, "design", ()))
    points = experiment.n if experiment.design else min(50**regressors, 40_000)
    (reps * Cost(numbers=5000 * points)).check(
        f"Integrating the losses of {reps:,} fits at {points:,} design points",
        "Use fewer reps.",
        simulated=True,
    )


def losses_under(family: Family, truth: Any, params: np.ndarray) -> np.ndarray:
    """The same outside any simulation."""
    experiment = Experiment(truth, None, params.shape[1], 1, 0, 1, None, False)
    return expected(experiment, Prepared.of(Candidate(family), experiment), params)


def expected_of(experiment: Experiment, family: Family, distribution: Distribution) -> float:
    """−E log f(Y) for one distribution."""
    mean = mean_under(experiment, family)
    return -float(mean(lambda y, at: distribution.logpdf(y, at)[None], 1)[0])


def _log_densities(prepared: Prepared, params: np.ndarray) -> Function:
    def function(y: np.ndarray, at: Columns) -> np.ndarray:
        arrays, step = prepared.arrays(as_draws(y, at)), max(1, _NUMBERS_AT_ONCE // max(y.size, 1))
        parts = [
            prepared.logliks(params[i : i + step], arrays) for i in range(0, len(params), step)
        ]
        return np.broadcast_to(np.concatenate(parts), (len(params), y.size)).reshape(-1, *y.shape)

    return function


def as_draws(y: np.ndarray, at: Columns) -> Draws:
    """Quadrature's points as a single sample."""
    columns = {name: np.broadcast_to(c, y.shape).reshape(1, -1) for name, c in at.items()}
    return Draws(y.reshape(1, -1), columns)


def mean_under(experiment: Experiment, family: Family) -> Callable[[Function, int], np.ndarray]:
    """What averages so many functions of the response and the regressors over a new row."""
    joint, design = Joint(experiment.truth, family.log_density), experiment.design or {}
    starts = range(0, experiment.n if design else 0, _ROWS_AT_ONCE)
    blocks = [{name: c[i : i + _ROWS_AT_ONCE] for name, c in design.items()} for i in starts]
    with np.errstate(all="ignore"):
        rules = [Quadrature.of(experiment.response, at) for at in blocks]

    @np.errstate(all="ignore")
    def mean(function: Function, count: int) -> np.ndarray:
        floor = np.ones(count)
        if design:
            return np.hstack([rule.mean(function, None, floor) for rule in rules]).mean(1)
        return joint.mean(function, lambda _, rule, inner: rule.mean(inner, None, floor), floor)

    return mean
