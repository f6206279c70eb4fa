"""The first panels for a density: fine at its centre, and wider toward each end of its support."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .panels import Panels
from .tails import PROBES, Tails

LogDensity = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of points, and each line's row
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_EXTREME = 1e290
_WIDENING, _OTHER_WIDENING = 1.5, 1.43
_SHORTER = 0.96  # a tail that is cut this much sooner has two or three times the error
_SHIFTS = 14  # other places for the probes beside an end that is not 0
_FOURTH_ROOT, _SQUARE_ROOT = 170, 340  # of the largest float, as logarithms


class Reach(NamedTuple):
    """How far to follow a tail: a fall in the log of its mass, and a log of relative distance.

    A ``second`` layout has other panels and shorter tails, so that its errors are its own.
    """

    depth: float = 400.0
    distance: float = _SQUARE_ROOT
    second: bool = False


@dataclass(frozen=True)
class Outline:
    """Where a density lies, with an entry for each row of parameter values.

    Attributes:
        low, high: The ends of the support.
        centre: The median, or a point near it.
        spread: Half the distance between the quartiles.
        breadth: The scale of the density beside an end: at most the length of the middle 90%.
        marks: Points known to hold mass, which may lie in separate peaks.
    """

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    breadth: np.ndarray
    discrete: bool
    marks: np.ndarray | None = None

    @staticmethod
    def of(low: np.ndarray, high: np.ndarray, quantiles: np.ndarray, discrete: bool) -> "Outline":
        """From the ends and the quantiles at `LEVELS`, a line for each level."""
        spread, breadth = (quantiles[3] - quantiles[1]) / 2, quantiles[4] - quantiles[0]
        if discrete:
            return Outline(low, high, quantiles[2], np.maximum(spread, 4), breadth, True)
        for end in (low, high):  # a heavy tail on one side says nothing of the other end's scale
            nearby = np.maximum(30 * np.abs(quantiles[2] - end), np.abs(end))
            breadth = np.where(end == 0, breadth, np.minimum(breadth, nearby))
        # A median may round to the end of the support, where no panel can start.
        breadth = np.maximum(breadth, np.where(np.isfinite(high - low), (high - low) * 1e-3, 0))
        below, above = (np.where(end == 0, 1e-200, breadth / 1e3) for end in (low, high))
        centre = np.clip(quantiles[2], low + below, high - above)
        spread = np.maximum(
            spread, np.maximum(np.abs(centre - quantiles[2]), np.spacing(abs(centre)))
        )
        return Outline(low, high, centre, spread, breadth, False)

    @property
    def rounding(self) -> np.ndarray:
        """The gap between neighbouring floats at the centre, as a share of the spread."""
        return np.spacing(np.abs(self.centre)) / self.spread


class _Sides:
    """The stretches below and above each centre, as points at a log-distance t from it."""

    def __init__(self, outline: Outline, rows: np.ndarray, reach: Reach) -> None:
        self.row, self.discrete = np.concatenate([rows, rows]), outline.discrete
        self.centre, spread = outline.centre[self.row, None], outline.spread[self.row, None]
        self.end = np.concatenate([outline.low[rows], outline.high[rows]])[:, None]
        self.way = np.repeat([-1.0, 1.0], len(rows))[:, None]
        # A finite end is closed in on; an infinite one is approached by leaving the other.
        self.closing = np.isfinite(self.end) & (not self.discrete)
        other = np.roll(np.where(self.closing, self.end, np.nan), len(rows))
        behind = np.where(np.isnan(other), self.centre - self.way * spread, other)
        self.anchor = np.where(self.closing, self.end, behind)
        self.sign, self.span = np.where(self.closing, -1, 1), self.centre - self.anchor
        self.unit = np.minimum(np.log1p(spread / np.abs(self.span)), 1)
        self.grain = np.spacing(np.abs(self.anchor))
        nearest = np.sqrt(self.grain * outline.breadth[self.row, None]) / 10
        nearest = np.where(self.anchor == 0, 1 / _EXTREME, np.maximum(nearest, 8 * self.grain))
        last = np.where(self.closing, nearest, np.minimum(np.abs(self.end - self.anchor), _EXTREME))
        self.limit = np.clip(self.sign * (np.log(last) - np.log(np.abs(self.span))), 0, 700)
        self.limit = np.where(self.closing, self.limit, np.minimum(self.limit, reach.distance))
        if reach.second:
            self.limit *= np.where(np.isinf(self.end) | self.closing, _SHORTER, 1)

    def at(self, t: np.ndarray) -> np.ndarray:
        t = self.sign * t
        near, far = self.centre + self.span * np.expm1(t), self.anchor + self.span * np.exp(t)
        x = np.where(t > -0.5, near, far)
        return self.centre + np.round(x - self.centre) if self.discrete else x

    def log_mass(self, x: np.ndarray, log_density: LogDensity) -> np.ndarray:
        return log_density(x, self.row) + np.log(np.abs(x - self.anchor))


def lay_out(
    log_density: LogDensity, outline: Outline, rows: np.ndarray, reach: Reach
) -> tuple[Panels, Tails]:
    """Panels that cover the chosen rows' densities, and the tails that they leave."""
    sides = _Sides(outline, rows, reach)
    widening = _OTHER_WIDENING if reach.second else _WIDENING
    steps = np.log1p((sides.limit / sides.unit).max(initial=0)) / np.log(widening)
    ladder = np.minimum(sides.unit * (widening ** np.arange(int(steps) + 3) - 1), sides.limit)
    if outline.marks is not None:
        marked = sides.sign * np.log((outline.marks[sides.row] - sides.anchor) / sides.span)
        ladder = np.sort(np.hstack([ladder, np.fmin(np.fmax(marked, 0), sides.limit)]))
    stop = _last_place(sides, ladder, log_density, reach.depth)
    edge = sides.at(stop)
    tails = _tails(sides, stop, edge, log_density)
    outer = edge + (outline.discrete & (sides.way > 0))
    ends = np.minimum(sides.centre, outer)[:, 0], np.maximum(sides.centre, outer)[:, 0]
    return Panels(sides.row, *ends, sides.anchor[:, 0]).cut(sides.at(ladder[:, 2:])), tails


