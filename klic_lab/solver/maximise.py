"""The one solver: the highest peak of a weighted mean log-likelihood, for a batch of samples."""

from functools import lru_cache

import numpy as np

from .climb import climb, climb_along_ridge
from .estimates import Estimates, quietly
from .guesses import first_guess
from .kink_scan import best_corners, corners_of, quantile_level, quantile_peaks
from .likelihood import Likelihood
from .model import Model
from .newton import Outcome, Peaks
from .outliers import levels_off, through_extreme_rows
from .rows import Rows
from .starts import has_log_of_sum, has_one_peak, searched_points, starting_points

MANY_ROWS = 20_000  # rows, above which a climb on a sixteenth of them comes first
_FEW = 1000  # counts, of which a tally costs more than the one pass that it would shorten


@quietly
def estimate(
    model: Model, rows: Rows, start: np.ndarray | None = None, nearest: bool = False
) -> Estimates:
    """The estimates for each sample. Nothing is raised: see ``Estimates.status``.

    Args:
        model: What to fit.
        rows: The samples.
        start: A point near the answers (an earlier ``Estimates.theta`` for the same design), or
            one for each sample. A sample that does not converge from it starts afresh.
        nearest: Whether to keep the peak that ``start`` leads to, though an outlier has a higher.
    """
    tally = model.family.discrete and (model.kernel.needs_rows or rows.samples * rows.n > _FEW)
    likelihood = Likelihood(model, rows.tallied() if tally else rows)
    peaks = _solve(likelihood, start)
    if levels_off(model) and not nearest:
        through_extreme_rows(likelihood, peaks)
    return Estimates(model, rows, likelihood, peaks)


def _solve(likelihood: Likelihood, start: np.ndarray | None) -> Peaks:
    model, rows = likelihood.model, likelihood.rows
    everyone = np.arange(rows.samples)
    if likelihood.k == 0:
        return _at(np.zeros((rows.samples, 0)))
    if model.kinks and guess_is_exact(model):
        return _at(first_guess(likelihood)[:, 0])
    if model.kinks and (level := quantile_level(model)):
        return quantile_peaks(likelihood, level)
    if start is not None:
        peaks = climb(likelihood, np.broadcast_to(start, (rows.samples, likelihood.k)), everyone)
        again = np.flatnonzero(peaks.outcome)
        if again.size:
            peaks.put(again, _highest(likelihood, _starts(likelihood)[again], again))
        return peaks
    starts = _starts(likelihood)
    if model.kinks and len(corners_of(model)) == 1 and not has_log_of_sum(model):
        starts = starts[:, :1]  # the scan of the corners finds the other peaks
    peaks = _highest(likelihood, starts, everyone)
    if peaks.outcome.item(0) or len(everyone) > 1:
        _try_again(likelihood, peaks)
    if not model.kinks or has_one_peak(model):
        return peaks
    if corners_of(model):
        return best_corners(likelihood, peaks, starts[:, 0])
    return climb_along_ridge(likelihood, peaks)


def _try_again(likelihood: Likelihood, peaks: Peaks) -> None:
    """Where a guess led nowhere, as one far outlier can make it, go another way."""
    model = likelihood.model
    # Only counts and censored rows can be separated; other coefficients that run off are astray.
    astray = model.link and has_one_peak(model) and not (model.family.discrete or model.censored)
    failed = np.flatnonzero(peaks.outcome > 0 if astray else peaks.outcome == Outcome.FAILED)
    if not failed.size:
        return
    if model.family.regular or model.kinks:
        nothing = np.full((likelihood.rows.samples, 1, likelihood.k), np.nan)
        second = _highest(likelihood, searched_points(likelihood, nothing)[failed], failed)
    else:
        second = _with_a_barrier(Likelihood(model.with_barrier, likelihood.rows), failed)
    improved = (second.outcome < Outcome.UNBOUNDED) & (second.merit > peaks.merit[failed])
    improved |= (peaks.value[failed] == -np.inf) & (second.outcome == Outcome.FAILED)
    peaks.put(failed[improved], second.among(improved))


def _with_a_barrier(likelihood: Likelihood, which: np.ndarray) -> Peaks:
    """A peak where the support just holds the data, approached as a barrier is weakened."""
    likelihood.constants.smoothing[:] = 0.1
    peaks = _highest(likelihood, starting_points(likelihood)[which], which)
    for _ in range(11):
        likelihood.constants.smoothing /= 10
        peaks = climb(likelihood, peaks.theta, which)
    return peaks


@lru_cache(maxsize=256)
def guess_is_exact(model: Model) -> bool:
    """A family with a kink guesses exactly, unless it was changed in more than its spread."""
    family = model.family
    values = family.root_values
    plain = all(value.is_Symbol or value.is_number for value in values.values())
    located = values.get(family.root.traits.location or "") in family.symbols
    alone = not (model.link or model.censored or family.regressors)
    return bool(family.root.traits.start and plain and located and alone)


def _at(theta: np.ndarray) -> Peaks:
    return Peaks(theta, np.zeros(len(theta)), np.full(len(theta), Outcome.CONVERGED), 0 * theta)


def _starts(likelihood: Likelihood) -> np.ndarray:
    """For many rows, every peak of a sixteenth of them that might be the highest of them all."""
    model, rows = likelihood.model, likelihood.rows
    if rows.n <= MANY_ROWS or not model.kernel.needs_rows or not model.family.regular:
        return starting_points(likelihood)
    rough = Likelihood(model, rows.thinned(rows.n // 16))
    peaks, merit = _every_peak(rough, _starts(rough), np.arange(rows.samples))
    order = np.argsort(-merit, axis=1, kind="stable")
    merit, places = (
        np.take_along_axis(merit, order, 1),
        order + merit.shape[1] * np.c_[: len(order)],
    )
    rivals = (merit > merit[:, :1] - 50 / rough.rows.n**0.5) & (peaks.outcome[places] == 0)
    rivals[:, 1:] &= np.diff(merit) < -1e-9
    starts = np.where(rivals[..., None], peaks.theta[places], np.nan)
    # What the few rows could not settle, the many must.
    return (
        starts
        if rivals[:, 0].all()
        else np.concatenate([starting_points(likelihood), starts], axis=1)
    )


def _every_peak(
    likelihood: Likelihood, starts: np.ndarray, which: np.ndarray
) -> tuple[Peaks, np.ndarray]:
    """The end of each climb, in a flat list, and their merits as samples by starts."""
    samples, count, k = starts.shape
    starts = starts.reshape(-1, k)
    given = ~np.isnan(starts).any(1)
    tried = np.flatnonzero(given | (np.arange(len(starts)) % count == 0))
    found = peaks = climb(likelihood, starts[tried], which[tried // count])
    if len(tried) < len(starts):
        peaks = _at(starts.copy())._replace(outcome=np.full(len(starts), Outcome.FAILED))
        peaks.put(tried, found)
    return peaks, np.where(given, peaks.merit, -np.inf).reshape(samples, count)


def _highest(likelihood: Likelihood, starts: np.ndarray, which: np.ndarray) -> Peaks:
    samples, count, _ = starts.shape
    if count == 1:
        return climb(likelihood, starts[:, 0], which)
    peaks, merit = _every_peak(likelihood, starts, which)
    best = merit.argmax(1) + count * np.arange(samples)
    return peaks.among(best)
