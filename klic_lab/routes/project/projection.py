"""What `project` returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from klic_lab.contract.information import Information, SandwichParts
from klic_lab.errors import KlicError
from klic_lab.families.distribution import Distribution, Regression
from klic_lab.families.family import Family
from klic_lab.report import Report, Reported, number


@dataclass(frozen=True, eq=False, repr=False)
class Projection(SandwichParts, Reported):
    """The member of a family that is closest to a truth, and how its estimate varies.

    Matrices are k by k arrays in the order of ``params``. An entry is ``inf`` where its integral
    diverges, and ``nan`` where it is undefined or belongs to a parameter on a boundary.

    Attributes:
        family: The model.
        truth: What it is fitted to.
        kl: The divergence from the truth to the closest member. It is ``inf`` for a continuous
            model of a discrete truth, though the other results still hold.
        status: ``"converged"``, or ``"boundary"`` if a parameter is at an end of its range.
    """

    family: Family
    truth: Distribution | Regression
    kl: float
    status: str
    _values: np.ndarray
    _finite_values: np.ndarray
    _moments: Information | None = None
    _outer: np.ndarray | None = None
    _step_left: float = 0  # Newton's next step, in standard deviations or in a parameter's log

    @cached_property
    def params(self) -> pd.Series:
        """The pseudo-true parameters, by name."""
        return pd.Series(self._values, self.family.names, float)

    @cached_property
    def distribution(self) -> Distribution:
        """The closest member; in a regression, in terms of the regressors."""
        try:
            return self.family(*self._values)
        except KlicError:  # the limit is not in the family, which comes as near as makes no odds
            ranges = (self.family.parameters[symbol] for symbol in self.family.symbols)
            low, high = np.array([(domain.start, domain.end) for domain in ranges], float).T
            inside = np.nextafter(low, high), np.nextafter(high, low)
            return self.family(*np.clip(self._finite_values, *inside))

    @property
    def J(self) -> np.ndarray:
        """The variance of the score; for a fixed design, the mean of its conditional variance."""
        if not self._information.on_boundary.any() and np.isfinite(self._information.J).all():
            return super().J
        slopes = self._information.to_parameters.diagonal()
        return self._information.J * np.outer(slopes, slopes)

    @property
    def sandwich(self) -> np.ndarray:
        """I⁻¹JI⁻¹, the limiting covariance of √n times the estimate's error."""
        return _sandwich(self._information)

    @property
    def empirical_sandwich(self) -> np.ndarray:
        """What a fit's sandwich tends to. Under a fixed design, a wrong mean makes it too large."""
        return _sandwich(replace(self._information, J=self._outer))  # type: ignore[arg-type]

    @property
    def eigenvalues(self) -> np.ndarray:
        """Those of I⁻¹J, descending."""
        information = self._information
        wild = _infinite(information)
        # The finite ones are those of the model with the other parameters known.
        values = replace(_tamed(information), held=information.held | wild).eigenvalues
        unknown = [np.inf, *[np.nan] * len(values)][: wild.sum()]
        return np.concatenate([unknown, values])[: len(values)]

    @property
    def penalty(self) -> float:
        """The trace of I⁻¹J, which is k when the model is right."""
        return np.inf if _infinite(self._information).any() else super().penalty

    @property
    def _information(self) -> Information:
        if self._moments is None:
            raise KlicError("irregular", f"{self._irregularity} Only params and kl exist.")
        return self._moments

    @property
    def _irregularity(self) -> str:
        family = self.family
        if family.smooth and family.may_be_regular():
            reason = (
                f"The support of {family.name} ends where the truth's does, and either presses on "
                "it or has a density that does not vanish fast enough there"
            )
        elif family.regular and not family.branches.jumps:
            reason = f"The kink of {family.name} meets an atom, zero, pole or jump of the truth"
        else:
            reason = family.why_irregular
        return f"{reason}, so the usual normal limit fails and there is no I, J or sandwich."

    def _report(self) -> Report:
        table, notes = self.params.to_frame("pseudo-true"), [f"KL divergence {number(self.kl)}."]
        if self._moments is None:
            notes.append(self._irregularity)
        elif len(table):
            table["sandwich variance"] = self.sandwich.diagonal()
            table["model variance"] = self._moments.inverse.diagonal()
            values = ", ".join(map(number, self.eigenvalues))
            notes.append(f"Penalty {number(self.penalty)}; eigenvalues of I⁻¹J: {values}.")
            if self.penalty == np.inf:
                notes.append("The score has infinite variance, so the usual normal limit fails.")
        if self.status == "boundary":
            notes.append("The closest member lies on the boundary of the family.")
        if self.kl == np.inf:
            notes.append("The divergence is infinite because a density is fitted to counts.")
        return Report(f"{self.family.name} fitted to {self.truth}", table, notes)


def _infinite(information: Information) -> np.ndarray:
    return ~np.isfinite(information.J.diagonal()) & ~information.held


def _tamed(information: Information) -> Information:
    return replace(information, J=np.nan_to_num(information.J, posinf=0, neginf=0))


def _sandwich(information: Information) -> np.ndarray:
    """Finite for the parameters whose estimates owe nothing to a score of infinite variance."""
    sandwich, inverse = _tamed(information).sandwich, information.root @ information.root.T
    sizes = np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
    affected = (np.abs(inverse) > 1e-8 * sizes)[:, _infinite(information)].any(1)
    sandwich[affected] = sandwich[:, affected] = np.nan
    sandwich[affected, affected] = np.inf
    return sandwich
