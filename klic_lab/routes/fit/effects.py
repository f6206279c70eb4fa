"""Average marginal effects: how a prediction moves with one variable, over the fitted rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from klic_lab.contract.density import Modelled
from klic_lab.contract.fitted import Errors
from klic_lab.data.design import evaluate
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.limits import Cost, batches
from klic_lab.progress import shows_progress

from .bands import Band, Rate, rows_at
from .intervals import Margins, on_path

_STEP = 1e-6  # of a variable's standard deviation


class Effect(NamedTuple):
    """How the prediction moves with a variable.

    Attributes:
        by_row: In each fitted row.
        gradient: Of their mean, in the working coordinates.
        along: For a step in those coordinates, ``by_row`` as a function of the share taken of it.
    """

    by_row: np.ndarray
    gradient: np.ndarray
    along: Callable[[np.ndarray], Callable[[float], np.ndarray]]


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
    levels = {
        name: frame[name].drop_duplicates().sort_values()
        for name in names
        if _is_factor(seen, frame[name])
    }
    counts = {name: len(levels[name]) if name in levels else 1 for name in names}
    effects, widest = sum(counts.values()), max(counts, key=counts.__getitem__)
    (effects * Cost(numbers=10 * len(frame) * (len(seen.names) + 200), calls=2000)).check(
        f"Finding {effects:,} effects on {len(frame):,} rows, most of them of {widest!r},",
        "Name the variables that you want.",
    )

    fitted, shares = band(seen if used.all() else rows_at(seen, used)), seen.shares[used] / seen.n
    if fitted.is_on_boundary:
        raise KlicError(
            "irregular", f"{fitted.what} is at an end of its range, and no variable moves it."
        )
    rate, over_longer_steps = fitted.rate(), {}

    def each() -> Iterator[tuple[str, Effect]]:
        for name in counts:
            columns, rebuilt = _terms_of(name, seen, frame)
            if name in levels:
                first, *labels = (f"{v:g}" if isinstance(v, float) else v for v in levels[name])
                old, settings = np.asarray(fitted.seen.X).T[columns], levels[name].array
                bands = (fitted.shifted(columns, X - old) for X in rebuilt(settings, len(settings)))
                before = next(bands)
                for label, after in zip(labels, bands, strict=True):
                    yield f"{name}: {label} − {first}", _change(before, after, shares)
                continue
            x = _either_side(frame[name])
            X, lift = list(rebuilt(x.ravel(), 4)), fitted.lift(columns)
            near, far = ((X[j + 1] - X[j]) / (x[j + 1] - x[j]) for j in (0, 2))
            coefficients = lift @ fit.density.theta[: lift.shape[1]]
            over_longer_steps[name] = coefficients @ (far @ (shares * rate.estimate))
            yield name, _slope(rate, lift, near, shares)

    tables, stream = [], each()
    # A level's effect holds a copy of the design until it is averaged.
    for first, stop in batches(effects, len(frame) * (len(seen.names) if levels else 1)):
        if some := dict(islice(stream, stop - first)):
            tables.append(_averaged(fit, seen, some, level, errors))
    if not tables:
        raise KlicError("constant", f"{listing(names)} does not vary by row.")
    table = pd.concat(tables)
    # A slope is the same over a longer step, and a jump is not.
    for name, (estimate, se, _, _) in zip(table.index, table.to_numpy(), strict=True):
        gap = abs(over_longer_steps.get(name, estimate) - estimate)
        if gap > 1e-4 * np.fmax(abs(estimate), se):
            raise KlicError(
                "irregular",
                f"At some rows the prediction jumps or turns sharply in {name!r}, so it has no "
                "slope to average. Compare predict() at two values of it.",
            )
    return table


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
    if values.dtype.kind != "f" or np.isin(values.to_numpy(), [0, 1]).all():
        return True
    factors = seen.recipe.transform_state["expressions"].values() if seen.recipe else ()
    return any(one.levels is not None and values.name in one.variables for one in factors)


def _either_side(values: pd.Series) -> np.ndarray:
    """Below and above each value, by a short step and then by a longer one.

    They stay inside the data's range, where every term is defined.
    """
    x = values.to_numpy(float)
    ends = (x + _STEP * x.std() * np.array([[-1], [1], [-4], [4]])).clip(x.min(), x.max())
    if not (ends[1] > ends[0]).all():
        raise KlicError("constant", f"{values.name!r} varies too little to have a slope.")
    return ends


def _terms_of(
    name: str, seen: Observations, frame: pd.DataFrame
) -> tuple[list[int], Callable[[Any, int], Iterator[np.ndarray]]]:
    """The columns that a variable enters, and what builds them at so many settings of it.

    A setting is one value, or one for each row.
    """

    def as_it_is(values: Any, settings: int) -> Iterator[np.ndarray]:
        return iter(np.asarray(values, float).reshape(settings, 1, -1))

    if not (recipe := seen.recipe):
        return [list(seen.names).index(name)], as_it_is
    factors = recipe.transform_state["expressions"]
    uses = {
        term: {v for f in term.factors if f.expr in factors for v in factors[f.expr].variables}
        for term in recipe.terms
    }
    terms = [term for term in uses if name in uses[term]]
    columns = [j for term in terms for j in recipe.term_indices[term]]
    if [[f.expr for f in term.factors] for term in terms] == [[name]] and not factors[name].levels:
        return columns, as_it_is
    recipe, others = recipe.subset(terms, ordering="none"), {v for t in terms for v in uses[t]}
    frame = frame[list(others - {name})]

    def rebuilt(values: Any, settings: int) -> Iterator[np.ndarray]:
        # Without other variables in those terms, one value needs one row.
        each = len(values) // settings
        rows = np.arange(each if frame.empty else len(frame))
        for first, stop in batches(settings, len(rows) * (1 + len(columns))):
            table = frame.iloc[np.tile(rows, stop - first)].copy()
            table[name] = values[first * each : stop * each].repeat(len(rows) // each)
            yield from np.split(evaluate(recipe, table).values, stop - first, axis=1)

    return columns, rebuilt


@np.errstate(all="ignore")
def _change(before: Band, after: Band, shares: np.ndarray) -> Effect:
    def along(reach: np.ndarray) -> Callable[[float], np.ndarray]:
        start, end = before.along(reach[None]), after.along(reach[None])
        return lambda share: end(share) - start(share)

    by_row = after.estimate - before.estimate
    return Effect(by_row, after.total_gradient(shares) - before.total_gradient(shares), along)


@np.errstate(all="ignore")
def _slope(rate: Rate, lift: np.ndarray, slopes: np.ndarray, shares: np.ndarray) -> Effect:
    """By the chain rule, from the slopes of some columns of the design, as columns by rows."""
    p = lift.shape[1]

    def of_predictor(theta: np.ndarray) -> np.ndarray:
        return np.dot(lift @ theta[:p], slopes)

    def along(reach: np.ndarray) -> Callable[[float], np.ndarray]:
        rates, more = rate.along(reach[None]), of_predictor(reach)
        return lambda share: rates(share) * (inner + share * more)

    inner = of_predictor(rate.estimates.theta[0])
    by_row, gradient = rate.estimate * inner, rate.total_gradient(shares * inner)
    gradient[:p] += slopes @ (shares * rate.estimate) @ lift
    return Effect(by_row, gradient, along)


@np.errstate(all="ignore")
def _averaged(
    fit: Modelled, seen: Observations, effects: dict[str, Effect], level: float, errors: Errors
) -> pd.DataFrame:
    """The effects' means over the rows, with their errors and intervals."""
    used = seen.frequencies > 0
    by_row, gradients, paths = map(np.array, zip(*effects.values(), strict=True))
    estimates = by_row @ (shares := seen.shares[used] / seen.n)
    margins = Margins.of(fit, gradients, level, errors)
    if errors != "model":
        # The rows are a sample too, so their own effects add to each one's influence on the mean.
        root, own = fit.information("model").root, np.zeros((len(effects), len(used)))
        own[:, used] = by_row - estimates[:, None]
        own *= 1 if seen.importance is None else seen.importance
        influence = gradients @ root @ root.T @ fit.working_scores
        variance = fit.dependence.mean_square if errors == "jackknife" else fit.dependence.J
        J = np.array(
            [[variance(one[None]).item() for one in part] for part in (influence, influence + own)]
        )
        widening = np.where(J[0] > 0, np.sqrt(J[1] / J[0]), 1)
        margins = replace(
            margins, se=margins.se * widening, reach=margins.reach * widening[:, None]
        )

    steps = [path(reach) for path, reach in zip(paths, margins.reach, strict=True)]

    def along(share: float) -> np.ndarray:
        return np.array([shares @ step(share) for step in steps])

    below, above = on_path(along, estimates, np.vecdot(gradients, margins.reach))
    return margins.table(estimates, list(effects), below, above)
