"""The workbench's three forms, and links that open it on a choice."""

from pathlib import Path
from urllib.parse import urlencode

from docutils import nodes
from jinja2 import Environment
from sphinx.application import Sphinx
from sphinx.util.docutils import ReferenceRole, SphinxDirective
from sphinx.util.osutil import relative_uri

from klic_lab.families.catalogue import CATALOGUE
from klic_lab.families.letters import LETTERS

from .python import add_python

PAGE = "book/workbench"
TEMPLATE = Path(__file__).parents[2] / "_templates/workbench.html"
SECTIONS = {"model": "derive", "working": "check-my-working", "drill": "drill"}


def groups() -> dict[str, list]:
    """The families, under the kind of values that they take."""
    found: dict[str, list] = {}
    for family in CATALOGUE.values():
        low, high = (end.is_infinite for end in family.support)
        kind = "On the real line" if low else "On x > 0" if high else "On an interval"
        found.setdefault("Counts" if family.discrete else kind, []).append(family)
    return found


class Form(SphinxDirective):
    """``{workbench} derive``, ``working`` or ``drill``."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        self.env.note_dependency(TEMPLATE)
        template = Environment(autoescape=True).from_string(TEMPLATE.read_text("utf-8"))
        macros = template.make_module({"groups": groups(), "letters": LETTERS})
        return [nodes.raw("", getattr(macros, self.arguments[0])(), format="html")]


class Link(ReferenceRole):
    """``{workbench}`words <model=Poisson & truth=Geometric>```. In a value, // starts a line."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        settings = (setting.partition("=") for setting in self.target.split("&"))
        fields = {name.strip(): value.strip().replace(" // ", "\n") for name, _, value in settings}
        page = relative_uri(f"{self.env.docname}.html", f"{PAGE}.html")
        address = f"{page}?{urlencode(fields)}#{SECTIONS[next(iter(fields))]}"
        link = nodes.reference("", self.title, refuri=address, internal=True)
        link["classes"].append("workbench-link")
        return [link], []


def add_script(app: Sphinx, page: str, template: str, context: dict, doctree: object) -> None:
    if page == PAGE:
        add_python(app)
        app.add_js_file("workbench.js", loading_method="defer")
        app.add_css_file("workbench.css", priority=910)


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("workbench", Form)
    app.add_role("workbench", Link())
    app.connect("html-page-context", add_script)
    return {"parallel_read_safe": True}
