"""Judges stated answers outside the sandbox, in processes that alone hold the bank.

An answer is data, but a hostile formula can take any time or memory to evaluate. So the judge has
limits of its own, and is started again if an answer breaks them.
"""

import contextlib
import gc
import json
import os
import queue
import resource
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from klic_lab.errors import KlicError
from klic_lab.exercises import Chain, Expression, Function, Question
from klic_lab.exercises.banks import Bank
from klic_lab.exercises.handout import Handout, hand_out, published
from klic_lab.grading.answer_key import AnswerKey
from klic_lab.grading.notebooks import digest, printable

SECONDS = 60.0  # of processor time for one answer, so that a busy machine changes no mark
MEMORY = 2**31
PATIENCE = 1.0  # seconds to wait for a busy process, since another takes about as long to start
PRACTICE_NUMBERS = (
    "That is the answer for the practice numbers. Use the numbers that your id gives."
)


@dataclass(frozen=True)
class Ruling:
    """The verdict on one answer. ``slip`` is the lecturer's own message, if one applies."""

    status: str = "unattempted"
    message: str = ""
    slip: str = ""


class Judge:
    """One assignment's judge. ``memory`` holds its replies, so that a rerun repeats none."""

    def __init__(self, source: str, bank: Path | None, memory: dict[str, Any]) -> None:
        self.memory = memory
        self._command = [sys.executable, "-P", "-m", __name__, source, str(bank or "")]
        self._processes: list[subprocess.Popen] = []
        self._idle: queue.LifoQueue[subprocess.Popen] = queue.LifoQueue()
        self._starting, self._closed = threading.Lock(), False

    def handout(self) -> Handout:
        """The questions' forms, which is all of them that the sandbox sees."""
        reply = self._ask("handout")
        if "error" in reply:
            raise KlicError("invalid_input", reply["error"])
        return Handout(**reply["value"])

    def rule(self, name: str, stated: str, student: str, seed: int) -> Ruling:
        """The verdict on an answer, for one id's numbers and one seed's cases."""
        reply = self._ask("rule", name, stated, student, seed)
        return Ruling(*map(printable, reply.get("value") or ("unchecked", reply["error"])))

    def fits(self, name: str, stated: str, students: list[str]) -> list[str]:
        """The ids for whose numbers an answer is right."""
        return self._ask("fits", name, stated, students).get("value", [])

    def close(self) -> None:
        """End every process. Whoever still waits for a verdict is interrupted."""
        with self._starting:
            self._closed = True
        for process in self._processes:
            process.kill()
        with contextlib.suppress(queue.Empty):
            while True:
                _wait_for(self._idle.get_nowait())

    def _ask(self, *request: Any) -> dict[str, Any]:
        key = digest(*request)
        if key in self.memory:
            return self.memory[key]
        process = self._free_process()
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps([SECONDS, *request]), file=process.stdin, flush=True)
        if line := process.stdout.readline():
            self._idle.put(process)
            reply = json.loads(line)
            return reply if "error" in reply else self.memory.setdefault(key, reply)
        if _wait_for(process) == -signal.SIGPROF:
            return self.memory.setdefault(key, {"error": "The answer takes too long to judge."})
        if self._closed:
            raise KeyboardInterrupt
        return {"error": "The judge stopped without a verdict."}

    def _free_process(self) -> subprocess.Popen:
        with contextlib.suppress(queue.Empty):
            return self._idle.get(timeout=PATIENCE if self._processes else 0)
        with self._starting:
            if self._closed:
                raise KeyboardInterrupt
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                text=True,
                start_new_session=True,
            )
            self._processes.append(process)
            return process


def _wait_for(process: subprocess.Popen) -> int:
    """Close the pipes of a process that is ending, and give its exit status."""
    with contextlib.suppress(BrokenPipeError), process:
        pass
    return process.wait()


class Bench:
    """The judge's own side. Without a bank it has only the book's keys to the practice numbers."""

    def __init__(self, source: str, bank: str) -> None:
        self.source = source
        self.bank = Bank(Path(bank)) if bank else None
        self.course = self.bank or published(source)
        self.questions = cache(self.course.questions)
        self.answer_key = cache(self._answer_key)
        self.seconds = SECONDS
        self.accepted: set[tuple[str, str, str]] = set()

    def handout(self) -> dict[str, Any]:
        whole = hand_out(self.bank, self.source) if self.bank else published(self.source)
        return asdict(whole.sealed())

    def rule(self, name: str, stated: str, student: str, seed: int) -> tuple[str, ...]:
        question = self._question(name, student, seed)
        # Formulas are slow to compare, and much of a class writes the same one.
        pair = (name, stated, question.state(question.reference))
        if pair in self.accepted:
            return "right", ""
        with self._limit():
            status, message = question.rule(stated)
        if status == "right" and type(question) is Expression:
            self.accepted.add(pair)
        if status == "recorded":
            return "unchecked", "An id's own numbers can be judged only with --solutions."
        slip = message if message in question.slips else ""
        if status == "wrong" and isinstance(question, Chain):
            return status, f"{message}\n\n{question.working(stated)}", slip
        if status == "wrong" and student and not slip and self.fits(name, stated, [""]):
            return status, PRACTICE_NUMBERS, PRACTICE_NUMBERS
        return status, message, slip

    def fits(self, name: str, stated: str, students: list[str]) -> list[str]:
        key = self.answer_key(name, tuple(students))
        with self._limit():
            return key.students_of(stated)

    def _answer_key(self, name: str, students: tuple[str, ...]) -> AnswerKey:
        return AnswerKey({student: self._question(name, student, 0) for student in students})

    def _question(self, name: str, student: str, seed: int) -> Question:
        """A question with its answers worked out, so that their time is not the student's."""
        question = self.questions(student)[name]
        if isinstance(question, Function) and question.cases is None:
            question = replace(question)
            self.course.givens.supply_cases({name: question}, seed)
        question.state(question.reference), question.wrong_answers
        return question

    @contextlib.contextmanager
    def _limit(self) -> Iterator[None]:
        # The signal ends the process, which nothing else can do to one huge multiplication.
        signal.setitimer(signal.ITIMER_PROF, self.seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def serve(source: str, bank: str) -> None:
    """Answer each line of JSON with another."""
    replies = open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A bank may print.
    gc.set_threshold(100_000)  # as in the worker
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    if bank:
        os.chdir(Path(bank).parent)
        sys.path.insert(0, os.getcwd())
    bench = None
    for line in sys.stdin:
        try:
            bench = bench or Bench(source, bank)
            bench.seconds, method, *arguments = json.loads(line)
            reply = {"value": getattr(bench, method)(*arguments)}
        except KlicError as error:
            reply = {"error": str(error)}
        except Exception as error:
            reply = {"error": f"The judge met {type(error).__name__}."}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
