"""Symbols that know their range, and the questions of sign that those ranges settle."""

import math
import random
from collections.abc import Iterable
from functools import lru_cache
from itertools import permutations
from math import fsum, prod
from typing import Any

import sympy as sp

from klic_lab.limits import spend

from .special import special
from .symbols import assumed_domain, count_parts, spanning

_LARGEST = 120  # SymPy's reasoning about signs is slow on larger formulas
_TRIALS = (0.37, 0.81, 0.58)
_SPREAD = ((0.2, 0.1), (0.8, 3.0), (0.4, 3.0), (0.7, 30.0), (0.2, 10.0))
_IN_FLOATS: dict[type, Any] = {
    sp.Add: lambda *terms: fsum(terms),
    sp.Mul: lambda *factors: prod(factors),
    sp.Pow: math.pow,
    sp.exp: math.exp,
    sp.log: math.log,
    sp.gamma: math.gamma,
    sp.Abs: abs,
    sp.polygamma: special.polygamma,
    sp.zeta: special.zeta,
}


class Ranged(sp.Dummy):
    """A stand-in for a value between ``low`` and ``high``, which are equal if it is known."""

    low: sp.Expr
    high: sp.Expr
    above: "Ranged | None" = None  # a symbol that this one exceeds, as upper exceeds lower

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))  # SymPy pickles only a symbol's name and assumptions


def ranged(name: str, low: Any = -sp.oo, high: Any = sp.oo, **assumptions: Any) -> Ranged:
    low, high = sp.S(low), sp.S(high)
    side = "positive" if low >= 0 and high > 0 else "negative" if low < 0 and high <= 0 else "real"
    symbol = Ranged(name, **{side: True} | assumptions)
    symbol.low, symbol.high = low, high
    return symbol


def narrow(margin: sp.Expr) -> list[sp.Expr]:
    """Cut ranges to where ``margin`` is positive, if it is simple. Returns it in a list if so."""
    pairs = permutations(margin.atoms(Ranged), 2)
    if (ends := _line(margin)) and min(ends) < 0 < max(ends):
        constant, rest = margin.as_coeff_Add()
        slope, symbol = rest.as_coeff_Mul()
        setattr(symbol, "low" if slope > 0 else "high", -constant / slope)
    elif pair := next((pair for pair in pairs if margin == pair[0] - pair[1]), None):
        if any(symbol.above is not None or symbol.high.is_finite for symbol in pair):
            return []
        pair[0].above = pair[1]
    else:
        return []
    sign_of.cache_clear()
    _trial_signs.cache_clear()
    return [margin]


def exact(e: sp.Expr) -> sp.Expr:
    """The expression with each short decimal as the fraction that it spells."""
    spelt = {number: sp.Rational(repr(float(number))) for number in e.atoms(sp.Float)}
    return e.xreplace({number: value for number, value in spelt.items() if is_short(value)})


def is_short(number: sp.Expr) -> bool:
    """Whether it is a fraction on which exact arithmetic cannot run away."""
    return number.is_Rational and max(abs(number.p), number.q) <= 1000


def known_values(expression: sp.Basic) -> dict[sp.Symbol, sp.Expr]:
    return {s: s.low for s in expression.atoms(Ranged) if s.low == s.high}


@lru_cache(maxsize=8192)
def sign_of(expression: sp.Expr) -> int | None:
    """1, 0 or -1 if the ranges of the symbols prove it; otherwise None."""
    spend(5 * (size := count_parts(expression)))
    if (sign := evident_sign(expression)) is not None:
        return sign
    if size >= _LARGEST or expression.has(sp.Integral, sp.Sum):
        return None
    if len(_trial_signs(expression)) == 2 or (_line(expression) and not expression.is_integer):
        return None
    if known := {symbol: value.evalf(30) for symbol, value in known_values(expression).items()}:
        terms = [term.xreplace(known) for term in sp.Add.make_args(expression)]
        expression = sp.Add(*terms)
        # A root is known only to rounding, and may sit exactly where a moment ceases to exist.
        if expression.is_Number and abs(expression) < 1e-11 * abs(terms[0]):
            return 0
    if (sign := _assumed_sign(expression)) is not None or size > 45:
        return sign
    if any(power.exp.is_Integer and abs(power.exp) > 8 for power in expression.atoms(sp.Pow)):
        return None
    if any(not 1e-300 < abs(number) < 1e300 for number in expression.atoms(sp.Float)):
        return None  # To factor, SymPy would spell out all its digits.
    roots = [term for term in sp.Add.make_args(expression) if _is_root(term)]
    for root in roots if expression.is_Add and len(roots) <= 2 else ():
        gap = sp.expand(root**2 - (expression - root) ** 2)
        if not any(map(_is_root, sp.Add.make_args(gap))) and sign_of(gap) == 1:
            return sign_of(root)
    symbols = expression.atoms(Ranged)
    free = {s: spanning(s.low, s.high) for s in symbols if s.low.is_finite or s.high.is_finite}
    growth = {
        e: (1 + sp.Dummy(positive=True)) ** s
        for e in expression.atoms(sp.exp)
        if (s := _assumed_sign(e.exp))
    }
    if (sign := _assumed_sign(sp.factor(expression.xreplace(free | growth)))) is not None:
        return sign
    gaps = {s: s.above + sp.Dummy(positive=True) for s in symbols if s.above is not None}
    return _assumed_sign(sp.factor(expression.xreplace(gaps))) if gaps else None


