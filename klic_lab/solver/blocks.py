"""A block of rows that fits in the cache, and one pass of a kernel over it."""

from typing import Any, NamedTuple

import numpy as np

from klic_lab.lazy import lazy

from .kernel import Kernel
from .rows import Rows, as_slice, piece
from .sums import against, along, cross_products, shaped, weighted, weighted_sums


class Sums(NamedTuple):
    """What a pass adds up.

    Attributes:
        derivatives: The kernel's terms; then the gradient, Hessian and mixed derivatives in any
            coefficients.
        scores: Last, the outer products of the scores.
    """

    derivatives: bool
    scores: bool


class Block:
    """A span of the rows of some samples or, with no leading axis, of one.

    Args:
        rows: The whole batch.
        columns: Its columns, and ``hoisted`` its data-only parts, as the kernel takes them.
        which: The samples.
        span: The rows.
    """

    def __init__(
        self, rows: Rows, columns: list[Any], hoisted: list[Any], which: Any, span: slice
    ) -> None:
        self.rows, self._columns, self.span = rows, columns, span
        self.which = which = as_slice(which)
        self.hoisted = [piece(part, which, span) for part in hoisted]
        self.weights = piece(rows.weights, which, span)
        self.X: Any = None
        self.offset: Any = None
        if rows.design:
            self.X = piece(rows.design.columns, which, span)
            self.offset = piece(rows.offset, which, span)

    @lazy
    def columns(self) -> list[Any]:
        """Newton's passes do without these, and scattered samples would have to be copied."""
        return [piece(column, self.which, self.span) for column in self._columns]

    def slots(self, theta: np.ndarray, shared: list[Any]) -> list[Any]:
        """Any linear predictor, and then the coordinates and constants."""
        if self.X is None:
            return shared
        eta = along(self.X, theta[..., : self.rows.p])
        if self.offset is not None:
            eta = eta + self.offset
        return [eta.astype(np.longdouble) if self.rows.extreme else eta, *shared]

    def sums(self, kernel: Kernel, theta: np.ndarray, shared: list[Any], wanted: Sums) -> list[Any]:
        """The weighted sums of one pass."""
        X, weights, slots = self.X, self.weights, self.slots(theta, shared)
        terms, by_row = kernel.each_pass(*self.hoisted, *slots)
        sums = []
        if wanted.derivatives:
            sums = weighted_sums(terms, weights)
            for j, part in enumerate(by_row):
                eta = slots[0]
                sums.append(
                    self._outer(part, eta) if j == 1 else against(X, weighted(part, weights, eta))
                )
        if wanted.scores and theta.shape[-1] == self.rows.p:
            sums.append(self._outer(by_row[0] ** 2, slots[0]))
        elif wanted.scores:
            parts = by_row[:1] + kernel.scores(*self.columns, *self.hoisted, *slots, *terms)
            stacked = self.stacked(parts, theta.shape)
            if weights is not None:
                stacked = weighted(stacked, np.sqrt(weights)[..., None, :], stacked)
            sums.append(cross_products(stacked, stacked))
        return sums

    def stacked(self, parts: list[Any], shape: tuple[int, ...]) -> np.ndarray:
        """From derivatives in the slots, the scores: an array of this shape by rows."""
        p, scores = self.rows.p, np.empty((*shape, self.columns[0].shape[-1]))
        if p:
            np.multiply(self.X, parts.pop(0)[..., None, :], out=scores[..., :p, :])
        for j, part in enumerate(parts, start=p):
            scores[..., j, :] = part
        return scores

    def _outer(self, factor: Any, eta: np.ndarray) -> np.ndarray:
        """The weighted sum of a factor times each row's outer product of regressors."""
        design, p = self.rows.design, self.rows.p
        assert design
        if self.weights is None and getattr(factor, "shape", ())[-1:] != eta.shape[-1:]:
            total = shaped(factor * eta.shape[-1], (*eta.shape[:-1], 1))
            return total[..., None] * piece(design.gram, self.which, slice(None))
        factor = weighted(factor, self.weights, eta)
        if factor.ndim == 1:
            return cross_products(self.X * factor, self.X)
        if len(factor) > p and design.products is not None:
            return (factor @ design.products[self.span]).reshape(-1, p, p)
        return cross_products(self.X * factor[:, None], self.X)
