"""Data frames and matrices as users hold them, and the pairing of their rows by label."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import check_length
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.limits import Cost, design_cost, errors_cost

from .columns import numbers, read_each

_LARGE = 10**8  # entries of a matrix
_LABELLED = (pd.Series, pd.DataFrame)


def is_table(data: Any) -> bool:
    """Whether the data have named columns."""
    return hasattr(data, "columns") or isinstance(data, Mapping)


def labels_of(data: Any) -> pd.Index | None:
    """The row labels of a pandas object, or of the first one in a dict; else None."""
    for part in data.values() if isinstance(data, dict) else (data,):
        if isinstance(part, _LABELLED):
            return part.index
    return None


def matched(values: Any, labels: pd.Index | None, what: str, other: str = "the data") -> Any:
    """The values in the order of ``labels``, or as they are if either side has none."""
    if labels is None or not isinstance(values, _LABELLED) or values.index.equals(labels):
        return values
    own = values.index
    if own.is_unique and labels.is_unique and len(own) == len(labels):
        places = own.get_indexer(labels)
        if places.min() >= 0:
            return values.iloc[places]
    ours, theirs = dict.fromkeys(own.tolist()), dict.fromkeys(labels.tolist())
    differences = [
        f"only {name} has {listing(only)}"
        for name, one, two in ((what, ours, theirs), (other, theirs, ours))
        if (only := [repr(label) for label in one if label not in two])
    ]
    raise KlicError(
        "invalid_input",
        f"The row labels of {what} ({len(own)} rows) and {other} ({len(labels)} rows) do not "
        f"match: {'; '.join(differences) or 'some are repeated'}. Choose the rows once, in one "
        "data frame, or pass .to_numpy() to pair them by position.",
    )


def matched_samples(values: Any, labels: pd.Index | None, what: str) -> Any:
    """The same for one sample, or for a data frame of samples by rows."""
    return matched(values.T, labels, what).T if isinstance(values, _LABELLED) else values


def common_labels(parts: Mapping[str, Any]) -> pd.Index | None:
    """The labels of parts that must agree, because none has the better claim to set the order."""
    first, labels = "", None
    for name, part in parts.items():
        if labels is None:
            first, labels = name, labels_of(part)
        elif matched(part, labels, name, first) is not part:
            raise KlicError(
                "invalid_input",
                f"{first} and {name} have the same row labels in different orders. Put them in "
                "one order with .loc, or pass .to_numpy() to pair them by position.",
            )
    return labels


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas, Polars or Arrow table, a dict of columns, or records, as a pandas data frame."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "collect"):
        raise KlicError("invalid_input", "data is a lazy frame. Call its .collect() first.")
    if hasattr(data, "column_names"):
        return data.to_pandas()
    if hasattr(data, "columns"):
        data = {name: from_polars(data[name]) for name in data.columns}
    if isinstance(data, Mapping):
        data = _of_one_length({getattr(k, "name", k): column for k, column in data.items()})
    try:
        return pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise KlicError(
            "invalid_input",
            f"data must be a data frame or a dict of columns, not this {type(data).__name__}. "
            "Read a file with pandas.read_csv first.",
        ) from error


def _of_one_length(columns: dict[Any, Any]) -> Any:
    """What pandas can make a frame of without filling in or reordering any row."""
    for column in columns.values():
        check_length(column)
    lengths = {name: len(column) for name, column in columns.items() if np.ndim(column)}
    if len(set(lengths.values())) > 1:
        shown = listing([f"{name} has {length}" for name, length in lengths.items()], 20)
        raise KlicError("invalid_input", f"The columns differ in length: {shown}.")
    labelled = {repr(name): c for name, c in columns.items() if isinstance(c, pd.Series)}
    if len(labelled) < len(lengths):
        common_labels(labelled)
    first, labels = next(iter(labelled), ""), labels_of(labelled)
    columns = {k: matched(from_polars(c), labels, repr(k), first) for k, c in columns.items()}
    return columns if lengths else [columns]


def from_polars(column: Any) -> Any:
    """A Polars column with its categories or its time zone; anything else as it is."""
    if not type(column).__module__.startswith("polars.series"):
        return column
    values, kind = np.asarray(column), type(column.dtype).__name__
    if kind == "Enum":
        return pd.Categorical(values, column.dtype.categories.to_list())
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone).array
    if values.ndim > 1:  # a column of arrays or records, which may never be used
        return column.to_list()
    return pd.Categorical(values) if kind == "Categorical" else values


def has_column(frame: pd.DataFrame, name: str) -> bool:
    """Whether a column, or a level of the index, has this name."""
    return name in frame.columns or name in frame.index.names


def is_name(written: str) -> bool:
    """Whether this text can only be meant as a column's name, and not as an expression."""
    return written.replace(" ", "_").isidentifier()


