"""Run a notebook's supplied cells as the site is built, since a browser has no SciPy or pandas.

A page shows what they print, and hands the values that they define to its pads.
"""

import ast
import io
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import sympy as sp
from nbformat.v4 import new_output

from klic_lab.exercises.encoding import Json, decode, encode

MOST_VALUES = 20_000  # beyond which a pad runs the cell itself
FEW_VALUES = 12


@dataclass(eq=False)
class Supplied:
    """What came of one cell.

    Attributes:
        for_pad: Its ``values`` as data, and its ``code`` if some are too large for that.
        names: The variables that a pad gets from it.
        frames: Those of them that were data frames, and are dicts of arrays there.
        absent: Those that only a notebook can hold, such as fits.
        tables: The text of each long array and data frame that it did not print.
    """

    outputs: list[Any] = field(default_factory=list)
    for_pad: Json = field(default_factory=lambda: {"values": {}})
    names: list[str] = field(default_factory=list)
    frames: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    tables: dict[str, str] = field(default_factory=dict)


@contextmanager
def as_in_a_browser() -> Iterator[None]:
    """Make importing SciPy or pandas fail."""
    present = {name: import_module(name) for name in ("scipy", "pandas")}
    sys.modules.update(dict.fromkeys(present))
    try:
        yield
    finally:
        sys.modules.update(present)


def only_shows_numbers(code: str) -> bool:
    """Whether a cell just takes values from ``lab.given`` and prints them."""

    def is_given(node: ast.expr) -> bool:
        parts = node.elts if isinstance(node, ast.Tuple) else [node]
        return all(
            isinstance(part, ast.Attribute) and ast.unparse(part.value) == "lab.given"
            for part in parts
        )

    return all(
        isinstance(line, ast.Expr) or (isinstance(line, ast.Assign) and is_given(line.value))
        for line in ast.parse(code).body
    )


def in_words(symbols: list[sp.Symbol]) -> str:
    """What a cell that only declares symbols says, as Markdown."""
    kinds = defaultdict(list)
    for symbol in symbols:
        facts = (fact for fact in ("positive", "integer", "real") if symbol.assumptions0.get(fact))
        kinds[next(facts, "")].append(f"`{symbol}`")
    groups = (", ".join(names) + f" ({kind})" * bool(kind) for kind, names in kinds.items())
    return f"Symbols: {'; '.join(groups)}."


def run(code: str, variables: dict[str, Any]) -> Supplied:
    """Run a cell among the notebook's ``variables``."""
    module, cell = ast.parse(code), Supplied()
    assigned = [
        node.id
        for line in module.body
        if isinstance(line, ast.Assign)
        for node in ast.walk(ast.Tuple(line.targets))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    last = module.body.pop().value if module.body and type(module.body[-1]) is ast.Expr else None
    with redirect_stdout(io.StringIO()) as printed, _showing_figures(variables) as figures:
        exec(compile(module, "cell", "exec"), variables)
        value = eval(compile(ast.Expression(last), "cell", "eval"), variables) if last else None
        if isinstance(value, pd.DataFrame):
            figures.append(new_output("display_data", {"text/html": value._repr_html_()}))
        elif value is not None:
            print(_labelled(ast.unparse(last), value))
    text = printed.getvalue()
    # Such a cell's code is not shown, so what it prints must name every value.
    if only_shows_numbers(code) and not all(f"{name} =" in text for name in assigned):
        text = "\n".join(_labelled(name, variables[name]) for name in assigned)
    cell.outputs = [new_output("stream", name="stdout", text=text)] * bool(text) + figures

    for name in dict.fromkeys(assigned):
        _keep(cell, name, variables[name], text, code)
    return cell


def _labelled(label: str, value: Any) -> str:
    return f"{label} =\n{value}" if "\n" in str(value) else f"{label} = {value}"


def _keep(cell: Supplied, name: str, value: Any, printed: str, code: str) -> None:
    size = _size(value)
    if size > MOST_VALUES:
        cell.for_pad["code"] = code
        cell.names.append(name)
        return
    if isinstance(value, pd.DataFrame):
        data = encode({column: value[column].to_numpy() for column in value})
        cell.frames.append(name)
    else:
        try:
            data = encode(value.to_numpy() if isinstance(value, pd.Series) else value)
            with as_in_a_browser():
                decode(data)
        except (TypeError, ImportError):
            cell.absent.append(name)
            return
    cell.for_pad["values"][name] = data
    cell.names.append(name)
    if hasattr(value, "size") and size > FEW_VALUES and str(value) not in printed:
        cell.tables[name] = _table(value)


def _size(value: Any) -> int:
    """How many numbers a value holds in arrays and tables."""
    if isinstance(value, dict | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return value.size if isinstance(value, np.ndarray | pd.Series | pd.DataFrame) else 0


def _table(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return value.to_string(index=False)
    return np.array2string(np.asarray(value), 40, threshold=MOST_VALUES, suppress_small=True)


@contextmanager
def _showing_figures(variables: dict[str, Any]) -> Iterator[list[Any]]:
    """The outputs of ``plt.show()``, drawn as the chapters' figures are."""
    outputs: list[Any] = []
    if (plt := variables.get("plt")) is None:
        yield outputs
        return
    from klic_lab.plots import svg, use_style

    def show() -> None:
        axes = plt.gca()
        alt = f"A plot of {axes.get_ylabel()} against {axes.get_xlabel()}."
        data = {"image/svg+xml": svg.render(plt.gcf())}
        outputs.append(new_output("display_data", data, metadata={"alt": alt}))
        plt.close()

    plt.switch_backend("agg")
    with plt.rc_context(), mock.patch.object(plt, "show", show):
        use_style()
        yield outputs
