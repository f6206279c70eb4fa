"""What can be a truth: a distribution, one from ``scipy.stats``, or a regression made of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from klic_lab.arguments import Seed, generator, real_array
from klic_lab.errors import KlicError, listing, needing
from klic_lab.expectation.exact.densities import Law
from klic_lab.expectation.exact.expectations import Expectations
from klic_lab.expectation.exact.stand_ins import Ranges
from klic_lab.limits import check_array, check_draws
from klic_lab.symbolic.compiling import to_numpy
from klic_lab.symbolic.symbols import (
    REAL,
    Own,
    by_name,
    expression,
    in_order,
    is_huge,
    variable_beside,
)

from .definition import Definition

if TYPE_CHECKING:
    import pandas as pd

At = Mapping[Any, ArrayLike] | None
Size = int | tuple[int, ...]
QUANTILE = 1000  # numbers that finding one works out


class Distribution(ABC):
    """One distribution, whose parameters are numbers or SymPy expressions.

    The numerical methods take ``at``, a dict of numbers or arrays for any symbols that remain.

    Attributes:
        x: The symbol that stands for an observation.
        log_density: The log of the density or mass function, in SymPy.
        support: The lowest and highest possible value.
        discrete: Whether the values are whole numbers.
        free_symbols: The symbols in its parameters.
    """

    x: sp.Symbol
    log_density: sp.Expr
    support: tuple[sp.Expr, sp.Expr]
    discrete: bool
    free_symbols: frozenset[sp.Symbol]

    @abstractmethod
    def logpdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        """The log of the density or mass function; ``-inf`` outside the support."""

    @abstractmethod
    def cdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        """P(X ≤ x)."""

    @abstractmethod
    def sf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        """P(X > x)."""

    @abstractmethod
    def quantile(self, level: ArrayLike, at: At = None) -> np.ndarray:
        """The smallest x with P(X ≤ x) ≥ level."""

    @abstractmethod
    def sample(self, size: Size, seed: Seed = None, at: At = None) -> np.ndarray:
        """Independent draws, in an array of shape ``size``."""

    @abstractmethod
    def subs(self, values: Mapping[sp.Symbol, Any]) -> "Distribution":
        """The distribution with values in place of symbols."""

    @property
    @abstractmethod
    def densities(self) -> Law:
        """The distribution as exact means take it."""

    def pdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        """The density or mass function."""
        return np.exp(self.logpdf(x, at))

    @property
    def density(self) -> sp.Expr:
        """The density or mass function, in SymPy."""
        if any(map(is_huge, self.log_density.atoms())):
            return sp.exp(self.log_density, evaluate=False)
        return sp.exp(self.log_density).replace(sp.loggamma, lambda a: sp.log(sp.gamma(a)))

    def expectation(self, quantity: Any) -> sp.Expr:
        """The mean of a function of ``x``, as an unevaluated integral or sum."""
        total = sp.Sum if self.discrete else sp.Integral
        return total(expression(quantity, "quantity") * self.density, (self.x, *self.support))

    def expect(self, quantity: Any) -> sp.Expr:
        """The exact mean of a function of ``x``, as a SymPy expression.

        What has no closed form stays an integral or a sum, which ``evalf`` evaluates. A mean
        that diverges is ±∞, or nan if it has no sign. One that exists for only some values of
        the symbols is a ``Piecewise`` that says for which.
        """
        return Regression(self, {}).expect(quantity)

    def mean(self) -> sp.Expr:
        """The exact mean."""
        return self.expect(self.x)

    def variance(self) -> sp.Expr:
        """The exact variance."""
        return Regression(self, {}).variance()

    def entropy(self) -> sp.Expr:
        """The exact entropy, −E log g(X), in nats."""
        return Expectations(self.densities).entropy()

    def given(self, design: Mapping[sp.Symbol, Any], fixed: bool = False) -> "Regression":
        """This distribution as the law of a response, given regressors or random parameters.

        Args:
            design: Each regressor's symbol and its distribution.
            fixed: Whether the regressors keep their values from one sample to the next.

        Returns:
            A regression or hierarchy, which has an exact ``mean()`` and ``variance()``, and can
            be the truth in `derive`, `project` and `simulate`.
        """
        return Regression(self, in_sequence(design, "given"), fixed)

    def support_at(self, at: At) -> list[np.ndarray]:
        """The ends of the support, in floats."""
        return self._numbers(self.support, at)

    def components_at(self, at: At) -> list[tuple[np.ndarray, "Distribution"]]:
        """The weights, in floats, and the components of a mixture; otherwise 1 and itself."""
        return [(np.ones(()), self)]

    def search_hints(self, at: At) -> list[np.ndarray] | None:
        """Points from which to search for the mass, or None if `quantile` is quick to find it."""
        return None

    def mass_table(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The values and their probabilities if it was given as a table, and otherwise None."""
        return None

    def _points(self, x: ArrayLike, at: At, each: float = 200) -> np.ndarray:
        """``x`` in floats, unless it asks too much when broadcast against ``at``."""
        x, given = real_array(x, "x"), by_name(at)
        shapes = (np.shape(given.get(symbol.name, 0)) for symbol in self.free_symbols)
        try:
            shape = np.broadcast_shapes(x.shape, *shapes) if given else x.shape
        except ValueError as error:
            raise KlicError("invalid_input", f"x and at do not match in shape: {error}") from None
        check_array(math.prod(shape), each, copies=8)
        return x

    def _point(self, values: Mapping[sp.Symbol, Any]) -> dict[sp.Symbol, sp.Expr]:
        """The values that are given for this distribution's symbols, matched by name."""
        given = by_name(values)
        return {s: expression(given[s.name], s.name) for s in self.free_symbols if s.name in given}

    def _numbers(self, expressions: tuple[sp.Expr, ...], at: At) -> list[np.ndarray]:
        symbols, given = in_order(self.free_symbols), by_name(at)
        if not symbols:
            return [np.asarray(float(value)) for value in expressions]
        if missing := [symbol for symbol in symbols if symbol.name not in given]:
            raise KlicError(
                "invalid_input",
                f"{self} needs a number for {listing(missing)}: use .subs({{{missing[0]}: ...}}) "
                "or, for a regressor, .given(...).",
            )
        values = [real_array(given[symbol.name], symbol.name) for symbol in symbols]
        with np.errstate(all="ignore"):
            return [np.asarray(v, float) for v in _compiled(symbols, expressions)(*values)]


