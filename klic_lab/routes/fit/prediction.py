"""What a fitted model says about rows, old or new."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.arguments import probability
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError, unknown_name
from klic_lab.expectation.numeric.quadrature import Quadrature
from klic_lab.families.domains import inside
from klic_lab.families.member import Member
from klic_lab.solver.design import in_basis
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.links import LINKS
from klic_lab.solver.model import Model, model_of
from klic_lab.solver.sums import linear_predictor
from klic_lab.symbolic.compiling import to_numpy

from .refusals import outside_support


@dataclass(frozen=True)
class Beyond:
    """The chance that the response exceeds a time, which each row has."""

    time: np.ndarray


Feature = str | float | Beyond
"""Of a distribution: a name, the level of a quantile, or a tail."""


def _rows(estimates: Estimates, seen: Observations) -> Any:
    design = estimates.rows.design
    return seen.as_rows(None if seen.X is None or not design else in_basis(seen.X.T, design.basis))


def logliks(estimates: Estimates, seen: Observations) -> np.ndarray:
    model = estimates.model
    if model.censored != (seen.event is not None):
        model = model_of(
            model.family, bool(model.link), model.driven, model.link, not model.censored
        )
    values = replace(estimates, model=model).logliks_of(_rows(estimates, seen))[0]
    if (edge := outside_support(model.family, seen) | (estimates.status[0] == "boundary")).any():
        # At the ends of the support and of the parameters' ranges, ask the distribution itself.
        at = {name: part[edge] for name, part in row_values(estimates, seen).items()}
        member, y = fitted_member(estimates), seen.y[edge]
        values[edge] = member.logpdf(y, at)
        if seen.event is not None:
            with np.errstate(divide="ignore"):
                values[edge] = np.where(seen.event[edge], values[edge], np.log(member.sf(y, at)))
    return values


def fitted_member(estimates: Estimates, free: Collection[sp.Symbol] = ()) -> Member:
    """The fitted distribution, with symbols left for the driven parameter and the ``free`` ones."""
    model, p = estimates.model, estimates.rows.p
    family, values = model.family, {}
    for symbol, limit, near in zip(
        model.shared, estimates.params[0, p:], estimates.finite_params[0, p:], strict=True
    ):
        known_limit = limit == np.inf and family.root_values.get(symbol.name) == symbol
        known_limit = known_limit and symbol.name in family.root.traits.limits
        reached = known_limit or inside(limit, family.parameters[symbol])
        values[symbol] = symbol if symbol in free else sp.Float(float(limit if reached else near))
    return Member.of(family.root, {k: v.xreplace(values) for k, v in family.root_values.items()})


def regressors(estimates: Estimates, seen: Observations) -> np.ndarray:
    """The rows' design in the solver's basis, columns by rows."""
    design = estimates.rows.design
    assert design and seen.X is not None
    return seen.X.T if design.basis is None else in_basis(seen.X.T, design.basis).columns[0]


def predictor(estimates: Estimates, seen: Observations, X: np.ndarray | None = None) -> np.ndarray:
    """Here and below, ``X`` is the rows' `regressors`, if the caller has them already."""
    X = regressors(estimates, seen) if X is None else X
    return linear_predictor(X, estimates.theta[0], seen.offset)


@np.errstate(over="ignore")
def row_values(
    estimates: Estimates, seen: Observations, X: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """What the symbols left in `fitted_member` stand for in each row."""
    model, values = estimates.model, dict(seen.columns)
    if model.link and model.driven is not None:
        values[model.driven.name] = LINKS[model.link].invert(predictor(estimates, seen, X))
    return values


def feature(
    estimates: Estimates,
    seen: Observations,
    what: Feature,
    X: np.ndarray | None = None,
    member: Member | None = None,
) -> np.ndarray:
    """In each row. ``member`` is a `fitted_member`, if the caller has one already."""
    model = estimates.model
    if what == "link" and model.link:
        return seen.where_defined(predictor(estimates, seen, X))
    if not isinstance(what, str):
        seen.check_distribution("A quantile")
    at = row_values(estimates, seen, X)
    if model.link and what not in [symbol.name for symbol in model.shared]:
        _check_range(model, at[str(model.driven)], seen)
    shared = dict(zip(model.shared, estimates.params[0, estimates.rows.p :], strict=True))
    known = {symbol.name: value for symbol, value in shared.items()} | at
    if isinstance(what, str) and what != "mean":
        if what not in known:
            raise unknown_name("prediction", what, ["mean", *["link"] * bool(model.link), *known])
        values = known[what]
    else:
        if member is None or estimates.escape.any():  # a limit cannot be put in for a symbol
            member = fitted_member(estimates)
        values = of_member(member, what, {s.name: known[s.name] for s in member.free_symbols} | at)
        if what == "mean" and np.isnan(values).any():
            law = fitted_member(estimates)
            raise KlicError("non_finite", f"{law} has no mean. For its median, use what=0.5.")
    return seen.where_defined(values + np.zeros(len(seen.y)))


def _check_range(model: Model, driven: np.ndarray, seen: Observations) -> None:
    if (outside := ~inside(driven, model.family.parameters[model.driven])).any():
        raise KlicError(
            "support",
            f"In {seen.rows_named(outside)} the {model.link} link takes {model.driven} to "
            f"{driven[outside][0]:g}, which no {model.family.name} has. Predict other rows, or "
            "use what='link'.",
        )


def of_member(member: Member, what: Feature, at: dict[str, np.ndarray]) -> np.ndarray:
    """A feature, given the values of the member's symbols by row."""
    if isinstance(what, Beyond):
        return member.sf(what.time, at)
    if isinstance(what, str) and what != "mean":
        return at[what]
    if not isinstance(what, str):
        return member.quantile(probability(what, "A quantile's level"), at)
    return moment(member, "mean", at)


def moment(member: Member, which: str, at: dict[str, np.ndarray]) -> np.ndarray:
    """The ``"mean"`` or the ``"variance"`` in each row."""
    # A member that holds estimates is new with each fit, but its family's formula is compiled once.
    if member.family.traits.scipy and any(value.has(sp.Float) for value in member.values.values()):
        member, at = member.family.general_member, member.numbers(at)  # type: ignore[attr-defined]
    at = {symbol.name: at[symbol.name] for symbol in member.free_symbols}
    if formula := _closed_form(member, which):
        return formula(at)
    quadrature = Quadrature.of(member, at)
    if which == "mean":
        return quadrature.mean(lambda x, _: np.array([x]))[0]
    mean, square = quadrature.mean(lambda x, _: np.array([x, x**2]))
    return square - mean**2


@lru_cache(maxsize=128)
def symbols_in_mean(member: Member) -> set[str]:
    """The names of those that the mean may depend on."""
    return {symbol.name for symbol in member.mean().free_symbols}


@lru_cache(maxsize=128)
def _closed_form(member: Member, which: str) -> Callable[[dict[str, np.ndarray]], Any] | None:
    if (formula := getattr(member, which)()).has(sp.Integral, sp.Sum):
        return None
    symbols = list(member.free_symbols)
    compiled = np.errstate(all="ignore")(to_numpy(symbols, formula))
    return lambda at: compiled(*(at[symbol.name] for symbol in symbols))
