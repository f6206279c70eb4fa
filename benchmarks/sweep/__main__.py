"""Time every public call at a usual size, and at ten times it along each of its axes.

Run ``python -m benchmarks.sweep``, on Linux. Words after it pick the rows that contain them all,
as in ``python -m benchmarks.sweep vuong levels``.
"""

import gc
import importlib
import os
import pkgutil
import resource
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from multiprocessing import Pipe
from typing import NamedTuple

import klic_lab as kl
from benchmarks.sweep.cases import cases
from benchmarks.sweep.subjects import Subjects, subjects

MOST_SECONDS = 30
MOST_BYTES = 6 * 2**30
WORST = 12


class Cost(NamedTuple):
    """CPU time, with that of any processes waited for, and peak memory beyond the arguments'."""

    seconds: float
    megabytes: float
    failure: str = ""


class Row(NamedTuple):
    """A call along one axis, on which the job needs time in proportion to size ** power."""

    call: str
    axis: str
    power: int
    usual: Cost
    large: Cost

    @property
    def excess(self) -> float:
        """How many times faster than the job needs its time or its memory grew.

        Costs too small to measure well are rounded up. No job's memory needs more than a square.
        """
        time = self.large.seconds / max(self.usual.seconds, 0.01) / 10**self.power
        memory = self.large.megabytes / max(self.usual.megabytes, 20) / 10 ** min(self.power, 2)
        return max(time, memory)

    def __str__(self) -> str:
        costs = "".join(
            f"{c.seconds:8.3f} s{c.megabytes:6.0f} MB" for c in (self.usual, self.large)
        )
        growth = f"{self.axis}^{self.power}" * bool(self.axis)
        failure = self.usual.failure or self.large.failure
        return f"{growth:<11}{costs}{self.excess:7.1f}  {self.call}  {failure}"


def measure(call: str, among: Subjects) -> Cost:
    """In a fork, so that no call finds another's results cached, and a runaway can be stopped."""
    arguments, (reader, writer) = among.for_call(call), Pipe(duplex=False)
    gc.freeze()
    if child := os.fork():
        writer.close()
        os.waitpid(child, 0)
        return reader.recv()
    try:
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, resource.RLIM_INFINITY))
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        before, failure = _spent(), ""
        try:
            with open(os.devnull, "w") as null, redirect_stdout(null), redirect_stderr(null):
                eval(call, arguments)
        except KeyboardInterrupt:
            failure = "STOPPED"
        except Exception as error:
            failure = f"FAILED, {getattr(error, 'cause', type(error).__name__)}: {error}"[:200]
        after = _spent()
        writer.send(
            Cost(after.seconds - before.seconds, after.megabytes - before.megabytes, failure)
        )
    finally:
        os._exit(0)


def _spent() -> Cost:
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    seconds = sum(part.ru_utime + part.ru_stime for part in (own, children))
    return Cost(seconds, own.ru_maxrss / 1024)


def sweep(words: list[str]) -> Iterator[Row]:
    for call, powers in cases():
        axes = [axis for axis in powers or [""] if all(w in f"{call} {axis}" for w in words)]
        if axes == [""]:
            yield Row(call, "", 0, cost := measure(call, subjects()), cost)
            continue
        usual: dict[Subjects, Cost] = {}
        for axis in axes:
            small, large = subjects(axis), subjects(axis, 10)
            if not usual and small.warms_up(call):
                with suppress(kl.KlicError):
                    eval(call, Subjects(rows=800, replicates=20).for_call(call))
            usual[small] = usual.get(small) or measure(call, small)
            yield Row(call, axis, powers[axis], usual[small], measure(call, large))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["TQDM_DISABLE"] = "1"
    for module in pkgutil.walk_packages(kl.__path__, "klic_lab."):
        if ".published" not in module.name:
            importlib.import_module(module.name)
    print(f"{'Needs':<11}{'Usual size':>19}{'Ten times it':>19} Excess  Call")
    rows = []
    for row in sweep(sys.argv[1:]):
        print(row, flush=True)
        rows.append(row)
    for title, key in [
        ("The longest waits", lambda row: row.large.seconds),
        ("The most memory", lambda row: row.large.megabytes),
        ("The most growth beyond need", lambda row: row.excess),
    ] * (len(rows) > WORST):
        print(f"\n{title}", *sorted(rows, key=key, reverse=True)[:WORST], sep="\n")
    sys.exit(any(row.usual.failure or row.large.failure for row in rows))
