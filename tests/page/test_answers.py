"""Answer boxes, without a browser."""

import math

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from klic_lab.exercises import Chain, Choice, Expression, Number, Simulation
from klic_lab.exercises.keys import to_key
from klic_lab.page.answers import box, check

a, b = sp.symbols("a b", positive=True)
MATRIX = Number([[1.5, 2.5], [3.5, 4.5]])
PAIR = Expression([a / b, sp.sqrt(a)], slips={"Upside down.": [b / a, sp.sqrt(a)]})
CHAIN = Chain(["= a^2 + a + a + 1", "= a^2 + 2a + 1"], start="(a + 1)^2")


def words(nodes):
    return "".join(node if isinstance(node, str) else words(node[1:]) for node in nodes)


def judged(question, *fields, **settings):
    found = check(to_key(question), list(fields), "total", **settings)
    return found["status"], words(found["verdict"]), words(found["reading"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1/3", 1 / 3),
        ("Sqrt(2)", math.sqrt(2)),
        ("√2 ÷ 2", 0.5**0.5),
        ("−0,25", -0.25),
        ("0,125", 0.125),
        ("sqrt(2,25)", 1.5),
        ("1,5e-3", 0.0015),
        ("2,826", 2826.0),
        ("4,713,000", 4713e3),
        ("4\u202f713\xa0000,5", 4713000.5),
        ("4.713.000", 4713e3),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("97,5 %", 0.975),
        ("1 - 5%", 0.95),
        ("int(x, x=0..1)", 0.5),
        ("2.1×10^-3", 0.0021),
        ("１２．５", 12.5),
        ("Inf", math.inf),
        ("Infinite", math.inf),
        ("KL(f, g) ≈ 0.5", 0.5),
        ("Total = 0.5 ", 0.5),
        ("≈ .5", 0.5),
        ("“0.5”", 0.5),
        ("np.float64(0.5)", 0.5),
        (r"\frac{\pi}{4}", math.pi / 4),
        ("binomial(5,2)", 10.0),
    ],
)
def test_a_number_is_read_as_people_type_it(text, value):
    assert judged(Number(value, rtol=1e-12), text)[0] == "right"


def test_words_round_an_answer_do_no_harm_and_no_message_speaks_of_python():
    assert judged(PAIR, "θ̂ = a/b", "se = √a")[0] == "right"
    assert judged(CHAIN, "Multiplying out:\n= a^2 + a + a + 1\n= a^2 + 2a + 1")[0] == "right"
    status, verdict, _ = judged(Number(2.5), "lots")
    assert status == "unread" and "lots is not" in verdict and "domain=" not in verdict


def test_the_readers_language_settles_only_a_doubtful_comma():
    assert judged(Number(2.826), "2,826", decimal_comma=True)[::2] == ("right", "Read as 2.826")
    assert judged(Number(2.826), "2,826")[::2] == ("wrong", "Read as 2826")
    assert judged(Number(2.826), "2.826", decimal_comma=True)[0] == "right"
    assert judged(Number(1234.5), "1,234.5", decimal_comma=True)[0] == "right"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.floats(1e-9, 1e9),
    st.sampled_from(["{!r}", "{:.6e}", "{:,.15f}", "{:.15f}"]),
    st.sampled_from([1, -1]),
    st.booleans(),
)
def test_any_number_survives_either_convention(size, style, sign, comma):
    text = style.format(sign * size).translate(str.maketrans(",.", ".,") if comma else {})
    assert judged(Number(sign * size), text, decimal_comma=comma)[0] == "right"


@pytest.mark.parametrize(
    "fields",
    [
        ["1.5", "5/2", "3,5", "4.5"],
        ["[[1.5, 2.5], [3.5, 4.5]]", "", "", ""],
        ["[[1.5,2.5],[3.5,4.5]]", "", "", ""],
        ["", "[[1.5 2.5]\n [3.5 4.5]]", "", ""],
        ["array([[1.5, 2.5],   [3.5, 4.5]])", "", "", ""],
        ["[1.5 2.5; 3.5 4.5]", "", "", ""],
        ["1,5; 2,5; 3,5; 4,5", "", "", ""],
        ["Matrix([[3/2, 5/2], [7/2, 9/2]])", "", "", ""],
        ["1.5, 2.5, 3.5, 4.5"],
    ],
)
def test_a_matrix_is_typed_by_entries_or_pasted_whole(fields):
    assert judged(MATRIX, *fields)[0] == "right"


