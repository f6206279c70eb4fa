"""The data and the results that the sweep's calls work on, at any size."""

import ast
import shutil
from contextlib import chdir, redirect_stderr
from dataclasses import dataclass
from functools import cache, cached_property
from io import BytesIO, StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
import sympy as sp

import klic_lab as kl
from benchmarks import grading
from klic_lab import exercises
from klic_lab.grading.cli import main
from klic_lab.grading.term import COLUMNS

USUAL = {
    "rows": 4000,
    "columns": 8,
    "replicates": 200,
    "models": 5,
    "counts": 1e7,
    "lines": 4,
    "students": 1,
    "weeks": 3,
    # These are absent from the data, except while they are swept.
    "levels": 15,
    "clusters": 100,
    "crossed": 20,
    "units": 40,
    "lags": 8,
    "censored": 0.08,
}

x, a = sp.symbols("x a")
_SCRATCH = TemporaryDirectory()


def drawn(ax):
    ax.figure.savefig(BytesIO(), format="svg")
    plt.close(ax.figure)


def command(*words, within):
    with chdir(within), redirect_stderr(StringIO()) as said:
        assert main(words) == 0, said.getvalue()


def typed_family():
    return kl.Family("Rayleigh", sp.log(x / a) - x**2 / (2 * a), x, {a: (0, sp.oo)}, (0, sp.oo))


