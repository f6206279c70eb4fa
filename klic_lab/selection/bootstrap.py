"""The bootstrap of a fit's estimates, and of its optimism."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from klic_lab.arguments import Seed, generator, probability, whole_number
from klic_lab.contract.fitted import Refits, Refitter
from klic_lab.errors import KlicError
from klic_lab.limits import Cost, batches
from klic_lab.progress import Progress
from klic_lab.report import Report, Reported, number
from klic_lab.routes.fit.result import Fit

from .candidates import Resampled, check_fit, refuse_constrained
from .failures import check_failures, failure_notes


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Reported):
    """A fit's estimates in many resamples. See `bootstrap`.

    Attributes:
        fit: The fit to the data themselves.
        params: A row for each resample; missing for one with no estimate.
        status: Each resample's status.
        found: Which resamples have an estimate.
        parametric: Whether the samples came from the fitted model.
    """

    fit: Fit
    params: pd.DataFrame
    status: np.ndarray
    found: np.ndarray
    parametric: bool

    @property
    def _estimates(self) -> np.ndarray:
        return self.params.to_numpy()[self.found]

    @property
    def se(self) -> pd.Series:
        """Standard errors; ``inf`` for a parameter that is infinite in some resample."""
        finite = np.isfinite(self._estimates).all(0)
        deviations = np.where(finite, self._estimates, 0).std(0, ddof=1)
        return pd.Series(np.where(finite, deviations, np.inf), self.params.columns)

    @property
    def bias(self) -> pd.Series:
        """The mean over resamples, less the estimate."""
        return self.params.mean() - self.fit.params

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals; reflected about the estimate if the support moves with it."""
        tail = (1 - probability(level, "level")) / 2
        if (df := self.fit.dependence.of_sums.df) < np.inf:
            # Resamples of a few blocks vary as a normal law does, where Student's t is needed.
            tail = ndtr(stdtrit(df, tail) * np.sqrt(1 + 1 / df))
        ends = np.quantile(self._estimates, [tail, 1 - tail], axis=0, method="inverted_cdf").T
        if not self.fit.family.regular:  # an end of the support is always estimated from within
            ends = 2 * self.fit.params.to_numpy()[:, None] - ends[:, ::-1]
        return pd.DataFrame(ends, self.params.columns, ["lower", "upper"])

    def _report(self) -> Report:
        table = pd.DataFrame({"estimate": self.fit.params, "se": self.se, "bias": self.bias})
        source = (
            "samples from the fitted model, so they trust it"
            if self.parametric
            else f"resamples of the {self.fit.dependence}"
        )
        notes = [f"se and the 95% interval come from {len(self.status):,} {source}."]
        notes += failure_notes(self.status[~self.found])
        return Report(f"Bootstrap of {self.fit.name}", table.join(self.conf_int()), notes)


@dataclass(frozen=True, eq=False, repr=False)
class Optimism(Reported):
    """How far a fit's log-likelihood flatters it, by the bootstrap. See `optimism`.

    Attributes:
        fit: The fit.
        estimate: The optimism on the scale of ℓ, which k and tr(I⁻¹J) also estimate.
        se: Its Monte Carlo standard error.
        values: Each resample's contribution; nan for one with no estimate.
        status: Each resample's status.
        found: Which resamples have an estimate.
    """

    fit: Resampled
    estimate: float
    se: float
    values: np.ndarray
    status: np.ndarray
    found: np.ndarray

    @property
    def criterion(self) -> float:
        """−2ℓ + 2 × the optimism, on the scale of AIC and TIC."""
        return -2 * self.fit.loglik + 2 * self.estimate

    def _report(self) -> Report:
        notes = [
            f"The optimism is {number(self.estimate)} (Monte Carlo error {self.se:.2g}), for "
            f"k = {self.fit.k:g}; the corrected −2ℓ is {self.criterion:.2f}.",
            f"Based on {len(self.status):,} resamples of the {self.fit.dependence}.",
        ]
        if self.estimate == np.inf:
            notes.append("The fit to some resample rules out a row that it did not contain.")
        return Report(
            f"Bootstrap optimism of {self.fit.name}",
            None,
            notes + failure_notes(self.status[~self.found]),
        )


