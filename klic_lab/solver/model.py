"""A family made ready to fit: its log-likelihood for one row, in coordinates with no bounds."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.errors import KlicError, unknown_name
from klic_lab.families.family import Family
from klic_lab.symbolic.compiling import open_logs, to_numpy
from klic_lab.symbolic.differences import with_plain_gammas
from klic_lab.symbolic.rounding import defined_at_kinks, round_kinks, unrounded

from .kernel import Kernel
from .links import LINKS, natural_link, onto_range
from .survival import TailPart, log_tail

EVENT, PREDICTOR = sp.Dummy("event", real=True), sp.Dummy("eta", real=True)
LEAST, MOST = sp.Dummy("least", real=True), sp.Dummy("most", real=True)
SMOOTHING = sp.Dummy("smoothing", positive=True)
CONSTANTS = (LEAST, MOST, SMOOTHING)
"""The symbols for a sample's `Constants`."""


@dataclass(eq=False)
class Constants:
    """Numbers that belong to a whole sample, with an entry for each sample.

    Attributes:
        least, most: The extremes of the response, which a support that moves must hold.
        smoothing: The width over which kinks are rounded off, or the weight of a barrier.
    """

    least: np.ndarray
    most: np.ndarray
    smoothing: np.ndarray

    def of(self, which: Any = slice(None)) -> list[Any]:
        """The values for some samples, in the order that compiled functions take them."""
        return [self.least[which], self.most[which], self.smoothing[which]]


