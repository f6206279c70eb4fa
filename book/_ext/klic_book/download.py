"""Offer each executed page as a notebook that reads well in plain Jupyter.

Jupyter would show MyST's directives as raw text, so the notebook's prose is converted back from the
finished page, where theorems have their numbers and quoted values are filled in.
"""

import re
from base64 import b64encode
from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup
from docutils import nodes
from markdownify import MarkdownConverter
from sphinx.application import Sphinx

from .figures import drawing

CELL_MARK = "\ue000"  # a private-use character, which no page contains
FOLDING_TAGS = {"hide-input", "hide-cell", "remove-input"}


class Prose(MarkdownConverter):
    def convert_span(self, element: Any, text: str, parent_tags: set[str]) -> str:
        if "math" in element.get("class", ()):
            return f"${' '.join(element.get_text()[2:-2].split())}$"
        return text

    def convert_div(self, element: Any, text: str, parent_tags: set[str]) -> str:
        classes = element.get("class", ())
        if "math" in classes:
            number = element.select_one(".eqno")
            label = rf" \qquad {number.extract().get_text()}" if number else ""
            tex = element.get_text().strip().removeprefix(r"\[").removesuffix(r"\]").strip()
            # On one line, or Jupyter takes the ">" that quote a theorem for part of the formula.
            return f"\n\n$${' '.join(tex.split())}{label}$$\n\n"
        if "admonition" in classes:
            return self.convert_blockquote(element, text, parent_tags)
        return super().convert_div(element, text, parent_tags)

    def convert_a(self, element: Any, text: str, parent_tags: set[str]) -> str:
        # The site's own pages are not beside a downloaded notebook.
        if "external" in element.get("class", ()):
            return super().convert_a(element, text, parent_tags)
        return text


def prose_between_cells(body: str) -> list[str]:
    """A page's Markdown before its first code cell, and after each one."""
    page = BeautifulSoup(body, "html.parser")
    for link in page.select(".headerlink, svg"):
        link.decompose()
    for title in page.select(".admonition-title, .sd-summary-text, figcaption .caption-number"):
        bold = page.new_tag("strong")
        bold.extend(list(title.contents))
        title.append(bold)
    for cell in page.select("div.cell"):
        cell.replace_with(CELL_MARK, *cell.select("figcaption p"))
    markdown = Prose(heading_style="ATX", bullets="-").convert_soup(page)
    return [re.sub(r"\n{3,}", "\n\n", part).strip() for part in markdown.split(CELL_MARK)]


def executed_notebook(app: Sphinx, page: str) -> Path:
    return Path(app.env.mystnb_config.output_folder, f"{page}.ipynb")


def ask_for_button(app: Sphinx, page: str, template: str, context: dict, doctree: object) -> None:
    if context.get("page_source_suffix") == ".md" and executed_notebook(app, page).exists():
        context["ipynb_source"] = f"{page}.ipynb"


def add_safe_figures(app: Sphinx, cell: nbformat.NotebookNode) -> None:
    """Jupyter hides an SVG in a notebook that it does not trust yet, but shows a PNG."""
    for data in (output.get("data", {}) for output in cell.outputs):
        if (svg := data.get("image/svg+xml")) and (png := drawing(app, svg, ".png")).is_file():
            data["image/png"] = b64encode(png.read_bytes()).decode()


def write_notebook(
    app: Sphinx, page: str, template: str, context: dict, doctree: nodes.document
) -> None:
    if "ipynb_source" not in context:
        return
    notebook = nbformat.read(executed_notebook(app, page), as_version=4)
    shown = [box["cell_index"] for box in doctree.findall(nodes.container) if "cell_index" in box]
    prose = prose_between_cells(context["body"])
    prose_after = dict(zip(shown, prose[1:], strict=True))

    cells = [nbformat.v4.new_markdown_cell(prose[0])]
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "code":
            folded = not FOLDING_TAGS.isdisjoint(cell.metadata.get("tags", ()))
            cell.metadata = {"jupyter": {"source_hidden": True}} if folded else {}
            add_safe_figures(app, cell)
            cells.append(cell)
        if prose_after.get(index):
            cells.append(nbformat.v4.new_markdown_cell(prose_after[index]))
    metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}

    target = app.outdir / "_sources" / f"{page}.ipynb"
    target.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), target)


def setup(app: Sphinx) -> dict[str, bool]:
    # At priority 501 the theme makes its buttons, and may copy its own notebook to the same place.
    app.connect("html-page-context", ask_for_button)
    app.connect("html-page-context", write_notebook, priority=900)
    return {"parallel_read_safe": True}
