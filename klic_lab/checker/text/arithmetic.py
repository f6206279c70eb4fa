"""The grammar of sums, products, powers, brackets and names.

Where people would read the same marks in two ways, it refuses and offers both.
"""

from abc import ABC, abstractmethod

from klic_lab.checker.names import ACCENTS, canonical, parts

from .scope import Scope
from .tokens import Token, partners
from .tree import MOST_NESTING, Node, Unreadable, too_deep
from .vocabulary import BINDERS, BRACKETS, RELATIONS, function_named

SIGNED = ("+", "-", "±", "∓")
_OPENERS = ("(", "[", "{", "⦃", "⌊", "⌈", "⟨|", "√", "frac", "binom", "begin", "∂", "∇", "bar", "…")


class Arithmetic(ABC):
    """A recursive-descent parser that never goes back, so its time grows with the text."""

    def __init__(self, tokens: list[Token], scope: Scope, length: int) -> None:
        self.tokens, self.scope, self.partner = tokens, scope, partners(tokens)
        self.end, self.i, self.depth = Token("sign", "", length), 0, 0
        self.closing_bar = ""  # the sign that would end the |...| being read
        self.bound: list[str] = []  # the indices of the sums being read, or "" if not yet known
        self.integrals = 0  # how many integrals still wait for their dx

    @abstractmethod
    def condition(self) -> Node:
        """What brackets may hold: a formula, or relations joined by and and or."""

    @abstractmethod
    def operator(self) -> Node | None:
        """A function, sum, integral or derivative, if one begins here."""

    # Moving through the tokens

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.i + ahead] if 0 <= self.i + ahead < len(self.tokens) else self.end

    def at(self, *signs: str, ahead: int = 0) -> bool:
        return self.peek(ahead).kind == "sign" and self.peek(ahead).text in signs

    def next(self) -> Token:
        self.i += 1
        return self.peek(-1)

    def take(self, *signs: str) -> str:
        return self.next().text if self.at(*signs) else ""

    def expect(self, *signs: str) -> str:
        if not self.at(*signs):
            raise self.out_of_place()
        return self.next().text

    def refuse(self, reason: str) -> Unreadable:
        return Unreadable(reason, self.peek().at)

    def out_of_place(self) -> Unreadable:
        if self.peek() is self.end:
            return self.refuse("it ends too soon")
        return self.refuse("this is out of place")

    def inside(self, ahead: int = 0) -> list[str]:
        """The signs directly within the bracket that opens here."""
        i, signs = self.i + ahead + 1, []
        while i < self.partner.get(self.i + ahead, 0):
            signs += [self.tokens[i].text] * (self.tokens[i].kind == "sign")
            i = self.partner.get(i, i) + 1
        return signs

    def at_differential(self, ahead: int = 0) -> bool:
        is_mark = self.peek(ahead).text in ("d", "∂")
        return is_mark and self.peek(ahead + 1).kind == "name"

    def at_factor(self) -> bool:
        """Whether a factor follows with no sign of multiplication."""
        if self.integrals and self.at_differential():
            return False
        if self.at("|", "‖"):
            return self.peek().text != self.closing_bar and not self.at("_", ahead=1)
        return self.peek().kind in ("name", "number") or self.at(*_OPENERS)

    def at_function(self) -> bool:
        return self.peek().kind == "name" and bool(function_named(self.peek().text))

    # The grammar

    def sum(self) -> Node:
        terms, bound = [self.term()], set()
        while self.at(*SIGNED):
            bound |= _open_ended(terms[-1])
            terms.append(self.term())
            self.refuse_if_escaped(terms[-1], bound)
        return terms[0] if len(terms) == 1 else Node("sum", terms[0].at, tuple(terms))

    def refuse_if_escaped(self, node: Node, indices: set[str]) -> None:
        """As y_i has from Σx_i + y_i, unless an outer sum takes it in."""
        escaped = sorted((node.free & indices) - set(self.bound))
        if escaped and "" not in self.bound:
            raise Unreadable(
                f"{escaped[0]} is outside the sum or product before it, which is ambiguous, "
                "so put brackets round all that it covers",
                node.at,
            )

    def term(self) -> Node:
        at, sign = self.peek().at, self.take(*SIGNED)
        product = self.product()
        return Node("signed", at, (product,), sign) if sign else product

    def product(self, within: str = "") -> Node:
        """Factors, or with ``within`` those that fall under a product sign with that limit."""
        factors = [self.factor()]
        while True:
            if self.at("|", "|⟩") and self.at("_", ahead=1) and not self.closing_bar and not within:
                self.next()
                factors = [self.evaluated(_joined(factors))]
                continue
            if within and self.at_outer_factor(within):
                break
            at = self.peek().at
            if self.take("/"):
                factors = [Node("fraction", at, (_joined(factors), self.divisor()), "/")]
            elif self.take("*"):
                factors.append(Node("times", at, (self.factor(),)))
            elif self.at_factor():
                self.refuse_unclear_product(factors)
                factors.append(self.factor())
                self.refuse_if_escaped(factors[-1], _open_ended(factors[-2]))
            else:
                break
        return _joined(factors)

    def at_outer_factor(self, limit: str) -> bool:
        """Whether the next factor already spans the whole sample, as θ^n does in ∏x_i θ^n."""
        i = self.i + self.at("*")
        i += 1 if i < len(self.tokens) and self.tokens[i].text in ("frac", "√") else 0
        first, last = i, self.partner.get(i, i)
        while last + 2 < len(self.tokens) and self.tokens[last + 1].text in ("^", "_", "{"):
            last += 1 + (self.tokens[last + 1].text != "{")
            last = self.partner.get(last, last)
        names = [token.text for token in self.tokens[first : last + 1]]
        has_index = any(name in self.scope.indices for name in names)
        totals = [k for k, name in enumerate(names) if name in ("Sum", "Product")]
        if totals and not self.at("/"):
            return not any(name in self.scope.indices for name in names[: totals[0]])
        return limit in names and not has_index and not self.at("/") and "binom" not in names

    def refuse_unclear_product(self, factors: list[Node]) -> None:
        before, token = self.peek(-1), self.peek()
        if token.kind == "number" and (before.kind == "number" or not token.latex):
            raise self.refuse("this number is out of place, and a product needs a *")
        digits = [self.peek(ahead).kind for ahead in (-1, 2, 5)] == ["number"] * 3
        if self.at("frac") and digits and self.at("}", ahead=3) and self.at("}", ahead=6):
            raise self.refuse("a number before a fraction is ambiguous, so put + or * between")
        if self.at("|") and self.at(*SIGNED, ahead=1) and any(f.kind == "bars" for f in factors):
            raise self.refuse("these bars are ambiguous, so write abs(...)")

    def divisor(self) -> Node:
        divisor = self.factor()
        is_clear = self.peek().text in BINDERS or (divisor.kind == "number" and self.at_function())
        # Nobody divides by an exponential that stands apart, as in 1/θ exp(-x/θ).
        is_exponential = self.peek().text == "exp" or (
            self.peek().text == "e" and self.at("^", ahead=1)
        )
        if self.at_factor() and not (is_clear or (is_exponential and self.peek().spaced)):
            raise self.refuse("a/bc is ambiguous, so write a/(b*c) or (a/b)*c")
        return divisor

    def factor(self) -> Node:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise too_deep(self.peek().at)
        at, sign = self.peek().at, self.take("+", "-")
        node = Node("signed", at, (self.factor(),), sign) if sign else self.suffixed(self.primary())
        self.depth -= 1
        return node

    def suffixed(self, node: Node) -> Node:
        while True:
            at = node.at
            if self.at("!"):
                marks = self.next().text + self.take("!")
                if self.at("!"):
                    raise self.refuse("!!! is ambiguous, so use brackets")
                node = Node("factorial", at, (node,), marks)
            elif self.take("'") or self.take_transpose(node):
                node = Node("transpose", at, (node,))
            elif node.kind != "power" and self.take("^"):
                node = Node("power", at, (node, self.exponent(node)))
            else:
                return node

    def take_transpose(self, base: Node) -> bool:
        marks = {"⊤", "'"} | ({"T"} - self.scope.indices - set(self.scope.symbols))
        width = 3 if self.at("{", ahead=1) and self.at("}", ahead=3) else 1
        if not self.at("^") or self.peek(1 + width // 2).text not in marks or base.kind == "number":
            return False
        self.i += 1 + width
        return True

    def exponent(self, base: Node) -> Node:
        if self.at("{"):
            return self.bracketed()
        if self.peek().latex and self.peek().kind == "name" and not self.at_function():
            return self.argument()  # in TeX a command is the whole exponent
        if self.at("frac", "√", "binom") and self.peek().latex:
            return self.primary()
        is_bracketed, is_signed = self.at("("), self.at("+", "-")
        exponent = self.factor()
        size = exponent.parts[0] if is_signed else exponent
        is_plain = size.kind == "number" and base.text != "e"
        is_parted = not is_signed and (self.peek().spaced or (self.at("(") and base.text != "e"))
        if self.at_factor() and not (is_bracketed or is_plain or is_parted):
            raise self.refuse("a^bc is ambiguous, so write a^(b*c) or a^b*c")
        return exponent

    def primary(self) -> Node:
        if node := self.operator():
            return node
        token = self.peek()
        if token.kind in ("number", "keyword"):
            return Node(token.kind, self.next().at, text=token.text)
        if token.kind == "name":
            return self.variable()
        if self.at("(", "[", "{", "⦃", "⌊", "⌈"):
            group = self.bracketed()
            return self.evaluated(group) if self.at("_") else group
        if self.take("|", "⟨|", "‖"):
            return self.barred(token)
        if self.take("frac", "binom"):
            kind = "fraction" if token.text == "frac" else "binomial"
            return Node(kind, token.at, (self.argument(), self.argument()))
        if self.take("√"):
            return self.root(token)
        if self.take("bar"):
            return Node("call", token.at, (self.argument().bare,), "mean")
        if self.take("begin"):
            return self.table(token)
        if self.take("…"):
            return Node("dots", token.at)
        if self.at(*ACCENTS.values()):
            raise self.refuse("an accent goes on a single name")
        raise self.out_of_place()

    def variable(self) -> Node:
        letter, name = self.peek().text, self.name()
        if self.at("(") and name.kind == "name":
            is_known = letter in self.scope.variables | {"pi", "e"}
            signs = set(self.inside())
            is_factor = is_known or (signs & {"+", "-"} and name.text not in (*"fghFGL", "ell"))
            if not is_factor or signs & {",", ";"}:
                reason = f"{name.text} is not a known function, and a product needs a *"
                raise Unreadable(reason, name.at)
        return name

    def name(self) -> Node:
        """A name with its subscripts, which make an entry of a sequence or a longer name."""
        token = self.peek()
        if token.kind != "name":
            raise self.out_of_place()
        text = self.next().text
        indices: tuple[Node, ...] = ()
        is_indexed = text in self.scope.sequences or getattr(
            self.scope.symbols.get(text), "is_Matrix", False
        )
        while self.at("_") and self.at("{", ahead=1):
            label = [t.text for t in self.tokens[self.i + 2 : self.partner[self.i + 1]]]
            longer = canonical(f"{text}_{''.join(label)}")
            is_label = longer in self.scope.symbols or parts(longer).accent != parts(text).accent
            if label[:1] == ["("] and len(label) == 3:
                self.i += 2
                rank, self.i = self.bracketed().bare, self.i + 1
                return Node("ordered", token.at, (rank,), text)
            if is_indexed and not is_label and not indices:
                self.next()
                indices = self.indices()
            elif all(piece.replace("_", "").isalnum() or piece == "," for piece in label):
                text, self.i = longer.replace(",", ""), self.partner[self.i + 1] + 1
            else:
                self.next()
                raise self.refuse("a subscript is an index such as i, or a label such as 0")
        if is_indexed and not indices and self.at("[") and not self.peek().latex:
            indices = self.indices()
        is_unclear = self.at("[") and not self.peek().latex and not set(self.inside()) & set("+-*/")
        if is_unclear and not indices and text not in self.scope.symbols:
            raise self.refuse("a[b] is ambiguous, so write a_i for an entry or a*b")
        return Node("entry" if indices else "name", token.at, indices, text)

    def indices(self) -> tuple[Node, ...]:
        token = self.peek(1)
        if len(token.text) == 2 and set(token.text) <= self.scope.indices and self.at("}", ahead=2):
            self.i += 3
            return tuple(Node("name", token.at, text=letter) for letter in token.text)
        return self.items()

    def items(self, separators: tuple[str, ...] = (",",)) -> tuple[Node, ...]:
        """What a bracket holds. An item that follows ; or | is marked as ``"given"``."""
        closer, bar, integrals = self.partner[self.i], self.closing_bar, self.integrals
        lone = [bar for bar in "|‖" if bar in separators and self.inside().count(bar) == 1]
        self.closing_bar, self.integrals = "".join(lone[:1]), 0
        self.next()
        found = [self.condition()]
        while (mark := self.take(*separators)) and self.i < closer:
            item = self.condition()
            found.append(item if mark == "," else Node("given", item.at, (item,), mark))
        if self.i != closer:
            raise self.out_of_place()
        self.closing_bar, self.integrals, self.i = bar, integrals, closer + 1
        return tuple(found)

    def bracketed(self) -> Node:
        token, closer = self.peek(), self.tokens[self.partner[self.i]]
        if "choose" in self.inside():
            top, bottom, *_ = self.items(("choose",))
            return Node("binomial", token.at, (top, bottom.parts[0]))
        items = self.items()
        is_matched = BRACKETS[token.text] == closer.text
        if token.text in "⌊⌈":
            return Node("call", token.at, items, "floor" if token.text == "⌊" else "ceiling")
        if len(items) > 1:
            return Node("list", token.at, items, token.text + closer.text)
        if not is_matched:
            raise Unreadable("this bracket does not match the one that it closes", closer.at)
        return Node("group", token.at, items, token.text)

    def argument(self) -> Node:
        """What a LaTeX command takes: braces, or a single digit or letter."""
        token = self.peek()
        if token.kind == "number" and len(token.text) > 1 and token.text[0] != ".":
            self.tokens[self.i] = token._replace(text=token.text[1:], at=token.at + 1)
            return Node("number", token.at, text=token.text[0])
        if token.kind in ("number", "name"):
            return Node(token.kind, self.next().at, text=token.text)
        if not self.at("{", "("):
            raise self.out_of_place()
        return self.bracketed()

    def barred(self, token: Token) -> Node:
        closer = "|⟩" if token.text == "⟨|" else token.text
        outer, self.closing_bar = self.closing_bar, closer
        inner = self.sum()
        if not self.take(closer):
            raise Unreadable("the closing bar for this one is missing", token.at)
        self.closing_bar = outer
        if closer == "‖" and [self.peek(k).text for k in range(4)] == ["_", "{", "2", "}"]:
            self.i += 4
        return Node("norm" if closer == "‖" else "bars", token.at, (inner,))

    def root(self, token: Token) -> Node:
        order = (self.bracketed().bare,) if token.latex and self.at("[") else ()
        if self.at("{", "(", "[") or (token.latex and not self.at("frac")):
            inner = self.bracketed() if self.at("[") else self.argument()
            return Node("call", token.at, (inner.bare, *order), "sqrt")
        inner = self.factor()
        if self.at_factor() and not self.peek().spaced and not self.at("(", "√"):
            raise self.refuse("√ab is ambiguous, so write sqrt(a*b) or sqrt(a)*b")
        return Node("call", token.at, (inner,), "sqrt")

    def evaluated(self, body: Node) -> Node:
        """A formula at a point, or between two: the subscript and superscript of [F] or F|."""
        self.expect("_")
        ends = [self.argument().bare]
        ends += [self.argument().bare] if self.take("^") else []
        return Node("evaluated", body.at, (body, *ends))

    def table(self, token: Token) -> Node:
        """A matrix, or the cases of a formula."""
        kind, rows, closer = self.next().text, [], self.partner[self.i - 2]
        bar, self.closing_bar = self.closing_bar, ""
        while self.i < closer:
            cells = []
            while self.i < closer and not self.take("\\"):
                if self.take("otherwise") or self.peek().text in ("else", "elsewhere"):
                    self.i += self.peek().kind != "sign"
                    cells.append(Node("name", token.at, text="True"))
                elif self.at(*RELATIONS) and cells:  # an equation aligned at its sign
                    sign = self.next().text
                    cells[-1] = Node("relation", token.at, (cells[-1], self.sum()), sign)
                elif not self.take("&", ",", ".", "if", "where", "gap"):
                    cells.append(self.condition())
            rows += [Node("row", token.at, tuple(cells))] * bool(cells)
        if not rows or self.i != closer:
            raise self.out_of_place()
        self.closing_bar, self.i = bar, closer + 1
        table = Node("cases" if "cases" in kind else "matrix", token.at, tuple(rows))
        return Node("call", token.at, (table,), "det") if kind == "vmatrix" else table


def _joined(factors: list[Node]) -> Node:
    return factors[0] if len(factors) == 1 else Node("product", factors[0].at, tuple(factors))


def _open_ended(node: Node) -> set[str]:
    """The indices of the sums and products with which a term ends."""
    if node.kind == "over" and node.text in ("Sum", "Product"):
        return set(node.parts[1].free) | _open_ended(node.parts[0])
    return _open_ended(node.parts[-1]) if node.kind in ("signed", "product", "times") else set()
