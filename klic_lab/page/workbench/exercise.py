"""A pair of the drill, worked as with a pencil: its hints and its steps."""

from dataclasses import dataclass

import sympy as sp

from klic_lab.families.family import Family
from klic_lab.families.member import Member
from klic_lab.routes.derive.derivation import Derivation, derive
from klic_lab.routes.derive.moments import moments
from klic_lab.symbolic.printers import tex

from .reading import X
from .wording import display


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
            tex(sp.factor(sp.expand(formula).subs(self.T, self.mean)))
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
