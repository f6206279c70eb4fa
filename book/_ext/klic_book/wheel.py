"""Serve the library from the site, for readers to install and for the Python in the page."""

from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from sphinx.application import Sphinx

PROJECT = WheelBuilder(str(Path(__file__).resolve().parents[3]))
WHEEL = f"{PROJECT.artifact_project_id}-{PROJECT.get_default_tag()}.whl"
"""The file's name, at the top of the site."""


def build_wheel(app: Sphinx) -> None:
    next(PROJECT.build(directory=str(app.outdir), versions=["standard"]))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", build_wheel)
    return {"parallel_read_safe": True}
