"""A tiny book with the real settings."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml

ROOT = Path(__file__).parents[2]
TOP = """---
jupytext:
  text_representation: {extension: .md, format_name: myst}
kernelspec: {name: python3, display_name: Python 3, language: python}
---
# A page
"""
SECRET = "The answer is 1729."


def cell(code, tags=""):
    return f"\n```{{code-cell}} ipython3\n:tags: [{tags}]\n{code}\n```\n"


def build(folder, text, *, repository="", site="", **settings):
    (folder / "book").mkdir()
    for name in ("_ext", "_static", "_templates", "references.bib"):
        (folder / "book" / name).symlink_to(ROOT / "book" / name)
    (folder / "book/page.md").write_text(TOP + text)
    (folder / "solutions/one").mkdir(parents=True)
    cells = [nbformat.v4.new_markdown_cell(f"# One\n{SECRET}")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "solutions/one/one.ipynb")

    config = yaml.safe_load((ROOT / "_config.yml").read_text("utf-8"))
    config["sphinx"]["config"] |= {"publish_solutions": False} | settings
    (folder / "_config.yml").write_text(yaml.safe_dump(config))
    for number in range(6):  # enough pages for Sphinx to read them in parallel
        theorem = f":::{{prf:theorem}}\n:label: thm-{number}\nTrue.\n:::"
        (folder / f"book/other-{number}.md").write_text(f"(ch-{number})=\n# Other\n{theorem}")
    parts = [
        {"caption": "Text", "numbered": 3, "chapters": [{"glob": "book/other-*"}]},
        {"caption": "Solutions", "chapters": [{"glob": "solutions/*/*"}]},
    ]
    toc = {"format": "jb-book", "root": "book/page", "parts": parts}
    (folder / "_toc.yml").write_text(yaml.safe_dump(toc))
    command = [
        Path(sys.executable).with_name("jupyter-book"),
        "build",
        folder,
        "-W",
        "--keep-going",
    ]
    environment = os.environ | {"BOOK_REPOSITORY_URL": repository, "BOOK_SITE_URL": site}
    return subprocess.run(command, capture_output=True, text=True, env=environment)
