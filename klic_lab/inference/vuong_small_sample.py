"""Vuong's default test, which allows for what fitting does to the rows' differences."""

from typing import Any

import numpy as np

from klic_lab.contract.degrees import satterthwaite
from klic_lab.contract.dependence import Dependence
from klic_lab.contract.fitted import Scored
from klic_lab.theory.vuong import corrected_t, least_variance

from .laws import Standard


def small_sample_t(
    first: Scored, second: Scored, eigenvalues: np.ndarray | None
) -> tuple[float, Standard, list[str]]:
    """The statistic, its law, and notes on how it was found. It is nan if too few units can vote.

    ``eigenvalues`` are Vuong's, or None if a fit has no Hessian.
    """
    whole = first.dependence
    (drops, alone), (other_drops, other_alone) = _left_out(first), _left_out(second)
    # A unit that has a parameter to itself in just one model cannot be predicted by that model.
    rows = np.flatnonzero((alone == other_alone) & (whole.frequencies > 0))
    voters = whole.among(rows, whole.frequencies[rows]) if rows.size else None
    lost = whole.units - (voters.units if voters else 0)
    reason = f"One model has a parameter of its own for {lost:,} of the {whole}, which"
    if not voters or voters.units < max(lost, 2):
        return np.nan, Standard(), [f"{reason} it cannot predict, so there is no default p-value."]
    notes = [f"{reason} it cannot predict, so t leaves that part out."] * bool(lost)

    delta = first.logliks[rows] - second.logliks[rows]
    held_out = delta - (drops - other_drops)[rows]
    lead, held_out_lead = delta @ voters.frequencies, held_out @ voters.frequencies
    centred = held_out[None] - held_out_lead / voters.n
    variance = np.max(voters.combined(lambda way: way.J(_inflated(way, centred))))
    df = min(_effective_df(way) for way in voters.ways)
    if eigenvalues is None:
        guessed = first.k * (not first.has_hessian) - second.k * (not second.has_hessian)
        least = (guessed / 2) ** 2
        # With no jackknife to widen the variance, long tails lower the degrees of freedom instead.
        for way in voters.ways:
            sums = way.sums(_inflated(way, centred))
            df = np.fmin(df, satterthwaite(way, sums, np.ones((1, 1, 1)))[0])
        notes.append("A fit with no Hessian is given the penalty k, with an error of as much.")
    else:
        least = least_variance(eigenvalues)
    t = corrected_t(lead, held_out_lead, variance, voters.n, least)
    return float(t), Standard(df), notes


def _shares(way: Dependence) -> np.ndarray:
    return way.sums(np.ones(len(way.frequencies))) / way.n


def _inflated(way: Dependence, centred: np.ndarray) -> np.ndarray:
    """A large cluster pulls the mean towards itself, which this undoes."""
    return centred * (1 - 1 / way.units) / (1 - _shares(way)[way.groups])


def _effective_df(way: Dependence) -> float:
    """Unequal clusters leave fewer clusters' worth of evidence."""
    return min(way.df, max(round(1 / (_shares(way) ** 2 @ way.counts) - 1, 1), 1))


def _left_out(fit: Any) -> tuple[np.ndarray, np.ndarray]:
    """By row: how far one observation's log-likelihood falls when its unit is left out, and how
    many parameters rest on that unit alone."""
    dependence = fit.dependence
    rows = np.ones(len(dependence.frequencies))
    if not fit.has_hessian or not fit.k:
        return rows * fit.k / fit.n, 0 * rows

    def drops(way: Dependence) -> np.ndarray:
        return (fit.jackknife.by(way).by_unit.drops / np.maximum(way.sums(rows), 1))[way.groups]

    alone = [fit.jackknife.by(way).by_unit.alone[way.groups] for way in dependence.ways]
    return dependence.combined(drops)[0], np.sum(alone, 0)
