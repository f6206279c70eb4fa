"""The one reader: from the data arguments of a function to `Observations`.

formulaic is imported only when a formula or an expression is met, since that takes a while.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.errors import KlicError, listing

from .columns import (
    is_constant,
    is_text,
    level_codes,
    numbers,
    read_each,
    refuse_new_levels,
    refuse_undefined,
    rows_named,
    vector,
    whole_numbers,
)
from .groups import checked_lags, group_codes, groupings
from .observations import Observations
from .tables import (
    as_frame,
    column_named,
    common_labels,
    from_polars,
    has_column,
    is_name,
    labels_of,
    matched,
    matrix,
)
from .variables import typed

_COUNTS = {
    "weights": "since they count how often each row was seen (other weights are sampling_weights=)",
    "trials": "as counts",
}


def read(
    y: Any,
    X: Any = None,
    data: Any = None,
    regressors: Sequence[str] = (),
    fitted: Observations | None = None,
    lags: Any = None,
    quasi: bool = False,
    **given: Any,
) -> Observations:
    """Read the data arguments of `fit`.

    Args:
        y: The response, a column's name or a formula; None if only the regressors are wanted.
        X: A design matrix.
        data: A data frame in which to look up names.
        regressors: The names of the family's own regressors.
        fitted: For new rows, the observations whose types, levels and statistics they take.
        lags, quasi: As in `fit`.
        **given: Any of offset, weights, sampling_weights, trials, event and cluster.

    Returns:
        Checked copies, in the order of the rows of ``data``, ``y`` and ``X``.
    """
    if isinstance(y, str) and data is None:
        data, X = X, None
    frame = None if data is None else as_frame(data)
    if frame is not None and frame.columns.inferred_type != "string":
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    given = {name: value for name, value in given.items() if value is not None}
    X = as_frame(X) if isinstance(X, dict) and labels_of(X) is not None else X
    labels = common_labels({"data": data, "y": y, "X": X})
    if labels is None and given:
        labels = common_labels(given)
    reader = _Reader(frame, labels, fitted)
    if isinstance(y, str) and "~" in y:
        y = reader.split(y, X)
    if "trials" in given and "trials" not in regressors:
        raise KlicError("invalid_input", "trials= is for Binomial; this family has no use for it.")
    if "offset" in given and X is None and reader.terms is None:
        raise KlicError("invalid_input", "An offset needs a linear predictor: use 'y ~ 1'.")
    if frame is None and (absent := [name for name in regressors if _key(name) not in given]):
        raise _absent(absent)
    # The weights come first, since a formula's statistics depend on them.
    X = X if reader.terms is None else reader.terms
    wanted = {"weights": None, "X": X, "y": y, **{_key(name): name for name in regressors}, **given}
    present = [name for name, value in wanted.items() if value is not None]
    parts = read_each(present, lambda name: reader.part(name, wanted[name]), reader.parts)
    n = _common_length(parts, frame)
    if given:
        parts = {name: part if part.ndim else np.full(n, part) for name, part in parts.items()}
    return Observations(
        y=parts.pop("y") if "y" in parts else np.full(n, np.nan),
        response=y if isinstance(y, str) else str(getattr(y, "name", None) or "y"),
        columns={name: parts.pop(_key(name)) for name in regressors},
        importance=_importance(parts.pop("sampling_weights", None), parts.get("weights")),
        quasi=fitted.quasi if fitted else bool(quasi),
        lags=None if lags is None else checked_lags(lags, n, given, labels),
        labels=labels,
        sources=reader.sources,
        **parts,
        **reader.found,
    )


def _key(regressor: str) -> str:
    """Keeps a family's regressor apart from an argument of the same name, such as X."""
    return regressor if regressor == "trials" else f"column {regressor}"


