"""Markdown and its mathematics as HTML that runs nothing and fetches nothing."""

import base64
import mimetypes
import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

from markdown_it.token import Token
from markupsafe import Markup, escape
from math_core import LatexError, LatexToMathML
from mdit_py_plugins.amsmath import amsmath_plugin

from klic_lab.exercises.markdown import parser
from klic_lab.grading.notebooks import Cell

LONGEST_TEXT = 20_000
LONGEST_FORMULA = 2_000
MOST_TABLE_CELLS = 20_000
PICTURE = re.compile(r"data:image/[\w+.-]+;base64,[A-Za-z0-9+/=]+")
IMG_TAG = re.compile(r"""<img\b[^<>]*?\bsrc=["']([^"'<>]+)["'][^<>]*>""", re.IGNORECASE)
# A few macros that call each other can fill any memory.
DEFINITION = re.compile(r"\\([gex]?def|let|[a-z]*command|Declare)")
MATHML = LatexToMathML(allow_unreliable_rendering=True, macros={"mbox": r"\text{#1}"})


def typeset(markdown: str, *, inline: bool = False) -> Markup:
    """Markdown as HTML. Its own HTML and its links stay text."""
    return Markup((_MARKDOWN.renderInline if inline else _MARKDOWN.render)(_shorten(markdown)))


def typeset_cell(cell: Cell, files: Callable[[], dict[str, bytes]]) -> Markup:
    """A student's cell with its pictures, whether pasted in or among the ``files`` handed in."""
    if cell.type != "markdown":
        return Markup("<pre>{}</pre>").format(_shorten(cell.source))
    pasted = {f"attachment:{n}": "".join(data.split()) for n, data in cell.attachments.items()}

    def set_aside(picture: re.Match) -> str:
        pasted[address := f"pasted:{len(pasted)}"] = picture[0]
        return address

    shown = set()

    def find(address: str) -> str:
        shown.add(address)
        kind = mimetypes.guess_type(address)[0] or ""
        if address in pasted or not kind.startswith("image/"):
            return pasted.get(address, "")
        data = files().get(address.removeprefix("./"))
        return f"data:{kind};base64,{base64.b64encode(data).decode()}" if data else ""

    source = IMG_TAG.sub(
        lambda tag: f"![](<{tag[1]}>)" if tag[1] in pasted or "." in tag[1] else tag[0],
        _shorten(PICTURE.sub(set_aside, cell.source)),
    )
    # Each picture is shown once, however often it is cited.
    html = _MARKDOWN.render(source, {"find": lambda a: None if a in shown else find(a)})
    return Markup(html + "".join(_picture(pasted[a], a) for a in pasted if a not in shown))


def _shorten(text: str) -> str:
    """Text that is quick to set. Markdown pads every row of a table to its header's width."""
    lines = re.split("[\r\n]", text[:LONGEST_TEXT])
    if len(lines) * max(line.count("|") for line in lines) > MOST_TABLE_CELLS:
        text = text.replace("|", "\N{DIVIDES}")
    cut = "\n\n(The rest is too long to show.)"
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + cut


def _picture(data: str, address: str) -> str:
    if PICTURE.fullmatch(data):
        return f'<img src="{data}" alt="A picture in the answer">'
    return f"<code>[picture not included: {escape(address)}]</code>"


def _formula(latex: str, display: bool) -> str:
    """MathML, which browsers set by themselves, or else the formula as it was typed."""
    if len(latex) <= LONGEST_FORMULA and not DEFINITION.search(latex):
        try:
            return MATHML.convert_with_local_state(latex, displaystyle=display)
        except LatexError:
            pass
    return f"<code>{escape(latex)}</code>"


def _math_rule(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return _formula(tokens[index].content, display=tokens[index].type != "math_inline")


def _image_rule(_: object, tokens: Sequence[Token], index: int, __: object, env: dict) -> str:
    address = unquote(str(tokens[index].attrGet("src")))
    data = env["find"](address) if "find" in env else ""
    return "" if data is None else _picture(data, address)


_MARKDOWN = parser().use(amsmath_plugin)
for _kind in ("math_inline", "math_inline_double", "math_block", "amsmath"):
    _MARKDOWN.add_render_rule(_kind, _math_rule)
_MARKDOWN.add_render_rule("image", _image_rule)
