"""Integrals, sums and roots that stay in a formula, and give their value when asked."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from sympy.core.symbol import Str

from klic_lab.limits import open_ended, spend
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.compiling import to_numpy
from klic_lab.symbolic.layout import Named
from klic_lab.symbolic.pieces import denominators, smooth_switches
from klic_lab.symbolic.symbols import count_parts

from .quadrature import integrate, narrow_peaks, zeros
from .series import add_up, add_up_carefully


class _Evaluates(sp.Expr):
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        value = _constant(self)
        return sp.Float(value, precision=min(prec, 53 if isinstance(value, float) else 80))

    def doit(self, **hints: Any) -> sp.Expr:
        return self

    def _eval_simplify(self, **options: Any) -> sp.Expr:
        return self


class Integral(_Evaluates, sp.Integral):
    """A SymPy integral whose ``evalf`` finds narrow peaks and tests the tails."""


class Sum(_Evaluates, sp.Sum):
    """A SymPy sum whose ``evalf`` adds the terms."""


class Routine(sp.Atom):
    """A Python function held inside an expression. Routines with one ``key`` are equal."""

    def __new__(cls, function: Callable[..., Any], key: int) -> "Routine":
        routine = super().__new__(cls)
        routine.function, routine.key = lru_cache(maxsize=64)(function), key
        return routine

    def __getnewargs__(self) -> tuple[Callable[..., Any], int]:
        return self.function.__wrapped__, self.key

    def _hashable_content(self) -> tuple[int]:
        return (self.key,)


class Root(_Evaluates, Named):
    """A named solution of equations: ``Root(name, index, routine, *values)``.

    It prints as its name. Once the values are numbers it is ``routine(*values)[index]``.
    """

    is_commutative = True
    is_extended_real = True

    @classmethod
    def named(cls, name: str, index: int, routine: Routine, *values: sp.Expr) -> "Root":
        return cls(Str(name), sp.Integer(index), routine, *values)

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args[3:]).free_symbols

    @property
    def is_number(self) -> bool:
        return not self.free_symbols


def _evaluating() -> Any:
    return open_ended("Evaluating", "The formula has too many integrals within integrals.")


def has_closed_form(e: sp.Basic) -> bool:
    return not e.has(sp.Integral, sp.Sum, Root)


@_evaluating()
def value_of(e: sp.Expr, point: Mapping[sp.Symbol, float]) -> float:
    """The formula as a float, with 40 digits to spare for cancellation."""
    return float(_value(e, point))


def _value(e: sp.Expr, point: Mapping[sp.Symbol, float], careful: bool = True) -> Any:
    """A float; or, for a sum that floats would spoil and when ``careful``, an mpmath number."""
    spend(300 + 20 * count_parts(e))
    if isinstance(e, Root):
        index, routine, *values = e.args[1:]
        return float(routine.function(*(value_of(v, point) for v in values))[int(index)])
    if isinstance(e, sp.Integral | sp.Sum):
        with np.errstate(all="ignore"):
            return _total(e, point, careful)
    formula, parts = _opened(e)
    numbers = {d: _value(part, point, careful) for part, d in parts.items()} | dict(point)
    value = formula.xreplace({s: sp.Float(v, 50) for s, v in numbers.items()}).evalf(30)
    return float(value) if value.is_extended_real else np.nan


@lru_cache(maxsize=512)
@_evaluating()
def _constant(e: sp.Expr) -> Any:
    return _value(e, {})


@lru_cache(maxsize=512)
def _opened(e: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Dummy]]:
    """The formula with a symbol for each outermost integral, sum and root."""
    parts, walk = {}, sp.preorder_traversal(e)
    for part in walk:
        if isinstance(part, sp.Integral | sp.Sum | Root):
            parts[part] = sp.Dummy(real=True)
            walk.skip()
    return e.xreplace(parts), parts


def _total(e: sp.Expr, point: Mapping[sp.Symbol, float], careful: bool) -> Any:
    # SymPy merges an integral of an integral into one with two sets of limits.
    *inner, (x, *ends) = e.limits
    formula, parts = _opened(e.func(e.function, *inner) if inner else e.function)
    moving = {part: dummy for part, dummy in parts.items() if x in part.free_symbols}
    given = {s: v for s, v in point.items() if s != x}
    numbers = given | {d: value_of(part, given) for part, d in parts.items() if part not in moving}
    symbols = tuple(formula.free_symbols - {x, *moving.values()})
    arguments, values = (x, *symbols, *moving.values()), [numbers[s] for s in symbols]
    low, high = (value_of(end, given) for end in ends)

    def nested(at: float) -> list[float]:
        return [_value(part, given | {x: float(at)}, careful=False) for part in moving]

    def fast(at: np.ndarray) -> np.ndarray:
        compiled = _compiled(formula, arguments, "numpy")
        inside = np.ones((len(at), len(moving)))
        if moving:  # an inner integral is worth its cost only where the weight is not negligible
            weight = np.abs(compiled(at, *values, *(inside * np.arange(2, 2 + len(moving))).T))
            weight = np.nan_to_num(weight * np.gradient(at) if len(at) > 1 else weight)
            for i in np.flatnonzero(np.abs(weight) > 1e-24 * np.abs(weight).max()):
                inside[i] = nested(at[i])
        return np.broadcast_to(compiled(at, *map(np.float64, values), *inside.T), at.shape)

    def exact(at: mpmath.mpf) -> mpmath.mpf:
        return _compiled(formula, arguments, "mpmath")(at, *map(mpmath.mpf, values), *nested(at))

    if isinstance(e, sp.Sum):
        smooth = careful and not moving and not _oscillates(formula, x)
        return (add_up_carefully if smooth else add_up)(fast, exact, low, high)
    changes = [u for u in _breaks(formula, x) if not u.has(*moving.values())]
    switches = [_compiled(u, (x, *symbols), "numpy") for u in changes]
    kinks = {kink for switch in switches for kink in zeros(switch, values, low, high)}
    for slope in _slopes(formula, x, *moving.values()) if careful else ():
        kinks |= narrow_peaks(_compiled(slope, (x, *symbols), "numpy"), values, low, high)
    return integrate(fast, exact, [low, *sorted(kinks), high])


@lru_cache(maxsize=512)
def _compiled(formula: sp.Expr, arguments: tuple, module: str) -> Callable[..., Any]:
    plain = {s: sp.Symbol(f"v{i}", real=True) for i, s in enumerate(arguments)}
    renamed = formula.xreplace(plain | {sp.zoo: sp.nan})  # log 0, outside a mixture's support
    # SymPy prints this function without its brackets for SciPy, and its constant for mpmath.
    renamed = renamed.replace(sp.betainc_regularized, sp.Function("beta_share"))
    symbols = list(plain.values())
    if module == "numpy":
        return to_numpy(symbols, _through_logs(renamed))
    own = {"beta_share": partial(mpmath.betainc, regularized=True)}
    return sp.lambdify(symbols, renamed, [own, module], docstring_limit=0)


def _through_logs(e: sp.Expr) -> sp.Expr:
    """A power and a factorial overflow long before their ratio does."""
    log_gamma = sp.Function("log_gamma")
    steep = any(map(_is_steep, e.atoms(sp.Pow, sp.Rational)))
    if not (steep or e.has(sp.gamma) or (e.is_Mul and any(f.is_Float for f in e.args))):
        return e
    if isinstance(e, sp.log) and isinstance(e.args[0], sp.gamma):
        return log_gamma(*e.args[0].args)
    if isinstance(e, sp.log) and e.args[0].is_Mul:  # each density of a mixture, in one piece
        return sp.log(_through_logs(sp.expand_mul(e.args[0], deep=False)))
    if not e.is_Mul:
        return e.func(*map(_through_logs, e.args))
    logs, rest = [], []
    for factor in e.args:
        base, power = factor.as_base_exp()
        if isinstance(base, sp.gamma):
            logs.append(power * log_gamma(*base.args))
        elif not power.is_Integer or base == sp.E or (factor.is_Float and factor > 0):
            logs.append(power * _through_logs(sp.log(base)))
        elif _is_steep(factor) and factor.is_Rational:
            logs.append(sp.log(abs(factor).evalf(20)))
            rest.append(sp.sign(factor))
        elif _is_steep(factor):
            logs.append(power * sp.log(abs(base)))
            rest.append(sp.sign(base) ** (power % 2))
        else:
            rest.append(_through_logs(factor))
    return sp.Mul(*rest) * sp.Function("exp_")(sp.Add(*logs))


def _is_steep(factor: sp.Expr) -> bool:
    """A high power, or a number so long that it may be a factorial."""
    if factor.is_Rational:
        return bool(max(abs(factor.p), factor.q) > 10**30)
    return bool(factor.is_Pow and factor.exp.is_Integer and abs(factor.exp) > 60)


@lru_cache(maxsize=512)
def _breaks(formula: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """The functions of x at whose zeros the integrand may have a kink, a jump or a pole."""
    return smooth_switches(formula, x) + denominators(formula, x)


@lru_cache(maxsize=512)
def _slopes(formula: sp.Expr, x: sp.Symbol, *nested: sp.Symbol) -> set[sp.Expr]:
    """The slope of the logarithm of the integrand's density, and of each in a mixture."""
    inner = (part for log in formula.atoms(sp.log) for part in log.atoms(sp.Mul, sp.exp))
    found = set()
    for product in (formula, *inner):
        powers = [f.as_base_exp() for f in sp.Mul.make_args(product) if f.has(x)]
        logs = [k * sp.log(b) for b, k in powers if not k.is_Rational or abs(k) > 20]
        found.add(derivative(sp.Add(*logs), x))
    return {e for e in found if e.has(x) and not e.has(sp.Derivative, *nested)}


def _oscillates(formula: sp.Expr, x: sp.Symbol) -> bool:
    """Whether a few terms may give a false picture of those between them."""
    alternates = any(p.exp.has(x) and p.base.is_negative for p in formula.atoms(sp.Pow))
    return alternates or formula.has(sp.floor, sp.ceiling, sp.Mod, sp.sin, sp.cos)
