"""What a confidence set is computed from: losses, and how much refitting alone makes them vary."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import Seed
from klic_lab.contract.dependence import Dependence
from klic_lab.contract.fitted import Fitted, provides
from klic_lab.data.losses import read_losses
from klic_lab.errors import KlicError
from klic_lab.routes.foreign.statsmodels import statsmodels_classes

from .candidates import Validated, named_fits, one_step_notes
from .cross_validation import CrossValidation, HeldOut, is_quick_to_leave_out, validate

FOLDS = 50
_TO_THE_FITS = "Give weights=, cluster= and lags= to the fits themselves."


@dataclass(frozen=True)
class Losses:
    """Losses that are finite or +inf, without the rows of weight zero.

    Attributes:
        names: The models' names.
        values: Models by rows.
        dependence: How the rows depend on one another, and what each counts for.
        floors: Models by models, the least that a mean difference's standard error can be; None
            for a bare table, which does not show it.
        notes: What the set should say about them.
    """

    names: pd.Index
    values: np.ndarray
    dependence: Dependence
    floors: np.ndarray | None = None
    notes: Sequence[str] = ()


def losses_of(
    given: Any, folds: Any, seed: Seed, check_cost: Callable[[int, Dependence], None], **rows: Any
) -> Losses:
    """From the arguments of `confidence_set`, of which ``rows`` has weights, cluster and lags.

    Before fits are cross-validated, ``check_cost`` hears how many there are, and of what rows.
    """
    grouped, members = any(value is not None for value in rows.values()), _members(given)
    if any(provides(member, Fitted) or statsmodels_classes(member) for member in members):
        if grouped:
            raise KlicError("invalid_input", _TO_THE_FITS)
        named = named_fits(given, "confidence_set", Validated)
        check_cost(len(named), next(iter(named.values())).dependence)
        return _by_default(named, seed) if folds is None else _held_out(named, folds, seed)
    if folds is not None:
        raise KlicError("invalid_input", "folds= is for fits; these losses are made already.")
    columns: list[Any] = [m.losses if isinstance(m, CrossValidation) else m for m in members]
    if (scale := _scale(columns)) is None:
        if isinstance(given, Mapping):
            given = dict(zip(given, columns, strict=True))
        return Losses(*read_losses(given, **rows))
    fits: Any = [column.source.fit for column in columns]
    fits = dict(zip(given, fits, strict=True)) if isinstance(given, Mapping) else fits
    fits = named_fits(fits, "confidence_set")
    losses = _held_out(fits, _common_folds([column.source for column in columns]), seed)
    assert losses.floors is not None
    losses = replace(losses, values=scale * losses.values, floors=scale * losses.floors)
    if not grouped:
        return losses
    if not losses.dependence.independent:
        raise KlicError("invalid_input", _TO_THE_FITS)
    table = dict(zip(fits, columns, strict=True))
    return Losses(*read_losses(table, **rows), losses.floors, losses.notes)


def _by_default(fits: Mapping[Any, Validated], seed: Seed) -> Losses:
    """Leave-one-out takes time in the square of the rows, and many folds come close to it."""
    if not is_quick_to_leave_out(list(fits.values()), FOLDS):
        # A fold can take all the rows of a rare category, which leave-one-out would not.
        with suppress(KlicError):
            losses = _held_out(fits, FOLDS, seed)
            return replace(losses, notes=[f"The losses are from {FOLDS} folds.", *losses.notes])
    return _held_out(fits, None, seed)


def _members(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        return list(given.values())
    return list(given) if isinstance(given, list | tuple | pd.Series) else [given]


def _scale(columns: list[Any]) -> float | None:
    """The c for which every column is c times the losses that `cross_validate` gave, if any is."""
    if not columns or not all(isinstance(c, HeldOut) and c.is_whole for c in columns):
        return None
    given, own = np.array(columns, float), np.array([column.source.losses for column in columns])
    largest = np.abs(np.nan_to_num(own, posinf=0, neginf=0)).argmax()
    scale = float(given.flat[largest]) / (float(own.flat[largest]) or np.nan)
    if not scale or not np.allclose(given, scale * own, 1e-12, 0, equal_nan=True):
        return None
    if scale < 0:
        raise KlicError(
            "invalid_input",
            "These are log-likelihoods, of which the larger is better. Give their negatives, "
            "cross_validate(fit).losses.",
        )
    return scale


def _common_folds(results: list[CrossValidation]) -> Any:
    first, *others = (result.folds for result in results)
    if all(result.folds.single for result in results):
        return None
    if not all(first.equals(other) for other in others):
        raise KlicError(
            "different_data",
            "These losses come from different folds. Give cross_validate the same folds= and "
            "seed= for every fit.",
        )
    return first


def _held_out(fits: Mapping[Any, Validated], folds: Any, seed: Seed) -> Losses:
    """Minus the held-out log-likelihoods, with a floor under each standard error.

    Unit i moves the fit, and so moves a difference of log-likelihoods at unit j by some hᵢⱼ. The
    total held-out difference then has variance at least ½ Σ hᵢⱼ² over i ≠ j, however small its
    spread over the rows happens to be. The refits themselves show the hᵢⱼ. Counting i = j too,
    which is negligible in a large sample, keeps the level in a small one with heavy tails.
    """
    dependence = next(iter(fits.values())).dependence
    own, products = [fit.logliks for fit in fits.values()], np.zeros((len(fits), len(fits)))

    def watch(times: np.ndarray, weights: np.ndarray, logliks: list[np.ndarray]) -> None:
        moves = np.zeros((len(fits), *weights.shape))
        for move, refitted, whole in zip(moves, logliks, own, strict=True):
            np.subtract(refitted, whole, out=move, where=np.isfinite(refitted + whole))
        moves = dependence.sums(moves) * np.sqrt(dependence.counts * times[:, None])
        moves = moves.reshape(len(fits), -1)
        products[:] += moves @ moves.T

    results = validate(list(fits.values()), folds, seed, watch)
    for name, result in zip(fits, results, strict=True):
        result.check(str(name))
    parts, squares = results[0].folds, products.diagonal()
    return Losses(
        pd.Index(list(fits), tupleize_cols=False),
        -np.array([result.values for result in results]),
        dependence.among(parts.row, parts.copies),
        np.sqrt(np.maximum(squares + squares[:, None] - 2 * products, 0) / 2) / dependence.n,
        one_step_notes(*fits.values()),
    )
