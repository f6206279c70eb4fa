"""A notebook's questions, with the student's progress through them."""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from klic_lab.errors import KlicError, listing, unknown_name

from .banks import Bank, points_in
from .chains import Chain
from .functions import Function
from .givens import plain_id
from .handout import FIRST_EDITION, OPENED, PUBLISHED, names, published
from .numbers import code
from .questions import Form, Question, Status, Written

NO_ID = (
    "**Type your id into the first cell,** and run the notebook again: these are not your numbers."
)
OWN_NUMBERS = "With an id, only the form of this answer can be checked. Empty it to practise."


@dataclass(frozen=True, repr=False)
class Message:
    """Markdown, typeset in a notebook and plain elsewhere."""

    markdown: str

    def __repr__(self) -> str:
        return self.markdown.replace("**", "")

    def _repr_markdown_(self) -> str:
        return self.markdown


@dataclass(frozen=True, repr=False)
class Verdict(Message):
    """The result of a check, truthy when it found no fault.

    Attributes:
        status: ``"unattempted"``, ``"wrong"`` or ``"right"``; ``"recorded"`` when only the form
            could be checked; ``"unchecked"`` when a formula could not be decided.
        points: The points earned.
    """

    status: Status
    points: float

    def __bool__(self) -> bool:
        return self.status in ("right", "recorded")

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        # nbgrader reads a test cell's plain result as its score, and gives full marks for words.
        return {"text/markdown": self.markdown, "text/plain": f"{self.points:g}"}


class Lab:
    """Checks answers, hands out hints and keeps the score.

    Args:
        questions: The questions by name, in the notebook's order.
        offer_hints: Whether a wrong answer is told how to ask a notebook for a hint.

    Attributes:
        given: The student's numbers, as attributes.
        student: The student's id, or ``""``.
    """

    def __init__(self, questions: Mapping[str, Question], *, offer_hints: bool = True) -> None:
        self.questions = dict(questions)
        self._offer_hints = offer_hints
        self.given = SimpleNamespace()
        self.student = ""
        self._reminder = ""
        self._later: set[str] = set()
        self._verdicts: dict[str, Verdict] = {}
        self._hints_shown: Counter[str] = Counter()

    def check(self, name: str, answer: Any) -> Verdict:
        """The `Verdict` on an answer: unattempted, wrong or right. The latest check counts."""
        question = self._question(name)
        self._verdicts.pop(name, None)
        # nbgrader gives 0 for anything on stderr, such as a harmless overflow warning.
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
            redirect_stderr(sys.stdout),
        ):
            status, reason = question.judge(answer)
        sealed = isinstance(question, Form)
        has_hint = self._offer_hints and bool(question.hints) and not sealed
        offer = f' For a hint, run `lab.hint("{name}")`.' * has_hint
        words = {
            "right": f"✓ **Right.** {points_in_words(question.points)}.",
            "wrong": f"✗ **{'Check the form' if sealed else 'Not right yet'}.** {reason}{offer}",
            "recorded": f"● **Recorded, not marked.** {reason}\n\n{self._reminder}",
            "unchecked": f"? **Undecided.** {reason}",
            "unattempted": "○ **Not attempted.**",
        }[status]
        if isinstance(question, Chain):
            words += f"\n\n{question.working(question.state(answer))}"
        self._verdicts[name] = Verdict(words.strip(), status, question.points * (status == "right"))
        return self._verdicts[name]

    def require(self, name: str) -> None:
        """Fail unless the latest check was right. It is the hidden test for nbgrader's own use."""
        if self.status(name) != "right":
            raise AssertionError(f"{name}: {self._verdicts.get(name, 'not checked')}")

    def cases(self, name: str) -> list[tuple]:
        """The arguments of each trial of a function, for ``f(*lab.cases(name)[0])``."""
        question = self._question(name)
        question = question.of if isinstance(question, Form) else question
        if not isinstance(question, Function):
            raise KlicError("invalid_input", f"{name!r} does not ask for a function.")
        return deepcopy(question.inputs)

    def hint(self, name: str) -> Message:
        """One more hint, under those already shown. Hints cost no points."""
        hints = self._question(name).hints
        self._hints_shown[name] += 1
        lines = numbered_hints(hints)[: self._hints_shown[name]]
        return Message("\n\n".join(lines) or "This question has no hints.")

    def status(self, name: str) -> Status:
        """The result of a question's latest check."""
        self._question(name)
        return self._verdicts[name].status if name in self._verdicts else "unattempted"

    @property
    def score(self) -> float:
        """The points earned so far."""
        return sum(verdict.points for verdict in self._verdicts.values())

    @property
    def total(self) -> float:
        """The points that the checks can award, which leaves out written answers."""
        return sum(q.points for q in self._counted().values() if not isinstance(q, Written))

    def summary(self) -> Message:
        """The score, and where each question stands."""
        rows = ["| Question | Result | Points |", "|:--|:--|--:|"]
        for name, question in self._counted().items():
            result: str = self.status(name)
            earned = f"{question.points:g}" if result == "right" else "0"
            if isinstance(question, Written):
                result, earned = "written, marked separately", "–"
            elif isinstance(question, Form):
                result, earned = "check the form" if result == "wrong" else result, "–"
            rows.append(f"| {name} | {result} | {earned} of {question.points:g} |")
        sealed = [name for name, q in self.questions.items() if isinstance(q, Form)]
        recorded = sum(self.status(name) == "recorded" for name in sealed)
        judged = self.total - sum(self.questions[name].points for name in sealed)
        opening = [
            f"**Score: {self.score:g} of {points_in_words(judged)}.**" * bool(judged or not sealed),
            f"**Recorded: {recorded} of {len(sealed)}** to be marked later." * bool(sealed),
            f"Your id is {code(self.student)}." * bool(self.student),
            self._reminder * (self._reminder == NO_ID),
        ]
        return Message(" ".join(filter(None, opening)) + "\n\n" + "\n".join(rows))

    def _counted(self) -> dict[str, Question]:
        """The questions, without those that this notebook is too old to have."""
        absent = self._later - self._verdicts.keys()
        return {name: question for name, question in self.questions.items() if name not in absent}

    def _question(self, name: str) -> Question:
        if not isinstance(name, str):
            raise KlicError(
                "invalid_input", 'Give the question\'s name first: check("name", answer).'
            )
        if name not in self.questions:
            raise unknown_name("question", name, self.questions)
        return self.questions[name]


