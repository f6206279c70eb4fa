"""The p-values of a model confidence set, for models whose loss differences all vary."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from klic_lab.contract.dependence import Dependence
from klic_lab.progress import Progress

from .resampling import times_drawn

_BLOCK = 2**16  # resampled rows drawn at once, to stay in cache
_TIE = 1 - 1e-9  # a resample that equals the statistic counts against rejection


@dataclass(frozen=True)
class MeanLosses:
    """Mean losses, and each unit's share of their errors.

    Attributes:
        means: One for each model.
        shares: Models by units. Each model's shares have a total of 0.
        units: How those units depend on one another, and how often each occurs.
        floors: Models by models, the least that a mean difference's standard error can be.
    """

    means: np.ndarray
    shares: np.ndarray
    units: Dependence
    floors: np.ndarray

    def among(self, models: np.ndarray) -> "MeanLosses":
        floors = self.floors[np.ix_(models, models)]
        return MeanLosses(self.means[models], self.shares[models], self.units, floors)

    @property
    def jitter(self) -> float:
        """Faint noise in each resampled mean, so that a pair with only a floor has a null law."""
        return 1e-6 * float(self.floors.max())

    def pairwise_errors(self) -> np.ndarray:
        errors = np.zeros((len(self.means), len(self.means)))
        for i in range(1, len(errors)):
            errors[i, :i] = self.units.standard_errors(self.shares[:i] - self.shares[i])
        return errors + errors.T

    def resampled_errors(self, reps: int, rng: np.random.Generator) -> np.ndarray:
        """Resampled minus observed mean losses: models by resamples."""
        errors = np.empty((len(self.means), reps))
        # A few resamples at once share one reading of the losses, if memory allows.
        places = self.shares.shape[1]
        rows = max(1, _BLOCK // places, min(16, 64 * _BLOCK // places))
        with Progress("Resampling the losses", reps) as progress:
            for start in range(0, reps, rows):
                times = times_drawn(self.units, min(rows, reps - start), rng)
                errors[:, start : start + rows] = (times @ self.shares.T).T
                progress.done += len(times)
        if (df := self.units.df) < np.inf:
            # The statistics divide by standard errors that are themselves this uncertain.
            errors *= np.sqrt((df + 1) / rng.chisquare(df, reps))
        return errors + rng.normal(0, self.jitter, errors.shape) if self.jitter else errors


def by_range(losses: MeanLosses, errors: np.ndarray, resampled: np.ndarray) -> np.ndarray:
    """Drop in turn the model with the largest t statistic against any other."""
    means, t = losses.means, _t_statistics(losses, errors)
    order, statistics = [], []
    left = np.arange(len(means))
    while len(left):
        worst = t[np.ix_(left, left)].max(axis=1)
        order.append(left[worst.argmax()])
        statistics.append(worst.max())
        left = np.delete(left, worst.argmax())
    # The order owes nothing to the resamples. So build the sets up from the last survivor,
    # and each pair of models is visited once.
    resampled, errors = resampled[order], errors[np.ix_(order, order)]
    errors = np.hypot(errors, losses.jitter * np.sqrt(2))
    steps = np.ones(len(means))
    ranges = np.zeros(resampled.shape[1])
    for i in reversed(range(len(means) - 1)):
        gaps = resampled[i + 1 :] - resampled[i]
        gaps *= 1 / errors[i, i + 1 :, None]
        np.maximum(ranges, np.abs(gaps, out=gaps).max(axis=0), out=ranges)
        steps[i] = np.mean(ranges >= _TIE * statistics[i])
    return np.maximum.accumulate(steps)[np.argsort(order)]


def by_max(losses: MeanLosses, resampled: np.ndarray) -> np.ndarray:
    """Drop in turn the model with the largest t statistic against the average of those left."""
    pvalues = np.ones(len(losses.means))
    left = np.arange(len(pvalues))
    largest = 0.0
    while len(left) > 1:
        errors = losses.units.standard_errors(_centred(losses.shares[left]))
        errors = np.hypot(errors, losses.jitter * np.sqrt(1 - 1 / len(left)))
        # A model that is the average of the others has an error of pure rounding.
        errors = np.maximum(errors, 1e-9 * errors.max())
        # The floors are distances, so they also give each model's distance from the average.
        squares = (losses.floors[np.ix_(left, left)] ** 2).mean(1)
        floors = np.sqrt(np.maximum(squares - squares.mean() / 2, 0))
        t = _centred(losses.means[left]) / np.maximum(errors, floors)
        maxima = (_centred(resampled[left]) / errors[:, None]).max(axis=0)
        largest = max(largest, float(np.mean(maxima >= _TIE * t.max())))
        pvalues[left[t.argmax()]] = largest
        left = np.delete(left, t.argmax())
    return pvalues


def by_bonferroni(losses: MeanLosses, errors: np.ndarray, joint: bool) -> np.ndarray:
    """Test each model against every rival by the normal or t law, sharing out the level."""
    worst = _t_statistics(losses, errors).max(axis=1)
    tests = (len(worst) - 1) * (len(worst) if joint else 1)
    tails = stdtr(losses.units.df, -worst / np.sqrt(1 + 1 / losses.units.df))
    return np.where(worst > 0, np.minimum(1, tests * tails), 1.0)


def _t_statistics(losses: MeanLosses, errors: np.ndarray) -> np.ndarray:
    means, errors = losses.means, np.maximum(errors, losses.floors)
    return (means[:, None] - means) / (errors + np.eye(len(means)))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0)
