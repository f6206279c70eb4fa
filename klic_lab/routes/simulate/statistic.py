"""A user's statistic, applied to the fits of one chunk."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.errors import KlicError
from klic_lab.limits import Cost

from .batch import Batch

_ALONE = "statistic"


@dataclass(frozen=True)
class Outcomes:
    """A statistic's values for the replicates that have one, and why the others have none."""

    values: pd.DataFrame | None
    status: np.ndarray
    messages: dict[str, str]


@dataclass(frozen=True)
class Statistic:
    function: Callable[..., Any]
    vectorized: bool
    seeded: bool
    reps: int

    @staticmethod
    def of(function: Any, vectorized: bool, reps: int) -> "Statistic":
        if not callable(function):
            raise KlicError(
                "invalid_input",
                "statistic must be a function that takes one fit for each model, such as "
                "lambda small, large: large.loglik - small.loglik.",
            )
        seeded = "seed" in inspect.signature(function).parameters
        return Statistic(function, vectorized, seeded, reps)

    def __call__(
        self, batches: Sequence[Batch], replicates: np.ndarray, rng: np.random.Generator
    ) -> Outcomes:
        status, messages = np.full(len(replicates), "ok", object), dict[str, str]()
        results, keywords = [], {"seed": rng} if self.seeded else {}
        for i in [slice(None)] if self.vectorized else range(len(replicates)):
            fits = batches if isinstance(i, slice) else [batch.fit(i) for batch in batches]
            try:
                results.append(self.function(*fits, **keywords))
            except KlicError as error:
                status[i] = error.cause
                messages.setdefault(error.cause, str(error))
            if len(results) == 1 and not self.vectorized:
                self._check_width(len(_row(results[0])))
        if not results:
            return Outcomes(None, status, messages)
        if self.vectorized:
            values = _columns(results[0], len(replicates))
            self._check_width(values.shape[1])
        else:
            values = pd.DataFrame(list(map(_row, results)))
        return Outcomes(values.set_axis(replicates[status == "ok"]), status, messages)

    def _check_width(self, width: int) -> None:
        job = f"Keeping {width:,} values from each of {self.reps:,} replicates"
        Cost(held=2.0 * width * self.reps).check(job, "Return fewer.", simulated=True)


def _row(result: Any) -> Mapping[Any, Any]:
    if isinstance(result, Mapping | pd.Series):
        return dict(result)
    if hasattr(result, "statistic") and hasattr(result, "pvalue"):
        known = ("statistic", "pvalue", "classical_pvalue")
        return {k: v for k in known if (v := getattr(result, k, None)) is not None}
    if isinstance(result, tuple | list) or np.ndim(result):
        return dict(enumerate(result.ravel() if isinstance(result, np.ndarray) else result))
    return {_ALONE: result[()] if isinstance(result, np.ndarray) else result}


def _columns(result: Any, count: int) -> pd.DataFrame:
    if isinstance(result, tuple):
        result = dict(enumerate(result))
    elif not isinstance(result, Mapping | pd.DataFrame):
        result = np.asarray(result)
        wide = result.ndim > 1 and len(result) == count
        result = dict(enumerate(result.reshape(count, -1).T)) if wide else {_ALONE: result}
    columns = {name: np.array(values) for name, values in result.items()}
    for values in columns.values():
        if values.shape != (count,):
            raise KlicError(
                "invalid_input",
                f"A vectorized statistic must give one value for each of the {count} replicates "
                f"in its batch, not the shape {values.shape}. Reduce along axis=1.",
            )
    return pd.DataFrame(columns)


def join(outcomes: Sequence[Outcomes], reps: int) -> Outcomes:
    """The outcomes of all chunks, with a row of nan for each replicate that has no value."""
    frames = [part.values for part in outcomes if part.values is not None]
    values = pd.concat(frames) if frames else pd.DataFrame({_ALONE: []}, dtype=float)
    if len(values) < reps:  # as numbers, truth values keep a mean that skips the gaps
        values = values.astype(dict.fromkeys(values.select_dtypes(bool), float))
    messages = {k: v for part in reversed(outcomes) for k, v in part.messages.items()}
    status = np.concatenate([part.status for part in outcomes])
    return Outcomes(values.reindex(pd.RangeIndex(reps, name="replicate")), status, messages)


class HasStatistic:
    """The part of a result that holds the user's statistic."""

    _outcomes: Outcomes | None

    @property
    def statistic(self) -> pd.Series | pd.DataFrame:
        """The statistic in each replicate, with a column for each part if it has several.

        It is nan where a fit failed or the statistic raised a `KlicError`.
        """
        values = self._given.values
        assert values is not None
        return (values[_ALONE] if list(values) == [_ALONE] else values).copy()

    @property
    def statistic_status(self) -> pd.Series:
        """``"ok"``; ``"no_fit"`` where some model had no estimate; or its own error's cause."""
        return pd.Series(self._given.status, name="status").rename_axis("replicate")

    @property
    def _given(self) -> Outcomes:
        if self._outcomes is None:
            raise KlicError("invalid_input", "No statistic= was given to simulate.")
        return self._outcomes

    def _statistic_notes(self) -> list[str]:
        if self._outcomes is None:
            return []
        status = self.statistic_status
        reasons = {"no_fit": "A fit failed."} | self._outcomes.messages
        return [
            f"The statistic is missing in {count} replicates ({cause}). {reasons[cause]}"
            for cause, count in status[status != "ok"].value_counts().items()
        ]