def load(name: str, student: str | int | None = None) -> Lab:
    """A notebook's questions, with a fresh score.

    Args:
        name: One of the book's notebooks, or a lecturer's when called from that notebook.
        student: The id that fixes the student's numbers. ``""`` gives the practice numbers. The
            book's first notebooks passed none, and are scored out of the questions that they had.

    Returns:
        The lab. Beside a master and its ``bank.py``, it judges any student's numbers.

    Examples:
        >>> from klic_lab.exercises import load
        >>> load("04-sandwich").check("tails", [1, 2, 2, 4]).status
        'right'
    """
    is_first_edition, student = student is None, plain_id(student)
    master = Path(f"{Path.cwd().name}.ipynb")
    if name not in OPENED and master.exists() and Path("bank.py").exists():
        bank = Bank(Path("bank.py"))
        lab, givens = Lab(bank.questions(student)), bank.givens
        for label, points in points_in(json.loads(master.read_bytes())["cells"]).items():
            if label in lab.questions:
                lab.questions[label].points = points
    else:
        if not is_first_edition and name not in OPENED and name not in names():
            raise KlicError(
                "invalid_input",
                f"The questions of {name!r} are not open. Run the folded cell under your id, or "
                f"the whole notebook. The book's own notebooks are {listing(names(), 99)}.",
            )
        handout = OPENED.get(name) or published(name)
        lab, givens = Lab(handout.questions(student)), handout.givens
        if handout.own and handout.credit != bool(student):
            lab._reminder = NO_ID if handout.credit else OWN_NUMBERS
        if is_first_edition and (first := PUBLISHED / name / FIRST_EDITION).exists():
            lab._later = set(lab.questions) - set(
                points_in(json.loads(first.read_bytes())["cells"])
            )
    lab.student, lab.given = student, givens.of(student)
    return lab


def numbered_hints(hints: Sequence[str]) -> list[str]:
    return [f"**Hint {i} of {len(hints)}.** {hint}" for i, hint in enumerate(hints, 1)]


def points_in_words(points: float) -> str:
    return f"{points:g} point{'' if points == 1 else 's'}"