_compiled = lru_cache(maxsize=256)(to_numpy)


@dataclass(frozen=True, repr=False)
class External(Distribution):
    """A frozen ``scipy.stats`` distribution, or one of its newer random variables."""

    source: Any
    x = Own("x", real=True)
    free_symbols = frozenset()

    @property
    def densities(self) -> Any:
        raise KlicError(
            "no_closed_form",
            f"{self} has no formula that SymPy can read. Use project for numbers, or write the "
            "truth as one of the library's distributions.",
        )

    log_density = densities

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:  # type: ignore[override]
        low, high = (sp.S(float(end)) for end in self.source.support())
        return low, high

    @cached_property
    def discrete(self) -> bool:  # type: ignore[override]
        if hasattr(self.source, "rvs"):
            return hasattr(self.source, "logpmf")
        # The newer kinds have no public class, and ``pmf`` of a truncated one recurses for ever.
        return any(kind.__name__ == "DiscreteDistribution" for kind in type(self.source).__mro__)

    def search_hints(self, at: At) -> list[np.ndarray] | None:
        # SciPy adds up terms to find the quantile of a count, which a long tail makes too slow.
        low = float(self.support[0])
        counts = self.discrete and low.is_integer()
        long = counts and self.logpdf(low) > -6 and self.sf(low + 1e4) > 0.01
        return [np.array(low)] if long else None

    def mass_table(self) -> tuple[np.ndarray, np.ndarray] | None:
        if not hasattr(table := getattr(self.source, "dist", self.source), "xk"):
            return None
        return table.xk - table.xk[0] + float(self.support[0]), table.pk

    def logpdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        x = self._points(x, at)
        with np.errstate(all="ignore"):
            return self.source.logpmf(x) if self.discrete else self.source.logpdf(x)

    def cdf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        return self.source.cdf(self._points(x, at))

    def sf(self, x: ArrayLike, at: At = None) -> np.ndarray:
        x = self._points(x, at)
        return self.source.sf(x) if hasattr(self.source, "sf") else self.source.ccdf(x)

    def quantile(self, level: ArrayLike, at: At = None) -> np.ndarray:
        level = self._points(level, at, QUANTILE)
        return self.source.ppf(level) if hasattr(self.source, "ppf") else self.source.icdf(level)

    def sample(self, size: Size, seed: Seed = None, at: At = None) -> np.ndarray:
        check_draws(size)
        rng = generator(seed)
        if hasattr(self.source, "rvs"):
            return self.source.rvs(size=size, random_state=rng)
        return self.source.sample(size, rng=rng)

    def subs(self, values: Mapping[sp.Symbol, Any]) -> "External":
        return self

    def __repr__(self) -> str:
        source = self.source
        if not hasattr(source, "dist"):
            return f"scipy.stats.{getattr(source, 'name', source)}"
        given = [*map(str, source.args), *(f"{k}={v}" for k, v in source.kwds.items())]
        return f"scipy.stats.{source.dist.name}({', '.join(given)})"


