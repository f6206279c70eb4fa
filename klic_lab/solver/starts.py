"""Where to start climbing, for any family: samples by starts by coordinates, nan for no start."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from klic_lab.families.summary import Summary

from .guesses import (
    constant_fit,
    first_guess,
    is_own,
    least_squares,
    regress,
    regression_guess,
    shared_root_names,
    working_response,
)
from .likelihood import Likelihood
from .links import from_range, natural_link
from .model import Model

_SCREENING_ROWS = 500
_MOST_CANDIDATES = 600
_GRID = 64


def starting_points(likelihood: Likelihood) -> np.ndarray:
    """The family's guess; more if it may have several peaks; a search if it has no guess."""
    model, guess = likelihood.model, first_guess(likelihood)
    complete = not math.isnan(np.vdot(guess, guess))
    if complete and has_one_peak(model):
        return guess
    if not complete:
        return searched_points(likelihood, guess)
    # Narrower spreads and heavier tails pick out one cluster of rows; wider ones take them all.
    fourfold = np.log(4) * np.append(np.zeros(likelihood.rows.p), model.bounded)
    candidates = _through_few_rows if model.link else _along_the_data
    others = candidates(likelihood, guess, fourfold)
    light = [guess + 4 * fourfold] * (model.bounded.tolist().count(True) > 1)
    return np.concatenate([guess, *light, *others], axis=1)


@lru_cache(maxsize=256)
def has_one_peak(model: Model) -> bool:
    """Whether the root family has one, and the new parameters cannot have added another."""
    family, traits = model.family, model.family.root.traits
    changed = {
        name: value
        for name, value in family.root_values.items()
        if not value.is_Symbol and value.has(*family.symbols) and not is_own(value)
    }
    location = changed.pop(traits.location or "", sp.S.Zero)
    others = sp.Tuple(*(v for name, v in family.root_values.items() if name != traits.location))
    moving = location.free_symbols & set(family.symbols)
    linear = not any(location.diff(s).has(*moving) or others.has(s) for s in moving)
    jumps = any(case.has(*moving) for case in location.atoms(Relational))
    return traits.one_peak and linear and not (changed or jumps)


@lru_cache(maxsize=256)
def has_log_of_sum(model: Model) -> bool:
    """Whether the log-density has the log of a sum, as mixtures and heavy tails do."""
    sums = (log.args[0] for log in model.log_density.atoms(sp.log) if log.args[0].is_Add)
    return any(
        total.has(model.columns[0]) and not any(t.could_extract_minus_sign() for t in total.args)
        for total in sums
    )