def bootstrap(
    fit: Fit, reps: int = 2000, seed: Seed = 0, *, parametric: bool | None = None
) -> Bootstrap:
    """Standard errors and intervals from refits to resamples, which need no Hessian.

    Observations are drawn with replacement, and clusters or a series' blocks whole, so the model
    may be wrong. Two-way clusters are refused.

    Args:
        fit: The fit.
        reps: The number of resamples.
        seed: Their seed.
        parametric: Draw new responses from the fitted model instead. This is the default only for
            a family whose support moves with its parameters, such as the uniform, where
            resampled rows never reach beyond the estimate.

    Returns:
        A `Bootstrap`, with ``se``, ``bias``, ``conf_int()`` and every resample's ``params``.

    Raises:
        KlicError: If over a tenth of the resamples have no estimate, or the job is too large.
    """
    refuse_constrained(fit, "Bootstrap intervals fail where a constraint binds, or nearly does")
    check_fit(fit, "bootstrap", Resampled)
    reps, rng = whole_number(reps, "reps", 2), generator(seed)
    refitter, parts = fit.refitter(reps), []
    parametric = not fit.family.regular if parametric is None else parametric
    if parametric:
        _check_can_draw(fit)
    with _accepted(fit, refitter, reps) as progress:
        for first, stop in progress.batches(batches(reps, refitter.size)):
            if parametric:
                refits: Refits = fit.refit(y=fit.sample(stop - first, rng))
            else:
                refits = refitter(fit.dependence.resample(stop - first, rng))
            parts.append((refits.params, refits.status, refits.found))
    params, status, found = map(np.concatenate, zip(*parts, strict=True))
    check_failures(fit.name, status[~found], reps)
    return Bootstrap(fit, pd.DataFrame(params, columns=fit.names), status, found, parametric)


def optimism(fit: Resampled, reps: int = 2000, seed: Seed = 0) -> Optimism:
    """The bootstrap estimate of how far ℓ exceeds the log-likelihood of as many new rows.

    Each refit is scored on its own resample and on the data. The same difference at the original
    estimate has mean zero and most of the variance, so it is subtracted.

    Args:
        fit: The fit.
        reps: The number of resamples, of observations or of whole clusters or blocks.
        seed: Their seed.

    Returns:
        An `Optimism`, with the ``estimate``, its ``se`` and the corrected ``criterion``.

    Raises:
        KlicError: If over a tenth of the resamples have no estimate, or the job is too large.
    """
    check_fit(fit, "optimism", Resampled)
    reps, rng = whole_number(reps, "reps", 2), generator(seed)
    refitter, frequencies, parts = fit.refitter(reps), fit.dependence.frequencies, []
    used = frequencies > 0
    original = fit.logliks[used]
    with _accepted(fit, refitter, reps) as progress:
        for first, stop in progress.batches(batches(reps, refitter.size)):
            weights = fit.dependence.resample(stop - first, rng)
            refits = refitter(weights)
            gains = refitter.logliks(refits)[:, used] - original
            parts.append(
                (np.vecdot((weights - frequencies)[:, used], gains), refits.status, refits.found)
            )
    values, status, found = map(np.concatenate, zip(*parts, strict=True))
    check_failures(fit.name, status[~found], reps)
    kept = values[found]
    se = kept.std(ddof=1) / np.sqrt(len(kept)) if np.isfinite(kept).all() else np.nan
    return Optimism(fit, float(kept.mean()), float(se), values, status, found)


def _accepted(fit: Resampled, refitter: Refitter, reps: int) -> Progress:
    rows = len(fit.observations.y)
    cost = reps * (refitter.cost() + Cost(draws=rows / 4)) + Cost(held=3.0 * reps * (fit.k + 2))
    return cost.accept(f"Refitting {rows:,} rows {reps:,} times", "Use fewer reps.", reps)


def _check_can_draw(fit: Fit) -> None:
    seen = fit.observations
    seen.check_density("The parametric bootstrap")
    if seen.weights is not None or seen.event is not None or not fit.dependence.independent:
        raise KlicError(
            "invalid_input",
            "The parametric bootstrap draws one independent, uncensored response for each row, so "
            "it cannot take a fit with weights=, event=, cluster= or lags=.",
        )
