"""Turn a practice notebook into a page that checks answers. The notebook's file is left alone.

An answer cell and its check become one box, which exercises.js fills from the data written here.
A notebook that counts for credit, or has no keys of the library's kind, is shown as it is.
"""

import ast
import json
import re
import zlib
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import nbformat
import sympy as sp
from docutils import nodes
from nbformat.v4 import new_markdown_cell
from sphinx.application import Sphinx

from klic_lab.exercises import Function, Question, Written
from klic_lab.exercises.handout import OPENED, Handout, names, published
from klic_lab.exercises.lab import numbered_hints
from klic_lab.exercises.master import FOR_PRACTICE, LOAD, is_id_cell
from klic_lab.page.answers import box
from klic_lab.page.markup import tree
from klic_lab.page.pad import recipes

from . import supplied
from .python import add_python

CARRIER = re.compile(r"(?m)^open_handout\((.*)\)$")
CHECK = re.compile(r"""\s*lab\.check\(\s*["']([^"']+)["'],\s*(\w+)\s*\)\s*""")
NOTEBOOK_ONLY = {"how", "klic-lab-terms"}  # the ids of cells on how to work in Jupyter
OPENING = """<div class="klic-opening site-only">
<noscript><p>Checking answers on this page needs JavaScript.</p></noscript></div>"""
SCORE = '## Your score\n\n<div class="klic-score"></div>'
NOT_RUN = '<p class="klic-note site-only">That cell runs only in the notebook.</p>'


def practice_handout(cells: list[Any]) -> Handout | None:
    """The keys that the notebook itself would use, provided that it was released for practice."""
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    loaded = LOAD.search(code) if "lab.check(" in code else None
    if not loaded or not any(cell.source.startswith(FOR_PRACTICE) for cell in cells):
        return None
    if carried := CARRIER.search(code):
        handout = Handout(**json.loads(ast.literal_eval(carried[1])))
        return None if handout.credit else handout
    return published(loaded[1]) if loaded[1] in names() else None


def asked_for(handout: Handout, name: str) -> dict[str, Any]:
    """The box for a question, which is only a note if judging it needs SciPy or pandas."""
    alone = handout.limited_to({name: handout.keys[name]["points"]})
    try:
        with supplied.as_in_a_browser():
            question: Question = alone.questions()[name]
            if isinstance(question, Function) and question.inputs:
                return {"kind": "function"}
    except ImportError:
        return {"kind": "notebook"}
    if isinstance(question, Written):
        return {"kind": "written"}
    return box(question) or {"kind": "notebook"}


def entry_labels(prompt: str, shape: list[int]) -> list[Any]:
    """The names of a list's entries as trees, where the prompt spells it out as in $[I, J, V]$."""
    lists = [re.split(r",(?:\\ |\s)+", found) for found in re.findall(r"\$\[([^$]+)\]\$", prompt)]
    fitting = [names for names in lists if [len(names)] == shape and "list" in prompt]
    is_plain = len(fitting) == 1 and all(re.match(r"[\\A-Za-z]", name) for name in fitting[0])
    return [[["math", name]] for name in fitting[0]] if is_plain else []


