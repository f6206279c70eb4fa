"""Pictures of fits: the data with the fitted models, and Q-Q plots."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from klic_lab.arguments import Seed, generator
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError
from klic_lab.limits import Cost
from klic_lab.progress import shows_progress
from klic_lab.report import short_names
from klic_lab.routes.fit.maximum import Maximum
from klic_lab.routes.fit.residuals import quantile_residuals

from .drawing import (
    Limits,
    axes_or_new,
    bulk,
    draw_density,
    draw_histogram,
    legend,
    legend_above,
    plain,
    points_between,
    results_of,
    with_styles,
)
from .style import DATA, REFERENCE

_DOTS: dict[str, Any] = {"s": 18, "linewidths": 0}
_MOST_POINTS = 2000


def _fits_of(given: tuple[Any, ...]) -> tuple[list[Maximum], Observations]:
    fits = results_of(given, Maximum, "fit")
    seen = fits[0].observations
    for other in (fit.observations for fit in fits[1:]):
        if not all(
            np.array_equal(getattr(seen, part), getattr(other, part))
            for part in ("y", "frequencies", "event")
        ):
            raise KlicError("different_data", "These fits are of different data.")
    return fits, seen


def _names(fits: list[Maximum]) -> list[str]:
    return short_names([fit.name for fit in fits])


def _has_regressors(fits: list[Maximum]) -> bool:
    return any(fit.distribution.free_symbols for fit in fits)


@shows_progress("Drawing")
def data_and_fits(*fits: Any, ax: Axes | None = None, limits: Limits | None = None) -> Axes:
    """The data's histogram with each fitted density.

    A censored sample is drawn as survival curves. A regression is drawn as points and fitted
    means: against its regressor if it has one, and otherwise against the fitted means.

    Args:
        *fits: One or more results of `fit`, for the same data.
        ax: Where to draw; a new figure by default.
        limits: The range of the horizontal axis.

    Returns:
        The axes.
    """
    results, seen = _fits_of(fits)
    ax = axes_or_new(ax)
    if _has_regressors(results):
        _means(ax, results, seen)
        ax.set_xlim(limits)
        return ax
    for fit in results:
        fit.observations.check_density("A plot of the fitted distribution")
    if seen.event is not None:
        _survival(ax, results, seen, limits)
    else:
        _densities(ax, results, seen, limits)
    legend(ax)
    return ax


def _densities(ax: Axes, fits: list[Maximum], seen: Observations, limits: Limits | None) -> None:
    y, weights = seen.y[seen.frequencies > 0], seen.frequencies[seen.frequencies > 0]
    discrete, (low, high) = fits[0].family.discrete, limits or bulk(y)
    if discrete and high - low <= 60 and low <= y.min() and y.max() <= high:
        values, place = np.unique(y, return_inverse=True)
        shares = np.bincount(place, weights) / seen.n
        ax.bar(values, shares, 0.8, color=DATA["color"], label="data")
        top = shares.max()
    else:
        top = draw_histogram(ax, y, weights, (low, high), "data")
    margin = max(0.06 * (high - low), discrete)
    for (fit, style), name in zip(with_styles(fits), _names(fits), strict=True):
        start, end = map(float, fit.distribution.support)
        shown = limits or (max(low - margin, start), min(high + margin, end))
        top = max(top, draw_density(ax, fit.distribution, shown, name, **style))
    height = "probability" if discrete else "density"
    ax.set(xlabel=plain(seen.response), ylabel=height, ylim=(0, 1.12 * top))


def _survival(ax: Axes, fits: list[Maximum], seen: Observations, limits: Limits | None) -> None:
    used = seen.frequencies > 0
    times, place = np.unique(seen.y[used], return_inverse=True)
    at_risk = np.bincount(place, seen.frequencies[used])[::-1].cumsum()[::-1]
    events = np.bincount(place, (seen.frequencies * seen.event)[used])
    survival = np.cumprod(1 - events / at_risk)
    limits = limits or (min(times[0], 0), times[-1])
    steps = np.r_[min(limits[0], times[0]), times], np.r_[1, survival]
    ax.step(*steps, where="post", label="data (Kaplan–Meier)", **DATA)
    for (fit, style), name in zip(with_styles(fits), _names(fits), strict=True):
        x = points_between(limits, fit.family.discrete)
        shape = "steps-post" if fit.family.discrete else "default"
        ax.plot(x, fit.distribution.sf(x), label=plain(name), drawstyle=shape, **style)
    ax.set(xlabel=plain(seen.response), ylabel="survival", xlim=limits, ylim=(0, 1.03))


def _regressors(seen: Observations) -> dict[str, Any]:
    named = {name: column for name, column in seen.columns.items() if name != "trials"}
    if seen.variables is not None:
        return named | dict(seen.variables.items())
    columns = zip(seen.names, () if seen.X is None else seen.X.T, strict=True)
    return named | {
        name: column for name, column in columns if np.ptp(column[seen.frequencies > 0])
    }


def _means(ax: Axes, fits: list[Maximum], seen: Observations) -> None:
    labels = dict(zip(fits, map(plain, _names(fits)), strict=True))
    regressors = {k: v for fit in fits for k, v in _regressors(fit.observations).items()}
    trials, used = seen.columns.get("trials", np.ones(len(seen.y))), seen.frequencies > 0
    used &= trials > 0
    try:
        centre, means = "mean", [fit.predict()[used] / trials[used] for fit in fits]
    except KlicError:
        centre, means = "median", [fit.predict(what=0.5)[used] / trials[used] for fit in fits]
    y, response = seen.y[used] / trials[used], plain(seen.response)
    response += " / trials" * ("trials" in seen.columns)
    dots: dict[str, Any] = _DOTS | {"rasterized": len(y) > _MOST_POINTS}
    name, x = next(iter(regressors.items()), ("", np.array([""])))
    offsets = any(fit.observations.offset is not None for fit in fits)
    if len(regressors) == 1 and x.dtype.kind in "iuf" and not offsets:
        x = np.asarray(x)[used]
        observed = np.ones(len(y), bool) if seen.event is None else seen.event[used] == 1
        ax.scatter(x[observed], y[observed], color=DATA["color"], label="data", **dots)
        if not observed.all():
            hidden = x[~observed], y[~observed]
            ax.scatter(*hidden, color=DATA["color"], marker="^", label="censored", **dots)
        order = np.argsort(x)
        for (fit, style), mean in zip(with_styles(fits), means, strict=True):
            ax.plot(x[order], mean[order], label=labels[fit], **style)
        ax.set(xlabel=plain(name), ylabel=response)
        legend(ax)
        return
    for (fit, style), mean in zip(with_styles(fits), means, strict=True):
        ax.scatter(mean, y, color=style["color"], alpha=0.6, label=labels[fit], **dots)
    ax.plot(*[[np.min(means), np.max(means)]] * 2, label="equality", **REFERENCE)
    ax.set(xlabel=f"fitted {centre}", ylabel=response)
    legend_above(ax, 1 if len(fits) > 1 else 2)


@shows_progress("Drawing")
def qq(*fits: Any, ax: Axes | None = None, seed: Seed = 0) -> Axes:
    """The data's quantiles against each fit's, which lie on the diagonal if the model is right.

    For a regression, counts or censored data it draws quantile residuals, Φ⁻¹(F(y)), with F(y)
    drawn at random within its step. The band is pointwise, and takes the parameters as known.

    Args:
        *fits: One or more results of `fit`, for the same data.
        ax: Where to draw; a new figure by default.
        seed: For the draws within each step.

    Returns:
        The axes.
    """
    results, seen = _fits_of(fits)
    for fit in results:
        fit.observations.check_density("A Q-Q plot")
    cost = len(results) * Cost(numbers=200 * seen.n, held=12 * seen.n)
    cost.check(f"A Q-Q plot of {seen.n:,} observations", "Plot a fit to some of them.")
    ax, n = axes_or_new(ax), seen.n
    rows = np.repeat(np.arange(len(seen.y)), seen.frequencies.astype(int))
    # Of very many points, keep those evenly spaced on the normal scale: the tails stay whole.
    spaced = n * special.ndtr(np.linspace(-1, 1, _MOST_POINTS) * special.ndtri(1 - 0.5 / n))
    ranks = np.arange(n) if n <= _MOST_POINTS else np.unique(spaced.astype(int))
    levels = (ranks + 0.5) / n
    discrete = any(fit.family.discrete for fit in results)
    residuals = discrete or seen.event is not None or _has_regressors(results)
    labels = dict(zip(results, map(plain, _names(results)), strict=True))
    within, ends = generator(seed).random(n), []
    for (fit, style), marker in zip(with_styles(results), "os^D" * len(results), strict=False):
        quantile = special.ndtri if residuals else fit.distribution.quantile
        values = (
            quantile_residuals(fit.estimates, fit.observations, rows, within)
            if residuals
            else seen.y[rows]
        )
        x = quantile(levels)
        dots: dict[str, Any] = _DOTS | {"alpha": 0.85, "zorder": 2}
        label = labels[fit]
        ax.scatter(
            x, np.sort(values)[ranks], color=style["color"], marker=marker, label=label, **dots
        )
        ends += [x[0], x[-1]]
    if residuals or len(results) == 1:
        band = (quantile(special.betaincinv(ranks + 1, n - ranks, p)) for p in (0.025, 0.975))
        shade = {"color": DATA["color"], "alpha": 0.4, "linewidth": 0, "zorder": 0}
        ax.fill_between(x, *band, label="95% band", **shade)
    ax.plot(*[[min(ends), max(ends)]] * 2, **REFERENCE)
    ax.set_xlabel("normal quantile" if residuals else "fitted quantile")
    ax.set_ylabel("quantile residual" if residuals else plain(f"observed {seen.response}"))
    ax.legend(loc="upper left")
    return ax
