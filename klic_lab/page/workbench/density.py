"""A family whose density was typed, and the check that it is one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from random import Random

import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.families.family import Family
from klic_lab.symbolic.compiling import with_logs_opened
from klic_lab.symbolic.layout import length
from klic_lab.symbolic.signs import value_within
from klic_lab.symbolic.symbols import stand_in

from .reading import Support, X

_SETTINGS = 6  # of the parameters, at which the sign is tried
_SHARES = (0.001, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999)  # of the way along the support


@dataclass(frozen=True)
class Density:
    """A formula in x, on a support.

    Attributes:
        typeset: The formula in TeX, with its terms and brackets as they were typed.
        ranges: Those of the parameters.
        values: The letters that were set to numbers, and are gone from ``formula``.
        known: The parameters that a model does not estimate.
    """

    name: str
    formula: sp.Expr
    typeset: str
    support: Support
    ranges: Mapping[sp.Symbol, sp.Interval]
    values: Mapping[sp.Symbol, sp.Expr]
    known: tuple[sp.Symbol, ...] = ()

    @cached_property
    def log_density(self) -> sp.Expr:
        signed = {s: stand_in(s, domain.start, domain.end) for s, domain in self.ranges.items()}
        low, high = (end.xreplace(signed) for end in self.support[:2])
        signed[X] = stand_in(X, low, high, self.support.discrete)
        opened = with_logs_opened(sp.log(self.formula.xreplace(signed), evaluate=False))
        # The number in front stays whole: −½ log 8π, and not ½ log 2 − log 4 − ½ log π.
        number, rest = opened.as_independent(*signed.values(), as_Add=True)
        number = min(number, *(-sp.logcombine(-k * number) / k for k in (1, 2)), key=length)
        return number + rest.xreplace({dummy: symbol for symbol, dummy in signed.items()})

    @cached_property
    def family(self) -> Family:
        """The family, unless the formula is negative somewhere or does not add up to 1."""
        for point in self._points():
            value = self.formula.xreplace(point).evalf() + 1e-12  # which allows for rounding
            if value.is_negative or value.has(sp.I):
                where = ", ".join(f"{s} = {float(number):.3g}" for s, number in point.items())
                raise self._refusal(f"is {'negative' if value.is_real else 'not real'} at {where}")
        low, high, discrete = self.support
        try:
            return Family(self.name, self.log_density, X, self.ranges, (low, high), discrete)
        except KlicError as error:
            # The rest of the library's message is advice on its own arguments.
            if found := re.match(r"The density of . (.*?)\. ", str(error)):
                fault = re.sub(r"\w+ to nan, not 1,", "is undefined somewhere", found[1])
                raise self._refusal(fault) from None
            raise

    def _points(self) -> Iterator[dict[sp.Symbol, sp.Expr]]:
        """Values of x and of the parameters, spread over their ranges."""
        draw, discrete = Random(0).random, self.support.discrete
        counts = {X, *sp.Tuple(*self.support[:2]).free_symbols} if discrete else set()

        def within(symbol: sp.Symbol, *where: sp.Expr | float) -> sp.Expr:
            value = sp.Float(value_within(*where))
            return sp.ceiling(value) if symbol in counts else value

        for _ in range(_SETTINGS if self.ranges else 1):
            setting = {s: within(s, r.start, r.end, draw()) for s, r in self.ranges.items()}
            low, high = (end.xreplace(setting) for end in self.support[:2])
            if low.is_extended_real and high.is_extended_real and low < high:
                for share, reach in product(_SHARES, (3, 30)):
                    yield {X: within(X, low, high, share, reach), **setting}

    def _refusal(self, fault: str) -> KlicError:
        counts = " For counts, write the support as x = 0, 1, 2, ..." * (not self.support.discrete)
        return KlicError(
            "invalid_input",
            f"This is not a density: it {fault}. Check its constant, its support and the ranges "
            f"of its parameters.{counts}",
        )
