"""An answer box: what it asks for, and its verdict, which is the notebook's."""

import json
import math
import re
from functools import lru_cache
from typing import Any

import numpy as np

from klic_lab.checker import typeset
from klic_lab.checker.reading import as_typed, read
from klic_lab.errors import KlicError
from klic_lab.exercises import Chain, Choice, Expression, Lab, Number, Question, Simulation
from klic_lab.exercises.encoding import Json
from klic_lab.exercises.keys import from_key
from klic_lab.exercises.numbers import Malformed, code, numbers, real, shown

from . import typed
from .advice import for_page
from .markup import tree

LONGEST = 5000  # characters in a box
_NAMED = re.compile(
    r"([^\W\d][\w\u0300-\u036f]*)(?:\([^()=]*\))? ?[=≈] ?(?=[^=])"
)  # as in KL = ...


def box(question: Question) -> dict[str, Any] | None:
    """The ``kind`` of box for a question, with its ``shape`` or ``options``. None if none fits."""
    if isinstance(question, Chain):
        return {"kind": "chain"}
    if isinstance(question, Choice):
        is_one = isinstance(question.reference, str) and question.reference in [*question.options]
        return {"kind": "choice", "options": list(map(str, question.options)), "one": is_one}
    if isinstance(question, Expression):
        shape = getattr(read(question.reference, "reference", question.symbols), "shape", ())
        is_sized = all(str(length).isdigit() for length in shape)
        return {"kind": "formula", "shape": [int(n) for n in shape if is_sized and n != 1]}
    if isinstance(question, Number | Simulation):
        try:
            return {"kind": "number", "shape": list(real(question.reference).squeeze().shape)}
        except (TypeError, ValueError):  # a dict, or parts of several shapes
            return None
    return None


def prepare(key: Json) -> None:
    """Do the part of a check that needs no answer, while the student is still typing."""
    question = _question(json.dumps(key))
    for answer in (question.reference, *question.wrong_answers.values()):
        feedback(question, answer)


def check(
    key: Json, fields: list[str], variable: str = "", decimal_comma: bool = False
) -> dict[str, Any]:
    """Judge the texts in a box's fields, row by row, or the options that are ticked.

    Args:
        key: The question, as a handout holds it.
        variable: The notebook's name for the answer, with which a student may begin.
        decimal_comma: Whether the reader's language writes 2,826 for 2.826.

    Returns:
        The ``status``, and the ``verdict`` and ``reading`` as trees. The status is ``"unread"``
        for text that is not mathematics, and otherwise that of ``Lab.check``.
    """
    question = _question(json.dumps(key))
    try:
        answer, reading = _answer(question, fields, variable, decimal_comma)
    except Malformed as error:
        return unread(str(error))
    return feedback(question, answer, reading)


def feedback(question: Question, answer: Any, reading: str = "") -> dict[str, Any]:
    """What ``check`` returns, for an answer as a notebook would take it and its echo."""
    verdict = Lab({"": question}, offer_hints=False).check("", answer)
    echo = tree(f"Read as {reading}") if reading and verdict.status != "unattempted" else []
    return {"status": verdict.status, "verdict": tree(verdict.markdown), "reading": echo}


def unread(problem: str) -> dict[str, Any]:
    """What ``check`` returns for an answer that never reached the judge."""
    return {"status": "unread", "verdict": tree(f"? **Not checked.** {problem}"), "reading": []}


@lru_cache(maxsize=32)
def _question(key: str) -> Question:
    """Kept, so that a chain's own answer is followed only once."""
    return from_key(json.loads(key))


def _answer(
    question: Question, fields: list[str], variable: str, decimal_comma: bool
) -> tuple[Any, str]:
    """The answer as a notebook would take it, and Markdown that shows how it was read."""
    if sum(map(len, fields)) > LONGEST:
        raise Malformed(f"The answer is longer than {LONGEST} characters.")
    if isinstance(question, Choice):
        return fields, typeset.prose(", ".join(fields))
    if isinstance(question, Chain):
        # A heading such as "Taking logs:" is no step. The verdict shows each line.
        return re.sub(r"(?m)^[A-Za-z, ]+:$\n?", "", typed.lines("\n".join(fields))), ""

    shape = (box(question) or {})["shape"]
    texts = _entries([typed.formula(field, variable) for field in fields], math.prod(shape))
    pairs = []
    for place, text in enumerate(texts, 1):
        try:
            pairs.append(_entry(question, text, decimal_comma))
        except (KlicError, Malformed) as error:
            where = f"Entry {place}: " * (len(texts) > 1)
            words = (
                str(error) if isinstance(error, Malformed) else typeset.prose(for_page(str(error)))
            )
            raise Malformed(where + words) from None
    answers, echoes = zip(*pairs, strict=True)
    if None in answers:  # A flat list lets the judge point to the blanks.
        return list(answers), ""
    return np.array(answers, object).reshape(shape).tolist(), _arranged(list(echoes), shape)


def _entries(fields: list[str], count: int) -> list[str]:
    """One text for each entry. A whole list may have been put into one field."""
    filled = list(filter(None, fields))
    found = typed.entries(filled[0]) if len(filled) == 1 and count > 1 else []
    if len(found) == count:
        return found
    if len(found) > 1 or len(fields) != count:
        given = len(found) or len(filled)
        raise Malformed(f"The answer has {count} entries, and you gave {given}.")
    return fields


def _entry(question: Question, text: str, decimal_comma: bool) -> tuple[str | None, str]:
    if not text:
        return None, ""
    own = map(str, question.known) if isinstance(question, Expression) else ()
    if (named := _NAMED.match(text)) and named[1] not in own:  # a = ... would be an equation
        text = text[named.end() :]
    if isinstance(question, Expression):
        return text, as_typed(text, question.known)
    text = typed.number(text, decimal_comma)
    echo = as_typed(text)
    value = numbers(text)
    if value.ndim:
        raise Malformed("Give one number here.")
    if re.fullmatch(r"[-+]?[\d.]+", text):
        return text, f"${text}$"
    return text, echo if np.isinf(value) else f"{echo} = {code(shown(value))}"


def _arranged(echoes: list[str], shape: list[int]) -> str:
    if len(shape) < 2:
        return ",&ensp; ".join(echoes)
    width = len(echoes) // shape[0]
    rows = (echoes[start : start + width] for start in range(0, len(echoes), width))
    return "these rows:\n\n" + "\n".join(f"1. {_arranged(row, [width])}" for row in rows)
