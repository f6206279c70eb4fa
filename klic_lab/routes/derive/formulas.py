"""The formulas of a derivation, each worked out when it is first asked for."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import sympy as sp
from sympy import ImmutableMatrix as Matrix

from klic_lab.errors import KlicError
from klic_lab.expectation.exact.unevaluated import has_closed_form
from klic_lab.limits import deriving
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.inequalities import sides
from klic_lab.symbolic.signs import sign_of
from klic_lab.symbolic.tidy import is_infinite, tidy

from .information import Information
from .pair import Pair
from .solution import RIGHT_MODEL, solve

try:
    from pandas import Series
except ImportError:  # as in a browser

    class Series(dict):  # type: ignore[no-redef]
        """Values by name, which a loop runs over as it does over those of a pandas Series."""

        def __init__(self, values: Mapping[str, Any], dtype: type) -> None:
            super().__init__(values)

        def __iter__(self) -> Iterator[Any]:
            return iter(self.values())


class Formulas:
    """A `Derivation` without the means to show, check or evaluate it."""

    def __init__(self, pair: Pair) -> None:
        self.family, self.truth, self.symbols = pair.family, pair.truth, pair.symbols
        self._pair, self._solution = pair, solve(pair)
        edge = self._solution.edge
        self.status = "boundary" if edge else "converged"
        self._limit = Formulas(pair.fixing(edge)) if edge else None
        self.regular: bool = (self._limit or self._solution).regular
        if self._needs_curvature and any(sign_of(e) == -1 for e in self._information.I.diagonal()):
            raise KlicError(
                "no_closed_form",
                f"Under {self.truth}, the only root of the score equations of {self.family.name} "
                "is no maximum. Use project for numbers.",
            )

    @property
    def _needs_curvature(self) -> bool:
        """Whether nothing but I shows that the root of the score equations is a maximum."""
        solution, built_in = self._solution, self.family.root.traits.built_in
        is_shown = built_in or solution.reason or solution.roots or solution.edge
        return self.regular and bool(self.family.names) and not is_shown

    @cached_property
    @deriving()
    def params(self) -> Series:
        """The pseudo-true parameter. A name such as ``shape_g`` is a root of `equations`."""
        if self._limit:
            values = dict(self._limit.params.items()) | self._solution.edge
        else:
            values = {s.name: self._shown(v) for s, v in self._solution.values.items()}
        return Series({name: values[name] for name in self.family.names}, dtype=object)

    @cached_property
    @deriving()
    def equations(self) -> tuple[sp.Eq, ...]:
        """The equations that define the parameters which have no closed form."""
        if self._limit:
            return self._limit.equations
        return tuple(sp.Eq(self._shown(e), 0, evaluate=False) for e in self._solution.equations)

    @property
    def score(self) -> Matrix:
        """The gradient of the model's log-density, in the model's symbols."""
        pair = self._pair
        if pair.censor is None:
            return self.family.score()
        return pair.in_model_symbols(Matrix([tidy(entry) for entry in pair.score]))

    @property
    def hessian(self) -> Matrix:
        """The second derivatives of the model's log-density, in the model's symbols."""
        pair = self._pair
        if pair.censor is None:
            return self.family.hessian()
        rows = [
            [tidy(derivative(entry, unknown)) for unknown in pair.theta] for entry in pair.score
        ]
        return pair.in_model_symbols(Matrix(rows))

    @cached_property
    def I(self) -> Matrix:
        """Minus the mean Hessian at the pseudo-true value."""
        return self._matrix("I")

    @cached_property
    def J(self) -> Matrix:
        """The variance of the score; in a fixed design, its mean variance given the regressors."""
        return self._matrix("J")

    @cached_property
    def sandwich(self) -> Matrix:
        """I⁻¹JI⁻¹, the limiting variance of √n times the estimate."""
        return self._matrix("sandwich")

    @cached_property
    def empirical_sandwich(self) -> Matrix:
        """What a fit's sandwich tends to. In a fixed design it counts lack of fit as noise."""
        return self._matrix("empirical_sandwich")

    @cached_property
    @deriving()
    def eigenvalues(self) -> Matrix:
        """The eigenvalues of I⁻¹J, largest first, as a column."""
        if self._limit:
            return Matrix([*self._limit.eigenvalues, *[0] * len(self._solution.edge)])
        return Matrix([self._shown(value) for value in self._information.eigenvalues])

    @cached_property
    @deriving()
    def penalty(self) -> sp.Expr:
        """The trace of I⁻¹J."""
        return self._limit.penalty if self._limit else self._shown(self._information.penalty)

    @cached_property
    @deriving()
    def kl(self) -> sp.Expr:
        """The divergence from the truth to the closest member of the family."""
        if self._limit:
            return self._limit.kl
        if self._solution.reason == RIGHT_MODEL:
            return sp.S.Zero
        pair = self._pair
        if any(part.model.discrete != part.truth.discrete for part in pair.parts):
            return sp.oo
        log_ratio = pair.log_g - self._at_solution(pair.log_f)
        return self._shown(tidy(pair.mean(log_ratio)))

    @cached_property
    @deriving()
    def conditions(self) -> tuple[sp.Rel, ...]:
        """What the formulas need beyond the ranges of the truth's parameters: finite moments,
        a model that covers the truth, and a solution within the model's ranges."""
        if self._limit:
            return self._limit.conditions
        _ = self.kl, *((self.I, self.J) if self.regular else ())
        margins = [self._at_solution(margin) for margin in self._pair.margins]
        covering = sides(self._solution.margins)
        found = [
            relation(self._shown(larger), self._shown(smaller), evaluate=False)
            for relation, pairs in ((sp.Ge, covering), (sp.Gt, sides(margins, self._pair.assumed)))
            for larger, smaller in pairs
        ]
        return tuple(c.reversed if c.lhs.is_number else c for c in found if c.free_symbols)

    @property
    def closed_form(self) -> bool:
        """Whether `params`, `I` and `J` are all finite and free of roots, integrals and sums."""
        if self.equations or self._limit or not self.regular:
            return False
        formulas = sp.Tuple(*self.params, *self.I, *self.J)
        return has_closed_form(formulas) and not is_infinite(formulas)

    def _at_solution(self, formula: sp.Expr) -> sp.Expr:
        return formula.xreplace(self._solution.values)

    def _shown(self, formula: Any) -> Any:
        return self._pair.names.write(formula, self._solution.roots)

    @cached_property
    def _information(self) -> Information:
        if not self.regular:
            raise KlicError(
                "irregular",
                f"{self.family.why_irregular}, so I, J and the sandwich do not describe the "
                "estimate. Only params and kl exist.",
            )
        return Information(self._pair, self._solution)

    @deriving()
    def _matrix(self, name: str) -> Matrix:
        if not self._limit:
            return self._shown(getattr(self._information, name))
        inner, free = getattr(self._limit, name), self._limit.family.names
        places = [free.index(name) if name in free else None for name in self.family.names]
        return Matrix([[sp.nan if None in (i, j) else inner[i, j] for j in places] for i in places])
