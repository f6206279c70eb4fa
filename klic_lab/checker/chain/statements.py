"""What a chain says: statements, each of which may run over several lines."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import sympy as sp

from klic_lab.checker.moments import Law


class TypedDecimal(sp.Float):
    """A number that remembers its ``places``: 1.50 claims more than 1.5 does."""

    places = 0

    @classmethod
    def of(cls, value: sp.Expr, text: str, power: int = 0) -> "TypedDecimal":
        number = cls(float(value))
        number.places = -int(Decimal(text).as_tuple().exponent) - power
        return number


@dataclass(frozen=True)
class Member:
    """An expression in a relation, with the sign that stands before it.

    Attributes:
        is_bare: Whether it stands alone on its line, with the = left unwritten.
        fault: Why it has no value, if its matrices do not fit together.
    """

    value: Any
    line: int
    sign: str = ""
    is_bare: bool = False
    fault: str = ""


Relation = list[Member]


@dataclass(eq=False)
class Statement:
    """Alternatives, each of which is some relations that hold together.

    ``lead`` is "⇒" for a conclusion, and "where" for an aside that gives a condition or a name.
    """

    options: list[list[Relation]]
    lead: str = ""

    @property
    def relations(self) -> list[Relation]:
        return [relation for option in self.options for relation in option]


@dataclass
class Chain:
    """Everything that some lines say.

    Attributes:
        statements: In order, except that an aside precedes the statement that it explains.
        typeset: Each line in TeX.
        laws, ranges: What ~ and ∈ declare, by name.
        averages: What names such as x̄ stand for, unless a line says otherwise.
        matrices: The letters that were taken for vectors and matrices.
        independent: Whether a line calls the variables independent.
    """

    statements: list[Statement] = field(default_factory=list)
    typeset: list[str] = field(default_factory=list)
    laws: dict[str, Law] = field(default_factory=dict)
    ranges: dict[str, Any] = field(default_factory=dict)
    averages: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    matrices: dict[str, sp.MatrixExpr] = field(default_factory=dict)
    independent: bool = False

    @property
    def relations(self) -> list[Relation]:
        return [relation for statement in self.statements for relation in statement.relations]

    @property
    def values(self) -> list[Any]:
        return [member.value for relation in self.relations for member in relation]
