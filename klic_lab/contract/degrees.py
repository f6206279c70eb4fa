"""The degrees of freedom of a robust variance: on how many units it really rests.

There are two counts, and the smaller is taken. The scores give one, which sees heavy tails but is
too hopeful just when an influential unit happens to have a small residual. The design gives the
other, which no residual can deceive.
"""

import numpy as np

from .dependence import Dependence
from .jackknife import Jackknife, Whitened
from .shares import Shares

_MOST_DF = 1000


def degrees_of_freedom(
    jackknife: Jackknife, scores: np.ndarray, gradients: np.ndarray, jointly: bool = True
) -> np.ndarray:
    """For the variance of each of some sets of q functions of the working coordinates.

    Args:
        jackknife: The fit's.
        scores: Coordinates by rows.
        gradients: Sets by q by coordinates. Each set is orthonormal under I⁻¹, or has q = 1.
        jointly: Whether to describe the whole q by q variance as if it were Wishart, or its trace.
    """
    dependence, directions = jackknife.dependence, np.tensordot(gradients, jackknife.root, 1)
    q, sums = directions.shape[1], dependence.sums(scores)
    from_scores = satterthwaite(dependence, sums, directions, jointly, jackknife.root)
    each = 1 if jointly else q
    from_design = _effective_units(jackknife, directions, np.fmin(from_scores, _MOST_DF + 1) / each)
    return np.minimum(from_scores, _whole(from_design * each, q if jointly else 1))


@np.errstate(all="ignore")
def satterthwaite(
    dependence: Dependence,
    sums: np.ndarray,
    directions: np.ndarray,
    jointly: bool = False,
    root: np.ndarray | None = None,
) -> np.ndarray:
    """The count from the units' sums of scores, by matching two moments of their squares.

    The directions are in the sums' own coordinates, or in those that ``root`` leads from.
    """
    units, q = dependence.units, directions.shape[1]
    root = np.eye(len(sums)) if root is None else root
    if jointly and q > 1:
        influences = directions @ root.T @ sums
        values, vectors = np.linalg.eigh((influences * dependence.counts) @ influences.mT)
        values = np.maximum(values, 1e-14 * values[:, -1:])
        directions = (vectors / np.sqrt(values)[:, None]).mT @ directions
    each, even = Dependence(dependence.counts), np.zeros(len(directions))
    shares = Shares(each, Whitened(sums, root), np.ones(sums.shape[1]), each.n)
    squares, _ = shares.squares_and_largest(directions, even, 2 / (_MOST_DF + 1) / q, largest=False)
    if jointly:
        return _whole(np.fmin((q + 1) / np.maximum(q * squares - 1 / units, 0), units - 1), q)
    return _whole(np.fmin(2 / np.maximum(squares - 1 / units, 0), q * (units - 1)), 1)


@np.errstate(all="ignore")
def _effective_units(jackknife: Jackknife, directions: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The count from the design, by the units' shares of the variance that the model claims.

    Shares hᵢ are worth 1/Σhᵢ² equal units. The jackknife errs on the large side where they are
    unequal, which earns one more. But the count is at most that of the units other than the
    heaviest, so that G equal units have G − 1. That is never below 1/Σhᵢ² − 1, which will do for
    a count that is more than ``most``.
    """
    Z, weights = jackknife.design, np.maximum(jackknife.weights, 0)
    own, others = np.split(directions, [len(Z.root)], axis=2)
    # The other parameters learn as much from one observation as from another.
    even = np.square(others).sum((1, 2))
    shares = Shares(jackknife.dependence, Z, weights, jackknife.dependence.n)
    squares, heaviest = shares.squares_and_largest(own, even, 1 / (most + 1))
    return np.fmin(1 / squares + 1, (1 - heaviest) ** 2 / np.maximum(squares - heaviest**2, 1e-12))


def _whole(df: np.ndarray, least: int) -> np.ndarray:
    # Equal shares give whole numbers and halves, which must not be at the mercy of rounding.
    return np.where(df > _MOST_DF + 0.5, np.inf, np.maximum(np.floor(df + 0.499), least))
