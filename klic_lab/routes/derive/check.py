"""A derivation's formulas, compared with the numerical route."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from klic_lab.errors import KlicError, needing
from klic_lab.progress import shows_progress
from klic_lab.report import Report, Reported
from klic_lab.symbolic.signs import Ranged, value_within

from .formulas import Formulas
from .values import MATRICES, Point, Values, evaluate, holds, label

if TYPE_CHECKING:
    import pandas as pd

TOLERANCE = 1e-6
_POINTS = 3
_BEYOND_REACH = ("invalid_input", "non_finite", "no_convergence")


@dataclass(frozen=True, repr=False)
class Check(Reported):
    """The largest relative gap between formula and numbers, for each quantity at each point."""

    table: "pd.DataFrame"
    route: str = "numerical integration"

    @property
    def passed(self) -> bool:
        return bool((self.table <= TOLERANCE).all(axis=None))

    def __bool__(self) -> bool:
        return self.passed

    def _report(self) -> Report:
        wrong = self.table.columns[~(self.table <= TOLERANCE).all()]
        title = (
            f"The formulas agree with {self.route}"
            if self.passed
            else f"The formulas DISAGREE with {self.route}: {', '.join(wrong)}"
        )
        note = f"Each entry is the largest relative gap; up to {TOLERANCE:g} passes."
        return Report(title, self.table.map(lambda gap: f"{gap:.0e}" if gap else "0"), [note])


def check(d: Formulas, points: list[Point]) -> Check:
    """The gaps between the formulas and quadrature, at the points or at some that suit."""

    def gaps(point: Point) -> dict[str, float]:
        numbers = numerical_route().projection(*d._pair.at(point))
        return _gaps(evaluate(d, point), numbers)

    return compared(gaps, points, _suitable_points(d))


def numerical_route() -> ModuleType:
    with needing("SciPy and pandas", "Checking formulas against numbers"):
        from . import numerical
    return numerical


@shows_progress("Checking")
def compared(
    gaps: Callable[[Point], dict[str, float]],
    points: Sequence[Point],
    trials: Iterable[Point],
    route: str = Check.route,
) -> Check:
    """The ``gaps`` at the points or, if there are none, at the first trials that are in reach."""
    pd = numerical_route().pd
    rows, failures = {label(point) or "as given": gaps(point) for point in points}, []
    for point in () if points else islice(trials, 3 * _POINTS):
        try:
            rows[label(point) or "as given"] = gaps(point)
        except KlicError as error:
            # A point may be too extreme to integrate; any other verdict contradicts the formulas.
            if error.cause not in _BEYOND_REACH:
                raise
            failures.append(error)
        if len(rows) == _POINTS:
            break
    if not rows:
        raise failures[0] if failures else KlicError("invalid_input", "Give check a point to try.")
    return Check(pd.DataFrame(rows).T.fillna(0.0), route)


def _quantities(d: Formulas) -> tuple[str, ...]:
    regular = d.regular and d.family.names
    return ("params", *MATRICES, "penalty", "kl") if regular else ("params", "kl")


def _gaps(exact: Values, numerical: Any) -> dict[str, float]:
    gaps, names = {}, _quantities(exact.derivation)
    for name in names:
        ours, theirs = (np.asarray(getattr(side, name), float) for side in (exact, numerical))
        with np.errstate(all="ignore"):
            if ours.ndim == 2:
                size = np.sqrt(np.abs(np.outer(np.diag(theirs), np.diag(theirs))))
                # A score that is zero throughout leaves J with nothing but rounding error.
                unit = np.abs(np.diag(numerical.I)) ** (-0.5 if name == "sandwich" else 0.5)
                size = np.fmax(size, 1e-20 * np.outer(unit, unit))
            elif name == "params" and "I" in names:
                size = np.abs(theirs) + np.nan_to_num(np.diag(numerical.I) ** -0.5)
            else:
                size = np.maximum(np.abs(theirs), 1e-3)
            gap = np.abs(ours - theirs) / size
        # Where J is infinite only the verdict is compared: what depends on it is undefined.
        undefined = name in MATRICES[1:] and np.isinf([exact.penalty, numerical.penalty]).all()
        same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        gap = np.where(same | (undefined & np.isnan(gap)), 0, gap)
        gaps[name] = float(np.nan_to_num(gap, nan=np.inf, posinf=np.inf).max(initial=0))
    return gaps


def _suitable_points(d: Formulas) -> Iterator[Point]:
    """Points well within the conditions; any, if there are none such."""
    symbols = [d._pair.names.inner[symbol.name] for symbol in d.symbols]
    # Coefficients of a regression are often exponentiated, so they start small.
    trials = partial(trial_points, symbols, d._pair.at, 1 if d._pair.design else 3)
    within = (point for point in trials() if holds(d, point, 0.2))
    first = next(within, None)
    yield from trials() if first is None else chain([first], within)


def trial_points(
    symbols: Sequence[Ranged], allowed: Callable[[Point], Any], least_reach: float = 3
) -> Iterator[Point]:
    """Values from a range that widens, at which ``allowed`` raises no error."""
    rng, seen = np.random.default_rng(0), []
    for attempt in range(40):
        reach = least_reach + attempt % 20 * (attempt > 2)
        values = {s: value_within(s.low, s.high, rng.uniform(0.2, 0.85), reach) for s in symbols}
        # A symbol that was not declared whole may still be a number of trials.
        unbounded = [s for s in symbols if s.low >= 0 and s.high == sp.oo]
        for counts in ([s for s in symbols if s.is_integer], unbounded):
            point = {
                s.name: sp.S(round(2 * value) + 1 if s in counts else float(f"{value:.2g}"))
                for s, value in values.items()
            }
            try:
                allowed(point)
            except KlicError as error:
                if error.cause == "non_integer":
                    continue
            else:
                if point not in seen:
                    seen.append(point)
                    yield point
            break
