"""Checking one link of a chain: that two expressions are equal, proportional or in order."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import sympy as sp

from klic_lab.checker import realness
from klic_lab.checker.arithmetic import inexact, mp
from klic_lab.checker.deadline import attempt
from klic_lab.checker.domain import ranges
from klic_lab.checker.equivalence import Equivalence, decide
from klic_lab.checker.evaluation import GUARD_DIGITS, Budget, Evaluator
from klic_lab.checker.moments import Moments
from klic_lab.checker.notation import MOMENTS, indicator, minus
from klic_lab.checker.realness import Positive
from klic_lab.checker.sampling import Sampler
from klic_lab.checker.structure import Unknown, free, is_tame
from klic_lab.checker.text.meaning import COMPARISONS
from klic_lab.checker.trial import entries, is_met, value_of

from . import slips
from .definitions import Definitions
from .forms import slope_in
from .statements import TypedDecimal
from .verdict import Verdict, Words

SLIP_SECONDS = 3.0
CHAIN_SECONDS = 60.0  # of processor time, after which no further link is checked
_DIGITS = 20


@dataclass
class Setting:
    """All that a chain has established so far, against which a link is checked.

    Attributes:
        needs: Where the lines so far are real, and any conditions that they state.
        seen: The names that they use.
    """

    domain: Mapping[Any, Any]
    context: Sequence[sp.Basic]
    definitions: Definitions
    moments: Moments
    needs: list[Positive] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    began: float = field(default_factory=time.process_time)

    def refuse_if_late(self) -> None:
        if time.process_time() - self.began > CHAIN_SECONDS:
            raise Unknown("comes after the time for checking ran out")

    def supposing(self) -> "Setting":
        """A copy in which more can be supposed of the random variables."""
        return replace(self, moments=self.moments.copy())

    def decide(
        self, before: Any, after: Any, more: Sequence[Positive] = (), prove: bool = False
    ) -> Equivalence:
        self.refuse_if_late()
        known: dict[str, Any] = {"needs": [*self.needs, *more], "moments": self.moments}
        return decide(before, after, self.domain, self.context, prove, **known)

    def written_out(self, expression: Any) -> Any:
        """With no defined names and no means. A sample under a mean takes its largest test size."""
        expression = self.definitions.expanded(expression)
        if not expression.has(*MOMENTS):
            return expression
        return self.moments.written_out(expression, self.moments.sizes(expression)[-1])

    def equal(self, before: Any, after: Any, quickly: bool = False) -> Verdict:
        """Whether two expressions agree. Done ``quickly``, it seeks no proof and names no slip."""
        left, right = map(self.definitions.expanded, (before, after))
        result = self.decide(left, right, prove=not quickly)
        if result.status != "different":
            return _plain(result)
        if may_be_rounded(after) and self._is_within_rounding(left, after):
            return Verdict("tested", ("It is rounded.",))
        if shape(left) != shape(right):
            sizes = "It is {} by {}, and should be {} by {}.".format(*shape(right), *shape(left))
            return Verdict("different", (sizes,), "shape")
        verdict = _refuted(result, "it")
        return verdict if quickly else self._with_slip(verdict, before, after, None, ())

    def equal_but_for_constant(
        self, before: Any, after: Any, variables: Sequence[Any], factor: bool
    ) -> Verdict:
        """Whether they differ by a term, or a ``factor``, that is free of the variables."""
        sides = [self.definitions.expanded(side) for side in (before, after)]
        own = [need for side in sides for need in realness.needs(side)]
        if factor:
            sides = [sp.log(sp.Abs(side, evaluate=False), evaluate=False) for side in sides]
        if not variables or any(side.is_Matrix for side in sides):
            return Verdict("undecided", ("Say in solve_for= what the constant is free of.",))
        for variable in variables:
            result = self.decide(slope_in(sides[0], variable), slope_in(sides[1], variable), own)
            if result.status == "different":
                verdict = _refuted(result, "the slope of its logarithm" if factor else "its slope")
                words = ("What it changes is not a constant, but depends on ", variable, ".")
                return self._with_slip(verdict, before, after, None if factor else variable, words)
            if not result:
                return _plain(result)
        return Verdict("tested", ("It follows up to a constant.",))

    def _with_slip(
        self, verdict: Verdict, before: Any, after: Any, variable: Any, otherwise: Words
    ) -> Verdict:
        found = attempt(SLIP_SECONDS, lambda: self._slip(before, after, variable))
        slip, words = found or (None, otherwise)
        return replace(verdict, slip=slip, words=(*words, *[" "] * bool(words), *verdict.words))

    def ordered(
        self, before: Any, sign: str, after: Any, is_curvature: bool = False, is_alone: bool = False
    ) -> Verdict:
        """Whether an inequality holds throughout.

        One that ``is_alone`` may be meant as a condition, and the sign of a curvature may rest on
        ranges that were left unsaid. Neither is blamed if it holds somewhere.
        """
        left, right = map(self.definitions.expanded, (before, after))
        if left.is_Matrix or right.is_Matrix or not is_tame(minus(left, right)):
            return Verdict("undecided", ("This inequality cannot be evaluated.",))
        holds = indicator(COMPARISONS[sign](left, right, evaluate=False))
        own = [*realness.needs(left), *realness.needs(right)]
        result = self.decide(sp.S.One, holds, own)
        if result.status != "different":
            return _plain(result)
        symbols = sp.Tuple(left, right).atoms(sp.Symbol, sp.Indexed)
        positive = [*own, *(Positive(symbol) for symbol in sorted(symbols, key=str))]
        if is_curvature and self.decide(sp.S.One, holds, positive):
            return Verdict("tested", ("It holds where the data and parameters are positive.",))
        point = result.counterexample
        if (is_curvature or is_alone) and not self.decide(
            sp.S.Zero, holds, positive if is_curvature else own
        ):
            words = ("It holds for some values, but not ", point, ". Give the ranges in domain=.")
            return Verdict("undecided", words, counterexample=point)
        return Verdict("different", ("The inequality fails ", point, "."), counterexample=point)

    def rounds_to(self, before: Any, after: Any) -> Verdict:
        """≈ is checked where it rounds a number."""
        value = self.written_out(self.definitions.with_numbers(before))
        if free(value) or not after.is_Number:
            return Verdict("undecided", ("An approximation to a formula is not checked.",))
        if self._is_within_rounding(value, after):
            return Verdict("tested")
        return self.equal(value, after)

    def _is_within_rounding(self, value: Any, number: Any) -> bool:
        if value.is_Matrix or (free(value) and not value.has(*MOMENTS)):
            return False
        gap = sp.Abs(minus(value, number), evaluate=False)
        return bool(self.ordered(gap, "≤", half_unit(number)))

    def _slip(self, before: Any, after: Any, variable: Any = None) -> slips.Found:
        """With a ``variable``, constants do not count, and so slopes in it are compared."""
        points = self._telling_points(sp.Tuple(self.written_out(before), self.written_out(after)))

        def values(expression: Any) -> list[Any]:
            with suppress(KeyError, Unknown), mp.workdps(_DIGITS + GUARD_DIGITS):
                formula = self.written_out(expression)
                formula = formula if variable is None else slope_in(formula, variable)
                return [inexact(x) for value in points for x in entries(value_of(value, formula))]
            return []

        def mends(left: Any, right: Any) -> bool:
            pairs = list(zip(values(left), values(right), strict=False))
            return len(pairs) == len(old) and all(abs(a - b) <= 1e-10 * abs(a) for a, b in pairs)

        def shares(term: Any) -> list[Any]:
            return [(b - a) / t for a, b, t in zip(old, new, values(term), strict=False) if t]

        old, new = values(before), values(after)
        if not old or len(old) != len(new):
            return None
        ratios = [b / a for a, b in zip(old, new, strict=True)]
        written = before if before.is_Add else self.definitions.expanded(before)
        found = slips.by_ratio(ratios, [value.point for value in points])
        found = found or slips.by_term(written, after, mends)
        return found or (slips.by_weight(after, shares) if len(points) > 1 else None)

    def _telling_points(self, both: sp.Tuple) -> list[Evaluator]:
        """Up to three points at which two expressions differ, and no two have the same n."""
        where = ranges(both, self.domain, self.context, [*self.needs, *realness.needs(both)])
        budget, found = Budget(100_000), dict[Any, Evaluator]()
        with mp.workdps(_DIGITS + GUARD_DIGITS):
            for point, _ in islice(Sampler(where, both, budget).points(landmarks=False), 40):
                value = Evaluator(point, _DIGITS, budget, only_real=True)
                pair = [inexact(x) for side in both for x in entries(value_of(value, side))]
                differ = all(map(mp.isfinite, pair)) and pair[0] and pair[0] != pair[-1]
                if differ and point.get("n") != 1 and is_met(self.needs, where, value):
                    found.setdefault(point.get("n", repr(point)), value)
                if len(found) == 3:
                    break
        return list(found.values())


def half_unit(number: sp.Expr) -> sp.Rational:
    """Half a unit in a decimal's last place: the most by which rounding can have moved it."""
    places = len(f"{float(number):.12f}".rstrip("0").partition(".")[2])
    typed = number.places if isinstance(number, TypedDecimal) else 0
    return sp.Rational(1, 2 * 10 ** max(places, typed))


def may_be_rounded(value: Any) -> bool:
    """Whether it is a decimal of two digits or more. With one, a slip could pass for rounding."""
    return bool(value.is_Float and float(value) % 1 and abs(value) > 19 * half_unit(value))


def shape(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value.shape)) if value.is_Matrix else ("1", "1")


def _plain(result: Equivalence) -> Verdict:
    words = (f"{result.detail.capitalize()}.",) if not result else ()
    return Verdict(result.status, words)


def _refuted(result: Equivalence, subject: str) -> Verdict:
    assert result.values is not None
    wanted, found = ("not a real number" if value is sp.nan else value for value in result.values)
    point = result.counterexample
    opening = ("Tried ", point, f", {subject}") if point else (subject.capitalize(),)
    words = (*opening, " is ", found, " and should be ", wanted, ".")
    return Verdict("different", words, None, point, result.values)
