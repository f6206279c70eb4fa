"""Pictures of model selection: criteria against order, a confidence set, a lasso path."""

from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress
from klic_lab.report import short_names
from klic_lab.selection.confidence_set import ConfidenceSet
from klic_lab.selection.lasso_result import Lasso

from .drawing import axes_or_new, legend_above, plain, results_of
from .style import CLASSICAL, DATA, MODEL, PANEL, REFERENCE, RIVAL, SANDWICH, TRUTH

_ROLES = {
    "AIC": MODEL,
    "AICc": CLASSICAL,
    "BIC": RIVAL,
    "TIC": SANDWICH,
    "CV": CLASSICAL | {"linestyle": ":"},
    "own": TRUTH,
}


@shows_progress("Drawing")
def criteria(results: Any, ax: Axes | None = None, *, top: float | None = None) -> Axes:
    """Each criterion, less its least value, against k. A ring marks each one's choice.

    Where several models have the same k, the line joins the best of them.

    Args:
        results: A table from `compare`, a search, or a list of searches by different criteria.
        ax: Where to draw; by default a new figure.
        top: The largest difference to show, so that very bad models do not flatten the rest.

    Returns:
        The axes.
    """
    results = results if isinstance(results, list | tuple) else [results]
    tables = [getattr(result, "by_size", result) for result in results]
    if not tables or not all(isinstance(table, pd.DataFrame) and "k" in table for table in tables):
        raise KlicError("invalid_input", "Give the result of compare, best_order or best_subset.")
    ax, lines = axes_or_new(ax), 0
    for table in tables:
        for name in (name for name in _ROLES if name in table):
            values = table.set_index("k")[name].replace(np.inf, np.nan).dropna()
            if values.empty:
                continue
            values -= values.min()
            best, colour = values.groupby(level=0).min(), _ROLES[name]["color"]
            ax.plot(best.index, best, **_ROLES[name], label=name)
            ax.plot(values.index, values, "o", color=colour, markersize=3.5)
            # Rings of growing size stay apart when criteria agree.
            ax.plot(
                best.idxmin(),
                0,
                "o",
                color=colour,
                fillstyle="none",
                ms=8 + 3.5 * lines,
                clip_on=False,
            )
            lines += 1
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="number of parameters $k$", ylabel="criterion less its least value")
    if top is not None:
        ax.set_ylim(-0.06 * top, top)
    ax.legend()
    return ax


@shows_progress("Drawing")
def confidence_set(result: ConfidenceSet, ax: Axes | None = None) -> Axes:
    """Each model's p-value, from the least mean loss down. Those past the dotted line are in.

    Args:
        result: What `confidence_set` returned.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    (result,) = results_of(([result],), ConfidenceSet, "confidence_set")
    table = result.table
    if ax is None:
        ax = plt.subplots(figsize=(PANEL[0], np.clip(0.25 * len(table) + 1, 2.6, 40)))[1]
    places, pvalues, kept = np.arange(len(table)), table["p-value"], table["in set"].to_numpy()
    ax.hlines(places, 0, pvalues, np.where(kept, MODEL["color"], DATA["color"]))
    styles = {
        "in the set": (kept, {"color": MODEL["color"], "marker": "o"}),
        "ruled out": (~kept, {"color": REFERENCE["color"], "marker": "x"}),
    }
    for label, (some, style) in styles.items():
        if some.any():
            ax.plot(pvalues[some], places[some], ls="", ms=7, label=label, **style)
    ax.axvline(1 - result.level, **REFERENCE, label=f"cut-off for {100 * result.level:g}%")
    ax.set_yticks(places, [plain(fill(name, 32, max_lines=2)) for name in short_names(table.index)])
    ax.set(xlabel="p-value", xlim=(-0.03, 1.03), ylim=(len(table) - 0.5, -0.5))
    legend_above(ax)
    return ax


@shows_progress("Drawing")
def lasso_path(result: Lasso, ax: Axes | None = None, *, named: int = 5) -> Axes:
    """Each standardised slope against λ, which falls from left to right.

    Args:
        result: What `lasso` returned.
        ax: Where to draw; by default a new figure.
        named: How many of the first columns to enter get a colour and a name.

    Returns:
        The axes.
    """
    (result,) = results_of(([result],), Lasso, "lasso")
    ax = axes_or_new(ax)
    slopes = result.path[result.scales.index] * result.scales
    slopes = slopes.loc[:, (slopes != 0).any()]
    order = (slopes != 0).idxmax().sort_values(ascending=False, kind="stable").index
    ax.plot(slopes.index, slopes[order[named:]].to_numpy(), **DATA, linewidth=1)
    lines = [ax.plot(slopes.index, slopes[name])[0] for name in order[:named]]
    labels = [plain(name) for name in order[:named]]
    if result.criterion:
        lines.append(ax.axvline(result.lam, **REFERENCE))
        labels.append(f"{result.criterion}'s λ")
    ax.set(xscale="log", xlabel=r"penalty $\lambda$", ylabel="standardised coefficient")
    ax.xaxis.set_inverted(True)
    ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.2)
    return ax
