"""Formulas as a textbook prints them, where SymPy's own layout differs."""

import re
from collections.abc import Iterable
from math import gcd
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from .layout import Named

_MOST_DIGITS = 100  # of a number that is printed in full


def text(formula: Any) -> str:
    return _Text().doprint(formula)


def tex(formula: Any) -> str:
    return _TeX().doprint(formula)


def positive_first(total: sp.Expr) -> list[sp.Expr]:
    """Γ(1 + 2/α) − Γ(1 + 1/α)², where SymPy would open with the minus."""
    terms = total.as_ordered_terms()
    first = min(terms, key=lambda term: term.could_extract_minus_sign())
    return [first, *(term for term in terms if term is not first)]


def width(e: sp.Basic) -> float:
    """About how many letters wide it is when typeset."""
    if e.is_Matrix:
        return 2 + sum(max(map(width, e[:, j])) + 2 for j in range(e.cols))
    if e.is_Rational:
        return len(str(_readable(sp.Integer(max(abs(e.p), e.q)))))
    if e.is_Atom or isinstance(e, Named):
        return 1 if "\\" in (name := sp.latex(e)) and "mathrm" not in name else len(str(e))
    if isinstance(e, sp.exp):
        return 1 + 0.6 * width(e.exp)
    if isinstance(e, sp.Piecewise):
        return max(width(piece) for piece, _ in e.args) + 14
    if e.is_Add:
        return sum(map(width, e.args)) + 2.3 * (len(e.args) - 1)
    if e.is_Mul:
        sides = (sp.Mul.make_args(side) for side in sp.fraction(e))
        return max(sum(width(f) + 1.5 * f.is_Add for f in side) for side in sides)
    if e.is_Pow:
        return width(e.base) + 1.5 * e.base.is_Add + 0.7 * width(e.exp)
    return 3.5 + sum(map(width, e.args))


def _readable(e: Any) -> Any:
    """Rounded, if it is a number too long to read. Python refuses to print the longest."""
    long = isinstance(e, sp.Rational) and max(abs(e.p), e.q) >= 10**_MOST_DIGITS
    return e.evalf() if long else e


class _Textbook:
    """The choices that plain text and TeX share."""

    def _print(self, e: Any, **options: Any) -> str:
        return super()._print(_readable(e), **options)  # type: ignore[misc]

    def _as_ordered_terms(self, total: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return positive_first(total)

    def _print_Mul(self, e: sp.Expr) -> str:
        """π/√6 for SymPy's √6 π/6, and sign(x − μ) for its −sign(μ − x)."""
        constant, factors = e.as_coeff_mul()
        for factor in factors:
            if constant < 0 and isinstance(factor, sp.sign) and _is_backwards(factor.args[0]):
                return self._print(-e / factor * sp.Function("sign")(-factor.args[0]))
            root = factor.is_Pow and factor.base.is_Integer and factor.exp == sp.S.Half
            if root and (shared := gcd(int(factor.base), constant.q)) > 1:
                top, bottom = sp.fraction(sp.Mul(*(f for f in factors if f != factor)))
                top = sp.Mul(abs(constant.p), sp.sqrt(factor.base / shared), top)
                bottom = sp.Mul(constant.q // shared, sp.sqrt(shared), bottom)
                return "-" * bool(constant < 0) + self._over(top, bottom)
        return super()._print_Mul(e)  # type: ignore[misc]

    def _over(self, top: sp.Expr, bottom: sp.Expr) -> str:
        raise NotImplementedError

    def _print_Add(self, e: sp.Expr, order: Any = None) -> str:
        """(ν + 1)/2, where SymPy has ν/2 + 1/2."""
        shares = {abs(term.as_coeff_Mul()[0]) for term in e.args}
        share = min(shares)
        plain = all(term.as_coeff_Mul()[1].is_Atom for term in e.args)
        if plain and len(shares) == 1 and share.is_Rational and share.p == 1 < share.q:
            return self._over(e * share.q, sp.S(share.q))
        return super()._print_Add(e, order)  # type: ignore[misc]


class _Text(_Textbook, StrPrinter):
    def _print_Abs(self, e: sp.Expr) -> str:
        return self._print_Function(_forwards(e))

    def _over(self, top: sp.Expr, bottom: sp.Expr) -> str:
        above = f"({self._print(top)})" if top.is_Add else self._print(top)
        return above + (f"/({self._print(bottom)})" if bottom.is_Mul else f"/{self._print(bottom)}")


class _TeX(_Textbook, LatexPrinter):
    def _over(self, top: sp.Expr, bottom: sp.Expr) -> str:
        return rf"\frac{{{self._print(top)}}}{{{self._print(bottom)}}}"

    def _print(self, e: Any, **options: Any) -> str:
        """A name that is a word is set off from its neighbours in a product."""
        printed = super()._print(e, **options)
        is_name = isinstance(e, sp.Symbol | Named)
        word = is_name and re.match(r"{?(\\mathrm{)?[A-Za-z]{2}", printed)
        return rf"\mathinner{{{printed}}}" if word else printed

    def _print_Mul(self, e: sp.Expr) -> str:
        """½ log 2π, with the logarithm off the top of the fraction."""
        share, rest = e.as_coeff_Mul()
        if isinstance(rest, sp.log) and share.is_Rational and share.q > 1:
            return rf"{self._print(share)} {self._print(rest)}"
        return super()._print_Mul(e)

    def _print_MatrixBase(self, e: sp.MatrixBase) -> str:
        rows = (" & ".join(rf"\displaystyle {self._print(v)}" for v in row) for row in e.tolist())
        return r"\begin{bmatrix}" + r" \\[6pt] ".join(rows) + r"\end{bmatrix}"

    def _print_polygamma(self, e: sp.Expr, exp: str | None = None) -> str:
        return self._applied(r"\psi" + "'" * int(e.args[0]), e, exp)

    def _print_loggamma(self, e: sp.Expr, exp: str | None = None) -> str:
        return self._applied(r"\log\Gamma", e, exp)

    def _print_log(self, e: sp.Expr, exp: str | None = None) -> str:
        (inner,) = e.args
        if isinstance(inner, sp.gamma):
            return self._applied(r"\log\Gamma", inner, exp)
        return self._applied(r"\log", e, exp)

    def _print_gamma(self, e: sp.Expr, exp: str | None = None) -> str:
        return self._applied(r"\Gamma", e, exp)

    def _print_Abs(self, e: sp.Expr, exp: str | None = None) -> str:
        return super()._print_Abs(_forwards(e), exp)

    def _applied(self, name: str, e: sp.Expr, exp: str | None) -> str:
        applied = rf"{name}\!\left({self._print(e.args[-1])}\right)"
        return applied if exp is None else f"{{{applied}}}^{{{exp}}}"


def _forwards(e: sp.Abs) -> sp.Abs:
    return sp.Abs(-e.args[0], evaluate=False) if _is_backwards(e.args[0]) else e


def _is_backwards(e: sp.Expr) -> bool:
    """Whether it is μ − x: SymPy chooses between that and x − μ by the alphabet."""
    terms = sp.Add.make_args(e)
    return {"x", "y"} & _lone(-term for term in terms) > {"x", "y"} & _lone(terms)


def _lone(terms: Iterable[sp.Expr]) -> set[str]:
    return {term.name for term in terms if term.is_Symbol}
