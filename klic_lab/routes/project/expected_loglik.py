"""The truth's mean of a model's log-likelihood and of its derivatives, to nearly every digit."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.expectation.numeric.quadrature import Columns, Function, Quadrature, length, pick
from klic_lab.families.evaluation import log_density_at
from klic_lab.solver.likelihood import Likelihood
from klic_lab.solver.model import Model
from klic_lab.solver.newton import Taylor
from klic_lab.solver.rows import Rows
from klic_lab.symbolic.compiling import stabilise, to_numpy
from klic_lab.symbolic.kinks import Side

from .breakpoints import moving_breakpoints
from .joint import Joint

_ROW = "row number"  # a column that no regressor can be named
_MOST_POINTS = 60
_TRACE = 3e-10  # an entry of I that is this small beside the diagonal is an error of quadrature


class Moments(NamedTuple):
    """Means under the truth at one point, in the solver's coordinates.

    Attributes:
        kl: The mean of log g − log f.
        score: The mean score.
        I: Minus the mean Hessian, with what kinks add to it.
        J: The variance of the score; for a fixed design, about its mean at each design point.
        outer: The mean outer product of the score, which is J unless the design is fixed.
    """

    kl: float
    score: np.ndarray
    I: np.ndarray
    J: np.ndarray
    outer: np.ndarray


class ExpectedLoglik:
    """The truth's mean log-likelihood, less its own, as a function that the solver can climb.

    With ``guard_ends`` the nodes include the truth's ends, for a moving support to hold.

    Attributes:
        on_nodes: The same for a fixed set of nodes. It is quick, but has only some of the digits.
        known: The moments at each point so far.
        score_has_pole: Whether the score was unbounded at the last of them, as at a sharp cusp.
    """

    def __init__(self, model: Model, joint: Joint, guard_ends: bool = False) -> None:
        y, weights, at = joint.nodes(ends=guard_ends)
        columns = {name: column[None] for name, column in at.items()}
        self.on_nodes = Likelihood(model, Rows(y[None], weights[None], columns=columns))
        self.joint, self.model, self.k, self.weights = joint, model, self.on_nodes.k, weights
        self.score_has_pole = False
        self.known: dict[bytes, Moments] = {}
        self._log_g: dict[bytes, np.ndarray] = {}
        # The functions that are averaged: log g − log f, the score, and two upper triangles.
        self._upper, self._entry = _triangle(self.k)
        self._scores = slice(1, 1 + self.k)
        self._hessians, self._products = 1 + self.k + np.arange(self.k**2 + self.k).reshape(2, -1)

    def __call__(self, theta: np.ndarray, which: np.ndarray) -> Taylor:
        if len(self.known) > _MOST_POINTS:  # Newton's method needs a few, unless rounding leads it
            raise self.unsettled()
        kl, score, I, *_ = map(np.array, zip(*map(self.at, theta), strict=True))
        return Taylor(-kl, score, -I, 1e-10 * (1 + np.abs(kl)))

    def unsettled(self) -> KlicError:
        """The error for a climb that does not end."""
        name, truth = self.model.family.name, self.joint.response
        return KlicError(
            "no_convergence",
            f"The search for the member of {name} closest to {truth} did not settle.{self.advice}",
        )

    @property
    def advice(self) -> str:
        """What to try where rounding is the obstacle, as a sentence to append."""
        what = "a regressor" if self.joint.design else "the truth"
        return f" If {what} is far from zero, centre it."

    def at(self, theta: np.ndarray) -> Moments:
        """The moments at a point."""
        if theta.tobytes() not in self.known:
            try:
                moments = self._moments(theta)
            except KlicError:
                # Where the divergence is infinite, it is no matter that the rest cannot be found.
                if self._kl_alone(theta) != np.inf:
                    raise
                moments = Moments(np.inf, theta * np.nan, *np.full((3, self.k, self.k), np.nan))
            self.known[theta.tobytes()] = moments
        return self.known[theta.tobytes()]

    def has_hessian(self, theta: np.ndarray) -> bool:
        """Whether the model never jumps, and the truth's density is steady at each of its kinks."""
        branches = self.model.family.branches
        if not branches.kinks or branches.jumps:
            return not branches.kinks
        response, _ = self.joint.design_nodes
        places = self._breakpoints(None, response.at, theta, branches.kinks)[:, 0, :, None]
        truth, at = response.distribution, pick(response.at, np.arange(length(response.at)))
        if truth.discrete:
            atoms = self.on_nodes.rows.y[0, self.weights > 1e-12]
            return not (np.abs(np.unique(atoms) - places) < 1e-6).any()
        if self.joint.continuous or not len(places):
            return True
        spread = np.min([rule.outline.spread for rule in response.rules], 0)[:, None]
        beside = places + 1e-5 * spread * np.linspace(-9, 9, 200)
        density = (spread * truth.pdf(beside, at)).sum(1)
        top = density.max(1)
        steady = (abs(np.diff(density)).max(1) < 0.02 * top) & (density.min(1) > top / 5)
        return bool(steady.any() and (steady | (top < 1e-12)).all())

    def score_sizes(self, theta: np.ndarray) -> np.ndarray:
        """The mean absolute score in each coordinate, roughly."""
        return self._sizes(theta)[self._scores]

    def _arguments(self, x: Any, at: Columns, theta: np.ndarray) -> list[Any]:
        columns = (at.get(symbol.name, np.nan) for symbol in self.model.family.regressors)
        return [x, *columns, *theta, *self.on_nodes.constants.of(0)]

    def _log_ratio(self, x: np.ndarray, at: Columns, theta: np.ndarray) -> np.ndarray:
        model, values = self.model, self._arguments(x, at, theta)
        log_f = log_density_at(model.log_likelihood, model.kernel.arguments, values)
        if self.joint.design:
            return self.joint.response.logpdf(x, at) - log_f
        if (key := x.tobytes()) not in self._log_g:  # slow, where its terms cancel
            self._log_g[key] = self.joint.response.logpdf(x)
        return self._log_g[key].reshape(x.shape) - log_f

    def _kl_alone(self, theta: np.ndarray) -> float:
        return self.joint.mean(
            lambda x, at: self._log_ratio(x, at, theta)[None],
            lambda _, quadrature, function: quadrature.mean(function, floor=1),
            np.ones(1),
        )[0]

    def _moments(self, theta: np.ndarray) -> Moments:
        self.score_has_pole = False
        (i, j), scores, products = self._upper, self._scores, self._products
        floor = self._sizes(theta)
        outer_floor = np.r_[floor, floor[products]] if self.joint.fixed else floor

        def integrand(x: np.ndarray, at: Columns) -> np.ndarray:
            lines = np.empty((len(floor), *x.shape))
            lines[0] = self._log_ratio(x, at, theta)
            derivatives = _derivatives(self.model)(*self._arguments(x, at, theta))
            for line, derivative in zip(lines[1:], derivatives, strict=False):
                line[:] = derivative
            lines[products] = lines[1 + i] * lines[1 + j]
            return lines

        def average(name: str | None, quadrature: Quadrature, function: Function) -> np.ndarray:
            breaks = self._breakpoints(
                name, quadrature.at, theta, self.model.family.branches.switches
            )
            means = self._across(breaks, quadrature, function, outer_floor if name else floor)
            if name is not None or not self.joint.fixed:
                return means

            def centred(x: np.ndarray, at: Columns) -> np.ndarray:
                deviations = function(x, at)[scores] - means[scores][:, at[_ROW]]
                return deviations[i] * deviations[j]

            variance = _numbered(quadrature).mean(centred, breaks[:, 0].T, floor[products])
            return np.vstack([means, variance])

        means = self.joint.mean(integrand, average, outer_floor)
        I, outer = -means[self._hessians][self._entry], means[products][self._entry]
        J = means[products + len(i)][self._entry] if self.joint.fixed else outer
        # A trace where I has a zero would let one huge entry of J into every variance.
        sizes = np.sqrt(np.abs(I.diagonal()))
        I[np.abs(I) < _TRACE * np.outer(sizes, sizes)] = 0
        return Moments(means[0], means[scores], I, J, outer)

    def _breakpoints(
        self, name: str | None, at: Columns, theta: np.ndarray, switches: tuple[sp.Expr, ...]
    ) -> np.ndarray:
        """Where in one variable the switches are 0: each place and its slopes, by rows."""
        places = moving_breakpoints(self.model, switches, tuple(self.joint.design), name)
        found, zeros = places(*self._arguments(np.nan, at, theta)), np.zeros(length(at))
        breaks = [[part + zeros for part in place] for place in found]
        return np.reshape(breaks, (-1, 1 + self.k, len(zeros)))

    def _across(
        self, breaks: np.ndarray, quadrature: Quadrature, function: Function, floor: np.ndarray
    ) -> np.ndarray:
        """The means over one variable, in which the score may jump at each of the ``breaks``.

        Within a sliver around each, the Hessian is a spike or a pole. Its integral there is the
        jump in the score, times the rate at which the parameters move the break.
        """
        places = breaks[:, 0].T
        if quadrature.distribution.discrete or not places.size:
            return quadrature.mean(function, places, floor)
        (i, j), spread = self._upper, quadrature.rules[0].outline.spread[:, None]
        half = (1e-11 * spread + 256 * np.spacing(np.abs(places))) * (1 + self.joint.second / 2)
        lows, highs = places - half, places + half

        def outside_slivers(x: np.ndarray, at: Columns) -> np.ndarray:
            lines, row = function(x, {k: v for k, v in at.items() if k != _ROW}), at[_ROW]
            within = ((lows[row] < x[..., None]) & (x[..., None] < highs[row])).any(-1)
            lines[self._hessians] = np.where(within, 0, lines[self._hessians])
            return lines

        means = _numbered(quadrature).mean(outside_slivers, np.hstack([lows, places, highs]), floor)
        at = pick(quadrature.at, np.arange(len(places)))
        for low, high, (_, *motion) in zip(lows.T, highs.T, breaks, strict=True):
            beside = np.stack([low, high, low - 500 * (high - low), high + 500 * (high - low)], 1)
            density = quadrature.distribution.pdf((low + high)[:, None] / 2, at)[:, 0]
            jump, wider = np.moveaxis(np.diff(function(beside, at)[self._scores])[..., ::2], -1, 0)
            self.score_has_pole |= bool(
                (abs(jump) > 1.01 * abs(wider) + 1e-6 * floor[self._scores, None]).any()
            )
            means[self._hessians] -= np.where(
                density > 0, density * jump[i] * np.array(motion)[j], 0
            )
        return means

    def _sizes(self, theta: np.ndarray) -> np.ndarray:
        """A typical size for each function averaged, against which its error is judged."""
        (i, j), nodes = self._upper, self.on_nodes.rows
        columns = {name: column[0] for name, column in nodes.columns.items()}
        parts = _derivatives(self.model)(
            *self._arguments(self.on_nodes.columns[0][0], columns, theta)
        )
        sizes = np.array([np.nansum(np.abs(part) * self.weights) for part in parts])
        score, products = sizes[: self.k], sizes[i] * sizes[j]
        roots = np.sqrt(sizes[self.k :][self._entry.diagonal()])
        hessian = roots[i] * roots[j] + (0 if self.model.family.smooth else products)
        floor = np.concatenate([[1], score, hessian, products])
        return np.where(np.isfinite(floor), floor, 0)


