"""A null hypothesis as users state it: a smaller fit, or equations in the parameters."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from klic_lab.contract.density import Modelled
from klic_lab.contract.fitted import Fitted, provides
from klic_lab.errors import KlicError, listing
from klic_lab.routes.fit.restriction import restricted
from klic_lab.routes.fit.result import Fit
from klic_lab.routes.foreign.statsmodels import as_fit

from .comparable import testable
from .equations import Equations, read_equations
from .matching import LOOSEST
from .nesting import Nesting, check_digits, find_nesting, nesting_by_names

Null: TypeAlias = Fit | Mapping[Any, Any] | pd.Series | Sequence[str] | str


def read_pair(first: Null, second: Null) -> tuple[Fit | Equations, Fit]:
    """The null and the large fit. Equations may come before the fit or after it."""
    first, second = as_fit(first), as_fit(second)
    null, large = (first, second) if provides(second, Fitted) else (second, first)
    if provides(null, Fitted):
        small, fit = testable(null, large)
        return small, fit
    (fit,) = testable(large)
    equations = read_equations(null, fit.names.astype(str), fit.terms)
    for row, value, label in zip(*equations, strict=True):
        if np.isinf(value) and row[: fit.coefficients].any():
            raise KlicError("invalid_input", f"A coefficient is finite, so it cannot be {label}.")
    return equations, fit


def stated_hypotheses(equations: Equations, fit: Fitted) -> tuple[str, str]:
    alternative = "at least one of those equations fails"
    if len(equations.R) == 1:
        involved = fit.names[equations.R[0] != 0]
        alone = len(involved) == 1
        alternative = f"{involved[0]} has another value" if alone else "the two sides differ"
    stated = listing(equations.labels, 8)
    return f"the member of “{fit.name}” closest to the truth has {stated}", alternative


def read_nesting(first: Null, second: Null) -> tuple[Nesting, tuple[str, str]]:
    """The nesting, and the null and the alternative in words."""
    null, large = read_pair(first, second)
    if isinstance(null, Equations) and not isinstance(large, Fit):
        raise KlicError(
            "invalid_input",
            f"“{large.name}” cannot be fitted again under this null. Fit the smaller model "
            "yourself and pass both, or use wald_test.",
        )
    small = restricted(large, null.R, null.r) if isinstance(null, Equations) else null
    verifiable = provides(small, Modelled) and provides(large, Modelled)
    nesting = find_nesting(small, large) if verifiable else nesting_by_names(small, large)
    if nesting is None:
        check_digits(small, large, LOOSEST)
    if nesting is None or not nesting.restrictions:
        raise KlicError("not_nested", _why_not(small, large, same=nesting is not None))
    if isinstance(null, Equations):
        return nesting, stated_hypotheses(null, large)
    return nesting, nesting.hypotheses


def _why_not(small: Fit, large: Fit, same: bool) -> str:
    a, b = f"“{small.name}”", f"“{large.name}”"
    if same:
        return f"{a} and {b} are one model written in two ways, so there is nothing to test."
    if small.k > large.k and find_nesting(large, small):
        return f"{b} is nested in {a}, not the other way round. Put the smaller model first."
    return (
        f"{a} is not nested in {b}: no values of the second's parameters reproduce it. Compare "
        "such models with kl.vuong or kl.compare."
    )
