"""A family's score, Hessian and Fisher information, in its own symbols."""

from collections.abc import Mapping, Sequence

import sympy as sp
from sympy import ImmutableMatrix as Matrix

from klic_lab.expectation.exact.expectations import Expectations, symmetric
from klic_lab.expectation.exact.stand_ins import Ranges
from klic_lab.expectation.exact.unevaluated import has_closed_form
from klic_lab.limits import deriving
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.layout import Difference
from klic_lab.symbolic.pieces import spikes
from klic_lab.symbolic.symbols import POSITIVE, REAL
from klic_lab.symbolic.tidy import tidy_around

from .definition import Definition
from .member import Member


@deriving()
def score_and_hessian(family: Definition, member: Member) -> tuple[Matrix, Matrix]:
    """Both, given the family's general ``member``. A kink puts a delta function in the Hessian."""
    expectations = _expectations(family, member)
    names, x = expectations.names, expectations.x
    theta = [names.inner[name] for name in family.names]
    log_f = names.read(family.differentiable, {family.x: x})
    score = [derivative(sp.piecewise_fold(log_f), symbol) for symbol in theta]
    location = member.values.get(member.family.traits.location or "", sp.S.Zero)
    centre, gap = names.read(location), Difference(real=True)

    def written(entry: sp.Expr) -> sp.Expr:
        """With x − location kept in one piece."""
        if centre == 0:
            return tidy_around(entry, x)
        return tidy_around(entry.xreplace({x: centre + gap}), gap).xreplace({gap: x - centre})

    def second(i: int, j: int) -> sp.Expr:
        deltas = spikes(family.branches, family.symbols[i], family.symbols[j])
        return written(derivative(score[i], theta[j])) + names.read(deltas, {family.x: x})

    column, hessian = (
        Matrix(len(theta), 1, list(map(written, score))),
        symmetric(len(theta), second),
    )
    return names.write(column, {x: family.x}), names.write(hessian, {x: family.x})


@deriving()
def fisher_information(family: Definition, member: Member, by_hessian: bool) -> Matrix:
    """The variance of the score; or minus the mean Hessian, which is quicker where they agree."""

    def within(*ranges: tuple[sp.Symbol, sp.Interval]) -> Matrix:
        expectations = _expectations(family, member, ranges)
        theta = [expectations.names.inner[name] for name in family.names]
        return information(expectations, expectations.law.log_at(expectations.x), theta, by_hessian)

    # Where a parameter's sign decides which end is finite, each sign has its own moment rule.
    cases = sp.Tuple(*member.densities.support).atoms(sp.core.relational.Relational)
    signless = [s for s, domain in family.parameters.items() if domain.inf < 0 < domain.sup]
    if len(deciding := [s for s in signless if any(case.has(s) for case in cases)]) == 1:
        halves = (sp.Interval.open(-sp.oo, 0), POSITIVE)
        below, above = (within((deciding[0], half)) for half in halves)
        if has_closed_form(sp.Tuple(*below, *above)):
            return symmetric(
                below.rows, lambda i, j: _either(below[i, j], above[i, j], deciding[0])
            )
    return within()


def _either(below: sp.Expr, above: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """One formula, from those for a negative and a positive value of the symbol."""
    formula, case = below.args[0] if isinstance(below, sp.Piecewise) else (below, sp.true)
    if case.subs(symbol, sp.Dummy(positive=True)) == sp.true and formula == above:
        return below
    return sp.Piecewise((above, symbol > 0), (below, True))


@deriving()
def information_at(
    family: Definition, member: Member, values: Mapping[sp.Symbol, sp.Expr]
) -> Matrix:
    """The variance of the score, with numbers for some parameters put in before the mean."""
    expectations = _expectations(family, member.subs(values))
    scores = (
        derivative(family.differentiable, symbol).xreplace(values) for symbol in family.symbols
    )
    score = [expectations.read(entry, family.x.name) for entry in scores]
    return symmetric(len(score), lambda i, j: expectations.mean(score[i] * score[j]))


def information(
    expectations: Expectations, log_f: sp.Expr, theta: Sequence[sp.Symbol], by_hessian: bool
) -> Matrix:
    """The Fisher information of a log-density that is written in the stand-ins of its own law."""
    score = [derivative(log_f, symbol) for symbol in theta]

    def entry(i: int, j: int) -> sp.Expr:
        quantity = -derivative(score[i], theta[j]) if by_hessian else score[i] * score[j]
        mean = expectations.mean(quantity)
        # The mean of a square can diverge only upward.
        return mean.replace(lambda e: e.is_Mul and sp.oo in e.args and i == j, lambda _: sp.oo)

    return symmetric(len(theta), entry)


def _expectations(family: Definition, member: Member, ranges: Ranges = ()) -> Expectations:
    regressors = ((symbol, REAL) for symbol in family.regressors)
    return Expectations(member.densities, [*family.parameters.items(), *regressors, *ranges])
