"""Writing out E, Var and Cov, by linearity and then under whatever is known of each variable.

A variable with no law is given one with a few equally likely values, each a symbol of its own.
What holds for all such values holds by linearity alone. The entries X_i of a sequence are a random
sample, unless a line speaks of their covariances.
"""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from . import vectors
from .names import parts
from .notation import (
    MOMENTS,
    Covariance,
    Mean,
    Moment,
    Variance,
    VectorMoment,
    rewritten,
    substituted,
)
from .structure import Unknown, differentiated, is_tame, name, tamed

VALUES = 4  # of a variable with no law
SAMPLE_SIZES = (3, 4)
_MOST_TERMS = 5000
_DATA = ("x", "y", "z", "u")


@dataclass(frozen=True)
class Law:
    """A distribution whose own symbols take ``values``, which may depend on an ``index``."""

    distribution: Any
    values: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    index: tuple = ()

    def mean(self, quantity: sp.Expr, variable: sp.Expr) -> sp.Expr:
        law = self.distribution
        others = {s: sp.Dummy(real=True) for s in quantity.free_symbols if str(s) == law.x.name}
        inner = substituted(quantity, others | {variable: law.x}).doit(deep=False)
        if inner.has(sp.Integral, sp.Sum) or (mean := law.expect(inner)).has(sp.Integral, sp.Sum):
            # Its own variable keeps this integral apart from the next one, round it.
            mean = substituted(law.expectation(inner).function, {law.x: (t := sp.Dummy(real=True))})
            mean = (sp.Sum if law.discrete else sp.Integral)(mean, (t, *law.support))
        mean = substituted(mean, self.values | {dummy: s for s, dummy in others.items()})
        return substituted(mean, dict(zip(self.index, _indices(variable), strict=False)))


