"""Pictures of a projection: the truth with its closest models, and the divergence around one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from klic_lab.errors import KlicError, unknown_name
from klic_lab.expectation.numeric.quadrature import Quadrature
from klic_lab.families.distribution import Regression
from klic_lab.progress import shows_progress
from klic_lab.routes.project.projection import Projection
from klic_lab.routes.simulate.loss import losses_under
from klic_lab.routes.simulate.study import Study

from .drawing import (
    Limits,
    axes_or_new,
    bulk,
    draw_density,
    legend,
    legend_above,
    plain,
    points_between,
    results_of,
    with_styles,
)
from .style import DATA, MODEL, REFERENCE, TRUTH


@shows_progress("Drawing")
def closest_model(*projections: Any, ax: Axes | None = None, limits: Limits | None = None) -> Axes:
    """The truth's density with the closest member of each family.

    For a regression on one regressor it draws the means instead.

    Args:
        *projections: One or more results of `project`, for the same truth.
        ax: Where to draw; a new figure by default.
        limits: The range of the horizontal axis.

    Returns:
        The axes.
    """
    results = results_of(projections, Projection, "project")
    truth = results[0].truth
    if any(repr(result.truth) != repr(truth) for result in results):
        raise KlicError("different_data", "These projections are of different truths.")
    if isinstance(truth, Regression):
        return _closest_means(results, truth, ax, limits)
    ax = axes_or_new(ax)
    limits = limits or _span([truth, *(result.distribution for result in results)])
    top = draw_density(ax, truth, limits, "truth", **TRUTH)
    for result, style in with_styles(results):
        label = f"closest {result.family.name}"
        top = max(top, draw_density(ax, result.distribution, limits, label, **style))
    height = "probability" if truth.discrete else "density"
    ax.set(xlabel="$x$", ylabel=height, ylim=(0, 1.12 * top))
    legend(ax)
    return ax


def _span(laws: list[Any]) -> Limits:
    """Nearly all of each law, short of the long part of a heavy tail."""
    least, low, high, most = np.transpose([law.quantile([0.002, 0.1, 0.9, 0.995]) for law in laws])
    reach = 1.2 * (high - low) + 2 * laws[0].discrete
    start, end = np.maximum(least, low - reach).min(), np.minimum(most, high + reach).max()
    edge = min(float(law.support[0]) for law in laws)
    return (edge if start - edge < 0.15 * (end - start) else start), end


def _closest_means(
    results: list[Projection], truth: Regression, ax: Axes | None, limits: Limits | None
) -> Axes:
    if len(truth.design) != 1:
        raise KlicError("invalid_input", "This plot is for a regression on one regressor.")
    ((symbol, law),), ax = truth.design.items(), axes_or_new(ax)
    x = points_between(limits or tuple(law.quantile([0.005, 0.995])), law.discrete)
    x = x[:: 1 if law.discrete else 5]
    laws, at = [truth.response, *(result.distribution for result in results)], {symbol.name: x}
    with np.errstate(all="ignore"):
        name = "mean"
        centres = [Quadrature.of(law, at).mean(lambda y, _: y[None])[0] for law in laws]
    if not np.isfinite(centres).all():
        name, centres = "median", [law.quantile(0.5, at) + 0 * x for law in laws]
    if not truth.response.discrete:
        band = (truth.response.quantile(level, at) + 0 * x for level in (0.1, 0.9))
        shade = {"color": DATA["color"], "alpha": 0.4, "linewidth": 0}
        ax.fill_between(x, *band, label="middle 80% of the truth", **shade)
    marks: dict[str, Any] = {"marker": "o"} if law.discrete else {}
    ax.plot(x, centres[0], label=f"true {name}", **TRUTH, **marks)
    for (result, style), centre in zip(with_styles(results), centres[1:], strict=True):
        ax.plot(x, centre, label=plain(f"closest {result.family.name}"), **style, **marks)
    ax.set(xlabel=plain(f"regressor {symbol}"), ylabel="response")
    legend(ax)
    return ax


@shows_progress("Drawing")
def kl_surface(
    projection: Projection,
    *parameters: str,
    ax: Axes | None = None,
    limits: Mapping[str, Limits] | None = None,
    study: Study | None = None,
) -> Axes:
    """The divergence from the truth: a curve in one parameter, or contours in two.

    Args:
        projection: A result of `project`.
        *parameters: One or two names, by default the first. Others keep their pseudo-true values.
        ax: Where to draw; a new figure by default.
        limits: The range to show for any of the parameters, by name.
        study: A simulation of the same model, whose first 300 estimates are drawn too.

    Returns:
        The axes.
    """
    (projection,) = results_of((projection,), Projection, "project")
    best, names = projection.params, list(map(str, parameters or projection.family.names[:2]))
    for name in [*names, *(limits or ())]:
        if name not in best:
            raise unknown_name("parameter", name, best.index)
    if len(set(names)) != len(names) or len(names) not in (1, 2) or np.isinf(best).any():
        raise KlicError(
            "invalid_input", "The surface needs one or two parameters, and a finite closest member."
        )
    estimates = None
    if study is not None:
        if not set(names) <= set(results_of((study,), Study, "simulate")[0].params):
            raise KlicError("invalid_input", "The study is of a model with other parameters.")
        estimates = study.params[names].replace([np.inf, -np.inf], np.nan).dropna()[:300]
    ranges = {name: _around(projection, name, estimates) for name in names} | dict(limits or {})
    grids = np.meshgrid(*(np.linspace(*ranges[n], 41 if names[1:] else 201) for n in names))
    points = np.tile(best.to_numpy(), (grids[0].size + 1, 1))
    points[1:, best.index.get_indexer(names)] = np.reshape(grids, (len(names), -1)).T
    losses = losses_under(projection.family, projection.truth, points)
    least = projection.kl if np.isfinite(projection.kl) else 0
    heights = np.ma.masked_invalid(least + losses[1:] - losses[0]).reshape(grids[0].shape)
    label = r"KL$(g\,\|\,f)$ (nats)" if np.isfinite(projection.kl) else "excess loss (nats)"

    ax = axes_or_new(ax)
    dots: dict[str, Any] = DATA | {"linestyle": "", "label": "estimates"}
    if len(names) == 1:
        ax.plot(grids[0], heights, color=MODEL["color"])
        ax.axvline(best[names[0]], **REFERENCE)
        ax.set(xlabel=plain(names[0]), ylabel=label, ylim=(0, None))
        if estimates is not None:
            ax.plot(estimates, 0 * estimates, marker=2, markersize=9, **dots)
    else:
        _contours(ax, grids, heights, least)
        ax.plot([], [], color=MODEL["color"], linewidth=1.2, label=label)
        ax.set(xlabel=plain(names[0]), ylabel=plain(names[1]), ylim=ranges[names[1]])
        if estimates is not None:
            ax.plot(*estimates.T.to_numpy(), marker=".", markersize=4, zorder=1, **dots)
    place = [*best[names], least][:2]
    ax.plot(*place, "o", color=TRUTH["color"], label="pseudo-true value", clip_on=False)
    ax.set_xlim(ranges[names[0]])
    legend_above(ax)
    return ax


def _contours(ax: Axes, grids: Any, heights: np.ma.MaskedArray, least: float) -> None:
    # Near the bottom the surface is quadratic, so even rings have heights that grow as squares.
    rise = np.quantile(heights.compressed() - least, 0.8) * (np.arange(1, 7) / 6) ** 2
    units = 10 ** np.floor(np.log10(np.diff(rise, prepend=0)) - 0.3)
    levels = np.unique(np.ceil((least + rise) / units) * units)
    lines = ax.contour(*grids, heights, levels, colors=MODEL["color"], linewidths=1.2)
    ax.clabel(lines, fmt="{:.6g}".format, fontsize=9)
    if np.ma.is_masked(heights):
        shade: dict[str, Any] = {"color": DATA["color"], "alpha": 0.3, "linewidth": 0}
        ax.contourf(*grids, heights.mask, [0.5, 1.5], colors=DATA["color"], alpha=0.3)
        ax.fill([], [], label="infinite", **shade)


def _around(projection: Projection, name: str, estimates: Any) -> Limits:
    """A range about the pseudo-true value, within the parameter's own."""
    family, best = projection.family, projection.params[name]
    j = family.names.index(name)
    domain = family.parameters[family.symbols[j]]
    low, high = float(domain.start), float(domain.end)
    try:
        half = 0.7 / np.sqrt(projection.I[j, j])
    except KlicError:
        half = np.nan
    half = half if np.isfinite(half) else max(np.abs(projection.params).max(), 0.5) / 2
    if estimates is not None and len(estimates) > 1:
        half = 1.3 * np.abs(np.array(bulk(estimates[name].to_numpy())) - best).max() or half
    return best - min(half, 0.7 * (best - low)), best + min(half, 0.7 * (high - best))
