"""Check my working: how each line was read, and the first that does not follow."""

import re
from collections.abc import Mapping
from typing import Any

from klic_lab.checker import typeset
from klic_lab.checker.derivation import check_derivation
from klic_lab.checker.names import SPELT
from klic_lab.errors import KlicError
from klic_lab.page import typed
from klic_lab.page.advice import for_page
from klic_lab.page.markup import tree

from .reading import words_in


def check_working(fields: Mapping[str, str]) -> dict[str, Any]:
    """The verdict on the field ``working``, whose equations are in the unknowns ``solve_for``.

    Returns:
        ``status`` and ``message``. For ``"unreadable"`` there is the ``field`` at fault. Otherwise
        there are ``notes`` and ``lines``, each with its ``reading``, ``mark`` and whether it
        ``follows``; the status is ``"right"``, ``"wrong"`` or ``"unchecked"``.
    """
    unknowns = re.findall(r"[^\s,;$]+", fields.get("solve_for", "").replace(" and ", ","))
    try:
        checked = check_derivation(
            _without_asides(_unnumbered(typed.lines(fields.get("working", "")))), solve_for=unknowns
        )
    except KlicError as error:
        field = "solve_for" if "solve_for" in str(error) else "working"
        return {"status": "unreadable", "message": tree(_words(str(error))), "field": field}
    conclusion, *notes = checked.conclusions(typeset.inline, _words)
    statuses = [verdict.status for verdict in checked.verdicts]
    if checked.first_error is not None:
        status = "wrong" if statuses[checked.first_error] == "different" else "unchecked"
    else:
        status = "right" if {"proved", "tested"} & {*statuses} else "unchecked"
    lines = [
        {"reading": tree(typeset.wrapped(tex)), "mark": checked.mark(i), "follows": bool(verdict)}
        for i, (tex, verdict) in enumerate(zip(checked.typeset, checked.verdicts, strict=True))
    ]
    notes = tree("\n\n".join(notes))
    return {"status": status, "message": tree(conclusion), "lines": lines, "notes": notes}


def _unnumbered(working: str) -> str:
    """Without the "1." or "(1)" of a list, which would be read as a factor."""
    label = re.compile(r"^[ \t]*\(?(\d+)[.):][ \t]+", re.MULTILINE)
    numbers = label.findall(working)
    is_list = len(numbers) > 1 and numbers == [str(i + 1) for i in range(len(numbers))]
    return label.sub("", working) if is_list else working


def _without_asides(working: str) -> str:
    """Without ticks or a closing "(chain rule)", and with each line of prose made a heading."""
    working = re.sub("[✓✔∎]", "", working)
    working = re.sub(
        r"(?m)(?<=\S)[ \t]+\(([A-Za-z ]+)\)[ \t]*$",
        lambda aside: "" if _is_prose(aside[1]) and "indep" not in aside[1] else aside[0],
        working,
    )
    return re.sub(
        r"(?m)^([A-Za-z]{2}[A-Za-z, ]*)\.?$",
        lambda line: f"{line[1].strip(', ')}:" if _is_prose(line[1]) else line[0],
        working,
    )


def _is_prose(letters: str) -> bool:
    """Whether it has a long word, or two shorter ones, that mathematics does not use."""
    words = [word for word in words_in(letters) if word not in SPELT and len(word) > 3]
    return sum(map(len, words)) > 7


def _words(words: str) -> str:
    """The library counts lines from 0, as Python does, and a reader from 1."""
    words = re.sub(r"^Line (\d+)", lambda line: f"Line {int(line[1]) + 1}", words)
    return typeset.prose(for_page(words))
