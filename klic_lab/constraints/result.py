"""A fit under inequality constraints."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy.linalg import orth

from klic_lab.arguments import Seed
from klic_lab.contract.fitted import Errors
from klic_lab.contract.information import Information
from klic_lab.contract.leverage import WHOLE_PARAMETER
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.inference.result import HypothesisTest
from klic_lab.progress import shows_progress
from klic_lab.report import Report
from klic_lab.routes.fit import prediction
from klic_lab.routes.fit.maximum import Maximum
from klic_lab.routes.fit.refits import Refitter
from klic_lab.routes.fit.result import Fit

from .climb import ConstrainedEstimates, estimate_within
from .constraints import Constraint
from .curves import Curve
from .hypotheses import ShapeTests


class _Absent(KlicError, AttributeError):
    """An attribute that this kind of fit does not have, and why."""


def _no_errors(what: str) -> _Absent:
    return _Absent(
        "irregular",
        "A constrained estimate is not normal near a binding constraint, so it has no ordinary "
        f"standard errors or tests, and no {what}. Use .test_equality() and .test_shape(), the "
        "errors of .unconstrained, or confidence_set to compare it with other fits.",
    )


@dataclass(frozen=True, eq=False, repr=False)
class ConstrainedFit(Maximum):
    """What `constrain` returns: estimates with two tests, a random ``k`` and no standard errors.

    ``loglik``, ``logliks``, ``predict``, ``logpdf`` and ``sample`` are as in a `Fit`.
    ``aic``, ``aicc`` and ``bic`` charge for ``dimension``, and ``tic`` for ``penalty``.

    Attributes:
        unconstrained: The fit that was constrained.
        constraint: The inequalities, and their meaning in words.
        curves: For each regressor that was given a shape, the design along it.
    """

    estimates: ConstrainedEstimates
    unconstrained: Fit
    constraint: Constraint
    curves: Mapping[str, Curve]

    @cached_property
    def name(self) -> str:
        """The unconstrained fit's name, then the constraints."""
        return f"{self.unconstrained.name}, {self.constraint.title}"

    @property
    def params(self) -> pd.Series:
        """The constrained maximum likelihood estimates."""
        params, information = self.estimates.params[0], self.unconstrained.information("model")
        rounding = 1e-11 * np.nan_to_num(information.deviations) * bool(self.binding)
        return self._by_name(np.where(np.abs(params) < rounding, 0.0, params))

    @property
    def binding(self) -> list[str]:
        """The constraints that hold with equality, in words."""
        binds = self.estimates.region.binding(self.estimates.points)[0]
        return list(dict.fromkeys(self.constraint.labels[i] for i in np.flatnonzero(binds)))

    @property
    def dimension(self) -> int:
        """The number of parameters left free by the binding constraints. It depends on the data."""
        return int(self.estimates.dimension[0])

    @property
    def k(self) -> int:
        """The same as ``dimension``."""
        return self.dimension

    @cached_property
    @np.errstate(all="ignore")
    def penalty(self) -> float:
        """tr(I⁻¹J) over the free directions, which is near ``dimension`` if the model is right."""
        estimates, region = self.estimates, self.estimates.region
        local = estimates.likelihood(estimates.theta, estimates.everyone)
        I = -region.derivatives(estimates.theta, local.gradient, local.hessian)[1][0]
        free = self._free_directions
        scores = (region.stretch(estimates.theta).T * free).T @ estimates.scores[0]
        I, J, held = free.T @ I @ free, self.dependence.J(scores), np.zeros(len(scores), bool)
        return float(Information(I, J, np.eye(len(I)), held, held).penalty)

    @cached_property
    def unseen(self) -> float:
        """About how many of the free coefficients ``penalty`` misses."""
        rows, region = self.estimates.rows, self.estimates.region
        if not rows.design:
            return 0.0
        moves = orth(self._free_directions[: rows.p], 1e-8) * region.scale[: rows.p, None]
        return self._unseen_in(moves.T @ rows.design.columns[0])

    @cached_property
    def _free_directions(self) -> np.ndarray:
        """Orthonormal columns along the face, in the region's coordinates."""
        estimates = self.estimates
        fixed = estimates.region.blocked(estimates.points)[0] + np.diag(
            estimates.information.held[0]
        )
        values, vectors = np.linalg.eigh(fixed)
        return vectors[:, values < 1e-8]

    def __getattr__(self, name: str) -> NoReturn:
        """Say why what a `Fit` has is absent here."""
        if name[0] != "_" and hasattr(Fit, name) and not hasattr(type(self), name):
            raise _no_errors(name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def predict(
        self, data: Any = None, what: str | float = "mean", *, level: None = None, **given: Any
    ) -> Any:
        """A feature of the fitted distribution in each row, as an array. See `Fit.predict`."""
        if level is not None:
            raise _no_errors("intervals")
        return super().predict(data, what, **given)

    @cached_property
    def _tests(self) -> ShapeTests:
        return ShapeTests(self.name, self.unconstrained, self.constraint, self.estimates)

    def test_equality(
        self, errors: Errors = "jackknife", *, reps: int = 5000, seed: Seed = 0
    ) -> HypothesisTest:
        """Test that every constraint is an equality, against the shape: a test for a trend.

        Args:
            errors: ``"jackknife"``, ``"HC1"`` or ``"sandwich"`` measures the squared distance
                between the hypotheses in that robust covariance of the unconstrained estimate.
                ``"model"`` gives the likelihood ratio, which holds only if the model is right.
            reps: The number of draws, if the weights of the law have to be simulated.
            seed: The seed of that simulation.

        Returns:
            A test, with ``statistic``, ``pvalue``, ``classical_pvalue`` and its ``law``.
        """
        return self._tests.equality(errors, reps, seed)

    def test_shape(
        self, errors: Errors = "jackknife", *, reps: int = 5000, seed: Seed = 0
    ) -> HypothesisTest:
        """Test the constraints against no restriction, at the least favourable null.

        Returns:
            A test like that of `test_equality`, which takes the same arguments.
        """
        return self._tests.shape(errors, reps, seed)

    @shows_progress("Refitting")
    def refit(self, y: Any = None, weights: Any = None) -> ConstrainedEstimates:
        """Fit a batch under the same constraints: other responses or weights, as samples by rows.

        Returns:
            ``params``, ``loglik``, ``dimension`` and ``status``, each with an axis of samples.
        """
        rows = self._rows_with(y, weights)
        return estimate_within(self.estimates.region, rows, self.estimates, y is None)

    def refitter(self, count: int) -> Refitter:
        return Refitter(self.observations, self.estimates, self.refit)

    def profile(self, along: str | None = None, what: str | float = "mean") -> pd.DataFrame:
        """Both fits along a regressor, with the others at their means.

        Args:
            along: A regressor that was given a shape; by default the first.
            what: As in `predict`. A binomial's mean is for one trial.

        Returns:
            The columns ``position``, ``constrained`` and ``unconstrained``, after ``group`` if the
            regressor interacts with others.
        """
        curve, seen = self.curve(along), self.observations
        X = curve.design.reshape(-1, len(seen.names))
        ones, weights = np.ones(len(X)), seen.frequencies
        medians = {
            name: np.quantile(column, 0.5, weights=weights, method="inverted_cdf")
            for name, column in seen.columns.items()
        }
        at = Observations(
            np.nan * ones,
            X=X,
            offset=None if seen.offset is None else ones * np.average(seen.offset, weights=weights),
            columns={name: ones * (name == "trials" or value) for name, value in medians.items()},
        )
        groups = len(curve.groups)
        table = pd.DataFrame(
            {
                "group": np.repeat(curve.groups, len(curve.positions)),
                "position": np.tile(curve.positions, groups),
                "constrained": prediction.feature(self.estimates, at, what),
                "unconstrained": prediction.feature(self.unconstrained.estimates, at, what),
            },
            None if curve.labels is None else pd.Index(curve.labels * groups, name=curve.name),
        )
        return table if groups > 1 else table.drop(columns="group")

    def curve(self, along: str | None = None) -> Curve:
        """The design along a regressor that was given a shape: by default, the first."""
        if not self.curves:
            raise KlicError("invalid_input", "No regressor of this fit was given a shape.")
        if along is not None and along not in self.curves:
            raise unknown_name("regressor with a shape", along, self.curves)
        return self.curves[along or next(iter(self.curves))]

    def summary(self) -> pd.DataFrame:
        """The constrained and unconstrained estimates, with no errors or intervals."""
        return pd.DataFrame({"estimate": self.params, "unconstrained": self.unconstrained.params})

    def _report(self) -> Report:
        free = self.unconstrained
        binding = f"Binding: {listing(self.binding)}." if self.binding else "No constraint binds."
        return Report(
            f"{self.name} (n = {self.n}, dimension {self.dimension} of {free.k})",
            self.summary(),
            [
                binding,
                *(
                    f"{kind}: log-likelihood {f.loglik:.2f}, AIC {f.aic:.2f}, "
                    + ("no TIC" if f.unseen > WHOLE_PARAMETER else f"TIC {f.tic:.2f}")
                    for kind, f in (("Constrained", self), ("Unconstrained", free))
                ),
                "There are no standard errors: see test_equality() and test_shape().",
            ],
        )
