"""log P(X > y) and its derivatives, for a family that gives only its density.

The derivatives are the mean of the score over the tail, and the mean Hessian plus the variance of
the score. One adaptive quadrature finds them all, on a log scale so that no tail is too remote.
Neighbouring rows share the work: one's tail is the next one's, and the short gap between them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy import special
from scipy.linalg import lapack
from sympy.utilities.lambdify import implemented_function

from klic_lab.symbolic.compiling import stabilise, to_numpy
from klic_lab.symbolic.kinks import Side, switches
from klic_lab.symbolic.rounding import RoundedAbs
from klic_lab.symbolic.special import log_add_exp

from .sums import shaped

_NODES_AT_ONCE = 16_000  # for a formula's temporaries to stay in the cache
_TOLERANCE = 1e-8  # for the coarser of two rules; the finer one gives the answer
_MOST_PANELS = 40  # for a row, beyond which only rounding error is being chased
_SUMMED = np.arange(26.0)  # a count's terms this near an end are summed, and the rest integrated


def _clenshaw_curtis(n: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, even = (1 - np.cos(np.pi * np.arange(n + 1) / n)) / 2, np.arange(0, n + 1, 2)
    moments = np.zeros(n + 1)
    moments[even] = 1 / (1 - even**2)
    return nodes, np.linalg.solve(np.polynomial.chebyshev.chebvander(2 * nodes - 1, n).T, moments)


# Both rules include a panel's ends, so a narrow peak lies in a panel that holds the highest node.
_NODES, _FINE = _clenshaw_curtis(32)
_ERROR = _FINE.copy()
_ERROR[::2] -= _clenshaw_curtis(16)[1]


class _Rule(NamedTuple):
    """A rule on (0, 1), which is trusted where ``check`` times the heights is below the area."""

    nodes: np.ndarray
    weights: np.ndarray
    check: np.ndarray


def _gauss() -> _Rule:
    nodes, weights = np.polynomial.legendre.leggauss(5)
    # The error is about this coefficient to the power 5/2, where the density is smooth.
    quartic = np.linalg.inv(np.polynomial.legendre.legvander(nodes, 4))[-1]
    return _Rule((nodes + 1) / 2, weights / 2, 1e4 * quartic)


_SHORT_GAP, _LONG_GAP = _gauss(), _Rule(_NODES, _FINE, 10 * _ERROR / _TOLERANCE)

Integrand = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class TailPart(sp.Function):
    """Of a `Tail`'s results, the derivative in the arguments at the positions that follow."""

    is_real = True

    @staticmethod
    def _imp_(results: dict[tuple[int, ...], np.ndarray], *positions: int) -> np.ndarray:
        return results[positions]

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        call, *positions = self.args
        return TailPart(call, *sorted([*positions, call.args.index(symbol)]))


def values_only(formula: sp.Expr) -> sp.Expr:
    """The formula with each tail's probability found alone, which is several times quicker."""

    def alone(call: Any) -> sp.Expr:
        return replace(call._imp_, slots=()).called(call.args)

    return formula.replace(TailPart, alone)


def log_tail(
    log_density: sp.Expr,
    arguments: Sequence[sp.Symbol],
    slots: Sequence[sp.Symbol],
    high: sp.Expr,
    discrete: bool,
    wanted: sp.Expr,
) -> sp.Expr:
    """An expression for log P(X > first argument). Its `TailPart` is 0 where ``wanted`` is."""
    # A constant need not be integrated, but a count's log Γ keeps its digits only beside it.
    constant, rest = (
        (0, log_density) if discrete else log_density.as_independent(arguments[0], as_Add=True)
    )
    used = [s for s in arguments if s == arguments[0] or s in slots or rest.has(s) or high.has(s)]
    return constant + Tail(rest, used, slots, high, discrete).called([wanted, *used])


