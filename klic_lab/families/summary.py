"""Weighted statistics of a batch of samples, from which families guess their parameters."""

from dataclasses import dataclass

import numpy as np

from klic_lab.lazy import lazy


@dataclass(eq=False)
class Summary:
    """Statistics along the last axis of ``values``; each is computed when first asked for."""

    values: np.ndarray
    weights: np.ndarray | None = None

    def average(self, values: np.ndarray) -> np.ndarray:
        if self.weights is None:
            return np.add.reduce(values, -1) / values.shape[-1]
        return np.vecdot(values, self.weights) / self.weights.sum(-1)

    def quantiles(self, levels: np.ndarray | list[float]) -> np.ndarray:
        """Quantiles on a last axis; the middle of the gap where a level falls between values."""
        if self.weights is None:
            ordered, place = self._ordered, np.multiply(levels, self.values.shape[-1])
            below, above = np.ceil(place).astype(int) - 1, np.floor(place).astype(int)
            return ordered[..., below] / 2 + ordered[..., above] / 2
        values, weights = np.broadcast_arrays(self.values, self.weights)
        order = np.argsort(values)
        ordered = np.take_along_axis(values, order, -1)
        reached = np.take_along_axis(weights, order, -1).cumsum(-1)
        targets = [level * reached[..., -1:] for level in levels]
        below = np.stack([(reached < target).sum(-1) for target in targets], -1)
        above = np.stack([(reached <= target).sum(-1) for target in targets], -1)
        return (
            np.take_along_axis(ordered, below, -1) / 2 + np.take_along_axis(ordered, above, -1) / 2
        )

    @lazy
    def _ordered(self) -> np.ndarray:
        return np.sort(self.values)

    @lazy
    def mean(self) -> np.ndarray:
        return self.average(self.values)

    @lazy
    def var(self) -> np.ndarray:
        deviations = self.values - self.mean[..., None]
        if self.weights is None:
            return np.vecdot(deviations, deviations) / deviations.shape[-1]
        return self.average(deviations**2)

    @lazy
    def sd(self) -> np.ndarray:
        return np.sqrt(self.var)

    @lazy
    def median(self) -> np.ndarray:
        if self.weights is None:
            n = self.values.shape[-1]
            return self._ordered[..., (n - 1) // 2] / 2 + self._ordered[..., n // 2] / 2
        return self.quantiles([0.5])[..., 0]

    @lazy
    def deviations(self) -> "Summary":
        """Distances from the median."""
        return Summary(np.abs(self.values - self.median[..., None]), self.weights)

    @lazy
    def spread(self) -> np.ndarray:
        """The median distance from the median or, if most values tie, the mean distance."""
        return np.where(self.deviations.median > 0, self.deviations.median, self.deviations.mean)

    @lazy
    def log(self) -> "Summary":
        return Summary(np.log(self.values), self.weights)
