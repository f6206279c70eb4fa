"""A model and a truth in stand-in symbols, and means under that truth."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from klic_lab.errors import KlicError, listing
from klic_lab.expectation.exact.densities import Law
from klic_lab.expectation.exact.means import Means
from klic_lab.families.distribution import Distribution, Regression, as_regression
from klic_lab.families.family import Family
from klic_lab.families.joint import JointFamily, JointLaw
from klic_lab.families.mixture import components_of
from klic_lab.limits import spend
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.inequalities import plain_margin
from klic_lab.symbolic.pieces import pieces
from klic_lab.symbolic.signs import narrow, ranged
from klic_lab.symbolic.symbols import POSITIVE, REAL, in_order

from .censoring import censored, checked_limit

Point = Mapping[sp.Symbol, sp.Expr]
Truth = Distribution | Regression


class Part(NamedTuple):
    """One of the variables that the model describes, with both its laws, in stand-ins."""

    x: sp.Symbol
    model: Law
    truth: Law


class Pair:
    """The model's parameters are the fresh symbols ``theta``, so the truth may share their names.

    Attributes:
        distribution: The truth's response, as the user gave it.
        response, design: The truth's laws, in stand-ins.
        parts: Each variable that the model describes; ``model`` is its law for the response.
        plain: Whether there is one such variable, and it is not censored.
        symbols: The user's symbols that the answers may depend on.
        margins: What must be positive for the means taken so far to exist.
        assumed: The margins that have become part of the symbols' ranges.
    """

    def __init__(self, family: Family, truth: Truth, censor: sp.Expr | None = None) -> None:
        regression = as_regression(truth)
        # Each score is averaged over each law, and again as each parameter is eliminated.
        every_law = (regression.response, *regression.design.values())
        count = sum(len(components_of(law)) for law in every_law)
        spend(count * (3000 + 300 * len(family.symbols) ** 3), ahead=True)
        self.truth, self.fixed, self.censor = truth, regression.fixed, censor
        if (own := getattr(truth, "values", None)) and not family.origin:
            family = family.defined_at({s: own[s.name] for s in family.symbols if s.name in own})
        self.family = family = _with_known(family, regression)
        self.distribution = regression.response
        # The truth's symbols come first, so the answers use them where the model has a namesake.
        ranges = [*((s, REAL) for s in in_order(regression.free_symbols)), *family.constant_ranges]
        if censor is not None:
            lowest = regression.response.densities.support[0]
            ranges.append((censor, POSITIVE if lowest.is_nonnegative else REAL))
        under = regression.expectations(ranges=ranges)
        self.names, self.response, self.design = under.names, under.law, under.design
        names = self.names
        self.symbols = in_order(
            s for inner, s in names.outer.items() if s.is_Symbol and inner not in self.design
        )
        self.x = self.response.observation(family.x.name)
        self.theta = tuple(
            ranged(s.name, family.parameters[s].inf, family.parameters[s].sup)
            for s in family.symbols
        )
        laws = _variables(family, regression)
        observed = [*(names.inner[symbol.name] for symbol in list(laws)[:-1]), self.x]
        self.own = dict(zip((*laws, *family.symbols), (*observed, *self.theta), strict=True))
        self.parts = [
            Part(x, self._read_law(law.densities), self.design.get(x, self.response))
            for x, law in zip(observed, laws.values(), strict=True)
        ]
        self.model = self.parts[-1].model
        self.plain = censor is None and not isinstance(family, JointFamily)
        self.log_f = self.read(family.differentiable)
        if not (family.root.traits.built_in or isinstance(family, JointFamily)):
            # A user may write branches for outside the support, or the logarithm of a product.
            parts = () if family.discrete else pieces(self.log_f, self.x, *self.model.support) or ()
            self.log_f = sp.expand_log(parts[0].formula if len(parts) == 1 else self.log_f)
        if not self.plain and (self.support_moves or not family.smooth):
            raise KlicError(
                "no_closed_form",
                f"{family.name} has a kink or an end that moves with its parameters, which a "
                "joint or censored model may not have.",
            )
        self.margins: list[sp.Expr] = []
        self.assumed: list[sp.Expr] = []
        if censor is not None:
            survival = family.survival and self.read(family.survival)
            self.log_f = censored(self.log_f, self.x, self.model, names.read(censor), survival)
        self.score = [derivative(self.log_f, unknown) for unknown in self.theta]

    @cached_property
    def log_g(self) -> sp.Expr:
        """The truth's log-density of what is seen."""
        total = sp.Add(*(part.truth.log_at(part.x) for part in self.parts))
        if self.censor is None:
            return total
        return censored(total, self.x, self.response, self.names.read(self.censor))

    def _read_law(self, law: Law) -> Law:
        parts = ((w, replace(g, given=tuple(map(self.read, g.given)))) for w, g in law.parts)
        return Law(tuple((self.read(weight), density) for weight, density in parts))

    def in_model_symbols(self, e: Any) -> Any:
        return self.names.write(e, {inner: symbol for symbol, inner in self.own.items()})

    def assume_margins(self) -> None:
        """Narrow each symbol's range to where the margins so far hold, so that roots simplify."""
        own = {self.names.inner[symbol.name] for symbol in self.symbols}
        for margin in self.margins:
            if margin.free_symbols <= own:
                self.assumed += narrow(plain_margin(margin))

    @property
    def support_moves(self) -> bool:
        return sp.Tuple(*self.model.support).has(*self.theta)

    def read(self, formula: sp.Expr) -> sp.Expr:
        """A formula of the family's, in stand-ins."""
        return self.names.read(formula, self.own)

    def mean(self, quantity: sp.Expr) -> sp.Expr:
        return self.over_design(self.over_response(quantity))

    def over_response(self, quantity: sp.Expr) -> sp.Expr:
        """The mean given the regressors."""
        alone = not self.design and self.response.single is not None
        return self._over(quantity, self.x, self.response, kinks_inside=alone)

    def over_design(self, quantity: sp.Expr) -> sp.Expr:
        for variable, law in reversed(self.design.items()):
            quantity = self._over(quantity, variable, law, kinks_inside=False)
        return quantity

    def _over(self, quantity: sp.Expr, x: sp.Symbol, law: Law, kinks_inside: bool) -> sp.Expr:
        means = Means(kinks_inside)
        mean = means.of(quantity, x, law)
        self.margins += [condition.margin for condition in means.conditions]
        return mean

    def at(self, values: Mapping[str, Any]) -> tuple[Family, Truth, sp.Expr | None]:
        """The model, truth and censoring with values, by name, in place of the user's symbols."""

        def point(symbols: Iterable[sp.Symbol]) -> Point:
            return {s: sp.S(values[s.name]) for s in symbols if s.name in values}

        family, truth, censor = self.family, self.truth.subs(values), self.censor
        if constants := point(family.regressors):
            family = family.with_constants(constants)
        if censor is not None:
            censor = checked_limit(censor.xreplace(point(censor.free_symbols)), truth)
        return family, truth, censor

    def fixing(self, values: Mapping[str, Any]) -> "Pair":
        """The pair whose model has these values for some of its parameters."""
        return Pair(self.family.fix(**values), self.truth, self.censor)


