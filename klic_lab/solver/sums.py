"""Weighted sums over a block of rows, for one sample or for a leading axis of samples."""

import math
from typing import Any

import numpy as np

from .rows import BLOCK

_ONES = np.ones(BLOCK)
_SMALL = 2000  # numbers in a product, below which its set-up costs more than its sums


def shaped(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    """The values spread to a shape, if a formula has given fewer."""
    return values if getattr(values, "shape", None) == shape else values + np.zeros(shape)


def against(X: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sums of each regressor times the values."""
    if X.ndim == 2:  # dot is the quicker, unless it has to copy a slice first
        return X.dot(values) if X.flags.forc else X @ values
    return values @ X[0].T if len(X) == 1 else (X @ values[..., None])[..., 0]


def along(X: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Each row's regressors times the coefficients."""
    if X.ndim == 2:
        return coefficients.dot(X) if X.flags.forc else coefficients @ X
    return coefficients @ X[0] if len(X) == 1 else (coefficients[:, None] @ X)[:, 0]


def linear_predictor(X: np.ndarray, theta: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
    """The same plus any offset, for coordinates that begin with the coefficients."""
    eta = along(X, theta[..., : X.shape[-2]])
    return eta if offset is None else eta + offset


def cross_products(left: np.ndarray, right: np.ndarray) -> Any:
    """The sums of each variable on the left times each on the right."""
    if left.ndim == 2 and left.size <= _SMALL:
        return left.dot(right.T)
    k, n = left.shape[-2:]
    if k < 5 and left.size > _SMALL:  # a matrix product is slow when it is so narrow
        return np.vecdot(left[..., None, :], right[..., None, :, :])
    # OpenBLAS shares a product of over 2¹⁸ steps among threads, which slows a narrow one down.
    size = 2**18 // k**2
    if n <= size or k > 32:
        return left @ right.mT
    return sum(left[..., i : i + size] @ right[..., i : i + size].mT for i in range(0, n, size))


def weighted(values: Any, weights: np.ndarray | None, like: np.ndarray) -> np.ndarray:
    """Weights times values, where a row of weight 0 counts for nothing even if it overflowed."""
    product = values if weights is None else values * weights
    if getattr(product, "size", 0) < like.size:
        product = shaped(product, like.shape)
    if weights is None or math.isfinite(product.sum()):
        return product
    return np.where(weights > 0, product, 0)


def weighted_sums(terms: list[np.ndarray], weights: np.ndarray | None) -> list[np.ndarray]:
    """Each term's sum over its last axis, in which a row of weight 0 counts for nothing."""
    if weights is None:
        ones = _ONES[: terms[0].shape[-1]] if terms else _ONES
        return [term.dot(ones) for term in terms]
    sums = [np.vecdot(term, weights) for term in terms]
    for j, total in enumerate(sums):
        if not math.isfinite(np.add.reduce(total, None) if total.ndim else total):
            sums[j] = np.where(weights > 0, terms[j] * weights, 0).sum(-1)
    return sums
