"""Arithmetic on numbers and matrices alike, which builds an expression and computes nothing."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from klic_lab.checker import notation
from klic_lab.checker.notation import minus, rewritten

from .tree import MOST_NESTING


def lazy(function: Any, *arguments: Any) -> Any:
    return function(*arguments, evaluate=False)


def quotient(top: Any, bottom: Any) -> Any:
    return product([top, power(bottom, sp.S.NegativeOne)])


def power(base: Any, exponent: Any) -> Any:
    return sp.MatPow(base, exponent) if base.is_Matrix else lazy(sp.Pow, base, exponent)


def _log(x: Any, base: Any = None) -> Any:
    is_natural = base is None or base is sp.E
    return lazy(sp.log, x) if is_natural else quotient(_log(x), _log(sp.S(base)))


def exponential(x: Any) -> Any:
    return lazy(sp.exp, x)


def product(factors: list[Any]) -> Any:
    """A row times a column is a number, which may then be added to other numbers."""
    if sum(bool(factor.is_Matrix) for factor in factors) > MOST_NESTING:  # each nests the last
        raise TypeError(f"a product may have {MOST_NESTING} matrices at most")
    numbers, running = [], None
    for factor in factors:
        if not factor.is_Matrix:
            numbers.append(factor)
        elif isinstance(running, AnyIdentity | None):
            running = factor
        elif not isinstance(factor, AnyIdentity):
            running = sp.MatMul(running, factor)
            if running.shape == (1, 1):
                numbers, running = [*numbers, sp.Trace(running)], None
    number = numbers[0] if len(numbers) == 1 else lazy(sp.Mul, *numbers)
    return number if running is None else sp.MatMul(number, running) if numbers else running


class AnyIdentity(sp.Identity):
    """The identity matrix, until its neighbours show its size."""


def total(terms: list[Any]) -> Any:
    if not any(term.is_Matrix for term in terms):
        return lazy(sp.Add, *terms)
    sized = next((t for t in terms if t.is_Matrix and not t.has(AnyIdentity)), terms[0])
    return sp.MatAdd(*(fitted(term, sized) for term in terms))


def fitted(value: Any, other: Any) -> Any:
    """0 or a multiple of I, at the size of the matrix that it is added to or equals."""
    if other.is_Matrix and value is sp.S.Zero:
        return sp.ZeroMatrix(*other.shape)
    if other.is_Matrix and not other.has(AnyIdentity):
        size = other.shape[0]
        return rewritten(value, lambda n: sp.Identity(size) if isinstance(n, AnyIdentity) else None)
    return value


OWN_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": lambda x, order=None: power(
        x, sp.S.Half if order is None else quotient(sp.S.One, order)
    ),
    "log": _log,
    "log10": lambda x: _log(x, 10),
    "log2": lambda x: _log(x, 2),
    "log1p": lambda x: _log(total([sp.S.One, x])),
    "expm1": lambda x: minus(exponential(x), sp.S.One),
    "logit": lambda p: _log(quotient(p, minus(sp.S.One, p))),
    "expit": lambda x: quotient(exponential(x), total([sp.S.One, exponential(x)])),
    "Phi": lambda x: product([sp.S.Half, lazy(sp.erfc, quotient(x, -sp.sqrt(2)))]),
    "phi": lambda x: quotient(
        exponential(quotient(power(x, sp.S(2)), sp.S(-2))), sp.sqrt(2 * sp.pi)
    ),
    "Rational": quotient,
    "Matrix": lambda rows: rows if rows.is_Matrix else sp.ImmutableMatrix([rows]),
    "tr": lambda x: sp.Trace(x) if x.is_Matrix else x,
    "det": lambda x: sp.Determinant(x) if x.is_Matrix else x,
    "inv": lambda x: power(x, sp.S.NegativeOne),
    "E": lambda x: notation.VectorMean(x) if x.is_Matrix else notation.Mean(x),
    "Var": lambda x: notation.VectorVariance(x) if x.is_Matrix else notation.Variance(x),
    "Cov": lambda x, y=None: OWN_FUNCTIONS["Var"](x) if y is None else _covariance(x, y),
}


def _covariance(x: Any, y: Any) -> Any:
    if x.is_Matrix or y.is_Matrix:
        raise TypeError("the covariance of two vectors is not read, so write it as a mean")
    return notation.Covariance(x, y)
