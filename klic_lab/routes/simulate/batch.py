"""One model fitted to a chunk of replicates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from klic_lab.contract.criteria import Criteria
from klic_lab.contract.dependence import Dependence
from klic_lab.contract.information import Information
from klic_lab.contract.jackknife import RowDerivatives
from klic_lab.contract.leverage import unseen_parameters
from klic_lab.contract.robust import RobustErrors
from klic_lab.data.observations import Observations
from klic_lab.lazy import lazy
from klic_lab.routes.fit.refusals import outside_support, passes_through_every_row
from klic_lab.routes.fit.result import Fit
from klic_lab.solver.design import DependentColumnsError, Design, design_of
from klic_lab.solver.estimates import Estimates, has_estimate
from klic_lab.solver.likelihood import Likelihood
from klic_lab.solver.maximise import estimate
from klic_lab.solver.newton import Peaks
from klic_lab.solver.rows import Rows

from .experiment import Draws, in_replicates
from .prepared import Arrays, Prepared

_CACHED = ("status", "found", "params", "loglik", "logliks")


@dataclass(frozen=True, eq=False, repr=False)
class Batch(RobustErrors, Criteria):
    """Many fits of one model, as a vectorised statistic receives them.

    It has the names of a `Fit`, each with one more axis in front, for the replicates. It holds
    only replicates in which every model has an estimate.
    """

    _prepared: Prepared
    _draws: Draws
    _arrays: Arrays
    estimates: Estimates

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n(self) -> int:
        """The size of each sample."""
        return self.y.shape[1]

    @property
    def k(self) -> int:
        """The number of estimated parameters."""
        return len(self._prepared.names)

    @property
    def y(self) -> np.ndarray:
        """The responses, replicates by rows."""
        return self._arrays.y

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """Each of the truth's regressors by name, replicates by rows."""
        return {k: np.broadcast_to(v, self.y.shape) for k, v in self._draws.columns.items()}

    @property
    def X(self) -> np.ndarray | None:
        """A formula's design matrices, replicates by rows by columns."""
        X = self._arrays.X
        return None if X is None else np.broadcast_to(X, (len(self), *X.shape[1:])).mT

    def _by_name(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, columns=self._prepared.names, copy=True)

    @property
    def status(self) -> np.ndarray:
        """``"converged"`` or ``"boundary"``."""
        return self.estimates.status.copy()

    @property
    def params(self) -> pd.DataFrame:
        """The estimates."""
        return self._by_name(self.estimates.params)

    @property
    def loglik(self) -> np.ndarray:
        """The maximised log-likelihoods."""
        return self.estimates.loglik.copy()

    @property
    def logliks(self) -> np.ndarray:
        """Each row's log-likelihood, replicates by rows."""
        return self.estimates.logliks.copy()

    @property
    def coefficients(self) -> int:
        """How many of the parameters, which come first, belong to the linear predictor."""
        return self.estimates.rows.p

    @lazy
    def dependence(self) -> Dependence:
        """The rows of a replicate are independent."""
        return Dependence(np.ones(self.n))

    @property
    def _moments(self) -> Information:
        self._prepared.require_hessian()
        return self.estimates.information

    @property
    def working_scores(self) -> np.ndarray:
        """The scores in the coordinates of `information`: replicates by coordinates by rows."""
        return self.estimates.scores

    def _row_derivatives(self) -> RowDerivatives:
        return self.estimates.row_derivatives()

    @property
    def se_jackknife(self) -> pd.DataFrame:
        """The HC3-type standard errors; nan where a parameter rests on a single row."""
        return self.standard_errors("jackknife")

    @property
    def unseen(self) -> np.ndarray:
        """About how many coefficients tr(I⁻¹J) misses."""
        model, design = self.estimates.model, self.estimates.rows.design
        has_scale = bool(model.shared) and not model.family.discrete
        unseen = unseen_parameters(design.columns, self.dependence, has_scale) if design else 0
        return np.zeros(len(self)) + unseen

    def fit(self, position: int) -> Fit:
        """One replicate as a `Fit`, without fitting it again."""
        one, prepared = self.only(np.array([position])), self._prepared
        y, X, offset, columns = one._arrays
        variables = prepared.pilot.variables
        if variables is not None:
            variables = one._draws.frame()[list(variables)]
        seen = replace(
            prepared.pilot,
            y=y[0],
            X=None if X is None else X[0].T,
            offset=None if offset is None else offset[0],
            columns={name: column[0] for name, column in columns.items()},
            labels=None,
            variables=variables,
        )
        return Fit(prepared.candidate.family, seen, one.estimates)

    def only(self, which: np.ndarray) -> "Batch":
        """The replicates at these positions, which are in order."""
        if len(which) == len(self):
            return self
        model, arrays = self.estimates.model, self._arrays.only(which)
        rows = _rows(arrays, _design_in(self.estimates.rows.design, which))
        peaks = Peaks(*(part[which] for part in self.estimates.peaks))
        estimates = Estimates(model, rows, Likelihood(model, rows), peaks)
        known = vars(self.estimates)  # what is cached already need not be worked out again
        vars(estimates).update({k: known[k][which] for k in _CACHED if k in known})
        if whole := known.get("information"):
            vars(estimates)["information"] = whole.of_sample(which)
        return Batch(self._prepared, self._draws.only(which), arrays, estimates)


