"""A fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp
from scipy import special

from klic_lab.arguments import Seed
from klic_lab.contract.density import Density
from klic_lab.contract.fitted import Errors
from klic_lab.contract.information import Information
from klic_lab.contract.jackknife import RowDerivatives
from klic_lab.contract.robust import RobustErrors
from klic_lab.errors import KlicError
from klic_lab.lazy import lazy
from klic_lab.progress import shows_progress
from klic_lab.report import Report

from .bands import Band, survival_table
from .density import FitDensity
from .effects import marginal_effects
from .intervals import delta_table, parameter_table
from .maximum import Maximum
from .residuals import Residual, residuals
from .summary import summarise
from .terms import terms_of


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Maximum, RobustErrors):
    """What `fit` returns. A quantity that does not exist raises a `KlicError` that says why."""

    @property
    def has_hessian(self) -> bool:
        """False if the family has a kink or an irregular support, and so no I, J or errors."""
        return bool(self.estimates.has_hessian[0])

    @property
    def coefficients(self) -> int:
        """How many of the parameters, which come first, belong to the linear predictor."""
        return len(self.observations.names)

    @property
    def terms(self) -> dict[str, list[str]]:
        """The coefficients of each term of the formula, and of each of its variables."""
        return terms_of(self.observations)

    @property
    def why_no_hessian(self) -> str:
        """The start of a sentence that explains it, if `has_hessian` is false."""
        family = self.model.family
        if self.model.kinks and family.may_be_regular():
            return f"As a function of its parameters {family.name} has a kink"
        return family.why_irregular

    @lazy
    def _moments(self) -> Information:
        if not self.has_hessian:
            advice = " with one-way clusters" * (len(self.dependence.ways) > 1)
            raise KlicError(
                "irregular",
                f"{self.why_no_hessian}, so the Hessian, and the standard errors and TIC made from "
                f"it, do not exist. Use bootstrap(fit){advice}.",
            )
        information = self.estimates.sole_information
        if self.dependence.independent:
            return information
        return replace(information, J=self.dependence.J(self.working_scores))

    @property
    def working_scores(self) -> np.ndarray:
        """The scores in the coordinates of `information`, as coordinates by rows."""
        return self.estimates.scores[0]

    @property
    def scores(self) -> np.ndarray:
        """Each row's score at the estimate, rows by parameters."""
        return self.observations.where_defined(super().scores.T).T

    def _row_derivatives(self) -> RowDerivatives:
        X, first, second, order = self.estimates.row_derivatives()
        return RowDerivatives(X[0], first[0], second[0], order)

    @lazy
    def density(self) -> Density:
        """The model as a function of those coordinates, as the tests use it."""
        return FitDensity(self.estimates, self.observations, self.estimates.rows)

    @property
    def se_model(self) -> pd.Series:
        """The errors from I alone, which trust the model; nan for a pseudo-likelihood."""
        return super().se_model * np.nan if self.observations.pseudo else super().se_model

    def covariance(self, errors: Errors = "sandwich") -> pd.DataFrame:
        """The covariance of the estimates, as a table by name.

        Args:
            errors: ``"sandwich"``; ``"model"``, which trusts the model; ``"HC1"``, the sandwich
                times n/(n − p) for p coefficients; or ``"jackknife"``, of the HC3 type.
        """
        return pd.DataFrame(self.information(errors).sandwich / self.n, self.names, self.names)

    @shows_progress("Finding the errors")
    def summary(self, level: float = 0.95, errors: Errors = "jackknife") -> pd.DataFrame:
        """A table of estimates, errors, intervals, and tests that each coefficient is 0.

        Args:
            level: The confidence level.
            errors: As in `covariance`. The default is that of `wald_test`: the jackknife, with a
                t law on the degrees of freedom in the column ``df``. The others use the normal law,
                except on the cosine series of ``lags="auto"``.
        """
        table, df = parameter_table(self, level, errors)
        table.insert(2, "se_model", self.se_model)
        if p := self.coefficients:
            table["z"] = (table["estimate"] / table["se"])[:p]
            table["pvalue"] = 2 * special.stdtr(df, -table["z"].abs())
        return table.assign(df=df) if errors == "jackknife" or np.isfinite(df).any() else table

    def conf_int(self, level: float = 0.95, errors: Errors = "jackknife") -> pd.DataFrame:
        """The intervals of `summary` for the pseudo-true values, as ``lower`` and ``upper``."""
        return parameter_table(self, level, errors)[0][["lower", "upper"]]

    @shows_progress("Finding the errors")
    def delta(
        self,
        function: Callable[[pd.Series], Any] | sp.Expr,
        level: float = 0.95,
        errors: Errors = "jackknife",
    ) -> pd.Series | pd.DataFrame:
        """The error and interval for a function of the parameters, by the delta method.

        The limits are the function's values at the ends of the interval along its gradient, so
        those of an odds ratio are the exponentials of its coefficient's.

        Args:
            function: Takes ``params`` and returns a number, or a dict or array of numbers. Or a
                SymPy expression whose symbols have the parameters' names.
            level: The confidence level.
            errors: As in `summary`.

        Returns:
            ``estimate``, ``se``, ``lower`` and ``upper``: a series, or a row for each number.
        """
        return delta_table(self, function, level, errors)

    @shows_progress("Predicting")
    def predict(
        self,
        data: Any = None,
        what: str | float = "mean",
        *,
        level: float | None = None,
        errors: Errors = "jackknife",
        offset: Any = None,
        trials: Any = None,
    ) -> np.ndarray | pd.DataFrame:
        """A feature of the fitted distribution in each row.

        Args:
            data: New rows, as a data frame or a matrix like the fitted one. By default the
                fitted rows.
            what: ``"mean"``; ``"link"`` for the linear predictor; a parameter's name; or a
                number between 0 and 1 for that quantile.
            level: If given, add standard errors and confidence intervals, built as in `delta`.
            errors: As in `summary`.
            offset: For the new rows, where the fit's was not a column's name.
            trials: Likewise.

        Returns:
            An array; or with ``level``, a table of ``estimate``, ``se``, ``lower`` and ``upper``.
        """
        if level is None:
            return super().predict(data, what, offset=offset, trials=trials)
        seen = self._rows_for(what, data, offset, trials)
        return Band(self, self.estimates, seen, what, errors).table(level)

    @shows_progress("Predicting")
    def survival(
        self,
        times: Any,
        data: Any = None,
        *,
        level: float | None = 0.95,
        errors: Errors = "jackknife",
        offset: Any = None,
        trials: Any = None,
    ) -> pd.DataFrame:
        """The chance that the response exceeds each of some times, with intervals as in `predict`.

        Args:
            times: One number or several.
            data: New rows, as in `predict`, and likewise ``errors``, ``offset`` and ``trials``.
            level: The confidence level; None for the estimates alone.

        Returns:
            A table indexed by time, and in a regression by row too.
        """
        self.observations.check_distribution("A survival probability")
        seen = self._rows_for("mean", data, offset, trials)
        return survival_table(self, self.estimates, seen, times, level, errors)

    def marginal_effects(
        self,
        variables: str | Sequence[str] | None = None,
        what: str = "mean",
        *,
        level: float = 0.95,
        errors: Errors = "jackknife",
    ) -> pd.DataFrame:
        """How the prediction changes with each variable, on average over the fitted rows.

        A number gets a slope, through every term that it enters. A category, or a 0 or 1, gets the
        change from its first level. Any offset stays as it is.

        Args:
            variables: Columns of the data or of the design matrix; by default all that are used.
            what: ``"mean"``, ``"link"`` or a parameter's name.
            level: The confidence level, for intervals built as in `delta`.
            errors: As in `summary`. All but ``"model"`` allow for the sampling of the regressors.

        Returns:
            A table of ``estimate``, ``se``, ``lower`` and ``upper``, with a row for each effect.
        """
        if not isinstance(what, str):
            raise KlicError("invalid_input", f"what must be a name such as 'mean', not {what!r}.")
        band = partial(Band, self, self.estimates, what=what, errors=errors)
        return marginal_effects(self, self.observations, band, variables, level, errors)

    @shows_progress("Finding the residuals")
    def residuals(self, kind: Residual = "response", seed: Seed = 0) -> np.ndarray:
        """An array with each row's residual.

        Args:
            kind: ``"response"`` is y less its fitted mean, and ``"pearson"`` is that over the
                fitted standard deviation; both are nan for a censored row. ``"quantile"`` is
                Φ⁻¹(F(y)), which is standard normal if the model is right.
            seed: For a count or a censored row, F(y) is drawn at random within its step.
        """
        return residuals(self.estimates, self.observations, kind, seed)

    def _report(self) -> Report:
        return summarise(self)
