"""Runs inside Pyodide, from packages.mjs. Packs the standard library and the wheels as bytecode.

A reader's browser would otherwise spend most of its first answer compiling SymPy.
"""

import ast
import marshal
import re
import sys
import warnings
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

UNUSED = re.compile(
    r"/(tests|benchmarks|include|_pyinstaller)/|_tests\.|\.(pyi|pxd|a)$|^[^/]*\.data/"
)
HEADER = MAGIC_NUMBER + bytes(12)


def bytecode(source: bytes, name: str) -> bytes:
    code = abridged(source) if name.startswith("sympy/") else source
    return HEADER + marshal.dumps(compile(code, name, "exec"))


def abridged(source: bytes) -> ast.Module:
    """A module whose docstrings keep only their first paragraph. SymPy's are long."""
    module = ast.parse(source)
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and (text := ast.get_docstring(node)):
            node.body[0].value.value = text.partition("\n\n")[0]
    return module


def pack(archives: list[Path], target: Path) -> None:
    with ZipFile(target, "w", ZIP_DEFLATED, compresslevel=9) as packed:
        for archive in map(ZipFile, archives):
            for name in archive.namelist():
                if name.endswith("/") or UNUSED.search(name):
                    continue
                if name.endswith(".py"):
                    packed.writestr(f"{name}c", bytecode(archive.read(name), name))
                else:
                    packed.writestr(name, archive.read(name))


warnings.simplefilter("ignore", SyntaxWarning)
pack([Path(path) for path in sys.path if path.endswith(".zip")], Path("/target/stdlib.zip"))
pack(sorted(Path("/wheels").glob("*.whl")), Path("/target/packages.zip"))
