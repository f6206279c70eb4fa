"""The progress bar of any call that lasts more than a few seconds.

The work only counts its steps. Another thread draws the bar, so it appears and keeps time even
while one step is slow, and a quick call pays about a microsecond for it.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

QUIET_SECONDS = 3.0
_COUNTED = "{l_bar}{bar}| {n:,}/{total:,} [{elapsed}<{remaining}]"
_UNCOUNTED = "{desc} [{elapsed}]"

_running: list["Progress"] = []
_watched = threading.Lock()


class Progress:
    """Surrounds work that may be slow. Work within work shares one bar.

    Attributes:
        title: What is being done; None to show no bar for it or for anything within it.
        total: The number of steps, if it is known.
        done: How many are finished.
    """

    def __init__(self, title: str | None, total: int | None = None) -> None:
        self.title, self.total, self.done = title, total, 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._start, self._drawing = time.monotonic(), threading.Lock()
        self._context = copy_context()  # which tells a notebook whose cell the bar belongs to
        if not _watched.locked():
            with suppress(RuntimeError):  # A browser has no threads.
                threading.Thread(target=_watch, daemon=True).start()
        _running.append(self)  # last, since an interrupt in __enter__ skips __exit__
        return self

    def __exit__(self, *error: object) -> None:
        _running.remove(self)
        with self._drawing:
            if self._bar is not None:
                self._bar.close()

    def each(self, steps: Iterable[T]) -> Iterator[T]:
        """The steps, each counted as done when the next is asked for."""
        for step in steps:
            yield step
            self.done += 1

    def batches(self, pieces: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """The same for the first and the stop of each of many runs of steps."""
        for first, stop in pieces:
            yield first, stop
            self.done += stop - first

    def _draw(self, shown: "Progress") -> None:
        from tqdm import tqdm

        with self._drawing:
            if self not in _running:
                return
            if self._bar is None:
                self._bar = tqdm(file=_screen(), bar_format=" ", leave=False, dynamic_ncols=True)
            figures = self._bar.format_dict | {
                "prefix": shown.title,
                "n": shown.done,
                "total": shown.total,
                "elapsed": time.monotonic() - shown._start,
                "bar_format": _COUNTED if shown.total else _UNCOUNTED,
            }
            self._bar.display(tqdm.format_meter(**figures))


def shows_progress(title: str | None) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Decorates a function whose steps cannot be counted, to show how long it has run."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @wraps(function)
        def shown(*arguments: P.args, **keywords: P.kwargs) -> T:
            with Progress(title):
                return function(*arguments, **keywords)

        return shown

    return decorate


def _watch() -> None:
    """Keep the bar up to date until there is no work, unless another thread does."""
    while _watched.acquire(blocking=False):
        try:
            time.sleep(0.25)
            _show(_running.copy())
        finally:
            _watched.release()
        if not _running:
            return


def _show(running: list[Progress]) -> None:
    """Draw the outermost work that counts its steps."""
    wanted = all(work.title for work in running) and not os.environ.get("TQDM_DISABLE")
    if running and wanted and time.monotonic() - running[0]._start > QUIET_SECONDS:
        shown = next((work for work in running if work.total), running[0])
        with suppress(ImportError):  # The symbolic path does without tqdm.
            running[0]._context.run(running[0]._draw, shown)


def _screen() -> Any:
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    return _NotebookLine() if hasattr(shell, "kernel") else sys.stderr


class _NotebookLine:
    """An output that is rewritten in place. On stderr the bar would leave a red stripe behind."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self.output = sys.modules["IPython"].display.DisplayHandle()
        self.output.display({"text/plain": ""}, raw=True)

    def write(self, text: str) -> None:
        self.output.update({"text/plain": text.strip()}, raw=True)
