"""Fitting one model again with other weights, many times: for folds and for resamples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from klic_lab.data.observations import Observations
from klic_lab.limits import Cost
from klic_lab.solver.cost import fit_cost, outliers_cost
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.maximise import estimate
from klic_lab.solver.model import Model
from klic_lab.solver.newton import Outcome, Peaks
from klic_lab.solver.outliers import levels_off
from klic_lab.solver.rows import Rows

from .expansion import Expansion
from .forecaster import Forecaster, paired_logliks

_SEARCH = 40  # how much more a refit takes where it needs many starts or many climbs


@dataclass(eq=False)
class Refitter:
    """The contract's `Refitter`, for a model that the solver fits.

    Attributes:
        observations: The data.
        estimates: The fit to them.
        solve: Takes ``weights=``, as samples by rows, to their estimates.
    """

    observations: Observations
    estimates: Estimates
    solve: Callable[..., Estimates]

    _FITS = 4  # that one refit costs, where it must keep within constraints

    @property
    def _effort(self) -> int:
        return _SEARCH

    @property
    def forecaster(self) -> Forecaster | None:
        return None

    def cost(self, columns: float | None = None) -> Cost:
        """That of one refit, or of one with only so many columns."""
        seen = self.observations
        columns = len(seen.names) if columns is None else columns
        fitting = fit_cost(self.estimates.model, len(seen.y), columns, seen.censored_share)
        return self._FITS * fitting + Cost(numbers=5 * len(seen.y))  # and its weights

    @property
    def size(self) -> float:
        return (len(self.observations.y) + self.estimates.theta.shape[1] ** 2) * self._effort

    @property
    def columns(self) -> list[np.ndarray]:
        seen = self.observations
        regressors = () if seen.X is None else seen.X.T
        columns = (*regressors, seen.y, seen.offset, seen.event, *seen.columns.values())
        return [column for column in columns if column is not None]

    def __call__(self, weights: np.ndarray) -> Estimates:
        return self.solve(weights=weights)

    def logliks(self, refits: Any) -> np.ndarray:
        if not (edge := refits.status == "boundary").any():
            return refits.logliks
        # The solver stops short of the boundary. One more step changes only what has no limit.
        further = refits.theta + edge[:, None] * refits.peaks.step
        beyond = replace(refits, peaks=refits.peaks._replace(theta=further)).logliks
        return np.where(beyond < refits.logliks - 0.01, -np.inf, refits.logliks)

    def logliks_at(self, refits: Any, sample: np.ndarray, row: np.ndarray) -> np.ndarray:
        few = len(row) <= 4 * len(refits.status)
        if few and refits.model.family.regular and (refits.status == "converged").all():
            return paired_logliks(refits, refits.theta[sample], row)
        return self.logliks(refits)[sample, row]


@dataclass(eq=False)
class UnconstrainedRefitter(Refitter):
    """Starts each refit near its answer, if about ``count`` refits will repay working that out."""

    count: int

    _FITS = 1

    def cost(self, columns: float | None = None) -> Cost:
        return super().cost(columns) + outliers_cost(self.estimates)

    @property
    def _effort(self) -> int:
        model = self.estimates.model
        return 1 if _stays_near(model) and not model.kinks else _SEARCH

    @cached_property
    def _expansion(self) -> Expansion | None:
        """None where there is no Hessian, or where so few refits would not repay the work."""
        estimates, k = self.estimates, self.estimates.theta.shape[1]
        smooth = estimates.status[0] == "converged" and estimates.model.has_hessian
        if smooth and 0 < 8 * k < self.count:
            return Expansion(estimates, self.observations.frequencies)
        return None

    @property
    def forecaster(self) -> Forecaster | None:
        model, k = self.estimates.model, self.estimates.theta.shape[1]
        one_peak = _stays_near(model) and model.family.regular and not levels_off(model)
        if one_peak and self.count > 1000 + 20 * k and self._expansion:
            return Forecaster(self._expansion)
        return None

    def __call__(self, weights: np.ndarray) -> Estimates:
        model, rows = self.estimates.model, replace(self.estimates.rows, weights=weights)
        if self._expansion and self._expansion.is_small:
            near = estimate(model, rows, self._expansion.predict(weights))
        else:
            near = self.solve(weights=weights)
        # The highest peak need not be the one that lies near the estimate.
        settled = _stays_near(model) or model.kinks  # whose refits start afresh
        peaks = near.peaks if settled else _higher(near, estimate(model, rows))
        # A kink or a boundary can hide from the solver that some coefficient is undetermined.
        outcome = np.where(
            left_collinear(self.estimates.rows, weights), Outcome.FLAT, peaks.outcome
        )
        outcome[self._constant(weights)] = Outcome.UNBOUNDED
        return replace(near, peaks=peaks._replace(outcome=outcome))

    def _constant(self, weights: np.ndarray) -> np.ndarray:
        """Which samples keep one value of a continuous response, with a spread to estimate."""
        seen, family, used = self.observations, self.estimates.model.family, weights > 0
        if family.discrete or len(family.symbols) < 2 or seen.offset is not None or seen.columns:
            return np.zeros(len(weights), bool)
        return ~(used & (seen.y != seen.y[used.argmax(1), None])).any(1)


def left_collinear(rows: Rows, weights: np.ndarray) -> np.ndarray:
    """Which samples of weights keep too few of a fit's rows to determine every coefficient."""
    if rows.design is None:
        return np.zeros(len(weights), bool)
    X = rows.design.columns[0] * (1 if rows.weights is None else rows.weights[0] > 0)
    basis = np.linalg.qr(X.T).Q.T
    # Rows whose leverages add to less than 1 cannot take a whole direction with them.
    doubtful = (weights == 0) @ np.square(basis).sum(0) > 1 - 1e-6
    for sample in np.flatnonzero(doubtful):
        left = basis * (weights[sample] > 0)
        doubtful[sample] = np.linalg.eigvalsh(left @ left.T)[0] < 1e-14
    return doubtful


def _stays_near(model: Model) -> bool:
    """Whether a refit's highest peak is the one by the estimate, in any parameters."""
    family, traits = model.family, model.family.root.traits
    return traits.one_peak and all(symbol.name in traits.known for symbol in family.regressors)


def _higher(near: Estimates, afresh: Estimates) -> Peaks:
    higher = afresh.found & ~(near.loglik >= afresh.loglik - 1e-9)
    records = (np.where(higher, a.T, b.T).T for a, b in zip(afresh.peaks, near.peaks, strict=True))
    return Peaks(*records)
