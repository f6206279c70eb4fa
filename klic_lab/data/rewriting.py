"""The Python code within a formula: the names that it uses, and arithmetic that cannot overflow."""

import ast
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.errors import KlicError

from .transforms import TRANSFORMS
from .weighted import CORRECTIONS

FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **{name: getattr(np, name) for name in ("sqrt", "log1p", "abs", "sin", "cos", "pi")},
    **{function.__name__: function for function in (int, float, str, bool, len)},
    "exp10": lambda x: 10**x,  # formulaic's is x**10
}
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert, ast.Not)
_METHODS = {side + name for side in ("", "r") for name in ("add", "sub", "mul", "pow")}
_METHODS |= {"subtract", "multiply", "diff", "dot", "prod", "cumprod"}


def _tree(code: str) -> ast.expr:
    pieces = code.strip().split("`")
    pieces[1::2] = [f"Q({name!r})" for name in pieces[1::2]]
    try:
        return ast.parse("".join(pieces), mode="eval").body
    except SyntaxError as error:
        raise KlicError("invalid_input", f"Cannot read {code!r}: {error.msg}.") from error


def _name_of(node: ast.AST) -> Any:
    """The name that a node looks up, bare or as ``Q("name")``; None for any other node."""
    if isinstance(node, ast.Call) and _name_of(node.func) == "Q" and node.args:
        return getattr(node.args[0], "value", None)
    return getattr(node, "id", None)


@lru_cache(maxsize=1024)
def names_in_code(code: str) -> dict[str, str]:
    """Each name that the code looks up, and how: "called", as a "category", or "within" it."""
    nodes = list(ast.walk(_tree(code)))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    called = {call.func for call in calls}
    found = {_name_of(call.func): "called" for call in calls}
    found |= {_name_of(node): "within" for node in nodes if node not in called}
    found |= {_name_of(c.args[0]): "category" for c in calls if _name_of(c.func) == "C" and c.args}
    found |= {_name_of(n.value): "category" for n in nodes if getattr(n, "attr", "") == "str"}  # type: ignore[attr-defined]
    return {name: role for name, role in found.items() if isinstance(name, str)}


def function_of(node: ast.AST) -> Any:
    """The known function that a node calls, such as ``log`` or ``np.log``; else None."""
    match node:
        case ast.Call(ast.Name(name)):
            return FUNCTIONS.get(name)
        case ast.Call(ast.Attribute(ast.Name("np"), name)):
            return getattr(np, name, None)
    return None


@lru_cache(maxsize=1024)
def rewritten(code: str, columns: tuple[str, ...]) -> str:
    """The code with its columns as ``_columns[name]``, and its arithmetic done in floats.

    Each stateful transform keeps its state in ``_state``, under the call as it was written.
    """
    return ast.unparse(_Rewriter(columns).stored(_tree(code)))


def _call(name: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), [argument], [])


def entry(mapping: str, key: Any) -> ast.expr:
    """The code ``mapping[key]``."""
    return ast.Subscript(ast.Name(mapping), ast.Constant(key))


class _Rewriter(ast.NodeTransformer):
    def __init__(self, columns: tuple[str, ...]) -> None:
        self.columns = columns

    def stored(self, node: ast.expr) -> ast.expr:
        """Like `visit`, but a column on its own keeps its categories."""
        name = _name_of(node)
        return entry("_columns", name) if name in self.columns else self.visit(node)

    def number(self, node: ast.expr) -> ast.expr:
        return _call("_number", self.visit(node))

    def visit(self, node: Any) -> Any:
        if _name_of(node) in self.columns:
            return _call("_plain", self.stored(node))
        match node:
            case ast.BinOp(left, sign, right) if not isinstance(sign, _BITWISE):
                return ast.BinOp(self.number(left), sign, self.number(right))
            case ast.UnaryOp(sign, operand) if not isinstance(sign, _BITWISE):
                return ast.UnaryOp(sign, self.number(operand))
            case ast.Attribute(value, "cat"):
                return ast.Attribute(self.stored(value), "cat")
            case ast.Attribute(value, name) if name in _METHODS and _name_of(value) != "np":
                return ast.Attribute(self.number(value), name)
        return super().visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name, function = getattr(node.func, "id", None), function_of(node)
        written = ast.unparse(node)
        numeric = isinstance(function, np.ufunc) and any("d" in kind for kind in function.types)
        numeric |= name in (*CORRECTIONS, "exp10") or getattr(node.func, "attr", "") in _METHODS
        visit = self.number if numeric else self.stored if name in ("C", "I") else self.visit
        keywords = [self.generic_visit(keyword) for keyword in node.keywords]
        if name in CORRECTIONS:
            keywords.append(ast.keyword("_state", entry("_state", written)))
        called = node.func if name else self.visit(node.func)
        return ast.Call(called, list(map(visit, node.args)), keywords)  # type: ignore[arg-type]


def _number(values: Any) -> Any:
    """Booleans and integers as floats, so that True + True is 2 and year**6 does not wrap."""
    return values.astype(float) if getattr(values, "dtype", np.dtype("O")).kind in "biu" else values


def _plain(column: pd.Series) -> pd.Series:
    """A column as code sees it, whether or not it is used elsewhere as a category."""
    if isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered:
        column = pd.Series(np.asarray(column))
    return column.astype(float) if column.dtype.kind in "iu" else column


NAMESPACE = FUNCTIONS | {"_number": _number, "_plain": _plain}
