"""How far the estimate moves when one row or cluster is left out (section 4.5).

A move is one Newton step on the rest of the sample. In coordinates where the whole sample's
information is the identity, a unit with the share A of it and the score s has the move
(1 − A)⁻¹s. An eigenvalue of A that is 1 belongs to a direction that only this unit determines.

The coefficients and the other parameters take separate steps, in coordinates where the two groups
are orthogonal. That makes this HC3 for a linear model, and keeps an outlier's effect on the
spread out of the slopes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from klic_lab.lazy import lazy
from klic_lab.limits import batches

from .dependence import Dependence
from .information import Information

_MOST_BENDING = 3
_WHOLE_SHARE = 1e-9  # from 1


class RowDerivatives(NamedTuple):
    """Each row's derivatives: in a linear predictor first, and then in each other coordinate.

    A model with no predictor has no columns in ``X``. Arrays may have an axis of samples in front.

    Attributes:
        X: The predictor's regressors, columns by rows.
        first: The first derivatives, m by rows; 0 in a row that has no weight.
        second: The second derivatives, m by m by rows.
        order: The working coordinates that the columns of X and the others stand for.
    """

    X: np.ndarray
    first: np.ndarray
    second: np.ndarray
    order: np.ndarray


class Whitened(NamedTuple):
    """Columns by rows, in the coordinates that a root leads from. Few uses need them all there."""

    values: np.ndarray
    root: np.ndarray

    def at(self, rows: slice) -> np.ndarray:
        return self.root.mT @ self.values[..., rows]

    def squared_lengths(self) -> np.ndarray:
        *stack, k, n = self.values.shape
        squares = np.empty((*stack, n))
        for rows in spans(n, k):
            Z = self.at(rows)
            squares[..., rows] = np.einsum("...in,...in->...n", Z, Z)
        return squares


class Moves(NamedTuple):
    """What leaving out each unit does. Units are in the places of `Dependence.sums`.

    Attributes:
        covariance: The sum of the squared moves, in the working coordinates.
        lone: The part of the inverse information that lies in directions which one unit determines.
        drops: For each unit, by how much its log-likelihood falls when it is left out of the fit.
        alone: For each unit, the number of directions that it alone determines.
    """

    covariance: np.ndarray
    lone: np.ndarray
    drops: np.ndarray
    alone: np.ndarray


@dataclass(eq=False)
class Jackknife:
    """The one-step jackknife of a fit or, if rows are independent, of a batch of fits.

    Attributes:
        rows: Each row's derivatives at the estimate.
        held: The working coordinates that stay where they are.
        dependence: Which rows are left out together.
    """

    rows: RowDerivatives
    held: np.ndarray
    dependence: Dependence
    _by: dict[Dependence, "Jackknife"] = field(default_factory=dict, init=False, repr=False)

    def by(self, way: Dependence) -> "Jackknife":
        """The jackknife that leaves out the units of one of `Dependence.ways`."""
        if way is not self.dependence and way not in self._by:
            self._by[way] = replace(self, dependence=way)
        return self._by.get(way, self)

    @lazy
    def _root(self) -> np.ndarray:
        """As `Information.root`, for the total. It is summed here so that the shares add to 1."""
        X, _, second, order = self.rows
        p, k, weighted = X.shape[-2], len(order), -second * self.dependence.frequencies
        total = np.empty((*second.shape[:-3], k, k))
        total[..., :p, :p] = gram(X, weighted[..., 0, 0, :])
        total[..., :p, p:] = X @ weighted[..., 0, 1:, :].mT
        total[..., p:, :p] = total[..., :p, p:].mT
        total[..., p:, p:] = weighted[..., 1:, 1:, :].sum(-1)
        held = self.held[..., order]
        return Information(total, total, np.eye(k), held, held).root

    @lazy
    def root(self) -> np.ndarray:
        """Takes a step in these coordinates to one in the working coordinates."""
        return self._root[..., np.argsort(self.rows.order), :]

    @property
    def design(self) -> "Whitened":
        """X in these coordinates."""
        p = self.rows.X.shape[-2]
        return Whitened(self.rows.X, self._root[..., :p, :p])

    @lazy
    def weights(self) -> np.ndarray:
        """Each row's information about its predictor: the weights of a generalised linear model."""
        return -self.rows.second[..., 0, 0, :]

    def _coefficients(self) -> Iterator[tuple[Any, np.ndarray, np.ndarray, np.ndarray]]:
        """Some units, a basis for the span of each one's regressors, and A and s in that basis.

        So a unit of a few rows needs a system only of that size, however many columns there are.
        """
        (p, n), weights, slopes = self.rows.X.shape[-2:], self.weights, self.rows.first[..., 0, :]
        if self.dependence.independent:
            for rows in spans(n, p):
                Z = self.design.at(rows)
                squares = np.einsum("...in,...in->...n", Z, Z)
                lengths = np.sqrt(squares)
                Z *= (1 / np.maximum(lengths, 1e-300))[..., None, :]
                shares, scores = weights[..., rows] * squares, slopes[..., rows] * lengths
                yield rows, Z.mT[..., None], shares[..., None, None], scores[..., None]
            return
        groups, frequencies = self.dependence.groups, self.dependence.frequencies
        weights, slopes, sizes = weights * frequencies, slopes * frequencies, np.bincount(groups)
        by_group, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
        regressors = self.design.at(slice(None))
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            for first, stop in batches(len(alike), size * p):
                rows = by_group[starts[alike[first:stop], None] + np.arange(size)]
                Z = regressors.take(rows, 1).swapaxes(0, 1)
                basis, T = np.linalg.qr(Z) if size < p else (np.eye(p)[None], Z)
                shares = (T * weights[rows[:, None]]) @ T.mT
                yield alike[first:stop], basis, shares, np.vecdot(T, slopes[rows[:, None]])

    def _others(self) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """The same for the other parameters, along each of which the predictor drifts too."""
        X, first, second, order = self.rows
        p, count = X.shape[-2], len(order) - X.shape[-2]
        drifts, own = self._root[..., :p, p:].mT @ X, self._root[..., p:, p:]

        def along(values: np.ndarray) -> np.ndarray:
            """From derivatives in the predictor and the others, on the third axis from last."""
            rest = own.mT @ values[..., 1:, :, :].reshape(*own.shape[:-1], -1)
            shape = (*own.shape[:-1], *values.shape[-2:])
            return drifts[..., None, :] * values[..., :1, :, :] + rest.reshape(shape)

        scores = self.dependence.sums(along(first[..., None, :])[..., 0, :])
        shares = self.dependence.sums(-along(along(second).swapaxes(-3, -2)))
        # Concave units' shares add to 1 for each parameter. Far more, of both signs, comes from a
        # curved ridge, which a refit would follow but which throws a Newton step anywhere.
        bending = abs(shares.trace(0, -3, -2)) @ self.dependence.counts
        shares *= np.minimum(1, _MOST_BENDING * count / bending)[..., None, None, None] ** 2
        return slice(None), np.eye(count)[None], shares.swapaxes(-1, -3), scores.mT

    @lazy
    def moves(self) -> Moves:
        """The units' moves, summed up."""
        return self._moves(with_covariance=True)

    @lazy
    def by_unit(self) -> Moves:
        """For a caller that reads no covariance, which in a wide design is much of the work."""
        return vars(self).get("moves") or self._moves(with_covariance=False)

    @np.errstate(all="ignore")
    def _moves(self, with_covariance: bool) -> Moves:
        p, k, counts = self.rows.X.shape[-2], len(self.rows.order), self.dependence.counts
        root, samples = self.root, self.root.shape[:-2]
        drops, alone = np.zeros((2, *samples, len(counts)))
        products, lone = np.zeros((2, *root.shape))

        def leave_out(block: slice, units: Any, basis: Any, shares: Any, scores: Any) -> np.ndarray:
            """Some units' moves in a block of coordinates, as columns, weighted by their counts."""
            steps, where, lost = _newton_steps(shares, scores)
            drops[..., units] += np.einsum("...j,...j->...", steps, scores)
            if np.count_nonzero(lost):
                directions = np.zeros(shares.shape)
                directions[where] = lost
                alone[..., units] += directions.any(-2).sum(-1)
                directions = (directions.mT @ basis.mT).reshape(*samples, -1, basis.shape[-2])
                directions = directions[..., directions.any((*range(len(samples)), -1)), :]
                lone[..., block, block] += directions.mT @ directions
            return np.einsum("...uij,...uj->...iu", basis, steps * np.sqrt(counts[units, None]))

        others = np.empty((*samples, 0, len(counts)))
        if k > p:
            others = leave_out(slice(p, k), *self._others())
            products[..., p:, p:] = others @ others.mT
        for units, *part in self._coefficients() if p else ():
            moves = leave_out(slice(p), units, *part)
            if with_covariance:
                products[..., :p, :p] += moves @ moves.mT
                products[..., :p, p:] += moves @ others[..., units].mT
        products[..., p:, :p] = products[..., :p, p:].mT
        covariance = root @ products @ root.mT if with_covariance else np.nan * products
        return Moves(covariance, root @ lone @ root.mT, drops, alone)


