"""Whether a family with a simpler one at its edge fits best there, where no score is zero."""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from klic_lab.families.catalogue import CATALOGUE
from klic_lab.families.family import Family
from klic_lab.families.member import Member
from klic_lab.routes.derive.pair import Pair
from klic_lab.symbolic.signs import sign_of
from klic_lab.symbolic.tidy import is_infinite, tidy


class Edge(NamedTuple):
    """A simpler family, and the test of whether the fit improves on leaving it.

    Attributes:
        excess: What the truth has if it does, in words that follow "has" and "does not have".
        slope: Has the sign of that improvement, at the simpler family's best fit.
        one_peak: Whether a peak at the edge must be the highest.
    """

    simpler: str
    place: str
    excess: str
    slope: Callable[[Pair], sp.Expr]
    one_peak: bool

    @property
    def family(self) -> Family:
        return CATALOGUE[self.simpler]

    def sign(self, model: Family, truth: Member) -> int | None:
        """That of the slope, or None if it depends on the truth's symbols or is not found."""
        slope = self.slope(Pair(model, truth))
        return None if is_infinite(slope) else sign_of(tidy(slope))


def _central(pair: Pair, order: int) -> sp.Expr:
    return pair.mean((pair.x - pair.mean(pair.x)) ** order)


def _extra_zeros(pair: Pair) -> sp.Expr:
    zeros = pair.mean(sp.Piecewise((1, sp.Eq(pair.x, 0)), (0, True)))
    return -sp.S.One if zeros == 0 else sp.expand_log(sp.log(tidy(zeros))) + pair.mean(pair.x)


EDGES = {
    "NegativeBinomial": Edge(
        "Poisson",
        "size = ∞",
        "a variance above its mean",
        lambda pair: _central(pair, 2) - pair.mean(pair.x),
        one_peak=True,
    ),
    "ZeroInflatedPoisson": Edge(
        "Poisson", "zero = 0", "more zeros than a Poisson with its mean", _extra_zeros, True
    ),
    "StudentT": Edge(
        "Normal",
        "df = ∞",
        "a kurtosis above 3",
        lambda pair: _central(pair, 4) - 3 * _central(pair, 2) ** 2,
        one_peak=False,
    ),
    "Lomax": Edge(
        "Exponential",
        "shape = scale = ∞",
        "a standard deviation above its mean",
        lambda pair: _central(pair, 2) - pair.mean(pair.x) ** 2,
        one_peak=False,
    ),
}
