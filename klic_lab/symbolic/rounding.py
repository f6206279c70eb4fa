"""Kinks rounded off, so that Newton's method can climb a likelihood that has them."""

from typing import Any

import numpy as np
import sympy as sp

from .kinks import Branches, Side, Size, on_side, without_sizes


class RoundedAbs(sp.Function):
    """|u| rounded off over a width, as an interior-point method does it.

    Its curvature fades slowly enough away from the kink for Newton's method to stay reliable.
    """

    is_real = True

    @staticmethod
    def _imp_(u: Any, width: Any) -> Any:
        radius = np.sqrt(u * u + width * width)
        # The 25 keeps this above |u|, so that no family gains from the rounding.
        return radius + width * (25 - np.log(0.5 + radius / (2 * width + 1e-200)))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return RoundedSign(*self.args) * self.args[0].diff(symbol)


class RoundedSign(sp.Function):
    """The slope of `RoundedAbs`."""

    is_real = True

    @staticmethod
    def _imp_(u: Any, width: Any) -> Any:
        return u / (width + np.sqrt(u * u + width * width))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        u, width = self.args
        radius = sp.sqrt(u**2 + width**2)
        return width / radius / (width + radius) * u.diff(symbol)


def round_kinks(density: Branches, width: sp.Symbol) -> sp.Expr:
    """The log-density with each kink rounded off over a width. A jump stays as it is."""
    rounded = {Size(u): RoundedAbs(u, width) for u in density.kinks}
    return without_sizes(_with_sizes(density).xreplace(rounded))


def unrounded(density: Branches) -> sp.Expr:
    """The log-density in one form for all its spellings, which keeps its digits."""
    if not density.switches:
        return density.written
    plain = density.formula.replace(Size, sp.Abs)
    if len(density.kinks) != 1:
        return plain
    (u,), x, formula = density.kinks, density.x, _with_sizes(density)
    rest = formula.xreplace({Size(u): sp.Dummy()})
    if not (u.has(x) and rest.has(x)) or rest.has(Side, Size):
        return plain
    # A lopsided kink gets one formula for each side, since |u| − cu cancels as c nears 1.
    sides = (on_side(density.formula, {u: side}).as_independent(x, as_Add=True) for side in (1, -1))
    above, below = (level + _factored(rest) for level, rest in sides)
    return sp.Piecewise((above, u > 0), (below, True))


def _factored(branch: sp.Expr) -> sp.Expr:
    return sp.factor(branch.replace(sp.log, lambda inside: sp.log(sp.factor(inside))))


def defined_at_kinks(log_density: sp.Expr) -> sp.Expr:
    """The log-density with |u|ᵖ set to 0 at u = 0, where its derivative in p would be 0 log 0."""
    return log_density.replace(
        lambda node: (
            node.is_Pow and not node.exp.is_integer and node.base.replace(sp.Abs, lambda _: 0) == 0
        ),
        lambda node: sp.Piecewise((node, node.base > 0), (0, True)),
    )


def _with_sizes(density: Branches) -> sp.Expr:
    """The log-density with the angle at each kink carried by |u|, and the rest smooth there."""
    formula = density.formula
    for u in density.kinks:
        if (rewritten := _angle_as_size(density, formula, u)) is not None:
            formula = rewritten
    return formula


def _angle_as_size(density: Branches, node: Any, u: sp.Expr) -> Any:
    """Rewrite the smallest parts of a formula that do not jump at u = 0; None if there are none."""
    if not node.has(Side(u)):
        return node
    parts = [_angle_as_size(density, part, u) for part in node.args]
    if node != Side(u) and None not in parts:
        return node.func(*parts)
    angle = density.angle(node, u) if isinstance(node, sp.Expr) else None
    # An angle that varies with the response would let a likelihood gain from the rounding.
    if angle is None or angle.has(density.x):
        return None
    above, below = (on_side(node, {u: side}) for side in (1, -1))
    if density.agree(above - angle * u, below):
        return (above + below + angle * Size(u)) / 2
    smooth = sp.Piecewise((above - angle * u / 2, Side(u) > 0), (below + angle * u / 2, True))
    return smooth + angle * Size(u) / 2
