"""Sentences and formulas, typeset in Jupyter and plain in a terminal."""

import re
from collections.abc import Iterable
from textwrap import wrap
from typing import NamedTuple

import sympy as sp

from klic_lab.limits import deriving

from .layout import Named, name_in_tex, subscripted
from .printers import positive_first, tex, text, width

_WIDTH = 64
_WIDEST = 34  # characters of formula that fit across a phone
_LABELS = {
    "log f": r"\log f",
    "log g - log f": r"\log g - \log f",
    "l": r"\ell",
    "E[T]": r"\mathrm{E}\, T",
    "E[T^2]": r"\mathrm{E}\, T^2",
    "E[v]": r"\mathrm{E}\, v",
    "Var[T]": r"\operatorname{Var} T",
    "Var[m]": r"\operatorname{Var} m",
    "H": r"\nabla^2 \log f",
    "E[s]": r"\mathrm{E}_g\, s",
    "eigenvalues": r"\lambda",
    "penalty": r"\operatorname{tr}(I^{-1} J)",
    "KL": r"\mathrm{KL}",
    "V_empirical": r"V_{\mathrm{empirical}}",
}


class Line(NamedTuple):
    """``name = formula``; or, without a name, an equation or an inequality."""

    name: str
    formula: sp.Basic

    def __str__(self) -> str:
        formula = self._unwrapped()
        if isinstance(formula, sp.Eq):
            return f"{text(formula.lhs)} = {text(formula.rhs)}"
        shown = text(formula.tolist() if formula.is_Matrix else formula)
        return f"{self.name} = {shown}" if self.name else shown

    def rows(self, widest: float = _WIDEST) -> list[tuple[str, str]]:
        """The two sides of each row, in TeX. A matrix that is too wide goes entry by entry."""
        formula = self._unwrapped()
        if isinstance(formula, sp.Eq):
            # A side that runs over several rows meets the equals sign on its last.
            left = _broken(formula.lhs, widest).replace("{aligned}[t]", "{aligned}[b]")
            return [(left, "= " + tex(formula.rhs))]
        if not self.name:
            return [("", tex(formula))]
        name = _label(self.name)
        if not formula.is_Matrix or (formula.cols > 1 and width(formula) <= widest):
            return [(name, "= " + _broken(formula, widest))]
        if formula.cols == 1 and width(formula) <= widest / 2:
            return [(name, "= " + tex(formula))]
        name = name if re.fullmatch(r"\\?[a-zA-Z]+", name) else f"({name})"
        column, mirrored = formula.cols == 1, formula == formula.T
        return [
            (f"{name}_{{{i + 1}{'' if column else j + 1}}}", "= " + _broken(formula[i, j], widest))
            for i in range(formula.rows)
            for j in range(i if mirrored else 0, formula.cols)
        ]

    def _unwrapped(self) -> sp.Basic:
        single = self.formula.is_Matrix and self.formula.shape == (1, 1)
        return self.formula[0] if single else self.formula


class Step(NamedTuple):
    """A sentence, and the formulas that it introduces."""

    text: str
    lines: tuple[Line, ...] = ()


