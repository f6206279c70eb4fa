"""Which observations are left out together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import Seed, generator, whole_number
from klic_lab.data.groups import group_codes
from klic_lab.data.observations import Observations
from klic_lab.data.tables import matched
from klic_lab.errors import KlicError
from klic_lab.limits import Cost


@dataclass(frozen=True)
class Folds:
    """One entry for each row that a fold predicts, in the order of the folds.

    Attributes:
        fold: The entry's fold, numbered from 0.
        row: Its row.
        copies: How many observations it stands for.
        removed: How much weight its row loses while the fold is left out.
        kind: What is left out, in words.
    """

    fold: np.ndarray
    row: np.ndarray
    copies: np.ndarray
    removed: np.ndarray
    kind: str

    @cached_property
    def count(self) -> int:
        return int(self.fold[-1]) + 1

    @cached_property
    def times(self) -> np.ndarray:
        """How many identical folds each stands for."""
        return np.bincount(self.fold, self.copies) / np.bincount(self.fold, self.removed)

    @property
    def single(self) -> bool:
        """Whether each observation, or each cluster, is a fold of its own."""
        return self.kind.startswith("leave-one")

    def equals(self, other: "Folds") -> bool:
        parts = ("fold", "row", "copies", "removed")
        return all(np.array_equal(getattr(self, part), getattr(other, part)) for part in parts)

    def among(self, chosen: np.ndarray) -> "Folds":
        """The folds that a mask picks, numbered afresh."""
        kept, numbers = chosen[self.fold], np.cumsum(chosen) - 1
        rest = (part[kept] for part in (self.row, self.copies, self.removed))
        return Folds(numbers[self.fold[kept]], *rest, self.kind)  # type: ignore[call-arg]

    def entries(self, first: int, stop: int) -> slice:
        return slice(*np.searchsorted(self.fold, [first, stop]))

    def training(self, frequencies: np.ndarray, first: int, stop: int) -> np.ndarray:
        """The weights that remain, for each of these folds."""
        weights, some = np.tile(frequencies, (stop - first, 1)), self.entries(first, stop)
        weights[self.fold[some] - first, self.row[some]] -= self.removed[some]
        return weights


def make_folds(
    seen: Observations, folds: Any, seed: Seed, columns: Sequence[np.ndarray] = ()
) -> Folds:
    """Folds for ``cross_validate``'s arguments. Rows equal in all ``columns`` share a refit."""
    if isinstance(folds, Folds):
        return folds
    dependence, rows = (
        seen.dependence.partition("Cross-validation"),
        np.flatnonzero(seen.frequencies),
    )
    units, unit, groups = dependence.units, dependence.unit, dependence.groups[rows]
    if units < 2:
        raise KlicError("too_few_rows", f"Cross-validation needs at least 2 {unit}s.")
    if folds is None and dependence.independent:
        return _one_at_a_time(seen, rows, columns)
    if folds is None:
        return _of_whole_rows(seen, rows, groups, f"leave-one-{unit}-out")
    if np.ndim(folds):
        labels = _labels(seen, folds, rows)
        if dependence.is_split_by(rows, labels):
            raise KlicError(
                "invalid_input",
                f"These folds split a {unit}, so its other rows would help to predict it. Give "
                f"all the rows of a {unit} one label; there are {dependence}.",
            )
        return _of_whole_rows(seen, rows, labels, f"{labels.max() + 1}-fold")
    count, rng = whole_number(folds, "folds", 2), generator(seed)
    if count > units:
        raise KlicError("too_few_rows", f"{count} folds need as many {unit}s; there are {units}.")
    if units > len(rows):
        return _of_copies(seen, count, rng)
    return _of_whole_rows(seen, rows, dependence.deal(rows, count, rng), f"{count}-fold")


def _of_whole_rows(seen: Observations, rows: np.ndarray, labels: np.ndarray, kind: str) -> Folds:
    fold = np.unique(labels, return_inverse=True)[1]
    order = np.argsort(fold, kind="stable")
    copies = seen.frequencies[rows[order]]
    return Folds(fold[order], rows[order], copies, copies, kind)


def _one_at_a_time(seen: Observations, rows: np.ndarray, columns: Sequence[np.ndarray]) -> Folds:
    fold = np.zeros(len(rows), int) if columns else np.arange(len(rows))
    for column in columns:
        if fold.max() < len(rows) - 1 and np.ptp(column):
            fold = pd.factorize(fold * len(rows) + pd.factorize(column[rows])[0])[0]
    order = np.argsort(fold, kind="stable")
    fold, rows = fold[order], rows[order]
    return Folds(fold, rows, seen.frequencies[rows], np.diff(fold, prepend=-1), "leave-one-out")


def _of_copies(seen: Observations, count: int, rng: np.random.Generator) -> Folds:
    """Deal out the copies of each row as if they had been rows of their own."""
    if seen.n >= 10**9:  # NumPy's own limit
        raise KlicError(
            "too_large", "Random folds take under a billion observations. Use leave-one-out."
        )
    pairs = count * len(seen.y)
    Cost(draws=5 * pairs, calls=20 * count, held=10 * min(pairs, seen.n)).check(
        f"Dealing {len(seen.y):,} weighted rows into {count:,} folds",
        "Use leave-one-out, or fewer folds.",
    )
    left, parts = seen.frequencies.astype(np.int64), []
    for fold in range(count):
        taken = rng.multivariate_hypergeometric(left, left.sum() // (count - fold))
        left, rows = left - taken, np.flatnonzero(taken)
        parts.append([np.full(len(rows), fold), rows, taken[rows]])
    folds, rows, copies = np.concatenate(parts, axis=1)
    return Folds(folds, rows, copies.astype(float), copies, f"{count}-fold")


def _labels(seen: Observations, given: Any, rows: np.ndarray) -> np.ndarray:
    if len(given) != len(seen.y):
        raise KlicError(
            "invalid_input",
            f"folds needs a label for each of the {len(seen.y)} rows, not {len(given)}.",
        )
    codes = group_codes(matched(given, seen.labels, "folds"), "folds", seen.labels, seen.weights)
    labels = pd.factorize(codes[rows])[0]
    if not labels.any():
        raise KlicError("invalid_input", "folds needs at least two different labels.")
    return labels
