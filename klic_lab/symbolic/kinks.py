"""Where a formula changes branch, and whether it has a kink there, however that is spelt.

``Abs``, ``Max``, ``Min``, ``sign``, ``Heaviside`` and ``Piecewise`` all choose a branch by the sign
of some expression u, which is called a switch. A kink is a switch that moves with the parameters,
and across which the formula or its slope jumps: Laplace's log-density has one, and Huber's none.
"""

import random
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from itertools import combinations, permutations, product
from typing import Any

import sympy as sp

from .symbols import assumed_domain, spanning

_BRANCHING = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Rel)
_MOST_CASES = 243  # combinations of signs that are tried, beyond which they are sampled
_ROUNDING = 1e-10  # of constants that were typed as decimals


def switches(formula: sp.Basic) -> list[sp.Expr]:
    """The expressions at whose zeros a formula changes branch, as they are written in it."""
    found = set()
    for node in formula.atoms(*_BRANCHING) if formula.has(*_BRANCHING) else ():
        if not isinstance(node, sp.Max | sp.Min | sp.Rel):
            found.add(node.args[0])
        elif all(isinstance(part, sp.Expr) for part in node.args):
            found |= {first - second for first, second in combinations(node.args, 2)}
    return list(sp.ordered(found))


class Side(sp.Function):
    """The sign of a switch. Its derivative is 0, since what a kink adds is counted apart."""

    is_real = True

    @staticmethod
    def _imp_(u: Any) -> Any:
        return 1.0 * (u > 0) - (u < 0)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero


class Size(sp.Function):
    """The absolute value of a switch."""

    is_real = True


def on_side(formula: Any, signs: Mapping[sp.Expr, Any]) -> Any:
    """The branch of a formula in `Side` and `Size` on which some switches have given signs."""
    sides = {Side(u): sp.S(sign) for u, sign in signs.items()}
    return formula.xreplace(sides | {Size(u): sign * u for u, sign in signs.items()})


def switches_in(formula: sp.Basic) -> list[sp.Expr]:
    """The switches of a formula in `Side` and `Size`."""
    return list(sp.ordered({node.args[0] for node in formula.atoms(Side, Size)}))


def without_sizes(formula: Any) -> Any:
    return formula.replace(Size, lambda u: Side(u) * u)


def in_signs(formula: Any) -> Any:
    """The formula in SymPy's own ``sign`` and ``Abs``."""
    return formula.replace(Side, sp.sign).replace(Size, sp.Abs)


