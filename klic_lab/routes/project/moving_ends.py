"""A closest member whose support ends just where the truth's does.

No member may end inside the truth's support, so the best often ends exactly with it. That end is
then made a parameter and held there, which leaves an ordinary problem in the others.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from klic_lab.contract.information import Information
from klic_lab.errors import KlicError
from klic_lab.families.family import Family
from klic_lab.families.member import Member
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.guesses import coordinates_of
from klic_lab.solver.model import model_of
from klic_lab.symbolic.symbols import REAL

from .expected_loglik import ExpectedLoglik
from .joint import Joint
from .peak import highest_peak, peak_near, peaks_on_nodes
from .projection import Projection

_CLOSE = 1e-4  # the search on nodes brings an end nearer than this to one that it meets


def at_moving_ends(expected: ExpectedLoglik, peak: Estimates) -> Projection | None:
    """The closest member near a peak, if an end of its support is in the way; otherwise None."""
    family, joint, guess = expected.model.family, expected.joint, peak.finite_params[0]
    if family.discrete or not np.isfinite(guess).all():
        return None
    ends = _ends(family, joint, guess)
    if any(end.room == -np.inf for end in ends):
        raise KlicError(
            "support",
            f"The members of {family.name} that fit best have a support that ends, and "
            f"{joint.response} takes values beyond it, so they are infinitely far from it.",
        )
    shared = _by_ends(family, [end for end in ends if end.room < _CLOSE], guess)
    return shared and _with_ends_held(family, joint, shared, guess)


def filling_the_support(family: Family, joint: Joint) -> Projection | None:
    """The closest member, if the support has a fixed width that the truth fills; otherwise None."""
    low, high = family.template.support
    width = sp.expand(high - low)
    if family.discrete or not (low.has(*family.symbols) and width.is_number and width.is_finite):
        return None
    anywhere = np.ones(len(family.symbols))
    if len(ends := _ends(family, joint, anywhere)) < 2:
        return None
    first, last = (end.truths for end in ends)
    excess, rounding = last - first - float(width), 4 * np.spacing(max(abs(first), abs(last)))
    if not excess <= rounding:
        raise KlicError(
            "support",
            f"The support of {family.name} has the width {width}, and {joint.response} runs from "
            f"{first:g} to {last:g}, so every member is infinitely far from it.",
        )
    shared = _by_ends(family, ends, anywhere) if excess >= -rounding else None
    return shared and _with_ends_held(family, joint, shared, None)


def has_remote_ends(expected: ExpectedLoglik, peak: Estimates) -> bool:
    """Whether the moving ends are so far off that derivatives cancel, as a GEV's near shape 0."""
    ends = _ends(expected.model.family, expected.joint, peak.finite_params[0])
    y = expected.on_nodes.rows.y[0, expected.weights > 1e-19]
    return bool(ends) and all(e.reach > 25 and not y.min() <= e.place <= y.max() for e in ends)


def holds_the_truth(found: Projection, joint: Joint) -> bool:
    """Whether a member's support holds the truth's, to eight digits of its ends."""
    ends = _ends(found.family, joint, found.params.to_numpy())
    return all(end.room > -1e-8 * end.reach or end.reach > 1e9 for end in ends)


def _with_ends_held(
    family: Family, joint: Joint, shared: "_ByEnds", guess: np.ndarray | None
) -> Projection | None:
    """With no ``guess``, the ends have no room to move either way."""
    held = ExpectedLoglik(model_of(shared.unguarded(held=True)), joint)
    if guess is None:
        peak = highest_peak(held, peaks_on_nodes(held))
    else:
        peak = peak_near(held, guess[np.isin(family.names, held.model.family.names)])
    if peak.status[0] != "converged":
        return None
    values, outward = np.array(list(shared.ends.values())).T
    new, symbols = np.r_[values, peak.params[0]], shared.family.symbols
    point = dict(zip(symbols, map(sp.Float, new), strict=True))
    params = np.array(shared.old.xreplace(point), float)[:, 0]
    if any(end.room < -1e-9 for end in _ends(family, joint, params)):
        return None
    kl = np.inf if joint.response.discrete else max(float(held.at(peak.theta[0]).kl), 0.0)
    result = Projection(family, joint.truth, kl, "converged", params, params)
    named = dict(zip(family.names, params, strict=True)) | dict(joint.design_nodes[0].at)
    if not (family.regular_at(**named) and held.has_hessian(peak.theta[0])):
        return result

    whole = ExpectedLoglik(model_of(shared.unguarded(held=False)), joint)
    theta = coordinates_of(whole.model, whole.on_nodes.rows, new)
    at = whole.at(theta)
    pull = outward * (at.score / whole.score_sizes(theta))[: len(outward)]
    if guess is not None and (pull > 1e-7).any():  # a slightly wider support is closer still
        return None
    # An end that presses on the truth's is estimated from an extreme row, and is not normal.
    if (abs(pull) > 1e-7).any() or not np.isfinite(at.J).all():
        return result
    slopes = whole.model.in_parameters(*theta, *whole.on_nodes.constants.of(0))[1]
    back = np.linalg.inv(np.array(shared.old.jacobian(symbols).xreplace(point), float) * slopes)
    I, J, outer = (back.T @ matrix @ back for matrix in (at.I, at.J, at.outer))
    free = np.zeros(len(params), bool)
    return replace(result, _moments=Information(I, J, np.eye(len(I)), free, free), _outer=outer)


