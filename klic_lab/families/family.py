"""A family of distributions, written once as a SymPy log-density."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, cast

import sympy as sp
from numpy.typing import ArrayLike

from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.symbolic.limits import with_limit_branches
from klic_lab.symbolic.symbols import REAL, expression, interval, variable_beside, with_abs

from .definition import Definition
from .derivatives import fisher_information, information_at, score_and_hessian
from .distribution import Distribution
from .domains import check_value, implied_domains
from .member import Member
from .normalisation import check_family
from .regularity import Regularity
from .supports import without_zero_branch
from .traits import Traits

CATALOGUE: dict[str, "Family"] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Family(Definition):
    """A parametric model. Call it with a value for each parameter to get a distribution.

    Args:
        name: What results call the family.
        log_density: The log of the density or mass function, with every constant. It is checked
            to integrate to 1. A symbol that is neither ``x`` nor a parameter is a regressor.
        x: The symbol that stands for an observation.
        parameters: Each parameter's symbol and its range ``(low, high)``.
        support: The lowest and highest possible observation.
        discrete: Whether observations are whole numbers.
        survival: P(X > x), for censored data. Without it the density is integrated numerically.
        sampler: A function ``sampler(rng, size, **parameters)`` that draws with a NumPy
            generator. Without it the distribution function is inverted numerically.
    """

    _: KW_ONLY
    origin: "tuple[Family, Mapping[str, sp.Expr]] | None" = None

    def __post_init__(self) -> None:
        if not isinstance(self.parameters, Mapping) or not all(
            isinstance(symbol, sp.Symbol) for symbol in (self.x, *self.parameters)
        ):
            raise KlicError(
                "invalid_input",
                "x must be a SymPy symbol, and parameters a dict such as {a: (0, oo)} whose keys "
                "are SymPy symbols.",
            )
        if not isinstance(self.support, Sequence) or len(self.support) != 2:
            raise KlicError("invalid_input", "support must be a pair (lowest, highest).")
        formula = with_abs(expression(self.log_density, "log_density"))
        read = {
            "log_density": formula.xreplace({sp.zoo: -sp.oo}),  # SymPy's log 0 has no sign
            "parameters": {
                symbol: interval(domain, f"The range of {symbol}")
                for symbol, domain in self.parameters.items()
            },
            "support": tuple(expression(end, "An end of the support") for end in self.support),
            "survival": None if self.survival is None else expression(self.survival, "survival"),
        }
        vars(self).update(read)
        if not (self.origin or self.discrete) and formula.has(sp.Piecewise):
            tight = without_zero_branch(self.log_density, self.x, self.support, self.parameters)
            vars(self).update(zip(("log_density", "support"), tight, strict=True))
        self._check_symbols()
        if not (self.origin or self.traits.built_in):
            check_family(self)

    def _check_symbols(self) -> None:
        used = sp.Tuple(self.log_density, *self.support).free_symbols
        if unused := [symbol for symbol in self.parameters if symbol not in used]:
            raise KlicError(
                "invalid_input",
                f"The density of {self.name} does not depend on {listing(unused)}. Symbols with "
                "one name but different assumptions are different symbols to SymPy.",
            )
        names = [symbol.name for symbol in (self.x, *self.parameters)]
        if len(set(names)) < len(names):
            raise KlicError("invalid_input", f"Give each symbol its own name: {listing(names)}.")

    @property
    def root(self) -> "Family":
        """The family that this one was made from by `fix` and `reparametrize`, or itself."""
        return self.origin[0] if self.origin else self

    @property
    def root_values(self) -> Mapping[str, sp.Expr]:
        """The root's parameters in terms of this family's."""
        return self.origin[1] if self.origin else {s.name: s for s in self.parameters}

    def regular_at(self, **values: ArrayLike) -> bool:
        """Whether the estimate has its usual normal limit at these values, given by name.

        It has unless the density jumps, or changes too steeply, at a point that moves with the
        parameters. At a moving end it must vanish faster than the distance to that end, as a
        shifted gamma's does for a shape above 2. Regressors need values too, and arrays ask about
        every one of their entries.
        """
        if self.root.traits.built_in:
            return self.may_be_regular()
        return self._regularity.holds(values)

    def may_be_regular(self, **values: float) -> bool:
        """Whether `regular_at` holds for some values of the symbols that are not given."""
        if self.root.traits.built_in:  # the uniform, or a threshold in a regressor
            return self.regular and not self.branches.jumps
        return self._regularity.holds_somewhere(values, self.parameters)

    @cached_property
    def twice_differentiable(self) -> bool:
        """Whether no end, jump or change of branch moves with the parameters."""
        moving = not self.regular if self.root.traits.built_in else self._regularity.points
        return self.smooth and not moving

    @cached_property
    def general_member(self) -> Member:
        """The member whose values are the family's own symbols."""
        return Member(self.root, {s.name: s for s in self.root.regressors} | dict(self.root_values))

    @cached_property
    def laws(self) -> Mapping[sp.Symbol, Distribution]:
        """Each variable's law in the family's own symbols. Only a `joint` family has several."""
        return {self.x: self.general_member}

    @property
    def constant_ranges(self) -> list[tuple[sp.Expr, sp.Interval]]:
        """The regressors and the values given to `fix`, each with the range that it lies in."""
        values = ((self.root_values[s.name], domain) for s, domain in self.root.parameters.items())
        fixed = [(value, domain) for value, domain in values if not value.has(*self.symbols)]
        return [*fixed, *((symbol, REAL) for symbol in self.regressors)]

    @cached_property
    def _regularity(self) -> Regularity:
        ((_, density),) = self.general_member.densities.parts
        return Regularity(self.branches, density.support, self.discrete)

    def __call__(self, *values: Any, **named: Any) -> Member:
        """The distribution that has these values of the parameters."""
        return Member.of(self.root, self._in_root(self._each(values, named)))

    def _each(self, values: Sequence[Any], named: dict[str, Any]) -> dict[sp.Symbol, sp.Expr]:
        names = [symbol.name for symbol in self.parameters]
        given = dict(zip(names, values, strict=False))
        if len(values) > len(names) or given.keys() & named or len(given | named) < len(names):
            self._read(named)
            raise KlicError(
                "invalid_input", f"{self.name} needs one value for each of: {', '.join(names)}."
            )
        return self._read(given | named)

    def fix(self, **values: Any) -> "Family":
        """The smaller family in which the named parameters have known values."""
        fixed = self._read(values)
        remaining = {s: domain for s, domain in self.parameters.items() if s not in fixed}
        return self._derived(remaining, fixed)

    def reparametrize(
        self, parameters: Sequence[sp.Symbol] | Mapping[sp.Symbol, Any], /, **old: Any
    ) -> "Family":
        """The same family in new parameters.

        Args:
            parameters: The new symbols, whose ranges follow from the old ones; or a dict that
                gives each its range.
            **old: Old parameters in terms of the new. Those not named stay, after the new ones.
        """
        parameters = [parameters] if isinstance(parameters, sp.Symbol) else parameters
        if not all(isinstance(symbol, sp.Symbol) for symbol in parameters):
            raise KlicError("invalid_input", "The new parameters must be SymPy symbols.")
        values = self._read(old)
        if not isinstance(parameters, Mapping):
            ranges = [(value, self.parameters[symbol]) for symbol, value in values.items()]
            parameters = implied_domains(parameters, ranges)
        kept = {s: domain for s, domain in self.parameters.items() if s not in values}
        return self._derived({**parameters, **kept}, values)

    def with_constants(self, point: Mapping[sp.Symbol, sp.Expr]) -> "Family":
        """The family with values for some of its `regressors`."""
        values = {name: value.xreplace(point) for name, value in self.root_values.items()}
        return replace(
            self,
            log_density=self.log_density.xreplace(point),
            support=tuple(end.xreplace(point) for end in self.support),
            survival=self.survival and self.survival.xreplace(point),
            origin=self.origin
            and (
                self.root,
                {s.name: v for s, v in point.items() if s in self.root.regressors} | values,
            ),
        )

    def score(self, **values: Any) -> sp.ImmutableMatrix:
        """The gradient of the log-density, as a column; at the named values, if any are given."""
        return self._at(self._derivatives[0], values)

    def hessian(self, **values: Any) -> sp.ImmutableMatrix:
        """The second derivatives of the log-density; at the named values, if any are given."""
        return self._at(self._derivatives[1], values)

    def fisher_information(self, **values: Any) -> sp.ImmutableMatrix:
        """The variance of the score under the model; at the named values, if any are given.

        Where the support moves, an entry may be finite only under a condition, which it states.
        """
        given = self._read({name: value for name, value in values.items() if name != self.x.name})
        numbers = {s.name: float(value) for s, value in given.items() if value.is_number}
        if not self.may_be_regular(**numbers):
            raise KlicError("irregular", f"{self.why_irregular}, so it has no Fisher information.")
        family = self.defined_at(given)
        matrix = self._at(family._information, values)
        if (
            numbers
            and family.twice_differentiable
            and matrix.has(sp.Integral, sp.Sum, sp.nan, sp.zoo)
        ):
            # A special value may give a closed form, or make the general one 0/0.
            special = family._information_at({s: v for s, v in given.items() if v.is_number})
            matrix = matrix if special.has(sp.nan, sp.zoo) else self._at(special, values)
        return matrix

    @property
    def why_irregular(self) -> str:
        """The start of a message that says why `regular_at` is false."""
        if self.smooth:
            how = (
                "" if self.discrete else ", and the density does not vanish fast enough at its end"
            )
            return f"The support of {self.name} moves with its parameters{how}"
        return (
            f"The density of {self.name} jumps, or changes too steeply, at a point that moves "
            "with its parameters"
        )

    @cached_property
    def _information(self) -> sp.ImmutableMatrix:
        return fisher_information(self, self.general_member, by_hessian=self.twice_differentiable)

    def _information_at(self, point: Mapping[sp.Symbol, sp.Expr]) -> sp.ImmutableMatrix:
        return information_at(self, self.general_member, point)

    @cached_property
    def _derivatives(self) -> tuple[sp.ImmutableMatrix, sp.ImmutableMatrix]:
        return score_and_hessian(self, self.general_member)

    def _at(self, matrix: sp.ImmutableMatrix, values: dict[str, Any]) -> sp.ImmutableMatrix:
        point = {self.x: expression(values.pop(self.x.name), "x")} if self.x.name in values else {}
        return matrix.subs(self._read(values) | point, simultaneous=True)

    def _read(self, values: Mapping[str, Any]) -> dict[sp.Symbol, sp.Expr]:
        symbols = {symbol.name: symbol for symbol in self.parameters}
        read = {}
        for name, given in values.items():
            if name not in symbols:
                raise unknown_name(f"{self.name} parameter", name, symbols)
            read[symbols[name]] = value = expression(given, name)
            if not (value == sp.oo and name in self.traits.limits):
                check_value(self.name, symbols[name], value, self.parameters[symbols[name]])
        return read

    def _in_root(self, values: Mapping[sp.Symbol, sp.Expr]) -> dict[str, sp.Expr]:
        return {
            name: with_limit_branches(value, values).xreplace(values)
            for name, value in self.root_values.items()
        }

    def _derived(
        self, parameters: Mapping[sp.Symbol, Any], values: Mapping[sp.Symbol, sp.Expr]
    ) -> "Family":
        member = Member.of(self.root, self._in_root(values))
        root, given = cast("Family", member.family), member.values
        changed = [f"{name}={value}" for name, value in given.items() if str(value) != name]
        x = variable_beside(root.x, given.values())
        names = {symbol.name for symbol in parameters}
        return Family(
            f"{root.name}({', '.join(changed)})" if changed else root.name,
            member.log_density,
            x,
            parameters,
            member.support,
            root.discrete,
            survival=member.survival,
            traits=Traits(known=tuple(name for name in self.traits.known if name in names)),
            origin=(root, given),
        )

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A built-in travels by name, so a worker process or a saved fit gets the same object.
        if CATALOGUE.get(self.name) is self:
            return resolve_name, (f"klic_lab:{self.name}",)
        return super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return f"Family {self.name} with parameters {', '.join(self.names) or 'all fixed'}"

    def _repr_latex_(self) -> str:
        arguments = ", ".join(sp.latex(symbol) for symbol in self.parameters)
        density = sp.latex(self.log_density)
        return rf"$\displaystyle \log f({sp.latex(self.x)};\, {arguments}) = {density}$"
