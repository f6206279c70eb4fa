"""Pseudo-true values that an argument gives: a right model, symmetry, or a moving support."""

from itertools import product

import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.expectation.exact.densities import Density
from klic_lab.expectation.exact.recognition import centre_of
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.isolate import isolate
from klic_lab.symbolic.pieces import pieces
from klic_lab.symbolic.signs import ranged, sign_of, vanishes
from klic_lab.symbolic.tidy import tidy

from .equations import Solved, extended, match
from .pair import Pair


def own_member(pair: Pair) -> Solved | None:
    """The parameters at which the model is the truth, when both come from one family."""
    values: list[tuple[sp.Expr, sp.Expr]] = []
    for part in pair.parts:
        model, truth = part.model.single, part.truth.single
        if model is None or truth is None or truth.template is not model.template:
            return None
        values += zip(model.given, truth.given, strict=True)
    return match(values, pair.theta, list(pair.design))


def special_case(pair: Pair, solved: Solved) -> Solved | None:
    """The same where the truth is a special case, as the exponential is of the gamma."""
    left = [unknown for unknown in pair.theta if unknown not in solved]
    truth = pair.response.single
    if (
        truth is None
        or not pair.plain
        or truth.discrete != pair.family.discrete
        or len(left) > 2 + pair.support_moves
    ):
        return None
    ends = [end for end in truth.support if pair.support_moves and not end.is_infinite]
    guesses = [sp.S.One, *(v for v in (*truth.given, *ends) if not v.has(*pair.design))]
    gap = pair.log_f.xreplace(solved) - truth.log_at(pair.x)
    for values in product(dict.fromkeys(guesses), repeat=len(left)):
        point = dict(zip(left, values, strict=True))
        if _vanishes_throughout(gap.xreplace(point), pair.x, truth):
            for unknown, value in point.items():
                solved = extended(solved, unknown, value)
            return solved
    return None


def _vanishes_throughout(gap: sp.Expr, x: sp.Symbol, truth: Density) -> bool:
    if truth.discrete:
        return all(vanishes(gap.xreplace({x: sp.S(k)})) for k in range(1, 5))
    parts = pieces(gap, x, *truth.support)
    return parts is not None and all(vanishes(part.formula) for part in parts)


def centre_of_symmetry(pair: Pair) -> Solved:
    """A symmetric model with one peak sits at the centre of a symmetric truth with one peak."""
    if pair.response.discrete or not pair.plain:
        return {}
    centres = {_peak(part) for _, part in pair.response.parts}
    if len(centres) > 1 or None in centres or (location := _peak(pair.model.parts[0][1])) is None:
        return {}
    unknowns = [s for s in pair.theta if location.has(s)]
    centred = pair.log_f.xreplace({pair.x: location + ranged("t")})
    if not unknowns or centred.expand(log=False).has(*unknowns):
        return {}
    return match([(location, centres.pop())], unknowns, list(pair.design)) or {}


def _peak(density: Density) -> sp.Expr | None:
    """The point from which the density falls away equally on both sides, if there is one."""
    low, high = density.support
    if bool(low.is_infinite) != bool(high.is_infinite):
        return None
    x, t = ranged("x"), ranged("t", 0)
    log_g = density.log_at(x)
    if density.template.stated_forms and (location := density.template.location):
        centre = density.values[location]
        above, below = (log_g.xreplace({x: centre + side * t}) for side in (1, -1))
        return centre if vanishes(above - below) else None
    parts = pieces(log_g, x, low, high) if not density.discrete else None
    if parts is None or (centre := centre_of(parts, x)) is None:
        return None
    slopes = (
        derivative(part.formula.xreplace({x: centre + t}), t) for part in parts[len(parts) // 2 :]
    )
    return centre if all(sign_of(slope) in (0, -1) for slope in slopes) else None


def tightest_support(pair: Pair) -> Solved:
    """Where narrowing the support only raises the density, it closes in on the truth's.

    Empty where the data enter the scores of the parameters that set the support.
    """
    ends = zip(pair.model.support, pair.response.support, (-1, 1), strict=True)
    moving = [(end, target, side) for end, target, side in ends if end.has(*pair.theta)]
    unknowns = [s for s in pair.theta if any(end.has(s) for end, _, _ in moving)]
    if any(target.is_infinite and not end.has(target) for end, target, _ in moving):
        raise KlicError(
            "support",
            f"No member of {pair.family.name} covers {pair.truth}, whose support is unbounded: "
            "the divergence is infinite. Choose a family with an unbounded support.",
        )
    scores = [tidy(derivative(pair.log_f, unknown)) for unknown in unknowns]
    if sp.Tuple(*scores).has(pair.x) and not pair.family.discrete:
        return {}
    solved = None
    if not pair.design and not sp.Tuple(*scores).has(pair.x):
        if len(unknowns) == len(moving):
            solved = match([(end, target) for end, target, _ in moving], unknowns, [])
        elif len(unknowns) == 1:
            (unknown,) = unknowns
            widens = {sign_of(side * derivative(end, unknown)) for end, _, side in moving}
            values = [isolate(end - target, unknown) for end, target, _ in moving]
            if widens in ({1}, {-1}) and None not in values:
                solved = {unknown: (sp.Max if widens == {1} else sp.Min)(*values)}
    if solved is None:
        raise pressed_against_truth(pair)
    return solved


def pressed_against_truth(pair: Pair) -> KlicError:
    return KlicError(
        "irregular",
        f"The support of {pair.family.name} moves with its parameters, and no root of the score "
        f"equations gives its best fit to {pair.truth}. Use project for numbers, or fix the "
        "parameters that set the support.",
    )
