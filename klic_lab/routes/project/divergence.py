"""The Kullback–Leibler divergence between two distributions, in numbers."""

import numpy as np

from klic_lab.errors import KlicError
from klic_lab.expectation.numeric.quadrature import (
    Columns,
    Function,
    Quadrature,
    landmarks,
    outline_of,
    support_of,
)
from klic_lab.families.distribution import (
    Distribution,
    External,
    Regression,
)
from klic_lab.families.mixture import components_of
from klic_lab.limits import open_ended

from .joint import SIMPLER, Joint, parameters_of


@open_ended("Finding the divergence", SIMPLER)
def numerical_divergence(truth: Distribution | Regression, model: Distribution) -> float:
    """KL(g‖f) by quadrature, averaged over any regressors of the truth."""
    joint = Joint(truth, parameters_of(model))
    _ = joint.design_nodes  # refuses what cannot be integrated
    parts = [part for _, part in components_of(model)]

    def log_ratio(x: np.ndarray, at: Columns) -> np.ndarray:
        return (joint.response.logpdf(x, at) - _log_density(model, x, at))[None]

    def average(name: str | None, quadrature: Quadrature, function: Function) -> np.ndarray:
        if name is not None:
            return quadrature.mean(function, floor=1)
        at = quadrature.at
        strays = quadrature.strays(*support_of(model, at))
        if strays.all() or model.discrete != joint.response.discrete:
            return np.full((1, len(strays)), np.inf)
        # One density may have a kink, which refinement finds; a mixture may have a spike or a gap.
        outlines = [outline_of(part, at) for part in parts if len(parts) > 1]
        breaks = [landmarks(other, rule.outline) for other in outlines for rule in quadrature.rules]
        means = quadrature.mean(function, np.hstack(breaks) if breaks else None, floor=1)
        return np.where(strays, np.inf, means)

    with np.errstate(all="ignore"):
        divergence = float(joint.mean(log_ratio, average, np.ones(1))[0])
    if np.isnan(divergence):
        raise KlicError(
            "non_finite",
            f"The log-density of {model} cannot be computed everywhere that the truth has weight. "
            "If it comes from scipy.stats, use the library's own form of it.",
        )
    return max(divergence, 0.0)


def _log_density(model: Distribution, x: np.ndarray, at: Columns) -> np.ndarray:
    """The log-density, and nan where SciPy's is −inf only because the density underflowed."""
    values = model.logpdf(x, at)
    if isinstance(model, External) and (lost := values == -np.inf).any():
        low, high = support_of(model, {})
        faded = (np.minimum(model.cdf(x), model.sf(x)) < 1e-290) & (low < x) & (x < high)
        values = np.where(lost & faded, np.nan, values)
    return values
