"""What people type into an answer box, as text that the checker reads.

A phone capitalises the first word and curls quotation marks, half the world writes 0,5, and an
answer is often pasted from the pad, with whatever NumPy printed around it.
"""

import re

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_WRAPPER = re.compile(r"\b(?:np\.)?(?:array|float\d+|int\d+)\(([^()]*?)(?:,\s*dtype=\w+)?\)")
_DECIMAL = r"[-+−]?(?:\d+\.?\d*|\.\d+|inf)(?:[eE][-+]?\d+)?"
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(,\d{3})+(\.\d+)?|( \d{3})+([.,]\d+)?)")
_TWO_ARGUMENTS = re.compile(r"(?i)\b(binomial|beta|max|min|\w+gamma|atan2|root|rational|int|sum)\(")
_CAPITALISED = re.compile(r"^(Sqrt|Exp|Log|Ln|Inf(inity)?|Pi|Sin|Cos|Tan|A(rc)?(sin|cos|tan))\b")
_QUOTES = "\"“”„'‘’"


def formula(text: str, variable: str = "") -> str:
    """A formula without what surrounds it: ``variable =``, quotation marks or ``array(...)``."""
    text = " ".join(text.translate(_FULL_WIDTH).split())
    text = re.sub(rf"(?i)^(?:{re.escape(variable)})? ?[=≈] ?", "", text)
    text = _CAPITALISED.sub(lambda word: word[0].lower(), text)
    return _WRAPPER.sub(r"\1", _unquoted(text))


def number(text: str, decimal_comma: bool = False) -> str:
    """One number, without its decimal comma, its thousands' separators or its per cent sign.

    The reader's own convention, ``decimal_comma``, settles only the likes of 2,826.

    Examples:
        >>> from klic_lab.page.typed import number
        >>> number("0,5"), number("4 713 000"), number("95%")
        ('0.5', '4713000', '(95/100)')
    """

    def plain(found: re.Match) -> str:
        digits = found[0]
        if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+,\d+|[1-9]\d{0,2}(\.\d{3}){2,}", digits):
            return digits.replace(".", "").replace(",", ".")
        is_doubtful = re.fullmatch(r"\d+,\d+", digits)
        if _GROUPED.fullmatch(digits) and not (is_doubtful and decimal_comma):
            return digits.replace(" ", "") if " " in digits else digits.replace(",", "")
        return digits

    text = re.sub(r"(?i)\binfinite\b", "inf", text)
    if not _TWO_ARGUMENTS.search(text):
        text = re.sub(r"\d+(?:[., ]\d+)+", plain, text)
        text = re.sub(r"(?<![\d.,])(\d+),(\d+)(?![\d.,])", r"\1.\2", text)
    return re.sub(r"(?<![\w.])(?<!\de[-+])([\d.]+(?:e[-+]?\d+)?) ?\\?%", r"(\1/100)", text)


def entries(text: str) -> list[str]:
    """The entries, row by row, of a list or matrix that was typed or pasted as one text.

    Examples:
        >>> from klic_lab.page.typed import entries
        >>> entries("[[1.5 2] [3 4]]"), entries("[max(a, b), (a + b)/2]")
        (['1.5', '2', '3', '4'], ['max(a, b)', '(a + b)/2'])
    """
    text = re.sub(r"^(?:sp\.)?Matrix(?=\()", "", text.strip(" ,;"))
    for separator in (";", r"(?<=\]) ?(?=\[)", ",(?= )|(?<![0-9]),|,(?![0-9])"):
        if len(parts := _split(text, separator)) > 1:
            return [entry for part in parts for entry in entries(part)]
    if re.fullmatch(r"\[.*\]|\(.*\)", text) and _is_balanced(inside := text[1:-1]):
        found = entries(inside)
        return found if len(found) > 1 else _split(found[0], ",")
    if re.fullmatch(rf"{_DECIMAL}(?: {_DECIMAL})+", text):
        return text.split()
    return _split(text, ",") if "." in text and not _GROUPED.fullmatch(text) else [text]


def lines(text: str) -> str:
    """A derivation without the brackets, quotation marks and commas of a notebook's list."""
    rows = [row.strip() for row in text.translate(_FULL_WIDTH).splitlines()]
    listed = re.sub(r"^(?:\w+ ?= ?)?\[(.*)\]$", r"\1", "\n".join(rows).strip(), flags=re.S)
    quoted = r"""(r?)(?:["“”„](.*?)["“”]|['‘](.*?)['’](?=\s*(?:,|$)))"""
    if re.sub(quoted, "", listed, flags=re.M).strip(", \n"):
        return "\n".join(_CAPITALISED.sub(lambda word: word[0].lower(), row) for row in rows)
    found = re.findall(quoted, listed, flags=re.M)
    return "\n".join((a or b) if raw else (a or b).replace("\\\\", "\\") for raw, a, b in found)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] in _QUOTES and text[-1] in _QUOTES else text


def _depths(text: str) -> list[int]:
    """How many brackets are open before each character, and at the end."""
    depths = [0]
    for mark in text:
        depths.append(depths[-1] + (mark in "([{") - (mark in ")]}"))
    return depths


def _is_balanced(text: str) -> bool:
    depths = _depths(text)
    return min(depths) == depths[-1] == 0


def _split(text: str, separator: str) -> list[str]:
    """At each separator that is outside all brackets, and is not TeX's thin space."""
    depths, parts, start = _depths(text), [], 0
    for found in re.finditer(rf"(?<!\\)(?:{separator})", text):
        if not depths[found.start()]:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]