class _ByEnds(NamedTuple):
    """A family in which some ends of the support are parameters.

    Attributes:
        family: The family in those parameters.
        declared: Its log-density, and a support with the truth's ends, which no solver guards.
        old: The first family's parameters, in terms of this one's.
        ends: Each new parameter's value, and −1 for a lower end or 1 for an upper.
    """

    family: Family
    declared: sp.Tuple
    old: sp.Matrix
    ends: dict[sp.Symbol, tuple[float, int]]

    def unguarded(self, held: bool) -> Family:
        """The family as declared; with its ends ``held`` at the truth's, it is a smaller one."""
        values = {end: sp.Rational(value) for end, (value, _) in self.ends.items() if held}
        family = self.family.fix(**{e.name: v for e, v in values.items()}) if held else self.family
        density, *ends = self.declared.xreplace(values)
        return replace(family, log_density=density, support=tuple(ends), survival=None)


class _End(NamedTuple):
    """An end of the model's support that moves. Distances are in units of the truth's spread."""

    way: int  # −1 for the lower end, and 1 for the upper
    formula: sp.Expr
    place: float
    truths: float  # the truth's own end on that side
    room: float  # how far it lies beyond that
    reach: float  # how far it lies from the truth's centre


def _ends(family: Family, joint: Joint, params: np.ndarray) -> list[_End]:
    outlines = [rule.outline for rule in joint.design_nodes[0].rules]
    limits = min(o.low.min() for o in outlines), max(o.high.max() for o in outlines)
    if isinstance(truth := joint.response, Member) and not joint.design:
        # Its formula may imply a narrower support than the one that was declared.
        low, high = (float(truth.express(end)) for end in truth.family.template.support)
        limits = max(limits[0], low), min(limits[1], high)
    centre, spread = outlines[0].centre[0], min(outline.spread.min() for outline in outlines)
    ends: list[_End] = []
    if not np.isfinite(params).all():
        return ends
    for way, end, limit in zip((-1, 1), _support_at(family, params), limits, strict=True):
        if end.has(*family.symbols) and not end.has(*family.regressors):
            place = float(end.xreplace(dict(zip(family.symbols, params, strict=True))))
            room, reach = way * (place - limit) / spread, abs(place - centre) / spread
            ends.append(_End(way, end, place, limit, room, reach))
    return ends


def _by_ends(family: Family, meeting: list[_End], params: np.ndarray) -> _ByEnds | None:
    """The family in terms of those ends that meet the truth's; None if there are none."""
    old, support, ends = sp.Matrix(family.symbols), _support_at(family, params), {}
    for way, formula, _, limit, *_ in meeting:
        end = formula.xreplace(dict(zip(family.symbols, old, strict=True)))
        new = sp.Dummy("lowest value" if way < 0 else "highest value")
        if linear := [s for s in family.symbols if end.has(s) and not end.diff(s).has(s)]:
            given_up = max(linear, key=lambda symbol: family.parameters[symbol] == REAL)
            old = old.xreplace({given_up: (new - end.xreplace({given_up: 0})) / end.diff(given_up)})
            support[way > 0], ends[new] = sp.Rational(limit), (limit, way)
        elif end.free_symbols and end.free_symbols <= ends.keys():  # it moves with the other end
            support[way > 0] = sp.Rational(limit)
    if not ends:
        return None
    changed = {s: value for s, value in zip(family.symbols, old, strict=True) if value != s}
    moved = family.reparametrize(
        dict.fromkeys(ends, REAL), **{s.name: v for s, v in changed.items()}
    )
    # The distance to an end keeps its digits only if it is worked out first.
    density = moved.log_density.replace(
        lambda part: part.is_Add and part.has(family.x) and part.is_polynomial(family.x), sp.factor
    )
    low, high = (end.xreplace(changed) for end in support)
    return _ByEnds(moved, sp.Tuple(density, low, high), old, ends)


def _support_at(family: Family, params: np.ndarray) -> list[sp.Expr]:
    """The ends in the case at hand, where they have several, as a GEV's have by its shape."""
    support = sp.Tuple(*family.template.support)
    point = dict(zip(family.symbols, map(sp.Float, params), strict=True))
    cases = {case: case.xreplace(point) for case in support.atoms(sp.Rel)}
    return list(
        support.xreplace({c: holds for c, holds in cases.items() if holds in (True, False)})
    )
