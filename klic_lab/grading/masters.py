"""Assignments, read from nbgrader source notebooks, and which one a submission answers."""

import ast
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import nbformat
from nbgrader import utils

from klic_lab.exercises.files import SAME_STEM, SOLUTIONS_ONLY, TESTS_ONLY, names_file, sort_files
from klic_lab.exercises.handout import FIRST_EDITION, PUBLISHED, names
from klic_lab.exercises.master import Master, Record, find_masters, is_id_cell, name_of
from klic_lab.exercises.outline import Section, is_private
from klic_lab.grading.notebooks import Cell, digest

# The question kit's one hidden line only turns the visible verdict into a mark.
PUBLIC_CHECK = re.compile(r"""(?m)^\w+\.require\(["'][^"']*["']\) *(#.*)?$""")

Role = Literal["test", "written", "task", "answer", "locked", "given", "id", "note"]
GRADED = ("test", "written", "task")
FIXED = ("test", "locked")  # The master's text is run, whatever the student has made of it.


@dataclass(frozen=True)
class MasterCell:
    role: Role
    node: nbformat.NotebookNode
    released: Cell
    number: str = ""
    title: str = ""
    prompt: str = ""
    guide: str = ""
    """The model answer and the marking guide."""
    checks: tuple[str, ...] = ()
    """The bank's questions that the judge must find right."""

    @property
    def name(self) -> str:
        return self.released.grade_id

    @property
    def points(self) -> float:
        return float(self.node.metadata.nbgrader.points)

    @property
    def solved(self) -> Cell:
        return replace(self.released, source=self.node.source)

    @property
    def parts(self) -> tuple[str, str]:
        """A test's source in two: what students see, and the rest from its first secret on."""
        source = PUBLIC_CHECK.sub("", self.node.source) if self.checks else self.node.source
        hidden = re.findall(r"BEGIN HIDDEN TESTS(.*?)#* *END HIDDEN TESTS", source, re.DOTALL)
        if not any(PUBLIC_CHECK.sub("", region).strip() for region in hidden):
            return source, ""
        cut = source.rfind("\n", 0, source.index("BEGIN HIDDEN TESTS")) + 1
        try:
            ast.parse(source[:cut]), ast.parse(source[cut:])
        except SyntaxError:  # The secret starts inside a block.
            cut = 0
        return source[:cut], source[cut:]

    @property
    def is_judged_only(self) -> bool:
        """Whether the judge's verdict is all that counts, there being no plain test beside it."""
        visible, hidden = self.parts
        try:
            # A check may be asserted, but nothing more may be asked.
            asked = [getattr(s, "test", getattr(s, "value", s)) for s in ast.parse(visible).body]
        except SyntaxError:
            return False
        calls = [ast.unparse(node.func) if isinstance(node, ast.Call) else "" for node in asked]
        return bool(self.checks) and not hidden and all(c.endswith(".check") for c in calls)


@dataclass(frozen=True)
class Assignment:
    name: str
    cells: list[MasterCell]
    files: dict[str, bytes]
    solved: list[Cell]
    """The master as a submission, with the cells that students never see; empty from a wheel."""
    aids: dict[str, bytes]
    """The files that only the master's solutions use."""
    record: Record
    source: str
    """The name under which the notebook asks for its questions; empty for plain tests."""
    bank: Path | None
    secret: str
    """A fingerprint of the bank and the files beside it."""
    earlier: "Assignment | None" = None
    """The notebook as the book's first release had it, before it asked for an id."""

    @property
    def questions(self) -> list[MasterCell]:
        return [cell for cell in self.cells if cell.role in GRADED]

    def edition(self, cells: list[Cell]) -> "Assignment":
        """The edition that these cells came from."""
        asks_for_id = any("STUDENT" in cell.source for cell in cells)
        return self if asks_for_id else self.earlier or self


def read_assignments(solutions: Path | None) -> dict[str, Assignment]:
    """A course's assignments, or for None the book's blank notebooks, which the package holds."""
    if solutions is None:
        masters = {n: Master(PUBLISHED / n / "blank.ipynb", is_blank=True) for n in names()}
    else:
        masters = {name: Master(path) for name, path in find_masters(solutions).items()}
    return {name: _read_assignment(name, master) for name, master in masters.items()}


