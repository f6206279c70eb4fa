"""The value of a series that has no closed form."""

from collections.abc import Callable
from functools import cache

import mpmath
import numpy as np

from klic_lab.errors import KlicError
from klic_lab.limits import spend

from .quadrature import Exact, Fast, integrate

_MOST_TERMS = 2**23
_FIRST_TERMS = 1024
_MOST_CAREFUL_TERMS = 30_000
_NEGLIGIBLE = 1e-20
_LEVELS = 7  # of Romberg's table, for which a block needs 65 terms

Term = Callable[[int], mpmath.mpf]


def add_up(fast: Fast, exact: Exact, low: float, high: float) -> float:
    """The sum over the whole numbers from ``low`` to ``high``."""
    if np.isinf(low):
        below = add_up(lambda k: fast(-k), lambda k: exact(-k), max(-high, 1), np.inf)
        return below + (add_up(fast, exact, 0, high) if high >= 0 else 0)
    value, size, count = 0.0, 0.0, 256
    while count <= _MOST_TERMS:
        spend(50, 100 * min(count, high + 1 - low))
        k = np.arange(low, min(low + count, high + 1))
        terms = np.array(fast(k), dtype=float)
        for i in np.flatnonzero(~np.isfinite(terms))[:2000]:
            terms[i] = float(mpmath.re(exact(mpmath.mpf(k[i]))))
        # The first term is left out of the size, since a spike at zero says nothing of the rest.
        value, size = value + terms.sum(), size + np.abs(terms[1:]).sum()
        low, count = low + count, 2 * count
        if low > high or not np.isfinite(size) or np.abs(terms[-64:]).sum() * count < 1e-15 * size:
            return float(value)
        if count > 2**16 and np.isinf(high) and 0.01 < terms[-1] / terms[0] < 100:
            # So far out the terms vary slowly, and the midpoint rule is exact to rounding.
            return float(value) + integrate(fast, exact, [low - 0.5, np.inf])
    if size or exact(mpmath.mpf(low)):  # terms that all underflowed may yet rise
        raise _unsettled()
    return float(value)


def add_up_carefully(fast: Fast, exact: Exact, low: float, high: float) -> float | mpmath.mpf:
    """The same for terms that vary smoothly, in more digits wherever floats lose theirs.

    A sum such as E log X! is far larger than the divergence of which it is a part.
    """
    if np.isinf(low) or low > high:
        return add_up(fast, exact, low, high)

    @cache
    def term(k: int) -> mpmath.mpf:
        if term.cache_info().currsize > _MOST_CAREFUL_TERMS:
            raise _unsettled()
        spend(100)
        return mpmath.re(exact(mpmath.mpf(k)))

    with mpmath.workdps(50):
        k = np.arange(low, min(low + _FIRST_TERMS, high + 1))
        terms = np.array(fast(k), dtype=float)
        sizes = np.abs(terms)
        over = k[-1] == high or sizes[-64:].sum() < 1e-17 * sizes[1:].sum() < np.inf
        largest = np.argsort(sizes)[-3:]
        if over and all(abs(term(int(k[i])) - terms[i]) <= 2e-13 * sizes[i] for i in largest):
            return float(terms.sum())
        first, last = int(low), int(min(high, 2**60))
        marks = sorted({min(first + int(1.5**i) - 1, last) for i in range(104)})
        shares = [abs(term(mark)) * (mark - first + 1) for mark in marks]
        floor = _NEGLIGIBLE * max(shares)
        if not all(map(mpmath.isfinite, shares)) or (last < high and shares[-1] >= floor * 1e-20):
            return add_up(fast, exact, low, high)  # it diverges, or has a power for its tail
        top = 1 + int(np.argmax(shares[1:] or [0]))
        peak = _peak(term, marks[top - 1], marks[min(top + 1, len(marks) - 1)])
        needed = [mark for mark, share in zip(marks, shares, strict=True) if share > floor]
        below = _outward(lambda i: term(peak - i), peak - first, peak - min(needed, default=peak))
        above = _outward(lambda i: term(peak + i), last - peak, max(needed, default=peak) - peak)
        return below + above + (term(first) + term(last)) / 2


def _peak(term: Term, low: int, high: int) -> int:
    while (third := (high - low) // 3) > 0:
        rising = abs(term(low + third)) < abs(term(high - third))
        low, high = (low + third, high) if rising else (low, high - third)
    return low


def _outward(term: Term, most: int, least: int) -> mpmath.mpf:
    """The sum from 0 to ``most`` with its two ends halved, in blocks that double in length."""
    value, size, start = mpmath.mpf(0), abs(term(0)), 0
    while start < most:
        length = 2 ** (min(max(start, 64), most - start).bit_length() - 1)
        height = max(abs(term(start + length * i // 4)) for i in range(5)) * length
        if start > least and height < _NEGLIGIBLE * size:
            break
        size = max(size, height)
        value += _block(term, start, length, _NEGLIGIBLE * size)
        start += length
    return value


def _block(term: Term, start: int, length: int, tolerance: mpmath.mpf) -> mpmath.mpf:
    """Romberg's method, extrapolated to a stride of 1 and not 0. ``length`` is a power of 2."""
    ends = (term(start) + term(start + length)) / 2
    strides = [length >> level for level in range(min(_LEVELS, length.bit_length()))]
    table = [h * (ends + sum(map(term, range(start + h, start + length, h)))) for h in strides]
    if strides[-1] == 1:
        return table[-1]
    for gap in range(1, _LEVELS):
        previous = table[-1]
        table = [
            ((wide**2 - 1) * fine - (narrow**2 - 1) * coarse) / (wide**2 - narrow**2)
            for wide, narrow, coarse, fine in zip(
                strides, strides[gap:], table, table[1:], strict=False
            )
        ]
    if abs(table[0] - previous) <= tolerance:
        return table[0]
    half = length // 2
    return _block(term, start, half, tolerance) + _block(term, start + half, half, tolerance)


def _unsettled() -> KlicError:
    return KlicError("no_convergence", "A series did not settle; try project for numbers.")
