"""Means under a truth: over the response, then over each regressor from last to first."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.expectation.numeric.gauss import condense
from klic_lab.expectation.numeric.layout import Reach
from klic_lab.expectation.numeric.quadrature import (
    UNRESOLVED,
    Columns,
    Function,
    Quadrature,
    length,
)
from klic_lab.expectation.numeric.rule import Rule
from klic_lab.families.distribution import Distribution, Regression
from klic_lab.families.member import Member
from klic_lab.families.mixture import components_of
from klic_lab.limits import spend

from .breakpoints import fixed_breakpoints

# Averages a function over one variable: a regressor, by name, or the response (None).
Average = Callable[[str | None, Quadrature, Function], np.ndarray]

# Further out, rounding in a regression function would swamp the noise around it.
_DESIGN_REACH = Reach(depth=70, distance=13.5)
_ROWS_AT_ONCE = 128
_MOST_ROWS = 40_000
_LAST_ORDER = 100
_AGREEMENT = 2e-9
_FIRST_ROWS = 400
_LEAST_WEIGHT = 1e-20
SIMPLER = "Use fewer parameters or components, or a less extreme truth; or simulate."


class Joint:
    """The joint law of a truth's regressors, if it has any, and its response.

    Args:
        truth: The distribution or regression.
        formula: What is to be averaged, in case it has a kink in a regressor.
        second: Whether to use other nodes throughout, for a second opinion.
    """

    def __init__(
        self, truth: Distribution | Regression, formula: sp.Basic, second: bool = False
    ) -> None:
        self.second, self._reach = second, Reach(second=second)
        self._design_reach = _DESIGN_REACH._replace(second=second)
        regression = truth if isinstance(truth, Regression) else Regression(truth, {})
        self.truth, self.response = truth, regression.response
        # Each component of a mixture has its own nodes, and every density is needed at them all.
        spend(100 * len(components_of(self.response)) ** 2, ahead=True)
        self.design = {symbol.name: law for symbol, law in regression.design.items()}
        self.continuous = sum(not law.discrete for law in self.design.values())
        self.fixed, self.rows_used, self.used_gauss = regression.fixed, 0, False
        laws = (self.response, *self.design.values()) if self.design else ()
        self.breaks = (
            fixed_breakpoints(sp.Tuple(formula, *map(parameters_of, laws))) if laws else {}
        )
        # Adaptive rules multiply too quickly, so several smooth regressors get Gauss's instead.
        self.smooth = self.design.keys() - self.breaks.keys() if self.continuous > 1 else set()
        self.order = int(np.clip(_FIRST_ROWS ** (1 / max(self.continuous, 1)), 3, 12)) + second

    def mean(self, function: Function, average: Average, floor: np.ndarray) -> np.ndarray:
        """The mean of functions of the response and regressors, whose typical size is ``floor``."""
        self.rows_used, self.used_gauss = 0, False
        means = self._over(0, {}, function, average, self.order)[:, 0]
        while self.used_gauss:
            self.rows_used, higher = 0, int(self.order * 1.34)
            previous, means = means, self._over(0, {}, function, average, higher)[:, 0]
            if np.isclose(means, previous, _AGREEMENT, _AGREEMENT * floor, True).all():
                break
            self.order = higher
            if higher > _LAST_ORDER:
                raise _too_large()
        return means

    def _over(
        self, level: int, at: Columns, function: Function, average: Average, order: int
    ) -> np.ndarray:
        """The means, at each row of the earlier regressors, over this variable and the later."""
        if length(at) > _ROWS_AT_ONCE:
            starts = range(0, length(at), _ROWS_AT_ONCE)
            blocks = ({name: c[i : i + _ROWS_AT_ONCE] for name, c in at.items()} for i in starts)
            return np.hstack([self._over(level, b, function, average, order) for b in blocks])
        if level == len(self.design):
            self.rows_used += length(at)
            if self.rows_used > _MOST_ROWS:
                raise _too_large()
            return average(None, Quadrature.of(self.response, at, self._reach), function)
        name, law = list(self.design.items())[level]

        def conditional(x: np.ndarray, earlier: Columns) -> np.ndarray:
            columns = {n: np.broadcast_to(c, x.shape).ravel() for n, c in earlier.items()}
            # Runs of whole numbers are padded with repeats, which need not be averaged twice.
            fresh = np.diff(x, prepend=np.nan).ravel() != 0
            columns = {n: c[fresh] for n, c in (columns | {name: x.ravel()}).items()}
            means = self._over(level + 1, columns, function, average, order)
            return means[:, fresh.cumsum() - 1].reshape(-1, *x.shape)

        quadrature = Quadrature.of(law, at, self._design_reach)
        if name not in self.smooth or not _suits_gauss(quadrature):
            return average(name, replace(quadrature, breaks=self.breaks.get(name, ())), conditional)
        self.used_gauss = True
        x, weights = condense(*quadrature.nodes(), order)
        return np.vecdot(conditional(x, {n: c[:, None] for n, c in at.items()}), weights)

    @cached_property
    def design_nodes(self) -> tuple[Quadrature, np.ndarray]:
        """The response at a modest number of design points, and their weights."""
        at: Columns = {}
        weights = np.ones(1)
        order = self.order
        for name, law in self.design.items():
            quadrature = Quadrature.of(law, at, self._design_reach)
            row, x, mass = quadrature.nodes()
            if name in self.smooth and _suits_gauss(quadrature):
                x, mass = condense(row, x, mass, order)
                row, x, mass = np.arange(x.size) // order, x.ravel(), mass.ravel()
            weights = weights[row] * mass
            kept = weights > _LEAST_WEIGHT**0.6
            at, weights = {n: c[row[kept]] for n, c in at.items()} | {name: x[kept]}, weights[kept]
            if len(weights) > _MOST_ROWS:
                raise _too_large()
        response = Quadrature.of(self.response, at, self._reach)
        if any(weights[rule.outline.rounding > UNRESOLVED].sum() > 1e-9 for rule in response.rules):
            raise KlicError(
                "too_large",
                f"{self.response} is too narrow, so far from zero, for floating-point numbers to "
                "tell its values apart. Subtract its centre first.",
            )
        return response, weights

    def nodes(self, ends: bool) -> tuple[np.ndarray, np.ndarray, Columns]:
        """Responses, weights and regressors on which to search; with the support's ``ends``."""
        response, shares = self.design_nodes
        row, y, weights = response.nodes()
        weights = weights * shares[row]
        kept = weights > _LEAST_WEIGHT
        if not self.design:
            # Stop well short of a heavy tail's last probes, or they could not show a divergence.
            lows, highs = zip(*map(_short_of_heavy_tails, response.rules), strict=True)
            y = y.clip(min(lows), max(highs))
        row, y, weights = row[kept], y[kept], weights[kept]
        for share, rule in zip(response.shares, response.rules, strict=True) if ends else ():
            for end in (rule.outline.low, rule.outline.high):
                near = np.abs(end - rule.outline.centre) < 1e3 * rule.outline.breadth
                if not (self.design or self.response.discrete):
                    # Where the truth fades long before its end, as a GEV does, the model's
                    # log-density there is vast enough to sway the search, whatever its weight.
                    near &= np.abs(y - end).min() < rule.outline.spread / 100
                rows = np.flatnonzero(near & (share > 0))
                row, y = np.r_[row, rows], np.r_[y, end[rows]]
                weights = np.r_[weights, np.full(len(rows), _LEAST_WEIGHT)]
        return y, weights, {name: column[row] for name, column in response.at.items()}


