"""A design matrix in a basis where solving with it loses no digits."""

import math
from dataclasses import dataclass
from operator import truediv

import numpy as np
from scipy import linalg

from klic_lab.lazy import lazy
from klic_lab.limits import Cost
from klic_lab.threads import dpotrf, one_thread

_WELL_CONDITIONED = 1e6  # for the Gram matrix with unit diagonal
_DEPENDENT = 1e-13  # the length of a combination of unit columns, over that of its coefficients


@dataclass(eq=False)
class Design:
    """Regressors, with a leading batch axis that has length 1 if all samples share them.

    Attributes:
        columns: Batch by columns by rows, in the solver's basis.
        basis: Takes coefficients in the solver's basis to the user's; None if they are the same.
        gram: The mean over rows of the outer product of ``columns``.
    """

    columns: np.ndarray
    basis: np.ndarray | None
    gram: np.ndarray

    @lazy
    def products(self) -> np.ndarray | None:
        """Each row's outer product, flattened, if all samples share a design that is small."""
        count, p, n = self.columns.shape
        if count > 1 or n * p * p > 1e6:
            return None
        return (self.columns[0, :, None] * self.columns[0]).reshape(-1, n).T


class DependentColumnsError(Exception):
    """Some columns are linearly dependent; ``args[0]`` lists them."""


@np.errstate(all="ignore")
def design_of(columns: np.ndarray) -> Design:
    """Whiten columns by rows, or a batch of them, where they are ill-conditioned."""
    columns = np.ascontiguousarray(columns if columns.ndim == 3 else columns[None])
    n = columns.shape[-1]
    gram = (columns[0].dot(columns[0].T)[None] if len(columns) == 1 else columns @ columns.mT) / n
    if _well_conditioned(gram[0] if len(gram) == 1 else gram.mean(0)):
        return Design(columns, None, gram)
    p = columns.shape[1]
    Cost(numbers=3 * columns.size * p).check(
        f"Telling apart {p:,} nearly collinear columns in {n:,} rows", "Centre them, or drop some."
    )
    every = np.concatenate(columns, axis=1) if len(columns) > 1 else columns[0]
    return in_basis(columns, _whitening(every))


def _well_conditioned(gram: np.ndarray) -> bool:
    squares = gram.diagonal().tolist()
    if not (min(squares) > 1e-200 and sum(squares) < 1e200):
        return False
    root, singular = dpotrf(gram)
    # With a unit diagonal the eigenvalues lie between det/e and p, which usually settles it.
    determinant = math.prod(map(truediv, root.diagonal().tolist(), map(math.sqrt, squares))) ** 2
    if singular or determinant * _WELL_CONDITIONED > math.e * len(gram):
        return not singular
    eigenvalues = np.linalg.eigvalsh(gram / np.outer(*[np.sqrt(squares)] * 2))
    return bool(eigenvalues[0] * _WELL_CONDITIONED > eigenvalues[-1])


def in_basis(columns: np.ndarray, basis: np.ndarray | None) -> Design:
    """Columns by rows, or a batch of them, in the basis of another design."""
    columns = moved = columns if columns.ndim == 3 else columns[None]
    n = columns.shape[-1]
    if basis is not None:
        moved = np.empty(columns.shape)
        step = max(1, min(4096, 10**8 // basis.size))  # Ctrl-C waits for the end of a product.
        for start in range(0, n, step):
            # These sums cancel by as much as the columns are dependent: take the extra digits.
            rows = slice(start, start + step)
            moved[..., rows] = basis.T.astype(np.longdouble) @ columns[..., rows]
    return Design(moved, basis, moved @ moved.mT / max(n, 1))


def _whitening(columns: np.ndarray) -> np.ndarray:
    p, n = columns.shape
    sizes = np.maximum(columns.max(1), -columns.min(1))
    sizes[sizes == 0] = 1
    triangle = np.zeros((p, p))
    for start in range(0, n, 16384):
        block = columns[:, start : start + 16384].T / sizes
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
    lengths = np.linalg.norm(triangle, axis=0)
    lengths[lengths == 0] = 1
    unit = triangle / lengths
    np.fill_diagonal(unit, np.where(np.abs(unit.diagonal()) < 1e-20, 1e-20, unit.diagonal()))
    # Column j of the inverse combines the first j columns into one of length 1. Its rounding
    # error grows with those coefficients, however many columns share them.
    with one_thread():
        inverse = linalg.solve_triangular(unit, np.eye(p), check_finite=False)
    dependent = ~(np.linalg.norm(inverse, axis=0) * _DEPENDENT < 1)
    for j in np.flatnonzero(dependent)[:1]:
        shares = np.abs(inverse[: j + 1, j])
        raise DependentColumnsError(np.flatnonzero(shares > 1e-7 * shares.max()).tolist())
    return inverse * np.sqrt(n) / (sizes * lengths)[:, None]
