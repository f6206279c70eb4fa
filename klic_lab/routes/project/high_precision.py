"""Newton's method on fixed nodes in many digits, for pairs whose derivatives cancel in floats."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp

from klic_lab.contract.information import Information
from klic_lab.families.member import Member
from klic_lab.limits import spend
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.links import from_range
from klic_lab.solver.model import Model
from klic_lab.solver.newton import Outcome
from klic_lab.symbolic.compiling import LogAddExp, ready_for_cse
from klic_lab.symbolic.symbols import count_parts

from .accuracy import discrepancy
from .expected_loglik import ExpectedLoglik
from .joint import Joint
from .moving_ends import holds_the_truth
from .projection import Projection

_DIGITS = 80
_NARROW = 1e-3  # the truth's spread, as a share of its distance from an end of the model's support
_LEAST_WEIGHT = 1e-32, 1e-26  # of a node, in the first opinion and in the second
_MOST_STEPS = 40
_FURTHER = 10  # than the search on nodes takes a parameter that runs off, in its log
_SPECIAL = ("polygamma", "loggamma")


def has_high_precision(expected: ExpectedLoglik) -> bool:
    """Whether the pair is smooth and small enough for this method."""
    model, family = expected.model, expected.model.family
    smooth = model.has_hessian and (family.regular or not family.discrete)
    return bool(smooth and expected.k and not expected.joint.design)


def is_nearly_singular(expected: ExpectedLoglik, peak: Estimates) -> bool:
    """Whether the truth is so narrow that I loses its digits, as a gamma's does far from zero."""
    joint, family = expected.joint, expected.model.family
    if joint.design or family.discrete or joint.response.discrete or not family.traits.one_peak:
        return False
    y = expected.on_nodes.rows.y[0]
    centre = y @ expected.weights
    room = min(abs(centre - float(end)) for end in family.support) if family.regular else np.inf
    if not np.abs(y - centre) @ expected.weights < _NARROW * room < np.inf:
        return False
    if not (means := Precise(expected.model, joint).means(peak.theta[0])):
        return False
    I = means.I.astype(float)
    unit = np.abs(I.diagonal()) ** -0.5
    return abs(np.linalg.eigvalsh(I * np.outer(unit, unit))[0]) < 1e-6


def in_high_precision(
    model: Model, joints: list[Joint], start: np.ndarray
) -> Iterator[tuple[Projection, float]]:
    """The peak near some parameters and its error, if it is found."""
    opinions = [Precise(model, joint) for joint in joints]
    theta, found = opinions[0].coordinates(start), list[Projection]()
    for precise in opinions:
        peak = precise.climb(theta, np.ones(len(theta), bool))
        if not (peak and (result := precise.projection(*peak))):
            return
        theta, found = peak[0], [*found, result]
    if holds_the_truth(found[0], joints[0]):
        yield found[0], discrepancy(*found)


def turns_back(joints: list[Joint], peak: Estimates) -> bool:
    """Whether what runs off in floats has a peak short of the boundary, as a t of 10⁸ df has."""
    way, held = peak.escape[0], peak.information.held[0]
    if not (peak.model.family.regular and peak.model.bounded[way != 0].all() and held.any()):
        return False
    far, slopes = peak.theta[0] + _FURTHER * way, []
    for joint in joints:
        found = Precise(peak.model, joint).climb(far, ~held)
        if not found or (slope := (found[1].score * way)[held].min()) >= 0:
            return False
        slopes.append(slope)
    return bool(abs(slopes[0] / slopes[1] - 1) < 0.01)


def running_off(joint: Joint, peak: Estimates) -> Estimates | None:
    """A climb that rounding halted on a ridge, as one to a limit, if the ridge goes on rising."""
    start, model = peak.theta[0], peak.model
    end = model.family.regular and Precise(model, joint).climb(start, np.isfinite(start), 4)
    if not end or (abs(step := (end[0] - start).astype(float) / 4) * model.bounded).max() < 1:
        return None
    peaks = peak.peaks._replace(outcome=np.array([Outcome.ESCAPED]), step=step[None])
    return Estimates(model, peak.rows, peak.likelihood, peaks)


class _Means(NamedTuple):
    log_f: Any
    score: np.ndarray
    I: np.ndarray
    scores: np.ndarray  # at each node


