"""How often each unit is drawn in a bootstrap sample, at about one random byte for each unit.

Given their total, independent Poisson counts are the tally of that many draws with replacement.
So draw counts whose total falls a little short, and make up the rest one draw at a time. The law
is exactly that of `Dependence.resample`, which a seed of `bootstrap` is tied to.
"""

import numpy as np

from klic_lab.contract.dependence import Dependence

_MOST = 20  # a Poisson count of mean 1 reaches this with a chance below 10⁻¹⁸


def times_drawn(units: Dependence, reps: int, rng: np.random.Generator) -> np.ndarray:
    """Bootstrap frequencies as samples by places, for the dependence that ``of_sums`` gives."""
    n = len(units.counts)
    if not (units.counts == 1).all():
        return units.resample(reps, rng)
    counts = poisson_counts(max(0, 1 - 2.5 / n**0.5), reps * n, rng).reshape(reps, n)
    missing = n - counts.sum(1, dtype=np.uint32).astype(int)
    # The rare sample with too many starts again from none. Only its total has been looked at.
    counts[missing < 0], missing[missing < 0] = 0, n
    times, starts = counts.astype(float), np.repeat(n * np.arange(reps), missing)
    np.add.at(times.ravel(), starts + rng.integers(n, size=len(starts)), 1.0)
    return times


def poisson_counts(mean: float, size: int, rng: np.random.Generator) -> np.ndarray:
    """For a mean up to 1. Each count owns as many of a byte's 256 values as its chance covers.

    The two or three values left over call for a second draw, from what is left of the chances.
    """
    shares = 256 * np.exp(-mean) * np.cumprod([1, *mean / np.arange(1, _MOST)])
    owned = np.minimum(np.floor(shares), 255)
    *ends, last = np.cumsum(owned[owned > 0]).astype(np.uint8)
    drawn = rng.integers(2**64, size=size // 8 + 1, dtype=np.uint64).view(np.uint8)[:size]
    counts = np.zeros(size, np.uint8)
    for end in ends:
        counts += (drawn >= end).view(np.uint8)
    again, steps = np.flatnonzero(drawn >= last), np.cumsum(shares - owned)
    counts[again] = steps.searchsorted(rng.uniform(0, steps[-1], len(again)))
    return counts
