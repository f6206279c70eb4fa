"""What a relation is: a condition, a definition, a premise, an equation, or an identity.

A = B = C is a run of links. At most one of them is an equation, which holds only for some values
of an unknown, and the rest must be identities. People leave it to custom to say which.
"""

from dataclasses import replace

import sympy as sp
from sympy.core.function import AppliedUndef

from klic_lab.checker.names import parts
from klic_lab.checker.notation import MOMENTS

from .forms import (
    has_data,
    is_estimate,
    is_general_call,
    is_likelihood,
    is_zero,
    named_by,
    slope,
    squared,
    title,
    titles,
)
from .links import may_be_rounded
from .solving import Solving
from .statements import Chain, Relation

ORDERS = ("<", "≤", ">", "≥", "≠")
_ROOTS = (("hat", "g"), ("hat", "0"))  # θ_g and θ_0, once they are known to be solutions


class Roles:
    """Decides from what has gone before, and from what comes after.

    Attributes:
        later: The relations of the statements still to come.
    """

    def __init__(self, chain: Chain, solving: Solving) -> None:
        self.averages, self.solving, self.setting = chain.averages, solving, solving.setting
        self.definitions = self.setting.definitions
        self.later: list[Relation] = []

    def in_usual_form(self, relation: Relation) -> Relation:
        """0 = ℓ′ = ... with its zero last, and a solution θ ≈ 0.67 as the equation that it is."""
        head, first, *rest = relation
        if is_zero(head.value) and rest and slope(first.value) is not None:
            zero = replace(head, sign=first.sign, line=rest[-1].line)
            turned = [replace(first, sign=""), *rest, zero]
            return turned if self.takes_as_premise(turned) else relation
        is_solution = head.value.is_Symbol and not self.definitions.has(head.value)
        if is_solution and first.sign == "≈" and may_be_rounded(first.value):
            return [head, replace(first, sign="="), *rest]
        return relation

    def is_condition(self, relation: Relation, lead: str) -> bool:
        """Whether it is like 0 < p < 1, or is any inequality in an aside."""
        values = [member.value for member in relation]
        if any(member.sign not in ORDERS for member in relation[1:]):
            return False
        if any(
            (self.definitions.has(v) and v not in self.averages) or slope(v) is not None
            for v in values
        ):
            return False
        is_plain = all(title(named_by(value)) or value.is_number for value in values)
        has_symbol = not all(value.is_number for value in values)
        return lead == "where" or (is_plain and has_symbol and lead != "⇒")

    def is_definition(self, relation: Relation, lead: str) -> bool:
        """Whether its left side is a new name."""
        head, body = relation[0].value, relation[1].value
        named = named_by(head)
        own, is_new = title(named), title(named) not in self.setting.seen
        if not own or relation[1].sign not in "=∝" or relation[1].is_bare or own in titles(body):
            return False
        if named in self.averages:  # x̄ is checked, unless it plainly means something else
            return is_new and len(body.atoms(sp.IndexedBase)) > 1
        if self.definitions.has(named):
            return False
        if isinstance(named, AppliedUndef):
            return is_general_call(named)
        if named.is_Indexed:
            return all(i.is_Symbol for i in named.indices) and (is_new or lead == "where")
        if is_estimate(head):
            return not self.solving.is_about(named)
        if lead == "where":
            return True
        if not is_new or own in self.solving.stated:
            return False
        if isinstance(head, sp.log):
            return is_likelihood(named)
        is_solved_later = any(r[0].value == named for r in self.later)
        if squared(head) and is_solved_later and parts(own).base not in ("s", "S", "sigma"):
            return False
        # m = 1/λ is an equation if a later line gives λ in terms of m, and so is x = 2 on its own.
        is_turned = any(own in titles(r[-1].value) for r in self._solving_for_part_of(body))
        return not is_turned and (len(self.solving.symbols) > 1 or len(relation) > 2)

    def takes_as_premise(self, relation: Relation) -> bool:
        """Accept the value that it gives to a mean or a derivative, if nothing else settles it."""
        head, body = relation[0].value, relation[1].value
        if relation[1].sign != "=" or relation[1].is_bare:
            return False
        if isinstance(head, MOMENTS):
            moment, value = map(self.definitions.expanded, (head, body))
            return not value.has(*MOMENTS) and self.setting.moments.state(moment, value)
        found = slope(head)
        if not isinstance(found, sp.Derivative) or is_zero(body):
            return False
        function = named_by(found.expr)
        is_unknown = title(function) and self.definitions.expanded(found) == found
        return bool(is_unknown) and function not in found.variables and not body.has(function)

    def equation_in(self, relation: Relation, lead: str, is_definition: bool) -> int | None:
        """The position of the link that holds only for some values, if one may."""
        head, tail, last = relation[0].value, relation[-1].value, len(relation) - 1
        if relation[1].sign != "=" or any(member.sign not in "=≈" for member in relation):
            return None
        if head.has(*MOMENTS) and is_zero(tail) and self._solving_for_part_of(head):
            # A mean score is set to zero, for a later line to solve.
            return None if self.setting.equal(relation[-2].value, tail, quickly=True) else last
        if head.has(*MOMENTS):  # the method of moments sets a mean equal to an average
            is_matched = has_data(tail) and self._solving_for_part_of(relation[-2].value)
            return last if is_matched and last > 1 and not tail.has(*MOMENTS) else None
        if (
            has_data(head)
            and tail.is_number
            and not is_zero(tail)
            and not self.solving.may_vary(head)
        ):
            return None
        zero = last if is_zero(tail) else 1 if is_zero(head) else None
        if is_definition:
            return last if zero == last > 1 and is_general_call(head) else None
        if is_estimate(head) and not self.definitions.has(named_by(head)):
            return 1
        is_named = slope(head) is not None or title(named_by(head)) in self.definitions.bodies
        if is_named and zero is None and (head not in self.averages or has_data(tail)):
            return None
        if zero and self.definitions.is_opaque(relation[zero - 1].value):
            return zero
        for k in [zero] if zero else range(1, last + 1 if self.solving.standing else 2):
            before, after = relation[k - 1 : k + 1]
            if after.sign == "≈" or (not zero and before.line != after.line):
                return None
            if not self.setting.equal(before.value, after.value, quickly=True):
                return k if zero or self.solving.standing or last == 1 else None
        return (
            1 if (zero or lead == "⇒") and not is_named and self._says_nothing(relation) else None
        )

    def may_be_solved_further(self) -> bool:
        """Whether an equation may be still to come."""
        return any(
            slope(r[0].value) is None and not r[0].value.has(*MOMENTS) and r[-1].sign == "="
            for r in self.later
        )

    def _says_nothing(self, identity: Relation) -> bool:
        """Whether an identity stands where an equation should, as 0x = 0 does."""
        both = sp.Tuple(*(member.value for member in identity))
        if len(identity) > 2 or both.has(sp.Sum) or any(map(is_estimate, both.free_symbols)):
            return False
        return self.solving.bears_on(both)

    def _solving_for_part_of(self, value: sp.Basic) -> list[Relation]:
        """The later relations that have one of its symbols alone on the left."""
        inputs = titles(value)

        def is_part(head: sp.Basic) -> bool:
            own = parts(title(named_by(head)))
            return own.unaccented in inputs or (own[1:] in _ROOTS and own.base in inputs)

        return [relation for relation in self.later if is_part(relation[0].value)]
