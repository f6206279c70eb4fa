"""Shapes, signs and matrices, each as rows of one system of linear inequalities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import finite_array
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.limits import Cost
from klic_lab.routes.fit.result import Fit

from .curves import Curve

SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}
"""The order of the differences that each shape restricts, and their sign."""
_SCALES = {"identity": "the {}", "log": "the log of the {}"}


@dataclass(frozen=True, eq=False)
class Constraint:
    """The inequalities ``rows @ point >= bounds``.

    A point holds the coefficients in the solver's basis, then the other parameters as they are.

    Attributes:
        rows: Inequalities by parameters.
        bounds: Their right sides.
        labels: What it means for each to bind.
        title: A few words for the name of a fit.
        claim: The inequalities, as a clause.
        equality: The clause for all of them binding.
        inequality: Its denial, which is all that rejecting it shows.
    """

    rows: np.ndarray
    bounds: np.ndarray
    labels: list[str]
    title: str
    claim: str
    equality: str
    inequality: str


def of_shape(fit: Fit, curve: Curve, shape: str) -> Constraint:
    (order, sign), name, x = SHAPES[shape], curve.name, curve.positions
    if order == 2 and not curve.spaced:
        raise KlicError(
            "invalid_input",
            f"Being {shape} depends on how far apart the levels of {name} are. Give each a "
            f"number, as in levels={{{name!r}: {{'low': 1, 'middle': 2, 'high': 5}}}}.",
        )
    rows, noise = curve.design, 1e-14 * np.abs(curve.design).max(1, keepdims=True)
    noise = noise * (1 + np.abs(x).max() / np.ptp(x) * (curve.labels is None)) + 0 * rows
    for step in range(1, order + 1):
        widths = (x[step:] - x[:-step])[:, None]
        rows, noise = np.diff(rows, axis=1) / widths, (noise[:, 1:] + noise[:, :-1]) / widths
    rows = np.where(np.abs(rows) > noise, sign * rows, 0).reshape(-1, rows.shape[-1])
    kept = np.flatnonzero(rows.any(1))
    if not kept.size:
        raise KlicError(
            "invalid_input",
            f"The model cannot be anything but {shape} in {name}, so there is nothing to impose. "
            f"Give it room to bend, as C({name}) with three levels or bs({name}, df=5) does.",
        )
    places = _places(curve, order, shape)
    rows, distinct = _without_rounding(fit, _in_solver_basis(fit, rows[kept]))
    link, driven = fit.model.link, f"{fit.model.driven}"
    subject = _SCALES.get(str(link), f"the {link} of {{}}").format(driven)
    subject = subject if order == 2 else f"the {driven}" if len(driven) > 1 else driven
    values = f"the {driven}s" if len(driven) > 1 else f"the values of {driven}"
    unequal = f"{values} are not all equal along {name}"
    return Constraint(
        rows,
        np.zeros(len(rows)),
        [places[i] for i in kept[distinct]],
        f"{shape} in {name}",
        f"{subject} is {shape} in {name}",
        f"{subject} is linear in {name}" if order == 2 else f"{subject} does not vary with {name}",
        f"{subject} is not linear in {name}" if order == 2 else unequal,
    )


def _places(curve: Curve, order: int, shape: str) -> list[str]:
    labels, name = curve.labels, curve.name
    if labels is None:
        places = [f"{shape} in {name}"] * (len(curve.positions) - order)
    else:
        kind = "flat" if order == 1 else "straight"
        spans = zip(labels, labels[order:], strict=False)
        places = [f"{kind} from {name} = {first} to {last}" for first, last in spans]
    return [place + f" where {group}" * bool(group) for group in curve.groups for place in places]


def _without_rounding(fit: Fit, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows and their places, less the directions that only rounding error spans."""
    design = fit.estimates.rows.design
    assert design
    sizes = np.ones(fit.k)
    sizes[: len(design.gram[0])] = np.sqrt(design.gram[0].diagonal())
    unit = rows / sizes / np.linalg.norm(rows / sizes, axis=1, keepdims=True)
    distinct = np.sort(np.unique(unit.round(8) + 0.0, axis=0, return_index=True)[1])
    unit, used = unit[distinct], rows.any(0)
    _, singular, right = np.linalg.svd(unit[:, used], full_matrices=False)
    spanned = right[singular > 1e-7 * singular[0]]
    if len(spanned) < len(singular):
        unit[:, used] = unit[:, used] @ spanned.T @ spanned
    return unit * sizes, distinct


