"""Reading an expression's tree: its symbols, its kinks, and whether SymPy may safely work on it."""

import math
from collections.abc import Iterator
from functools import lru_cache
from random import Random
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import AppliedUndef

from klic_lab.symbolic.kinks import switches

from .expectations import is_probabilistic, written_out
from .names import canonical
from .notation import MOMENTS, At, Moment, minus, rewritten, substituted

LARGEST_ARGUMENT = 10_000
STEPS = (sp.Abs, sp.sign, sp.Heaviside, sp.Min, sp.Max, sp.Piecewise, sp.floor, sp.ceiling, sp.Mod)
_VARIABLES = (sp.Symbol, sp.IndexedBase, sp.MatrixSymbol)


class Unknown(Exception):
    """A value that cannot be computed. The message completes "The answer ..."."""


def key(symbol: sp.Basic) -> Any:
    """Symbols match by name, but a dummy index must not capture a symbol named like it."""
    if isinstance(symbol, sp.Dummy):
        return symbol
    return name(symbol)


def name(symbol: Any) -> str:
    """The name by which a symbol is matched. That of a sequence ends in []."""
    if isinstance(symbol, sp.IndexedBase):
        return f"{canonical(symbol.name)}[]"
    return canonical(symbol if isinstance(symbol, str) else symbol.name)


@lru_cache(maxsize=4096)
def plain(node: sp.Basic) -> sp.Basic:
    """The node itself, or for notation such as a derivative, a formula that has its value."""
    if isinstance(node, sp.UnevaluatedExpr | sp.Idx):
        return plain(node.args[0])
    if isinstance(node, AppliedUndef):
        return _with_stand_ins(tamed(node))
    if isinstance(node, MOMENTS):
        raise Unknown("has a mean that cannot be taken")
    if isinstance(node, At):
        variable, point, _ = node.limits[0]
        return plain(substituted(differentiated(node.function), {variable: point}))
    if isinstance(node, sp.Derivative):
        return plain(_derivative(node))
    if isinstance(node, sp.Subs | sp.Limit):
        result = _with_stand_ins(tamed(node))
        result = result.doit(integrals=False)
        if result.has(sp.Derivative, sp.Subs, sp.Limit):
            raise Unknown("has a limit that SymPy cannot take")
        return plain(result)
    if is_probabilistic(node):
        try:
            return plain(written_out(tamed(node)))
        except NotImplementedError as error:
            raise Unknown(str(error)) from None
    if isinstance(node, sp.Integral) and any(len(limit) < 3 for limit in node.limits):
        result = tamed(node).doit()
        if result.has(sp.Integral):
            raise Unknown("has an integral without limits that SymPy cannot do")
        return plain(result)
    return node


def differentiated(expression: sp.Basic) -> sp.Basic:
    """The expression with its derivatives taken."""
    return rewritten(expression, lambda n: plain(n) if isinstance(n, sp.Derivative | At) else None)


def _derivative(node: sp.Derivative) -> sp.Basic:
    tamed(node, numbers_only=True)
    inner = _with_stand_ins(differentiated(node.expr))
    # SymPy differentiates |x| only for a real x.
    real: dict[Any, Any] = {s: sp.Dummy(real=True) for s in node.variables if s.is_Symbol}
    real |= {b: sp.IndexedBase(b.name, real=True) for b in inner.atoms(sp.IndexedBase)}
    if inner.has(*STEPS):
        real = {s: sp.Dummy(real=True) for s in free(inner).values() if s.is_Symbol} | real
    back = {dummy: symbol for symbol, dummy in real.items()}
    counts = [(real.get(variable, variable), count) for variable, count in node.variable_count]
    result = rewritten(inner, real.get).diff(*counts, simplify=False)
    result = result.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    if result.has(sp.Derivative):
        result = result.doit(integrals=False)
    if result.has(sp.Derivative):
        raise Unknown("has a derivative that SymPy cannot take")
    return rewritten(result, back.get)


def stand_in(function: Any, arity: int) -> sp.Lambda:
    """A smooth function with no special properties, to test an undefined ``f`` with."""
    random = Random(function.__name__)
    inputs = sp.symbols(f"u:{arity}", cls=sp.Dummy)
    level, *slopes = (sp.Rational(random.randint(11, 97), 53) for _ in range(arity + 1))
    line = level + sum(slope * (u - 1) for slope, u in zip(slopes, inputs, strict=True))
    factor = 1 + line**2 if function(*inputs).is_nonnegative else line
    return sp.Lambda(inputs, factor * sp.exp(-sum(u**2 for u in inputs) / 7))


