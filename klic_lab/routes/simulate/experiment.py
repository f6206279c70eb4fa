"""The samples of a simulation: drawn a chunk at a time, and the same whenever they are redrawn."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from klic_lab.families.catalogue import CATALOGUE
from klic_lab.families.distribution import Distribution, Regression
from klic_lab.families.member import Member
from klic_lab.progress import Progress, shows_progress
from klic_lab.threads import ahead, one_thread

_NUMBERS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Draws:
    """Replicates by rows. A regressor that all replicates share has a first axis of length 1."""

    y: np.ndarray
    columns: Mapping[str, np.ndarray]
    types: Mapping[str, Any] = field(default_factory=dict)

    @property
    def response(self) -> str:
        return "response" if "y" in self.columns else "y"

    def only(self, which: np.ndarray) -> "Draws":
        columns = {name: in_replicates(column, which) for name, column in self.columns.items()}
        return Draws(self.y[which], columns, self.types)

    def frame(self) -> pd.DataFrame:
        """The regressors and the response, one replicate under another."""
        named = {**self.columns, self.response: self.y}
        flat = {k: np.broadcast_to(v, self.y.shape).ravel() for k, v in named.items()}
        frame = pd.DataFrame({name: _as_typed(values) for name, values in flat.items()})
        return frame.astype(self.types) if self.types else frame


def _as_typed(values: np.ndarray) -> np.ndarray:
    """Whole numbers as integers, so that a category is named 1 and not 1.0."""
    whole = values[0].is_integer() and (values == np.rint(values)).all()
    return values.astype(np.int64) if whole and np.abs(values).max() < 2**53 else values


def in_replicates(array: Any, which: np.ndarray) -> Any:
    """Some replicates' part of an array that may be shared, or absent."""
    return array if array is None or len(array) == 1 else array[which]


@dataclass(frozen=True, eq=False)
class Experiment:
    """What is drawn, and who does the work.

    Attributes:
        truth: The law of one row.
        design: The regressors' values, if they are the same in every replicate.
        entropy: With a chunk's number, the seed of that chunk.
        size: The replicates in a chunk, which must not depend on the workers or the models.
        types: Those of the design's columns that hold categories or truth values.
    """

    truth: Distribution | Regression
    design: Mapping[str, np.ndarray] | None
    n: int
    reps: int
    entropy: int
    size: int
    n_jobs: int | None
    progress: bool
    types: Mapping[str, Any] = field(default_factory=dict)

    @property
    def response(self) -> Distribution:
        return self.truth.response if isinstance(self.truth, Regression) else self.truth

    def rng(self, chunk: int, *stream: int) -> np.random.Generator:
        seed = np.random.SeedSequence(self.entropy, spawn_key=(chunk, *stream))
        return np.random.default_rng(seed)

    def replicates(self, chunk: int) -> range:
        return range(self.reps)[chunk * self.size : (chunk + 1) * self.size]

    def draws(self, chunk: int, validation: bool = False) -> Draws:
        """A chunk's samples; or, for ``validation``, independent ones of the same size."""
        return self.draw((len(self.replicates(chunk)), self.n), self.rng(chunk, int(validation)))

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws:
        columns = {name: column[None] for name, column in (self.design or {}).items()}
        if self.design is None and isinstance(self.truth, Regression):
            drawn = self.truth.regressors(shape, rng)
            columns = {name: np.asarray(column, float) for name, column in drawn.items()}
        with np.errstate(all="ignore"):
            y = np.asarray(self.response.sample(shape, rng, self.design or columns), float)
        for array in (y, *columns.values()):
            array.flags.writeable = False  # a statistic must not change what later parts read
        return Draws(y, columns, self.types)

    @property
    def _can_draw_ahead(self) -> bool:
        """Whether a chunk is worth a thread and cheap to hold, and needs nothing but NumPy.

        Other truths run users' code or mpmath, which two threads cannot safely share.
        """
        truth = self.truth
        return (
            self.n_jobs is None
            and _NUMBERS_AT_ONCE // 8 < self.size * self.n <= _NUMBERS_AT_ONCE
            and isinstance(truth, Member)
            and CATALOGUE.get(truth.family.name) is truth.family
            and all(value.is_Number for value in truth.values.values())
        )

    def run(self, work: Callable[..., Any], takes_draws: bool = False) -> Iterator[Any]:
        """The work's result for each chunk's number, in order.

        Work that ``takes_draws`` is also given the chunk's samples, if they were drawn ahead.
        """
        chunks = range(-(-self.reps // self.size))
        with (
            one_thread(),
            Progress("Simulating" if self.progress else None, self.reps) as progress,
            closing(self._results(work, chunks, takes_draws)) as results,  # which ends any workers
        ):
            for chunk, result in zip(chunks, results, strict=True):
                yield result
                progress.done += len(self.replicates(chunk))

    def _results(
        self, work: Callable[..., Any], chunks: range, takes_draws: bool
    ) -> Generator[Any, None, None]:
        if effective_n_jobs(self.n_jobs) > 1:
            jobs = map(delayed(_Job(work)), chunks)
            yield from Parallel(self.n_jobs, return_as="generator")(jobs)
        elif takes_draws and self._can_draw_ahead:
            with closing(ahead(self.draws, chunks)) as drawn:
                yield from map(work, chunks, drawn)
        else:
            yield from map(work, chunks)


def chunk_size(n: int, reps: int) -> int:
    """Large enough to hide the overhead, small enough to bound memory and share out the work."""
    return max(1, min(_NUMBERS_AT_ONCE // n, max(500, reps // 32)))


@dataclass(frozen=True)
class _Job:
    """Work that a worker compiles once, however many chunks bring it a copy."""

    work: Callable[[int], Any] = field(compare=False)
    token: str = field(default_factory=lambda: uuid4().hex)

    def __call__(self, chunk: int) -> Any:
        # The last digits of a long sum depend on how many threads share it.
        with one_thread():
            return self.work(chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.work, self.token)


def _arrive(work: Callable[[int], Any], token: str) -> _Job:
    return _first_copy(_Job(shows_progress(None)(work), token))


@lru_cache(maxsize=2)
def _first_copy(job: _Job) -> _Job:
    return job
