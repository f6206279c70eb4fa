"""The question whose answer is a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from klic_lab.checker import typeset
from klic_lab.checker.equivalence import decide
from klic_lab.checker.expectations import is_probabilistic
from klic_lab.checker.notation import UNDONE
from klic_lab.checker.reading import as_typed, in_order_of, read
from klic_lab.checker.structure import name
from klic_lab.errors import KlicError, listing

from .numbers import Malformed, code, point_to_entries
from .questions import Question, Undecided


@dataclass(eq=False, repr=False, kw_only=True)
class Expression(Question):
    """A SymPy expression or matrix, right in any equivalent form.

    Args:
        domain: Ranges of symbols, as in ``equivalent``.
        closed_form: Whether to refuse an integral, sum, derivative or expectation left undone.
        symbols: Further symbols that pass a check of form. The answer's and the slips' do.
    """

    domain: Mapping[Any, Any] | None = None
    closed_form: bool = False
    symbols: Sequence[sp.Basic] = ()

    @cached_property
    def known(self) -> list[sp.Basic]:
        """The names that a typed answer may use: the answer's, the slips' and ``symbols``."""
        right = read(self.reference, "reference", self.symbols)
        slips = [read(slip, "slip", [right]) for slip in self.wrong_answers.values()]
        return names_in([right, *slips, *self.symbols])

    def fault(self, target: Any, given: Any) -> str | None:
        # A slip may lack a symbol that the right answer declares.
        right = read(self.reference, "reference", self.symbols)
        reference = read(target, "reference", [right])
        answer = self._read(in_order_of(target, given), reference)
        verdict = decide(reference, answer, self.domain, [right], prove=False)
        if verdict:
            return None
        if verdict.status == "undecided":
            raise Undecided(f"That could not be checked: {verdict.detail}. Try a simpler form.")
        if stray := _stray(answer, [right]):
            return stray
        where = ""
        if isinstance(reference, sp.MatrixBase) and isinstance(answer, sp.MatrixBase):
            marks = [
                bool(decide(wanted, entry, self.domain, [right], prove=False))
                for wanted, entry in zip(reference, answer, strict=True)
            ]
            where = point_to_entries(np.reshape(marks, reference.shape).squeeze())
        return f"That differs from the right answer {verdict.place(typeset.inline)}.{where}"

    def total(self, value: Any) -> float:
        formula = _sum_of_entries(read(value, "answer", self.known))
        at = {s: self._point.get(name(s), sp.Rational(3, 7)) for s in formula.free_symbols}
        try:
            return float(formula.subs(at))
        except (TypeError, ValueError):
            return np.nan

    @property
    def leeway(self) -> float:
        return 1e-9 * (1 + abs(self.total(self.reference)))

    @cached_property
    def _point(self) -> dict[str, sp.Basic]:
        """Values by name, in the domain: the first at which the reference is not itself plus 1."""
        right = read(self.reference, "reference", self.symbols)
        whole = _sum_of_entries(right)
        point = decide(whole, whole + 1, self.domain, [right], prove=False).counterexample or {}
        return {name(symbol): value for symbol, value in point.items() if symbol.is_Symbol}

    def template(self) -> Question:
        right = read(self.reference, "reference", self.symbols)
        zero = sp.ZeroMatrix(*right.shape) if right.is_Matrix else sp.S.Zero
        return Expression(zero, closed_form=self.closed_form, symbols=self.known)

    def reading(self, given: Any) -> str:
        answer = self._read(given, self.reference)
        if stray := _stray(answer, self.known):
            raise Malformed(stray)
        return as_typed(given, self.known) if isinstance(given, str) else typeset.inline(answer)

    def _read(self, given: Any, reference: sp.Basic) -> sp.Basic:
        try:
            answer = read(given, "answer", self.known)
        except KlicError as error:
            raise Malformed(str(error)) from None
        shape, found = (side.shape if side.is_Matrix else (1, 1) for side in (reference, answer))
        if isinstance(answer, sp.MatrixBase) and 1 in shape and found == shape[::-1]:
            answer, found = answer.T, shape  # a vector may stand or lie
        if tuple(map(str, found)) != tuple(map(str, shape)):
            if 1 not in shape:
                raise Malformed(f"The answer should be a {shape[0]} by {shape[1]} matrix.")
            count = shape[0] * shape[1]
            raise Malformed(f"The answer should be {count} expression{'' if count == 1 else 's'}.")
        if self.closed_form and any(map(_is_undone, sp.preorder_traversal(answer))):
            raise Malformed("Work out each integral, sum, derivative and expectation.")
        return answer


def names_in(formulas: Sequence[sp.Basic]) -> list[sp.Basic]:
    """Each symbol, sequence, matrix and undefined function, with nothing of how they combine."""
    found: dict[str, sp.Basic] = {}
    for formula in formulas:
        for symbol in formula.atoms(sp.Symbol, sp.IndexedBase, sp.MatrixSymbol):
            if not isinstance(symbol, sp.Dummy):
                found.setdefault(name(symbol), symbol)
        for call in formula.atoms(AppliedUndef):
            found.setdefault(f"{call.name}()", call.func(*[0] * len(call.args)))
    return [found[label] for label in sorted(found)]


def _sum_of_entries(formula: sp.Basic) -> sp.Basic:
    return sp.Add(*formula) if isinstance(formula, sp.MatrixBase) else formula


def _stray(answer: sp.Basic, allowed: Sequence[sp.Basic]) -> str:
    stray = sorted(_names(answer).difference(*map(_names, allowed)))
    return (
        f"The answer should not depend on {code(listing(stray))}. "
        "Is a mean still to be taken, a value to be put in, or a name mistyped?"
    ) * bool(stray)


def _is_undone(node: sp.Basic) -> bool:
    return isinstance(node, UNDONE) or is_probabilistic(node)


def _names(expression: sp.Basic) -> set[str]:
    return {name(symbol) for symbol in expression.free_symbols if symbol.is_Symbol}
