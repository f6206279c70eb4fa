"""The words in which a textbook gives a range, as the signs that the grammar reads."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_IN = r"(?:∈|\\in\b|\bin\b)\s*"
_PLUS = r"(?:\s*[\^_]?\{?(?:\+|> ?0)\}?|[⁺₊])"


def _set(letter: str, sign: str) -> str:
    return rf"{_IN}(?:{sign}|{letter}(?![A-Za-z])|\\mathbb\s*(?:\{{{letter}\}}|{letter}))"


_R, _Z, _N = _set("R", "ℝ"), _set("Z", "ℤ"), _set("N", "ℕ")
_INTEGER = r"\b(?:integers?|whole(?: numbers?)?)\b"
_NUMBERS = r"(?: reals?)?(?: numbers?)?\b"
_WHOLE = re.compile(f"{_INTEGER}|{_Z}|{_N}")
_KNOWN = re.compile(r"\(?\b(?:known|fixed)\b\)?")
# In order, since a later phrase may be part of an earlier one.
_SIGNS = {
    r"\\(?:text|mathrm)\{([a-z -]{3,})\}": r" \1 ",
    r"\b(?:is|are)\b(?: an?\b)?|\ban?(?= (?:positive|non|real|integer|whole))|\bunknown\b": "",
    rf"{_N}(?:₀|_?\{{?0\}}?)|\bnon-?negative{_NUMBERS}": " ≥ 0",
    rf"\bpositive {_INTEGER}|{_Z}{_PLUS}|{_N}{_PLUS}?": " ≥ 1",
    rf"\bpositive{_NUMBERS}|{_R}{_PLUS}": " > 0",
    rf"{_INTEGER}|{_Z}": "",
    rf"\b(?:any )?reals?(?: line| numbers?)?\b|\bany\b|{_R}": " ∈ (-oo, oo)",
}
_BETWEEN_CLAUSES = re.compile(
    r"(?<!\\)[,;](?![^()\[\]]*[)\]](?<!known\)))|\band\b|(?<=\d)\s+(?=[^\W\d]\w*\s*[<>=≤≥])"
)
_WORD = re.compile(r"[A-Za-z]+|[^\W\d_]")


class Said(NamedTuple):
    """A condition in signs, and what its words said besides."""

    text: str
    is_whole: bool
    is_known: bool


def in_signs(text: str) -> Said:
    """A condition such as "n is a positive integer", as n ≥ 1 for a whole number."""
    is_whole, is_known = bool(_WHOLE.search(text)), bool(_KNOWN.search(text))
    for phrase, sign in _SIGNS.items():
        text = re.sub(phrase, sign, text)
    return Said(_KNOWN.sub("", text).strip(), is_whole, is_known)


def clauses(text: str) -> list[str]:
    """The separate conditions. A word after a comma, as in "σ > 0, known", stays with its own."""
    text = re.sub(r",\s*(?=(?:known|fixed|unknown|integer)\b)", " ", text.strip(" $"))
    return [clause for clause in _BETWEEN_CLAUSES.split(text) if clause.strip()]


def about_x(support: str) -> str:
    """A support with x in front if it is only a set's name, and without "0 otherwise"."""
    support = re.sub(r"[,;]?\s*(?:and )?(?:0|zero) (?:otherwise|elsewhere)\.?$", "", support)
    support = re.sub(r"^(?:for )?(?:all|any|the)\b", "", support.strip(" $")).strip()
    if re.match(r"[ℝℕℤ]|R\b|\\mathbb", support):
        return f"x ∈ {support}"
    is_words = re.match(r"(?i)real|positive|non|integer|whole", support)
    return f"x {support.lower()}" if is_words else support


def uncapitalised(fields: Sequence[str]) -> list[str]:
    """Fields without a phone's capital, on a first word that is in lower case everywhere else."""
    firsts = [_WORD.match(field) for field in fields]
    rest = [
        field[first.end() :] if first else field
        for field, first in zip(fields, firsts, strict=True)
    ]
    words = {"x", *_WORD.findall(" ".join(rest))}
    return [
        first[0].lower() + after
        if first and first[0] not in words and first[0].lower() in words and after[:1] != "("
        else field
        for field, first, after in zip(fields, firsts, rest, strict=True)
    ]
