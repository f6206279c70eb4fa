"""From a textbook formula to NumPy code that keeps its digits."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p
from sympy.printing.numpy import SciPyPrinter

from klic_lab.errors import needing

from .differences import differenced
from .special import LIBRARIES, NAMESPACE, in_doubles


class LogAddExp(sp.Function):
    """log(eᵘ + eᵛ)."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[argindex - 1] - self)


class LogNormalCdf(sp.Function):
    """log Φ(z)."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-(self.args[0] ** 2) / 2 - self) / sp.sqrt(2 * sp.pi)


class Capped(sp.Function):
    """An exponent, held numerically below the size at which 0 × eᵘ would be undefined."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.One


class LogExtremeCdf(sp.Function):
    """log{1 − exp(−eᵘ)}."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        (u,) = self.args
        return sp.exp(u - sp.exp(Capped(u)) - self)


class GammaGap(sp.Function):
    """The m-th derivative of log Γ at a + h, less that at a. Arguments: m, a, h."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        order, base, gap = self.args
        if argindex == 2:
            return GammaGap(order + 1, base, gap)
        return sp.polygamma(order, base + gap)


def stabilise(expr: sp.Expr) -> sp.Expr:
    """The same function, without the overflows and cancellations of its textbook form."""
    expr = expr.replace(sp.log, _stable_log)
    expr = expr.replace(lambda node: node.is_Add and node.has(sp.exp), _one_apart)
    expr = expr.replace(lambda node: node.is_Mul and node.has(sp.exp), _divide_through)
    return expr.replace(lambda node: node.is_Add and node.has(sp.loggamma), _pair_log_gammas)


def with_logs_opened(expr: sp.Expr) -> sp.Expr:
    """Logarithms of products as sums, with log Γ for every factorial."""
    expr = expr.replace(sp.beta, lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b))
    expr = expr.replace(
        sp.binomial, lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1))
    )
    expr = expr.replace(sp.factorial, lambda n: sp.gamma(n + 1))
    return expr.replace(sp.log, _log_of_factors)


def open_logs(expr: sp.Expr) -> sp.Expr:
    """The same, and powers with unknown exponents as exponentials."""
    return with_logs_opened(expr).replace(
        lambda node: (
            node.is_Pow
            and not node.exp.is_number
            and bool(node.base.is_positive or (node.base.is_Add and not node.exp.is_integer))
        ),
        lambda node: sp.exp(node.exp * _log_of_factors(node.base)),
    )


def _log_of_factors(u: sp.Expr) -> sp.Expr:
    if isinstance(u, sp.Piecewise):
        return sp.Piecewise(*((_log_of_factors(value), case) for value, case in u.args))
    if u == 0:
        return -sp.oo
    logs, signless = [], []
    for factor in sp.Mul.make_args(u):
        base, power = factor.as_base_exp()
        if isinstance(base, sp.gamma):
            logs.append(power * sp.loggamma(*base.args))
        # Only a positive base has a real power that is not a whole number.
        elif base.is_positive or not (power.is_integer and power.is_number):
            logs.append(power * (sp.log(base) if base == factor else _log_of_factors(base)))
        else:
            signless.append(factor)
    base, power = sp.Mul(*signless).as_base_exp()
    return sp.Add(*logs) + (power * sp.log(base) if power.is_odd else sp.log(base**power))


def _stable_log(u: sp.Expr) -> sp.Expr:
    size, rest = u.as_coeff_Add()
    slope, erf = rest.as_coeff_Mul()
    if isinstance(erf, sp.erf) and abs(slope) == size:
        return sp.log(2 * size) + LogNormalCdf(sp.sign(slope) * sp.sqrt(2) * erf.args[0])
    if isinstance(u, sp.erfc):
        return sp.log(2) + LogNormalCdf(-sp.sqrt(2) * u.args[0])
    if not u.is_Add or u.is_number:
        return sp.log(u)
    if u.has(sp.exp) and all(term.is_positive for term in u.args):
        return reduce(LogAddExp, (_log_of_factors(term) for term in u.args))
    top, bottom = sp.fraction(sp.together(u)) if u.has(sp.exp) else (u, sp.S.One)
    if bottom.is_Add and top.is_positive and bottom.is_positive:  # one less a logistic function
        return _stable_log(top) - _stable_log(bottom)
    if isinstance(1 - u, sp.exp):
        return LogExtremeCdf(_log_of_factors(-(1 - u).args[0]))
    if isinstance(1 + u, sp.exp):
        return (1 + u).args[0] + LogExtremeCdf(_log_of_factors((1 + u).args[0]))
    return log1p(u - 1) if sp.S.One in u.args else sp.log(u)


def _one_apart(total: sp.Expr) -> sp.Expr:
    """c(eᵘ − 1), which is small when u is."""
    size, rest = total.as_coeff_Add()
    if size != 0 and isinstance(power := -rest / size, sp.exp) and not power.args[0].is_Symbol:
        return -size * expm1(power.args[0])
    for term in total.args:
        for power in sp.Mul.make_args(term):
            if isinstance(power, sp.exp) and not power.args[0].is_Symbol:
                size = term / power
                if not size.is_number and -size in total.args:
                    return total - term + size + size * expm1(power.args[0])
    return total


