"""Criteria of the form −2ℓ + 2 × a penalty, and the table that compares fits by them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import real_number
from klic_lab.contract.fitted import Fitted, provides
from klic_lab.contract.leverage import check_seen, tic_to_compare
from klic_lab.errors import KlicError, unknown_name
from klic_lab.progress import shows_progress
from klic_lab.theory.criteria import aic, aicc, akaike_weights, bic

from .candidates import Validated, named_fits, one_step_notes
from .cross_validation import check_leave_one_out, cross_validate

Penalty = Callable[[Any, int], float]
_FROM_SIZE = {
    "AIC": lambda loglik, k, n: aic(loglik, k),
    "AICc": lambda loglik, k, n: aicc(loglik, np.where(n > k + 1, k, np.nan), n),
    "BIC": bic,
}
_NAMES = [*_FROM_SIZE, "TIC", "CV"]


@dataclass(frozen=True)
class Criterion:
    """One of `_NAMES`, or "own" with the user's penalty h(k, n)."""

    name: str
    own: Penalty | None = None

    @property
    def counts_parameters(self) -> bool:
        """Whether it needs only ℓ, k and n."""
        return self.name not in ("TIC", "CV")

    def of(self, fit: Any) -> float:
        """The value for a fit; a `KlicError` says why there is none."""
        if self.own:
            return -2 * fit.loglik + 2 * self._own_penalty(fit.k, fit.n)
        if self.name == "CV":
            return cross_validate(fit).criterion
        value = getattr(fit, self.name.lower())
        if self.name == "TIC":
            check_seen(fit)
        return value

    def of_many(self, loglik: np.ndarray, k: np.ndarray, n: int) -> np.ndarray:
        """The values for many models, if it `counts_parameters`; nan where there is none."""
        if not self.own:
            return _FROM_SIZE[self.name](loglik, k, n)
        by_size = np.zeros(k.max() + 1)
        for size in np.flatnonzero(np.bincount(k)).tolist():
            by_size[size] = self._own_penalty(size, n)
        return -2 * loglik + 2 * by_size[k]

    def _own_penalty(self, k: int, n: int) -> float:
        assert self.own
        if not isfinite(penalty := real_number(given := self.own(k, n))):
            raise KlicError(
                "invalid_input",
                f"The penalty must be a finite number, but h({k}, {n}) is {given!r}.",
            )
        return penalty


def criterion_of(given: str | Penalty) -> Criterion:
    """From a name in any case, or a user's own penalty."""
    if callable(given):
        return Criterion("own", given)
    for name in _NAMES:
        if name.lower() == str(given).lower():
            return Criterion(name)
    raise unknown_name("criterion", given, _NAMES)


def above_least(values: np.ndarray) -> np.ndarray:
    finite = values[np.isfinite(values)]
    return values - (finite.min() if finite.size else np.nan)


