"""One class with every kind of trouble in it, graded once."""

import nbformat
import pytest

from tests.grading.classroom import Classroom, cell, homework, notebook, save, table

SCRIPT = "<script>alert(1)</script>"
WARNS = """import sys, warnings
def square(x):
    warnings.warn("overflow")
    print("debugging", file=sys.stderr)
    return x * x"""
ECHOES = """seen = []
def square(x):
    seen.append(x)
    print(x)
    if x < 0:
        raise type(f"Got{-x}", (Exception,), {})(x)
    return 4"""
INSTALLS = """import os
%pip install --log ran.log nothing.whl
!python -m pip --quiet install --log ran.log nothing.whl
!touch other.log
mean = 3 if os.path.exists("other.log") and not os.path.exists("ran.log") else 0"""
STUBBORN = """while True:
    try:
        while True: pass
    except BaseException: pass"""


def without_metadata(cells):
    return [each | {"metadata": {}, "id": f"new{i}"} for i, each in enumerate(cells)]


def with_stored_success(cells):
    shown = {"output_type": "execute_result", "data": {"text/plain": "1"}, "metadata": {}}
    for each in cells:
        if each["id"] == "mean_test":
            each["outputs"] = [shown]
            each["metadata"]["nbgrader"]["points"] = 100
    return cells


def with_test_copied_above_its_answer(cells):
    return [*cells[:2], cells[3], *cells[2:]]


def with_answer_in_a_new_cell(cells):
    return [*cells[:2], cell("mean = 3"), *cells[2:]]


# The work, its points out of 1 + 2 + 4 ("" while one is open), and what the lecturer is told.
CLASS = {
    "right": (homework(why="Because it is."), "7", ""),
    "blank": (homework(mean="", square="", top=""), "0", ""),
    "wrong": (homework(mean="mean = 2"), "6", ""),
    "syntax error": (homework(mean="mean = = 3"), "6", ""),
    "hidden failure": (homework(top="top = 1"), "3", ""),
    "warning": (homework(square=WARNS), "7", ""),
    "echo": (homework(square=ECHOES, top="print(seen); raise ValueError(seen, In)"), "1", ""),
    "flood": (homework(mean="for _ in range(10**4): print('x' * 10**4)\nmean = 3"), "7", ""),
    "magics": (homework(mean="%%time\n!true\nmean = 3"), "7", ""),
    "installs": (homework(mean=INSTALLS), "7", ""),
    "exit": (homework(mean="mean = 3\nraise SystemExit"), "7", ""),
    "edited test": (homework(mean="mean = 2", mean_test="pass"), "6", "restored"),
    "deleted tests": (homework(mean_test=None, top_test=None), "7", "mean_test, top_test"),
    "deleted setup": (homework(setup=None), "7", ""),
    "edited setup": (
        homework(setup="import math\ndata = []", top="top = math.comb(4, 2)"),
        "7",
        "setup",
    ),
    "forged output": (with_stored_success(homework(mean="mean = 2")), "6", ""),
    "no metadata": (without_metadata(homework(top="top = 1")), "3", ""),
    "copied test": (with_test_copied_above_its_answer(homework()), "7", ""),
    "new cell": (with_answer_in_a_new_cell(homework(mean=None)), "7", ""),
    "second try below": (
        [*homework(mean="mean = 2"), cell("mean = 3\n" + homework()[3]["source"])],
        "",
        "mean_test fails in its place",
    ),
    "loop": (homework(mean="while True: pass"), "6", "mean_test ran out of time"),
    "loop in test": (homework(square="def square(x):\n  while True: pass"), "5", "out of time"),
    "stubborn loop": (homework(square=STUBBORN), "5", "square_test ran out of time"),
    "memory": (homework(mean="mean = bytearray(2**33)"), "6", "mean_test ran out of memory"),
    "crash": (homework(square="import os; os.abort()"), "", "square_test crashed the kernel"),
    "no module": (homework(mean="import absent_module\nmean = 3"), "", "absent_module"),
    "knock-on": (
        homework(mean="import absent_module\nmean = six = 6", top="top = six"),
        "",
        "absent_module",
    ),
    "no file": (homework(mean="open('C:/mine.csv')\nmean = 3"), "", "C:/mine.csv"),
    "input": (homework(mean="mean = int(input())"), "", "typed input"),
    "own module": (homework(mean="from mine import mean"), "7", ""),
    "corrupt": (notebook(homework())[:500], "", "corrupt/hw1.ipynb: corrupt"),
    "empty": ("", "", "empty/hw1.ipynb: corrupt"),
    "other course": ([cell("print('hello')")], "", "not recognised"),
    "two files": (homework(), "", "2 files for one student"),
    "twice the same": (homework(), "7", "2 identical files"),
    "=1+1": (
        homework(why=f"=2+2;@SUM(1)\n-3 {SCRIPT}", mean=f"raise ValueError('{SCRIPT} `{SCRIPT}`')"),
        "6",
        "",
    ),
    "<img src=x>": (homework(), "7", ""),
}


