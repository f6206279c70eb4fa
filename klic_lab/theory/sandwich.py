"""The sandwich, and what else I and J determine (chapters 4, 6 and 7).

I is minus the mean Hessian of the log-density and J the variance of its score. Either may be a
stack of matrices. Hand them over in coordinates where I is well conditioned.
"""

import numpy as np


def sandwich(I: np.ndarray, J: np.ndarray) -> np.ndarray:
    """V = I⁻¹JI⁻¹, the limiting covariance of √n(θ̂ − θ_g).

    Section 4.3, "From the score to the estimate"; Huber (1967).
    """
    bread = np.linalg.inv(I)
    return bread @ J @ bread


def score_variance(scores: np.ndarray, counts: np.ndarray, n: float) -> np.ndarray:
    """Ĵ = Σ ssᵀ/n, from the scores of independent units as columns, each seen ``counts`` times.

    Section 4.4, "The sandwich from one sample"; White (1982).
    """
    weighted = scores * np.sqrt(counts)
    return weighted @ weighted.mT / n


def eigenvalues(I: np.ndarray, J: np.ndarray) -> np.ndarray:
    """The eigenvalues λ of I⁻¹J, largest first: 2{ℓ(θ̂) − ℓ(θ_g)} tends to Σ λⱼZⱼ².

    Section 6.2, "The law of the likelihood ratio"; Kent (1982).
    """
    # With I = LLᵀ they are those of L⁻¹JL⁻ᵀ, which is symmetric.
    L = np.linalg.cholesky(I)
    symmetric = np.linalg.solve(L, np.linalg.solve(L, J).mT)
    return np.maximum(np.linalg.eigvalsh(symmetric)[..., ::-1], 0)


def penalty(I: np.ndarray, J: np.ndarray) -> np.ndarray:
    """tr(I⁻¹J), by which the maximised log-likelihood flatters a model. It is k if I = J.

    Section 7.3, "Two halves of optimism"; Takeuchi (1976).
    """
    return np.linalg.solve(I, J).trace(0, -2, -1)
