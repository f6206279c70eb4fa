"""Newton's method with safeguards, for a batch of maximisations at once.

Progress is measured by Newton's decrement g'H⁻¹g, which no change of units affects. Near a maximum
it shrinks quadratically. On the way to a limit at infinity it shrinks while the steps do not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from klic_lab.matrices import solve_definite
from klic_lab.threads import dposv

_ITERATIONS = 300
_LONG, _SHORT = 3.0, 1e-4  # step lengths, on a logarithmic scale
_LAST_DECREMENT = 1e-10  # after a step with less, quadratic convergence leaves nothing to gain


class Outcome(IntEnum):
    """How a climb ended, from best to worst."""

    CONVERGED = 0
    ESCAPED = 1  # the value tends to a limit as the point runs off to infinity
    FLAT = 2  # some direction changes nothing
    UNBOUNDED = 3
    FAILED = 4


class Taylor(NamedTuple):
    """A function to second order at each of a stack of points, and the rounding error in it."""

    value: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    rounding: np.ndarray


class Peaks(NamedTuple):
    """Where each climb ended, and the last step, which points the way of an escape."""

    theta: np.ndarray
    value: np.ndarray
    outcome: np.ndarray
    step: np.ndarray

    @property
    def merit(self) -> np.ndarray:
        """For choosing among peaks: a spike is no estimate while there is a proper peak."""
        return self.value - np.array([0, 1e-14, 1e-9, 1e200, 1e300])[self.outcome]

    @staticmethod
    def joined(parts: "list[Peaks]") -> "Peaks":
        return Peaks(*map(np.concatenate, zip(*parts, strict=True)))

    def among(self, places: np.ndarray) -> "Peaks":
        return Peaks(*[record[places] for record in self])

    def put(self, places: np.ndarray, others: "Peaks") -> None:
        for record, result in zip(self, others, strict=True):
            record[places] = result

    def put_higher(self, places: np.ndarray, others: "Peaks", margin: float) -> None:
        """Like `put`, for those whose merit is greater by more than the margin."""
        higher = np.flatnonzero(others.merit > self.merit[places] + margin)
        self.put(places[higher], others.among(higher))

    def best_of(self, count: int) -> "Peaks":
        """The highest in each run of so many."""
        best = self.merit.reshape(-1, count).argmax(1)
        return self.among(best + count * np.arange(len(best)))


def plain_newton(
    function: Callable[[np.ndarray, Any], Taylor],
    start: np.ndarray,
    sample: int,
    metric: np.ndarray,
) -> Peaks:
    """Climb from one point for as long as each step makes good headway, usually to the top."""
    theta = good = start
    value, decrement, step = -np.inf, np.inf, start
    for _ in range(16):
        new_value, gradient, hessian, rounding = local = function(theta, sample)
        if not new_value >= value - rounding:
            if theta is start:
                break
            theta = good + (theta - good) / 3
            continue
        root, step, indefinite = dposv(-hessian, gradient)
        if indefinite:
            stack = Taylor(*(np.asarray(part)[None] for part in local))
            step = _iterate(theta[None], stack, metric).step[0]
        good, value, last_decrement = theta, float(new_value), decrement
        decrement, length = float(step.dot(gradient)), abs(float(step.dot(metric).dot(step))) ** 0.5
        excess = max(length / _LONG, decrement / (8 + 8 * abs(value)))
        # Long steps that gain little lead to a limit, which must be seen before rounding hides it.
        if not excess < 100 or (length > 0.5 and decrement < 1e5 * rounding):
            break
        if indefinite and not decrement > 1e-5:  # by a saddle or on a ridge
            break
        theta = theta + (step if excess < 1 else step / excess)
        if decrement < _LAST_DECREMENT and decrement < 0.02 * last_decrement and length < _SHORT:
            least_eigenvalue = -max((root.diagonal() ** 2 / hessian.diagonal()).tolist())
            if least_eigenvalue > 1e-9 + 100 * abs(decrement) ** 0.5:
                return Peaks(theta[None], np.array([value]), np.zeros(1, int), step[None])
    return Peaks(good[None], np.array([value]), np.array([Outcome.FAILED]), step[None])


def full_steps(
    function: Callable[..., Taylor], start: np.ndarray, which: np.ndarray, metric: np.ndarray
) -> Peaks:
    """Many climbs by Newton's own steps. Any that needs more care fails at its last good point."""
    failed = np.full(len(start), Outcome.FAILED)
    peaks = Peaks(np.array(start), np.full(len(start), -np.inf), failed, np.zeros(start.shape))
    going, theta, last = np.arange(len(start)), start, np.full(len(start), np.inf)
    before, best = start, -last
    while going.size:
        value, gradient, hessian, rounding = function(theta, which[going])
        steps, pivots = solve_definite(-hessian, gradient[..., None])
        step, concave = steps[..., 0], (pivots > 0).all(1)
        decrement, length = (step * gradient).sum(1), _step_length(step, metric)
        good = (value >= best - rounding) & (decrement < np.minimum(last / 4, 1))
        good &= concave & (length < 1) & ((pivots / -hessian.diagonal(0, 1, 2)).prod(1) > 1e-4)
        done = good & (decrement < np.minimum(_LAST_DECREMENT, 0.02 * last)) & (length < _SHORT)
        moved, on = (theta.T + step.T).T, np.flatnonzero(good & ~done)
        if not good.all():
            peaks.theta[going[~good]], peaks.value[going[~good]] = before[~good], best[~good]
        if (ends := np.flatnonzero(done)).size:
            top = moved.take(ends, 0), value[ends], Outcome.CONVERGED, step.take(ends, 0)
            peaks.put(going[ends], Peaks(*top))  # type: ignore[arg-type]
        going, best, last = going[on], value[on], decrement[on]
        before, theta = theta.take(on, 0), moved.take(on, 0)
    return peaks