def _newton_steps(A: np.ndarray, s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(1 − A)⁻¹s for a stack; which A are large; and their directions where A is 1, among zeros.

    There the step is s, as in the plain sandwich. It is 0 if no other unit bears on the direction.
    """
    if s.shape[-1] == 1:
        rest = 1 - A[..., 0]
        whole = abs(rest) < _WHOLE_SHARE
        rest[whole] = 1
        return s / rest, whole[..., 0], np.ones((np.count_nonzero(whole), 1, 1))
    rest, large = np.eye(s.shape[-1]) - A, np.einsum("...ij,...ij->...", A, A) > 0.5
    rest[large] = np.eye(s.shape[-1])
    steps = np.linalg.solve(rest, s[..., None])[..., 0]
    if not large.any():
        return steps, large, np.empty(0)
    values, vectors = np.linalg.eigh(A[large])
    whole = abs(1 - values) < _WHOLE_SHARE
    sizes = np.vecdot(vectors.mT, s[large][:, None]) / np.where(whole, 1, 1 - values)
    steps[large] = np.vecdot(vectors, sizes[:, None])
    return steps, large, vectors * whole[:, None]


def spans(rows: int, columns: int) -> list[slice]:
    """Runs of rows that stay in the cache, yet are long enough for a quick matrix product."""
    return [slice(*ends) for ends in batches(rows, 8 * min(max(columns, 1), 64))]


def gram(X: np.ndarray, weights: np.ndarray) -> Any:
    """The weighted sum of the rows' outer products, for columns by rows, with no copy of X."""
    total: Any = 0
    # A matrix times its own transpose takes half the time of another product.
    roots = np.sqrt(weights) if weights.min(initial=0) >= 0 else None
    for rows in spans(X.shape[-1], X.shape[-2]):
        scaled = X[..., rows] * (weights if roots is None else roots)[..., None, rows]
        total += scaled @ (X[..., rows] if roots is None else scaled).mT
    return total
