"""The four kinds of standard error, for any fit that meets the contract."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from klic_lab.errors import KlicError, unknown_name
from klic_lab.lazy import lazy
from klic_lab.limits import jackknife_cost
from klic_lab.progress import Progress

from .degrees import degrees_of_freedom
from .fitted import Errors
from .information import Information, SandwichParts
from .jackknife import Jackknife, RowDerivatives


def unknown_errors(errors: object, kinds: Any = Errors) -> KlicError:
    if ours := {"HC0": "sandwich", "HC3": "jackknife"}.get(str(errors).upper()):
        return KlicError("invalid_input", f"For {errors}, write errors={ours!r}.")
    return unknown_name("kind of errors", errors, get_args(kinds))


def hc1_factor(n: int, coefficients: int, allows_for_mean: bool = False) -> float:
    if n <= coefficients:
        raise KlicError("too_few_rows", f"HC1 needs more than {coefficients} rows.")
    return (n - allows_for_mean) / (n - coefficients)


class RobustErrors(SandwichParts):
    """Errors for one fit or a batch, from its ``_moments``, ``_row_derivatives`` and the like.

    A parameter that is not identified without some one row or cluster has no robust error. That
    unit's residual is 0 whatever the truth, so its noise appears in no score.
    """

    n: Any
    k: Any
    coefficients: Any
    dependence: Any
    working_scores: Any
    jackknife_notes: tuple[str, ...] = ()

    @property
    def _moments(self) -> Information:
        """I, and the J that the dependence gives."""
        raise NotImplementedError

    def _row_derivatives(self) -> RowDerivatives:
        raise NotImplementedError

    def _by_name(self, values: np.ndarray) -> Any:
        raise NotImplementedError

    @lazy
    def jackknife(self) -> Jackknife:
        """What leaving out each row or cluster does to the estimates."""
        held = self._moments.held
        return Jackknife(self._row_derivatives(), held, self.dependence)

    @lazy
    def _information(self) -> Information:
        # No score varies in a direction that one unit determines, so a J that is summed over the
        # same units shows when to look for one.
        moments, ways = self._moments, self.dependence.ways
        if ways == [self.dependence] and not moments.has_singular_J:
            return moments
        moves = [self.jackknife.by(way).moves for way in ways]
        if not any(part.alone.any() for part in moves):
            return moments
        return replace(moments, lone=self.n * sum(part.lone for part in moves))

    @property
    def _is_large(self) -> bool:
        """Whether a bar and an estimate of the cost are worth their few microseconds."""
        return self.n * self.k**2 > 1e8

    @lazy
    def _small_sample(self) -> Information:
        if self._is_large:
            rows, ways = len(self.dependence.frequencies), len(self.dependence.ways)
            jackknife_cost(rows, self.k, ways).check(
                f"The jackknife of {rows:,} rows and {self.k:,} parameters", "Use errors='HC1'."
            )
        I = self._information.I
        J, *floors = self.dependence.combined(
            lambda way: self.n * I @ self.jackknife.by(way).moves.covariance @ I
        )
        return replace(self._information, J=J, floors=floors)

    def information(self, errors: Errors = "sandwich") -> Information:
        """I, and the version of J that gives these errors."""
        if errors == "sandwich":
            return self._information
        if errors == "model":
            return replace(self._moments, J=self._moments.I)
        if errors == "jackknife":
            return self._small_sample
        if errors != "HC1":
            raise unknown_errors(errors)
        factor = hc1_factor(self.n, self.coefficients or self.k, self.dependence.allows_for_mean)
        return replace(self._information, J=factor * self._information.J)

    def degrees_of_freedom(self, gradients: np.ndarray, jointly: bool = True) -> np.ndarray:
        """Those of the jackknife variance of each set of functions, given as sets by q by k."""
        each, scores = map(self.jackknife.by, self.dependence.ways), self.working_scores
        return np.min([degrees_of_freedom(one, scores, gradients, jointly) for one in each], 0)

    def standard_errors(self, errors: Errors = "sandwich") -> pd.Series:
        """Standard errors of any kind that `Fit.covariance` offers, by name."""
        if not self._is_large:
            return self._errors(errors)
        with Progress("Finding the errors"):
            return self._errors(errors)

    def _errors(self, errors: Errors) -> pd.Series:
        return self._by_name(self.information(errors).deviations / self.n**0.5)

    @property
    def se(self) -> pd.Series:
        """The plain sandwich standard errors, which hold in large samples if the model is wrong."""
        return self.standard_errors()

    @property
    def se_model(self) -> pd.Series:
        """The standard errors from I alone, which hold only when the model is right."""
        return self._by_name(self._moments.model_deviations / self.n**0.5)

    @property
    def scores(self) -> np.ndarray:
        """Each row's score at the estimate, rows by parameters."""
        return self.working_scores.mT @ self._moments.to_parameters