def fit_draws(prepared: Prepared, draws: Draws) -> tuple[np.ndarray, Batch | None]:
    """Every replicate's status, and the batch of those that have an estimate."""
    arrays = prepared.arrays(draws)
    status, design = _refusals(prepared, arrays)
    sound = np.flatnonzero(status == "converged")
    if not sound.size:
        return status, None
    if sound.size < len(status):
        draws, arrays, design = draws.only(sound), arrays.only(sound), _design_in(design, sound)
    estimates = estimate(prepared.model, _rows(arrays, design))
    batch, status[sound] = Batch(prepared, draws, arrays, estimates), estimates.status
    if design and prepared.model.shared and not prepared.model.family.discrete:
        # An exact fit leaves no spread to estimate. It needs tied responses, or the solver fails.
        tied = (np.diff(np.sort(arrays.y[:, :40]), axis=1) == 0).any(1)
        for i in np.flatnonzero((tied | ~estimates.found) & (estimates.status != "separation")):
            if passes_through_every_row(batch.only(np.array([i])).estimates):
                status[sound[i]] = "unbounded"
    found = np.flatnonzero(has_estimate(status[sound]))
    return status, batch.only(found) if found.size else None


def _rows(arrays: Arrays, design: Design | None) -> Rows:
    return Rows(arrays.y, design=design, offset=arrays.offset, columns=arrays.columns)


def _design_in(design: Design | None, which: np.ndarray) -> Design | None:
    if design is None:
        return None
    return replace(
        design, columns=in_replicates(design.columns, which), gram=in_replicates(design.gram, which)
    )


def _refusals(prepared: Prepared, arrays: Arrays) -> tuple[np.ndarray, Design | None]:
    """The cause that `fit` would give for each sample it refuses, and the design."""
    family, y = prepared.model.family, arrays.y
    status, design = np.array(["converged"], object).repeat(len(y)), None
    if arrays.X is not None:
        if design := _independent(arrays.X):
            status[_collinear(arrays.X, design) | np.zeros(len(y), bool)] = "collinear"
        else:
            status[:] = "collinear"
    # On short rows, reduceat takes less than half the time of min and max.
    least, most = (end.reduceat(y, [0], 1)[:, 0] for end in (np.minimum, np.maximum))
    plain = arrays.offset is None and not arrays.columns
    if plain and not family.discrete and len(family.symbols) > 1:
        status[most - least <= 1e-15 * np.abs(most)] = "constant"
    # Where the support is the same in every row, a sample's extremes speak for all of it.
    extremes = y if arrays.columns else np.stack([least, most], 1)
    outside = outside_support(family, Observations(extremes, columns=arrays.columns))
    status[outside.any(1)] = "support"
    if family.discrete:
        status[(y != np.rint(y)).any(1)] = "non_integer"
    status[~np.isfinite(least + most)] = "non_finite"
    return status, design


def _independent(X: np.ndarray) -> Design | None:
    try:
        return design_of(X)
    except DependentColumnsError:
        return None


def _collinear(X: np.ndarray, design: Design) -> np.ndarray:
    lengths = np.sqrt(design.gram.diagonal(0, 1, 2))
    scaled = np.nan_to_num(design.gram / lengths[:, None] / lengths[:, :, None])
    doubtful = np.linalg.eigvalsh(scaled)[:, 0] < 1e-10
    doubtful[doubtful] = [_independent(columns) is None for columns in X[doubtful]]
    return doubtful
