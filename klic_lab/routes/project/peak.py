"""The highest peak of the mean log-likelihood: found on fixed nodes, then climbed exactly."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq

from klic_lab.errors import KlicError
from klic_lab.limits import spend
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.guesses import coordinates_of
from klic_lab.solver.likelihood import Likelihood
from klic_lab.solver.maximise import estimate
from klic_lab.solver.newton import Outcome, Peaks, safeguarded_newton
from klic_lab.solver.starts import has_one_peak, starting_points

from .expected_loglik import ExpectedLoglik

_TILTS = 1e-9 * np.array([[0], [-1], [1]])
_RIVAL = 0.02  # a peak this close to the highest on the fixed nodes may really be higher
_SETTLED = 1e-20  # a Newton step whose decrement is below this changes no result
_TIE = 1e-11


def peaks_on_nodes(expected: ExpectedLoglik) -> list[Estimates]:
    """Every peak on the fixed nodes that might be the highest, best first."""
    on_nodes, k = expected.on_nodes, expected.k
    starts = 1 if has_one_peak(expected.model) else 80
    spend(2000 * k**2, 15 * starts * on_nodes.rows.n * k**2)
    candidates = _on_kink(expected) if on_nodes.model.kinks else _candidates(on_nodes)
    return [_estimates(on_nodes, peaks) for peaks in candidates]


def highest_peak(expected: ExpectedLoglik, candidates: list[Estimates]) -> Estimates:
    """The one maximiser, from the `peaks_on_nodes`; the reason that there is none is raised."""
    on_nodes, best = expected.on_nodes, candidates[0]
    if best.peaks.outcome[0] == Outcome.ESCAPED and best.found[0]:
        return best
    if on_nodes.model.family.branches.jumps:
        return _at_jump(expected, best)
    if is_regular(expected, best):
        best = _estimates(on_nodes, _climbed(expected, best.peaks))
    if not (best.found[0] and np.isfinite(expected.at(best.theta[0]).kl)):
        raise _failure(expected, best)
    found = [best]
    for place, peaks in enumerate((other.peaks for other in candidates[1:]), start=1):
        steps = peaks.theta - np.vstack([earlier.theta for earlier in candidates[:place]])
        distances = np.vecdot(steps @ expected.at(best.theta[0]).I, steps)
        if peaks.outcome[0] == Outcome.CONVERGED and (np.abs(distances) > 1e-10).all():
            found.append(_estimates(on_nodes, _climbed(expected, peaks)))
    kls = {peak: expected.at(peak.theta[0]).kl for peak in found if peak.found[0]}
    best = min(kls, key=kls.__getitem__)
    for rival, kl in kls.items():
        tied = kl - kls[best] < _TIE * (1 + abs(kl))
        if tied and _apart(expected, best.theta[0], rival.theta[0]) > 1e-12:
            raise _not_unique(expected, f"at {_point(best)} and at {_point(rival)}")
    return best


def is_regular(expected: ExpectedLoglik, peak: Estimates) -> bool:
    """Whether Newton's method can reach a peak, and I and J describe the estimate around it."""
    family = expected.model.family
    # Without regressors, an end that meets the truth's has been dealt with already.
    may_meet = sp.Tuple(*family.template.support).has(*family.regressors) and not family.regular
    if not family.regular and (peak.peaks.outcome[0] == Outcome.ESCAPED or family.discrete):
        return False
    return bool(peak.has_hessian[0]) if may_meet else expected.has_hessian(peak.theta[0])


def _at_jump(expected: ExpectedLoglik, peak: Estimates) -> Estimates:
    """The peak of a density that jumps, which no slope leads to, if the nodes have found it."""
    theta = peak.theta[0]
    steps = np.kron([[1], [-1]], np.diag(1 + np.abs(theta)))
    wide, narrow = (
        np.array([expected.at(near).kl for near in theta + size * steps]) - expected.at(theta).kl
        for size in (1e-3, 1e-8)
    )
    if (np.abs(wide) < 1e-13).any():
        raise _not_unique(expected, f"a whole range through {_point(peak)}")
    if narrow.min() > -1e-12:
        return peak
    raise KlicError(
        "irregular",
        f"The density of {peak.model.family.name} jumps at a point that moves with its parameters. "
        f"Its closest member is near {_point(peak)}, and can be found to eight digits only with "
        "that point fixed.",
    )