@dataclass(frozen=True, repr=False)
class Regression:
    """What `Distribution.given` returns.

    Attributes:
        response: The law of the response, in terms of the regressors.
        design: Each regressor's law, which may depend on the regressors before it.
        fixed: Whether the regressors keep their values from one sample to the next.
    """

    response: Distribution
    design: Mapping[sp.Symbol, Distribution]
    fixed: bool = False

    @property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        """The symbols that are not regressors."""
        used = self.response.free_symbols.union(*(law.free_symbols for law in self.design.values()))
        return used - set(self.design)

    @property
    def x(self) -> sp.Symbol:
        """The symbol that stands for the response."""
        return variable_beside(self.response.x, [*self.design, *self.free_symbols])

    def expectations(self, *quantities: sp.Expr, ranges: Ranges = ()) -> Expectations:
        """What takes exact means of the quantities, whose symbols may have further ``ranges``."""
        design = {symbol.name: law.densities for symbol, law in self.design.items()}
        used = [(quantity, REAL) for quantity in (*quantities, *self.design)]
        return Expectations(self.response.densities, [*used, *ranges], design)

    def expect(self, quantity: Any) -> sp.Expr:
        """The exact mean of a function of the response ``x`` and the variables it is given."""
        expectations = self.expectations(quantity := expression(quantity, "quantity"))
        return expectations.mean(expectations.read(quantity, self.x.name))

    def mean(self) -> sp.Expr:
        """The exact mean of the response, over all the variables."""
        return self.expect(self.x)

    def variance(self, quantity: Any = None) -> sp.Expr:
        """The exact variance of the response, or of a function such as `expect` takes."""
        quantity = self.x if quantity is None else expression(quantity, "quantity")
        expectations = self.expectations(quantity)
        return expectations.variance(expectations.read(quantity, self.x.name))

    def given(self, design: Mapping[sp.Symbol, Any]) -> "Regression":
        """The hierarchy with a further level: laws for some of its symbols."""
        return replace(
            self, design=in_sequence(in_sequence(design, "given") | {**self.design}, "given")
        )

    def subs(self, values: Mapping[sp.Symbol, Any]) -> "Regression":
        """The truth with values in place of symbols."""
        design = {symbol: law.subs(values) for symbol, law in self.design.items()}
        return replace(self, response=self.response.subs(values), design=design)

    def regressors(self, size: Size, seed: Seed = None) -> dict[str, np.ndarray]:
        """Values of the regressors by name, with the rows of a sample along the last axis.

        A fixed design takes the quantiles at (i − ½)/n, with the second and later regressors
        each in a shuffled order that never changes.
        """
        check_draws(size, len(self.design))
        rng, n = generator(0 if self.fixed else seed), np.atleast_1d(size)[-1]
        columns: dict[str, np.ndarray] = {}
        for symbol, law in self.design.items():
            if self.fixed:
                rank = rng.permutation(n) if columns else np.arange(n)
                columns[symbol.name] = law.quantile((rank + 0.5) / n, columns)
            else:
                columns[symbol.name] = law.sample(size, rng, columns)
        return columns

    def sample(self, size: int, seed: Seed = None) -> "pd.DataFrame":
        """One sample, with a column for each regressor and the response in ``y``."""
        with needing("pandas", "A sample with regressors"):
            import pandas as pd
        rng = generator(seed)
        columns = self.regressors(size, rng)
        name = "response" if "y" in columns else "y"
        return pd.DataFrame(columns | {name: self.response.sample(size, rng, columns)})

    def __repr__(self) -> str:
        laws = ", ".join(f"{symbol} ~ {law}" for symbol, law in self.design.items())
        return f"{self.response} given {'the fixed design ' if self.fixed else ''}{laws}"


