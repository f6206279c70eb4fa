"""The samples of a simulation: drawn a chunk at a time, and the same whenever they are redrawn."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs

from klic_lab.families.catalogue import CATALOGUE
from klic_lab.families.distribution import Distribution, Regression
from klic_lab.families.member import Member
from klic_lab.limits import Cost
from klic_lab.progress import Progress, shows_progress
from klic_lab.threads import ahead, one_thread

_NUMBERS_AT_ONCE = 2**18
_SECONDS_AT_ONCE = 0.1  # too little to be worth sharing out, or to be missed after an interrupt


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

    @staticmethod
    def joined(parts: "list[Draws]") -> "Draws":
        if len(parts) == 1:
            return parts[0]
        columns = {
            name: column if len(column) == 1 else np.vstack([part.columns[name] for part in parts])
            for name, column in parts[0].columns.items()
        }
        return Draws(np.vstack([part.y for part in parts]), columns, parts[0].types)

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
        entropy: With a stream's number, the seed of that stream.
        size: The replicates from one stream, which must not depend on the workers or the models.
        types: Those of the design's columns that hold categories or truth values.
        streams: How many make a chunk, which is fitted as one batch. It must not depend on the
            workers, since the last digits of a fit depend on its batch.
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
    streams: int = 1

    @property
    def response(self) -> Distribution:
        return self.truth.response if isinstance(self.truth, Regression) else self.truth

    def rng(self, stream: int, purpose: int) -> np.random.Generator:
        seed = np.random.SeedSequence(self.entropy, spawn_key=(stream, purpose))
        return np.random.default_rng(seed)

    def replicates(self, chunk: int) -> range:
        return range(self.reps)[chunk * self.streams * self.size :][: self.streams * self.size]

    def in_longer_chunks(self, cost: Cost) -> "Experiment":
        """For replicates so quick, at this cost each, that a chunk's overhead would show."""
        most = min(_NUMBERS_AT_ONCE / self.n, _SECONDS_AT_ONCE / cost.seconds)
        return replace(self, streams=max(1, int(most / self.size)))

    def draws(self, chunk: int, validation: bool = False) -> Draws:
        """A chunk's samples; or, for ``validation``, independent ones of the same size."""
        firsts = self.replicates(chunk)[:: self.size]
        return Draws.joined([self._stream_from(first, validation) for first in firsts])

    def _stream_from(self, first: int, validation: bool = False) -> Draws:
        shape = min(self.size, self.reps - first), self.n
        return self.draw(shape, self.rng(first // self.size, int(validation)))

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
        """Whether a stream is worth a thread and cheap to hold, and needs nothing but NumPy.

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
        chunks = range(-(-self.reps // (self.streams * self.size)))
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
            with closing(ahead(self._stream_from, range(0, self.reps, self.size))) as drawn:
                for chunk in chunks:
                    yield work(chunk, Draws.joined(list(islice(drawn, self.streams))))
        else:
            yield from map(work, chunks)


def stream_size(n: int, reps: int) -> int:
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
