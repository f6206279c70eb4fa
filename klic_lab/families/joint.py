"""Several observations at once, as a product of conditional distributions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import sympy as sp

from klic_lab.errors import KlicError, listing
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.symbols import REAL, expression, in_order, interval
from klic_lab.symbolic.tidy import tidy

from .derivatives import information
from .distribution import Distribution, Regression, in_sequence
from .family import Family

Laws = Mapping[sp.Symbol, Distribution]


def joint(laws: Mapping[sp.Symbol, Any], parameters: Mapping[sp.Symbol, Any] | None = None) -> Any:
    """The law of several variables, from the law of each given those before it.

    Args:
        laws: Each variable's symbol and its distribution, which may use the other variables.
        parameters: Each parameter's symbol and its range ``(low, high)``, whose ends may use
            the parameters before it.

    Returns:
        With ``parameters``, a `Family` for `derive`, `mle` and ``fisher_information``. Without,
        a truth, whose ``expect`` and ``variance`` take any function of the variables.

    Examples:
        >>> import sympy as sp
        >>> import klic_lab as kl
        >>> y, z, rho = sp.symbols("y z rho")
        >>> laws = {y: kl.Normal(0, 1), z: kl.Normal(rho * y, sp.sqrt(1 - rho**2))}
        >>> kl.joint(laws).expect(y * z)
        rho
        >>> kl.joint(laws, parameters={rho: (-1, 1)}).fisher_information(rho=0)
        Matrix([[1]])
    """
    ordered = in_sequence(laws, "joint")
    if not ordered:
        raise KlicError("invalid_input", "joint needs at least one variable and its law.")
    if parameters is None:
        *earlier, last = ordered
        return JointLaw(ordered[last], {s: ordered[s] for s in earlier}, last=last)
    if not isinstance(parameters, Mapping):
        raise KlicError("invalid_input", "parameters must be a dict such as {rho: (-1, 1)}.")
    return JointFamily.of(ordered, *_ranges(parameters))


def _ranges(parameters: Mapping[sp.Symbol, Any]) -> tuple[dict, tuple[sp.Expr, ...]]:
    """The widest range of each parameter, and what must be positive where an end moves."""
    widest: dict[sp.Symbol, sp.Interval] = {}
    margins = []
    for symbol, domain in parameters.items():
        what = f"The range of {symbol}"
        if isinstance(domain, tuple | list) and len(domain) == 2:
            ends = [expression(end, what) for end in domain]
            if unknown := in_order(sp.Tuple(*ends).free_symbols - set(widest)):
                raise KlicError(
                    "invalid_input",
                    f"{what} may use only the parameters before it, not {listing(unknown)}.",
                )
            gaps = zip(ends, (symbol - ends[0], ends[1] - symbol), strict=True)
            margins += [gap for end, gap in gaps if end.free_symbols]
            spans = {s: sp.AccumBounds(d.inf, d.sup) for s, d in widest.items()}
            low, high = (end.xreplace(spans) for end in ends)
            low, high = getattr(low, "min", low), getattr(high, "max", high)
            domain = (low if low.is_comparable else -sp.oo, high if high.is_comparable else sp.oo)
        widest[symbol] = interval(domain, what)
    return widest, tuple(margins)


@dataclass(frozen=True, repr=False)
class JointLaw(Regression):
    """A hierarchy whose ``last`` variable has a name too."""

    last: sp.Symbol = field(kw_only=True)

    @property
    def x(self) -> sp.Symbol:
        return self.last

    def __repr__(self) -> str:
        return _described({**self.design, self.last: self.response})


@dataclass(frozen=True, eq=False, repr=False)
class JointFamily(Family):
    """What `joint` makes of ``laws`` with parameters. Its ``x`` is the last of the variables.

    The parameters lie within their ranges, and make each of the ``margins`` positive.
    """

    laws: Laws = field(kw_only=True)
    margins: tuple[sp.Expr, ...] = field(kw_only=True)

    @classmethod
    def of(cls, laws: Laws, parameters: Mapping, margins: tuple[sp.Expr, ...]) -> "JointFamily":
        # Symbols are matched by name, as everywhere else.
        named = {symbol: symbol for symbol in (*laws, *parameters)}
        laws = {variable: law.subs(named) for variable, law in laws.items()}
        total = sp.Add(*(law.log_density.xreplace({law.x: s}) for s, law in laws.items()))
        x, last = [*laws.items()][-1]
        ranges = {s: interval(domain, f"The range of {s}") for s, domain in parameters.items()}
        fields = _described(laws), total, x, ranges, last.support, last.discrete
        return cls(*fields, laws=laws, margins=margins)

    def __post_init__(self) -> None:
        self._check_symbols()
        if both := [symbol for symbol in self.laws if symbol.name in self.names]:
            raise KlicError("invalid_input", f"{both[0]} cannot be a variable and a parameter.")
        if any(sp.Tuple(*law.support).has(*self.symbols) for law in self.laws.values()):
            raise KlicError(
                "irregular", f"A support in {self.name} moves with the parameters; joint's may not."
            )
        if broken := [margin for margin in self.margins if margin.is_nonpositive]:
            raise KlicError(
                "invalid_input",
                f"These values put a parameter of {self.name} outside its range, by {-broken[0]}.",
            )

    @cached_property
    def regressors(self) -> tuple[sp.Symbol, ...]:
        used = frozenset().union(*(law.free_symbols for law in self.laws.values()))
        return in_order(used - {*self.laws, *self.symbols})

    @property
    def general_member(self) -> Any:
        raise KlicError(
            "invalid_input",
            f"{self.name} is a joint family, which only derive, mle and fisher_information take.",
        )

    def defined_at(self, point: Mapping[sp.Symbol, sp.Expr]) -> Self:
        return self

    def may_be_regular(self, **values: Any) -> bool:
        return not self.branches.jumps

    regular_at = may_be_regular

    @property
    def twice_differentiable(self) -> bool:
        return self.smooth

    def __call__(self, *values: Any, **named: Any) -> Any:
        """The truth that has these values of the parameters."""
        return joint(self._derived({}, self._each(values, named)).laws)

    def _derived(self, parameters: Mapping, values: Mapping[sp.Symbol, sp.Expr]) -> "JointFamily":
        laws = {variable: law.subs(values) for variable, law in self.laws.items()}
        # The range of a new parameter need not keep an old one within its own.
        margins = [margin.xreplace(values) for margin in self.margins]
        margins += [
            gap
            for symbol, value in values.items()
            if value.has(*parameters) and (domain := self.parameters.get(symbol))
            for gap in (value - domain.inf, domain.sup - value)
            if not gap.is_infinite
        ]
        return self.of(laws, parameters, tuple(m for m in margins if not m.is_positive))

    def with_constants(self, point: Mapping[sp.Symbol, sp.Expr]) -> "JointFamily":
        return self._derived(self.parameters, point)

    @cached_property
    def _information(self) -> sp.ImmutableMatrix:
        ranges = [*self.parameters.items(), *((s, REAL) for s in self.regressors)]
        expectations = joint(self.laws).expectations(ranges=ranges)
        theta = [expectations.names.inner[name] for name in self.names]
        log_f = expectations.read(self.log_density, self.x.name)
        return information(expectations, log_f, theta, self.smooth)

    def _information_at(self, point: Mapping[sp.Symbol, sp.Expr]) -> sp.ImmutableMatrix:
        score = self._derivatives[0].xreplace(point)
        return (score * score.T).applyfunc(joint(self.laws).subs(point).expect)

    @cached_property
    def _derivatives(self) -> tuple[sp.ImmutableMatrix, sp.ImmutableMatrix]:
        if not self.smooth:
            raise KlicError("no_closed_form", f"{self.name} has a kink, where it has no Hessian.")
        score = [derivative(self.log_density, symbol) for symbol in self.symbols]
        hessian = [[tidy(derivative(entry, s)) for s in self.symbols] for entry in score]
        return sp.ImmutableMatrix([tidy(entry) for entry in score]), sp.ImmutableMatrix(hessian)

    def _at(self, matrix: sp.ImmutableMatrix, values: dict[str, Any]) -> sp.ImmutableMatrix:
        seen = {s: expression(values.pop(s.name), s.name) for s in self.laws if s.name in values}
        self._derived({}, point := self._read(values))  # refuses values outside the ranges
        return matrix.subs(point | seen, simultaneous=True)


def _described(laws: Laws) -> str:
    return "{" + ", ".join(f"{symbol} ~ {law}" for symbol, law in laws.items()) + "}"
