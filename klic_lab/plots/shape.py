"""A constrained fit beside the unconstrained one."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from klic_lab.constraints.result import ConstrainedFit
from klic_lab.progress import shows_progress

from .drawing import axes_or_new, results_of
from .style import DATA, MODEL, RIVAL

_MOST_NAMED = 8  # curves, above which their labels would hide them


@shows_progress("Drawing")
def constrained_fit(
    fit: ConstrainedFit,
    along: str | None = None,
    what: str | float = "mean",
    ax: Axes | None = None,
) -> Axes:
    """Draw the constrained and unconstrained fits along a regressor, the others at their means.

    The data are drawn too where they are on the same scale: with no other regressor to adjust
    for, no offset and no censoring.

    Args:
        fit: What `constrain` returned.
        along: A regressor that was given a shape; by default the first.
        what: As in ``Fit.predict``.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    (fit,) = results_of(([fit],), ConstrainedFit, "constrain")
    curve, table, seen = fit.curve(along), fit.profile(along, what), fit.observations
    ax = axes_or_new(ax)
    x, stepped = curve.positions, curve.labels is not None
    quantity = what if isinstance(what, str) else f"{what:g} quantile"
    label = f"{quantity} of {seen.response}" + " per trial" * ("trials" in seen.columns)
    if what == "link":
        label = "linear predictor"

    assert seen.X is not None
    used = seen.frequencies > 0
    adjusted = (np.ptp(seen.X[used], axis=0) > 0) & (np.ptp(curve.design, axis=(0, 1)) == 0)
    on_scale = what == "mean" or not isinstance(what, str)
    if on_scale and not adjusted.any() and seen.offset is None and seen.event is None:
        y = (seen.y / np.maximum(seen.columns.get("trials", 1), 1))[used]
        sizes = 14 * np.sqrt(seen.frequencies[used] / seen.frequencies[used].mean())
        points: dict[str, Any] = {"color": DATA["color"], "linewidths": 0}
        ax.scatter(curve.observed, y, sizes, **points, rasterized=len(y) > 2000, label="data")

    free = RIVAL | (
        {"linestyle": "", "marker": "D", "fillstyle": "none", "markersize": 8} if stepped else {}
    )
    shaped = MODEL | {"linestyle": "-", "marker": "o" if stepped else "", "markersize": 4}
    for column, style in (("unconstrained", free), ("constrained", shaped)):
        values = table[column].to_numpy().reshape(-1, len(x))
        ax.plot(x, values.T, **style)[0].set_label(column)
    if 1 < len(curve.groups) <= _MOST_NAMED:
        for group, end in zip(curve.groups, values[:, -1], strict=True):
            beside: dict[str, Any] = {"textcoords": "offset points", "parse_math": False}
            ax.annotate(group, (x[-1], end), (8, 0), va="center", size="small", **beside)
    if curve.labels is not None and len(x) <= 12:
        ax.set_xticks(x, curve.labels, parse_math=False)
    ax.set_xlabel(curve.name, parse_math=False)
    ax.set_ylabel(label, parse_math=False)
    ax.legend()
    return ax