class _Reader:
    """One reading in progress.

    Attributes:
        terms: The right side of the formula, or the fitted rows' recipe.
        parts: The arguments that have been read.
        sources: Where each came from, if new rows can have it from there too.
        found: The other fields of the `Observations`.
    """

    def __init__(
        self, frame: pd.DataFrame | None, labels: pd.Index | None, fitted: Observations | None
    ) -> None:
        self.frame, self.labels, self.fitted = frame, labels, fitted
        self.terms: Any = None if fitted is None else fitted.recipe
        self.parts: dict[str, Any] = {}
        self.sources: dict[str, Any] = {}
        self.found: dict[str, Any] = {}

    def split(self, formula: str, X: Any) -> str:
        from .formula import split

        if X is not None or self.frame is None:
            raise KlicError("invalid_input", "A formula needs data=, and takes no matrix X.")
        self.found["formula"] = formula
        response, self.terms = split(formula, self.frame)
        return response

    def part(self, name: str, given: Any) -> np.ndarray:
        if name == "X":
            return self._design(given).T
        if name == "cluster":
            ways = [self._column(name, way) for way in groupings(given, self.frame)]
            codes = [group_codes(*way, self.labels, self.parts.get("weights")) for way in ways]
            _check_length(codes[-1], ways[-1][1], len(codes[0]))
            return np.column_stack(codes)
        if name in ("offset", "trials", "event") and is_constant(given):
            self.sources[name], values = given, numbers([given], name)
            _check_meaning(name, values, None)
            return values[0]
        values, what = self._column(name, given)
        values = self._response(values, what) if name == "y" else values
        values = numbers(values, what, self.labels)
        _check_meaning(name, values, self.labels)
        return values

    def _design(self, given: Any) -> np.ndarray:
        if self.terms is None:
            design, names = matrix(given, self.labels, self.fitted.names if self.fitted else None)
        else:
            from .design import evaluate, learn

            if self.fitted is None:
                made = learn(self.terms, self.frame, self.parts.get("weights"))
            else:
                made = evaluate(self.terms, self.frame)
            design, names = made.values, made.names
            self.found.update(
                recipe=made.recipe, variables=made.variables, undefined=made.undefined
            )
        if not names:
            raise KlicError("invalid_input", "A regression needs at least one column.")
        self.found["names"] = names
        return design

    def _column(self, name: str, given: Any) -> tuple[Any, str]:
        """The values of an array, a column's name or an expression, and what to call them."""
        frame = self.frame
        if not isinstance(given, str) and not hasattr(given, "written"):
            label = getattr(given, "name", None)
            what = f"{name} ({label})" if label else name
            values = matched(given, self.labels, what)
            if frame is not None:
                values = values if hasattr(values, "shape") else vector(values, what)
                _check_length(values, what, len(frame))
                if name not in ("weights", "cluster") and _is_column(values, label, frame):
                    self.sources[name] = label
            return values, what
        written = getattr(given, "written", given)
        if frame is None:
            raise KlicError("invalid_input", f"{written!r} names a column, so pass data= too.")
        if given == name == "trials" and not has_column(frame, name):
            raise _absent([name])
        if isinstance(given, str):
            bare = given if has_column(frame, given) else given.strip().strip("`")
            if has_column(frame, bare) or is_name(bare):
                self.sources[name] = bare
                return column_named(frame, bare), f"Column {bare!r}"
        from .expressions import first_evaluation, new_columns

        if isinstance(given, str):
            given, values = first_evaluation(
                given, frame, self.parts.get("weights"), name == "cluster"
            )
        else:
            values = given(new_columns(frame, [given]))
        self.sources[name] = given
        values = getattr(values, "__wrapped__", values)
        values = vector(np.full(len(frame), values) if np.isscalar(values) else values, written)
        _check_length(values, written, len(frame))
        if values.dtype.kind == "f":
            refuse_undefined(values, written, self.labels)
        return values, written

    def _response(self, values: Any, what: str) -> Any:
        """A response of two words, such as no and yes, as 0 and 1; any other as it is."""
        if getattr(getattr(values, "dtype", None), "kind", "O") in "biuf":
            return values
        values = from_polars(values)
        if not isinstance(values, pd.Series | pd.Categorical):
            values = vector(values, what)
        if not is_text(values):
            return values
        column, levels = pd.Series(values).rename(None), self.fitted.levels if self.fitted else None
        if self.fitted is None and column.nunique() == 2:
            levels = pd.Categorical(typed(column, False, what)).categories.tolist()
        if levels is None:
            return values
        codes, self.found["levels"] = level_codes(column, levels), levels
        refuse_new_levels(column, codes < 0, levels, what, self.labels)
        return codes


def _importance(given: np.ndarray | None, weights: np.ndarray | None) -> np.ndarray | None:
    if given is None or not given.size or (weights is not None and not weights.any()):
        return None
    shares = given / given.max()  # their sum may overflow
    return shares / np.average(shares, weights=weights)


def _is_column(values: Any, name: Any, frame: pd.DataFrame) -> bool:
    """Whether values passed as ``data[name]`` are that column, unchanged."""
    if not isinstance(name, str) or not has_column(frame, name):
        return False
    return pd.Series(np.asarray(column_named(frame, name))).equals(pd.Series(np.asarray(values)))


def _absent(names: list[str]) -> KlicError:
    if names == ["trials"]:
        advice = "Say how many trials each row had: trials= a number, an array or a column's name."
    else:
        advice = f"The family needs a value for {listing(names)}: give each as a column of data=."
    return KlicError("invalid_input", advice)


def _check_length(values: Any, what: str, rows: int) -> None:
    if (count := max(values.shape, default=1)) != rows:
        raise KlicError("invalid_input", f"{what} has {count} entries for {rows} rows of data.")


def _common_length(parts: dict[str, np.ndarray], frame: pd.DataFrame | None) -> int:
    lengths = {name: len(part) for name, part in parts.items() if part.ndim}
    if len(set(lengths.values())) > 1:
        shown = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise KlicError("invalid_input", f"The lengths differ: {shown} rows.")
    return next(iter(lengths.values()), 1 if frame is None else len(frame))


def _check_meaning(name: str, values: np.ndarray, labels: pd.Index | None) -> None:
    if name in _COUNTS:
        if (negative := values < 0).any():
            raise KlicError(
                "invalid_input", f"{name} is negative in {rows_named(negative, labels)}."
            )
        whole_numbers(values, name, labels, _COUNTS[name])
    if name == "sampling_weights" and (wrong := values <= 0).any():
        raise KlicError(
            "invalid_input",
            f"sampling_weights must be positive, but is {values[wrong][0]:g} in "
            f"{rows_named(wrong, labels)}. Leave out the rows that should not count.",
        )
    if name == "weights" and values.sum() > 2**53:
        raise KlicError("too_large", "weights may count at most 2^53 observations in all.")
    if name == "event" and (other := (values != 0) & (values != 1)).any():
        raise KlicError(
            "invalid_input",
            f"event must be 1 (observed) or 0 (censored), but is {values[other][0]:g} in "
            f"{rows_named(other, labels)}.",
        )
