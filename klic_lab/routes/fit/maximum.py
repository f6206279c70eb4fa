"""A model at its maximum: the estimates and what they say about rows, with no errors yet."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import Seed, probability, real_array, whole_number
from klic_lab.contract.criteria import Criteria
from klic_lab.contract.dependence import Dependence
from klic_lab.contract.leverage import unseen_parameters
from klic_lab.data.new_rows import new_rows
from klic_lab.data.observations import Observations
from klic_lab.data.tables import matched_samples
from klic_lab.errors import KlicError
from klic_lab.families.family import Family
from klic_lab.families.member import Member
from klic_lab.lazy import lazy
from klic_lab.progress import shows_progress
from klic_lab.report import Reported
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.maximise import estimate
from klic_lab.solver.model import Model
from klic_lab.solver.rows import Rows

from . import prediction
from .refits import Refitter, UnconstrainedRefitter


@dataclass(frozen=True, eq=False, repr=False)
class Maximum(Criteria, Reported):
    """What a `Fit` and a fit under constraints have in common.

    Attributes:
        family: The family that was fitted.
        observations: The data, as they were read.
        estimates: The solver's own result, a batch of one.
    """

    family: Family
    observations: Observations
    estimates: Estimates

    @property
    def model(self) -> Model:
        """The family with its link, as the solver sees it."""
        return self.estimates.model

    @cached_property
    def name(self) -> str:
        """The family, any unusual link, and the regressors."""
        seen, predictor = self.observations, self.family.root.traits.predictor
        if seen.X is None:
            return self.family.name
        link = "" if predictor and predictor.link == self.model.link else f" ({self.model.link})"
        return f"{self.family.name}{link}: {seen.formula or ' + '.join(seen.names)}"

    @lazy
    def names(self) -> pd.Index:
        """The parameters' names: coefficients first."""
        return self.observations.parameter_names(self.model)

    def _by_name(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values.copy(), self.names, copy=False)

    @property
    def params(self) -> pd.Series:
        """The estimates; the limiting value, such as ``inf``, for one on a boundary."""
        return self._by_name(self.estimates.params[0])

    @property
    def discrete(self) -> bool:
        """Whether the likelihood is a probability, and not a density."""
        return self.family.discrete

    @property
    def status(self) -> str:
        """``"converged"``, or ``"boundary"`` if an estimate is at an end of its range."""
        return self.estimates.status[0]

    @property
    def n(self) -> int:
        """The number of observations: the sum of the weights, if there are any."""
        return self.observations.n

    @property
    def k(self) -> int:
        """The number of estimated parameters."""
        return self.estimates.theta.shape[1]

    @property
    def loglik(self) -> float:
        """The maximised log-likelihood, with every constant."""
        return float(self.estimates.loglik[0])

    @property
    def logliks(self) -> np.ndarray:
        """The log-likelihood of one observation from each row, times any sampling weight."""
        return self.observations.where_defined(self.estimates.logliks[0])

    @property
    def dependence(self) -> Dependence:
        """How the rows depend on one another."""
        return self.observations.dependence

    @cached_property
    def unseen(self) -> float:
        """About how many coefficients tr(I⁻¹J) misses, since too few residuals bear on them."""
        design = self.estimates.rows.design
        return self._unseen_in(design.columns[0], design.gram[0]) if design else 0.0

    def _unseen_in(self, columns: np.ndarray, gram: np.ndarray | None = None) -> float:
        has_scale = bool(self.model.shared) and not self.family.discrete
        return float(unseen_parameters(columns, self.dependence, has_scale, gram))

    def _check_density(self, criterion: str) -> None:
        self.observations.check_density(criterion)

    @property
    def distribution(self) -> Member:
        """The fitted distribution; in a regression it has a symbol for the driven parameter."""
        return prediction.fitted_member(self.estimates)

    def predict(
        self,
        data: Any = None,
        what: str | float = "mean",
        *,
        offset: Any = None,
        trials: Any = None,
    ) -> np.ndarray | pd.DataFrame:
        """A feature of the fitted distribution in each row, as an array. See `Fit.predict`."""
        return prediction.feature(self.estimates, self._rows_for(what, data, offset, trials), what)

    def _rows_for(self, what: str | float, data: Any, offset: Any, trials: Any) -> Observations:
        if not isinstance(what, str):
            probability(what, "A quantile's level")
        if what in ("link", "p") and "trials" in self.observations.columns and data is not None:
            trials = 1  # which they do not depend on
        return new_rows(self.observations, None, data, offset=offset, trials=trials)

    def logpdf(
        self, y: Any, X: Any = None, *, offset: Any = None, trials: Any = None, event: Any = None
    ) -> np.ndarray:
        """The log-likelihood of each new row; ``-inf`` where the model rules it out.

        Args:
            y: New responses, or a data frame if the fit was made from one.
            X: Their design matrix, or a data frame of their regressors.
            offset: For the new rows, where the fit's was not a column's name.
            trials: Likewise.
            event: Likewise. Without it, and without the fit's column, no new row is censored.
        """
        seen = new_rows(self.observations, y, X, offset=offset, trials=trials, event=event)
        return prediction.logliks(self.estimates, seen) if len(seen.y) else np.empty(0)

    def sample(self, reps: int | None = None, seed: Seed = None) -> np.ndarray:
        """New responses for the fitted rows from the fitted model: one set, or ``reps`` by rows."""
        self.observations.check_distribution("Sampling")
        rows = len(self.observations.y)
        at = prediction.row_values(self.estimates, self.observations)
        size = rows if reps is None else (whole_number(reps, "reps", 0), rows)
        return self.observations.where_defined(self.distribution.sample(size, seed, at))

    @shows_progress("Refitting")
    def refit(self, y: Any = None, weights: Any = None) -> Estimates:
        """Fit a batch at once: other responses or other weights, each as samples by rows.

        Returns:
            ``params``, ``loglik``, ``logliks`` and ``status``, each with an axis of samples in
            front. One-dimensional input is a batch of one.
        """
        near = self.status == "converged" and self.model.has_hessian and y is None
        return estimate(
            self.model, self._rows_with(y, weights), self.estimates.theta if near else None
        )

    def refitter(self, count: int) -> Refitter:
        """What cross-validation and the bootstrap use to make about ``count`` refits."""
        return UnconstrainedRefitter(self.observations, self.estimates, self.refit, count)

    def _rows_with(self, y: Any, weights: Any) -> Rows:
        given, rows = {"y": y, "weights": weights}, len(self.observations.y)
        labels = self.observations.labels
        batches: dict[str, Any] = {
            name: np.atleast_2d(real_array(matched_samples(value, labels, name), name))
            for name, value in given.items()
            if value is not None
        }
        for name, batch in batches.items():
            if batch.shape[1:] != (rows,) or not batch.size:
                raise KlicError(
                    "invalid_input", f"{name} must be samples by {rows} rows, not {batch.shape}."
                )
        if len({len(batch) for batch in batches.values()} - {1}) > 1:
            raise KlicError("invalid_input", "y and weights have different numbers of samples.")
        if (
            weights is not None
            and not 0 <= batches["weights"].min() <= batches["weights"].max() < np.inf
        ):
            raise KlicError("invalid_input", "weights must be finite, and none may be negative.")
        if y is not None and (undefined := self.observations.undefined) is not None:
            batches["y"] = np.where(undefined, self.observations.y, batches["y"])
        count = max(map(len, batches.values()), default=1)
        job = f"Refitting {rows:,} rows {count:,} times"
        (count * self.refitter(count).cost()).check(job, "Give fewer samples at a time.")
        return replace(self.estimates.rows, **batches)
