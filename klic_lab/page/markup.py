"""Markdown as a tree, from which a page makes elements without reading any text as HTML."""

from typing import Any

from markdown_it.tree import SyntaxTreeNode

from klic_lab.exercises.markdown import parser

Tree = list[Any]

_MARKDOWN = parser().disable("image")
_LEAVES = {
    "code_inline": "code",
    "code_block": "pre",
    "fence": "pre",
    "math_inline": "math",
    "math_inline_double": "display",
    "math_block": "display",
}


def tree(markdown: str) -> Tree:
    """A list of nodes, each a text or ``[tag, *nodes]``. ``math`` and ``display`` hold TeX.

    Examples:
        >>> from klic_lab.page.markup import tree
        >>> tree("**Right:** $a < b$ <i>")
        [['p', ['strong', 'Right:'], ' ', ['math', 'a < b'], ' <i>']]
    """
    return _children(SyntaxTreeNode(_MARKDOWN.parse(markdown)))


def _children(parent: SyntaxTreeNode) -> Tree:
    nodes: Tree = []
    for node in parent.children:
        if node.type in _LEAVES:
            nodes.append([_LEAVES[node.type], node.content.strip("\n")])
        elif node.type in ("text", "softbreak"):
            nodes += filter(None, [node.content if node.type == "text" else " "])
        elif node.type == "inline" or node.hidden:  # A tight list hides its paragraphs.
            nodes += _children(node)
        else:
            nodes.append([node.tag, *_children(node)])
    return nodes
