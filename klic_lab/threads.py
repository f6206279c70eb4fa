"""NumPy and SciPy each have BLAS threads, which stall one another when their calls alternate.

So NumPy, which makes the passes over the data, keeps its threads, and SciPy's routines for the
small square matrices run without.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg
from threadpoolctl import ThreadpoolController

_NEVER_THREADED = 32  # rows of a matrix
_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """A context, or a decorator, within which numerical libraries use one thread."""
    with _pools().limit(limits=1):
        yield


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
