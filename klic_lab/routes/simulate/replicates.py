"""One model fitted to many samples, a row for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from klic_lab.arguments import probability, whole_number
from klic_lab.contract.criteria import Criteria
from klic_lab.contract.fitted import Errors
from klic_lab.contract.robust import hc1_factor, unknown_errors
from klic_lab.errors import KlicError
from klic_lab.families.family import Family

from . import loss
from .experiment import Experiment
from .prepared import Prepared
from .records import Records, jackknife_errors
from .statistic import HasStatistic, Outcomes
from .theory import Theory, theory_of


def _recorded(name: str, description: str) -> Any:
    """The property that gives one of the `Records` as a table."""

    def table(self: "Replicates") -> Any:
        if name not in self._records:
            self._prepared.require_hessian()
        return self._table(self._records[name], name)

    return property(table, doc=description)


@dataclass(frozen=True, eq=False, repr=False)
class Replicates(Criteria, HasStatistic):
    """The figures of a `Study`, replicate by replicate.

    The samples are not kept: whatever needs them later draws them again.
    """

    _experiment: Experiment
    _prepared: Prepared
    _records: Records
    _outcomes: Outcomes | None
    _target: np.ndarray | None

    status = _recorded("status", '``"converged"``, ``"boundary"``, or why `fit` would fail.')
    params = _recorded("params", "The estimates; the limit, such as ``inf``, on a boundary.")
    se = _recorded("se", "The sandwich standard errors; nan for an estimate on a boundary.")
    se_model = _recorded("se_model", "The standard errors from I alone.")
    loglik = _recorded("loglik", "The maximised log-likelihoods.")
    penalty = _recorded("penalty", "Each fit's estimate of tr(I⁻¹J).")
    unseen = _recorded("unseen", "About how many coefficients each penalty misses.")

    @property
    def family(self) -> Family:
        """The family that was fitted."""
        return self._prepared.candidate.family

    @property
    def name(self) -> str:
        """The family, with its formula if it has one."""
        return self._prepared.name

    @property
    def truth(self) -> Any:
        """What the samples were drawn from."""
        return self._experiment.truth

    @property
    def n(self) -> int:
        """The size of each sample."""
        return self._experiment.n

    @property
    def reps(self) -> int:
        """The number of replicates, failed ones included."""
        return self._experiment.reps

    @property
    def k(self) -> int:
        """The number of estimated parameters."""
        return len(self._prepared.names)

    def _table(self, values: np.ndarray, name: str | None = None) -> Any:
        index = pd.RangeIndex(self.reps, name="replicate")
        if values.ndim == 1:
            return pd.Series(values, index, name=name, copy=True)
        return pd.DataFrame(values, index, self._prepared.names, copy=True)

    def _second_pass(self, name: str, work: Callable[..., np.ndarray], *arguments: Any) -> Any:
        """A table that needs the samples again. It is worked out once, and joins the records."""
        if name not in self._records:
            work = partial(work, self._experiment, self._prepared, *arguments)
            self._records[name] = np.concatenate(list(self._experiment.run(work)))
        return self._table(self._records[name], name)

    @property
    def failed(self) -> pd.Series:
        """Whether each replicate has no estimate."""
        return self._table(~self._records["found"], "failed")

    @property
    def failures(self) -> pd.Series:
        """The number of failed replicates for each cause."""
        return self.status[self.failed].value_counts()

    @property
    def se_jackknife(self) -> pd.DataFrame:
        """The HC3-type standard errors, which take a second pass over the samples."""
        self._prepared.require_hessian()
        return self._second_pass("se_jackknife", jackknife_errors)

    def standard_errors(self, errors: Errors = "sandwich") -> pd.DataFrame:
        """Standard errors of any kind that `Fit.covariance` offers."""
        if errors == "HC1":
            return self.se * np.sqrt(hc1_factor(self.n, len(self._prepared.pilot.names) or self.k))
        kinds = {"sandwich": "se", "model": "se_model", "jackknife": "se_jackknife"}
        if errors not in kinds:
            raise unknown_errors(errors)
        return getattr(self, kinds[errors])

    @property
    def theory(self) -> Theory:
        """The pseudo-true value and the limits; raises a `KlicError` if there is none."""
        if isinstance(self._theory, KlicError):
            raise self._theory
        return self._theory

    @cached_property
    def _theory(self) -> Theory | KlicError:
        try:
            return theory_of(self._experiment, self._prepared)
        except KlicError as error:
            return error

    @property
    def target(self) -> pd.Series:
        """What bias and coverage are measured against: the pseudo-true value, unless given."""
        values = self.theory.params.to_numpy() if self._target is None else self._target
        return pd.Series(values, self._prepared.names, name="target", copy=True)

    @property
    def lr(self) -> pd.Series:
        """The likelihood-ratio statistic at the target, 2{ℓ(θ̂) − ℓ(θ_g)}."""
        target = self.target.to_numpy()
        limit = None if np.isfinite(target).all() else self.theory.distribution
        at_target = self._second_pass("loglik_at_target", loss.loglik_at, target, limit)
        return (2 * (self.loglik - at_target)).rename("lr")

    @property
    def loss(self) -> pd.Series:
        """Each fitted density's exact loss on a new row, D(θ̂) = −E log f(Y; θ̂), by quadrature.

        Its mean is the risk R, which a criterion divided by 2n estimates. Under a fixed design
        the new row has the regressors of one of the old.
        """
        loss.check_cost(self._experiment, self.reps)
        return self._second_pass("loss", loss.integrated, self._usable_params)

    @property
    def least_loss(self) -> float:
        """The loss at the target, D(θ_g): the approximation error plus the truth's entropy."""
        target = self.target.to_numpy()
        if not np.isfinite(target).all():
            return loss.expected_of(self._experiment, self.family, self.theory.distribution)
        return float(loss.expected(self._experiment, self._prepared, target[None])[0])

    @property
    def validation_loss(self) -> pd.Series:
        """Each fitted density's mean loss on a fresh sample of size n, the same for all models."""
        return self._second_pass("validation_loss", loss.validated, self._usable_params)

    @property
    def _usable_params(self) -> np.ndarray:
        """The estimates; where one ran off to infinity, the point at which the solver stopped."""
        params = self._records["params"]
        return np.where(
            np.isinf(params).any(1, keepdims=True), self._records["finite_params"], params
        )

    def covers(self, level: float = 0.95, errors: Errors = "sandwich") -> pd.DataFrame:
        """1 where a Wald interval holds the target, 0 where it misses or there is no interval.

        The row of a failed replicate is nan.
        """
        half = special.ndtri((1 + probability(level, "level")) / 2) * self.standard_errors(errors)
        covers = (self.params - self.target).abs().le(half).astype(float)
        covers.loc[self.failed] = np.nan
        return covers

    def coverage(self, level: float = 0.95, errors: Errors = "sandwich") -> pd.DataFrame:
        """For each parameter, the share of fits whose interval holds the target, and its error."""
        covers = self.covers(level, errors)
        return pd.DataFrame({"coverage": covers.mean(), "MC error": covers.sem()})

    def sample(self, replicate: int) -> Any:
        """One replicate's data, even a failed one's: an array, or a data frame in a regression."""
        if whole_number(replicate, "replicate", 0) >= self.reps:
            raise KlicError("invalid_input", f"The replicates are 0 to {self.reps - 1}.")
        chunk, position = divmod(int(replicate), self._experiment.size)
        draws = self._experiment.draws(chunk).only(np.array([position]))
        return draws.frame() if draws.columns or self._prepared.candidate.formula else draws.y[0]