class Branches:
    """A log-density's branches and its kinks.

    Args:
        written: The log-density.
        x: The observation.
        support: Its lowest and highest value.
        parameters: The range of each symbol that is estimated.

    Examples:
        >>> from sympy import Interval, Max, Min, Piecewise, oo, symbols
        >>> from klic_lab.symbolic.kinks import Branches
        >>> x, m = symbols("x m")
        >>> line = Interval(-oo, oo)
        >>> Branches(Piecewise((x - m, x < m), (m - x, True)), x, (-oo, oo), {m: line}).kinks
        (-m + x,)
        >>> clipped = Max(-1, Min(x - m, 1))
        >>> Branches(clipped * (clipped / 2 - x + m), x, (-oo, oo), {m: line}).kinks
        ()
    """

    def __init__(
        self,
        written: sp.Expr,
        x: sp.Symbol,
        support: tuple[sp.Expr, sp.Expr],
        parameters: Mapping[sp.Symbol, sp.Interval],
    ) -> None:
        self.written, self.x, self.support, self.parameters = written, x, support, parameters

    @cached_property
    def _inside(self) -> dict[sp.Symbol, sp.Expr]:
        """Each symbol as a function of a positive number, which takes it through its range."""
        ranges = {s: assumed_domain(s).args[:2] for s in self.written.free_symbols}
        ranges |= {s: domain.args[:2] for s, domain in self.parameters.items()}
        ends = zip(self.support, (-sp.oo, sp.oo), strict=True)
        ranges[self.x] = tuple(end if end.is_number else widest for end, widest in ends)
        return {s: spanning(*ranges[s]) for s in sp.ordered(ranges)}

    @cached_property
    def formula(self) -> sp.Expr:
        """The log-density with every branch chosen by the `Side` or `Size` of a simplest switch."""
        return self.written.replace(lambda node: isinstance(node, _BRANCHING), self._rewritten)

    @cached_property
    def switches(self) -> tuple[sp.Expr, ...]:
        """The switches that move with the parameters, whether or not the branches meet smoothly."""
        if not any(u.has(*self.parameters) for u in switches(self.written)):
            return ()
        return tuple(u for u in switches_in(self.formula) if u.has(*self.parameters))

    @cached_property
    def kinks(self) -> tuple[sp.Expr, ...]:
        """The switches across which the log-density or its slope jumps, or it bends infinitely."""
        return tuple(u for u in self.switches if not self._meet(self.formula, u, order=2))

    @cached_property
    def jumps(self) -> tuple[sp.Expr, ...]:
        """The kinks across which the log-density itself jumps."""
        if not self.written.has(sp.Piecewise, sp.sign, sp.Heaviside):
            return ()
        return tuple(u for u in self.kinks if not self._meet(self.formula, u, order=0))

    def angle(self, part: sp.Expr, u: sp.Expr) -> sp.Expr | None:
        """How much the slope in u of part of `formula` rises at u = 0; None at a jump or cusp."""
        if not self._meet(part, u, order=0):
            return None
        (symbol, root), (above, below) = self._root(u), self._beside(part, u)
        slopes = ((side.diff(symbol) / u.diff(symbol)) for side in (above, below))
        angle = sp.factor_terms(sp.Add(next(slopes), -next(slopes)).xreplace({symbol: root}))
        return None if angle.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else angle

    def agree(self, first: sp.Expr, second: sp.Expr, at: Mapping[Any, Any] | None = None) -> bool:
        """Whether two parts of `formula` are finite and equal, with ``at`` put in for a symbol."""
        pair, rng = sp.Tuple(first, second), random.Random(0)
        for signs in _cases(switches_in(pair), rng) if first != second else [{}]:
            point = {
                symbol: value.xreplace({p: _any(rng) for p in sp.ordered(value.free_symbols)})
                for symbol, value in self._inside.items()
            }
            branch = in_signs(on_side(pair, signs))
            a, b = (part.evalf(30) for part in branch.xreplace(at or {}).xreplace(point))
            if not (a.is_finite and b.is_finite and abs(a - b) <= _ROUNDING * (1 + abs(a))):
                return False
        return True

    def _meet(self, part: sp.Expr, u: sp.Expr, order: int) -> bool:
        """Whether the branches agree at u = 0: at order 2, in slope too, with finite curvature."""
        symbol, root = self._root(u)
        if root is None:
            return False
        sides, at = self._beside(part, u), {symbol: root}
        if sides[0] == sides[1]:
            return True
        inside = [side for side in sides if not {-sp.oo, sp.zoo} & set(sp.Add.make_args(side))]
        if len(inside) == 1:  # an end of the support, which is a jump unless the density fades
            return not self.agree(inside[0], inside[0], at)
        if not self.agree(*sides, at):
            return False
        return not order or (
            self.agree(sides[0].diff(symbol), sides[1].diff(symbol), at)
            and all(self.agree(bend, bend, at) for bend in (s.diff(symbol, 2) for s in sides))
        )

    def _beside(self, part: sp.Expr, u: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The branches just above and just below u = 0."""
        symbol, root = self._root(u)
        others = {v: self._known_sign(v.xreplace({symbol: root})) for v in switches_in(part)}
        known = {v: sign for v, sign in others.items() if sign}
        above, below = (on_side(part, known | {u: side}) for side in (1, -1))
        return without_sizes(above), without_sizes(below)

    def _root(self, u: sp.Expr) -> tuple[sp.Symbol, Any]:
        """A symbol, the observation if possible, and its value where u = 0; None if not found."""
        symbols = sorted(u.free_symbols, key=lambda s: (s != self.x, s in self.parameters, s.name))
        for symbol in symbols:
            if not (slope := u.diff(symbol)).has(symbol):
                return symbol, -u.xreplace({symbol: 0}) / slope
        for symbol in symbols:
            if u.count(symbol) == 1 and len(roots := sp.solve(u, symbol, check=False)) == 1:
                return symbol, roots[0]
        return symbols[0], None

    def _rewritten(self, node: Any) -> Any:
        """One branching node, whose own parts have been rewritten."""
        if isinstance(node, sp.Max | sp.Min):
            way = 1 if isinstance(node, sp.Max) else -1
            return reduce(
                lambda a, b: sp.Piecewise((a, way * self._side(a - b) > 0), (b, True)), node.args
            )
        if isinstance(node, sp.Rel):
            return node.func(self._side(node.lhs - node.rhs), 0)
        if isinstance(node, sp.Abs):
            return self._size(node.args[0])
        side = self._side(node.args[0])
        if isinstance(node, sp.sign):
            return side
        return sp.Piecewise((1, side > 0), (0, side < 0), (node.args[1], True))

    def _side(self, e: sp.Expr) -> sp.Expr:
        for u in switches_in(e)[:1]:  # as in |u| < 1, which has a switch on each side of u = 0
            sides = ((1 + way * Side(u)) * self._side(on_side(e, {u: way})) for way in (1, -1))
            return sp.Add(*sides) / 2
        if e.is_Add and len(e.args) == 2:  # log a − log b has the sign of a − b
            for first, second in permutations(e.args):
                if first.func == (-second).func and first.func in (sp.log, sp.exp):
                    return self._side(first.args[0] - (-second).args[0])
        rest, factors = self._factors(e)
        return self._known_sign(rest) * sp.Mul(*(Side(u) ** power for u, power in factors.items()))

    def _size(self, e: sp.Expr) -> sp.Expr:
        if e.has(Side, Size):
            return self._side(e) * e
        rest, factors = self._factors(e)
        return self._known_sign(rest) * rest * sp.Mul(*(Size(u) ** n for u, n in factors.items()))

    def _factors(self, e: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, int]]:
        """A factor whose sign the ranges settle, and the others with their powers."""
        # Only polynomials are factored: exp(0.1234 x) would be one of an enormous degree.
        opaque = (f for f in e.atoms(sp.Function, sp.Pow) if not (f.is_Pow and f.exp.is_Integer))
        masks = {f: sp.Dummy(f"f{j}") for j, f in enumerate(sp.ordered(opaque))}
        masked, unmask = e.xreplace(masks), {mask: f for f, mask in masks.items()}
        masked = masked.xreplace({f: sp.Rational(str(f)) for f in masked.atoms(sp.Float)})
        rest, factors = sp.S.One, {}
        for factor in sp.Mul.make_args(sp.factor(masked)):
            base, power = (part.xreplace(unmask) for part in factor.as_base_exp())
            if base.is_number or self._known_sign(base):
                rest *= base**power
            elif power < 0:  # a pole is no switch, so the whole is kept together
                return sp.S.One, {e: 1}
            else:
                leading = base.as_independent(self.x, as_Add=True)[1]
                way = -1 if leading.could_extract_minus_sign() else 1
                rest, factors[way * base] = rest * way**power, power
        return rest, factors

    def _known_sign(self, e: sp.Expr) -> int:
        """1 or −1 if the ranges of the symbols settle it, and otherwise 0."""
        if e.is_Mul:
            return reduce(lambda sign, factor: sign and sign * self._known_sign(factor), e.args, 1)
        inside = e.xreplace(self._inside)
        for form in (inside, sp.expand_mul(sp.Mul(*sp.together(inside).as_numer_denom()))):
            if form.is_positive or form.is_negative:
                return 1 if form.is_positive else -1
        return 0


def _any(rng: random.Random) -> sp.Rational:
    """A positive number that is exact, so that what cancels at a root leaves no trace."""
    return sp.Rational(rng.choice([*range(31, 97), *range(98, 290)]), 97)


def _cases(open_switches: list[sp.Expr], rng: random.Random) -> Iterator[dict[sp.Expr, int]]:
    """Every way to give signs to some switches, or a sample of them; at least three tries."""
    count = len(open_switches)
    if 3**count > _MOST_CASES:
        signs: Any = (rng.choices((1, -1, 0), k=count) for _ in range(_MOST_CASES))
    else:
        signs = product((1, -1, 0), repeat=max(count, 1))
    return (dict(zip(open_switches, some, strict=False)) for some in signs)
