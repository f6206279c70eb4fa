"""Fits side by side, as a paper prints them."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.arguments import whole_number
from klic_lab.contract.fitted import Errors, Scored, provides
from klic_lab.errors import KlicError, listing, unknown_name
from klic_lab.limits import Cost
from klic_lab.progress import shows_progress
from klic_lab.report import Report, Reported, short_names, spreadsheet_text

from .candidates import by_name

_FIGURES = {
    "n": "n",
    "k": "k",
    "loglik": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "tic": "TIC",
}
_ERRORS = {"sandwich": "Sandwich", "model": "Model-based", "HC1": "HC1", "jackknife": "Jackknife"}
_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "…": r"\ldots{}",
    "–": "--",
    "\n": " ",
}


@dataclass(frozen=True, eq=False, repr=False)
class Table(Reported):
    """What `table` returns. Each data frame has a column for each model, and is not rounded.

    Attributes:
        params: The estimates; nan where a model lacks the parameter.
        se: Their standard errors; nan also where none exists.
        figures: n, k, the log-likelihood and the criteria; nan where one does not exist.
        notes: The kind of errors, and why anything is missing.
        digits: The significant digits that the screen and LaTeX show.
    """

    params: pd.DataFrame
    se: pd.DataFrame
    figures: pd.DataFrame
    notes: Sequence[str]
    digits: int

    def _cells(self) -> list[list[str]]:
        """A label and a text for each model, for each printed line."""
        lines = []
        for (name, params), se in zip(self.params.iterrows(), self.se.to_numpy(), strict=True):
            errors = [f"({self._rounded(error)})" for error in se]
            lines.append([str(name), *params.map(self._rounded).where(params.notna(), "")])
            lines.append(["", *np.where(params.notna(), errors, "").tolist()])
        for name, row in self.figures.iterrows():
            decimals = 0 if name in ("n", "k") and not (row % 1).any() else 1
            lines.append([name, *("–" if np.isnan(x) else f"{x:.{decimals}f}" for x in row)])
        return lines

    def _rounded(self, value: float) -> str:
        if np.isnan(value):
            return "–"
        text = f"{value:#.{self.digits}g}"
        return f"{value:.0f}" if 1 <= abs(value) < 1e9 and "e" in text else text.rstrip(".")

    def _report(self) -> Report:
        cells = pd.DataFrame(self._cells()).set_index(0).set_axis(self.params.columns, axis=1)
        return Report("Fits side by side", cells.rename_axis(None), self.notes)

    def to_latex(self) -> str:
        """A ``tabular`` for the package booktabs, followed by the notes, as a string."""

        def number(cell: str) -> str:
            if not re.search(r"\d|inf", cell):
                return _latex(cell)
            cell = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", cell)
            return "$" + cell.replace("inf", r"\infty") + "$"

        head = " & ".join(["", *map(_latex, self.params.columns)]) + r" \\"
        body = [
            " & ".join([_latex(name), *map(number, rest)]) + r" \\" for name, *rest in self._cells()
        ]
        body.insert(2 * len(self.params), r"\midrule")
        begin = rf"\begin{{tabular}}{{l{'c' * self.params.shape[1]}}}"
        lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, "", _latex(" ".join(self.notes))])

    def to_csv(self, path: str | Path | None = None) -> str:
        """The text of a CSV file with every digit, which is also saved if a path is given."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["name", "kind", *map(spreadsheet_text, map(str, self.params.columns))])
        parts = {"estimate": self.params, "se": self.se}
        rows = [(name, kind, part) for name in self.params.index for kind, part in parts.items()]
        for name, kind, part in rows + [(name, "fit", self.figures) for name in self.figures.index]:
            values = ["" if np.isnan(value) else value for value in part.loc[name]]
            writer.writerow([spreadsheet_text(str(name)), kind, *values])
        if path is not None:
            Path(path).write_text(text.getvalue(), "utf-8-sig")  # the mark that Excel looks for
        return text.getvalue()


@shows_progress("Finding the errors")
def table(
    fits: Any, *, errors: Errors = "jackknife", keep: Sequence[str] | None = None, digits: int = 3
) -> Table:
    """Estimates, standard errors and criteria of several fits, a column for each.

    Args:
        fits: A dict by heading, or a list. They need not share their data, but their criteria
            can be compared only if they do.
        errors: As in `Fit.summary`.
        keep: The parameters or terms to show, in order; by default all.
        digits: Significant digits for the estimates and their errors.

    Returns:
        A `Table`, which prints itself and has ``to_latex`` and ``to_csv``.

    Example:
        >>> import klic_lab as kl
        >>> quine = kl.datasets.quine()
        >>> fits = [kl.fit(F, "days ~ eth", data=quine) for F in (kl.Poisson, kl.NegativeBinomial)]
        >>> kl.table(fits).params.round(2)
                   Poisson  NegativeBinomial
        Intercept     3.06              3.06
        eth[T.N]     -0.56             -0.56
        size           NaN              1.16
    """
    if errors not in _ERRORS:
        raise unknown_name("kind of errors", errors, _ERRORS)
    named = by_name(fits, "table")
    cells = sum(50 + len(fit.params) for fit in named.values())
    Cost(calls=10 * cells).check(f"A table of {len(named):,} fits", "Give fewer.")
    if not isinstance(fits, dict | pd.Series):
        named = dict(zip(short_names(list(named)), named.values(), strict=True))
    notes = [f"{_ERRORS[errors]} standard errors are in parentheses."]

    def or_nan(name: Any, compute: Any, *arguments: Any) -> Any:
        try:
            return compute(*arguments)
        except KlicError as error:
            notes.append(f"{name}: {error}")
            return np.nan

    rows = _rows(list(named.values()), keep)
    params = pd.DataFrame({name: fit.params.reindex(rows) for name, fit in named.items()})
    se = pd.DataFrame(
        {name: or_nan(name, _errors, fit, errors) for name, fit in named.items()}, rows
    )
    if lone := list(rows[(se.isna() & params.notna()).loc[:, se.notna().any()].any(axis=1)]):
        notes.append(f"A dash for {listing(lone, 3)} means that no such error exists.")
    figures = {
        name: {label: or_nan(name, getattr, fit, key) for key, label in _FIGURES.items()}
        for name, fit in named.items()
    }
    notes += [
        f"{name} rests on {fit.dependence}."
        for name, fit in named.items()
        if not fit.dependence.independent
    ]
    digits = whole_number(digits, "digits", 1, 100)
    return Table(params, se, pd.DataFrame(figures, dtype=float), list(dict.fromkeys(notes)), digits)


def _errors(fit: Any, errors: Errors) -> pd.Series:
    if not provides(fit, Scored):
        raise KlicError("irregular", "A fit under inequalities has no standard errors.")
    return pd.Series(fit.information(errors).deviations / fit.n**0.5, fit.names)


def _rows(fits: list[Any], keep: Sequence[str] | None) -> pd.Index:
    """The parameters to show. By default, every model's coefficients come before the rest."""
    every = [name for fit in fits for name in fit.names[: getattr(fit, "coefficients", 0)]]
    every += [name for fit in fits for name in fit.names]
    if keep is None:
        return pd.Index(every).unique()
    rows: list[str] = []
    for name in [keep] if isinstance(keep, str) else keep:
        of_term = [column for fit in fits for column in getattr(fit, "terms", {}).get(name, ())]
        if name not in every and not of_term:
            raise unknown_name("parameter", name, dict.fromkeys(every))
        rows += [name] if name in every else of_term
    return pd.Index(rows).unique()


def _latex(text: Any) -> str:
    return str(text).translate(str.maketrans(_LATEX))
