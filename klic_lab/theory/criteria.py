"""The information criteria, on the scale of −2ℓ. Each takes numbers or arrays."""

from math import log
from typing import Any

import numpy as np


def tic(loglik: Any, tau: Any) -> Any:
    """Takeuchi's criterion, where τ = tr(I⁻¹J). Section 7.4; Takeuchi (1976)."""
    return -2 * loglik + 2 * tau


def aic(loglik: Any, k: Any) -> Any:
    """Akaike's criterion, which is TIC if I = J. Section 7.4; Akaike (1973)."""
    return -2 * loglik + 2 * k


def aicc(loglik: Any, k: Any, n: int) -> Any:
    """AIC for a small sample, with n > k + 1. Section 8.5; Hurvich and Tsai (1989)."""
    return -2 * loglik + 2 * k * n / (n - k - 1)


def bic(loglik: Any, k: Any, n: int) -> Any:
    """The Bayesian information criterion. Section 8.6; Schwarz (1978)."""
    return -2 * loglik + k * log(n)


def akaike_weights(delta: np.ndarray) -> np.ndarray:
    """exp(−Δ/2), scaled to sum to 1 over the Δ that exist.

    Δ is a criterion less the least one. Section 7.5; Burnham and Anderson (2002).
    """
    support = np.exp(-delta / 2)
    return support / (np.nansum(support) or np.nan)
