"""The pad, without a browser."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from klic_lab.exercises import Function
from klic_lab.exercises.encoding import encode
from klic_lab.exercises.keys import to_key
from klic_lab.page import pad

GIVENS = [{"values": {"y": encode(np.array([1.0, 2.0, 6.0]))}}]
MIDDLE = Function(np.mean, cases=[np.array([1.0, 2.0, 6.0])], slips={"The median.": np.median})


def checked(code):
    return pad.check(code, [], "", "middle", "centre", to_key(MIDDLE))


def test_each_run_starts_from_the_givens():
    assert pad.run("y *= 2\nz = 1\nprint(y)\ny.sum()", GIVENS)["output"] == "[ 2.  4. 12.]\n18.0\n"
    assert pad.run("y.sum()", GIVENS)["output"] == "9.0\n"
    assert "Line 2: z\nNameError" in pad.run("1\nz", GIVENS)["error"]


def test_a_cell_too_large_to_carry_is_run_again():
    cell = {"values": {}, "code": "big = np.ones(lab.given.n)"}
    assert pad.run("big.sum()", [cell], "PRACTICE = {'n': 30000}")["output"] == "30000.0\n"


@pytest.mark.parametrize(
    ("code", "answer"),
    [
        ("total = y / 4", ["0.25", "0.5", "1.5"]),
        ("total = sp.Matrix([[1, sp.Symbol('a')**2], [3, 4]])", ["1", "a**2", "3", "4"]),
        ("total = [mp.mpf(1) / 8, np.inf]", ["0.125", "inf"]),
        ("total = {'b', 'a'}", ["a", "b"]),
        ("total = ...", None),
        ("total = [y, 1]", None),
        ("total = 1\n1/0", None),
        ("other = 1", None),
    ],
)
def test_the_answers_variable_is_offered_for_its_box(code, answer):
    assert pad.run(code, GIVENS, variable="total")["answer"] == answer


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("def f(:", "Line 1: def f(:\nSyntaxError"),
        ("def f():\n    return 1/0\nf()", "Line 2: return 1/0\nZeroDivisionError"),
        ("raise SystemExit", "SystemExit"),
        ("def f(): f()\nf()", "RecursionError"),
        ("stats.norm", "no stats here"),
        ("import no_such_package", "use the notebook"),
    ],
)
def test_an_error_names_its_line(code, error):
    assert error in pad.run(code, [])["error"]


def test_a_phones_punctuation_is_put_right_only_where_python_refuses_it():
    assert pad.run("print(“a”, 3 − 1)", [])["output"] == "a 2\n"
    assert pad.run("print('“a”')", [])["output"] == "“a”\n"


def test_output_is_cut_short():
    output = pad.run("for i in range(10**5): print(i)", [])["output"]
    assert len(output) < 10_100 and output.count("No more is shown") == 1


@pytest.mark.parametrize(
    "accident",
    [
        "np.isclose = 3",
        "del np.asarray",
        "np.seterr(all='raise'); mp.mp.dps = 2; np.set_printoptions(precision=1)",
        "import sys, io; sys.stdout = io.StringIO()",
        "import builtins; builtins.len = None",
    ],
)
def test_an_accident_does_not_outlast_its_run(accident):
    assert not pad.run(accident, [])["error"]
    assert checked("middle = lambda y: sum(y) / len(y)")["status"] == "right"
    later = pad.run("print(np.array([0.125, 1]) / [1, 0], mp.mpf(1) / 7)", [])["output"]
    assert "[0.125   inf] 0.142857142857143" in later


def test_a_function_is_judged_as_in_a_notebook():
    assert "The median." in str(checked("middle = np.median")["verdict"])
    assert checked("def middle(y):\n    '''A stub.'''")["status"] == "unattempted"
    assert "should define" in str(checked("centre = np.mean")["verdict"])
    assert checked("middle = (")["error"].startswith("Line 1")
    assert checked("def middle(y):\n    print(y)\n    return 3")["output"] == "[1. 2. 6.]\n"


@pytest.mark.parametrize(("theirs", "ours"), pad.RECIPES.items())
def test_each_recipe_agrees_with_scipy(theirs, ours):
    values = {"x": 1.7, "p": 0.9, "k": 5, "a": 0.5, "b": 3, "f": lambda x: x**3 - 2}
    scipy = {"stats": stats, "special": special, "integrate": integrate, "optimize": optimize}
    assert float(eval(ours, pad.TOOLS | values)) == pytest.approx(eval(theirs, scipy | values))