def in_sequence(laws: Any, caller: str) -> dict[sp.Symbol, Distribution]:
    """Variables and their laws, each after those on which its law depends."""
    if not isinstance(laws, Mapping) or not all(isinstance(s, sp.Symbol) for s in laws):
        raise KlicError(
            "invalid_input",
            f"{caller} takes a dict from SymPy symbols to distributions, such as "
            "{x: Normal(mean=0, sd=1)}.",
        )
    waiting = {s: as_distribution(law, f"The law of {s}") for s, law in laws.items()}
    ordered = {}
    while waiting:
        names = {symbol.name for symbol in waiting}
        ready = [s for s, law in waiting.items() if not names & {u.name for u in law.free_symbols}]
        if not ready:
            raise KlicError(
                "invalid_input",
                f"The laws of {listing(list(waiting))} depend on one another in a circle. Write "
                "each variable's law given only those before it.",
            )
        ordered[ready[0]] = waiting.pop(ready[0])
    return ordered


def as_distribution(given: Any, what: str = "The truth") -> Distribution:
    """A library distribution as it is, and one from ``scipy.stats`` wrapped as one."""
    if isinstance(given, Distribution):
        return given
    if isinstance(given, Definition) and callable(given):
        if not given.parameters:
            return given()
        example = ", ".join(f"{symbol}=..." for symbol in given.parameters)
        raise KlicError(
            "invalid_input",
            f"{what} must be one distribution, not a family: write {given.name}({example}). "
            "The model comes first and the truth second.",
        )
    try:
        ends = np.array(given.support(), dtype=float)
    except (AttributeError, TypeError):
        ends = np.array(np.nan)
    if ends.shape != (2,) or np.isnan(ends).any():
        raise KlicError(
            "invalid_input",
            f"{what} must be a distribution with valid parameters, such as "
            "Gamma(shape=2, scale=3) or scipy.stats.gamma(2, scale=3), "
            f"not this {type(given).__name__}.",
        )
    return External(given)


def as_truth(truth: Any, fixed: bool = False) -> Distribution | Regression:
    """Whatever a route accepts as the truth; ``fixed`` makes a regression's design fixed."""
    if isinstance(truth, Regression):
        return replace(truth, fixed=True) if fixed else truth
    if fixed:
        raise KlicError("invalid_input", "fixed=True needs a truth with regressors: use .given().")
    return as_distribution(truth)


def as_regression(truth: Distribution | Regression) -> Regression:
    """Any truth as a regression, which may have no regressors."""
    return truth if isinstance(truth, Regression) else Regression(truth, {})