@dataclass
class Precise:
    """The mean log-likelihood over a truth's nodes, in mpmath."""

    model: Model
    joint: Joint

    @cached_property
    def _constants(self) -> list[float]:
        """An end of the support is kept only from the truth's centre, so that it can meet the
        truth's own end at finite coordinates."""
        centre = float(self.joint.design_nodes[0].rules[0].outline.centre[0])
        return [centre, centre, 0.0]

    def coordinates(self, params: np.ndarray) -> np.ndarray:
        ranges = zip(params, self.model.ends(*self._constants), strict=True)
        return np.array([from_range(value, *ends) for value, ends in ranges], float)

    @cached_property
    @mpmath.workdps(_DIGITS)
    def _nodes(self) -> tuple[np.ndarray, np.ndarray, Any]:
        """The nodes, their weights, and the mean of the truth's log-density."""
        truth, quadrature = self.joint.response, self.joint.design_nodes[0]
        least = _LEAST_WEIGHT[self.joint.second]
        _, y, weights = quadrature.nodes()
        y, weights = _many_digits(y[weights > least]), _many_digits(weights[weights > least])
        log_g = truth.logpdf(y.astype(float))
        if isinstance(truth, Member) and (formula := _log_density(truth)):
            # Rounding in the truth's own density is magnified as much as any other error.
            x, lengths, masses = quadrature.rules[0].points()
            y, lengths = _many_digits(x[masses > least]), _many_digits(lengths[masses > least])
            log_g = np.array([formula(node) for node in y])
            weights = np.array([mpmath.exp(value) for value in log_g]) * lengths
        weights = weights / weights.sum()
        return y, weights, weights @ log_g

    @mpmath.workdps(_DIGITS)
    def means(self, theta: np.ndarray) -> _Means | None:
        """None where the model rules out a node, or a derivative has no formula."""
        if not (parts := _parts(self.model)):
            return None
        y, weights, _ = self._nodes
        spend(len(y) * len(theta) * count_parts(self.model.log_likelihood))
        slots = _many_digits([*theta, *self._constants])
        try:
            lines = np.array([parts(node, *slots) for node in y])
        except (ArithmeticError, TypeError, ValueError):
            return None
        means = np.array([mpmath.fdot(weights, column) for column in lines.T])
        if not all(isinstance(mean, mpmath.mpf) and mpmath.isfinite(mean) for mean in means):
            return None
        k = len(theta)
        I = np.empty((k, k), object)
        I[np.triu_indices(k)] = I.T[np.triu_indices(k)] = -means[1 + k :]
        return _Means(means[0], means[1 : 1 + k], I, lines[:, 1 : 1 + k])

    @mpmath.workdps(_DIGITS)
    def climb(
        self, start: np.ndarray, free: np.ndarray, reach: float = np.inf
    ) -> tuple[np.ndarray, _Means] | None:
        """The peak in the ``free`` coordinates and the means there, if Newton's method finds it.

        The climb also ends once a logarithmic coordinate has moved by ``reach``.
        """
        theta, logarithmic = _many_digits(start), self.model.bounded
        means, step = self.means(theta), 0 * theta
        for _ in range(_MOST_STEPS if means else 0):
            assert means
            if not step.any():
                step[free] = _uphill(means.I[np.ix_(free, free)], means.score[free])
                length = max([0, *abs(step[logarithmic])])
                arrived = abs(step @ means.score) < 1e-44 and length < 1e-12
                if arrived or (abs(theta - start)[logarithmic] > reach).any():
                    return theta, means
                step = step / max(1, length)
            trial = self.means(theta + step)
            # A bent ridge is followed more quickly if the value may dip a little on the way.
            if trial and trial.log_f > means.log_f - 1e-3:
                theta, means, step = theta + step, trial, 0 * step
            else:
                step = step / 4
        return None

    @mpmath.workdps(_DIGITS)
    def projection(self, theta: np.ndarray, means: _Means) -> Projection | None:
        """The results at a peak; None if I is not positive definite there."""
        try:
            # An upper triangular root, so that I is 1 and the Jacobian is triangular.
            root = np.array((mpmath.cholesky(mpmath.matrix(means.I.tolist())) ** -1).T.tolist())
        except (ArithmeticError, ValueError):
            return None
        _, weights, log_g = self._nodes
        scores, free = (means.scores @ root).astype(float), np.zeros(len(theta), bool)
        J = (scores.T * weights.astype(float)) @ scores
        params, slopes = np.array(self.model.in_parameters(*theta.astype(float), *self._constants))
        moments = Information(np.eye(len(J)), J, slopes[:, None] * root.astype(float), free, free)
        family, truth = self.model.family, self.joint.truth
        alike = family.discrete == self.joint.response.discrete
        kl = max(float(log_g - means.log_f), 0.0) if alike else np.inf
        return Projection(family, truth, kl, "converged", params, params, moments, J)


def _uphill(I: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Newton's step, with every curvature taken to be downward."""
    if not len(score):
        return score
    unit = np.array([(abs(entry) or 1) ** -0.5 for entry in I.diagonal()])
    values, vectors = mpmath.eigsy(mpmath.matrix((I * np.outer(unit, unit)).tolist()))
    axes = np.array(vectors.tolist()) * unit[:, None]
    return axes @ (score @ axes / np.array([max(abs(value), 1e-40) for value in values]))


def _many_digits(values: Any) -> np.ndarray:
    return np.array([mpmath.mpf(value) for value in values], object)


@lru_cache(maxsize=16)
def _parts(model: Model) -> Any:
    """The log-density, the score and the Hessian's upper triangle."""
    log_f = model.log_likelihood.replace(LogAddExp, lambda u, v: sp.log(sp.exp(u) + sp.exp(v)))
    coordinates = model.coordinates
    score = [log_f.diff(u) for u in coordinates]
    hessian = [entry.diff(u) for j, entry in enumerate(score) for u in coordinates[j:]]
    return _in_mpmath(model.kernel.arguments, [log_f, *score, *hessian])


@lru_cache(maxsize=16)
def _log_density(truth: Member) -> Callable[[Any], Any] | None:
    symbols = [*truth.family.parameters, *truth.family.regressors]
    function = _in_mpmath([truth.family.x, *symbols], [truth.family.log_density])
    values = _many_digits([float(truth.values[symbol.name]) for symbol in symbols])
    return function and (lambda x: mpmath.re(function(x, *values)[0]))


def _in_mpmath(arguments: list[sp.Symbol], formulas: list[sp.Expr]) -> Any:
    """None if a derivative has no formula."""
    if sp.Tuple(*formulas).has(sp.Derivative, sp.DiracDelta):
        return None
    # A special function of the parameters alone is the same at every node.
    special = {name: lru_cache(maxsize=16)(getattr(mpmath, name)) for name in _SPECIAL}
    formulas = ready_for_cse(formulas, _DIGITS)
    return sp.lambdify(arguments, formulas, [special, "mpmath"], cse=True, dummify=True)
