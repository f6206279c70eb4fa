"""Put the master's tests and locked cells back into a student's notebook.

nbgrader's own OverwriteCells needs intact cell metadata, which Colab and copy-paste do not keep.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from klic_lab.errors import listing
from klic_lab.exercises.banks import checked_names
from klic_lab.grading.masters import FIXED, GRADED, PUBLIC_CHECK, Assignment, MasterCell
from klic_lab.grading.notebooks import Cell

IMPORT = re.compile(r"(?m)^(?:from [\w.]+ )?import (?:\([^()]*\)|.+)")
# The grader supplies the questions itself.
HANDOUT = re.compile(r"(?m)^(from \S+ import open_handout\b|open_handout\().*\n?")


@dataclass(frozen=True)
class Step:
    """A cell to run or read, and the master's cell that it stands for, if any."""

    cell: Cell
    master: MasterCell | None = None

    @property
    def role(self) -> str:
        return self.master.role if self.master else "added"


@dataclass(frozen=True)
class Restored:
    steps: list[Step]
    answers: dict[str, str]
    """The student's work by question; "" only where there is certainly none."""
    notes: list[str]
    work: dict[str, list[Cell]]
    """The student's own cells for each question."""


def restore(cells: list[Cell], assignment: Assignment) -> Restored:
    """The student's cells in the student's order, around the master's tests."""
    masters = assignment.cells
    cells = [replace(cell, source=HANDOUT.sub("", cell.source)) for cell in cells]
    checked = {name for cell in cells if cell.type == "code" for name in checked_names(cell.source)}
    # A check that the judge decides cannot be tampered with, so the student's own wording stands.
    own_checks = {m.name for m in masters if m.is_judged_only and checked.issuperset(m.checks)}
    places = _locate(cells, masters)
    claimed = {place: masters[index] for index, place in places.items()}
    missing_before = defaultdict(list)
    after = 0
    for index, master in enumerate(masters):
        if index in places:
            after = places[index] + 1
            continue
        if master.role in GRADED:
            # Unidentified cells may hold the answer, so the question closes after them.
            later = (place for i, place in places.items() if i > index and place >= after)
            after = min(later, default=len(cells))
        if master.role not in ("answer", "given", "id", "note"):
            missing_before[after].append(master)

    steps, changed = [], []
    for place in range(len(cells) + 1):
        for master in missing_before[place]:
            if master.name in own_checks:
                steps.append(Step(Cell("code", ""), master))
                continue
            steps.append(_step(master.released, master))
            changed += [master.name] * (master.role == "test")
        if place in claimed and claimed[place].name in own_checks:
            source = PUBLIC_CHECK.sub("", cells[place].source)
            steps.append(Step(replace(cells[place], source=source), claimed[place]))
        elif place in claimed:
            master = claimed[place]
            fixed = master.role in FIXED and master.released.type == "code"
            if fixed and cells[place].text not in (master.released.text, master.solved.text):
                changed.append(master.name)
                # Colab and VS Code do not lock cells, and students add imports beside the others.
                imports = IMPORT.findall(cells[place].source)
                steps += [Step(Cell("code", i)) for i in imports if i not in master.node.source]
            steps.append(_step(cells[place], master))
        elif place < len(cells):
            steps.append(Step(cells[place]))

    notes = [f"restored the edited or deleted cells {listing(changed)}"] if changed else []
    if unknown := sorted({c.grade_id for c in cells} - {m.name for m in masters} - {""}):
        notes.append(f"has cells that the master lacks ({listing(unknown)}): another version?")
    answers, work = _answers(steps, cells, masters)
    return Restored(steps, answers, notes, work)


def _step(cell: Cell, master: MasterCell) -> Step:
    if master.role in FIXED:
        return Step(master.solved, master)
    if master.role == "answer":
        return Step(replace(cell, type=master.released.type), master)
    return Step(cell, master)


