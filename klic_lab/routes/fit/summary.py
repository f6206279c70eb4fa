"""The table and sentences that show a fit."""

from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.errors import KlicError, listing
from klic_lab.report import Report

_MOST_ROWS = 30


def summarise(fit: Any) -> Report:
    """What a `Fit` prints."""
    seen, notes, dependence = fit.observations, fit.observations.notes, fit.dependence
    try:
        table = fit.summary().rename_axis(columns=None)
        table = table.drop(columns="se_model") if seen.pseudo else table
        notes += _on_errors(fit, table.pop("df"))
    except KlicError as error:
        table = fit.params.to_frame("estimate")
        notes.append(str(error))
    if (hidden := _left_out(table, seen.columns_by_term)).any():
        notes.append(
            f"{hidden.sum():,} coefficients are not shown, from {table.index[hidden][0]} to "
            f"{table.index[hidden][-1]}; summary() has them all."
        )
    if fit.status == "boundary":
        limits = fit.params[fit.estimates.escape[0] != 0]
        shown = " and ".join(f"{name} = {value:g}" for name, value in limits.items())
        notes.append(f"The maximum is on the boundary, at {shown}, which has no standard error.")
    if "trials" in seen.columns and seen.columns["trials"].max() > 1:
        notes.append(
            "n counts rows, not trials, in the sandwich and the criteria. If the trials are "
            "independent, fit Bernoulli with weights=."
        )
    counts = [f"n = {fit.n}", f"k = {fit.k}"]
    if seen.event is not None:
        counts.append(f"{np.sum(seen.frequencies * (1 - seen.event)):.0f} censored")
    if not dependence.independent:
        counts.append(str(dependence))
    if fit.model.link:
        counts.append(f"{fit.model.link} link on {fit.model.driven}")
    labels = {"loglik": "log-likelihood", "aic": "AIC", "aicc": "AICc", "bic": "BIC", "tic": "TIC"}
    if seen.pseudo:
        labels = {"loglik": "pseudo-log-likelihood", "tic": "TIC"}
    criteria = ", ".join(f"{label} {_shown(fit, name)}" for name, label in labels.items())
    title = f"{shorten(fit.name, 200, placeholder=' …')} ({', '.join(counts)})"
    return Report(title, table[~hidden] if len(table) else None, [criteria, *notes])


def _on_errors(fit: Any, df: pd.Series) -> list[str]:
    """Which variance and law the table uses, and why any of its errors are missing."""
    information, dependence, notes = fit.information(), fit.dependence, []
    unit = "row" if dependence.independent else dependence.unit
    if df.notna().any():
        least, most = df.min(), df.max()
        degrees = f"{least:g} or more" if most == np.inf else f"{least:g} to {most:g}"
        law = f"t on {f'{least:g}' if least == most else degrees} df"
        notes.append(
            f"se is the jackknife's, leaving out each {unit}; the 95% intervals and tests use "
            f"{'the normal law' if least == np.inf else law}."
            + " se_model trusts the model."
            * (not fit.observations.pseudo)
        )
    lone = information.rests_on_one_unit(information.jacobian)
    if lone.any():
        used = dependence.frequencies > 0
        rows = np.zeros_like(used)
        for way in dependence.ways:
            first = ~pd.Series(np.where(used, way.groups, -1)).duplicated().to_numpy()
            rows |= (fit.jackknife.by(way).moves.alone > 0)[way.groups] & used & first
        where = f"the {unit} of " * (not dependence.independent) + fit.observations.rows_named(rows)
        notes.append(
            f"No robust error exists for {listing(list(fit.names[lone]), 3)}: without some one "
            f"{unit}, {'each' if lone.sum() > 1 else 'it'} is not identified (see {where})."
        )
    if (tied := df.isna().to_numpy() & ~lone & ~information.on_boundary).any():
        notes.append(
            f"No robust error exists for {listing(list(fit.names[tied]), 3)}, whose scores "
            f"are all alike from {unit} to {unit}."
        )
    if (negative := np.isnan(information.deviations) & df.notna().to_numpy()).any():
        notes.append(
            f"The plain sandwich, .se, is missing for {listing(list(fit.names[negative]), 3)}: "
            "its two-way variance V₁ + V₂ − V₁₂ is negative. The table's is at least V₁ and V₂."
        )
    return notes


def _left_out(table: pd.DataFrame, terms: dict[str, list[str]]) -> np.ndarray:
    """The rows that a long table can best spare: wide terms, then coefficients with no error."""
    hidden = np.zeros(len(table), bool)
    coefficients = table.index.isin([name for names in terms.values() for name in names])
    spare = [table.index.isin(names) for names in terms.values() if len(names) > 10]
    spare.sort(key=np.count_nonzero, reverse=True)
    if "se" in table:
        spare.append(coefficients & table["se"].isna().to_numpy())
    for rows in spare:
        hidden |= rows & (np.count_nonzero(~hidden) > _MOST_ROWS)
    return hidden | coefficients & (np.cumsum(~hidden) > _MOST_ROWS)


def _shown(fit: Any, name: str) -> str:
    try:
        return f"{getattr(fit, name):.2f}"
    except KlicError:
        return "does not exist"
