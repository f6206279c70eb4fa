import subprocess
import sys
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import stats

import klic_lab as kl
from klic_lab.exercises import (
    Choice,
    Expression,
    Function,
    Lab,
    Number,
    Simulation,
    Written,
    load,
)

p, x = sp.symbols("p x", positive=True)
HALF = Number(0.5, slips={"Inverted.": 2})
LABELLED = Number(pd.Series({"shape": 1.0, "scale": 3.0}))
MEAN = Expression(1 / p, domain={p: (0, 1)}, slips={"Support.": (1 - p) / p}, closed_form=True)
PAIR = Expression([p, 0])
VARIANCE = Function(np.var, cases=[[1.0, 4.0], [0.0, 2.0, 9.0]], slips={"Root.": np.std})
BOTH = Choice({"a", "c"})
COVERAGE = Simulation(0.9, se=0.01)


def unfinished(y):
    raise NotImplementedError


def destructive(y):
    answer = np.var(y)
    y.clear()
    return answer


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        *[(HALF, v) for v in (0.5001, sp.S.Half, Fraction(1, 2), "0.5", "1/2", np.array([[0.5]]))],
        (Number(np.inf), sp.oo),
        (HALF, 0.5 + 0j),
        (Number([1.0, 3.0]), np.array([1 + 1e-17j, 3 - 1e-17j])),
        (Number(np.array([1 + 0j, 3])), [1, 3]),
        (Function(lambda y: np.array(y) + 0j, cases=[[1.0, 2.0]]), lambda y: y),
        (Number(0), 1e-12),
        (Number(17), 17.00001),
        (Number(17.0), 16.99),
        (Number([0.5, 2.0]), ["1/2", 2]),
        (Number([1, 2]), sp.Matrix([1, 2])),
        (Number([1, 2]), "[1, 2]"),
        (Number({"a": 1, "b": 2}), pd.Series({"b": 2, "a": 1})),
        (Number((1, [2, 3])), [1, (2, 3)]),
        (LABELLED, pd.Series({"scale": 3, "shape": 1})),
        (LABELLED, {"scale": 3, "shape": 1}),
        (LABELLED, [1, 3]),
        (MEAN, 1 + (1 - sp.Symbol("p")) / sp.Symbol("p")),
        (MEAN, "p^-1"),
        (PAIR, sp.Matrix([[p, 0]])),
        (VARIANCE, destructive),
        *[(BOTH, v) for v in ("ac", "C, A", "(a) and (c)", ["c", "a"])],
        (COVERAGE, 0.94),
    ],
)
def test_right_in_any_form(question, answer):
    assert question.judge(answer) == ("right", "")


@pytest.mark.parametrize(
    ("question", "answer", "words"),
    [
        (HALF, 2.0, "Inverted"),
        (HALF, 0.505, "close"),
        (HALF, np.nan, "nan"),
        (HALF, [0.5, 0.5], "one number"),
        (HALF, p, "real numbers"),
        (HALF, 0.5 + 1j, "real numbers"),
        (HALF, "9^9^9^9", "real numbers"),
        (HALF, np.mean, "cannot be part"),
        (Number(1e-12), 0, "not the value"),
        (Number([1e9, 1e-6]), [1e9, 1.005e-6], "close"),
        (Number([1, 2]), [1, ...], "still blank. Fill in entry 2 of 2"),
        (PAIR, [None, 0], "Fill in entry 1 of 2"),
        (Number([1, 2, 3]), [1, p, 3], "real numbers only. Look again at entry 2 of 3"),
        (Number([1, 2]), [np.nan, 2], "It is in entry 1 of 2"),
        (Number(np.eye(2)), np.ones((2, 2)), "(row 1, column 2), (row 2, column 1)"),
        (Number(17), 16.99, "whole number"),
        (Number(17_000), 17_001, "not the value"),
        (Number([2, 17]), [2, 16.99], "entry 2 of 2"),
        (COVERAGE, 91, "proportions, not percentages"),
        (Number([0.2, 0.9]), [20, 90], "proportions, not percentages"),
        (Simulation([3.5, 0.9], se=0.01), [3.51, 91], "percentages. Look again at entry 2 of 2"),
        (Number([3.5, 0.9]), [350, 90], "not the value"),
        (Number(95.0), 0.95, "ask for percentages"),
        (Simulation([0.5, 0.9], se=0.01), [0.5, 0.7], "entry 2 of 2"),
        (VARIANCE, lambda y: None if y[0] else 0, "returned nothing"),
        (Number(np.inf), 1e300, "not the value"),
        (LABELLED, pd.Series({"scale": 1, "shape": 3}), "not the value"),
        (MEAN, 1 / p - 1, "Support"),
        (MEAN, p, "differs"),
        (MEAN, 1 / x, "depend on `x`"),
        (MEAN, sp.Integral(sp.exp(-p * x), (x, 0, sp.oo)), "Work out"),
        (MEAN, "E[1/p]", "Work out"),
        (MEAN, "1/(p", "missing"),
        (MEAN, object(), "cannot be part"),
        (PAIR, p, "2 expressions"),
        (PAIR, [p, 1], "entry 2 of 2"),
        (Number([1, 2, 3]), [0, 2, 0], "entries 1, 3 of 3"),
        (Number((1, [2, 3])), [1, (2, 4)], "entry 2 of 2"),
        (VARIANCE, np.std, "Root"),
        (VARIANCE, lambda y: 2.25, "wrong in 1 of 2 trials"),
        (VARIANCE, lambda y: y[2], "IndexError"),
        (VARIANCE, lambda y: sys.exit(), "SystemExit"),
        (VARIANCE, 2.25, "without calling"),
        (BOTH, "abc", "not the answer"),
        (BOTH, "z", "Choose from"),
        (COVERAGE, 0.96, "chance"),
    ],
)
def test_wrong_with_a_reason(question, answer, words):
    status, message = question.judge(answer)
    assert status == "wrong"
    assert words in message


