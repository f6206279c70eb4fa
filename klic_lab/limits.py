"""What a job will cost, and the refusal of one that costs too much.

A cost is counted from the job's sizes and never timed, so every machine gives the same verdict.
The prices are those of one core of a modest machine; ``benchmarks/limits.py`` checks them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from klic_lab.errors import KlicError
from klic_lab.progress import Progress

MOST_SECONDS = 600
MOST_SIMULATED_SECONDS = 86_400  # A simulation can be shared out, and stopped with nothing lost.
MOST_BYTES = 16e9
_BATCH = 2**19  # numbers in one array of a batch
_TIMES = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "years": 31_557_600}
_SIZES = {"GB": 1e9, "TB": 1e12}


@dataclass(frozen=True)
class Cost:
    """Counts of a job's operations. Costs add, and ``times * cost`` repeats one in the same memory.

    Attributes:
        numbers: Entries of arrays that are worked out, each by one sum, product or comparison.
        draws: Random numbers.
        products: Multiplications within products and factorisations of matrices.
        calls: Calls of NumPy, however small their arrays.
        held: Numbers in memory at once.
    """

    numbers: float = 0
    draws: float = 0
    products: float = 0
    calls: float = 0
    held: float = 0

    @property
    def seconds(self) -> float:
        return 1e-9 * self.numbers + 2e-8 * self.draws + 5e-11 * self.products + 2e-6 * self.calls

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __rmul__(self, times: float) -> "Cost":
        *operations, held = vars(self).values()
        return Cost(*(float(times) * count for count in operations), held=held)  # type: ignore[misc]

    def check(self, job: str, advice: str, most_seconds: float = MOST_SECONDS) -> None:
        """Refuse the job, such as "Fitting 100 rows", if it is past a limit."""
        if 8 * self.held > MOST_BYTES:
            need = f"{_in_units(8 * self.held, _SIZES)} of memory"
            limit = _in_units(MOST_BYTES, _SIZES)
        elif self.seconds > most_seconds:
            need, limit = _in_units(self.seconds, _TIMES), _in_units(most_seconds, _TIMES)
        else:
            return
        raise KlicError(
            "too_large", f"{job} would take about {need}, and the limit is {limit}. {advice}"
        )

    def accept(self, job: str, advice: str, steps: int | None = None) -> Progress:
        """`check` the job, and give the `Progress` to do it in."""
        self.check(job, advice)
        return Progress(job, steps)


def batches(count: int, size: float) -> Iterator[tuple[int, int]]:
    """The first and the stop of each batch, for samples that take ``size`` numbers each."""
    step = max(1, int(_BATCH // size))
    return ((first, min(first + step, count)) for first in range(0, count, step))


def _in_units(amount: float, units: dict[str, int] | dict[str, float]) -> str:
    name = max((name for name in units if amount >= 2 * units[name]), key=units.__getitem__)
    rounded = float(f"{amount / units[name]:.2g}")
    return f"{rounded:,g} {name}"
