"""Cross-validation by refits, or by one Newton step for a fit that cannot be repeated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import Seed
from klic_lab.contract.fitted import Forecaster, Refitter
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError
from klic_lab.limits import Cost, batches
from klic_lab.progress import Progress
from klic_lab.report import Report, Reported
from klic_lab.routes.foreign.statsmodels import as_fit

from .candidates import Validated, check_fit, one_step_notes
from .folds import Folds, make_folds
from .forecasts import must_refit

_QUICK = 3  # seconds, as a `Cost` counts them
_FEWEST = 20  # refits, that making and checking forecasts comes to
_WHY = {
    "separation": "the other rows are separated",
    "not_unique": "the other rows cannot determine every parameter, as when a category is gone",
    "unbounded": "the likelihood of the other rows is unbounded",
    "support": "the link takes a parameter to the edge of its range",
    "no_convergence": "the solver finds no maximum",
}


class HeldOut(np.ndarray):
    """An array that remembers its `CrossValidation`, so that a confidence set can ask the fit."""

    source: Any

    def __array_finalize__(self, parent: Any) -> None:
        self.source = getattr(parent, "source", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else super().__array_wrap__(array, context, False)

    @property
    def is_whole(self) -> bool:
        """Whether it still has its source, and a number for each of that one's rows."""
        return self.source is not None and self.shape == self.source.fit.logliks.shape

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Reported):
    """How well a model predicts rows that it was not fitted to. See `cross_validate`.

    Attributes:
        fit: The fit to all the rows.
        folds: What was left out.
        values: The held-out log-likelihood of each entry of ``folds``; nan if there is no estimate.
        status: The status of each fold's refit.
        found: Which folds have an estimate.
    """

    fit: Validated
    folds: Folds
    values: np.ndarray
    status: np.ndarray
    found: np.ndarray

    @property
    def loglik(self) -> float:
        """The total held-out log-likelihood. If a fold has no estimate, a `KlicError` names it."""
        self.check(self.fit.name)
        return float(self.values @ self.folds.copies)

    def check(self, name: str) -> None:
        """Raise, for the model of this name, if some fold has no estimate."""
        if not self.found.all():
            cause = self.failed.iloc[0]
            rows = self._rows_named(self.status[self.folds.fold] == cause)
            raise KlicError(
                cause,
                f"{name} has no estimate for the fold that leaves out {rows}: "
                f"{_WHY.get(cause, cause)}. Use a smaller model, or a criterion without refits.",
            )

    @property
    def logliks(self) -> np.ndarray:
        """The held-out log-likelihood of one observation from each row, averaged over copies."""
        frequencies = self.fit.dependence.frequencies
        shares = self.folds.copies / frequencies[self.folds.row]
        means = np.bincount(self.folds.row, self.values * shares, len(frequencies))
        logliks = np.where(frequencies > 0, means, self.fit.logliks).view(HeldOut)
        logliks.source = self
        return logliks

    @property
    def losses(self) -> np.ndarray:
        """Minus ``logliks``. `confidence_set` takes a list or dict of these."""
        return -self.logliks

    @property
    def criterion(self) -> float:
        """−2 times ``loglik``, on the scale of AIC and TIC."""
        return -2 * self.loglik

    @property
    def optimism(self) -> float:
        """How far the fit's own log-likelihood exceeds ``loglik``: compare k and tr(I⁻¹J)."""
        return self.fit.loglik - self.loglik

    @cached_property
    def failed(self) -> pd.Series:
        """The cause, for each row whose fold has no estimate."""
        status, labels = self.status[self.folds.fold], self.fit.observations.labels
        lost = ~self.found[self.folds.fold]
        rows = self.folds.row[lost]
        return pd.Series(status[lost], rows if labels is None else labels[rows], object)

    def _rows_named(self, entries: np.ndarray) -> str:
        seen = self.fit.observations
        return seen.rows_named(np.bincount(self.folds.row, entries, len(seen.y)) > 0)

    def _report(self) -> Report:
        title = f"{self.folds.kind.capitalize()} cross-validation of {self.fit.name}"
        try:
            totals = np.array([self.fit.loglik, self.loglik])
        except KlicError as error:
            return Report(title, None, [str(error)])
        columns = {"loglik": totals, "−2 loglik": -2 * totals}
        columns["per observation"] = totals / self.fit.n
        notes = [f"The optimism is {self.optimism:.4g}, for k = {self.fit.k:g}."]
        notes += one_step_notes(self.fit)
        if (impossible := self.values == -np.inf).any():
            notes.append(f"The fit to the others rules out {self._rows_named(impossible)}.")
        return Report(title, pd.DataFrame(columns, ["in sample", "held out"]), notes)


