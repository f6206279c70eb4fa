"""The value of an integral that has no closed form, to about twelve digits.

It is apart from ``expectation.numeric`` so that a derivation's `check` compares two independent
routes. SciPy's ``tanhsinh`` cannot serve: it is absent in a browser, and works in floats alone.
"""

from collections.abc import Callable
from itertools import pairwise
from math import isclose
from typing import Any

import mpmath
import numpy as np

from klic_lab.errors import KlicError
from klic_lab.limits import spend

Fast = Callable[[np.ndarray], np.ndarray]
Exact = Callable[[mpmath.mpf], mpmath.mpf]

_SCAN = np.sinh(np.linspace(-5, 5, 401))
_TOLERANCE = 1e-10  # for the change in a halving, after which the error is far smaller
_HALVINGS = 60  # of a step in the scan, which leave neighbouring floats
_FURTHEST = 690.0  # the logarithm of nearly the largest float


def integrate(fast: Fast, exact: Exact, points: list[float]) -> float:
    """The integral between the first and last of ``points``, with kinks only at the others."""
    if points[0] < 0 < points[-1]:  # where a standardised density has its peak
        points = sorted({0.0, *points})
    # One kink, found twice, would leave a sliver that is all rounding error.
    pieces = [ends for ends in pairwise(points) if not isclose(*ends, rel_tol=1e-13)]
    if not pieces:
        return 0.0

    def carefully(x: np.ndarray) -> np.ndarray:
        values = np.array(fast(x), dtype=float)
        reach = 4 * np.abs(x[np.isfinite(values) & (values != 0)]).max(initial=0)
        with mpmath.workdps(50):
            for i in np.flatnonzero(np.abs(x) < reach):
                values[i] = float(mpmath.re(exact(mpmath.mpf(x[i]))))
        return values

    # Where terms cancel, what floats leave of them is noise, whose integral never settles.
    for function, finest in ((fast, 11), (carefully, 6)):
        values, errors, sizes = zip(
            *(_piece(function, exact, *p, finest) for p in pieces), strict=True
        )
        if sum(errors) <= _TOLERANCE * sum(sizes):
            return float(sum(values))
    raise KlicError("no_convergence", "An integral did not settle; try project for numbers.")


def zeros(
    function: Callable[..., Any], values: list[float], low: float, high: float
) -> list[float]:
    """The points between the ends where ``function(x, *values)`` changes sign."""
    halves = [(low, 0.0), (0.0, high)] if low < 0 < high else [(low, high)]
    grid = np.unique([_stretch(_SCAN / 2, *half, np.exp)[0] for half in halves])
    above = function(grid, *values) > 0
    changes = np.flatnonzero(above[:-1] != above[1:])
    left, right = grid[changes], grid[changes + 1]
    for _ in range(_HALVINGS if changes.size else 0):
        middle = (left + right) / 2
        before = (function(middle, *values) > 0) == above[changes]
        left, right = np.where(before, middle, left), np.where(before, right, middle)
    found = np.where(abs(function(left, *values)) < abs(function(right, *values)), left, right)
    return [zero for zero in found.tolist() if min(zero - low, high - zero, abs(zero)) > 1e-14]


def narrow_peaks(
    slope: Callable[..., Any], values: list[float], low: float, high: float
) -> set[float]:
    """The peaks that a scan would step over, given the slope of a density's logarithm."""
    peaks = np.array(zeros(slope, values, low, high))
    steps = 0.01 * np.minimum(np.abs(peaks), high - peaks)
    return set(peaks[-slope(peaks + steps, *values) * steps > 0.05].tolist())


def _piece(fast: Fast, exact: Exact, low: float, high: float, finest: int) -> tuple[float, ...]:
    """The integral by the double-exponential rule, its error, and the integral of its size.

    The step is halved until the value settles, but at most ``finest`` times.
    """

    def height(t: np.ndarray, careful: bool = True) -> np.ndarray:
        spend(50, 200 * t.size)
        x, slope, crowded = _stretch(t, low, high, np.exp)
        values = np.array(fast(x) * slope, dtype=float)
        doubtful = ~np.isfinite(values) | (crowded & (np.abs(values) > 1e-13))
        values[doubtful] = 0
        if careful:
            _repair(values, doubtful, lambda i: _exactly(exact, t[i], low, high))
        return values

    sizes = np.abs(height(_SCAN, careful=False))
    if not sizes.any():
        return 0.0, 0.0, 0.0
    centre = np.average(_SCAN, weights=sizes * np.gradient(_SCAN))
    width = np.sqrt(np.average((_SCAN - centre) ** 2, weights=sizes * np.gradient(_SCAN)))
    width, before = min(max(width, 0.01), 3.0), np.nan
    reach = np.arcsinh((np.array([-_FURTHEST, _FURTHEST]) - centre) / width)
    for step in 0.5 ** np.arange(3, finest + 1):
        s = np.arange(reach[0], reach[1], step)
        terms = height(centre + width * np.sinh(s)) * width * np.cosh(s) * step
        value, size = terms.sum(), np.abs(terms).sum()
        tails = terms[[0, -1]] / step
        if not np.isfinite(size) or np.abs(tails).max() > 1e-3 * size:
            return float(np.inf * np.sign(value if np.isinf(size) else tails.sum())), 0.0, np.inf
        error, before = abs(value - before), value
        if error <= _TOLERANCE * size:
            break
    return value, error, size


def _stretch(t: Any, low: float, high: float, exp: Callable[[Any], Any]) -> tuple[Any, Any, Any]:
    """The point for each t on the whole line, its slope, and whether it rounds to an end."""
    if np.isinf(low) or np.isinf(high):
        end, outward = (high, -1) if np.isinf(low) else (low, 1)
        return end + outward * exp(t), exp(t), exp(t) < 1e-6 * abs(end)
    near, far = 1 / (1 + exp(-t)), 1 / (1 + exp(t))
    crowded = (near * (high - low) < 1e-6 * abs(low)) | (far * (high - low) < 1e-6 * abs(high))
    return low * far + high * near, (high - low) * near * far, crowded


def _exactly(exact: Exact, t: float, low: float, high: float) -> float:
    spend(200)
    with mpmath.workprec(80 + int(1.5 * abs(t))):
        x, slope, _ = _stretch(mpmath.mpf(t), low, high, mpmath.exp)
        return float(mpmath.re(exact(x) * slope))


def _repair(values: np.ndarray, doubtful: np.ndarray, exactly: Callable[[int], float]) -> None:
    """Redo in mpmath what floats could not do, outward from the peak while it matters."""
    peak = int(np.abs(values).argmax())
    floor = 1e-17 * abs(values[peak])
    for step in (1, -1):
        places = np.flatnonzero(doubtful)
        for i in places[places * step > peak * step][::step]:
            behind = np.abs(values[[i - step, i - 2 * step]]) if 1 < i < len(values) - 2 else [1]
            if max(behind) <= floor:
                break
            values[i] = exactly(i)
            if np.isinf(values[i]):
                break
