"""Symbolic work: reducing a difference to zero, and closed forms for what cannot be summed."""

from collections.abc import Callable

import sympy as sp

from klic_lab.symbolic.symbols import spanning

from .arithmetic import intended
from .domain import Range
from .structure import LARGEST_ARGUMENT, is_tame, name

MOST_OPERATIONS = 150


def proves(reference: sp.Basic, answer: sp.Basic, where: dict[str, Range]) -> bool:
    """Whether a fixed list of rewritings reduces the difference to zero."""
    both = sp.Tuple(reference, answer)
    if not is_tame(both) or sp.count_ops(both) > MOST_OPERATIONS:
        return False
    floats = {number: intended(number) for number in both.atoms(sp.Float)}
    if None in floats.values():
        return False
    both = both.xreplace({number: sp.Rational(value) for number, value in floats.items()})
    if not is_tame(both):
        return False
    symbols = [symbol for symbol in both.free_symbols if symbol.is_Symbol and name(symbol) in where]
    forms = {name(symbol): _spanning(where[name(symbol)]) for symbol in symbols}
    left, right = both.xreplace({symbol: forms[name(symbol)] for symbol in symbols})
    difference = left - right
    entries = difference if isinstance(difference, sp.MatrixBase) else [difference]
    return all(map(_vanishes, entries))


def _spanning(where: Range) -> sp.Expr:
    """The symbol in a form that tells SymPy its range, if that is an open interval."""
    low, high = where.low, where.high
    if where.whole or any(where.closed) or not (low.is_number and high.is_number):
        return where.symbol
    return spanning(low, high) if low.is_finite or high.is_finite else sp.Dummy(real=True)


def _one_index(expression: sp.Expr) -> sp.Expr:
    expression = sp.factor_terms(expression.expand())
    return expression.replace(
        lambda node: isinstance(node, sp.Sum | sp.Integral), lambda node: node.as_dummy()
    )


def _factor_inside(expression: sp.Expr) -> sp.Expr:
    expression = expression.replace(sp.log, lambda x: sp.log(sp.factor(x)))
    return expression.replace(sp.Pow, lambda base, exponent: sp.factor(base) ** exponent)


_REWRITINGS: list[Callable[[sp.Expr], sp.Expr]] = [
    lambda e: e.doit(deep=True) if e.has(sp.MatrixSymbol) and not e.has(sp.Sum, sp.Integral) else e,
    sp.expand,
    lambda e: _one_index(e) if e.has(sp.Sum, sp.Integral) else e,
    lambda e: sp.expand_func(
        e.replace(sp.loggamma, lambda x: sp.log(sp.gamma(x)) if x.is_positive else sp.loggamma(x))
    ),
    lambda e: sp.expand(_factor_inside(e)),
    sp.cancel,
    sp.gammasimp,
]


def _vanishes(difference: sp.Expr) -> bool:
    for rewrite in _REWRITINGS:
        difference = rewrite(difference)
        if difference == 0 or getattr(difference, "is_ZeroMatrix", False):
            return True
    return False


def closed_form(expression: sp.Basic) -> sp.Basic:
    """The expression with the sums and integrals done that SymPy can do."""
    # A long sum is done for a general limit, which is put back without being computed.
    ends = {
        end
        for total in expression.atoms(sp.Sum, sp.Product)
        for limit in total.limits
        for end in limit[1:]
    }
    long = {
        end: sp.Dummy(integer=True, positive=True)
        for end in ends
        if end.is_Integer and end > LARGEST_ARGUMENT / 10
    }
    with sp.evaluate(False):
        general = expression.xreplace(long)
    if not is_tame(general):
        return expression
    done = general.doit()
    with sp.evaluate(False):
        return done.xreplace({symbol: end for end, symbol in long.items()})
