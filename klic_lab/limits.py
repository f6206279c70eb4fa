"""What a job will cost, and the refusal of one that costs too much.

A cost is counted from the job's sizes and never timed, so every machine gives the same verdict.
The prices are those of one core of a modest machine; ``benchmarks/limits.py`` checks them.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from klic_lab.errors import KlicError
from klic_lab.progress import Progress

MOST_SECONDS = 300
MOST_SIMULATED_SECONDS = 86_400  # A simulation can be shared out, and stopped with nothing lost.
MOST_OPEN_SECONDS = 60  # for work whose cost shows only as it goes
MOST_BYTES = 16e9
_BATCH = 2**19  # numbers in one array of a batch
_TIMES = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "years": 31_557_600}
_SIZES = {"bytes": 1, "GB": 10**9, "TB": 10**12}


@dataclass(frozen=True)
class Cost:
    """Counts of a job's operations. Costs add, and ``times * cost`` repeats one in the same memory.

    Attributes:
        numbers: Entries of arrays that are worked out, each by one sum, product or comparison.
        draws: Random numbers.
        products: Multiplications within products and factorisations of matrices.
        calls: Calls of NumPy, however small their arrays, or steps of SymPy or mpmath.
        held: Numbers in memory at once.
    """

    numbers: float = 0
    draws: float = 0
    products: float = 0
    calls: float = 0
    held: float = 0

    @property
    def seconds(self) -> float:
        return 1e-9 * self.numbers + 2e-8 * self.draws + 2.5e-11 * self.products + 2e-6 * self.calls

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __rmul__(self, times: float) -> "Cost":
        *operations, held = vars(self).values()
        return Cost(*(float(times) * count for count in operations), held=held)  # type: ignore[misc]

    def check(self, job: str, advice: str, simulated: bool = False) -> None:
        """Refuse the job, such as "Fitting 100 rows", if it is past a limit."""
        most_seconds = MOST_SIMULATED_SECONDS if simulated else MOST_SECONDS
        seconds, memory = float(self.seconds), 8 * float(self.held)
        if seconds <= most_seconds and memory <= MOST_BYTES:
            return
        needs = [_in_units(seconds, _TIMES)] * (seconds > most_seconds)
        needs += [f"{_in_units(memory, _SIZES)} of memory"] * (memory > MOST_BYTES)
        raise KlicError(
            "too_large",
            f"{job} would take about {' and '.join(needs)}. The limits are "
            f"{_in_units(most_seconds, _TIMES)} and {_in_units(MOST_BYTES, _SIZES)}. {advice}",
        )

    def accept(self, job: str, advice: str, steps: int | None = None) -> Progress:
        """`check` the job, and give the `Progress` to do it in."""
        self.check(job, advice)
        # A bar that counts the steps has room for little more than the verb.
        return Progress(job.split()[0] if steps else job, steps)


class _Overspent(BaseException):
    """Not an ``Exception``, so that no step takes it for its own failure and tries another way."""


_left: ContextVar[list[float] | None] = ContextVar("seconds_left", default=None)


@contextmanager
def open_ended(job: str, advice: str) -> Iterator[None]:
    """Surrounds or decorates algebra or adaptive quadrature, whose steps `spend` as they go.

    It shows the progress, and refuses the first step past the limit. Work within work shares one.
    """
    if _left.get() is not None:
        yield
        return
    token = _left.set([MOST_OPEN_SECONDS])
    try:
        with Progress(job):
            yield
    except _Overspent:
        limit = _in_units(MOST_OPEN_SECONDS, _TIMES)
        raise KlicError(
            "too_large", f"{job} may take at most {limit} of work, and this needs more. {advice}"
        ) from None
    finally:
        _left.reset(token)


def spend(calls: float = 0, numbers: float = 0, *, ahead: bool = False) -> None:
    """Count a step of `open_ended` work before it is taken.

    Steps that are only foreseen, and will be counted when they come, are ``ahead``.
    """
    if (left := _left.get()) is not None:
        seconds = Cost(numbers, calls=calls).seconds
        if seconds > left[0]:
            raise _Overspent
        left[0] -= 0 if ahead else seconds


def deriving() -> Any:
    """`open_ended`, for algebra."""
    return open_ended("Deriving", "Use fewer symbols, parameters or components, or try project.")


def design_cost(rows: float, columns: float) -> Cost:
    """The linear algebra of Newton's method on a design."""
    return Cost(products=(8 * rows + 4 * columns) * columns**2, held=rows * columns)


def errors_cost(rows: float, columns: float) -> Cost:
    """That of a fit's errors, without which it is of little use."""
    held = (rows + 20 * columns) * columns
    return Cost(products=(6 * rows + 36 * columns) * columns**2, held=held)


def jackknife_cost(rows: float, columns: float, ways: int) -> Cost:
    """That of leaving out each unit by one Newton step, in so many ways of grouping the rows."""
    products = (12 * rows + 20 * columns) * columns**2
    held = (2 * rows + 10 * columns) * columns
    return ways * Cost(numbers=30 * rows * columns, products=products, held=held)


def check_draws(size: object, each: float = 1) -> None:
    """Refuse a sample of shape ``size``, if its values take so many random numbers each."""
    sides: list[Any] = [n for n in np.ravel(np.array(size, object)) if isinstance(n, Real)]
    count = math.prod(float(min(side, 1e100)) for side in sides)
    if count * each > 1e6:
        cost = Cost(draws=count * each, held=2 * count)
        cost.check(f"Drawing {count:,.0f} values", "Draw fewer at a time.")


def check_array(count: float, each: float = 1, copies: float = 2) -> None:
    """Refuse to work out so many values at once, if they take so many numbers each."""
    if count * each > 1e8:
        cost = Cost(numbers=count * each, held=copies * count)
        cost.check(f"Working with {count:,.0f} values", "Use fewer at a time.")


def batches(count: int, size: float) -> Iterator[tuple[int, int]]:
    """The first and the stop of each batch, for samples that take ``size`` numbers each."""
    step = max(1, int(_BATCH // size))
    return ((first, min(first + step, count)) for first in range(0, count, step))


def _in_units(amount: float, units: dict[str, int]) -> str:
    name = [name for name, unit in units.items() if unit == 1 or amount >= 2 * unit][-1]
    return f"{float(f'{amount / units[name]:.2g}'):,g} {name}"
