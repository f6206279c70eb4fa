"""A user's symbols and numbers, exchanged for stand-ins that know their range, and back."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import permutations

import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.limits import spend
from klic_lab.symbolic.signs import Ranged, exact, is_short, ranged
from klic_lab.symbolic.symbols import POSITIVE, REAL, UNIT, assumed_domain, count_parts

from .densities import Density, Law

Ranges = Iterable[tuple[sp.Expr, sp.Interval]]
# The argument that SymPy would count up to.
_SPELT_OUT = {sp.gamma: 0, sp.loggamma: 0, sp.uppergamma: 0, sp.polygamma: 1, sp.Pow: 1}
_LARGEST_SHAPE = 30  # past this, Γ is better left unworked than written as a huge number


class StandIns:
    """The exchange, for the values in ``ranges``, each of which must lie in its interval.

    Symbols are matched by name. A short decimal becomes the fraction that it spells.
    """

    def __init__(self, ranges: Ranges, variables: Mapping[str, sp.Symbol] | None = None) -> None:
        self.inner: dict[str, sp.Symbol] = dict(variables or {})
        self.outer: dict[sp.Symbol, sp.Expr] = {}
        self._numbers: dict[sp.Expr, Ranged] = {}
        symbols: dict[str, sp.Symbol] = {}
        domains: dict[str, list[sp.Interval]] = defaultdict(list)
        ranges = list(ranges)
        for value, domain in ranges:
            for symbol in value.free_symbols:
                symbols.setdefault(symbol.name, symbol)
                domains[symbol.name] += _implied(value, domain, symbol), assumed_domain(symbol)
        for name, symbol in symbols.items():
            low, high = max(d.start for d in domains[name]), min(d.end for d in domains[name])
            if low >= high:
                raise KlicError("invalid_input", f"No value of {name} suits all of its uses.")
            whole = {"integer": True} if symbol.is_integer else {}
            self.inner.setdefault(name, ranged(name, low, high, **whole))
            self.outer[self.inner[name]] = symbol
        for value, domain in ranges:
            if domain.inf == 0 and len(value.free_symbols) == 2:
                for upper, lower in permutations(value.free_symbols):
                    if value == upper - lower and isinstance(self.inner[upper.name], Ranged):
                        self.inner[upper.name].above = self.inner[lower.name]

    def read(self, e: sp.Expr, own: Mapping[sp.Symbol, sp.Expr] | None = None) -> sp.Expr:
        """The expression in stand-ins; ``own`` gives those of the symbols that are bound."""
        spend(3 * count_parts(e))
        awkward = (number for number in e.atoms(sp.Float, sp.Rational) if not is_short(number))
        numbers = {number: self._number(number) for number in awkward}
        symbols = {s: self.inner[s.name] for s in e.free_symbols if s.name in self.inner}
        return e.xreplace(numbers | symbols | dict(own or {}))

    def law(self, law: Law) -> Law:
        """The distribution in stand-ins."""
        shares = [self.read(weight) for weight, _ in law.parts[:-1]]
        densities = (self._density(part) for _, part in law.parts)
        return Law(tuple(zip((*shares, 1 - sp.Add(*shares)), densities, strict=True)))

    def _density(self, density: Density) -> Density:
        shapes = sp.Tuple(*density.template.log_density.atoms(sp.loggamma)).free_symbols
        values = []
        for symbol, value in density.point.items():
            value = self.read(value)
            large = value.is_Rational and value > _LARGEST_SHAPE and not symbol.is_integer
            values.append(self._stand_in(value) if large and symbol in shapes else value)
        return replace(density, given=tuple(values))

    def write(self, e: sp.Basic, own: Mapping[sp.Symbol, sp.Expr] | None = None) -> sp.Basic:
        """The expression in the user's symbols and numbers."""
        spend(5 * count_parts(e))
        back = self.outer | dict(own or {})
        # SymPy would spell out the factorial of a million, or the millionth power of a fraction.
        large = list(self._numbers.values())
        for part in sorted(e.atoms(*_SPELT_OUT), key=count_parts) if large else ():
            size = part.args[_SPELT_OUT[part.func]]
            if size.has(*large) and size.xreplace(back).is_Rational:
                back[part] = part.func(*(a.xreplace(back) for a in part.args), evaluate=False)
        return e.xreplace(back)

    def _number(self, number: sp.Expr) -> sp.Expr:
        return short if is_short(short := exact(number)) else self._stand_in(number)

    def _stand_in(self, number: sp.Expr) -> sp.Expr:
        size = abs(number)
        if size not in self._numbers:
            self._numbers[size] = ranged(f"c{len(self._numbers)}", size, size)
            self.outer[self._numbers[size]] = size
        return sp.sign(number) * self._numbers[size]


def ranges_in(law: Law) -> list[tuple[sp.Expr, sp.Interval]]:
    """Each value in a distribution, with the range that it must lie in."""
    ranges = []
    for weight, part in law.parts:
        ranges += [(weight, UNIT), *zip(part.given, part.template.ranges.values(), strict=True)]
        if not (part.discrete or any(end.is_infinite for end in part.support)):
            ranges.append((part.support[1] - part.support[0], POSITIVE))
    return ranges


def _implied(value: sp.Expr, domain: sp.Interval, symbol: sp.Symbol) -> sp.Interval:
    """The range of a symbol, where a value is a linear function or a plain power of it."""
    if domain == REAL or value.free_symbols != {symbol}:
        return REAL
    constant, rest = value.as_independent(symbol, as_Add=True)
    slope, core = rest.as_independent(symbol, as_Add=False)
    if core == symbol:
        ends = sorted((end - constant) / slope for end in (domain.inf, domain.sup))
        return sp.Interval.open(*ends)
    base, power = core.as_base_exp()
    if base == symbol and constant == 0 and slope > 0 and domain.inf >= 0 and not power.is_even:
        return POSITIVE
    return REAL