@dataclass(eq=False)
class Tail:
    """The integral of a density from its first argument to ``end``, and its slopes in ``slots``."""

    log_density: sp.Expr
    arguments: Sequence[sp.Symbol]
    slots: Sequence[sp.Symbol]
    end: sp.Expr
    discrete: bool

    def __post_init__(self) -> None:
        log_density, arguments, slots, high = self.log_density, self.arguments, self.slots, self.end
        x, log_gap, self.bounded = arguments[0], sp.Dummy(real=True), high != sp.oo
        self.smooth = not (
            self.discrete or switches(log_density) or log_density.has(Side, RoundedAbs)
        )
        self.high = to_numpy(arguments, high)
        along = stabilise(log_density).replace(sp.Eq, lambda *_: sp.false)
        self.bends = to_numpy(arguments, [along.diff(x), along.diff(x, 2)])
        # Near a finite end the distance to it keeps digits that x does not.
        gap = {high - x: sp.exp(log_gap), x - high: -sp.exp(log_gap)} if self.bounded else {}
        value = stabilise(log_density.xreplace(gap))
        self.pairs = list(combinations_with_replacement(range(len(slots)), 2))
        scores = [value.diff(slot) for slot in slots]
        seconds = [scores[i].diff(slots[j]) + scores[i] * scores[j] for i, j in self.pairs]
        self.terms = to_numpy([log_gap, *arguments], [value, *scores, *seconds])
        self.positions = [1 + arguments.index(slot) for slot in slots]

        # Rows that differ only by a shift are brought to one origin, where they can share work.
        movable = () if self.bounded or self.discrete else filter(log_density.has, arguments[1:])
        self.shift = [
            arguments.index(s) for s in movable if not log_density.xreplace({x: x + s}).has(s)
        ][:1]

    def called(self, arguments: Sequence[sp.Expr]) -> sp.Expr:
        """The expression whose compiled form calls this tail."""
        return TailPart(implemented_function(f"tail_{id(self)}", self)(*arguments))

    def __call__(self, wanted: np.ndarray, *values: Any) -> dict[tuple[int, ...], np.ndarray]:
        shape = np.broadcast(wanted, *values).shape
        places = np.flatnonzero(np.broadcast_to(wanted != 0, shape))
        table = np.empty((len(values), len(places)), np.result_type(*values))
        whole = np.empty(shape, table.dtype)
        for j, value in enumerate(values):
            whole[...] = value
            table[j] = whole.take(places)
        for j in self.shift:
            table[0], table[j] = table[0] - table[j], 0
        order = np.lexsort(table)
        table, distinct = table.take(order, 1), np.ones(len(order), bool)
        distinct[1:] = (table[:, 1:] != table[:, :-1]).any(0)
        k, at = len(self.positions), self.positions
        found = self._chained(table.compress(distinct, 1))
        for line, (i, j) in zip(found[1 + k :], self.pairs, strict=True):
            line -= found[1 + i] * found[1 + j]
        # The rows that are not wanted take a last column of zeros.
        source = np.full(shape, -1)
        source.put(places[order], distinct.cumsum() - 1)
        results = np.hstack([found, np.zeros((len(found), 1))]).take(source, 1)
        keys = [(), *((i,) for i in at), *((at[i], at[j]) for i, j in self.pairs)]
        return dict(zip(keys, results, strict=True))

    def _chained(self, table: np.ndarray) -> np.ndarray:
        """`_moments` for columns of arguments, sorted by all but the first, and then by that."""
        y, rest = table[0], table[1:]
        found = np.empty((1 + len(self.positions) + len(self.pairs), len(y)), y.dtype)
        linked = np.zeros(len(y), bool)
        if self.smooth:
            followed = (rest[:, 1:] == rest[:, :-1]).all(0)
            gaps = np.diff(y) / self._scale(*table)[:-1]
            for rule, widest in ((_SHORT_GAP, 1), (_LONG_GAP, 30)):
                tried = followed & (gaps < widest) & ~linked[:-1]
                for rows in _runs(tried, len(rule.nodes)):
                    some = table.take(rows, 1)
                    found[:, rows], linked[rows] = self._gaps(rule, y[rows + 1], *some)
        for rows in _runs(~linked, 4 * len(_NODES)):
            found[:, rows] = self._moments(*table.take(rows, 1))
        return _joined(found, linked) if linked.any() else found

    def _gaps(self, rule: _Rule, high: Any, low: Any, *rest: np.ndarray) -> tuple[Any, Any]:
        """`_moments` between two values by one rule, and where that is accurate."""
        x = low + (high - low) * rule.nodes[:, None]
        logs, *factors = self.terms(
            np.log(self.high(low, *rest) - x) if self.bounded else 0, x, *rest
        )
        logs = shaped(logs, x.shape)
        level = logs[len(x) // 2]
        heights = np.exp(logs - level)
        area = rule.weights @ heights
        heights, accurate = heights / area, np.abs(rule.check @ heights) < area
        means = [rule.weights @ (heights * factor) for factor in factors]
        return [level + np.log(area * (high - low)), *means], accurate

    def _scale(self, x: np.ndarray, *rest: np.ndarray) -> np.ndarray:
        """The distance over which the log-density changes by about 1."""
        slope, bend = self.bends(x, *rest)
        return 1 / np.hypot(slope, np.sqrt(np.abs(bend))) + 0 * x

    def _moments(self, y: np.ndarray, *rest: np.ndarray) -> np.ndarray:
        """The log of each tail's probability, then the means of the terms over it."""
        low = y + self.discrete
        high = self.high(y, *rest) + 0 * y
        scale = self._scale(low, *rest)
        scale = np.where(np.isfinite(scale) & (scale > 0), scale, np.abs(y) + (y == 0))
        scale = np.maximum(scale, 8 * self.discrete)
        if self.bounded:
            scale = np.minimum(scale / (high - low), 1)

        def terms(rows: np.ndarray, x: np.ndarray, log_gap: Any) -> tuple[np.ndarray, np.ndarray]:
            value, *others = self.terms(log_gap, x, *(part[rows, None] for part in rest))
            factors = np.empty((len(x), 1 + len(others), x.shape[1]), x.dtype)
            for j, factor in enumerate([1, *others]):
                factors[:, j] = factor
            return value + 0 * x, factors

        def window(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
            """The share of a count's term left to the integral: so smooth that nothing is lost."""
            ends = (x - low[rows, None], high[rows, None] - x)[: 1 + self.bounded]
            return np.prod([special.ndtr((end.astype(float) - 12.5) / 1.5) for end in ends], 0)

        def integrand(rows: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            u, start, size = t / (1 - t), low[rows, None], scale[rows, None]
            distance, log_slope = size * np.expm1(u), np.log(size) + u - 2 * np.log1p(-t)
            x, log_gap = start + distance, 0.0
            if self.bounded:
                width = high[rows, None] - start
                x, log_gap = start - width * np.expm1(-distance), np.log(width) - distance
            logs, factors = terms(rows, x, log_gap)
            logs += log_slope + log_gap + (np.log(window(rows, x)) if self.discrete else 0)
            return logs, factors

        everyone = np.arange(len(y))
        level, sums = np.full(len(y), -1e300), np.zeros((len(y), 1), y.dtype)
        if self.discrete:
            x = low[:, None] + _SUMMED
            if self.bounded:
                last = high[:, None] - _SUMMED
                x = np.hstack([x, np.where(last > x[:, -1:], last, np.nan)])
            logs, factors = terms(everyone, x, np.log(high[:, None] - x))
            logs = np.where(x <= high[:, None], logs + np.log1p(-window(everyone, x)), np.nan)
            level, products = _scaled(logs, factors, everyone, level)
            sums = products.sum(-1)
        level, sums = _integrate(integrand, level, sums)
        return np.vstack([level + np.log(sums[:, 0]), (sums[:, 1:] / sums[:, :1]).T])


def _runs(chosen: np.ndarray, nodes: int) -> list[np.ndarray]:
    """The places of the chosen rows, a few at a time, if each has so many nodes."""
    rows, size = np.flatnonzero(chosen), _NODES_AT_ONCE // nodes
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def _joined(found: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Whole tails, where each ``linked`` row has only its gap and goes on in the next row."""
    broken = ~np.isfinite(found[1:]).all(0)
    own = np.where(broken, np.nan, found[0])
    logs, going, reach = own.copy(), linked.copy(), 1
    # Each pass joins a stretch to the one that follows it, and so doubles its length.
    while going.any():
        here, there, joins = logs[:-reach], logs[reach:], going[:-reach]
        np.copyto(here, log_add_exp(here, there), where=joins)
        joins &= going[reach:]
        reach *= 2
    if len(found) > 1:
        # A tail's means are its gap's and the next tail's, in their shares: a bidiagonal system.
        bands, usable = np.ones((2, len(logs))), np.isfinite(logs)
        bands[0, 1:] = np.where((linked & usable)[:-1], -np.exp(np.diff(logs)), 0)
        shares = np.where(usable, found[1:] * np.exp(own - logs), 0)
        found[1:] = np.where(usable, lapack.dtbtrs(bands, shares.T, diag="U")[0].T, np.nan)
    found[0] = logs
    return found


def _scaled(
    logs: np.ndarray, factors: np.ndarray, rows: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's highest log so far, and the integrands in units of it; 0 where they overflow."""
    level, logs = level.copy(), np.where(np.isfinite(logs), logs, -np.inf)
    np.maximum.at(level, rows, logs.max(1))
    products = np.exp(logs - level[rows, None])[:, None] * factors
    products[~np.isfinite(products)] = 0
    return level, products


def _integrate(integrand: Integrand, level: np.ndarray, sums: np.ndarray) -> tuple[Any, Any]:
    """Add integrals over (0, 1) to sums that are kept in units of exp(level)."""
    count, width = len(level), 0.25
    rows, left = np.repeat(np.arange(count), 4), np.tile(np.arange(4) * width, count)
    sizes = np.abs(sums)
    while len(rows):
        before = level
        level, products = _scaled(*integrand(rows, left[:, None] + width * _NODES), rows, level)
        shrink = np.exp(before - level)[:, None] + np.zeros(products.shape[1])
        sums, sizes, lines = sums * shrink, sizes * shrink, products.reshape(-1, len(_NODES))
        areas, errors, extents = (
            width * total.reshape(len(rows), -1)
            for total in (lines @ _FINE, abs(lines @ _ERROR), abs(lines) @ _FINE)
        )
        panels = np.bincount(rows)
        unsettled = np.flatnonzero(panels)
        firsts = rows.searchsorted(unsettled)
        total = sizes.copy()
        total[unsettled] += np.add.reduceat(extents, firsts)
        rough = (errors > _TOLERANCE * total[rows]).any(1)
        rough &= (panels[rows] < _MOST_PANELS) & (width > 1e-13)
        areas[rough] = extents[rough] = 0
        sums[unsettled] += np.add.reduceat(areas, firsts)
        sizes[unsettled] += np.add.reduceat(extents, firsts)
        width /= 2
        rows, left = np.repeat(rows[rough], 2), (left[rough, None] + [0, width]).ravel()
    return level, sums
