"""What the solver found for a batch of samples, each part computed when first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from klic_lab.contract.information import Information
from klic_lab.contract.jackknife import RowDerivatives
from klic_lab.families.evaluation import log_density_at
from klic_lab.lazy import lazy
from klic_lab.theory.sandwich import score_variance

from .derivatives import row_derivatives
from .likelihood import Likelihood
from .links import LINKS
from .model import Model
from .newton import Outcome, Peaks, Taylor
from .rows import Rows, piece
from .sums import linear_predictor

quietly = np.errstate(all="ignore")
_STATUS = np.array(["converged", "boundary", "not_unique", "unbounded", "no_convergence"], object)


def has_estimate(status: Any) -> Any:
    """For one status or an array of them."""
    return (status == "converged") | (status == "boundary")


@dataclass(eq=False)
class Estimates:
    """Every array has a leading axis of samples.

    Attributes:
        model: What was fitted.
        rows: The samples as they were given.
        likelihood: What was maximised, whose rows may be a tally of those.
        peaks: Where the solver stopped.
        theta: The estimates in the solver's coordinates: far out but finite at a boundary.
    """

    model: Model
    rows: Rows
    likelihood: Likelihood
    peaks: Peaks

    def __post_init__(self) -> None:
        self.theta = self.peaks.theta
        self.all_converged = not np.count_nonzero(self.peaks.outcome)

    @lazy
    def everyone(self) -> np.ndarray:
        return np.arange(len(self.theta))

    @lazy
    def escape(self) -> np.ndarray:
        """For each parameter, 1 or −1 if it ran towards an end of its range, and 0 if not."""
        if self.all_converged:
            return np.zeros(self.theta.shape)
        step, p = self._steps_out(), self.rows.p
        least = np.where(self.model.bounded, 0.01, 1e-3 * np.abs(self.theta[:, p:]))
        moving = np.abs(step[:, p:]) > least
        if design := self.rows.design:
            sizes = np.sqrt(design.gram.diagonal(0, 1, 2))
            reach = np.abs(step[:, :p] * sizes).max(1, keepdims=True)
            if design.basis is not None:
                step[:, :p] = step[:, :p] @ design.basis.T
                sizes = np.linalg.norm(np.linalg.inv(design.basis), axis=0)
            least = np.maximum(1e-4 * reach, 1e-6 * (self.model.link != "identity"))
            moving = np.hstack([np.abs(step[:, :p]) * sizes > least, moving])
        return np.sign(step) * moving

    @quietly
    def _steps_out(self) -> np.ndarray:
        """The last step of each escape, less what only drifts: in any units, that is slight
        against a curvature that holds steady."""
        steps = np.zeros(self.theta.shape)
        if (escaped := np.flatnonzero(self.peaks.outcome == Outcome.ESCAPED)).size:
            theta, step = self.theta[escaped], self.peaks.step[escaped]
            here, before = (
                self.likelihood(point, escaped).hessian.diagonal(0, 1, 2)
                for point in (theta, theta - 3 * step)
            )
            drifts = (abs(here) * step**2 < 1e-8) & (abs(before / here - 1) < 0.01)
            steps[escaped] = np.where(drifts & self._unscaled, 0, step)
        return steps

    @property
    def _unscaled(self) -> np.ndarray:
        """The coordinates that are in the data's units, not on a logarithmic scale."""
        return self.likelihood.metric.diagonal() == 0

    @quietly
    def _at_end_of_link(self, which: np.ndarray) -> np.ndarray:
        """Whether the predictor takes the parameter that it drives to an end of its range."""
        model = self.model
        low, high = (float(end) for end in model.family.parameters[model.driven].args[:2])

        def touches(*values: np.ndarray) -> list[np.ndarray]:
            driven = LINKS[str(model.link)].invert(values[len(model.columns)])
            slack = 1e-6 * abs(driven).max(-1, keepdims=True)
            return [1.0 * (np.minimum(driven - low, high - driven) < slack)]

        return self.likelihood.mean(touches, self.theta[which], which) > 0

    @lazy
    def status(self) -> np.ndarray:
        """ "converged", "boundary", or the cause of a failure."""
        outcome, p = self.peaks.outcome, self.rows.p
        status = _STATUS[outcome]
        if not self.all_converged:
            coefficients, shared = self.escape[:, :p].any(1), self.escape[:, p:].any(1)
            status[coefficients & (self.model.family.discrete | ~shared)] = "separation"
            # An end of the support that meets the data is not an end of the parameter's range.
            domains = [self.model.family.parameters[symbol] for symbol in self.model.shared]
            ends = [(domain.start, domain.end) for domain in domains]
            at_end = (self._limits[..., None] == np.array(ends, float).reshape(-1, 2)).any(2)
            status[(outcome == Outcome.ESCAPED) & ~coefficients & ~at_end.any(1)] = "converged"
            status[(outcome == Outcome.ESCAPED) & ~coefficients & ~shared] = "no_convergence"
            stuck = np.flatnonzero(status == "no_convergence")
            if stuck.size and self.model.link_overshoots:
                status[stuck[self._at_end_of_link(stuck)]] = "support"
        return status

    @lazy
    def found(self) -> np.ndarray:
        """Which samples have an estimate."""
        return has_estimate(self.status)

    @lazy
    @quietly
    def shared_and_slopes(self) -> np.ndarray:
        """The shared parameters and their slopes in the coordinates: 2 by samples by parameters."""
        parts = self.model.in_parameters(*self._at_peaks(self.likelihood.shared))
        result = np.empty((2, len(self.theta), len(self.model.shared)))
        for kind, values in zip(result, parts, strict=True):
            for j, value in enumerate(values):
                kind[:, j] = value
        return result

    @lazy
    def _limits(self) -> np.ndarray:
        """The shared parameters, with each that escaped at the end it was heading for."""
        values, slopes = self.shared_and_slopes
        heading = self.escape[:, self.rows.p :] * np.sign(slopes)
        if not heading.any():
            return values
        values = values.copy()
        for j, (low, high) in enumerate(self.model.ends(*self.likelihood.constants.of())):
            values[:, j] = np.select(
                [heading[:, j] < 0, heading[:, j] > 0], [low, high], values[:, j]
            )
        return values

    @lazy
    def finite_params(self) -> np.ndarray:
        """The estimates where the solver stopped: short of a boundary by too little to matter."""
        coefficients, design = self.theta[:, : self.rows.p], self.rows.design
        if design and design.basis is not None:
            coefficients = (coefficients @ design.basis.T.astype(np.longdouble)).astype(float)
        return np.concatenate([coefficients, self.shared_and_slopes[0]], axis=1)

    @lazy
    def params(self) -> np.ndarray:
        """The coefficients, then the shared parameters; nan for a sample with no estimate."""
        params, p = self.finite_params.copy(), self.rows.p
        if not self.all_converged:
            params[:, p:] = self._limits
            params[:, :p] += np.where(self.escape, np.copysign(np.inf, self.escape), 0)[:, :p]
            params[~self.found] = np.nan
        return params

    @quietly
    def logliks_of(self, rows: Rows, error: float = 0) -> np.ndarray:
        """Each row's log-likelihood, unweighted, for any rows whose design has the same basis."""
        model, likelihood = self.model, Likelihood(self.model, rows)
        likelihood.constants = self.likelihood.constants

        def exactly(*values: np.ndarray) -> list[np.ndarray]:
            logliks = log_density_at(model.log_density, model.kernel.arguments, values, error)
            if not model.family.regular:
                low, high = model.support(*values)
                y, slack = values[0], 1e-15 * np.abs(values[0])
                logliks = np.where((low <= y + slack) & (y - slack <= high), logliks, -np.inf)
            if model.censored:
                tails = log_density_at(model.log_survival, model.kernel.arguments, values)
                logliks = np.where(values[len(model.columns) - 1], logliks, tails)
            return [logliks]

        result = np.empty((len(self.theta), rows.n))
        for some, part, _, (logliks,) in likelihood.by_block(exactly, self.theta, self.everyone):
            result[some, part] = logliks
        result[~self.found] = np.nan
        return rows.scaled(result)

    @lazy
    def logliks(self) -> np.ndarray:
        return self.logliks_of(self.rows)

    def _at_peaks(self, method: Callable[[np.ndarray, Any], Any]) -> Any:
        return (
            method(self.theta[0], 0) if len(self.theta) == 1 else method(self.theta, self.everyone)
        )

    @lazy
    def _local(self) -> Taylor:
        return self._at_peaks(self.likelihood.near)

    @lazy
    @quietly
    def loglik(self) -> np.ndarray:
        """The weighted total."""
        model, rows = self.model, self.likelihood.rows
        if model.family.regular and not model.kinks and self.theta.size:
            # The solver's own sums will do, unless their terms cancel.
            parts = self.likelihood.data_means(model.kernel.data_only)
            mean = np.atleast_1d(self._local.value + model.kernel.constant + sum(parts))
            rounding = self._local.rounding + 2e-15 * sum(map(abs, parts))
            if ((rounding < 1e-12) & np.isfinite(mean) | ~self.found).all():
                return np.where(self.found, mean * rows.totals, np.nan)
        logliks = self.logliks if rows is self.rows else self.logliks_of(rows)
        if rows.weights is None:
            return logliks.sum(1)
        return np.where(rows.weights > 0, logliks * rows.weights, 0).sum(1)

    @lazy
    @quietly
    def scores(self) -> np.ndarray:
        """Samples by coordinates by rows, unweighted."""
        result = np.empty((*self.theta.shape, self.rows.n))
        for some, part, scores in Likelihood(self.model, self.rows).scores(
            self.theta, self.everyone
        ):
            result[some, :, part] = scores
        return self.rows.scaled(result)

    def row_derivatives(self) -> RowDerivatives:
        return row_derivatives(self.model, self.rows, self.theta)

    @lazy
    def has_hessian(self) -> np.ndarray:
        """Which estimates have the usual normal limit, and so I, J and standard errors."""
        model, family = self.model, self.model.family
        if not model.has_hessian or family.twice_differentiable:
            return np.array([model.has_hessian] * len(self.theta))
        values = dict(self.rows.columns)
        shared = self.shared_and_slopes[0].T[..., None]
        values |= {symbol.name: value for symbol, value in zip(model.shared, shared, strict=True)}
        if self.rows.design:
            eta = linear_predictor(self.rows.design.columns, self.theta, self.rows.offset)
            values[str(model.driven)] = quietly(LINKS[str(model.link)].invert)(eta)

        def regular(which: np.ndarray) -> bool:
            return family.regular_at(**{k: piece(v, which, slice(None)) for k, v in values.items()})

        found, result = np.flatnonzero(self.found), np.zeros(len(self.theta), bool)
        if found.size:
            result[found] = regular(found) or [regular(one) for one in found[:, None]]
        return result

    def _with_score_variance(self, theta: np.ndarray, which: Any) -> tuple[Taylor, np.ndarray]:
        if self.rows.importance is None:
            return self.likelihood.with_score_products(theta, which)
        counts = np.ones((1, 1)) if self.rows.weights is None else self.rows.weights
        products = score_variance(self.scores, counts[:, None], 1)
        return self._local, (products / self.rows.totals[:, None, None])[which]

    @lazy
    def information(self) -> Information:
        """I and J, which are nan for a sample with no estimate or no Hessian."""
        if len(self.theta) == 1:
            return self.sole_information.of_sample(np.newaxis)
        return self._information(self.theta, self.everyone)

    @lazy
    def sole_information(self) -> Information:
        """Those of a batch of one, with no axis of samples."""
        return self._information(self.theta[0], 0)

    @quietly
    def _information(self, theta: np.ndarray, which: Any) -> Information:
        p, k = self.rows.p, theta.shape[-1]
        I = J = jacobian = np.zeros((*theta.shape, k))
        if k:
            local, J = self._with_score_variance(theta, which)
            I = -local.hessian
            if not self.model.family.twice_differentiable:
                I[~self.has_hessian[which]] = J[~self.has_hessian[which]] = np.nan
        if (design := self.rows.design) and design.basis is not None:
            jacobian[..., :p, :p] = design.basis
        elif design:
            jacobian.reshape(-1, k * k)[:, : p * (k + 1) : k + 1] = 1
        if k > p:
            _, slopes = self.model.in_parameters(*self.likelihood.shared(theta, which))
            for j, slope in enumerate(slopes, p):
                jacobian[..., j, j] = slope
        on_boundary = held = np.zeros(theta.shape, bool)
        if not self.all_converged:
            on_boundary = self.escape[which] != 0
            held = on_boundary & (I.diagonal(0, -2, -1) < 1e-7)
            # Parameters that run off together along a ridge lose one dimension, not all theirs.
            ridge = on_boundary & ~held
            held |= ridge & (np.cumsum(ridge[..., ::-1], axis=-1)[..., ::-1] == 1)
        return Information(I, J, jacobian, held, on_boundary)
