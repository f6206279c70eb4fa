"""From the platform's gradebook, and back to it."""

import zipfile

import pytest

from klic_lab.grading.cli import main
from klic_lab.grading.masters import read_assignments
from klic_lab.grading.roster import Roster
from klic_lab.grading.submissions import find_submissions
from tests.grading.classroom import homework, save, table

# Ann earns 6.5, Bo's written answer waits, and Zoë hands in nothing. Ann's mark goes at @@.
PLATFORMS = {
    "Canvas": (
        ["leeann_47_880123_a", "kimbo_LATE_48_880124_a"],
        "Student,ID,SIS User ID,SIS Login ID,Section,HW 1: means (71),HW 10 (72),Current Score\n"
        ",,,,,Manual Posting,,\n"
        "    Points Possible,,,,,10.00,5.00,(read only)\n"
        '"Lee, Ann",47,0048,alee,A,@@,4.00,80.00\n'
        '"Kim, Bo",48,0047,bkim,A,,,\n'
        '"Müller, Zoë",49,0049,zm,=A,,EX,\n'
        '"Student, Test",50,,6e1f,A,,,\n',
        {"47", "0048", "alee"},
    ),
    "Moodle": (
        ["Ann OLee_311_assignsubmission_file/a", "Bo Kim_312_assignsubmission_file_a"],
        '\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade",'
        '"Last modified (grade)","Feedback comments"\r\n'
        '"Participant 311","Ann O\'Lee",alee@uni.example,Submitted,@@,10.00,-,"""Hi""\r\n,"\r\n'
        '"Participant 312","Bo Kim",bkim@uni.example,Submitted,,10.00,-,\r\n'
        '"Participant 313","Zoë Müller",zm@uni.example,"No submission",,10.00,-,',
        {"alee@uni.example", "alee"},
    ),
    "Blackboard": (
        [f"Lab_1_{user}_attempt_2026-02-03-10-15-00_a" for user in ("alee", "bkim")],
        '"Last Name","First Name","Username","Student ID","Lab_1 [Total Pts: 10 Score] |664617"\n'
        '"Lee","Ann","alee","0048","@@"\n"Kim","Bo","bkim","",""\n"Müller","Zoë","zm","",""\n',
        {"alee", "0048"},
    ),
    "Brightspace": (
        [f"{who} - Sep 24, 2024 926 PM/a" for who in ("31-9 - Ann Lee", "32-9 - Bo Kim")],
        "OrgDefinedId,Last Name,First Name,Means Points Grade <Numeric MaxPoints:10>,"
        "End-of-Line Indicator\r\n#0048,Lee,Ann,@@,#\r\n#0047,Kim,Bo,,#\r\n#0049,Müller,Zoë,,#\r\n",
        {"0048"},
    ),
    "GitHub Classroom": (
        [f"hw-1-submissions/hw-1-{user}/a" for user in ("annl", "bo-k")],
        '"identifier","github_username","github_id","name","hw1"\n'
        '"Ann Lee","annl","581","","@@"\n"Bo Kim","bo-k","582","annl",""\n'
        '"Zoë Müller","","","",""\n',
        {"Ann Lee", "annl"},
    ),
    "a plain list": (
        ["Lee Ann/a", "hw1_s0047"],
        "Class of 2026\n\nName,ID,hw1\nAnn Lee,s0048,@@\nBo Kim,s0047\n,,\nZoë Müller,s0049,\n",
        {"s0048"},
    ),
}
WORKSHEET = "Identifier,Full name,Group,Status,Grade,Maximum grade,Last modified (submission)\n"


def hand_in(room, paths, **sources):
    for path in paths:
        save(room.submissions / f"{path}.ipynb", homework(**sources))


def grade(room, roster, *options):
    path = room.out.with_name("class.csv")
    path.write_bytes(roster if isinstance(roster, bytes) else roster.encode())
    return room.grade("--roster", str(path), *options)


def upload(room):
    return (room.out / "upload.csv").read_bytes().decode()


@pytest.fixture(params=PLATFORMS)
def platform(request, desk):
    (ann, bo), roster, ids = PLATFORMS[request.param]
    hand_in(desk, [ann], mean="mean = 0.5")
    hand_in(desk, [bo], why="So.")
    return roster, ids


