"""The distribution function, quantiles and draws of a family known only by its density."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from klic_lab.arguments import real_array
from klic_lab.errors import needing
from klic_lab.expectation.numeric.panels import PLACES, WEIGHTS, Panels
from klic_lab.expectation.numeric.quadrature import Quadrature
from klic_lab.expectation.numeric.rule import Rule
from klic_lab.limits import Cost

from .distribution import Distribution, Size

_ROWS_AT_ONCE = 256
_POINTS_AT_ONCE = 50_000
TABLE_ROW = 200_000  # the numbers worked out for each setting of a law's symbols


@dataclass(frozen=True)
class NumericalLaw:
    """SciPy's ``cdf``, ``sf``, ``ppf``, ``isf`` and ``rvs``, at values of the symbols."""

    member: Distribution
    at: dict[str, np.ndarray]

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return self._each(x, partial(_Table.probability, upper=False), 1000)

    def sf(self, x: ArrayLike) -> np.ndarray:
        return self._each(x, partial(_Table.probability, upper=True), 1000)

    def ppf(self, level: ArrayLike) -> np.ndarray:
        return self._each(level, partial(_Table.quantile, upper=False), 10_000)

    def isf(self, level: ArrayLike) -> np.ndarray:
        return self._each(level, partial(_Table.quantile, upper=True), 10_000)

    def rvs(self, size: Size, random_state: np.random.Generator) -> np.ndarray:
        return self._each(random_state.random(size), partial(_Table.draw, rng=random_state), 200)

    @np.errstate(all="ignore")
    def _each(self, values: ArrayLike, method: Callable[..., np.ndarray], each: int) -> np.ndarray:
        """Apply ``method`` in blocks, with one row of a table for each distinct setting.

        It works out ``each`` numbers for a value.
        """
        columns = np.broadcast_arrays(0.0, *self.at.values())
        settings, row = np.unique(
            np.stack(columns, -1).reshape(-1, len(columns)), axis=0, return_inverse=True
        )
        given, row = np.broadcast_arrays(real_array(values, "x"), row.reshape(columns[0].shape))
        cost = Cost(each * given.size + TABLE_ROW * len(settings), held=4 * given.size)
        job = f"Integrating a density for {given.size:,} values"
        with cost.accept(job, "Use fewer, or fewer settings of its symbols.", given.size) as work:
            flat, row, results = given.ravel(), row.ravel(), np.empty(given.size)
            blocks = row // _ROWS_AT_ONCE
            order, stops = np.argsort(blocks, kind="stable"), np.bincount(blocks).cumsum()
            for block, chosen in enumerate(np.split(order, stops[:-1])):
                first = block * _ROWS_AT_ONCE
                at = dict(zip(self.at, settings[first : first + _ROWS_AT_ONCE].T[1:], strict=True))
                table = _table(self.member, at) if at else _kept(self.member)
                for part in np.array_split(chosen, 1 + len(chosen) // _POINTS_AT_ONCE):
                    results[part] = method(table, row[part] - first, flat[part])
                    work.done += len(part)
        return results.reshape(given.shape)[()]


def _table(member: Distribution, at: dict[str, np.ndarray] | None = None) -> "_Table":
    return _Table(Quadrature.of(member, at or {}).rules[0])


_kept = lru_cache(maxsize=32)(_table)


class _Table:
    """Each row's panels in order, with the probability on either side of each.

    A whole number k stands for the interval from k to k + 1, so both kinds invert alike.
    """

    def __init__(self, rule: Rule) -> None:
        self.rule, self.discrete = rule, rule.outline.discrete
        nodes = rule.weigh(rule.nodes.panels.quartered(self.discrete))
        nodes = nodes[np.lexsort([nodes.low, nodes.row])]
        self.panels, row = nodes.panels, nodes.row
        self.first = np.searchsorted(row, np.arange(rule.size))
        self.last = np.r_[self.first[1:], len(row)] - 1
        tails = rule.tails
        side = (tails.x[:, -1] > rule.outline.centre[tails.row]).astype(int)
        self.tail, self.decay = np.zeros((2, rule.size)), np.ones((2, rule.size))
        self.tail[side, tails.row], self.decay[side, tails.row] = tails.mass, tails.decay
        place = np.arange(len(row)) - self.first[row] + 1
        masses = np.zeros((rule.size, place.max() + 2))
        masses[row, place], masses[:, 0], masses[:, -1] = nodes.weights.sum(1), *self.tail
        self.total = masses.sum(1)
        self.mass = masses[row, place]
        # Each side is summed from its own end, so small tail probabilities keep their digits.
        below, above = masses.cumsum(1), masses[:, ::-1].cumsum(1)[:, ::-1]
        self.beside = below[row, place - 1], above[row, place + 1]
        heights = self._height(self.panels, PLACES)[1] if self.discrete else nodes.weights / WEIGHTS
        self.ceiling = heights.max(1) * 1.1

    def probability(self, row: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray:
        x = np.floor(x) + 1 if self.discrete else x
        index = self._find(row, self.panels.low, x)
        low, high = self.panels.low[index], self.panels.high[index]
        mass = self._cumulative(np.fmin(np.fmax(x, low), high), index, upper)
        outline = self.rule.outline
        for side, edge, out in ((0, low, x < low), (1, high, x > high)):
            anchor = self.panels.anchor[index]
            fall = np.abs(np.log((x - anchor) / (edge - anchor))) * self.decay[side, row]
            within = (outline.low[row] < x) & (x < outline.high[row])
            rest = np.where(within, self.tail[side, row] * np.exp(-fall), 0)
            mass = np.where(out, rest if side == upper else self.total[row] - rest, mass)
        return np.where(np.isnan(x), np.nan, np.minimum(mass / self.total[row], 1))

    def quantile(self, row: np.ndarray, level: np.ndarray, upper: bool) -> np.ndarray:
        with needing("SciPy", "A quantile"):
            from scipy.optimize.elementwise import find_root
        sign = -1 if upper else 1
        target = level * self.total[row] * (1 - sign * 1e-13 * self.discrete)
        index = self._find(row, sign * (self.beside[upper] + upper * self.mass), sign * target)
        ends = self.panels.low[index], self.panels.high[index]
        root = find_root(
            lambda x, index, target: self._cumulative(x, index, upper) / target - 1,
            ends,
            args=(index, target),
        )
        # Rounding can leave the target just outside its panel.
        x = np.where(root.success, root.x, np.where(sign * root.f_bracket[0] > 0, *ends))
        outline, anchor = self.rule.outline, self.panels.anchor[index]
        for side, end in enumerate((outline.low[row], outline.high[row])):
            rest = target if side == upper else self.total[row] - target
            power = np.where(anchor == end, 1, -1) / self.decay[side, row]
            far = anchor + (ends[side] - anchor) * (rest / self.tail[side, row]) ** power
            x = np.where(rest < self.tail[side, row], far, x)
            x = np.where(level == (side != upper), end + self.discrete * 0.5, x)
        x = np.maximum(np.ceil(x) - 1, outline.low[row]) if self.discrete else x
        return np.where((level >= 0) & (level <= 1), x, np.nan)

    def draw(self, row: np.ndarray, ticket: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Choose a panel by its probability, then a point in it by rejection."""
        target = ticket * self.total[row]
        index = self._find(row, self.beside[0], target)
        far = (target < self.tail[0, row]) | (target > self.total[row] - self.tail[1, row])
        draws, waiting = np.empty(len(row)), np.flatnonzero(~far)
        if far.any():
            draws[far] = self.quantile(row[far], ticket[far], upper=False)
        while waiting.size:
            tries = max(1, 256 // waiting.size)
            places, levels = rng.random((2, waiting.size, tries))
            x, heights = self._height(self.panels[index[waiting]], places)
            accepted = levels * self.ceiling[index[waiting], None] <= heights
            draws[waiting] = x[np.arange(len(x)), accepted.argmax(1)]
            waiting = waiting[~accepted.any(1)]
        return draws

    def _height(self, panels: Panels, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points at fractions of the way along the panels, and the density of that fraction."""
        if self.discrete:
            stretch = (panels.high - panels.low)[:, None]
            x = panels.low[:, None] + np.floor(stretch * places)
        else:
            x, stretch = panels.along(places)
        return x, np.nan_to_num(np.exp(self.rule.log_density(x, panels.row)) * stretch)

    def _find(self, row: np.ndarray, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The last panel of each row whose key is below the value, or else its first."""
        # Complex numbers sort by their real part and then by their imaginary part.
        sought = row + 1j * np.nan_to_num(values)
        index = np.searchsorted(self.panels.row + 1j * keys, sought) - 1
        return np.clip(index, self.first[row], self.last[row])

    def _cumulative(self, x: np.ndarray, index: np.ndarray, upper: bool) -> Any:
        """The mass below or above points that lie in the given panels."""
        panels, count = self.panels[index], len(index)
        split = (np.ceil(x) if upper else np.floor(x)) if self.discrete else x
        low, high = (split, panels.high) if upper else (panels.low, split)
        # Numbering the parts as rows of their own lets a run that is cut up be added up again.
        parts = Panels(np.arange(count), low, high, panels.anchor)
        parts, points, lengths, _ = parts.summing() if self.discrete else parts.integrating()
        terms = np.exp(self.rule.log_density(points, panels.row[parts.row])) * lengths
        mass = np.bincount(parts.row, np.where(np.isfinite(terms), terms, 0).sum(1), count)
        if self.discrete:
            atom = np.exp(self.rule.log_density(np.floor(x)[:, None], panels.row))[:, 0]
            mass = mass + np.abs(x - split) * atom
        return self.beside[upper][index] + mass
