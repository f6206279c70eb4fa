"""A table of losses, with a column for each model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import real_array
from klic_lab.contract.dependence import Dependence
from klic_lab.errors import KlicError, listing
from klic_lab.limits import Cost

from .groups import groupings
from .reading import read
from .tables import as_frame, column_named, is_table, labels_of


def read_losses(
    losses: Any, weights: Any = None, cluster: Any = None, lags: Any = None
) -> tuple[pd.Index, np.ndarray, Dependence]:
    """Check a matrix, data frame or dict of losses, which must be finite or +inf.

    Returns:
        The models' names; their losses as models by rows, without the rows of weight 0; and how
        those rows depend on one another.
    """
    table = _as_table(losses)
    models = len(table.columns)
    Cost(held=10 * models**2).check(
        f"Comparing {models:,} models in pairs", "Observations go in rows, and models in columns."
    )
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique().tolist()
        raise KlicError("invalid_input", f"Give each model its own name: {listing(repeated)}.")
    named = [name for name in (weights, *groupings(cluster, table)) if isinstance(name, str)]
    for name in named:
        column_named(table, name)  # in an expression, a column would also count as a model
    needed = (*named, *table.columns[:1])
    rows = table if labels_of(losses) is not None else {name: table[name].array for name in needed}
    seen = read(None, data=rows, weights=weights, cluster=cluster, lags=lags)
    table, used = table.drop(columns=named, errors="ignore"), np.flatnonzero(seen.frequencies)
    if table.empty:
        raise KlicError("too_few_rows", "The table of losses is empty.")
    values = np.array([_numbers(name, column)[used] for name, column in table.items()])
    if not (values > -np.inf).all():
        model, row = np.argwhere(~(values > -np.inf))[0]
        raise KlicError(
            "non_finite",
            f"The loss of model {table.columns[model]} in row {table.index[used[row]]} is "
            f"{values[model, row]}. Models are compared on the same rows: drop that row for all "
            "of them, or drop the model. If it gave the row no probability, its loss is inf.",
        )
    return table.columns, values, seen.dependence.among(used, seen.frequencies[used])


def _as_table(losses: Any) -> pd.DataFrame:
    shapes = {np.shape(c) for c in losses.values()} if isinstance(losses, Mapping) else set()
    if len(shapes) > 1:
        raise KlicError(
            "different_data",
            f"Every model needs a loss for the same rows, but the shapes are {sorted(shapes)}.",
        )
    if is_table(losses):
        if all(len(shape) == 1 for shape in shapes):
            return as_frame(losses)
    elif (matrix := real_array(losses, "losses")).ndim == 2:
        return pd.DataFrame(matrix, copy=False)
    raise KlicError(
        "invalid_input", "losses needs a row for each observation and a column for each model."
    )


def _numbers(name: object, column: pd.Series) -> np.ndarray:
    what = f"The losses of model {name}"
    if column.dtype.kind in "mM":
        raise KlicError("invalid_input", f"{what} are dates or times. Drop that column.")
    return real_array(column.to_numpy(na_value=np.nan) if column.hasnans else column, what)