def test_only_final_marks_are_filled_in_and_nothing_else_changes(desk, platform):
    roster, _ = platform
    assert grade(desk, roster.replace("@@", "")) == 0
    assert upload(desk) == roster.replace("@@", "6.5")
    rows = {row["status"]: row for row in desk.grades.values()}
    assert len(desk.grades) == 3
    assert set(rows) == {"graded", "to mark", "missing"}
    assert "Zoë" in rows["missing"]["student"]
    assert (rows["missing"]["total"], rows["missing"]["out_of"]) == ("", "10")


def test_a_canvas_groups_other_members_never_become_zeros(desk):
    hand_in(desk, ["team1_47_880123_a", "kimbo_48_880124_a"])
    assert grade(desk, PLATFORMS["Canvas"][1].replace("@@", "")) == 0
    assert desk.grades["Müller, Zoë"]["status"] == "check"
    assert "may be in a group (team1)" in desk.grades["Müller, Zoë"]["notes"]
    term = desk.out.with_name("term.csv")
    assert main(["gradebook", str(desk.out), "--out", str(term), "--missing-as-zero"]) == 0
    assert [row["total"] for row in table(term)] == ["7", "7", ""]


def test_the_ids_that_a_student_may_type(desk, platform):
    roster, ids = platform
    submissions = find_submissions(desk.submissions, read_assignments(desk.solutions))
    Roster(save(desk.out / "class.csv", roster.replace("@@", ""))).enrol(submissions)
    assert ids in [submission.ids for submission in submissions]


@pytest.mark.parametrize(
    ("delimiter", "encoding", "mark"),
    [(";", "utf-8-sig", "6,5"), ("\t", "utf-16", "6.5"), (",", "utf-8", "6.5")],
)
def test_a_roster_comes_back_in_the_form_in_which_it_was_saved(desk, delimiter, encoding, mark):
    hand_in(desk, ["Zoë/a"], mean="mean = 0.5")
    roster = "name,id,grade\r\nZoë,007,@@\r\n".replace(",", delimiter)
    assert grade(desk, roster.replace("@@", "").encode(encoding)) == 0
    assert (desk.out / "upload.csv").read_bytes() == roster.replace("@@", mark).encode(encoding)


@pytest.mark.parametrize(
    ("roster", "filled"),
    [
        ("username\nann\nbo\n", "username,hw1\nann,7\nbo,\n"),
        (
            "Username,End-of-Line Indicator\n#ann,#\n",
            "Username,hw1 Points Grade,End-of-Line Indicator\n#ann,7,#\n",
        ),
        (
            "ID,A (7),Student\nann,,A\n,20,Points Possible\n",
            "ID,A (7),Student\nann,14,A\n,20,Points Possible\n",
        ),
        ("id,A [Total Pts: 25] |1\nann,\n", "id,A [Total Pts: 25] |1\nann,17.5\n"),
    ],
)
def test_a_column_is_added_or_scaled_as_needed(desk, roster, filled):
    hand_in(desk, ["ann/a"])
    assert grade(desk, roster) == 0
    assert upload(desk) == filled


def test_the_lecturer_chooses_among_columns_and_hears_of_marks_already_there(desk, capsys):
    hand_in(desk, ["ann/a"])
    hand_in(desk, ["bo/a"], why="So.")
    roster = "id,Week 1 (71),Week 2 (72)\nann,3,\nbo,4,\n"
    assert grade(desk, roster) == 1
    assert '--column. The columns of marks are: "Week 1 (71)"' in capsys.readouterr().err
    assert not desk.out.exists()
    assert grade(desk, roster, "--column", "week 1") == 0
    assert upload(desk) == roster.replace("ann,3", "ann,7")
    said = capsys.readouterr().out
    assert "ann (was 3)" in said
    assert "marks stand: bo" in said


@pytest.mark.parametrize("roster", ["id,HW 2 (71)\nann,\n", "id,Quiz (71)\nann,3\n"])
def test_the_only_column_is_not_taken_if_it_may_be_another_weeks(desk, capsys, roster):
    hand_in(desk, ["ann/a"])
    assert grade(desk, roster) == 1
    assert "Choose with --column" in capsys.readouterr().err


