"""The two tests of a constrained fit, whose null laws are chi-bar-squared."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf

import numpy as np
from scipy.linalg import orth

from klic_lab.arguments import Seed
from klic_lab.contract.fitted import Errors
from klic_lab.errors import KlicError, listing
from klic_lab.inference.chi_bar import ChiBarSquared
from klic_lab.inference.cone import Cone, ConeProjection
from klic_lab.inference.contrasts import check_units, variance_along
from klic_lab.inference.laws import FBar
from klic_lab.inference.null_law import NullLaw
from klic_lab.inference.result import LEVEL, HypothesisTest
from klic_lab.progress import shows_progress
from klic_lab.routes.fit.result import Fit

from .climb import ConstrainedEstimates, estimate_within
from .constraints import Constraint
from .region import IDLE, Region

_Parts = tuple[ConeProjection, ChiBarSquared, float]  # the last is degrees of freedom


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class EqualityTest(HypothesisTest):
    """The test for a trend. It assumes the shape, so a rejection shows only ``finding``."""

    finding: str

    @property
    def conclusion(self) -> str:
        if self.pvalue > LEVEL:
            return super().conclusion
        return (
            f"At the {LEVEL:.0%} level the null is rejected: {self.finding}. That does not show "
            "that the shape holds."
        )


@dataclass(eq=False)
class ShapeTests:
    """Both tests of one constrained fit. They share their laws, which may be slow to find.

    Attributes:
        name: The constrained fit's name.
        free: The unconstrained fit.
        constraint: The inequalities.
        within: The estimate under them.
    """

    name: str
    free: Fit
    constraint: Constraint
    within: ConstrainedEstimates
    _found: dict[tuple, _Parts] = field(default_factory=dict)

    def _parts(self, errors: Errors, reps: int, seed: Seed) -> _Parts:
        key = (errors, reps, seed)
        if key not in self._found or not isinstance(seed, int):
            cone, projection, df = _project(self.free, self.constraint, self.within.region, errors)
            self._found[key] = projection, cone.law(reps, seed), df
        return self._found[key]

    @cached_property
    def _ratio_to_equality(self) -> float:
        estimates = self.within
        if estimates.region.binding(estimates.points).all():
            return 0.0
        equal = estimate_within(estimates.region.as_equalities(), estimates.rows, estimates)
        return (
            max(2 * float(estimates.loglik[0] - equal.loglik[0]), 0.0) if equal.found[0] else np.nan
        )

    @shows_progress("Testing")
    def equality(self, errors: Errors, reps: int, seed: Seed) -> HypothesisTest:
        projection, limit, df = self._parts(errors, reps, seed)
        law = _widened(limit, df, within=True)
        ratio, classical = self._ratio_to_equality, None
        if errors == "model" and np.isnan(ratio):
            raise KlicError(
                "no_convergence",
                f"The likelihood has no maximum where {self.constraint.equality}, so there is no "
                "likelihood ratio. The robust test needs none.",
            )
        if errors != "model" and not np.isnan(ratio):
            classical = self._parts("model", reps, seed)[1].sf(ratio)
        statistic = ratio if errors == "model" else projection.from_equality
        notes = [_method(self.free, errors, limit, df)]
        against = _widened(limit.reversed(), df, within=False)
        if against.sf(projection.from_estimate) <= LEVEL:
            notes.append("Beware: the data contradict the alternative too. See test_shape().")
        return EqualityTest(
            name=f"Test of equality against the shape: {self.name}",
            null=self.constraint.equality,
            alternative=f"{self.constraint.claim}, strictly so somewhere",
            finding=self.constraint.inequality,
            statistic=statistic,
            pvalue=law.sf(statistic),
            law=law,
            classical_pvalue=classical,
            notes=notes,
        )

    @shows_progress("Testing")
    def shape(self, errors: Errors, reps: int, seed: Seed) -> HypothesisTest:
        projection, limit, df = self._parts(errors, reps, seed)
        law = _widened(limit.reversed(), df, within=False)
        ratio = max(2 * (self.free.loglik - float(self.within.loglik[0])), 0.0)
        statistic = ratio if errors == "model" else projection.from_estimate
        classical = self._parts("model", reps, seed)[1].reversed().sf(ratio)
        return HypothesisTest(
            name=f"Test of the shape against no restriction: {self.name}",
            null=self.constraint.claim,
            alternative="the constraints fail somewhere",
            statistic=statistic,
            pvalue=law.sf(statistic),
            law=law,
            classical_pvalue=None if errors == "model" else classical,
            notes=[
                _method(self.free, errors, limit, df),
                f"It is taken at the least favourable null, where {self.constraint.equality}; "
                "elsewhere the test is conservative.",
            ],
        )


def _project(
    free: Fit, constraint: Constraint, region: Region, errors: Errors
) -> tuple[Cone, ConeProjection, float]:
    """The cone and the free estimate's projection where I is 1; and the degrees of freedom."""
    information, p = free.information(errors), free.estimates.rows.p
    if (idle := region.bounds == IDLE).any():
        raise KlicError(
            "invalid_input",
            f"{constraint.labels[idle.argmax()]} is not inside the parameter's range, so that "
            "constraint never binds. Leave it out; lr_test can test an end of a range.",
        )
    if (edge := information.on_boundary & constraint.rows.any(0)).any():
        raise KlicError(
            "irregular",
            f"The unconstrained estimate of {listing(list(free.names[edge]))} is at an end of its "
            "range, where it has no covariance to test with.",
        )
    point = np.append(free.estimates.theta[0, :p], free.estimates.finite_params[0, p:])
    slopes = np.append(np.ones(p), information.jacobian.diagonal()[p:])
    rows = constraint.rows * slopes @ information.root
    directions = orth((rows / np.linalg.norm(rows, axis=1, keepdims=True)).T, 1e-10)
    if errors != "model":
        check_units(free, information.I @ information.root @ directions, errors)
    lengths = np.linalg.norm(rows, axis=1)
    rows, bounds = rows / lengths[:, None], constraint.bounds / lengths
    values = constraint.rows @ point / lengths
    inverse = np.linalg.pinv(rows, 1e-10)
    if np.abs(rows @ inverse @ bounds - bounds).max() > 1e-8 * np.abs(bounds).max():
        raise KlicError(
            "invalid_input",
            f"The tests need constraints that can all bind at once, and {constraint.claim} "
            "cannot. Test one side at a time.",
        )
    variance = variance_along(information, directions) / free.n
    cone = Cone(rows @ directions, variance)
    slack = values - bounds
    # Exact ties must stay on the atom at 0, where the p-value jumps.
    slack[np.abs(slack) < 1e-13 * (np.abs(constraint.rows) @ np.abs(point) / lengths + 1)] = 0
    df = free.dependence.plain_df(errors)
    if errors == "jackknife":  # those of `wald_test` for the same contrasts
        gradients = np.linalg.solve(information.root.T, directions).T
        df = float(free.degrees_of_freedom(gradients[None])[0])
    return cone, cone.project(directions.T @ inverse @ slack), df


def _widened(limit: ChiBarSquared, df: float, within: bool) -> NullLaw:
    """Allows for a covariance that rests on few rows, clusters or blocks."""
    return limit if df == inf else FBar(limit.weights, df, within)


def _method(fit: Fit, errors: Errors, law: ChiBarSquared, df: float) -> str:
    clustered = "" if fit.dependence.independent else f"{fit.dependence.unit} "
    statistic = f"a squared distance in the {clustered}{errors} covariance"
    if errors == "model":
        statistic = "the likelihood ratio, which trusts the model"
    simulated = f", with weights simulated to within {law.error:.2g}" * bool(law.error)
    widened = f" It is widened as Hotelling's is, on {df:g} degrees of freedom." * (df < inf)
    return (
        f"The statistic is {statistic}. Its law is chi-bar-squared on 0 to "
        f"{len(law.weights) - 1} degrees of freedom{simulated}.{widened}"
    )
