"""How every result prints: a title, some sentences and a table, as text or as HTML."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from klic_lab.progress import shows_progress

if TYPE_CHECKING:
    from collections.abc import Sequence

    import pandas as pd

# Where a spreadsheet may start a cell: some are set to split lines at semicolons or tabs instead.
CELL_START = r"(?<![^;\t\r\n])"
FORMULA = r"""(?=[ "]*[=+\-@])"""
_MODEL_NAME = re.compile(r"([^:]+): (?:(.+?) ?~ ?)?(.+)")
_LONGEST_TERMS = 40


@dataclass(frozen=True)
class Report:
    title: str
    table: "pd.DataFrame | None" = None
    notes: "Sequence[str]" = ()


class Reported:
    """Gives a result its terminal and Jupyter forms from one ``_report``."""

    def _report(self) -> Report:
        raise NotImplementedError

    @shows_progress("Summarising")
    def __repr__(self) -> str:
        report = self._report()
        tables = [] if report.table is None else [report.table.to_string(**_cells(report.table))]
        return "\n".join([report.title, *tables, *report.notes])

    @shows_progress("Summarising")
    def _repr_html_(self) -> str:
        report = self._report()
        table = (
            "" if report.table is None else report.table.to_html(border=0, **_cells(report.table))
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in report.notes)
        # The two "ignore" classes stop MathJax from reading a $ in a column name as TeX.
        return (
            '<div class="klic-report tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(report.title)}</strong></p>{table}{notes}</div>"
        )


def spreadsheet_text(text: str) -> str:
    """Text for a CSV file, with an apostrophe before whatever a spreadsheet would evaluate."""
    return re.sub(CELL_START + FORMULA, "'", text)


def short_names(names: Iterable[Any]) -> list[str]:
    """Names such as "Poisson: y ~ x + z", cut down to what tells the models apart."""
    names = [str(name) for name in names]
    matches = [found for name in names if (found := _MODEL_NAME.fullmatch(name))]
    if len(matches) < len(names):
        return names
    families, responses, sides = (
        list(part) for part in zip(*(m.groups() for m in matches), strict=True)
    )
    if len(set(responses)) > 1:
        return names
    if len(set(sides)) == 1:
        short = families
    else:
        short = _without_common_terms(sides)
        if len(set(families)) > 1:
            short = [f"{family}: {side}" for family, side in zip(families, short, strict=True)]
    return short if len(set(short)) == len(names) else names


def _without_common_terms(sides: list[str]) -> list[str]:
    """Long right sides, with dots for the terms that all of them share."""
    terms = [re.split(r" \+ (?![^()]*\))", side) for side in sides]
    common = set(terms[0]).intersection(*terms[1:])
    if max(map(len, sides)) <= _LONGEST_TERMS or len(common) < 2:
        return sides
    own = [[term for term in each if term not in common] for each in terms]
    first = next(term for term in terms[0] if term in common)
    return [" + ".join([first, "…", *each]) for each in own]


def number(value: float) -> str:
    """Five significant digits, without an exponent up to a billion."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e9 else f"{value:.5g}"


def _cells(table: "pd.DataFrame") -> dict[str, Any]:
    formats = [_column_format(column) for _, column in table.items()]
    return {"formatters": formats, "float_format": number, "na_rep": "–"}


def _column_format(column: "pd.Series") -> Callable[[Any], str] | None:
    """One number of decimals down a column of floats, unless their sizes are too far apart."""
    if column.dtype.kind != "f":
        return None
    if "pvalue" in str(column.name).replace("-", ""):
        return lambda value: f"{value:.4f}" if value >= 1e-3 else f"{value:.2g}"
    powers = [math.floor(math.log10(abs(value))) for value in column if 0 < abs(value) < math.inf]
    if not powers:
        return number
    decimals = max(0, 2 - min(powers), 4 - max(powers))
    if decimals > 7 or max(powers) + decimals > 12:
        return lambda value: f"{value:.4g}"
    return lambda value: f"{value:.{decimals}f}"
