"""Checks of the plain arguments that laws, tests and selection rules take."""

from collections.abc import Iterable
from numbers import Complex
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.limits import check_array

Seed = int | np.random.Generator | None


def check_length(values: object) -> None:
    """Refuse a range or a broadcast array that would not fit in memory once it is copied."""
    if isinstance(values, np.ndarray):
        check_array(values.size)
    elif isinstance(values, range):
        check_array((values.stop - values.start) // values.step, copies=6)


def real_array(values: ArrayLike, what: str) -> np.ndarray:
    """A float copy of ``values``; anything but real numbers is refused."""
    check_length(values)
    try:
        if np.iscomplexobj(values):
            if np.any(np.imag(values)):
                raise ValueError("some have an imaginary part")
            values = np.real(values)
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise KlicError("invalid_input", f"{what} must hold real numbers only: {error}.") from error


def real_number(value: object) -> float:
    """``value`` as a float, or nan if it is not a real number. 2 + 0j is real."""
    return complex(value).real if isinstance(value, Complex) and not complex(value).imag else np.nan


def finite_array(values: ArrayLike, what: str, ndim: int) -> np.ndarray:
    """A finite vector or matrix; a number may stand for a vector, and a vector for one row."""
    array = np.array(real_array(values, what), ndmin=ndim, copy=None)
    if array.ndim != ndim or array.size == 0:
        kind = "vector" if ndim == 1 else "matrix"
        raise KlicError(
            "invalid_input", f"{what} must be a non-empty {kind}, not of shape {array.shape}."
        )
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise KlicError("non_finite", f"{what}{where} is {array[tuple(where)]}; it must be finite.")
    return array


def parameter_values(given: Any, names: Iterable[str], what: str) -> np.ndarray:
    """The numbers in a dict or Series that names every parameter, in the order of ``names``."""
    names = list(names)
    if not hasattr(given, "keys"):
        raise KlicError("invalid_input", f"{what} must be a dict of {listing(names)}.")
    for name in dict(given):
        if name not in names:
            raise unknown_name("parameter", name, names)
    if missing := [name for name in names if name not in given]:
        raise KlicError("invalid_input", f"{what} needs a value for {listing(missing)} too.")
    return real_array([given[name] for name in names], what)


def whole_number(value: object, what: str, least: int, most: float = 1e100) -> int:
    if isinstance(value, int | float) and most < value < np.inf:
        raise KlicError("too_large", f"{what} may be at most {most:g}.")
    if (number := real_number(value)).is_integer() and number >= least:
        return int(number)
    raise KlicError(
        "invalid_input", f"{what} must be a whole number, at least {least}, not {value!r}."
    )


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise KlicError(
            "invalid_input",
            f"seed must be a whole number, at least 0, or a NumPy generator, not {seed!r}.",
        ) from error


def probability(value: object, what: str) -> float:
    if 0 < (number := real_number(value)) < 1:
        return number
    raise KlicError(
        "invalid_input", f"{what} must lie between 0 and 1, as 0.95 does, not {value!r}."
    )
