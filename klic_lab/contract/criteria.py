"""The information criteria as attributes of a fit, and when each is withheld."""

from typing import Any

import numpy as np

from klic_lab.errors import KlicError
from klic_lab.theory.criteria import aic, aicc, bic, tic

from .leverage import WHOLE_PARAMETER, check_seen


class Criteria:
    """The criteria of one fit or many, from the attributes below."""

    loglik: Any
    penalty: Any
    unseen: Any
    n: Any
    k: Any

    def _check_density(self, criterion: str) -> None:
        """Refuse a pseudo-likelihood, on whose scale a parameter is not worth 1."""

    @property
    def aic(self) -> Any:
        """−2ℓ + 2k."""
        self._check_density("AIC")
        return aic(self.loglik, self.k)

    @property
    def aicc(self) -> Any:
        """−2ℓ + 2kn/(n − k − 1)."""
        self._check_density("AICc")
        if self.n <= self.k + 1:
            raise KlicError(
                "too_few_rows", f"AICc needs n > k + 1, but n = {self.n} and k = {self.k:g}."
            )
        return aicc(self.loglik, self.k, self.n)

    @property
    def bic(self) -> Any:
        """−2ℓ + k log n."""
        self._check_density("BIC")
        return bic(self.loglik, self.k, self.n)

    @property
    def tic(self) -> Any:
        """−2ℓ + 2 tr(I⁻¹J), unless the penalty misses a whole parameter.

        One fit then refuses, and among many that fit's is nan.
        """
        value = tic(self.loglik, self.penalty)
        if np.ndim(value):
            return value + np.where(self.unseen > WHOLE_PARAMETER, np.nan, 0)
        check_seen(self, WHOLE_PARAMETER)
        return value
