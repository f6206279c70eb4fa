"""One column as users hold it, read as numbers or categories or refused with the rows at fault."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, ValuesView
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import check_length
from klic_lab.errors import KlicError, listing

# A number as people write one: any decimal or thousands mark, a unit sign, a detection limit.
_WRITTEN_NUMBER = re.compile(
    r"[<>~$€£(]?\s*[-+−–]?[$€£]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s*[%$€£)*]?"
)


def rows_named(wrong: np.ndarray, labels: pd.Index | None) -> str:
    """ "row 3" or "rows 3, 7 and 2 more", by the data's own index where it has one."""
    places = np.flatnonzero(wrong)
    names = places if labels is None or len(labels) != len(wrong) else labels[places]
    return f"row{'s' * (len(places) > 1)} {listing(names)}"  # type: ignore[arg-type]


def vector(values: Any, what: str) -> np.ndarray:
    """The values as a one-dimensional array of any type, with a masked value as None."""
    check_length(values)
    if type(values) is np.ndarray and values.ndim == 1:
        return values
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    elif isinstance(values, Iterator | ValuesView):
        values = list(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise KlicError("invalid_input", f"{what} must be one column of numbers.") from error
    if array.ndim == 0 or array.size != max(array.shape):
        found = f"an array of shape {array.shape}" if array.ndim else f"a {type(values).__name__}"
        raise KlicError("invalid_input", f"{what} must be one column of numbers, not {found}.")
    return array.reshape(-1)


def numbers(values: Any, what: str, labels: pd.Index | None = None) -> np.ndarray:
    """A copy of one column as finite floats."""
    array = vector(values, what)
    if array.dtype.kind not in "biuf":
        refuse_missing(pd.isna(array), what, labels)
        _refuse_other_types(array, what, labels)
    result = np.array(array, dtype=float)
    refuse_non_finite(result, what, labels)
    return result


def _refuse_other_types(array: np.ndarray, what: str, labels: pd.Index | None) -> None:
    kind = pd.api.types.infer_dtype(array)
    if kind.startswith(("date", "time", "period")):
        raise KlicError(
            "invalid_input", f"{what} holds dates or times. Turn them into numbers, such as days."
        )
    text = np.array([isinstance(value, str | bytes) for value in array.tolist()], dtype=bool)
    if text.any():
        raise text_error(pd.Series(array), what, labels)
    if not all(hasattr(value, "__float__") for value in array.tolist()) or kind == "complex":
        raise KlicError("invalid_input", f"{what} must hold real numbers, not {kind} values.")


def text_error(
    column: pd.Series, what: str, labels: pd.Index | None, advice: str = ""
) -> KlicError:
    unreadable = pd.to_numeric(column, errors="coerce").isna().to_numpy()
    if not unreadable.any():
        return KlicError(
            "invalid_input",
            f"{what} holds numbers stored as text. Convert it with pandas.to_numeric.{advice}",
        )
    first = str(column.iloc[unreadable.argmax()])
    if "," in first:
        advice = " If the file has decimal commas, read it with decimal=','." + advice
    return KlicError(
        "invalid_input",
        f"{what} should hold numbers, but has text such as {first!r} in "
        f"{rows_named(unreadable, labels)}.{advice}",
    )


class MissingError(KlicError):
    """Values are missing; ``places`` says where, a column at a time."""

    places: list[str]


def _missing(places: list[str]) -> MissingError:
    more = f"; and so are {len(places) - 20} more columns" * (len(places) > 20)
    error = MissingError(
        "non_finite",
        f"{'; '.join(places[:20])}{more}. Fill the gaps, or drop those rows for every model that "
        "you mean to compare.",
    )
    error.places = places
    return error


def refuse_missing(missing: np.ndarray, what: str, labels: pd.Index | None) -> None:
    if missing.any():
        raise _missing([f"{what} is missing (NaN) in {rows_named(missing, labels)}"])


def read_each(names: Iterable[Any], read: Callable[[Any], Any], into: Any) -> Any:
    """``into``, with ``read(name)`` at each name. One error names every column that has gaps."""
    places: list[str] = []
    for name in names:
        try:
            into[name] = read(name)
        except MissingError as error:
            places += error.places
    if places:
        raise _missing(list(dict.fromkeys(places)))
    return into


def refuse_non_finite(values: np.ndarray, what: str, labels: pd.Index | None) -> None:
    if not math.isfinite(np.vdot(values, values)) and not np.isfinite(values).all():
        refuse_missing(np.isnan(values), what, labels)
        raise KlicError(
            "non_finite", f"{what} is infinite in {rows_named(np.isinf(values), labels)}."
        )


def refuse_undefined(values: np.ndarray, name: str, labels: pd.Index | None) -> None:
    if not (finite := np.isfinite(values)).all():
        raise KlicError(
            "non_finite",
            f"{name} is {values[~finite][0]} in {rows_named(~finite, labels)}: "
            "the function is undefined or infinite there.",
        )


def check_categories(column: pd.Series, what: str, declared: bool) -> None:
    """Refuse text that would become categories by mistake; ``declared`` ones may be numerals."""
    codes, levels = pd.factorize(column)
    text = [str(level).strip() for level in levels.tolist()]
    refuse_missing(np.array([not level for level in text], bool)[codes], what, column.index)
    if not declared and text:
        matches = [_WRITTEN_NUMBER.match(level) for level in text]
        # Age bands and doses begin with a number too, but there are few of them.
        many = len(text) > min(20, len(codes) / 2 + 2)
        numeric = np.array([bool(m and (many or m.end() == len(m.string))) for m in matches])
        if max(numeric.mean(), numeric[codes].mean()) >= 0.5:
            advice = f" If its values name categories, write C({column.name})."
            raise text_error(column, what, column.index, advice * (column.name is not None))
    refuse_two_spellings(levels, what, declared)


def refuse_two_spellings(levels: Any, what: str, declared: bool) -> None:
    text = [unicodedata.normalize("NFKC", str(level).strip()) for level in levels.tolist()]
    if twins := _twins(levels, text):
        raise KlicError(
            "invalid_input",
            f"{what} has categories that differ only in spaces, type or Unicode form: {twins}. "
            "Clean them with .astype(str).str.strip().str.normalize('NFKC').",
        )
    # Genotypes such as Aa and AA differ in case on purpose.
    words = [level.rstrip(".") for level in text]
    words = [w if w.casefold() == 2 * w[:1].casefold() else w.casefold() for w in words]
    if not declared and (twins := _twins(levels, words)):
        raise KlicError(
            "invalid_input",
            f"{what} has categories that differ only in case or a full stop: {twins}. Spell them "
            "alike or, if they do differ, put the column in C().",
        )


def _twins(levels: Any, keys: list[str]) -> str:
    if len(set(keys)) == len(keys):
        return ""
    return listing([repr(level) for level in levels[pd.Index(keys).duplicated(False)].tolist()])


def is_constant(given: Any) -> bool:
    """Whether this is a single value that is not text."""
    return not isinstance(given, str) and (np.isscalar(given) or getattr(given, "ndim", 1) == 0)


def is_text(values: Any) -> bool:
    """Whether any of the values is a string."""
    return values.dtype.kind in "OUT" and any(isinstance(value, str) for value in values)


def level_codes(values: Any, levels: list[Any]) -> np.ndarray:
    """Each value's position among the levels, however either is stored; −1 if it has none."""
    known = {level: code for code, level in enumerate(levels)}
    # A dose of 0.1 is one level in single and in double precision.
    fractions = [level for level in levels if isinstance(level, float) and level % 1]
    single = {np.float32(level): known[level] for level in fractions}
    codes, found = pd.factorize(values)
    places = [
        known.get(value, single.get(np.float32(value), -1) if isinstance(value, float) else -1)
        for value in found.tolist()
    ]
    return np.array([*places, -1])[codes]


def refuse_new_levels(
    values: Any, new: np.ndarray, levels: list[Any], what: str, labels: pd.Index | None
) -> None:
    if new.any():
        refuse_missing(new & np.asarray(pd.isna(values)), what, labels)
        raise KlicError(
            "invalid_input",
            f"{what} is {np.asarray(values, object)[new][0]!r} in {rows_named(new, labels)}, which "
            f"is not one of the fitted categories: {listing([*map(repr, levels)], 20)}.",
        )


def whole_numbers(values: np.ndarray, what: str, labels: pd.Index | None, why: str) -> None:
    if (fractional := values != np.rint(values)).any():
        raise KlicError(
            "non_integer",
            f"{what} must hold whole numbers (integers), {why}, but has "
            f"{float(values[fractional][0])!r} in {rows_named(fractional, labels)}.",
        )
