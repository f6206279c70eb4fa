"""Formulas that are 0/0 at one value of a parameter, as a GEV's is at shape 0."""

from collections.abc import Collection, Mapping

import sympy as sp

from klic_lab.errors import KlicError

from .symbols import divisors


def singular_values(e: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
    """Those of the numbers in ``point`` that make a denominator of ``e`` zero."""
    bases = divisors(e, *point)
    return {
        symbol: sp.nsimplify(value)
        for symbol, value in point.items()
        if value.is_number
        and any(b.free_symbols == {symbol} and b.subs(symbol, value).is_zero for b in bases)
    }


def with_limit_branches(e: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """The formula with a branch for each value in ``point`` at which it has only a limit."""
    for symbol, value in singular_values(e, point).items():
        if e.subs(symbol, value).has(sp.nan, sp.zoo):
            limit = _taylor(e, symbol, value, 1)
            e = e if limit is None else sp.Piecewise((limit, sp.Eq(symbol, value)), (e, True))
    return e


def with_taylor_branches(e: sp.Expr, parameters: Collection[sp.Symbol]) -> sp.Expr:
    """The formula with each branch for one value of a parameter made fit to differentiate twice.

    It becomes the series of the general branch, since alone it has no slope in that parameter.
    """

    def expanded(*branches: sp.Tuple) -> sp.Expr:
        (general, case), *rest = branches
        if isinstance(case, sp.Ne) and len(rest) == 1:
            case, rest = ~case, [(general, True)]
        if not isinstance(case, sp.Eq) or case.lhs not in parameters or not case.rhs.is_number:
            return sp.Piecewise(*branches)
        if (series := _taylor(sp.Piecewise(*rest), case.lhs, case.rhs, 3)) is None:
            raise KlicError(
                "no_closed_form",
                f"SymPy cannot differentiate the density across its branch for {case.lhs} = "
                f"{case.rhs}. Fix that parameter, or use project for numbers.",
            )
        return sp.Piecewise((series, case), *rest)

    return e.replace(sp.Piecewise, expanded)


def _taylor(e: sp.Expr, symbol: sp.Symbol, value: sp.Expr, terms: int) -> sp.Expr | None:
    """The first terms of the series about the value; None at a pole, or if SymPy finds none."""
    if e.is_infinite:
        return e
    if isinstance(e, sp.Piecewise):
        cases = [(_taylor(piece, symbol, value, terms), case) for piece, case in e.args]
        return None if any(piece is None for piece, _ in cases) else sp.Piecewise(*cases)
    try:
        series = sp.series(e, symbol, value, terms).removeO()
    except (sp.PoleError, NotImplementedError, TypeError, ValueError):
        return None
    return series if series.is_polynomial(symbol) else None
