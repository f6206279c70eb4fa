"""The contract between a fit and the tests and criteria, and the capabilities beyond it.

Derivatives are in the fit's working coordinates, which `Information` relates to its parameters.
Ask for a capability with `provides`.
"""

from typing import Any, Literal, Protocol, TypeGuard, TypeVar

import numpy as np
import pandas as pd

from klic_lab.limits import Cost

from .dependence import Dependence
from .information import Information

Errors = Literal["sandwich", "model", "HC1", "jackknife"]
T = TypeVar("T")


class Observed(Protocol):
    """The data, as far as they decide whether the likelihood is their density."""

    @property
    def pseudo(self) -> str | None: ...

    def check_density(self, job: str) -> None: ...


class Fitted(Protocol):
    """Any maximised likelihood: enough for the criteria and for comparing rows' losses."""

    @property
    def name(self) -> str: ...
    @property
    def names(self) -> pd.Index: ...
    @property
    def params(self) -> pd.Series: ...
    @property
    def n(self) -> int: ...
    @property
    def k(self) -> int: ...
    @property
    def loglik(self) -> float: ...
    @property
    def logliks(self) -> np.ndarray: ...
    @property
    def penalty(self) -> float: ...
    @property
    def unseen(self) -> float: ...
    @property
    def aic(self) -> float: ...
    @property
    def aicc(self) -> float: ...
    @property
    def bic(self) -> float: ...
    @property
    def tic(self) -> float: ...
    @property
    def dependence(self) -> Dependence: ...
    @property
    def observations(self) -> Observed: ...


class Scored(Fitted, Protocol):
    """An unconstrained maximum, with its scores and its Hessian: enough for the tests."""

    @property
    def has_hessian(self) -> bool:
        """False for a kink or an irregular support, where `information` refuses."""

    @property
    def why_no_hessian(self) -> str: ...

    @property
    def working_scores(self) -> np.ndarray:
        """Coordinates by rows, unweighted."""

    def information(self, errors: Errors = "sandwich") -> Information:
        """I, and the version of J that gives these errors."""


class Refits(Protocol):
    """One model fitted to many samples. Each array has the samples on its first axis."""

    @property
    def status(self) -> np.ndarray: ...
    @property
    def found(self) -> np.ndarray: ...
    @property
    def params(self) -> np.ndarray: ...
    @property
    def loglik(self) -> np.ndarray: ...
    @property
    def logliks(self) -> np.ndarray: ...


class Forecaster(Protocol):
    """Finds nearly what refits would, where each of very many folds leaves out very little."""

    def cost(self) -> Cost:
        """That of all the folds."""

    def __call__(
        self, fold: np.ndarray, row: np.ndarray, removed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For rows in order of fold: each one's log-likelihood, and the size of a fold's error."""


class Refitter(Protocol):
    """Fits one model to many reweightings of its rows, a batch at a time."""

    @property
    def forecaster(self) -> Forecaster | None:
        """One for its refits, if they are many and the likelihood is smooth with one peak."""

    @property
    def size(self) -> float:
        """How many numbers each sample of a batch takes."""

    @property
    def columns(self) -> list[np.ndarray]:
        """All that the model reads of a row. Rows that agree in these are interchangeable."""

    def cost(self) -> Cost:
        """That of one refit."""

    def __call__(self, weights: np.ndarray) -> Refits:
        """The fits, for weights as samples by rows."""

    def logliks(self, refits: Refits) -> np.ndarray:
        """Samples by rows; ``-inf`` for a row that an estimate on a boundary rules out."""

    def logliks_at(self, refits: Refits, sample: np.ndarray, row: np.ndarray) -> np.ndarray:
        """``logliks(refits)[sample, row]``, without the work of finding the other pairs."""


class Refittable(Fitted, Protocol):
    """The capability of fitting the same model again."""

    def refit(self, y: Any = None, weights: Any = None) -> Refits:
        """The fits to other responses or other weights, each as samples by rows."""

    def refitter(self, count: int) -> Refitter:
        """What makes about ``count`` refits with other weights, in batches."""


def provides(thing: object, capability: type[T] | Any) -> TypeGuard[T]:
    """Whether a thing has every member of a protocol. Unlike ``isinstance``, it computes none."""
    members = {name for kind in capability.__mro__ for name in vars(kind) if name[0] != "_"}
    return all(
        hasattr(type(thing), name) or name in getattr(thing, "__dict__", ()) for name in members
    )
