"""The weighted mean log-likelihood of a batch of samples, with its derivatives.

A point ``theta`` holds the coefficients in the design's basis, then the model's coordinates.
Every method takes a stack of points, and ``which`` says which sample each belongs to.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import combinations_with_replacement
from operator import add
from typing import Any

import numpy as np

from klic_lab.lazy import lazy

from .blocks import Block, Sums
from .model import Constants, Model
from .newton import Taylor
from .rows import Rows
from .sums import shaped, weighted_sums

_ALL = slice(None)
_DERIVATIVES, _SCORES, _BOTH = Sums(True, False), Sums(False, True), Sums(True, True)


class Likelihood:
    """A model and its rows. A call gives the mean log-likelihood, its gradient and its Hessian."""

    def __init__(self, model: Model, rows: Rows) -> None:
        rows = rows.merged()
        self.model, self.rows = model, rows
        self.k = rows.p + len(model.shared)
        self.columns = [rows.y.astype(np.longdouble) if rows.extreme else rows.y]
        for symbol in model.family.regressors:
            self.columns.append(rows.columns[symbol.name])
        if rows.event is not None:
            self.columns.append(rows.event)
        self._latest: tuple[np.ndarray, Any, Taylor] | None = None
        self._blocks: dict[int, list[Block]] = {}
        count = rows.samples
        self.constants = Constants(np.zeros(count), np.zeros(count), np.zeros(count))
        if not model.family.regular:
            y, used = np.broadcast_arrays(
                rows.y, True if rows.weights is None else rows.weights > 0
            )
            # A row censored below the support is no contradiction.
            seen = used if rows.event is None else used & (rows.event > 0)
            self.constants.least = y.min(1, where=seen, initial=np.inf)
            self.constants.most = y.max(1, where=used, initial=-np.inf)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_blocks": {}}  # whose views would be saved as copies of the data

    def __call__(self, theta: np.ndarray, which: Any) -> Taylor:
        """At a stack of points or, more quickly, at one point with no leading axis."""
        shared, needs_rows = self.shared(theta, which), self.model.kernel.needs_rows
        means = self._means(theta, which, shared, _DERIVATIVES) if needs_rows else []
        return self._assembled(means, theta, which, shared)

    def near(self, theta: np.ndarray, which: Any) -> Taylor:
        """Like a call, but the latest will do if it was at the same point to nine digits."""
        return self._known(theta, which) or self(theta, which)

    def with_score_products(self, theta: np.ndarray, which: Any) -> tuple[Taylor, np.ndarray]:
        """`near`, and the weighted mean outer product of the scores, from one pass."""
        known, shared = self._known(theta, which), self.shared(theta, which)
        *means, products = self._means(theta, which, shared, _SCORES if known else _BOTH)
        return known or self._assembled(means, theta, which, shared), np.asarray(products, float)

    def _known(self, theta: np.ndarray, which: Any) -> Taylor | None:
        """Seven digits are enough for a large regression, where a Hessian costs most."""
        if self._latest is None or self._latest[1] is not which:
            return None
        point, _, local = self._latest
        if theta.tobytes() == point.tobytes():
            return local
        if theta.ndim > 1:
            return None
        step = theta - point
        distance = abs(step.dot(self.metric - local.hessian).dot(step))
        return local if distance < (1e-13 if self.rows.p * self.rows.n > 1e6 else 1e-18) else None

    def _assembled(
        self, means: list[Any], theta: np.ndarray, which: Any, shared: list[Any]
    ) -> Taylor:
        """From the means of what `Block.sums` gives."""
        p, k = self.rows.p, self.k
        if 0 < p == k:
            hessian, gradient = means.pop(), means.pop()
        else:
            # With the points last in memory, arithmetic on a stack runs along all of them.
            slopes, bends = np.empty(theta.shape[::-1]), np.empty((k, *theta.shape[::-1]))
            gradient, hessian = slopes.T, bends.T
            if p:
                for j in reversed(range(p, k)):
                    bends[:p, j] = bends[j, :p] = means.pop().T
                bends[:p, :p], slopes[:p] = means.pop().T, means.pop().T
        statistics = [statistic[which] for statistic in self._once[1]]
        value, size, first, second = self.model.kernel.assemble(*statistics, *means, *shared)
        if first:
            for j, entry in enumerate(first, p):
                slopes[j] = entry
            for (i, j), entry in zip(_pairs(p, k), second):  # noqa: B905
                bends[i, j] = bends[j, i] = entry
        if self.rows.extreme:
            value, size = np.asarray(value, float)[()], np.asarray(size, float)[()]
            gradient, hessian = gradient.astype(float), hessian.astype(float)
        if not self.model.family.regular:
            value = self._within_support(value, theta, which)
        local = Taylor(value, gradient, hessian, 2e-15 * size)
        self._latest = theta, which, local
        return local

    def _means(self, theta: np.ndarray, which: Any, shared: list[Any], wanted: Sums) -> list[Any]:
        """Weighted means over all rows, of what `Block.sums` gives."""
        weight = self.rows.totals[which]
        if theta.ndim == 2:
            return [(part.T / weight).T for part in self._in_groups(theta, which, shared, wanted)]
        blocks = self._blocks.get(which) or self._blocks.setdefault(which, self._cut(which))
        return [part / weight for part in self._sums(blocks, theta, shared, wanted)]

    @np.errstate()  # which restores the size of the buffer too
    def _in_groups(
        self, theta: np.ndarray, which: np.ndarray, shared: list[Any], wanted: Sums
    ) -> list[Any]:
        """The sums for a stack of points, from as many at a time as fit in the cache."""
        np.setbufsize(128)  # or NumPy copies each point's parameters out along its rows
        rows, groups = self.rows, self.rows.groups(len(which))
        if not theta.strides[0] and rows.weights is not None and len(rows.weights) > 1:
            # All start at one point, so the weights can come last.
            theta, shared = theta[:1], self.shared(theta[:1], which)
            if not rows.p and all(len(column) == 1 for column in self.columns):
                groups = [_ALL]
        sums = []
        for some in groups:
            slots = [slot[some if len(slot) > 1 else _ALL, None] for slot in shared]
            points = theta[some] if len(theta) > 1 else theta
            sums.append(self._sums(self._cut(which[some]), points, slots, wanted))
        return sums[0] if len(sums) == 1 else list(map(np.concatenate, zip(*sums, strict=True)))

    def _sums(
        self, blocks: list[Block], theta: np.ndarray, shared: list[Any], wanted: Sums
    ) -> list[Any]:
        kernel = self.model.kernel
        sums = blocks[0].sums(kernel, theta, shared, wanted)
        for block in blocks[1:]:
            sums = list(map(add, sums, block.sums(kernel, theta, shared, wanted)))
        return sums

    def _cut(self, which: Any) -> list[Block]:
        rows, hoisted = self.rows, self._once[0]
        return [Block(rows, self.columns, hoisted, which, span) for span in rows.spans]

    @lazy
    def sharp(self) -> "Likelihood":
        """The same likelihood with no kink rounded off."""
        sharp = Likelihood(self.model.with_sharp_kinks, self.rows)
        sharp.constants = self.constants
        return sharp

    @lazy
    def _once(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The parts of the kernel that need only the data, and the means of its statistics."""
        kernel = self.model.kernel
        hoisted = kernel.hoisted(*self.columns)
        means = self.data_means(kernel.statistics, *hoisted) if kernel.has_statistics else []
        return hoisted, means

    @property
    def log_y(self) -> np.ndarray | None:
        """The logarithms of the responses, if the kernel needs them anyway."""
        place = self.model.kernel.log_place
        return None if place is None else self._once[0][place]

    def data_means(self, function: Callable[..., Any], *more: np.ndarray) -> list[np.ndarray]:
        """For each sample, the weighted means of a function of the columns, and of any more."""
        rows = self.rows
        sums: list[np.ndarray] = []
        for span in rows.spans:
            weights = None if rows.weights is None else rows.weights[:, span]
            parts = function(*[column[:, span] for column in (*self.columns, *more)])
            block = weighted_sums(parts, weights)
            sums = list(map(add, sums, block)) if sums else block
        return [total / rows.totals for total in sums]

    @lazy
    def metric(self) -> np.ndarray:
        """Gives a step's squared length in logarithmic coordinates and through a curved link."""
        p, design = self.rows.p, self.rows.design
        if design is None:
            return self.model.metric
        metric = np.zeros((self.k, self.k))
        metric[p:, p:] = self.model.metric
        if self.model.link != "identity":
            metric[:p, :p] = design.gram[0]
        return metric

    def _within_support(self, value: np.ndarray, theta: np.ndarray, which: Any) -> Any:
        rows, (block, slots) = self.rows, self._block_at(theta, which, _ALL)
        columns, (low, high) = block.columns, self.model.support(*block.columns, *slots)
        least, most, _ = self.constants.of((which, None))
        slack = 1e-15 * (np.abs(least) + np.abs(most))
        if self.model.support_varies:
            used = True if block.weights is None else block.weights > 0
            seen = used if rows.event is None else used & (columns[-1] > 0)
            least, most = np.where(seen, columns[0], np.inf), np.where(used, columns[0], -np.inf)
        return np.where(((low <= least + slack) & (most - slack <= high)).all(-1), value, -np.inf)

    def shared(self, theta: np.ndarray, which: Any) -> list[Any]:
        """The coordinates and the constants, each with a value for every point."""
        theta = theta.astype(np.longdouble) if self.rows.extreme else theta
        slots, coordinates = self.constants.of(which), theta.T
        for j in range(self.rows.p, self.k):
            slots.insert(-3, coordinates[j])
        return slots

    def _block_at(self, theta: np.ndarray, which: Any, span: slice) -> tuple[Block, list[Any]]:
        """A block with no hoisted parts, and its slots."""
        block, shared = Block(self.rows, self.columns, [], which, span), self.shared(theta, which)
        return block, block.slots(theta, [s[:, None] for s in shared] if theta.ndim > 1 else shared)

    def by_block(
        self, function: Callable[..., Any], theta: np.ndarray, which: np.ndarray
    ) -> Iterator[tuple[slice, slice, Block, list[np.ndarray]]]:
        """For each block: its points, its rows, itself, and a kernel function's outputs."""
        for some, span in self.rows.blocks(len(which)):
            block, slots = self._block_at(theta[some], which[some], span)
            shape = (len(which[some]), block.columns[0].shape[1])
            outputs = function(*block.columns, *slots)
            yield some, span, block, [shaped(output, shape) for output in outputs]

    def mean(self, function: Callable[..., Any], theta: np.ndarray, which: np.ndarray) -> Any:
        """The weighted mean of a kernel function's first output."""
        total = np.zeros(len(which))
        for some, _, block, outputs in self.by_block(function, theta, which):
            total[some] += weighted_sums(outputs, block.weights)[0]
        return total / self.rows.totals[which]

    def value(self, theta: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The value alone, and ``-inf`` where there is none."""
        value = self.mean(self.model.kernel.values, theta, which)
        if not self.model.family.regular:
            value = self._within_support(value, theta, which)
        return np.where(np.isfinite(value), value, -np.inf)

    def scores(self, theta: np.ndarray, which: np.ndarray) -> Iterator[tuple[slice, slice, Any]]:
        """For each block: its points, its rows, and scores as points by parameters by rows."""
        for some, span, block, parts in self.by_block(self.model.kernel.gradients, theta, which):
            yield some, span, block.stacked(parts, (len(which[some]), self.k))


@lru_cache(maxsize=256)
def _pairs(first: int, end: int) -> list[tuple[int, int]]:
    return list(combinations_with_replacement(range(first, end), 2))
