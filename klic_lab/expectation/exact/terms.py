"""A function of a standard variable, as a linear combination of terms that have moment rules."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import sympy as sp
from sympy import S

from klic_lab.limits import spend
from klic_lab.symbolic.signs import vanishes

from .moment_rules import NoRule, Standard, Term

Terms = dict[Term, sp.Expr]
_ONE = Term()
_MOST_PRODUCTS = 4000


@dataclass(frozen=True)
class Expansion:
    """Expands a function of ``x``, which is ``value`` in the variable of ``law``.

    Whatever is free of them stays whole. The function must be smooth.
    """

    law: Standard
    x: sp.Symbol
    value: sp.Expr

    @cached_property
    def _known(self) -> dict[sp.Expr, Terms]:
        return _expansions(self.law, self.x, self.value)

    def __call__(self, e: sp.Expr) -> Terms:
        if e not in self._known:
            self._known[e] = self._expanded(e)
        return self._known[e]

    def _moves(self, e: sp.Expr) -> bool:
        return e.has(self.x, self.law.variable)

    def _expanded(self, e: sp.Expr) -> Terms:
        u = self.law.variable
        if not self._moves(e):
            return {_ONE: e}
        # Substituting only where it is needed spares SymPy's evaluation of every larger part.
        if e.has(self.x) and not (e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer)):
            parts = [part.xreplace({self.x: self.value}) for part in e.args]
            if e.is_Pow and u.is_positive and parts[0].is_Pow and parts[0].base == u:
                return self._power(*parts)  # SymPy is slow to take a power of a power
            return self(e.func(*parts) if parts else self.value)
        if e == u:
            return {Term(r=S.One): S.One}
        if e.is_Add:
            return total(pair for part in e.args for pair in self(part).items())
        if e.is_Mul:
            moving, constant = sp.sift(e.args, self._moves, binary=True)
            return product({_ONE: sp.Mul(*constant)}, reduce(product, map(self, moving)))
        if isinstance(e, sp.exp):
            return self._exp(self(e.exp))
        if e.is_Pow:
            return self._power(*e.args)
        if isinstance(e, sp.log):
            return self._log(e.args[0])
        if isinstance(e, sp.tanh | sp.cosh | sp.sinh):
            return self(e.rewrite(sp.exp))
        raise NoRule

    def _power(self, base: sp.Expr, power: sp.Expr) -> Terms:
        if power.has(self.law.variable):
            return self._exp(product(self(power), self._log(base)))
        if power.is_Integer and 0 < power <= 60:
            return reduce(product, [self(base)] * power)
        term, factor = self._single(base)
        return {Term(*(sp.expand(part * power) for part in term[:3])): factor**power}

    def _exp(self, exponent: Terms) -> Terms:
        slots = (Term(j=1), Term(l=1), Term(r=S.One), _ONE)
        if exponent.keys() - set(slots):
            raise NoRule
        *powers, constant = (sp.expand(exponent.get(slot, S.Zero)) for slot in slots)
        return {Term(*powers): sp.exp(constant)}

    def _log(self, argument: sp.Expr) -> Terms:
        if not argument.has(self.law.variable):
            return {_ONE: sp.log(argument)}
        growing, rest = sp.sift(sp.Mul.make_args(argument), lambda f: f.func == sp.exp, binary=True)
        if growing:
            return self(sp.Add(*(f.exp for f in growing), sp.log(sp.Mul(*rest))))
        term, factor = self._single(argument)
        slots = (Term(j=1), Term(l=1), Term(r=S.One), _ONE)
        return total(zip(slots, (*term[:3], sp.log(factor)), strict=True))

    def _single(self, e: sp.Expr) -> tuple[Term, sp.Expr]:
        """The expression as a constant times one positive term."""
        terms = self(e)
        if any(term.j or term.l or term.cut is not None for term in terms):
            raise NoRule
        if len(terms) == 2 and self.law.side:
            for low, high in (tuple(terms), tuple(terms)[::-1]):
                if low._replace(r=low.r + 1) == high and vanishes(
                    terms[high] - self.law.side * terms[low]
                ):
                    return low._replace(s=low.s + 1), terms[low]
        if len(terms) != 1:
            raise NoRule
        ((term, factor),) = terms.items()
        if term.r != 0 and not self.law.variable.is_positive:
            raise NoRule
        return term, factor


@lru_cache(maxsize=64)
def _expansions(law: Standard, x: sp.Symbol, value: sp.Expr) -> dict[sp.Expr, Terms]:
    """Those made so far: the log-density, the score and its square share most of their parts."""
    return {}


def total(pairs: Iterable[tuple[Term, sp.Expr]]) -> Terms:
    gathered = defaultdict(list)
    for term, factor in pairs:
        gathered[term].append(factor)
    sums = ((term, sp.Add(*factors)) for term, factors in gathered.items())
    return {term: factor for term, factor in sums if factor != 0}


def product(left: Terms, right: Terms) -> Terms:
    if left.keys() == {_ONE}:
        return total((term, left[_ONE] * factor) for term, factor in right.items())
    if len(left) * len(right) > _MOST_PRODUCTS:
        raise NoRule
    spend(30 * len(left) * len(right))
    return total((_times(a, b), c * d) for a, c in left.items() for b, d in right.items())


def _times(a: Term, b: Term) -> Term:
    cuts = {a.cut, b.cut} - {None}
    if len(cuts) > 1:
        raise NoRule
    return Term(a.r + b.r, a.s + b.s, a.t + b.t, a.j + b.j, a.l + b.l, next(iter(cuts), None))
