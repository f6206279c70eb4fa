"""A symbolic sample x₁, …, xₙ, and averages over it."""

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.relational import Relational

from klic_lab.symbolic.isolate import isolate
from klic_lab.symbolic.signs import Ranged, ranged, sign_of
from klic_lab.symbolic.symbols import divisors
from klic_lab.symbolic.tidy import is_infinite, is_small


class Ordered(ExprWithLimits):
    """A statistic of the sorted terms. As with a ``Sum``, ``doit`` writes it out for a given n."""

    is_commutative = True

    def __new__(cls, term: sp.Expr, limits: tuple) -> "Ordered":
        return sp.Expr.__new__(cls, term, sp.Tuple(*limits))

    def doit(self, **hints: Any) -> sp.Expr:
        term, (i, first, last) = self.args
        if not last.is_Integer:
            return self
        return self.of(*(term.xreplace({i: sp.S(k)}).doit() for k in range(first, last + 1)))

    def _sympystr(self, printer: Any) -> str:
        return f"{type(self).__name__.lower()}({printer._print(self.function)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        name, index = type(self).__name__.lower(), printer._print(self.variables[0])
        text = rf"\operatorname*{{{name}}}_{{{index}}} {printer.parenthesize(self.function, 45)}"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class middle(sp.Function):
    """The median of its arguments, once they are numbers."""

    @classmethod
    def eval(cls, *values: sp.Expr) -> sp.Expr | None:
        if not all(value.is_comparable for value in values):
            return None
        ordered = sorted(values)
        return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


class Minimum(Ordered):
    of = sp.Min


class Maximum(Ordered):
    of = sp.Max


class Median(Ordered):
    of = middle


def _is_indicator(term: sp.Expr) -> bool:
    return isinstance(term, sp.Piecewise) and {value for value, _ in term.args} == {0, 1}


