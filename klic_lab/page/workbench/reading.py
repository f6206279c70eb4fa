"""What is typed into the workbench's fields, read by the checker's grammar and never run."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

import sympy as sp
from sympy.core.function import AppliedUndef

from klic_lab.checker.notation import UNDONE, substituted
from klic_lab.checker.reading import read_together
from klic_lab.checker.structure import is_tame
from klic_lab.checker.text.clauses import parse, pointing
from klic_lab.checker.text.meaning import Meaning
from klic_lab.checker.text.rows import unwrapped
from klic_lab.checker.text.scope import Scope
from klic_lab.checker.text.vocabulary import CONSTANTS, JOINING_WORDS, function_named
from klic_lab.errors import KlicError
from klic_lab.symbolic.symbols import REAL

from . import phrases

X, THETA = sp.symbols("x theta")
LONGEST = 500  # characters in a field
_NAME = re.compile(r"[A-Za-z]+(_[A-Za-z0-9]+)*")
_HOW_TO_WRITE_A_SUPPORT = (
    "Call the observation x, and write its support as x > 0, 0 < x < θ, x real or x = 0, 1, 2, ..."
)
_DOTS = re.compile(r"\.{2,}|…|\\[lc]?dots")


class Support(NamedTuple):
    low: sp.Expr
    high: sp.Expr
    discrete: bool = False


class Parameters(NamedTuple):
    """Those with a range, those with a value, and those with a range that are not estimated."""

    ranges: dict[sp.Symbol, sp.Interval]
    values: dict[sp.Symbol, sp.Expr]
    known: set[sp.Symbol]


def formula(text: str, role: str, names: Collection[str] = ()) -> tuple[sp.Expr, str]:
    """A formula, with decimals as fractions, and its TeX as typed. ``names`` may be symbols."""
    ((value, typeset),) = read_together({role: _short(text, role)}, ["gamma", *names])
    return _worked_out(value, role), typeset


def with_values(value: sp.Expr, values: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """The formula with numbers for some of its symbols, unless that makes it vast or undefined."""
    return _worked_out(substituted(value, values), "density")


def words_in(text: str) -> list[str]:
    """The words of three letters or more that can only be names, as "rate" is in "rate > 0"."""
    words = re.findall(r"(?<![\\\w])[A-Za-z]{3,}\b", text)
    taken = {*CONSTANTS, *JOINING_WORDS, "inf", "infty", "infinity"}
    return [word for word in words if word not in taken and not function_named(word)]


def parameters(text: str, names: Collection[str], is_model: bool) -> Parameters:
    """What is given in a text such as "0 < p < 1, q = 1 - p, σ > 0 known, k = 2"."""
    ranges: dict[sp.Symbol, sp.Interval] = {}
    values, known, whole, relations = {}, set[sp.Symbol](), set[sp.Symbol](), []
    for clause in phrases.clauses(_short(text, "parameters")):
        said = phrases.in_signs(clause)
        found = [*_relations(said.text, "parameters", names)]
        relations += found
        if said.is_known or said.is_whole:
            about = sp.Tuple(*found or formula(said.text, "parameters", names)[:1]).free_symbols
            known |= about if said.is_known else set()
            whole |= about if said.is_whole else set()
    for relation in relations:
        if relation.func is sp.Eq and relation.lhs.is_Symbol and not relation.rhs.has(relation.lhs):
            values[relation.lhs] = relation.rhs
            continue
        symbol = next((side for side in relation.args if side.is_Symbol), X)
        end, is_low, is_open = _bound(relation, symbol) or (X, True, True)
        if not _is_real_number(end):
            raise _refusal("Give each parameter a range between numbers, as in -1 < ρ < 1.")
        ends = (end, sp.oo, is_open, True) if is_low else (-sp.oo, end, True, is_open)
        ranges[symbol] = ranges.get(symbol, REAL) & sp.Interval(*ends)
        if not isinstance(ranges[symbol], sp.Interval):
            raise _refusal(f"The range of {symbol} must run from one number to a larger one.")
    for symbol in values.keys() & ranges.keys():
        if ranges[symbol].contains(values[symbol]) is sp.false:
            raise _refusal(f"The value of {symbol} is outside its range.")
    if is_model and (estimated := sorted(map(str, whole - known - values.keys()))):
        name = estimated[0]
        raise _refusal(f"A whole number is not estimated here: add “{name} known”, or give it.")
    values = {symbol: with_values(value, values) for symbol, value in values.items()}
    if sp.Tuple(*values.values()).has(X, *values):
        raise _refusal("A value is a number, or a formula in the parameters that have a range.")
    return Parameters({s: r for s, r in ranges.items() if s not in values}, values, known)


def support(text: str, names: Collection[str]) -> Support:
    """The ends of a range such as "0 < x < θ", or of a list such as "x = 0, 1, ..., n"."""
    said = phrases.in_signs(phrases.about_x(_short(text, "support")))
    text = said.text
    listed = re.sub(r"^\s*x\s*(=|∈|\\in\b|in\b)", "", text).strip().replace(" or ", ",")
    if re.match(r"[^\W\dx]\s*(=|∈)", listed):
        raise _refusal(_HOW_TO_WRITE_A_SUPPORT)
    if listed == "x":
        text = ""
    elif listed.startswith(("(", "[")) and "x" not in listed:
        text = f"x ∈ {listed}"
    elif re.match(r"\\?\{|[^<>≤≥\\]*(,|\.\.|…)", listed):
        return _counts(re.sub(r"^\\?\{|\\?\}$", "", listed), names)
    ends: dict[bool, sp.Expr] = {}
    for relation in _relations(text, "support", names):
        bound = _bound(relation, X)
        if not bound or bound[1] in ends:
            raise _refusal(_HOW_TO_WRITE_A_SUPPORT)
        end, is_low, is_open = bound
        if said.is_whole and is_low:
            end = sp.floor(end) + 1 if is_open and end.is_number else end + int(is_open)
        elif said.is_whole:
            end = sp.ceiling(end) - 1 if is_open and end.is_number else end - int(is_open)
        ends[is_low] = end
    return Support(ends.get(True, -sp.oo), ends.get(False, sp.oo), said.is_whole)


def _counts(text: str, names: Collection[str]) -> Support:
    shown, *rest = (
        [formula(item, "support", names)[0] for item in part.split(",") if item.strip()]
        for part in _DOTS.split(text, maxsplit=1)
    )
    for run in (shown, *rest):
        if not shown or any(value != run[0] + i for i, value in enumerate(run)):
            raise _refusal("List whole numbers with none left out, as in x = 0, 1, 2, ...")
    low, high = shown[0], (rest[0] or [sp.oo])[-1] if rest else shown[-1]
    if any(end.is_number and not end.is_integer for end in {low, high} - {sp.oo}):
        raise _refusal("A list of values must be of whole numbers, as in x = 0, 1, 2, ...")
    return Support(low, high, discrete=True)


def _relations(text: str, role: str, names: Collection[str]) -> Iterator[sp.Rel]:
    """Each comparison in the text. A name that stands alone says nothing, and is passed over."""
    line = unwrapped(text)
    scope = Scope((), ["x", "gamma", *names], names_functions=False)
    (tree,) = parse([line], [f"the {role}"], scope)
    meaning = Meaning(scope, [tree])
    for part in tree.parts:
        if part.kind != "joiner" and not (part.kind == "name" and role == "parameters"):
            with pointing(line, f"the {role}"):
                condition = meaning.condition(part)
            for relation in sp.And.make_args(condition):
                if not relation.is_Relational:
                    raise _refusal(f"Write the {role} as inequalities that can all hold.")
                sides = (_worked_out(side, role) for side in relation.args)
                yield from _opened(relation.func(*sides, evaluate=False))


def _opened(relation: sp.Rel) -> list[sp.Rel]:
    """|x| < c as two inequalities, and what is said of a variance σ² as said of σ."""
    kind, left, right = relation.func, relation.lhs, relation.rhs
    if kind in (sp.Lt, sp.Le) and isinstance(left, sp.Abs):
        inside = left.args[0]
        return [kind(-right, inside, evaluate=False), kind(inside, right, evaluate=False)]
    is_square = left.is_Pow and left.exp == 2 and left.base.is_Symbol and left.base != X
    if kind in (sp.Gt, sp.Ge, sp.Eq) and is_square and right.is_nonnegative:
        return [kind(left.base, sp.sqrt(right), evaluate=False)]
    return [relation]


def _bound(relation: sp.Rel, symbol: sp.Symbol) -> tuple[sp.Expr, bool, bool] | None:
    """The end that an inequality sets to a symbol, whether it is the lower, and whether open."""
    if relation.func in (sp.Eq, sp.Ne) or symbol not in relation.args:
        return None
    end = relation.lts if relation.gts == symbol else relation.gts
    return None if end.has(symbol) else (end, end == relation.lts, relation.func in (sp.Lt, sp.Gt))


def _worked_out(value: sp.Basic, role: str) -> sp.Expr:
    """The grammar computes nothing, but a family needs its formula in SymPy's usual form."""
    if value.is_Matrix or value.has(
        *UNDONE, sp.MatrixBase, sp.MatrixExpr, sp.Indexed, AppliedUndef
    ):
        raise _refusal(
            f"Write the {role} with numbers, letters and known functions: no integral, sum, "
            "mean, matrix or x_i."
        )
    if not all(_NAME.fullmatch(symbol.name) for symbol in value.free_symbols):
        raise _refusal(f"Name the symbols of the {role} with letters and digits, as in a or θ_1.")
    if not is_tame(value):
        raise KlicError("too_large", f"The numbers in the {role} are too large to work with.")
    try:
        value = value.xreplace({f: sp.Rational(repr(float(f))) for f in value.atoms(sp.Float)})
        value = value.doit()
    except (TypeError, ValueError):  # as for max(1/0, 1)
        value = sp.nan
    if value.has(sp.nan, sp.zoo, sp.I):
        raise _refusal(f"The {role} is undefined, or is not real.")
    return value


def _is_real_number(value: sp.Expr) -> bool:
    return bool(value.is_number and value.is_extended_real)


def _short(text: str, role: str) -> str:
    if len(text) > LONGEST:
        raise KlicError("too_large", f"The {role} may have {LONGEST} characters at most.")
    return text


def _refusal(message: str) -> KlicError:
    return KlicError("invalid_input", message)
