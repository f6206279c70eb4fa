"""formulaic's stateful transforms, with the constants that they would learn from repeated rows.

Each function here corrects the state that a transform has learned from the distinct rows.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np

from .transforms import TRANSFORMS

State = dict[str, Any]


def with_weights(name: str, weights: np.ndarray) -> Callable[..., Any]:
    """The transform of this name, for rows that have these frequencies."""
    transform, used = TRANSFORMS[name], weights > 0

    def weighted(x: Any, *arguments: Any, _state: State, **keywords: Any) -> Any:
        x = np.asarray(x, float)
        bound = signature(transform).bind(x[used], *arguments, **keywords)
        bound.apply_defaults()
        options = dict(list(bound.arguments.items())[1:]) | {"_state": _state}
        transform(x[used], **options)
        CORRECTIONS[name](x[used], weights[used], _state, options)
        if options.get("extrapolation") == "raise":
            options["extrapolation"] = "na"  # only a row of weight 0 can be out of range
        return transform(x, **options)

    return weighted


def _scale(x: np.ndarray, weights: np.ndarray, state: State, options: State) -> None:
    if options.get("center", True) is True:
        state["center"] = np.average(x, 0, weights)
    if options.get("scale", options.get("rescale")) is True:
        centred = x if state["center"] is None else x - state["center"]
        state["scale"] = np.sqrt(weights @ centred**2 / (weights.sum() - state["ddof"]))


def _polynomial(x: np.ndarray, weights: np.ndarray, state: State, options: State) -> None:
    """The three-term recurrence of the polynomials that are orthogonal under the weights."""
    alpha, norms, before, current = {}, dict[int, float](), 0 * x, np.ones(len(x))
    for k in range(options["degree"] + 1):
        norms[k] = weights @ current**2
        alpha[k] = (weights * x) @ current**2 / norms[k]
        beta = norms[k] / norms[k - 1] if k else 0
        before, current = current, (x - alpha[k]) * current - beta * before
    state.update(alpha=alpha, norms2=norms)


def _b_spline(x: np.ndarray, weights: np.ndarray, state: State, options: State) -> None:
    """Inner knots at the quantiles, interpolated as NumPy does."""
    if not options["df"]:
        return
    if options["extrapolation"] != "extend":
        weights = weights * ((x >= state["lower_bound"]) & (x <= state["upper_bound"]))
    order, inner = np.argsort(x), slice(options["degree"] + 1, -options["degree"] - 1)
    counts = weights[order].cumsum()
    ranks = np.linspace(0, counts[-1] - 1, len(state["knots"][inner]) + 2)[1:-1]
    low, high = (x[order[counts.searchsorted(end(ranks), "right")]] for end in (np.floor, np.ceil))
    state["knots"][inner] = (low + ranks % 1 * (high - low)).tolist()


def _cubic_spline(x: np.ndarray, weights: np.ndarray, state: State, options: State) -> None:
    """Its knots depend only on the distinct values, but its centring is a mean."""
    if isinstance(options["constraints"], str):
        free = TRANSFORMS["cr"](x, **options | {"_state": state | {"constraints": None}})
        state["constraints"] = np.average(list(free.values()), 1, weights)[None]


CORRECTIONS = {
    **dict.fromkeys(("center", "scale", "standardize"), _scale),
    **dict.fromkeys(("cc", "cr", "cs"), _cubic_spline),
    "poly": _polynomial,
    "bs": _b_spline,
}
