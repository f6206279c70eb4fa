"""Plain text, Unicode and LaTeX as one stream of numbers, words and signs."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from klic_lab.checker.names import ACCENTS, ESTIMATE_LABELS, LETTER_NAMES, SPELT, canonical

from .tree import MOST_DIGITS, MOST_NESTING, Unreadable, too_deep
from .vocabulary import (
    BRACKETS,
    COMMANDS,
    JOINING_WORDS,
    RELATIONS,
    SIGN_NAMES,
    SIGNS,
    SPELLINGS,
    function_named,
)


class Token(NamedTuple):
    """``kind`` is number, sign, remark, keyword, name, or word: perhaps several names."""

    kind: str
    text: str
    at: int
    spaced: bool = False
    latex: bool = False


_BRACED = r"\s*\{((?:[^{}]|\{[^{}]*\})*)\}"
_UNSEEN = re.compile(
    rf"\\(?:label|tag\*?|hspace\*?|v?phantom|color|textcolor|overset|stackrel){_BRACED}"
    r"|(?:np|numpy|sp|sympy|math)\.(?=[A-Za-z]{2})|\$|\\\s|[\u200b\u2061\u2062\ufeff]"
)
_WORDS = re.compile(rf"\\(text(?:rm|it|bf|normal)?|mbox|mathrm|operatorname\*?|intertext){_BRACED}")
_FONT = re.compile(
    rf"\\(?:math(?:bf|bb|cal|sf|it|scr|ds|bbm|rm)|boldsymbol|bm|vec)(?![A-Za-z])(?:{_BRACED})?"
)
_ENVIRONMENT = re.compile(r"\\(begin|end)\s*\{(\w+)\*?\}(?:(?<=\{array\})\{[lcr| ]*\})?")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_HEADING = re.compile(r"\s*([A-Za-z]{2,}(?:[-, ]+\w+){0,12}) ?:(?!=)")  # as in "Set to zero:"
_NUMBER = re.compile(r"[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+")
_SIGN = re.compile(r"<=>|==>|\+/-|\.\.\.?|\*\*|[=:<>]=|=>|->|&&|\.T\b|.", re.DOTALL)
_LABELS = (*ESTIMATE_LABELS, *ACCENTS.values(), "MOM", "MM", "max", "min", "xx", "xy", "yy")
_PLAIN_SIGNS = {*"+-*/^_!,;|'()[]{}√∂∇±∓…→⇒‖⌊⌋⌈⌉⊤", *RELATIONS, "..", ".", ":"}
_TAKE_A_LETTER = ("^", "_", "hat", "bar", "tilde", "frac", "binom", "√")


def scan(line: str, names: Collection[str] = ()) -> list[Token]:
    """The tokens of a line. Those of ``names``, such as ``log_scale``, are kept whole."""
    scanner = _Scanner(line, names)
    heading = _HEADING.match(line)
    is_prose = heading and heading[1].lower() not in JOINING_WORDS
    if heading and is_prose:
        scanner.add("remark", heading[1], heading.start(1))
    scanner.run(heading.end() if heading and is_prose else 0, len(line))
    return scanner.found


def partners(tokens: list[Token]) -> dict[int, int]:
    """The position of the bracket that closes each opening one."""
    found, opened = {}, []
    for i, token in enumerate(tokens):
        if token.kind == "sign" and token.text in BRACKETS:
            opened.append(i)
            if len(opened) > 2 * MOST_NESTING:
                raise too_deep(token.at)
        elif token.kind == "sign" and token.text in BRACKETS.values():
            if not opened:
                raise Unreadable("this bracket closes nothing", token.at)
            pair = tokens[opened[-1]].text, token.text
            if BRACKETS[pair[0]] != pair[1] and pair not in (("(", "]"), ("[", ")")):
                raise Unreadable("this bracket does not match the one that it closes", token.at)
            found[opened.pop()] = i
    if opened:
        raise Unreadable("the closing bracket for this one is missing", tokens[opened[-1]].at)
    return found


class _Scanner:
    def __init__(self, line: str, names: Collection[str]) -> None:
        self.line, self.names, self.latex = line, names, "\\" in line
        self.found: list[Token] = []
        self.spaced = False
        self.tables = 0  # how many matrices are open, inside which & parts the entries
        self.lefts: list[int | None] = []  # for each open \left, its token's place if unseen
        bars = re.findall(r"\|+", line)
        self.has_norms = all(run == "||" for run in bars) and len(bars) % 2 == 0

    def add(self, kind: str, text: str, at: int) -> None:
        self.found.append(Token(kind, text, at, self.spaced, self.latex))
        self.spaced = False

    def last(self) -> str:
        return self.found[-1].text if self.found and self.found[-1].kind == "sign" else ""

    def run(self, at: int, end: int) -> None:
        while at < end:
            at = self.step(at, end)

    def step(self, at: int, end: int) -> int:
        """Read what begins at a position, and return the position after it."""
        line, character = self.line, self.line[at]
        if unseen := _UNSEEN.match(line, at, end):
            return unseen.end()
        if character.isspace() or (character == "~" and self.latex):
            self.spaced = True
            return at + 1
        if character in '”"' and line[at - 1 : at].isalpha() and line.startswith("(", at + 1):
            self.add("sign", "'", at)  # two primes, as a phone types them
            self.add("sign", "'", at)
            return at + 1
        if character == "\\":
            return self.command(at, end)
        if number := _NUMBER.match(line, at, end):
            return self.number(number, end)
        if word := re.compile("[A-Za-z]+").match(line, at, end):
            return self.word(word, end)
        if not character.isascii() and character not in SIGNS and character not in _PLAIN_SIGNS:
            return self.unicode(at, end)
        return self.sign(at, end)

    def script(self, at: int, end: int, kind: str) -> int:
        """What follows ^ or _ without braces is given them."""
        self.add("sign", "{", at)
        self.add(kind, self.line[at:end], at)
        self.add("sign", "}", at)
        return end

    def number(self, match: re.Match, end: int) -> int:
        at, digits = match.start(), match[0]
        if self.latex and self.last() in ("^", "_") and len(digits.rstrip(".")) > 1:
            raise Unreadable(f"LaTeX takes one digit here, so write {{{digits}}}", at)
        if self.last() == "_" or (self.latex and self.last() == "^"):
            return self.script(at, at + len(digits.partition(".")[0] or digits), "number")
        follows_name = self.found and self.found[-1].kind in ("name", "word") and not self.spaced
        if follows_name and not self.latex and digits[0] != ".":
            self.add("sign", "_", at)
            return self.number(match, end)
        power = re.compile(r"[eE][-+]?[0-9]+").match(self.line, match.end(), end)
        digits += power[0] if power and not self.latex else ""
        if len(digits) > MOST_DIGITS or (
            power and not self.latex and abs(int(power[0][1:])) + len(digits) > MOST_DIGITS
        ):
            raise Unreadable(f"a number has over {MOST_DIGITS} digits", at, "too_large")
        self.add("number", digits, at)
        return at + len(digits)

    def word(self, match: re.Match, end: int) -> int:
        at, letters = match.start(), match[0]
        whole = re.compile(r"[A-Za-z0-9_]{1,40}").match(self.line, at, end)
        is_label = letters in _LABELS or (letters in SPELT and not self.latex)
        if self.last() == "_":
            is_indices = len(letters) == 2 and set(letters) <= set("ijk")
            is_whole = is_label or (is_indices and self.line[match.end() : match.end() + 1] != "_")
            return self.script(at, match.end() if is_whole else at + 1, "word")
        if self.latex and self.last() == "^":
            return self.script(at, at + 1, "word")
        if self.latex and self.last() in _TAKE_A_LETTER:
            letters = letters[0]
        elif (
            whole
            and not whole[0].isalpha()
            and (
                function_named(whole[0])
                or (canonical(whole[0]) in self.names and len(letters) > 1 and not self.latex)
            )
        ):
            self.add("name", whole[0], at)
            return whole.end()
        self.add("word", letters, at)
        return at + len(letters)

    def unicode(self, at: int, end: int) -> int:
        character = self.line[at]
        form = unicodedata.decomposition(character).partition(" ")[0]
        if form in ("<super>", "<sub>"):
            self.add("sign", "^" if form == "<super>" else "_", at)
            self.add("sign", "{", at)
            small = ""
            while at < end and unicodedata.decomposition(self.line[at]).startswith(form):
                small, at = small + unicodedata.normalize("NFKC", self.line[at]), at + 1
            pieces = re.findall("[0-9]+|.", small)
            self.found += [token._replace(at=at - 1) for p in pieces for token in scan(p)]
            self.add("sign", "}", at - 1)
            return at
        plain = unicodedata.normalize("NFKD", character)
        if character in ACCENTS:
            self.accent(ACCENTS[character], at)
        elif character in LETTER_NAMES or character in SIGN_NAMES:
            self.add("name", (LETTER_NAMES | SIGN_NAMES)[character], at)
        elif plain == character or (form == "<fraction>" and self.line[at - 1 : at].isdigit()):
            raise Unreadable(f"{character!r} has no meaning here", at)
        elif plain[1:] in ACCENTS:
            self.found += [token._replace(at=at, spaced=self.spaced) for token in scan(plain[0])]
            self.accent(ACCENTS[plain[1]], at)
        elif form == "<fraction>" or len(plain) == 1 or set(plain) == {"′"}:
            inner = scan(f"({plain})" if form == "<fraction>" else plain)
            self.found += [token._replace(at=at) for token in inner]
        else:
            raise Unreadable(f"{character!r} has no meaning here", at)
        return at + 1

    def accent(self, accent: str, at: int) -> None:
        if not self.found or self.found[-1].kind not in ("name", "word"):
            raise Unreadable("this accent is not on a letter", at)
        token = self.found.pop()
        if token.kind == "word" and len(token.text) > 1 and token.text not in SPELT:
            self.found.append(token._replace(text=token.text[:-1]))
            token = Token("name", token.text[-1], at - 1)
        self.found.append(token._replace(kind="name", text=f"{token.text}_{accent}"))

    def sign(self, at: int, end: int) -> int:
        line = self.line
        typed = _SIGN.match(line, at, end)[0]  # type: ignore[index]
        if line.startswith("||", at) and self.has_norms:
            typed, sign = "||", "‖"
        elif line.startswith("!=", at) and self.spaced:
            typed, sign = "!=", "≠"
        elif typed == "&":
            joins = self.last() == ")" and line[at + 1 :].lstrip().startswith("(")
            sign = "&" if self.tables else "and" if joins and not self.latex else ""
        elif typed in SIGNS or typed in _PLAIN_SIGNS or typed == ".T":
            sign = "'" if typed == ".T" else SIGNS.get(typed, typed)
        else:
            raise Unreadable(f"{typed!r} has no meaning here", at)
        if sign:
            self.add("sign", sign, at)
        return at + len(typed)

    def command(self, at: int, end: int) -> int:
        line = self.line
        if match := _WORDS.match(line, at, end):
            self.words(match)
        elif match := _FONT.match(line, at, end):
            if match[1] is None:
                return match.end()
            if match[1].strip() == "1":
                self.add("name", "indicator", at)
            else:
                self.inside(match, 1)
        elif match := _ENVIRONMENT.match(line, at, end):
            if not re.fullmatch("[pbv]?matrix|smallmatrix|array|d?cases", match[2]):
                raise Unreadable(f"the environment {match[2]} is not read inside a line", at)
            self.tables += 1 if match[1] == "begin" else -1
            self.add("sign", match[1], at)
            if match[1] == "begin":
                self.add("remark", match[2], at)
        elif match := _COMMAND.match(line, at, end):
            return self.named_command(match, end)
        else:
            raise Unreadable("a command is missing after the backslash", at)
        return match.end()

    def inside(self, match: re.Match, group: int) -> None:
        """What a change of font holds, still in braces if it is the argument of something."""
        is_argument = self.last() in _TAKE_A_LETTER
        if is_argument:
            self.add("sign", "{", match.start())
        self.run(*match.span(group))
        if is_argument:
            self.add("sign", "}", match.start())

    def named_command(self, match: re.Match, end: int) -> int:
        name, at = match[1], match.start()
        if name in ("left", "right"):
            return self.delimiter(match, end)
        if name in COMMANDS:
            if COMMANDS[name]:
                self.add("sign", COMMANDS[name], at)
            self.spaced = self.spaced or not name.isalpha()
        elif name == "T" and self.last() == "^":
            self.add("sign", "⊤", at)
        elif name in SPELT or name in SPELLINGS or function_named(name):
            self.add("name", SPELT.get(name) or SPELLINGS.get(name, name), at)
        else:
            raise Unreadable(f"\\{name} is not a known command", at)
        return match.end()

    def delimiter(self, match: re.Match, end: int) -> int:
        """``\\left`` and ``\\right`` tell which way a bar faces, and ``\\left.`` opens a group."""
        at, opens = match.start(), match[1] == "left"
        mark = re.compile(r"\s*(\.|\||\\[lr]?vert)?").match(self.line, match.end(), end)
        assert mark is not None
        unseen = None if opens or not self.lefts else self.lefts.pop()
        if opens:
            self.lefts.append(len(self.found) if mark[1] == "." else None)
        if mark[1] not in (None, "."):
            if unseen is not None:
                self.found.insert(unseen, Token("sign", "{", at))
                self.add("sign", "}", at)
            self.add("sign", "⟨|" if opens else "|⟩", at)
        return mark.end()

    def words(self, match: re.Match) -> None:
        """``\\text{...}`` holds a name, a joining word, or a remark."""
        text, at = " ".join(match[2].split()), match.start()
        word, after = text.strip(" ,.:").lower(), self.line[match.end() :].lstrip()
        last = self.last()
        in_formula = last in (*"+-*/^_({[", *RELATIONS) or after.startswith((*"([{_^", "\\left"))
        is_upright = not match[1].startswith(("text", "mbox", "inter"))
        is_name = in_formula or is_upright or re.match(r"&?\s*=", after) or function_named(text)
        if word in JOINING_WORDS and last not in ("_", "{"):
            self.add("sign", JOINING_WORDS[word], at)
        elif len(text) == 1 and text.isalpha() and text.isascii():
            self.inside(match, 2)
        elif re.fullmatch(r"[A-Za-z]+\.?", text) and is_name and " " not in match[2]:
            self.add("name", text.rstrip("."), at)
        elif is_upright:
            self.inside(match, 2)
        elif text:
            self.add("remark", text, at)
