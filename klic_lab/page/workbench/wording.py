"""The library's sentences and steps as Markdown, for a reader who has a form and no Python."""

import re
from collections.abc import Iterable, Mapping, Sequence

import sympy as sp

from klic_lab.checker.names import LETTER_NAMES
from klic_lab.checker.typeset import prose, wrapped
from klic_lab.symbolic.printers import tex
from klic_lab.symbolic.typeset import Steps

from .density import Density

_GREEK = {name: letter for letter, name in reversed(LETTER_NAMES.items())}
_LONGEST_STEP = 8000  # characters of TeX, which fill some ten screens of a phone


def in_letters(sentence: str) -> str:
    """A sentence with α^2 for alpha**2. In "U is beta" and "gamma(a)" the word stays."""
    sentence = re.sub(r"\b([fg])\((?:(\w+)=\2(?:, )?)*\)", r"\1", sentence)  # a typed density
    sentence = sentence.replace("**", "^").replace("*", "·")
    return re.sub(r"(?<!is )\b[a-z]+\b(?!\()", lambda word: _GREEK.get(word[0], word[0]), sentence)


def math(formula: str) -> str:
    return f"${formula}$"


def display(formula: str) -> str:
    return f"$$\n{formula}\n$$"


def named(family: str, values: Mapping[str, sp.Expr]) -> str:
    """A family of the catalogue with some values, such as Gamma(shape = α, scale = 2)."""
    settings = (f"{name} = " * (str(v) != name) + math(tex(v)) for name, v in values.items())
    return family + f"({', '.join(settings)})" * bool(values)


def written_out(typed: Density) -> str:
    """A typed density as it was read, with its support and its parameters."""
    ranges = [
        _between(s, domain.start, domain.end, (not domain.left_open, not domain.right_open))
        for s, domain in typed.ranges.items()
    ]
    ranges += [f"{tex(symbol)} = {tex(value)}" for symbol, value in typed.values.items()]
    where = f", where {joined([*map(math, ranges)])}" * bool(ranges)
    density = wrapped(f"{typed.name}(x) = {typed.typeset}")
    known = f", with {joined([math(tex(s)) for s in typed.known])} known" * bool(typed.known)
    return f"{density} for {math(_values_of(*typed.support))}{where}{known}"


def joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _values_of(low: sp.Expr, high: sp.Expr, discrete: bool) -> str:
    """A support in TeX."""
    if not discrete:
        return _between(sp.Symbol("x"), low, high)
    if (count := high - low).is_Integer and count < 3:
        return "x = " + ", ".join(tex(low + i) for i in range(count + 1))
    last = "" if high == sp.oo else f", {tex(high)}"
    return rf"x = {tex(low)}, {tex(low + 1)}, \dots{last}"


def _between(
    symbol: sp.Symbol, low: sp.Expr, high: sp.Expr, closed: Iterable[bool] = (False, False)
) -> str:
    """A range in TeX."""
    below, above = (r"\le" if is_closed else r"\lt" for is_closed in closed)
    if high == sp.oo and low != -sp.oo:
        return rf"{tex(symbol)} {below.replace('l', 'g')} {tex(low)}"
    return f"{tex(low)} {below} {tex(symbol)} {above} {tex(high)}"


def steps_in_markdown(steps: Steps, widest: float) -> list[str]:
    """Each step, with a display of its own for each formula, broken at ``widest`` letters."""
    found: list[str] = []
    for step in steps.as_shown():
        rows = [display(" ".join(row)) for line in step.lines for row in line.rows(widest)]
        if sum(map(len, rows)) > _LONGEST_STEP:
            rows = ["*This is too long to show. Numbers for some letters may shorten it.*"]
        blocks = "\n\n".join([prose(in_letters(step.text)), *rows])
        if step.text == "where":
            found[-1] += f"\n\n{blocks}"
        else:
            found.append(blocks)
    return found
