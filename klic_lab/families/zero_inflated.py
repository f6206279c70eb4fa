"""The zero-inflated Poisson as a distribution of SciPy's, which has none of its own."""

import numpy as np
from scipy.stats import poisson, rv_discrete


class _ZeroInflatedPoisson(rv_discrete):
    def _argcheck(self, rate: np.ndarray, zero: np.ndarray) -> np.ndarray:
        return (rate >= 0) & (zero >= 0) & (zero <= 1)

    def _cdf(self, x: np.ndarray, rate: np.ndarray, zero: np.ndarray) -> np.ndarray:
        return zero + (1 - zero) * poisson.cdf(x, rate)

    def _sf(self, x: np.ndarray, rate: np.ndarray, zero: np.ndarray) -> np.ndarray:
        return (1 - zero) * poisson.sf(x, rate)

    def _ppf(self, level: np.ndarray, rate: np.ndarray, zero: np.ndarray) -> np.ndarray:
        count = poisson.ppf(np.maximum(level - zero, 0) / (1 - zero), rate)
        # Rounding can lift a level that the cdf takes exactly to the next count.
        return np.maximum(count - (self._cdf(count - 1, rate, zero) >= level), 0)


zero_inflated_poisson = _ZeroInflatedPoisson(name="zero_inflated_poisson")