def test_another_weeks_notebook_is_not_taken_for_nothing_handed_in(desk):
    hand_in(desk, ["ann/a", "bo/a", "cy/a"])
    roster = Roster(save(desk.out.with_name("class.csv"), "id\nann\nbo\ncy\ndi\n"))
    submissions = find_submissions(desk.submissions, read_assignments(desk.solutions))
    submissions[0].assignment = "hw0"
    roster.enrol(submissions)
    notes = {s.student.name: s.notes for s in roster.absent(submissions, ["hw1"])}
    assert notes == {"ann": ["handed in hw0 instead"], "di": []}


def test_entered_totals_reach_the_platform(desk):
    hand_in(desk, ["ann/a"])
    save(desk.submissions / "bo/essay.pdf", "")
    roster = "id,grade\nann,\nbo,\ncy,\n"
    grade(desk, roster)
    desk.enter("bo", "(total)", mark="5")
    desk.enter("cy", "(total)", mark="0")
    grade(desk, roster)
    assert upload(desk) == "id,grade\nann,7\nbo,5\ncy,0\n"
    desk.grade()
    assert not (desk.out / "upload.csv").exists()


@pytest.mark.parametrize(
    ("paths", "roster", "note"),
    [
        (["1-9 - Ann Lee - Sep 24, 2024 926 PM/a"], "Ann Lee,1,\nAnn Lee,2,\n", "namesake"),
        (["Ann Lee/a", "Lee Ann/a"], "Ann Lee,1,\n", "namesake"),
        (["leeann_2_880_a", "kimbo_77_881_a"], "Ann Lee,1,\nBo Kim,2,\n", "namesake"),
    ],
)
def test_no_mark_goes_to_a_row_that_may_be_anothers(desk, paths, roster, note):
    hand_in(desk, paths)
    assert grade(desk, "name,id,grade\n" + roster) == 0
    assert upload(desk) == "name,id,grade\n" + roster
    assert all(row["status"] == "check" and note in row["notes"] for row in desk.grades.values())


def test_a_stranger_is_to_be_checked(desk):
    hand_in(desk, ["ann/a", "eve/a"])
    grade(desk, "id\nann\n")
    assert desk.grades["eve"]["status"] == "check"
    assert desk.grades["eve"]["notes"] == "is not on the roster"


@pytest.mark.parametrize(
    ("folders", "rows", "marks"),
    [
        (["Ann Lee_2"], "Participant 1,Ann Lee,\nParticipant 2,Ann Lee,\n", ["", "7"]),
        (["Participant_2"], "Participant 1,,\nParticipant 2,,\n", ["", "7"]),
        (["B_1"], "Participant 1,Al,A\nParticipant 2,Bo,B\nParticipant 3,Cy,B\n", ["", "7", "7"]),
    ],
)
def test_moodles_namesakes_blind_marking_and_groups(desk, folders, rows, marks):
    hand_in(desk, [f"{folder}_assignsubmission_file/a" for folder in folders])
    assert grade(desk, WORKSHEET + rows) == 0
    assert [row["Grade"] or "" for row in table(desk.out / "upload.csv")] == marks


