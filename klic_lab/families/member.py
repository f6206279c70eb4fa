"""One member of a family: the distribution that has given values of its parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from klic_lab.arguments import Seed, generator, real_array
from klic_lab.errors import KlicError
from klic_lab.expectation.exact.densities import Density, Law
from klic_lab.limits import check_draws
from klic_lab.progress import shows_progress
from klic_lab.symbolic.symbols import by_name, expression, substituted, variable_beside

from .definition import Definition
from .distribution import QUANTILE, At, Distribution, Size
from .domains import check_value, inside
from .evaluation import log_density_at
from .inversion import NumericalLaw


@dataclass(frozen=True, repr=False)
class Member(Distribution):
    """The member of ``family`` whose parameters have the ``values``, by name."""

    family: Definition
    values: Mapping[str, sp.Expr]

    @staticmethod
    def of(family: Definition, values: Mapping[str, sp.Expr]) -> "Member":
        """The checked member, or the limiting distribution where a value is infinite."""
        point = {symbol: values[symbol.name] for symbol in family.parameters}
        for name, limit in family.traits.limits.items():
            if values[name] == sp.oo:
                return limit.subs(point)
        for symbol, value in point.items():
            check_value(family.name, symbol, value, family.parameters[symbol])
        low, high = (end.xreplace(point) for end in family.support)
        if (high - low).is_extended_negative or (low == high and not family.discrete):
            raise KlicError("invalid_input", f"{family.name} cannot run from {low} to {high}.")
        family = family.defined_at(point)
        return Member(family, {s.name: s for s in family.regressors} | dict(values))

    @cached_property
    def x(self) -> sp.Symbol:
        return variable_beside(self.family.x, self.values.values())

    @cached_property
    def log_density(self) -> sp.Expr:
        return self.express(self.family.log_density)

    @property
    def survival(self) -> sp.Expr | None:
        """P(X > x) in SymPy, where the family states it."""
        return None if self.family.survival is None else self.express(self.family.survival)

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:  # type: ignore[override]
        return self.express(self.family.support[0]), self.express(self.family.support[1])

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.family.discrete

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:  # type: ignore[override]
        return frozenset(sp.Tuple(*self.values.values()).free_symbols)

    @property
    def densities(self) -> Law:
        template = self.family.template
        density = Density(template, tuple(self.values[symbol.name] for symbol in template.ranges))
        return Law(((sp.S.One, density),))

    def express(self, formula: sp.Expr) -> sp.Expr:
        """A formula in the family's own symbols, at this member."""
        point = {symbol: self.values[symbol.name] for symbol in self.family.arguments}
        return substituted(formula, point | {self.family.x: self.x})

    def numbers(self, at: At = None) -> dict[str, np.ndarray]:
        """The parameters as floats, by name."""
        names = [symbol.name for symbol in self.family.arguments]
        values = self._numbers(tuple(self.values[name] for name in names), at)
        numbers = dict(zip(names, values, strict=True))
        for symbol, domain in self.family.parameters.items() if self.free_symbols else ():
            if not (valid := inside(numbers[symbol.name], domain)).all():
                wrong = expression(numbers[symbol.name][~valid][0], symbol.name)
                check_value(self.family.name, symbol, wrong, domain)
        return numbers

    @shows_progress("Finding densities")
    def logpdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        family, x, numbers = self.family, self._points(x, at), self.numbers(at)
        symbols = (family.x, *family.arguments)
        signed = [family.stand_ins.get(symbol, symbol) for symbol in symbols]
        formula = family.log_density.xreplace(family.stand_ins)
        low, high = self.support_at(at)
        outside = (x < low) | (x > high) | np.isinf(x) | (self.discrete & (x > np.floor(x)))
        values = log_density_at(formula, signed, [np.where(outside, np.nan, x), *numbers.values()])
        # What is still undefined at an end of the support is a density that vanishes there.
        outside = outside | (np.isnan(values) & ((x == low) | (x == high)))
        return np.where(outside, -np.inf, np.where(np.isnan(x), np.nan, values))[()]

    def search_hints(self, at: At) -> list[np.ndarray] | None:
        return None if self.family.traits.scipy else list(self.numbers(at).values())

    def law(self, at: At = None) -> Any:
        """An object with SciPy's ``cdf``, ``sf``, ``ppf``, ``isf`` and ``rvs``."""
        if self.family.traits.scipy:
            return self.family.traits.scipy(**self.numbers(at))
        self.numbers(at)  # refuses missing and invalid values
        given = by_name(at)
        columns = {s.name: real_array(given[s.name], s.name) for s in self.free_symbols}
        return NumericalLaw(self, columns)

    @shows_progress("Finding probabilities")
    def cdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        return self.law(at).cdf(self._points(x, at))

    @shows_progress("Finding probabilities")
    def sf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        return self.law(at).sf(self._points(x, at))

    @shows_progress("Finding quantiles")
    def quantile(self, level: ArrayLike, at: At = None) -> np.ndarray:
        each = QUANTILE * (10 if self.discrete else 1)
        quantiles = self.law(at).ppf(self._points(level, at, each))
        return np.maximum(quantiles, self.support_at(at)[0])  # SciPy's counts start one too low

    @shows_progress("Drawing")
    def sample(self, size: Size, seed: Seed = None, at: At = None) -> np.ndarray:
        rng = generator(seed)
        check_draws(size, 1 if self.family.sampler else 8)
        if self.family.sampler is None:
            return self.law(at).rvs(size=size, random_state=rng)
        return np.asarray(self.family.sampler(rng, size, **self.numbers(at)))

    def subs(self, values: Mapping[sp.Symbol, Any]) -> "Member":
        point = self._point(values)
        moved = {name: value.xreplace(point) for name, value in self.values.items()}
        return Member.of(self.family, moved)

    def _repr_latex_(self) -> str:
        shown = (f"{sp.latex(s)} = {sp.latex(self.values[s.name])}" for s in self.family.parameters)
        name = re.sub(r"[^A-Za-z0-9 ]", " ", self.family.name)
        return rf"$\displaystyle \text{{{name}}}\left({', '.join(shown)}\right)$"

    def __hash__(self) -> int:
        return hash((self.family, frozenset(self.values.items())))

    def __repr__(self) -> str:
        shown = (
            f"{name}={float(value):.6g}" if value.is_Float else f"{name}={value}"
            for name, value in ((s.name, self.values[s.name]) for s in self.family.parameters)
        )
        return f"{self.family.name}({', '.join(shown)})"
