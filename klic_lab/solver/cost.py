"""What a fit will cost, judged from its model and its sizes before any of it is done."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from klic_lab.limits import Cost, design_cost

from .estimates import Estimates
from .kink_scan import quantile_level
from .maximise import MANY_ROWS, guess_is_exact
from .model import PREDICTOR, Model
from .outliers import levels_off, search_cost, share_searched
from .starts import has_log_of_sum, has_one_peak


class Effort(NamedTuple):
    """How hard a model is to fit.

    Attributes:
        climbs: From its many starts or towards its kinks, counted in climbs of one smooth peak.
        calls: Of NumPy, for each sample of a batch.
        row: The numbers that one climb works out for each row and parameter.
        tail: And for each censored row whose tail has to be integrated.
    """

    climbs: float
    calls: float
    row: float
    tail: float


@lru_cache(maxsize=256)
def effort_of(model: Model) -> Effort:
    climbs, calls = _search(model)
    # Rows with one law share their tails, each adding only the gap to the next.
    if model.censored and model.family.survival is None:
        most, tail = (6, 30_000) if model.link or model.family.regressors else (15, 600)
        return Effort(min(climbs, most), calls + 150 * min(climbs, 200), 20, tail)
    special = model.log_likelihood.atoms(sp.loggamma, sp.erf, sp.erfc)
    by_row = any(f.has(*model.slots) and f.has(*model.columns, PREDICTOR) for f in special)
    return Effort(climbs, calls, 30 if by_row else 7 if model.kernel.needs_rows else 1, 0)


def _search(model: Model) -> tuple[float, float]:
    """The climbs and the calls."""
    if not model.kinks:
        return (1, 4) if has_one_peak(model) else (80, 3000) if model.link else (30, 200)
    if guess_is_exact(model):
        return 2, 2
    if quantile_level(model):
        return 10, 50
    return (30, 2500) if has_one_peak(model) else (2000 if has_log_of_sum(model) else 1000, 8000)


def fit_cost(model: Model, rows: float, columns: float = 0, censored: float = 0) -> Cost:
    """One fit in a batch, to so many rows and columns of a design, with this share censored."""
    (climbs, calls, row, tail), k = effort_of(model), columns + len(model.shared)

    def climb(rows: float) -> Cost:
        numbers = rows * (row * min(k, 5) + 2 * k + censored * tail)
        return Cost(numbers, held=rows * (3 + k) + k**2) + design_cost(rows, columns)

    searched = rows
    while searched > MANY_ROWS and model.family.regular and not model.kinks:
        searched /= 16
    search = replace((climbs - 1) * climb(searched), held=0)
    return climb(rows) + search + Cost(calls=calls)


def outliers_cost(estimates: Estimates) -> Cost:
    """What each refit of a sample adds, on average, by searching for a peak through outliers."""
    if not levels_off(estimates.model):
        return Cost()
    likelihood = estimates.likelihood
    share = share_searched(likelihood, estimates.peaks)
    return share * search_cost(likelihood)


def is_quick(model: Model, rows: int, columns: int) -> bool:
    """Whether a fit is so small that even working out its cost would show in its time."""
    effort = effort_of(model)
    return effort.climbs * rows * (50 * (columns + 1) ** 2 + effort.tail) < 1e8
