"""The statsmodels models that are in the catalogue too, and so are fitted again."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.families import catalogue
from klic_lab.routes.fit.fitting import fit
from klic_lab.routes.fit.result import Fit

from .result import MOST_GAIN

_ETA = sp.Symbol("eta", real=True)
_LINKS = ("Identity", "Log", "Logit", "Probit", "CLogLog")
_OTHER_LINKS = {
    "InversePower": 1 / _ETA,
    "InverseSquared": 1 / sp.sqrt(_ETA),
    "Sqrt": _ETA**2,
    "LogLog": sp.exp(-sp.exp(-_ETA)),
    "Cauchy": sp.atan(_ETA) / sp.pi + sp.S.Half,
}


@dataclass(frozen=True, eq=False, repr=False)
class RepeatedFit(Fit):
    """Our own fit of a statsmodels model, under its name there."""

    title: str

    @property
    def name(self) -> str:
        return self.title


def in_catalogue(model: Any, kind: str) -> tuple[Any, str] | None:
    """The family and the link of the same model here, if there is one."""
    counts, form = catalogue.NegativeBinomial, getattr(model, "loglike_method", None)
    if kind == "GLM":
        return _glm_family(model), _glm_link(model)
    if kind in ("Logit", "Probit"):
        return catalogue.Bernoulli, kind
    if form == "geometric":
        return counts.fix(size=1), "Log"
    if kind in ("NegativeBinomial", "NegativeBinomialP"):
        power = {"nb1": 1, "nb2": 2}.get(str(form)) or model.parameterization
        if power in (1, 2):
            return counts if power == 2 else _nb1(), "Log"
    if kind == "ZeroInflatedPoisson" and not np.ptp(model.exog_infl, axis=0).any():
        return catalogue.ZeroInflatedPoisson, "Log"
    return {"OLS": (catalogue.Normal, "Identity"), "Poisson": (catalogue.Poisson, "Log")}.get(kind)


@cache
def _nb1() -> Any:
    """The negative binomial whose variance is 1 + alpha times its mean."""
    mean, alpha = sp.symbols("mean alpha", positive=True)
    return catalogue.NegativeBinomial.reparametrize([mean, alpha], mean=mean, size=mean / alpha)


def _glm_family(model: Any) -> Any:
    name = type(model.family).__name__
    if name == "NegativeBinomial":
        return catalogue.NegativeBinomial.fix(size=1 / model.family.alpha)
    if name == "Binomial" and (model.n_trials == 1).all():
        return catalogue.Bernoulli
    if name not in ("Gaussian", "Binomial", "Poisson", "Gamma", "InverseGaussian"):
        raise KlicError("invalid_input", f"The family {name} is not taken.")
    return getattr(catalogue, name, catalogue.Normal)


def _glm_link(model: Any) -> str:
    kinds = type(model.family.link).__mro__
    name = kinds[kinds[0].__name__.islower()].__name__  # links.log is an older name for its parent
    if name not in (*_LINKS, *_OTHER_LINKS):
        raise KlicError("invalid_input", f"The link {name} is not taken.")
    return name


def repeated(
    result: Any, name: str, columns: list[str], family: Any, link: str, labels: Any, **options: Any
) -> Fit:
    """Our fit of the result's model, once it is seen to be at the same peak."""
    model, y = result.model, result.model.endog
    theirs = np.asarray(result.params)[getattr(model, "k_inflate", 0) :][: len(columns)]
    # statsmodels keeps the logarithm of an exposure. OLS ignores it, and an offset too.
    known = [getattr(model, part, None) for part in ("offset", "exposure")]
    offsets = [np.asarray(part) for part in known if part is not None]
    if offsets and type(model).__name__ != "OLS":
        options["offset"] = sum(offsets, np.zeros(len(y)))
    if getattr(model, "_has_freq_weights", False):
        options["weights"] = model.freq_weights
    if family is catalogue.Binomial:
        y, options["trials"] = (y * model.n_trials).round(6), model.n_trials
    if family in (catalogue.Poisson, catalogue.Bernoulli):
        options["quasi"] = bool((y % 1).any())
    if link in _OTHER_LINKS:
        family, start = _driven_through(family, _OTHER_LINKS[link], result.scale)
        options |= {"on": _ETA.name, "start": dict(zip(columns, theirs, strict=True)) | start}
    # This spares NB1 a search from several starts, unless it may lie on its boundary.
    if "alpha" in family.names and result.params[-1] > 0.01:
        options["start"] = dict(zip([*columns, "alpha"], result.params, strict=True))
    X = pd.DataFrame(model.exog, labels, columns)
    if y.ndim == 1:
        y = pd.Series(y, X.index, name=str(np.ravel(model.endog_names)[0]))
    ours = fit(family, y, X, link=link.lower() if link in _LINKS else "identity", **options)
    gaps = abs(ours.params[columns] - theirs) / np.fmax(ours.se, ours.se_model)[columns]
    if gaps.max() ** 2 / 2 > MOST_GAIN:
        raise KlicError(
            "no_convergence",
            f"The fit is not at the maximum of its likelihood, where {gaps.idxmax()} is "
            f"{gaps.max():.2g} standard errors away. Fit it again, or use kl.fit.",
        )
    return RepeatedFit(ours.family, ours.observations, ours.estimates, name)


def _driven_through(family: Any, mean: sp.Expr, scale: float) -> tuple[Any, dict[str, float]]:
    """The family with this function of η as its mean, and a start for its dispersion."""
    starts = {"sd": scale**0.5, "shape": 1 / scale}
    others = {s: domain for s, domain in family.parameters.items() if s.name in starts}
    driven = {family.root.traits.predictor.on: mean}
    if family is catalogue.Gamma:
        driven = {"scale": mean / next(iter(others))}
    family = family.reparametrize({_ETA: sp.Reals, **others}, **driven)
    return family, {s.name: starts[s.name] for s in others}
