"""Search among the terms of a regression: along a nested chain, or over all subsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from klic_lab.arguments import whole_number
from klic_lab.contract.leverage import sees_alike
from klic_lab.errors import KlicError
from klic_lab.limits import Cost
from klic_lab.progress import Progress, shows_progress
from klic_lab.report import Report, Reported
from klic_lab.routes.fit.result import Fit
from klic_lab.routes.fit.submodels import by_least_squares, by_solver, is_least_squares, unseen_of
from klic_lab.theory.criteria import akaike_weights, tic

from .criteria import Criterion, Penalty, above_least, criterion_of
from .subsets import Terms, terms_of

_ONE_FIT = Cost(calls=1000)  # to set up a fit of its own


@dataclass(frozen=True, eq=False, repr=False)
class Search(Reported):
    """The candidates of `best_subset` or `best_order`, and the best of them.

    Attributes:
        n: The number of observations.
    """

    n: int
    _rule: Criterion
    _terms: Terms
    _masks: np.ndarray
    _k: np.ndarray
    _loglik: np.ndarray
    _values: np.ndarray

    @property
    def criterion(self) -> str:
        """The criterion's name."""
        return self._rule.name

    @cached_property
    def _winner(self) -> int:
        return int(np.nanargmin(self._values))

    @cached_property
    def best(self) -> Fit:
        """The fit of the best candidate. Its errors take no account of the search."""
        return self._terms.fitted(self._masks[self._winner])

    @property
    def terms(self) -> list[str]:
        """The best candidate's terms, without a formula's intercept."""
        chosen = zip(self._terms.names, self._masks[self._winner], strict=True)
        return [name for name, enters in chosen if enters and name != "1"]

    @property
    def value(self) -> float:
        """The least value of the criterion."""
        return float(self._values[self._winner])

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every candidate, best first; ``size`` counts the terms that could have been left out."""
        return self._rows(np.argsort(self._values, kind="stable"))

    @cached_property
    def by_size(self) -> pd.DataFrame:
        """The best candidate of each size, smallest first."""
        order = np.argsort(self._values, kind="stable")
        return self._rows(order[np.unique(self._sizes[order], return_index=True)[1]])

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self._masks.sum(1) - self._terms.kept.sum()

    def _rows(self, which: np.ndarray) -> pd.DataFrame:
        differences = above_least(self._values)
        columns = {"size": self._sizes, "k": self._k, "loglik": self._loglik}
        columns |= {self.criterion: self._values, "delta": differences}
        columns["weight"] = akaike_weights(differences)
        labels = [self._terms.label(mask) for mask in self._masks[which].tolist()]
        return pd.DataFrame({name: column[which] for name, column in columns.items()}, labels)

    def _why(self, candidate: int) -> str:
        try:
            self._rule.of(self._terms.fitted(self._masks[candidate]))
        except KlicError as error:
            return str(error)
        return ""

    def _report(self) -> Report:
        notes = [
            f"The best is {self._terms.label(self._masks[self._winner])}. Standard errors and "
            "tests of a model chosen from the same data are too optimistic."
        ]
        if (missing := np.flatnonzero(np.isnan(self._values))).size:
            notes.append(
                f"{len(missing):,} candidates have no {self.criterion}, and are last in the table. "
                f"One is {self._terms.label(self._masks[missing[0]])}. {self._why(missing[0])}"
            )
        dependence = self._terms.fit.dependence
        if self.criterion in ("AIC", "AICc", "BIC") and not dependence.independent:
            notes.append(
                f"{self.criterion} treats the rows as independent. TIC allows for the {dependence}."
            )
        best = self._rows(np.argsort(self._values, kind="stable")[:5])
        return Report(f"The best of {len(self._masks):,} models by {self.criterion}", best, notes)


def best_subset(
    fit: Fit,
    criterion: str | Penalty = "AIC",
    *,
    keep: str | Sequence[str] = (),
    max_size: int | None = None,
) -> Search:
    """Fit every subset of a regression's terms, and choose by a criterion.

    A formula's terms move whole, and an interaction enters only with its parts. The columns of a
    matrix move singly. An intercept always stays; without one, a candidate has at least one term.

    Args:
        fit: The regression with every term. Its link, offset, weights, censoring and clusters
            hold for each candidate.
        criterion: AIC, AICc, BIC, TIC, CV (leave-one-out), or a penalty h(k, n).
        keep: Terms that every candidate has.
        max_size: The most terms that a candidate may have besides those.

    Returns:
        A `Search`, with the ``best`` fit, its ``terms``, and a ``table`` of every candidate.

    Raises:
        KlicError: With cause ``too_large`` if there are too many candidates.
    """
    terms, rule = terms_of(fit, keep), criterion_of(criterion)
    masks = terms.subsets(_most(terms, max_size), partial(_check_cost, terms, rule))
    return _search(terms, masks, rule)


def best_order(
    fit: Fit,
    criterion: str | Penalty = "AIC",
    *,
    keep: str | Sequence[str] = (),
    max_size: int | None = None,
) -> Search:
    """Add a regression's terms one at a time, and choose where to stop by a criterion.

    The order is that of the coefficients: as written, with interactions after their parts. The
    arguments are those of `best_subset`.

    Returns:
        A `Search`, whose ``by_size`` has a row for each order.
    """
    terms, rule = terms_of(fit, keep), criterion_of(criterion)
    return _search(terms, terms.chain(_most(terms, max_size)), rule)


def _most(terms: Terms, max_size: int | None) -> int:
    if max_size is None:
        return len(terms.names)
    return whole_number(max_size, "max_size", 0 if terms.kept.any() else 1)


def _route(fit: Fit, rule: Criterion) -> str:
    if rule.counts_parameters:
        return "least squares" if is_least_squares(fit) else "together"
    return "together" if rule.name == "TIC" and fit.dependence.independent else "singly"


def _check_cost(terms: Terms, rule: Criterion, count: int, width: float) -> None:
    """Refuse so many candidates, if they have on average so many optional terms."""
    fit, route, optional = terms.fit, _route(terms.fit, rule), ~terms.kept
    left_out = optional[terms.owner].sum() * (1 - width / max(optional.sum(), 1))
    each = fit.refitter(1).cost(len(terms.owner) - left_out)
    if route == "least squares":
        each = Cost(numbers=2 * fit.k**2)
    elif route == "singly":
        each = _ONE_FIT + (len(fit.dependence.counts) if rule.name == "CV" else 2) * each
    count = min(count, 10**15)
    (count * each + Cost(held=count * (fit.k + 60.0))).check(
        f"Comparing at least {count:,} models by {rule.name}",
        "Set max_size=, fix some terms with keep=, or use the lasso.",
    )


@shows_progress("Searching")
def _search(terms: Terms, masks: np.ndarray, rule: Criterion) -> Search:
    fit = terms.fit
    _check_cost(terms, rule, len(masks), masks.sum() / len(masks) - terms.kept.sum())
    if rule.counts_parameters and not rule.own:
        fit.observations.check_density(rule.name)
    if rule.name == "TIC":
        fit.information()  # a family that has no TIC says why
    columns, route = masks[:, terms.owner], _route(fit, rule)
    k = columns.sum(1) + fit.k - len(terms.owner)
    if route == "singly":
        with Progress("Searching", len(masks)) as progress:
            found = [_singly(terms, mask, rule) for mask in progress.each(masks)]
        loglik, values = np.transpose(found)
    else:
        if route == "least squares":
            loglik = by_least_squares(fit, columns)
        else:
            loglik, penalty = by_solver(fit, columns, rule.name == "TIC")
        values = rule.of_many(loglik, k, fit.n) if rule.counts_parameters else tic(loglik, penalty)
    if rule.name == "TIC":
        values[~sees_alike(unseen_of(fit, columns))] = np.nan
    if not (values < np.inf).any():
        rule.of(terms.fitted(masks[0]))
        raise KlicError("non_finite", f"No candidate has a finite {rule.name}.")
    return Search(fit.n, rule, terms, masks, k, loglik, values)


def _singly(terms: Terms, mask: np.ndarray, rule: Criterion) -> tuple[float, float]:
    loglik = np.nan
    try:
        candidate = terms.fitted(mask)
        loglik = candidate.loglik
        return loglik, tic(loglik, candidate.penalty) if rule.name == "TIC" else rule.of(candidate)
    except KlicError as error:
        if error.cause == "too_large":
            raise
        return loglik, np.nan
