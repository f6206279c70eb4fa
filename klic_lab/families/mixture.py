"""Finite mixtures of distributions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from klic_lab.arguments import Seed, generator
from klic_lab.errors import KlicError
from klic_lab.expectation.exact.densities import Law
from klic_lab.limits import check_array, check_draws
from klic_lab.progress import shows_progress
from klic_lab.symbolic.symbols import expression, variable_beside

from .distribution import QUANTILE, At, Distribution, Size, as_distribution


@shows_progress("Mixing")
def mixture(components: Iterable[Any], weights: Iterable[Any] | None = None) -> "Mixture":
    """The distribution that draws from each component with the probability in ``weights``.

    Args:
        components: Distributions from the library or ``scipy.stats``, all discrete or all
            continuous.
        weights: Numbers or SymPy expressions that sum to 1. Equal by default.

    Returns:
        A `Distribution`, which can be the truth in every route.

    Examples:
        >>> import klic_lab as kl
        >>> kl.mixture([kl.Poisson(1), kl.Poisson(5)], weights=[0.75, 0.25]).mean()
        2
    """
    if not isinstance(components, Iterable) or not isinstance(weights, Iterable | None):
        raise KlicError(
            "invalid_input",
            "mixture takes a list of components and a list of weights, such as "
            "mixture([first, second], weights=[0.3, 0.7]).",
        )
    parts = [as_distribution(part, "A component") for part in components]
    weights = [sp.Rational(1, len(parts)) for _ in parts] if weights is None else weights
    shares = [expression(weight, "A weight") for weight in weights]
    if not parts or len(shares) != len(parts):
        raise KlicError(
            "invalid_input",
            f"A mixture needs a weight for each component, not {len(shares)} for {len(parts)}.",
        )
    excess = sp.simplify(sum(shares) - 1)
    if any(s.is_negative for s in shares) or not (excess.is_number and abs(complex(excess)) < 1e-9):
        raise KlicError(
            "invalid_input", f"The weights must be 0 or more and sum to 1; they are {shares}."
        )
    if len({part.discrete for part in parts}) > 1:
        raise KlicError(
            "invalid_input", "A mixture's components must be all discrete or all continuous."
        )
    flat = [
        (share * weight, component)
        for share, part in zip(shares, parts, strict=True)
        for weight, component in components_of(part)
        if not share.is_zero
    ]
    return Mixture(*zip(*flat, strict=True))


def components_of(distribution: Distribution) -> list[tuple[sp.Expr, Distribution]]:
    """Any distribution as weights and components, none of them a mixture."""
    if isinstance(distribution, Mixture):
        return list(zip(distribution.weights, distribution.components, strict=True))
    return [(sp.S.One, distribution)]


@dataclass(frozen=True, repr=False)
class Mixture(Distribution):
    """What `mixture` returns."""

    weights: tuple[sp.Expr, ...]
    components: tuple[Distribution, ...]

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:  # type: ignore[override]
        return frozenset().union(*(part.free_symbols for part in self.weights + self.components))

    @property
    def x(self) -> sp.Symbol:
        widest = min(self.components, key=lambda part: len(part.x.assumptions0))
        return variable_beside(widest.x, self.free_symbols)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.components[0].discrete

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:  # type: ignore[override]
        lows, highs = zip(*(part.support for part in self.components), strict=True)
        return sp.Min(*lows), sp.Max(*highs)

    @property
    def log_density(self) -> sp.Expr:
        return sp.log(self.density)

    @property
    def density(self) -> sp.Expr:
        terms = []
        for weight, part in components_of(self):
            low, high = part.support
            within = True if part.support == self.support else (self.x >= low) & (self.x <= high)
            density = part.density.xreplace({part.x: self.x})
            terms.append(weight * sp.Piecewise((density, within), (0, True)))
        return sp.Add(*terms)

    @property
    def densities(self) -> Law:
        return Law(tuple((w, part.densities.parts[0][1]) for w, part in components_of(self)))

    def components_at(self, at: At) -> list[tuple[np.ndarray, Distribution]]:
        shares = self._numbers(self.weights, at)
        if not all((share >= 0).all() for share in shares):
            raise KlicError("invalid_input", f"A weight of {self} is negative at these values.")
        return list(zip(shares, self.components, strict=True))

    def logpdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        x = self._points(x, at, 200 * len(self.components))
        check_array(x.size * len(self.components))
        with np.errstate(all="ignore"):
            logs = [np.log(share) + part.logpdf(x, at) for share, part in self.components_at(at)]
            return np.logaddexp.reduce(np.broadcast_arrays(*logs))

    def _average(self, method: str, x: ArrayLike, at: At) -> Any:
        x = self._points(x, at, 200 * len(self.components))
        return sum(share * getattr(part, method)(x, at) for share, part in self.components_at(at))

    def cdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        return self._average("cdf", x, at)

    def sf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        return self._average("sf", x, at)

    @shows_progress("Finding quantiles")
    def quantile(self, level: ArrayLike, at: At = None) -> np.ndarray:
        level = self._points(level, at, 5 * QUANTILE * len(self.components))
        ends = np.broadcast_arrays(*(part.quantile(level, at) for part in self.components))
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        high = np.where(self.cdf(low, at) >= level, low, high)
        # Bisection, since the distribution function may have steps and flat stretches.
        while (open_ := (low < (middle := low / 2 + high / 2)) & (middle < high)).any():
            reached = self.cdf(middle, at) >= level
            low, high = (
                np.where(open_ & ~reached, middle, low),
                np.where(open_ & reached, middle, high),
            )
        return high[()]

    def sample(self, size: Size, seed: Seed = None, at: At = None) -> np.ndarray:
        check_draws(size, 1 + len(self.components))
        rng = generator(seed)
        ticket, draws = rng.random(size), self.components[0].sample(size, rng, at)
        for (share, _), part in zip(self.components_at(at), self.components[1:], strict=False):
            ticket = ticket - share
            draws = np.where(ticket >= 0, part.sample(size, rng, at), draws)
        return draws

    def subs(self, values: Mapping[sp.Symbol, Any]) -> "Mixture":
        point = self._point(values)
        weights = [weight.xreplace(point) for weight in self.weights]
        return mixture([part.subs(values) for part in self.components], weights)

    def __repr__(self) -> str:
        shown = (
            f"{float(w):.6g}" if w.is_Float else f"({w})" if w.is_Add else w for w in self.weights
        )
        return " + ".join(f"{w} {part}" for w, part in zip(shown, self.components, strict=True))
