"""I and J in coordinates where they are well conditioned, and the way back to the parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from klic_lab.lazy import lazy
from klic_lab.matrices import is_definite, solve_definite
from klic_lab.theory import sandwich as theory
from klic_lab.threads import dpotrf, dpstrf, dtrtri

_ROUNDING = 1e-10  # of a variance


@dataclass(eq=False)
class Information:
    """I and J of one model or a stack of models, in its working coordinates.

    Those have no bounds and no nearly collinear regressors. For a model that needs no such care
    they are the parameters themselves.

    Attributes:
        I: Minus the mean Hessian.
        J: The variance of the score.
        jacobian: The derivatives of the parameters in the coordinates; upper triangular.
        held: The coordinates that ran off to infinity, and are held there.
        on_boundary: The parameters that are at an end of their range.
        lone: The part of I⁻¹ in directions that a single row or cluster determines, if any does.
        floors: Other versions of J. No function's variance is taken to be less than they make it.
    """

    I: np.ndarray
    J: np.ndarray
    jacobian: np.ndarray
    held: np.ndarray
    on_boundary: np.ndarray
    lone: np.ndarray | None = None
    floors: Sequence[np.ndarray] = ()

    def of_sample(self, which: Any) -> "Information":
        """One of a stack, or several, before any lone directions are known."""
        return Information(
            self.I[which],
            self.J[which],
            self.jacobian[which],
            self.held[which],
            self.on_boundary[which],
        )

    @lazy
    def _ordinary(self) -> bool:
        """One model at an interior peak, where LAPACK can be called with no ado."""
        if self.I.ndim > 2 or not self.I.size:
            return False
        return not (any(self.on_boundary.tolist() + self.held.tolist()) or dpotrf(self.I)[1])

    @lazy
    def _conditioned(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """I and J in the units that give I a diagonal of ones, and those units.

        A held coordinate has the unit 0. So has every coordinate, in effect, where I is not
        positive definite, as in a sample with no estimate: those units are nan.
        """
        I = self.I
        if self._ordinary:
            units = I.diagonal() ** -0.5
            scale = units[:, None] * units
            return I * scale, self.J * scale, units
        identity = np.eye(I.shape[-1])
        with np.errstate(all="ignore"):
            units = np.where(self.held, 0, I.diagonal(0, -2, -1) ** -0.5)
            scale = units[..., None] * units[..., None, :]
            I = np.where(scale == 0, identity, I * scale)
            J = np.where(scale == 0, 0, self.J * scale)
        indefinite = ~is_definite(I)
        I[indefinite], J[indefinite], units[indefinite] = identity, 0, np.nan
        return I, J, units

    @lazy
    def root(self) -> np.ndarray:
        """Upper triangular R with RRᵀ = I⁻¹: its columns are steps in which I is the identity."""
        if self._ordinary:
            return inverse_root(self.I)
        I, _, units = self._conditioned
        return units[..., None] * inverse_root(I)

    @lazy
    def whitened(self) -> np.ndarray:
        """J in the coordinates where I is the identity."""
        return self.root.mT @ self.J @ self.root

    @lazy
    def _versions(self) -> list[np.ndarray]:
        return [self.whitened, *(self.root.T @ J @ self.root for J in self.floors)]

    def variance_along(self, directions: np.ndarray) -> np.ndarray:
        """Of the score along some orthonormal columns, where I is the identity."""
        return at_least(*(directions.T @ J @ directions for J in self._versions))

    def covariances(self, directions: np.ndarray) -> np.ndarray:
        """Likewise for each of many rows by itself: its covariance with every coordinate."""
        largest, *others = (directions @ J for J in self._versions)
        for other in others:
            more = np.vecdot(other, directions) > np.vecdot(largest, directions)
            largest[more] = other[more]
        return largest

    @lazy
    def to_parameters(self) -> np.ndarray:
        """Takes a score in the coordinates, as a row, to the score in the parameters."""
        # With a unit diagonal the Jacobian has an inverse whatever its units.
        diagonal = self.jacobian.diagonal(0, -2, -1)[..., None, :]
        with np.errstate(all="ignore"):
            above = np.nan_to_num(np.triu(self.jacobian / diagonal, 1))
            inverse = np.linalg.inv(above + np.eye(above.shape[-1])) / diagonal.mT
        return np.where(self.on_boundary[..., None, :], np.nan, inverse)

    def in_parameters(self, matrix: np.ndarray) -> np.ndarray:
        """I or J, with respect to the parameters."""
        return self.to_parameters.mT @ matrix @ self.to_parameters

    @property
    def has_singular_J(self) -> bool:
        """Whether, in any member of the stack, some combination of the scores hardly varies."""
        J = self._conditioned[1]
        if self._ordinary:
            # With pivoting, Cholesky's factorisation stops at the rank.
            floor = _ROUNDING * (1 + sum(diagonal := J.diagonal().tolist()))
            return bool(dpstrf(J, floor)[2] < len(J) or max(diagonal) < floor)
        floor = _ROUNDING * (1 + J.trace(0, -2, -1))[..., None] - self.held
        return not is_definite(J - floor[..., None] * np.eye(J.shape[-1])).all()

    @property
    def least_variance(self) -> float:
        """Below this share of what the model claims, a robust variance is only rounding."""
        return _ROUNDING * float(np.clip(self.penalty, 1e-8, 1))

    def rests_on_one_unit(self, gradients: np.ndarray) -> np.ndarray:
        """Which functions, given as rows, are not identified without some one row or cluster."""
        if self.lone is None:
            return np.zeros(gradients.shape[:-1], bool)
        whole = gradients @ self.root
        return np.vecdot(gradients @ self.lone, gradients) > 1e-8 * np.vecdot(whole, whole)

    @lazy
    def _slopes(self) -> np.ndarray:
        """The Jacobian in the conditioned units; nan for a parameter on a boundary."""
        slopes = self.jacobian * self._conditioned[2][..., None, :]
        if not self._ordinary:
            slopes[self.on_boundary] = np.nan
        return slopes

    @property
    def inverse(self) -> np.ndarray:
        """I⁻¹, for the parameters."""
        return self._slopes @ solve_definite(self._conditioned[0], self._slopes.mT)[0]

    @property
    def sandwich(self) -> np.ndarray:
        """I⁻¹JI⁻¹, for the parameters; nan for one that rests on a single unit."""
        (I, J, _), slopes = self._conditioned, self._slopes
        if self.lone is not None:
            slopes = np.where(self.rests_on_one_unit(self.jacobian)[..., None], np.nan, slopes)
        sandwich = slopes @ theory.sandwich(I, J) @ slopes.mT
        for floor in self.floors:
            least = replace(self, J=floor, floors=()).sandwich.diagonal()
            np.fill_diagonal(sandwich, np.maximum(sandwich.diagonal(), least))
        return sandwich

    @lazy
    def deviations(self) -> np.ndarray:
        """The square roots of the sandwich's diagonal; nan where that is negative."""
        variances = self.sandwich.diagonal(0, -2, -1)
        if np.count_nonzero(variances < 0):
            rounding = _ROUNDING * self.inverse.diagonal(0, -2, -1)
            variances = np.where(variances < -rounding, np.nan, abs(variances))
        return variances**0.5

    @lazy
    def model_deviations(self) -> np.ndarray:
        """The square roots of the diagonal of I⁻¹."""
        return np.sqrt(self.inverse.diagonal(0, -2, -1))

    @property
    def eigenvalues(self) -> np.ndarray:
        I, J, units = self._conditioned
        return theory.eigenvalues(I, J) + 0 * units

    @lazy
    def penalty(self) -> np.ndarray:
        I, J, units = self._conditioned
        if I.ndim == 2 and self.has_singular_J:
            # With two-way clusters J may be negative in some direction, which must earn no reward.
            return self.eigenvalues.sum()
        return theory.penalty(I, J) + 0 * units.sum(-1)


