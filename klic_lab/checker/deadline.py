"""A processor-time limit that needs no signals, so it works in any thread and on Windows.

A browser has no threads. There the page's worker sends a steady beat of signals instead.
"""

import ctypes
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

# A phone's Python is slow, and should still reach the verdicts that a laptop's does.
BROWSER_ALLOWANCE = 4

# Jobs share one mpmath context, and each should be charged for its own time only.
_one_at_a_time = threading.Lock()


class OutOfTime(BaseException):
    """Not an ``Exception``, so that no handler inside SymPy swallows it."""


def within(seconds: float, job: Callable[[], T]) -> T:
    """The result of ``job``, or ``OutOfTime``.

    Processor time is counted, so a busy machine does not change a mark. One huge integer
    operation cannot be interrupted: callers keep those out with ``structure.is_tame``.
    """
    if sys.platform == "emscripten":
        return _between_signals(BROWSER_ALLOWANCE * seconds, job)
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(job())
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    with _one_at_a_time:
        worker = threading.Thread(target=run, daemon=True)
        end = time.process_time() + seconds
        worker.start()
        try:
            while worker.is_alive() and time.process_time() < end:
                worker.join(0.02)
        finally:
            while worker.is_alive() and not outcome.done():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(worker.ident or 0), ctypes.py_object(OutOfTime)
                )
                worker.join(0.2)
    if not outcome.done():
        raise OutOfTime
    return outcome.result()


def _between_signals(seconds: float, job: Callable[[], T]) -> T:
    end = time.monotonic() + seconds

    def look_at_the_clock(*_: object) -> None:
        if time.monotonic() > end:
            raise OutOfTime

    before = signal.signal(signal.SIGALRM, look_at_the_clock)
    try:
        return job()
    finally:
        signal.signal(signal.SIGALRM, before)


def attempt(seconds: float, job: Callable[[], T]) -> T | None:
    """For symbolic work that is optional: however SymPy fails, the result is None."""
    try:
        return within(seconds, job)
    except (OutOfTime, Exception):
        return None