def parameters_of(law: Distribution) -> sp.Tuple:
    """The expressions through which a law can depend on a regressor."""
    weights, parts = zip(*components_of(law), strict=True)
    values = (value for part in parts if isinstance(part, Member) for value in part.values.values())
    return sp.Tuple(*weights, *values)


def _too_large() -> KlicError:
    return KlicError(
        "too_large",
        f"The integral over the regressors does not settle within {_MOST_ROWS} design points. "
        "Use fewer continuous regressors, or simulate.",
    )


def _short_of_heavy_tails(rule: Rule) -> tuple[float, float]:
    probes = rule.tails.x[rule.tails.mass > _LEAST_WEIGHT**2]
    ends = {bool(line[-1] > line[0]): line[-5] for line in probes}
    return ends.get(False, rule.outline.low[0]), ends.get(True, rule.outline.high[0])


def _suits_gauss(quadrature: Quadrature) -> bool:
    """Whether a law is continuous, with no tail so heavy that a divergence could hide in it."""
    for rule in quadrature.rules:
        tails, outline = rule.tails, rule.outline
        end = np.where(
            tails.x[:, -1] > outline.centre[tails.row],
            outline.high[tails.row],
            outline.low[tails.row],
        )
        if outline.discrete or (np.isinf(end) & (tails.decay < 8)).any():
            return False
    return True