def at_limit(expected: ExpectedLoglik, peak: Estimates) -> Estimates:
    """A peak on a boundary, followed outward until the other coordinates' moments are settled."""
    if not is_regular(expected, peak):
        return peak
    theta, way, free = peak.theta[0].copy(), peak.escape[0], ~peak.information.held[0]
    block, before = np.ix_(free, free), np.nan
    for _ in range(8):
        for _ in range(6):
            at = expected.at(theta)
            if not np.isfinite(at.I[block]).all():
                raise _failure(expected, moved_to(expected, peak, theta))
            step = np.linalg.lstsq(at.I[block], at.score[free])[0]
            if abs(step @ at.score[free]) < _SETTLED:
                break
            theta[free] += step
        sizes = abs(at.I[block].diagonal()) ** 0.5
        now = np.nan_to_num(np.stack([at.I[block], at.J[block]]) / np.outer(sizes, sizes))
        now = np.r_[at.kl, now.ravel(), np.log(sizes)]
        if np.allclose(now, before, 3e-9, 3e-9):
            return moved_to(expected, peak, theta)
        before = now
        theta = theta + way * np.where(expected.model.bounded, 3, 19 * abs(theta))
    raise expected.unsettled()


def moved_to(expected: ExpectedLoglik, peak: Estimates, theta: Any = None) -> Estimates:
    """The same outcome on these nodes, and perhaps at another point."""
    peaks = peak.peaks if theta is None else peak.peaks._replace(theta=theta[None])
    return _estimates(expected.on_nodes, peaks)


def peak_near(expected: ExpectedLoglik, params: np.ndarray) -> Estimates:
    """The peak that Newton's method reaches from some parameters."""
    theta = coordinates_of(expected.model, expected.on_nodes.rows, params)[None]
    start = Peaks(theta, np.zeros(1), np.array([Outcome.CONVERGED]), 0 * theta)
    return _estimates(expected.on_nodes, _climbed(expected, start))


def _estimates(on_nodes: Likelihood, peaks: Peaks) -> Estimates:
    return Estimates(on_nodes.model, on_nodes.rows, on_nodes, peaks)


def _solve(on_nodes: Likelihood, factors: np.ndarray, starts: np.ndarray | None) -> list[Peaks]:
    """A peak for each line of ``factors``, which multiply the weights."""
    rows = replace(on_nodes.rows, weights=on_nodes.rows.weights * factors)
    peaks = estimate(on_nodes.model, rows, starts).peaks
    return [Peaks(*(record[[place]] for record in peaks)) for place in range(len(factors))]


def _candidates(on_nodes: Likelihood) -> list[Peaks]:
    """Every peak on the fixed nodes that might be the highest, best first."""
    if not on_nodes.model.family.regular:  # only the solver's own search can use a barrier
        return _solve(on_nodes, np.ones((1, 1)), None)
    starts = starting_points(on_nodes)[0] if on_nodes.k else np.empty((1, 0))
    starts = starts[~np.isnan(starts).any(1) | (np.arange(len(starts)) == 0)]
    peaks = _solve(on_nodes, np.ones((len(starts), 1)), starts)
    # A spike of infinite height is no answer while there is a proper peak.
    proper = [peak for peak in peaks if peak.outcome[0] <= Outcome.FLAT]
    proper.sort(key=lambda peak: -peak.value[0] - 1e-12 * (peak.outcome[0] == Outcome.CONVERGED))
    return [peak for peak in proper if peak.value >= proper[0].value - _RIVAL] or peaks[:1]


