"""Grade every submission, in parallel, running only what has not been run before."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from klic_lab.errors import KlicError, listing
from klic_lab.exercises.files import is_litter
from klic_lab.exercises.givens import plain_id
from klic_lab.exercises.handout import Handout
from klic_lab.grading.execution import Outcome, Runner
from klic_lab.grading.gradebook import Result
from klic_lab.grading.identity import check_id, flag_copying
from klic_lab.grading.judge import Judge
from klic_lab.grading.masters import Assignment
from klic_lab.grading.notebooks import Cell, digest
from klic_lab.grading.output import Output, write
from klic_lab.grading.restore import HANDOUT, Step, restore
from klic_lab.grading.sandbox import PACKAGE
from klic_lab.grading.scoring import Mark, score, typed_id
from klic_lab.grading.submissions import Submission, Upload
from klic_lab.grading.tables import number

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Run:
    """A notebook that has been run and judged."""

    steps: list[Step]
    outcomes: list[Outcome]
    kept: Path
    student: str
    marks: list[Mark]
    notes: list[str]


@dataclass(frozen=True)
class Course:
    assignments: dict[str, Assignment]
    runner: Runner
    output: Output
    jobs: int
    judges: dict[str, Judge] = field(default_factory=dict)

    def grade(self, submissions: list[Submission]) -> list[Result]:
        needed = [self.assignments[n] for n in sorted({s.assignment for s in submissions} - {""})]
        with contextlib.ExitStack() as stack:
            for assignment in needed:
                self.judges[assignment.name] = stack.enter_context(self._judge(assignment))
            trials = [
                (trial, each) for each in needed for trial in (self._rehearse, self._try_blank)
            ]
            self._map("Checking masters", lambda pair: pair[0](pair[1]), trials)
            results = self._map("Grading", self._grade, submissions)
            for assignment in needed:
                if (handout := self._handout(assignment)).own:
                    own = [r for r in results if r.submission.assignment == assignment.name]
                    flag_copying(own, handout, self.judges[assignment.name])
        return results

    @contextlib.contextmanager
    def _judge(self, assignment: Assignment) -> Iterator[Judge]:
        key = digest(_library(), assignment.source, assignment.secret)
        kept = self.output.folder / ".runs" / f"verdicts-{key}.json"
        try:
            memory = dict(json.loads(kept.read_bytes()))
        except (OSError, ValueError, TypeError):
            memory = {}
        judge = Judge(assignment.source, assignment.bank, memory)
        try:
            yield judge
        finally:
            judge.close()
            if memory:
                write(kept, json.dumps(memory).encode())

    def _handout(self, assignment: Assignment) -> Handout:
        """The forms of the questions that are set."""
        if not assignment.source:
            return Handout("", {})
        points = {n: q.points for q in assignment.questions for n in (q.name, *q.checks)}
        return self.judges[assignment.name].handout().limited_to(points)

    def _map(self, title: str, work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                for future in tqdm(as_completed(futures), title, len(futures), unit="notebook"):
                    future.result()
            except BaseException:
                self.runner.stop.set()
                for judge in self.judges.values():
                    judge.close()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def _rehearse(self, assignment: Assignment) -> None:
        """Stop unless the master earns full marks: else right answers would not either."""
        if not assignment.solved:
            return
        cells = assignment.solved
        if assignment.record.credit:  # Its solutions must then serve any student's numbers.
            ids = {cell.solved for cell in assignment.cells if cell.role == "id"}
            cells = [replace(c, source='STUDENT = "lecturer"') if c in ids else c for c in cells]
        run = self._run(None, cells, assignment, assignment.aids)
        self.output.write_master(assignment.name, run.steps, run.outcomes)
        if failed := [m for m in run.marks if not m.written and m.automatic != m.out_of]:
            run.kept.unlink()
            errors = [f"{o.error}: {o.message[:200]}" for o in run.outcomes if o.error]
            notes = [note for note in run.notes if "another version" not in note]
            raise KlicError(
                "invalid_input",
                f"The master of {assignment.name} fails its own tests here "
                f"({listing([m.question for m in failed])}), so nobody was graded. "
                + listing(notes or errors or [failed[0].verdict], 1),
            )

    def _try_blank(self, assignment: Assignment) -> None:
        """Stop if a copy with no work in it earns points."""
        run = self._run(None, [cell.released for cell in assignment.cells], assignment, {})
        if free := [mark.question for mark in run.marks if mark.automatic]:
            raise KlicError(
                "invalid_input",
                f"A blank copy of {assignment.name} earns points ({listing(free)}), so nobody was "
                "graded. Make each test fail without an answer, or give it 0 points.",
            )

    def _grade(self, submission: Submission) -> Result:
        uploads, assignment = submission.uploads, self.assignments.get(submission.assignment)
        assignment = assignment and assignment.edition(uploads[0].cells)
        out_of = sum(question.points for question in assignment.questions) if assignment else None
        distinct = {tuple(c.source for c in u.cells) or str(u): u for u in uploads}.values()
        if assignment and len(distinct) == 1 and not uploads[0].problem:
            result = self._grade_upload(submission, uploads[0], out_of)
            if len(uploads) > 1:
                result.notes.append(f"{len(uploads)} identical files, graded once")
            return result

        notes = [f"{len(uploads)} files for one student: keep one"] if len(uploads) > 1 else []
        notes = notes if assignment else []
        for upload in distinct:
            if upload.problem:
                notes.append(f"{upload}: {upload.problem}")
            else:
                marks = self._grade_upload(submission, upload, out_of).marks
                points = number(sum(mark.automatic or 0 for mark in marks))
                notes.append(f"{upload} earns {points} automatically")
        return Result(submission, out_of, [], notes)

    def _grade_upload(self, submission: Submission, upload: Upload, out_of: float | None) -> Result:
        assignment = self.assignments[submission.assignment].edition(upload.cells)
        run = self._run(submission.student, upload.cells, assignment, upload.files())
        self.output.write_notebook(submission, upload, run.steps, run.outcomes)
        result = Result(submission, out_of, run.marks, run.notes, plain_id(run.student))
        if set(upload.documents) - assignment.files.keys():
            for mark in run.marks:
                if mark.written and not mark.answer:
                    mark.automatic, mark.verdict = None, ""
                    mark.answer = "(Not in its cell: see the other files.)"
        carried = "".join(m[0] for cell in upload.cells for m in HANDOUT.finditer(cell.source))
        if assignment.record.credit:
            handout = self._handout(assignment)
            if handout.own:
                check_id(result)
            # Answers worked by hand are for the numbers that the student saw.
            if (
                carried
                and not handout.has_givens_of(carried)
                and any(m.unexplained for m in run.marks)
            ):
                result.notes.append("was released with another givens.py, so maybe other numbers")
        elif '"credit":true' in carried or (carried and not assignment.solved):
            result.withheld = True
            result.notes.append("comes from a release whose record is not here: see --solutions")
        return result

    def _run(
        self, student: object, cells: list[Cell], assignment: Assignment, files: dict[str, bytes]
    ) -> Run:
        """Run a student's cells (None for the lecturer's), and judge their answers."""
        restored = restore(cells, assignment)
        opening, seed = "", 0
        if assignment.source:
            # No student can foresee these cases, and a rerun draws the same ones.
            if assignment.bank:
                seed = 1 + int(digest(assignment.secret, student)[1:8], 16)
            opening = 'STUDENT = ""\n' + replace(self._handout(assignment), seed=seed).cell()
        runner = replace(self.runner, seconds=self.runner.seconds or assignment.record.seconds)
        files = files | assignment.files
        outcomes, kept = self._outcomes(runner, student, restored.steps, files, opening)
        typed, judge = typed_id(restored.steps, outcomes), self.judges[assignment.name]
        marks, notes = score(
            restored, outcomes, lambda name, stated: judge.rule(name, stated, plain_id(typed), seed)
        )
        return Run(restored.steps, outcomes, kept, typed, marks, notes)

    def _outcomes(
        self,
        runner: Runner,
        student: object,
        steps: list[Step],
        files: dict[str, bytes],
        opening: str,
    ) -> tuple[list[Outcome], Path]:
        """What each step did, and where that is kept."""
        sources = [
            (s.role, s.cell, s.master and s.role == "test" and s.master.parts) for s in steps
        ]
        record = (
            self.output.folder
            / ".runs"
            / f"{digest(_library(), student, sources, files, opening)}.json"
        )
        limits = [runner.seconds, runner.memory]
        try:
            stored = json.loads(record.read_bytes())
            outcomes = [Outcome(**outcome) for outcome in stored["outcomes"]]
        except (OSError, ValueError, LookupError, TypeError):
            pass
        else:
            # Other limits, or a module installed since, may change a run that met with trouble.
            limited = stored["limits"] != limits and any(o.incident for o in outcomes)
            if not limited and all(o.error != "ModuleNotFoundError" for o in outcomes):
                return outcomes, record
        outcomes = runner.run(steps, files, opening, trusted=student is None)
        stored = {"limits": limits, "outcomes": [asdict(outcome) for outcome in outcomes]}
        write(record, json.dumps(stored).encode())
        return outcomes, record


@cache
def _library() -> str:
    """A fingerprint of this library, whose checks can change without its version number."""
    paths = sorted(PACKAGE.rglob("*"))
    return digest(
        [p.read_bytes() for p in paths if p.is_file() and not is_litter(p.relative_to(PACKAGE))]
    )
