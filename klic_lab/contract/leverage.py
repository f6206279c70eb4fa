"""The parameters that TIC's penalty cannot see, because the fit has used up their residuals.

If a unit has the share L of the information on some coefficients, their fitted scores there keep
only 1 − L of their variance. So the trace charges the share Σ L(1 − L) for them, which is 0 for a
category of one row or one cluster. Below a half, a useless coefficient gains more than it pays.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from klic_lab.errors import KlicError
from klic_lab.theory.criteria import tic

from .dependence import Dependence
from .fitted import Fitted
from .information import inverse_root
from .jackknife import Whitened, gram

_ENOUGH = 0.6  # the share at which a coefficient counts as seen
MOST_UNSEEN = 0.45
"""What TIC may miss and still rank a model. A category of two counts at most 1/6."""
WHOLE_PARAMETER = 0.999
"""A category of one counts 1, but for rounding."""


def unseen_parameters(
    X: np.ndarray, dependence: Dependence, has_scale: bool, mean_square: np.ndarray | None = None
) -> Any:
    """How many coefficients the penalty misses, counting in part those that it sees faintly.

    Args:
        X: A well-conditioned design, as columns by rows; or a stack, if rows are independent.
        dependence: How the rows depend on one another.
        has_scale: Whether a variance is fitted too. It shrinks with the residuals, which gives
            their average shrinkage back.
        mean_square: The mean of the rows' outer products, unweighted, if the caller has it.
    """
    (p, rows), weights = X.shape[-2:], dependence.frequencies
    if not p:
        return 0.0
    known = mean_square is not None and (weights == 1).all()
    root = inverse_root(rows * mean_square if known else gram(X, weights))
    leverages = Whitened(X, root).squared_lengths()
    return sum(_unseen(X, root, leverages, way, has_scale) for way in dependence.ways)


def _unseen(
    X: np.ndarray, root: np.ndarray, leverages: np.ndarray, dependence: Dependence, has_scale: bool
) -> Any:
    p, weights, units = X.shape[-2], dependence.frequencies, dependence.units
    if dependence.sums(leverages).max() < 1 - _ENOUGH:
        return 0.0
    Q = root.mT @ X * np.sqrt(weights)
    shares = np.linalg.eigvalsh(np.eye(p) - _times_leverage(Q, leverages, dependence) @ Q.mT)
    shares *= units / max(units - 1, 1)
    if has_scale:
        shares *= (dependence.n - 1) / max(dependence.n - p, 1)
    return np.maximum(1 - shares / _ENOUGH, 0).sum(-1)


def _times_leverage(Q: np.ndarray, leverages: np.ndarray, dependence: Dependence) -> np.ndarray:
    """Each row's column of the orthonormal design, multiplied by its unit's L."""
    if dependence.independent:
        return Q * leverages[..., None, :]
    product, order = np.empty_like(Q), np.argsort(dependence.groups)
    for rows in np.split(order, np.flatnonzero(np.diff(dependence.groups[order])) + 1):
        product[:, rows] = np.linalg.multi_dot([Q[:, rows], Q[:, rows].T, Q[:, rows]])
    return product


def check_seen(fit: Any, most: float = MOST_UNSEEN) -> None:
    """Refuse TIC if its penalty misses more than so many parameters."""
    if fit.unseen > most:
        raise KlicError(
            "too_few_rows",
            f"TIC's penalty misses about {max(round(fit.unseen), 1)} of the {fit.k} parameters, "
            f"each resting on one {fit.dependence.unit} or very few, whose residuals the fit has "
            "used up. It would favour this model even if they were useless. Merge small "
            "categories, or use fewer terms.",
        )


def sees_alike(unseen: np.ndarray) -> np.ndarray:
    """Which of some models TIC can rank: those that hide no more than the one that hides least.

    What they all hide, such as an effect for each cluster, drops out of their differences.
    The models are on the last axis.
    """
    return unseen <= unseen.min(-1, keepdims=True) + MOST_UNSEEN


def tic_to_compare(fits: Sequence[Fitted]) -> np.ndarray:
    """TIC up to a common constant; nan for a fit with no Hessian, or that `sees_alike` rejects."""
    values, unseen = np.full(len(fits), np.nan), np.full(len(fits), np.inf)
    for j, fit in enumerate(fits):
        with suppress(KlicError):
            values[j], unseen[j] = tic(fit.loglik, fit.penalty), fit.unseen
    return np.where(sees_alike(unseen), values, np.nan)
