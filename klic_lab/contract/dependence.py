"""How rows depend on one another, which decides J, the small-sample law and the resamples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from klic_lab.errors import KlicError
from klic_lab.lazy import lazy
from klic_lab.theory.long_run import cosine_variance, newey_west
from klic_lab.theory.sandwich import score_variance

from .information import at_least


@dataclass(frozen=True, eq=False)
class Dependence:
    """Independent observations. A subclass groups them into larger independent units.

    Every method that takes values has the rows on their last axis.

    Attributes:
        frequencies: How many observations each row stands for; 0 leaves it out.
    """

    frequencies: np.ndarray

    independent: ClassVar[bool] = True
    unit: ClassVar[str] = "observation"
    allows_for_mean: ClassVar[bool] = False  # whether J has the factor G/(G − 1)

    @lazy
    def n(self) -> int:
        """The number of observations."""
        return int(self.frequencies.sum())

    @property
    def groups(self) -> np.ndarray:
        """For each row, the place in `sums` of its unit. Rows with one place are left out whole."""
        return np.arange(len(self.frequencies))

    @property
    def counts(self) -> np.ndarray:
        """How many independent units each place in `sums` stands for."""
        return self.frequencies

    @lazy
    def units(self) -> int:
        """The number of independent units."""
        return int(self.counts.sum())

    @property
    def df(self) -> float:
        """The degrees of freedom of the t law for a mean over the rows."""
        return inf

    def plain_df(self, errors: str) -> float:
        """The degrees of freedom of errors other than the jackknife's; most have a normal law."""
        return inf

    @property
    def ways(self) -> "list[Dependence]":
        """Each way to divide the rows into units that the jackknife leaves out in turn."""
        return [self]

    def combined(self, variance: "Callable[[Dependence], np.ndarray]") -> list[np.ndarray]:
        """From a variance for independent units: the one for these rows, then any floors to it."""
        return [variance(self.ways[0])]

    def partition(self, job: str) -> "Dependence":
        """The independent units, for a job that draws them or leaves them out."""
        return self.ways[0]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The total of the values within one unit, for each place."""
        return values if self._uses_every_row else np.where(self.frequencies > 0, values, 0)

    @lazy
    def _uses_every_row(self) -> bool:
        return bool(self.frequencies.all())

    def J(self, scores: np.ndarray) -> np.ndarray:
        """The variance of the total of the scores, over n. They are quantities by rows."""
        return self.mean_square(scores) * (self.units / self.df if self.allows_for_mean else 1)

    def mean_square(self, scores: np.ndarray) -> np.ndarray:
        """J for scores that were not centred by a fit. No variance in it is negative."""
        return score_variance(self.sums(scores), self.counts, self.n)

    def products(self, blocks: Iterable[tuple[slice, np.ndarray]]) -> tuple[Any, Any]:
        """Over the units, the sums' outer products and their total, for values too many to hold.

        Each block is a run of rows with its values.
        """
        products: Any = 0
        total: Any = 0
        for rows, values in blocks:
            part = Dependence(self.frequencies[rows])
            sums = part.sums(values)
            products, total = products + (sums * part.counts) @ sums.T, total + sums @ part.counts
        return products, total

    @property
    def of_sums(self) -> "Dependence":
        """The dependence among the places of `sums`, as if each were a row."""
        return Dependence(self.counts)

    def standard_errors(self, values: np.ndarray) -> np.ndarray:
        """For centred quantities by rows, the spread of each one's total over resamples."""
        sums = self.sums(values)
        scale = np.maximum(np.abs(sums).max(axis=1), np.finfo(float).tiny)  # squares may overflow
        return scale * np.sqrt((sums / scale[:, None]) ** 2 @ self.counts)

    def resample(self, reps: int, rng: np.random.Generator) -> np.ndarray:
        """Frequencies for bootstrap samples of the units, as samples by rows."""
        counts, places = self.counts, len(self.counts)
        if not (counts == 1).all():
            return rng.multinomial(self.units, counts / self.units, reps).astype(float)
        drawn, times = rng.integers(places, size=(reps, places)), np.zeros(reps * places)
        drawn += places * np.arange(reps)[:, None]
        np.add.at(times, drawn.ravel(), 1.0)
        return times.reshape(reps, places)

    def among(self, rows: np.ndarray, frequencies: np.ndarray) -> "Dependence":
        """The dependence of some rows, given by position, with new frequencies."""
        return Dependence(frequencies)

    def deal(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Labels that put some rows into so many folds, of near-equal numbers of units."""
        return rng.permutation(self.units)[_numbered(self.groups[rows])] % count

    def is_split_by(self, rows: np.ndarray, labels: np.ndarray) -> bool:
        """Whether folds with these labels, from 0, for some rows would part rows that depend."""
        groups = self.groups[rows]
        return len(np.unique(groups * len(rows) + labels)) > len(np.unique(groups))

    def groups_like(self, other: "Dependence") -> bool:
        """Whether both group the rows into the same units."""
        mine, theirs = ({way.groups.tobytes() for way in one.ways} for one in (self, other))
        return str(self) == str(other) and mine == theirs

    def __str__(self) -> str:
        return f"{self.units:,} {self.unit}{'s' * (self.units != 1)}"


@dataclass(frozen=True, eq=False)
class Clusters(Dependence):
    """Independent groups of rows, within which any dependence is allowed.

    Attributes:
        cluster: Each row's cluster, numbered from 0 in order of appearance.
    """

    cluster: np.ndarray

    independent = False
    unit = "cluster"
    allows_for_mean = True

    @property
    def groups(self) -> np.ndarray:
        return self.cluster

    @lazy
    def counts(self) -> np.ndarray:
        return 1.0 * (np.bincount(self.cluster, self.frequencies) > 0)

    @property
    def df(self) -> float:
        return self.units - 1

    @lazy
    def _members(self) -> sparse.csr_array:
        rows = np.flatnonzero(self.frequencies)
        shape = len(self.counts), len(self.cluster)
        return sparse.csr_array((self.frequencies[rows], (self.cluster[rows], rows)), shape)

    def sums(self, values: np.ndarray) -> np.ndarray:
        sums = self._members @ values.reshape(-1, values.shape[-1]).T
        return sums.T.reshape(*values.shape[:-1], len(self.counts))

    def products(self, blocks: Iterable[tuple[slice, np.ndarray]]) -> tuple[Any, Any]:
        sums: Any = sum(self._members[:, rows] @ values.T for rows, values in blocks)
        return sums.T @ sums, sums.sum(0)

    def resample(self, reps: int, rng: np.random.Generator) -> np.ndarray:
        return super().resample(reps, rng)[:, self.cluster] * self.frequencies

    def among(self, rows: np.ndarray, frequencies: np.ndarray) -> Dependence:
        return type(self)(frequencies, _numbered(self.cluster[rows]))


class Blocks(Clusters):
    """Runs of consecutive rows, long enough to be nearly independent."""

    unit = "block"

    @property
    def of_sums(self) -> Dependence:
        # Blocks are few however long the series is, so their totals keep the t law.
        return Blocks(self.counts, np.arange(len(self.counts)))

    def deal(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.arange(len(rows)) * count // len(rows)

    def is_split_by(self, rows: np.ndarray, labels: np.ndarray) -> bool:
        # The blocks' own ends are arbitrary, so other runs will do if they are as long.
        return bool(np.count_nonzero(np.diff(labels)) >= self.units)


@dataclass(frozen=True, eq=False)
class Series(Blocks):
    """Rows in time order. J is their long-run variance, and all else works on their blocks.

    Attributes:
        lags: Newey and West's L, or None for the cosine series.
    """

    lags: int | None

    allows_for_mean = False

    @lazy
    def ways(self) -> list[Dependence]:
        return [Blocks(self.frequencies, self.cluster)]

    @property
    def df(self) -> float:
        return _cosines(len(self.cluster)) if self.lags is None else inf

    def plain_df(self, errors: str) -> float:
        return inf if errors == "model" else self.df

    def mean_square(self, scores: np.ndarray) -> np.ndarray:
        terms = np.where(self.frequencies > 0, scores, 0) * self.frequencies
        terms *= np.sqrt(len(self.cluster) / self.n)
        if self.lags is None:
            return cosine_variance(terms, int(self.df))
        return newey_west(terms, self.lags)

    def among(self, rows: np.ndarray, frequencies: np.ndarray) -> Dependence:
        return Series(frequencies, _numbered(self.cluster[rows]), self.lags)

    def __str__(self) -> str:
        return f"{super().__str__()} in time, for lags={self.lags or 'auto'!r}"


@dataclass(frozen=True, eq=False)
class TwoWay(Clusters):
    """Rows that may depend on one another if they share a cluster in either of two groupings.

    ``cluster`` holds the cells in which those cross. Cameron, Gelbach and Miller (2011).

    Attributes:
        crossed: The two groupings, the one with more clusters first.
    """

    crossed: tuple[Clusters, Clusters]

    @property
    def ways(self) -> list[Dependence]:
        return list(self.crossed)

    @lazy
    def units(self) -> int:
        return min(way.units for way in self.crossed)

    @lazy
    def _cells(self) -> Clusters:
        return Clusters(self.frequencies, self.cluster)

    def combined(self, variance: Callable[[Dependence], np.ndarray]) -> list[np.ndarray]:
        # By chance the difference can be tiny or negative. A default test believes no variance
        # that is below the one from either grouping alone.
        first, second = map(variance, self.crossed)
        return [first + second - variance(self._cells), first, second]

    def partition(self, job: str) -> Dependence:
        raise KlicError(
            "invalid_input",
            f"{job} cannot honour two-way clusters: every cluster shares rows with those of the "
            "other grouping, so no part of the data is independent of the rest. The errors, "
            "tests, vuong and TIC allow for both groupings.",
        )

    def J(self, scores: np.ndarray) -> np.ndarray:
        return self.combined(lambda way: way.J(scores))[0]

    def mean_square(self, scores: np.ndarray) -> np.ndarray:
        return at_least(*self.combined(lambda way: way.mean_square(scores)))

    def products(self, blocks: Iterable[tuple[slice, np.ndarray]]) -> tuple[Any, Any]:
        values = np.hstack([values for _, values in blocks])
        return self.n * self.mean_square(values), self.sums(values).sum(1)

    def resample(self, reps: int, rng: np.random.Generator) -> np.ndarray:
        return self.partition("The bootstrap").resample(reps, rng)

    def among(self, rows: np.ndarray, frequencies: np.ndarray) -> Dependence:
        return dependence_of(frequencies, np.column_stack([w.cluster[rows] for w in self.crossed]))

    def __str__(self) -> str:
        return f"{self.crossed[0].units:,} by {self.crossed[1]}"


def dependence_of(
    frequencies: np.ndarray, cluster: np.ndarray | None = None, lags: int | str | None = None
) -> Dependence:
    """The dependence of rows with these frequencies.

    Args:
        frequencies: How many observations each row stands for.
        cluster: A whole number for each row's cluster, or two columns of them.
        lags: For rows in time order, a whole number or ``"auto"``.
    """
    if lags:
        return _series(frequencies, None if lags == "auto" else int(lags))
    if cluster is None:
        return Dependence(frequencies)
    ways = [Clusters(frequencies, _numbered(c)) for c in cluster.reshape(len(cluster), -1).T]
    if len(ways) == 1:
        return ways[0]
    fine, coarse = sorted(ways, key=lambda way: -way.units)
    cells = Clusters(frequencies, _numbered(fine.cluster * len(cluster) + coarse.cluster))
    # If one grouping lies within the other, as towns do in regions, the coarser says it all.
    if cells.units == fine.units:
        return coarse
    return TwoWay(frequencies, cells.cluster, (fine, coarse))


def _series(frequencies: np.ndarray, lags: int | None) -> Series:
    n = len(frequencies)
    if lags is None:
        blocks = _cosines(n) + 1
    else:
        # Blocks miss the dependence across their ends, so they are several times L if n allows.
        blocks = max(n // (4 * (lags + 1)), min(8, n // (lags + 1)), 2)
    return Series(frequencies, np.arange(n) * blocks // n, lags)


def _cosines(n: int) -> int:
    """Lazarus, Lewis, Stock and Watson's rule, which weighs a test's level against its power."""
    return max(int(0.4 * n ** (2 / 3) + 1e-9), 1)


def _numbered(labels: np.ndarray) -> np.ndarray:
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes]
