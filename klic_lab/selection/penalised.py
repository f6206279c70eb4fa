"""One lasso problem, linear or logistic: its standardised columns, its path and its losses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from klic_lab.errors import KlicError
from klic_lab.limits import Cost

from .least_squares_lasso import exact_path
from .logistic_lasso import logistic_path


@dataclass(frozen=True)
class Problem:
    """The rows of one lasso path.

    Attributes:
        X: Columns by rows, without the intercept.
        y: The response; in a logistic regression, the share of successes.
        weights: What each row counts for.
        trials: Each row's number of trials, or None for least squares.
        offset: The known part of the linear predictor.
        intercept: Whether there is a free intercept.
        standardize: Whether each coefficient's penalty is multiplied by its column's spread.
    """

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    trials: np.ndarray | None
    offset: np.ndarray
    intercept: bool
    standardize: bool

    def among(self, weights: np.ndarray) -> "Problem":
        """The same problem with other weights, less the rows that they leave out."""
        used = weights > 0
        trials = None if self.trials is None else self.trials[used]
        parts = (self.X[:, used], self.y[used], weights[used], trials, self.offset[used])
        return Problem(*parts, self.intercept, self.standardize)

    @cached_property
    def shares(self) -> np.ndarray:
        shares = self.weights / self.weights.sum()
        return shares if self.trials is None else shares * self.trials

    @cached_property
    def standard(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns as they are penalised, with the centres and scales that made them so."""
        shares = self.shares / self.shares.sum()
        centres = self.X @ shares * self.intercept
        columns = self.X - centres[:, None]
        scales = np.sqrt(np.einsum("ij,ij,j->i", columns, columns, shares))
        constant = scales <= 1e-13 * np.abs(centres)
        scales = np.where(constant, np.inf, scales if self.standardize else 1)
        columns /= scales[:, None]
        return columns, centres, scales

    @cached_property
    def gram(self) -> np.ndarray | None:
        """The standard columns' weighted products, for least squares on more rows than columns."""
        if self.trials is not None or len(self.X) >= len(self.y):
            return None
        columns = self.standard[0] * np.sqrt(self.shares)
        return columns @ columns.T

    @cached_property
    def level(self) -> float:
        """The intercept when every other coefficient is 0."""
        if not self.intercept:
            return 0.0
        if self.trials is None:
            return float(self.shares @ (self.y - self.offset))
        mean = self.shares @ self.y / self.shares.sum()
        if not 1e-14 < mean < 1 - 1e-14:
            raise KlicError(
                "separation",
                "The response is all failures or all successes, in the data or without one fold, "
                "so the intercept is infinite. For a very rare outcome use criterion='BIC'.",
            )
        from scipy.optimize import brentq

        def score(level: float) -> float:
            return self.shares @ (self.y - special.expit(level + self.offset))

        ends = special.logit(mean) - np.array([self.offset.max() + 1, self.offset.min() - 1])
        return brentq(score, *ends, xtol=1e-15)

    @cached_property
    def largest(self) -> float:
        """The least λ at which every coefficient is 0."""
        eta = self.level + self.offset
        residuals = self.y - (eta if self.trials is None else special.expit(eta))
        return float(np.abs(self.standard[0] @ (self.shares * residuals)).max())

    def path_cost(self, lambdas: int) -> Cost:
        """That of one `path`, with its losses."""
        (p, n), active = self.X.shape, min(self.X.shape)
        losses = Cost(numbers=lambdas * (n + 20 * p), held=3 * n * p + lambdas * (6 * p + 1024))
        if self.trials is None:
            return losses + Cost(5 * n * p, products=6 * n * p * active, calls=500 + 25 * active)
        steps = lambdas + active / 2
        return losses + steps * Cost(n * (30 + p), products=n * active**2, calls=40)

    def path(self, lambdas: np.ndarray) -> np.ndarray:
        """For descending λ, a row each: the intercept, then the slopes in the user's units."""
        columns, centres, scales = self.standard
        levels, slopes = np.full(len(lambdas), self.level), np.zeros((len(lambdas), len(columns)))
        if (some := lambdas < self.largest * (1 - 1e-12)).any():
            if self.trials is None:
                response = self.y - self.offset - self.level
                slopes[some] = exact_path(columns, response, self.shares, lambdas[some], self.gram)
            else:
                rows = self.y, self.shares, self.offset
                level = self.level if self.intercept else None
                levels[some], slopes[some] = logistic_path(columns, *rows, level, lambdas[some])
        slopes /= scales
        return np.column_stack([levels - slopes @ centres, slopes + 0.0])

    def losses(self, eta: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The squared error, or minus the logistic log-likelihood without its constant."""
        if self.trials is None:
            return (self.y[rows] - eta) ** 2
        return self.trials[rows] * (np.logaddexp(0, eta) - self.y[rows] * eta)

    def total_losses(self, path: np.ndarray) -> np.ndarray:
        """The weighted sum of the losses at each point of this problem's own path."""
        if self.gram is None:
            blocks = (slice(start, start + 512) for start in range(0, len(self.y), 512))
            totals = (self.losses(self.predictor(path, b), b) @ self.weights[b] for b in blocks)
            return sum(totals, np.zeros(len(path)))
        # Measured from the closest fit, so that nothing cancels.
        columns, _, scales = self.standard
        residuals = self.y - self.predictor(path[-1:], slice(None))[0]
        gaps = (path[-1, 1:] - path[:, 1:]) * np.nan_to_num(scales, posinf=0)
        added = np.vecdot(gaps, gaps @ self.gram + 2 * (columns @ (self.shares * residuals)))
        return self.weights @ residuals**2 + self.weights.sum() * added

    def predictor(self, path: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return path[:, :1] + path[:, 1:] @ self.X[:, rows] + self.offset[rows]
