"""The search for a member of one model whose log-density equals that of another's member.

Log-densities are compared as functions: at the observed responses and at others made up beside
them. Nothing depends on which families they are, or on how well either fits.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from klic_lab.contract.density import Density, RowDensity
from klic_lab.contract.slopes import Slopes
from klic_lab.threads import dpotrf, dpotrs

TOLERANCE = 1e-6
LOOSEST = 1e-3  # that the tolerance becomes for large counts
_FOREIGN_TOLERANCE = 1e-4  # other packages' formulas lose their digits near a boundary
_WELL_CONDITIONED = 1e-6  # the reciprocal of a Gram matrix's condition number
_LOWEST_PEAK = -5.0  # of a log-mass
_VARIED_ROWS = 12
_SHIFTS = (-3, 2, 3, 6)
_SHARES = (0.03, 0.45)


@dataclass(frozen=True, eq=False)
class Target:
    """A member of the small model, as log-densities for the large model to reproduce.

    Attributes:
        small: The small model, on the points of comparison.
        large: The large model, on the same points.
        theta: The member.
        values: Its log-density at those points.
        weights: They make a gap relative where the log-density is far below its peak.
        tolerance: The largest such gap in a match.
    """

    small: RowDensity
    large: RowDensity
    theta: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    tolerance: float = TOLERANCE

    @staticmethod
    def observed(small: RowDensity, large: RowDensity, theta: np.ndarray) -> "Target":
        """At the observed responses alone."""
        values = small.logliks(theta)
        return Target(small, large, theta, values, _weights(values), _FOREIGN_TOLERANCE)

    @staticmethod
    def of(small: Density, large: Density, theta: np.ndarray, index: np.ndarray) -> "Target":
        y = small.y[index]
        # Every row gets a second response, since its own may have a score of exactly 0.
        every = np.arange(len(index))
        some = spaced(every, _VARIED_ROWS)
        if small.discrete:
            sources = [every, every, every, *[some] * len(_SHIFTS)]
            source = np.concatenate(sources)
            changes = np.repeat([0.0, -1, 1, *_SHIFTS], [len(part) for part in sources])
        else:
            sources = [every, every, *[some] * len(_SHARES)]
            source = np.concatenate(sources)
            room = (np.where(y > y.mean(), y.min(), y.max()) - y)[source]
            changes = room * np.repeat([0, 0.13, *_SHARES], [len(part) for part in sources])
        index, own = index[source], y[source]
        for _ in range(10):
            y = own + changes
            points = small.on(index, y)
            values = points.logliks(theta)
            kept = points.possible & np.isfinite(values) & (values > values[source] - 30)
            if small.discrete or kept.all():
                break
            changes[~kept] /= 10
        index, y, values = index[kept], y[kept], values[kept]
        pair = small.on(index, y), large.on(index, y)
        tolerance = np.clip(pair[0].rounding, TOLERANCE, LOOSEST)
        # Counts that are far more spread than the member allows may all lie out in its tails.
        weights = _weights(values, _LOWEST_PEAK if small.discrete else -np.inf)
        return Target(*pair, theta, values, weights, tolerance)

    def gaps(self, theta: np.ndarray) -> np.ndarray:
        return (self.values - self.large.logliks(theta)) * self.weights

    def slopes(self, theta: np.ndarray) -> Slopes:
        """The large model's scores."""
        return self._weighted(self.large.scores(theta))

    def own_slopes(self) -> Slopes:
        return self._weighted(self.small.scores(self.theta))

    def _weighted(self, scores: Slopes) -> Slopes:
        return replace(scores, values=scores.values * self.weights)

    def step(self, slopes: Slopes, gaps: np.ndarray, free: np.ndarray | None = None) -> np.ndarray:
        """A Gauss-Newton step, damped so that no logarithmic coordinate moves by more than 3."""
        step, damping = np.zeros(len(slopes)), self.large.logarithmic * np.linalg.norm(gaps) / 6
        if free is None:
            return regress(slopes, gaps[None], damping)[:, 0]
        step[free] = regress(slopes.only(free), gaps[None], damping[free])[:, 0]
        return step

    def match(self, theta: np.ndarray, own: np.ndarray, likely: np.ndarray) -> np.ndarray | None:
        """A point that reproduces the member, if there is one downhill from ``theta``.

        All but the large model's ``own`` coordinates often have their ``likely`` values. Moving
        them too is far more work, and where the density is narrow it loses those values for good.
        """
        some = own.any() and not own.all()
        point = self._descend(np.where(own, theta, likely), own) if some else None
        return self._descend(theta) if point is None else point

    def _descend(self, theta: np.ndarray, free: np.ndarray | None = None) -> np.ndarray | None:
        gaps = self.gaps(theta)
        for _ in range(80):
            if np.abs(gaps).max() < self.tolerance:
                return theta
            slopes, size = self.slopes(theta), gaps @ gaps
            if not np.isfinite(size + slopes.values.sum()):
                return None
            step = self.step(slopes, gaps, free)
            if gaps @ slopes.along(step) <= 1e-3 * size:
                return None
            for length in 0.3 ** np.arange(12):
                gaps = self.gaps(theta + length * step)
                if gaps @ gaps < size:
                    break
            else:
                return None
            theta = theta + length * step
        return None


def _weights(values: np.ndarray, lowest_peak: float = -np.inf) -> np.ndarray:
    return 1 / (1 + values.max(initial=lowest_peak) - values)


def regress(slopes: Slopes, values: Slopes | np.ndarray, damping: Any = 0.0) -> np.ndarray:
    """Least-squares coefficients, whatever the slopes' units, each pulled to 0 by its damping.

    The values are quantities by points, and the result is coordinates by quantities.
    """
    k = len(slopes)
    if not k:
        return np.zeros((0, len(values)))
    damping = damping + np.zeros(k)
    gram = slopes.gram + np.diag(damping**2)
    sizes = np.sqrt(np.where(used := gram.diagonal() > 0, gram.diagonal(), 1))[:, None]
    gram /= sizes * sizes.T
    np.fill_diagonal(gram, 1)  # so a column of zeros gets the coefficient 0
    root, singular = dpotrf(gram)
    if not singular and lapack.dpocon(root, abs(gram).sum(0).max())[0] > _WELL_CONDITIONED:
        products = slopes.cross(values) if isinstance(values, Slopes) else slopes.times(values)
        return dpotrs(root, products / sizes)[0] / sizes
    # The normal equations would lose too many digits.
    pulls, scaled = np.diag(damping)[:, damping > 0], np.zeros((k, len(values)))
    left = (np.hstack([slopes.written_out(), pulls]) / sizes)[used]
    right = values.written_out() if isinstance(values, Slopes) else values
    right = np.hstack([right, np.zeros((len(right), pulls.shape[1]))])
    scaled[used] = np.linalg.lstsq(left.T, right.T, 1e-12)[0]
    return scaled / sizes


def lengths(columns: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    return np.where(sizes > 0, sizes, 1)


def spaced(index: np.ndarray, most: int) -> np.ndarray:
    if len(index) <= most:
        return index
    return index[np.arange(most) * (len(index) - 1) // (most - 1)]
