"""A fit whose log-likelihood can be evaluated elsewhere, and is differentiated by differences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from klic_lab.contract.information import Information
from klic_lab.contract.jackknife import RowDerivatives
from klic_lab.contract.leverage import unseen_parameters
from klic_lab.contract.slopes import Slopes
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError
from klic_lab.lazy import lazy
from klic_lab.limits import Cost
from klic_lab.progress import shows_progress

from .result import MOST_GAIN, ForeignFit

_STEP = 3e-4  # of the standard deviation that one observation would give
_MOST_NUMBERS = 2e7  # in the rows' Hessians
_PASSES = 8
Function = Callable[[np.ndarray], np.ndarray]


@dataclass(eq=False)
class ForeignDensity:
    """The contract's `RowDensity`, from another package's functions of its own parameters.

    Attributes:
        loglikeobs: Gives each row's log-likelihood.
        score_obs: Gives their derivatives, as rows by parameters; None to difference them too.
        logarithmic: Which parameters are positive, and so have their logarithms as coordinates.
        theta: The estimate.
        basis: The steps in which to difference, as columns.
    """

    loglikeobs: Function
    score_obs: Function | None
    logarithmic: np.ndarray
    theta: np.ndarray
    basis: np.ndarray

    @property
    def ranges(self) -> np.ndarray:
        return np.array([np.where(self.logarithmic, 0, -np.inf), np.full(len(self.theta), np.inf)])

    def unfolded(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.exp(np.where(self.logarithmic, theta, 0))
        return np.where(self.logarithmic, slopes, theta), slopes

    def folded(self, place: int, value: float) -> float:
        return float(np.log(value))

    def inside(self, distance: float) -> np.ndarray:
        return self.theta

    @np.errstate(all="ignore")
    def logliks(self, theta: np.ndarray) -> np.ndarray:
        return np.asarray(self.loglikeobs(self.unfolded(theta)[0]), float)

    def scores(self, theta: np.ndarray) -> Slopes:
        return Slopes.plain(np.linalg.inv(self.basis).T @ self.slopes(theta))

    @np.errstate(all="ignore")
    def slopes(self, theta: np.ndarray, summed: bool = False) -> np.ndarray:
        """The scores along the basis, as coordinates by rows; or by one column, of their sums."""
        if self.score_obs is None:
            along = self.differences(self.logliks, theta)
            return along.sum(1, keepdims=True) if summed else along
        params, slopes = self.unfolded(theta)
        scores = self.score_obs(params)
        return ((scores.sum(0, keepdims=True) if summed else scores) * slopes @ self.basis).T

    @np.errstate(all="ignore")
    def differences(self, function: Function, theta: np.ndarray) -> np.ndarray:
        steps = _STEP * self.basis.T
        return np.array([function(theta + h) - function(theta - h) for h in steps]) / (2 * _STEP)


@dataclass(eq=False, repr=False, kw_only=True)
class DifferencedFit(ForeignFit):
    """A `ForeignFit` with its ``density``, and the ``designs`` of its linear predictors."""

    density: ForeignDensity
    designs: list[np.ndarray]

    @lazy
    def _moments(self) -> Information:
        slopes = self.density.unfolded(self.density.theta)[1]
        return replace(super()._moments, jacobian=np.diag(slopes))

    @lazy
    def unseen(self) -> float:
        bases = (np.linalg.qr(X).Q.T for X in self.designs)
        return sum(unseen_parameters(Q, self.dependence, False) for Q in bases)

    @lazy
    def coefficients(self) -> int:
        """How many parameters come first and act through one predictor; 0 if that is not so."""
        X = self.observations.X
        if X is None or X.shape[1] > self.k:
            return 0
        scores, dual = self.working_scores[: X.shape[1]], _dual(X)
        misfit = abs(scores - (dual * scores).sum(0) * X.T).max(1)
        return X.shape[1] * bool((misfit <= 1e-4 * abs(scores).max(1) + 1e-9).all())

    def _row_derivatives(self) -> RowDerivatives:
        if not (p := self.coefficients):
            return super()._row_derivatives()
        X, hessians = self.observations.X, self.hessians
        assert X is not None and hessians is not None
        dual = _dual(X)

        def in_predictor(values: np.ndarray) -> np.ndarray:
            along = np.einsum("in,i...n->...n", dual, values[:p])
            return np.concatenate([along[None], values[p:]])

        second = in_predictor(in_predictor(hessians).swapaxes(0, 1))
        return RowDerivatives(X.T, in_predictor(self.working_scores), second, np.arange(self.k))

    def logliks_after(self, steps: np.ndarray) -> np.ndarray:
        logliks = np.array([self.density.logliks(self.density.theta + step) for step in steps])
        return np.where(np.isnan(logliks), -np.inf, logliks)


def _dual(X: np.ndarray) -> np.ndarray:
    """For each row, as a column, a step in the coefficients that raises its predictor by 1."""
    Q, R = np.linalg.qr(X)
    return np.linalg.solve(R, Q.T) / np.maximum(np.vecdot(Q, Q), 1e-300)


@shows_progress("Differencing the likelihood")
def differenced_fit(
    name: str,
    params: pd.Series,
    seen: Observations,
    functions: tuple[Function, Function | None],
    positive: np.ndarray,
    designs: list[np.ndarray],
    discrete: bool | None,
) -> DifferencedFit:
    """The fit at ``params``, moved by the one Newton step that its optimiser left untaken."""
    (k, n), theta = (len(params), len(seen.y)), params.to_numpy(float, copy=True)
    cost = Cost(numbers=(n + 1000) * k**2 * (40 if functions[1] else 1000))
    job = f"Differencing {k} parameters on {n:,} rows"
    cost.check(job, "Give their derivatives to kl.from_arrays.")
    if not (theta[positive] > 0).all():
        raise KlicError("support", "The dispersion alpha is not positive.")
    theta[positive] = np.log(theta[positive])
    density = ForeignDensity(*functions, positive, theta, np.diag(np.maximum(abs(theta), 1e-12)))
    smooth, step, gain = _settle(density, n)
    if not gain <= MOST_GAIN:
        raise KlicError(
            "no_convergence",
            "The fit is not at a smooth maximum of its likelihood, though its optimiser stopped. "
            "Fit it again with another method=, or if it has a kink, as a kl.Family.",
        )
    hessian = hessians = None
    if smooth:
        density.theta, back = theta + step, np.linalg.inv(density.basis)
        by_row = n * k**2 <= _MOST_NUMBERS
        slopes = partial(density.slopes, summed=not by_row)
        second = back.T @ density.differences(slopes, density.theta).T @ back
        second = (second + second.mT).T / 2
        hessian, hessians = second.sum(-1), second if by_row else None
    at = density.theta
    params = pd.Series(density.unfolded(at)[0], params.index)
    parts = density.logliks(at), density.scores(at).values[1:], hessian, hessians, discrete
    return DifferencedFit(name, params, seen, *parts, density=density, designs=designs)


def _settle(density: ForeignDensity, n: int) -> tuple[bool, np.ndarray, float]:
    """Turn the basis until I is the identity in it, so that no units or collinearity spoil a step.

    Returns whether the peak is smooth, the Newton step towards it, and what that step gains.
    """
    theta, step, gain, best = density.theta, 0 * density.theta, np.inf, np.inf

    def mean_slopes(at: np.ndarray) -> np.ndarray:
        return density.slopes(at, summed=True)[:, 0] / n

    for _ in range(_PASSES):
        I, slopes = -density.differences(mean_slopes, theta), mean_slopes(theta)
        if not np.isfinite(I.sum() + slopes.sum()):
            density.basis = density.basis / 100
            continue
        values, vectors = np.linalg.eigh((I + I.T) / 2)
        sizes = np.maximum(abs(values), 1e-8 * min(max(abs(values)), 1) or 1e-8)
        along = vectors @ (slopes @ vectors / sizes)
        step, gain = density.basis @ along, n * slopes @ along / 2
        if (abs(np.log(sizes)) < 0.5).all():
            # Towards a boundary each step only divides the slope by e. At a peak one step ends it.
            after = n * np.square(mean_slopes(theta + step)).sum() / 2
            return bool(after < 1e-12 + gain / 50), step, gain if values[0] > 0 else np.inf
        density.basis, best = density.basis @ (vectors / np.sqrt(sizes)), min(best, gain)
    return False, step, best
