"""The pseudo-true parameter of any model under any truth."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.contract.information import Information
from klic_lab.errors import KlicError, listing
from klic_lab.families.distribution import as_truth
from klic_lab.families.family import Family
from klic_lab.limits import open_ended
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.model import model_of
from klic_lab.solver.support import widest_support

from .accuracy import discrepancy
from .divergence import numerical_divergence
from .expected_loglik import ExpectedLoglik
from .high_precision import (
    has_high_precision,
    in_high_precision,
    is_nearly_singular,
    running_off,
    turns_back,
)
from .joint import SIMPLER, Joint
from .moving_ends import at_moving_ends, filling_the_support, has_remote_ends
from .peak import at_limit, highest_peak, is_regular, moved_to, no_pseudo_true, peaks_on_nodes
from .projection import Projection

Attempt = tuple[Projection | KlicError, float]  # an answer, and an estimate of its error
_GOOD, _ENOUGH = 1e-9, 1e-8  # errors at which to look no further, and above which to refuse


@open_ended("Finding the closest member", SIMPLER)
def project(family: Family, truth: Any, fixed: bool = False) -> Projection:
    """The member of ``family`` closest to ``truth`` in KL divergence, by quadrature or summation.

    Args:
        family: The model. Any symbol in it that is not a parameter is a regressor.
        truth: A distribution from the library or ``scipy.stats``, a mixture, or a regression
            made with ``given``, with a number for every parameter.
        fixed: Whether a regression's design is the same in every sample.

    Returns:
        A `Projection`: the pseudo-true ``params``, the divergence ``kl``, and ``I``, ``J`` and the
        ``sandwich``, to about eight digits.

    Raises:
        KlicError: With cause ``support`` if the truth takes values that the model rules out,
            ``no_pseudo_true`` if every member is infinitely far from it, and ``not_unique`` if
            several are equally close. Every result is found twice, on different nodes; the cause
            is ``no_convergence`` if the two do not share eight digits, and ``too_large`` if they
            need too much work.

    Examples:
        >>> import klic_lab as kl
        >>> closest = kl.project(kl.Exponential, kl.Gamma(shape=4, scale=0.5))
        >>> print(f"{closest.params['scale']:.4f} {closest.kl:.4f} {closest.penalty:.4f}")
        2.0000 0.3629 0.2500
    """
    _, truth = model_of(family), as_truth(truth, fixed)
    joints = [Joint(truth, family.log_density, second) for second in (False, True)]
    with np.errstate(all="ignore"):
        _check_pair(family, joints[0])
        expected, best, least = _expected(family, joints[0]), None, np.inf
        for found, error in _attempts(expected, peaks_on_nodes(expected), joints):
            if best is None or error < min(least, 1e-3):
                best, least = found, error
            if least <= _GOOD:
                break
    if isinstance(best, Projection) and least <= _ENOUGH:
        return best
    raise best if isinstance(best, KlicError) else _imprecise(expected, least)


def _attempts(
    expected: ExpectedLoglik, candidates: list[Estimates], joints: list[Joint]
) -> Iterator[Attempt]:
    """Answers, the likeliest to be good first. Each is worked out only if it is asked for."""
    peak = candidates[0]
    in_many_digits = partial(in_high_precision, expected.model, joints)
    in_floats = partial(_twice_in_floats, expected, candidates, joints[1])
    if not has_high_precision(expected):
        yield in_floats()
    elif is_nearly_singular(expected, peak):
        yield from in_many_digits(peak.finite_params[0])
    elif has_remote_ends(expected, peak):
        yield from in_many_digits(peak.finite_params[0])
        yield in_floats()
    else:
        yield from _refined(in_floats(), expected, peak, joints)


def _refined(
    first: Attempt, expected: ExpectedLoglik, peak: Estimates, joints: list[Joint]
) -> Iterator[Attempt]:
    """The answer in floats, and then what many digits make of it."""
    found, start = first[0], peak.finite_params[0]
    if isinstance(found, KlicError):
        yield first
    elif found.status != "boundary":
        yield first
        start = found.params.to_numpy()
    elif not turns_back(joints, peak):  # so that the boundary is no mere effect of rounding
        yield first
        return
    yield from in_high_precision(expected.model, joints, start)
    if not peak.escape.any() and (limit := running_off(joints[0], peak)):
        yield from _attempts(expected, [limit], joints)


def _twice_in_floats(
    expected: ExpectedLoglik, candidates: list[Estimates], second: Joint
) -> Attempt:
    """The answer and its error, or a failure that more digits might overcome."""
    peak, found = candidates[0], None
    try:
        found = _in_floats(expected, candidates)
        other = _expected(expected.model.family, second)
        # Where rounding ends a climb to a limit is a matter of chance, so that climb is shared.
        again = [moved_to(other, peak)] if peak.status[0] == "boundary" else peaks_on_nodes(other)
        return found, max(discrepancy(found, _in_floats(other, again)), found._step_left)
    except KlicError as failure:
        if failure.cause == "no_convergence" or (not found and peak.status[0] == "not_unique"):
            return failure, np.inf
        if found:
            return found, np.inf
        raise


def _expected(family: Family, joint: Joint) -> ExpectedLoglik:
    moving = sp.Tuple(*family.template.support).has(*family.symbols)
    return ExpectedLoglik(model_of(family), joint, guard_ends=moving)


def _in_floats(expected: ExpectedLoglik, candidates: list[Estimates]) -> Projection:
    family, joint = expected.model.family, expected.joint
    if result := filling_the_support(family, joint) or at_moving_ends(expected, candidates[0]):
        return result
    peak = highest_peak(expected, candidates)
    if peak.status[0] == "boundary":
        if (face := _face(family, peak)) is not None:
            _check_pair(face, joint)
            on_face = _expected(face, joint)
            return _on_boundary(
                family, _in_floats(on_face, peaks_on_nodes(on_face)), peak.params[0]
            )
        peak = at_limit(expected, peak)
    result = _at_peak(expected, peak)
    if family.discrete == joint.response.discrete and result.kl == np.inf:
        raise no_pseudo_true(expected)
    return result


def _imprecise(expected: ExpectedLoglik, error: float) -> KlicError:
    digits = f", only to about {int(-np.log10(error))}" if error < 0.1 else ""
    return KlicError(
        "no_convergence",
        f"The {expected.model.family.name} closest to {expected.joint.response} cannot be found to "
        f"eight digits{digits}: the results magnify the last digits of the integrals, as they do "
        f"where I is nearly singular or a far tail matters.{expected.advice}",
    )


def _at_peak(expected: ExpectedLoglik, peak: Estimates) -> Projection:
    family, truth, status = peak.model.family, expected.joint.truth, peak.status[0]
    result = Projection(family, truth, np.nan, status, peak.params[0], peak.finite_params[0])
    if is_regular(expected, peak):
        at, escaped = expected.at(peak.theta[0]), peak.escape[0] != 0
        if expected.score_has_pole:
            raise KlicError(
                "no_convergence",
                f"The score of the closest {family.name} is infinite at its cusp, so I and J "
                "cannot be found to eight digits. For an exact answer, try derive.",
            )
        jacobian = np.diag(peak.shared_and_slopes[1, 0])
        held = peak.information.held[0] if escaped.any() else escaped
        moments = Information(at.I, at.J, jacobian, held, escaped)
        result = replace(result, _moments=moments, _outer=at.outer)
        if not escaped.any():
            whitened = at.score @ moments.root
            step = np.r_[whitened, (moments.root @ whitened)[peak.model.bounded]]
            result = replace(result, _step_left=abs(step).max(initial=0))
        if not escaped.any() and family.discrete == expected.joint.response.discrete:
            return replace(result, kl=max(float(at.kl), 0.0))
    return replace(result, kl=numerical_divergence(truth, result.distribution))


def _check_pair(family: Family, joint: Joint) -> None:
    if missing := [s for s in family.regressors if s.name not in joint.design]:
        raise KlicError(
            "invalid_input",
            f"{family.name} needs a value for {listing(missing)}: put a number in its place (with "
            ".fix for a parameter) or, for a regressor, give the truth its law with .given.",
        )
    response, _ = joint.design_nodes
    if family.discrete and (response.nodes()[1] % 1).any():
        raise KlicError(
            "support",
            f"{family.name} is a model for whole numbers, and {joint.response} takes other values.",
        )
    columns = [response.at[symbol.name] for symbol in family.regressors]
    (low, high), (widest, open_ends) = family.support, widest_support(family)
    lowest, highest = widest(*columns)
    # An end that moves can reach any value, but not infinity.
    lowest = lowest if low.has(-sp.oo) else np.maximum(lowest, -1e300)
    highest = highest if high.has(sp.oo) else np.minimum(highest, 1e300)
    if response.strays(lowest, highest).any():
        raise KlicError(
            "support",
            f"{family.name} allows only values from {low} to {high}, and {joint.response} takes "
            "others, so every member is infinitely far from it. Choose a wider model.",
        )
    if joint.response.discrete and not family.discrete:
        row, y, _ = response.nodes()
        ends = np.broadcast_to(np.c_[lowest, highest], (row.max() + 1, 2))[row]
        if (fatal := (y[:, None] == ends) & open_ends).any():
            raise KlicError(
                "support",
                f"{joint.response} takes the value {ends[fatal][0]:g}, at which the log-density of "
                f"{family.name} is infinite. Choose a model for counts.",
            )


def _face(family: Family, found: Estimates) -> Family | None:
    """The smaller family on the boundary that the solver ran to, if the family includes it."""
    escaped = found.escape[0] != 0
    return _fixed(family, tuple(compress(zip(family.names, found.params[0], strict=True), escaped)))


@lru_cache(maxsize=64)
def _fixed(family: Family, values: tuple[tuple[str, float], ...]) -> Family | None:
    try:
        face = family.fix(**{name: sp.nsimplify(value) for name, value in values})
    except KlicError:
        return None
    undefined = face.log_density.has(sp.nan) or face.log_density.has(-sp.oo, sp.oo)
    return None if undefined and not family.log_density.has(-sp.oo) else face


def _on_boundary(family: Family, face: Projection, ends: np.ndarray) -> Projection:
    """The projection on a face of the family, with the parameters that define the face put back."""
    free = np.isin(family.names, face.family.names)
    values = ends.copy()
    values[free] = face.params

    def padded(matrix: Any) -> np.ndarray:
        whole = np.eye(len(free))
        whole[np.ix_(free, free)] = matrix
        return whole

    if (inner := face._moments) is None:
        return Projection(family, face.truth, face.kl, "boundary", values, values)
    held, on_boundary = ~free, ~free
    held[free], on_boundary[free] = inner.held, inner.on_boundary
    I, J, jacobian, outer = map(padded, (inner.I, inner.J, inner.jacobian, face._outer))
    moments = Information(I, J, jacobian, held, on_boundary)
    return Projection(family, face.truth, face.kl, "boundary", values, values, moments, outer)
