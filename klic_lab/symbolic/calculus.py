"""Derivatives by the sum, product and chain rules.

SymPy's ``diff`` asks of every partial result whether it is zero, which costs far more than
the differentiation.
"""

from functools import lru_cache

import sympy as sp

from klic_lab.limits import spend

_CHAINED = (sp.exp, sp.log, sp.gamma, sp.loggamma, sp.polygamma, sp.erfc)


@lru_cache(maxsize=8192)
def derivative(e: sp.Expr, by: sp.Symbol) -> sp.Expr:
    """The derivative away from any kinks, whose delta terms `pieces.spikes` gives."""
    if e == by:
        return sp.S.One
    if not e.has(by):
        return sp.S.Zero
    spend(30 * len(e.args))
    if e.is_Add:
        return sp.Add(*(derivative(term, by) for term in e.args))
    if e.is_Mul:
        moving = (i for i, factor in enumerate(e.args) if factor.has(by))
        return sp.Add(
            *(sp.Mul(*e.args[:i], derivative(e.args[i], by), *e.args[i + 1 :]) for i in moving)
        )
    if e.is_Pow and e.exp.is_Rational:
        return sp.Mul(e.exp, e.base ** (e.exp - 1), derivative(e.base, by))
    if e.is_Pow:
        through_power = derivative(e.exp, by) * sp.log(e.base) if e.exp.has(by) else 0
        return e * (through_power + e.exp * derivative(e.base, by) / e.base)
    if isinstance(e, _CHAINED) and not any(order.has(by) for order in e.args[:-1]):
        return e.fdiff(len(e.args)) * derivative(e.args[-1], by)
    if isinstance(e, sp.Abs):
        return sp.sign(e.args[0]) * derivative(e.args[0], by)
    if isinstance(e, sp.sign | sp.Heaviside):
        return sp.S.Zero
    if isinstance(e, sp.Piecewise):
        return sp.Piecewise(*((derivative(piece, by), case) for piece, case in e.args))
    return e.diff(by).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