def _divide_through(product: sp.Expr) -> sp.Expr:
    """(x − eᵘ)ᵏe⁻ᵏᵘ as (xe⁻ᵘ − 1)ᵏ, whose derivative has no two terms that cancel."""
    for factor in product.args:
        base, power = factor.as_base_exp()
        for term in base.args if base.is_Add and power.is_Integer else ():
            unit = term.as_coeff_Mul()[1]
            if isinstance(unit, sp.exp) and unit**-power in product.args:
                divided = sp.Add(*(part / unit for part in base.args))
                return product / factor * unit**power * divided**power
    return product


def _pair_log_gammas(total: sp.Expr) -> sp.Expr:
    """Join log Γ(a + h) − log Γ(a), whose two halves are huge and nearly equal for large a."""
    terms = total.as_coefficients_dict()
    gammas = [term for term in sp.ordered(terms) if isinstance(term, sp.loggamma)]
    # log Γ(x + 1) holds no parameter, so it is the last choice of partner.
    gammas.sort(key=lambda term: term.args[0].is_Add)
    for lower in gammas:
        for upper in gammas:
            base = lower.args[0]
            gap = upper.args[0] - base
            if terms[upper] == -terms[lower] and not gap.free_symbols & base.free_symbols:
                pair = terms[upper] * GammaGap(0, base, gap)
                return pair + _pair_log_gammas(total - terms[upper] * (upper - lower))
    return total


def ready_for_cse(formulas: list[Any], digits: int) -> list[Any]:
    """With each constant log Γ as a decimal. Otherwise cse would spell out its factorial."""
    constants = {g: g.evalf(digits) for g in sp.Tuple(*formulas).atoms(sp.loggamma) if g.is_number}
    return [formula.xreplace(constants) for formula in formulas]


def to_numpy(arguments: Sequence[Any], outputs: Any) -> Callable[..., Any]:
    """A NumPy function of expressions, or nested lists of them, with shared parts done once."""
    # Sums are ordered by name, so fixed names give the same rounding in every process.
    plain = [sp.Symbol(f"_a{j:03}", **symbol.assumptions0) for j, symbol in enumerate(arguments)]
    renaming = dict(zip(arguments, plain, strict=True))
    leaves: list[Any] = []
    _each_leaf(
        lambda leaf: leaves.append(differenced(sp.sympify(leaf)).xreplace(renaming)), outputs
    )
    leaves = ready_for_cse(leaves, digits=20)
    shared, reduced = _shared_parts(leaves)
    settings = {"fully_qualified_modules": False, "inline": True, "allow_unknown_functions": True}
    with needing("SciPy", "A special function in this formula"):
        function = sp.lambdify(
            plain,
            leaves,
            [NAMESPACE, *LIBRARIES],
            _Printer(settings),
            cse=lambda _: (shared, _each_leaf(lambda _: reduced.pop(0), outputs)),
            docstring_limit=0,
        )
    names = function.__globals__
    for name in function.__code__.co_names:
        if isinstance(names.get(name), np.ufunc) and not hasattr(np, name):
            names[name] = in_doubles(names[name])
    return function


def _shared_parts(formulas: list[Any]) -> tuple[list[Any], list[Any]]:
    """SymPy's cse, which misses that a second derivative such as z²w is z times a first, zw."""
    names = sp.numbered_symbols("_s")
    shared, reduced = sp.cse(formulas, names)
    for j, formula in enumerate(reduced):
        for z in (f.base for f in sp.Mul.make_args(formula) if f.is_Pow and f.exp == 2):
            if (first := formula / z).is_Mul and first in reduced:
                shared.append((name := next(names), first))
                reduced[reduced.index(first)], reduced[j] = name, z * name
                break
    return shared, reduced


def _each_leaf(change: Callable[[Any], Any], node: Any) -> Any:
    nested = isinstance(node, list | tuple)
    return [_each_leaf(change, part) for part in node] if nested else change(node)


class _Printer(SciPyPrinter):
    """Avoids `numpy.select` and general powers, which are many times slower than these."""

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        code = self._print(sp.nan)
        for value, case in reversed(expr.args):
            value = self._print(value)
            code = value if case == sp.true else f"where({self._print(case)}, {value}, {code})"
        return code

    def _print_And(self, expr: sp.And) -> str:
        # SymPy's own stacks the conditions, and fails where only some of them vary by row.
        return "(" + " & ".join(self._print(case) for case in expr.args) + ")"

    def _print_Or(self, expr: sp.Or) -> str:
        return "(" + " | ".join(self._print(case) for case in expr.args) + ")"

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if expr.exp in (-4, -3, -2, 3, 4):
            return f"small_power({self._print(expr.base)}, {expr.exp})"
        return super()._print_Pow(expr, rational)
