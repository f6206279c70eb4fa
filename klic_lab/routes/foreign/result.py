"""A fit of which only the rows' log-likelihoods and their derivatives are known."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.contract.criteria import Criteria
from klic_lab.contract.dependence import Dependence
from klic_lab.contract.information import Information
from klic_lab.contract.jackknife import Jackknife, Moves, RowDerivatives, Whitened
from klic_lab.contract.robust import RobustErrors
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError
from klic_lab.lazy import lazy
from klic_lab.report import Report, Reported
from klic_lab.routes.fit.terms import terms_by_name

from .one_step import OneStep

MOST_GAIN = 0.05
"""How far below its peak a converged log-likelihood may be: a third of a standard error."""


@dataclass(eq=False, repr=False)
class ForeignFit(Criteria, RobustErrors, Reported):
    """What `from_arrays` returns. It has the criteria, ``I``, ``J`` and ``se`` of a `Fit`.

    Attributes:
        name: The model's name in tables.
        params: The estimates by name; nan if they were not given.
        observations: The rows. Their responses are nan if unknown.
        logliks: Each row's log-likelihood.
        working_scores: Coordinates by rows.
        hessian: That of the total; None if the estimate is not at a smooth peak.
        hessians: Each row's, with the rows last, if known.
        discrete: Whether the likelihood is a probability, if known.
    """

    name: str
    params: pd.Series
    observations: Observations
    logliks: np.ndarray
    working_scores: np.ndarray
    hessian: np.ndarray | None
    hessians: np.ndarray | None
    discrete: bool | None = None

    coefficients = 0

    def __post_init__(self) -> None:
        self.names, self.dependence = self.params.index, self.observations.dependence
        self.k, self.n = self.working_scores.shape
        self.loglik, self.has_hessian = float(self.logliks.sum()), self.hessian is not None
        self.terms = terms_by_name(self.names)
        self.why_no_hessian = (
            f"The curvature of {self.name} does not settle at its estimate (a boundary, separated "
            "data or a kink)"
        )
        if self.hessians is None:
            self.jackknife_notes = (
                f"“{self.name}” has only the total Hessian, so its rows are given equal leverage.",
            )

    def _by_name(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self.names)

    @lazy
    def _moments(self) -> Information:
        if self.hessian is None:
            raise KlicError("irregular", f"{self.why_no_hessian}, so I and J do not exist.")
        J, none = self.dependence.J(self.working_scores), np.zeros(self.k, bool)
        return Information(-self.hessian / self.n, J, np.eye(self.k), none, none)

    @lazy
    def _unvaried(self) -> np.ndarray:
        """Steps, as columns, along which no score varies, as when one unit determines them."""
        root, steps = self._moments.root, []
        for way in self.dependence.ways:
            values, vectors = np.linalg.eigh(way.J(root.T @ self.working_scores))
            steps.append(root @ vectors[:, values <= 1e-6 * min(values[-1], 1)])
        return np.hstack(steps)

    @lazy
    def _information(self) -> Information:
        if self.hessians is not None:
            return super()._information
        return replace(self._moments, lone=self._unvaried @ self._unvaried.T)

    def _row_derivatives(self) -> RowDerivatives:
        assert self.hessians is not None
        first = np.pad(self.working_scores, [(1, 0), (0, 0)])
        second = np.pad(self.hessians, [(1, 0), (1, 0), (0, 0)])
        return RowDerivatives(np.empty((0, self.n)), first, second, np.arange(self.k))

    @lazy
    def jackknife(self) -> Any:
        """What leaving out each row or cluster does to the estimates."""
        if self.hessians is not None:
            return Jackknife(self._row_derivatives(), self._moments.held, self.dependence)
        return EvenJackknife(self._moments.root / self.n**0.5, self.working_scores, self.dependence)

    @lazy
    def unseen(self) -> float:
        """How many parameters tr(I⁻¹J) misses."""
        return self._unvaried.shape[1]

    def logliks_after(self, steps: np.ndarray) -> np.ndarray:
        """The rows' log-likelihoods after each of some steps from the estimate, to second order."""
        if self.hessians is None:
            bend = -np.vecdot(steps @ self._moments.I, steps)[:, None]
        else:
            squares = (steps[:, :, None] * steps[:, None]).reshape(len(steps), -1)
            bend = squares @ self.hessians.reshape(-1, self.n)
        return self.logliks + steps @ self.working_scores + bend / 2

    def refitter(self, count: int) -> OneStep:
        """What cross-validation uses in place of refits."""
        root = self._moments.root / self.n**0.5
        return OneStep(root, self.working_scores, self.hessians, self._unvaried, self.logliks_after)

    def _report(self) -> Report:
        table = pd.DataFrame({"estimate": self.params, "se": self.se, "se_model": self.se_model})
        facts = f"{self.dependence}; loglik {self.loglik:.3f}; AIC {self.aic:.2f}."
        return Report(self.name, table.dropna(axis=1, how="all"), [facts, *self.jackknife_notes])


@dataclass(eq=False)
class EvenJackknife:
    """The contract's `Jackknife` where every row is taken to have the mean Hessian."""

    root: np.ndarray
    scores: np.ndarray
    dependence: Dependence

    def __post_init__(self) -> None:
        n = self.dependence.n
        self.design, self.weights = Whitened(np.empty((0, n)), np.empty((0, 0))), np.ones(n)

    def by(self, way: Dependence) -> "EvenJackknife":
        return replace(self, dependence=way)

    @property
    def moves(self) -> Moves:
        root, dependence = self.root, self.dependence
        sums = dependence.sums(root.T @ self.scores)
        steps = sums / (1 - dependence.sums(self.weights) / dependence.n)
        drops = (steps * sums).sum(0)
        return Moves(root @ (steps @ steps.T) @ root.T, 0 * root, drops, 0 * drops)

    by_unit = moves
