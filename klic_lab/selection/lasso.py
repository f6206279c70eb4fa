"""Lasso paths for linear and logistic regression, and the choice of λ."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from klic_lab.arguments import Seed, finite_array
from klic_lab.data.observations import Observations
from klic_lab.data.reading import read
from klic_lab.errors import KlicError
from klic_lab.families.catalogue import Bernoulli, Binomial, Normal
from klic_lab.families.family import Family
from klic_lab.limits import Cost
from klic_lab.progress import Progress, shows_progress
from klic_lab.routes.fit.refusals import check_support

from .criteria import Criterion, Penalty, criterion_of
from .folds import Folds, make_folds
from .lasso_result import Lasso
from .penalised import Problem

_GRID = 100
_SATURATED = 0.01  # of the logistic loss with no slopes


@shows_progress("Computing the lasso path")
def lasso(
    family: Family,
    y: Any,
    X: Any = None,
    *,
    data: Any = None,
    criterion: str | Penalty | None = "CV",
    lambdas: Any = None,
    folds: Any = 10,
    seed: Seed = 0,
    standardize: bool = True,
    intercept: bool = True,
    offset: Any = None,
    weights: Any = None,
    trials: Any = None,
    event: Any = None,
    cluster: Any = None,
    lags: int | str | None = None,
) -> Lasso:
    """The lasso path of a linear or logistic regression, which may have more columns than rows.

    It minimises RSS/(2n), or −ℓ/n, plus λ Σ sⱼ|βⱼ|, where sⱼ is the standard deviation of column
    j. Coefficients are in the columns' own units. The data arguments are those of `fit`.

    Args:
        family: ``Normal``, ``Bernoulli`` or ``Binomial``.
        y: The response, or a formula.
        X: A design matrix.
        data: A data frame.
        criterion: What chooses λ. CV is −2 times the held-out log-likelihood, and for a linear
            model the held-out mean squared error. AIC, AICc, BIC and a penalty h(k, n) count the
            nonzero coefficients. None computes the path alone.
        lambdas: The values of λ. By default 100, falling from where the first coefficient enters.
            A logistic path then ends early if it has removed 99% of the loss.
        folds: As in `cross_validate`.
        seed: The seed of the folds.
        standardize: If false, every sⱼ is 1.
        intercept: Whether a matrix with no constant column gets an intercept. A formula says for
            itself. The intercept is never penalised.
        offset: A known part of the linear predictor.
        weights: How many times each row was observed.
        trials: The binomial's number of trials.
        event: Refused: there is no lasso here for censored data.
        cluster: Groups of rows that cross-validation leaves out whole.
        lags: For rows in time order, as in `fit`. Cross-validation then leaves out blocks.

    Returns:
        A `Lasso`, with the ``path``, a ``table`` of the criterion, the chosen ``lam`` and its
        ``params``, and ``predict``.
    """
    if not any(family is known for known in (Normal, Bernoulli, Binomial)):
        raise KlicError(
            "invalid_input",
            "The lasso's first argument is Normal, Bernoulli or Binomial. For other families, use "
            "best_subset.",
        )
    if event is not None:
        raise KlicError("invalid_input", "The lasso takes no censored data (event=).")
    rule = None if criterion is None else criterion_of(criterion)
    if rule and rule.name == "TIC":
        raise KlicError("irregular", "The lasso's penalty has a kink, so it has no TIC. Use CV.")
    given = {"offset": offset, "weights": weights, "trials": trials, "cluster": cluster}
    seen = read(y, X, data, ["trials"] * (family is Binomial), lags=lags, **given)
    check_support(family, seen)
    problem, penalised, constant = _problem(family, seen, intercept, standardize)
    used = problem if seen.frequencies.all() else problem.among(seen.frequencies)
    grid = _grid(used, lambdas)
    parts = None
    if rule and not rule.counts_parameters:
        default = np.ndim(folds) == 0 and folds == 10
        parts = make_folds(seen, None if default and seen.dependence.units < 10 else folds, seed)
    paths = 1 + (parts.count if parts else 0)
    job = f"A lasso of {len(seen.y):,} by {len(used.X):,} at {len(grid):,} lambdas"
    cost = paths * used.path_cost(len(grid)) + Cost(held=2 * paths * len(grid))
    cost.check(
        job + f" in {paths - 1:,} folds" * (paths > 1), "Use fewer folds, lambdas or columns."
    )
    path = used.path(grid)
    if lambdas is None and family is not Normal:
        # Once the rows are separated, a smaller λ only scales the coefficients up.
        losses = used.total_losses(path)
        kept = 1 + np.count_nonzero(losses > _SATURATED * losses[0])
        grid, path = grid[:kept], path[:kept]

    nonzero = np.count_nonzero(path[:, 1:], axis=1)
    k = nonzero + problem.intercept + (family is Normal)
    table = {"nonzero": nonzero, "k": k, "loglik": _logliks(used, path)}
    if rule and rule.counts_parameters:
        table[rule.name] = _criterion(rule, table["loglik"], k, used)
    elif parts:
        table["CV"], table["CV_se"] = _cross_validated(problem, seen, parts, grid)

    names = [name for name, free in zip(seen.names, penalised, strict=True) if free]
    if problem.intercept:
        names.insert(0, "Intercept" if constant is None else seen.names[constant])
        path[:, 0] /= 1 if constant is None else seen.X[0, constant]  # type: ignore[index]
    index = pd.Index(grid, name="lambda")
    return Lasso(
        family,
        seen,
        pd.DataFrame(path[:, not problem.intercept :], index, names),
        pd.DataFrame(table, index),
        rule.name if rule else None,
        pd.Series(np.nan_to_num(used.standard[2], posinf=0), names[problem.intercept :]),
    )


def _problem(
    family: Family, seen: Observations, intercept: bool, standardize: bool
) -> tuple[Problem, np.ndarray, int | None]:
    """The problem, which columns it penalises, and the column that is the intercept, if any is."""
    if seen.X is None:
        raise KlicError("invalid_input", "The lasso needs a formula, or a matrix X.")
    if seen.n < 2:
        raise KlicError("too_few_rows", f"The lasso needs at least 2 rows, not {seen.n}.")
    columns = seen.X.T
    maybe = np.flatnonzero((columns[:, 0] == columns[:, -1]) & (columns[:, 0] != 0))
    constant = next((int(j) for j in maybe if (columns[j] == columns[j, 0]).all()), None)
    penalised = np.arange(len(columns)) != constant
    intercept = constant is not None or (intercept and not seen.formula)
    if not penalised.any():
        raise KlicError("invalid_input", "The lasso needs a regressor besides the intercept.")
    if intercept and constant is None and "Intercept" in seen.names:
        raise KlicError("invalid_input", "The column named Intercept is not constant. Rename it.")
    trials = None if family is Normal else seen.columns.get("trials", np.ones(len(seen.y)))
    problem = Problem(
        columns if constant is None else columns[penalised],
        seen.y if trials is None else seen.y / np.maximum(trials, 1),
        seen.frequencies,
        trials,
        np.zeros(len(seen.y)) if seen.offset is None else seen.offset,
        bool(intercept),
        standardize,
    )
    return problem, penalised, constant


def _grid(problem: Problem, lambdas: Any) -> np.ndarray:
    response = problem.y - problem.offset
    if problem.trials is None and np.abs(response - problem.level).max() <= 1e-14 * abs(
        problem.level
    ):
        raise KlicError("constant", "The response is constant, so there is nothing to select.")
    if lambdas is not None:
        grid = np.unique(finite_array(lambdas, "lambdas", 1))[::-1]
        if grid[-1] <= 0:
            raise KlicError("invalid_input", "lambdas must be positive. For λ = 0, use fit.")
        return grid
    if problem.largest == 0:
        raise KlicError("constant", "No column varies with the response, so none ever enters.")
    return problem.largest * np.geomspace(1, 1e-2 if _wide(problem) else 1e-4, _GRID)


def _wide(problem: Problem) -> bool:
    """Whether the columns are enough to fit every row exactly, or nearly."""
    return len(problem.X) + 3 >= len(problem.y)


def _logliks(problem: Problem, path: np.ndarray) -> np.ndarray:
    n, totals = problem.weights.sum(), problem.total_losses(path)
    if problem.trials is None:
        return -n / 2 * (np.log(2 * np.pi * totals / n) + 1)
    return _log_ways(problem) - totals


def _criterion(rule: Criterion, loglik: np.ndarray, k: np.ndarray, problem: Problem) -> np.ndarray:
    values = rule.of_many(loglik, k, int(problem.weights.sum()))
    if _wide(problem):  # ℓ is unbounded as the path nears an exact fit, and no penalty keeps up
        values[k > max(len(problem.y) / 2, k.min())] = np.nan
    if np.isnan(values).all():
        raise KlicError("too_few_rows", f"There are too few rows for {rule.name} at any λ.")
    return values


def _cross_validated(
    problem: Problem, seen: Observations, folds: Folds, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The criterion for each λ, and its standard error from the spread between folds."""
    totals, sizes = np.empty((folds.count, len(grid))), np.bincount(folds.fold, folds.copies)
    with Progress("Cross-validating the lasso", folds.count) as progress:
        for fold in progress.each(range(folds.count)):
            path = problem.among(folds.training(seen.frequencies, fold, fold + 1)[0]).path(grid)
            entries = folds.entries(fold, fold + 1)
            rows = folds.row[entries]
            losses = problem.losses(problem.predictor(path, rows), rows)
            totals[fold] = losses @ folds.copies[entries]
    mean = totals.sum(0) / seen.n
    variance = sizes @ (totals / sizes[:, None] - mean) ** 2 / seen.n / (folds.count - 1)
    if problem.trials is None:
        return mean, np.sqrt(variance)
    return 2 * seen.n * mean - 2 * _log_ways(problem), 2 * seen.n * np.sqrt(variance)


def _log_ways(problem: Problem) -> float:
    """The sum of the log binomial coefficients."""
    assert problem.trials is not None
    successes, trials = problem.y * problem.trials, problem.trials
    ways = -np.log1p(trials) - special.betaln(successes + 1, trials - successes + 1)
    return float(problem.weights @ ways)
