"""`constrain`: from a fit and a shape to a `ConstrainedFit`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from klic_lab.errors import KlicError, unknown_name
from klic_lab.inference.comparable import check_fit
from klic_lab.progress import shows_progress
from klic_lab.routes.fit.refusals import check_estimate
from klic_lab.routes.fit.result import Fit

from .climb import ConstrainedEstimates, estimate_within
from .constraints import SHAPES, combined, of_bound, of_matrix, of_shape
from .curves import curve
from .region import region_of
from .result import ConstrainedFit

Names = str | Sequence[str] | None


@shows_progress("Fitting under the constraints")
def constrain(
    fit: Fit,
    *,
    increasing: Names = None,
    decreasing: Names = None,
    convex: Names = None,
    concave: Names = None,
    levels: Mapping[str, Any] | None = None,
    positive: Names = None,
    negative: Names = None,
    at_least: Mapping[str, float] | None = None,
    at_most: Mapping[str, float] | None = None,
    matrix: Any = None,
    bound: Any = None,
) -> ConstrainedFit:
    """Maximise a fit's likelihood again, under linear inequalities. Ties are always allowed.

    A shape is that of the linear predictor along a regressor, with the others held fixed. The
    regressor may enter the formula in any way: as ``C(dose)`` in any coding, as a polynomial or a
    spline, or in interactions.

    Args:
        fit: A fit of any smooth family.
        increasing: A regressor's name, or several.
        decreasing: Likewise.
        convex: Likewise. Unevenly spaced levels are allowed for.
        concave: Likewise.
        levels: By regressor, what the data do not say: its levels in order, or a dict from each
            level to its position. For a regressor that enters as dummies, the levels are their
            names, with None for the omitted one. For any other basis in a matrix ``X``, give a
            data frame of those columns, indexed by position.
        positive: The names of parameters that must be at least 0.
        negative: Those that must be at most 0.
        at_least: Lower bounds by parameter.
        at_most: Upper bounds by parameter.
        matrix: A in ``A @ params >= bound``: an array with a column for each coefficient or for
            each parameter, or a data frame or list of dicts that names the parameters it uses.
        bound: A number, or one for each row of ``matrix``; 0 by default.

    Returns:
        A `ConstrainedFit`, with ``params``, the ``binding`` constraints, the ``dimension`` that
        they leave, the criteria, ``test_equality`` and ``test_shape``.

    Examples:
        >>> import klic_lab as kl
        >>> free = kl.fit(kl.Poisson, "total ~ C(conc)", data=kl.datasets.nitrofen())
        >>> kl.constrain(free, decreasing="conc").binding
        ['flat from conc = 0 to 80']
    """
    if isinstance(fit, ConstrainedFit):
        raise KlicError(
            "invalid_input",
            "This fit is constrained already. Give all the constraints in one call, on its "
            ".unconstrained.",
        )
    if not check_fit(fit).has_hessian:
        raise KlicError(
            "irregular",
            f"Constraints need a likelihood that is smooth in its parameters, and that of "
            f"{fit.family.name} is not.",
        )
    wanted = zip(SHAPES, (increasing, decreasing, convex, concave), strict=True)
    shapes = [(name, shape) for shape, names in wanted for name in _listed(names, shape)]
    shaped, levels = dict(shapes), _by_name(levels, "levels")
    for name in levels.keys() - shaped.keys():
        raise unknown_name("regressor with a shape", name, shaped)
    curves = {name: curve(fit.observations, name, levels.get(name)) for name in shaped}
    parts = [of_shape(fit, curves[name], shape) for name, shape in shapes]
    parts += [of_bound(fit, name, 0, 1) for name in _listed(positive, "positive")]
    parts += [of_bound(fit, name, 0, -1) for name in _listed(negative, "negative")]
    parts += [of_bound(fit, *pair, 1) for pair in _by_name(at_least, "at_least").items()]
    parts += [of_bound(fit, *pair, -1) for pair in _by_name(at_most, "at_most").items()]
    if matrix is not None:
        parts.append(of_matrix(fit, matrix, bound))
    elif bound is not None:
        raise KlicError("invalid_input", "bound= goes with matrix=. See also at_least=.")
    if not parts:
        raise KlicError("invalid_input", "Give a constraint, as in decreasing='dose'.")

    constraint, free = combined(parts), fit.estimates
    region = region_of(fit, constraint)
    if region.holds(region.points(free.theta))[0]:
        estimates = ConstrainedEstimates(free.model, free.rows, free.likelihood, free.peaks, region)
    else:
        estimates = estimate_within(region, free.rows, free)
        check_estimate(estimates, fit.observations)
    return ConstrainedFit(fit.family, fit.observations, estimates, fit, constraint, curves)


def _listed(names: Names, what: str) -> list[str]:
    listed = [] if names is None else list(names) if np.ndim(names) == 1 else [names]
    if not all(isinstance(name, str) for name in listed):
        raise KlicError("invalid_input", f"{what}= takes a name or a list of names, not {names!r}.")
    return list(dict.fromkeys(map(str, listed)))


def _by_name(given: Any, what: str) -> dict[str, Any]:
    if given is not None and not hasattr(given, "keys"):
        raise KlicError("invalid_input", f"{what}= takes a dict by name, not {given!r}.")
    return {} if given is None else dict(given)
