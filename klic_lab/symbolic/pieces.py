"""A formula in x as smooth pieces between known points, however its kinks are spelt."""

from functools import cmp_to_key, lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy import oo

from .calculus import derivative
from .isolate import isolate
from .kinks import Branches, Side, Size, in_signs, on_side, switches, switches_in
from .signs import Ranged, sign_of
from .symbols import divisors
from .tidy import is_small, tidy


class Piece(NamedTuple):
    """What a formula, or a tuple of formulas, equals between two points."""

    low: sp.Expr
    high: sp.Expr
    formula: Any


class _Unknown(Exception):
    """The points at which the formula changes branch cannot be found, or not put in order."""


@lru_cache(maxsize=512)
def pieces(e: sp.Basic, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> tuple[Piece, ...] | None:
    """The pieces from left to right, or None if they cannot be told.

    A point that may lie outside the range, for some values of the symbols, is kept.
    """
    if not any(u.has(x) for u in switches(e)):
        return (Piece(low, high, e),)
    if any(x in part.free_symbols for part in e.atoms(sp.Integral, sp.Sum)):
        return None
    formula = _in_sides(e, x)
    try:
        points = _in_order([p for u in _sides(formula, x) for p in _crossings(u, x)], low, high)
    except _Unknown:
        return None
    first = _beside(formula, x, points[0] if points else _within(low, high), -1)
    found = [Piece(low, high, first)]
    for point in points:
        if (branch := _beside(formula, x, point, 1)) != found[-1].formula:
            found[-1:] = found[-1]._replace(high=point), Piece(point, high, branch)
    return tuple(found)


def smooth_switches(e: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """Smooth functions of x, at whose zeros the formula changes branch: u ± k for |u| < k."""
    written = [u for u in switches(e) if u.has(x)]
    return _sides(_in_sides(e, x), x) if any(map(switches, written)) else written


def denominators(e: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    """The functions of x at whose zeros the formula may have a pole."""
    signed = (base.args[0] if isinstance(base, sp.Abs) else base for base in divisors(e, x))
    return [base for base in signed if not base.is_positive]


def roots_of(u: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """The real zeros and poles of u, or None if they cannot all be found."""
    try:
        return _crossings(u, x)
    except _Unknown:
        return None


def value_at(e: sp.Expr, x: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """The formula at a point where it is continuous, though no branch may claim the point."""
    return (_beside(_in_sides(e, x), x, point, 1) if switches(e) else e).xreplace({x: point})


def spikes(branches: Branches, first: sp.Symbol, second: sp.Symbol) -> sp.Expr:
    """The delta terms that kinks add to a log-density's second derivative in two parameters.

    A cusp adds none: its curvature is infinite instead.
    """
    angles = {u: branches.angle(branches.formula, u) or 0 for u in branches.kinks}
    terms = (a * u.diff(first) * u.diff(second) * sp.DiracDelta(u) for u, a in angles.items())
    return in_signs(sp.Add(*terms))


def _in_sides(e: sp.Basic, x: sp.Symbol) -> sp.Basic:
    """The formula with every branch chosen by the `Side` or `Size` of a smooth switch."""
    # SymPy may ask for the value of an integral that is a constant, so its own kinks must stay.
    constants = (t for t in e.atoms(sp.Integral, sp.Sum) if t.is_number and switches(t.function))
    if held := {total: sp.Dummy(real=True) for total in constants}:
        return _in_sides(e.xreplace(held), x).xreplace({d: total for total, d in held.items()})
    if not e.has(sp.Piecewise, sp.Max, sp.Min, sp.Heaviside) and not any(
        map(switches, switches(e))
    ):
        return e.replace(sp.Abs, Size).replace(sp.sign, Side)  # the usual case, and far quicker
    ranges = {s: sp.Interval.open(s.low, s.high) for s in e.atoms(Ranged) if s.low != s.high}
    ends = ranges.pop(x).args[:2] if x in ranges else (0 if x.is_nonnegative else -oo, oo)
    return Branches(e, x, sp.Tuple(*ends), ranges).formula


def _sides(formula: sp.Basic, x: sp.Symbol) -> list[sp.Expr]:
    return [u for u in switches_in(formula) if u.has(x)]


def _beside(formula: sp.Basic, x: sp.Symbol, point: sp.Expr, way: int) -> Any:
    """The branch just to the right of a point, or just to its left if ``way`` is −1."""
    signs = {}
    for u in _sides(formula, x):
        whole = sp.Mul(*u.as_numer_denom())  # it has the sign of u, and no pole
        value = tidy(whole.xreplace({x: point}))
        value = way * tidy(derivative(whole, x).xreplace({x: point})) if value == 0 else value
        signs[u] = sign_of(value) or sp.sign(value)
    return in_signs(on_side(formula, signs))


def _crossings(u: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    if not u.has(x) or sign_of(u):
        return []
    slope = derivative(u, x)
    if not slope.has(x):
        return [tidy(-u.xreplace({x: 0}) / slope)]
    if not is_small(u):
        raise _Unknown
    if u.is_rational_function(x):
        bases = [part.as_base_exp()[0] for part in sp.Mul.make_args(sp.factor(u)) if part.has(x)]
        if len(bases) > 1 or sp.degree(bases[0], x) == 1:
            return [root for base in bases for root in _crossings(base, x)]
    if not (bend := derivative(slope, x)).has(x):
        centre = tidy(-slope.xreplace({x: 0}) / bend)
        if (sign := sign_of(square := tidy(-2 * u.xreplace({x: centre}) / bend))) is None:
            raise _Unknown
        return [centre + way * tidy(sp.sqrt(square)) for way in (-1, 1) if sign >= 0]
    root = isolate(u, x) if sign_of(slope) else None
    if root is None or not tidy(root).is_real or tidy(u.xreplace({x: root})) != 0:
        raise _Unknown
    return [tidy(root)]


def _in_order(points: list[sp.Expr], low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
    def compare(a: sp.Expr, b: sp.Expr) -> int:
        if (sign := sign_of(tidy(a - b))) is None:
            raise _Unknown
        return sign

    inside = [p for p in points if not {sign_of(p - low), sign_of(high - p)} & {0, -1}]
    inside.sort(key=cmp_to_key(compare))
    return [p for i, p in enumerate(inside) if not i or compare(p, inside[i - 1])]


def _within(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    if low.is_infinite:
        return sp.S.Zero if high.is_infinite else high - 1
    return low + 1 if high.is_infinite else (low + high) / 2