@pytest.mark.parametrize(
    ("question", "fields", "status", "said"),
    [
        (MATRIX, ["1.5", "3.5", "3.5", "4.5"], "wrong", "row 1, column 2"),
        (MATRIX, ["1.5", "", "3.5", "4.5"], "wrong", "Fill in entry 2 of 4"),
        (MATRIX, ["[1, 2, 3]", "", "", ""], "unread", "4 entries, and you gave 3"),
        (MATRIX, ["", " ", "", ""], "unattempted", "Not attempted"),
        (Number([1, 2]), ["[1,2]", ""], "right", ""),
        (Number([1, 2]), ["(1,2)", ""], "right", ""),
        (Number([0, 5]), ["0,5", ""], "wrong", "Fill in entry 2"),
        (Number(1.0), [""], "unattempted", ""),
        (Number(1.0), ["x"], "unread", "real numbers"),
        (Number(1.0), ["[1, 1]"], "unread", "one number"),
        (Number(1.0), ["9^9^9^9"], "unread", ""),
        (Number(1.0), ["1/0"], "wrong", "nan"),
        (Number(1.0), ["1" * 6000], "unread", "longer than"),
        (Number(1.0), ["1 ? *1* <b>"], "unread", "*1* <b>"),
        (Simulation(0.5, se=0.01), ["0.53"], "right", ""),
        (PAIR, ["a b^-1", "Sqrt(a)"], "right", ""),
        (PAIR, ["[a/b,sp.sqrt(a)]", ""], "right", ""),
        (PAIR, ["b/a", r"\sqrt{a}"], "wrong", "Upside down."),
        (PAIR, ["a/b", "sqrt(a"], "unread", "Entry 2: "),
        (Expression(a), ["a = a"], "unread", "one side"),
        (Choice({"a", "c"}), ["c", "a"], "right", ""),
        (Choice({"a", "c"}), [], "unattempted", ""),
        (CHAIN, ["= a a + 2a + 1\n= a^2 + 2a + 1"], "right", ""),
        (CHAIN, ['total = ["= a a + 2a + 1",\n  r"= a^2 + 2\\,a + 1",\n]'], "right", ""),
        (CHAIN, ["“= a a + 2a + 1”\n‘= a^2 + 2a + 1’"], "right", ""),
        (CHAIN, ["= a^2 + 1\n= a a + 1"], "wrong", "Line 1 does not follow"),
        (CHAIN, [" \n"], "unattempted", ""),
    ],
)
def test_verdict(question, fields, status, said):
    found = judged(question, *fields)
    assert found[0] == status and said in found[1]


def test_the_echo_shows_the_grouping_and_the_value():
    assert r"\frac{a}{2}" in judged(Expression(a / (2 * b)), "a/2*b")[2]
    assert judged(Number(1.0), "1/3")[2].endswith("= 0.333333")


def test_a_page_is_not_told_to_run_a_cell_for_a_hint():
    assert "lab.hint" not in judged(Number(1.0, hints=["Think."]), "2")[1]


def test_each_kind_has_its_box():
    assert box(MATRIX) == {"kind": "number", "shape": [2, 2]}
    assert box(PAIR) == {"kind": "formula", "shape": [2]}
    assert box(Choice("b", options="abc"))["one"] and not box(Choice({"b"}))["one"]
    assert box(Number({"mean": 1.0})) is None


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text("01.,; ()[]a/^-=%\\\"'", max_size=9), min_size=2, max_size=2))
def test_any_typing_gets_a_verdict(fields):
    for question in (Number([7.7, 8.8]), PAIR):
        assert judged(question, *fields)[0] in ("wrong", "unread", "unattempted", "unchecked")