class Moments:
    """What is known of the random variables in some expressions.

    Attributes:
        random: Their names. A sequence X_i shares the name, and the law, of X.
        laws: The distributions that some of them follow.
        stated: Means that were given outright, each with the index that it may depend on.
        of_vectors: The same for the means and variances of vectors.
        independent: Whether variables with no law are independent.
        assumed: The groups of variables that had to be taken as independent.
    """

    def __init__(self, expressions: Iterable[sp.Basic]) -> None:
        self.operators = [m for each in expressions for m in each.atoms(Moment)]
        self.laws: dict[str, Law] = {}
        self.stated: dict[sp.Expr, tuple[tuple, sp.Expr]] = {}
        self.of_vectors: dict[Any, Any] = {}
        self.independent = False
        self.assumed: dict[tuple, None] = {}
        self.random = _random_by_convention(self.operators)
        self.correlated = {
            label(first)
            for moment in self.operators
            if isinstance(moment, Covariance)
            for first, second in [moment.args]
            if first.is_Indexed and second.is_Indexed and first.base == second.base
        }

    def copy(self) -> "Moments":
        other = copy(self)
        other.stated, other.assumed = dict(self.stated), {}
        return other

    def has_law(self, variable: sp.Expr) -> bool:
        return self._name(variable) in self.laws

    def restate(self, moment: sp.Expr, value: sp.Expr) -> None:
        """Give another value to the moment that was stated last."""
        (self.of_vectors if isinstance(moment, VectorMoment) else self.stated).popitem()
        self.state(moment, value)

    def variables(self, expression: sp.Basic) -> list[sp.Expr]:
        """The random variables in it, and not inside a mean."""
        found = {v for v in _atoms(expression) if self._name(v) in self.random | self.laws.keys()}
        return sorted(found, key=str)

    def _name(self, variable: sp.Expr) -> str:
        """The data x_i of a likelihood, inside a mean, are the random X_i."""
        own = label(variable)
        return own.upper() if variable.is_Indexed and own.upper() in self.laws else own

    def sizes(self, expression: sp.Basic) -> list[dict[sp.Basic, sp.Basic]]:
        """The sample sizes to try. Sums of random variables are written out term by term."""
        totals = [t for t in expression.atoms(sp.Sum, sp.Product) if self._is_over_sample(t)]
        symbols = sp.Tuple(*(limit for total in totals for limit in total.limits)).free_symbols
        counts = sorted(symbols - {v for total in totals for v in total.variables}, key=str)
        tried = SAMPLE_SIZES if counts else SAMPLE_SIZES[:1]
        return [{s: sp.S(size + k) for k, s in enumerate(counts)} for size in tried]

    def _is_over_sample(self, node: sp.Basic) -> bool:
        is_total = isinstance(node, sp.Sum | sp.Product)
        return is_total and any(self.variables(entry) for entry in node.atoms(sp.Indexed))

    def written_out(self, expression: sp.Basic, sizes: dict[sp.Basic, sp.Basic]) -> sp.Basic:
        """The expression with no E, Var or Cov in it."""

        def rule(node: Any) -> Any:
            if self._is_over_sample(node):
                return rewritten(_term_by_term(node), rule)
            if not isinstance(node, MOMENTS):
                return None
            if node.has(sp.MatrixSymbol):
                inner = node.func(*(rewritten(part, rule) for part in node.args))
                return vectors.written_out(inner, self.of_vectors)
            first, *second = (differentiated(rewritten(part, rule)) for part in node.args)
            if isinstance(node, Mean):
                return self._mean(first)
            other = first if isinstance(node, Variance) else second[0]
            return self._mean(first * other) - self._mean(first) * self._mean(other)

        return rewritten(substituted(tamed(expression), sizes), rule)

    def state(self, moment: sp.Expr, value: sp.Expr) -> bool:
        """Take E[g(X)] or Var X to have a value, unless it is already settled. Say which."""
        if isinstance(moment, VectorMoment):
            is_new = [*moment.args] == vectors.random_vectors(
                moment
            ) and moment not in self.of_vectors
            if is_new := is_new and value.is_Matrix and value.shape == moment.shape:
                self.of_vectors[moment] = value
            return is_new
        variables = self.variables(sp.Tuple(*moment.args))
        if moment.has(sp.Sum) or not variables or all(map(self.has_law, variables)):
            return False
        first, second = moment.args[0], moment.args[-1]
        quantity = first if isinstance(moment, Mean) else first * second
        if not is_tame(quantity) or quantity.has(Moment):
            return False
        weights: dict[sp.Expr, sp.Expr] = {}
        for weight, part in _terms(quantity, variables):
            weights[part] = weights.get(part, 0) + weight
        top = max(weights, key=lambda part: (_complexity(part), str(part)))
        if top == 1 or not weights[top].is_number or _pattern(top) in self.stated:
            return False
        rest = sum(weight * Mean(part) for part, weight in weights.items() if part != top)
        rest -= 0 if isinstance(moment, Mean) else Mean(first) * Mean(second)
        self.stated[_pattern(top)] = _indices(variables[0]), (value - rest) / weights[top]
        return True

    def _mean(self, quantity: sp.Expr) -> sp.Expr:
        if not (variables := self.variables(quantity)):
            return quantity
        block = [v for v in variables if self._block(v) == self._block(variables[0])]
        if len(block) < len(variables):
            names = {v.base[sp.Symbol("i")] if v.is_Indexed else v for v in variables}
            self.assumed[tuple(sorted(names, key=str))] = None
        grouped: dict[sp.Expr, list[sp.Expr]] = {}
        for weight, part in _terms(quantity, block):
            grouped.setdefault(part, []).append(weight)
        means = [sp.Add(*weights) * self._average(part) for part, weights in grouped.items()]
        return self._mean(sp.Add(*means))

    def _block(self, variable: sp.Expr) -> tuple:
        """Variables depend on one another only within a block."""
        own = self._name(variable)
        if own in self.laws or self.independent:
            return own, _indices(variable)
        return "", () if own in self.correlated else _indices(variable)

    def _average(self, part: sp.Expr) -> sp.Expr:
        if not (variables := self.variables(part)):
            return part
        if law := self.laws.get(self._name(variables[0])):
            return law.mean(part, variables[0])
        is_one_row = len(set(map(_indices, variables))) == 1
        if is_one_row and _pattern(part) in self.stated:
            index, value = self.stated[_pattern(part)]
            value = substituted(value, dict(zip(index, _indices(variables[0]), strict=False)))
            return self.written_out(value, {})
        outcomes = [{v: self._value(v, k) for v in variables} for k in range(VALUES)]
        return sp.Add(*(part.xreplace(outcome) for outcome in outcomes)) / VALUES

    def _value(self, variable: sp.Expr, k: int) -> sp.Symbol:
        index = "".join(f"_{i}" for i in _indices(variable))
        is_own = label(variable) in self.correlated and not self.independent
        return Outcome(f"{label(variable)}{index * is_own}({k + 1})")


