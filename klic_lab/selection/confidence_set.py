"""The set of models that the data cannot tell from the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import Seed, generator, probability, whole_number
from klic_lab.contract.dependence import Dependence
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.limits import Cost
from klic_lab.progress import shows_progress
from klic_lab.report import Report, Reported, short_names

from .elimination import MeanLosses, by_bonferroni, by_max, by_range
from .losses import losses_of

_METHODS = {
    "range": "Hansen-Lunde-Nason, range statistic",
    "max": "Hansen-Lunde-Nason, max statistic",
    "bonferroni": "pairwise tests, covering each best model",
    "bonferroni_joint": "pairwise tests, covering all best models at once",
}
_FEWEST_UNITS = 5
_ROUNDING = 16 * np.finfo(float).eps


@dataclass(frozen=True, repr=False, eq=False)
class ConfidenceSet(Reported):
    """The models that may have the least expected loss. See `confidence_set`.

    Attributes:
        pvalues: By model. A model is in the set when its p-value is at least 1 − ``level``.
        mean_loss: By model.
        level: The confidence level.
        method: How the p-values were found.
        reps: The number of resamples, or None if the method uses none.
        dependence: How the rows were taken to depend on one another.
        from_fits: Whether the variation that refitting causes was known, and allowed for.
        notes: Where the losses are only approximations.
    """

    pvalues: pd.Series
    mean_loss: pd.Series
    level: float
    method: str
    reps: int | None
    dependence: Dependence
    from_fits: bool
    notes: Sequence[str] = ()

    @property
    def units(self) -> int:
        """The number of independent observations, clusters or blocks."""
        return self.dependence.units

    @property
    def included(self) -> list:
        """The names of the models in the set, in the order given."""
        return self.pvalues.index[self._kept].tolist()

    @property
    def excluded(self) -> list:
        """The names of the other models."""
        return self.pvalues.index[~self._kept].tolist()

    @property
    def table(self) -> pd.DataFrame:
        """Mean loss, p-value and membership, from the least mean loss to the greatest."""
        columns = {"mean loss": self.mean_loss, "p-value": self.pvalues, "in set": self._kept}
        return pd.DataFrame(columns).sort_values("mean loss", kind="stable")

    @property
    def _kept(self) -> np.ndarray:
        return self.pvalues.to_numpy() >= (1 - self.level) * (1 - 1e-12)

    def _report(self) -> Report:
        units = f"{self.units:,} independent {self.dependence.unit}s"
        resamples = "" if self.reps is None else f", resampled {self.reps:,} times"
        short = dict(zip(self.table.index, short_names(self.table.index), strict=True))
        notes = [
            f"The data do not rule out as best: {listing([short[m] for m in self.included], 10)}. "
            "The best of these models may still be wrong.",
            f"Based on {units}{resamples}.",
            *self.notes,
        ]
        if not self.from_fits:
            notes.append(
                f"A bare table is right only if its {self.dependence.unit}s' losses are "
                "independent, as on a separate test set. Cross-validated losses are not: give the "
                "fits, or a dict of what cross_validate returns."
            )
            notes += ["Losses in time order need lags=."] * self.dependence.independent
        if infinite := self.mean_loss.index[np.isinf(self.mean_loss)].tolist():
            notes.append(f"Ruled out by an infinite loss: {listing(infinite)}.")
        if self.units < 30 and self.dependence.of_sums.df == np.inf:
            notes.append("With so few, the set holds the best model less often than stated.")
        title = f"{100 * self.level:g}% model confidence set ({_METHODS[self.method]})"
        return Report(title, self.table.rename(short), notes)


@shows_progress("Finding the confidence set")
def confidence_set(
    fits_or_losses: Any,
    level: float = 0.9,
    reps: int = 2000,
    seed: Seed = 0,
    *,
    method: str = "range",
    folds: Any = None,
    weights: Any = None,
    cluster: Any = None,
    lags: int | str | None = None,
) -> ConfidenceSet:
    """A set that holds the models of least expected loss with a stated confidence.

    Identical models share a p-value. A model that is worse than another by a constant, or has an
    infinite loss, gets p-value 0. Rows are resampled singly, in clusters, or in blocks of time.

    Between fits, no standard error is taken to be less than the part that comes from refitting.
    Without that floor, two nested models whose fits happen to agree would seem surely different.

    Args:
        fits_or_losses: A list or dict of fits to the same data, whose losses are minus their
            held-out log-likelihoods, with their own weights, clusters or lags. Or one of results of
            `cross_validate`, or of their ``losses``, which gives the same set. Or a bare table: a
            matrix, data frame or dict with a column for each model and a row for each observation.
            Its rows must be out of sample, as those of a test set or of forecasts are.
        level: The confidence level.
        reps: The number of bootstrap resamples.
        seed: The seed of the resampling, and of any random folds.
        method: ``"range"`` or ``"max"`` for Hansen, Lunde and Nason's elimination with that
            statistic. ``"bonferroni"`` keeps a model unless a rival beats it in a one-sided normal
            test at level α/(M − 1), which covers each best model; ``"bonferroni_joint"`` uses
            α/{M(M − 1)}, which covers them all at once. M counts the distinct models not already
            ruled out, and neither of these two resamples.
        folds: For fits, as in `cross_validate`. By default leave-one-out, or 50 random folds
            where that would take more than a few seconds.
        weights: For losses, how many observations each row stands for, or that column's name.
        cluster: For losses, each row's cluster or that column's name. Clusters are drawn whole.
        lags: For losses in time order, as in `fit`: ``"auto"``, or how far the dependence reaches.

    Returns:
        A `ConfidenceSet`, with the models ``included`` and ``excluded``, their ``pvalues`` and
        their ``mean_loss``.

    Raises:
        KlicError: If a loss is missing, every model has an infinite loss, there are fewer than 5
            independent units, or the job is too large.
    """
    level = probability(level, "level")
    if method not in _METHODS:
        raise unknown_name("method", method, _METHODS)
    reps = whole_number(reps, "reps", 1)
    check_cost = partial(_check_cost, reps if method in ("range", "max") else 0)
    rows = {"weights": weights, "cluster": cluster, "lags": lags}
    table = losses_of(fits_or_losses, folds, seed, check_cost, **rows)
    table.dependence.partition("The confidence set")
    if table.dependence.units < _FEWEST_UNITS:
        raise KlicError(
            "too_few_rows",
            f"A confidence set needs at least {_FEWEST_UNITS} independent units, and there are "
            f"{table.dependence}. Observations go in rows, and models in columns.",
        )
    check_cost(len(table.names), table.dependence)

    finite = np.flatnonzero(np.isfinite(table.values).all(axis=1))
    if not finite.size:
        raise KlicError(
            "non_finite",
            "Every model has an infinite loss in some row, so none is better than another. Add a "
            "model that gives every observation some probability.",
        )
    values = table.values[finite]
    floors = np.zeros((len(table.names),) * 2) if table.floors is None else table.floors
    losses = _mean_losses(values, table.dependence, floors[np.ix_(finite, finite)])
    pvalues = pd.Series(0.0, table.names, name="p-value")
    pvalues.iloc[finite] = _pvalues(values, losses, method, reps, seed)
    return ConfidenceSet(
        pvalues,
        pd.Series(table.values @ (table.dependence.frequencies / table.dependence.n), table.names),
        float(level),
        method,
        reps if method in ("range", "max") else None,
        table.dependence,
        table.floors is not None,
        table.notes,
    )


def _check_cost(reps: int, models: int, dependence: Dependence) -> None:
    places = len(dependence.counts)
    resample = Cost(numbers=models**2, draws=places / 4, products=10 * places * models)
    pairs = Cost(numbers=models**2 * (2.0 * places + models), held=10 * models**2)
    (reps * resample + pairs + Cost(held=3.0 * models * (reps + places))).check(
        f"Comparing {models:,} models on {places:,} rows with {reps:,} resamples",
        "Use fewer reps or models. Observations go in rows, and models in columns.",
    )


def _mean_losses(values: np.ndarray, dependence: Dependence, floors: np.ndarray) -> MeanLosses:
    # Only differences within a row matter, and a huge loss common to all would swamp them.
    excess = (values - values.min(axis=0)) / dependence.n
    means = excess @ dependence.frequencies
    shares = dependence.sums(excess - means[:, None] / dependence.n)
    return MeanLosses(means, shares, dependence.of_sums, floors)


def _pvalues(
    values: np.ndarray, losses: MeanLosses, method: str, reps: int, seed: Seed
) -> np.ndarray:
    errors = losses.pairwise_errors()
    gaps = losses.means[:, None] - losses.means
    # Two routes to one model agree only to rounding, or to a solver's tolerance.
    low, high = np.quantile(values, [0.25, 0.75], axis=1)
    noise = 1e-9 * (high - low) + _ROUNDING * (np.abs(low) + np.abs(high) + losses.means)
    noise = np.minimum.outer(noise, noise)
    parallel = (errors <= noise) & ((losses.floors <= noise) | (np.abs(gaps) <= 10 * noise))
    beaten = (parallel & (gaps > 10 * noise)).any(axis=1)
    twin = np.arange(len(values))
    for model in np.flatnonzero(~beaten):
        twin[model] = twin[np.argmax(parallel[model] & ~beaten)]
    rivals = np.unique(twin[~beaten])

    losses, errors = losses.among(rivals), errors[np.ix_(rivals, rivals)]
    pvalues = np.zeros(len(values))
    if method.startswith("bonferroni"):
        pvalues[rivals] = by_bonferroni(losses, errors, joint=method.endswith("joint"))
    else:
        resampled = losses.resampled_errors(reps, generator(seed))
        pvalues[rivals] = (
            by_max(losses, resampled) if method == "max" else by_range(losses, errors, resampled)
        )
    return pvalues[twin]