def safeguarded_newton(
    function: Callable[[np.ndarray, np.ndarray], Taylor],
    start: np.ndarray,
    which: np.ndarray,
    metric: np.ndarray,
) -> Peaks:
    """Climb from each row of ``start``.

    Args:
        function: Takes points and the matching entries of ``which``.
        start: Points by coordinates.
        which: A label for each point.
        metric: A matrix, or its diagonal, that gives a step's squared length on a logarithmic
            scale. It is 0 for coordinates that are in the data's units.
    """
    count, metric = len(start), np.diag(1.0 * metric) if metric.ndim == 1 else metric
    end = Peaks(start.copy(), np.zeros(count), np.zeros(count, int), np.zeros(start.shape))
    climbs = _Climbs.at(start, _iterate(start, function(start, which), metric))
    for left in reversed(range(_ITERATIONS)):
        done, peaks = climbs.finished(metric, out_of_time=not left)
        if peaks is not None:
            end.put(climbs.place[done], peaks)
            if done.all():
                break
            climbs = climbs.among(~done)
        trial = climbs.best.theta + climbs.move + climbs.correction
        climbs.consider(_iterate(trial, function(trial, which[climbs.place]), metric), metric)
    return end


class _Iterate(NamedTuple):
    """What is known at each of a stack of points."""

    theta: np.ndarray
    value: np.ndarray
    rounding: np.ndarray
    step: np.ndarray  # uphill, and Newton's wherever the function is concave
    decrement: np.ndarray  # nan where the function is undefined
    length: np.ndarray
    least_eigenvalue: np.ndarray  # on a unit scale, less what a bent ridge would show
    diagonal: np.ndarray  # the sizes of the Hessian's diagonal


