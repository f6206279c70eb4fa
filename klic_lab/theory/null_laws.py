"""The limiting laws of a likelihood ratio, and of the order that AIC chooses."""

import numpy as np
from scipy.special import chdtr, chdtrc


def quadratic_form_weights(A: np.ndarray, Sigma: np.ndarray) -> np.ndarray:
    """The λⱼ, largest first, for which UᵀAU has the law of Σ λⱼZⱼ² when U ~ N(0, Σ).

    They are the eigenvalues of AΣ, and so of the symmetric RᵀAR for any root with RRᵀ = Σ.
    Section 6.2; Kent (1982).
    """
    try:
        root = np.linalg.cholesky(Sigma)
    except np.linalg.LinAlgError:  # Σ is singular
        variances, axes = np.linalg.eigh(Sigma)
        root = axes * np.sqrt(np.maximum(variances, 0))
    return np.linalg.eigvalsh(root.T @ A @ root)[::-1]


def weighted_chi2_cgf(s: np.ndarray, lam: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """K(s) = log E exp(s Σ λⱼZⱼ²), with the distinct λⱼ on the last axis. Section 6.2.

    The law has no closed form: `weighted_chi2` finds its tails from K at complex s.
    """
    factors = 1 - 2 * lam * s[..., None]
    # −½ Σ log(1 − 2λⱼs), in real and imaginary parts, which is four times quicker than np.log.
    return -np.log(np.abs(factors)) @ repeats / 2 - 0.5j * (np.angle(factors) @ repeats)


def chi_bar_squared_sf(c: np.ndarray, w: np.ndarray) -> np.ndarray:
    """P(T ≥ c) = Σ wⱼ P(χ²ⱼ ≥ c), where χ²₀ is the constant 0. Section 12.2; Shapiro (1988)."""
    j = np.arange(1, len(w))
    return np.where(c <= 0, 1, chdtrc(j, c[..., None]) @ w[1:])


def chi_bar_squared_cdf(c: np.ndarray, w: np.ndarray) -> np.ndarray:
    """P(T ≤ c), with the digits that 1 − P(T ≥ c) would lose. Section 12.2; Shapiro (1988)."""
    j = np.arange(1, len(w))
    return np.where(c < 0, 0, w[0] + chdtr(j, c[..., None]) @ w[1:])


def stays_on_one_side(p: np.ndarray) -> np.ndarray:
    """u₀, u₁, …: the chance that a random walk's first q sums all lie on one side of 0.

    pⱼ is the chance that the jth sum lies on that side. Section 8.4; Spitzer (1956).
    """
    u = np.ones(len(p) + 1)
    for q in range(1, len(u)):
        u[q] = p[:q] @ u[q - 1 :: -1] / q
    return u


def overselection_pmf(q: int, C: float) -> np.ndarray:
    """The chance that −2ℓ + 2Ck keeps 0, 1, …, q needless parameters, as n → ∞.

    That is where a walk with steps Z² − 2C peaks: it is highest at step m, and never rises in the
    q − m steps after. Section 8.4; Shibata (1976) and Woodroofe (1982).
    """
    j = np.arange(1, q + 1)
    rises, falls = chdtrc(j, 2 * C * j), chdtr(j, 2 * C * j)
    return stays_on_one_side(rises) * stays_on_one_side(falls)[::-1]
