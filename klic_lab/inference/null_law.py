"""What the null laws share: vectorised tails, and quantiles found from them."""

from math import exp, inf, log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from klic_lab.arguments import real_array
from klic_lab.errors import KlicError
from klic_lab.limits import Cost
from klic_lab.report import Reported

_LOG_RANGE = 708.0
_SMALLEST = 5e-324


class NullLaw(Reported):
    """The law of a test statistic: continuous, except perhaps for an atom at 0.

    Each method takes a number or an array, and returns the same shape.
    """

    def sf(self, x: ArrayLike) -> Any:
        """P(X ≥ x), the p-value of a statistic ``x``. It counts an atom at ``x``."""
        return number_or_array(self._tail(real_array(x, "x"), upper=True))

    def cdf(self, x: ArrayLike) -> Any:
        """P(X ≤ x)."""
        return number_or_array(self._tail(real_array(x, "x"), upper=False))

    def ppf(self, q: ArrayLike) -> Any:
        """The quantile with probability ``q`` below it."""
        return self._quantiles(q, upper=False)

    def isf(self, q: ArrayLike) -> Any:
        """The critical value of a test at level ``q``: the quantile with ``q`` above it."""
        return self._quantiles(q, upper=True)

    def std(self) -> float:
        """The standard deviation."""
        return self.var() ** 0.5

    def var(self) -> float:
        """The variance."""
        raise NotImplementedError

    def support(self) -> tuple[float, float]:
        """The least and the greatest value that the statistic can take."""
        raise NotImplementedError

    def _tail(self, x: np.ndarray, upper: bool) -> np.ndarray:
        raise NotImplementedError

    @property
    def _tail_numbers(self) -> int:
        """How many are worked out for the tail at one point."""
        return 0

    def _quantiles(self, q: ArrayLike, upper: bool) -> Any:
        levels = real_array(q, "q")
        outside = levels[(levels < 0) | (levels > 1)]
        if outside.size:
            raise KlicError("invalid_input", f"q must be between 0 and 1, not {outside[0]:g}.")
        cost = levels.size * Cost(numbers=20 * self._tail_numbers, calls=500)
        job = f"Finding {levels.size:,} quantiles"
        with cost.accept(job, "Use fewer levels.", levels.size) as progress:
            steps = progress.each(levels.ravel().tolist())
            found = [self._quantile(level, upper) for level in steps]
        return number_or_array(np.reshape(found, levels.shape))

    def _quantile(self, level: float, upper: bool) -> float:
        if level > 0.5:
            level, upper = 1 - level, not upper
        if not level > 0:
            return self.support()[upper] if level == 0 else np.nan
        outward = 1.0 if upper else -1.0
        if self._tail(np.array(0.0), upper) < level:
            side = -outward
        elif self._tail(np.array(outward * _SMALLEST), upper) > level:
            side = outward
        else:
            return 0.0

        # On log scales a quantile of 1e-60 is as easy as one of 100. This rises with log_size.
        def excess(log_size: float) -> float:
            tail = float(self._tail(np.array(side * exp(log_size)), upper))
            return side * outward * (log(level) - log(max(tail, _SMALLEST)))

        near = log(min(max(self.std(), 1e-300), 1e300))
        step = 1.0 if excess(near) < 0 else -1.0
        while excess(far := min(max(near + step, -_LOG_RANGE), _LOG_RANGE)) * step < 0:
            if abs(far) == _LOG_RANGE:
                return side * inf if far > 0 else 0.0
            near, step = far, 2 * step
        return side * exp(brentq(excess, near, far, xtol=1e-13))


def number_or_array(values: np.ndarray) -> Any:
    return values if values.ndim else float(values)
