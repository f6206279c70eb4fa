"""The cone {θ: Aθ ≥ 0} in the metric of a covariance: projection onto it, and its null law."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import lsq_linear, nnls

from klic_lab.arguments import Seed, finite_array, generator, whole_number
from klic_lab.errors import KlicError
from klic_lab.inference.chi_bar import ChiBarSquared
from klic_lab.inference.orthant import exact_weights
from klic_lab.limits import Cost
from klic_lab.progress import shows_progress
from klic_lab.report import Report, Reported, number

_NEGLIGIBLE = 1e-10


@dataclass(frozen=True, repr=False, eq=False)
class ConeProjection(Reported):
    """The point of a cone nearest to an estimate.

    Attributes:
        point: The constrained estimate.
        active: For each constraint, whether it holds with equality there.
        dimension: The dimension of the face that holds the point: its free parameters.
        from_equality: Squared distance from {Aθ = 0} to the point. It tests equality against
            the cone, with the null law ``cone.law()``.
        from_estimate: Squared distance from the estimate to the point. It tests the cone against
            no restriction, with the least favourable null law ``cone.law().reversed()``.
    """

    point: np.ndarray
    active: np.ndarray
    dimension: int
    from_equality: float
    from_estimate: float

    def _report(self) -> Report:
        return Report(
            f"Projection onto a cone: a face of dimension {self.dimension}",
            pd.DataFrame({"point": self.point}),
            [
                f"Binding constraints: {self.active.sum()} of {len(self.active)}.",
                f"Squared distance from equality {number(self.from_equality)}, "
                f"from the estimate {number(self.from_estimate)}.",
            ],
        )


class Cone(Reported):
    """The parameters with Aθ ≥ 0, with distance measured by the covariance of their estimate.

    Args:
        constraints: The matrix A, a row for each inequality. Redundant rows are allowed.
        covariance: The covariance of the estimate of θ; the identity by default.

    Attributes:
        rank: The number of linearly independent constraints.

    Examples:
        >>> import numpy as np
        >>> import klic_lab as kl
        >>> increasing = kl.Cone(np.diff(np.eye(4), axis=0))
        >>> increasing.project([1, 3, 2, 4]).point.round(6).tolist()
        [1.0, 2.5, 2.5, 4.0]
        >>> round(increasing.law().isf(0.05), 3)
        4.528
    """

    @shows_progress("Setting up the cone")
    def __init__(self, constraints: ArrayLike, covariance: ArrayLike | None = None) -> None:
        rows = finite_array(constraints, "constraints", 2)
        size = rows.shape[1]
        cost = Cost(products=(60 * len(rows) + 40 * size) * size**2, held=6 * size**2)
        cost.check(f"A cone of {len(rows):,} constraints on {size:,} parameters", "Give fewer.")
        sd, root = _factor(np.eye(size) if covariance is None else covariance, size)
        self.rank = _rank(_unit_rows(rows * sd)[0])
        whitened, lengths = _unit_rows(rows * sd @ root)
        left, singular, right = np.linalg.svd(whitened, full_matrices=False)
        no_variance = lengths < _NEGLIGIBLE * np.linalg.norm(rows * sd, axis=1)
        if no_variance.any() or (singular > _NEGLIGIBLE).sum() < self.rank:
            raise KlicError(
                "collinear",
                "The covariance gives no variance to some combination of the constraints, so "
                "distance to the cone is undefined. Drop that constraint or use more data.",
            )
        # In `rank` coordinates z, standard normal under the null, the cone is {normals z ≥ 0}.
        self._rows = rows / lengths[:, None]
        self._normals = left[:, : self.rank] * singular[: self.rank]
        self._to_z = (left[:, : self.rank] / singular[: self.rank]).T
        self._from_z = sd[:, None] * root @ right[: self.rank].T

    @shows_progress("Projecting")
    def project(self, estimate: ArrayLike) -> ConeProjection:
        """The point of the cone nearest to ``estimate``, with its face and both test statistics."""
        theta = finite_array(estimate, "estimate", 1)
        if len(theta) != self._rows.shape[1]:
            raise KlicError(
                "invalid_input",
                f"The estimate has {len(theta)} entries, but the constraints have "
                f"{self._rows.shape[1]} columns.",
            )
        z = self._to_z @ (self._rows @ theta)
        multipliers = nonnegative_combination(self._normals, -z)[0]
        shift = self._normals.T @ multipliers
        rounding = 1e-13 * (np.abs(self._rows) @ np.abs(theta) + np.linalg.norm(z))
        active = (multipliers > 0) | (self._normals @ (z + shift) <= rounding)
        binding = _rank(self._normals[active])
        # Rounding must not move a statistic off the atom at 0, where the p-value jumps.
        satisfied = (self._rows @ theta >= -rounding).all()
        return ConeProjection(
            point=theta + self._from_z @ shift,
            active=active,
            dimension=len(theta) - binding,
            from_equality=0.0 if binding == self.rank else float(np.sum((z + shift) ** 2)),
            from_estimate=0.0 if satisfied else float(shift @ shift),
        )

    @shows_progress("Finding the law")
    def law(self, reps: int = 20_000, seed: Seed = 0) -> ChiBarSquared:
        """The null law of the test of Aθ = 0 against the cone, on 0 to ``rank`` degrees of freedom.

        Once redundant constraints are set aside, the weights are exact (to 1e-6 or better) for
        any number of uncorrelated constraints, for ordered means of equal precision, and for up
        to seven linearly independent constraints, unless they are nearly dependent. Otherwise
        they are simulated, and the law's ``error`` says how well.

        Args:
            reps: The number of draws, if the weights are simulated.
            seed: The seed of that simulation.
        """
        reps = whole_number(reps, "reps", 1)
        normals = self._normals if len(self._normals) == self.rank else _essential(self._normals)
        if len(normals) == self.rank:
            weights = exact_weights(normals @ normals.T)
            if weights is not None:
                return ChiBarSquared(weights)
        rng = generator(seed)
        counts = np.zeros(self.rank + 1)
        draw = Cost(numbers=10 * normals.size, calls=25)
        job = f"Simulating the weights of {len(normals):,} constraints with {reps:,} draws"
        with (reps * draw).accept(job, "Use fewer reps.", reps) as progress:
            for _ in progress.each(range(reps)):
                multipliers = nonnegative_combination(normals, rng.standard_normal(self.rank))[0]
                counts[self.rank - np.count_nonzero(multipliers > _NEGLIGIBLE)] += 1
        return ChiBarSquared(counts / reps, draws=reps)

    def _report(self) -> Report:
        count, size = self._rows.shape
        return Report(f"Cone of {count} inequalities, of rank {self.rank}, on {size} parameters")


def _factor(covariance: ArrayLike, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Standard deviations, and a root of the correlation matrix, so that units do not matter."""
    matrix = finite_array(covariance, "covariance", 2)
    if matrix.shape != (size, size):
        raise KlicError(
            "invalid_input",
            f"The constraints have {size} columns, so covariance must be {size} by {size}, not "
            f"of shape {matrix.shape}. For independent estimates pass np.diag(variances).",
        )
    sd = np.sqrt(np.abs(np.diag(matrix)))
    sd[sd == 0] = 1
    correlation = matrix / sd / sd[:, None]
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < -1e-8 or np.abs(correlation - correlation.T).max() > 1e-6:
        raise KlicError("invalid_input", "covariance must be symmetric and positive semidefinite.")
    return sd, vectors * np.sqrt(np.where(values > 1e-15 * size, values, 0))


