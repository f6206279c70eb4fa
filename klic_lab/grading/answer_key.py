"""One question's answers for a whole class, in which to look up whose numbers an answer fits."""

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np

from klic_lab.exercises import Function, Question
from klic_lab.exercises.encoding import decode


class AnswerKey:
    """Ids with one answer are judged together, and only if its `Question.total` is near enough.

    Judging it for every classmate would make the time grow with the square of the class.
    """

    def __init__(self, questions: dict[str, Question]) -> None:
        alike = defaultdict(list)
        for student, question in questions.items():
            if not isinstance(question, Function):  # whose results are for other cases
                alike[question.state(question.reference)].append(student)
        self.groups = list(alike.values())
        firsts = (questions[group[0]] for group in self.groups)
        self.questions = [replace(each, answer=each.reference, slips={}) for each in firsts]
        self.totals = np.array([self.questions[0].total(q.reference) for q in self.questions])
        self.leeways = np.array([question.leeway for question in self.questions])

    def students_of(self, stated: str) -> list[str]:
        """The ids for which an answer, as `Question.state` wrote it, is right."""
        try:
            total = self.questions[0].total(decode(json.loads(stated)["answer"], assumptions=False))
        except Exception:  # What cannot be read is right for nobody.
            return []
        near = np.flatnonzero(~(abs(self.totals - total) > self.leeways))
        right = (j for j in near if self.questions[j].rule(stated)[0] == "right")
        return sorted(student for j in right for student in self.groups[j])
