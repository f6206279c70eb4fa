"""What the names in some lines stand for: known symbols, sequences, functions and plain letters."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from klic_lab.checker.names import ACCENTS, SPELT, canonical, parts

from .tokens import Token, partners
from .tree import Unreadable
from .vocabulary import (
    CONSTANTS,
    FUNCTION_LETTERS,
    FUNCTIONS,
    INDICES,
    JOINING_WORDS,
    RELATIONS,
    REMARKS,
    SPELLINGS,
    UNNAMED_FUNCTIONS,
    function_named,
)

_LONGEST_WORD = 24
_FUNCTION_WITHIN = re.compile("|".join(word for word in (*FUNCTIONS, *SPELLINGS, "sqrt")))
_OPENS_CLAUSE = ("", "⇒", "→", "where", "and", ",", ";", "gap")
_END = Token("sign", "", 0)


class Scope:
    """The names that a group of lines share.

    Args:
        context: SymPy objects. A name in the text means what it does there.
        declared: Further names that are variables, such as the keys of a domain.
        names_functions: Whether f(x) may stand for a function that the context lacks.

    Attributes:
        symbols, bases, given_functions: The context's symbols, sequences and undefined functions.
        variables: Names that stand for a value somewhere.
        sequences: Names that take an index, as x does in x_i.
        functions: Names that the text itself uses as functions.
    """

    def __init__(
        self, context: Sequence[sp.Basic], declared: Iterable[str], names_functions: bool
    ) -> None:
        known = sp.Tuple(*context)
        self.has_context, self.names_functions = bool(context), names_functions
        self.bases = {canonical(base.name): base for base in known.atoms(sp.IndexedBase)}
        self.symbols: dict[str, Any] = {
            canonical(symbol.name): symbol for each in context[::-1] for symbol in _symbols(each)
        }
        self.given_functions = {canonical(c.name): c.func for c in known.atoms(AppliedUndef)}
        self.in_context = {type(call).__name__ for call in known.atoms(sp.Function)}
        self.declared = {canonical(name) for name in declared}
        self.variables = set(self.symbols) | self.declared
        self.sequences, self.indices = set(self.bases), set(INDICES)
        self.functions = set(self.given_functions)
        self.known = self.variables | self.sequences | self.functions
        self.seen: set[str] = set()

    def meet(self, lines: Sequence[list[Token]]) -> None:
        """Note the letters that stand alone and the words that a line defines."""
        for tokens in lines:
            texts = ["", *(token.text for token in tokens), ""]
            for i, token in enumerate(tokens, 1):
                is_head = texts[i - 1] in _OPENS_CLAUSE or (
                    tokens[i - 2].kind == "remark" or texts[i - 1].lower() in JOINING_WORDS
                )
                if token.kind not in ("name", "word"):
                    continue
                if len(base := parts(token.text).base) == 1 or (
                    token.kind == "name" and base in SPELT
                ):
                    self.known |= {base, canonical(token.text)}
                elif is_head and _is_defined(texts[i + 1 : i + 14]):
                    is_product = token.kind == "word" and (
                        (len(token.text) < 3 and not token.text.isupper())
                        or self._pieces(token.text, texts[i + 1], False)
                    )
                    self.known |= set() if is_product else {token.text}
            if re.search(r"Integral|\bint\b|/ d", line := " ".join(texts)):
                self.known |= {*"".join(re.findall(r"\bd[A-Za-z]?\b", line))}  # as in dl/dx

    def named(self, tokens: list[Token], latex: bool) -> list[Token]:
        """The tokens with each word cut into the names that it is made of."""
        found: list[Token] = []
        label_depth, is_law = 0, any(token.text == "~" for token in tokens)
        for token, after in pairwise([*tokens, _END]):
            before = found[-1].text if found else ""
            if token.text == "{" and (label_depth or before == "_"):
                label_depth += 1
            label_depth -= bool(label_depth and token.text == "}")
            is_law_name = before == "~" or ("iid" in before.replace(".", "") and is_law)
            if token.kind not in ("name", "word"):
                found.append(token)
            elif after.text == "=" and before in ("(", ",") and is_law:
                found.append(token._replace(kind="keyword"))
            elif is_law_name or (label_depth and token.text not in SPELT):
                found.append(token._replace(kind="name"))
            elif token.kind == "name" and self._is_name(token.text):
                found.append(token._replace(text=self._spelt(token.text)))
            else:
                found += self._word(token, after.text, latex)
        return _tidied(found)

    def survey(self, lines: Sequence[list[Token]]) -> None:
        """Find out from their use which names are variables, sequences and functions."""
        heads, called = set(), set()
        for tokens in lines:
            line = " ".join(t.text if t.kind != "remark" else ";" for t in tokens)
            self.seen |= {token.text for token in tokens if token.kind == "name"}
            bound = r"(?:Sum|Product|Max|Min) _ \{ (\w) [=}]|, (\w) = \S+ \.\.|, \( (\w) ,"
            self.indices |= {letter for found in re.findall(bound, line) for letter in found} - {""}
            for name, after in re.findall(
                r"(?<!\S)(?<![d∂] )(\w+)(?= ?((?:' |\^ \{ [^{}]{1,9} \} |_ \{ \w+ \} )*\(|_)?)",
                line,
            ):
                if not after and name not in UNNAMED_FUNCTIONS - set("fgh"):
                    self.variables.add(name)
                called |= {name} if after.endswith("(") else set()
            self.sequences.update(re.findall(r"(\w+) _ \{ 1 \}(?=.{0,80}…)", line))
            self.sequences.update(re.findall(r"(\w+) _ \{ \( \w \) \}", line))
            opening = "|".join(map(re.escape, _OPENS_CLAUSE[1:]))
            head = rf"(?:^|(?:{opening}) )(\w+)(?: _ \{{ \w+ \}})? \( ([^-+()*/]{{1,80}}) \) [=∝]"
            heads |= {name for name, inside in re.findall(head, line) if not inside.isdigit()}
        for tokens in lines:
            line = " ".join(token.text for token in tokens)
            for name, mark, index in re.findall(r"(\w+) (?=(_ \{|\[) (\w+) [-+,}\]])", line):
                is_index = set(index) <= self.indices and len(index) <= 2
                is_scalar = name in self.symbols if mark == "[" else f"{name}_{index}" in self.known
                if is_index and not is_scalar and not function_named(name):
                    self.sequences.add(name)
        lower = {name for name in heads & self.variables if name.islower()} - {"p", "pi", "f"}
        heads = {
            name for name in heads if not function_named(name) and name not in FUNCTION_LETTERS
        }
        self.functions |= heads - lower - set(self.symbols)
        if self.names_functions:
            self.functions |= UNNAMED_FUNCTIONS & called - self.variables
        self.variables |= UNNAMED_FUNCTIONS & self.seen - called
        if "Sigma" in self.seen or "Pi" in self.seen:
            self._read_capitals_as_sums(lines)

    def _read_capitals_as_sums(self, lines: Sequence[list[Token]]) -> None:
        """The letter Σ is a sum where an index follows it, and otherwise a matrix."""
        for tokens in lines:
            for i, token in enumerate(tokens):
                if token.text in ("Sigma", "Pi") and token.text not in self.symbols:
                    rest = " ".join(later.text for later in tokens[i + 1 : i + 40])
                    if re.match(r"(?![-+*/=^)|,]).*(_ \{|\[) [ijk] ", rest):
                        tokens[i] = token._replace(
                            text="Sum" if token.text[0] == "S" else "Product"
                        )
        self.sequences -= {"Sigma", "Pi"}

    def _spelt(self, word: str) -> str:
        name = canonical(word)
        if name in self.symbols or name in self.declared:
            return name
        return function_named(word) or SPELLINGS.get(word, name)

    def _word(self, token: Token, after: str, latex: bool) -> list[Token]:
        word = token.text
        if (
            word == "gamma"
            and after == "("
            and ("gamma" in self.in_context or word not in self.symbols)
        ):
            return [token._replace(kind="name", text="Γ")]
        if word in ACCENTS.values() and after in ("(", "{"):
            return [token._replace(kind="sign")]
        if canonical(word) not in self.known:
            if word.lower() in JOINING_WORDS:
                return [token._replace(kind="sign", text=JOINING_WORDS[word.lower()])]
            if word.lower() in REMARKS:
                return [token._replace(kind="remark")]
        pieces = self._pieces(word, after, latex) if token.kind == "word" else None
        pieces = [word] if self._is_name(word) else pieces
        if not pieces:
            what = "function" if after == "(" else "name"
            raise Unreadable(
                f"{word} is not a known {what}, nor plainly a product of known names. "
                "Write a product with *, and give a name of several letters a range in domain=",
                token.at,
            )
        found, at = [], token.at
        for piece in pieces:
            spaced = token.spaced and at == token.at
            found.append(Token("name", self._spelt(piece), at, spaced, token.latex))
            at += len(piece)
        return found

    def _is_name(self, word: str) -> bool:
        base = parts(word).base
        is_fixed = word in CONSTANTS or word in SPELLINGS or word in ("const", "True", "Beta")
        is_letter = len(base) == 1 or base in SPELT
        return is_letter or is_fixed or canonical(word) in self.known or bool(function_named(word))

    def _pieces(self, word: str, after: str, latex: bool) -> list[str] | None:
        """The fewest known names that spell a word, if there is just one such way."""
        if len(word) > _LONGEST_WORD:
            return None
        # In LaTeX a short run of letters is a product. A longer one may be a word.
        any_letter = latex and len(word) <= 3

        def is_piece(piece: str, is_last: bool) -> bool:
            if function_named(piece) and piece not in SPELT and len(piece) > 1:
                return is_last
            if piece in ("e", "E") and piece not in self.symbols:
                return is_last and after in ("^", "[", "(") if piece == "e" else True
            if len(piece) == 1:
                return any_letter or piece in self.known or (is_last and after == "_")
            return canonical(piece) in self.known or (
                (len(piece) > 2 or piece in ("mu", "pi"))
                and (parts(piece).base in SPELT or len(parts(piece).base) == 1)
            )

        ways: list[list[list[str]]] = [[[]]]
        for end in range(1, len(word) + 1):
            found = [
                [*way, word[start:end]]
                for start in range(end)
                if is_piece(word[start:end], end == len(word))
                for way in ways[start]
            ]
            ways.append([way for way in found if len(way) == min(map(len, found))][:2])
        if len(ways[-1]) != 1:
            return None
        (pieces,) = ways[-1]
        # The letters of tanx or nan may all be known, and yet no product was meant.
        letters = "".join(piece if len(piece) == 1 else " " for piece in pieces)
        has_repeat = len(set(pieces)) < len(pieces) and not any_letter
        return None if has_repeat or _FUNCTION_WITHIN.search(letters) else pieces


def _symbols(expression: sp.Basic) -> list[Any]:
    """The named symbols and matrices, bound or free, but not the labels of sequences."""
    if isinstance(expression, sp.Symbol | sp.MatrixSymbol):
        sizes = [s for size in getattr(expression, "shape", ()) for s in _symbols(size)]
        return [] if isinstance(expression, sp.Dummy) else [*sizes, expression]
    if isinstance(expression, sp.IndexedBase):
        return []
    return [symbol for part in expression.args for symbol in _symbols(part)]


def _is_defined(after: list[str]) -> bool:
    if after[0] == "(" and ")" in after:
        end = after.index(")")
        return after[end + 1 : end + 2] == ["="] and not set(after[:end]) & {"+", "-"}
    return after[0] == "="


def _tidied(tokens: list[Token]) -> list[Token]:
    """Without what only arranges the page, with accents on their names and subscripts first."""
    close, skipped = partners(tokens), set[int]()
    found: list[Token] = []
    tokens = [*tokens, _END, _END]
    for i in range(len(tokens) - 2):
        before, token, after = (found or [_END])[-1], tokens[i], tokens[i + 1]
        if i in skipped:
            continue
        if token.kind == "sign" and token.text in ACCENTS.values():
            last = close.get(i + 1, i + 1)
            first = i + 1 + (last > i + 1)
            scripts = [t.text for t in tokens[first + 1 : last]][:1]
            is_on_name = scripts in ([], ["_"]) or (scripts == ["^"] and token.text != "bar")
            if tokens[first].kind == "name" and is_on_name:
                named = tokens[first]
                tokens[first] = named._replace(text=canonical(f"{named.text}_{token.text}"))
                if before.text not in ("^", "_", "frac", "√") or not scripts:
                    skipped |= {i + 1, last} - {first}
                continue
        if token.text == "{" and token.kind == "sign" and i in close:
            # SymPy prints {x}_{i} and \log{\left(x\right)}.
            is_call = before.kind == "name" and after.text == "(" and close[i + 1] == close[i] - 1
            is_indexed = after.kind == "name" and tokens[i + 3].text == "_"
            is_lone = close[i] == i + 2 and (is_indexed or after.text in RELATIONS)
            if is_call or (is_lone and before.text not in ("^", "_")) or close[i] == i + 1:
                tokens[i + 1] = after._replace(latex=False)
                skipped.add(close[i])
                continue
        if token.text == "gap" and token.kind == "sign":
            joined = ("", "gap", *"+-*/", *RELATIONS)
            if before.text in (*joined, *"([{") or after.text in (*joined, *")]}"):
                continue
        if token.text == "(" and i in close:
            inside = tokens[i + 1 : close[i]]
            is_label = before.text == "gap" and [t.kind for t in inside] == ["number"]
            if is_label or (inside and inside[0].kind == "remark"):
                found += [t for t in inside if t.kind == "remark"]
                skipped |= set(range(i, close[i] + 1))
                continue
        found.append(token)
    while found and found[-1].kind == "sign" and found[-1].text in (".", ",", ";", "gap"):
        found.pop()
    return _subscripts_first(found)


def _subscripts_first(tokens: list[Token]) -> list[Token]:
    """x^2_i as x_i^2."""
    close, found, i = partners(tokens), [], 0
    while i < len(tokens):
        end = close.get(i + 1, i + 1)
        if tokens[i].text == "^" and [t.text for t in tokens[end + 1 : end + 2]] == ["_"]:
            is_own = end == i + 1 and tokens[end].kind == "name" and not tokens[end].latex
            if not is_own and (end == i + 1 or tokens[i + 1].text == "{"):
                last = close.get(end + 2, end + 2)
                found += tokens[end + 1 : last + 1] + tokens[i : end + 1]
                i = last + 1
                continue
        found.append(tokens[i])
        i += 1
    return found
