"""The design matrix of a formula. formulaic codes the categories and multiplies out the terms."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.materializers.types import EvaluatedFactor, FactorValues
from formulaic.parser.types import Factor
from formulaic.utils.variables import Variable

from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress

from .columns import is_text, level_codes, numbers, refuse_new_levels, refuse_undefined
from .expressions import Expression, fitted_columns, new_columns
from .formula import names_in
from .tables import check_memory, check_size


class Columns(NamedTuple):
    """What the right side of a formula makes.

    Attributes:
        values: Columns by rows.
        names: Their names.
        recipe: Makes the same columns from new rows. Its ``transform_state`` also holds each
            factor's `Expression`.
        variables: The checked columns of the data that went into them.
        undefined: The rows of weight 0 that have no value, if there are any.
    """

    values: np.ndarray
    names: list[str]
    recipe: ModelSpec
    variables: pd.DataFrame
    undefined: np.ndarray | None


@shows_progress("Building the design")
def learn(terms: SimpleFormula, frame: pd.DataFrame, weights: np.ndarray | None) -> Columns:
    """The columns that parsed terms make from the fitted rows, with the recipe for new rows."""
    columns, variables = fitted_columns(frame, names_in(terms))
    used = np.ones(len(frame), bool) if weights is None or not weights.any() else weights > 0
    expressions, values, widths = {}, {}, {}
    for code, factor in _factors(terms).items():
        source = code if factor.eval_method is Factor.EvalMethod.PYTHON else f"Q({code!r})"
        expression = expressions[code] = Expression(code, source, variables)
        values[code] = _shaped(code, expression.learn(columns, weights), len(frame))
        expression.levels = _levels(values[code], used)
        widths[code] = _width(values[code], expression.levels)
    check_size(len(frame), sum(math.prod(widths.get(f.expr, 1) for f in t.factors) for t in terms))
    made = _design(terms, expressions, values, columns, frame.index, used)
    for expression in expressions.values():
        made.recipe.transform_state.update(expression.state)
    made.recipe.transform_state["expressions"] = expressions
    return made


def evaluate(recipe: ModelSpec, frame: pd.DataFrame) -> Columns:
    """The columns that a recipe makes from new rows."""
    check_memory(len(frame), len(recipe.column_names))
    remembered = recipe.transform_state["expressions"]
    expressions = {code: remembered[code] for code in _factors(recipe.formula)}
    columns = new_columns(frame, expressions.values())
    values = {code: _shaped(code, one(columns), len(frame)) for code, one in expressions.items()}
    return _design(recipe, expressions, values, columns, frame.index, np.ones(len(frame), bool))


def _factors(terms: Any) -> dict[str, Factor]:
    factors = (factor for term in terms for factor in term.factors)
    return {f.expr: f for f in factors if f.eval_method is not Factor.EvalMethod.LITERAL}


def _shaped(code: str, values: Any, rows: int) -> FactorValues:
    """A factor's values, with one for each row, and whatever formulaic has noted about them."""
    noted = FactorValues(values)
    values = noted.__wrapped__
    if not isinstance(values, dict | pd.Series | pd.Categorical):
        values = np.full(rows, values) if np.ndim(values) == 0 else np.asarray(values)
    if not isinstance(values, dict) and len(values) != rows:
        raise KlicError("invalid_input", f"{code} gives {len(values)} values for {rows} rows.")
    return FactorValues(values, noted.__formulaic_metadata__)


def _is_declared(values: FactorValues) -> bool:
    return values.__formulaic_metadata__.kind is Factor.Kind.CATEGORICAL


def _levels(values: FactorValues, used: np.ndarray) -> list[Any] | None:
    """The categories of the rows that are used, in order; None if the factor is numeric."""
    plain = values.__wrapped__
    if getattr(plain, "ndim", 2) > 1:
        return None
    if not (_is_declared(values) or plain.dtype.name == "category" or is_text(plain)):
        return None
    categorical = pd.Categorical(plain)
    counts = np.bincount(categorical.codes[used] + 1, minlength=len(categorical.categories) + 1)
    return categorical.categories[counts[1:] > 0].tolist()


def _width(values: FactorValues, levels: list[Any] | None) -> int:
    """About how many columns a factor makes."""
    if levels is not None:
        return max(len(levels) - 1, 1)
    return len(values) if isinstance(values, dict) else math.prod(values.shape[1:])


def _design(
    terms: SimpleFormula | ModelSpec,
    expressions: dict[str, Expression],
    values: dict[str, FactorValues],
    columns: Mapping[str, pd.Series],
    labels: pd.Index,
    used: np.ndarray,
) -> Columns:
    """Hand formulaic the factors' values. Only a row that is not ``used`` may lack one."""
    table = pd.DataFrame(columns, pd.RangeIndex(len(labels)), copy=False)
    materializer, undefined = PandasMaterializer(table), np.zeros(len(labels), bool)
    for code, factor in _factors(getattr(terms, "formula", terms)).items():
        ready, plain, levels = values[code], values[code].__wrapped__, expressions[code].levels
        if levels is not None:
            codes = level_codes(plain, levels)
            refuse_new_levels(plain, (codes < 0) & used, levels, code, labels)
            undefined |= codes < 0
            plain = pd.Series(pd.Categorical.from_codes(np.maximum(codes, 0), levels))
            coding = {} if _is_declared(ready) else {"kind": "categorical", "spans_intercept": True}
        else:
            coding = {"kind": "numerical"}
            if getattr(plain, "ndim", 2) == 1:
                real = plain.dtype.kind in "biuf"
                plain = np.asarray(plain, float) if real else numbers(plain, code, labels)
        ready = FactorValues(plain, ready.__formulaic_metadata__, **coding)
        names = {
            Variable(name, roles=["value"], source="data") for name in expressions[code].variables
        }
        materializer.factor_cache[code] = EvaluatedFactor(factor, ready, names)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            matrix = materializer.get_model_matrix(terms, na_action="ignore", output="pandas")
            design = np.ascontiguousarray(np.asarray(matrix, dtype=float).T)
    except (FormulaicError, DataMismatchWarning, TypeError, ValueError) as error:
        reason = str(error).split(" They are being")[0]
        raise KlicError("invalid_input", f"Cannot evaluate the formula: {reason}") from error
    recipe = matrix.model_spec
    for name, column in zip(recipe.column_names, design, strict=True):
        if not (finite := np.isfinite(column)).all():
            refuse_undefined(np.where(used, column, 0), name, labels)
            undefined |= ~finite
    if not undefined.any():
        return Columns(design, list(recipe.column_names), recipe, table, None)
    design = np.where(undefined, design[:, [used.argmax()]], design)
    return Columns(design, list(recipe.column_names), recipe, table, undefined)
