"""A row's log-likelihood and its derivatives, compiled so that no work is done twice.

Each averaged output is split into coefficients, which depend on the parameters alone, times
terms, which vary by row. A term with no parameter is a sufficient statistic, averaged once.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.symbolic.compiling import stabilise, to_numpy

from .survival import values_only


class Kernel:
    """Compiled functions of a log-likelihood in its slots: the predictor, then the coordinates.

    Attributes:
        arguments: What the row-by-row functions take: columns, slots and constants.
        hoisted: From columns: the data-only parts that every pass needs.
        log_place: Which of those parts is the logarithm of the response, if any is.
        statistics: From columns and those parts: the sufficient statistics, row by row.
        each_pass: From those parts, slots and constants: the terms to average, and the
            derivatives that involve the predictor (first, second, then mixed), row by row.
        assemble: From averaged statistics and terms, coordinates and constants: the value less
            its data-only terms, their total size, and its first and second derivatives in the
            coordinates.
        scores: From columns, hoisted parts, slots, constants and the terms of a pass: row by row,
            the derivative in each coordinate.
        needs_rows: Whether any pass over the data is needed after the first.
        has_statistics: Whether ``statistics`` gives any.
    """

    def __init__(
        self,
        log_likelihood: sp.Expr,
        columns: Sequence[sp.Symbol],
        predictor: sp.Symbol | None,
        coordinates: Sequence[sp.Symbol],
        constants: Sequence[sp.Symbol],
    ) -> None:
        self._predictor = [predictor] if predictor else []
        self._slots = [*self._predictor, *coordinates]
        self._columns, self._coordinates, self._constants = columns, coordinates, constants
        self._varying = [*columns, *self._predictor]
        self.arguments = [*columns, *self._slots, *constants]
        stable = stabilise(log_likelihood)
        expanded = sp.Add(*(sp.expand_mul(term, deep=False) for term in sp.Add.make_args(stable)))
        shorter = min(stable, expanded, key=sp.count_ops)
        self._data_only, self._value = (
            shorter.as_independent(*self._slots, as_Add=True)
            if self._slots
            else (shorter, sp.S.Zero)
        )
        self._gradient = [self._value.diff(slot) for slot in self._slots]
        self._compile()
        # Once glibc has freed an array this large, it keeps the memory of a pass's temporaries
        # for the next pass. Fetching it anew from the system would take a third of the time.
        np.empty(2**21)

    @cached_property
    def _hessian(self) -> dict[tuple[int, int], sp.Expr]:
        pairs = combinations_with_replacement(range(len(self._slots)), 2)
        return {(i, j): self._gradient[i].diff(self._slots[j]) for i, j in pairs}

    @cached_property
    def values(self) -> Callable[..., Any]:
        """Row by row, the log-likelihood less its data-only terms, in a list of one."""
        return to_numpy(self.arguments, [values_only(self._value)])

    @cached_property
    def data_only(self) -> Callable[..., Any]:
        """From columns: each of the terms that the value leaves out."""
        terms = sp.Add.make_args(self._data_only.as_independent(*self._columns, as_Add=True)[1])
        return to_numpy(self._columns, [term for term in terms if term != 0])

    @cached_property
    def constant(self) -> float:
        """The rest of what the value leaves out."""
        return float(self._data_only.as_independent(*self._columns, as_Add=True)[0])

    @cached_property
    def gradients(self) -> Callable[..., Any]:
        """Row by row, the derivative in each slot."""
        return to_numpy(self.arguments, self._gradient)

    @cached_property
    def hessians(self) -> Callable[..., Any]:
        """Row by row, the second derivatives in the slots: the upper triangle, by rows."""
        return to_numpy(self.arguments, list(self._hessian.values()))

    @cached_property
    def scores(self) -> Callable[..., Any]:
        scores = [self._from_terms(score) for score in self._gradient[len(self._predictor) :]]
        return self._from_hoisted([*self._slots, *self._constants, *self._terms.values()], scores)

    def _from_hoisted(self, others: list[sp.Symbol], outputs: list[sp.Expr]) -> Callable[..., Any]:
        """A function of the columns, the hoisted parts and some other symbols."""
        known = {part: name for part, name in self._hoisted.items() if not part.is_Symbol}
        arguments = [*self._columns, *self._hoisted.values(), *others]
        return to_numpy(arguments, [output.xreplace(known) for output in outputs])

    def _from_terms(self, expr: sp.Expr) -> sp.Expr:
        """With a symbol for each term of a pass. No product is multiplied out, to lose no digit."""
        summands = []
        for summand in sp.Add.make_args(expr):
            coefficient, term = summand.as_independent(*self._varying, as_Add=False)
            known = self._from_terms(term) if term.is_Add else self._terms.get(term, term)
            summands.append(coefficient * known)
        return sp.Add(*summands)

    def _compile(self) -> None:
        first = len(self._predictor)
        shared = range(first, len(self._slots))
        by_row = [self._gradient[0], *(self._hessian[0, j] for j in (0, *shared))] if first else []
        averaged = [self._value, *self._gradient[first:]]
        averaged += [entry for (i, _), entry in self._hessian.items() if i >= first]
        split = [_separate(output, self._varying) for output in averaged]
        means = {term: sp.Dummy() for parts in split for term in parts if term != 1}
        terms = [term for term in means if term.has(*self._slots, *self._constants)]
        statistics = [term for term in means if term not in terms]

        hoisted: dict[sp.Expr, sp.Symbol] = defaultdict(sp.Dummy)
        passes = [
            [self._hoist(_folded(part), hoisted) for part in group] for group in (terms, by_row)
        ]
        # The guess and the scores would each work this one out again.
        if (log := sp.log(self._columns[0])) in statistics:
            self._hoist(log, hoisted)
        self.log_place = list(hoisted).index(log) if log in hoisted else None
        self.needs_rows, self.has_statistics = bool(terms or by_row), bool(statistics)
        self._hoisted, self._terms = dict(hoisted), {term: means[term] for term in terms}
        self.statistics = self._from_hoisted([], statistics)
        self.hoisted = to_numpy(self._columns, list(hoisted))
        self.each_pass = to_numpy([*hoisted.values(), *self._slots, *self._constants], passes)
        products = [[c * means.get(term, 1) for term, c in parts.items()] for parts in split]
        value, *derivatives = (sp.Add(*parts) for parts in products)
        size = sp.Add(*(sp.Abs(part, evaluate=False) for part in products[0]))
        self.assemble = to_numpy(
            [*(means[term] for term in statistics + terms), *self._coordinates, *self._constants],
            [value, size, derivatives[: len(shared)], derivatives[len(shared) :]],
        )

    def _hoist(self, node: Any, hoisted: dict[sp.Expr, sp.Symbol]) -> Any:
        if not node.has(*self._columns):
            return node
        if isinstance(node, sp.Expr) and not node.has(*self._slots, *self._constants):
            return hoisted[node]
        return node.func(*(self._hoist(part, hoisted) for part in node.args))


def _folded(expr: sp.Expr) -> sp.Expr:
    """With one number for a product's constants, each of which would multiply a whole column."""

    def fold(*factors: sp.Expr) -> sp.Expr:
        numbers, rest = sp.sift(factors, lambda factor: bool(factor.is_number), binary=True)
        # SymPy would multiply a number into a lone sum, whose terms may cancel.
        if len(numbers) > 1 and not sp.Mul(*rest).is_Add:
            numbers = [sp.Mul(*numbers).evalf(20)]
        return sp.Mul(*numbers, *rest)

    return expr.replace(sp.Mul, fold)


def _separate(expr: sp.Expr, varying: Sequence[sp.Symbol]) -> dict[sp.Expr, sp.Expr]:
    """The expression as terms that vary by row, each with a coefficient that does not."""
    parts: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for summand in sp.Add.make_args(expr):
        coefficient, term = summand.as_independent(*varying, as_Add=False)
        inner = _separate(term, varying) if term.is_Add else {term if term != 0 else sp.S.One: 1}
        for part, factor in inner.items():
            parts[part] += coefficient * factor
    return parts
