"""The pad: a student's own Python, which a page runs apart from the one that judges its boxes.

Each run starts from the question's givens alone, so the code on the screen is all there is.
"""

import ast
import builtins
import io
import linecache
import math
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from types import SimpleNamespace
from typing import Any

import mpmath as mp
import numpy as np
import sympy as sp

from klic_lab.exercises.encoding import Json, decode
from klic_lab.exercises.givens import Givens
from klic_lab.exercises.keys import from_key

from .answers import LONGEST, feedback, unread

FILE = "<pad>"
MOST_OUTPUT = 10_000  # characters
TOOLS = {"np": np, "sp": sp, "mp": mp, "math": math}
# Names that the notebooks import.
ABSENT = {"kl", "pd", "plt", "stats", "special", "optimize", "integrate", "digamma"}
ONLY_THESE = "The pad has NumPy, SymPy and mpmath: see “Without SciPy”, or use the notebook."

RECIPES = {
    "stats.norm.cdf(x)": "mp.ncdf(x)",
    "stats.norm.ppf(p)": "2**0.5 * mp.erfinv(2*p - 1)",
    "stats.chi2.sf(x, k)": "mp.gammainc(k/2, x/2) / mp.gamma(k/2)",
    "stats.poisson.logpmf(k, x)": "k*math.log(x) - x - math.lgamma(k + 1)",
    "stats.t.sf(abs(x), k)": "mp.betainc(k/2, 0.5, 0, k/(k + x*x), regularized=True) / 2",
    "special.gammaln(x)": "math.lgamma(x)",
    "special.digamma(x)": "mp.digamma(x)",
    "integrate.quad(f, a, b)[0]": "mp.quad(f, [a, b])",
    "optimize.brentq(f, a, b)": 'mp.findroot(f, (a, b), "anderson")',
}
"""What stands in for the parts of SciPy that the exercises use most."""


class Output(io.StringIO):
    """What the code prints, up to a limit, so that an endless loop cannot fill the memory."""

    def write(self, text: str) -> int:
        room = MOST_OUTPUT - self.tell()
        if room >= 0:
            super().write(text if len(text) <= room else f"{text[:room]}\n(No more is shown.)\n")
        return len(text)


def run(code: str, givens: list[Json], source: str = "", variable: str = "") -> dict[str, Any]:
    """Run some code, and show the value of its last line as a notebook does.

    Args:
        givens: The notebook's supplied cells so far, each as ``values`` and perhaps ``code``.
        source: The text of ``givens.py``, which that code may need.
        variable: The notebook's name for the answer.

    Returns:
        The ``output`` and any ``error`` as text, and the ``answer`` if the code set that
        variable: a text for each field of the box.

    Examples:
        >>> from klic_lab.page.pad import run
        >>> run("half = n / 2\\nhalf", [{"values": {"n": 3}}], variable="half")
        {'output': '1.5\\n', 'error': '', 'answer': ['1.5']}
    """
    names = _names(givens, source)
    supplied = names.get(variable)
    with _watched() as output:
        error = _execute(code, names)
    is_set = not error and names.get(variable) is not supplied
    answer = _as_fields(names.get(variable)) if is_set else None
    return {"output": output.getvalue(), "error": error, "answer": answer}


def check(
    code: str, givens: list[Json], source: str, variable: str, name: str, key: Json
) -> dict[str, Any]:
    """Run some code, and judge the function ``variable`` that it defines for question ``name``.

    Returns:
        The ``output`` and ``error`` of ``run``, with what ``answers.check`` returns.
    """
    question = from_key(key)
    Givens(source).supply_cases({name: question}, 0)
    names = _names(givens, source)
    with _watched() as output:
        if error := _execute(code, names):
            problem = "Your code stopped with the error above."
        elif variable not in names:
            problem = f"Your code should define `{variable}`."
        else:
            return feedback(question, names[variable]) | {"output": output.getvalue(), "error": ""}
    return unread(problem) | {"output": output.getvalue(), "error": error}


def recipes() -> str:
    """``RECIPES`` as Markdown."""
    lines = "\n\n".join(f"# {theirs}\n{ours}" for theirs, ours in RECIPES.items())
    return (
        f"```\n{lines}\n```\n\nEach takes single numbers, and `float(...)` makes its result an "
        "ordinary one. For arrays, use `np.vectorize(mp.ncdf, [float])(x)`. To invert one, find a "
        "root. Fitting with `kl.fit` needs the notebook."
    )


def _names(givens: list[Json], source: str) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": "__main__", **TOOLS}
    for cell in givens:
        if "code" in cell:
            with redirect_stdout(Output()), suppress(ImportError, NameError):  # It needs more.
                exec(cell["code"], {"lab": SimpleNamespace(given=Givens(source).of(""))}, names)
        names |= {name: decode(value) for name, value in cell["values"].items()}
    return names


@contextmanager
def _watched() -> Iterator[Output]:
    """Collect what is printed, and afterwards undo such accidents as ``np.mean = 3``."""
    modules = [*TOOLS.values(), np.linalg, np.random, builtins]
    saved = [(vars(module), dict(vars(module))) for module in modules]
    output = Output()
    with (
        redirect_stdout(output),
        redirect_stderr(output),
        warnings.catch_warnings(action="default"),
        np.errstate(**np.geterr()),
        np.printoptions(legacy="1.25"),  # 0.5, and not np.float64(0.5)
        mp.workprec(mp.mp.prec),
    ):
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}")
        try:
            yield output
        finally:
            for contents, before in saved:
                contents.update(before)


def _execute(code: str, names: dict[str, Any]) -> str:
    """The error that stopped the code, or ""."""
    try:
        module = _parsed(code)
        last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
        exec(compile(module, FILE, "exec"), names)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), FILE, "eval"), names)
            if value is not None:
                print(repr(value))
    except BaseException as error:  # exit() must not end the pad's Python.
        return _explained(error)
    return ""


def _parsed(code: str) -> ast.Module:
    try:
        module = ast.parse(code, FILE)
    except SyntaxError:  # Perhaps a phone has changed the punctuation.
        code = code.translate(str.maketrans("“”‘’−–×\xa0", "\"\"''--* ")).replace("…", "...")
        module = ast.parse(code, FILE)
    linecache.cache[FILE] = (len(code), None, code.splitlines(keepends=True), FILE)
    return module


def _explained(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"Line {error.lineno}: {(error.text or '').strip()}\nSyntaxError: {error.msg}"
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == FILE]
    place = f"Line {own[-1].lineno}: {own[-1].line}\n" if own else ""
    words = f"{type(error).__name__}: {error}"[:1000]
    missing = getattr(error, "name", None)
    if isinstance(error, ModuleNotFoundError) or (type(error) is NameError and missing in ABSENT):
        words = f"There is no {missing} here. {ONLY_THESE}"
    return place + words


def _as_fields(value: Any) -> list[str] | None:
    """A value as a student would type it, or None if it is not numbers, formulas or words."""
    try:
        found = np.array(sorted(value) if isinstance(value, set) else value, object).ravel()
    except (TypeError, ValueError):
        return None
    kinds = (str, int, float, np.number, sp.Expr, mp.mpf)
    if not 0 < len(found) <= LONGEST or not all(isinstance(entry, kinds) for entry in found):
        return None
    is_float = (float, np.floating, sp.Float, mp.mpf)
    return [f"{float(x):.10g}" if isinstance(x, is_float) else str(x) for x in found]
