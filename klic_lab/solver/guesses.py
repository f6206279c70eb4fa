"""A family's own guess at its parameters, as a point of the solver's; nan where it has none."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from klic_lab.families.summary import Summary
from klic_lab.symbolic.compiling import to_numpy
from klic_lab.symbolic.symbols import Own
from klic_lab.threads import dposv

from .likelihood import Likelihood
from .links import LINKS, from_range
from .model import Model
from .rows import Rows


def first_guess(likelihood: Likelihood) -> np.ndarray:
    """Samples by one by coordinates."""
    model, rows = likelihood.model, likelihood.rows
    if rows.design:
        return regression_guess(likelihood, least_squares(model, rows))
    points = np.empty((rows.samples, 1, likelihood.k))
    y = likelihood.columns[0]
    # The statistics of a lone sample are scalars, and so much quicker to combine.
    which = 0 if rows.samples == 1 else slice(None)
    summary = Summary(y[which], None if rows.weights is None else rows.weights[which])
    if (logs := likelihood.log_y) is not None:
        summary.log = Summary(logs[which], summary.weights)
    _fill(points[:, 0], likelihood, summary)
    return points


def regression_guess(likelihood: Likelihood, coefficients: np.ndarray) -> np.ndarray:
    """Whole points from samples by sets of coefficients, the rest guessed from their residuals."""
    model, rows, p = likelihood.model, likelihood.rows, likelihood.rows.p
    assert rows.design
    points, known = (
        np.empty((rows.samples, coefficients.shape[1], likelihood.k)),
        _rough_parameter(model),
    )
    if known is None:
        return np.full_like(points, np.nan)
    points[..., :p] = coefficients
    if not model.shared and model.family.discrete:
        return points
    residuals, link = likelihood.columns[0][:, None], _residual_link(model)
    if link:
        eta = coefficients @ rows.design.columns
        eta = eta if rows.offset is None else eta + rows.offset[:, None]
        residuals = residuals - eta if link == "identity" else residuals / np.exp(eta)
    weights = None if rows.weights is None else rows.weights[:, None]
    guesses = _fill(points[..., p:], likelihood, Summary(residuals, weights))
    if link and (driven := root_names(model).get(model.driven)) in guesses:
        shift = LINKS[str(model.link)].apply(guesses[driven])
        if shift.size > 1 or abs(shift.item()) > 1e-13 * abs(eta.item(0)):
            shift = np.where(np.isfinite(shift), shift, 0)
            points[..., :p] += shift[..., None] * constant_fit(rows)
    return points


@lru_cache(maxsize=256)
def _residual_link(model: Model) -> str | None:
    """The link of a mean that can be taken out of the response, by subtraction or division."""
    family, usual = model.family, model.family.root.traits.predictor
    if not usual or usual.link != model.link or usual.link == "logit" or family.discrete:
        return None
    return "identity" if family.support[0] == -sp.oo else "log"


def is_own(value: sp.Expr) -> bool:
    """Whether an expression holds only symbols of the catalogue."""
    return all(isinstance(symbol, Own) for symbol in value.free_symbols)


@lru_cache(maxsize=256)
def root_names(model: Model) -> dict[sp.Symbol, str]:
    """The name under which the root family's ``start`` would guess each parameter."""
    family = model.family
    own = {symbol: symbol.name for symbol in family.symbols if is_own(symbol)}
    return own | {v: name for name, v in family.root_values.items() if v in family.symbols}


@lru_cache(maxsize=256)
def shared_root_names(model: Model) -> list[str | None]:
    """Those of the shared parameters, in order."""
    return [root_names(model).get(symbol) for symbol in model.shared]


def _fill(points: np.ndarray, likelihood: Likelihood, summary: Summary) -> Mapping[Any, Any]:
    """Write in the coordinates of the shared parameters. Returns the guesses, by root name."""
    model = likelihood.model
    start, ranges = model.family.root.traits.start, model.ends(*likelihood.constants.of())
    guesses: Mapping[Any, Any] = start(summary) if start else {}
    for j, name in enumerate(shared_root_names(model)):
        u = from_range(guesses.get(name, np.nan), *ranges[j])
        if name in guesses and not math.isfinite(np.vdot(u, u) if u.ndim else u):
            # A guess on the edge of its range moves inside, and the climb decides.
            u = np.nan_to_num(u, posinf=5, neginf=-5)
        points[..., j] = u
    return guesses


@lru_cache(maxsize=256)
def _rough_parameter(model: Model) -> Any:
    """From one row's columns, a rough value of the driven parameter; None if nothing is known."""
    family = model.family
    predictor = family.root.traits.predictor
    if predictor is None or root_names(model).get(model.driven) != predictor.on:
        return None
    values = {s: family.root_values[s.name] for s in family.root.parameters}
    guess = predictor.guess.xreplace(values | {family.root.x: family.x})
    return to_numpy([family.x, *family.regressors], guess)


def working_response(model: Model, rows: Rows) -> np.ndarray:
    """Each row's own idea of its predictor, less the offset."""
    rough = _rough_parameter(model)
    columns = [rows.columns[symbol.name] for symbol in model.family.regressors]
    response = LINKS[str(model.link)].apply(rough(rows.y, *columns) if rough else rows.y)
    if not math.isfinite(np.vdot(response, response)):
        finite = np.isfinite(response)
        typical = np.where(finite, response, 0).sum(1) / np.maximum(finite.sum(1), 1)
        response = np.where(finite, response, typical[:, None])
    return response if rows.offset is None else response - rows.offset


def regress(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Weighted least-squares coefficients, for values as samples by sets by rows."""
    assert rows.design
    X, gram = rows.design.columns, rows.design.gram * rows.n
    if rows.weights is not None and len(rows.weights) == 1:
        gram = sum((X[..., span] * rows.weights[:, span]) @ X[..., span].mT for span in rows.spans)
        values = values * rows.weights
    if len(X) == len(values) == 1:
        _, coefficients, singular = dposv(gram[0], X[0].dot(values[0].T))
        if not singular:
            return coefficients.T[None]
    return np.linalg.solve(gram + (1e-15 * gram + 1e-300) * np.eye(rows.p), X @ values.mT).mT


def least_squares(model: Model, rows: Rows) -> np.ndarray:
    """The coefficients of the `working_response`, as samples by one by coefficients."""
    return regress(rows, working_response(model, rows)[:, None])


def constant_fit(rows: Rows) -> np.ndarray:
    """The coefficients that come closest to making the predictor 1 in every row."""
    return regress(rows, np.ones((1, 1, rows.n)))


def coordinates_of(model: Model, rows: Rows, params: np.ndarray) -> np.ndarray:
    """The solver's point for these parameters; nan for one outside its range."""
    coefficients, shared = params[: rows.p], params[rows.p :]
    if rows.design and rows.design.basis is not None:
        coefficients = np.linalg.solve(rows.design.basis, coefficients)
    ranges = model.ends(*Likelihood(model, rows).constants.of(0))
    with np.errstate(all="ignore"):
        coordinates = [from_range(value, *ends) for value, ends in zip(shared, ranges, strict=True)]
    return np.concatenate([coefficients, coordinates])