def _locate(cells: list[Cell], masters: list[MasterCell]) -> dict[int, int]:
    """Where each of the master's cells stands in the student's notebook."""
    names = {master.name for master in masters} - {""}
    by_name, by_id, by_text = defaultdict(list), defaultdict(list), defaultdict(list)
    for place, cell in enumerate(cells):
        if cell.grade_id in names:
            by_name[cell.grade_id].append(place)
        else:
            by_id[cell.id].append(place)
            by_text[cell.text].append(place)

    places: dict[int, int] = {}
    previous = answer = -1
    for index, master in enumerate(masters):
        released = master.released
        fixed = master.role in FIXED
        found = list(by_name[master.name])
        # Every unanswered cell reads the same, so its text identifies nothing.
        if master.role not in ("answer", "written"):
            found += by_text[released.text]
        if master.role == "id":
            found += [
                p
                for p, cell in enumerate(cells)
                if re.fullmatch(r"STUDENT ?=.*", cell.text)
                and len(cell.source.strip().splitlines()) == 1
            ]
        # Some editors renumber cells, so an id alone never has a student's cell overwritten.
        if not fixed and released.id:
            found += [p for p in by_id[released.id] if cells[p].type == released.type]
        # A copy of a test that stands above its answer is only the student's scratch work.
        floor = answer if master.role == "test" else -1
        found = [p for p in found if p > floor and p not in places.values()]
        if not found:
            continue
        previous = places[index] = min(
            found, key=lambda p: (fixed and cells[p].text != released.text, p < previous, p)
        )
        if master.role == "answer":
            answer = previous
    return places


def _answers(
    steps: list[Step], cells: list[Cell], masters: list[MasterCell]
) -> tuple[dict[str, str], dict[str, list[Cell]]]:
    """Each question's work as one text, by which a change is noticed, and as cells to show."""
    released = {master.released.text for master in masters} | {""}
    released |= {text.replace(" raise NotImplementedError()", "") for text in released}
    own = [
        step.cell
        if (step.role not in (*FIXED, "id") and step.cell.text not in released)
        or (step.role == "written" and step.cell.attachments and not step.cell.text)
        else None
        for step in steps
    ]
    answers, shown, start = {}, {}, 0
    for index, step in enumerate(steps):
        if step.master is None or step.master.role not in GRADED:
            continue
        if step.role == "test":
            work = [cell for cell in own[start:index] if cell and cell.type == "code"]
        else:
            first, last = index, index + 1
            while first > start and steps[first - 1].role == "added":
                first -= 1
            while last < len(steps) and steps[last].role == "added":
                last += 1
            work = [cell for cell in own[first:last] if cell]
        answers[step.master.name] = "\n\n".join(cell.source or "(A picture.)" for cell in work)
        shown[step.master.name] = work
        start = index + 1

    # An answer may have been typed anywhere: only a person can say that it is missing.
    placed = {
        s.cell.text for s in steps if s.role in ("answer", "written", "test", "id")
    } | released
    strays = {cell.type for cell in cells if cell.text not in placed}
    for master in masters:
        could_be_elsewhere = strays - ({"code"} if master.released.type != "code" else set())
        if master.role == "task" or (master.role == "written" and could_be_elsewhere):
            answers[master.name] = answers[master.name] or "(Not in its cell: see the notebook.)"
    _return_second_tries(shown, steps, own)
    return answers, shown


def _return_second_tries(
    work: dict[str, list[Cell]], steps: list[Step], own: list[Cell | None]
) -> None:
    """Move the cells that a student added below a check back to its question."""
    owners = {name: s.master.name for s in steps if s.master for name in s.master.checks}
    above = ""
    for index, (step, cell) in enumerate(zip(steps, own, strict=True)):
        if step.master:
            above = step.master.name if step.role == "test" else ""
        elif cell and cell.type == "code":
            below = next((s for s in steps[index:] if s.master), None)
            ends_question = below is None or (below.role == "given" and below.cell.type != "code")
            named = [owners[name] for name in checked_names(cell.source) if name in owners]
            if owner := named[0] if named else above * ends_question:
                for cells in work.values():
                    cells[:] = [other for other in cells if other is not cell]
                work[owner].append(cell)