def _last_place(
    sides: _Sides, ladder: np.ndarray, log_density: LogDensity, depth: float
) -> np.ndarray:
    """Where the mass has faded, or has settled to a power law that can be extrapolated."""
    log_mass = sides.log_mass(sides.at(ladder), log_density)
    slopes = np.diff(log_mass) / np.diff(ladder)
    # A tail that still holds much is followed as far as the powers of x in a Hessian allow.
    furthest = np.where(sides.closing, _SQUARE_ROOT, _FOURTH_ROOT) / _WIDENING
    far = ladder[:, 2:] > np.where(log_mass[:, 2:] < -30, 45, furthest)
    settled = (np.abs(np.diff(slopes)) < 1e-9) & far
    settled_at = np.where(settled, ladder[:, 2:], np.inf).min(1, keepdims=True)
    top = np.where(np.isfinite(log_mass), log_mass, -np.inf).max(1, keepdims=True)
    floor = np.minimum(top, 0) - depth

    def last_above(places: np.ndarray, logs: np.ndarray) -> list[np.ndarray]:
        good = (logs > floor) & (logs < np.inf) & (places <= settled_at)
        last = np.where(good, np.arange(places.shape[1]), 0).max(1)[:, None]
        line, following = np.arange(len(places))[:, None], np.minimum(last + 1, places.shape[1] - 1)
        return [
            places[line, last],
            np.minimum(places[line, following], settled_at),
            logs[line, last],
        ]

    good, bad, _ = last_above(ladder, log_mass)
    finer = good + (bad - good) * np.linspace(0, 1, 13)
    good, bad, height = last_above(finer, sides.log_mass(sides.at(finer), log_density))
    # A density that stops abruptly is followed over its edge.
    return np.where(height > floor + depth - 40, bad, good)


def _tails(sides: _Sides, stop: np.ndarray, edge: np.ndarray, log_density: LogDensity) -> Tails:
    distance = np.abs(edge - sides.anchor)
    # Floats are too coarse for panels beside an end other than zero, but not for a few probes.
    coarse = sides.closing & (sides.anchor != 0) & (stop == sides.limit)
    steps = np.arange(1 - PROBES - _SHIFTS, 1)
    nearest = stop + np.log(distance / sides.grain / 4)
    x = sides.at(np.where(coarse, nearest + np.log(4) * steps, stop * (1 + steps / 8)).clip(0))
    t = sides.sign * np.log(np.abs(x - sides.anchor) / distance)
    log_mass = np.where(
        sides.discrete & np.isfinite(sides.end), np.nan, sides.log_mass(x, log_density)
    )
    # Nearer such an end the density is more nearly a power, until rounding spoils it.
    drift = np.abs(np.diff(np.diff(log_mass) / np.diff(t)))
    drift = np.nan_to_num(drift[:, -_SHIFTS - 1 :] + drift[:, -_SHIFTS - 2 : -1], nan=np.inf).clip(
        1e-13
    )
    first = np.where(coarse[:, 0], _SHIFTS - drift[:, ::-1].argmin(1), _SHIFTS)
    chosen = np.c_[: len(x)], first[:, None] + np.arange(PROBES)
    return Tails.of(sides.row, x[chosen], t[chosen], log_mass[chosen], stop[:, 0] > _FOURTH_ROOT)
