"""What the plots of results share: axes, styles for several models, densities and histograms."""

from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from klic_lab.errors import KlicError
from klic_lab.limits import Cost

from .style import CLASSICAL, DATA, MODEL, RIVAL, SANDWICH

Limits = tuple[float, float]
_MOST_MARKERS = 60


def axes_or_new(ax: Axes | None) -> Axes:
    return plt.subplots()[1] if ax is None else ax


def legend_above(ax: Axes, columns: int = 4) -> None:
    """For a plot with no empty corner."""
    spacing: dict[str, Any] = {"borderaxespad": 0.2, "handlelength": 1.2, "columnspacing": 1.2}
    if _is_narrow(ax):
        columns, spacing = min(columns, 2), spacing | {"fontsize": 8.5, "columnspacing": 0.8}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **spacing)


def legend(ax: Axes) -> None:
    """In the emptiest corner; or above a panel too narrow to have one."""
    if _is_narrow(ax):
        legend_above(ax, 1 + (max(map(len, ax.get_legend_handles_labels()[1])) < 22))
    else:
        ax.legend()


def _is_narrow(ax: Axes) -> bool:
    return ax.bbox.width < 3.3 * ax.figure.dpi


def results_of(given: tuple[Any, ...], kind: type, maker: str) -> list[Any]:
    """Results passed one by one or as a list, checked to be of one kind."""
    results = list(given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given)
    Cost(calls=10_000 * len(results)).check(f"Drawing {len(results):,} results", "Give fewer.")
    for result in results or [None]:
        if not isinstance(result, kind):
            raise KlicError(
                "invalid_input",
                f"This plot draws the result of {maker}, not a {type(result).__name__}. "
                "To choose the axes, write ax=.",
            )
    return results


def with_styles(results: list[Any]) -> Any:
    """Each result with its role: the model, then its rivals."""
    roles = [MODEL, RIVAL, SANDWICH | {"linestyle": (0, (5, 1, 1, 1, 1, 1))}]
    return zip(results, cycle([*roles, CLASSICAL | {"linestyle": ":"}]))


def plain(text: Any) -> str:
    """A user's name as a label, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def points_between(limits: Limits, discrete: bool) -> np.ndarray:
    if not discrete:
        return np.linspace(*limits, 601)
    return np.unique(np.rint(np.linspace(np.ceil(limits[0]), np.floor(limits[1]), 601)))


def draw_density(ax: Axes, law: Any, limits: Limits, label: str, **style: Any) -> float:
    """Draw a density or mass function, and return a height that shows all but a pole."""
    x = points_between(limits, law.discrete)
    heights = law.pdf(x)
    if law.discrete:
        x, heights = x[heights > 0], heights[heights > 0]
    if law.discrete and len(x) <= _MOST_MARKERS:
        style = {"marker": "o", "linewidth": 1.2, "zorder": 3} | style
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.plot(x, np.where(np.isfinite(heights), heights, np.nan), label=plain(label), **style)
    # A pole towers over the points a short way from it.
    finite = np.sort(np.append(heights[np.isfinite(heights)], 0))
    return finite[-1] if law.discrete else min(finite[-1], 1.5 * finite[-10:][0])


def bulk(values: np.ndarray) -> Limits:
    """The range of the values, without any so far out that they would squash the rest."""
    low, high = np.quantile(values, [0.05, 0.95])
    kept = values[np.abs(values - (low + high) / 2) <= 1.7 * (high - low)] if high > low else values
    return float(kept.min()), float(kept.max())


def draw_histogram(
    ax: Axes, values: np.ndarray, weights: np.ndarray, limits: Limits, label: str
) -> float:
    """Draw on the density scale, count what is off the axis, and return the greatest height."""
    inside = (values >= limits[0]) & (values <= limits[1])
    if beyond := weights[~inside].sum():
        label = f"{label} ({beyond:.0f} off the axis)"
    edges = _edges(values[inside], weights.sum(), limits)
    heights = np.histogram(values[inside], edges, weights=weights[inside])[0]
    heights = heights / np.diff(edges) / weights.sum()
    bars = {"align": "edge", "color": DATA["color"], "edgecolor": "white", "linewidth": 0.5}
    ax.bar(edges[:-1], heights, np.diff(edges), label=plain(label), **bars)
    return heights.max()


def _edges(values: np.ndarray, count: float, limits: Limits) -> np.ndarray:
    distinct = np.unique(values)
    if len(distinct) > 1:  # estimates that differ only by the solver's rounding are one value
        distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-7 * np.ptp(distinct)]
    if len(distinct) < 2:
        return (distinct[0] if len(distinct) else limits[0]) + np.array([-0.5, 0.5])
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(distinct)
    bins = int(np.clip(np.ptp(distinct) * np.cbrt(count) / (1.8 * spread), 6, 50))
    edges = np.linspace(distinct[0], distinct[-1], bins + 1)
    if len(distinct) > count / 3:
        return edges
    # Values on a lattice would beat against even bins, so cut midway between them.
    gaps = np.diff(distinct)
    cuts = np.r_[distinct[0] - gaps[0] / 2, distinct[1:] - gaps / 2, distinct[-1] + gaps[-1] / 2]
    return np.unique(np.r_[cuts[0], cuts[np.searchsorted(cuts, edges[1:-1])], cuts[-1]])
