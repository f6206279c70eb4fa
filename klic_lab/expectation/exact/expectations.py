"""Exact means in the user's own symbols, each with the condition under which it exists."""

from collections.abc import Callable, Mapping

import sympy as sp

from klic_lab.errors import KlicError, listing
from klic_lab.limits import deriving, spend
from klic_lab.symbolic.inequalities import sides
from klic_lab.symbolic.isolate import isolate
from klic_lab.symbolic.kinks import switches
from klic_lab.symbolic.layout import length
from klic_lab.symbolic.pieces import pieces
from klic_lab.symbolic.signs import ranged, sign_of
from klic_lab.symbolic.symbols import REAL, in_order
from klic_lab.symbolic.tidy import is_infinite, tidy

from .densities import Law
from .means import Means
from .stand_ins import Ranges, StandIns, ranges_in
from .tails import Condition


class Expectations:
    """Means under one law. Quantities are written in its stand-ins ``names`` and in ``x``.

    Where a mean exists for only some values of the symbols it is a ``Piecewise``: the formula
    under its condition, and otherwise ±∞, or nan if it diverges in both directions.
    The law may depend on variables that have the laws in ``design``, by name.
    """

    def __init__(self, law: Law, more_ranges: Ranges = (), design: Mapping[str, Law] = {}) -> None:
        variables = {name: earlier.observation(name) for name, earlier in design.items()}
        ranges = (pair for each in (law, *design.values()) for pair in ranges_in(each))
        self.names = StandIns([*more_ranges, *ranges], variables)
        self.law = self.names.law(law)
        self.x = self.law.observation()
        self.design = {variables[name]: self.names.law(each) for name, each in design.items()}

    def read(self, quantity: sp.Expr, name: str) -> sp.Expr:
        """The quantity in stand-ins, where the symbol called ``name`` is the observation."""
        return self.names.read(
            quantity, {s: self.x for s in quantity.free_symbols if s.name == name}
        )

    def iterated(self, quantity: sp.Expr, mean: Callable[..., sp.Expr]) -> sp.Expr:
        """The mean over the observation, and then over each earlier variable from last to first."""
        for variable, law in reversed((self.design | {self.x: self.law}).items()):
            quantity = mean(quantity, variable, law)
        return quantity

    @deriving()
    def mean(self, quantity: sp.Expr, less: sp.Expr = sp.S.Zero) -> sp.Expr:
        """The mean of ``quantity``, with ``less`` taken off it where it is finite."""
        outside = self._kink_outside(quantity)
        means = Means(kinks_inside=bool(outside))
        value = self.iterated(quantity, means.of)
        value = self.names.write(value if is_infinite(value) else _neatest(value - less))
        conditions = [c for c in means.conditions if not self._is_implied(c.margin)]
        conditions = [c for c in conditions if c.margin not in outside]
        if random := [v.name for v in self.design if any(c.margin.has(v) for c in conditions)]:
            raise KlicError(
                "no_closed_form",
                f"The conditional mean exists, or has its formula, for only some values of "
                f"{listing(random)}. Give {listing(random)} a law that stays within them.",
            )
        whole = self._with_cases(value, conditions, quantity, less)
        beyond = [
            (self.mean(branch, less), self.names.write(gap) <= 0) for gap, branch in outside.items()
        ]
        return sp.Piecewise(*beyond, (whole, True))

    def _kink_outside(self, quantity: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """For a lone kink that may miss the support: its distance inside each end that is in
        doubt, and the branch that holds throughout if that is not positive."""
        x, law = self.x, self.law
        lines = [u.is_polynomial(x) and sp.degree(u, x) < 2 for u in switches(quantity)]
        if self.design or law.discrete or not (law.single and lines and all(lines)):
            return {}
        parts = pieces(quantity, x, *law.support) or ()
        pairs = zip(parts, parts[::-1], strict=True) if len(parts) == 2 else ()
        gaps = {part.high - part.low: other.formula for part, other in pairs}
        return {gap: e for gap, e in gaps.items() if not is_infinite(gap) and sign_of(gap) is None}

    def _with_cases(
        self, value: sp.Expr, conditions: list[Condition], quantity: sp.Expr, less: sp.Expr
    ) -> sp.Expr:
        limits = list(dict.fromkeys(condition.otherwise for condition in conditions))
        cases = [(value, self._holds(conditions))]
        if None in limits:
            integral = self.iterated(quantity, Means().unevaluated) - less
            return sp.Piecewise(*cases, (self.names.write(integral), True))
        for limit in limits:
            others = [condition for condition in conditions if condition.otherwise != limit]
            alone = self.names.write(limit) + (value if is_infinite(value) else 0)
            cases.append((alone, self._holds(others)))
        return sp.Piecewise(*cases, (sp.nan, True)) if limits else value

    @deriving()
    def variance(self, quantity: sp.Expr) -> sp.Expr:
        if self._kink_outside(quantity):
            return sp.piecewise_fold(self.mean(quantity**2) - self.mean(quantity) ** 2)
        return self.mean(quantity**2, less=self.iterated(quantity, Means().of) ** 2)

    @deriving()
    def given_the_design(self, quantity: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The conditional mean and variance."""
        mean, square = (Means().of(power, self.x, self.law) for power in (quantity, quantity**2))
        return self.names.write(tidy(mean)), self.names.write(tidy(square - mean**2))

    def entropy(self) -> sp.Expr:
        return self.mean(-self.law.log_at(self.x))

    def _holds(self, conditions: list[Condition]) -> sp.Basic:
        return sp.And(
            *(
                (sp.Ge if closed else sp.Gt)(*map(self.names.write, pair))
                for closed in (False, True)
                for pair in sides(c.margin for c in conditions if c.may_be_zero == closed)
            )
        )

    def _is_implied(self, margin: sp.Expr) -> bool:
        """Whether it is positive wherever the law is defined, as a + b + 1 is for a shape a + b."""
        fresh: set[sp.Symbol] = set()
        solved: list[tuple[sp.Symbol, sp.Expr]] = []
        for value, domain in ranges_in(self.law):
            if value.is_Atom or domain == REAL or not value.free_symbols & margin.free_symbols:
                continue
            whole, value = ranged("whole", domain.inf, domain.sup), value.subs(solved)
            for symbol in in_order(value.free_symbols - fresh):
                if (root := isolate(value - whole, symbol)) is not None:
                    fresh.add(whole)
                    solved.append((symbol, root))
                    break
        return bool(solved) and sign_of(tidy(margin.subs(solved))) == 1


def _neatest(e: sp.Expr) -> sp.Expr:
    """Tidied, and with erf for erfc where that is shorter, as in the normal's E|X|."""
    best = tidy(e)
    return (
        min(best, tidy(best.replace(sp.erfc, lambda u: 1 - sp.erf(u))), key=length)
        if best.has(sp.erfc)
        else best
    )


def symmetric(k: int, entry: Callable[[int, int], sp.Expr]) -> sp.ImmutableMatrix:
    """The symmetric matrix whose entries on and above the diagonal ``entry`` gives."""
    spend(500 * k**2, ahead=True)
    upper = {(i, j): entry(i, j) for j in range(k) for i in range(j + 1)}
    return sp.ImmutableMatrix(k, k, lambda i, j: upper[min(i, j), max(i, j)])
