"""Linear equations for a stack of matrices that should be positive definite."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

_SMALL = 8  # rows of a matrix, up to which a call of LAPACK costs more than its arithmetic


def solve_definite(A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A⁻¹B for a stack of symmetric A, and the pivots of each.

    The pivots are all positive just where A is positive definite; elsewhere the solution means
    nothing. Their product is the determinant.
    """
    count, k, _ = A.shape
    if k > _SMALL or count < 4 * k:
        solutions, pivots = np.empty((count, k, B.shape[-1])), np.empty((count, k))
        for i, (a, b) in enumerate(zip(A, np.broadcast_to(B, solutions.shape), strict=True)):
            root, solutions[i], indefinite = lapack.dposv(a, b)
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
    return augmented[..., k:], pivots.T


def is_definite(A: np.ndarray) -> Any:
    """Whether a matrix of moderate scale, or each in a stack, is positive definite."""
    *stack, k, _ = A.shape
    _, pivots = solve_definite(A.reshape(np.prod(stack, dtype=int), k, k), np.zeros((k, 1)))
    return ((pivots > 1e-15) & (pivots < np.inf)).all(1).reshape(stack)
