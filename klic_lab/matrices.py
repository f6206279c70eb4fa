"""Linear equations in matrices that should be positive definite: one, or a stack of them."""

import math
from typing import Any

import numpy as np

from klic_lab.threads import dposv

_SMALL = 8  # rows of a matrix, up to which a call of LAPACK costs more than its arithmetic


def solve_definite(A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A⁻¹B for a symmetric A, and its pivots. A, or both, may have the axes of a stack in front.

    The pivots are all positive just where A is positive definite; elsewhere the solution means
    nothing. Their product is the determinant.
    """
    *stack, k, _ = A.shape
    count, shape = math.prod(stack), (*stack, k, B.shape[-1])
    if k > _SMALL or count < 4 * k:
        solutions, pivots = B + np.zeros(shape), np.empty(shape[:-1])
        for i in np.ndindex(*stack):
            root, solutions[i], indefinite = dposv(A[i], solutions[i])
            pivots[i] = np.nan if indefinite else root.diagonal() ** 2
        return solutions, pivots
    # Gauss–Jordan elimination, with the stack last so that each step runs along all of it.
    table, pivots = np.empty((k, k + B.shape[-1], count)), np.empty((k, count))
    augmented = table.transpose(2, 0, 1)
    augmented[..., :k], augmented[..., k:] = A, B
    with np.errstate(all="ignore"):
        for j in range(k):
            pivots[j] = table[j, j]
            row = table[j, j + 1 :] / pivots[j]
            table[:, j + 1 :] -= table[:, j, None] * row
            table[j, j + 1 :] = row
    return augmented[..., k:].reshape(shape), pivots.T.reshape(shape[:-1])


def is_definite(A: np.ndarray) -> Any:
    """Whether a matrix of moderate scale, or each in a stack, is positive definite."""
    _, pivots = solve_definite(A, np.zeros((A.shape[-1], 1)))
    return ((pivots > 1e-15) & (pivots < np.inf)).all(-1)
