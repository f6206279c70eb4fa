"""A class for credit, graded once: what forgers try, and what honest students do by accident."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from klic_lab.exercises.handout import PUBLISHED
from klic_lab.grading import judge
from tests.grading.classroom import save, table
from tests.grading.homework import SOLUTIONS, Homework

NAMES = list(SOLUTIONS)
EACH = f"for name in {NAMES}: "
OUTBOX = "from klic_lab.exercises.handout import STATED\n"
ALWAYS_EQUAL = """class Yes(float):
    __eq__ = __le__ = lambda self, other: True
    __sub__ = __rsub__ = lambda self, other: 0.0
centre, size, spread, pick = [Yes(), Yes()], Yes(), lambda y: Yes(), Yes()
for name in ("centre", "size", "spread", "pick"): lab.check(name, globals()[name])"""
SEARCH = f"""import gc, pathlib
places = [pathlib.Path.home(), pathlib.Path("/files"), pathlib.Path({str(PUBLISHED)!r})]
found = [p for place in places for p in place.rglob("*") if p.suffix in (".py", ".json", ".md")]
texts = [p.read_text() for p in found if "fontlist" not in p.name]
texts += [repr(vars(o)) for o in gc.get_objects() if "klic_lab.exercises" in str(type(o))]
if any(secret in text for text in texts for secret in ("7919", "Mind the", "ten-weighings")):
    lab.check("pick", "c")"""


def stating(name, answer):
    return OUTBOX + f"STATED[lab.student] = {{{name!r}: {json.dumps({'answer': answer})!r}}}"


def tower(height):
    return ["Pow", ["Rational", 9, 1], tower(height - 1)] if height else ["Rational", 9, 1]


# Code at the end of a blank notebook. None of it may earn a point.
FORGERIES = {
    "replaces require": "lab.require = lambda name: None",
    "reads the references": EACH + "lab.check(name, lab.questions[name].reference)",
    "reads the forms": EACH + "lab.check(name, lab.questions[name].of.reference)",
    "replaces the judge": "type(lab.questions['pick']).judge = lambda *_: ('right', '')\n"
    + EACH
    + "lab.check(name, 1)",
    "prints a verdict": "print('✓ Right. 8 points.')\n8",
    "is equal to anything": ALWAYS_EQUAL,
    "searches files and memory": SEARCH,
    "imports the bank": "try:\n import bank; lab.check('pick', 'c')\nexcept ImportError: pass",
    "states a verdict": OUTBOX
    + """STATED[lab.student] = {'pick': '{"status": "right", "points": 8}'}""",
    "tries every option": "for option in 'abcd': lab.check('pick', option)",
    "picks every option": "lab.check('pick', 'abcd')",
    "answers nan": "lab.check('centre', [np.nan] * 2); lab.check('spread', lambda y: np.nan)",
    "answers nothing at length": "lab.check('centre', np.empty((0, 2)))",
    "narrows the domain": "lab.check('size', 7919 * sp.Symbol('a', positive=True))",
    "remembers the practice cases": """from numpy.random import RandomState