def _variables(family: Family, truth: Regression) -> Mapping[sp.Symbol, Distribution]:
    """The model's law for each variable that it describes, with the truth's response last."""
    if not isinstance(family, JointFamily):
        return family.laws
    earlier = [symbol.name for symbol in truth.design]
    last = [symbol for symbol in family.laws if symbol.name not in earlier]
    modelled = [name in map(str, family.laws) for name in earlier]
    if (
        len(last) != 1
        or (isinstance(truth, JointLaw) and truth.x.name != last[0].name)
        or modelled != sorted(modelled)
    ):
        raise KlicError(
            "invalid_input",
            f"The model describes {listing(list(family.laws))}, so the truth must be a joint law "
            "of variables with those names, after any regressors.",
        )
    return {s: law for s, law in family.laws.items() if s != last[0]} | {
        last[0]: family.laws[last[0]]
    }


def _with_known(family: Family, truth: Regression) -> Family:
    """A parameter that is never estimated, such as a binomial's trials, takes the truth's value."""
    named = {symbol.name for symbol in (*truth.free_symbols, *truth.design)}
    for name in family.traits.known:
        values = {
            getattr(part, "values", {}).get(name) for _, part in components_of(truth.response)
        }
        if len(values) == 1 and None not in values:
            family = family.fix(**{name: values.pop()})
        elif name not in named:
            raise KlicError(
                "invalid_input", f"{family.name} needs its {name}: use .fix({name}=...)."
            )
    return family