@pytest.mark.parametrize(
    ("roster", "cause"),
    [
        (WORKSHEET + "Participant 1,Bo Kim\nParticipant 9,Ann Lee\n", "its own worksheet"),
        ("name\nBo Kim\n", "does not list Ann Lee"),
        ("name,id\nAnn Lee,1\nBo Kim,1\n", "rows 2 and 3 have the same id"),
        ("name,id\nAnn Lee,2.02612E+11\n", "rounded an id"),
        ("name,id\nLee, Ann,1\n", "row 2 has more cells"),
        ('name\n"Ann Lee\n', "quotes in row 2"),
        ("Ann Lee,1\n", "no column of names or ids"),
        ("", "no column of names or ids"),
        ("name\nAnn Lee\nZoë\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_roster_that_cannot_be_used_stops_the_run(desk, capsys, roster, cause):
    hand_in(desk, ["Ann Lee_1_assignsubmission_file/a"])
    assert grade(desk, roster) == 1
    assert cause in capsys.readouterr().err
    assert not desk.out.exists()


@pytest.mark.parametrize(
    ("path", "inside"),
    [
        ("Ann_31_assignsubmission_file_a", "Ann_31_assignsubmission_file/feedback.html"),
        ("leeann_LATE_47_880_a", "leeann_LATE_47_880_feedback.html"),
        ("ann/a", "ann.html"),
    ],
)
def test_feedback_is_zipped_under_the_names_that_the_platform_expects(desk, path, inside):
    hand_in(desk, [path])
    desk.grade()
    with zipfile.ZipFile(desk.out / "feedback.zip") as archive:
        assert archive.namelist() == [inside]
        assert archive.read(inside).decode() == desk.page(*desk.grades)


def lateness(room):
    return [(row["late"], row["days_late"], row["total"]) for row in room.grades.values()]


def test_canvas_says_who_was_late_and_a_penalty_can_be_waived(desk):
    hand_in(desk, ["ann_1_880_a", "bo_LATE_2_881_a"])
    desk.grade()
    assert lateness(desk) == [("", "", "7"), ("yes", "", "7")]
    desk.grade("--late-penalty", "15%")
    assert lateness(desk) == [("", "", "7"), ("yes", "", "5.5")]
    assert "late, which takes 1.5 off" in desk.page("bo")
    desk.enter("bo", "(late)", mark="0")
    desk.grade("--late-penalty", "15%")
    assert lateness(desk) == [("", "", "7"), ("yes", "", "7")]


def test_days_are_counted_from_the_deadline(desk):
    times = ["03-23-59-59", "04-00-00-00", "04-23-59-00", "05-00-00-00", "28-00-00-00"]
    hand_in(desk, [f"HW_s{n}_attempt_2026-02-{time}_a" for n, time in enumerate(times)])
    desk.grade("--due", "2026-02-03", "--late-penalty", "10%/day")
    expected = [("", "7"), ("1", "6"), ("1", "6"), ("2", "5"), ("25", "0")]
    assert [row[1:] for row in lateness(desk)] == expected


def test_a_penalty_in_doubt_is_left_to_the_lecturer(desk):
    hand_in(desk, [f"HW_ann_attempt_2026-02-0{day}-10-00-00_a" for day in (3, 4)] + ["emailed"])
    desk.grade("--due", "2026-02-03 12:00", "--late-penalty", "10%")
    assert [row["status"] for row in desk.grades.values()] == ["check", "check"]
    for student in desk.grades:
        desk.enter(student, "(late)", mark="0.5")
    desk.grade("--due", "2026-02-03 12:00", "--late-penalty", "10%")
    assert {(row["status"], row["total"]) for row in desk.grades.values()} == {("graded", "6.5")}


def test_moodles_worksheet_says_who_was_late(desk):
    statuses = ["", " - 5 mins 2 secs late", " - 2 days late", " - 2 days 3 hours late - Graded"]
    hand_in(desk, [f"S{n}_{n}_assignsubmission_file/a" for n in range(4)])
    roster = WORKSHEET + "".join(
        f'Participant {n},S{n},,Submitted{status},,10,"Tuesday, 3 February 2026, 1{n}:15 AM"\n'
        for n, status in enumerate(statuses)
    ).replace("13:15 AM", "1:15 PM").replace("12:15 AM", "12:15 PM")
    grade(desk, roster, "--late-penalty", "10%/day")
    assert [row["total"] for row in desk.grades.values()] == ["7", "6", "5", "4"]
    grade(desk, roster, "--due", "2026-02-03 12:15")
    assert [row["late"] for row in desk.grades.values()] == ["", "", "", "yes"]


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("ann/a", ["--due", "2026-02-03"], "do not give them"),
        ("Ann_1_assignsubmission_file/a", ["--late-penalty", "10%"], "pass it as --roster"),
        ("HW_ann_attempt_2026-02-03-10-00-00_a", ["--late-penalty", "10%"], "needs --due"),
        ("ann_1_880_a", ["--late-penalty", "10%/day"], "not by how many days"),
        ("ann/a", ["--column", "Week 1"], "--roster"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(desk, capsys, path, options, cause):
    hand_in(desk, [path])
    assert desk.grade(*options) == 1
    assert cause in capsys.readouterr().err
