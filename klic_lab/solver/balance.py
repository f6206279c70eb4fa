"""A peak at which one row outweighs the rest by more than floats can hold, so that it looks flat.

In a basis of the coefficients that evens out the rows' curvatures, it is an ordinary peak.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .climb import climb
from .design import in_basis
from .estimates import Estimates
from .likelihood import Likelihood
from .model import Model
from .newton import Outcome, Peaks
from .rows import piece
from .sums import linear_predictor, weighted


def slope_and_bend(model: Model, columns: Any, slots: Any) -> list[np.ndarray]:
    """Each row's first and second derivative in its predictor."""
    kernel = (model.with_sharp_kinks if model.kinks else model).kernel
    return kernel.each_pass(*kernel.hoisted(*columns), *slots)[1][:2]


def resolve_flat_peaks(likelihood: Likelihood, peaks: Peaks) -> None:
    """Finish each such climb, for samples that share their responses."""
    if len(likelihood.rows.y) > 1:  # these go on to use their information, which has no digits
        return
    for sample in np.flatnonzero(peaks.outcome == Outcome.FLAT).tolist():
        if balanced := _balanced(likelihood, peaks.theta[sample], sample):
            _, change, top = balanced
            top.theta[:, : len(change)] @= change.T
            peaks.put(np.array([sample]), top)


def with_balanced_design(estimates: Estimates) -> Estimates:
    """One fit, in a basis where its information keeps its digits though one row has most of it."""
    if estimates.peaks.outcome[0] != Outcome.CONVERGED:
        return estimates
    with np.errstate(all="ignore"):
        balanced = _balanced(estimates.likelihood, estimates.theta[0], 0)
    if not balanced:
        return estimates
    likelihood, _, top = balanced
    rows = replace(estimates.rows, design=likelihood.rows.design)
    return Estimates(estimates.model, rows, likelihood, top)


def _balanced(
    likelihood: Likelihood, theta: np.ndarray, sample: int
) -> tuple[Likelihood, np.ndarray, Peaks] | None:
    """The likelihood in a basis that suits a steep peak, that basis, and the peak; or None."""
    model, rows, p, which = likelihood.model, likelihood.rows, likelihood.rows.p, np.array([sample])
    design = rows.design
    if not design or model.kinks or len(design.columns) > 1:
        return None
    sizes = np.sqrt(design.gram[0].diagonal())
    information = likelihood.near(theta, sample).hessian[:p, :p] / np.outer(sizes, sizes)
    if not np.isfinite(information).all() or np.linalg.cond(information) < 1e9:
        return None
    X = design.columns[0].T / sizes
    eta = linear_predictor(design.columns, theta[None], rows.offset)
    shared = [slot[:, None] for slot in likelihood.shared(theta[None], which)]
    bend = slope_and_bend(model, likelihood.columns, [eta, *shared])[1]
    bend = abs(weighted(bend, piece(rows.weights, which, slice(None)), eta)).astype(float).T
    if not (np.isfinite(bend).all() and np.linalg.cond(X * bend**0.5) < 1e12):
        return None
    # Half way to whitening it, so that the basis also serves samples without that row.
    triangle = np.linalg.qr(X * (bend / bend.max()) ** 0.25, mode="r") * sizes
    change = np.triu(np.linalg.inv(triangle))
    basis = change if design.basis is None else design.basis @ change
    design = replace(in_basis(design.columns, change), basis=basis)
    likelihood = Likelihood(model, replace(rows, design=design))
    top = climb(likelihood, np.r_[triangle @ theta[:p], theta[p:]][None], which)
    return (likelihood, change, top) if top.outcome[0] == Outcome.CONVERGED else None