def _read_assignment(name: str, master: Master) -> Assignment:
    record, folder = master.read_record(), master.path.parent
    public, private = ([], {}) if master.is_blank else sort_files(master, record)
    # Release 0.1.0 handed out every file, so a notebook may need some that are now kept back.
    needed = (TESTS_ONLY,) if record.credit else (TESTS_ONLY, SOLUTIONS_ONLY)
    for file, why in private.items():
        if why in needed or (why == SAME_STEM and names_file(master.code, file)):
            public.append(file)
    files = {file.as_posix(): (folder / file).read_bytes() for file in public}
    hidden = {f.as_posix(): (folder / f).read_bytes() for f in private if f.suffix != ".ipynb"}
    aids = {file: data for file, data in hidden.items() if private[Path(file)] == SOLUTIONS_ONLY}
    solved = [] if master.is_blank else [_cell(node) for node in master.cells]
    cells = _cells(master, record)
    assignment = Assignment(
        name, cells, files, solved, aids, record, master.source, master.bank, digest(files, hidden)
    )
    first = PUBLISHED / name / FIRST_EDITION
    if first.exists() and master.asks_for_id and not record.credit:
        current = {cell.name: cell for cell in assignment.questions}
        cells = [
            replace(cell, guide=current[cell.name].guide) if cell.name in current else cell
            for cell in _cells(Master(first, is_blank=True), Record())
        ]
        earlier = replace(assignment, cells=cells)
        if all(question.name in current for question in earlier.questions):
            return replace(assignment, earlier=earlier)
    return assignment


def _cells(master: Master, record: Record) -> list[MasterCell]:
    sections = {index: section for section in master.sections for index in section.graded}
    cells = []
    for index, blank in master.student_cells(record):
        node = blank if index is None else master.cells[index]
        cell = MasterCell("note" if index is None else _role(node), node, _cell(blank))
        if index in sections:
            cell = _described(cell, master, sections[index], index)
        cells.append(cell)
    return cells


def _described(cell: MasterCell, master: Master, section: Section, index: int) -> MasterCell:
    """A graded cell with its number, title, prompt and guide."""
    top = section.parent or section
    number, title = re.findall(r"(?:(\d+[a-z]?)[.):] +)?(.*)", top.heading)[0]
    number = number or str([s for s in master.sections if not s.parent].index(top) + 1)
    if index != top.graded[0]:
        title = f"{title} ({cell.name})" if title else ""
    before = master.blank.cells[section.start : index + (cell.role == "task")]
    prompt = [c.source for c in before if c.cell_type == "markdown" and not is_private(c)]
    guide = [c.source for c in master.cells[index : section.stop] if is_private(c)]
    answer = "```python\n{}\n```" if cell.node.cell_type == "code" else "{}"
    return replace(
        cell,
        number=number,
        title=title or cell.name,
        prompt="\n\n".join(prompt),
        guide="" if master.is_blank else "\n\n".join([answer.format(cell.node.source), *guide]),
        checks=tuple(master.checks(cell.name)),
    )


def _cell(node: nbformat.NotebookNode) -> Cell:
    return Cell(node.cell_type, node.source, name_of(node), node.get("id", ""))


def _role(node: nbformat.NotebookNode) -> Role:
    if is_id_cell(node):
        return "id"
    if utils.is_task(node):
        return "task"
    if utils.is_solution(node):
        return "written" if utils.is_grade(node) else "answer"
    if utils.is_grade(node):
        return "test"
    return "locked" if utils.is_locked(node) else "given"


def recognise(cells: list[Cell], assignments: dict[str, Assignment]) -> str | None:
    """The assignment that these cells came from, if one stands out."""
    likeness = {
        name: alike
        for name, assignment in assignments.items()
        if (alike := _likeness(cells, assignment.edition(cells))) > 1 / 3
    }
    best = [name for name in likeness if likeness[name] == max(likeness.values())]
    return best[0] if len(best) == 1 else None


def _likeness(cells: list[Cell], assignment: Assignment) -> float:
    # What the release adds to every notebook tells none from another.
    own = [cell for cell in assignment.cells if cell.role not in ("id", "note")]
    given = {c.released.text for c in own if c.role not in ("answer", "written")}
    by_text = _share(given - {""}, {cell.text for cell in cells})
    by_id = _share({c.name for c in own} - {""}, {cell.grade_id for cell in cells})
    # Cell names such as "q1" are common to every course: some text must match too.
    return by_text and by_text + by_id


def _share(wanted: set[str], found: set[str]) -> float:
    return len(wanted & found) / max(len(wanted), 1)
