"""Small symbolic matrices: inverses, products and eigenvalues that stay readable."""

from collections.abc import Callable
from math import isqrt

import numpy as np
import sympy as sp
from sympy import ImmutableMatrix as Matrix

from klic_lab.errors import KlicError
from klic_lab.expectation.exact.expectations import symmetric
from klic_lab.expectation.exact.unevaluated import Root, Routine, has_closed_form
from klic_lab.limits import spend
from klic_lab.symbolic.layout import length
from klic_lab.symbolic.signs import sign_of, vanishes
from klic_lab.symbolic.tidy import is_infinite, tidy

_LONGEST = 250  # past this length, entries are combined without being multiplied out


def tidier(*matrices: Matrix) -> Callable[[sp.Expr], sp.Expr]:
    """How to write what is made from these matrices' entries."""
    return tidy if _is_short(*matrices) else lambda formula: formula


def _is_short(*matrices: Matrix) -> bool:
    entries = {entry for matrix in matrices for entry in matrix}
    return all(length(entry) * matrices[0].rows <= _LONGEST for entry in entries)


def inverse(I: Matrix) -> Matrix:
    """I⁻¹, block by block."""
    if any(map(is_infinite, I)):
        raise KlicError("irregular", "I is infinite, so the sandwich does not exist.")
    entries: dict[tuple[int, int], sp.Expr] = {}
    written = tidier(I)
    for block in I.connected_components():
        if len(block) == 1 and not vanishes(pivot := I[block[0], block[0]]):
            entries[block[0], block[0]] = 1 / pivot
            continue
        # Symbols for the entries, or the determinant would multiply them out.
        part = I[block, block]
        marks = {e: sp.Dummy() for e in part if not e.is_Rational}
        plain = part.applyfunc(lambda e, marks=marks: marks.get(e, e))
        back = {mark: e for e, mark in marks.items()}
        spend(8 * len(block) ** 5 + (len(marks) > len(block)) * 5 * 4 ** len(block))
        determinant = written(plain.det("berkowitz").xreplace(back))
        if vanishes(determinant):
            raise KlicError("irregular", "I is singular, so the sandwich does not exist.")
        adjugate = plain.adjugate("berkowitz").xreplace(back)
        for a, i in enumerate(block):
            entries |= {(i, j): adjugate[a, b] / determinant for b, j in enumerate(block)}
    return symmetric(I.rows, lambda i, j: written(entries.get((i, j), sp.S.Zero)))


def sandwich(inverse: Matrix, J: Matrix) -> Matrix:
    """I⁻¹JI⁻¹, given the ``inverse`` of I. An infinite entry spoils only those it reaches."""
    k, written = range(inverse.rows), tidier(inverse, J)

    def entry(i: int, j: int) -> sp.Expr:
        terms = [(inverse[i, a] * inverse[b, j], J[a, b]) for a in k for b in k]
        terms = [(weight, value) for weight, value in terms if weight != 0]
        infinite = [(sign_of(w) or sp.nan) * value for w, value in terms if is_infinite(value)]
        if infinite:
            return sp.oo if i == j else sp.Add(*infinite)
        return written(sp.Add(*(weight * value for weight, value in terms)))

    return symmetric(inverse.rows, entry)


def eigenvalues(inverse: Matrix, J: Matrix) -> list[sp.Expr]:
    """Those of I⁻¹J in descending order; by name, where no formula would fit."""
    simple = _is_short(inverse, J) and has_closed_form(sp.Tuple(*inverse, *J))
    if inverse.rows == 1:
        return [tidy(inverse[0] * J[0])]
    if not simple:
        return _named_eigenvalues(inverse, J)
    k, values = range(J.rows), []
    product = Matrix([[tidy(sp.Add(*(inverse[i, a] * J[a, j] for a in k))) for j in k] for i in k])
    for block in product.strongly_connected_components():
        part = product[block, block]
        if len(block) > 2:
            return _named_eigenvalues(inverse, J)
        if len(block) == 1:
            values.append(part[0])
            continue
        middle = tidy((part[0, 0] + part[1, 1]) / 2)
        square = (part[0, 0] - part[1, 1]) ** 2 / 4 + part[0, 1] * part[1, 0]
        spread = tidy(sp.sqrt(square, evaluate=False))  # SymPy is slow to find its sign
        values += [middle + spread, middle - spread]
        if len(block) == inverse.rows:
            return values
    for last in range(len(values) - 1, 0, -1):
        for i in range(last):
            values[i : i + 2] = _descending(*values[i : i + 2])
    return values


def _descending(a: sp.Expr, b: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    sign = sign_of(a - b)
    if sign is None:
        return sp.Max(a, b, evaluate=False), sp.Min(a, b, evaluate=False)
    return (b, a) if sign == -1 else (a, b)


def _named_eigenvalues(inverse: Matrix, J: Matrix) -> list[sp.Expr]:
    routine = Routine(_eigenvalues_in_floats, 0)
    return [Root.named(f"lambda_{i + 1}", i, routine, *inverse, *J) for i in range(J.rows)]


def _eigenvalues_in_floats(*entries: float) -> np.ndarray:
    k = isqrt(len(entries) // 2)
    product = np.matmul(*np.reshape(entries, (2, k, k)))
    return np.sort(np.linalg.eigvals(product).real)[::-1]
