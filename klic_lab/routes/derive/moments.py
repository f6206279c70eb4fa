"""A mean and a variance, with their working."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.expectation.exact.unevaluated import value_of
from klic_lab.families.distribution import Regression, as_regression, as_truth
from klic_lab.symbolic.compiling import to_numpy
from klic_lab.symbolic.symbols import expression, in_order
from klic_lab.symbolic.typeset import Line, Step, Steps, Summarised

from .check import Check, compared, numerical_route, trial_points
from .values import Point


def moments(truth: Any, quantity: Any = None) -> "Moments":
    """The exact mean and variance of a quantity, with steps and a numerical check.

    Args:
        truth: A distribution, a hierarchy made by ``.given()``, or a `joint` law.
        quantity: A function of ``truth.x`` and of any other variables; by default, ``truth.x``.

    Returns:
        A `Moments`, whose ``mean`` and ``variance`` are in SymPy.

    Examples:
        >>> import sympy as sp
        >>> import klic_lab as kl
        >>> eggs, p, rate = sp.symbols("eggs p rate")
        >>> kl.moments(kl.Binomial(eggs, p).given({eggs: kl.Poisson(rate)})).variance
        p*rate
    """
    whole = as_regression(as_truth(truth))
    return Moments(whole, whole.x if quantity is None else expression(quantity, "quantity"))


class Moments(Summarised):
    """What `moments` returns."""

    def __init__(self, truth: Regression, quantity: sp.Expr) -> None:
        self._truth, self._quantity = truth, quantity
        self._title = f"Let T = {quantity}, under {truth if truth.design else truth.response}."

    @cached_property
    def mean(self) -> sp.Expr:
        """The mean."""
        return self._truth.expect(self._quantity)

    @cached_property
    def variance(self) -> sp.Expr:
        """The variance."""
        return self._truth.variance(self._quantity)

    @cached_property
    def steps(self) -> Steps:
        """The derivation, line by line."""
        truth, quantity = self._truth, self._quantity
        inner = quantity.xreplace(
            {s: truth.response.x for s in quantity.free_symbols if s.name == truth.x.name}
        )
        if not truth.design:
            first, second = (truth.response.expectation(inner**power) for power in (1, 2))
            lines = Line("E[T]", first), Line("E[T]", self.mean)
            square = Line("E[T^2]", second), Line("E[T^2]", truth.expect(quantity**2))
            steps = [
                Step(f"{self._title} Weight it by the density:", lines),
                Step("Do the same for its square:", square),
                Step(
                    "The variance is the mean square less the squared mean:",
                    (Line("Var[T]", self.variance),),
                ),
            ]
            return Steps(steps, abbreviate=False)
        expectations = truth.expectations(quantity)
        mean, variance = expectations.given_the_design(expectations.read(quantity, truth.x.name))
        parts = Line("E[v]", truth.expect(variance)), Line("Var[m]", truth.variance(mean))
        given = f"Given {', '.join(map(str, truth.design))}, its mean m and variance v are"
        return Steps(
            [
                Step(f"{self._title} {given}", (Line("m", mean), Line("v", variance))),
                Step("The mean is the mean of m:", (Line("E[T]", self.mean),)),
                Step("The variance has two parts,", parts),
                Step("and is their sum:", (Line("Var[T]", self.variance),)),
            ]
        )

    def check(self) -> Check:
        """Compare the formulas with quadrature, at three sets of values where they are finite.

        Returns:
            A table of the gaps, which is truthy if both agree.
        """
        truth, route = self._truth, numerical_route()
        variables = {truth.x.name, *map(str, truth.design)}
        inner = truth.expectations(self._quantity).names.inner
        symbols = in_order(symbol for name, symbol in inner.items() if name not in variables)

        def exact(point: Point) -> np.ndarray:
            truth.subs(point)  # refuses a value outside its range
            formulas = self.mean, self.variance
            return np.array(
                [value_of(e.subs({s: point[s.name] for s in e.free_symbols}), {}) for e in formulas]
            )

        def gaps(point: Point) -> dict[str, float]:
            used = in_order(self._quantity.free_symbols)
            function, constants = (
                to_numpy(used, self._quantity),
                {n: float(v) for n, v in point.items()},
            )

            def powers(at: Any) -> np.ndarray:
                value = function(*((constants | at)[s.name] for s in used)) + 0 * at[truth.x.name]
                return np.stack([value, value**2])

            first, second = route.mean_under(truth.subs(point), truth.x.name)(powers)
            ours, theirs = exact(point), np.array([first, second - first**2])
            gap = np.abs(ours - theirs) / np.fmax(np.abs(theirs), 1e-3)
            # Beside an infinite mean square, a mean that is not finite has no verdict to compare.
            agree = ~np.isfinite(ours) & ~np.isfinite(theirs)
            gap = np.where(agree, 0, np.nan_to_num(gap, nan=np.inf, posinf=np.inf))
            return dict(zip(("mean", "variance"), gap, strict=True))

        points = trial_points(symbols, truth.subs)
        return compared(gaps, [], sorted(points, key=lambda p: -np.isfinite(exact(p)).sum()))

    def _summary(self) -> Steps:
        return Steps([Step(self._title, (Line("E[T]", self.mean), Line("Var[T]", self.variance)))])
