"""The notebook that each chapter offers for download."""

import re
import shutil
from pathlib import Path

import jupytext
import nbclient
import nbformat
import pytest

from tools.jupyterlab import jupyterlab

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build/html"
CHAPTERS = sorted(path.stem for path in (ROOT / "book/chapters").glob("*.md"))


def downloaded(chapter):
    link = f"_sources/book/chapters/{chapter}.ipynb"
    assert link in (SITE / f"book/chapters/{chapter}.html").read_text("utf-8")
    return nbformat.read(SITE / link, as_version=4)


def sources(notebook, kind):
    return [cell.source.strip() for cell in notebook.cells if cell.cell_type == kind]


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_notebook_has_exactly_the_code_that_the_build_ran(chapter):
    notebook = downloaded(chapter)
    nbformat.validate(notebook)
    page = jupytext.read(ROOT / f"book/chapters/{chapter}.md")
    assert sources(notebook, "code")[1:] == sources(page, "code")


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_notebook_prose_is_plain_markdown(chapter):
    prose = "\n".join(sources(downloaded(chapter), "markdown"))
    assert prose.startswith("# ")
    assert "$$" in prose
    assert re.findall(r"\{[a-z:]+\}`|:::|```\{|\\\(", prose) == []


def test_notebook_runs_alone_in_an_empty_folder(tmp_path):
    notebook = downloaded(CHAPTERS[0])
    del notebook.cells[0]  # it would install into this environment
    notebook = nbclient.execute(notebook, cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/svg+xml" in output.get("data", ()) for output in outputs)


def test_jupyterlab_shows_theorems_and_figures_before_anything_is_run(browser, tmp_path):
    shutil.copy(SITE / "_sources/book/chapters/04-sandwich.ipynb", tmp_path)
    page = browser.new_page(viewport={"width": 1400, "height": 25_000})  # it draws only what shows
    with jupyterlab(tmp_path) as address:
        page.goto(address("04-sandwich.ipynb"))
        page.get_by_role("heading", name="Sources").wait_for(timeout=120_000)
        theorem = page.locator("blockquote", has_text="Theorem 4.1 (")
        theorem.locator("mjx-container[display]").nth(1).wait_for()
        assert theorem.locator("mjx-c.mjx-c3E").count() == 0  # the sign ">"
        assert page.locator("mjx-merror").count() == 0
        pictures = page.locator(".jp-OutputArea-output img:visible")
        shown = sum(pictures.evaluate_all("images => images.map(image => image.naturalWidth > 0)"))
    page.close()
    assert shown == (SITE / "book/chapters/04-sandwich.html").read_text("utf-8").count("<figure")
