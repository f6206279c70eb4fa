"""What a fit will cost, judged from its model and its sizes before any of it is done."""

from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from klic_lab.limits import Cost, design_cost

from .kink_scan import quantile_level
from .maximise import guess_is_exact
from .model import PREDICTOR, Model
from .starts import has_log_of_sum, has_one_peak


class Effort(NamedTuple):
    """How hard a model is to fit.

    Attributes:
        climbs: From its many starts or towards its kinks, counted in climbs of one smooth peak.
        row: The numbers that one climb works out for each row and parameter.
        tail: And for each censored row whose tail has to be integrated.
    """

    climbs: float
    row: float
    tail: float


@lru_cache(maxsize=256)
def effort_of(model: Model) -> Effort:
    rows_differ = bool(model.link or model.family.regressors)
    gammas = any(g.has(PREDICTOR) for g in model.log_density.atoms(sp.loggamma))
    row = 80 if gammas or model.censored else 10 if model.kernel.needs_rows else 2
    # Rows with one law share their tails, each adding only the gap to the next.
    integrated = model.censored and model.family.survival is None
    return Effort(_climbs(model), row, (90_000 if rows_differ else 5000) * integrated)


def _climbs(model: Model) -> float:
    if not model.kinks:
        return 1 if has_one_peak(model) else 80 if model.link else 30
    if guess_is_exact(model):
        return 2
    if quantile_level(model):
        return 10
    return 30 if has_one_peak(model) else 1000 if has_log_of_sum(model) else 500


def fit_cost(model: Model, rows: float, columns: float = 0, censored: float = 0) -> Cost:
    """One fit in a batch, to so many rows and columns of a design, with this share censored."""
    climbs, row, tail = effort_of(model)
    k = columns + len(model.shared)
    climb = Cost(
        numbers=rows * (row * min(k, 5) + 5 * k + censored * tail),
        calls=(500 if tail else 10) * (10 if climbs > 20 and model.kinks else 1),
        held=rows * (3 + k) + k**2,
    )
    return climbs * (climb + design_cost(rows, columns))


def is_quick(model: Model, rows: int, columns: int) -> bool:
    """Whether a fit is so small that even working out its cost would show in its time."""
    climbs, _, tail = effort_of(model)
    return climbs * rows * (100 * (columns + 1) ** 2 + tail) < 1e8
