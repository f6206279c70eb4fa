"""Pictures of a study: sampling distributions against their limits, and what intervals cover."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter
from scipy import special

from klic_lab.arguments import probability, whole_number
from klic_lab.contract.fitted import Errors
from klic_lab.errors import KlicError, unknown_name
from klic_lab.inference.weighted_chi2 import weighted_chi2
from klic_lab.progress import shows_progress
from klic_lab.routes.simulate.study import Study, limiting_coverage, theory_or_none

from .drawing import (
    Limits,
    axes_or_new,
    bulk,
    draw_histogram,
    legend,
    legend_above,
    plain,
    results_of,
)
from .style import CLASSICAL, DATA, MODEL, REFERENCE, RIVAL, SANDWICH, TRUTH

_ROLES = {"sandwich": SANDWICH, "model": CLASSICAL, "HC1": RIVAL, "jackknife": MODEL}
_WORDS = {"model": "model-based"}


def _studies(given: Any, parameter: Any, *others: str) -> tuple[list[Study], str]:
    studies = results_of((given,), Study, "simulate (of several models, choose one)")
    name = next(iter(studies[0].params), "lr") if parameter is None else str(parameter)
    for study in studies:
        if name not in [*study.params, *others]:
            raise unknown_name("parameter", name, [*study.params, *others])
        if study.failed.all():
            raise KlicError("invalid_input", "Every replicate failed, so there is nothing to draw.")
    return studies, name


def _failures(*studies: Study) -> str:
    failed = sum(study.failed.sum() for study in studies)
    return f", {failed} failed" if failed else ""


@shows_progress("Drawing")
def sampling_distribution(
    study: Study,
    parameter: str | None = None,
    *,
    ax: Axes | None = None,
    limits: Limits | None = None,
) -> Axes:
    """The estimates' histogram, with the sandwich limit and the one that trusts the model.

    Args:
        study: A result of `simulate`.
        parameter: A name, by default the first; or ``"lr"`` for the likelihood-ratio statistic,
            whose limits are the weighted sum of χ²₁ variables and χ²ₖ.
        ax: Where to draw; a new figure by default.
        limits: The range of the horizontal axis.

    Returns:
        The axes.
    """
    (study, *_), name = _studies(study, parameter, "lr")
    ratio, theory = name not in study.params, theory_or_none(study)[0]
    values = (study.lr if ratio else study.params[name])[~study.failed].to_numpy()
    finite = values[np.isfinite(values)]
    low, high = limits or bulk(finite if finite.size else np.zeros(1))
    ax, label = axes_or_new(ax), f"{len(values)} fits{_failures(study)}"
    top = draw_histogram(ax, values, np.ones(len(values)), (low, high), label)
    if theory and ratio:
        x = np.linspace(max(low, 0), high, 201)[1:]
        laws = {"weighted χ²": theory.eigenvalues, f"χ², {study.k} df": np.ones(study.k)}
        for (label, weights), role in zip(laws.items(), (SANDWICH, CLASSICAL), strict=True):
            if np.isfinite(weights).all() and weights.any():
                density = weighted_chi2(weights).pdf(x)
                ax.plot(x, density, label=label, **role)
                top = max(top, density[2 * (study.k == 1) :].max())
    elif theory and np.isfinite(centre := theory.params[name]):
        j = theory.params.index.get_loc(name)
        curves = {"sandwich": theory.sandwich[j, j], "model": theory.model_covariance[j, j]}
        sds = {kind: np.sqrt(v / study.n) for kind, v in curves.items() if 0 < v < np.inf}
        reach = 3.3 * max(sds.values(), default=0)
        x = np.linspace(*limits or (min(low, centre - reach), max(high, centre + reach)), 601)
        for kind, sd in sds.items():
            density = np.exp(-(((x - centre) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
            ax.plot(x, density, label=f"{_WORDS.get(kind, kind)} limit", **_ROLES[kind])
            top = max(top, density.max())
        ax.axvline(centre, label="pseudo-true value", **REFERENCE)
    what = "likelihood-ratio statistic" if ratio else plain(f"estimate of {name}")
    ax.set(xlabel=f"{what} ($n = {study.n}$)", ylabel="density", ylim=(0, 1.1 * top), xlim=limits)
    legend(ax)
    return ax


@shows_progress("Drawing")
def intervals(
    study: Study,
    parameter: str | None = None,
    *,
    errors: Errors = "sandwich",
    level: float = 0.95,
    count: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """The first replicates' intervals, with those that miss the target picked out.

    Args:
        study: A result of `simulate`.
        parameter: A name, by default the first.
        errors: As in `Fit.covariance`.
        level: The confidence level.
        count: How many replicates to draw. The legend gives the coverage of them all.
        ax: Where to draw; a new figure by default.

    Returns:
        The axes.
    """
    (study, *_), name = _studies(study, parameter)
    covers, count = study.covers(level, errors)[name], whole_number(count, "count", 1)
    centre = study.params[name][:count]
    half = special.ndtri((1 + level) / 2) * study.standard_errors(errors)[name][:count]
    ax = axes_or_new(ax)
    for outcome, colour, width in ((1, DATA["color"], 1.5), (0, _ROLES[errors]["color"], 2.4)):
        at = np.flatnonzero((covers[:count] == outcome) & np.isfinite(centre))
        share = covers.mean() if outcome else 1 - covers.mean()
        label = f"{'covers' if outcome else 'misses'} ({share:.1%})"
        ends = centre[at] - half[at], centre[at] + half[at]
        ax.vlines(at, *ends, color=colour, linewidth=width, label=label)
        ax.plot(at, centre[at], "o", color=colour, markersize=1.7 * width)
    ax.axhline(study.target[name], label="target", **TRUTH | {"linewidth": 1})
    ax.set_xlabel(f"replicate (first {len(centre)} of {study.reps}{_failures(study)})")
    ax.set_ylabel(plain(f"{100 * level:g}% {_WORDS.get(errors, errors)} interval\nfor {name}"))
    legend_above(ax)
    return ax


@shows_progress("Drawing")
def coverage(
    studies: Study | list[Study],
    parameter: str | None = None,
    *,
    errors: tuple[Errors, ...] = ("sandwich", "model"),
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Simulated coverage, with bars of two Monte Carlo errors.

    A dashed line marks each limit that is not the nominal level.

    Args:
        studies: A list of studies, to draw coverage against n; or one, to draw it against the
            nominal level.
        parameter: A name, by default the first.
        errors: The kinds of interval, as in `Fit.covariance`.
        level: The confidence level, for a list of studies.
        ax: Where to draw; a new figure by default.

    Returns:
        The axes.
    """
    results, name = _studies(studies, parameter)
    by_size = not isinstance(studies, Study)
    if by_size:
        cases = [(s, probability(level, "level")) for s in sorted(results, key=lambda s: s.n)]
    else:
        cases = [(results[0], nominal) for nominal in (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)]
    nominals, ax = [nominal for _, nominal in cases], axes_or_new(ax)
    x = [study.n for study, _ in cases] if by_size else nominals
    for kind, marker in zip([errors] if isinstance(errors, str) else errors, "os^D", strict=False):
        shares, noise = np.transpose([s.coverage(at, kind).loc[name] for s, at in cases])
        role, label = _ROLES[kind], _WORDS.get(kind, kind)
        ax.errorbar(
            x, shares, 2 * noise, fmt=marker, color=role["color"], linewidth=1.2, label=label
        )
        limit = [limiting_coverage(study, at, kind)[name] for study, at in cases]
        if np.abs(np.subtract(limit, nominals)).max() > 1e-4:
            ax.plot(x, limit, color=role["color"], linestyle="--", linewidth=1.2)
    ax.plot(x, nominals, label="nominal", **REFERENCE)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
    if by_size:
        ax.set(xscale="log", xlabel=f"sample size $n${_failures(*results)}")
        ax.set_xticks(x, list(map(str, x)))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.set_xlabel(f"nominal level ($n = {results[0].n}${_failures(*results)})")
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set_ylabel(plain(f"coverage of {name}"))
    legend_above(ax)
    return ax