@dataclass(frozen=True, eq=False)
class Model:
    """What the solver maximises. Make one with `model_of`, which compiles each model once.

    Attributes:
        family: The family, in the parameters that a fit reports.
        driven: The parameter that a linear predictor drives, if there is one.
        link: The name of its link.
        censored: Whether some rows are only known to exceed their value.
        barrier: Whether a logarithmic barrier keeps the ends of the support off the data.
        sharp: Whether kinks stay as they are, for a climb that does not move them.
    """

    family: Family
    driven: sp.Symbol | None = None
    link: str | None = None
    censored: bool = False
    barrier: bool = False
    sharp: bool = False

    @cached_property
    def shared(self) -> tuple[sp.Symbol, ...]:
        """The parameters that are the same in every row."""
        return tuple(symbol for symbol in self.family.symbols if symbol != self.driven)

    @cached_property
    def coordinates(self) -> tuple[sp.Symbol, ...]:
        return tuple(sp.Dummy(symbol.name, real=True) for symbol in self.shared)

    @cached_property
    def ranges(self) -> list[tuple[sp.Expr, sp.Expr]]:
        """Each shared parameter's range, narrowed so that the support holds the sample."""
        ranges = []
        for symbol in self.shared:
            domain = self.family.parameters[symbol]
            low, high = domain.start, domain.end
            for end, extreme in zip(self.family.support, (LEAST, MOST), strict=True):
                if end.free_symbols == {symbol} and (slope := end.diff(symbol)).is_number:
                    edge = (extreme - end.subs(symbol, 0)) / slope
                    if (extreme == MOST) == bool(slope > 0):
                        low = sp.Max(low, edge)
                    else:
                        high = sp.Min(high, edge)
            ranges.append((low, high))
        return ranges

    @cached_property
    def bounded(self) -> np.ndarray:
        """Which shared parameters are solved for on a logarithmic scale."""
        return np.array([natural_link(*ends) != "identity" for ends in self.ranges], dtype=bool)

    @cached_property
    def metric(self) -> np.ndarray:
        """Gives a step's squared length in the coordinates that are logarithmic."""
        metric = np.diag(1.0 * self.bounded)
        metric.flags.writeable = False
        return metric

    @cached_property
    def support_varies(self) -> bool:
        """Whether the ends of the support differ from row to row."""
        return sp.Tuple(*self.family.support).has(*self.family.regressors, self.driven or EVENT)

    @cached_property
    @np.errstate(all="ignore")
    def link_overshoots(self) -> bool:
        """Whether the link can take the parameter that it drives out of its range."""
        if not self.link:
            return False
        domain = self.family.parameters[self.driven]
        low, high = LINKS[self.link].invert(np.array([-50.0, 50.0]))
        return bool(low < domain.start or high > domain.end)

    @cached_property
    def substitution(self) -> dict[sp.Expr, sp.Expr]:
        """The family's symbols in terms of the coordinates, the predictor and the columns."""
        family = self.family
        result = {s: family.stand_ins.get(s, sp.Dummy(s.name, real=True)) for s in self._data}
        for symbol, ends, u in zip(self.shared, self.ranges, self.coordinates, strict=True):
            result |= onto_range(symbol, *ends, u)
        if self.link:
            result |= LINKS[self.link].substitution(self.driven, PREDICTOR)
        return result

    @property
    def _data(self) -> tuple[sp.Symbol, ...]:
        return (self.family.x, *self.family.regressors)

    @cached_property
    def columns(self) -> tuple[sp.Symbol, ...]:
        """The symbols for a row's data: the response, the family's regressors and the event."""
        return (*(self.substitution[s] for s in self._data), *[EVENT] * self.censored)

    @cached_property
    def slots(self) -> tuple[sp.Symbol, ...]:
        """What the log-likelihood is differentiated in: any predictor, then the coordinates."""
        return (*[PREDICTOR] * bool(self.link), *self.coordinates)

    def in_coordinates(self, formula: sp.Expr) -> sp.Expr:
        """A formula in the family's symbols, rewritten in the solver's."""
        formula = formula.replace(
            lambda part: isinstance(part, sp.loggamma) and not part.is_number,
            lambda part: sp.loggamma(min(part.args[0], part.args[0].expand(), key=sp.count_ops)),
        )
        return open_logs(formula.xreplace(self.substitution))

    @cached_property
    def log_density(self) -> sp.Expr:
        return self.in_coordinates(unrounded(self.family.branches))

    @cached_property
    def log_survival(self) -> sp.Expr:
        """The log of P(X > y), in the rows that are censored."""
        family, x = self.family, self.columns[0]
        low, high = (end.xreplace(self.substitution) for end in family.support)
        if family.survival is not None:
            survival = open_logs(sp.log(family.survival.xreplace(self.substitution)))
        elif high.has(*self.slots):
            raise KlicError(
                "irregular",
                f"The upper end of the support of {family.name} moves with its parameters, so "
                "censoring needs its survival function: give Family a survival=.",
            )
        else:
            arguments = [*self.columns[:-1], *self.slots, *CONSTANTS]
            density = self.rounded_density
            survival = log_tail(density, arguments, self.slots, high, family.discrete, 1 - EVENT)
        return sp.Piecewise((survival, x > low), (0, True)) if low.has(*self.slots) else survival

    def _with_censoring(self, density: sp.Expr) -> sp.Expr:
        if not self.censored:
            return density
        if self.family.regular:
            closed, integral = self.log_survival.as_independent(TailPart, as_Add=True)
            return EVENT * density + (1 - EVENT) * closed + integral  # which is 0 if not censored
        # Here either part may be undefined in the other's rows.
        return sp.Piecewise((density, EVENT > 0), (self.log_survival, True))

    @cached_property
    def log_likelihood(self) -> sp.Expr:
        return self._with_censoring(self.log_density)

    @cached_property
    def rounded_density(self) -> sp.Expr:
        """The log-density that Newton's method climbs."""
        if self.sharp:
            return defined_at_kinks(with_plain_gammas(self.log_density))
        if not self.family.branches.switches:
            return with_plain_gammas(self.log_density)
        return with_plain_gammas(self.in_coordinates(round_kinks(self.family.branches, SMOOTHING)))

    @cached_property
    def kinks(self) -> list[sp.Expr]:
        """For each kink or jump that moves with the parameters, what is 0 there."""
        return [] if self.sharp else [self.in_coordinates(u) for u in self.family.branches.kinks]

    @cached_property
    def has_hessian(self) -> bool:
        """Whether any estimate can have errors; `Estimates.has_hessian` says which do."""
        return not self.kinks and (self.family.regular or self.family.may_be_regular())

    @cached_property
    def kernel(self) -> Kernel:
        predictor, rounded = (
            PREDICTOR if self.link else None,
            with_plain_gammas(self._with_censoring(self.rounded_density)),
        )
        low, high = (end.xreplace(self.substitution) for end in self.family.support)
        least, most = (self.columns[0],) * 2 if self.support_varies else (LEAST, MOST)
        for gap in (least - low, high - most) if self.barrier else ():
            rounded += SMOOTHING * sp.log(gap) if gap.has(*self.slots) else 0
        if self.link_overshoots:  # a formula may be finite where its parameter is out of range
            domain, driven = self.family.parameters[self.driven], self.substitution[self.driven]
            inside = (driven >= domain.start) & (driven <= domain.end)
            rounded += sp.Piecewise((0, inside), (sp.nan, True))
        return Kernel(rounded, self.columns, predictor, self.coordinates, CONSTANTS)

    @cached_property
    def in_parameters(self) -> Any:
        """From coordinates and constants: the shared parameters, and their slopes."""
        values = [self.substitution[symbol] for symbol in self.shared]
        slopes = [value.diff(u) for value, u in zip(values, self.coordinates, strict=True)]
        return to_numpy([*self.coordinates, *CONSTANTS], [values, slopes])

    @cached_property
    def ends(self) -> Any:
        """From constants: the ends of each shared parameter's range."""
        return to_numpy(CONSTANTS, [list(ends) for ends in self.ranges])

    @cached_property
    def support(self) -> Any:
        """From the kernel's arguments: the ends of the support."""
        ends = [end.xreplace(self.substitution) for end in self.family.support]
        return to_numpy(self.kernel.arguments, ends)

    @cached_property
    def with_barrier(self) -> "Model":
        return replace(self, barrier=True)

    @cached_property
    def with_sharp_kinks(self) -> "Model":
        return replace(self, sharp=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _compiled_once, (self.family, self.driven, self.link, self.censored)


@lru_cache(maxsize=256)
def _compiled_once(*fields: Any) -> Model:
    return Model(*fields)


def model_of(
    family: Family,
    regression: bool = False,
    on: str | sp.Symbol | None = None,
    link: str | None = None,
    censored: bool = False,
) -> Model:
    """The model for a sample or, with ``regression``, for a linear predictor."""
    if not isinstance(family, Family):
        raise KlicError(
            "invalid_input",
            f"The model must be a family, such as Gamma or Gamma.fix(shape=2), not {family!r}. "
            "It comes first, before the data or the truth.",
        )
    _ = family.general_member  # refuses a joint family
    if not regression:
        if on is not None or link is not None:
            raise KlicError("invalid_input", "on= and link= need a formula or a matrix X.")
        return _compiled_once(family, None, None, censored)
    if link is not None and link not in LINKS:
        raise unknown_name("link", link, LINKS)
    family, driven, usual = _regression_form(family, getattr(on, "name", on))
    return _compiled_once(family, driven, link or usual, censored)


@lru_cache(maxsize=256)
def _regression_form(family: Family, on: str | None) -> tuple[Family, sp.Symbol, str]:
    """The family in the parameters of its regression, the driven one, and its usual link."""
    if not (family.regular or model_of(family).has_hessian):
        raise KlicError(
            "irregular",
            f"The support of {family.name} moves with its parameters, and the density stops "
            "abruptly there or has a kink. The library has no regression for such a family.",
        )
    predictor = family.root.traits.predictor
    if predictor and on in (None, predictor.on):
        if predictor.form and predictor.on not in family.names:
            family = _in_form(family, *predictor.form)
        renamed = family.root_values.get(predictor.on)
        if predictor.on in family.names:
            on = predictor.on
        elif on is None and renamed in family.symbols:
            on = str(renamed)
    if on is None and len(family.names) != 1:
        raise KlicError(
            "invalid_input",
            f"Say which parameter of {family.name} the regressors drive: on= one of "
            f"{', '.join(family.names)}.",
        )
    if on is not None and on not in family.names:
        raise unknown_name(f"{family.name} parameter", on, family.names)
    driven = family.symbols[0 if on is None else family.names.index(on)]
    domain = family.parameters[driven]
    return family, driven, natural_link(domain.start, domain.end)


def _in_form(family: Family, parameters: Any, old: Any) -> Family:
    """The family in the new parameters, if those that they replace are still free."""
    if not set(old) <= set(family.names):
        return family
    values = {s: family.root_values[s.name] for s in family.root.parameters if s.name not in old}
    new = {s: domain for s, domain in parameters.items() if s not in family.root.parameters}
    return family.reparametrize(new, **{name: v.xreplace(values) for name, v in old.items()})