def inverse_root(A: np.ndarray) -> np.ndarray:
    """Upper triangular R with RRᵀ = A⁻¹, for a positive definite matrix or a stack of them."""
    if A.ndim == 2 and A.size:
        return dtrtri(dpotrf(A)[0])[0]
    return np.triu(np.linalg.inv(np.linalg.cholesky(A).mT))


def at_least(variance: np.ndarray, *floors: np.ndarray) -> np.ndarray:
    """A covariance matrix, raised in every direction in which it falls short of some others."""
    for floor in floors:
        shortfalls, directions = np.linalg.eigh(floor - variance)
        variance = variance + (directions * np.maximum(shortfalls, 0)) @ directions.T
    return variance


class SandwichParts:
    """I, J and what follows from them, for a result that has an ``_information``.

    Matrices are in the order of ``params``, with nan for a parameter on a boundary. In a batch of
    fits each has one more axis in front.
    """

    _information: Any

    @property
    def I(self) -> np.ndarray:
        """Minus the mean Hessian of the log-density."""
        return self._information.in_parameters(self._information.I)

    @property
    def J(self) -> np.ndarray:
        """The variance of the score, which allows for any clusters or lags."""
        return self._information.in_parameters(self._information.J)

    @property
    def sandwich(self) -> np.ndarray:
        """I⁻¹JI⁻¹, which is n times the covariance of the estimates."""
        return self._information.sandwich

    @property
    def eigenvalues(self) -> np.ndarray:
        """The eigenvalues of I⁻¹J, largest first."""
        return self._information.eigenvalues

    @property
    def penalty(self) -> Any:
        """tr(I⁻¹J), which is near k when the model is right."""
        penalty = self._information.penalty
        return penalty.copy() if penalty.ndim else float(penalty)
