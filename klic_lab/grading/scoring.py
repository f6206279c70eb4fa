"""From what each step did to a mark, a verdict and notes for the lecturer."""

import builtins
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from nbformat import v4
from nbgrader.utils import determine_grade

from klic_lab.exercises.numbers import code
from klic_lab.grading.execution import Outcome
from klic_lab.grading.judge import Ruling
from klic_lab.grading.masters import FIXED, GRADED, MasterCell
from klic_lab.grading.notebooks import Cell
from klic_lab.grading.restore import Restored, Step

INCIDENTS = {
    "time": "ran out of time",
    "memory": "ran out of memory",
    "crash": "crashed the kernel",
    "skipped": "was not run: the notebook as a whole exceeded its limits",
}
# Errors that need not have happened on the student's own machine.
MISSING = {
    "ModuleNotFoundError": "a module that is not installed",
    "ImportError": "a module that is not installed",
    "FileNotFoundError": "a file that was not handed in",
    "URLError": "the network",
    "ConnectionError": "the network",
    "EOFError": "typed input",
    "UsageError": "a magic command that is not available",
}


@dataclass
class Mark:
    """One question. ``automatic`` is None when only the lecturer can mark it."""

    question: str
    written: bool
    out_of: float
    automatic: float | None = None
    answer: str = ""
    verdict: str = ""
    details: list[str] = field(default_factory=list)
    status: str = ""
    """``right``, ``wrong``, ``unattempted`` or ``unchecked``; empty for a written answer."""
    slip: str = ""
    cells: list[Cell] = field(default_factory=list)
    stated: dict[str, str] = field(default_factory=dict)
    """The answers that the judge was given, by their names in the bank."""
    unexplained: dict[str, str] = field(default_factory=dict)
    """Those that are wrong, and match no slip."""


def typed_id(steps: list[Step], outcomes: list[Outcome]) -> str:
    """The id whose numbers the notebook's own checks used. Scratch work may have tried others."""
    pairs = sorted(zip(steps, outcomes, strict=True), key=lambda pair: pair[0].role == "test")
    return ["", *(student for _, outcome in pairs for student in outcome.stated)][-1]


def score(
    restored: Restored, outcomes: list[Outcome], rule: Callable[[str, str], Ruling]
) -> tuple[list[Mark], list[str]]:
    """The marks, and notes for the lecturer. ``rule`` judges a question's stated answer."""
    steps, student = restored.steps, typed_id(restored.steps, outcomes)
    latest = {
        name: (index, stated)
        for index, outcome in enumerate(outcomes)
        for name, stated in outcome.stated.get(student, {}).items()
    }
    # A student's code can remember a hidden test and repeat it later, so from the first one on
    # feedback carries no text that the run produced.
    hidden = (i for i, s in enumerate(steps) if s.master and s.role == "test" and s.master.parts[1])
    first_secret = next(hidden, len(steps))
    marks, notes, details = [], list(restored.notes), []
    # After a crash or a missing module, the student's answer may not be at fault for the next
    # failure, nor for a later one that comes of a name left undefined.
    doubtful = disturbed = raised = False
    troubles: list[str] = []
    undefined: list[str] = []
    for index, (step, outcome) in enumerate(zip(steps, outcomes, strict=True)):
        if trouble := _trouble(outcome):
            troubles.append(trouble)
            doubtful |= outcome.incident not in ("time", "memory")
            disturbed |= doubtful
        doubtful |= disturbed and outcome.error == "NameError"
        raised |= bool(outcome.error)
        if outcome.error == "NameError":
            undefined += _set_in(steps[index + 1 :], re.findall(r"name '(\w+)'", outcome.message))
        if outcome.incident:
            details.append(f"A cell {INCIDENTS[outcome.incident]}.")
        else:
            details += _details(step, outcome, index > first_secret)
        if step.master is None or step.role not in GRADED:
            continue

        master, name = step.master, step.master.name
        mark = Mark(name, step.role != "test", master.points, None, restored.answers[name])
        mark.cells = restored.work[name]
        if mark.written:
            if not mark.answer:
                mark.automatic, mark.verdict = 0.0, "No answer."
        else:
            if master.is_judged_only:
                mark.automatic, mark.status = master.points, "right"
            else:
                troubles += _mark_test(mark, master, outcome)
                if outcome.error and _is_repeated(master, steps[index:]):
                    troubles.append("fails in its place, but is tried again in a later cell")
                    doubtful = True
            failed = bool(outcome.error) and not master.is_judged_only
            for check in master.checks:
                place, stated = latest.get(check, (0, ""))
                ruling = rule(check, stated) if stated else Ruling()
                troubles += _apply(ruling, mark, check, stated, place >= first_secret)
                if ruling.status != "right":
                    failed = True
                    undefined += _set_after_check(master, steps[max(index, place) + 1 :])
            if failed and undefined:
                # Run in another order, the notebook may have shown the student a right answer.
                troubles.append(f"uses {undefined[0]} above a cell that sets it")
                doubtful = True
            if mark.status == "unattempted" and raised and mark.cells:
                mark.status, mark.verdict = "wrong", ""  # The work raised the error in the details.
            if doubtful and failed:
                mark.automatic, mark.verdict, doubtful = None, "Could not be checked.", False
            if mark.automatic is None:
                mark.status = "unchecked"
        if step.cell.type == "code":
            mark.details, details = list(dict.fromkeys(details)), []
        notes += [f"{name} {trouble}" for trouble in dict.fromkeys(troubles)]
        troubles, undefined, raised = [], [], False
        marks.append(mark)
    notes += [f"a cell after the last question {trouble}" for trouble in dict.fromkeys(troubles)]
    return marks, notes


