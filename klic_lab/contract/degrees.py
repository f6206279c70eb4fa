"""The degrees of freedom of a robust variance: on how many units it really rests.

There are two counts, and the smaller is taken. The scores give one, which sees heavy tails but is
too hopeful just when an influential unit happens to have a small residual. The design gives the
other, which no residual can deceive.
"""

import numpy as np

from .dependence import Dependence
from .jackknife import Jackknife, gram
from .work import batches

_MOST_DF = 1000
_MOST_NUMBERS = 10_000_000
_LIGHT = 1 / 500  # all the units with shares below this add less than it to the sum of squares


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
    dependence, directions = jackknife.dependence, gradients @ jackknife.root
    q = directions.shape[1]
    from_design = _effective_units(jackknife, directions) * (1 if jointly else q)
    sums = jackknife.root.T @ dependence.sums(scores)
    from_scores = satterthwaite(dependence, sums, directions, jointly)
    return np.minimum(from_scores, _whole(from_design, q if jointly else 1))


@np.errstate(all="ignore")
def satterthwaite(
    dependence: Dependence, sums: np.ndarray, directions: np.ndarray, jointly: bool = False
) -> np.ndarray:
    """The count from the units' sums of scores, by matching two moments of their squares."""
    units, q = dependence.units, directions.shape[1]
    if jointly and q > 1:
        influences = directions @ sums
        values, vectors = np.linalg.eigh((influences * dependence.counts) @ influences.mT)
        values = np.maximum(values, 1e-14 * values[:, -1:])
        directions = (vectors / np.sqrt(values)[:, None]).mT @ directions
    squares, _ = _shares(Dependence(dependence.counts), sums, directions, np.zeros(len(directions)))
    if jointly:
        return _whole(np.fmin((q + 1) / np.maximum(q * squares - 1 / units, 0), units - 1), q)
    return _whole(np.fmin(2 / np.maximum(squares - 1 / units, 0), q * (units - 1)), 1)


@np.errstate(all="ignore")
def _effective_units(jackknife: Jackknife, directions: np.ndarray) -> np.ndarray:
    """The count from the design, by the units' shares of the variance that the model claims.

    Shares hᵢ are worth 1/Σhᵢ² equal units. The jackknife errs on the large side where they are
    unequal, which earns one more. But the count is at most that of the units other than the
    heaviest, so that G equal units have G − 1.
    """
    Z = jackknife.regressors()
    Z *= np.sqrt(np.maximum(jackknife.weights, 0))
    # The other parameters learn as much from one observation as from another.
    others = np.square(directions[..., len(Z) :]).sum((1, 2))
    squares, heaviest = _shares(jackknife.dependence, Z, directions[..., : len(Z)], others)
    return np.fmin(1 / squares + 1, (1 - heaviest) ** 2 / np.maximum(squares - heaviest**2, 1e-12))


def _shares(
    dependence: Dependence, columns: np.ndarray, directions: np.ndarray, even: np.ndarray
) -> np.ndarray:
    """For each set of directions, the sum of the units' squared shares, and the largest share.

    A row contributes the squares of its column's components along them, and its part of ``even``.
    """
    (sets, q, k), n, frequencies = directions.shape, dependence.n, dependence.frequencies
    flat = directions.reshape(sets * q, k)
    totals = np.vecdot(flat @ gram(columns, frequencies), flat).reshape(sets, q).sum(1) + even
    if sets * len(frequencies) > _MOST_NUMBERS:
        # For very many sets, such as predictions, leave out the units that are too light to count.
        squares = np.einsum("in,in->n", columns, columns)
        sizes = dependence.sums(k * squares / max(squares @ frequencies, 1e-300) + 1 / n)
        rows = np.flatnonzero((sizes >= min(_LIGHT, sizes.max()))[dependence.groups])
        dependence, columns = dependence.among(rows, frequencies[rows]), columns[:, rows]
    result = np.zeros((2, sets))
    # Few enough sets at a time to stay in the cache, but not so few that the product is slow.
    for ends in batches(sets, min(8 * columns.shape[1], 2**14)):
        some = slice(*ends)
        along = np.square(np.tensordot(directions[some], columns, 1))
        by_row = along[:, 0] if q == 1 else along.sum(1)
        by_row += even[some, None] / n
        parts = dependence.sums(by_row)
        result[:, some] = np.square(parts) @ dependence.counts, parts.max(1, initial=0)
    return result / [totals**2, totals]


def _whole(df: np.ndarray, least: int) -> np.ndarray:
    # Equal shares give whole numbers and halves, which must not be at the mercy of rounding.
    return np.where(df > _MOST_DF + 0.5, np.inf, np.maximum(np.floor(df + 0.499), least))
