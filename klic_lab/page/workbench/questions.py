"""The drill's three questions, with slips that are worked out from the derivation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import sympy as sp

from klic_lab.checker.names import parts
from klic_lab.checker.notation import substituted
from klic_lab.checker.reading import read
from klic_lab.checker.structure import is_tame
from klic_lab.errors import KlicError
from klic_lab.exercises.formulas import Expression
from klic_lab.exercises.questions import Number, Status

from .exercise import Exercise
from .pairs import PROBABILITIES
from .reading import THETA, X

_NOT_YET_EVALUATED = r"That is right at $\theta_g$. Now put in the value of $\theta_g$."
_TWO_DIGITS = 0.05  # the most by which rounding to them changes a number, as a share of it


@dataclass(eq=False, repr=False, kw_only=True)
class Quantity(Expression):
    """A formula, or a number that may be rounded. θ in an answer is taken at ``theta_g``."""

    theta_g: sp.Expr | None = None

    def fault(self, target: sp.Expr, given: object) -> str | None:
        fault, value = super().fault(target, given), read(given, "answer", self.known)
        if fault and target.is_number and value.is_number:
            fault = "That is not the value."
            if value.is_Float:
                fault = Number(float(target)).fault(float(target), float(value))
        if fault and value.has(sp.Float) and is_tame(value):
            ratio = sp.cancel(value.doit() / target) if target != 0 else sp.nan
            if ratio.is_number and ratio.is_real and abs(ratio - 1) < _TWO_DIGITS:
                return "That is close. Give it exactly, or a plain number with more digits."
        return fault

    def compare(self, given: object) -> tuple[Status, str]:
        try:
            answer = read(given, "answer", self.known)
        except KlicError:
            return super().compare(given)
        thetas = [s for s in answer.atoms(sp.Symbol) if parts(s.name).base == "theta"]
        if self.theta_g is None or not thetas:
            return super().compare(given)
        status, message = super().compare(substituted(answer, dict.fromkeys(thetas, self.theta_g)))
        return ("wrong", _NOT_YET_EVALUATED) if status == "right" else (status, message)


def questions_on(exercise: Exercise) -> dict[str, Quantity]:
    """The questions ``theta``, ``I`` and ``J``."""
    d, slips, found = exercise.d, _slips(exercise), {}
    for name, answer in {"theta": d.params["theta"], "I": d.I[0], "J": d.J[0]}.items():
        question = Quantity(
            answer,
            theta_g=None if name == "theta" else d.params["theta"],
            domain={s: (0, 1 if s.name in PROBABILITIES else sp.oo) for s in d.symbols},
            closed_form=True,
            symbols=[*d.symbols, THETA, X],
        )
        found[name] = _with_distinct(question, slips[name])
    return found


def _slips(exercise: Exercise) -> dict[str, dict[str, sp.Expr]]:
    """The wrong answers to each question, the likeliest first."""
    d, truth, T = exercise.d, exercise.truth, f"${exercise.T_in_tex}$"
    best, I, J = d.params["theta"], d.I[0], d.J[0]
    slope, fisher = exercise.slope.subs(THETA, best), d.family.fisher_information()[0]
    theta = {f"That is the mean of {T}. Go on to solve the score equation for θ.": exercise.mean}
    curvature = {
        "That is $J$. $I$ comes from the second derivative, and $J$ from the score.": J,
        "That is the mean of the second derivative. $I$ is minus that.": -I,
    }
    noise = {
        "That is $I$, which is also the score's variance under the model. Take the variance "
        "under the truth.": I,
        f"That has the second moment of {T} in place of its variance.": (
            slope**2 * (exercise.variance + exercise.mean**2)
        ),
        f"That is the variance of {T}. The score is {T} times a constant.": exercise.variance,
        "A constant comes out of a variance squared.": abs(slope) * exercise.variance,
    }
    theta[f"That is the truth's mean, but the score calls for the mean of {T}."] = truth.mean()
    for name, own in truth.values.items():
        theta[f"That is the truth's own {name}. Find the θ at which the mean score is zero."] = own
        put_in = rf"That has the truth's {name} for θ. Put in $\theta_g$."
        curvature[put_in] = fisher.subs(THETA, own)
        noise[put_in] = exercise.slope.subs(THETA, own) ** 2 * exercise.variance
    if exercise.T == X**2:
        theta["That is the truth's variance. The score calls for its second moment."] = (
            truth.variance()
        )
        theta[r"That is $\sqrt{\theta_g}$. Does the density hold θ or θ²?"] = sp.sqrt(best)

    theta[r"That is $1/\theta_g$. Check how you solved for θ."] = 1 / best
    curvature["That is $1/I$, which the model takes for the estimate's variance."] = 1 / I
    noise["That is the sandwich, $J/I^2$, and not $J$ itself."] = d.sandwich[0]
    noise["That is the mean of the score. $J$ is its variance."] = sp.S.Zero
    return {"theta": theta, "I": curvature, "J": noise}


def _with_distinct(question: Quantity, slips: Mapping[str, sp.Expr]) -> Quantity:
    """The question with those slips that its judge can tell from the answer and each other."""
    kept: dict[str, sp.Expr] = {}
    for message, slip in slips.items():
        is_real = not slip.has(sp.nan, sp.zoo, sp.oo, sp.I)
        if is_real and all(
            question.fault(other, slip) for other in (question.answer, *kept.values())
        ):
            kept[message] = slip
    return replace(question, slips=kept)