def cross_validate(fit: Validated, folds: Any = None, seed: Seed = 0) -> CrossValidation:
    """Refit without each fold in turn, and score the fold by its log-likelihood.

    A row of weight w counts as w observations, left out one at a time. Clusters, and the blocks
    of a series, are left out whole. Two-way clusters are refused.

    Args:
        fit: The fit to all the rows.
        folds: A number of random folds of near-equal size, or a label for each row. By default
            each observation, cluster or block is a fold.
        seed: The seed of the random folds. Fits to the same data get the same folds from it.

    Returns:
        A `CrossValidation`, with the held-out ``loglik``, each row's share in ``logliks``, the
        ``criterion`` and the ``optimism``.

    Raises:
        KlicError: With cause ``too_large`` if the refits would take too long.
    """
    check_fit(fit := as_fit(fit), "cross_validate", Validated)
    parts = _folds_for([fit], folds, seed)
    refitter = fit.refitter(parts.count)
    if forecaster := refitter.forecaster:
        with _accepted([(parts.count, refitter)], fit.observations, forecast=True):
            return _by_forecasts(fit, parts, forecaster)
    return validate([fit], parts, seed)[0]


def _by_forecasts(fit: Validated, parts: Folds, forecaster: Forecaster) -> CrossValidation:
    values, doubt = forecaster(parts.fold, parts.row, parts.removed)
    refitted = must_refit(
        parts,
        values,
        doubt,
        refit=lambda some: validate([fit], some, 0)[0].values,
        check_cost=lambda count: _accepted([(count, fit.refitter(1))], fit.observations),
    )
    status, found = np.full(parts.count, "converged", object), np.ones(parts.count, bool)
    if refitted.any():
        true = validate([fit], parts.among(refitted), 0)[0]
        values[refitted[parts.fold]] = true.values
        status[refitted], found[refitted] = true.status, true.found
    return CrossValidation(fit, parts, values, status, found)


def check_leave_one_out(fits: Sequence[Validated]) -> None:
    """Refuse, before any is begun, leave-one-out for fits that together would take too long."""
    counts = [_folds_for([fit], None, 0).count for fit in fits]
    refits = [(count, fit.refitter(count)) for count, fit in zip(counts, fits, strict=True)]
    _accepted(refits, fits[0].observations, forecast=True)


def is_quick_to_leave_out(fits: Sequence[Validated], few: int) -> bool:
    """Whether leave-one-out for them all needs only so few refits, or only a few seconds."""
    count = _folds_for(fits, None, 0).count
    return count <= few or count * sum(f.refitter(1).cost().seconds for f in fits) < _QUICK


def _folds_for(fits: Sequence[Validated], folds: Any, seed: Seed) -> Folds:
    columns = [column for fit in fits for column in fit.refitter(1).columns]
    return make_folds(fits[0].observations, folds, seed, columns)


def _accepted(
    refits: list[tuple[int, Refitter]],
    seen: Observations,
    steps: int | None = None,
    forecast: bool = False,
) -> Progress:
    cost = Cost()
    for count, refitter in refits:
        forecaster = refitter.forecaster if forecast else None
        cost += (_FEWEST if forecaster else count) * refitter.cost()
        cost += forecaster.cost() if forecaster else Cost()
    job = f"Refitting {len(seen.y):,} rows {sum(count for count, _ in refits):,} times"
    return cost.accept(job, "Use fewer folds, as in cross_validate(fit, folds=10).", steps)


def validate(
    fits: Sequence[Validated],
    folds: Any,
    seed: Seed,
    watch: Callable[[np.ndarray, np.ndarray, list[np.ndarray]], None] | None = None,
) -> list[CrossValidation]:
    """Cross-validate fits to the same data on the same folds.

    ``watch`` sees each batch of folds: how many folds each stands for, their training weights,
    and every fit's log-likelihoods as folds by rows.
    """
    seen, parts = fits[0].observations, _folds_for(fits, folds, seed)
    refitters = [fit.refitter(parts.count) for fit in fits]
    progress = _accepted([(parts.count, refitter) for refitter in refitters], seen, parts.count)
    values = np.empty((len(fits), len(parts.row)))
    status = np.empty((len(fits), parts.count), object)
    found = np.empty(status.shape, bool)
    size = max(each.size for each in refitters) * max(1, len(fits) / 8)
    with progress:
        for first, stop in progress.batches(batches(parts.count, size)):
            weights = parts.training(seen.frequencies, first, stop)
            some = parts.entries(first, stop)
            pairs, logliks = (parts.fold[some] - first, parts.row[some]), []
            for j, refitter in enumerate(refitters):
                refits = refitter(weights)
                logliks += [refitter.logliks(refits)] if watch else []
                held_out = logliks[j][pairs] if watch else refitter.logliks_at(refits, *pairs)
                values[j, some] = held_out
                status[j, first:stop], found[j, first:stop] = refits.status, refits.found
            if watch:
                watch(parts.times[first:stop], weights, logliks)
    values[~found[:, parts.fold]] = np.nan
    results = zip(fits, values, status, found, strict=True)
    return [CrossValidation(fit, parts, *result) for fit, *result in results]