def _with_stand_ins(node: sp.Basic) -> sp.Basic:
    return node.replace(
        lambda part: isinstance(part, AppliedUndef),
        lambda call: stand_in(call.func, len(call.args))(*call.args),
    )


def tamed(node: sp.Basic, numbers_only: bool = False) -> sp.Basic:
    """The node, refused unless it `is_tame`."""
    if not is_tame(node, numbers_only):
        raise Unknown("holds numbers too large to work with")
    return node


def walk(node: sp.Basic) -> Iterator[sp.Basic]:
    """Every part of the expression in its plain form."""
    node = plain(node)
    yield node
    if not isinstance(node, sp.IndexedBase):
        for part in node.args:
            yield from walk(part)


@lru_cache(maxsize=65536)
def free(node: sp.Basic) -> dict[Any, sp.Basic]:
    """The free symbols, sequences and matrices, by ``key``."""
    node = plain(node)
    if isinstance(node, ExprWithLimits):
        found = dict(free(node.function))
        for variable, *ends in node.limits:
            found.pop(key(plain(variable)), None)
            found |= free(sp.Tuple(*ends))
        return found
    found = {key(node): node} if isinstance(node, _VARIABLES) else {}
    if not isinstance(node, sp.IndexedBase):
        for part in node.args:
            found = free(part) | found
    return found


@lru_cache(maxsize=1024)
def singularities(expression: sp.Basic) -> list[sp.Basic]:
    """Quantities that are zero where the expression may kink, jump, peak or blow up."""
    nodes = list(walk(expression))
    found = switches(sp.Tuple(*(node for node in nodes if isinstance(node, STEPS))))
    found += [minus(*node.args) for node in nodes if isinstance(node, sp.KroneckerDelta)]
    found += [node.args[0] for node in nodes if isinstance(node, sp.Pow | sp.log)]
    return [u for u in dict.fromkeys(found) if free(u) and not u.has(ExprWithLimits)]


def components(expression: sp.Basic) -> set[sp.Basic]:
    """The terms of each sum of exponentials, such as a mixture's density."""
    sums = [node for node in walk(expression) if node.is_Add]
    groups = [[term for term in node.args if term.has(sp.exp)] for node in sums]
    return {term for group in groups if len(group) > 1 for term in group}


def is_tame(expression: sp.Basic, numbers_only: bool = False) -> bool:
    """Whether SymPy can rearrange the expression without building an enormous integer.

    With ``numbers_only`` it is not to be expanded, so (1 − p)^5000 does no harm.
    """
    if numbers_only:
        expression = rewritten(expression, _without_long_power)
    try:
        return math.isfinite(_size(expression, {}))
    except OverflowError:
        return False


def _without_long_power(node: sp.Basic) -> sp.Basic | None:
    is_long = node.is_Pow and node.exp.is_Integer and (node.base.is_Add or node.base.is_Symbol)
    return rewritten(node.base, _without_long_power) if is_long and node.free_symbols else None


def _size(node: sp.Basic, bound: dict[sp.Basic, float]) -> float:
    """A rough upper bound on the integers that expanding the node could produce."""
    if node.is_Rational:
        return float(max(abs(node.p), node.q))
    if node.is_Float:
        return max(abs(float(node)), 1)
    if (
        not node.args
        or isinstance(node, sp.MatrixSymbol)
        or (is_probabilistic(node) and node.is_symbol)
    ):
        return bound.get(node, 1)
    if isinstance(node, ExprWithLimits):
        for variable, *ends in reversed(node.limits):
            bound = bound | {variable: max((_size(end, bound) for end in ends), default=1)}
        inner, count = _size(node.function, bound), max(bound.values())
        return inner**count if isinstance(node, sp.Product) else inner * count
    sizes = [_size(part, bound) for part in node.args]
    if node.is_Mul:
        return math.prod(sizes)
    if isinstance(node, sp.Pow | sp.MatPow):
        return max(sizes[0], 1.1) ** sizes[1]
    if isinstance(node, sp.exp):
        return 3 if not node.has(sp.log) else min(sizes[0], 1e3) ** min(sizes[0], 1e3)
    if isinstance(node, sp.Derivative):
        return sizes[0] * 10.0 ** sum(sizes[1:])
    if isinstance(node, sp.Function) and not isinstance(node, (sp.log, Moment, *STEPS)):
        if max(sizes) > LARGEST_ARGUMENT:
            raise OverflowError
        is_constant = node.free_symbols <= set(bound)
        return min(max(sizes), 50) ** min(max(sizes), 50) if is_constant else max(sizes)
    return sum(sizes)