def _mark_test(mark: Mark, master: MasterCell, outcome: Outcome) -> list[str]:
    """Mark a plain nbgrader test. Returns what the lecturer should be told."""
    # Beside the judge's verdict, a check's displayed value is no partial credit.
    mark.automatic = _points(master, replace(outcome, value="") if master.checks else outcome)
    mark.verdict = "Failed a hidden test." if outcome.in_hidden_test else ""
    passed = mark.automatic == master.points and not outcome.error
    mark.status = "right" if passed else "wrong" if mark.answer else "unattempted"
    return ["gave more than its full marks"] if mark.automatic is None else []


def _apply(ruling: Ruling, mark: Mark, name: str, stated: str, secret_seen: bool) -> list[str]:
    """Lower a mark by the judge's ruling. Returns what the lecturer should be told."""
    mark.stated[name] = stated
    if ruling.status == "right":
        mark.verdict = mark.verdict or "Right."
    elif ruling.status == "unchecked":
        mark.automatic, mark.verdict = None, "Could not be checked."
        return [f"could not be checked ({ruling.message[:200]})"]
    elif ruling.status == "unattempted":
        mark.automatic, mark.status, mark.verdict = 0.0, ruling.status, "Not attempted."
    else:
        reason = ruling.slip if secret_seen else ruling.message
        mark.automatic, mark.status, mark.verdict = 0.0, "wrong", f"Not right. {reason}".strip()
        if ruling.slip:
            mark.slip = ruling.slip
        else:
            mark.unexplained[name] = stated
    return []


def _trouble(outcome: Outcome) -> str:
    if outcome.incident:
        return INCIDENTS[outcome.incident]
    if outcome.error in MISSING:
        reason = f" ({outcome.message[:100]})" if outcome.message else ""
        return f"needs {MISSING[outcome.error]}{reason}"
    return ""


def _points(master: MasterCell, outcome: Outcome) -> float | None:
    """nbgrader's rule: nothing after an error, a final number as partial credit, else all."""
    outputs = []
    if outcome.error:
        outputs = [v4.new_output("error", ename=outcome.error, evalue="", traceback=[])]
    elif outcome.value:
        # nbgrader would give full marks for a negative number or NaN.
        value = "0" if re.fullmatch(r"nan|-(inf|[\d.e+-]+)", outcome.value) else outcome.value
        outputs = [v4.new_output("execute_result", {"text/plain": value})]
    try:
        cell = v4.new_code_cell(metadata=master.node.metadata, outputs=outputs)
        return float(determine_grade(cell)[0] or 0)
    except ValueError:
        return None


def _is_repeated(test: MasterCell, later: list[Step]) -> bool:
    text = test.released.text
    return bool(text) and any(step.role == "added" and text in step.cell.text for step in later)


def _set_after_check(test: MasterCell, later: list[Step]) -> list[str]:
    """The variables that only this question checks, and that the student sets again later."""

    def checked(cell: Cell) -> set[str]:
        return set(re.findall(r"""\.check\(["'][^"']*["'],\s*(\w+)""", cell.source))

    reused = (checked(step.cell) for step in later if step.role == "test")
    return _set_in(later, sorted(checked(test.solved).difference(*reused)))


def _set_in(steps: list[Step], names: list[str]) -> list[str]:
    """Those of the names that the student's own lines assign, define or import in these steps."""
    own = "\n".join(
        line
        for step in steps
        if step.cell.type == "code" and step.role not in FIXED
        for line in step.cell.source.splitlines()
        if not step.master or line not in step.master.released.source
    )
    setting = r"(?m)^(?:(?:\w+, *)*{0}(?:, *\w+)* *=(?!=)|def {0}\b|(?:from|import) .*\b{0}\b)"
    return [name for name in names if re.search(setting.format(name), own)]


def _words(display: dict[str, str]) -> str:
    return display.get("text/markdown") or _verbatim(display.get("text/plain", ""))


def _verbatim(text: str) -> str:
    """Markdown that shows the text as it is."""
    return (
        textwrap.indent(text.strip(), "    ")
        if "\n" in text.strip()
        else code(text) * bool(text.strip())
    )


def _details(step: Step, outcome: Outcome, secret_seen: bool) -> list[str]:
    """What a test displayed, or else the error that a cell raised."""
    shown = []
    if step.role == "test" and not secret_seen:
        # In the sandbox a check can display only that it was recorded.
        displays = [] if step.master and step.master.checks else outcome.displays
        shown = [_verbatim(outcome.printed), *map(_words, displays)]
        shown = [text for text in shown if text.strip()]
    if not outcome.error or outcome.in_hidden_test:
        return shown
    if outcome.error == "AssertionError" and outcome.displays and shown:
        return shown
    if secret_seen:
        return [outcome.error if hasattr(builtins, outcome.error) else "An error"]
    return [*shown, _verbatim(": ".join(filter(None, (outcome.error, outcome.message))))]
