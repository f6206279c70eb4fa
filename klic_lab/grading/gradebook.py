"""Join the automatic marks with the lecturer's, one grade to a student and assignment."""

import re
from collections import Counter
from dataclasses import dataclass, field

from klic_lab.errors import listing
from klic_lab.grading.lateness import Lateness
from klic_lab.grading.marks import LATE, TOTAL, MarkSheet, Row, row_key
from klic_lab.grading.notebooks import digest
from klic_lab.grading.scoring import Mark
from klic_lab.grading.students import Student, name_words
from klic_lab.grading.submissions import Submission
from klic_lab.grading.tables import LONGEST_CELL, number

COLUMNS = ["student", "id", "assignment", "status", "total", "out_of", "code", "code_out_of"]
COLUMNS += ["written", "written_out_of", "notes", "file", "feedback", "late", "days_late"]
COLUMNS += ["penalty", "platform", "roster_name", "roster_id", "typed_id"]
BETWEEN_MEMBERS = " | "


@dataclass(frozen=True)
class Flag:
    """A sign of copying, for the lecturer alone. ``reason`` reads on into the others' names."""

    reason: str
    others: tuple[Student, ...]
    question: str = ""

    def __str__(self) -> str:
        return f"{self.reason} {listing(self.others)}"


@dataclass
class Result:
    """A submission after its run. It has no marks if it could not be graded."""

    submission: Submission
    out_of: float | None
    marks: list[Mark] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    typed_id: str = ""
    withheld: bool = False
    """There is no total unless the lecturer enters one. The notes say why."""
    flags: list[Flag] = field(default_factory=list)


def flag_each(group: list[Result], reason: str, question: str = "") -> None:
    """Flag each member of a group of two or more, once, with the names of the others."""
    students = tuple(result.submission.student for result in group)
    for place, result in enumerate(group if group[1:] else ()):
        flag = Flag(reason, students[:place] + students[place + 1 :], question)
        if flag not in result.flags:
            result.flags.append(flag)


@dataclass(frozen=True)
class Final:
    mark: Mark
    points: float | None
    entered: bool
    comment: str
    key: str
    """Of its row in marks.csv."""


@dataclass(frozen=True)
class Grade:
    result: Result
    questions: list[Final]
    override: float | None
    comment: str
    notes: list[str]
    lateness: Lateness
    penalty: float | None

    @property
    def total(self) -> float | None:
        if self.override is not None or self.result.withheld:
            return self.override
        points = _sum(self.questions)
        return None if points is None or self.penalty is None else max(points - self.penalty, 0)

    @property
    def final(self) -> float | None:
        """The total, once nothing is left to mark or to check."""
        return self.total if self.status == "graded" else None

    @property
    def status(self) -> str:
        if self.override is None and not self.questions:
            if self.result.submission.uploads:
                return "not graded"
            return "check" if self.notes else "missing"
        if self.notes:
            return "check"
        return "to mark" if self.total is None else "graded"

    def row(self) -> Row:
        submission = self.result.submission
        enrolled = submission.enrolled
        row = _names(submission) | {
            "status": self.status,
            "total": number(self.total),
            "out_of": number(self.result.out_of),
            "notes": "; ".join(self.notes)[:LONGEST_CELL],
            "file": "; ".join(map(str, submission.uploads))[:LONGEST_CELL],
            "late": "yes" * self.lateness.late,
            "days_late": number(self.lateness.days),
            "penalty": number(self.penalty or None),
            "platform": submission.origin.platform,
            "roster_name": BETWEEN_MEMBERS.join(person.name for person in enrolled),
            "roster_id": BETWEEN_MEMBERS.join("".join(person.ids[:1]) for person in enrolled),
            "typed_id": self.result.typed_id[:LONGEST_CELL],
        }
        for kind, written in (("code", False), ("written", True)):
            part = [final for final in self.questions if final.mark.written == written]
            row[kind] = number(_sum(part))
            row[f"{kind}_out_of"] = number(sum(f.mark.out_of for f in part) if part else None)
        return row


