"""Maps from the whole real line onto a parameter's range."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from klic_lab.symbolic.compiling import Capped, LogAddExp, LogExtremeCdf, LogNormalCdf, to_numpy


@dataclass(frozen=True)
class Link:
    """A link function.

    Attributes:
        apply: The link itself, in NumPy.
        inverse: The parameter as a function of the linear predictor, in SymPy.
        complement: One minus the inverse, written so that it keeps its digits.
    """

    apply: Callable[[Any], np.ndarray]
    inverse: Callable[[sp.Expr], sp.Expr]
    complement: Callable[[sp.Expr], sp.Expr] | None = None

    @cached_property
    def invert(self) -> Callable[[np.ndarray], np.ndarray]:
        """The inverse, in NumPy."""
        u = sp.Dummy(real=True)
        return to_numpy([u], self.inverse(u))

    def substitution(self, symbol: sp.Symbol, u: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
        if self.complement is None:
            return {symbol: self.inverse(u)}
        rest = self.complement(u)
        return {symbol: self.inverse(u), 1 - symbol: rest, symbol - 1: -rest}


def _logit(p: Any) -> np.ndarray:
    if getattr(p, "size", 1) < 1000:
        return special.logit(p)
    with np.errstate(all="ignore"):  # SciPy's takes eight times as long over many rows
        return np.log(p / (1 - p))


LINKS = {
    "identity": Link(np.asarray, lambda u: u),
    "log": Link(np.log, sp.exp),
    "logit": Link(
        _logit, lambda u: sp.exp(u - LogAddExp(0, u)), lambda u: sp.exp(-LogAddExp(0, u))
    ),
    "probit": Link(
        special.ndtri, lambda u: sp.exp(LogNormalCdf(u)), lambda u: sp.exp(LogNormalCdf(-u))
    ),
    "cloglog": Link(
        lambda p: np.log(-np.log1p(-p)),
        lambda u: sp.exp(LogExtremeCdf(u)),
        lambda u: sp.exp(-sp.exp(Capped(u))),
    ),
}


def natural_link(low: sp.Expr, high: sp.Expr) -> str:
    """The link that suits a range."""
    return ("identity", "log", "logit")[(low != -sp.oo) + (high != sp.oo)]


def onto_range(
    symbol: sp.Symbol, low: sp.Expr, high: sp.Expr, u: sp.Symbol
) -> dict[sp.Expr, sp.Expr]:
    """The substitution that keeps ``symbol`` between the ends, whatever the real number u is."""
    name = natural_link(low, high)
    if name == "identity":
        return {symbol: u}
    if name == "logit":
        # Unlike the link's own, this form has derivatives that keep their digits at both ends.
        share, rest = (sp.exp(-LogAddExp(0, v)) for v in (-u, u))
        width = high - low
        return {
            symbol: low + width * share,
            high - symbol: width * rest,
            symbol - high: -width * rest,
        }
    return {symbol: low + sp.exp(u) if high == sp.oo else high - sp.exp(u)}


def from_range(value: Any, low: Any, high: Any) -> np.ndarray:
    """The u that `onto_range` takes to ``value``."""
    no_high = isinstance(high, float) and math.isinf(high)
    if isinstance(low, float) and math.isinf(low):
        return np.asarray(value) if no_high else np.log(high - value)
    return np.log(value - low) if no_high else special.logit((value - low) / (high - low))
