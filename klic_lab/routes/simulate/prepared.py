"""One model of a simulation: its design in the draws, and its log-density there."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy as sp

from klic_lab.arguments import whole_number
from klic_lab.data.new_rows import new_rows
from klic_lab.data.observations import Observations
from klic_lab.data.reading import read
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.families.evaluation import log_density_at
from klic_lab.families.member import Member
from klic_lab.families.mixture import components_of
from klic_lab.routes.fit.refusals import checked_design
from klic_lab.solver.links import LINKS
from klic_lab.solver.model import PREDICTOR, Model, model_of
from klic_lab.solver.sums import linear_predictor
from klic_lab.symbolic.compiling import to_numpy
from klic_lab.symbolic.symbols import in_order

from .candidate import Candidate
from .experiment import Draws, Experiment, in_replicates

_PILOT_ROWS = 20_000


class Arrays(NamedTuple):
    """One model's data, each with a first axis of replicates; ``X`` is then columns by rows."""

    y: np.ndarray
    X: np.ndarray | None
    offset: np.ndarray | None
    columns: dict[str, np.ndarray]

    def only(self, which: np.ndarray) -> "Arrays":
        columns = {name: in_replicates(column, which) for name, column in self.columns.items()}
        return Arrays(
            self.y[which], in_replicates(self.X, which), in_replicates(self.offset, which), columns
        )


@dataclass(frozen=True, eq=False)
class Prepared:
    """A candidate that has been checked against an experiment, and can read its draws.

    Attributes:
        pilot: One reading of the regressors, which fixes what the formula's columns mean: its
            categories, and the constants of transforms such as ``center`` and ``poly``.
        trials: The binomial's trials, in terms of the regressors.
    """

    candidate: Candidate
    model: Model
    pilot: Observations
    trials: sp.Expr | None

    @staticmethod
    def of(candidate: Candidate, experiment: Experiment) -> "Prepared":
        family, formula = candidate.family, candidate.formula
        model = model_of(family, formula is not None, candidate.on, candidate.link)
        if formula is not None and "~" not in str(formula):
            raise KlicError("invalid_input", f"Write the formula as 'y ~ x', not {formula!r}.")
        rows = experiment.n if experiment.design else _PILOT_ROWS if formula else 1
        draws = experiment.draw((1, rows), np.random.default_rng(0))
        trials = _trials(candidate, experiment, draws)
        wanted = [s.name for s in model.family.regressors if s.name != "trials" or trials is None]
        if missing := [name for name in wanted if name not in draws.columns]:
            raise KlicError(
                "invalid_input",
                f"{family.name} needs a value for {listing(missing)}: put a number in its place "
                "or, for a regressor, give the truth its law with .given.",
            )
        pilot = Observations(draws.y[0], draws.response)
        if formula or candidate.offset is not None:
            pilot = read(formula, data=draws.frame(), offset=candidate.offset)
            if experiment.n >= len(pilot.names):
                checked_design(pilot)
        prepared = Prepared(candidate, model, pilot, trials)
        if experiment.n < len(prepared.names):
            raise KlicError(
                "too_few_rows",
                f"n = {experiment.n} is too few for the {len(prepared.names)} parameters of "
                f"{prepared.name}.",
            )
        return prepared

    @cached_property
    def name(self) -> str:
        candidate = self.candidate
        link = f" ({candidate.link})" if candidate.link else ""
        return candidate.family.name + (f"{link}: {candidate.formula}" if candidate.formula else "")

    @cached_property
    def names(self) -> pd.Index:
        return self.pilot.parameter_names(self.model)

    def require_hessian(self) -> None:
        if not self.model.has_hessian:
            raise KlicError(
                "irregular",
                f"{self.name} has a kink or a support that moves with its parameters, so its fits "
                "have no Hessian, standard errors or TIC.",
            )

    def arrays(self, draws: Draws) -> Arrays:
        """The draws as this model's data, read as new rows of the pilot."""
        known = dict(draws.columns)
        if self.trials is not None:
            symbols = in_order(self.trials.free_symbols)
            trials = to_numpy(symbols, self.trials)(*(known[s.name] for s in symbols))
            known["trials"] = trials + np.zeros((1, draws.y.shape[1]))
        columns = {s.name: known[s.name] for s in self.model.family.regressors}
        if self.pilot.recipe is None:
            return Arrays(draws.y, None, None, columns)
        y, n = draws.y, draws.y.shape[1]
        if self.pilot.response != draws.response:
            y = read(self.pilot.sources["y"], data=draws.frame()).y.reshape(-1, n)
        shared = all(len(values) == 1 for values in draws.columns.values())
        frame = (draws.only(np.arange(1)) if shared else draws).frame()
        seen = new_rows(self.pilot, None, frame, offset=None)
        assert seen.X is not None
        X = seen.X.T.reshape(len(seen.names), -1, n).swapaxes(0, 1)
        offset = None if seen.offset is None else seen.offset.reshape(-1, n)
        return Arrays(y, np.ascontiguousarray(X), offset, columns)

    def logliks(self, params: np.ndarray, arrays: Arrays) -> np.ndarray:
        """Each row's log-density at each of a stack of finite parameters."""
        p, family = len(self.pilot.names), self.model.family
        symbols, density, support = _formulas(self.model)
        eta = 0.0 if arrays.X is None else linear_predictor(arrays.X, params, arrays.offset)
        y, others = arrays.y, [eta, *params.T[p:, :, None], *arrays.columns.values()]
        low, high = support(y, *others)
        outside = (y < low) | (y > high) | (family.discrete & (y != np.rint(y)))
        values = log_density_at(density, symbols, [np.where(outside, np.nan, y), *others])
        vanishes = np.isnan(values) & ((y == low) | (y == high))
        return np.where(outside | vanishes, -np.inf, values)


@lru_cache(maxsize=256)
def _formulas(model: Model) -> tuple[list[sp.Expr], sp.Expr, Any]:
    """The log-density and support in the parameters themselves, which reach their boundaries."""
    family = model.family
    own = {s: sp.Dummy(s.name, real=True) for s in family.regressors} | family.stand_ins
    symbols = [own[family.x], PREDICTOR, *(own[s] for s in model.shared + family.regressors)]
    if model.link:
        own |= LINKS[model.link].substitution(model.driven, PREDICTOR)
    ends = [end.xreplace(own) for end in family.support]
    return symbols, family.log_density.xreplace(own), to_numpy(symbols, ends)


def _trials(candidate: Candidate, experiment: Experiment, draws: Draws) -> sp.Expr | None:
    """As given; else a regressor of that name; else the truth's own."""
    family, given = candidate.family, candidate.trials
    if "trials" not in family.traits.known:
        if given is not None:
            raise KlicError(
                "invalid_input", f"trials= is for Binomial; {family.name} has no use for it."
            )
        return None
    if given is None and "trials" in draws.columns:
        given = "trials"
    if isinstance(given, str):
        if given not in draws.columns:
            raise unknown_name("regressor", given, draws.columns)
        return sp.Symbol(given)
    if given is not None:
        return sp.Integer(whole_number(given, "trials", 1))
    parts = [part for _, part in components_of(experiment.response)]
    own = {part.values.get("trials") if isinstance(part, Member) else None for part in parts}
    if len(own) > 1 or None in own:
        raise KlicError(
            "invalid_input", "Say how many trials each row has: trials= a number or a regressor."
        )
    return own.pop()
