"""A log-density at given points, right to nearly every digit."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import log1p

from klic_lab.limits import Cost, spend
from klic_lab.symbolic.compiling import open_logs, stabilise, to_numpy
from klic_lab.symbolic.symbols import count_parts

_CANCELLATION = 1e8  # terms this many times their sum leave it fewer than eight digits
_MPMATH = {
    "LogAddExp": lambda u, v: mpmath.log(mpmath.exp(u) + mpmath.exp(v)),
    "LogNormalCdf": lambda z: mpmath.log(mpmath.ncdf(z)),
    "LogExtremeCdf": lambda u: mpmath.log(-mpmath.expm1(-mpmath.exp(min(u, 20)))),
    "Capped": lambda u: u,
}


def log_density_at(
    log_density: sp.Expr, symbols: Sequence[sp.Symbol], values: Sequence[Any], error: float = 0
) -> np.ndarray:
    """Evaluate in floats, and again in 50 digits wherever the terms nearly cancel.

    That is slow, so it is not done to avoid an ``error`` that the caller can bear.
    """
    symbols, shape = tuple(symbols), np.broadcast_shapes(*map(np.shape, values))
    spend(60, 50 * math.prod(shape))
    with np.errstate(all="ignore"):
        terms = _terms(log_density, symbols)(*(np.asarray(value, float) for value in values))
        total = np.array(np.broadcast_to(sum(terms), shape), dtype=float)
        doubtful = sum(map(np.abs, terms)) > _CANCELLATION * (1 + np.abs(total)) + error / 2**-52
    if doubtful.any():
        points = np.stack([np.broadcast_to(value, shape)[doubtful] for value in values], axis=1)
        distinct, place = np.unique(points, axis=0, return_inverse=True)
        exact, calls = _in_mpmath(log_density, symbols), count_parts(log_density) * len(distinct)
        spend(calls)
        job = f"Finding {len(distinct):,} log-densities whose terms nearly cancel"
        with Cost(calls=calls).accept(job, "Use fewer values."), mpmath.workdps(50):
            redone = [complex(exact(*map(mpmath.mpf, point))).real for point in distinct.tolist()]
        total[doubtful] = np.array(redone)[place]
    return total


@lru_cache(maxsize=512)
def _terms(log_density: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> Callable[..., Any]:
    terms = sp.Add.make_args(stabilise(open_logs(log_density)))
    return to_numpy(symbols, [_absorbing_zero(term) for term in terms])


def _absorbing_zero(term: sp.Expr) -> sp.Expr:
    """The term with 0 log 0 read as 0, as it is at the end of a support or a domain."""
    for factor in term.args if term.is_Mul else ():
        if isinstance(factor, sp.log | log1p) and not (term / factor).is_number:
            name = "xlogy" if isinstance(factor, sp.log) else "xlog1py"
            return sp.Function(name)(term / factor, *factor.args)
        if factor.is_Add and any(part.has(sp.log) for part in factor.args):
            return sp.Add(*(_absorbing_zero(term / factor * part) for part in factor.args))
    return term


@lru_cache(maxsize=64)
def _in_mpmath(log_density: sp.Expr, symbols: tuple[sp.Symbol, ...]) -> Callable[..., Any]:
    return sp.lambdify(symbols, log_density, [_MPMATH, "mpmath"], dummify=True)