def _unit_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.maximum(np.linalg.norm(rows, axis=1), np.finfo(float).tiny)
    return rows / lengths[:, None], lengths


def _rank(unit_rows: np.ndarray) -> int:
    return int((np.linalg.svd(unit_rows, compute_uv=False) > _NEGLIGIBLE).sum())


def nonnegative_combination(rows: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """The nonnegative combination of rows nearest to target, and its distance."""
    length = float(np.linalg.norm(target))
    if rows.size == 0 or length == 0:
        return np.zeros(len(rows)), length
    unit = target / length
    coefficients = nnls(rows.T, unit, maxiter=30 * len(rows))[0]
    slopes = rows @ (unit - coefficients @ rows)
    # nnls is quick, but can miss the optimum by far when rows are dependent, as a spline's are.
    if max(slopes.max(), abs(slopes @ coefficients)) > 1e-11:
        coefficients = lsq_linear(rows.T, unit, (0, np.inf), "bvls", tol=1e-14).x.clip(0)
    return coefficients * length, float(np.linalg.norm(unit - coefficients @ rows)) * length


def _essential(normals: np.ndarray) -> np.ndarray:
    """The constraints that the others do not imply."""
    (len(normals) * Cost(numbers=normals.size * (10 + normals.shape[1]))).check(
        f"Finding which of {len(normals):,} constraints the others imply", "Give fewer."
    )
    kept = np.ones(len(normals), dtype=bool)
    for index, normal in enumerate(normals):
        kept[index] = False
        kept[index] = nonnegative_combination(normals[kept], normal)[1] > _NEGLIGIBLE
    return normals[kept]
