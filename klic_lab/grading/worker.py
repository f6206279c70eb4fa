"""Runs one notebook's cells in IPython, inside the sandbox: a line of JSON in, a line out.

Students' code shares this process, so the grader takes every reply as the student's own claim.
"""

import ast
import base64
import contextlib
import gc
import io
import json
import numbers
import os
import re
import resource
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

MOST_TEXT = 10_000
MOST_DISPLAYED = 2_000_000
INSTALLS = re.compile(r"\b(pip[\d.]*|conda|mamba)\b.* (install|uninstall)\b")


class Output(io.TextIOBase):
    """The start of what the current cell printed and displayed."""

    encoding = "utf-8"

    def start(self) -> None:
        self.text = ""
        self.displays: list[dict[str, str]] = []
        self.room = MOST_DISPLAYED
        self.value = ""

    def write(self, text: str) -> int:
        if len(self.text) < MOST_TEXT:
            self.text += text[: MOST_TEXT - len(self.text)]
        return len(text)

    def display(self, data: dict[str, Any]) -> None:
        kinds = ("text/plain", "text/markdown", "text/latex", "image/png")
        kept = {kind: data[kind] for kind in kinds if isinstance(data.get(kind), str)}
        self.room -= 1000 + sum(map(len, kept.values()))
        if self.room > 0:
            self.displays.append(kept)


output = Output()


class Publisher(DisplayPublisher):
    def publish(self, data: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        output.display(json.loads(json.dumps(data, default=_base64)))


class ValueHook(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, Any], md_dict: Any = None) -> None:
        output.display(format_dict)
        output.value = format_dict.get("text/plain", "")


class Shell(InteractiveShell):
    def enable_gui(self, gui: str | None = None) -> None:
        """There is no screen, but ``%matplotlib`` must not fail."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[Any, Any]:
        """Figures are drawn inline, whichever backend a student asks for."""
        return super().enable_matplotlib("inline")

    def system(self, cmd: str) -> None:
        """Notebooks install what they need, but grading must not change the lecturer's Python."""
        if INSTALLS.search(cmd):
            print("Nothing is installed during grading.")
        else:
            super().system(cmd)

    def _tee(self, channel: str) -> Any:
        """IPython would keep an unbounded copy of everything printed."""
        return contextlib.nullcontext()

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """Errors go in the reply; formatting a deep traceback is slow."""


def _base64(value: object) -> str | None:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else None


first_meanings: dict[str, Any] = {}


@contextlib.contextmanager
def shadowed_names_restored(shell: Shell, source: str) -> Iterator[None]:
    """After a student's ``kl = 0.3``, let ``kl.fit`` still mean the library for this one cell."""
    names, theirs = shell.user_ns, {}
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(shell.transform_cell(source))):
            match node:
                case ast.Attribute(ast.Name(name), part) if (
                    name in first_meanings and name in names
                ):
                    if part not in dir(names[name]) and part in dir(first_meanings[name]):
                        theirs[name], names[name] = names[name], first_meanings[name]
    yield
    names.update({n: value for n, value in theirs.items() if names.get(n) is first_meanings[n]})
    for name, value in list(names.items()):
        if isinstance(value, ModuleType) or type(value).__name__ == "Lab":
            first_meanings.setdefault(name, value)


def collect_answers() -> dict[str, dict[str, str]]:
    """What the cell's checks stated, by id and question."""
    waiting = getattr(sys.modules.get("klic_lab.exercises.handout"), "STATED", {})
    return {student: waiting.pop(student) for student in list(waiting)}


def run(shell: Shell, source: str, seconds: float) -> dict[str, Any]:
    late = threading.Event()

    def interrupt() -> None:
        late.set()
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    output.start()
    timer = threading.Timer(seconds, interrupt)
    timer.start()
    with shadowed_names_restored(shell, source):
        result = shell.run_cell(source, store_history=True)
        timer.cancel()
    error = result.error_before_exec or result.error_in_exec
    reply = {"printed": output.text, "displays": output.displays, "timed_out": late.is_set()}
    reply["stated"] = collect_answers()
    if error is not None:
        message = "".join(traceback.format_exception_only(error)).partition(": ")[2]
        return reply | {"error": type(error).__name__, "message": message.strip()[:MOST_TEXT]}
    if isinstance(result.result, numbers.Real) and not isinstance(result.result, bool):
        output.value = str(result.result)  # NumPy's own text would be np.float64(0.5).
    return reply | {"value": output.value[:100]}


def main(files: str, memory: str) -> None:
    gc.set_threshold(100_000)  # Collecting while the libraries load takes a fifth of the run.
    requests, replies = open(os.dup(0)), open(os.dup(1), "w")  # noqa: SIM115
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (int(memory), int(memory)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shutil.copytree(files, Path.home(), dirs_exist_ok=True)
    os.chdir(Path.home())
    sys.path.append(str(Path.home()))

    output.start()
    sys.stdout = sys.stderr = output
    shell = Shell.instance(
        config=Config(HistoryManager={"enabled": False}),
        display_pub_class=Publisher,
        displayhook_class=ValueHook,
    )
    assert shell.display_formatter
    shell.display_formatter.active_types = shell.display_formatter.format_types
    print("{}", file=replies, flush=True)
    for request in requests:
        print(json.dumps(run(shell, **json.loads(request))), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
