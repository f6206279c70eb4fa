"""The limiting law of the order that a constant penalty chooses along a nested chain."""

from dataclasses import dataclass
from math import inf, log

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from klic_lab.arguments import real_number, whole_number
from klic_lab.errors import KlicError
from klic_lab.limits import Cost
from klic_lab.report import Report, Reported, number
from klic_lab.theory.null_laws import overselection_pmf, stays_on_one_side

_MOST_TERMS = 2_000_000
_LISTED = 1000


@dataclass(frozen=True, repr=False, eq=False)
class Overselection(Reported):
    """How many needless parameters a constant penalty keeps, as n → ∞. See `overselection`.

    Attributes:
        spare: The number of candidates above the smallest correct model.
        penalty: The constant C.
        probability: The probability of choosing too large a model.
        mean: The expected number of needless parameters.
        pmf: The probability of each number of them, from 0 to ``spare`` (to 1,000 if infinite).
    """

    spare: float
    penalty: float
    probability: float
    mean: float
    pmf: pd.Series

    def _report(self) -> Report:
        spare = "unlimited" if self.spare == inf else self.spare
        return Report(
            f"Order chosen by −2ℓ + {2 * self.penalty:g}k as n → ∞ (spare candidates: {spare})",
            self.pmf.head(11).to_frame().rename_axis(index=None, columns="excess"),
            [
                f"The chosen model is too large with probability {number(self.probability)}, "
                f"and has {number(self.mean)} needless parameters on average."
            ],
        )


def overselection(spare: float = inf, penalty: float = 1.0) -> Overselection:
    """The exact limiting law of the order chosen by −2ℓ + 2Ck, for a constant C.

    The candidates form a nested chain that adds one parameter at each step and contains a correct
    model. The criterion's gains above that model tend to a random walk with steps Z² − 2C, and
    Spitzer's identity gives the law of its peak. It does not cover all-subsets search, or I ≠ J.

    Args:
        spare: The number of candidates above the smallest correct model; it may be infinite.
        penalty: The constant C, which is 1 for AIC.

    Returns:
        An `Overselection`, with the ``probability`` of too large a model, and the ``mean`` and
        ``pmf`` of the number of needless parameters.

    Examples:
        >>> import klic_lab as kl
        >>> round(kl.overselection(1).probability, 4), round(kl.overselection().probability, 4)
        (0.1573, 0.2883)
    """
    if not 0 < (constant := real_number(penalty)) < inf:
        raise KlicError(
            "invalid_input", f"penalty must be a positive number (1 for AIC), not {penalty!r}."
        )
    if spare == inf:
        return _unlimited(constant)
    spare = whole_number(spare, "spare", 0)
    cost = Cost(numbers=0.6 * spare * spare, held=6.0 * spare)
    with cost.accept(f"The law for {spare:,} spare candidates", "Use fewer, or spare=inf."):
        pmf = overselection_pmf(spare, constant)
    mean = float(np.arange(spare + 1) @ pmf)
    return Overselection(spare, constant, float(pmf[1:].sum()), mean, _named(pmf))


def _unlimited(penalty: float) -> Overselection:
    if penalty <= 0.5:  # the walk does not drift down, so it has no peak
        return Overselection(inf, penalty, 1.0, inf, _named(np.zeros(_LISTED + 1)))
    decay = penalty - 0.5 - log(2 * penalty) / 2  # Chernoff: term j is below exp(-decay j)
    if decay * _MOST_TERMS < 40:
        raise KlicError(
            "too_large",
            "With a penalty between 0.5 and 0.505 the series for unlimited candidates converges "
            "too slowly. Give a finite number of spare candidates.",
        )
    steps = np.arange(1, max(_LISTED, int(40 / decay)) + 1)
    above = chdtrc(steps, 2 * penalty * steps)
    log_right = -np.sum(above / steps)
    pmf = np.exp(log_right) * stays_on_one_side(above[:_LISTED])
    return Overselection(inf, penalty, float(-np.expm1(log_right)), float(above.sum()), _named(pmf))


def _named(pmf: np.ndarray) -> pd.Series:
    return pd.Series(pmf, name="probability").rename_axis("excess")
