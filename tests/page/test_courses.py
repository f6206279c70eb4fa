"""Which of a lecturer's notebooks become pages with answer boxes."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from klic_lab.exercises.handout import OPENED
from klic_lab.exercises.release import release

ROOT = Path(__file__).parents[2]
NAME = "04-sandwich"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Releases one of the book's masters, and gives its notebook and the source of its page."""
    monkeypatch.syspath_prepend(ROOT / "book/_ext")
    from klic_book.exercises import make_page

    def publish(**how):
        shutil.copytree(ROOT / "solutions" / NAME, tmp_path / "solutions" / NAME)
        release(tmp_path, NAME, **how)
        path = tmp_path / "exercises" / NAME / f"{NAME}.ipynb"
        source = [path.read_text("utf-8")]
        app = SimpleNamespace(env=SimpleNamespace(doc2path=lambda _: path))
        make_page(app, f"exercises/{NAME}/{NAME}", source)
        return path.read_text("utf-8"), source[0]

    yield publish
    OPENED.pop(NAME, None)


def test_a_notebook_that_counts_for_credit_gains_nothing(published):
    notebook, page = published(credit=True, with_published=True)
    assert page == notebook


def test_a_practice_page_has_only_the_questions_that_were_set(published):
    _, page = published(credit=False, questions=["tails", "broods"])
    last = json.loads(page)["cells"][-1]["source"]
    data = json.loads(re.search("<script.*?>(.*)</script>", last)[1])
    assert [question["name"] for question in data["questions"]] == ["broods", "tails"]
    assert "broods" in data["questions"][0]["tables"] and "open_handout" not in page


def test_numbers_whose_code_is_hidden_are_named_and_so_are_a_lists_entries(published):
    _, page = published(credit=False)
    assert r"n = 50\nI_hat =\n[[2. 1.]" in page
    assert r"[[[\"math\",\"I\"]],[[\"math\",\"J\"]],[[\"math\",\"V\"]]]" in page