@dataclass(frozen=True)
class Subjects:
    """Each is made when a call first names it, and before the clock starts.

    Attributes:
        levels: Of a factor in the formula.
        crossed: The clusters in each of two groupings.
        units: Clusters of five rows, each with its own effect in the formula.
        censored: The share of rows that are censored.
        counts: The mean of some large counts.
        lines: Of a derivation; and the terms of a sum, or the components of a mixture.
    """

    rows: int = USUAL["rows"]
    columns: int = USUAL["columns"]
    replicates: int = USUAL["replicates"]
    models: int = USUAL["models"]
    counts: float = USUAL["counts"]
    lines: int = USUAL["lines"]
    students: int = USUAL["students"]
    weeks: int = USUAL["weeks"]
    levels: int = 0
    clusters: int = 0
    crossed: int = 0
    units: int = 0
    lags: int = 0
    censored: float = 0

    def for_call(self, call):
        names = {node.id for node in ast.walk(ast.parse(call)) if isinstance(node, ast.Name)}
        shared = {"kl": kl, "np": np, "exercises": exercises, "x": x, "a": a}
        shared |= {function.__name__: function for function in (drawn, command, typed_family)}
        return shared | {name: getattr(self, name) for name in names & set(dir(self))}

    def warms_up(self, call):
        """Whether to run a call first, to compile its families. Algebra would be remembered."""
        return not {"lines", "course", "handed_in"} & set(self.for_call(call))

    @cached_property
    def frame(self):
        rng, n = np.random.default_rng(0), 5 * self.units or self.rows
        frame = pd.DataFrame(rng.normal(size=(n, self.columns))).add_prefix("x")
        eta = (frame.x0 - frame.x1) / 3
        return frame.assign(
            y=np.exp(eta) * rng.gamma(4, 0.5, n),
            won=1 * (eta > rng.logistic(size=n)),
            count=rng.poisson(np.exp(eta) * rng.gamma(4, 0.5, n)),
            event=rng.random(n) >= self.censored,
            level=np.arange(n) % (self.levels or self.units or 5),
            first=rng.integers(self.clusters or self.crossed or 1, size=n),
            second=rng.integers(self.crossed or 1, size=n),
        )

    @property
    def options(self):
        frame = self.frame
        choices = [
            (self.clusters, {"cluster": frame["first"]}),
            (self.crossed, {"cluster": frame[["first", "second"]]}),
            (self.units, {"cluster": frame.level}),
            (self.lags, {"lags": self.lags}),
            (self.censored, {"event": frame.event}),
        ]
        return next((options for wanted, options in choices if wanted), {})

    @property
    def formula(self):
        terms = [f"x{j}" for j in range(self.columns)]
        return "y ~ " + " + ".join(terms + ["C(level)"] * bool(self.levels or self.units))

    @property
    def family(self):
        return kl.Weibull if self.censored else kl.Normal

    def _fit(self, family, formula):
        return kl.fit(family, formula, data=self.frame, **self.options)

    def _statsmodels(self, model, response, **keywords):
        model = model(self.formula.replace("y", response), self.frame, **keywords)
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": self.frame["first"]}}
        return model.fit(disp=0, maxiter=500, **errors if self.clusters else {})

    data_sets = tuple(name for name in kl.datasets.__all__ if name != "load")
    reps = property(lambda s: s.replicates)
    fit = cached_property(lambda s: s._fit(s.family, s.formula))
    small = cached_property(lambda s: s._fit(s.family, s.formula.replace("x1 + ", "")))
    null = cached_property(lambda s: s._fit(s.family, "y ~ x0"))
    narrow = cached_property(lambda s: s._fit(s.family, "y ~ x0 + x1 + x2"))
    few_columns = cached_property(
        lambda s: kl.fit(kl.Normal, s.frame.y, s.frame.iloc[:, : s.columns // 4])
    )
    rival = cached_property(lambda s: s._fit(kl.LogNormal, s.formula))
    logit = cached_property(lambda s: s._fit(kl.Bernoulli, s.formula.replace("y", "won")))
    poisson = cached_property(lambda s: s._fit(kl.Poisson, s.formula.replace("y", "count")))
    negative_binomial = cached_property(
        lambda s: s._fit(kl.NegativeBinomial, s.formula.replace("y", "count"))
    )
    sample = cached_property(lambda s: kl.fit(kl.Weibull, s.frame.y, **s.options))
    fits = cached_property(
        lambda s: [s._fit(kl.Normal, f"y ~ I(x0 + x1 / {j + 1})") for j in range(s.models)]
    )
    doses = cached_property(
        lambda s: kl.fit(kl.Poisson, "count ~ C(dose)", data=s.frame.assign(dose=s.frame.level))
    )
    constrained = cached_property(lambda s: kl.constrain(s.fit, negative=["x0", "x1", "x2"]))
    lasso = cached_property(lambda s: kl.lasso(kl.Normal, s.formula, data=s.frame))
    losses = cached_property(lambda s: np.random.default_rng(0).normal(size=(s.rows, s.models)))
    statsmodels_logit = cached_property(lambda s: s._statsmodels(smf.logit, "won"))
    statsmodels_nb1 = cached_property(
        lambda s: s._statsmodels(smf.negativebinomial, "count", loglike_method="nb1")
    )
    truth = cached_property(lambda s: kl.Gamma(3, 2))
    regression = cached_property(lambda s: kl.Poisson(1 + x**2).given({x: kl.Normal(0, 1)}))
    projection = cached_property(lambda s: kl.project(kl.Weibull, s.truth))
    study = cached_property(lambda s: kl.simulate(kl.Weibull, s.truth, s.rows // 10, s.reps, 0))

    @cached_property
    def mixture(self):
        b, w = sp.symbols("b w")
        law = kl.mixture([kl.Normal(a, 1), kl.Normal(b, 1)], [w, 1 - w])
        line = (-sp.oo, sp.oo)
        return kl.Family("Mixture", law.log_density, law.x, {a: line, b: line, w: (0, 1)}, line)

    @cached_property
    def arrays(self):
        model, params = self.statsmodels_logit.model, self.statsmodels_logit.params.to_numpy()
        return model.loglikeobs(params), model.score_obs(params), model.hessian(params)

    @cached_property
    def large_counts(self):
        rng = np.random.default_rng(0)
        y = rng.poisson(self.counts * rng.gamma(4, 0.25, 200))
        return kl.fit(kl.Poisson, y), kl.fit(kl.NegativeBinomial, y)

    @cached_property
    def course(self):
        course = Path(_SCRATCH.name, f"{id(self)}")
        shutil.copytree(
            grading.ROOT / "solutions" / grading.NAME, course / "solutions" / grading.NAME
        )
        return course

    @cached_property
    def handed_in(self):
        grading.run(self.course, "klic-lab", "release", "--with-published")
        grading.hand_in(self.course, self.students, with_ids=True)
        return self.course

    @cached_property
    def graded_weeks(self):
        """Of a class of a hundred for each of ``students``, since joining is so much quicker."""
        names = [f"s{j}" for j in range(100 * self.students)]
        grades = pd.DataFrame(dict.fromkeys(COLUMNS, "") | {"student": names})
        weeks = [f"week{j}" for j in range(self.weeks)]
        for week in weeks:
            (self.course / week).mkdir()
            grades.assign(assignment=week, total=7, out_of=10).to_csv(
                self.course / week / "grades.csv", index=False
            )
        return weeks


_made = cache(lambda sizes: sizes)


def subjects(axis="", times=1):
    """Those with so many times the usual size on one axis, each set of which is made only once."""
    return _made(Subjects(**{axis: times * USUAL[axis]} if axis else {}))
