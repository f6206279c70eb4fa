"""Higher peaks of a regression that is not concave, which pass through its extreme rows.

Where a row's log-likelihood levels off, as a normal's does when a log link takes its mean to 0,
a steep curve can give up most of the rows in order to fit one gross outlier. How far a sample is
searched depends on that sample alone, so a fold or a resample gets what a fit to its rows would.
"""

from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from klic_lab.lazy import lazy
from klic_lab.limits import Cost

from .balance import resolve_flat_peaks, slope_and_bend
from .climb import climb
from .estimates import Estimates
from .guesses import working_response
from .likelihood import Likelihood
from .model import Model
from .newton import Outcome, Peaks
from .rows import piece
from .steep_curves import steep_starts
from .sums import along, weighted

_INFLUENTIAL = 0.2  # in simulations, every sample with a higher peak had a row of twice this
# A steep curve is sought if its cost is below these; in simulations none won at more than 1.6.
_ROOM, _ROOM_WITH_OUTLIER = 1.15, 2
_ROUNDS = 3
_TRIALS = 8
_TOGETHER = 16  # samples whose curves are climbed in one batch


@lru_cache(maxsize=256)
@np.errstate(all="ignore")
def levels_off(model: Model) -> bool:
    """Whether a row's log-likelihood can bend upwards to a limit as its predictor runs off."""
    if not (model.link and model.family.regular):
        return False
    # It is judged on a grid of responses, values of the other parameters, and predictors.
    family, far = model.family, 1e7 if model.link == "identity" else 30
    low, high = (float(end.subs(dict.fromkeys(family.regressors, 30))) for end in family.support)
    y = np.array([-9, -1, 0, 0.02, 0.3, 0.9, 1, 2, 9, 30])
    y += low if low > -np.inf else min(high, 0)
    y = y[(low <= y) & (y <= high) & ((y % 1 == 0) | (not family.discrete))]
    lines = product(y, (-1.5, 0.2, 2.5), (1, 0)[: 1 + model.censored])
    y, coordinate, event = np.array(list(lines)).T[..., None]
    eta = np.r_[-far, np.linspace(-5.9, 6.1, 25), far] + 0 * y
    columns = [y, *[30 + 0 * y] * len(family.regressors), *[event] * model.censored]
    slots = [eta, *[coordinate] * len(model.shared), 0, 0, 0]
    slope, bend = (part + 0 * eta for part in slope_and_bend(model, columns, slots))
    convex = (bend > 1e-6 * (1 + abs(slope)))[:, 1:-1].any(1)
    return bool((convex & (abs(slope[:, [0, -1]]) < 1e-4).any(1)).any())


def through_extreme_rows(likelihood: Likelihood, peaks: Peaks) -> None:
    """Replace each sample's peak by any higher one that a curve through an extreme row leads to."""
    standing = _Standing(likelihood, peaks.theta.copy())
    if (searched := np.flatnonzero(_contested(likelihood, peaks, standing))).size:
        n, p = likelihood.rows.n, likelihood.rows.p
        job = f"Searching for a peak through the outliers of {n:,} rows and {p:,} columns"
        advice = "Correct the outliers, or give start= to keep the peak that it leads to."
        with search_cost(likelihood).accept(job, advice):
            for first in range(0, len(searched), _TOGETHER):
                _search(likelihood, peaks, searched[first : first + _TOGETHER], standing.target)
    resolve_flat_peaks(likelihood, peaks)


def search_cost(likelihood: Likelihood) -> Cost:
    """That of `_search` in one sample."""
    rows, n, p = likelihood.rows, likelihood.rows.n, likelihood.rows.p
    closed = likelihood.model.family.survival is not None
    tails = 0 if closed or rows.event is None else n * (1 - rows.event.mean())
    return Cost(numbers=2e4 * n * p + 5e7 * tails, products=1e4 * n * p**2, calls=8000)


