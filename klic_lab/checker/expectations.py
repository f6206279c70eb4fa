"""Writing ``sympy.stats`` expectations, variances and probabilities as integrals and sums."""

from typing import Any

import sympy as sp

from .notation import indicator


def is_probabilistic(node: sp.Basic) -> bool:
    # Asking the class spares everyone else the import of sympy.stats.
    return str(type(node).__module__).startswith("sympy.stats")


def written_out(node: Any) -> sp.Basic:
    """The node in terms of densities. Outside an expectation a random variable is a symbol."""
    from sympy import stats
    from sympy.stats.rv import RandomSymbol
    from sympy.stats.symbolic_probability import CentralMoment, Moment

    match node, node.args:
        case RandomSymbol(), _:
            return node.symbol
        case stats.Expectation(), (quantity,):
            return _mean(quantity)
        case stats.Expectation(), (quantity, event):
            return _mean(quantity * indicator(event)) / _mean(indicator(event))
        case stats.Probability(), (event, *given):
            return stats.Expectation(indicator(event), *given)
        case stats.Variance() | stats.Covariance() | Moment() | CentralMoment(), _:
            return node.rewrite(stats.Expectation)
    raise NotImplementedError(f"uses {type(node).__name__}, which cannot be evaluated")


def _mean(quantity: sp.Expr) -> sp.Expr:
    from sympy.stats.rv import RandomSymbol

    inner = [node for node in sp.preorder_traversal(quantity) if is_probabilistic(node)]
    for node in inner:
        if node.is_Symbol or isinstance(node, RandomSymbol):
            continue
        if isinstance(node, sp.Expr) and node.has(RandomSymbol) and quantity.has(node):
            return _mean(quantity.xreplace({node: written_out(node)}))
    variables = sorted(quantity.atoms(RandomSymbol), key=str)
    if not variables:
        return quantity
    # A variable that another's law depends on is averaged over last.
    first = max(variables, key=lambda variable: len(variable.atoms(RandomSymbol)))
    if len(variables) == 1:
        return _mean(_average(quantity, first))
    # Splitting products keeps independent variables out of slow nested integrals.
    terms = [
        term.as_independent(first, as_Add=False) for term in sp.Add.make_args(quantity.expand())
    ]
    return sp.Add(*(_mean(rest * _average(part, first)) for rest, part in terms))


def _average(quantity: sp.Expr, variable: Any) -> sp.Expr:
    space = variable.pspace
    if not quantity.has(variable):
        return quantity
    if space.is_Finite and not space.distribution.is_symbolic:
        masses = space.distribution.dict.items()
        return sp.Add(*(mass * quantity.xreplace({variable: value}) for value, mass in masses))
    law = getattr(space, "distribution", None)
    x = sp.Dummy(variable.name, real=True)
    summand = quantity.xreplace({variable: x})
    if space.is_Finite:
        return sp.Sum(summand * law.pmf(x), (x, law.low, law.high))  # type: ignore[union-attr]
    if law is None or not isinstance(law.set, sp.Interval | sp.Range | type(sp.S.Naturals)):
        raise NotImplementedError(f"averages over {variable}, whose law is not on one interval")
    if space.is_Continuous:
        return sp.Integral(summand * law.pdf(x), (x, law.set.start, law.set.end))
    return sp.Sum(summand * law.pdf(x), (x, law.set.inf, law.set.sup))
