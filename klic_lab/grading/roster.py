"""The class list that a platform gave: who is on it, and who handed in what."""

import itertools
import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from klic_lab.errors import KlicError, listing
from klic_lab.exercises.givens import plain_id
from klic_lab.grading.students import Origin, Person, Student, name_words, read_time
from klic_lab.grading.submissions import Submission
from klic_lab.grading.tables import read_table

# The first of these that a student has identifies them from week to week.
IDS = ["id", "orgdefinedid", "id number", "student id", "student_id", "student number", "sid"]
IDS += ["username", "sis user id", "sis login id", "email", "email address"]
# GitHub Classroom's identifier is whatever the lecturer typed. Moodle's is no id of the student's.
CLASSROOM_IDS = ["identifier", "github_username"]
NAMES = [["student"], ["full name"], ["name"], ["first name", "last name"]]
NAMES += [["first_name", "last_name"], ["first name", "surname"]]


@dataclass(frozen=True, eq=False)
class Entry:
    """One student's row."""

    row: int
    person: Person
    cells: dict[str, str]

    @property
    def participant(self) -> str:
        """The number that Moodle gives the student for one assignment."""
        identifier = "" if "github_username" in self.cells else self.cells.get("identifier", "")
        return re.sub(r"\D", "", identifier)

    @property
    def ids(self) -> set[str]:
        """The ids in the row, and an email address without its domain."""
        return {*self.person.ids, *(each.partition("@")[0] for each in self.person.ids)} - {""}


