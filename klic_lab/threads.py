"""Which work runs on how many threads.

NumPy and SciPy each have BLAS threads, which stall one another when their calls alternate. So
NumPy, which makes the passes over the data, keeps its threads, and SciPy's routines for the small
square matrices run without.
"""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import numpy as np
from scipy import linalg
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_NEVER_THREADED = 32  # rows of a matrix
_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """A context, or a decorator, within which numerical libraries use one thread."""
    with _pools().limit(limits=1):
        yield


def ahead(function: Callable[[int], T], numbers: range) -> Generator[T, None, None]:
    """The function of each number in turn, while a second thread works on the next two."""
    started: dict[int, Future[T]] = {}
    with ThreadPoolExecutor(1) as helper:
        for place, number in enumerate(numbers):
            with suppress(RuntimeError):  # A browser has no threads.
                for later in numbers[place + 1 : place + 3]:
                    started[later] = started.get(later) or helper.submit(function, later)
            result = started.pop(number, None)
            yield function(number) if result is None or result.cancel() else result.result()


def _unthreaded(routine: Callable[..., Any]) -> Callable[..., Any]:
    def call(A: np.ndarray, *arguments: Any) -> Any:
        if len(A) < _NEVER_THREADED:
            return routine(A, *arguments)
        with one_thread():
            return routine(A, *arguments)

    return call


dposv = _unthreaded(linalg.lapack.dposv)
dpotrf = _unthreaded(linalg.lapack.dpotrf)
dpotrs = _unthreaded(linalg.lapack.dpotrs)
dpstrf = _unthreaded(linalg.lapack.dpstrf)
dtrtri = _unthreaded(linalg.lapack.dtrtri)
