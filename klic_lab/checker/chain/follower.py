"""Taking a chain's statements in order, and keeping what each establishes for the next.

The first equation of a problem is a premise only if a later line solves it. Otherwise it is checked
as an identity, so that a false identity cannot pass for an equation.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, takewhile
from typing import Any

import sympy as sp

from klic_lab.checker import realness
from klic_lab.checker.notation import MOMENTS, Moment, minus, substituted
from klic_lab.checker.realness import Positive
from klic_lab.checker.structure import Unknown

from . import forms
from .forms import is_estimate, is_log_likelihood, is_zero, named_by, slope, title, titles
from .identities import Identities
from .links import Setting
from .roles import ORDERS, Roles
from .solutions import Equation
from .solving import Solving, Standing
from .statements import Chain, Member, Relation, Statement
from .verdict import Verdict

Claim = tuple[Relation, int]  # a relation, and the position of its link that is an equation


class Follower:
    """Follows a chain once.

    Attributes:
        found: The verdicts on the claims of each line.
        result: The last expression or equation.
    """

    def __init__(self, chain: Chain, setting: Setting, solve_for: Sequence[str]) -> None:
        self.chain, self.setting, self.definitions = chain, setting, setting.definitions
        self.solving = Solving(setting, chain, solve_for)
        self.roles, self.identities = Roles(chain, self.solving), Identities(setting, self.solving)
        self.found: dict[int, list[Verdict]] = defaultdict(list)
        self.premises: list[tuple[list[Standing], Claim]] = []
        self.result: Any = None

    def run(self) -> None:
        statements = self.chain.statements
        for k, statement in enumerate(statements):
            later = (s for s in statements[k + 1 :] if s.lead != "where")
            self.roles.later = [relation for each in later for relation in each.relations]
            with self._obstacles_noted(statement.relations[0]):
                self._statement(statement)
        for standing, (relation, k) in self.premises:
            if not any(each.used for each in standing):
                before, after = relation[k - 1 : k + 1]
                with self._obstacles_noted([after]):
                    head = relation[0].value
                    verdict = self.identities.verdict(before.value, "=", after.value, head)
                    if verdict.status == "different" and is_zero(after.value):
                        verdict = verdict.saying("No later line solves it, so it must always hold.")
                    self.found[after.line].append(verdict)

    @contextmanager
    def _obstacles_noted(self, members: Relation) -> Iterator[None]:
        """What cannot be evaluated leaves undecided the lines that have no verdict yet."""
        try:
            yield
        except (Unknown, sp.ShapeError) as error:
            obstacle = error if isinstance(error, Unknown) else "mixes matrices and numbers"
            lines = {member.line for member in members[1:] or members}
            for line in {line for line in lines if not self.found[line]} or {max(lines)}:
                self.found[line].append(Verdict("undecided", (f"It {obstacle}.",)))

    def _statement(self, statement: Statement) -> None:
        options, lead = statement.options, statement.lead
        if faulty := [m for relation in statement.relations for m in relation if m.fault]:
            words = (f"{faulty[0].fault.capitalize()}.",)
            self.found[faulty[0].line].append(Verdict("different", words, "shape"))
            options = [[[*takewhile(lambda member: not member.fault, options[0][0])]]]
        systems = [
            [claim for r in option if (claim := self._relation(r, lead, len(options) > 1))]
            for option in options
        ]
        if all(systems):
            self._equations(systems, lead)

    def _relation(self, relation: Relation, lead: str, is_choice: bool) -> Claim | None:
        """Check every link but one that is an equation, which is returned."""
        if len(relation) < 2:
            return None
        relation = self.roles.in_usual_form(relation)
        if self.roles.is_condition(relation, lead):
            self._assume(relation)
            return None
        head, first = relation[0].value, relation[1]
        is_definition = not is_choice and self.roles.is_definition(relation, lead)
        is_premise = not (is_choice or is_definition) and self.roles.takes_as_premise(relation)
        if is_choice and first.sign != "=":
            raise Unknown("offers alternatives that are not equations")
        position = 1 if is_choice else None
        # A score that is taken as given may still be set to zero.
        if not (is_choice or (is_premise and slope(head) is None) or lead == "where"):
            position = self.roles.equation_in(relation, lead, is_definition)
        self._meet(relation[0], narrows=position is None)
        anchor = relation[0]
        for k, (before, after) in enumerate(pairwise(relation), 1):
            if k == 1 and is_definition and is_log_likelihood(head) and title(head):
                self.found[first.line].append(self.identities.log_likelihood(head, first.value))
            elif k == 1 and (is_definition or is_premise):
                self.found[first.line].append(Verdict("defined" if is_definition else "given"))
            elif k != position:
                verdict = self._link(anchor, before, after, head, position is not None)
                self.found[after.line].append(verdict)
            if is_definition:
                self.identities.has_constant(after.value, head)
            self._meet(after, narrows=position is None)
            is_fresh_start = k == position or (k == 1 and (is_definition or is_premise))
            if is_fresh_start or not self.definitions.is_opaque(after.value):
                anchor = after
        self._record(relation, is_definition, is_premise, position)
        if position is None and relation[-1].sign == "=" and lead != "where":
            self.result = self._end_of(relation)
        return None if position is None else (relation, position)

    def _link(
        self, anchor: Member, before: Member, after: Member, head: Any, solves: bool
    ) -> Verdict:
        """``anchor`` is the last member that could be evaluated."""
        if after.sign in ORDERS:
            is_curvature, is_alone = slope(head) is not None, before.value is head
            return self.setting.ordered(
                before.value, after.sign, after.value, is_curvature, is_alone
            )
        if (
            after.sign == "="
            and not after.is_bare
            and (figures := self.identities.with_numbers(before.value, after.value, head))
            is not None
        ):
            return figures
        if after.sign == "≈":
            return self.setting.rounds_to(before.value, after.value)
        is_named = title(named_by(head)) or slope(head) is not None or isinstance(head, MOMENTS)
        is_opaque = self.definitions.is_opaque
        if is_named and is_opaque(before.value) != is_opaque(after.value):
            # A density that no line defines cannot be checked, but the two sides of it can.
            if is_opaque(anchor.value) or is_opaque(after.value):
                return Verdict("given")
            before = anchor
        sides = [before.value, after.value]
        if solves and slope(head) is not None:
            sides = [self.solving.unhatted(side) for side in sides]
        return self.identities.verdict(sides[0], after.sign, sides[1], head)

    def _assume(self, relation: Relation) -> None:
        entries = sp.Tuple(*self.chain.values).atoms(sp.Indexed)
        data = {title(entry).lower(): entry.base[sp.Symbol("i")] for entry in entries}
        for before, after in pairwise(relation):
            low, high = (before, after) if after.sign in "<≤≠" else (after, before)
            gap = self.definitions.expanded(minus(high.value, low.value))
            gap = sp.Abs(gap, evaluate=False) if after.sign == "≠" else gap
            # What is said of the x in a density holds for each of the data.
            own = {
                s: data[title(s).lower()] for s in gap.atoms(sp.Symbol) if title(s).lower() in data
            }
            if not gap.has(sp.oo, -sp.oo, Moment, sp.MatrixSymbol):
                each = dict.fromkeys([gap, substituted(gap, own)])
                self.setting.needs += [Positive(g, strictly=after.sign in "<>≠") for g in each]
            self.found[after.line].append(Verdict("given"))

    def _meet(self, member: Member, narrows: bool) -> None:
        """Later lines are compared only where this one is real, unless it was wrong."""
        self.setting.seen |= titles(member.value)
        if narrows and all(self.found.get(member.line, ())):
            value = self.solving.unhatted(self.definitions.expanded(member.value, estimates=False))
            new = [need for need in realness.needs(value) if need not in self.setting.needs]
            self.setting.needs += dict.fromkeys(new)

    def _record(
        self, relation: Relation, is_definition: bool, is_premise: bool, position: int | None
    ) -> None:
        """Keep the last form that a statement gave, so that one slip is blamed only once."""
        head, named = relation[0].value, named_by(relation[0].value)
        equals = [m for m in _equals(relation) if not (position and is_zero(m.value))]
        if not equals:
            return
        value, known = equals[-1].value, self.definitions
        formal, _ = known.bodies.get(title(named), (None, None))
        is_restated = position is None and not known.is_opaque(value)
        if is_estimate(head) and position is None:
            known.estimate(head, value)
        elif is_definition or (
            is_restated and named == formal and named not in self.chain.averages
        ):
            known.define(head, value)
            if any(m.sign == "∝" or self.identities.has_constant(m.value, head) for m in equals):
                known.loose.add(title(named))
            if is_log_likelihood(head) or forms.is_likelihood(head):
                logarithm = value if is_log_likelihood(head) else sp.log(value, evaluate=False)
                self.solving.begin_at_peak(logarithm, self.identities.variables(head, value))
            elif is_definition and position is None:
                self.solving.begin_at_root_or_peak(value, known.parameters(head))
        elif is_premise and isinstance(head, MOMENTS):
            self.setting.moments.restate(known.expanded(head), known.expanded(value))
        elif not known.is_opaque(value):
            known.state_slope(head, self.solving.unhatted(value) if position else value)
        if (variable := forms.score_variable(head)) is not None and position is None:
            self.solving.begin([[self.solving.equation(value, forms.zero_like(value))]], variable)

    def _end_of(self, relation: Relation) -> Any:
        head, value = relation[0].value, self.definitions.expanded(relation[-1].value)
        if is_estimate(head) and self.solving.bears_on(head):
            return sp.Eq(self.solving.unhatted(head), value, evaluate=False)
        return value

    def _equations(self, systems: list[list[Claim]], lead: str) -> None:
        """Check the equations of one statement against those that stand."""
        line = max(relation[k].line for system in systems for relation, k in system)
        first = [[self._equation(*claim, last=False) for claim in system] for system in systems]
        final = [[self._equation(*claim, last=True) for claim in system] for system in systems]
        claims = systems[0] if len(systems) == 1 else []
        variables = [self._score_set_to_zero(relation) for relation, _ in claims]
        sides = sp.Tuple(*(side for system in first for equation in system for side in equation))
        if variables and None not in variables:
            for equation, variable in zip(final[0], variables, strict=True):
                self.solving.begin([[equation]], variable)
            verdict = Verdict("defined")
        elif self.solving.bears_on(sides):
            is_last = (
                is_estimate(systems[0][0][0][0].value) or not self.roles.may_be_solved_further()
            )
            verdict, new = self.solving.follow(first, final, is_last, may_be_new=lead != "⇒")
            self.premises += [(new, claim) for claim in claims if verdict.status == "given" and new]
        else:
            verdict, new = Verdict("given"), self.solving.begin(final)
            self.premises += [(new, claim) for claim in claims]
        self.found[line].append(verdict)
        for relation, _ in claims:
            head, value = relation[0].value, _equals(relation)[-1].value
            if is_estimate(head):
                self.definitions.estimate(head, value)
        solved = [[sp.Eq(*equation, evaluate=False) for equation in system] for system in final]
        is_single = sum(map(len, solved)) == 1
        self.result = solved[0][0] if is_single else sp.Tuple(*(sp.Tuple(*s) for s in solved))

    def _equation(self, relation: Relation, position: int, last: bool) -> Equation:
        """The equation as it is first written, or as the statement's ``last`` link leaves it."""
        right = _equals(relation)[-1] if last and position == 1 else relation[position]
        return self.solving.equation(relation[position - 1].value, right.value)

    def _score_set_to_zero(self, relation: Relation) -> Any:
        """The variable, if this sets a score, or the derivative of a named function, to zero."""
        values = [member.value for member in relation]
        if not (is_zero(values[0]) or is_zero(values[-1])):
            return None
        head = values[1] if is_zero(values[0]) else values[0]
        if forms.is_general_call(head) and not (
            is_log_likelihood(head) or forms.is_likelihood(head)
        ):
            return next(iter(self.definitions.parameters(head)), None)
        return forms.score_variable(head)


def _equals(relation: Relation) -> Relation:
    """The members after the first that are equal, or proportional, to it."""
    equals = [*takewhile(lambda member: member.sign in ("=", "∝"), relation[1:])]
    # The figures from one sample do not take the place of a formula in the data.
    has_data = [forms.has_data(member.value) for member in equals]
    while (
        any(has_data)
        and equals[-1].value.is_number
        and not is_zero(equals[-1].value)
        and is_estimate(relation[0].value)
    ):
        equals.pop()
    return equals
