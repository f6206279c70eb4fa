"""Sorting lines of text or SymPy into statements, by their signs and joining words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from klic_lab.checker import typeset
from klic_lab.checker.moments import label
from klic_lab.checker.names import Name, canonical, parts
from klic_lab.checker.notation import MOMENTS, rewritten
from klic_lab.checker.reading import read
from klic_lab.checker.text import echo
from klic_lab.checker.text.building import fitted
from klic_lab.checker.text.clauses import parse, pointing
from klic_lab.checker.text.meaning import COMPARISONS, Meaning, Misshapen
from klic_lab.checker.text.scope import Scope
from klic_lab.checker.text.tree import Node, Unreadable
from klic_lab.checker.text.vocabulary import JOINING_WORDS

from .forms import is_zero, named_by, title, titles
from .laws import read_law
from .statements import Chain, Member, Relation, Statement, TypedDecimal

_SIGNS = {kind: sign for sign, kind in COMPARISONS.items()}
_LEADS = {"⇒": "⇒", "→": "⇒", "where": "where", "if": "where"}
_RANGES = {"R": (-sp.oo, sp.oo), "N": sp.S.Naturals, "Z": sp.S.Integers}


def read_chain(lines: Sequence[Any], context: Sequence[sp.Basic], declared: Iterable[str]) -> Chain:
    """The statements in lines of text or SymPy. Names mean what they do in ``context``."""
    typed = {i: line for i, line in enumerate(lines) if isinstance(line, str)}
    given = {
        i: Statement(_options(lines[i], i, lines)) for i in range(len(lines)) if i not in typed
    }
    values = Chain([*given.values()]).values
    scope = Scope([*context, *values], declared, names_functions=True)
    parsed = parse([*typed.values()], [f"line {i}" for i in typed], scope)
    trees, sorter = dict(zip(typed, parsed, strict=True)), _Sorter(Meaning(scope, parsed))
    for i in range(len(lines)):
        sorter.line, sorter.latest = i, None
        sorter.chain.typeset.append(_typeset(given[i]) if i in given else echo.tex(trees[i]))
        if i not in given:
            with pointing(typed[i], f"line {i}"):
                sorter.add(trees[i])
        elif len(first := given[i].relations[0]) == 1:
            sorter.carry_on([replace(first[0], sign="=", is_bare=True)], 0)
        else:
            sorter.begin(given[i])
    return sorter.finished()


def _options(line: Any, i: int, lines: Sequence[Any]) -> list[list[Relation]]:
    """A line in SymPy: an expression, a relation, or relations under Or, And or in a list."""
    if isinstance(line, sp.Or):
        return [option for part in line.args for option in _options(part, i, lines)]
    parts = line.args if isinstance(line, sp.And) else line
    if isinstance(parts, list | tuple) and parts and all(isinstance(p, sp.Rel) for p in parts):
        return [[_options(part, i, lines)[0][0] for part in parts]]
    sides = (
        [(line.lhs, ""), (line.rhs, _SIGNS[type(line)])] if type(line) in _SIGNS else [(line, "")]
    )
    return [[[Member(read(side, f"line at index {i}", lines), i, sign) for side, sign in sides]]]


def _typeset(statement: Statement) -> str:
    def shown(relation: Relation) -> str:
        signs = [echo.SIGNS.get(member.sign, member.sign) for member in relation]
        sides = [typeset.latex(member.value) for member in relation]
        return echo.BREAK.join(
            f"{{}}{sign} {side}" for sign, side in zip(signs, sides, strict=True)
        )

    systems = [rf"\text{{ and }}{echo.BREAK}".join(map(shown, each)) for each in statement.options]
    return rf"\text{{ or }}{echo.BREAK}".join(systems)


class _Sorter:
    def __init__(self, meaning: Meaning) -> None:
        self.meaning, self.chain, self.line = meaning, Chain(matrices=meaning.inferred), 0
        self.open: Statement | None = None  # the one that a line beginning with = carries on
        self.latest: Statement | None = None  # the last one on this line
        self.forks = 1  # how many of its last alternatives an "and" adds to: two after ±

    def add(self, tree: Node) -> None:
        lead = joiner = ""
        names: list[Node] = []  # those listed before a sign, as in a, b > 0 or X_1, …, X_n ~
        is_comment = False
        for k, node in enumerate(tree.parts):
            later = tree.parts[k + 1 :]
            if node.kind == "remark":
                is_comment = is_comment or joiner == "gap"
                lead, joiner = "where" if self.heed(node.text) and self.latest else lead, ""
            elif node.kind == "joiner":
                is_spacing = node.text == "gap" or (joiner, node.text) == ("or", ",")
                lead = _LEADS.get(node.text, lead)
                joiner = joiner if is_spacing and joiner in ("or", "and", ",") else node.text
            elif _holds_relations(node.bare):
                self.relations(node.bare, lead, joiner, names)
                names = []
            elif joiner in ("or", ",") and (head := self.solved(tree, later)):  # x = 2 or -2
                self.place([[head, *self.members([node], "=", 1)]], lead, "or")
            elif node.kind in ("name", "entry", "dots", "number") and _is_listed(tree, node):
                names.append(node)
            elif self.latest is None and lead != "where":
                (member,) = self.members([node], "=", 0)
                self.carry_on([replace(member, is_bare=True)], node.at)
            elif not is_comment:
                raise Unreadable("this is out of place", node.at)
        is_explained = any(
            part.kind in ("remark", "dots") or part.text == "where" for part in tree.parts
        )
        if names and not is_explained:
            raise Unreadable("this is out of place", names[0].at)

    def heed(self, remark: str) -> bool:
        """Note a remark that speaks of independence, and say whether it opens an aside."""
        words = set(re.findall("[a-z]+", remark.lower().replace(".", "")))
        if words & {"independent", "independence", "iid"} and "not" not in words:
            self.chain.independent = True
        return any(JOINING_WORDS.get(word) == "where" for word in words)

    def solved(self, tree: Node, later: Sequence[Node]) -> Member | None:
        """The unknown that this line has just given a value to, if further values may follow."""
        is_list = any(part.kind == "dots" for part in tree.parts) or any(
            map(_holds_relations, later)
        )
        if self.latest is None or self.latest.lead == "where" or is_list:
            return None
        head = self.latest.relations[-1][0]
        return head if head.value.is_Symbol else None

    def relations(self, node: Node, lead: str, joiner: str, names: list[Node]) -> None:
        if node.kind != "relation":
            word = "or" if node.kind == "or" else "and"
            for k, part in enumerate(node.parts):
                inner = (part.parts[0] if part.kind == "row" else part).bare
                if not _holds_relations(inner):
                    raise Unreadable("an equation is needed here", inner.at)
                self.relations(inner, lead, word if k else joiner, [])
            return
        head, *rest = node.parts
        is_index = head.kind == "name" and head.text in self.meaning.scope.indices
        if is_index and self.latest and (node.text == "∈" or rest[0].text == "1"):
            return  # i = 1, …, n says nothing new
        if node.text in ("~", "∈", "⊥"):
            self.declare(node, [name for name in names if name.kind in ("name", "entry")])
        elif not set(node.text) <= {*COMPARISONS, "∝", "≈"}:
            raise Unreadable("these signs do not go together", node.at)
        elif head.kind == "blank":
            self.carry_on(self.members(rest, node.text, 0), node.at)
        else:
            has_two = any(part.kind == "signed" and part.text in "±∓" for part in node.walk())
            listed = [name for name in names if name.kind in ("name", "entry")]
            for first in [*listed, head] if node.text in ("<", "≤", ">", "≥") else [head]:
                choices = (1, -1) if has_two else (0,)
                forms = [self.members([first, *rest], f" {node.text}", each) for each in choices]
                self.place(forms, lead, joiner)

    def declare(self, node: Node, names: list[Node]) -> None:
        head, right = node.parts
        if head.kind not in ("name", "entry"):
            raise Unreadable(f"a name must stand before {node.text}", node.at)
        self.chain.independent |= node.text == "⊥"
        for each in (*names, head):
            variable = self.meaning(each)
            if not (variable.is_Symbol or variable.is_Indexed or variable.is_Matrix):
                raise Unreadable("this is a constant", each.at)
            if node.text == "~":
                self.chain.laws[label(variable)] = read_law(right, self.meaning, variable)
            elif node.text == "∈":
                self.chain.ranges[each.text] = self.range(right)
        self.latest = self.latest or Statement([], "where")

    def range(self, node: Node) -> Any:
        if node.text in _RANGES:
            return _RANGES[node.text]
        is_set = node.text in ("⦃⦄", "{}")
        if node.kind != "list" or not (is_set or len(node.parts) == 2):
            raise Unreadable("give an interval such as (0, 1), or list the values", node.at)
        values = [self.meaning.tame(self.meaning.number(part), part).doit() for part in node.parts]
        if is_set:
            return set(values)
        if node.text == "()" or not all(value.is_extended_real for value in values):
            return tuple(values)
        return sp.Interval(*values, node.text[0] == "(", node.text[1] == ")")

    def members(self, nodes: Sequence[Node], signs: str, choice: int) -> Relation:
        """``choice`` is the value that ± takes."""
        self.meaning.sign, found = choice, []
        for node, sign in zip(nodes, signs, strict=True):
            try:
                value = read(self.meaning(node), f"line at index {self.line}")
                found.append(Member(_as_typed(value, node), self.line, sign.strip()))
            except Misshapen as fault:
                if not self.chain.statements:
                    raise
                found.append(Member(sp.nan, self.line, sign.strip(), fault=str(fault)))
        return found

    def carry_on(self, members: Relation, at: int) -> None:
        """Add to the open relation. A bare expression with none before it begins one."""
        if self.open is None and members[0].is_bare:
            self.begin(Statement([[[replace(members[0], sign="")]]]))
        elif self.open is None or len(self.open.options) > 1:
            raise Unreadable("it is not plain what this carries on from", at)
        else:
            self.open.relations[-1].extend(members)
        self.latest = self.open

    def place(self, forms: list[Relation], lead: str, joiner: str) -> None:
        """A relation, or its two forms under ±."""
        latest, head = self.latest, forms[0][0].value
        is_inequality = all(member.sign not in ("=", "≈", "∝") for member in forms[0])
        is_plain = all(member.value.is_Atom or member.value.is_Indexed for member in forms[0])
        if latest and is_inequality and is_plain and lead != "⇒" and joiner != "or":
            lead = "where"
        is_joined = joiner == "or" or (joiner in ("and", ",") and not is_inequality)
        if latest is None or "where" in (lead, latest.lead) or not is_joined:
            self.begin(Statement([[form] for form in forms], lead))
        elif joiner == "or" or (
            head.is_Symbol and [r[0].value for r in latest.options[-1]] == [head]
        ):
            latest.options += [[form] for form in forms]
        elif len(latest.options) * len(forms) > 16:
            raise Unreadable("there are over 16 alternatives", 0, "too_large")
        else:
            shared = latest.options[-self.forks :]
            latest.options[-self.forks :] = [[*each, form] for each in shared for form in forms]
            self.forks *= len(forms)
            return
        self.forks = len(forms)

    def begin(self, statement: Statement) -> None:
        """An aside goes before the statement on its line, or before one that uses its name."""
        statements, head = self.chain.statements, statement.relations[0][0].value
        members = [] if self.open is None else [m for r in self.open.relations for m in r]
        is_about_it = any(member.line == self.line or member.value.has(head) for member in members)
        if statement.lead == "where" and self.open and is_about_it:
            statements.insert(statements.index(self.open), statement)
        else:
            statements.append(statement)
            self.open = statement
        self.latest = statement

    def finished(self) -> Chain:
        """The chain, with one symbol for each name, and X_i for x_i where both are used."""
        chain, symbols = self.chain, dict(self.meaning.scope.symbols)
        bases = {canonical(b.name): b for b in sp.Tuple(*chain.values).atoms(sp.IndexedBase)}

        def rule(node: Any) -> Any:
            if isinstance(node, sp.IndexedBase):
                own = canonical(node.name)
                return bases.get(own.upper(), bases.get(own, node))
            is_named = isinstance(node, sp.Symbol) and not node.is_Dummy
            first = symbols.setdefault(canonical(node.name), node) if is_named else None
            return first if isinstance(first, sp.Symbol) else None

        for relation in chain.relations:
            sized = next((member.value for member in relation if member.value.is_Matrix), sp.S.One)
            relation[:] = [
                replace(m, value=fitted(rewritten(m.value, rule), sized)) for m in relation
            ]
        _mark_pseudo_true(chain, self.meaning.scope.declared | set(self.meaning.scope.symbols))
        chain.statements = _with_fresh_starts(chain.statements)
        averages = self.meaning.averages(sp.Tuple(*chain.values), chain.laws)
        chain.averages = {name: rewritten(value, rule) for name, value in averages.items()}
        return chain


def _as_typed(value: Any, node: Node) -> Any:
    """A side such as 1.50 or 1.50 × 10⁻³ keeps its places, which show how it was rounded."""
    typed = [part.text for part in node.walk() if part.kind == "number"]
    match [part for part in sp.flatten([value], cls=sp.Mul) if part is not -sp.S.One], typed:
        case (sp.Float(),), [digits]:
            return TypedDecimal.of(value, digits)
        case (sp.Float(), sp.Pow(args=(10, sp.Integer(p=power)))), [digits, _, _] if (
            -300 < power < 0
        ):
            return TypedDecimal.of(value, digits, power)
    return value


def _mark_pseudo_true(chain: Chain, taken: set[str]) -> None:
    """A new θ_g = ... after an equation in θ is its solution, and so is given θ̂'s hat.

    So is θ_0, unless the chain shows it to be a constant, such as a null value.
    """
    seen, in_equations, hats = set(taken), set[str](), dict[sp.Basic, sp.Basic]()
    for k, relation in enumerate(chain.relations):
        head, values = relation[0].value, sp.Tuple(*(member.value for member in relation))
        own = parts(title(head))
        is_new = head.is_Symbol and not own.accent and str(own) not in seen
        is_root = own.label == "g" or (own.label == "0" and not _is_constant(own, chain, k))
        if is_new and is_root and own.base in in_equations:
            hats[head] = sp.Symbol(str(own._replace(accent="hat")))
        seen |= titles(values)
        in_equations |= titles(values) if any(map(is_zero, values)) else set()
        relation[:] = [replace(m, value=rewritten(m.value, hats.get)) for m in relation]


def _is_constant(own: Name, chain: Chain, place: int) -> bool:
    """Whether another relation solves for θ or θ̂, or a later one has that beside this θ_0."""
    unknown = {own.base, str(Name(own.base, "hat"))}
    for k, relation in enumerate(chain.relations):
        names = titles(sp.Tuple(*(member.value for member in relation)))
        is_beside = k >= place and str(own) in names and names & unknown
        if is_beside or title(relation[0].value) in unknown:
            return True
    return False


def _with_fresh_starts(statements: list[Statement]) -> list[Statement]:
    """A bare expression after T = Σx_i begins anew, where it plainly makes use of that line."""
    found, heads = [], set[str]()
    for statement in statements:
        relation = statement.relations[-1]
        k = next((k for k, member in enumerate(relation) if member.is_bare and k), 0)
        found.append(statement)
        heads |= {title(named_by(each[0].value)) for each in statement.relations if k != 1}
        if k < 2:
            continue
        said, rest = (sp.Tuple(*(m.value for m in part)) for part in (relation[1:k], relation[k:]))
        uses_name = (heads - titles(said)) & titles(rest)
        uses_moment = relation[0].value.has(*MOMENTS) and rest[0].has(*MOMENTS) > said.has(*MOMENTS)
        is_carried_on = not all(member.is_bare for member in relation[k:])
        if uses_name or uses_moment or is_carried_on or relation[k - 1].sign not in "=∝≈":
            found.append(Statement([[[replace(relation[k], sign=""), *relation[k + 1 :]]]]))
            del relation[k:]
    return found


def _holds_relations(node: Node) -> bool:
    """Whether it is a relation, several that are joined, or several under one brace."""
    if node.kind in ("cases", "matrix"):
        return all(row.parts[0].kind == "relation" for row in node.parts)
    return node.kind in ("relation", "and", "or")


def _is_listed(tree: Node, node: Node) -> bool:
    """Whether a lone name is an item of a list or a remark, and not the line's formula."""
    others = [part for part in tree.parts if part is not node and part.kind != "joiner"]
    return any(part.kind != "remark" or "independent" in part.text for part in others)
