"""Looking an answer up finds the ids that judging it for each would, and judges few of them."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from klic_lab.exercises import Choice, Expression, Number, Question, Simulation
from klic_lab.grading.answer_key import AnswerKey

p, x = sp.symbols("p x")
KINDS = {
    "a number": (lambda j: Number(1.0007**j), lambda j: 1.0007**j * 1.0009),
    "a count": (lambda j: Number(j // 3), lambda j: j // 3 + 9e-5),
    "opposite signs": (lambda j: Number([j + 0.5, -0.5 - j]), lambda j: [j + 0.5004, -0.4996 - j]),
    "an infinity": (lambda j: Number([np.inf, j / 7]), lambda j: (np.inf, f"{j}/7")),
    "parts": (lambda j: Number((j / 7, np.eye(2))), lambda j: [j / 7, [[1, 9e-9], [0, 1]]]),
    "labels": (lambda j: Number({"a": j / 7, "b": 1}), lambda j: pd.Series({"b": 1, "a": j / 7})),
    "chance": (lambda j: Simulation([j, 1.0], se=[0.3, 0.01]), lambda j: [j + 1.4, 1.04]),
    "a formula": (lambda j: Expression((x + j) ** 2), lambda j: f"x^2 + {2 * j} x + {j * j}"),
    "a vector": (lambda j: Expression([j * x, 1]), lambda j: [f"{j} x", "1"]),
    "a domain": (
        lambda j: Expression(j * (p - 1), domain={p: (1, 2)}),
        lambda j: f"{j} sqrt((1 - p)^2)",
    ),
    "a choice": (lambda j: Choice("abcd"[j % 4]), lambda j: "ABCD"[j % 4]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_whoever_an_answer_is_right_for(kind):
    question, answer = KINDS[kind]
    questions = {f"s{j:02}": question(j) for j in range(1, 13)}
    key = AnswerKey(questions)
    for given in (answer(5), answer(40), "what?", None, [[1, 2], [3]], np.nan):
        stated = question(1).state(given)
        right = [student for student, q in questions.items() if q.rule(stated)[0] == "right"]
        assert key.students_of(stated) == right
    assert "s05" in key.students_of(question(1).state(answer(5)))


@pytest.mark.parametrize("kind", ["a count", "labels", "chance", "a formula", "a choice"])
def test_a_large_class_needs_only_a_few_verdicts(kind, monkeypatch):
    question, answer = KINDS[kind]
    key, judged, rule = AnswerKey({str(j): question(j) for j in range(200)}), [], Question.rule
    monkeypatch.setattr(Question, "rule", lambda *both: judged.append(1) or rule(*both))
    assert "77" in key.students_of(question(1).state(answer(77)))
    assert len(judged) < 10
