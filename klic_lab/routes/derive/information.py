"""I, J and what follows from them, in the pair's stand-ins."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import ImmutableMatrix as Matrix

from klic_lab.errors import KlicError
from klic_lab.expectation.exact.expectations import symmetric
from klic_lab.expectation.exact.unevaluated import has_closed_form
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.kinks import switches
from klic_lab.symbolic.pieces import spikes
from klic_lab.symbolic.tidy import is_infinite, tidy

from . import matrices
from .pair import Pair
from .solution import RIGHT_MODEL, Solution


@dataclass(frozen=True)
class Information:
    """The matrices at the ``solution``, each worked out when it is first asked for."""

    pair: Pair
    solution: Solution

    @cached_property
    def I(self) -> Matrix:
        pair, family = self.pair, self.pair.family
        if self.solution.reason == RIGHT_MODEL and not family.twice_differentiable:
            return self._score_variance(fixed=False)  # which needs no second derivatives

        def entry(i: int, j: int) -> sp.Expr:
            deltas = pair.read(spikes(family.branches, family.symbols[i], family.symbols[j]))
            second = derivative(pair.score[i], pair.theta[j]) + deltas
            value = tidy(pair.mean(-second.xreplace(self.solution.values)))
            if is_infinite(value) and not family.smooth and i == j:
                raise KlicError(
                    "no_closed_form",
                    f"The Hessian of {family.name} has no mean under {pair.truth}, as at a cusp, "
                    "so it does not give I. Use project for numbers.",
                )
            return value

        return symmetric(len(pair.theta), entry)

    @cached_property
    def J(self) -> Matrix:
        if self.solution.reason == RIGHT_MODEL:
            return self.I
        return self._score_variance(self.pair.fixed)

    @cached_property
    def sandwich(self) -> Matrix:
        return self._inverse if self.I == self.J else matrices.sandwich(self._inverse, self.J)

    @cached_property
    def empirical_sandwich(self) -> Matrix:
        if not self.pair.fixed:
            return self.sandwich
        return matrices.sandwich(self._inverse, self._score_variance(fixed=False))

    @cached_property
    def eigenvalues(self) -> list[sp.Expr]:
        k = self.I.rows
        if self.I == self.J:
            return [sp.S.One] * k
        # Beside an infinite one, the finite ones are those of the model with that parameter known.
        finite = [i for i in range(k) if not is_infinite(self.J[i, i])]
        inverse = self._inverse if len(finite) == k else matrices.inverse(self.I[finite, finite])
        others = [sp.oo, *[sp.nan] * k][: k - len(finite)]
        return others + matrices.eigenvalues(inverse, self.J[finite, finite])

    @cached_property
    def penalty(self) -> sp.Expr:
        if self.I == self.J:
            return sp.Integer(self.I.rows)
        if any(map(is_infinite, self.J)):
            return sp.oo
        trace = sp.Add(*(a * b for a, b in zip(self._inverse, self.J, strict=True)))
        return matrices.tidier(self._inverse, self.J)(trace)

    @cached_property
    def _inverse(self) -> Matrix:
        return matrices.inverse(self.I)

    def _score_variance(self, fixed: bool) -> Matrix:
        pair = self.pair
        score = [entry.xreplace(self.solution.values) for entry in pair.score]
        if fixed:
            centres = [pair.over_response(entry) for entry in score]
        else:
            # These means are zero at the root; subtracting them cancels terms from the squares.
            means = [pair.mean(entry) if self.solution.roots else sp.S.Zero for entry in score]
            centres = [mean if has_closed_form(mean) else sp.S.Zero for mean in means]

        def entry(i: int, j: int) -> sp.Expr:
            # Left as two factors, each is expanded once.
            whole = not (score[i].has(pair.x) and score[j].has(pair.x)) or bool(
                switches(pair.log_f)
            )
            value = pair.over_response(sp.Mul(score[i], score[j], evaluate=whole))
            if not is_infinite(value):
                value -= centres[i] * centres[j]
                value = tidy(pair.over_design(tidy(value) if fixed else value))
            if not is_infinite(value):
                return value
            return sp.oo if i == j else value if value.is_Atom else sp.nan

        return symmetric(len(score), entry)
