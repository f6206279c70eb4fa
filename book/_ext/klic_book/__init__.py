"""What this book adds to Jupyter Book."""

from sphinx.application import Sphinx

MODULES = (
    "assets",
    "citations",
    "docstrings",
    "download",
    "execution",
    "exercises",
    "figures",
    "install",
    "macros",
    "publishing",
    "python",
    "references",
    "source",
    "wheel",
    "workbench",
)


def setup(app: Sphinx) -> dict[str, bool]:
    for module in MODULES:
        app.setup_extension(f"{__name__}.{module}")
    return {"parallel_read_safe": True}