@np.errstate(all="ignore")
def share_searched(likelihood: Likelihood, peaks: Peaks) -> float:
    """About what share of one sample's refits need the search, from a few fixed resamples."""
    rows, standing = likelihood.rows, _Standing(likelihood, peaks.theta)
    if standing.influence[0] < _INFLUENTIAL and standing.cost_of_steepness[0] > _ROOM:
        return 0
    weights = np.random.default_rng(0).poisson(standing.weights, (_TRIALS, rows.n)).astype(float)
    weights[0] = standing.weights[0]
    trials = Likelihood(likelihood.model, replace(rows, weights=weights))
    found = climb(trials, peaks.theta.repeat(_TRIALS, 0), np.arange(_TRIALS))
    contested = _contested(trials, found, _Standing(trials, found.theta.copy()))
    return 1 if contested[0] else float(contested.mean())


def _contested(likelihood: Likelihood, peaks: Peaks, standing: "_Standing") -> np.ndarray:
    """Which samples may have a higher peak."""
    influential = ~(standing.influence < _INFLUENTIAL)
    contested = ~(standing.cost_of_steepness > np.where(influential, _ROOM_WITH_OUTLIER, _ROOM))
    # A peak on a boundary of the other parameters is as good as one beside it.
    first = Estimates(likelihood.model, likelihood.rows, likelihood, peaks)
    contested |= ~first.found | first.escape[:, : likelihood.rows.p].any(1)
    if (probed := np.flatnonzero(influential & ~contested)).size:
        contested[probed] = _has_rival(likelihood, peaks, probed, standing.probes(probed))
    return contested


def _has_rival(
    likelihood: Likelihood, peaks: Peaks, which: np.ndarray, probes: list[np.ndarray]
) -> np.ndarray:
    """Whether any of a few starts leads anywhere but to the sample's peak; it takes a higher."""
    rival, value = np.zeros(len(which), bool), peaks.value[which]
    for starts in probes:
        if (tried := np.flatnonzero(np.isfinite(starts).all(1))).size:
            others = climb(likelihood, starts[tried], which[tried])
            rival[tried] |= (abs(others.value - value[tried]) > 1e-7) & (others.value > -np.inf)
            peaks.put_higher(which[tried], others, 1e-9)
    return rival


def _search(likelihood: Likelihood, peaks: Peaks, which: np.ndarray, target: np.ndarray) -> None:
    """Climb from many steep curves, and again about each new peak."""
    for attempt in range(_ROUNDS):
        starts = [
            steep_starts(
                likelihood,
                peaks.theta[sample],
                sample,
                piece(target, sample, slice(None)),
                np.random.default_rng(attempt),
            )
            for sample in which.tolist()
        ]
        owners, before = which.repeat([len(some) for some in starts]), peaks.merit
        others = climb(likelihood, np.vstack(starts), owners)
        # The steepest peaks are too far off for one climb.
        late = (others.outcome >= Outcome.UNBOUNDED) & (others.value > before[owners])
        if late.any():
            others.put(late, climb(likelihood, others.theta[late], owners[late]))
        highest = np.lexsort([-np.nan_to_num(others.merit, nan=-np.inf), owners])
        peaks.put_higher(which, others.among(highest[owners.searchsorted(which)]), 1e-9)
        if not (which := which[peaks.merit[which] > before[which]]).size:
            return