@pytest.mark.parametrize("question", [HALF, MEAN, VARIANCE, BOTH, COVERAGE])
@pytest.mark.parametrize("blank", [..., None, "", [..., ...]])
def test_blank_is_unattempted(question, blank):
    assert question.judge(blank)[0] == "unattempted"


@pytest.mark.parametrize("stub", [unfinished, lambda y: None, lambda y: ...])
def test_a_stub_is_unattempted(stub):
    assert VARIANCE.judge(stub)[0] == "unattempted"


def test_the_latest_check_is_scored_and_required():
    lab = Lab({"half": Number(0.5, points=2), "mean": MEAN, "essay": Written(points=3)})
    with pytest.raises(AssertionError, match="not checked"):
        lab.require("half")
    assert lab.check("half", 0.5)
    lab.require("half")
    assert "Score: 2 of 3 points" in repr(lab.summary())
    assert not lab.check("half", 0.7)
    assert (lab.score, lab.status("half"), lab.status("mean")) == (0, "wrong", "unattempted")
    with pytest.raises(AssertionError, match="Not right"):
        lab.require("half")


def test_hints_come_one_at_a_time():
    lab = Lab({"q": Number(1, hints=["First.", "Second."])})
    assert ["Second." in repr(lab.hint("q")) for _ in range(3)] == [False, True, True]


def test_a_warning_costs_nothing_and_stays_off_stderr(capsys):
    def noisy(y):
        warnings.warn("overflow", stacklevel=1)
        print("progress", file=sys.stderr)
        return np.var(y)

    with warnings.catch_warnings(action="error"):
        assert Lab({"q": VARIANCE}).check("q", noisy)
    assert capsys.readouterr().err == ""


def test_mistyped_names_get_the_nearest():
    with pytest.raises(kl.KlicError, match="mean '01-scores'"):
        load("01_scores")
    with pytest.raises(kl.KlicError, match="mean 'total-score'"):
        load("01-scores").check("total_score", 1)


def test_students_need_no_grader():
    code = "import sys; sys.modules.update(nbgrader=None, IPython=None, nbformat=None)\n"
    code += "from klic_lab.exercises import load; print(load('01-scores').check('threshold', 1))"
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", code], capture_output=True)
    assert b"Not right yet" in done.stdout


def test_a_failed_trial_shows_its_input_its_result_and_the_wrong_part(capsys):
    def moments(y, shift, law):
        print("looking")
        return [np.mean(y) + shift(4), np.std(y) + law.mean()]

    data = np.random.default_rng(0).normal(size=10)
    question = Function(
        lambda y, shift, law: [np.mean(y) + shift(4), np.var(y) + law.mean()],
        cases=[(data, np.sqrt, stats.gamma(3, scale=2))],
    )
    lab = Lab({"q": question})
    message = repr(lab.check("q", moments))
    assert capsys.readouterr().out == "looking\n"
    assert "entry 2 of 2" in message
    assert f"{data.std() + 6:.6g}" in message
    pasted = eval(message.split("```")[1].removeprefix("python"))
    assert moments(*pasted) == moments(*lab.cases("q")[0]) == [data.mean() + 2, data.std() + 6]


@pytest.mark.parametrize(
    ("question", "given", "status"),
    [
        (Choice("b"), np.array("b"), "right"),
        (Choice("b"), np.array(3.0), "wrong"),
        (Choice("b"), {"b": False}, "wrong"),
        (Number((np.ones(2), 2.0)), np.array(3.0), "wrong"),
        (Number([0.5, 0.25]), np.array([0.5, 0.25], np.longdouble), "right"),
    ],
)
def test_an_answer_of_an_odd_type_gets_a_verdict(question, given, status):
    assert question.judge(given)[0] == status