def searched_points(likelihood: Likelihood, guess: np.ndarray) -> np.ndarray:
    """The best of many points that the data suggest for the coordinates with no guess."""
    screen = _screen(likelihood)
    options = _options(likelihood, guess)
    counts = [option.shape[1] for option in options]
    rng = np.random.default_rng(0)
    if math.prod(counts) <= _MOST_CANDIDATES:
        picks = rng.permutation(np.indices(counts).reshape(len(counts), -1).T)
    else:
        picks = rng.integers(counts, size=(_MOST_CANDIDATES, len(counts)))
    candidates = np.concatenate([o[:, i] for o, i in zip(options, picks.T, strict=True)], axis=2)
    wanted = 1 if has_one_peak(likelihood.model) else max(3, 4 * len(options) - 4)
    # The rows left out of the screening may rule a point out, so let them judge a short list.
    values = _values(screen, candidates)
    shortlist = _best(candidates, values, 3 * wanted + 5)
    if screen.rows is not likelihood.rows:
        shortlist = _best(shortlist, _values(likelihood, shortlist), 3 * wanted)
    # The very best are often neighbours, so reach further down the list too.
    ranks = np.arange(wanted) + 2 * np.maximum(np.arange(wanted) - wanted // 2, 0)
    starts = [shortlist[:, ranks[ranks < shortlist.shape[1]]]]
    if wanted > 1 and has_log_of_sum(likelihood.model):
        # Such peaks can be narrow and far apart, so each value of each coordinate gets a try.
        groups = (pick == value for pick in picks.T for value in np.unique(pick))
        starts += [_best(candidates[:, group], values[:, group], 1) for group in groups]
    return np.concatenate(starts, axis=1)


def _options(likelihood: Likelihood, guess: np.ndarray) -> list[np.ndarray]:
    """For the coefficients together and each other coordinate: samples by options by values."""
    model, rows, pools = likelihood.model, likelihood.rows, _pools(likelihood)
    options = [guess[..., : rows.p]] * bool(rows.p)
    if options and np.isnan(options[0]).any():
        offset = 0 if rows.offset is None else regress(rows, rows.offset[:, None])
        levels = pools.get(str(model.link), pools["logit"])
        if model.link_overshoots:  # the pool may lie wholly outside the parameter's range
            typical = working_response(model, replace(rows, offset=None)).mean(1)
            levels = np.c_[levels, np.broadcast_to(typical, len(levels))]
        levels = levels[..., None] * constant_fit(rows) - offset
        fitted = np.broadcast_to(least_squares(model, rows), levels[:, :1].shape)
        robust = [_closest_planes(likelihood)] if has_log_of_sum(model) else []
        outer = [_outer_planes(likelihood)] if model.support_varies else []
        options = [np.concatenate([fitted, -fitted, levels, *robust, *outer], axis=1)]
    for j, ends in enumerate(model.ranges, start=rows.p):
        known = not np.isnan(guess[..., j]).any()
        options.append((guess[..., j] if known else pools[natural_link(*ends)])[..., None])
    return options


def _pools(likelihood: Likelihood) -> dict[str, np.ndarray]:
    """For each kind of range, values that the data suggest, as samples by values."""
    rows = _screen(likelihood).rows
    y, size = Summary(rows.y, rows.weights), Summary(np.abs(rows.y), rows.weights)
    spread, level, log_spread = np.log([1.5 * y.spread, size.median, 1.5 * size.log.spread])
    largest = np.log(np.abs(likelihood.rows.y).max(1))
    logs = [spread, level, largest, 2 * spread, log_spread, 2]
    numbers = [y.median, level, -level, spread, 0, 1, -1, *y.quantiles([0.1, 0.3, 0.7, 0.9]).T]
    for column in rows.columns.values():  # a family's own regressors have units too
        reach = np.log(np.abs(column).max(1))
        logs += [reach, largest - reach]
        sizes = [np.exp(log) for log in (largest, -reach, largest - reach)]
        numbers += [*sizes, *(-size for size in sizes), np.median(column, axis=1)]
    pools = {
        "identity": numbers,
        "log": [0, *logs, *(-log for log in logs)],
        "logit": [0, 2, -2, -level],
    }
    zeros = np.zeros(likelihood.rows.samples)
    stacked = {kind: np.stack([value + zeros for value in pool], 1) for kind, pool in pools.items()}
    return {kind: np.where(np.isfinite(pool), pool, 0) for kind, pool in stacked.items()}


def _planes(screen: Likelihood) -> np.ndarray:
    """Samples by sets by coefficients: regressions through as few rows as determine them."""
    model, rows = screen.model, screen.rows
    assert rows.design
    # Enough sets that some lie wholly within a cluster of half the rows, if memory allows.
    room = 2**22 // (rows.samples * (rows.n + rows.p**2))
    count = max(_GRID, min(2 ** (rows.p + 4), _MOST_CANDIDATES, room))
    picks = np.random.default_rng(0).integers(rows.n, size=(count, rows.p))
    exact = np.linalg.pinv(rows.design.columns.mT[:, picks])
    planes = (exact @ working_response(model, rows)[:, picks, None])[..., 0]
    return np.broadcast_to(planes, (rows.samples, count, rows.p))


def _outer_planes(likelihood: Likelihood) -> np.ndarray:
    """The least-squares plane moved below every row, and above: places for a support's end."""
    model, rows = likelihood.model, likelihood.rows
    assert rows.design
    plane = least_squares(model, rows)
    residuals = working_response(model, rows)[:, None] - plane @ rows.design.columns
    margins = residuals.std(2) * np.array([0.05, 0.5])
    shifts = np.hstack([residuals.min(2) - margins, residuals.max(2) + margins])
    shape = (rows.samples, 4, rows.p)
    return np.broadcast_to(plane + shifts[..., None] * constant_fit(rows), shape)


def _closest_planes(likelihood: Likelihood) -> np.ndarray:
    """The few `_planes` that pass closest to a third of the rows."""
    screen = _screen(likelihood)
    rows, planes = screen.rows, _planes(screen)
    assert rows.design
    gaps = abs(working_response(screen.model, rows)[:, None] - planes @ rows.design.columns)
    return _best(planes, -np.quantile(gaps, 1 / 3, axis=2), 6)


def _through_few_rows(
    likelihood: Likelihood, guess: np.ndarray, fourfold: np.ndarray
) -> list[np.ndarray]:
    """The best of the `_planes`, at three degrees of narrowness."""
    screen = _screen(likelihood)
    rows, coefficients = screen.rows, _planes(screen)
    candidates = regression_guess(screen, coefficients)
    narrow = candidates - fourfold
    narrow[..., : rows.p] = coefficients
    best = [
        _best(points, _values(screen, points), 3)
        for points in (candidates, narrow, narrow - fourfold)
    ]
    return [guess - fourfold, *best]


def _along_the_data(
    likelihood: Likelihood, guess: np.ndarray, fourfold: np.ndarray
) -> list[np.ndarray]:
    """The highest local peaks among narrow fits placed at the sample's quantiles."""
    model, rows = likelihood.model, likelihood.rows
    names, traits = shared_root_names(model), model.family.root.traits
    if (placed := traits.location or traits.scale) not in names or placed is None:
        return [guess - fourfold]
    j, count = names.index(placed), min(rows.n, _GRID if len(names) == 1 else _GRID // 4)
    quantiles = Summary(rows.y, rows.weights).quantiles((np.arange(count) + 0.5) / count)
    places, best = (
        from_range(quantiles, *model.ends(*likelihood.constants.of(np.s_[:, None]))[j]),
        [],
    )
    for narrowing in (1, 2) if len(names) > 1 else (1,):
        grid = np.repeat(guess - narrowing * fourfold, count, axis=1)
        grid[..., j] = places
        values = _values(likelihood, grid)
        beside = np.full((len(values), count + 2), -np.inf)
        beside[:, 1:-1] = values
        # Two places that tie may face twin peaks across a gap in the data, so both are kept.
        lower = values < np.maximum(beside[:, :-2], beside[:, 2:]) - 1e-9
        lower[:, 1:] |= places[:, 1:] == places[:, :-1]
        values[lower] = -np.inf
        best.append(_best(grid, values, 6 if len(names) == 1 else 2))
    return best


def _screen(likelihood: Likelihood) -> Likelihood:
    screen = Likelihood(likelihood.model, likelihood.rows.thinned(_SCREENING_ROWS))
    screen.constants = likelihood.constants
    return screen


def _values(likelihood: Likelihood, candidates: np.ndarray) -> np.ndarray:
    samples, count, k = candidates.shape
    which = np.repeat(np.arange(samples), count)
    return likelihood.value(candidates.reshape(-1, k), which).reshape(samples, count)


def _best(candidates: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(-values, axis=1, kind="stable")[:, :count]
    chosen = np.arange(len(order))[:, None], order
    return np.where((values[chosen] > -np.inf)[..., None], candidates[chosen], np.nan)
