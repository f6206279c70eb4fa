"""One Newton step from the estimate, in place of a refit that cannot be made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from klic_lab.limits import Cost


class Steps(NamedTuple):
    """A step for each sample of weights. It is 0 where the rows left do not determine it."""

    steps: np.ndarray
    found: np.ndarray

    @property
    def status(self) -> np.ndarray:
        return np.where(self.found, "converged", "not_unique")


@dataclass(eq=False)
class OneStep:
    """The contract's `Refitter`, for a fit to rows of weight 1.

    Attributes:
        root: Its columns are steps in which minus the total Hessian is the identity.
        scores: Coordinates by rows.
        hessians: Each row's, with the rows last. If None, each is taken as their mean.
        unvaried: Steps along which no score varies, as columns.
        logliks_after: Takes steps to the rows' log-likelihoods there.
    """

    root: np.ndarray
    scores: np.ndarray
    hessians: np.ndarray | None
    unvaried: np.ndarray
    logliks_after: Callable[[np.ndarray], np.ndarray]

    forecaster = None

    def __post_init__(self) -> None:
        k, n = self.scores.shape
        self.size, self.columns = n + k**2, [np.arange(n)]
        self._shares = None
        if self.hessians is not None:
            self._shares = (-self.root.T @ self.hessians.T @ self.root).reshape(n, -1)

    def cost(self) -> Cost:
        k, n = self.scores.shape
        return Cost(numbers=6 * (n + k**2), products=n * k + 40 * k**3, calls=1)

    def __call__(self, weights: np.ndarray) -> Steps:
        identity, changes = np.eye(len(self.root)), weights - 1
        if self._shares is None:
            left = identity * weights.mean(1)[:, None, None] * (not self.unvaried.size)
        else:
            lost = sparse.csr_array(changes) @ self._shares
            left = identity + lost.reshape(-1, *identity.shape)
        found = np.linalg.eigvalsh(left)[:, 0] > 1e-5
        left[~found] = identity
        steps = np.linalg.solve(left, (changes @ self.scores.T @ self.root)[..., None])[..., 0]
        return Steps(found[:, None] * steps @ self.root.T, found)

    def logliks(self, refits: Steps) -> np.ndarray:
        return self.logliks_after(refits.steps)

    def logliks_at(self, refits: Steps, sample: np.ndarray, row: np.ndarray) -> np.ndarray:
        return self.logliks(refits)[sample, row]
