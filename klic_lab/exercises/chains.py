"""The question whose answer is a derivation, marked line by line."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from klic_lab.checker import typeset
from klic_lab.checker.derivation import CheckedDerivation, check_derivation
from klic_lab.checker.equivalence import decide
from klic_lab.checker.names import parts
from klic_lab.checker.notation import UNDONE, substituted
from klic_lab.checker.text.rows import rows
from klic_lab.errors import KlicError

from .encoding import decode
from .numbers import Malformed
from .questions import Question, Status, Undecided

# Checks are slow, and every student has a copy of the question, with the same answer and slips.
_checked: dict[str, CheckedDerivation] = {}
_alike: dict[tuple[int, sp.Basic], bool] = {}  # by the id of one of those, and another result


@dataclass(eq=False, repr=False, kw_only=True)
class Chain(Question):
    """A derivation, right if each line follows and the last is the answer, worked out.

    The student gives a list of lines, or one text such as an ``align`` block, as for
    ``check_derivation``. They may define names, but only ``start`` may assume anything.

    Args:
        answer: A correct derivation, from after ``start``. A slip is a wrong one, and is
            recognised by where it ends.
        start: The lines that the question supplies, with any laws and conditions.
        steps: The fewest different lines that a student must write.
        domain: Ranges of symbols, as in ``equivalent``.
        solve_for: The unknown, if the lines are equations.
        symbols: SymPy symbols for the names in the text to stand for.
    """

    start: Any
    steps: int = 2
    domain: Mapping[Any, Any] | None = None
    solve_for: Any = None
    symbols: Sequence[sp.Basic] = ()

    @cached_property
    def opening(self) -> list[Any]:
        """``start`` as a list of lines."""
        return _lines(self.start)

    def compare(self, given: Any) -> tuple[Status, str]:
        chain, model = self._follow(given), self._follow(self.reference)
        if not model:
            raise KlicError("invalid_input", f"A chain's own answer fails.\n{model!r}")
        if not self._ends_alike(model, chain):
            for message, slip in self.wrong_answers.items():
                if self._ends_alike(self._follow(slip), chain):
                    return "wrong", message
        fault = self.fault(self.reference, given)
        return ("wrong", fault) if fault else ("right", "")

    def fault(self, target: Any, given: Any) -> str | None:
        chain, model = self._follow(given), self._follow(target)
        for i, verdict in enumerate(chain.verdicts[len(self.opening) :], len(self.opening)):
            if verdict.status == "undecided":
                raise Undecided(f"Line {i} could not be checked. Try a smaller step.")
            if not verdict:
                return f"Line {i} does not follow."
            if verdict.status == "given":
                return f"Line {i} assumes something. Each line must follow from those before."
        if not chain or not self._ends_alike(model, chain) or self._is_unfinished(model, chain):
            return (
                "No line of yours is wrong, but the last is not yet the result that is asked for."
            )
        return self._too_short(chain)

    def working(self, stated: str) -> str:
        """The lines of a stated answer, each with its mark, as Markdown."""
        with contextlib.suppress(Exception):  # ``rule`` has already said what is wrong.
            given = decode(json.loads(stated)["answer"], assumptions=False)
            return self._follow(given)._repr_markdown_()
        return ""

    def template(self) -> Question:
        return replace(self, answer=None, slips={}, hints=())

    def reading(self, given: Any) -> str:
        chain = self._follow(given)
        if problem := self._too_short(chain):
            raise Malformed(problem)
        return "these lines:\n\n" + "\n\n".join(map(typeset.wrapped, chain.typeset))

    def _follow(self, given: Any) -> CheckedDerivation:
        try:
            own = tuple(_lines(given))
            while own and own[0] in self.opening:  # The start may be copied out.
                own = own[1:]
            if not own:
                raise Malformed("Go on from the lines that the question gives.")
            lines = [*self.opening, *own]
            key = sp.srepr((lines, dict(self.domain or {}), self.solve_for, list(self.symbols)))
            if key not in _checked:
                _checked[key] = check_derivation(
                    lines, self.domain, solve_for=self.solve_for, symbols=self.symbols
                )
        except KlicError as error:
            raise Malformed(str(error)) from None
        return _checked[key]

    def _too_short(self, chain: CheckedDerivation) -> str | None:
        if len(set(chain.typeset[len(self.opening) :])) < self.steps:
            return f"Show your working, in at least {self.steps} lines."
        return None

    def _ends_alike(self, model: CheckedDerivation, chain: CheckedDerivation) -> bool:
        context = [*self.symbols, *model.lines]

        def same(wanted: Any, found: Any) -> bool:
            if isinstance(wanted, sp.Tuple):  # of alternatives or of equations, in any order
                return (
                    isinstance(found, sp.Tuple)
                    and len(wanted) == len(found)
                    and all(any(same(part, other) for other in found) for part in wanted)
                )
            if isinstance(wanted, sp.Eq):
                sides = (found.args, found.args[::-1]) if isinstance(found, sp.Eq) else ()
                return any(all(map(same, wanted.args, pair)) for pair in sides)
            if not isinstance(found, sp.Expr):
                return False
            wanted, found = _unhatted(wanted), _unhatted(found)
            return wanted == found or bool(decide(wanted, found, self.domain, context, False))

        if (pair := (id(model), chain.result)) not in _alike:
            _alike[pair] = same(model.result, chain.result)
        return _alike[pair]

    def _is_unfinished(self, model: CheckedDerivation, chain: CheckedDerivation) -> bool:
        """Every line equals the answer, the first too, so the last must also look like it."""

        def has_more_to_do(formula: Any) -> bool:
            # A sum over the data may stay, if it is no longer than one in the answer.
            return not all(
                any(type(node) is type(left) and _size(node) <= _size(left) for left in allowed)
                for node in _undone(formula)
            )

        if not isinstance(model.result, sp.Expr):  # An equation is finished once it is solved.
            return bool({*map(type, _undone(chain.result))} - {*map(type, _undone(model.result))})
        allowed = _undone(model.result)
        first = model.lines[len(self.opening) - 1]
        if has_more_to_do(chain.result):
            return True
        if has_more_to_do(first):
            return False
        begun, wanted, found = map(_size, (first, model.result, chain.result))
        return abs(found - begun) < abs(found - wanted)


def _lines(given: Any) -> list[Any]:
    lines = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(line, str | sp.Basic | int | float) for line in lines):
        raise Malformed("Give a list of lines, or one text with a line for each step.")
    return [row for line in lines for row in (rows(line) if isinstance(line, str) else [line])]


def _unhatted(formula: sp.Basic) -> sp.Basic:
    """An estimate may be written with its hat or without."""
    hatted = [s for s in formula.atoms(sp.Symbol) if parts(s.name).accent in ("hat", "tilde")]
    return substituted(formula, {s: sp.Symbol(parts(s.name).unaccented) for s in hatted})


def _undone(formula: Any) -> list[sp.Basic]:
    return [node for node in sp.preorder_traversal(formula) if isinstance(node, UNDONE)]


def _size(formula: Any) -> int:
    return sum(not node.args for node in sp.preorder_traversal(formula))