def column_named(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column, or else the level of the index, that has this name."""
    if not has_column(frame, name):
        raise unknown_name("column", name, frame.columns)
    if name not in frame.columns:
        return frame.index.get_level_values(name).to_series(frame.index)
    column = frame[name]
    if column.ndim > 1:
        raise KlicError("invalid_input", f"More than one column is named {name!r}.")
    return column


def check_size(rows: int, columns: int) -> None:
    """Refuse, before it is built, a design that no model could be fitted to."""
    (design_cost(rows, columns) + errors_cost(rows, columns)).check(
        f"A model with about {columns:,} coefficients and {rows:,} rows",
        "Use fewer terms or levels. Is an identifier being used as a category?",
    )


def check_memory(rows: int, columns: int) -> None:
    """Refuse a design that could not be held, with the copies that working on it makes."""
    if rows * columns > _LARGE:
        job = f"A design of {rows:,} rows and {columns:,} columns"
        Cost(held=3 * rows * columns).check(job, "Use fewer rows or columns.")


def matrix(
    X: Any, labels: pd.Index | None, fitted: Sequence[str] | None = None
) -> tuple[np.ndarray, list[str]]:
    """A copy of a design as columns by rows, and the columns' names.

    New rows take the ``fitted`` columns: by name, or by position if either side has no names.
    """
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2:
        check_memory(*shape)  # The lasso takes more columns than a fit does.
    if type(X) is not np.ndarray and (is_table(X) or isinstance(X, pd.Series)):
        frame = as_frame(X)
        names = [f"x{name}" if isinstance(name, int) else str(name) for name in frame.columns]
        if len(set(names)) < len(names):
            raise KlicError(
                "invalid_input", f"Give each column of X its own name: {listing(names)}."
            )
        columns = [column for _, column in frame.items()]
        if fitted is not None and set(fitted) <= set(names):
            columns, names = [columns[names.index(name)] for name in fitted], list(fitted)
        design = _copied(columns, names, len(frame), labels)
    else:
        design = _from_array(X, labels)
        names = list(_numbered(len(design)))
    if fitted is None or names == list(fitted):
        return design, names
    if len(names) != len(fitted) or _numbered(len(names)) not in (tuple(names), tuple(fitted)):
        raise KlicError(
            "invalid_input",
            f"The fit has the columns {listing(fitted, 20)}, not {listing(names, 20)}.",
        )
    return design, list(fitted)


def _from_array(X: Any, labels: pd.Index | None) -> np.ndarray:
    X = X.toarray() if hasattr(X, "toarray") else X
    if type(X) is not np.ndarray and not isinstance(X, np.ma.MaskedArray):
        # Lists become objects, so that one string does not turn every number into text.
        X = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if X.ndim not in (1, 2) or not len(X):
        raise KlicError("invalid_input", f"X must be rows by columns, not {X.shape}.")
    X = X.reshape(len(X), -1)
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        design = np.empty(X.shape[::-1])
        for start in range(0, len(X), 1024):  # a transposition in pieces stays in the cache
            design[:, start : start + 1024] = X[start : start + 1024].T
        if math.isfinite(np.vdot(design, design)):
            return design
    return _copied(X.T, range(X.shape[1]), len(X), labels)


def _copied(columns: Any, names: Sequence[Any], rows: int, labels: pd.Index | None) -> np.ndarray:
    return read_each(
        range(len(names)),
        lambda j: numbers(columns[j], f"Column {names[j]!r} of X", labels),
        np.empty((len(names), rows)),
    )


@lru_cache(maxsize=64)
def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))
