"""Censoring on the right: min(X, c) is seen, and whether X exceeded c."""

from typing import Any

import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.expectation.exact.densities import Law
from klic_lab.expectation.exact.means import Means
from klic_lab.families.distribution import as_regression
from klic_lab.symbolic.symbols import expression
from klic_lab.symbolic.tidy import tidy


def checked_limit(censor: Any, truth: Any) -> sp.Expr | None:
    """The point of censoring, or None if there is none."""
    if censor is None or (limit := expression(censor, "censor")) == sp.oo:
        return None
    law = as_regression(truth).response
    room = limit - law.support[0]
    if limit == -sp.oo or room.is_negative or (room.is_zero and not law.discrete):
        raise KlicError(
            "invalid_input", f"censor={limit} would hide every observation from {truth}."
        )
    if limit.is_number and not limit.is_real:
        raise KlicError("invalid_input", f"censor must be a real number, not {limit}.")
    return limit


def censored(
    log_density: sp.Expr, x: sp.Symbol, law: Law, limit: sp.Expr, survival: sp.Expr | None = None
) -> sp.Expr:
    """The log-likelihood of what is seen, as a function of the whole observation ``x``."""
    if survival is not None:
        survival = survival.xreplace({x: sp.floor(limit) if law.discrete else limit})
    else:
        beyond = sp.Piecewise((1, x > limit), (0, True))
        survival = Means(kinks_inside=True).of(beyond, x, law)
        if any(not gamma.args[0].is_number for gamma in survival.atoms(sp.uppergamma)):
            survival = Means(kinks_inside=True).unevaluated(beyond, x, law)  # to differentiate it
    return sp.Piecewise((log_density, x <= limit), (tidy(sp.log(survival)), True))
