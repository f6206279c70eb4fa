"""Comparing numbers and arrays in whatever containers a student holds them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from klic_lab.checker.reading import in_order_of, read
from klic_lab.checker.structure import is_tame
from klic_lab.errors import listing

ZERO = 1e-8  # what counts as 0, where a relative error means nothing


class Malformed(Exception):
    """An answer of the wrong type or shape. The message says what is wanted."""


def is_close(target: Any, given: Any, rtol: float, atol: Any) -> bool:
    return bool(agreement(target, given, rtol, atol).all())


def point_to_entries(right: Iterable[Any], advice: str = "Look again at") -> str:
    """A sentence that says where a list or an array is wrong, if only part of it is."""
    marks = np.asarray(list(right) if isinstance(right, Iterator) else right, dtype=bool)
    if marks.all() or not marks.any():
        return ""
    places = np.argwhere(~marks)
    entries = "entry" if len(places) == 1 else "entries"
    if marks.ndim == 2:
        cells = [f"(row {row}, column {column})" for row, column in places + 1]
        return f" {advice} {entries} {listing(cells)}."
    if marks.ndim > 2:
        return f" {advice} {entries} {listing([f'`{place}`' for place in places.tolist()])}."
    return f" {advice} {entries} {listing(list(places[:, 0] + 1))} of {len(marks)}."


def agreement(target: Any, given: Any, rtol: float, atol: Any) -> np.ndarray:
    """Whether each entry, or each part of a tuple or dict, is close to the target's."""
    if isinstance(target, Mapping):
        labelled = dict(given) if hasattr(given, "keys") else {}
        if set(labelled) != set(target):
            raise Malformed(f"The answer should be a dict with the keys {list(target)}.")
        target, given = tuple(target.values()), [labelled[label] for label in target]
    if isinstance(target, tuple) and any(np.ndim(part) for part in target):
        if not isinstance(given, tuple | list | np.ndarray) or len(given) != len(target):
            raise Malformed(f"The answer should have {len(target)} parts.")
        return np.array([is_close(*pair, rtol, atol) for pair in zip(target, given, strict=True)])
    wanted = real(target).squeeze()
    found = numbers(in_order_of(target, given))
    if found.shape != wanted.shape:
        raise Malformed(f"The answer should be {_form(wanted)}, not {_form(found)}.")
    if np.isnan(found).any() and not np.isnan(wanted).any():
        raise Malformed(
            "The answer holds `nan`. Look for 0/0, an overflow or the log of 0."
            + point_to_entries(~np.isnan(found), "It is in")
        )
    finite = np.abs(wanted[np.isfinite(wanted)])
    # Rounding leaves a computed 0 at about 1e-16 of its neighbours.
    is_zero = np.abs(wanted) <= min(1e-14 * finite.max(initial=0), ZERO / 100)
    allowed = np.squeeze(atol) + ZERO * is_zero
    return np.asarray(np.isclose(found, wanted, rtol, allowed, equal_nan=True))


def real(value: Any) -> np.ndarray:
    """An array of floats. Complex numbers are real if their imaginary parts are only rounding."""
    array = np.asarray(value)
    if array.dtype == object and any(entry is None for entry in array.flat):
        raise TypeError
    array = array.astype(complex)
    largest = np.abs(array.real[np.isfinite(array.real)]).max(initial=0)
    if np.any(np.abs(array.imag) > 1e-12 * largest):
        raise TypeError
    return array.real


def numbers(given: Any) -> np.ndarray:
    """A student's numbers as an array, or ``Malformed``."""
    found = _attempt(given)
    if found is None:
        entries = given if isinstance(given, list | tuple) else ()
        where = point_to_entries(_attempt(entry) is not None for entry in entries)
        raise Malformed(f"The answer should hold real numbers only.{where}")
    return found


def finite_entries(value: Any) -> np.ndarray:
    """The finite numbers of an answer in one row, whatever its containers; or ``Malformed``."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return np.concatenate([[], *map(finite_entries, value)])
    return (found := numbers(value))[np.isfinite(found)]


def zeros_like(value: Any) -> Any:
    """The same containers and labels, with every number taken out."""
    if isinstance(value, Mapping):
        return {label: zeros_like(part) for label, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(zeros_like, value))
    return value.notna() * 0.0 if hasattr(value, "reindex_like") else np.zeros(np.shape(value))


def shown(value: Any) -> str:
    """Numbers to six digits, in their containers."""
    if isinstance(value, Mapping):
        return ", ".join(f"{label}: {shown(part)}" for label, part in value.items())
    array = _attempt(value)
    if array is None:
        return f"({', '.join(map(shown, value))})" if isinstance(value, tuple) else str(value)
    digits: Any = {"all": "{:.6g}".format}
    return np.array2string(array, separator=", ", threshold=20, formatter=digits)


def code(text: str) -> str:
    """A student's text as a short span of Markdown code."""
    return "`" + " ".join(text.replace("`", "'").split())[:300] + "`"


def _attempt(given: Any) -> np.ndarray | None:
    try:
        return real(_read_text(given)).squeeze()
    except (TypeError, ValueError, OverflowError):
        return None


def _read_text(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return [_read_text(entry) for entry in given]
    if isinstance(given, str) and not is_tame(given := read(given, "answer")):
        raise OverflowError
    return given


def _form(array: np.ndarray) -> str:
    if array.ndim > 1:
        return f"an array of shape {array.shape}"
    return f"{array.size} numbers" if array.ndim else "one number"
