"""An expression in the columns, which gives each row the same value in any later table."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.errors import KlicError, unknown_name

from .columns import read_each
from .rewriting import FUNCTIONS, NAMESPACE, entry, function_of, names_in_code, rewritten
from .tables import column_named, has_column
from .variables import Variable, typed
from .weighted import CORRECTIONS, with_weights

Columns = Mapping[str, pd.Series]

_MOST_REPEATED = 5 * 10**7
_BY_ROW = {"C", "I", "exp10", "_number", "_plain", *CORRECTIONS}
_compiled = lru_cache(maxsize=1024)(partial(compile, filename="<formula>", mode="eval"))


class Expression:
    """Code that has been evaluated on the fitted rows, with what it learned from them.

    Attributes:
        written: The code as the user wrote it.
        variables: What is remembered of each column that it uses.
        code: What is run, in which a statistic such as ``x.mean()`` is an entry of ``state``.
        state: Those statistics, and the constants of transforms such as ``center`` and ``bs``.
        levels: Its categories, if it is a categorical factor of a formula.
        only_for: The fitted columns, if one row's value depends on the others, as a rank does.
    """

    def __init__(self, written: str, code: str, variables: Mapping[str, Variable]) -> None:
        self.written = written
        self.variables = {
            name: variables[name] for name in names_in_code(code) if name in variables
        }
        self.code = rewritten(code, tuple(self.variables))
        self.state: dict[str, Any] = defaultdict(dict)
        self.levels: list[Any] | None = None
        self.only_for: Columns | None = None

    def learn(self, columns: Columns, weights: np.ndarray | None) -> Any:
        """The values in the fitted rows, each of which counts as often as its weight says."""
        columns = {name: columns[name] for name in self.variables}
        if _needs_every_digit(self.code):
            self._check_digits(columns)
        weights = None if weights is None or (weights == 1).all() or not weights.any() else weights
        if may_mix_rows := _may_mix_rows(self.code):
            self.code = ast.unparse(_Statistics(self, columns, weights).visit(ast.parse(self.code)))
        weighted = {} if weights is None else {k: with_weights(k, weights) for k in CORRECTIONS}
        values = self.run(self.code, columns, self.state, weighted)
        if may_mix_rows and not self._goes_row_by_row(columns, values, weights):
            if weights is not None:
                raise self._mixes_rows("with weights=")
            self.only_for = columns
        return values

    def __call__(self, columns: Columns) -> Any:
        """The values in new rows."""
        if self.only_for and not all(columns[k].equals(v) for k, v in self.only_for.items()):
            raise self._mixes_rows("for new rows")
        return self.run(self.code, columns, self.state)

    def run(self, code: str, columns: Columns, state: Any, functions: Any = ()) -> Any:
        names = NAMESPACE | dict(functions) | {"_columns": columns, "_state": state}
        try:
            with np.errstate(all="ignore"):
                return eval(_compiled(code), names)
        except Exception as error:  # the user's own code, which can fail in any way
            if isinstance(error, KlicError) and error.cause == "too_large":
                raise
            advice = " A power is written x**2." if "xor" in str(error) else ""
            reason = str(error).partition("\n")[0].rstrip(".")
            raise KlicError(
                "invalid_input", f"Cannot evaluate {self.written}: {reason}.{advice}"
            ) from error

    def _check_digits(self, columns: Columns) -> None:
        for name, column in columns.items():
            if column.dtype.kind == "f" and column.abs().max() >= 2**53:
                raise KlicError(
                    "too_large",
                    f"{self.written} depends on the last digits of {name!r}, and a formula's "
                    "arithmetic keeps only 15. Make it a column of the data first.",
                )

    def _goes_row_by_row(self, columns: Columns, values: Any, weights: np.ndarray | None) -> bool:
        """Whether rows keep their values when alone, and in parts of the table in another order."""
        whole = _as_array(values)
        if whole.shape[:1] != (_length(columns),) or not len(whole):
            return True  # it is no column, and will be refused as such
        rows = np.arange(len(whole)) if weights is None else np.flatnonzero(weights)
        _, distinct = np.unique(pd.factorize(whole.reshape(len(whole), -1)[rows, 0])[0], True)
        alone = rows[distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), 4), dtype=int)]]
        for some in (*alone[:, None], rows[::-2], rows[: len(rows) // 2 + 1]):
            try:
                part = _as_array(self.run(self.code, _rows_of(columns, some), self.state))
            except KlicError:
                return False
            if part.shape != whole[some].shape or not _alike(part, whole[some]):
                return False
        return True

    def _mixes_rows(self, when: str) -> KlicError:
        return KlicError(
            "invalid_input",
            f"In each row {self.written} depends on the other rows, so it has no meaning {when}. "
            "Make it a column of the data first.",
        )


def _looks_across_rows(node: ast.AST) -> bool:
    """Whether a node may use several rows at once: anything but arithmetic and known functions."""
    match node:
        case ast.Call(ast.Name(name)) if name in _BY_ROW:
            return False
        case ast.Subscript(ast.Name("_columns")):
            return False
        case ast.Call() | ast.Attribute() | ast.Subscript() | ast.BinOp(op=ast.MatMult()):
            return not isinstance(function_of(node), np.ufunc) and "_columns" in ast.unparse(node)
    return False


@lru_cache(maxsize=1024)
def _may_mix_rows(code: str) -> bool:
    return any(map(_looks_across_rows, ast.walk(ast.parse(code))))


@lru_cache(maxsize=1024)
def _needs_every_digit(code: str) -> bool:
    exact = ast.Mod | ast.FloorDiv | ast.Eq | ast.NotEq
    return any(isinstance(node, exact) for node in ast.walk(ast.parse(code)))


class _Statistics(ast.NodeTransformer):
    """Replaces each summary of whole columns by its value in the fitted rows."""

    def __init__(self, owner: Expression, columns: Columns, weights: np.ndarray | None) -> None:
        self.owner, self.columns, self.weights = owner, columns, weights

    def visit(self, node: Any) -> Any:
        if not _looks_across_rows(node):
            return self.generic_visit(node)
        code = ast.unparse(node)
        value = self.owner.run(code, self.columns, defaultdict(dict))
        several = isinstance(value, pd.Series | pd.Index | np.ndarray | pd.Categorical)
        if not (np.shape(value)[:1] != (_length(self.columns),) if several else _is_one(value)):
            return self.generic_visit(node)
        if self.weights is not None:
            if self.weights.sum() > max(_MOST_REPEATED, len(self.weights)):
                raise KlicError(
                    "too_large",
                    f"{self.owner.written} takes a statistic of the repeated rows, of which there "
                    f"may be {_MOST_REPEATED:,}. Use center or scale, or write the number.",
                )
            rows = np.repeat(np.arange(len(self.weights)), self.weights.astype(int))
            value = self.owner.run(code, _rows_of(self.columns, rows), defaultdict(dict))
        self.owner.state[code] = value
        return entry("_state", code)


def _is_one(value: Any) -> bool:
    return pd.api.types.is_scalar(value) or isinstance(value, dict | tuple)


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _rows_of(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: pd.Series(c.array.take(rows), dtype=c.dtype) for name, c in columns.items()}


def _as_array(values: Any) -> np.ndarray:
    values = getattr(values, "__wrapped__", values)  # from formulaic's FactorValues
    return np.transpose(list(values.values())) if isinstance(values, dict) else np.asarray(values)


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    if a.dtype.kind == b.dtype.kind == "f":
        return np.allclose(a, b, 1e-10, 1e-14 * np.abs(b[np.isfinite(b)]).max(initial=0), True)
    missing = pd.isna(a)
    return np.array_equal(missing, pd.isna(b)) and np.array_equal(a[~missing], b[~missing])


def fitted_columns(
    frame: pd.DataFrame, roles: Mapping[str, str]
) -> tuple[Columns, dict[str, Variable]]:
    """The columns that have these roles in some code, and what to remember of each."""
    used = [name for name, role in roles.items() if role != "called" and has_column(frame, name)]
    for name, role in roles.items():
        if name == "offset" and name not in used:
            raise KlicError("invalid_input", "Give an offset as an argument: offset='log(time)'.")
        if name not in used and (role in ("alone", "category") or name not in FUNCTIONS):
            known = FUNCTIONS if role == "called" else frame.columns
            raise unknown_name("function" if role == "called" else "column", name, known)
    declared = {name: roles[name] == "category" for name in used}
    columns = read_each(used, lambda name: typed(column_named(frame, name), declared[name]), {})
    return columns, {name: Variable(columns[name], declared[name]) for name in used}


def new_columns(frame: pd.DataFrame, expressions: Iterable[Expression]) -> Columns:
    """The columns of new rows that these expressions use, in the fitted types."""
    variables = {name: one for part in expressions for name, one in part.variables.items()}
    return read_each(variables, lambda name: variables[name].read(column_named(frame, name)), {})


def first_evaluation(
    code: str, frame: pd.DataFrame, weights: np.ndarray | None, categories: bool = False
) -> tuple[Expression, Any]:
    """An argument such as ``"log(t)"`` as an `Expression`, and its values in the fitted rows."""
    roles = {
        name: "category" if categories and role == "within" and name not in FUNCTIONS else role
        for name, role in names_in_code(code).items()
    }
    columns, variables = fitted_columns(frame, roles)
    expression = Expression(code, code, variables)
    return expression, expression.learn(columns, weights)
