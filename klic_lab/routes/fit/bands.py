"""Intervals for a feature of the fitted distribution in each of many rows.

A row's feature depends on the coefficients only through its own predictor, so every row can be
moved along its own path at once. A step is an array of the predictor and then each other
coordinate, by rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import real_array
from klic_lab.contract.density import Modelled
from klic_lab.contract.fitted import Errors
from klic_lab.contract.jackknife import Whitened
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError
from klic_lab.families.inversion import TABLE_ROW
from klic_lab.families.member import Member
from klic_lab.lazy import lazy
from klic_lab.limits import Cost, batches
from klic_lab.solver.estimates import Estimates
from klic_lab.solver.links import LINKS

from .intervals import STEP, Margins, moved, on_path, slope
from .prediction import (
    Beyond,
    Feature,
    feature,
    fitted_member,
    of_member,
    predictor,
    regressors,
    symbols_in_mean,
)


@dataclass(eq=False)
class Band:
    """The rows and the feature that `Fit.predict` was asked for, with the kind of errors."""

    fit: Modelled
    estimates: Estimates
    seen: Observations
    what: Feature
    errors: Errors

    @lazy
    def _X(self) -> np.ndarray:
        """Rows by the solver's columns. One row stands for all where they are alike."""
        if self.estimates.rows.p:
            return regressors(self.estimates, self.seen).T
        differ = self.seen.columns or isinstance(self.what, Beyond)
        return np.empty((len(self.seen.y) if differ else 1, 0))

    @lazy
    def _predictor(self) -> np.ndarray:
        return predictor(self.estimates, self.seen, self._X.T)

    @lazy
    def _axes(self) -> np.ndarray:
        """A root of the model's own covariance of the coordinates."""
        return self.fit.information("model").root / np.sqrt(self.fit.n)

    @lazy
    def _spread(self) -> np.ndarray:
        """About how uncertain each row's predictor is."""
        return Whitened(self._X.T, self._axes[: self.estimates.rows.p]).squared_lengths() ** 0.5

    def lift(self, columns: list[int]) -> np.ndarray:
        """For each of some columns of the user's design, how the solver's columns move with it."""
        design = self.estimates.rows.design
        if design and design.basis is not None:
            return design.basis[columns]
        return 1.0 * np.equal.outer(columns, np.arange(self.estimates.rows.p))

    def shifted(self, columns: list[int], change: np.ndarray) -> "Band":
        """With a change, as columns by rows, added to some columns of the user's design."""
        band, X, design = replace(self), self._X.T.copy(), self.estimates.rows.design
        if design and design.basis is not None:
            X += design.basis[columns].T @ change
        else:
            X[columns] += change
        # A row of zeros has no spread until it is shifted.
        band._X, band._spread = X.T, self._spread + self._spread.mean()
        return band

    def rate(self) -> "Rate":
        rate = Rate(self.fit, self.estimates, self.seen, self.what, self.errors)
        rate._X, rate._spread = self._X, self._spread + self._spread.mean()
        return rate

    @lazy
    @np.errstate(all="ignore")
    def _room(self) -> np.ndarray:
        """How far each predictor may fall and rise. An identity link can leave the range."""
        model = self.estimates.model
        domain = model.family.parameters[model.driven]
        low, high = LINKS[str(model.link)].apply(np.array([domain.start, domain.end], float))
        ends = np.array([[np.fmax(low, -np.inf)], [np.fmin(high, np.inf)]])
        return (ends - self._predictor) * (1 - 1e-12)  # the end itself may be excluded

    @lazy
    def _free(self) -> np.ndarray:
        """The places, among the shared parameters, of those that no boundary holds."""
        return np.flatnonzero(~self.fit.information("model").held[self.estimates.rows.p :])

    @lazy
    def _member(self) -> Member:
        return fitted_member(self.estimates, [self.estimates.model.shared[j] for j in self._free])

    @lazy
    def _moving(self) -> list[int]:
        """Those of them that may bear on the feature."""
        if not isinstance(self.what, str):
            return list(self._free)
        names = symbols_in_mean(self._member) if self.what == "mean" else {self.what}
        return [j for j in self._free if self.estimates.model.shared[j].name in names]

    def _parameters(self, step: np.ndarray, share: float, nudge: Any = 0) -> dict[str, np.ndarray]:
        """What each symbol stands for in each row, after a share of a step and a nudge to η."""
        model, (shared, slopes) = self.estimates.model, self.estimates.shared_and_slopes[:, 0]
        values = {model.shared[j].name: shared[j] for j in self._free} | dict(self.seen.columns)
        for j in self._moving:
            ends, change = self.fit.density.limits[:, self._X.shape[1] + j], step[1 + j] * slopes[j]
            values[model.shared[j].name] = moved(shared[j], change, ends, self.errors, share)
        if model.link:
            eta = self._predictor + (share * step[0] + nudge).clip(*self._room)
            values[str(model.driven)] = LINKS[model.link].invert(eta)
        return values

    def _feature(self, step: np.ndarray, share: float, nudge: Any = 0) -> np.ndarray:
        if self.what == "link" and self.estimates.model.link:
            return self._predictor + (share * step[0] + nudge)
        values = self._parameters(step, share, nudge)
        return of_member(self._member, self.what, values) + np.zeros(len(self._X))

    def _tail(self, count: np.ndarray, step: np.ndarray, share: float) -> np.ndarray:
        """A count's quantile is a staircase, but it climbs as the mass from it upward grows."""
        values = self._parameters(step, share)
        return self._member.sf(count, values) + self._member.sf(count - 1, values)

    def _differences(self) -> np.ndarray:
        """A small step in each of the predictor and the other coordinates."""
        model, p = self.estimates.model, self.estimates.rows.p
        sizes = np.empty((1 + len(model.shared), len(self._X)))
        sizes[0] = self._spread
        sizes[1:] = np.linalg.norm(self._axes[p:], axis=1, keepdims=True)
        if model.link:
            sizes[0] = np.fmin(sizes[0], abs(self._room).min(0))
        logarithmic = np.append(model.link != "identity", model.bounded)[:, None]
        return STEP * np.where(logarithmic, np.minimum(sizes, 1), sizes)

    @lazy
    def estimate(self) -> np.ndarray:
        return feature(self.estimates, self.seen, self.what, self._X.T, self._member)

    @property
    def is_on_boundary(self) -> bool:
        """Whether the feature is a parameter that is at an end of its range."""
        stopped = self.fit.information("model").on_boundary[self.estimates.rows.p :]
        return self.what in [self.estimates.model.shared[j].name for j in np.flatnonzero(stopped)]

    @property
    def _is_staircase(self) -> bool:
        return self.estimates.model.family.discrete and isinstance(self.what, Real)

    @lazy
    @np.errstate(all="ignore")
    def _slopes(self) -> np.ndarray:
        """In the predictor and then each other coordinate, by rows."""
        counts, sizes = self.estimate[: len(self._X)], self._differences()
        function = partial(self._tail, counts) if self._is_staircase else self._feature
        slopes = np.zeros(sizes.shape)
        for j in [0] * bool(sizes[0].any()) + [1 + j for j in self._moving]:
            step = sizes * (np.arange(len(sizes)) == j)[:, None]
            slopes[j] = np.where(sizes[j] > 0, slope(partial(function, step), sizes[j]), 0)
        return slopes

    def total_gradient(self, weights: np.ndarray) -> np.ndarray:
        """Of a weighted sum of the rows' features, in the working coordinates."""
        slopes = self._slopes * weights
        return np.append(slopes[0] @ self._X, slopes[1:].sum(1))

    def _steps(self, reach: np.ndarray) -> np.ndarray:
        p = self._X.shape[1]
        reach = np.broadcast_to(reach, (len(self._X), reach.shape[1]))
        return np.vstack([np.einsum("ij,ij->i", reach[:, :p], self._X), reach[:, p:].T])

    def along(self, reach: np.ndarray) -> Callable[[float], np.ndarray]:
        """Each row's feature, as a function of the share taken of one step in the coordinates."""
        return partial(self._feature, self._steps(reach))

    @np.errstate(all="ignore")
    def table(self, level: float) -> pd.DataFrame:
        """The estimate, standard error and interval in each row."""
        if (rows := len(self._X)) > 1000:
            job = f"Finding intervals in {rows:,} rows"
            (_cost(self.fit, self.estimates, self.what, rows, True)).check(job, "Predict fewer.")
        estimate, labels = self.estimate, self.seen.labels
        if self.is_on_boundary:
            table = pd.DataFrame({"estimate": estimate}, labels)
            return table.assign(se=np.nan, lower=np.nan, upper=np.nan)

        slopes = self._slopes.copy()
        # A feature of the predictor alone takes its path, even where rounding hides the slope.
        alone = ~slopes[1:].any(0) & np.isfinite(slopes[0])
        scale = np.where(alone, abs(slopes[0]), 1)
        slopes[0] = np.where(alone, np.copysign(1, slopes[0]), slopes[0])
        gradients = np.vstack([self._X.T * slopes[0], slopes[1:]]).T
        margins = Margins.of(self.fit, gradients, level, self.errors)
        steps = self._steps(margins.reach) * (slopes != 0)

        def along(share: float) -> np.ndarray:
            return self._feature(steps, share) + 0 * estimate

        rise = np.nan if self._is_staircase else (steps * self._slopes).sum(0)
        below, above = [[along(-1)], [along(1)]] if alone.all() else on_path(along, estimate, rise)
        scale = (np.nan if self._is_staircase else scale) + 0 * estimate
        return margins.table(estimate, labels, below, above, scale)


