"""The statsmodels models that are not in the catalogue, and what their methods really return."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError

from .arrays import observed_rows
from .differences import DifferencedFit, differenced_fit


def differenced(result: Any, name: str, kind: str, **rows: Any) -> DifferencedFit:
    """The result as a fit that evaluates statsmodels' own log-likelihood."""
    model, params = result.model, np.ravel(result.params, order="F")
    generic, X, y = kind == "GenericLikelihoodModel", model.exog, np.asarray(model.endog)
    numeric = y.ndim == 1 and y.dtype.kind in "biuf"
    seen = observed_rows(y.astype(float) if numeric else np.full(len(y), np.nan), **rows)
    names, designs = [str(name) for name in model.exog_names or ()], [] if X is None else [X]
    positive = np.zeros(len(params), bool)
    positive[-1] = "NegativeBinomial" in kind
    if kind == "MNLogit":
        seen.levels = [str(level) for level in model._ynames_map.values()]
        names = [f"{column}[{level}]" for level in seen.levels[1:] for column in names]
        designs *= model.J - 1
    elif kind == "OrderedModel":
        seen.levels = [str(level) for level in model.labels]
    elif kind == "HurdleCountModel":
        positive[[X.shape[1], -1]] = model.model1.k_extra, model.model2.k_extra
        designs.append(X * (y > 0)[:, None])
    elif kind.startswith("ZeroInflated"):
        designs.append(model.exog_infl)
    else:
        seen.X = X
    _check_designs(designs)
    if not generic:
        _check_counts(seen)
    _check_total(model, kind, params)
    # In these, score_obs is a difference already, in steps that ignore the regressors' units.
    probit = getattr(model, "inflation", None) == "probit"
    crude = generic or probit or kind in ("OrderedModel", "HurdleCountModel")
    functions = partial(_logliks, model, kind), None if crude else model.score_obs
    if not len(names) == len(set(names)) == len(params):
        names = [f"par{j}" for j in range(len(params))]
    discrete = None if generic else True
    estimates = pd.Series(params, names)
    return differenced_fit(name, estimates, seen, functions, positive, designs, discrete)


def _logliks(model: Any, kind: str, params: np.ndarray) -> np.ndarray:
    if kind == "MNLogit":  # which has a column for each category
        return model.loglikeobs(params).sum(1)
    if kind != "HurdleCountModel":
        return np.asarray(model.loglikeobs(params))
    # Its first part lists the zeros before the other rows, and its second has only those others.
    zero, counts, logliks = model.model1, model.model2, np.empty(len(model.endog))
    split = model.exog.shape[1] + zero.k_extra
    logliks[np.append(zero.zero_idx, zero.nonzero_idx)] = zero.loglikeobs(params[:split])
    logliks[model.endog > 0] += counts.loglikeobs(params[split:])
    return logliks


def _check_counts(seen: Observations) -> None:
    if (wrong := (seen.y % 1 != 0) | (seen.y < 0)).any():
        raise KlicError("non_integer", f"The response is no count in {seen.rows_named(wrong)}.")


def _check_designs(designs: list[np.ndarray]) -> None:
    for X in designs:
        if np.linalg.matrix_rank(X / np.maximum(abs(X).max(0), 1e-300)) < X.shape[1]:
            raise KlicError("collinear", "The regressors are collinear. Drop one of them.")


def _check_total(model: Any, kind: str, params: np.ndarray) -> None:
    try:
        logliks = _logliks(model, kind, params)
    except (AttributeError, NotImplementedError) as error:
        raise KlicError("invalid_input", "The model needs a loglikeobs or nloglikeobs.") from error
    if not np.isfinite(logliks).all():
        raise KlicError("non_finite", "The log-likelihood is not finite at the estimate.")
    total = model.loglike(params)
    if logliks.shape != (len(model.endog),) or not np.isclose(logliks.sum(), total, 1e-9):
        raise KlicError(
            "invalid_input",
            "loglike is not the sum of one loglikeobs for each row. Remove any weights or penalty.",
        )
