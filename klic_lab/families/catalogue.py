"""The built-in families. Each is a log-density, with facts that make its routes quicker."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import sympy as sp
from sympy import Abs, Eq, Piecewise, erfc, exp, log, loggamma, oo, pi, sqrt

from klic_lab.errors import needing
from klic_lab.expectation.exact.moment_rules import (
    BetaPrime,
    Count,
    N,
    StandardBeta,
    StandardGamma,
    StandardNormal,
    U,
    W,
    Wald,
    Z,
    form,
)
from klic_lab.symbolic.symbols import POSITIVE, REAL, UNIT, Own, assumed_domain

from .family import CATALOGUE, Family
from .summary import Summary
from .traits import Predictor, Traits

x, loc, centre, meanlog, lower, upper = sp.symbols(
    "x loc mean meanlog lower upper", cls=Own, real=True
)
a, b, df, mean, p, precision, rate, scale, sd, sdlog, shape, size, zero = sp.symbols(
    "a b df mean p precision rate scale sd sdlog shape size zero", cls=Own, positive=True
)
trials = Own("trials", integer=True, positive=True)
z = (x - loc) / scale
PROBABILITY = sp.Interval(0, 1)
_DOMAINS = {p: PROBABILITY, zero: sp.Interval.Ropen(0, 1), trials: sp.Interval(0, oo)}


def _family(
    name: str,
    log_density: sp.Expr,
    parameters: list[sp.Symbol] | dict[sp.Symbol, sp.Interval],
    support: tuple[Any, Any],
    sampler: Callable[..., Any],
    *,
    discrete: bool = False,
    survival: sp.Expr | None = None,
    **traits: Any,
) -> Family:
    if isinstance(parameters, list):
        parameters = {s: _DOMAINS.get(s, assumed_domain(s)) for s in parameters}
    traits.setdefault("one_peak", True)
    CATALOGUE[name] = Family(
        name,
        log_density,
        x,
        parameters,
        support,
        discrete,
        survival=survival,
        sampler=sampler,
        traits=Traits(**traits),
    )
    return CATALOGUE[name]


def _stats(module: str = "scipy.stats") -> Any:
    # scipy.stats takes longer to import than everything else that a fit needs.
    with needing("SciPy", "A built-in family's distribution function or quantile"):
        return import_module(module, __package__)


LINE, HALF_LINE = (-oo, oo), (0, oo)
_LOCATION_SCALE: dict[str, Any] = {
    "location": "loc",
    "scale": "scale",
    "predictor": Predictor("loc", "identity", x),
}
_SCALE: dict[str, Any] = {"scale": "scale", "predictor": Predictor("scale", "log", x)}
_HALF = sp.S.Half

# On the real line

Normal = _family(
    "Normal",
    -log(sd) - log(2 * pi) / 2 - (x - centre) ** 2 / (2 * sd**2),
    [centre, sd],
    LINE,
    lambda rng, n, mean, sd: rng.normal(mean, sd, n),
    survival=erfc((x - centre) / (sqrt(2) * sd)) / 2,
    start=lambda y: {"mean": y.mean, "sd": y.sd},
    predictor=Predictor("mean", "identity", x),
    location="mean",
    scale="sd",
    scipy=lambda mean, sd: _stats().norm(mean, sd),
    forms=(
        form(StandardNormal(), centre + sd * Z),
        form(StandardGamma(_HALF), centre, sd * sqrt(2 * U)),
    ),
)
Laplace = _family(
    "Laplace",
    -log(2 * scale) - Abs(x - loc) / scale,
    [loc, scale],
    LINE,
    lambda rng, n, loc, scale: rng.laplace(loc, scale, n),
    survival=Piecewise((exp(-z) / 2, x > loc), (1 - exp(z) / 2, True)),
    start=lambda y: {"loc": y.median, "scale": y.deviations.mean},
    scipy=lambda loc, scale: _stats().laplace(loc, scale),
    forms=(form(StandardGamma(), loc, scale * U),),
    **_LOCATION_SCALE,
)
Logistic = _family(
    "Logistic",
    -log(scale) - z - 2 * log(1 + exp(-z)),
    [loc, scale],
    LINE,
    lambda rng, n, loc, scale: rng.logistic(loc, scale, n),
    survival=1 / (1 + exp(z)),
    start=lambda y: {"loc": y.mean, "scale": 0.55 * y.sd},
    scipy=lambda loc, scale: _stats().logistic(loc, scale),
    forms=(form(BetaPrime(), loc + scale * log(U)),),
    **_LOCATION_SCALE,
)
Cauchy = _family(
    "Cauchy",
    -log(pi * scale) - log(1 + z**2),
    [loc, scale],
    LINE,
    lambda rng, n, loc, scale: loc + scale * rng.standard_cauchy(n),
    survival=sp.atan2(scale, x - loc) / pi,
    start=lambda y: {"loc": y.median, "scale": y.spread},
    one_peak=False,
    scipy=lambda loc, scale: _stats().cauchy(loc, scale),
    forms=(form(BetaPrime(_HALF, _HALF), loc, scale * sqrt(U)),),
    **_LOCATION_SCALE,
)
StudentT = _family(
    "StudentT",
    loggamma((df + 1) / 2)
    - loggamma(df / 2)
    - log(pi * df) / 2
    - log(scale)
    - (df + 1) * log(1 + z**2 / df) / 2,
    [df, loc, scale],
    LINE,
    lambda rng, n, df, loc, scale: loc + scale * rng.standard_t(df, n),
    start=lambda y: {"df": 5.0, "loc": y.median, "scale": 1.35 * y.spread},
    one_peak=False,
    limits={"df": Normal(mean=loc, sd=scale)},
    scipy=lambda df, loc, scale: _stats().t(df, loc, scale),
    forms=(form(BetaPrime(_HALF, df / 2), loc, scale * sqrt(df * U)),),
    **_LOCATION_SCALE,
)
Gumbel = _family(
    "Gumbel",
    -log(scale) - z - exp(-z),
    [loc, scale],
    LINE,
    lambda rng, n, loc, scale: rng.gumbel(loc, scale, n),
    survival=1 - exp(-exp(-z)),
    start=lambda y: {"loc": y.mean - 0.45 * y.sd, "scale": 0.78 * y.sd},
    scipy=lambda loc, scale: _stats().gumbel_r(loc, scale),
    forms=(form(StandardGamma(), loc - scale * log(U)),),
    **_LOCATION_SCALE,
)

# On the positive half-line


def _gamma_start(y: Summary) -> dict[str, np.ndarray]:
    gap = np.log(y.mean) - y.log.mean
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    return {"shape": shape, "scale": y.mean / shape, "mean": y.mean}


Exponential = _family(
    "Exponential",
    -log(scale) - x / scale,
    [scale],
    HALF_LINE,
    lambda rng, n, scale: rng.exponential(scale, n),
    survival=exp(-x / scale),
    start=lambda y: {"scale": y.mean},
    scipy=lambda scale: _stats().expon(scale=scale),
    forms=(form(StandardGamma(), scale * U),),
    **_SCALE,
)
Gamma = _family(
    "Gamma",
    (shape - 1) * log(x) - x / scale - shape * log(scale) - loggamma(shape),
    [shape, scale],
    HALF_LINE,
    lambda rng, n, shape, scale: rng.gamma(shape, scale, n),
    start=_gamma_start,
    predictor=Predictor(
        "mean", "log", x, ({mean: POSITIVE, shape: POSITIVE}, {"scale": mean / shape})
    ),
    scale="scale",
    scipy=lambda shape, scale: _stats().gamma(shape, scale=scale),
    forms=(form(StandardGamma(shape), scale * U),),
)
Weibull = _family(
    "Weibull",
    log(shape / scale) + (shape - 1) * log(x / scale) - (x / scale) ** shape,
    [shape, scale],
    HALF_LINE,
    lambda rng, n, shape, scale: scale * rng.standard_exponential(n) ** (1 / shape),
    survival=exp(-((x / scale) ** shape)),
    start=lambda y: {"shape": 1.28 / y.log.sd, "scale": np.exp(y.log.mean + 0.45 * y.log.sd)},
    scipy=lambda shape, scale: _stats().weibull_min(shape, scale=scale),
    forms=(form(StandardGamma(), scale * U ** (1 / shape)),),
    **_SCALE,
)
LogNormal = _family(
    "LogNormal",
    -log(x) - log(sdlog) - log(2 * pi) / 2 - (log(x) - meanlog) ** 2 / (2 * sdlog**2),
    [meanlog, sdlog],
    HALF_LINE,
    lambda rng, n, meanlog, sdlog: rng.lognormal(meanlog, sdlog, n),
    survival=erfc((log(x) - meanlog) / (sqrt(2) * sdlog)) / 2,
    start=lambda y: {"meanlog": y.log.mean, "sdlog": y.log.sd},
    predictor=Predictor("meanlog", "identity", log(x)),
    scipy=lambda meanlog, sdlog: _stats().lognorm(sdlog, scale=np.exp(meanlog)),
    forms=(form(StandardNormal(), exp(meanlog + sdlog * Z)),),
)
InverseGaussian = _family(
    "InverseGaussian",
    log(shape / (2 * pi)) / 2 - 3 * log(x) / 2 - shape * (x - mean) ** 2 / (2 * mean**2 * x),
    [mean, shape],
    HALF_LINE,
    lambda rng, n, mean, shape: rng.wald(mean, shape, n),
    start=lambda y: {
        "mean": y.mean,
        "shape": 1 / y.average((y.values / y.mean[..., None] - 1) ** 2 / y.values),
    },
    predictor=Predictor("mean", "log", x),
    scipy=lambda mean, shape: _stats().invgauss(mean / shape, scale=shape),
    forms=(form(Wald(shape / mean), mean * U),),
)
Lomax = _family(
    "Lomax",
    log(shape / scale) - (shape + 1) * log(1 + x / scale),
    [shape, scale],
    HALF_LINE,
    lambda rng, n, shape, scale: scale * rng.pareto(shape, n),
    survival=(1 + x / scale) ** -shape,
    start=lambda y: {"shape": 2.0, "scale": 2.4 * np.maximum(y.median, y.spread)},
    one_peak=False,
    # SciPy's lomax loses its mean to cancellation near the exponential limit.
    scipy=lambda shape, scale: _stats().genpareto(1 / shape, scale=scale / shape),
    forms=(form(BetaPrime(b=shape), scale * U),),
    **_SCALE,
)

# On an interval


def _beta_start(y: Summary) -> dict[str, np.ndarray]:
    total = np.maximum(y.mean * (1 - y.mean) / y.var - 1, 1e-3)
    return {"a": y.mean * total, "b": (1 - y.mean) * total, "precision": total}


Beta = _family(
    "Beta",
    (a - 1) * log(x) + (b - 1) * log(1 - x) + loggamma(a + b) - loggamma(a) - loggamma(b),
    [a, b],
    (0, 1),
    lambda rng, n, a, b: rng.beta(a, b, n),
    start=_beta_start,
    predictor=Predictor(
        "mean",
        "logit",
        x,
        ({mean: UNIT, precision: POSITIVE}, {"a": mean * precision, "b": (1 - mean) * precision}),
    ),
    scipy=lambda a, b: _stats().beta(a, b),
    forms=(form(StandardBeta(a, b), U),),
)
Uniform = _family(
    "Uniform",
    -log(upper - lower),
    {lower: REAL, upper: REAL},
    (lower, upper),
    lambda rng, n, lower, upper: rng.uniform(lower, upper, n),
    survival=(upper - x) / (upper - lower),
    scipy=lambda lower, upper: _stats().uniform(lower, upper - lower),
    forms=(
        form(StandardBeta(), lower + (upper - lower) * U),
        form(StandardBeta(), (lower + upper) / 2, (upper - lower) * U / 2),
    ),
)

# Counts

Bernoulli = _family(
    "Bernoulli",
    x * log(p) + (1 - x) * log(1 - p),
    [p],
    (0, 1),
    lambda rng, n, p: rng.binomial(1, p, n),
    discrete=True,
    start=lambda y: {"p": y.mean},
    # Logits near ±2, at which least squares is Newton's first step from 0.
    predictor=Predictor("p", "logit", (7 * x + 1) / 9),
    scipy=lambda p: _stats().bernoulli(p),
)
Binomial = _family(
    "Binomial",
    loggamma(trials + 1)
    - loggamma(x + 1)
    - loggamma(trials - x + 1)
    + x * log(p)
    + (trials - x) * log(1 - p),
    [trials, p],
    (0, trials),
    lambda rng, n, trials, p: rng.binomial(np.asarray(trials, np.int64), p, n),
    discrete=True,
    start=lambda y: {"p": 0.5},
    predictor=Predictor("p", "logit", (x + _HALF) / (trials + 1)),
    known=("trials",),
    scipy=lambda trials, p: _stats().binom(trials, p),
    forms=(form(Count((1 - p + p * W) ** trials), N),),
)
Poisson = _family(
    "Poisson",
    x * log(mean) - mean - loggamma(x + 1),
    {mean: sp.Interval(0, oo)},
    HALF_LINE,
    lambda rng, n, mean: rng.poisson(mean, n),
    discrete=True,
    start=lambda y: {"mean": y.mean},
    predictor=Predictor("mean", "log", x + _HALF),
    scipy=lambda mean: _stats().poisson(mean),
    forms=(form(Count(exp(mean * (W - 1))), N),),
)
Geometric = _family(
    "Geometric",
    log(p) + (x - 1) * log(1 - p),
    {p: sp.Interval.Lopen(0, 1)},
    (1, oo),
    lambda rng, n, p: rng.geometric(p, n),
    discrete=True,
    survival=(1 - p) ** x,
    start=lambda y: {"p": 1 / y.mean},
    predictor=Predictor("p", "logit", 1 / (x + _HALF)),
    scipy=lambda p: _stats().geom(p),
    forms=(form(Count(p * W / (1 - (1 - p) * W), 1 - (1 - p) * W), N),),
)
Geometric0 = _family(
    "Geometric0",
    log(p) + x * log(1 - p),
    {p: sp.Interval.Lopen(0, 1)},
    HALF_LINE,
    lambda rng, n, p: rng.geometric(p, n) - 1,
    discrete=True,
    survival=(1 - p) ** (x + 1),
    start=lambda y: {"p": 1 / (1 + y.mean)},
    predictor=Predictor("p", "logit", 1 / (x + 3 * _HALF)),
    scipy=lambda p: _stats().geom(p, loc=-1),
    forms=(form(Count(p / (1 - (1 - p) * W), 1 - (1 - p) * W), N),),
)
NegativeBinomial = _family(
    "NegativeBinomial",
    loggamma(x + size)
    - loggamma(size)
    - loggamma(x + 1)
    + x * log(mean / size)
    - (x + size) * log(1 + mean / size),
    {mean: sp.Interval(0, oo), size: POSITIVE},
    HALF_LINE,
    lambda rng, n, /, mean, size: rng.poisson(rng.gamma(size, mean / size, n)),
    discrete=True,
    start=lambda y: {"mean": y.mean, "size": y.mean**2 / np.maximum(y.var - y.mean, y.mean / 20)},
    predictor=Predictor("mean", "log", x + _HALF),
    limits={"size": Poisson(mean=mean)},
    scipy=lambda mean, size: _stats().nbinom(size, size / (size + mean)),
    forms=(form(Count((1 + mean * (1 - W) / size) ** -size, size + mean * (1 - W)), N),),
)
ZeroInflatedPoisson = _family(
    "ZeroInflatedPoisson",
    Piecewise(
        (log(zero + (1 - zero) * exp(-rate)), Eq(x, 0)),
        (log(1 - zero) + x * log(rate) - rate - loggamma(x + 1), True),
    ),
    [rate, zero],
    HALF_LINE,
    lambda rng, n, rate, zero: rng.poisson(rate, n) * (rng.random(n) >= zero),
    discrete=True,
    start=lambda y: {
        "rate": y.mean / y.average(y.values > 0),
        "zero": np.clip(y.average(y.values == 0) / 2, 0.01, 0.99),
    },
    predictor=Predictor("rate", "log", x + _HALF),
    scipy=lambda rate, zero: _stats(".zero_inflated").zero_inflated_poisson(rate, zero),
    forms=(form(Count(zero + (1 - zero) * exp(rate * (W - 1))), N),),
)
