"""A batch of samples as the solver sees them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import blas

from klic_lab.lazy import lazy

from .design import Design

BLOCK = 16000  # numbers in a block: its temporaries stay in the cache and off the system's heap
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(eq=False)
class Rows:
    """Arrays of floats, samples by rows. One that all samples share has a first axis of length 1.

    Attributes:
        y: The responses.
        weights: What each row counts for: frequencies, quadrature weights, or 0 to leave it out.
        design: The regressors of a linear predictor.
        offset: A known part of the linear predictor.
        columns: The family's own regressors, such as ``trials``, by name.
        event: 1 where ``y`` was observed, and 0 where the response is only known to exceed it.
        importance: Sampling weights, which scale a row's log-likelihood and do not repeat it.
        samples, n, p: The numbers of samples, of rows and of coefficients.
        spans: Slices that cover the rows in cache-sized pieces.
    """

    y: np.ndarray
    weights: np.ndarray | None = None
    design: Design | None = None
    offset: np.ndarray | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    event: np.ndarray | None = None
    importance: np.ndarray | None = None

    def __post_init__(self) -> None:
        design = self.design.columns if self.design else None
        arrays = (self.y, self.weights, design, self.offset, self.event, *self.columns.values())
        self.samples = max([len(array) for array in arrays if array is not None])
        self.n, self.p = self.y.shape[1], 0 if design is None else design.shape[1]
        size = BLOCK // (1 + self.p // 6)
        self.spans = [slice(start, start + size) for start in range(0, self.n, size)]

    def merged(self) -> "Rows":
        """With one set of weights, since the maximum does not depend on their meaning."""
        if self.importance is None:
            return self
        weights = self.importance * (1 if self.weights is None else self.weights)
        return replace(self, weights=weights, importance=None)

    def scaled(self, terms: np.ndarray) -> np.ndarray:
        """Log-densities or their derivatives, rows last, as terms of the likelihood."""
        return terms if self.importance is None else terms * self.importance.ravel()

    @lazy
    def totals(self) -> np.ndarray:
        """Each sample's total weight."""
        totals = np.empty(self.samples)
        totals[:] = self.n if self.weights is None else self.weights.sum(1)
        return totals

    @lazy
    def extreme(self) -> bool:
        """Whether powers of the responses might pass the range of doubles."""
        first = self.y[0]
        largest = abs(first[blas.idamax(first)])
        return largest > 1e30 or 0 < largest < 1e-30

    def thinned(self, most: int) -> "Rows":
        """At most so many rows, spread evenly over the weight but with no period."""
        if self.n <= most:
            return self
        steps = np.arange(most)
        turns = steps * _GOLDEN
        levels = (steps + (turns - np.floor(turns))) / most
        if self.weights is None or len(self.weights) > 1:
            return self._at((levels * self.n).astype(np.intp))
        reached = self.weights[0].cumsum()
        return replace(self._at(reached.searchsorted(levels * reached[-1], "right")), weights=None)

    def tallied(self) -> "Rows":
        """Counts with no regressors, as each value and its frequency where that is shorter."""
        if self.design or self.columns or self.event is not None or self.importance is not None:
            return self
        least = self.y.min()
        width = int(self.y.max() - least) + 1
        if 2 * width > self.n or (np.rint(self.y) != self.y).any():
            return self
        cells = (self.y - least if least else self.y).astype(np.intp)
        if self.samples > 1:
            cells = cells + width * np.arange(self.samples)[:, None]
        weights = (
            None if self.weights is None else np.broadcast_to(self.weights, cells.shape).ravel()
        )
        counts = np.bincount(cells.ravel(), weights, self.samples * width).reshape(-1, width)
        return Rows(least + np.arange(width, dtype=float)[None], counts.astype(float))

    def _at(self, places: np.ndarray) -> "Rows":
        y, weights, offset, event = (
            None if array is None else array.take(places, -1)
            for array in (self.y, self.weights, self.offset, self.event)
        )
        design = self.design
        if design:
            columns = design.columns.take(places, -1)
            design = replace(design, columns=columns, gram=columns @ columns.mT / columns.shape[-1])
        columns_by_name = {name: column.take(places, -1) for name, column in self.columns.items()}
        return Rows(y, weights, design, offset, columns_by_name, event)  # type: ignore[arg-type]

    def groups(self, count: int) -> list[slice]:
        """Slices of ``count`` samples, of which a span's worth fits in the cache."""
        room = self.spans[0].stop * (1 if self.design else 2)  # a design's columns take their share
        together = max(1, room // self.n)
        return [slice(first, first + together) for first in range(0, count, together)]

    def blocks(self, count: int) -> Iterator[tuple[slice, slice]]:
        """Each group of samples with each span of rows."""
        return product(self.groups(count), self.spans)


def piece(array: Any, which: Any, rows: slice) -> Any:
    """The part for some samples, or for one with no leading axis, of a shared or absent array."""
    if array is None:
        return None
    if type(which) is int:
        return array[which if len(array) > 1 else 0, ..., rows]
    return array[..., rows] if len(array) == 1 else array[which, ..., rows]


def as_slice(which: Any) -> Any:
    """Consecutive places as a slice, which takes a view and not a copy; others as they are."""
    if not isinstance(which, np.ndarray):
        return which
    first, end = which.item(0), which.item(-1) + 1
    spans_them = end - first == len(which)
    consecutive = spans_them and which.tobytes() == np.arange(first, end).tobytes()
    return slice(first, end) if consecutive else which