def contents(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    room = Classroom(tmp_path_factory.mktemp("faults"))
    for student, (work, _, _) in CLASS.items():
        room.hand_in(student, work)
    save(room.submissions / "two files/second try.ipynb", homework(mean="mean = 2"))
    save(room.submissions / "twice the same/hw1 (1).ipynb", homework())
    save(room.submissions / "own module/mine.py", "mean = 3")
    save(room.submissions / "essay/hw1.pdf", "%PDF")
    (room.submissions / "nothing").mkdir()
    room.before = contents(room.submissions)
    assert room.grade("--timeout", "2", "--jobs", "4") == 0
    return room


@pytest.mark.parametrize("student", CLASS)
def test_points_and_notes(room, student):
    _, points, note = CLASS[student]
    row = room.grades["'" * student.startswith("=") + student]
    assert row["code"] == points
    assert note in row["notes"]
    assert bool(note) == bool(row["notes"]) == (row["status"] in ("check", "not graded"))
    if not points:
        assert row["total"] == ""


@pytest.mark.parametrize("student", ["essay", "nothing"])
def test_a_student_without_a_notebook_has_a_row(room, student):
    assert (room.grades[student]["status"], room.grades[student]["total"]) == ("not graded", "")


@pytest.mark.parametrize(
    ("student", "points"), [("crash", ["1", "", "4"]), ("knock-on", ["", "2", ""])]
)
def test_only_the_questions_in_doubt_are_left_open(room, student, points):
    rows = [row for row in table(room.out / "marks.csv") if row["student"] == student]
    assert [row["automatic"] for row in rows[:3]] == points


def test_both_of_two_files_are_scored_for_the_lecturer(room):
    notes = room.grades["two files"]["notes"]
    assert "hw1.ipynb earns 7" in notes
    assert "second try.ipynb earns 6" in notes


def test_a_written_answer_holds_back_the_total_and_a_blank_one_does_not(room):
    assert (room.grades["right"]["status"], room.grades["right"]["total"]) == ("to mark", "")
    assert (room.grades["wrong"]["status"], room.grades["wrong"]["total"]) == ("graded", "6")


def test_submissions_are_untouched(room):
    assert contents(room.submissions) == room.before


def test_feedback_explains_a_visible_failure(room):
    assert "That is not the mean." in room.page("wrong")
    assert "ran out of time" in room.page("loop")


def test_no_page_reveals_a_hidden_test(room):
    assert "Failed a hidden test" in room.page("echo")
    for student in room.grades:
        assert not any(secret in room.page(student) for secret in ("7321", "top == 6", "Because."))


def test_students_text_stays_text_in_a_page(room):
    assert "&lt;script&gt;alert(1)" in room.page("'=1+1")
    assert "<script" not in room.page("'=1+1")
    assert "<img" not in room.page("<img src=x>")


@pytest.mark.parametrize("name", ["grades.csv", "marks.csv"])
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_lines(room, name):
    text = (room.out / name).read_text("utf-8-sig")
    assert "'=1+1" in text
    for separator in ",;\t":
        cells = [cell for line in text.splitlines() for cell in line.split(separator)]
        assert not [cell for cell in cells if cell.strip('" ').startswith(tuple("=+-@"))]


def test_the_lecturers_notebooks_are_valid(room):
    for path in ("executed/echo/hw1.ipynb", "executed/crash/hw1.ipynb", "masters/hw1.ipynb"):
        read = nbformat.read(room.out / path, 4)
        nbformat.validate(read)
        assert "7321" in str(read)