class Rate(Band):
    """The derivative of the feature in each row's predictor."""

    @lazy
    def _nudge(self) -> np.ndarray:
        """A power of 2, so that adding it to the predictor loses no digits."""
        least = 4096 * np.spacing(abs(self._predictor))
        return 2 ** np.round(np.log2(np.maximum(self._differences()[0] / 30, least)))

    def _feature(self, step: np.ndarray, share: float, nudge: Any = 0) -> np.ndarray:
        above, below = (
            Band._feature(self, step, share, nudge + side * self._nudge) for side in (1, -1)
        )
        return (above - below) / (2 * self._nudge)

    @lazy
    @np.errstate(all="ignore")
    def estimate(self) -> np.ndarray:
        _ = feature(self.estimates, self.seen, self.what, self._X.T, self._member)  # may refuse
        return self._feature(np.zeros((1 + len(self.estimates.model.shared), 1)), 0)


def _cost(fit: Modelled, estimates: Estimates, what: Feature, rows: int, intervals: bool) -> Cost:
    """That of a feature in so many rows. An interval takes it at many points of a path."""
    family, k = estimates.model.family, fit.k
    varies = bool(estimates.model.link or family.regressors)
    by_law = 500 if family.traits.scipy else 5000 + varies * TABLE_ROW
    each = 50 if isinstance(what, str) else by_law
    if not intervals:
        return Cost(numbers=rows * (each + k), held=rows * k)
    # Its degrees of freedom take a pass over the heaviest of the fitted rows.
    products = rows * k * (6 * k + min(fit.n, 100 * k))
    points = 10 + 4 * len(estimates.model.shared)
    return Cost(numbers=rows * points * each, products=products, held=rows * (4 * k + 30))


