"""Expectations under any distribution: a member of a family, a mixture, or one from SciPy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from klic_lab.errors import KlicError

from .layout import LEVELS, LogDensity, Outline, Reach
from .rule import Nodes, Rule
from .search import locate

UNRESOLVED = 1e-3  # floats this far apart, as a share of the spread, cannot trace a density

Columns = Mapping[str, np.ndarray]
# Takes points and the matching values of the symbols; gives several functions on a first axis.
Function = Callable[[np.ndarray, Columns], np.ndarray]


class Law(Protocol):
    """What quadrature asks of a distribution, at each row of the values ``at`` of its symbols."""

    @property
    def discrete(self) -> bool: ...

    def logpdf(self, x: Any, at: Any = None) -> np.ndarray: ...

    def pdf(self, x: Any, at: Any = None) -> np.ndarray: ...

    def quantile(self, level: Any, at: Any = None) -> np.ndarray: ...

    def support_at(self, at: Any) -> list[np.ndarray]:
        """The lowest and the highest value."""

    def components_at(self, at: Any) -> list[tuple[np.ndarray, Any]]:
        """The weights and laws that it mixes; itself with weight 1, if it is no mixture."""

    def search_hints(self, at: Any) -> list[np.ndarray] | None:
        """Points from which to search for the mass, or None if `quantile` is quick to find it."""

    def mass_table(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The values and their probabilities, if it was given as a table."""


def pick(at: Columns, row: np.ndarray) -> dict[str, np.ndarray]:
    """The chosen rows of each column, shaped to meet a line of points for each."""
    return {name: column[row, None] for name, column in at.items()}


def length(at: Columns) -> int:
    """The number of rows; 1 if there are no columns."""
    return max(map(len, at.values()), default=1)


def support_of(distribution: Law, at: Columns) -> list[np.ndarray]:
    """The lowest and the highest value, at each row."""
    return [np.broadcast_to(end, length(at)) for end in distribution.support_at(at)]


def log_density_of(distribution: Law, at: Columns) -> LogDensity:
    """The log-density as a function of points and of the row that each line of them is for."""
    return lambda x, row: distribution.logpdf(x, pick(at, row))


def outline_of(distribution: Law, at: Columns) -> Outline:
    """Where the mass lies at each row: from quantiles if they are quick, or else by a search."""
    low, high = support_of(distribution, at)
    if (hints := distribution.search_hints(at)) is not None:
        points = np.stack(np.broadcast_arrays(np.zeros(len(low)), *hints), 1)
        return locate(log_density_of(distribution, at), low, high, points, distribution.discrete)
    with np.errstate(all="ignore"):
        quantiles = distribution.quantile(LEVELS[:, None], at)
        quantiles = np.broadcast_to(quantiles, (len(LEVELS), length(at)))
        return Outline.of(low, high, quantiles, distribution.discrete)