class Steps(tuple[Step, ...]):
    """A sequence of steps. An integral or a sum is written out once, and named A₁, A₂, …."""

    abbreviate: bool

    def __new__(cls, steps: Iterable[Step], abbreviate: bool = True) -> "Steps":
        made = super().__new__(cls, steps)
        made.abbreviate = abbreviate
        return made

    def as_shown(self) -> Iterable[Step]:
        """The steps with names for their integrals and sums, and a step "where" for new names."""
        names: dict[sp.Basic, sp.Symbol] = {}
        known: dict[sp.Basic, sp.Symbol] = {}
        for words, lines in self:
            new = []
            for part in (t for line in lines if self.abbreviate for t in _totals(line.formula)):
                # Integrals that differ only in the letter of their variable share a name.
                if (key := part.as_dummy()) not in known:
                    known[key] = sp.Symbol(f"A_{len(known) + 1}")
                    inner = part.func(part.function.xreplace(names), *part.limits)
                    new.append(Line(known[key].name, inner))
                names[part] = known[key]
            yield Step(words, tuple(Line(n, formula.xreplace(names)) for n, formula in lines))
            if new:
                yield Step("where", tuple(new))

    def __repr__(self) -> str:
        return "\n".join(
            row
            for step in self.as_shown()
            for row in (step.text, *(f"    {line}" for line in step.lines))
        )

    def _repr_markdown_(self) -> str:
        """Preferred in a browser, where the sentences can then wrap."""
        blocks = []
        for step in self.as_shown():
            blocks += [re.sub(r"[^\w\s,.]|_", _entity, step.text), displayed(step.lines)]
        return "\n\n".join(filter(None, blocks))

    def _repr_latex_(self) -> str:
        rows = []
        for step in self.as_shown():
            rows += [rf"& \text{{{words}}}" for words in wrap(_plain(step.text), _WIDTH)]
            rows += [rf"& \quad {' '.join(row)}" for line in step.lines for row in line.rows()]
        return r"$\displaystyle \begin{aligned}" + r" \\[3pt] ".join(rows) + r"\end{aligned}$"


class Summarised:
    """Gives a result its terminal and Jupyter forms from one ``_summary``."""

    def _summary(self) -> Steps:
        raise NotImplementedError

    @deriving()
    def __repr__(self) -> str:
        return repr(self._summary())

    @deriving()
    def _repr_markdown_(self) -> str:
        return self._summary()._repr_markdown_()

    def _repr_latex_(self) -> str:
        return self._summary()._repr_latex_()


def displayed(lines: Iterable[Line]) -> str:
    """A Markdown display of the lines, in which short ones share a row."""
    rows: list[str] = []
    room = 0.0
    for line in lines:
        parts, size = line.rows(), width(line.formula) + len(line.name) + 5
        if len(parts) == 1 and size <= room:
            rows[-1] += r", \qquad " + " ".join(parts[0])
            room -= size
        else:
            rows += map(" &".join, parts)
            room = _WIDEST - size if len(parts) == 1 else 0
    body = r" \\[6pt] ".join(rows)
    return body and f"$$\n\\begin{{aligned}} {body} \\end{{aligned}}\n$$"


def _label(name: str) -> str:
    if name.startswith("dl/d"):
        return rf"\frac{{\partial \ell}}{{\partial\, {name_in_tex(name[4:])}}}"
    return _LABELS.get(name) or (subscripted(name) if "_" in name else name)


def _entity(mark: re.Match) -> str:
    return f"&#{ord(mark[0])};"


def _broken(formula: sp.Basic, widest: float) -> str:
    """TeX in which a long sum, alone or as a factor, runs on over several rows."""
    total = max(sp.Mul.make_args(formula), key=width)
    if not total.is_Add or width(formula) <= widest:
        return tex(formula)
    rows, used = [""], 0.0
    for term in positive_first(total):
        if used and used + width(term) > widest:
            rows, used = [*rows, "{}"], 0
        minus = term.could_extract_minus_sign()
        rows[-1] += (" - " if minus else " + " if rows[-1] else "") + tex(-term if minus else term)
        used += width(term) + 2
    if total != formula:
        multiple = sp.Mul(*(factor for factor in formula.args if factor != total))
        front = rf"\left({tex(multiple)}\right)" if multiple.is_Add else tex(multiple)
        rows[0] = r"\times \Big[" + rows[0]
        rows[-1] += r"\Big]"
        rows.insert(0, front)
    return r"\begin{aligned}[t] &" + r" \\ &".join(rows) + r"\end{aligned}"


def _totals(e: sp.Basic) -> list[sp.Basic]:
    if isinstance(e, sp.Integral | sp.Sum):
        return [e]
    shown = e.args if not isinstance(e, Named) else ()
    return [total for part in (e if e.is_Matrix else shown) for total in _totals(part)]


def _plain(words: str) -> str:
    """Text that stays text inside TeX, whatever a user called a family or a symbol."""
    return re.sub(r"[\\$%#&^~{}<>_]", " ", words)
