"""Quantile regression: the plane through some rows that has a given share of the rest below it.

It is a linear program, solved by Mehrotra's predictor and corrector, for a batch at once.
"""

import numpy as np

from .guesses import constant_fit, regress
from .rows import Rows, as_slice, piece
from .sums import against, along, cross_products

_ITERATIONS = 200
_SIDES = np.array([-1.0, 1.0])[:, None, None]  # above the plane, and below it


def quantile_coefficients(
    rows: Rows, response: np.ndarray, levels: np.ndarray, which: np.ndarray
) -> np.ndarray:
    """Coefficients in the design's basis, for each level and the sample that ``which`` names."""
    assert rows.design
    arrays = rows.design.columns, response, rows.weights, regress(rows, response[:, None])[:, 0]
    coefficients, upward = np.empty((len(which), rows.p)), constant_fit(rows)[:, 0]
    for some in rows.groups(len(which)):
        samples = as_slice(which[some])
        X, y, weights, origin, up = (piece(a, samples, slice(None)) for a in (*arrays, upward))
        # Least squares takes out a distant origin, unless an outlier has ruined it.
        origin = origin * (_size(y - along(X, origin), weights) < _size(y, weights))
        y = y - along(X, origin)
        size = _size(y, weights)
        if weights is None:
            rest = size * _interior_point(X, y / size, levels[some, None], rows.spans)
        else:
            shares = weights / weights.mean(1, keepdims=True)
            scaled = X * shares[:, None], y * shares / size
            rest = size * _interior_point(*scaled, levels[some, None], rows.spans)
        # A plane at the edge of the data must not be rounded to just inside it.
        slack = (
            1e-12 * size
            + 1e-15 * np.vecdot(np.maximum(X.max(2), -X.min(2)), abs(origin + rest))[:, None]
        )
        residuals = (y - along(X, rest)) * (1 if weights is None else weights > 0)
        outward = 1 * (residuals < slack).all(1) - (residuals > -slack).all(1)
        coefficients[some] = origin + rest + 2 * outward[:, None] * slack * up
    return coefficients


def _size(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The geometric mean of those that are not 0, which an outlier hardly moves."""
    used = 1.0 * (values != 0) if weights is None else weights * (values != 0)
    logs = np.log(abs(values) + (values == 0))
    return np.exp(np.vecdot(logs, used) / (used.sum(1) + 1e-300))[:, None]


def _interior_point(
    X: np.ndarray, y: np.ndarray, level: np.ndarray, spans: list[slice]
) -> np.ndarray:
    """For a response whose typical size is 1.

    A residual is its part above the plane less its part below. Each part has a multiplier, the
    two add up to 1, and at the solution every product of a part and its multiplier is 0.
    """
    diagonal, n = np.eye(X.shape[1]), y.shape[1]
    ridge, floor, tolerance = (
        1 + 1e-14 * diagonal,
        1e-300 * diagonal,
        1e-13 * n * level * (1 - level),
    )
    beta, residuals = np.zeros((len(level), len(diagonal))), y + 0 * level
    parts = np.maximum(-_SIDES * residuals, 0) + abs(y).mean(1, keepdims=True) + 1e-15
    multipliers = np.array([level, 1 - level]) + 0 * parts

    def newton(aims: np.ndarray) -> tuple[np.ndarray, ...]:
        """The step that makes the products ``aims`` times the multipliers, and how much fits."""
        left = residuals + aims[1] - aims[0]
        step = np.linalg.solve(gram, against(X, factor * left)[..., None])[..., 0]
        growth = _SIDES * (factor * (left - along(X, step))) / multipliers
        change = aims - parts * (1 + growth)
        room = [
            -0.99995 / ratio.min((0, 2), initial=-0.99995) for ratio in (growth, change / parts)
        ]
        return step, growth, change, room[0][:, None], room[1][:, None]

    for _ in range(_ITERATIONS):
        gap = np.vecdot(parts, multipliers).sum(0)[:, None]
        going = gap > tolerance
        if not going.any():
            break
        factor = 1 / (parts[0] / multipliers[0] + parts[1] / multipliers[1])
        gram = sum(cross_products(X[..., s] * factor[:, None, s], X[..., s]) for s in spans)
        gram = gram * ridge + floor
        _, growth, change, share, reach = newton(np.zeros((2, 1, 1)))
        left = np.vecdot(parts + reach * change, multipliers * (1 + share * growth)).sum(0)[:, None]
        centre = (left / gap) ** 3 * gap / (2 * n)
        step, growth, change, share, reach = newton(centre / multipliers - growth * change)
        share, reach = going * share, going * reach
        multipliers = multipliers * (1 + share * growth)
        parts, beta = parts + reach * change, beta + reach * step
        residuals = y - along(X, beta)
    return np.where(going, np.nan, beta)