def _numbered(quadrature: Quadrature) -> Quadrature:
    return replace(quadrature, at={**quadrature.at, _ROW: np.arange(length(quadrature.at))})


@lru_cache
def _triangle(k: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The indices of an upper triangle, and each entry's place among them."""
    upper, entry = np.triu_indices(k), np.zeros((k, k), int)
    entry[upper] = entry.T[upper] = np.arange(len(upper[0]))
    return upper, entry


@lru_cache(maxsize=256)
def _derivatives(model: Model) -> Callable[..., Any]:
    """The score, then the Hessian's upper triangle, on each side of any kink."""

    def derivative(formula: sp.Expr, u: sp.Symbol) -> sp.Expr:
        plain = formula.diff(u)
        if not plain.has(1 / model.columns[0]):
            return plain
        # Poles at zero that cancel would leave rounding errors, whose mean diverges.
        return min(plain, sp.factor_terms(sp.together(plain)), key=sp.count_ops)

    value = stabilise(model.log_likelihood).replace(sp.Abs, lambda u: Side(u) * u)
    score = {u: derivative(value, u) for u in model.coordinates}
    hessian = [derivative(score[u], v) for u, v in combinations_with_replacement(score, 2)]
    return to_numpy(model.kernel.arguments, [*score.values(), *hessian])
