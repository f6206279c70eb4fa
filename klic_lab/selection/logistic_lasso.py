"""Minimise the mean logistic loss plus λ Σ|b|, by Newton steps on the nonzero coefficients.

While the signs stay fixed the objective is smooth. Coordinate descent would crawl as the fit nears
separation, where few rows carry any weight; Newton's method does not notice.
"""

import numpy as np
from scipy import linalg, special

from klic_lab.errors import KlicError
from klic_lab.threads import one_thread


@one_thread()
def logistic_path(
    columns: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray,
    offset: np.ndarray,
    level: float | None,
    lambdas: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The intercepts and the slopes, with a row for each descending λ.

    Args:
        columns: The design without an intercept, as columns by rows.
        y: Each row's share of successes.
        shares: What each row's loss counts for.
        offset: The known part of the linear predictor.
        level: The intercept where every slope is 0, or None to have no intercept.
        lambdas: The penalties.
    """
    X = np.vstack([np.full(len(y), float(level is not None)), columns])
    points = np.zeros((len(lambdas), len(X)))
    start = np.r_[level or 0.0, points[0, 1:]]
    for j, lam in enumerate(lambdas):
        if j >= 2:  # the path is nearly straight in log λ
            ratio = np.log(lam / lambdas[j - 1]) / np.log(lambdas[j - 1] / lambdas[j - 2])
            ahead = start + min(ratio, 1) * (start - points[j - 2])
            start = np.where(ahead * start > 0, ahead, start)
        start = points[j] = _minimum(X, y, shares, offset, lam, start)
    return points[:, 0], points[:, 1:]


def _minimum(
    X: np.ndarray, y: np.ndarray, shares: np.ndarray, offset: np.ndarray, lam: float, b: np.ndarray
) -> np.ndarray:
    penalties = np.r_[0, np.full(len(X) - 1, lam)]

    def objective(b: np.ndarray) -> tuple[np.ndarray, float]:
        eta = b @ X + offset
        losses = np.log1p(np.exp(-np.abs(eta))) + ((eta > 0) - y) * eta
        return eta, shares @ losses + penalties @ np.abs(b)

    (eta, value), settled = objective(b), False
    for _ in range(200 + 10 * len(X)):
        fitted = special.expit(eta)
        score = X @ (shares * (y - fitted))
        entering = (b == 0) & (penalties > 0) & (np.abs(score) > penalties * (1 + 1e-7))
        if settled and not entering.any():
            return b
        slope = score - penalties * np.sign(np.where(b == 0, score, b))
        variances = shares * np.maximum(fitted * (1 - fitted), 1e-14)
        step = _newton_step(X, variances, slope, (b != 0) | (penalties == 0), entering)
        # The step ends where it would take a slope through 0, and that one leaves.
        crossing = (b * step < 0) & (penalties > 0)
        reach = np.divide(-b, step, out=np.full(len(b), np.inf), where=crossing)
        length = min(1, reach.min())
        while True:
            moved = np.where(reach <= length, 0, b + length * step)
            if (trial := objective(moved))[1] <= value * (1 + 1e-13):
                break
            length /= 2
        settled = length < reach.min() and step @ slope < 1e-9 * value
        b, (eta, value) = moved, trial
    raise KlicError(
        "no_convergence", f"The lasso does not converge at λ = {lam:.3g}. Give larger lambdas=."
    )


def _newton_step(
    X: np.ndarray, variances: np.ndarray, slope: np.ndarray, free: np.ndarray, entering: np.ndarray
) -> np.ndarray:
    """In the free coefficients, and in those entering that it moves the way their slopes point."""
    active = np.flatnonzero(free | entering)
    weighted = X[active] * np.sqrt(variances)
    hessian = weighted @ weighted.T
    # Along copied columns the objective is linear, so a long step runs on until one of them leaves.
    hessian.flat[:: len(active) + 1] = hessian.diagonal() * (1 + 1e-11) + 1e-300
    while True:
        factor = linalg.cho_factor(hessian.T, check_finite=False)
        moves = linalg.cho_solve(factor, slope[active], check_finite=False)
        kept = free[active] | (moves * slope[active] > 0)
        if kept.all():
            return np.bincount(active, moves, len(X))
        active, hessian = active[kept], hessian[np.ix_(kept, kept)]
