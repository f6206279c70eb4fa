"""Written answers that two students have in common."""

import re
from collections import defaultdict

from klic_lab.grading.gradebook import Result, flag_each
from klic_lab.grading.masters import Assignment
from klic_lab.grading.notebooks import digest
from klic_lab.grading.scoring import Mark

# Anyone may write "I do not know", or "The variance is larger than the mean".
FEWEST_LETTERS = 40


def flag_identical_writing(results: list[Result], assignments: dict[str, Assignment]) -> None:
    """Flag answers that differ at most in case, spacing and punctuation, and identical scans."""
    authors: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in results:
        name = result.submission.assignment
        for mark in result.marks:
            if mark.written:
                (question,) = (q for q in assignments[name].questions if q.name == mark.question)
                for work in _fingerprints(mark, question.released.source):
                    authors[name, mark.question, work].append(result)
    for (_, question_key, _), group in authors.items():
        flag_each(group, f"has the same written answer to {question_key} as", question_key)


def _fingerprints(mark: Mark, supplied: str) -> set[str]:
    """One for the student's own words, if there are enough, and one for each scan."""
    template = {line.strip() for line in supplied.splitlines()}
    lines = (line for cell in mark.cells for line in cell.source.splitlines())
    text = " ".join(line for line in lines if line.strip() not in template)
    # Every pasted picture is called image.png.
    words = re.sub(r"!\[[^\[\]]*\]\((?!data:)[^()]*\)|<img\b(?![^<>]*data:)[^<>]*>", "", text)
    letters = re.sub(r"""[\s.,;:!?'"’“”]""", "", words).casefold()
    scans = {scan for cell in mark.cells for scan in cell.attachments.values()}
    return set(map(digest, scans | ({letters} if len(letters) >= FEWEST_LETTERS else set())))