class Outcome(sp.Symbol):
    """One of the values of a variable with no law, such as ``X(2)``."""

    @property
    def variable(self) -> sp.Symbol:
        return sp.Symbol(self.name.rpartition("(")[0])


def label(variable: sp.Basic) -> str:
    return name(variable.base.label if variable.is_Indexed else variable)


def _indices(variable: sp.Basic) -> tuple:
    return tuple(variable.indices) if variable.is_Indexed else ()


def _pattern(part: sp.Expr) -> sp.Expr:
    """X_i² as X², since every entry has the same moments."""
    return part.xreplace({v: sp.Symbol(label(v)) for v in _atoms(part)})


def _complexity(part: sp.Expr) -> float:
    return float(sp.total_degree(part)) if part.is_polynomial() else float("inf")


def _atoms(node: sp.Basic) -> set[sp.Expr]:
    """The free symbols and entries that are not inside a mean."""
    if isinstance(node, Moment | Outcome) or node.is_Matrix:
        return set()
    if node.is_Symbol or node.is_Indexed:
        return {node}
    if isinstance(node, ExprWithLimits):
        return _atoms(node.function) - set(node.variables)
    return {atom for part in node.args for atom in _atoms(part)}


def _terms(quantity: sp.Expr, variables: Sequence[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
    """The quantity as a sum of weights, free of the variables, times parts that hold them."""
    dummies = {variable: sp.Dummy(real=True) for variable in variables}
    back = {dummy: variable for variable, dummy in dummies.items()}
    terms = sp.Add.make_args(sp.expand(quantity.xreplace(dummies), log=False))
    if len(terms) > _MOST_TERMS:
        raise Unknown("has a mean with too many terms")
    split = (sp.factor_terms(term).as_independent(*back, as_Add=False) for term in terms)
    return [(weight, part.xreplace(back)) for weight, part in split]


def _term_by_term(total: Any) -> sp.Expr:
    *inner, (index, low, high) = total.limits
    low, high = low.doit(), high.doit()
    if not (low.is_Integer and high.is_Integer and high - low < 50):
        raise Unknown("has a sum of random variables that cannot be written out")
    body = total.func(total.function, *inner) if inner else total.function
    terms = [substituted(body, {index: sp.S(k)}) for k in range(low, high + 1)]
    return sp.Add(*terms) if isinstance(total, sp.Sum) else sp.Mul(*terms)


def _random_by_convention(operators: Sequence[Moment]) -> set[str]:
    """Capitals from S on, estimates and errors; and other capitals, x, y, z or u if alone."""
    groups = [{label(v) for v in _atoms(part)} for moment in operators for part in moment.args]
    found = set()
    for group in groups:
        for each in group:
            base, accent, _ = parts(each)
            is_capital = len(base) == 1 and base.isupper()
            is_usual = (
                (is_capital and base >= "S") or accent in ("hat", "tilde") or base == "epsilon"
            )
            if is_usual or (len(group) == 1 and (is_capital or base in (*_DATA, "e"))):
                found.add(each)
    found |= {parts(each).unaccented for each in found if parts(each).accent == "bar"}
    return found or {each for group in groups for each in group if parts(each).base in _DATA}