def settle(result: Result, sheet: MarkSheet, lateness: Lateness) -> Grade:
    """The grade for a result, recording its rows in the sheet."""
    submission, changed = result.submission, []

    def entry(mark: Mark, kind: str, version: str, *also: str) -> Final:
        # Colab pastes a picture into the text.
        answer = re.sub(r"data:image/[\w+]+;base64,[\w+/=]+", "scan", mark.answer * mark.written)
        fresh = _names(submission) | {
            "question": mark.question,
            "kind": kind,
            "out_of": number(result.out_of if mark.question in (TOTAL, LATE) else mark.out_of),
            "automatic": number(mark.automatic),
            "answer": answer[:LONGEST_CELL],
            "version": version,
        }
        row = sheet.update(fresh, also)
        if row["version"] != version:
            changed.append(f"{mark.question} was marked before the work changed")
        points = float(row["mark"]) if row["mark"] else mark.automatic
        return Final(mark, points, bool(row["mark"]), row["comment"], row["key"])

    questions = []
    for mark in result.marks:
        scans = [scan for cell in mark.cells for scan in cell.attachments.values()]
        kind = "written" if mark.written else "code"
        questions.append(entry(mark, kind, digest(mark.answer, *scans), digest(mark.answer)))

    notes = [*submission.notes, *result.notes, *map(str, result.flags)]
    versions = _versions(submission)
    penalty: float | None = 0.0
    comments = []
    if result.marks and lateness.share != 0:
        usual = None if lateness.share is None else lateness.share * (result.out_of or 0)
        late = entry(Mark(LATE, False, 0, usual), "penalty", *versions)
        penalty = late.points
        comments.append(late.comment)
        if penalty is None:
            notes.append("may be late, but the time is not known: enter the penalty, or 0")
        elif submission.replaced and not late.entered:
            notes.append("is late, and replaces an earlier attempt: enter the penalty, or 0")
    total = entry(Mark(TOTAL, False, 0), "total", *versions)
    if total.entered:
        # A total entered by the lecturer settles whatever the run had to report.
        notes, penalty = [], 0.0
    comment = "\n".join(filter(None, [*comments, total.comment]))
    return Grade(result, questions, total.points, comment, notes + changed, lateness, penalty)


def follow_renamed(submissions: list[Submission], sheet: MarkSheet) -> None:
    """Keep the marks of a student whose files are now read under another name.

    The work must be the same, and the old name must stand in its path, so that marks never
    pass to someone who handed in a copy.
    """
    present = {
        row_key(_names(submission) | {"question": TOTAL}): submission for submission in submissions
    }
    newcomers = [submission for key, submission in present.items() if key not in sheet.rows]
    versions = [_versions(submission) for submission in newcomers]
    pairs = []
    for rows in sheet.by_submission():
        for row in rows:
            if row["question"] == TOTAL and row["key"] not in present:
                words = set(name_words(row["student"]))
                pairs += [
                    (row["key"], index, rows)
                    for index, submission in enumerate(newcomers)
                    if row["version"] in versions[index]
                    if words <= {w for u in submission.uploads for w in name_words(str(u))}
                ]
    claims = Counter(each for key, index, _ in pairs for each in (key, index))
    for key, index, rows in pairs:
        names = _names(newcomers[index])
        taken = any(row_key(row | names) in sheet.rows for row in rows)
        if claims[key] == claims[index] == 1 and not taken:
            sheet.rename(rows, names)


def _versions(submission: Submission) -> list[str]:
    """Fingerprints of the work that counts, and of every attempt, as 0.1.0 took it."""
    attempts = sorted([*submission.uploads, *submission.replaced], key=lambda upload: upload.path)
    return [
        digest([[cell.source for cell in upload.cells] for upload in uploads])
        for uploads in (submission.uploads, attempts)
    ]


def _names(submission: Submission) -> Row:
    student = submission.student
    return {"student": student.name, "id": student.id, "assignment": submission.assignment}


def _sum(questions: list[Final]) -> float | None:
    """None while any mark is open: a partial sum would pass for a low grade."""
    points = [final.points for final in questions if final.points is not None]
    return sum(points) if points and len(points) == len(questions) else None
