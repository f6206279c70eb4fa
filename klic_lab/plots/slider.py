"""A figure with a slider, drawn in advance so that it moves without a running kernel."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import islice
from numbers import Integral, Real
from typing import Any
from urllib.parse import quote

from matplotlib.figure import Figure

from klic_lab.arguments import whole_number
from klic_lab.errors import KlicError
from klic_lab.limits import Cost

from . import svg
from .style import PANEL, ROW

MOST_FRAMES = 200

_SHOW_FRAME = (
    "const box = this.closest('.klic-slider'), frames = box.querySelectorAll('img');"
    "frames.forEach((frame, i) => frame.style.display = i == this.value ? 'block' : 'none');"
    "const text = frames[this.value].dataset.value;"
    "box.querySelector('output').textContent = text; this.setAttribute('aria-valuetext', text);"
)


@dataclass(frozen=True, repr=False)
class Slider:
    """What `slider` returns: SVG ``frames`` and the ``captions`` that name their values."""

    frames: Sequence[str]
    captions: Sequence[str]
    label: str
    alt: str
    start: int

    def __repr__(self) -> str:
        return f"Slider over {self.label} with {len(self.frames)} frames: {self.alt}"

    def _repr_html_(self) -> str:
        images = "".join(self._image(index) for index in range(len(self.frames)))
        label, caption = escape(self.label), escape(self.captions[self.start])
        return (
            '<div class="klic-slider tex2jax_ignore mathjax_ignore">'
            f'<div class="klic-frames">{images}</div>'
            '<label style="display:flex;align-items:center;gap:.75em;max-width:32em">'
            f'<span>{label}</span><input type="range" min="0" max="{len(self.frames) - 1}" '
            f'value="{self.start}" aria-label="{label}" aria-valuetext="{caption}" '
            f'autocomplete="off" style="flex:1;min-width:6em" oninput="{escape(_SHOW_FRAME)}">'
            f'<output aria-hidden="true" style="min-width:{max(map(len, self.captions))}ch">'
            f"{caption}</output></label></div>"
        )

    def _image(self, index: int) -> str:
        # Percent-encoding, unlike base64, lets a server compress what the frames share.
        source = quote(self.frames[index], safe=" /:=,;()'")
        caption = self.captions[index]
        return (
            f'<img src="data:image/svg+xml,{source}" data-value="{escape(caption)}" '
            f'alt="{escape(f"{self.alt} ({self.label}: {caption})")}" '
            f'style="display:{"block" if index == self.start else "none"}">'
        )


def slider(
    draw: Callable[[Any, Any], object],
    values: Iterable[Any],
    *,
    label: str,
    alt: str,
    start: Any = None,
    panels: int = 1,
    rescale: bool = False,
) -> Slider:
    """Draw one frame for each value, to be shown in a notebook or web page with a slider.

    Args:
        draw: Called as ``draw(ax, value)``; with several panels, ``ax`` is an array of axes.
        values: The slider's stops, in order: at most 200, and about a dozen is plenty.
        label: What the slider sets, in plain text.
        alt: What the figure shows, for readers who cannot see it.
        start: The value shown first, and in print. By default, the first.
        panels: The number of axes, side by side.
        rescale: Let each frame keep its own axis limits. By default all get the widest.

    Returns:
        A `Slider`, which shows itself as a cell's output.
    """
    stops = list(islice(values, MOST_FRAMES + 1))
    if len(stops) < 2:
        raise KlicError("invalid_input", "A slider needs at least two values.")
    if len(stops) > MOST_FRAMES:
        raise KlicError("too_large", f"A slider takes at most {MOST_FRAMES} values.")
    captions = [_caption(value) for value in stops]
    if start is not None and _caption(start) not in captions:
        raise KlicError("invalid_input", f"start={start!r} is not one of the slider's values.")
    first = 0 if start is None else captions.index(_caption(start))

    cost = len(stops) * whole_number(panels, "panels", 1) * Cost(calls=20_000)
    job = f"Drawing {len(stops)} frames" + f" of {panels:,} panels" * (panels > 1)
    with cost.accept(job, "Use fewer values or panels.", 2 * len(stops)) as progress:
        size = PANEL if panels == 1 else ROW
        figures = [Figure(figsize=size, layout="constrained") for _ in stops]
        for figure, value in progress.each(zip(figures, stops, strict=True)):
            draw(figure.subplots(1, panels), value)
        if not rescale:
            _share_limits(figures)
            _share_layout(figures, figures[first])
        frames = [svg.render(figure) for figure in progress.each(figures)]
    return Slider(frames, captions, label, alt, first)


def _caption(value: Any) -> str:
    if isinstance(value, Integral):
        return f"{int(value):,}"
    # Rounding hides the 1e-16 that np.arange leaves where zero was meant.
    return f"{round(float(value), 14) + 0.0:,.7g}" if isinstance(value, Real) else str(value)


def _share_limits(figures: Sequence[Figure]) -> None:
    for same_panel in zip(*(figure.axes for figure in figures), strict=False):
        xs = [bound for ax in same_panel for bound in ax.get_xbound()]
        ys = [bound for ax in same_panel for bound in ax.get_ybound()]
        for ax in same_panel:
            ax.set_xbound(min(xs), max(xs))
            ax.set_ybound(min(ys), max(ys))


def _share_layout(figures: Sequence[Figure], template: Figure) -> None:
    """Lay out one frame and copy it: the axes stay still, and drawing takes half the time."""
    template.draw_without_rendering()
    for figure in figures:
        figure.set_layout_engine("none")
        for ax, placed in zip(figure.axes, template.axes, strict=False):
            ax.set_position(placed.get_position(original=True))
