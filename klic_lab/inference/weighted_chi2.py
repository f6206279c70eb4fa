"""The law of Σ λⱼZⱼ², by inverting its moment generating function along a contour.

With K the cumulant generating function, P(X > x) = (2πi)⁻¹ ∫ exp(K(s) − sx) ds/s along a path
that crosses the real axis between 0 and K's first singularity. Crossing at the saddle point
makes the integrand as small as the answer, so far tails keep their relative accuracy.
"""

from math import atan, hypot, inf, log, sqrt, ulp
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from klic_lab.arguments import Seed, finite_array, generator, real_array
from klic_lab.errors import listing
from klic_lab.inference.null_law import NullLaw, number_or_array
from klic_lab.limits import Cost, check_draws
from klic_lab.report import Report, number
from klic_lab.theory.null_laws import weighted_chi2_cgf

_NODES = np.arange(64)
_GRID = np.arange(1, 17) / 16
_BLOCK = 1024  # points times distinct weights handled at once


class WeightedChi2(NullLaw):
    """The law of Σ λⱼZⱼ² for independent standard normal Zⱼ. See `weighted_chi2`.

    Attributes:
        weights: The λⱼ, as given.
    """

    def __init__(self, weights: ArrayLike) -> None:
        self.weights = finite_array(weights, "weights", 1)
        self.weights.flags.writeable = False
        self._distinct, self._counts = np.unique(
            self.weights[self.weights != 0], return_counts=True
        )

    def mean(self) -> float:
        """The mean, Σ λⱼ."""
        return float(self.weights.sum())

    def std(self) -> float:
        """The standard deviation."""
        return sqrt(2) * hypot(*self.weights)

    def var(self) -> float:
        """The variance, 2 Σ λⱼ²."""
        return self.std() * self.std()

    def support(self) -> tuple[float, float]:
        """The least and greatest possible values."""
        return -inf if self.weights.min() < 0 else 0.0, inf if self.weights.max() > 0 else 0.0

    def pdf(self, x: ArrayLike) -> Any:
        """The density, which may be infinite at 0."""
        points = real_array(x, "x")
        density, _ = self._from_nearer_tail(points, density=True)
        if self._counts.sum() <= 2:
            roots = np.repeat(np.sqrt(np.abs(self._distinct)), self._counts)
            bounded = len(roots) == 2 and 0 in self.support()
            density[points == 0] = 0.5 / roots.prod() if bounded else inf
        return number_or_array(density)

    def rvs(self, size: int | tuple[int, ...] | None = None, seed: Seed = None) -> Any:
        """Random draws: one number, or an array of shape ``size``."""
        check_draws(size, len(self._distinct))
        rng = generator(seed)
        draws = np.zeros(() if size is None else size)
        for weight, count in zip(self._distinct, self._counts, strict=True):
            draws += weight * rng.chisquare(count, size)
        return number_or_array(draws)

    @property
    def _tail_numbers(self) -> int:
        return 1500 * self._distinct.size

    def _tail(self, x: np.ndarray, upper: bool) -> np.ndarray:
        if not self._distinct.size:
            return np.heaviside(-x if upper else x, 1.0)
        tail, above = self._from_nearer_tail(x, density=False)
        return np.where(above == upper, tail, 1 - tail)

    def _from_nearer_tail(self, x: np.ndarray, density: bool) -> tuple[np.ndarray, np.ndarray]:
        """The mass beyond x as seen from the mean (or the density), and whether x is above it."""
        values = np.where(np.isnan(x), np.nan, 0.0)
        low, high = self.support()
        rows = max(1, _BLOCK // max(1, self._distinct.size))
        cost = x.size * Cost(numbers=self._tail_numbers)
        job = f"The law of {self._distinct.size:,} weights at {x.size:,} points"
        # Ratios of extreme weights overflow or vanish, and the formulas hold in those limits.
        with (
            cost.accept(job, "Use fewer points."),
            np.errstate(over="ignore", under="ignore", divide="ignore"),
        ):
            above = x >= self.mean()
            inside = (low < x) & (x < high)
            for sign, chosen in ((1, inside & above), (-1, inside & ~above)):
                places = np.flatnonzero(chosen)
                for start in range(0, len(places), rows):
                    block = places[start : start + rows]
                    values.flat[block] = _invert(
                        sign * self._distinct, self._counts, sign * x.flat[block], density
                    )
        return values, above

    def _report(self) -> Report:
        weights = listing([number(weight) for weight in self.weights], 10)
        return Report(
            f"Weighted sum of independent χ²₁ variables, with weights {weights}",
            notes=[
                f"Mean {number(self.mean())}, standard deviation {number(self.std())}, "
                f"upper 5% point {number(self.isf(0.05))}."
            ],
        )


def weighted_chi2(weights: ArrayLike) -> WeightedChi2:
    """The law of Σ λⱼZⱼ², the limit of a likelihood ratio when the model is wrong.

    Both tails have relative error below 1e-8, down to probabilities of 1e-30 and beyond.

    Args:
        weights: The λⱼ, of either sign. Zeros and repeats are allowed.

    Returns:
        A law with ``sf``, ``cdf``, ``pdf``, ``ppf``, ``isf``, ``mean``, ``var`` and ``rvs``.

    Examples:
        >>> import klic_lab as kl
        >>> round(kl.weighted_chi2([2.5, 1]).sf(5.99), 4)
        0.1778
    """
    return WeightedChi2(weights)


def _invert(weights: np.ndarray, counts: np.ndarray, x: np.ndarray, density: bool) -> np.ndarray:
    """P(X > x), or the density, for each x at or above the mean."""
    terms = int(counts.sum())
    halves = counts / 2
    # Measure s in a unit that puts the saddle point c between 0 and 1.
    unit = np.maximum(max(weights.max(), ulp(0)), -x / (terms + 4))
    scaled = weights / unit[:, None]
    x = np.minimum(x / unit / 2, 2000 + 2 * terms)  # beyond this the tail underflows
    c = _saddle_point(scaled, halves, x, terms)
    poles = 1 / (1 / (scaled * c[:, None]) - 1)
    log_peak = weighted_chi2_cgf(c, scaled / 2, counts).real - c * x
    width = 0.7 / np.sqrt(1 + poles**2 @ halves)

    # The path s = c(1 + z) is a hyperbola that leans to the side where exp(-sx) decays. Leaning
    # can raise the integrand by (1 + slope²)^(terms/4), which this slope keeps below 10. The
    # trapezoid rule's error is then about exp(-2π atan(slope)/step).
    slope = min(0.8, 3 / sqrt(terms))
    step = atan(slope) / 6
    lean = np.where(x < 0, -slope, slope)[:, None]
    total = np.zeros(len(x))
    for first in range(0, int(700 / step) - len(_NODES), len(_NODES)):
        u = (first + 0.5 + _NODES) * step
        sinh, cosh = np.sinh(u), np.cosh(u)
        z = width[:, None] * (lean * (cosh - 1) + 1j * sinh)
        rise = weighted_chi2_cgf(z, poles[:, None] / 2, counts)  # K(c + cz) − K(c)
        integrand = np.exp(rise - (c * x)[:, None] * z) * (lean * sinh + 1j * cosh)
        if not density:
            integrand /= 1 + z
        total += integrand.imag.sum(axis=1)
        if (np.abs(integrand[:, -1]) <= 1e-14 * np.abs(total)).all():
            break
    if density:
        log_peak += np.log(c / 2) - np.log(unit)
    return np.exp(log_peak) * (total * width * step / np.pi)


def _saddle_point(scaled: np.ndarray, halves: np.ndarray, x: np.ndarray, terms: int) -> np.ndarray:
    """Where K(s) − sx − log s is least, by refining a grid in logit s. It need not be exact."""
    low = np.full(len(x), -2 * log(terms + 4))
    span = 3 * log(terms + 4) + 8
    while span > 0.3 / sqrt(terms):
        s = 1 / (1 + np.exp(-low[:, None] - span * _GRID))
        poles = 1 / (1 / (s[:, :, None] * scaled[:, None, :]) - 1)
        falling = poles @ halves - s * x[:, None] < 1
        span /= len(_GRID)
        low += span * falling[:, :-1].sum(axis=1)
    return 1 / (1 + np.exp(-low - span / 2))
