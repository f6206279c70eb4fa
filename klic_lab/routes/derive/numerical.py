"""The numerical route for joint and censored models, which `project` and `fit` do not take.

It uses the distributions' own ``logpdf`` and ``sf``, and differences for derivatives, so it shares
no algebra with the formulas that it checks. It needs SciPy and pandas.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp
from scipy.optimize import minimize

from klic_lab.errors import KlicError
from klic_lab.expectation.numeric.quadrature import Columns, Quadrature
from klic_lab.families.distribution import Distribution, Regression, as_regression
from klic_lab.families.family import Family
from klic_lab.families.joint import JointFamily
from klic_lab.routes.fit.fitting import fit
from klic_lab.routes.project.joint import Joint
from klic_lab.routes.project.project import project
from klic_lab.symbolic.signs import value_within
from klic_lab.theory.sandwich import eigenvalues, penalty, sandwich

Functions = Callable[[Columns], np.ndarray]  # of the variables by name; several, on a first axis
Mean = Callable[[Functions], np.ndarray]

_STEPS = np.array([-2, -1, 1, 2])
_SLOPE, _BEND = np.array([1, -8, 8, -1]) / 12, np.array([-1, 16, 16, -1]) / 12


def projection(family: Family, truth: Any, censor: sp.Expr | None) -> Any:
    """What `project` returns; for a joint or censored model, an object with the same numbers."""
    if censor is None and not isinstance(family, JointFamily):
        return project(family, truth)
    whole = as_regression(truth)
    if whole.fixed:
        raise KlicError(
            "no_closed_form", "No numerical route takes such a model in a fixed design."
        )
    name = next((s.name for s in _laws(family) if s.name not in map(str, whole.design)), "response")
    model = Likelihood(family, name, censor)
    mean = mean_under(whole, name, censor)
    y, weights, design = Joint(whole, sp.S.One).nodes(ends=False)
    start = model.search({**design, name: y}, weights)
    theta, steps, I = model.polish(start, mean)

    def moments(at: Columns) -> np.ndarray:
        shifted = [[model(theta + k * step, at) for k in _STEPS] for step in np.diag(steps)]
        scores = [np.tensordot(_SLOPE, row, 1) / h for row, h in zip(shifted, steps, strict=True)]
        laws = {s.name: law for s, law in whole.design.items() if s.name in map(str, _laws(family))}
        log_g = _loglik(laws | {name: whole.response}, at, censor)
        return np.stack([log_g - model(theta, at), *(a * b for a in scores for b in scores)])

    kl, *products = mean(moments)
    J = np.reshape(products, I.shape)
    return SimpleNamespace(
        params=pd.Series(theta, family.names), I=I, J=J, sandwich=sandwich(I, J), kl=kl,
        eigenvalues=eigenvalues(I, J), penalty=penalty(I, J), status="converged", truth=truth,
    )  # fmt: skip


def fitted_sample(
    family: Family, truth: Any, regressors: Sequence[sp.Symbol], n: int
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """A sample from the truth, with arbitrary regressors, and the estimates that it gives."""
    rng = np.random.default_rng(0)
    data = {symbol.name: rng.uniform(0.5, 1.5, n) for symbol in regressors}
    for symbol, law in (
        {**truth.design, truth.x: truth.response} if _laws(family) else {family.x: truth}
    ).items():
        data[symbol.name] = np.asarray(law.sample(n, rng, data), float)
    if _laws(family) or regressors:
        model = Likelihood(family, family.x.name)
        start = model.search(data, np.ones(n) / n)
        theta, _, _ = model.polish(start, lambda functions: functions(data).mean(-1))
    elif (found := fit(family, data[family.x.name])).status == "converged":
        theta = found.params.to_numpy()
    else:
        raise KlicError("no_convergence", "The samples tried have their maxima on a boundary.")
    return data, dict(zip(family.names, theta, strict=True))


def mean_under(truth: Regression, name: str, kink: sp.Expr | None = None) -> Mean:
    """Means by quadrature, with the response called ``name``, split at a ``kink`` in it."""

    def average(variable: str | None, quadrature: Quadrature, function: Any) -> np.ndarray:
        if variable is not None or kink is None:
            return quadrature.mean(function, floor=1e-3)
        breaks = np.broadcast_to(_value(kink, quadrature.at), quadrature.rules[0].size)[:, None]
        return quadrature.mean(function, None if truth.response.discrete else breaks, floor=1e-3)

    def mean(functions: Functions) -> np.ndarray:
        with np.errstate(all="ignore"):
            return Joint(truth, sp.S.One).mean(
                lambda y, at: functions({**at, name: y}), average, np.ones(1)
            )

    return mean


@dataclass(frozen=True)
class Likelihood:
    """The log-likelihood of each row, where the column ``name`` holds a lone response."""

    family: Family
    name: str
    censor: sp.Expr | None = None

    def __call__(self, theta: np.ndarray, at: Columns) -> np.ndarray:
        laws = {s.name: law for s, law in _laws(self.family).items()}
        laws = laws or {self.name: self.family.general_member}
        return _loglik(
            laws, {**at, **dict(zip(self.family.names, theta, strict=True))}, self.censor
        )

    def search(self, at: Columns, weights: np.ndarray) -> np.ndarray:
        """A rough maximum, by the simplex method from the best of some arbitrary points."""

        def loss(theta: np.ndarray) -> float:
            ranges = zip(theta, self._domains, strict=True)
            try:
                within = all(float(d.inf) < value < float(d.sup) for value, d in ranges)
                value = -self(theta, at) @ weights if within else np.inf
            except KlicError:  # outside a range that moves
                return np.inf
            return value if np.isfinite(value) else np.inf

        shares = np.random.default_rng(0).uniform(0.05, 0.95, (24, len(self._domains)))
        starts = [
            np.array(
                [value_within(d.inf, d.sup, u) for d, u in zip(self._domains, row, strict=True)]
            )
            for row in shares
        ]
        with np.errstate(all="ignore"):
            start = min(starts, key=loss)
            return minimize(loss, start, method="Nelder-Mead").x if start.size else start

    def polish(self, theta: np.ndarray, mean: Mean) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By Newton's method: the maximum, steps that suit differences there, and I."""
        k, steps = len(theta), 1e-3 * (np.abs(theta) + 1e-2)
        pairs = list(combinations_with_replacement(range(k), 2))
        for attempt in range(8 if k else 0):
            ways = [steps * np.isin(range(k), pair) for pair in pairs]
            points = [theta, *(theta + n * way for way in ways for n in _STEPS)]
            heights = mean(partial(self._at_each, points))
            rises = dict(zip(pairs, (heights[1:] - heights[0]).reshape(-1, 4), strict=True))
            I = np.diag([-rises[i, i] @ _BEND for i in range(k)])
            for i, j in (pair for pair in pairs if pair[0] < pair[1]):
                I[i, j] = I[j, i] = (-rises[i, j] @ _BEND - I[i, i] - I[j, j]) / 2
            I /= np.outer(steps, steps)
            if not (np.isfinite(I).all() and np.linalg.eigvalsh(I)[0] > 0):
                break
            move = np.linalg.solve(I, [rises[i, i] @ _SLOPE for i in range(k)] / steps)
            theta, spread = theta + move, np.diag(I) ** -0.5
            if attempt and (np.abs(move) < 1e-8 * spread).all():
                return theta, steps, I
            ends = zip(theta, self._domains, strict=True)
            room = [min(value - float(d.inf), float(d.sup) - value) for value, d in ends]
            steps = 3e-3 * np.minimum(spread, np.abs(room))
        if k:
            raise KlicError(
                "no_convergence", f"No interior maximum of {self.family.name} is found."
            )
        return theta, steps, np.zeros((0, 0))

    def _at_each(self, points: list[np.ndarray], at: Columns) -> np.ndarray:
        return np.stack([self(theta, at) for theta in points])

    @property
    def _domains(self) -> list[sp.Interval]:
        return [self.family.parameters[symbol] for symbol in self.family.symbols]


def _laws(family: Family) -> Mapping[sp.Symbol, Distribution]:
    return family.laws if isinstance(family, JointFamily) else {}


def _loglik(laws: Mapping[str, Distribution], at: Columns, censor: sp.Expr | None) -> np.ndarray:
    total = sum(law.logpdf(at[name], at) for name, law in laws.items())
    if censor is None:
        return np.asarray(total)
    ((name, law),), limit = laws.items(), _value(censor, at)
    return np.where(at[name] > limit, np.log(law.sf(limit, at)), total)


def _value(e: sp.Expr, at: Columns) -> np.ndarray:
    symbols = list(e.free_symbols)
    return np.asarray(
        sp.lambdify(symbols, e)(*(at[s.name] for s in symbols)) if symbols else e, float
    )
