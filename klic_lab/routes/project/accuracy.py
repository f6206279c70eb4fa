"""How far a projection can be trusted: the gap between two that share no nodes.

Conditioning can magnify a sum's last digits into a result's first, so what is compared is the
results themselves.
"""

import numpy as np

from .projection import Projection

_LEAST_KL = 0.1  # a smaller divergence is a difference of larger terms, and has only their decimals


def discrepancy(one: Projection, other: Projection) -> float:
    """The greatest relative difference in anything that they report."""
    if one.status != other.status or (one._moments is None) != (other._moments is None):
        return np.inf
    gaps = [
        _gap(one.kl, other.kl, max(one.kl, _LEAST_KL)),
        _gap(one.params.to_numpy(), other.params.to_numpy(), _parameter_sizes(one)),
    ]
    if one._moments is not None and len(one.params):
        gaps.append(_gap(one.eigenvalues, other.eigenvalues, max(one.penalty, 1e-8)))
        I, inverse = one.I, one._moments.inverse
        for name, model in (("I", I), ("J", I), ("sandwich", inverse)):
            # A variance of 0 is judged against what the model claims.
            matrix = getattr(one, name)
            sizes = np.sqrt(np.fmax(abs(matrix.diagonal()), 1e-8 * abs(model.diagonal())))
            gaps.append(_gap(matrix, getattr(other, name), np.outer(sizes, sizes)))
    return max(gaps)


def _gap(one: np.ndarray | float, other: np.ndarray | float, size: np.ndarray | float) -> float:
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    gaps = np.where(same, 0, np.abs(np.subtract(one, other)) / size)
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def _parameter_sizes(found: Projection) -> np.ndarray:
    """A parameter that may be 0, as a location may, is judged against the change that matters."""
    family, sizes = found.family, abs(found.params.to_numpy())
    ranges = (family.parameters[symbol] for symbol in family.symbols)
    signed = np.array([bool(domain.start < 0 < domain.end) for domain in ranges], bool)
    spreads = sizes.max(initial=0) if found._moments is None else found.I.diagonal() ** -0.5
    return np.where(signed, np.fmax(sizes, spreads), sizes)
