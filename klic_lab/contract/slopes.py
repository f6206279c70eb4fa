"""Scores at many points, kept in a form that does not repeat the design for each of them."""

from dataclasses import dataclass, replace

import numpy as np

from klic_lab.lazy import lazy


@dataclass(eq=False)
class Slopes:
    """A matrix of coordinates by points, where several points may share one row of the design.

    By the chain rule, a coefficient's score is its regressor times the score of the predictor.

    Attributes:
        X: The regressors, columns by rows. A model with no predictor has no columns.
        rows: Each point's place in them.
        values: The scores of the predictor and then of each other coordinate, by points.
    """

    X: np.ndarray
    rows: np.ndarray
    values: np.ndarray

    @staticmethod
    def plain(scores: np.ndarray) -> "Slopes":
        """From the matrix itself."""
        n = scores.shape[1]
        return Slopes(np.empty((0, n)), np.arange(n), np.vstack([np.zeros(n), scores]))

    def __len__(self) -> int:
        return len(self.X) + len(self.values) - 1

    def written_out(self) -> np.ndarray:
        return np.vstack([self.X.take(self.rows, 1) * self.values[0], self.values[1:]])

    def only(self, kept: np.ndarray) -> "Slopes":
        """For the coordinates in a mask."""
        p = len(self.X)
        X = self.X if kept[:p].all() else self.X[kept[:p]]
        return replace(self, X=X, values=self.values[np.append(True, kept[p:])])

    def along(self, step: np.ndarray) -> np.ndarray:
        """Each point's slope along a step in the coordinates."""
        p = len(self.X)
        return (step[:p] @ self.X)[self.rows] * self.values[0] + step[p:] @ self.values[1:]

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, self.values[0] * values, self.X.shape[1])

    def times(self, quantities: np.ndarray) -> np.ndarray:
        """The sums of products with quantities by points, as coordinates by quantities."""
        sums = np.reshape([self._by_row(one) for one in quantities], (-1, self.X.shape[1]))
        return np.concatenate([self.X @ sums.T, self.values[1:] @ quantities.T])

    def cross(self, other: "Slopes") -> np.ndarray:
        """Likewise with another matrix on the same points."""
        if other is self:  # a product of that form takes half the time
            scaled = self.X * np.sqrt(self._by_row(self.values[0]))
            corner = scaled @ scaled.T
        else:
            corner = (self.X * self._by_row(other.values[0])) @ other.X.T
        left = np.concatenate([corner, other.times(self.values[1:])[: len(other.X)].T])
        return np.concatenate([left, self.times(other.values[1:])], axis=1)

    @lazy
    def gram(self) -> np.ndarray:
        return self.cross(self)

    @property
    def lengths(self) -> np.ndarray:
        """Of each coordinate's scores, or 1 where they are all 0."""
        coefficients = np.einsum("in,in,n->i", self.X, self.X, self._by_row(self.values[0]))
        squares = np.append(coefficients, np.vecdot(self.values[1:], self.values[1:]))
        return np.sqrt(np.where(squares > 0, squares, 1))
