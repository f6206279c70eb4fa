"""The chi-bar-squared law: a mixture of χ² laws with 0, 1, 2, … degrees of freedom."""

from math import inf
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from klic_lab.arguments import Seed, finite_array, generator
from klic_lab.errors import KlicError
from klic_lab.inference.null_law import NullLaw, number_or_array
from klic_lab.limits import Cost, check_draws
from klic_lab.report import Report, number
from klic_lab.theory.null_laws import chi_bar_squared_cdf, chi_bar_squared_sf


class ChiBarSquared(NullLaw):
    """A mixture of χ² laws. See `chi_bar_squared`.

    Attributes:
        weights: The probabilities of 0, 1, 2, … degrees of freedom.
        draws: The number of simulated draws behind the weights, or None if they are exact.
    """

    def __init__(self, weights: ArrayLike, draws: int | None = None) -> None:
        given = finite_array(weights, "weights", 1)
        # The slack admits weights copied from a table with three decimals.
        if given.min() < 0 or abs(given.sum() - 1) > 5e-3:
            raise KlicError(
                "invalid_input",
                "weights are the probabilities of 0, 1, 2, … degrees of freedom, so none may be "
                f"negative and they must sum to 1; the least is {given.min():g} and the sum is "
                f"{given.sum():g}. For a weighted sum of χ² variables, use weighted_chi2.",
            )
        self.weights = given / given.sum()
        self.draws = draws
        self._df = np.arange(len(given))

    @property
    def error(self) -> float:
        """A bound on the simulation's standard error in any weight or tail; 0 if exact."""
        return 0.0 if self.draws is None else 0.5 / self.draws**0.5

    def reversed(self) -> "ChiBarSquared":
        """The law with the weights reversed, for testing a cone against no restriction."""
        return ChiBarSquared(self.weights[::-1], self.draws)

    def mean(self) -> float:
        """The mean, which is also the mean number of degrees of freedom."""
        return float(self.weights @ self._df)

    def var(self) -> float:
        """The variance."""
        return float(self.weights @ (2 * self._df + (self._df - self.mean()) ** 2))

    def support(self) -> tuple[float, float]:
        """The least and greatest possible values."""
        return 0.0, inf if self.weights[1:].any() else 0.0

    def rvs(self, size: int | tuple[int, ...] | None = None, seed: Seed = None) -> Any:
        """Random draws: one number, or an array of shape ``size``."""
        check_draws(size, 2)
        rng = generator(seed)
        df = rng.choice(self._df, size, p=self.weights)
        return number_or_array(np.asarray(rng.gamma(df / 2, 2)))

    @property
    def _tail_numbers(self) -> int:
        return 50 * len(self.weights)

    def _tail(self, x: np.ndarray, upper: bool) -> np.ndarray:
        if (terms := x.size * len(self.weights)) > 10**6:
            job = f"The law of {len(self.weights):,} weights at {x.size:,} points"
            Cost(numbers=x.size * self._tail_numbers, held=terms).check(job, "Use fewer points.")
        tail = (chi_bar_squared_sf if upper else chi_bar_squared_cdf)(x, self.weights)
        return np.where(np.isnan(x), np.nan, np.minimum(tail, 1))

    def _report(self) -> Report:
        notes = [f"Mean {number(self.mean())}, upper 5% point {number(self.isf(0.05))}."]
        if self.draws is not None:
            notes.append(
                f"The weights come from {self.draws:,} simulated draws: each weight and tail "
                f"probability has a standard error of at most {self.error:.2g}."
            )
        table = pd.DataFrame({"weight": self.weights}).rename_axis(columns="df")
        return Report("Chi-bar-squared law: a mixture of χ² laws", table, notes)


def chi_bar_squared(weights: ArrayLike) -> ChiBarSquared:
    """The mixture Σ wⱼ χ²ⱼ, the limit of a likelihood ratio under inequality constraints.

    χ²₀ is an atom at 0, and ``sf`` counts it: a statistic of 0 has p-value 1. To find the
    weights that belong to a set of constraints, use `Cone.law`.

    Args:
        weights: The probabilities of 0, 1, 2, … degrees of freedom.

    Returns:
        A law with ``sf``, ``cdf``, ``ppf``, ``isf``, ``mean``, ``var`` and ``rvs``.

    Examples:
        >>> import klic_lab as kl
        >>> round(kl.chi_bar_squared([0.25, 0.5, 0.25]).isf(0.05), 3)
        4.231
    """
    return ChiBarSquared(weights)
