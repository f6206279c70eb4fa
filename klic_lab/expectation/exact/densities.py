"""What an exact mean is taken over: densities, each with its support and its moment rules."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import sympy as sp
from sympy import S, oo

from klic_lab.symbolic.signs import exact, ranged, sign_of
from klic_lab.symbolic.tidy import is_infinite

from .moment_rules import Form
from .recognition import recognised


@dataclass(frozen=True, eq=False)
class Template:
    """A log-density in symbols of its own, for which a `Density` gives values.

    Attributes:
        log_density: The log of the density or mass function at ``x``.
        x: The observation.
        support: Its lowest and highest value.
        discrete: Whether it is a whole number.
        ranges: Every other symbol, with its range.
        stated_forms: Ways to make it from a standard variable; if none, they are looked for.
        location, scale: The names of the symbols that shift and stretch it, if any do.
    """

    log_density: sp.Expr
    x: sp.Symbol
    support: tuple[sp.Expr, sp.Expr]
    discrete: bool
    ranges: dict[sp.Symbol, sp.Interval]
    stated_forms: tuple[Form, ...] = ()
    location: str | None = None
    scale: str | None = None

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        if self.stated_forms:
            return self.stated_forms
        inner = {s: ranged(s.name, domain.inf, domain.sup) for s, domain in self.ranges.items()}
        found = Density(self, tuple(inner.values())).recognised()
        return tuple(way.at({stand_in: s for s, stand_in in inner.items()}) for way in found)


@dataclass(frozen=True)
class Density:
    """A template with a value for each of its symbols, in order."""

    template: Template
    given: tuple[sp.Expr, ...]

    @cached_property
    def point(self) -> dict[sp.Symbol, sp.Expr]:
        return dict(zip(self.template.ranges, self.given, strict=True))

    @cached_property
    def values(self) -> dict[str, sp.Expr]:
        return {symbol.name: value for symbol, value in self.point.items()}

    @property
    def discrete(self) -> bool:
        return self.template.discrete

    @cached_property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        low, high = (exact(end).xreplace(self.point) for end in self.template.support)
        return low, high

    @property
    def forms(self) -> list[Form]:
        """The ways to make it from a standard variable, whose moment rule it then has."""
        return _forms(self)

    def recognised(self) -> list[Form]:
        x = ranged("x", 0 if self.support[0].is_nonnegative else -oo)
        return recognised(self.log_at(x), x, *self.support, self.discrete)

    def standardised(self) -> tuple[sp.Expr, sp.Expr, "Density"]:
        """Its location and scale, and the density that has 0 and 1 for them."""
        location, scale = self.template.location, self.template.scale
        units = {location: S.Zero, scale: S.One}
        plain = replace(self, given=tuple(units.get(n, v) for n, v in self.values.items()))
        return self.values.get(location or "", S.Zero), self.values.get(scale or "", S.One), plain

    def log_at(self, x: sp.Expr) -> sp.Expr:
        """The log-density within the support."""
        return exact(self.template.log_density).xreplace(self.point | {self.template.x: x})

    def at(self, x: sp.Expr) -> sp.Expr:
        """The density within the support, as a product of powers."""
        general = ranged("x")
        return as_product(self.log_at(general)).xreplace({general: x})

    def within(self, x: sp.Expr) -> sp.Basic:
        """The condition that x lies in the support."""
        low, high = self.support
        gaps = [gap for gap, end in ((x - low, low), (high - x, high)) if not end.is_infinite]
        return sp.And(*(gap >= 0 for gap in gaps if sign_of(gap) not in (0, 1)))


@dataclass(frozen=True)
class Law:
    """A mixture of densities, of which there is often only one."""

    parts: tuple[tuple[sp.Expr, Density], ...]

    @property
    def single(self) -> Density | None:
        return self.parts[0][1] if len(self.parts) == 1 else None

    @property
    def discrete(self) -> bool:
        return self.parts[0][1].discrete

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        lows, highs = zip(*(part.support for _, part in self.parts), strict=True)
        return sp.Min(*lows), sp.Max(*highs)

    def observation(self, name: str = "x") -> sp.Symbol:
        """A fresh symbol for a draw, which knows its range."""
        lows, highs = zip(*(part.support for _, part in self.parts), strict=True)
        low = min(end if end.is_number else 0 if end.is_nonnegative else -oo for end in lows)
        if self.discrete:
            return sp.Dummy(name, real=True, nonnegative=bool(low >= 0) or None)
        return ranged(name, low, max(end if end.is_number else oo for end in highs))

    def log_at(self, x: sp.Expr) -> sp.Expr:
        """The log-density within the support."""
        if self.single:
            return self.single.log_at(x)
        alike = len({part.support for _, part in self.parts}) == 1
        terms = (
            weight * sp.Piecewise((part.at(x), alike or part.within(x)), (0, True))
            for weight, part in self.parts
        )
        return sp.log(sp.Add(*terms))


@lru_cache(maxsize=256)
def _forms(density: Density) -> list[Form]:
    template = density.template
    if not template.forms and sp.Tuple(template.log_density, *template.support).has(sp.Piecewise):
        return density.recognised()  # the values may have chosen a branch, as a GEV's shape does
    return [way.at(density.point) for way in template.forms]


def as_product(log_density: sp.Expr) -> sp.Expr:
    """The density as a product of powers."""
    if isinstance(log_density, sp.Piecewise):
        return sp.Piecewise(*((as_product(piece), case) for piece, case in log_density.args))
    if is_infinite(log_density) and log_density.is_infinite:  # the first test is the quick one
        return S.Zero
    factors = []
    for term in sp.Add.make_args(log_density):
        multiple, rest = term.as_coeff_Mul()
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if isinstance(rest, sp.loggamma):
            factors.append(sp.gamma(*rest.args) ** multiple)
        else:
            factors.append(logs[0].args[0] ** (term / logs[0]) if len(logs) == 1 else sp.exp(term))
    return sp.Mul(*factors)
