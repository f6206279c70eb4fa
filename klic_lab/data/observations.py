"""The data of a fit, once they have been read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.contract.dependence import Dependence, dependence_of
from klic_lab.errors import KlicError
from klic_lab.lazy import lazy
from klic_lab.solver.design import Design
from klic_lab.solver.model import Model
from klic_lab.solver.rows import Rows

from .columns import rows_named

_ONE = np.float64(1).tobytes()


@dataclass(eq=False)
class Observations:
    """Checked copies of the data, one entry for each row.

    Attributes:
        y: The response.
        response: Its name, or the expression that made it.
        levels: The names of its 0 and its 1, if it came as text.
        X: The design matrix, rows by columns, if there is a linear predictor.
        names: The names of its columns.
        formula: The formula as written, if there was one.
        recipe: formulaic's ``ModelSpec`` for its right side, which remembers the columns' types,
            levels and statistics.
        offset: The known part of the linear predictor.
        weights: How many observations each row stands for.
        importance: The sampling weights, scaled to have a mean of 1 over the observations.
        quasi: Whether the response of a family for counts may lie between the whole numbers.
        event: 1 where the response was observed, and 0 where it was censored.
        cluster: A number for each row's cluster, or two. It is read only through `dependence`.
        lags: For rows in time order, a number or ``"auto"``. Likewise.
        columns: The family's own regressors by name, such as ``trials``.
        labels: The rows' index, if the data had one.
        sources: The column, expression or constant that gave y, offset, trials and event.
        variables: The columns of the data that the formula's right side used.
        undefined: The rows of weight 0 at which the formula has no value, such as those of a
            category that no other row has. ``X`` holds a copy of a fitted row in their place.
    """

    y: np.ndarray
    response: str = "y"
    levels: list[str] | None = None
    X: np.ndarray | None = None
    names: Sequence[str] = ()
    formula: str | None = None
    recipe: Any = None
    offset: np.ndarray | None = None
    weights: np.ndarray | None = None
    importance: np.ndarray | None = None
    quasi: bool = False
    event: np.ndarray | None = None
    cluster: np.ndarray | None = None
    lags: int | str | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    labels: pd.Index | None = None
    sources: Mapping[str, Any] = field(default_factory=dict)
    variables: pd.DataFrame | None = None
    undefined: np.ndarray | None = None

    @lazy
    def n(self) -> int:
        """The number of observations: rows, each counted as often as its weight says."""
        return len(self.y) if self.weights is None else int(self.weights.sum())

    @lazy
    def frequencies(self) -> np.ndarray:
        """The weights, or ones that take no memory."""
        if self.weights is None:
            return np.ndarray(len(self.y), float, _ONE, 0, (0,))
        return self.weights

    @property
    def shares(self) -> np.ndarray:
        """What each row counts for in a mean over the population. They add up to n."""
        return self.frequencies * (1 if self.importance is None else self.importance)

    @property
    def pseudo(self) -> str | None:
        """The argument, if any, because of which the likelihood is not the data's density."""
        return (
            "quasi=True" if self.quasi else None if self.importance is None else "sampling_weights="
        )

    def check_distribution(self, job: str) -> None:
        """Refuse a job that needs more of the fitted distribution than its mean."""
        if self.quasi:
            self.check_density(job)

    def check_density(self, job: str) -> None:
        if self.pseudo:
            raise KlicError(
                "no_density",
                f"{job} needs the density of the data, and with {self.pseudo} the likelihood is "
                "not one. The robust errors and tests, TIC and cross-validation still hold.",
            )

    @lazy
    def dependence(self) -> Dependence:
        """How the rows depend on one another."""
        return dependence_of(self.frequencies, self.cluster, self.lags)

    @lazy
    def columns_by_term(self) -> dict[str, list[str]]:
        """The names of the columns of ``X`` for each term of the formula, or for each column."""
        if self.recipe is None:
            return {name: [name] for name in self.names}
        return {
            str(part.term) if str(part.term) != "1" else "Intercept": list(part.columns)
            for part in self.recipe.structure
        }

    @property
    def notes(self) -> list[str]:
        """What a printout should say about how the data were read."""
        notes = []
        if self.levels is not None:
            notes.append(
                f"{self.response} is 1 for {self.levels[1]!r} and 0 for {self.levels[0]!r}."
            )
        if self.weights is not None:
            rows = np.count_nonzero(self.weights)
            notes.append(f"By their weights, {rows:,} rows stand for {self.n:,} observations.")
        if self.pseudo:
            notes.append(
                f"With {self.pseudo} this is a pseudo-likelihood, so it has no AIC or BIC."
            )
        return notes

    @property
    def censored_share(self) -> float:
        return 0.0 if self.event is None else 1 - float(self.event.mean())

    def where_defined(self, values: np.ndarray) -> np.ndarray:
        """A copy of values whose last axis is the rows, with nan in the `undefined` ones."""
        return values.copy() if self.undefined is None else np.where(self.undefined, np.nan, values)

    def as_rows(self, design: Design | None) -> Rows:
        """The solver's form, a batch of one."""
        y, weights, offset, event, importance = [
            None if part is None else part[None]
            for part in (self.y, self.weights, self.offset, self.event, self.importance)
        ]
        columns = {name: column[None] for name, column in self.columns.items()}
        return Rows(y, weights, design, offset, columns, event, importance)  # type: ignore[arg-type]

    def rows_named(self, wrong: np.ndarray) -> str:
        return rows_named(wrong, self.labels)

    def parameter_names(self, model: Model) -> pd.Index:
        """Of a model for these data: coefficients first."""
        return _parameter_names(model, *self.names).view()


@lru_cache(maxsize=256)
def _parameter_names(model: Model, *coefficients: str) -> pd.Index:
    prefix = f"{model.family.root.name}."
    shared = (prefix * (s.name in coefficients) + s.name for s in model.shared)
    return pd.Index([*coefficients, *shared])
