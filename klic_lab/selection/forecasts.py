"""Leave-one-out in time that grows with the rows, and not with their square.

Among many rows, leaving one out moves the estimate so little that a Taylor expansion finds the
refit to nine digits. The folds are ranked by how doubtful that is, and are really refitted down
to the rank at which refits stop differing from their forecasts.
"""

from collections.abc import Callable

import numpy as np

from .folds import Folds

_DOUBTFUL = 1e-6  # A fold with more doubt is refitted, whatever the others show.
_TOLERANCE = 1e-9
_PROBES = 12


def must_refit(
    folds: Folds,
    forecasts: np.ndarray,
    doubt: np.ndarray,
    refit: Callable[[Folds], np.ndarray],
    check_cost: Callable[[int], object],
) -> np.ndarray:
    """Which folds' forecasts will not do.

    Args:
        folds: All of them.
        forecasts: A log-likelihood for each of their entries.
        doubt: For each fold, about how far off its forecasts may be.
        refit: Gives the true values for some folds.
        check_cost: Refuses so many refits, if they would take too long.
    """
    doubt = np.nan_to_num(doubt, nan=np.inf)
    ranks, count = np.argsort(np.argsort(-doubt)), int(np.count_nonzero(doubt > _DOUBTFUL))
    while count < folds.count:
        check_cost(count)
        probes = (count <= ranks) & (ranks < count + _PROBES)
        true = refit(folds.among(probes))
        if np.allclose(forecasts[probes[folds.fold]], true, _TOLERANCE, _TOLERANCE):
            break
        count = 2 * count + _PROBES
    return ranks < count
