"""The capabilities that tests need beyond scores: each row's Hessian, a density, and samples."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from klic_lab.limits import Cost

from .fitted import Refits, Scored
from .information import Information
from .jackknife import Jackknife, RowDerivatives
from .slopes import Slopes


class Leveraged(Scored, Protocol):
    """A fit that knows each row's Hessian, which the small-sample tests need."""

    @property
    def jackknife(self) -> Jackknife: ...

    @property
    def jackknife_notes(self) -> tuple[str, ...]:
        """What a test should say if the rows' Hessians are only guessed."""

    def degrees_of_freedom(self, gradients: np.ndarray, jointly: bool = True) -> np.ndarray: ...


class SmoothRefits(Refits, Protocol):
    """Refits with their derivatives."""

    @property
    def information(self) -> Information: ...

    def row_derivatives(self) -> RowDerivatives: ...


class RowDensity(Protocol):
    """A fit's log-density on some rows, as a function of a point θ in its working coordinates."""

    @property
    def theta(self) -> np.ndarray:
        """The estimate; far out but finite if it is on a boundary."""

    @property
    def logarithmic(self) -> np.ndarray:
        """Which coordinates are the logarithm or logit of a bounded parameter."""

    @property
    def ranges(self) -> np.ndarray:
        """The lower and the upper end of each parameter's range, 2 by k."""

    def logliks(self, theta: np.ndarray) -> np.ndarray: ...

    def scores(self, theta: np.ndarray) -> Slopes: ...

    def unfolded(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """θ with each logarithmic coordinate replaced by its parameter; and the slopes of that."""

    def folded(self, place: int, value: float) -> float:
        """The logarithmic coordinate at which its parameter has this value."""

    def inside(self, distance: float) -> np.ndarray:
        """The estimate; if it is on a boundary, a point whose log-density is about so far off."""


class Density(RowDensity, Protocol):
    """One that is known at responses other than those observed, and can draw and fit them."""

    @property
    def limits(self) -> np.ndarray:
        """The same, narrowed so that a support that moves still holds the data."""

    @property
    def y(self) -> np.ndarray:
        """The rows' responses."""

    @property
    def censored(self) -> np.ndarray:
        """Which of them are only known to be exceeded."""

    @property
    def possible(self) -> np.ndarray:
        """Which of them are in the support at some θ."""

    @property
    def discrete(self) -> bool: ...

    @property
    def rounding(self) -> float:
        """The error in the scores of large counts, in which terms as large as log y! cancel."""

    @property
    def has_regressors(self) -> bool:
        """Whether the rows differ in their laws."""

    def on(self, index: np.ndarray, y: np.ndarray) -> "Density":
        """The density on the fitted rows at ``index``, with other responses, none censored."""

    def moments(self, theta: np.ndarray) -> np.ndarray:
        """The fitted rows' I and J there, 2 by k by k, as if those rows were independent."""

    def narrowed(self, index: np.ndarray) -> "Density":
        """The model with no more coefficients than the fitted rows at ``index`` can determine.

        It has the same laws to offer those rows, and the same other coordinates.
        """

    def guesses(
        self, small: "Density", theta: np.ndarray, index: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Points that may be near another model's member on some fitted rows, cheapest first."""

    def sample(self, index: np.ndarray, reps: int, rng: np.random.Generator) -> np.ndarray:
        """Responses from the fitted model for the fitted rows at ``index``, samples by rows."""

    def refit(
        self, index: np.ndarray, y: np.ndarray, event: np.ndarray | None = None
    ) -> SmoothRefits:
        """The fits to such samples, which are censored where ``event`` is 0."""

    def refit_cost(self, rows: int) -> Cost:
        """That of drawing and fitting one sample of so many rows."""


class Modelled(Leveraged, Protocol):
    """A fit whose model can be evaluated elsewhere, which is how a nesting is verified.

    That of another package's fit is only a `RowDensity`.
    """

    @property
    def density(self) -> Density: ...
