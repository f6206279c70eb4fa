"""Average marginal effects: how a prediction moves with one variable, over the fitted rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from klic_lab.contract.density import Modelled
from klic_lab.contract.fitted import Errors
from klic_lab.data.design import evaluate
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.limits import Cost, batches
from klic_lab.progress import shows_progress

from .bands import Band, rows_at
from .intervals import SHARES, Margins

_STEP = 1e-6  # of a variable's standard deviation


@shows_progress("Finding the marginal effects")
def marginal_effects(
    fit: Modelled,
    seen: Observations,
    band: Callable[[Observations], Band],
    variables: str | Sequence[str] | None,
    level: float,
    errors: Errors,
) -> pd.DataFrame:
    """`Fit.marginal_effects`, where ``band`` gives the prediction for any rows."""
    used = seen.frequencies > 0
    frame = _variables(seen, used)
    names = [variables] if isinstance(variables, str) else list(variables or frame.columns)
    for name in names:
        if name not in frame:
            raise unknown_name("variable", name, frame.columns)
    counts = {name: frame[name].nunique() if _is_factor(seen, frame[name]) else 1 for name in names}
    effects, widest = sum(counts.values()), max(counts, key=counts.__getitem__)
    (effects * Cost(numbers=10 * len(frame) * (len(seen.names) + 200), calls=2000)).check(
        f"Finding {effects:,} effects on {len(frame):,} rows, most of them of {widest!r},",
        "Name the variables that you want.",
    )

    fitted, rows = band(rows_at(seen, used)), {}
    for name in names:
        if _is_factor(seen, frame[name]):
            levels = frame[name].drop_duplicates().sort_values()
            first, *labels = (f"{v:g}" if isinstance(v, float) else str(v) for v in levels)
            bands = _set_to(fitted, seen, frame, levels, len(levels))
            before = next(bands)
            for label, after in zip(labels, bands, strict=True):
                effect = _effect(fit, seen, before, after, 1.0, level, errors)
                rows[f"{name}: {label} − {first}"] = effect
            continue
        # A slope is the same over a longer step, and a jump is not.
        near, far = _either_side(frame[name], _STEP), _either_side(frame[name], 4 * _STEP)
        bands = _set_to(fitted, seen, frame, pd.Series(np.ravel([near, far]), name=name), 4)
        rows[name] = _effect(fit, seen, next(bands), next(bands), near[1] - near[0], level, errors)
        below, above = (band.estimate for band in bands)
        slopes = (above - below) / (far[1] - far[0])
        check = np.average(slopes, weights=seen.shares[used])
        estimate, se = rows[name].iloc[0][["estimate", "se"]]
        if abs(check - estimate) > 1e-4 * np.fmax(abs(estimate), se):
            raise KlicError(
                "irregular",
                f"At some rows the prediction jumps or turns sharply in {name!r}, so it has no "
                "slope to average. Compare predict() at two values of it.",
            )
    return pd.concat(rows).droplevel(1)


def _variables(seen: Observations, used: np.ndarray) -> pd.DataFrame:
    """The variables of the formula, or the columns of the matrix, in the rows that count."""
    if seen.X is None:
        raise KlicError("invalid_input", "Marginal effects need a formula or a design matrix.")
    frame = pd.DataFrame(seen.X, columns=seen.names) if seen.variables is None else seen.variables
    frame = frame[used].reset_index(drop=True)
    if seen.variables is None:
        frame = frame.loc[:, frame.nunique() > 1]
    if frame.empty:
        raise KlicError("invalid_input", f"{listing(list(seen.names))} does not vary by row.")
    return frame


def _is_factor(seen: Observations, values: pd.Series) -> bool:
    """Whether the variable moves between levels: as a category, or as a 0 or a 1."""
    if values.dtype.kind != "f" or values.isin([0, 1]).all():
        return True
    factors = seen.recipe.transform_state["expressions"].values() if seen.recipe else ()
    return any(one.levels is not None and values.name in one.variables for one in factors)


def _either_side(values: pd.Series, step: float) -> tuple[np.ndarray, np.ndarray]:
    """For a central difference that stays inside the data's range, where every term is defined."""
    x = values.to_numpy()
    below, above = (np.clip(x + side * step * x.std(), x.min(), x.max()) for side in (-1, 1))
    if not (above > below).all():
        raise KlicError("constant", f"{values.name!r} varies too little to have a slope.")
    return below, above


def _set_to(
    fitted: Band, seen: Observations, frame: pd.DataFrame, values: pd.Series, settings: int
) -> Iterator[Band]:
    """The predictions at each setting of a variable, which is one value or one for each row.

    Only the terms that the variable enters are built again, and for many settings at once.
    """
    name, each, recipe = str(values.name), len(values) // settings, seen.recipe
    if recipe:
        factors = recipe.transform_state["expressions"]
        uses = {
            term: {v for f in term.factors if f.expr in factors for v in factors[f.expr].variables}
            for term in recipe.terms
        }
        terms = [term for term in uses if name in uses[term]]
        columns = [j for term in terms for j in recipe.term_indices[term]]
        recipe, others = recipe.subset(terms, ordering="none"), {v for t in terms for v in uses[t]}
    else:
        columns, others = [list(seen.names).index(name)], set()
    # Without other variables in those terms, one value needs one row.
    frame = frame[list(others - {name})]
    rows = np.arange(each if frame.empty else len(frame))
    old = np.asarray(fitted.seen.X).T[columns]
    for first, stop in batches(settings, len(rows) * (1 + len(columns))):
        table = frame.iloc[np.tile(rows, stop - first)].copy()
        table[name] = values.array[first * each : stop * each].repeat(len(rows) // each)
        new = evaluate(recipe, table).values if recipe else table.to_numpy(float).T
        for part in np.split(new, stop - first, axis=1):
            yield fitted.shifted(columns, part - old)


@np.errstate(all="ignore")
def _effect(
    fit: Modelled,
    seen: Observations,
    before: Band,
    after: Band,
    distance: np.ndarray | float,
    level: float,
    errors: Errors,
) -> pd.DataFrame:
    """The mean over the rows of the change in prediction, with its error and interval."""
    used, change = seen.frequencies > 0, after.estimate - before.estimate
    shares = seen.shares[used] / seen.n / distance
    estimate = shares @ change
    gradient = after.total_gradient(shares) - before.total_gradient(shares)
    margins = Margins.of(fit, gradient[None], level, errors)
    if errors != "model":
        # The rows are a sample too, so their own effects add to each one's influence on the mean.
        root, own = fit.information("model").root, np.zeros(len(used))
        own[used] = change / distance - estimate
        own *= 1 if seen.importance is None else seen.importance
        influence = gradient @ root @ root.T @ fit.working_scores
        variance = fit.dependence.mean_square if errors == "jackknife" else fit.dependence.J
        J = [variance(values[None]).item() for values in (influence, influence + own)]
        if J[0] > 0:
            widening = np.sqrt(J[1] / J[0])
            margins = replace(margins, se=margins.se * widening, reach=margins.reach * widening)

    start, end = before.along(margins.reach), after.along(margins.reach)

    def along(share: float) -> list[float]:
        return [shares @ (end(share) - start(share))]

    below, above = ([along(side * share) for share in SHARES] for side in (-1, 1))
    return margins.table(pd.Series([estimate]), below, above)
