"""``klic-lab grade`` and ``klic-lab gradebook``, from the options to the summary."""

import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

import psutil
from joblib import cpu_count

from klic_lab.errors import KlicError, listing
from klic_lab.exercises.handout import PUBLISHED
from klic_lab.grading.copying import flag_identical_writing
from klic_lab.grading.course import Course
from klic_lab.grading.execution import Runner
from klic_lab.grading.gradebook import Grade, Result, follow_renamed, settle
from klic_lab.grading.lateness import Deadline
from klic_lab.grading.marks import MarkSheet
from klic_lab.grading.masters import read_assignments
from klic_lab.grading.output import FOLDERS, TABLES, Output
from klic_lab.grading.roster import Roster
from klic_lab.grading.sandbox import Sandbox
from klic_lab.grading.submissions import Submission, assignments_set, find_submissions
from klic_lab.grading.term import join_weeks
from klic_lab.grading.write_back import MarkColumns, find_columns


def grade(options: Namespace) -> None:
    folder, out = options.submissions.resolve(), options.out.resolve()
    solutions = (options.solutions or PUBLISHED).resolve()
    _check_folders(folder, out, solutions)
    assignments = read_assignments(options.solutions)
    jail = None if options.no_sandbox else Sandbox((folder, out, solutions, Path.home()))
    if jail:
        jail.check()
    submissions = find_submissions(folder, assignments)
    if not submissions:
        raise KlicError("invalid_input", f"{folder} is empty.")

    columns = _read_roster(options, submissions)
    deadline = Deadline(options.due, *options.late_penalty)
    deadline.check([submission.origin for submission in submissions])
    absent = columns.roster.absent(submissions, list(columns.columns)) if columns else []

    output = Output(out, {submission.student for submission in submissions + absent})
    MarkSheet(output.marks)  # Report a mistyped mark now, not after the run.
    memory = int(options.memory * 2**30)
    jobs = options.jobs or max(1, min(cpu_count(), psutil.virtual_memory().total // memory))
    runner = Runner(jail, options.timeout, memory)
    results = Course(assignments, runner, output, jobs).grade(submissions)

    flag_identical_writing(results, assignments)
    full = {r.submission.assignment: r.out_of for r in sorted(results, key=lambda r: r.out_of or 0)}
    results += [Result(submission, full[submission.assignment]) for submission in absent]

    # Read again: the lecturer may have been marking meanwhile.
    sheet = MarkSheet(output.marks)
    follow_renamed(submissions, sheet)
    grades = [settle(r, sheet, deadline.lateness(r.submission.origin)) for r in results]
    upload, filled = columns.fill(grades) if columns else (None, [])
    notices = output.write_tables(grades, sheet, upload)
    output.write_feedback(grades, assignments)
    output.write_report(grades, assignments, sheet)
    _summarise(grades, sheet, output)
    for line in [f"Wrote {output.upload} for the platform."] * bool(columns) + filled + notices:
        _say(line)


def gradebook(options: Namespace) -> None:
    for line in join_weeks(options.weeks, options.out, options.missing_as_zero):
        _say(line)


def _read_roster(options: Namespace, submissions: list[Submission]) -> MarkColumns | None:
    """Match the submissions with the roster, and find where it takes their marks."""
    if options.roster is None:
        if options.column:
            raise KlicError("invalid_input", "--column names a column of --roster: give that too.")
        return None
    roster = Roster(options.roster)
    if roster.path.resolve().parent == options.out.resolve() and roster.path.name in TABLES:
        raise roster.error("the run would write over it. Use the file that you downloaded")
    roster.enrol(submissions)
    due = assignments_set(submission.assignment for submission in submissions)
    return find_columns(roster, due, options.column)


def _check_folders(folder: Path, out: Path, solutions: Path) -> None:
    if not folder.is_dir():
        advice = " Unzip it first." if folder.suffix.lower() == ".zip" else ""
        raise KlicError("invalid_input", f"{folder} is not a folder.{advice}")
    written = [out / name for name in FOLDERS]
    for kept in (folder, solutions):
        if out.is_relative_to(kept) or any(map(kept.is_relative_to, written)):
            raise KlicError(
                "invalid_input", f"--out must lie outside {kept}, which is never written to."
            )


def _summarise(grades: list[Grade], sheet: MarkSheet, output: Output) -> None:
    for entry in grades:
        if entry.notes:
            submission = entry.result.submission
            who = ", ".join(filter(None, (str(submission.student), submission.assignment)))
            _say(f"{entry.status}: {who}: {listing(entry.notes)}")
    if absent := [g.result.submission.student for g in grades if g.status == "missing"]:
        _say(f"missing: {listing(absent, 20)}")
    if unused := sorted({row["student"] for row in sheet.unused()}):
        _say(f"marks.csv has entries that match no submission (kept): {listing(unused, 20)}")
    counts = Counter(entry.status for entry in grades)
    _say(", ".join(f"{status}: {count}" for status, count in sorted(counts.items())))
    _say(f"Wrote {output.grades} and, beside it, report.html, feedback/ and feedback.zip.")
    for other in sorted(output.folder.glob("marks*")):
        if other.suffix in (".xlsx", ".xls", ".ods", ".numbers", ".csv") and other != output.marks:
            _say(f"{other.name} is not read. Marks count once they are saved as marks.csv.")
    if count := sum(final.points is None for entry in grades for final in entry.questions):
        _say(
            f"Answers to mark: {count}. Read them from report.html, fill in the mark column of "
            f"{output.marks}, then rerun."
        )


def _say(line: str) -> None:
    """Print students' names and file names as text, not as commands to the terminal."""
    text = "".join(character if character.isprintable() else "?" for character in line)
    print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
