"""What defines a family, and what can be read off that. `Family` adds what users do with one."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import sympy as sp

from klic_lab.expectation.exact.densities import Template
from klic_lab.symbolic.compiling import with_logs_opened
from klic_lab.symbolic.kinks import Branches
from klic_lab.symbolic.limits import singular_values, with_limit_branches, with_taylor_branches
from klic_lab.symbolic.symbols import REAL, in_order, stand_in

from .supports import implied_support
from .traits import Traits


@dataclass(frozen=True, eq=False, repr=False)
class Definition:
    """The fields are described under `Family`."""

    name: str
    log_density: sp.Expr
    x: sp.Symbol
    parameters: Mapping[sp.Symbol, Any]
    support: tuple[Any, Any] = (-sp.oo, sp.oo)
    discrete: bool = False
    _: KW_ONLY
    survival: sp.Expr | None = None
    sampler: Callable[..., Any] | None = None
    traits: Traits = field(default_factory=Traits)

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        """The parameters that are estimated, in order."""
        return tuple(s for s in self.parameters if s.name not in self.traits.known)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters that are estimated."""
        return tuple(symbol.name for symbol in self.symbols)

    @cached_property
    def regressors(self) -> tuple[sp.Symbol, ...]:
        """The symbols left over: regressors, or constants known only by name."""
        used = sp.Tuple(self.log_density, *self.support).free_symbols
        return in_order(used - {self.x, *self.symbols})

    @cached_property
    def arguments(self) -> tuple[sp.Symbol, ...]:
        """Every symbol but ``x``: the parameters, and then the regressors."""
        return tuple(dict.fromkeys([*self.parameters, *self.regressors]))

    @cached_property
    def stand_ins(self) -> dict[sp.Symbol, sp.Dummy]:
        """Fresh real symbols for ``x`` and the parameters, signed as their ranges imply."""
        fresh = {s: stand_in(s, domain.start, domain.end) for s, domain in self.parameters.items()}
        return fresh | {self.x: stand_in(self.x, *self.support, self.discrete)}

    @cached_property
    def branches(self) -> Branches:
        """Where the log-density changes branch, and which of those places are kinks or jumps."""
        ranges = {symbol: self.parameters[symbol] for symbol in self.symbols}
        return Branches(self.log_density, self.x, self.support, ranges)

    @property
    def smooth(self) -> bool:
        """Whether the log-density has no kink that moves with the parameters, as Laplace's has."""
        return not self.branches.kinks

    @cached_property
    def regular(self) -> bool:
        """Whether the support is the same for all parameters. If not, ask ``regular_at``."""
        return not sp.Tuple(*self.support).has(*self.symbols)

    @cached_property
    def differentiable(self) -> sp.Expr:
        """The log-density, with the right derivatives on any branch for one parameter value."""
        # A mass function's factorials have no moment rule until they are terms of their own.
        factorials = self.log_density.has(sp.factorial, sp.binomial, sp.gamma) and self.discrete
        formula = with_logs_opened(self.log_density) if factorials else self.log_density
        return with_taylor_branches(formula, self.symbols)

    @cached_property
    def template(self) -> Template:
        """The density as exact means take it, with no room in its support where it is 0."""
        traits, (low, high) = self.traits, self.support
        ranges = {symbol: self.parameters.get(symbol, REAL) for symbol in self.arguments}
        location = traits.location
        if not (traits.built_in or self.discrete):
            low, high = implied_support(self.log_density, self.x, self.support, ranges)
            location = next((s.name for s in ranges if self._shifts_with(s)), None)
        known = traits.forms, location, traits.scale
        return Template(self.differentiable, self.x, (low, high), self.discrete, ranges, *known)

    def defined_at(self, point: Mapping[sp.Symbol, sp.Expr]) -> Self:
        """The family itself; or, where its formula is 0/0 at the point, one that has the limit."""
        singular = {} if self.traits.built_in else singular_values(self.log_density, point)
        return _with_limits(self, tuple(singular.items())) if singular else self

    def _shifts_with(self, symbol: sp.Symbol) -> bool:
        """Whether the density depends on the symbol only through x minus it."""
        moved = self.log_density.xreplace({self.x: self.x + symbol})
        moved = moved.replace(lambda e: e.is_Relational, lambda e: e.func(e.lhs - e.rhs, 0))
        ends = (end - symbol for end in self.support if not end.is_infinite)
        return not sp.Tuple(moved, *ends).has(symbol)


@lru_cache(maxsize=32)
def _with_limits(family: Any, point: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> Any:
    log_density = with_limit_branches(family.log_density, dict(point))
    if log_density == family.log_density:
        return family
    survival = family.survival and with_limit_branches(family.survival, dict(point))
    return replace(family, log_density=log_density, survival=survival)
