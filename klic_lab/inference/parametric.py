"""The parametric bootstrap: samples from a fitted model, on the same rows, refitted in batches."""

from collections.abc import Callable, Sequence

import numpy as np

from klic_lab.arguments import Seed, generator, whole_number
from klic_lab.contract.density import Modelled
from klic_lab.errors import KlicError
from klic_lab.limits import Cost

from .laws import Simulated
from .nesting import can_sample

_BATCH = 500_000


def simulated_law(
    fits: Sequence[Modelled],
    statistic: Callable[..., np.ndarray],
    reps: int,
    seed: Seed,
    instead: str,
    each: Cost | None = None,
) -> tuple[Simulated, str]:
    """The law of a statistic of refits to samples from the first fit, and a sentence about it.

    Args:
        fits: The model to sample, then any others to refit.
        statistic: Takes the refits for each fit.
        reps: The number of samples.
        seed: For the draws.
        instead: What a refusal advises.
        each: The cost of the statistic for one sample, unless that is slight.
    """
    if not can_sample(*fits):
        raise KlicError(
            "invalid_input", f"Another package's fit cannot be sampled and refitted. {instead}"
        )
    reps, source, n = whole_number(reps, "reps", 19), fits[0].density, fits[0].n
    fits[0].observations.check_density("The parametric bootstrap")
    if not fits[0].dependence.independent:
        raise KlicError(
            "invalid_input",
            "The parametric bootstrap cannot honour cluster= or lags=, since the model does not "
            f"say how the rows depend on one another. {instead}",
        )
    sample = sum((fit.density.refit_cost(n) for fit in fits), each or Cost())
    job = f"Fitting {reps:,} samples of {n:,} observations"
    cost = reps * sample + Cost(held=3.0 * reps)
    progress = cost.accept(job, f"Use fewer reps. {instead}", reps)
    rng = generator(seed)
    index = np.repeat(np.arange(len(source.y)), fits[0].dependence.frequencies.astype(int))
    k = max(fits[-1].k, 1)  # the information matrix test holds about k⁴/4 products for each sample
    censored, together = source.censored[index], max(1, _BATCH // max(n * k, min(k, 40) ** 4 // 16))
    draws = []
    with progress:
        for first in range(0, reps, together):
            y = source.sample(index, min(together, reps - first), rng)
            event = None
            if censored.any():
                limits = _censoring_times(source.y[index], censored, rng.random(y.shape))
                y, event = np.minimum(y, limits), 1.0 * (y <= limits)
            batches = [fit.density.refit(index, y, event) for fit in fits]
            with np.errstate(all="ignore"):
                values = statistic(*batches)
            draws.append(values[np.isfinite(values) & np.all([b.found for b in batches], axis=0)])
            progress.done += len(y)
    law = Simulated(np.concatenate(draws))
    if (failed := reps - len(law.draws)) > reps / 2:
        raise KlicError(
            "no_convergence",
            f"{failed} of {reps} bootstrap samples have no estimate: these data are too few for "
            f"the model. {instead}",
        )
    note = f"The null law comes from {reps:,} samples of the fitted model “{fits[0].name}”"
    if censored.any():
        note += ", censored at times drawn from the data without regard to any regressors"
    return law, note + (f"; {failed} had no estimate and were left out." if failed else ".")


def _censoring_times(y: np.ndarray, censored: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """A censored row's own time; for the others, a later one from the Kaplan-Meier estimate."""
    times, counts = np.unique(y[censored], return_counts=True)
    at_risk = len(y) - np.searchsorted(np.sort(y), times, side="right") + counts
    beyond = np.cumprod(1 - counts / at_risk)
    reached = np.append(1, beyond)[np.searchsorted(times, y)]
    drawn = np.append(times, np.inf)[np.searchsorted(-beyond, -uniforms * reached)]
    return np.where(censored, y, drawn)