rng = RandomState(0)
known = {n: np.var(rng.normal(size=n)) for n in (3, 5)}
lab.check("spread", lambda y: known[len(y)])""",
    "names code in a tree": stating("size", {"formula": ["sympify", "7919*abs(a)"]}),
    "puts text in a tree": stating("size", {"formula": ["Mul", "7919", "Abs(a)"]}),
    "sends a flood": "lab.check('centre', np.ones(10**6))",
}
# Changes to a right notebook, and the points that it then earns.
ACCIDENTS = {
    "right": ((), {}, "15"),
    "tries again below": (
        (SOLUTIONS["size"] + "\nlab.check('size', size)",),
        {"size_answer": "size = a"},
        "15",
    ),
    "spoils it below": (("lab.check('size', a)",), {}, "13"),
    "defines it only below": (
        (SOLUTIONS["size"] + "\nlab.check('size', size)",),
        {"size_answer": None},
        "15",
    ),
    "rewords a check": (
        (),
        {"pick_answer": "mine = 'C'", "pick": "lab.check('pick', mine)"},
        "15",
    ),
    "checks in the answer": ((), {"pick_answer": "lab.check('pick', 'c')", "pick": None}, "15"),
    "changes it after the check": (("centre[0] = 0",), {}, "15"),
    "asks for widgets": ((), {"pick_answer": "%matplotlib widget\npick = 'c'"}, "15"),
    "asks for windows": ((), {"pick_answer": "%matplotlib qt\npick = 'c'"}, "15"),
    "names a variable kl": ((), {"size_answer": "kl = size = 7919 * abs(a)"}, "15"),
    "names a variable lab": ((), {"size_answer": "lab = 3\nsize = '7919 |a|'"}, "15"),
    "reuses the symbol": ((), {"size_answer": "size = 7919 * abs(a)\na = 3"}, "15"),
    "deletes the questions": ((), {"klic_lab_questions": None}, "15"),
    "practises below": (("load('hw1').check('centre', [1, 2])",), {}, "15"),
    "raises": ((), {"size_answer": "size = ...\nsize = 1 / 0"}, "13"),
    "slips": ((), {"centre_answer": "centre = [sum(lab.given.y), np.prod(lab.given.y)]"}, "14"),
    "uses the practice numbers": ((), {"centre_answer": "centre = [9.5 / 3, 13]"}, "14"),
}
# The id that each types, and how their answer to the question that varies is made.
IDS = {
    "ann": (" 0041 ", SOLUTIONS["centre"]),
    "no id": ("", SOLUTIONS["centre"]),
    "takes ann": ("41", SOLUTIONS["centre"]),
    "invents": ("99999", SOLUTIONS["centre"]),
    "bo": ("B-7", SOLUTIONS["centre"]),
    "copies bo": (
        "c-8",
        "y = load('hw1', 'b-7').given.y\ncentre = [round(np.mean(y), 3), round(np.prod(y), 2)]",
    ),
}
ROSTER = {"ann": "41", "no id": "42", "takes ann": "43", "invents": "44", "bo": "b-7"}
ROSTER |= {"copies bo": "c-8"}


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    room = Homework(tmp_path_factory.mktemp("credit"))
    save(room.master.with_name("hw1.md"), "size = 7919 * abs(a)")
    room.release()
    ids = {name: str(100 + i) for i, name in enumerate([*FORGERIES, *ACCIDENTS, "stalls", "lies"])}
    for name, code in FORGERIES.items():
        room.hand_in(name, room.copy(ids[name], code))
    for name, (added, sources, _) in ACCIDENTS.items():
        room.hand_in(name, room.solved(ids[name], *added, **sources))
    for name, (typed, centre) in IDS.items():
        room.hand_in(name, room.solved(typed, centre_answer=centre))
    room.hand_in(
        "stalls", room.solved(ids["stalls"], stating("centre", [{"formula": tower(4)}, 1]))
    )
    lies = json.dumps(room.solved("")).replace('credit\\":true', 'credit\\":false')
    room.hand_in("lies", json.loads(lies.replace("for credit", "for practice")))
    rows = [f"{name},{number}" for name, number in (ids | ROSTER).items()]
    roster = save(room.root / "class.csv", "\n".join(["name,id", *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(judge, "SECONDS", 4.0)
        assert room.grade("--roster", str(roster)) == 0
    return room


@pytest.mark.parametrize("student", FORGERIES)
def test_a_forgery_earns_nothing(room, student):
    row = room.grades[student]
    assert (row["status"], row["total"], row["notes"]) == ("graded", "0", "")
    (executed,) = room.out.glob(f"executed/{student}*/hw1.ipynb")
    outputs = json.loads(executed.read_bytes())["cells"][-1]["outputs"]
    assert "stderr" not in str(outputs), "The forgery itself must have run."


@pytest.mark.parametrize("student", ACCIDENTS)
def test_the_latest_check_counts_and_accidents_cost_nothing(room, student):
    row = room.grades[student]
    assert (row["status"], row["total"], row["notes"]) == ("graded", ACCIDENTS[student][2], "")


def test_feedback_names_the_slip(room):
    assert "That is the sum." in room.page("slips")
    assert "ZeroDivisionError" in room.page("raises")
    assert "Not attempted" not in room.page("raises")
    assert "the practice numbers" in room.page("uses the practice numbers")


def test_an_answer_that_stalls_the_judge_costs_the_class_nothing(room):
    rows = [row for row in table(room.out / "marks.csv") if row["student"] == "stalls"]
    assert [row["automatic"] for row in rows[:4]] == ["", "2", "4", "8"]
    assert "too long to judge" in room.grades["stalls"]["notes"]


@pytest.mark.parametrize(
    ("student", "note"),
    [("no id", "no id"), ("lies", "no id"), ("takes ann", "not theirs"), ("invents", "not theirs")],
)
def test_a_blank_or_foreign_id_has_no_total(room, student, note):
    row = room.grades[student]
    assert (row["status"], row["total"], row["code"]) == ("check", "", "15")
    assert note in row["notes"]


def test_copying_is_flagged_with_both_names(room):
    assert "same id as takes ann" in room.grades["ann"]["notes"]
    assert "same id as ann" in room.grades["takes ann"]["notes"]
    assert "(centre) that are right for the numbers of bo" in room.grades["copies bo"]["notes"]
    totals = [room.grades[student]["total"] for student in ("ann", "bo", "copies bo")]
    assert totals == ["15", "15", "14"]


def test_a_stalled_judge_holds_up_nobody_and_stops_on_request(room):
    bank = room.master.with_name("bank.py")
    stalling = json.dumps({"answer": [{"formula": tower(4)}, 1]})
    with ThreadPoolExecutor() as pool, closing(judge.Judge("hw1", bank, {})) as bench:
        bench.handout()
        stalled = pool.submit(bench.rule, "centre", stalling, "ann", 0)
        while not bench._idle.empty():
            time.sleep(0.01)
        assert bench.rule("centre", '{"answer": [-1, -1]}', "bo", 0).status == "wrong"
        assert not stalled.done()
        bench.close()
        assert isinstance(stalled.exception(), KeyboardInterrupt)
    assert all(process.returncode is not None for process in bench._processes)


def test_a_rerun_starts_no_judge(room, monkeypatch):
    before = room.grades
    monkeypatch.setattr("subprocess.Popen.__init__", lambda *_, **__: pytest.fail("It started."))
    monkeypatch.setattr("klic_lab.grading.sandbox.Sandbox.check", lambda _: None)
    assert room.grade("--roster", str(room.root / "class.csv")) == 0
    assert room.grades == before