def _iterate(theta: np.ndarray, local: Taylor, metric: np.ndarray) -> _Iterate:
    value, gradient, hessian, rounding = local
    diagonal = abs(hessian.diagonal(0, 1, 2))
    unit = np.where(diagonal > 0, diagonal, 1e-100) ** -0.5
    scaled = -hessian * unit[:, :, None] * unit[:, None, :]
    usable = np.isfinite(value + gradient.sum(1) + scaled.sum((1, 2)))
    scaled[~usable] = 0
    values, vectors = np.linalg.eigh(scaled)
    slopes = np.vecdot(vectors.mT, (gradient * unit)[:, None])
    # A saddle has no slope to follow, so lean off it.
    saddle = values[:, 0] < -1e-6
    slopes[saddle & (abs(slopes[:, 0]) < 1e-12), 0] = 1e-3
    moves = slopes / np.maximum(abs(values), 1e-15)
    # A step below the spacing of floats cannot be taken, so it counts for nothing.
    step = (theta + np.vecdot(vectors, moves[:, None, :]) * unit) - theta
    decrement = np.where(saddle, np.vecdot(slopes, moves), abs(np.vecdot(step, gradient)))
    decrement[~usable] = np.nan
    # Just off a flat ridge that bends, the slope makes it look curved.
    reach = np.minimum(unit / _units(np.zeros(len(metric)), metric), 1).max(1)
    least_eigenvalue = values[:, 0] - 3 * reach * np.sqrt(np.vecdot(slopes, slopes))
    value, rounding = np.where(usable, value, -np.inf), rounding + np.zeros(len(theta))
    return _Iterate(
        theta,
        value,
        rounding,
        step,
        decrement,
        _step_length(step, metric),
        least_eigenvalue,
        diagonal,
    )


def _step_length(step: np.ndarray, metric: np.ndarray) -> np.ndarray:
    return np.sqrt(abs((metric @ step.T * step.T).sum(0)))


def _allowed(at: _Iterate, stretch: Any, radius: Any) -> np.ndarray:
    """The share of a step to try. None can gain much more than the value, however flat it looks."""
    excess = np.maximum(stretch * at.length / radius, at.decrement / (8 + 8 * abs(at.value)))
    return 1 / np.maximum(excess, 1)


