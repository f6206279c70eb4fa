"""Formulas as formulaic parses them, and the names that they use."""

import re
from contextlib import suppress
from functools import lru_cache
from math import comb, prod
from typing import Any

import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize
from formulaic.parser.types import ASTNode, Token

from klic_lab.errors import KlicError
from klic_lab.limits import Cost

from .rewriting import names_in_code
from .tables import has_column, is_name


@lru_cache(maxsize=1024)
def parse(terms: str, others: tuple[str, ...] = ()) -> SimpleFormula:
    """The right side of a formula, in which a ``.`` stands for the ``others``."""
    try:
        if re.search(r"[*^:]", terms):
            _count_terms(DefaultFormulaParser().get_ast(terms), len(others))
        parsed = Formula.from_spec(terms, context={"__formulaic_variables_available__": others})
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise KlicError("invalid_input", f"Cannot read the formula {terms!r}: {reason}") from error
    if not isinstance(parsed, SimpleFormula):
        raise KlicError("invalid_input", f"{terms!r} has several parts; one predictor is allowed.")
    tokens = [(token.token, token.kind and token.kind.value) for token in tokenize(terms)]
    for (name, kind), (operator, _), (power, _) in zip(
        tokens, tokens[1:], tokens[2:], strict=False
    ):
        if kind in ("name", "python") and name != "." and operator in ("**", "^"):
            raise KlicError(
                "invalid_input",
                f"In a formula {name}{operator}{power} crosses {name} with itself, which leaves it "
                f"as it was. For a power, write I({name}**{power}).",
            )
    for code in (token for token, kind in tokens if kind == "python"):
        # formulaic takes `price $` and `price €` for one name when they meet in one expression.
        quoted = set(code.split("`")[1::2])
        if len({re.sub(r"\W", "_", name) for name in quoted}) < len(quoted):
            raise KlicError("invalid_input", f"In {code}, write each `name` as Q('name').")
    return parsed


def _count_terms(node: Any, others: int) -> int:
    """At most how many terms a part expands to; refused if formulaic would be too long about it."""
    counts = []
    while isinstance(node, ASTNode) and node.operator.symbol in "+-":  # a long sum is a deep tree
        node, *rest = node.args
        counts += [_count_terms(part, others) for part in rest]
    if not isinstance(node, ASTNode):
        return 1 + sum(counts)
    operator, sides = node.operator.symbol, [_count_terms(part, others) for part in node.args]
    if operator in ("**", "^") and (power := str(node.args[1])).isdecimal():
        # formulaic goes through every order of each term's factors.
        work = min(sides[0] ** min(int(power), 400) + int(power), 10**100)
        count = sum(comb(sides[0], j + 1) for j in range(min(int(power), 400)))
    elif operator in ("*", ":"):
        count = work = prod(side + (operator == "*") for side in sides) - (operator == "*")
    else:
        count = work = sum(sides) or others
    Cost(calls=20 * work).check(f"Expanding {work:,.0f} terms", "Cross fewer variables.")
    return count + sum(counts)


@lru_cache(maxsize=1024)
def _sides(formula: str) -> tuple[str, str]:
    """What stands on each side of the first ``~`` that is outside any code or quoted name."""
    with suppress(FormulaicError):
        for token in tokenize(formula):
            if token.kind is Token.Kind.OPERATOR and "~" in token.token:
                at = formula.index("~", token.source_start)
                response, terms = formula[:at].strip(), formula[at + 1 :].strip()
                if response and terms:
                    return response, terms
    raise KlicError("invalid_input", f"Write the formula as 'y ~ x + z', not {formula!r}.")


def split(formula: str, frame: pd.DataFrame) -> tuple[str, SimpleFormula]:
    """The response as written, and the parsed terms."""
    response, terms = _sides(formula)
    response = f"I({response[1:-1]})" if response[0] + response[-1] == "{}" else response
    used = [response.strip("`")]
    if not has_column(frame, used[0]) and not is_name(used[0]):
        if "(" not in response and "+" in "".join(response.split("`")[::2]):
            raise KlicError(
                "invalid_input",
                f"A model has one response, not {response!r}. For a sum write I({response}); for "
                "successes and failures use trials=.",
            )
        used = [name for name, role in names_in_code(response).items() if role != "called"]
    others = [name for name in frame.columns if name not in used] if "." in terms else []
    return response, parse(terms, tuple(others))


def names_in(terms: Any) -> dict[str, str]:
    """Each name that the terms look up, and how: alone, as a category, called, or within code."""
    rank, found = ["called", "within", "alone", "category"].index, dict[str, str]()
    for factor in (factor for term in terms for factor in term.factors):
        for name, role in names_in_factor(factor.expr, factor.eval_method.value).items():
            found[name] = max(role, found.get(name, role), key=rank)
    return found


def names_in_factor(code: str, method: str) -> dict[str, str]:
    """The same for one factor."""
    if method == "python":
        return names_in_code(code)
    return {code: "alone"} if method == "lookup" else {}
