"""A derivation in words: its summary, and the steps that lead to it."""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from klic_lab.symbolic.layout import length, name_in_tex
from klic_lab.symbolic.symbols import Own
from klic_lab.symbolic.tidy import is_infinite, tidy, tidy_around
from klic_lab.symbolic.typeset import Line, Step, Steps

from .formulas import Formulas
from .solution import RIGHT_MODEL

_LONGEST = 400


class _Primed(Own):
    """A model's parameter whose name the truth has taken, such as ``mu'``."""

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return f"{{{name_in_tex(self.name[:-1])}'}}" + ("" if exp is None else f"^{{{exp}}}")


def summary_of(d: Formulas) -> Steps:
    lines = _parameters(d)
    if d.regular and d.family.names:
        lines += (
            Line("I", d.I),
            Line("J", d.J),
            *_if_short(Line("V", d.sandwich), Line("penalty", d.penalty)),
        )
    censored = "" if d._pair.censor is None else f", censored at {d._pair.censor}"
    title = Step(f"{d.family.name} fitted to {d.truth}{censored}", (*lines, Line("KL", d.kl)))
    return Steps([title, *_roots(d), *_conditions(d)])


def steps_of(d: Formulas) -> Steps:
    family = d.family
    steps = [Step(f"The model {family.name} has log-density", (Line("log f", family.log_density),))]
    pair = d._pair
    if pair.censor is not None:
        text = (
            f"Of an observation beyond {pair.censor} we learn only that, so its log-likelihood is"
        )
        steps.append(Step(text, (Line("log f", pair.in_model_symbols(pair.log_f)),)))
    if not family.names:
        line = Line(
            "log g - log f", pair.in_model_symbols(tidy_around(pair.log_g - pair.log_f, pair.x))
        )
        steps += [Step("Take it from the truth's:", (line,)), *_truth(d)]
        return Steps(
            [*steps, Step("Its mean is the divergence:", (Line("KL", d.kl),)), *_conditions(d)]
        )
    if d._limit:
        edge = ", ".join(f"{name} = {end}" for name, end in d._solution.edge.items())
        note = f"The fit improves all the way to {edge}, so take the family there."
        return Steps([*steps, Step(note), *steps_of(d._limit)])
    if d.regular:
        derivatives = Line("s", d.score), Line("H", d.hessian)
        steps.append(
            Step("Differentiate once for the score, and again for the Hessian:", derivatives)
        )
    steps += [*_truth(d), *_solving(d), *_roots(d)]
    if d.regular:
        steps += _information(d)
    else:
        steps.append(Step(f"{family.why_irregular}, so I and J do not apply."))
    steps.append(
        Step("The divergence left is the mean of log g − log f there:", (Line("KL", d.kl),))
    )
    return Steps([*steps, *_conditions(d)])


def _truth(d: Formulas) -> Iterator[Step]:
    pair = d._pair
    forms = pair.response.single.forms if pair.response.single else []
    if not forms or pair.response.discrete or len(pair.parts) > 1:
        yield Step(f"Means are taken under the truth, {d.truth}.")
        return
    (law, values), name = forms[0], d.family.x.name[0].upper()
    lines = tuple(Line(name, d._shown(value)) for value in values)
    either = ", each sign with probability one half" if len(values) == 2 else ""
    variable = f"{law.variable} is {law.describe(d._shown)}"
    yield Step(f"The truth is {d.truth}. Write it as follows, where {variable}{either}:", lines)


def _solving(d: Formulas) -> Iterator[Step]:
    pair, reason = d._pair, d._solution.reason
    if reason != RIGHT_MODEL and d.regular and pair.theta:
        means = [tidy(pair.mean(entry)) for entry in pair.score]
        # A prime keeps the model's parameters apart from the truth's, which may share their names.
        taken = {symbol.name for symbol in d.symbols}
        marks = {
            unknown: _Primed(f"{symbol.name}'") if symbol.name in taken else symbol
            for unknown, symbol in zip(pair.theta, d.family.symbols, strict=True)
        }
        primed = " (a prime marks the model's parameter)" if taken & set(d.family.names) else ""
        line = Line("E[s]", pair.names.write(sp.ImmutableMatrix(means), marks))
        yield Step(f"Average the score under the truth{primed}:", (line,))
    zero = "" if reason == RIGHT_MODEL or not d.regular else "Set the mean score to zero. "
    lines = _parameters(d)
    yield Step(f"{reason} {zero}{'This gives' if lines else ''}".strip(), lines)


def _information(d: Formulas) -> Iterator[Step]:
    yield Step("At that value, average minus the Hessian:", (Line("I", d.I),))
    if d._pair.fixed:
        text = "The design is fixed, so average the score's variance given the regressors:"
    else:
        text = "The score has mean zero there, so its variance is its mean square:"
    yield Step(text, (Line("J", d.J),))
    if any(map(is_infinite, d.J)):
        yield Step("J is infinite, so the estimate has no normal limit at the usual rate.")
        return
    text = "The sandwich V = I⁻¹JI⁻¹ is n times the estimate's limiting variance."
    yield Step(text, _if_short(Line("V", d.sandwich)))
    if d._pair.fixed:
        text = "A fit's own sandwich counts lack of fit as noise."
        yield Step(text, _if_short(Line("V_empirical", d.empirical_sandwich)))
    lines = _if_short(Line("eigenvalues", d.eigenvalues), Line("penalty", d.penalty))
    yield Step("The penalty is the sum of the eigenvalues of I⁻¹J.", lines)


def _if_short(*lines: Line) -> tuple[Line, ...]:
    """The lines that are short enough to read."""
    return tuple(line for line in lines if length(line.formula) <= _LONGEST)


def _parameters(d: Formulas) -> tuple[Line, ...]:
    lines = (Line(f"{name}_g", value) for name, value in d.params.items())
    return tuple(line for line in lines if getattr(line.formula, "name", None) != line.name)


def _roots(d: Formulas) -> Iterator[Step]:
    if d.equations:
        names = [name for name, value in d.params.items() if str(value) == f"{name}_g"]
        text = f"With no closed form, the pseudo-true {' and '.join(names)} must solve"
        yield Step(text, tuple(Line("", equation) for equation in d.equations))


def _conditions(d: Formulas) -> Iterator[Step]:
    if d.conditions:
        yield Step("This holds provided that", tuple(Line("", c) for c in d.conditions))
