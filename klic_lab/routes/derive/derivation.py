"""`derive` and its result."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import sympy as sp

from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.families.distribution import as_truth
from klic_lab.families.family import Family
from klic_lab.families.joint import JointFamily
from klic_lab.limits import deriving
from klic_lab.symbolic.symbols import by_name, expression
from klic_lab.symbolic.typeset import Steps, Summarised

from .censoring import checked_limit
from .check import Check, check
from .formulas import Formulas, Series
from .pair import Pair
from .steps import steps_of, summary_of
from .values import Values, evaluate


@deriving()
def derive(family: Family, truth: Any, fixed: bool = False, *, censor: Any = None) -> "Derivation":
    """What ``family`` estimates when the data come from ``truth``, and how precisely, exactly.

    Args:
        family: The model.
        truth: A distribution or mixture whose parameters are numbers or symbols, or a regression
            made by ``.given()``, or a `joint` law. A decimal such as 0.3 is read as the fraction
            that it spells.
        fixed: Whether a regression's design is the same in every sample.
        censor: A number or symbol c, if only min(X, c) is seen, and whether X exceeded c.

    Returns:
        A `Derivation`, whose ``params``, ``I``, ``J``, ``sandwich`` and ``kl`` are in SymPy.

    Raises:
        KlicError: With cause ``support`` if the model rules out values that the truth takes,
            and ``no_pseudo_true`` or ``not_unique`` if no one member of the family is closest.

    Examples:
        >>> import sympy as sp
        >>> import klic_lab as kl
        >>> a, s = sp.symbols("a s")
        >>> d = kl.derive(kl.Exponential, kl.Gamma(shape=a, scale=s))
        >>> d.params["scale"], d.sandwich[0], d.penalty
        (a*s, a*s**2, 1/a)
    """
    if not isinstance(family, Family):
        raise KlicError(
            "invalid_input",
            "The model comes first and must be a family, such as Exponential or "
            f"StudentT.fix(df=11), not {family!r}.",
        )
    if censor is not None and isinstance(family, JointFamily):
        raise KlicError("invalid_input", "censor= needs a model for one variable, not a joint one.")
    truth = as_truth(truth, fixed)
    return Derivation(Pair(family, truth, checked_limit(censor, truth)))


class Derivation(Formulas, Summarised):
    """Formulas for a model under a truth, each worked out when it is first asked for.

    Attributes:
        family: The model.
        truth: The distribution of the data.
        symbols: The symbols that the formulas may depend on.
        status: ``"boundary"`` if the closest member is at an end of a parameter's range,
            else ``"converged"``. The matrices hold nan for a parameter on the boundary.
        regular: Whether I, J and the sandwich apply, under the `conditions`.
    """

    @cached_property
    @deriving()
    def steps(self) -> Steps:
        """The derivation, line by line."""
        return steps_of(self)

    @deriving()
    def subs(self, values: Mapping[Any, Any]) -> "Derivation":
        """The derivation with values in place of symbols, which may be given by name."""
        return Derivation(Pair(*self._pair.at(self._read(values))))

    def evaluate(self, values: Mapping[Any, Any] | None = None) -> Values:
        """Every result in floats, given a number for each symbol."""
        return evaluate(self, self._numbers(values))

    def check(self, *points: Mapping[Any, Any]) -> Check:
        """Compare the formulas with quadrature, at ``points`` or at three of its own choosing.

        Returns:
            A table of the gaps, which is truthy if every quantity agrees.
        """
        return check(self, [self._numbers(point) for point in points])

    def _summary(self) -> Steps:
        return summary_of(self)

    def _read(self, values: Mapping[Any, Any] | None) -> dict[str, sp.Expr]:
        if not isinstance(values, Mapping | Series | None):
            raise KlicError("invalid_input", "Give the values as a dict, such as {alpha: 2}.")
        given, names = by_name(values), [symbol.name for symbol in self.symbols]
        for name in given.keys() - names:
            raise unknown_name("symbol", name, names)
        return {name: expression(value, name) for name, value in given.items()}

    def _numbers(self, values: Mapping[Any, Any] | None) -> dict[str, sp.Expr]:
        given = self._read(values)
        if missing := [s for s in self.symbols if not given.get(s.name, s).is_number]:
            raise KlicError("invalid_input", f"Give a number for {listing(missing)}.")
        return given
