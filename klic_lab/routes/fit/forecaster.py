"""The log-likelihoods of left-out rows, at the estimates that an `Expansion` forecasts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from klic_lab.limits import Cost, batches
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.likelihood import Likelihood
from klic_lab.solver.newton import Peaks
from klic_lab.solver.rows import Rows

from .expansion import Expansion


@dataclass(frozen=True)
class Forecaster:
    """The contract's `Forecaster`, for a model that the solver fits."""

    expansion: Expansion

    def cost(self) -> Cost:
        n, k = len(self.expansion.frequencies), self.expansion.estimates.theta.shape[1]
        return Cost(numbers=n * (700 + 15 * k**2), products=7 * n * k**3, held=20 * n + 6 * k**3)

    def __call__(
        self, fold: np.ndarray, row: np.ndarray, removed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        fit, count = self.expansion.estimates, fold[-1] + 1
        ends = np.searchsorted(fold, np.arange(count + 1))
        values, doubt = np.empty(len(row)), np.empty(count)
        for first, stop in batches(count, 4 * (fit.theta.shape[1] + 1) ** 2 * len(row) / count):
            some, starts = slice(ends[first], ends[stop]), ends[first:stop] - ends[first]
            theta, doubt[first:stop] = self.expansion.without(row[some], removed[some], starts)
            values[some] = paired_logliks(fit, theta[fold[some] - first], row[some])
        return values, doubt


def paired_logliks(fit: Estimates, theta: np.ndarray, row: np.ndarray) -> np.ndarray:
    """The log-likelihood of each of these rows of a fit, at a point of its own."""

    def alone(part: Any) -> Any:
        return None if part is None else part[0].T[row][..., None]

    old, count = fit.rows, len(row)
    design = old.design and replace(old.design, columns=alone(old.design.columns))
    columns = {name: alone(column) for name, column in old.columns.items()}
    rows = Rows(alone(old.y), None, design, alone(old.offset), columns, alone(old.event))
    peaks = Peaks(theta, np.zeros(count), np.zeros(count, int), 0 * theta)
    logliks = Estimates(fit.model, rows, Likelihood(fit.model, rows), peaks).logliks[:, 0]
    return logliks if old.importance is None else logliks * old.importance[0, row]
