"""The Python in the page: Pyodide from npm, the packages that make packs, and the book's wheel."""

import json
import shutil
import zlib
from functools import cache
from pathlib import Path

from sphinx.application import Sphinx

from .assets import NODE_MODULES
from .wheel import WHEEL

PYODIDE = NODE_MODULES / "pyodide"
PACKED = NODE_MODULES.parent / "_build/python"
WORKER = NODE_MODULES.parent / "book/_static/python-worker.js"
SOURCES = {
    "loader": PYODIDE / "pyodide.mjs",
    "glue": PYODIDE / "pyodide.asm.mjs",
    "interpreter": PYODIDE / "pyodide.asm.wasm",
    "lock": PYODIDE / "pyodide-lock.json",
    "stdlib": PACKED / "stdlib.zip",
    "packages": PACKED / "packages.zip",
}


def checksum(*paths: Path) -> str:
    """For an address, so that a browser's cache never mixes two editions."""
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"


@cache
def copy_files(static: Path) -> dict[str, dict]:
    """Each file's size and its address from ``_static``. There are none if any is missing."""
    if not all(source.is_file() for source in SOURCES.values()):
        return {}
    folder = f"vendor/python-{checksum(*SOURCES.values())}"
    (static / folder).mkdir(parents=True, exist_ok=True)
    for source in [*SOURCES.values(), PYODIDE / "package.json"]:  # The last names the licence.
        shutil.copyfile(source, static / folder / source.name)
    wheel = static.parent / WHEEL
    return {
        name: {"url": f"{folder}/{source.name}", "bytes": source.stat().st_size}
        for name, source in SOURCES.items()
    } | {"library": {"url": f"../{WHEEL}?v={checksum(wheel)}", "bytes": wheel.stat().st_size}}


def add_python(app: Sphinx) -> None:
    """Give the page that is being written ``klic.Python``. Call it on ``html-page-context``."""
    addresses = {
        "data-files": json.dumps(copy_files(app.outdir / "_static")),
        "data-worker": f"{WORKER.name}?v={checksum(WORKER)}",
    }
    app.add_js_file("python.js", priority=400, **addresses)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", lambda app: copy_files(app.outdir / "_static"), priority=900)
    return {"parallel_read_safe": True}