class Page:
    """The cells of a page and the data of its boxes, gathered from a notebook's cells in order."""

    def __init__(self, handout: Handout) -> None:
        self.handout = handout
        self.cells: list[Any] = []
        self.questions: list[dict[str, Any]] = []
        self.givens: list[supplied.Supplied] = []
        self.variables: dict[str, Any] = {}
        self.answer_cell: Any = None
        self.prose = self.title = ""  # since the last heading
        self.shared = self.first_own = 0  # givens before the first heading, and before the last

    def add(self, cell: Any) -> None:
        marks = cell.metadata.get("nbgrader", {})
        check = CHECK.fullmatch(cell.source)
        if cell.get("id") in NOTEBOOK_ONLY or CARRIER.search(cell.source):
            return
        if cell.cell_type != "code":
            if marks.get("solution"):
                self.add_box(marks["grade_id"], marks.get("points", 0))
            else:
                self.add_prose(cell)
        elif marks.get("solution"):
            self.show_unchecked_answer()
            self.answer_cell = cell
        elif check and check[1] in self.handout.keys:
            self.add_box(check[1], self.handout.keys[check[1]]["points"], check[2])
        elif cell.source.strip() == "lab.summary()":
            if self.cells[-1].source.startswith("## Your score"):
                self.cells.pop()
        else:
            self.add_supplied(cell)

    def add_prose(self, cell: Any) -> None:
        self.show_unchecked_answer()
        if heading := re.match(r"\s*##+ +(.+)", cell.source):
            self.shared = self.shared if self.title else len(self.givens)
            self.prose, self.title, self.first_own = "", heading[1], len(self.givens)
        self.prose += cell.source
        self.cells.append(cell)

    def show_unchecked_answer(self) -> None:
        """An answer that no box stands for is left as the notebook has it."""
        if self.answer_cell:
            self.cells.append(self.answer_cell)
        self.answer_cell = None

    def add_supplied(self, cell: Any) -> None:
        self.show_unchecked_answer()
        result = None
        if "lab.status(" not in cell.source:
            # It may need the student's answers, IPython's syntax or a course's own packages.
            with suppress(NameError, SyntaxError, ImportError):
                result = supplied.run(cell.source, self.variables)
        if result is None:
            self.cells += [cell, new_markdown_cell(NOT_RUN)]
            return
        if is_id_cell(cell):
            return
        if LOAD.search(cell.source):
            self.cells.append(new_markdown_cell(OPENING))
            if not (result.names or result.outputs):
                return
        self.givens.append(result)
        cell.outputs = result.outputs
        values = [self.variables[name] for name in result.names + result.absent]
        if values and not result.outputs and all(isinstance(v, sp.Symbol) for v in values):
            cell = new_markdown_cell(supplied.in_words(values))
        if result.outputs and supplied.only_shows_numbers(cell.source):
            cell.metadata.tags = ["remove-input", "given"]
        for output in result.outputs:
            if "alt" in output.get("metadata", ()):
                cell.metadata.mystnb = {"image": output.metadata}
        self.cells.append(cell)

    def add_box(self, name: str, points: float, variable: str = "") -> None:
        key = self.handout.keys.get(name)
        asked = asked_for(self.handout, name) if variable else {"kind": "written"}
        own = self.givens[self.first_own :]
        near = self.givens[: self.shared] + own
        mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", self.prose))))
        question = asked | {
            "name": name,
            "title": self.title or name,
            "points": points,
            "variable": variable,
            "hints": [tree(hint) for hint in numbered_hints(key["hints"] if key else [])],
        }
        if asked["kind"] not in ("written", "notebook"):
            in_pad = [n for g in self.givens for n in g.names if g in near or n in mentioned]
            absent = [n for g in self.givens for n in g.absent if n in mentioned - {"lab"}]
            question |= {
                "key": key,
                "labels": entry_labels(self.prose, asked.get("shape", [])),
                "edition": zlib.crc32(json.dumps(key).encode()),
                "givens": len(self.givens),
                "names": list(dict.fromkeys(in_pad)),
                "frames": sorted({n for g in self.givens for n in g.frames if n in in_pad}),
                "absent": list(dict.fromkeys(absent + re.findall(r"`(kl\.\w+)", self.prose))),
                "tables": {name: text for g in own for name, text in g.tables.items()},
            }
        if self.answer_cell and self.answer_cell.source.startswith("def "):
            question["stub"] = self.answer_cell.source
            self.answer_cell.metadata.tags = ["print-only"] * (asked["kind"] == "function")
            self.cells.append(self.answer_cell)
        self.answer_cell = None
        self.cells.append(new_markdown_cell('<div class="klic-question site-only"></div>'))
        self.questions.append(question)

    def finished(self) -> list[Any]:
        self.show_unchecked_answer()
        data = {
            "source": self.handout.source,
            "givens": [cell.for_pad for cell in self.givens],
            "questions": self.questions,
            "recipes": tree(recipes()),
        }
        text = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
        script = f'<script type="application/json" id="klic-exercises">{text}</script>'
        return [*self.cells, new_markdown_cell(f"{SCORE}\n\n{script}")]


def make_page(app: Sphinx, docname: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(docname))
    if not docname.startswith("exercises/") or path.suffix != ".ipynb":
        return
    notebook = nbformat.reads(source[0], as_version=4)
    if handout := practice_handout(notebook.cells):
        page, OPENED[handout.name] = Page(handout), handout
        with chdir(path.parent):
            for cell in notebook.cells:
                page.add(cell)
        notebook.cells = page.finished()
        source[0] = json.dumps(notebook)


def keep_score_off_paper(app: Sphinx, doctree: nodes.document) -> None:
    for html in doctree.findall(nodes.raw):
        if 'class="klic-score"' in html.astext():
            html.parent["classes"].append("site-only")


def add_scripts(app: Sphinx, page: str, template: str, context: dict, doctree: object) -> None:
    if 'id="klic-exercises"' in context.get("body", ""):
        add_python(app)
        app.add_js_file("exercises.js", loading_method="defer")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", make_page)
    app.connect("doctree-read", keep_score_off_paper)
    app.connect("html-page-context", add_scripts)
    return {"parallel_read_safe": True}