def _on_kink(expected: ExpectedLoglik) -> list[Peaks]:
    """The peak of a kinked likelihood, which may be a plateau: tilting finds its two ends."""
    on_nodes = expected.on_nodes
    if expected.joint.continuous:
        return _solve(on_nodes, np.ones((1, 1)), None)
    rank = on_nodes.rows.y.argsort().argsort() / on_nodes.rows.n
    peak, *ends = _solve(on_nodes, 1 + _TILTS * rank, None)
    low, high = (end.theta[0] for end in ends)
    if np.abs((high - low) * expected.score_sizes(low)).max() > 1e-4:
        kls = [expected.at(theta).kl for theta in (low, (low + high) / 2, high)]
        if np.ptp(kls) < _TIE * (1 + abs(kls[0])):
            span = (_point(_estimates(on_nodes, end)) for end in ends)
            raise _not_unique(expected, "all those from {} to {}".format(*span))

        def slope(share: float) -> float:
            return expected.at(low + share * (high - low)).score @ (high - low)

        # The peak lies between two nodes, where the density may be too low for Newton's method.
        if slope(0) > 0 > slope(1):
            return [
                peak._replace(theta=(low + brentq(slope, 0, 1, xtol=1e-8) * (high - low))[None])
            ]
    return [peak]


def _climbed(expected: ExpectedLoglik, peaks: Peaks) -> Peaks:
    """The same peak, free of the error in the fixed nodes."""
    if peaks.outcome[0] in (Outcome.FLAT, Outcome.UNBOUNDED) or not expected.k:
        return peaks
    if expected.joint.second:  # so that it does not share the first's rounding of the parameters
        peaks = peaks._replace(theta=peaks.theta + 1e-13 * expected.model.bounded)
    for _ in range(3):
        start, moments = peaks.theta[0], expected.at(peaks.theta[0])
        peaks = safeguarded_newton(expected, peaks.theta, np.zeros(1, int), expected.model.bounded)
        if peaks.outcome[0] != Outcome.CONVERGED:
            break
        if _apart(expected, start, peaks.theta[0]) < _SETTLED:
            expected.known[peaks.theta[0].tobytes()] = moments
            break
    else:  # rounding may keep a climb from settling, but it must not be left short of eight digits
        if _apart(expected, start, peaks.theta[0]) > 1e-16:
            peaks.outcome[0] = Outcome.FAILED
    return peaks


def _apart(expected: ExpectedLoglik, peak: np.ndarray, theta: np.ndarray) -> float:
    """The squared distance from a peak, in the metric of I."""
    return abs((theta - peak) @ expected.at(peak).I @ (theta - peak))


def _point(peak: Estimates) -> str:
    named = zip(peak.model.family.names, peak.finite_params[0], strict=True)
    return ", ".join(f"{name} = {value:.8g}" for name, value in named)


def _not_unique(expected: ExpectedLoglik, where: str) -> KlicError:
    return KlicError(
        "not_unique",
        f"Several members of {expected.model.family.name} are equally close to "
        f"{expected.joint.response}: {where}. An estimate may settle near any of them.",
    )


def no_pseudo_true(expected: ExpectedLoglik) -> KlicError:
    """The error for a model whose members are all infinitely far from the truth."""
    return KlicError(
        "no_pseudo_true",
        f"The mean log-likelihood of {expected.model.family.name} under "
        f"{expected.joint.response} is −∞ for every member, so none is closest. Choose a model "
        "with heavier tails.",
    )


def _failure(expected: ExpectedLoglik, peak: Estimates) -> KlicError:
    name, truth, status = peak.model.family.name, expected.joint.response, peak.status[0]
    moments = expected.at(peak.theta[0])
    # A very heavy tail drags the peak so far out that only the Hessian shows the divergence.
    wild = np.isinf(moments.I).any()
    if moments.kl == np.inf or (wild and not expected.joint.design):
        return no_pseudo_true(expected)
    if wild:
        return KlicError(
            "irregular",
            f"The information of {name} is infinite under {truth}, as it is for a regressor with "
            "no variance, so the usual theory does not apply.",
        )
    if status == "not_unique":
        flat = _not_unique(expected, f"to within rounding, a whole range through {_point(peak)}")
        return KlicError("not_unique", f"{flat}{expected.advice if expected.joint.design else ''}")
    if status == "unbounded":
        return KlicError(
            "unbounded",
            f"The mean log-likelihood of {name} under {truth} has no upper bound: the model can "
            "put a spike on a value that has positive probability.",
        )
    return expected.unsettled()