class Sample:
    """Averages over the rows of some ``columns``, each of which is a stand-in for one variable.

    An average is held as a symbol or, if it depends on ``unknowns``, as a function of those, so
    that equations can be solved around it. `write` spells it out.
    """

    def __init__(self, columns: Mapping[sp.Symbol, tuple], unknowns: tuple, n: sp.Symbol) -> None:
        """Each column comes with the ends of its range."""
        self.columns, self.unknowns, self.n = columns, unknowns, n
        counts = (x for x in columns if not isinstance(x, Ranged))
        self.binary = [x for x in counts if columns[x] == (0, 1)]
        self._held: dict[tuple[type, sp.Expr], sp.Expr] = {}

    def average(self, e: sp.Expr, separate: bool = True) -> sp.Expr:
        """The average of a formula; if ``separate``, with unknowns drawn out where possible."""
        if not e.has(*self.columns):
            return e
        if e.is_Add:
            return sp.Add(*(self.average(term, separate) for term in e.args))
        constant, term = e.as_independent(*self.columns, as_Add=False)
        if constant != 1:
            return constant * self.average(term, separate)
        # A mean square about an estimate is left whole, as books leave it.
        if not separate or (term.is_Pow and not term.has(*self.unknowns)):
            return self.statistic(sp.Sum, term)
        if (counted := self._by_counts(term)) is not None:
            return counted
        if self._is_ratio(term):
            return self.statistic(sp.Sum, term)
        terms = sp.Add.make_args(self._opened(term))
        parts = (part.as_independent(*self.columns, as_Add=False) for part in terms)
        return sp.Add(*(c * self.statistic(sp.Sum, part) for c, part in parts))

    def _is_ratio(self, term: sp.Expr) -> bool:
        return any(u.is_Add and u.has(*self.unknowns) for u in divisors(term, *self.columns))

    def _opened(self, term: sp.Expr) -> sp.Expr:
        """Multiplied out, but with denominators and the arguments of functions left alone."""
        term = sp.expand_power_base(sp.expand_log(term))
        term = term.replace(sp.exp, lambda u: sp.Mul(*map(sp.exp, sp.Add.make_args(u.expand()))))
        if not is_small(term):
            return term
        whole = {
            part: sp.Dummy()
            for part in term.atoms(sp.Function, sp.Pow)
            if not (part.is_Pow and part.exp.is_Integer and (part.exp > 0 or part.base.is_Atom))
        }
        return sp.expand(term.xreplace(whole)).xreplace({v: k for k, v in whole.items()})

    def _by_counts(self, term: sp.Expr) -> sp.Expr | None:
        """A formula with a case for x = c: the general case, and the share of such rows.

        Any formula in a yes-or-no variable is a line in it.
        """
        for x in self.binary if self._is_ratio(term) else ():
            no, yes = (term.xreplace({x: value}) for value in (sp.S.Zero, sp.S.One))
            if term.has(x) and not (is_infinite(no) or is_infinite(yes)):
                line = (1 - x) * no + x * yes
                if not self._is_ratio(line):
                    return self.average(self._opened(line))
        for case in sp.ordered(term.atoms(sp.Eq)):
            for x in self.columns:
                if case.free_symbols == {x} and (c := isolate(case.lhs - case.rhs, x)) is not None:
                    general = term.xreplace({case: sp.false})
                    jump = (term - general).xreplace({x: c})
                    if is_infinite(jump) or jump.has(*self.columns):
                        return None
                    share = self.statistic(sp.Sum, sp.KroneckerDelta(x, c))
                    return self.average(general) + share * jump
        for case in sp.ordered(term.atoms(Relational)):
            yes, no = (term.xreplace({case: verdict}) for verdict in (sp.true, sp.false))
            if not (case.has(*self.unknowns) or (yes - no).has(*self.columns)):
                share = self.statistic(sp.Sum, sp.Piecewise((1, case), (0, True)))
                return self.average(no) + share * (yes - no)
        return None

    def statistic(self, kind: type, term: sp.Expr) -> sp.Expr:
        """What stands for the average (``Sum``), `Minimum`, `Maximum` or `Median` of a term."""
        if not term.has(*self.columns):
            return term
        if (kind, term) not in self._held:
            name, (low, high) = f"m{len(self._held)}", self._range(term)
            if inside := [unknown for unknown in self.unknowns if term.has(unknown)]:
                known = {"positive": True} if low >= 0 else {"real": True}
                self._held[kind, term] = sp.Function(name, **known)(*inside)
            else:
                self._held[kind, term] = ranged(name, low, high)
        return self._held[kind, term]

    def rule_out(self, term: sp.Expr) -> None:
        """Take a term to be zero in every row."""
        self._held[sp.Sum, term] = sp.S.Zero

    def _range(self, term: sp.Expr) -> tuple[Any, Any]:
        """Where the statistic lies in a sample that is not all at one end of the support."""
        if term in self.columns:
            return self.columns[term]
        if isinstance(term, sp.KroneckerDelta) or _is_indicator(term):
            return 0, 1
        inside = term.xreplace({x: ranged(x.name, *ends) for x, ends in self.columns.items()})
        if isinstance(inside, sp.log):
            sign = sign_of(inside.args[0] - 1)
        else:
            sign = (
                1 if inside.is_nonnegative or inside.as_base_exp()[1].is_even else sign_of(inside)
            )
        return 0 if sign == 1 else -sp.oo, 0 if sign == -1 else sp.oo

    def write(self, e: sp.Basic, indices: str = "ijklm") -> Any:
        """The formula with sums over x[i]; a sum within a sum takes the next index."""
        i = sp.Symbol(indices[0], integer=True)
        rows = {x: sp.IndexedBase(x.name)[i] for x in self.columns}
        found = {
            held.func if held.args else held: (key, held)
            for key, held in self._held.items()
            if held != 0
        }

        def spelt(node: sp.Basic) -> sp.Basic:
            if (known := found.get(node.func if node.args else node)) is None:
                return node.func(*map(spelt, node.args)) if node.args else node
            (kind, term), held = known
            term = term.xreplace(dict(zip(held.args, node.args, strict=True)))
            total = kind(self.write(term, indices[1:]).xreplace(rows), (i, 1, self.n))
            return total / self.n if kind is sp.Sum else total

        return spelt(e)
