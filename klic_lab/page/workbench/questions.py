"""The drill's three questions, with slips and hints that are worked out from the derivation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from klic_lab.checker.names import parts
from klic_lab.checker.notation import substituted
from klic_lab.checker.reading import read
from klic_lab.errors import KlicError
from klic_lab.exercises.formulas import Expression
from klic_lab.exercises.numbers import is_close
from klic_lab.exercises.questions import Status
from klic_lab.families.family import Family
from klic_lab.families.member import Member
from klic_lab.routes.derive.derivation import Derivation, derive
from klic_lab.routes.derive.moments import moments
from klic_lab.symbolic.printers import tex

from .pairs import PROBABILITIES
from .reading import THETA, X
from .wording import display

NOT_YET_EVALUATED = r"That is right at $\theta_g$. Now put in the value of $\theta_g$."
_DIGITS = 1e-3  # the relative error allowed in a number, as in the exercises


@dataclass(eq=False, repr=False, kw_only=True)
class Quantity(Expression):
    """A formula, or a number that may be rounded. θ in an answer is taken at ``theta_g``."""

    theta_g: sp.Expr | None = None

    def fault(self, target: sp.Expr, given: object) -> str | None:
        fault, value = super().fault(target, given), read(given, "answer", self.known)
        if fault and target.is_number and value.is_number:
            is_rounded = value.has(sp.Float) and value.is_real
            is_near = is_rounded and is_close(float(target), float(value), _DIGITS, 0)
            return None if is_near else "That is not the value."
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
        return ("wrong", NOT_YET_EVALUATED) if status == "right" else (status, message)


@dataclass(frozen=True)
class Exercise:
    """A derivation whose score is ``slope`` times a statistic T of x, plus a constant."""

    d: Derivation
    truth: Member
    slope: sp.Expr
    T: sp.Expr
    mean: sp.Expr
    variance: sp.Expr

    @staticmethod
    def on(model: Family, truth: Member) -> "Exercise":
        d = derive(model, truth)
        varying = sp.expand(d.score[0]).as_independent(X, as_Add=True)[1]
        slope, T = varying.factor().as_independent(X)
        of_T = moments(truth, T.xreplace({X: truth.x}))
        return Exercise(d, truth, slope, T, of_T.mean, of_T.variance)

    @property
    def T_in_tex(self) -> str:
        return tex(self.T.xreplace({X: sp.Symbol("X")}))

    @cached_property
    def questions(self) -> dict[str, Quantity]:
        """The questions ``theta``, ``I`` and ``J``."""
        d, slips, found = self.d, _slips(self), {}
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

    @property
    def hints(self) -> dict[str, list[str]]:
        """Those of each question, in Markdown."""

        def shown(formula: sp.Expr) -> str:
            return rf"$\displaystyle {tex(formula)}$"

        T = f"${self.T_in_tex}$"
        return {
            "theta": [
                r"Differentiate $\log f$ in θ, and set the mean of that under the truth to zero.",
                f"The score is {shown(self.d.score[0])}.",
                f"Under the truth, {T} has mean {shown(self.mean)}.",
            ],
            "I": [
                r"Differentiate the score, take minus its mean, and put in $\theta_g$.",
                f"The second derivative is {shown(self.d.hessian[0])}.",
            ],
            "J": [
                f"The score is a multiple of {T}, plus a constant that has no variance.",
                rf"The multiple is {shown(self.slope)}, taken at $\theta_g$.",
                f"Under the truth, {T} has variance {shown(self.variance)}.",
            ],
        }

    @property
    def working(self) -> list[str]:
        """The steps as one takes them with a pencil, from T's two moments, in Markdown."""
        d, T = self.d, self.T_in_tex
        mean_score, curvature = (
            tex(sp.together(sp.expand(formula).subs(self.T, self.mean)))
            for formula in (d.score[0], -d.hessian[0])
        )
        multiple = rf"\left({tex(self.slope)}\right)^2" * (self.slope**2 != 1)
        steps = {
            "Take the logarithm of the model's density:": [
                rf"\log f = {tex(d.family.log_density)}"
            ],
            "Differentiate in θ, once for the score and again for the Hessian:": [
                f"s = {tex(d.score[0])}",
                f"s' = {tex(d.hessian[0])}",
            ],
            f"Both are linear in ${T}$, which under the truth has": [
                rf"\mathrm{{E}}_g\, {T} = {tex(self.mean)}",
                rf"\operatorname{{Var}}_g {T} = {tex(self.variance)}",
            ],
            "Set the mean score to zero:": [
                f"{mean_score} = 0",
                rf"\theta_g = {tex(d.params['theta'])}",
            ],
            r"Average minus the Hessian, and put in $\theta_g$:": [
                rf"-\mathrm{{E}}_g\, s' = {curvature}",
                f"I = {tex(d.I[0])}",
            ],
            r"Take the score's variance, and put in $\theta_g$:": [
                rf"\operatorname{{Var}}_g s = {multiple} \operatorname{{Var}}_g {T}",
                f"J = {tex(d.J[0])}",
            ],
        }
        return ["\n\n".join([words, *map(display, lines)]) for words, lines in steps.items()]


def _slips(exercise: Exercise) -> dict[str, dict[str, sp.Expr]]:
    """The wrong answers to each question, the likeliest first."""
    d, T = exercise.d, f"${exercise.T_in_tex}$"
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
    theta[f"That is the truth's mean, but the score calls for the mean of {T}."] = (
        exercise.truth.mean()
    )
    for name, own in exercise.truth.values.items():
        theta[f"That is the truth's own {name}. Find the θ at which the mean score is zero."] = own
        put_in = rf"That has the truth's {name} for θ. Put in $\theta_g$."
        curvature[put_in] = fisher.subs(THETA, own)
        noise[put_in] = exercise.slope.subs(THETA, own) ** 2 * exercise.variance
    if exercise.T == X**2:
        theta["That is the truth's variance. The score calls for its second moment."] = (
            exercise.truth.variance()
        )
        theta[r"That is the square root of $\theta_g$. Does the density hold θ or θ²?"] = sp.sqrt(
            best
        )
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
