"""The degrees of freedom of a robust variance: on how many units it really rests.

There are two counts, and the smaller is taken. The scores give one, which sees heavy tails but is
too hopeful just when an influential unit happens to have a small residual. The design gives the
other, which no residual can deceive.
"""

import numpy as np

from klic_lab.limits import batches

from .dependence import Dependence
from .jackknife import Jackknife, Whitened, gram, spans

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
    sums = dependence.sums(scores)
    from_scores = satterthwaite(dependence, sums, directions, jointly, jackknife.root)
    return np.minimum(from_scores, _whole(from_design, q if jointly else 1))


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
    squares, _ = _shares(each, Whitened(sums, root), np.ones(sums.shape[1]), directions, even)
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
    Z, weights = jackknife.design, np.maximum(jackknife.weights, 0)
    own, others = np.split(directions, [len(Z.root)], axis=2)
    # The other parameters learn as much from one observation as from another.
    even = np.square(others).sum((1, 2))
    squares, heaviest = _shares(jackknife.dependence, Z, weights, own, even)
    return np.fmin(1 / squares + 1, (1 - heaviest) ** 2 / np.maximum(squares - heaviest**2, 1e-12))


def _shares(
    dependence: Dependence,
    columns: Whitened,
    weights: np.ndarray,
    directions: np.ndarray,
    even: np.ndarray,
) -> np.ndarray:
    """For each set of directions, the sum of the units' squared shares, and the largest share.

    A row contributes its weight times the squares of its column's components along them, and its
    part of ``even``.
    """
    (sets, q, k), n, frequencies = directions.shape, dependence.n, dependence.frequencies
    flat, values = directions.reshape(sets * q, k) @ columns.root.T, columns.values
    result, known = np.zeros((3, sets)), None
    if sets * len(frequencies) > _MOST_NUMBERS:
        # For very many sets, such as predictions, leave out the units that are too light to count.
        known = np.vecdot(flat @ gram(values, weights * frequencies), flat)
        known = known.reshape(sets, q).sum(1) + even
        lengths = [np.square(columns.at(rows)).sum(0) for rows in spans(len(weights), k)]
        squares = weights * np.concatenate(lengths)
        sizes = dependence.sums(k * squares / max(squares @ frequencies, 1e-300) + 1 / n)
        rows = np.flatnonzero((sizes >= min(_LIGHT, sizes.max()))[dependence.groups])
        dependence = dependence.among(rows, frequencies[rows])
        values, weights = values[:, rows], weights[rows]
    # Few enough sets at a time to stay in the cache, but not so few that the product is slow.
    for first, stop in batches(sets, min(8 * len(weights), 2**14)):
        along = flat[first * q : stop * q] @ values
        np.square(along, out=along)
        by_row = along if q == 1 else along.reshape(-1, q, len(weights)).sum(1)
        by_row *= weights
        by_row += even[first:stop, None] / n
        parts = dependence.sums(by_row)
        result[:2, first:stop] = parts @ dependence.counts, parts.max(1, initial=0)
        result[2, first:stop] = np.square(parts, out=parts) @ dependence.counts
    totals = result[0] if known is None else known
    return np.array([result[2] / totals**2, result[1] / totals])


def _whole(df: np.ndarray, least: int) -> np.ndarray:
    # Equal shares give whole numbers and halves, which must not be at the mercy of rounding.
    return np.where(df > _MOST_DF + 0.5, np.inf, np.maximum(np.floor(df + 0.499), least))
