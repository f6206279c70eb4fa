"""One look for every figure: two sizes, and a colour and line style for each role.

A role unpacks into any Matplotlib call that draws a line: ``ax.plot(x, y, **TRUTH)``.
For bars, points and bands take its colour: ``ax.hist(y, color=DATA["color"])``.
"""

import sys
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from . import svg

PANEL = (6.0, 3.7)
"""Inches for a figure with one panel."""
ROW = (7.0, 3.0)
"""Inches for a row of two or three panels."""

# The hues follow Okabe and Ito's colour-blind-safe palette; line style repeats each contrast.
TRUTH: dict[str, Any] = {"color": "#1f2328", "linestyle": "-"}
DATA: dict[str, Any] = {"color": "#8f96a0", "linestyle": "-"}
MODEL: dict[str, Any] = {"color": "#0072b2", "linestyle": "--"}
RIVAL: dict[str, Any] = {"color": "#d97a00", "linestyle": "-."}
CLASSICAL: dict[str, Any] = {"color": "#b8488a", "linestyle": "--"}
SANDWICH: dict[str, Any] = {"color": "#00875f", "linestyle": "-"}
REFERENCE: dict[str, Any] = {"color": "#6b7280", "linestyle": ":", "linewidth": 1.3}


def use_style() -> None:
    """Give all later Matplotlib figures the book's look.

    In a notebook, also draw them as SVG, round the numbers that cells show and show a Series as
    a table.
    """
    matplotlib.style.use([Path(__file__).with_name("klic.mplstyle"), {"figure.figsize": PANEL}])
    if "ipykernel.zmqshell" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        from .notebook import format_outputs

        format_outputs(shell)
        set_matplotlib_formats()  # clears the formats that the backend chose
        shell.display_formatter.formatters["image/svg+xml"].for_type(Figure, svg.render)
