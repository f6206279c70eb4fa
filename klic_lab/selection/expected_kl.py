"""How far a fitted model is from a known truth, on average over samples of one size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import Seed, whole_number
from klic_lab.errors import KlicError
from klic_lab.families.family import Family
from klic_lab.progress import shows_progress
from klic_lab.report import Report, Reported
from klic_lab.routes.simulate.loss import check_cost, expected_of
from klic_lab.routes.simulate.simulate import simulate
from klic_lab.routes.simulate.study import Study

from .failures import check_failures, failure_notes

_FEW = 2000


@dataclass(frozen=True, eq=False, repr=False)
class ExpectedKL(Reported):
    """E KL(g‖f at θ̂), by expansion and by simulation. See `expected_kl`.

    Attributes:
        kl: The divergence of the closest member, which no sample size removes.
        values: Each replicate's exact divergence; missing for one with no estimate.
    """

    kl: float
    values: pd.Series
    _study: Study

    @property
    def penalty(self) -> float:
        """tr(I⁻¹J); a `KlicError` says why if the expansion does not hold."""
        theory = self._study.theory
        if np.isnan(theory.penalty):
            raise KlicError("irregular", f"There is no expansion. {theory.caveat}")
        return theory.penalty

    @property
    def expansion(self) -> float:
        """``kl`` + tr(I⁻¹J)/(2n)."""
        return self.kl + self.penalty / (2 * self._study.n)

    @property
    def simulated(self) -> float:
        """The mean of ``values``."""
        if self.values.empty:
            raise KlicError("invalid_input", "Nothing was simulated, since reps is 0.")
        return float(self.values.mean())

    @property
    def se(self) -> float:
        """The Monte Carlo standard error of ``simulated``."""
        return float(self.values.sem()) if np.isfinite(self.simulated) else np.nan

    def _report(self) -> Report:
        rows, notes = {}, []
        try:
            rows["expansion"] = [self.expansion, self.expansion - self.kl, np.nan]
        except KlicError as error:
            notes.append(str(error))
        if len(self.values):
            rows["simulation"] = [self.simulated, self.simulated - self.kl, self.se]
            notes += failure_notes(self._study.status[self._study.failed])
        if infinite := np.isinf(self.values).sum():
            notes.append(
                f"{infinite} of {len(self.values)} fits are infinitely far from the truth."
            )
        table = pd.DataFrame(rows, ["expected KL", "cost of estimating", "MC error"]).T
        title = f"{self._study.name} fitted to {self._study.n:,} draws from {self._study.truth}"
        return Report(title, table, [f"The closest member has KL {self.kl:.5g}.", *notes])


@shows_progress("Finding the expected divergence")
def expected_kl(
    family: Family, truth: Any, n: int, reps: int = 2000, seed: Seed = 0, **options: Any
) -> ExpectedKL:
    """The mean divergence from a known truth to the model fitted to n draws from it.

    Each simulated fit's divergence is found by quadrature, so only the training samples are random.
    The mean is infinite if any possible fit rules out what the truth allows, as a Poisson fit to
    all zeros does; where that is too rare to be drawn, both figures describe the usual samples.

    Args:
        family: The model.
        truth: As in `simulate`.
        n: The sample size.
        reps: The number of samples; 0 for the expansion alone.
        seed: Their seed.
        **options: More arguments of `simulate`, such as ``formula`` and ``fixed``.

    Returns:
        An `ExpectedKL`, with the closest member's ``kl``, the ``expansion``, and the ``simulated``
        mean with its ``se``.
    """
    reps = whole_number(reps, "reps", 0)
    if not isinstance(family, Family) or not isinstance(options.get("formula", ""), str | None):
        raise KlicError("invalid_input", "expected_kl takes one family, and then the truth.")
    if reps > _FEW:  # The losses cost more than the fits, so refuse them before fitting.
        check_cost(simulate(family, truth, n, 1, 0, **options)._experiment, reps)
    study = simulate(family, truth, n, max(reps, 1), seed, **options)
    experiment = study._experiment
    if family.discrete != experiment.response.discrete:
        raise KlicError(
            "support",
            f"Of {family.name} and {experiment.response}, one is a density and the other a mass "
            "function, so every fit is infinitely far from the truth.",
        )
    entropy = expected_of(experiment, family, experiment.response)
    kl = max(study.least_loss - entropy, 0.0)
    if not reps:
        return ExpectedKL(kl, pd.Series(dtype=float), study)
    check_failures(study.name, study.status[study.failed], reps)
    return ExpectedKL(kl, (study.loss - entropy).rename("kl"), study)