@shows_progress("Comparing the fits")
def compare(
    fits: Any,
    criteria: str | Sequence[str] = ("AIC", "AICc", "BIC", "TIC"),
    *,
    by: str | Sequence[str] | None = None,
    penalty: Penalty | None = None,
    per_observation: bool = False,
) -> pd.DataFrame:
    """A table of criteria, with a row for each fit in the order given. Smaller is better.

    Args:
        fits: A list of fits to the same data, or a dict of them by name. They may be results
            from statsmodels or `from_arrays`.
        criteria: Any of AIC, AICc, BIC, TIC and CV, which is −2 times the leave-one-out
            log-likelihood.
        by: The criteria that get differences and weights. By default your own if there is one,
            TIC for dependent rows or a pseudo-likelihood, and otherwise the first.
        penalty: A function h(k, n), which adds −2ℓ + 2h(k, n) as the criterion ``own``.
        per_observation: Divide ``loglik`` by n, and criteria and differences by 2n, so that they
            estimate the expected loss of one new observation, in nats.

    Returns:
        A data frame with the columns ``loglik``, ``k``, ``penalty`` (tr I⁻¹J, with TIC), the
        criteria, and then ``delta_AIC`` and ``weight_AIC`` or the like: the distance from the least
        value, and exp(−Δ/2) scaled to sum to 1. A criterion that does not exist is missing, and a
        column ``note`` says why.

    Raises:
        KlicError: With cause ``different_data`` if the likelihoods cannot be compared.

    Examples:
        >>> import klic_lab as kl
        >>> days = kl.datasets.strikes()["duration"]
        >>> fits = [kl.fit(family, days) for family in (kl.Exponential, kl.Weibull)]
        >>> kl.compare(fits, "AIC").round(2)
                     loglik  k     AIC  delta_AIC  weight_AIC
        Exponential -294.70  1  591.41       0.00        0.65
        Weibull     -294.34  2  592.69       1.28        0.35
    """
    named = named_fits(fits, "compare")
    seen = next(iter(named.values())).observations
    dependence = seen.dependence
    if penalty is not None and not callable(penalty):
        raise KlicError("invalid_input", "penalty must be a function, such as lambda k, n: 2 * k.")
    own = [criterion_of(penalty)] if penalty else []
    shown = _listed(criteria, own) + own
    if by is None:
        robust = [
            c for c in shown if c.name == "TIC" and (seen.pseudo or not dependence.independent)
        ]
        ranked = (own or robust or shown)[:1]
    else:
        ranked = _listed(by, own)
    wanted = {criterion.name: criterion for criterion in shown + ranked}

    fits, n = list(named.values()), dependence.n
    values, notes = _evaluated(fits, wanted.values())
    columns: dict[str, Any] = {
        "loglik": np.array([fit.loglik for fit in fits]) / (n if per_observation else 1),
        "k": [fit.k for fit in fits],
    }
    scale = 2 * n if per_observation else 1
    if "TIC" in values:
        exists = zip(fits, ~np.isnan(values["TIC"]), strict=True)
        columns["penalty"] = [fit.penalty if has else np.nan for fit, has in exists]
    columns |= {name: value / scale for name, value in values.items()}
    for name in (criterion.name for criterion in ranked):
        differences = above_least(tic_to_compare(fits) if name == "TIC" else values[name])
        columns[f"delta_{name}"] = differences / scale
        columns[f"weight_{name}"] = np.nan if seen.pseudo else akaike_weights(differences)
        for j in np.flatnonzero(np.isnan(values[name]) & ~np.isnan(differences)):
            notes[j] += f" No rival hides fewer, so delta_{name} holds."
    if any(notes):
        columns["note"] = notes
    return pd.DataFrame(columns, pd.Index(list(named), tupleize_cols=False))


def _evaluated(
    fits: list[Fitted], criteria: Collection[Criterion]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each criterion's values, and for each fit the reasons for those that are missing."""
    values = {criterion.name: np.full(len(fits), np.nan) for criterion in criteria}
    notes = [""] * len(fits)
    validated: list[Any] = [fit for fit in fits if "CV" in values and provides(fit, Validated)]
    if len(validated) > 1 and fits[0].dependence.units > 1:
        check_leave_one_out(validated)
    for (j, fit), criterion in product(enumerate(fits), criteria):
        try:
            values[criterion.name][j] = criterion.of(fit)
            if criterion.name == "CV":
                notes[j] = " ".join([notes[j], *one_step_notes(fit)]).strip()
        except KlicError as error:
            if error.cause in ("invalid_input", "too_large"):
                raise
            notes[j] = f"{notes[j]} No {criterion.name}: {error}".strip()
    return values, notes


def _listed(names: Any, own: list[Criterion]) -> list[Criterion]:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise KlicError(
            "invalid_input",
            "Give the fits as one list, as in compare([f1, f2]), criteria by name, and "
            "a function h(k, n) as penalty=.",
        )
    return [own[0] if own and name == "own" else criterion_of(name) for name in names]
