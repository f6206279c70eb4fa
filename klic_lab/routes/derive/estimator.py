"""`mle` and its result."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.arguments import real_array
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.families.family import Family
from klic_lab.families.joint import JointFamily
from klic_lab.limits import deriving
from klic_lab.symbolic.compiling import to_numpy
from klic_lab.symbolic.inequalities import sides
from klic_lab.symbolic.signs import ranged
from klic_lab.symbolic.symbols import by_name
from klic_lab.symbolic.tidy import tidy
from klic_lab.symbolic.typeset import Line, Step, Steps, Summarised

from .check import Check, compared, numerical_route, trial_points
from .formulas import Series
from .likelihood import SampleLikelihood, is_whole
from .sample import Maximum, Median, Minimum
from .values import Point

_ROWS = 201  # odd, so that a median is unique
_IN_NUMPY: dict[type, Any] = {sp.Sum: np.sum, Minimum: np.min, Maximum: np.max, Median: np.median}


@deriving()
def mle(family: Family, regressors: Iterable[Any] | None = None) -> "Estimator":
    """The maximum likelihood estimator of ``family``, from a sample x[i] for i = 1, …, n.

    Args:
        family: The model: built in, your own, or made by `joint`.
        regressors: Which of its leftover symbols vary from row to row; the rest are known
            constants. By default, those that `Family.reparametrize` mixed with a parameter.

    Returns:
        An `Estimator`, with ``params`` in SymPy, and ``equations`` for any that have no formula.

    Raises:
        KlicError: With cause ``not_unique`` if many values share the highest likelihood, and
            ``no_closed_form`` if neither a formula nor the score equations give the maximum.

    Examples:
        >>> import klic_lab as kl
        >>> kl.mle(kl.Exponential).params["scale"]
        Sum(x[i], (i, 1, n))/n
        >>> kl.mle(kl.Uniform).params["upper"]
        maximum(x[i])
    """
    if not isinstance(family, Family) or not family.names:
        raise KlicError(
            "invalid_input",
            f"mle takes a family with parameters to estimate, such as Exponential, not {family!r}.",
        )
    leftover = {symbol.name: symbol for symbol in family.regressors}
    if regressors is None:
        return Estimator(SampleLikelihood(family, _mixed_with_parameters(family)))
    if isinstance(regressors, str) or not isinstance(regressors, Iterable):
        regressors = [regressors]
    names = [str(symbol) for symbol in regressors]
    for name in set(names) - leftover.keys():
        raise unknown_name("regressor", name, leftover)
    return Estimator(SampleLikelihood(family, [leftover[name] for name in names]))


def _mixed_with_parameters(family: Family) -> list[sp.Symbol]:
    """The t of mean = βt, but not the σ of sd = σ."""
    laws = family.laws.values() if isinstance(family, JointFamily) else ()
    values = [
        *family.root_values.values(),
        *(v for law in laws for _, g in law.densities.parts for v in g.given),
    ]
    mixed, alone = sp.sift(values, lambda value: value.has(*family.symbols), binary=True)
    return [s for s in family.regressors if sp.Tuple(*mixed).has(s) and not sp.Tuple(*alone).has(s)]


class Estimator(Summarised):
    """What `mle` returns.

    Attributes:
        family: The model.
        n: The symbol for the size of the sample.
        params: Each estimate. A name such as ``shape_hat`` is a root of the ``equations``.
        equations: The score equations that have no closed form. They hold at a maximum inside
            the parameters' ranges, and may have other roots.
        conditions: What the sample must meet for the formulas to lie within those ranges.
    """

    def __init__(self, likelihood: SampleLikelihood) -> None:
        self._likelihood, self.family, self.n = likelihood, likelihood.family, likelihood.sample.n
        write, pairs = likelihood.write, zip(self.family.names, likelihood.theta, strict=True)
        self.params = Series(
            {name: write(likelihood.solved.get(u, u)) for name, u in pairs}, dtype=object
        )
        self.equations = tuple(sp.Eq(write(e), 0, evaluate=False) for e in likelihood.equations)
        self.conditions = tuple(
            sp.Gt(*map(write, pair), evaluate=False) for pair in sides(likelihood.margins)
        )

    @cached_property
    @deriving()
    def steps(self) -> Steps:
        """The derivation, line by line."""
        likelihood, family = self._likelihood, self.family

        def total(name: str, term: sp.Expr) -> Line:
            mean = likelihood.sample.average(term, separate=False)
            mean = tidy(mean) if not mean.atoms(sp.Function) else mean
            whole = likelihood.write(mean, hats=False)
            return Line(name, sp.Add(*(self.n * part for part in sp.Add.make_args(whole))))

        steps = [
            Step(f"The model {family.name} has log-density", (Line("log f", family.log_density),)),
            Step(f"Add it over the sample{self._known}:", (total("l", likelihood.log_f),)),
            *(Step(reason, self._lines(some)) for reason, some in likelihood.reasons.items()),
        ]
        if rest := [
            u
            for u in likelihood.theta
            if not any(u in some for some in likelihood.reasons.values())
        ]:
            slopes = tuple(total(f"dl/d{u.name}", likelihood.scores[u]) for u in rest)
            steps.append(Step("Differentiate:", slopes))
        if lines := self._lines(rest):
            steps.append(Step(f"Set {'each' if rest[1:] else 'that'} to zero, and solve:", lines))
        if likelihood.clipped:
            steps.append(Step("If the peak is beyond a parameter's range, the nearer end is best."))
        return self._with_bars([*steps, *self._provisos()])

    def evaluate(self, data: Any) -> Series:
        """The estimates in floats, from an array of observations.

        With several variables, regressors or constants, ``data`` gives each by name.
        """
        if self.equations:
            raise KlicError("no_closed_form", "Only equations define this estimate: use fit.")
        at = self._columns(data)
        if broken := self._broken(at):
            raise KlicError("no_closed_form", f"The formulas hold only where {broken[0]}: use fit.")
        return Series({name: self._value(e, at) for name, e in self.params.items()}, dtype=float)

    def check(self) -> Check:
        """Compare the formulas with a numerical maximum, on three samples drawn from the model.

        Returns:
            A table of the gaps, which is truthy if every estimate and equation agrees.
        """
        likelihood, route = self._likelihood, numerical_route()
        constants = [
            ranged(s.name, 0, integer=True)
            if is_whole(s, self.family)
            else likelihood.names.inner[s.name]
            for s in likelihood.constants
        ]
        columns = [s for s in self.family.regressors if s not in likelihood.constants]

        def model(point: Point) -> tuple[Family, Any]:
            family = self.family.fix(**{name: point[name] for name in self.family.traits.known})
            family = family.with_constants({s: point[s.name] for s in likelihood.constants})
            return family, family(**{name: point[name] for name in family.names})

        def gaps(point: Point) -> dict[str, float]:
            data, found = route.fitted_sample(*model(point), columns, _ROWS)
            at = data | {s.name: float(point[s.name]) for s in constants}
            at |= {f"{name}_hat": value for name, value in found.items()}
            if self._broken(at):
                raise KlicError("no_convergence", "The samples tried all break the conditions.")
            table = {
                name: abs(self._value(e, at) - found[name]) / (abs(found[name]) + 0.1)
                for name, e in self.params.items()
                if str(e) != f"{name}_hat"
            }
            for number, equation in enumerate(self.equations, 1):
                # In units of the parameters: what is left, beside what a small move would leave.
                moves = ({f"{name}_hat": v + 1e-3 * (abs(v) + 0.1)} for name, v in found.items())
                here, *near = (self._value(equation.lhs, at | move) for move in ({}, *moves))
                table[f"equation {number}"] = 1e-3 * abs(here) / max(abs(e - here) for e in near)
            return {name: np.nan_to_num(gap, nan=np.inf) for name, gap in table.items()}

        trials = trial_points([*likelihood.theta, *constants], model)
        return compared(gaps, [], trials, "numerical maximisation")

    def _broken(self, at: Mapping[str, Any]) -> list[sp.Rel]:
        return [c for c in self.conditions if not self._value(c.lhs - c.rhs, at) > 0]

    def _columns(self, data: Any) -> dict[str, np.ndarray]:
        likelihood = self._likelihood
        rows, constants = (
            [s.name for s in some] for some in (likelihood.sample.columns, likelihood.constants)
        )
        given = (
            by_name(data)
            if isinstance(data, Mapping) or hasattr(data, "columns")
            else {likelihood.x.name: data}
        )
        if missing := [name for name in (*rows, *constants) if name not in given]:
            raise KlicError(
                "invalid_input", f"Give the data as a dict with {listing(missing)} in it."
            )
        at = {name: real_array(given[name], name) for name in (*rows, *constants)}
        shapes = {at[name].shape for name in rows}
        if (
            len(shapes) > 1
            or len(shape := shapes.pop()) != 1
            or not shape[0]
            or any(at[name].ndim for name in constants)
        ):
            raise KlicError(
                "invalid_input",
                f"{listing(rows)} must hold one number for each row, and a constant only one.",
            )
        for column, (low, high) in likelihood.sample.columns.items():
            values = at[column.name]
            if not (np.isfinite(values) & (values >= float(low)) & (values <= float(high))).all():
                raise KlicError("support", f"{column.name} must be finite, from {low} to {high}.")
        return at

    def _value(self, e: sp.Expr, at: Mapping[str, Any]) -> Any:
        """The formula as it is shown, in floats; an array, within a sum."""
        numbers, walk = {}, sp.preorder_traversal(e)
        for part in walk:
            if type(part) in _IN_NUMPY:
                numbers[part] = _IN_NUMPY[type(part)](self._value(part.function, at))
            elif isinstance(part, sp.KroneckerDelta):
                numbers[part] = 1.0 * np.equal(*(self._value(side, at) for side in part.args))
            elif isinstance(part, sp.Indexed | sp.Symbol):
                name = str(getattr(part, "base", part))
                numbers[part] = (
                    float(len(at[self._likelihood.x.name])) if part == self.n else at[name]
                )
            if part in numbers:
                walk.skip()
        marks = {part: sp.Dummy(real=True) for part in numbers}
        with np.errstate(all="ignore"):
            compiled = to_numpy(list(marks.values()), e.xreplace(marks))
            return np.asarray(compiled(*map(np.asarray, numbers.values())), float)[()]

    @property
    def _known(self) -> str:
        constants = self._likelihood.constants
        return f", with {listing(constants)} known and the same in every row" if constants else ""

    def _lines(self, unknowns: Iterable[sp.Symbol]) -> tuple[Line, ...]:
        solved = [u.name for u in unknowns if u in self._likelihood.solved]
        return tuple(Line(f"{name}_hat", self.params[name]) for name in solved)

    def _provisos(self) -> Iterator[Step]:
        if self.equations:
            left = [u.name for u in self._likelihood.theta if u not in self._likelihood.solved]
            text = f"With no closed form, an interior estimate of {listing(left)} must solve"
            yield Step(text, tuple(Line("", equation) for equation in self.equations))
        if self.conditions:
            yield Step("This holds provided that", tuple(Line("", c) for c in self.conditions))

    def _summary(self) -> Steps:
        title = f"The maximum likelihood estimator for {self.family.name}{self._known}"
        lines = self._lines(self._likelihood.theta)
        return self._with_bars([Step(title, lines), *self._provisos()])

    def _with_bars(self, steps: list[Step]) -> Steps:
        """With n x̄ for each plain sum of x."""

        def barred(e: sp.Basic) -> sp.Basic:
            sums = [total for total in e.atoms(sp.Sum) if total.function.is_Indexed]
            return e.xreplace({s: self.n * sp.Symbol(f"{s.function.base}bar") for s in sums})

        shown = (
            Step(text, tuple(Line(name, barred(e)) for name, e in lines)) for text, lines in steps
        )
        return Steps(shown, abbreviate=False)