class Roster:
    def __init__(self, path: Path) -> None:
        self.path = path
        data = path.read_bytes()
        self.encoding = json.detect_encoding(data)  # Blackboard writes UTF-16.
        try:
            text = data.decode(self.encoding)
            table = read_table(text, {*IDS, *CLASSROOM_IDS, *itertools.chain(*NAMES), "grade"})
        except UnicodeError:
            raise self.error("it is not text in UTF-8. Save it as CSV UTF-8") from None
        except ValueError as error:
            raise self.error(str(error)) from None
        self.headings = [cell.lower() for cell in table.cells(0)] if table else []
        if table is None or self.headings == ["grade"]:
            raise self.error(
                "it has no column of names or ids, such as Name, ID, Username or Email. "
                "Download it from the platform in English"
            )
        self.table = table
        self.platform = self._platform()
        rows_of_cells = map(table.cells, range(len(table.rows)))
        self.points_possible = next(filter(_is_points_possible, rows_of_cells), [])
        """The row that Canvas puts under the header."""
        self.entries = [e for row in range(1, len(table.rows)) if (e := self._entry(row))]
        self.places: dict[Student, list[Entry]] = {}
        """The rows that each submission's mark belongs in."""
        self._in_doubt: set[Entry] = set()
        self._by_id, self._by_name = defaultdict(list), defaultdict(list)
        rows: dict[object, int] = {}
        for entry in self.entries:
            identity = entry.participant or entry.person.ids[:1] or entry.person.name
            if (first := rows.setdefault(identity, entry.row)) != entry.row:
                raise self.error(
                    f"rows {table.number(first)} and {table.number(entry.row)} have the same "
                    + ("id" if entry.ids else "name, and no id")
                )
            for key in set(map(plain_id, entry.ids)):
                self._by_id[key].append(entry)
            words = name_words(entry.person.name)
            orders = itertools.permutations(words) if len(words) < 7 else [tuple(words)]
            for key in set(map("".join, orders)) - {""}:
                self._by_name[key].append(entry)

    def enrol(self, submissions: list[Submission]) -> None:
        """Tell each submission whom the roster knows it as. No row goes to two students."""
        found = {s.student: self._find(s.origin) for s in submissions}
        strangers = [student for student, members in found.items() if not any(members)]
        if len(strangers) == len(found) or (
            self.platform == "Moodle" and 2 * len(strangers) > len(found)
        ):
            raise self.error(self._why_strangers(strangers, submissions[0].origin))
        claims = Counter(e for members in found.values() for rows in members for e in rows)
        for submission in submissions:
            members = found[submission.student]
            candidates = [entry for rows in members for entry in rows]
            sure = [rows[0] for rows in members if len(rows) == 1 and claims[rows[0]] == 1]
            if unsure := [entry for entry in candidates if entry not in sure]:
                self._in_doubt |= set(unsure)
                rows = listing([self.table.number(entry.row) for entry in unsure])
                submission.notes.append(
                    f"cannot be told from a namesake, or another's id, on the roster (row {rows})"
                )
            if not (members and all(members)):
                submission.notes.append("is not on the roster")
            ids = frozenset(each for entry in candidates for each in entry.ids)
            submission.ids = ids if ids or not candidates else None
            submission.enrolled = tuple(entry.person for entry in sure)
            self.places[submission.student] = sure
            if sure and self.platform == "Moodle":
                submission.origin = _with_moodle_times(submission.origin, sure[0].cells)

    def absent(self, submissions: list[Submission], assignments: list[str]) -> list[Submission]:
        """An empty submission for each student who handed in nothing for one of these."""
        absentees = []
        for assignment in assignments:
            own = [s for s in submissions if s.assignment in (assignment, "")]
            present = self._in_doubt.union(*(self.places[s.student] for s in own))
            groups = [s.student.name for s in own if self._is_canvas_group(s)]
            doubt = f"may be in a group ({listing(groups)}): Canvas names one member. Enter a total"
            instead = {
                entry: [f"handed in {s.assignment} instead"]
                for s in submissions
                if s.assignment not in assignments
                for entry in self.places[s.student]
            }
            for entry in self.entries:
                if entry not in present:
                    name, ids = entry.person
                    student = Student(name, next(iter(ids), entry.participant))
                    self.places[student] = [entry]
                    origin = Origin(student, platform=self.platform)
                    absentees.append(Submission(origin, assignment, [], enrolled=(entry.person,)))
                    absentees[-1].notes += instead.get(entry, []) + [doubt] * bool(groups)
        return absentees

    def _is_canvas_group(self, submission: Submission) -> bool:
        """Canvas files a group's work under the group's name and one member's id."""
        rows = self.places[submission.student] if submission.origin.platform == "Canvas" else []
        own_rows = self._named(submission.student.name)
        return any(row not in own_rows and name_words(row.person.name) for row in rows)

    def error(self, reason: str) -> KlicError:
        return KlicError("invalid_input", f"Cannot use the roster {self.path}: {reason}.")

    def _platform(self) -> str:
        headings = set(self.headings)
        if {"identifier", "grade"} <= headings:
            return "Moodle"
        if {"student", "id"} <= headings and headings & {"section", "sis user id", "sis login id"}:
            return "Canvas"
        if headings & {"orgdefinedid", "end-of-line indicator"}:
            return "Brightspace"
        return ""

    def _entry(self, row: int) -> Entry | None:
        values = self.table.cells(row)
        if any(values[len(self.headings) :]):
            raise self.error(f"row {self.table.number(row)} has more cells than the header")
        cells = dict.fromkeys(self.headings, "") | dict(zip(self.headings, values, strict=False))
        # Classroom's name is from the student's own profile, where it may be anything.
        names = [] if "github_username" in cells and "identifier" in cells else NAMES
        parts = next((parts for parts in names if set(parts) <= set(cells)), [])
        name = " ".join(filter(None, map(cells.get, parts)))
        # Brightspace writes # before an id, and a spreadsheet may write .0 after it.
        known = IDS + CLASSROOM_IDS * ("github_username" in cells)
        ids = tuple(filter(None, (re.sub(r"^#|\.0$", "", cells.get(each, "")) for each in known)))
        if rounded := [each for each in ids if re.fullmatch(r"\d([.,]\d+)?E\+\d+", each)]:
            raise self.error(f"a spreadsheet has rounded an id to {rounded[0]}. Download it again")
        name = name or cells.get("identifier") or "".join(ids[:1])
        entry = Entry(row, Person(name, ids), cells)
        is_student = (ids or entry.participant) if self.platform else name
        is_extra = name == "Student, Test" or values in (self.table.cells(0), self.points_possible)
        return entry if is_student and not is_extra else None

    def _find(self, origin: Origin) -> list[list[Entry]]:
        """For each person behind a submission, the rows that may be theirs."""
        if origin.platform == self.platform == "Canvas":
            return [[e for e in self.entries if (e.cells["id"],) == p.ids] for p in origin.people]
        if origin.platform == self.platform == "Moodle":
            name, number = origin.student
            namesakes = self._named(name) + self._named(name + number)  # As in Participant 7.
            own = [entry for entry in namesakes if entry.participant == number]
            words = name_words(name)
            group = [e for e in self.entries if name_words(e.cells.get("group", "")) == words != []]
            return [[entry] for entry in own or group]
        members = []
        for name, ids in origin.people:
            by_id = list(dict.fromkeys(e for i in ids for e in self._by_id[plain_id(i)]))
            # A username that spells a classmate's name is still a username.
            by_name = [] if by_id and name in ids else self._named(name)
            members.append([entry for entry in by_id if entry in by_name] or by_id + by_name)
        return members

    def _named(self, name: str) -> list[Entry]:
        words = name_words(name)
        found = self._by_name["".join(words)]
        return [entry for entry in found if name_words(entry.person.name) == words] or found

    def _why_strangers(self, strangers: list[Student], origin: Origin) -> str:
        advice = {
            "Moodle": "Each assignment has its own worksheet: download this one's",
            "Brightspace": "Brightspace's folders hold only names, so export the names too",
        }.get(self.platform, "It must spell their names or ids as the export does")
        if not origin.people:
            advice = "Anonymous work cannot be matched, so download it again once names are shown"
        return f"it does not list {listing(strangers, 3)}. {advice}"


def _is_points_possible(cells: list[str]) -> bool:
    return ["points", "possible"] in map(name_words, cells)


def _with_moodle_times(origin: Origin, cells: dict[str, str]) -> Origin:
    """Moodle's status allows for extensions: "Submitted for grading - 2 days 3 hours late"."""
    origin = replace(origin, time=read_time(cells.get("last modified (submission)", "")))
    if "status" not in cells:
        return origin
    late = re.search(r"((?:\d+ \w+ )+)late", cells["status"])
    spans = re.findall(r"(\d+) (\w+)", late[1]) if late else []
    days = sum(int(count) * {"y": 365, "d": 1}.get(unit[0], 0) for count, unit in spans)
    days += any(unit[0] not in "yd" for _, unit in spans)
    return replace(origin, late=bool(late), days_late=days)
