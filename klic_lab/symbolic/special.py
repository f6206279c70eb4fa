"""Special functions in NumPy, for compiled formulas to call."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np

_FEW = 256  # numbers, below which one call of a slow function beats many calls of quick ones
_BERNOULLI = (7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def one(*values: float) -> float:
        try:
            return float(function(*map(float, values)))
        except (ArithmeticError, TypeError, ValueError):
            return np.nan

    return np.vectorize(one, otypes=[float])


def _from_mpmath() -> dict[str, Callable[..., Any]]:
    """Slow stand-ins for ``scipy.special``: enough to check a density or to value an integral."""
    same = ("beta", "factorial", "gamma", "polygamma", "zeta")
    functions: dict[str, Any] = {name: getattr(mpmath, name) for name in same} | {
        "betainc": lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True),
        "gammainc": lambda a, x: mpmath.gammainc(a, 0, x, regularized=True),
        "gammaincc": lambda a, x: mpmath.gammainc(a, x, regularized=True),
        "gammaln": lambda a: mpmath.loggamma(a).real if a else np.inf,
        "iv": mpmath.besseli,
        "kv": mpmath.besselk,
        "log_ndtr": lambda z: -z * z / 2 if z < -1e10 else mpmath.log(mpmath.ncdf(min(z, 40))),
        "psi": mpmath.digamma,
        # mpmath overflows far out, where these have long been constant in floats.
        "erf": lambda z: mpmath.erf(np.clip(z, -40, 40)),
        "erfc": lambda z: mpmath.erfc(np.clip(z, -40, 40)),
    }
    return {name: _elementwise(function) for name, function in functions.items()} | {
        "xlog1py": lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
        "xlogy": lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    }


try:
    from scipy import special

    LIBRARIES: list[Any] = ["scipy", "numpy"]  # where compiled formulas find their functions
except ImportError:  # as in a browser
    special = SimpleNamespace(**_from_mpmath())
    LIBRARIES = [vars(special), "numpy"]


def in_doubles(function: Callable[..., Any]) -> Callable[..., Any]:
    """One of SciPy's functions, made to accept the long doubles that extreme units need."""

    def call(*values: Any) -> Any:
        try:
            return function(*values)
        except TypeError:
            return function(*(np.asarray(value, float) for value in values))

    return call


def log_add_exp(u: Any, v: Any) -> Any:
    """log(eᵘ + eᵛ), several times quicker than NumPy's own on long arrays."""
    if getattr(u, "size", 1) < 4 * _FEW > getattr(v, "size", 1):
        return np.logaddexp(u, v)
    # Equal infinities leave a gap of nan, which fmin turns into 0.
    return np.maximum(u, v) + np.log1p(np.exp(np.fmin(-np.abs(u - v), 0)))


def _log_extreme_cdf(u: Any) -> Any:
    rate = np.exp(np.clip(u, -40, 40))
    small = np.where(u < -40, u, np.log(-np.expm1(-rate)))
    return np.where(u < 0, small, np.log1p(-np.exp(-rate)))


def _small_power(base: Any, power: int) -> Any:
    square = base * base
    result = square if power == -2 else square * (base if power % 2 else square)
    return result if power > 0 else 1 / result


def _polygamma(order: int, a: Any) -> Any:
    """The derivative of log Γ of one more than this order."""
    if order < 0:
        return special.gammaln(a)
    if order == 0:
        return special.psi(a)
    if order > 1:
        return special.polygamma(order, a)
    if getattr(a, "size", 1) < _FEW or not a.min() > 0:
        return special.zeta(2.0, a)
    # Eight steps of the recurrence, then the asymptotic series.
    inverse = 1 / (a + 8)
    square, series = inverse * inverse, 0.0
    for number in _BERNOULLI:
        series = (series + number) * square
    return sum(1 / (a + j) ** 2 for j in range(8)) + inverse * (1 + series) + square / 2


@in_doubles
def _gamma_gap(order: int, base: Any, gap: Any) -> Any:
    derivative = partial(_polygamma, order - 1)
    large = base > 100
    if not (np.count_nonzero(large) if isinstance(large, np.ndarray) else large):
        return derivative(base + gap) - derivative(base)
    large = np.logical_and(large, base + gap > 100)
    # Stirling's series, each of its terms differenced without cancellation.
    growth = np.log1p(gap / base)
    series = {1: 1 / 12, 3: -1 / 360, 5: 1 / 1260}
    if order == 0:
        total = (base - 0.5) * growth + gap * (np.log(base + gap) - 1)
    else:
        total = growth if order == 1 else 0
        series = {1: -1 / 2} | {power + 1: -power * size for power, size in series.items()}
        for step in range(int(order) - 1):
            series = {power + 1: -power * size for power, size in series.items()}
            series |= {1: 1} if step == 0 else {}
    for power, size in series.items():
        total = total + size * (1 / base) ** power * np.expm1(-power * growth)
    if large.all():
        return total
    return np.where(large, total, derivative(base + gap) - derivative(base))


NAMESPACE = {
    "Capped": lambda u: np.minimum(u, 300),
    "DiracDelta": lambda u, *order: np.zeros_like(u),
    "GammaGap": _gamma_gap,
    "LogAddExp": log_add_exp,
    "LogExtremeCdf": _log_extreme_cdf,
    "LogNormalCdf": special.log_ndtr,
    "beta_share": lambda a, b, low, high: special.betainc(a, b, high) - special.betainc(a, b, low),
    "exp_": np.exp,  # these two, under other names, so that SymPy leaves them as they are
    "log_gamma": special.gammaln,
    "expm1": np.expm1,
    "log1p": np.log1p,
    "polygamma": in_doubles(_polygamma),
    "small_power": _small_power,
    "where": np.where,
    "xlog1py": special.xlog1py,
    "xlogy": special.xlogy,
}
