"""Tell readers how to install the library: on the pages, and atop each notebook they download."""

from urllib.parse import quote

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.docutils import SphinxDirective, SphinxRole

from .wheel import WHEEL

CELL_ID = "install-klic-lab"


def install_code(config: Config, code: str = "") -> str:
    """The cell that installs the library, with whatever else ``code`` needs."""
    if config.html_baseurl:
        advice = "Run this once, or once a session on Colab."
        wheel = f"{quote(config.html_baseurl.rstrip('/'), safe=':/%')}/{WHEEL}"  # for a shell
    else:
        advice = "Run this once, with the wheel from the book's site beside this notebook."
        wheel = WHEEL
    if "!klic-lab" in code:
        wheel = f'"klic-lab[grading] @ {wheel}"' if config.html_baseurl else f'"{wheel}[grading]"'
    others = " statsmodels" * ("import statsmodels" in code)
    return f"# {advice}\n%pip install --quiet {wheel}{others}"


class InstallCode(SphinxDirective):
    """Show the cell with which a downloaded notebook begins."""

    def run(self) -> list[nodes.Node]:
        code = install_code(self.config)
        return [nodes.literal_block(code, code, language="ipython3")]


class WheelLink(SphinxRole):
    """{wheel}`text` links to the wheel."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        address = "../" * self.env.docname.count("/") + WHEEL
        return [nodes.reference(self.rawtext, self.text, refuri=address, internal=True)], []


def offer_exercises(app: Sphinx, doctree: nodes.document) -> None:
    page = app.env.docname
    if not page.startswith("exercises/"):
        return
    top = "../" * page.count("/")
    note = (
        '<div class="admonition note site-only"><p>To work in Jupyter or Colab, '
        f'<a href="{top}_sources/{page}.ipynb" download>download this notebook</a>. '
        f'Its first cell installs the library from <a href="{top}{WHEEL}">this wheel</a>'
        f"{'' if app.config.html_baseurl else ', which you save beside it'} "
        f'(<a href="{top}book/manual/install.html">instructions</a>).</p></div>'
    )
    # A page that checks answers says so first.
    section = next(doctree.findall(nodes.section))
    opening = [i for i, node in enumerate(section) if 'class="klic-opening' in node.astext()]
    section.insert(1 + min(opening, default=0), nodes.raw("", note, format="html"))


def begin_notebooks(app: Sphinx, error: Exception | None) -> None:
    for path in (app.outdir / "_sources").rglob("*.ipynb"):
        notebook = nbformat.v4.upgrade(nbformat.read(path, as_version=4))  # to cells with ids
        code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
        first = nbformat.v4.new_code_cell(install_code(app.config, code), id=CELL_ID)
        # A second build finds the first one's cell in the pages that it has not written again.
        notebook.cells = [first, *(cell for cell in notebook.cells if cell.get("id") != CELL_ID)]
        nbformat.write(notebook, path)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("install-code", InstallCode)
    app.add_role("wheel", WheelLink())
    app.connect("doctree-read", offer_exercises)
    app.connect("build-finished", begin_notebooks)
    return {"parallel_read_safe": True}
