"""Whose numbers a notebook used: the id that it typed, and the classmates whom its answers fit."""

import json
import math
from collections import defaultdict

from klic_lab.exercises.givens import plain_id
from klic_lab.exercises.handout import Handout
from klic_lab.grading.gradebook import Flag, Result, flag_each
from klic_lab.grading.judge import Judge

FALSE_ALARMS = 0.05  # the chance allowed that wrong answers fit some classmate by accident
# Rough chances that a wrong answer fits one given classmate.
ONE_NUMBER, ANY_OTHER, TO_THE_LAST_DIGIT = 0.005, 0.05, 1e-6


def check_id(result: Result) -> None:
    """Withhold the total unless the id is one that the student may use."""
    allowed = result.submission.ids
    if not result.typed_id:
        result.notes.append("typed no id, so these marks are for the practice numbers")
    elif allowed is not None and result.typed_id not in map(plain_id, allowed):
        result.notes.append(f"typed the id {result.typed_id}, which is not theirs on the roster")
    else:
        return
    result.withheld = True


def flag_copying(results: list[Result], handout: Handout, judge: Judge) -> None:
    """Flag those who share an id, and those whose wrong answers are right for a classmate."""
    by_id = defaultdict(list)
    for result in results:
        if result.typed_id:
            by_id[result.typed_id].append(result)
    for group in by_id.values():
        flag_each(group, "has the same id as")
    ids = sorted(by_id)
    handed_in = {(r.typed_id, *pair) for r in results for m in r.marks for pair in m.stated.items()}

    def fitted(result: Result) -> dict[str, list[str]]:
        """The classmates' ids that wrong answers fit too well for chance, with the questions."""
        chances: dict[str, dict[str, float]] = defaultdict(dict)
        others = len(ids) - bool(result.typed_id)
        for name, stated in (pair for mark in result.marks for pair in mark.unexplained.items()):
            fitting = judge.fits(name, stated, ids) if name in handout.own else []
            for typed in fitting:
                if fitting[1:]:
                    chances[typed][name] = len(fitting) / others
                else:
                    same = (typed, name, stated) in handed_in
                    chances[typed][name] = TO_THE_LAST_DIGIT if same else _chance(stated)
        return {
            typed: list(each)
            for typed, each in chances.items()
            if typed != result.typed_id and others * math.prod(each.values()) <= FALSE_ALARMS
        }

    for result in results:
        for typed, names in fitted(result).items():
            reason = f"has answers ({', '.join(names)}) that are right for the numbers of"
            result.flags.append(Flag(reason, tuple(r.submission.student for r in by_id[typed])))


def _chance(stated: str) -> float:
    """Each further decimal number in an answer makes an accident less likely."""
    decimals: list[str] = []
    json.loads(stated, parse_float=decimals.append)
    return ONE_NUMBER ** len(set(decimals)) if decimals else ANY_OTHER