def survival_table(
    fit: Modelled,
    estimates: Estimates,
    seen: Observations,
    times: Any,
    level: float | None,
    errors: Errors,
) -> pd.DataFrame:
    """`Fit.survival`, from one band for a copy of the rows at each of many times."""
    times = np.atleast_1d(real_array(times, "times"))
    if times.ndim > 1 or not times.size or not np.isfinite(times).all():
        raise KlicError("invalid_input", "times must be a finite number, or a list of them.")
    varies = seen.X is not None or bool(seen.columns)
    seen, times, tables = seen if varies else Observations(seen.y[:1]), pd.unique(times), []
    rows = np.arange(len(seen.y))
    cost = len(times) * _cost(fit, estimates, Beyond(times), len(rows), level is not None)
    (cost + Cost(calls=100 * len(times), held=12.0 * len(times) * len(rows))).check(
        f"Finding the survival of {len(rows):,} rows at {len(times):,} times", "Ask for fewer."
    )
    feature(estimates, seen, Beyond(times[:1]))  # any refusal then names each row once
    # Each prediction's degrees of freedom take a pass over the fitted rows.
    for first, stop in batches(len(times), 1 + len(rows) * (fit.k + len(estimates.rows.y[0]) / 16)):
        copies = rows_at(seen, np.tile(rows, stop - first))
        band = Band(fit, estimates, copies, Beyond(times[first:stop].repeat(len(rows))), errors)
        tables.append(
            pd.DataFrame({"estimate": band.estimate}) if level is None else band.table(level)
        )
    labels = pd.Index(rows) if seen.labels is None else seen.labels
    names = ["time", *(name or "row" for name in labels.names)]
    index = pd.concat(dict.fromkeys(times, labels.to_series()), names=names).index
    return pd.concat(tables).set_axis(index if varies else index.droplevel(1))


def rows_at(seen: Observations, rows: np.ndarray) -> Observations:
    """What a prediction reads of some rows."""
    X, offset, undefined = (
        None if part is None else part[rows] for part in (seen.X, seen.offset, seen.undefined)
    )
    columns = {name: column[rows] for name, column in seen.columns.items()}
    return Observations(seen.y[rows], X=X, offset=offset, columns=columns, undefined=undefined)