def _units(theta: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """A large change in each coordinate: 1 on a logarithmic scale, and otherwise its own size."""
    return np.where(metric.diagonal() > 0, metric.diagonal() ** -0.5, abs(theta))


@dataclass
class _Climbs:
    """The climbs still under way, with a row for each in every array."""

    best: _Iterate
    place: np.ndarray  # in the batch
    start: np.ndarray
    move: np.ndarray  # the step from the best point, stretched or cut
    correction: np.ndarray  # a second step after a move that failed, back to a bent ridge
    share: np.ndarray  # of the step that is left after the cuts
    radius: np.ndarray  # the longest step allowed
    ratio: np.ndarray  # of the decrement to the decrement before
    run: np.ndarray  # steps in a row that kept their pace while the decrement fell
    idle: np.ndarray  # steps that achieved nothing

    @classmethod
    def at(cls, start: np.ndarray, first: _Iterate) -> "_Climbs":
        count, share = len(start), _allowed(first, 1, _LONG)
        moves = first.step * share[:, None], np.zeros(start.shape)
        ratio, run, idle = np.zeros((3, count))
        return cls(first, np.arange(count), start, *moves, share, _LONG + run, ratio, run, idle)

    def among(self, kept: np.ndarray) -> "_Climbs":
        best, *others = vars(self).values()
        return _Climbs(_Iterate(*(part[kept] for part in best)), *(part[kept] for part in others))

    def consider(self, new: _Iterate, metric: np.ndarray) -> None:
        """Move to the new points that are better, and choose what to try next."""
        old = self.best
        ratio, rise = new.decrement / old.decrement, new.value - old.value
        # Close to the top, the gradient is a better guide than a value blurred by rounding.
        better = (rise >= -new.rounding) | (
            (rise > -1e-5) & (ratio < 0.5) & (new.least_eigenvalue > 0)
        )
        better &= np.isfinite(new.decrement)
        pace = (new.step / old.step > 0.85) & (abs(new.step) > 1e-3 * _units(new.theta, metric))
        # Near a limit, a stretched step that slips off the ridge does not end the run.
        slipped = ~better & (self.run > 2) & (old.decrement < 1e-9)
        self.run = np.where(
            slipped, self.run, (self.run + 1) * (better & pace.any(1) & (ratio < 0.9))
        )
        self.idle = self.idle + (
            better & (rise <= new.rounding * (self.share == 1)) & (ratio > 0.5)
        )
        self.radius = np.where(better & (self.share < 1), 1.5 * self.radius, _LONG)
        self.ratio = np.where(better, ratio, np.inf)
        stretch = 1 + 2 * (self.run > 1)
        share = _allowed(new, stretch, self.radius)
        move = new.step * share[:, None] * np.where(pace, stretch[:, None], 1)
        if better.all():
            self.best, self.move, self.share, self.correction = (
                new,
                move,
                share,
                np.zeros(move.shape),
            )
            return
        self.best = _Iterate(*(np.where(better, a.T, b.T).T for a, b in zip(new, old, strict=True)))
        correction = ~better & ~self.correction.any(1) & (-rise < new.decrement)
        correction &= (new.decrement < 10) & (share == 1)
        cut = np.where(correction, 1, 0.25)
        self.correction = np.where(correction[:, None], move, 0)
        self.move = np.where(better[:, None], move, self.move * cut[:, None])
        self.share = np.where(better, share, self.share * cut)

    def finished(self, metric: np.ndarray, out_of_time: bool) -> tuple[np.ndarray, Peaks | None]:
        """Which climbs are over, and how they ended."""
        theta, value, rounding, step, decrement, length, least_eigenvalue, _ = self.best
        stuck = ~(self.share * np.maximum(np.maximum(decrement, length), 1) > 1e-12) | out_of_time
        slight = np.maximum(10 * rounding, 1e-6)
        if not (stuck | (decrement < slight)).any():
            return stuck, None
        quadratic = (self.ratio < 0.02) & (self.run == 0) & (least_eigenvalue > 0)
        arrived = (length < _SHORT) & (decrement < np.where(quadratic, _LAST_DECREMENT, 1e-26))
        leaving = (self.run > 2) & (decrement < np.clip(30 * rounding, 1e-11, slight))
        stalled = (decrement < 1e-6) & (stuck | (self.idle > 3))
        done = arrived | leaving | stalled | stuck
        if not done.any():
            return done, None
        settled, travel = arrived | stalled, theta - self.start
        lost = self._lost(metric, arrived & quadratic) * (settled & ~leaving)[:, None]
        outcome = np.full(len(decrement), Outcome.FAILED)
        outcome[_step_length(travel, metric) > 15] = Outcome.UNBOUNDED
        outcome[settled] = np.where(
            least_eigenvalue[settled] < 1e-13, Outcome.FLAT, Outcome.CONVERGED
        )
        outcome[leaving | lost.any(1)] = Outcome.ESCAPED
        step = np.where(lost.any(1)[:, None], lost, step)
        theta = np.where((arrived & (outcome == Outcome.CONVERGED))[:, None], theta + step, theta)
        return done, Peaks(theta, value, outcome, step).among(done)

    def _lost(self, metric: np.ndarray, clean: np.ndarray) -> np.ndarray:
        """A step onward for each coordinate so far out that rounding hides its slope, or 0."""
        best, logarithmic = self.best, metric.diagonal() > 0
        units, travel = _units(best.theta, metric), best.theta - self.start
        far = abs(travel) > np.where(logarithmic, 8 * units, 1e4 * (1 + abs(self.start)))
        faint = (abs(best.step) > 0.3 * units) | (best.diagonal * travel**2 < 1e-8)
        lost = far & faint & ~(clean[:, None] & logarithmic)
        return np.where(lost, np.copysign(units, travel), 0)