@dataclass(frozen=True)
class Quadrature:
    """A distribution made ready for averaging, at each row of the values ``at`` of its symbols.

    Each component of a mixture has a rule on its own scale, so none is missed. Every mean is split
    at the ``breaks``.
    """

    distribution: Law
    at: Columns
    shares: list[np.ndarray]
    rules: list[Rule]
    breaks: tuple[float, ...] = ()

    @staticmethod
    def of(distribution: Law, at: Columns, reach: Reach | None = None) -> "Quadrature":
        weights, parts = zip(*distribution.components_at(at), strict=True)
        shares = [np.broadcast_to(weight, length(at)) for weight in weights]
        rules = [
            _rule(p, at, reach or Reach()) if at else _kept(p, reach or Reach()) for p in parts
        ]
        return Quadrature(distribution, at, shares, rules)

    def mean(
        self, function: Function, breaks: np.ndarray | None = None, floor: np.ndarray | float = 0
    ) -> np.ndarray:
        """The mean of each function at each row; see `Rule.mean`."""
        total = np.zeros(1)
        for share, rule in zip(self.shares, self.rules, strict=True):
            points = [
                landmarks(other.outline, rule.outline) for other in self.rules if other != rule
            ]
            points += [np.tile(self.breaks, (rule.size, 1)), *([] if breaks is None else [breaks])]
            means, _ = rule.mean(
                lambda x, row: function(x, pick(self.at, row)),
                np.hstack(points),
                floor,
            )
            with np.errstate(invalid="ignore"):
                total = total + np.where(share > 0, share * means, 0)
        return total

    def nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, points and positive weights that stand in for the distribution."""
        found = []
        for share, rule in zip(self.shares, self.rules, strict=True):
            body, tails = rule.nodes, rule.tails
            row = np.concatenate([np.repeat(body.row, body.x.shape[1]), tails.row])
            x = np.concatenate([body.x.ravel(), rule.lumps])
            weights = np.concatenate([body.weights.ravel(), tails.mass]) * (share / rule.total)[row]
            found.append([column[weights > 0] for column in (row, x, weights)])
        row, x, weights = map(np.concatenate, zip(*found, strict=True))
        return row, x, weights

    def strays(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Whether each row puts any probability, however little, outside an interval."""
        strays, rows = np.zeros(length(self.at), bool), np.arange(length(self.at))
        for share, rule in zip(self.shares, self.rules, strict=True):
            own = rule.outline
            for end, bound, way in ((own.low, low, -1), (own.high, high, 1)):
                with np.errstate(invalid="ignore"):
                    beyond = way * (end - bound) > 4 * np.spacing(np.abs(bound))
                if own.discrete and beyond.any():  # Poisson(0) has no mass on most of its support
                    probes = np.stack(
                        [own.centre, np.clip(np.floor(bound) + way, own.low, own.high)], 1
                    )
                    held = rule.log_density(probes, rows)
                    beyond &= (
                        (way * (own.centre - bound) > 0) | (held[:, 0] < 0) | (held[:, 1] > -np.inf)
                    )
                strays |= beyond & (share > 0)
        return strays


def landmarks(other: Outline, own: Outline) -> np.ndarray:
    """The ends of another density, and points around its peak if ``own`` could step over it."""
    points = [other.low, other.high + other.discrete]
    if (narrow := other.spread < own.spread / 4).any():
        steps = (-27, -9, -3, 0, 3, 9, 27)
        points += [np.where(narrow, other.centre + n * other.spread, np.nan) for n in steps]
    return np.stack(points, 1)


def _rule(part: Law, at: Columns, reach: Reach) -> Rule:
    outline = outline_of(part, at)
    if not np.isfinite(outline.centre + outline.spread).all():
        raise KlicError("non_finite", f"The quartiles of {part} are not finite numbers.")
    atoms = _atoms(part, outline, at)
    rule = Rule(log_density_of(part, at), outline, reach, atoms)
    if not (close := np.abs(rule.total - 1) < 1e-6 + rule.noise).all():
        raise KlicError(
            "no_convergence",
            f"The density of {part} integrates to {rule.total[~close][0]:.8g}, not 1. If it has "
            "separate narrow peaks, write it as a mixture of them.",
        )
    return rule


@lru_cache(maxsize=128)
def _kept(part: Law, reach: Reach) -> Rule:
    return _rule(part, {}, reach)


def _atoms(part: Law, outline: Outline, at: Columns) -> Nodes | None:
    """The points of a distribution given as a table, or of one narrower than floats resolve."""
    if (table := part.mass_table()) is not None:
        x, mass = (np.tile(column, length(at)) for column in table)
        return Nodes.atoms(np.arange(len(x)) // len(table[0]), x, mass)
    if not (rows := np.flatnonzero(outline.rounding > UNRESOLVED)).size:
        return None
    x = outline.centre[rows, None] + outline.spread[rows, None] * np.array([-1, 1])
    return Nodes.atoms(np.repeat(rows, 2), x.ravel(), np.full(x.size, 0.5))
