"""A derivation's formulas as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.errors import KlicError, needing
from klic_lab.expectation.exact.unevaluated import has_closed_form, value_of
from klic_lab.report import Report, Reported
from klic_lab.symbolic.tidy import is_infinite

from .formulas import Formulas, Series
from .pair import Pair
from .solution import RIGHT_MODEL

Point = Mapping[str, sp.Expr]
MATRICES = ("I", "J", "sandwich", "eigenvalues")


def _in_floats(name: str) -> Any:
    """The property that evaluates the derivation's formula of this name."""

    def value(self: "Values") -> float | np.ndarray:
        formula = getattr(self.derivation, name)
        if not formula.is_Matrix:
            return value_of(formula, self.point)
        entries = np.array([value_of(entry, self.point) for entry in formula])
        return entries if name == "eigenvalues" else entries.reshape(formula.shape)

    return property(value, doc=f"`Derivation.{name}` in floats.")


@dataclass(frozen=True, repr=False)
class Values(Reported):
    """A derivation's results in floats, under the same names."""

    derivation: Formulas
    point: Mapping[sp.Symbol, float]

    I = _in_floats("I")
    J = _in_floats("J")
    sandwich = _in_floats("sandwich")
    empirical_sandwich = _in_floats("empirical_sandwich")
    eigenvalues = _in_floats("eigenvalues")
    penalty = _in_floats("penalty")
    kl = _in_floats("kl")

    @property
    def params(self) -> Series:
        """The pseudo-true parameters, by name."""
        return Series(
            {n: value_of(e, self.point) for n, e in self.derivation.params.items()}, dtype=float
        )

    def _report(self) -> Report:
        with needing("pandas", "Printing a table"):
            import pandas as pd
        d, notes = self.derivation, [f"KL {self.kl:.5g}"]
        table = pd.DataFrame({"pseudo-true": self.params})
        if d.regular and d.family.names:
            table = table.assign(**{name: np.diag(getattr(self, name)) for name in MATRICES[:3]})
            notes = [f"{notes[0]}, penalty {self.penalty:.5g}. The table gives the diagonals."]
        where = f" at {label(self.point)}" if self.point else ""
        return Report(f"{d.family.name} fitted to {d.truth}{where}", table, notes)


def evaluate(d: Formulas, given: Point) -> Values:
    """The formulas where they hold; elsewhere those derived afresh, with their verdicts."""
    d._pair.at(given)  # refuses a value outside its range
    if holds(d, given):
        return Values(d, _floats(d, given))
    return Values(type(d)(Pair(*d._pair.at(given))), {})


def holds(d: Formulas, given: Point, room: float = 1e-9) -> bool:
    """Whether the formulas are right at these values, with ``room`` to spare in the conditions."""
    point = _floats(d, given)
    try:
        values = Values(d, point)
        params = {n: value for n, value in values.params.items() if n not in d._solution.edge}
        if not np.isfinite(list(params.values())).all():
            return False
        if d._needs_curvature and (np.diag(values.I) < 0).any():
            return False
        formulas = (*d.I, *d.J, d.kl) if d.regular and not d._limit else (d.kl,)
        finite = (e for e in formulas if has_closed_form(e) and not is_infinite(e))
        if any(
            not np.isfinite(value_of(e, point)) for e in finite if e.free_symbols <= point.keys()
        ):
            return False  # as where a formula is 0/0
        right = d._solution.reason == RIGHT_MODEL
        known = params | {name: float(value) for name, value in given.items() if name not in params}
        if right and d.regular != d.family.may_be_regular(**known):
            return False
        for condition in d.conditions:
            if condition.free_symbols - point.keys():  # it must hold for every regressor
                continue
            larger, smaller = (value_of(side, point) for side in (condition.gts, condition.lts))
            if not (
                larger >= smaller
                if isinstance(condition, sp.Ge | sp.Le)
                else larger > smaller + room * abs(smaller)
            ):
                return False
    except KlicError as error:
        if error.cause == "missing_package":
            raise
        return False
    return True


def _floats(d: Formulas, given: Point) -> dict[sp.Symbol, float]:
    return {symbol: float(given[symbol.name]) for symbol in d.symbols}


def label(point: Mapping[Any, Any]) -> str:
    return ", ".join(f"{name}={float(value):g}" for name, value in point.items())
