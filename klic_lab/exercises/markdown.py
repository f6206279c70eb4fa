"""The Markdown of questions, verdicts and written answers, as pages and the grader read it."""

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin


def parser() -> MarkdownIt:
    """A new one, which reads mathematics between dollars, and leaves HTML and links as text."""
    return (
        MarkdownIt("js-default")
        .disable(["link", "autolink", "reference"])
        .use(dollarmath_plugin, allow_labels=False, double_inline=True)
    )
