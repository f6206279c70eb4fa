"""Where slightly different weights will take the estimate, without a pass over the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from klic_lab.contract.jackknife import RowDerivatives
from klic_lab.solver.estimates import Estimates, quietly
from klic_lab.solver.likelihood import Likelihood

_STEP = 1e-4


@dataclass(frozen=True)
class Expansion:
    """The score equation to second order about a fit, in coordinates where I is the identity.

    Attributes:
        estimates: One fit, which has a Hessian and is not on a boundary.
        frequencies: Its weights.
    """

    estimates: Estimates
    frequencies: np.ndarray

    @property
    def is_small(self) -> bool:
        """Whether every row's Hessian can be held at once, as `predict` needs."""
        k = self.estimates.theta.shape[1]
        return (len(self.frequencies) + k) * k**2 <= 2**22

    @quietly
    def predict(self, weights: np.ndarray) -> np.ndarray:
        """For each row of weights, the solver's coordinates; the fit's own if the move is large."""
        changes = np.tensordot(weights - self.frequencies, self._every_share, 1)
        first, step = changes[..., -1], self._step(changes)
        trusted = np.vecdot(step, step) < np.minimum(0.1, 4 * np.vecdot(first, first))
        return self.estimates.theta + np.where(trusted[:, None], step, 0) @ self._root.T

    @quietly
    def without(
        self, row: np.ndarray, removed: np.ndarray, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For runs of rows that each lose some weight: the solver's coordinates, and the doubt.

        The doubt is the order of the next term's effect on a left-out row's log-likelihood.
        """
        changes = np.add.reduceat(-removed[:, None, None] * self._shares(row), starts)
        first, step = changes[..., -1], self._step(changes)
        length = np.linalg.norm(first, axis=1)
        leverage = np.linalg.norm(changes[..., :-1], axis=(1, 2))
        bend = np.linalg.norm(step - first, axis=1) / (length + 1e-12)
        doubt = (self._n * length**2 + leverage) * (leverage + bend) ** 2
        return self.estimates.theta + step @ self._root.T, doubt

    def _step(self, changes: np.ndarray) -> np.ndarray:
        """To the root of the score, after changes in the mean Hessian and, last, the mean score."""
        (score, third), k = self._score_and_third, len(self._root)
        step = first = score + changes[..., k]
        for _ in range(5):
            bend = changes[..., :k] + (step / 2 @ third.reshape(k, -1)).reshape(-1, k, k)
            step = first + np.vecdot(bend, step[:, None])
        return step

    def _shares(self, row: np.ndarray) -> np.ndarray:
        """What one observation from each of these rows adds to the mean Hessian and score."""
        X, first, second, order = self._rows
        root, p = self._root[order], len(X)
        slots = np.empty((len(row), len(first), len(root)))
        slots[:, 0], slots[:, 1:] = X[:, row].T @ root[:p], root[p:]
        sides = np.concatenate([second[..., row].T @ slots, first[:, row].T[..., None]], -1)
        return slots.mT / self._n @ sides

    @cached_property
    def _every_share(self) -> np.ndarray:
        return self._shares(np.arange(len(self.frequencies)))

    @cached_property
    def _n(self) -> float:
        return float(self.frequencies.sum())

    @property
    def _root(self) -> np.ndarray:
        """Takes a step in these coordinates to one in the solver's."""
        return self.estimates.sole_information.root

    @cached_property
    def _rows(self) -> RowDerivatives:
        X, first, second, order = self.estimates.row_derivatives()
        return RowDerivatives(X[0], first[0], second[0], order)

    @cached_property
    def _score_and_third(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean score, which is 0 only to the solver's tolerance, and mean third derivatives."""
        fit, root = self.estimates, self._root
        points = fit.theta + _STEP * np.vstack([0 * fit.theta, root.T, -root.T])
        local = Likelihood(fit.model, fit.rows)(points, np.zeros(len(points), int))
        ahead, behind = np.split(local.hessian[1:], 2)
        return local.gradient[0] @ root, root.T @ (ahead - behind) @ root / (2 * _STEP)
