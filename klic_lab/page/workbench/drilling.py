"""Drill: a numbered pair, for which the student gives the pseudo-true value, I and J."""

import re
from functools import lru_cache
from typing import Any

from klic_lab.checker.reading import as_typed
from klic_lab.checker.typeset import prose
from klic_lab.errors import KlicError
from klic_lab.exercises.lab import numbered_hints
from klic_lab.page import typed
from klic_lab.page.advice import for_page
from klic_lab.page.answers import feedback, unread
from klic_lab.page.markup import tree
from klic_lab.symbolic.printers import tex

from .choice import read_choice, read_density
from .exercise import Exercise
from .pairs import pair_numbered
from .questions import Quantity, questions_on
from .wording import math, named, written_out


def drill(number: str) -> dict[str, Any]:
    """The pair with this number: its ``statement``, each question's ``hints``, and ``working``."""
    (model, fields), exercise = pair_numbered(_whole(number)), exercise_numbered(number)
    truth = exercise.truth
    mean, variance = (math(tex(moment)) for moment in (truth.mean(), truth.variance()))
    statement = (
        f"**The model** is {model.name}: {written_out(read_density(fields, 'model'))}.\n\n"
        f"**The truth** is {named(truth.family.name, truth.values)}. "
        f"Its mean is {mean} and its variance is {variance}."
    )
    hints = {name: [*map(tree, numbered_hints(each))] for name, each in exercise.hints.items()}
    return {"statement": tree(statement), "hints": hints, "working": [*map(tree, exercise.working)]}


def judge_drill(
    number: str, question: str, answer: str, decimal_comma: bool = False
) -> dict[str, Any]:
    """The verdict on an answer to ``theta``, ``I`` or ``J``, as an exercise's box is given it."""
    asked = questions_numbered(number)[question]
    text = typed.number(typed.formula(re.split("[=≈]", answer)[-1]), decimal_comma)  # "I = 0,25"
    try:
        reading = as_typed(text, asked.known) if text else ""
    except KlicError as error:
        return unread(prose(for_page(str(error))))
    return feedback(asked, text, reading)


@lru_cache(maxsize=4)
def exercise_numbered(number: str) -> Exercise:
    """The derivation of a pair, with what the drill makes of it."""
    _, fields = pair_numbered(_whole(number))
    return Exercise.on(*read_choice(fields).built())


@lru_cache(maxsize=4)
def questions_numbered(number: str) -> dict[str, Quantity]:
    """Its questions, whose slips take longer to find than the pair does to show."""
    return questions_on(exercise_numbered(number))


def _whole(number: str) -> int:
    if not (number.isdecimal() and len(number) < 10):
        raise KlicError("invalid_input", "A drill's number is a whole number of up to nine digits.")
    return int(number)
