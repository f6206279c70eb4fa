"""Which coefficients a name in a formula stands for."""

import re
from collections.abc import Iterable
from itertools import permutations

from klic_lab.data.observations import Observations


def terms_of(seen: Observations) -> dict[str, list[str]]:
    """By term, with the factors of an interaction in any order; then by variable.

    A variable that is no term itself stands for the terms made of it alone, as ``dose`` does for
    ``C(dose)`` and ``age`` for ``bs(age, df=4)``.
    """
    if seen.recipe is None:
        return terms_by_name(seen.names)
    by_term: dict[str, list[str]] = {}
    by_variable: dict[str, list[str]] = {}
    for term in filter(lambda term: term.degree, seen.recipe.terms):
        names, factors = seen.columns_by_term[str(term)], [str(factor) for factor in term.factors]
        for order in permutations(factors) if len(factors) < 5 else [tuple(factors)]:
            by_term[":".join(order)] = names
        variables = [v for v in seen.recipe.term_variables[term] if v.source == "data"]
        if len(variables) == 1:
            by_variable.setdefault(str(variables[0]), []).extend(names)
    return {name: names for name, names in (by_variable | by_term).items() if names}


def terms_by_name(names: Iterable[object]) -> dict[str, list[str]]:
    """Without the formula: ``C(age)[T.2]`` belongs to ``C(age)`` and to ``age``."""
    terms: dict[str, list[str]] = {}
    for name in map(str, names):
        term = re.sub(r"\[[^][]*\]", "", name)
        for key in {term, re.sub(r"C\((\w+)[^:]*\)", r"\1", term)} - {name}:
            terms.setdefault(key, []).append(name)
    return terms