class _Standing:
    """How each row stands at each sample's peak. Arrays are samples by rows."""

    def __init__(self, likelihood: Likelihood, theta: np.ndarray) -> None:
        model, rows = likelihood.model, likelihood.rows
        assert rows.design
        self.likelihood, self.theta, self.X = likelihood, theta, rows.design.columns
        self.offset = 0 if rows.offset is None else rows.offset
        self.shared = [slot[:, None] for slot in likelihood.shared(theta, np.arange(len(theta)))]
        self.eta = along(self.X, theta[:, : rows.p])
        self.weights = np.broadcast_to(1 if rows.weights is None else rows.weights, self.eta.shape)
        target = working_response(model, rows)
        least, most = (end(target + self.offset, 1, keepdims=True) for end in (np.min, np.max))
        reach = 1e6 * (most - least) if model.link == "identity" else 30
        below, ideal, above = (
            self._values(eta) for eta in (least - reach, target + self.offset, most + reach)
        )
        # A response that the link cannot reach, as a log cannot one below 0, is best at its end.
        target = np.where(below > np.fmax(ideal, above), least - 1 - self.offset, target)
        self.target = np.where(above > np.fmax(ideal, below), most + 1 - self.offset, target)
        best = np.fmax(ideal, limit := np.fmax(below, above))
        self.deviance = self._weighted(np.fmax(best - self._values(self.eta + self.offset), 0))
        self.forfeit = self._weighted(np.where(np.isnan(limit), np.inf, best - limit))

    def _values(self, eta: np.ndarray) -> np.ndarray:
        return self.likelihood.model.kernel.values(*self.likelihood.columns, eta, *self.shared)[0]

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        return weighted(values, self.likelihood.rows.weights, self.eta).astype(float)

    @lazy
    def cost_of_steepness(self) -> np.ndarray:
        """The least deviance of a curve that gives up nearly every row, over the present one.

        It may keep as many rows as it has coefficients, and any crowd of outliers.
        """
        forfeits = np.where(self._crowd, 0, self.forfeit)
        each = np.arange(len(forfeits))[:, None]
        for _ in range(self.likelihood.rows.p):
            kept = each, forfeits.argmax(1, keepdims=True)
            # Its copies go with it, but not other rows that have the same response.
            copies = abs(self.eta - self.eta[kept]) <= 1e-12 * abs(self.eta[kept])
            forfeits[copies & (forfeits == forfeits[kept]) & (forfeits < np.inf)] = 0
        return forfeits.sum(1) / self.deviance.sum(1)

    @lazy
    def _crowd(self) -> np.ndarray:
        """The outliers, if they have most of the deviance. As copies, they have little each."""
        total = self.deviance.sum(1, keepdims=True)
        outlying = self.deviance * self.weights.sum(1, keepdims=True) > 5 * self.weights * total
        return outlying & (self.deviance.sum(1, where=outlying, keepdims=True) > 0.6 * total)

    @lazy
    def _pulls(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of the coefficients' information, and each row's leverage."""
        slots = [self.eta + self.offset, *self.shared]
        bend = slope_and_bend(self.likelihood.model, self.likelihood.columns, slots)[1]
        bend, X = abs(np.nan_to_num(self._weighted(bend))), self.X
        inverse = np.linalg.pinv((X * bend[:, None]) @ X.mT, hermitian=True)
        return inverse, bend * (X * (inverse @ X)).sum(1)

    @lazy
    def influence(self) -> np.ndarray:
        """The most that one row has of the deviance, or half its leverage; 1 for a crowd."""
        if self.likelihood.model.kinks:  # the peak passes through rows, which have all the leverage
            return np.ones(len(self.eta))
        share = self.deviance.max(1) / self.deviance.sum(1)
        return np.max([share, self._pulls[1].max(1) / 2, self._crowd.any(1)], 0)

    def probes(self, which: np.ndarray) -> list[np.ndarray]:
        """Starts that fit the most influential rows, and that leave them out."""
        p, each = self.likelihood.rows.p, np.arange(len(which))
        X = np.broadcast_to(self.X, (len(self.eta), *self.X.shape[1:]))[which]
        inverse, leverage = (part[which] for part in self._pulls)
        gaps, weights = (self.target - self.eta)[which], self.weights[which]
        deviance = self.deviance[which]
        worst, heaviest = np.argsort(-deviance)[:, :3].T, leverage.argmax(1)
        moves = []
        for rank, row in enumerate(worst):
            toward = np.matvec(inverse, X[each, :, row])
            length = gaps[each, row] / np.vecdot(toward, X[each, :, row])
            matters = deviance[each, row] > (0.1 * deviance.sum(1) if rank else 0)
            moves.append(toward * np.where(matters, length, np.nan)[:, None])
        kept = weights.astype(float)
        kept[each, worst[0]] = kept[each, heaviest] = 0
        weighted_X = X * kept[:, None]
        moves.append(np.matvec(np.linalg.pinv(weighted_X @ X.mT), np.matvec(weighted_X, gaps)))
        return [np.c_[self.theta[which, :p] + move, self.theta[which, p:]] for move in moves]
