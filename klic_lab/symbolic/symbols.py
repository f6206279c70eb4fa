"""The library's own symbols, and the reading of values and domains that users give."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.errors import KlicError

REAL = sp.Interval(-sp.oo, sp.oo)
POSITIVE = sp.Interval.open(0, sp.oo)
UNIT = sp.Interval.open(0, 1)


class Own(sp.Symbol):
    """A built-in family's symbol: it prints by its name, yet never equals a user's symbol."""

    def sort_key(self, order: Any = None) -> tuple:
        # The observation comes first, so that a score prints as x - mean.
        kind, (count, (name,)), *rest = super().sort_key(order)
        return kind, (count, (name if name != "x" else "",)), *rest

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = self.name if len(self.name) == 1 else rf"\mathrm{{{self.name}}}"
        return text if exp is None else f"{text}^{{{exp}}}"


def expression(value: object, what: str) -> sp.Expr:
    """A number or SymPy expression as SymPy. Text is refused, since parsing would run it."""
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    try:
        converted = sp.sympify(value, strict=True)
    except sp.SympifyError:
        converted = None
    if not isinstance(converted, sp.Expr) or converted.is_Matrix:
        raise KlicError(
            "invalid_input", f"{what} must be one number or SymPy expression, not {value!r}."
        )
    return converted


def with_abs(formula: sp.Expr) -> sp.Expr:
    """The formula with |u| for √(u²), which SymPy writes only where it knows that u is real."""

    def opened(power: sp.Pow) -> sp.Expr:
        squares = [f for f in sp.Mul.make_args(power.base) if f.is_Pow and f.exp.is_even]
        sizes = (sp.Abs(square.base) ** (square.exp * power.exp) for square in squares)
        return sp.Mul(*sizes, (power.base / sp.Mul(*squares)) ** power.exp) if squares else power

    return formula.replace(lambda e: e.is_Pow and not e.exp.is_integer, opened)


def interval(domain: object, what: str) -> sp.Interval:
    """A pair (low, high) as an open interval; a SymPy interval keeps its closed ends."""
    if isinstance(domain, Sequence) and len(domain) == 2:
        domain = sp.Interval.open(*(expression(end, what) for end in domain))
    if not isinstance(domain, sp.Interval) or domain.free_symbols:
        raise KlicError(
            "invalid_input", f"{what} must be a pair of numbers (low, high) with low < high."
        )
    return domain


def assumed_domain(symbol: sp.Symbol) -> sp.Interval:
    if symbol.is_nonnegative:
        return POSITIVE
    return sp.Interval.open(-sp.oo, 0) if symbol.is_nonpositive else REAL


def spanning(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """A function of a fresh positive symbol that takes every value between the ends.

    That is how SymPy is told of a range: p in (0, 1) becomes t/(1 + t).
    """
    t = sp.Dummy(positive=True)
    if low.is_finite:
        return (low + high * t) / (1 + t) if high.is_finite else low + t
    return high - t if high.is_finite else t - 1 / t


def stand_in(symbol: sp.Symbol, low: sp.Expr, high: sp.Expr, discrete: bool = False) -> sp.Dummy:
    """A fresh real symbol that knows the sign which its range implies."""
    if discrete and not low.is_positive:
        return sp.Dummy(symbol.name, real=True, nonnegative=low.is_nonnegative or None)
    if low.is_nonnegative:
        return sp.Dummy(symbol.name, positive=True)
    if high.is_nonpositive:
        return sp.Dummy(symbol.name, negative=True)
    return sp.Dummy(symbol.name, real=True)


def variable_beside(x: sp.Symbol, others: Iterable[sp.Expr]) -> sp.Symbol:
    """``x``, or a symbol like it under another name if the expressions already use its name."""
    taken = {symbol.name for other in others for symbol in other.free_symbols}
    name = next(name for name in (x.name, "y", "z", "w", "response") if name not in taken)
    return x if name == x.name else Own(name, **x.assumptions0)


@lru_cache(maxsize=8192)
def count_parts(formula: sp.Basic) -> int:
    """How many it would have if written out in full, which is what a pass over it costs."""
    return 1 + sum(map(count_parts, formula.args))


def divisors(formula: sp.Basic, *symbols: sp.Symbol) -> list[sp.Expr]:
    """What the formula divides by, wherever that involves one of the symbols."""
    bases = {power.base for power in formula.atoms(sp.Pow) if power.exp.is_negative}
    return list(sp.ordered(base for base in bases if base.has(*symbols)))


def is_huge(value: sp.Basic) -> bool:
    return bool(value.is_Rational and abs(value) > 1000)


def substituted(formula: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """``xreplace``, but SymPy is kept from spelling out a huge factorial or power."""
    held = {}
    if any(is_huge(number) for value in point.values() for number in value.atoms(sp.Rational)):
        for part in formula.atoms(sp.gamma, sp.loggamma, sp.factorial, sp.Pow):
            if is_huge(size := substituted(part.args[-1], point)):
                base = substituted(part.args[0], point)
                held[part] = (
                    base ** size.evalf() if part.is_Pow else part.func(size, evaluate=False)
                )
    return formula.xreplace({**point, **held})


def by_name(values: Mapping[Any, Any] | None) -> dict[str, Any]:
    """Values keyed by symbols or by their names, keyed by name."""
    items = () if values is None else values.items()
    return {getattr(key, "name", key): value for key, value in items}


def in_order(symbols: Iterable[sp.Symbol]) -> tuple[sp.Symbol, ...]:
    return tuple(sorted(symbols, key=lambda symbol: symbol.name))
