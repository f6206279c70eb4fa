"""How the units share out the variance of a function of the estimates, for one function or many.

There is a function for each predicted row, so taking each with every fitted row would cost n².
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from klic_lab.lazy import lazy
from klic_lab.limits import batches

from .dependence import Dependence
from .jackknife import Whitened, gram, spans

_MOST_NUMBERS = 10_000_000
_LIGHT = 1 / 500  # all the units with shares below this add less than it to the sum of squares


@dataclass(eq=False)
class Shares:
    """The units' parts of a variance, which is given by a set of directions and an even amount.

    A row's part is its weight times the squares of its column's components along the directions,
    and 1/n of the even amount. Directions are sets by q by k.
    """

    dependence: Dependence
    columns: Whitened
    weights: np.ndarray
    n: int

    def squares_and_largest(
        self, directions: np.ndarray, even: np.ndarray, enough: Any, largest: bool = True
    ) -> np.ndarray:
        """For each set, the sum of the units' squared shares; and the largest share, if asked.

        A caller needs neither where the sum is below ``enough``. There both may be given as some
        number between the sum and ``enough``.
        """
        kept, totals, (values, root) = self, None, self.columns
        if len(even) * len(self.weights) > _MOST_NUMBERS:
            # For very many sets, leave out the units that are too light to count.
            kept, typical = self._heavy()
            whole = root.T @ gram(values, self.weights * self.dependence.frequencies) @ root
            least = np.min(enough)
            if typical < least and (bound := kept._most_squares(whole)) < least:
                return np.full((2, len(even)), bound)
            totals = np.einsum("sqk,sqk->s", np.tensordot(directions, whole, 1), directions) + even
        return kept._summed(directions, even, totals, enough if largest else np.inf)

    def _heavy(self) -> "tuple[Shares, float]":
        """The units that count, and about the least that `_most_squares` can be for them."""
        (values, root), way, k = self.columns, self.dependence, self.columns.root.shape[1]
        squares = self.weights * self.columns.squared_lengths()
        sizes = way.sums(k * squares / max(squares @ way.frequencies, 1e-300) + 1 / self.n)
        heavy = sizes >= min(_LIGHT, sizes.max())
        rows, typical = np.flatnonzero(heavy[way.groups]), heavy * sizes**2 @ way.counts / (k + 1)
        way, columns = way.among(rows, way.frequencies[rows]), Whitened(values.take(rows, 1), root)
        return Shares(way, columns, self.weights[rows], self.n), typical

    def _most_squares(self, whole: np.ndarray) -> float:
        """A bound for any set, where ``whole`` gives the variance along a direction.

        No unit's share h is more than its leverage L, so Σh² ≤ ΣLh, which is a quadratic form.
        """
        way, (variances, axes) = self.dependence, np.linalg.eigh(whole)
        axes /= np.sqrt(np.maximum(variances, 1e-14 * variances.max(initial=1e-100)))
        columns = Whitened(self.columns.values, self.columns.root @ axes)
        leverages = way.sums(self.weights * columns.squared_lengths())[way.groups]
        form = gram(columns.values, self.weights * way.frequencies * leverages)
        along = np.linalg.eigvalsh(columns.root.T @ form @ columns.root).max(initial=0)
        return max(along, self._evenly**2 @ way.counts)

    @lazy
    def _evenly(self) -> np.ndarray:
        return self.dependence.sums(np.full(len(self.weights), 1 / self.n))

    @lazy
    def _coefficients(self) -> np.ndarray:
        """A unit's part is linear in a set's `_products`. These are products by units."""
        Z, sums = self.columns.at(slice(None)), self.dependence.sums
        mixed = (sums(2 * self.weights * Z[j] * Z[:j]) for j in range(1, len(Z)))
        return np.vstack([self._evenly, sums(self.weights * Z * Z), *mixed])

    def _by_rows(self, directions: np.ndarray, even: np.ndarray) -> np.ndarray:
        """The parts, as sets by units."""
        (sets, q, k), (values, root) = directions.shape, self.columns
        along = directions.reshape(sets * q, k) @ root.T @ values
        np.square(along, out=along)
        by_row = along if q == 1 else along.reshape(sets, q, -1).sum(1)
        by_row *= self.weights
        by_row += even[:, None] / self.n
        return self.dependence.sums(by_row)

    def _summed(
        self, directions: np.ndarray, even: np.ndarray, totals: np.ndarray | None, enough: Any
    ) -> np.ndarray:
        (sets, q, k), counts, rows = directions.shape, self.dependence.counts, len(self.weights)
        terms, units = 1 + k * (k + 1) // 2, len(counts)
        # A pass over the rows takes as long as some 60 multiplications for each, within a product.
        narrow = q == 1 and terms < sets and 4 * terms * min(terms, units) < rows * (k + 60)
        (own_totals, squares, largest), left = np.zeros((3, sets)), np.arange(sets)
        totals = own_totals if totals is None else totals
        if narrow and terms < units:
            # The sum of squares is a quadratic form in the products, however many units there are.
            T = self._coefficients
            form, total, sizes = gram(T, counts), T @ counts, np.empty(sets)
            for some in spans(sets, terms):
                products = _products(directions[some], even[some])
                own_totals[some], sizes[some] = total @ products, products[: k + 1].sum(0)
                squares[some] = np.einsum("is,is->s", form @ products, products)
            cancelled = squares < 1e-6 * form.trace() * sizes**2
            largest, left = squares / totals, left[cancelled | (squares > enough * totals**2)]
        # Few enough sets at a time to stay in the cache, but not so few that the product is slow.
        for first, stop in batches(len(left), min(8 * (units if narrow else rows), 2**14)):
            batch = left[first:stop]
            chosen = directions[batch], even[batch]
            parts = _products(*chosen).T @ self._coefficients if narrow else self._by_rows(*chosen)
            own_totals[batch], largest[batch] = parts @ counts, parts.max(1, initial=0)
            squares[batch] = np.square(parts, out=parts) @ counts
        return np.array([squares / totals**2, largest / totals])


def _products(directions: np.ndarray, even: np.ndarray) -> np.ndarray:
    """By sets of one direction: the even amount, and the components' squares and mixed products."""
    d, k = np.ascontiguousarray(directions[:, 0].T), directions.shape[2]
    products = np.empty((1 + k * (k + 1) // 2, len(even)))
    products[0] = even
    np.square(d, out=products[1 : k + 1])
    for j in range(1, k):
        start = 1 + k + j * (j - 1) // 2
        np.multiply(d[j], d[:j], out=products[start : start + j])
    return products
