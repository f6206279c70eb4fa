"""A fit's model as a function of its working coordinates, on its own rows or on others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.contract.slopes import Slopes
from klic_lab.data.observations import Observations
from klic_lab.lazy import lazy
from klic_lab.limits import Cost
from klic_lab.solver.cost import fit_cost
from klic_lab.solver.design import Design, in_basis
from klic_lab.solver.estimates import Estimates, quietly
from klic_lab.solver.likelihood import Likelihood
from klic_lab.solver.links import LINKS, from_range
from klic_lab.solver.maximise import estimate
from klic_lab.solver.model import CONSTANTS, Model
from klic_lab.solver.newton import Outcome
from klic_lab.solver.rows import Rows
from klic_lab.solver.sums import linear_predictor
from klic_lab.symbolic.compiling import to_numpy

from .prediction import fitted_member, row_values
from .refusals import outside_support

_MOST_ERROR = 1e-3  # in a log-density
_NEAR = 3e-4  # of the standard deviation that one observation would give


@dataclass(frozen=True, eq=False)
class FitDensity:
    """The contract's `Density`, for a model that the solver has fitted.

    Attributes:
        estimates: The fit.
        observations: Its data.
        rows: The points at which the density is evaluated. Their design is never read.
        index: For each point, the fitted row whose regressors it has. By default, its own.
    """

    estimates: Estimates
    observations: Observations
    rows: Rows
    index: np.ndarray | None = None

    @property
    def _p(self) -> int:
        return self.estimates.rows.p

    @property
    def theta(self) -> np.ndarray:
        return self.estimates.theta[0]

    @property
    def logarithmic(self) -> np.ndarray:
        return np.append(np.zeros(self._p, bool), self.estimates.model.bounded)

    @property
    def ranges(self) -> np.ndarray:
        model = self.estimates.model
        domains = [model.family.parameters[symbol] for symbol in model.shared]
        ends = [(-np.inf, np.inf)] * self._p + [(d.start, d.end) for d in domains]
        return np.array(ends, float).reshape(-1, 2).T

    @property
    def limits(self) -> np.ndarray:
        shared = self.estimates.model.ends(*self.estimates.likelihood.constants.of(0))
        return np.array([(-np.inf, np.inf)] * self._p + list(shared), float).reshape(-1, 2).T

    @property
    def y(self) -> np.ndarray:
        return self.rows.y[0]

    @property
    def censored(self) -> np.ndarray:
        return np.zeros(self.rows.n, bool) if self.rows.event is None else self.rows.event[0] == 0

    @property
    def discrete(self) -> bool:
        return self.estimates.model.family.discrete

    @property
    def rounding(self) -> float:
        largest = np.abs(self.y).max(initial=1)
        return self.discrete * 8 * np.finfo(float).eps * largest * np.log(largest)

    @property
    def has_regressors(self) -> bool:
        return bool(self._p or self.rows.columns)

    @property
    def possible(self) -> np.ndarray:
        columns = {name: column[0] for name, column in self.rows.columns.items()}
        seen = Observations(self.y, columns=columns, quasi=self.observations.quasi)
        return ~outside_support(self.estimates.model.family, seen)

    def on(self, index: np.ndarray, y: np.ndarray) -> "FitDensity":
        rows, y = self.estimates.rows, np.atleast_2d(y)
        offset = None if rows.offset is None else rows.offset[:, index]
        columns = {name: column[:, index] for name, column in rows.columns.items()}
        event = None if rows.event is None else np.ones(y.shape)
        return replace(self, rows=Rows(y, None, None, offset, columns, event), index=index)

    def narrowed(self, index: np.ndarray) -> "FitDensity":
        fitted, rows, theta = self.estimates, self.estimates.rows, self.inside(0.1)
        assert rows.design
        X, units = rows.design.columns[0], rows.design.gram[0].diagonal()[:, None] ** -0.5
        axes, sizes, _ = np.linalg.svd(units * X[:, index], full_matrices=False)
        rank = max(int((sizes > 1e-10 * sizes[0]).sum()), 1)
        design = in_basis((units * axes[:, :rank]).T @ X, None)
        rows = replace(rows, design=design, offset=_predictor(rows, theta)[None])
        theta = np.append(np.zeros(rank), theta[self._p :])
        peaks = self._at(theta).peaks
        fitted = Estimates(fitted.model, rows, Likelihood(fitted.model, rows), peaks)
        return replace(self, estimates=fitted, rows=rows)

    @lazy
    def regressors(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the points' distinct rows, columns by rows; and each point's place in them."""
        rows = self.estimates.rows
        X = rows.design.columns[0] if rows.design else np.empty((0, rows.n))
        if self.index is None:
            return X, np.arange(rows.n)
        distinct, places = np.unique(self.index, return_inverse=True)
        return X if len(distinct) == rows.n else X.take(distinct, 1), places

    def _by_predictor(self, theta: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The same laws as a regression on a constant, with the predictor for its offset."""
        (X, places), rows, p = self.regressors, self.rows, self._p
        if not p:
            return rows, theta
        offset = (theta[None, :p] @ X)[:, places] + (0 if rows.offset is None else rows.offset)
        constant = Design(np.ones((1, 1, rows.n)), None, np.ones((1, 1, 1)))
        return replace(rows, design=constant, offset=offset), np.append(0.0, theta[p:])

    def _at(self, theta: np.ndarray) -> Estimates:
        """The fit, as if the solver had stopped at ``theta``."""
        outcome = np.array([Outcome.CONVERGED])
        peaks = self.estimates.peaks._replace(theta=theta[None], outcome=outcome)
        return replace(self.estimates, peaks=peaks)

    def logliks(self, theta: np.ndarray) -> np.ndarray:
        return self._in_the_limit(self._logliks, theta)

    def _logliks(self, theta: np.ndarray) -> np.ndarray:
        rows, theta = self._by_predictor(theta)
        return self._at(theta).logliks_of(rows, min(self.rounding, _MOST_ERROR))[0]

    def scores(self, theta: np.ndarray) -> Slopes:
        return Slopes(*self.regressors, self._in_the_limit(self._scores, theta))

    def _scores(self, theta: np.ndarray) -> np.ndarray:
        rows, theta = self._by_predictor(theta)
        likelihood = Likelihood(self.estimates.model, rows)
        likelihood.constants = self.estimates.likelihood.constants
        values = np.zeros((1 + likelihood.k - rows.p, rows.n))
        blocks = likelihood.scores(theta[None], self.estimates.everyone) if theta.size else ()
        for _, span, scores in blocks:
            values[1 - rows.p :, span] = scores[0]
        return rows.scaled(values)

    def moments(self, theta: np.ndarray) -> np.ndarray:
        def at(point: np.ndarray) -> np.ndarray:
            information = self._at(point).information
            return np.concatenate([information.I, information.J])

        return self._in_the_limit(at, theta)

    @quietly
    def _in_the_limit(self, function: Callable[[np.ndarray], Any], theta: np.ndarray) -> Any:
        """A function of θ, interpolated from both sides where the density's formula is near 0/0.

        A smaller model often lies just there, as the Gumbel does at a GEV's shape of 0.
        """
        if (divisors := _divisors(self.estimates.model)) is None:
            return function(theta)
        p, constants = self._p, self.estimates.likelihood.constants.of(0)
        sizes = np.linalg.norm(self.estimates.information.root[0], axis=1)
        sizes = _NEAR * np.where(self.logarithmic, np.fmin(sizes, 1), sizes)
        for step in np.diag(sizes)[p:]:
            ahead, behind = (divisors(*(theta + side * step)[p:], *constants) for side in (1, -1))
            if (np.multiply(ahead, behind) < 0).any():
                near, far = (
                    function(theta + c * step) + function(theta - c * step) for c in (3, 6)
                )
                return np.where(np.isinf(near), near, (4 * near - far) / 6)
        return function(theta)

    def unfolded(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, slopes = self._at(theta).shared_and_slopes[:, 0]
        return np.append(theta[: self._p], values), np.append(np.ones(self._p), slopes)

    @quietly
    def folded(self, place: int, value: float) -> float:
        return float(from_range(value, *self.limits[:, place]))

    def inside(self, distance: float) -> np.ndarray:
        return _inside(self.estimates, 0, distance)

    def sample(self, index: np.ndarray, reps: int, rng: np.random.Generator) -> np.ndarray:
        return _sample(self.estimates, self.observations, index, reps, rng)

    def refit(self, index: np.ndarray, y: np.ndarray, event: np.ndarray | None = None) -> Estimates:
        rows = self.on(index, y).rows
        if design := self.estimates.rows.design:
            rows = replace(rows, design=in_basis(design.columns.take(index, -1), None))
        censored = event is not None and self.estimates.model.censored
        return estimate(self.estimates.model, replace(rows, event=event) if censored else rows)

    def refit_cost(self, rows: int) -> Cost:
        seen = self.observations
        fitting = fit_cost(self.estimates.model, rows, len(seen.names), seen.censored_share)
        return fitting + Cost(draws=rows, held=8 * rows)

    def guesses(self, small: Any, theta: np.ndarray, index: np.ndarray) -> Iterator[np.ndarray]:
        member = small._at(theta)
        yield self._carried_over(member, index)
        # Fits to samples from the member, with each row drawn often enough.
        some = index[np.linspace(0, len(index) - 1, min(len(index), 2000)).astype(int)]
        index = np.tile(some, -(-(100 + 20 * len(self.theta)) // len(index)))
        y = _sample(member, small.observations, index, 2, np.random.default_rng(0))
        if self.on(index, y).possible.all():
            fits = self.refit(index, y)
            yield from (_inside(fits, int(sample), 0.1) for sample in np.flatnonzero(fits.found))

    def _carried_over(self, member: Estimates, index: np.ndarray) -> np.ndarray:
        """This fit, with the member's predictor and any parameters that have the same names."""
        model, rows, theta = self.estimates.model, self.estimates.rows, self.inside(0.1).copy()
        shared = zip(member.model.shared, member.finite_params[0, member.rows.p :], strict=True)
        known = {symbol.name: value for symbol, value in shared}
        for j, symbol in enumerate(model.shared, start=rows.p):
            if symbol.name in known and np.isfinite(u := self.folded(j, known[symbol.name])):
                theta[j] = u
        if rows.design is None or model.driven is None:
            return theta
        if member.rows.design:
            predictor = _predictor(member.rows, member.theta[0])
        else:
            predictor = np.full(rows.n, known.get(model.driven.name, np.nan))
        if member.model.link != model.link:
            value = LINKS[member.model.link or "identity"].invert(predictor)
            predictor = LINKS[str(model.link)].apply(value)
        predictor = predictor if rows.offset is None else predictor - rows.offset[0]
        if np.isfinite(predictor).all():
            # The design is well conditioned, so its normal equations lose little.
            X = rows.design.columns[0]
            X = X if len(index) == rows.n else X.take(index, 1)
            gram = rows.n * rows.design.gram[0] if len(index) == rows.n else X @ X.T
            theta[: rows.p] = np.linalg.solve(gram, X @ predictor[index])
        return theta


def _predictor(rows: Rows, theta: np.ndarray) -> np.ndarray:
    assert rows.design
    return linear_predictor(rows.design.columns, theta[None], rows.offset)[0]


@lru_cache(maxsize=256)
def _divisors(model: Model) -> Any:
    """From coordinates and constants, what the density divides by, if any of that can be 0."""
    powers = model.family.log_density.atoms(sp.Pow)
    bases = {power.base for power in powers if power.exp.is_negative}
    bases = {
        base.xreplace(model.substitution) for base in bases if base.free_symbols <= {*model.shared}
    }
    bases = {base for base in bases if base.free_symbols and not base.is_positive}
    return to_numpy([*model.coordinates, *CONSTANTS], list(bases)) if bases else None


def _sample(
    member: Estimates, seen: Observations, index: np.ndarray, reps: int, rng: np.random.Generator
) -> np.ndarray:
    at = {name: part[index] for name, part in row_values(member, seen).items()}
    return fitted_member(member).sample((reps, len(index)), rng, at).astype(float)


def _inside(estimates: Estimates, sample: int, distance: float) -> np.ndarray:
    theta, step = estimates.theta[sample], estimates.peaks.step[sample]
    if estimates.peaks.outcome[sample] != Outcome.ESCAPED:
        return theta
    # Each of the solver's last steps divided the distance that remained by e.
    # Far out, rounding swamps that distance, so measure it on the way back.
    for back in range(0, 60, 3):
        peaks = estimates.peaks._replace(theta=estimates.theta - back * estimates.peaks.step)
        remaining = np.nanmedian(np.abs(step @ replace(estimates, peaks=peaks).scores[sample]))
        if remaining > distance / 20:
            return theta - step * max(back + np.log(distance / remaining), 0)
    return theta