def _in_solver_basis(fit: Fit, rows: np.ndarray) -> np.ndarray:
    """For rows on the coefficients alone, or on all the parameters."""
    result = np.zeros((len(rows), fit.k))
    result[:, : rows.shape[1]] = rows
    design, p = fit.estimates.rows.design, fit.estimates.rows.p
    if design and design.basis is not None:
        result[:, :p] = result[:, :p] @ design.basis.astype(np.longdouble)
    return result


def of_bound(fit: Fit, name: str, bound: float, sign: int) -> Constraint:
    row = _by_name(fit, pd.DataFrame({name: [sign]}))
    value = finite_array(bound, f"The bound on {name}", 1)[0]
    claim, equality = f"{name} {'≥' if sign > 0 else '≤'} {value:g}", f"{name} = {value:g}"
    rows = _in_solver_basis(fit, row)
    denial = equality.replace(" = ", " ≠ ")
    return Constraint(rows, np.array([sign * value]), [equality], claim, claim, equality, denial)


def of_matrix(fit: Fit, matrix: Any, bound: Any) -> Constraint:
    if isinstance(matrix, Mapping | pd.Series):
        matrix = [dict(matrix)]
    if isinstance(matrix, list | tuple) and matrix and isinstance(matrix[0], Mapping):
        matrix = pd.DataFrame(list(matrix)).fillna(0)
    named = isinstance(matrix, pd.DataFrame) and matrix.columns.inferred_type == "string"
    rows = _by_name(fit, matrix) if named else finite_array(matrix, "matrix", 2)
    if rows.shape[1] not in (fit.k, fit.estimates.rows.p):
        raise KlicError(
            "invalid_input",
            f"matrix has {rows.shape[1]} columns, but needs one for each coefficient or one for "
            f"each parameter: {listing(list(fit.names), 20)}.",
        )
    Cost(calls=3 * rows.size).check(f"Reading {len(rows):,} constraints", "Give fewer.")
    if not rows.any(1).all():
        raise KlicError("invalid_input", f"Row {rows.any(1).argmin()} of matrix is all zeros.")
    bounds = finite_array(0 if bound is None else bound, "bound", 1)
    if len(bounds) not in (1, len(rows)):
        raise KlicError(
            "invalid_input", f"bound has {len(bounds)} entries, but matrix has {len(rows)} rows."
        )
    bounds = bounds + np.zeros(len(rows))
    sides = [(_written(row, fit.names), f"{b:g}") for row, b in zip(rows, bounds, strict=True)]
    labels, claim = [" = ".join(side) for side in sides], listing([" ≥ ".join(s) for s in sides])
    denial = " or ".join(" ≠ ".join(side) for side in sides[:5]) + " or …" * (len(sides) > 5)
    rows = _in_solver_basis(fit, rows)
    return Constraint(rows, bounds, labels, claim, claim, listing(labels), denial)


def _by_name(fit: Fit, table: pd.DataFrame) -> np.ndarray:
    for name in table.columns:
        if name not in fit.names:
            raise unknown_name("parameter", name, fit.names)
    return finite_array(table.reindex(columns=fit.names, fill_value=0), "matrix", 2)


def _written(row: np.ndarray, names: pd.Index) -> str:
    terms = [
        f"{'−' if a < 0 else '+'} {f'{abs(a):g} ' * bool(abs(a) != 1)}{name}"
        for a, name in sorted(zip(row, names, strict=False), key=lambda pair: pair[0] < 0)
        if a
    ]
    return " ".join(terms).removeprefix("+ ")


def combined(parts: list[Constraint]) -> Constraint:
    # Flat is a special case of linear, so the second would say nothing more.
    flat = [part.equality.partition(" does not vary with ")[2] for part in parts]
    equalities = {
        part.equality: part.inequality
        for part in parts
        if not any(name and part.equality.endswith(f" is linear in {name}") for name in flat)
    }
    return Constraint(
        np.vstack([part.rows for part in parts]),
        np.concatenate([part.bounds for part in parts]),
        [label for part in parts for label in part.labels],
        ", ".join(part.title for part in parts),
        " and ".join(part.claim for part in parts),
        " and ".join(equalities),
        " or ".join(equalities.values()),
    )