def evident_sign(e: sp.Expr) -> int | None:
    """The sign where the parts settle it, without SymPy's slow reasoning."""
    if isinstance(e, Ranged) and e.low == e.high:
        return int(sp.sign(e.low))
    if e.is_Atom:
        return _assumed_sign(e)
    if e.is_Add and (line := _line(e)):
        return 1 if min(line) >= 0 else -1 if max(line) <= 0 else None
    if e.is_Add or e.is_Mul:
        signs = [evident_sign(part) for part in e.args]
        if not all(signs):
            return None
        return prod(signs) if e.is_Mul else signs[0] if len(set(signs)) == 1 else None  # type: ignore[arg-type]
    if e.is_Pow and (e.exp.is_Rational or evident_sign(e.exp)):
        base = evident_sign(e.base)
        return base if base == 1 else (-1) ** abs(int(e.exp)) if base and e.exp.is_Integer else None
    if isinstance(e, sp.exp | sp.gamma | sp.polygamma) and evident_sign(e.args[-1]) == 1:
        order = e.args[0] if isinstance(e, sp.polygamma) else sp.S.One
        return (-1) ** int(order + 1) if order.is_Integer and order > 0 else None
    return None


def _is_root(term: sp.Expr) -> bool:
    return any(factor.is_Pow and factor.exp == sp.S.Half for factor in sp.Mul.make_args(term))


def _line(e: sp.Expr) -> list[sp.Expr]:
    """Its values at the ends of a symbol's range, if it is a line in that symbol."""
    constant, rest = e.as_coeff_Add()
    slope, symbol = rest.as_coeff_Mul()
    if not isinstance(symbol, Ranged) or symbol.low == symbol.high:
        return []
    return [constant + slope * end for end in (symbol.low, symbol.high)]


def seeming_sign(e: sp.Expr) -> int | None:
    """The sign that trial values suggest. It proves nothing, but is enough to choose a layout."""
    if (sign := evident_sign(e)) or _line(e):
        return sign
    return min(signs) if len(signs := _trial_signs(e)) == 1 else None


@lru_cache(maxsize=8192)
def _trial_signs(e: sp.Expr) -> frozenset[int]:
    signs = set()
    for share, reach in _SPREAD if e.free_symbols else _SPREAD[:1]:
        point = _trial_values(e.free_symbols, share, reach)
        try:
            terms = [_roughly(term, point) for term in sp.Add.make_args(e)]
            if abs(total := fsum(terms)) > 1e-6 * fsum(map(abs, terms)) > 1e-9:
                signs.add(1 if total > 0 else -1)
        except (ArithmeticError, ValueError, KeyError):
            continue
    return frozenset(signs)


def _roughly(e: sp.Expr, point: dict[sp.Symbol, float]) -> float:
    if e.is_Atom:
        return point[e] if e.is_Symbol else float(e) if e.is_extended_real else math.nan
    return float(_IN_FLOATS[e.func](*(_roughly(part, point) for part in e.args)))


def _assumed_sign(expression: sp.Expr) -> int | None:
    if expression.is_extended_positive:
        return 1
    return -1 if expression.is_extended_negative else 0 if expression.is_zero else None


def value_within(low: Any, high: Any, share: float, reach: float = 3.0) -> float:
    """A point of the range: ``share`` of the way along it, or along ``reach`` if it has no end."""
    low, high = float(low), float(high)
    if low > -float("inf"):
        return low + share * (high - low if high < float("inf") else reach)
    return high - share * reach if high < float("inf") else (share - 0.3) * reach


def trial_point(symbols: Iterable[sp.Symbol], share: float) -> dict[sp.Symbol, sp.Expr]:
    values = _trial_values(symbols, share).items()
    return {s: sp.Integer(v) if isinstance(v, int) else sp.Float(v, 60) for s, v in values}


def _trial_values(
    symbols: Iterable[sp.Symbol], share: float, reach: float = 3.0
) -> dict[sp.Symbol, float]:
    jitter, point = random.Random(share), {}
    for symbol in sorted(symbols, key=lambda symbol: symbol.name):
        known = isinstance(symbol, Ranged)
        low, high = (symbol.low, symbol.high) if known else assumed_domain(symbol).args[:2]
        value = value_within(low, high, share + jitter.uniform(-0.18, 0.18), reach)
        whole = symbol.is_integer and low != high
        point[symbol] = int(3 * value) + 1 if whole else value
    for symbol in point:
        if (below := getattr(symbol, "above", None)) in point:
            point[symbol] = point[below] + abs(point[symbol])
    return point


def vanishes(expression: sp.Expr) -> bool:
    """Whether an identity holds: to 40 digits at three arbitrary values of the symbols."""
    if expression == 0 or expression.has(sp.Integral, sp.Sum):
        return expression == 0
    if evident_sign(expression):
        return False
    terms = sp.Add.make_args(expression)
    for share in _TRIALS:
        point = trial_point(expression.free_symbols, share)
        values = [term.xreplace(point).evalf(60) for term in terms]
        if not all(value.is_number and value.is_finite for value in values):
            return False
        # A lone term has nothing to cancel against, so it is zero only if a factor is.
        if len(terms) == 1:
            return expression.is_Mul and any(f.is_Add and vanishes(f) for f in expression.args)
        if abs(sum(values)) > 1e-40 * sum(map(abs, values)):
            return False
    return True
