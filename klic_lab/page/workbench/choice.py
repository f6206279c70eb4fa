"""The model and the truth that the fields of a form, or of an address, describe.

The fields of the truth are ``truth``, a family's name, and ``truth.shape`` and so on; or, where
``truth`` is ``"typed"``, ``truth.density``, ``truth.support`` and ``truth.parameters``. Those of
the model are alike, and a parameter that has a value is held fixed.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.families.catalogue import CATALOGUE
from klic_lab.families.family import Family
from klic_lab.families.letters import LETTERS
from klic_lab.families.member import Member
from klic_lab.page import typed
from klic_lab.symbolic.symbols import in_order

from . import phrases, reading
from .density import Density
from .reading import Support, X

TYPED = "typed"
_HEAD = re.compile(r"^[\s$]*[fFgGpP](_\S+?)?\s*(\([^()]*\))?\s*=")  # as in f(x; θ) = ...
_TAIL = re.compile(r"(?:,|,? for\b)([^(){}]*[<>≤≥=][^(){}]*)$")  # as in ..., x > 0


class BadField(KlicError):
    """Input that cannot be used, and the name of the field that holds it."""

    def __init__(self, field: str, error: KlicError) -> None:
        super().__init__(error.cause, str(error))
        self.field = field


class Side(NamedTuple):
    """A family, and values for all of its parameters (a truth) or for some (a model)."""

    source: Family | Density
    values: Mapping[str, sp.Expr]

    @property
    def family(self) -> Family:
        return self.source.family if isinstance(self.source, Density) else self.source

    def at(self, point: Mapping[sp.Symbol, sp.Expr]) -> "Side":
        return Side(self.source, {name: v.xreplace(point) for name, v in self.values.items()})


class Choice(NamedTuple):
    """A model and a truth."""

    model: Side
    truth: Side

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return in_order(
            sp.Tuple(*self.model.values.values(), *self.truth.values.values()).free_symbols
        )

    def at(self, point: Mapping[sp.Symbol, sp.Expr]) -> "Choice":
        return Choice(self.model.at(point), self.truth.at(point))

    def built(self) -> tuple[Family, Member]:
        """The arguments of `derive`. Raises `BadField` for a value or a density that is none."""
        with _blaming("model.density" if isinstance(self.model.source, Density) else "model"):
            family = self.model.family
            family = family.fix(**self.model.values) if self.model.values else family
        with _blaming("truth.density" if isinstance(self.truth.source, Density) else "truth"):
            return family, self.truth.family(*self.truth.values.values())


def read_choice(fields: Mapping[str, str]) -> Choice:
    """The choice that the fields describe. Raises `BadField` for the first that is at fault."""
    return Choice(read_side(fields, "model"), read_side(fields, "truth"))


def read_side(fields: Mapping[str, str], role: str) -> Side:
    """The model or the truth. A value that it must have, and lacks, is the usual letter."""
    name = fields.get(role, "")
    if name == TYPED:
        density = read_density(fields, role)
        given = density.ranges if role == "truth" else density.known
        return Side(density, {s.name: s for s in given})
    if name not in CATALOGUE:
        raise BadField(role, KlicError("invalid_input", f"Choose the {role} from the list."))
    family, values = CATALOGUE[name], {}
    for symbol, letter in zip(family.parameters, LETTERS[name], strict=True):
        field, is_needed = f"{role}.{symbol}", role == "truth" or symbol not in family.symbols
        if text := fields.get(field, "").strip() or letter * is_needed:
            with _blaming(field):
                text, names = typed.number(text), reading.words_in(text)
                value, _ = reading.formula(text, f"{role}'s {symbol}", names)
                if value.has(X):
                    raise KlicError("invalid_input", "x is the observation: use another letter.")
                family.fix(**{symbol.name: value})  # which refuses a value that is out of range
            values[symbol.name] = value
    return Side(family, values)


def read_density(fields: Mapping[str, str], role: str) -> Density:
    """The typed density of the model or the truth."""
    text, where, given = phrases.uncapitalised(
        [
            typed.formula(fields.get(f"{role}.{name}", ""))
            for name in ("density", "support", "parameters")
        ]
    )
    text = _HEAD.sub(lambda head: " " * len(head[0]), text)
    if not where and (tail := _TAIL.search(text)):
        text, where = text[: tail.start()], tail[1]
    with _blaming(f"{role}.parameters"):
        words = [word for word in reading.words_in(given) if word in text + " " + where]
        ranges, values, known = reading.parameters(given, words, role == "model")
        if X in ranges | values:
            raise KlicError("invalid_input", "x is the observation: its range is the support.")
    names = [symbol.name for symbol in (X, *ranges, *values)]
    with _blaming(f"{role}.density"):
        density, typeset = reading.formula(text, "density", names)
    with _blaming(f"{role}.support"):
        low, high, discrete = reading.support(where, names)
    with _blaming(f"{role}.parameters"):
        density, low, high = (reading.with_values(e, values) for e in (density, low, high))
        used = sp.Tuple(density, low, high).free_symbols
    if X not in used and sp.oo in (-low, high):
        problem = KlicError("invalid_input", "Write the density as a formula in x.")
        raise BadField(f"{role}.density", problem)
    for s in in_order(used - {X, *ranges}):
        advice = f"Say where {s} lies, as in {s} > 0, 0 < {s} < 1 or {s} real; or set {s} = 2."
        raise BadField(f"{role}.parameters", KlicError("invalid_input", advice))
    ranges = {symbol: domain for symbol, domain in ranges.items() if symbol in used}
    name = "f" if role == "model" else "g"
    held = tuple(symbol for symbol in ranges if symbol in known)
    return Density(name, density, typeset, Support(low, high, discrete), ranges, values, held)


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except KlicError as error:
        if error.cause == "missing_package":
            raise
        raise BadField(field, error) from None
