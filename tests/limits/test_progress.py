"""Slow work shows one bar and stops on Ctrl-C, and quick work shows nothing."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from unittest import mock

import psutil
import pytest
from jupyter_client.manager import run_kernel

import klic_lab as kl
from klic_lab import progress
from klic_lab.progress import Progress, shows_progress

WAITS = kl.Exponential(1)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)


def wait_for(words, capsys):
    shown, deadline = "", time.monotonic() + 60
    while words not in shown:
        assert time.monotonic() < deadline, shown
        time.sleep(0.05)
        shown += capsys.readouterr().err
    return shown


def test_quick_work_prints_nothing(capsys):
    kl.bootstrap(kl.fit(kl.Exponential, [1, 2, 4]), reps=50)
    with Progress("Waiting"):
        time.sleep(0.6)
    assert capsys.readouterr() == ("", "")


def test_work_within_work_shares_one_line_which_is_wiped(impatient, capsys):
    with Progress("Outer"):
        shown = wait_for("Outer [", capsys)
        with Progress("Middle", 4000) as middle, Progress("Inner", 9):
            middle.done = 1000
            shown += wait_for("1,000/4,000", capsys)
    shown += capsys.readouterr().err
    assert "Middle:  25%" in shown and "\n" not in shown and "Inner" not in shown
    assert shown.endswith("\r") and not shown.split("\r")[-2].strip()


def test_an_error_ends_the_bar(impatient, capsys):
    @shows_progress("Failing")
    def fail():
        wait_for("Failing", capsys)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    capsys.readouterr()
    time.sleep(0.6)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_start_that_failed_costs_later_work_no_bar(error, impatient, capsys):
    while progress._watched.locked():
        time.sleep(0.05)
    failing = mock.patch.object(threading.Thread, "start", side_effect=error)
    with failing, suppress(KeyboardInterrupt), Progress("Unseen"):
        pass
    with Progress("Seen"):
        assert "Unseen" not in wait_for("Seen", capsys)


def test_a_screen_that_failed_costs_later_work_no_bar(impatient, capsys, monkeypatch):
    failed = threading.Event()
    monkeypatch.setattr(threading, "excepthook", lambda error: failed.set())
    with mock.patch.object(progress, "_screen", side_effect=OSError), Progress("Unseen"):
        assert failed.wait(60)
    with Progress("Seen"):
        assert "Unseen" not in wait_for("Seen", capsys)


@pytest.mark.parametrize("by_variable", [True, False])
def test_it_can_be_switched_off(by_variable, impatient, capsys, monkeypatch):
    if by_variable:
        monkeypatch.setenv("TQDM_DISABLE", "1")
    slow = shows_progress("Inner")(lambda fit: time.sleep(0.8))
    kl.simulate(kl.Exponential, WAITS, n=5, reps=1, statistic=slow, progress=by_variable)
    assert capsys.readouterr() == ("", "")


def test_a_notebook_gets_an_output_that_is_emptied_and_nothing_on_stderr(impatient):
    code = """
import time
from klic_lab import progress
progress.QUIET_SECONDS = 0
with progress.Progress("Counting", 4) as work:
    while work._bar is None:
        time.sleep(0.05)
"""
    messages = []
    with run_kernel() as kernel:
        kernel.execute_interactive(code, output_hook=messages.append, timeout=120)
    assert not {"stream", "error"} & {message["msg_type"] for message in messages}
    texts = [m["content"]["data"]["text/plain"] for m in messages if "display" in m["msg_type"]]
    assert any("0/4" in text for text in texts) and texts[-1] == ""


SCRIPT = """
import signal, sys
import numpy as np
import klic_lab as kl
from klic_lab import progress

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
noise = np.random.default_rng(0).standard_t(4, (20_000, 150))
y, fit = noise[:, 0], kl.fit(kl.Normal, noise[:, 0])
cone = kl.Cone(noise[:30, :20], np.eye(20))
progress.QUIET_SECONDS = 0.3
for line in sys.stdin:
    try:
        eval(line)
    except KeyboardInterrupt:
        print("stopped", flush=True)
    else:
        print("finished", flush=True)
"""
SLOW = {
    "kl.fit(kl.Cauchy, y, noise[:, 1:], event=noise[:, 1] < 1)": "Fitting Cauchy",
    "kl.bootstrap(fit, reps=100_000)": "/100,000",
    "kl.information_matrix_test(fit, reps=30_000)": "/30,000",
    "kl.confidence_set(noise[:, :5], reps=300_000)": "/300,000",
    "kl.best_subset(kl.fit(kl.Laplace, y[:300], noise[:300, 1:18]))": "/131,071",
    "kl.project(kl.NegativeBinomial, kl.NegativeBinomial(1e7, 1e-3))": "closest member",
    "kl.moments(kl.Poisson(3), sum(kl.Poisson(3).x ** j for j in range(60)) ** 2).mean": "Deriving",
    "cone.law(reps=10**6)": "/1,000,000",
    "kl.simulate(kl.Weibull, kl.Gamma(2, 1), n=1000, reps=10**7, n_jobs=2)": " [1-9][0-9,]*/10,",
}


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGINT to send.")
def test_slow_calls_show_a_bar_and_stop_on_ctrl_c(impatient):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SCRIPT], **pipes) as child:
        try:
            process = psutil.Process(child.pid)
            for call, words in SLOW.items():
                os.write(child.stdin.fileno(), f"{call}\n".encode())
                shown = b""
                while not re.search(words.encode(), shown):
                    shown += (more := os.read(child.stderr.fileno(), 4096))
                    assert more, shown.decode()
                workers = [p for p in process.children() if "popen_loky" in " ".join(p.cmdline())]
                before = sum(process.cpu_times()[:2])
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == b"stopped\n", call
                assert sum(process.cpu_times()[:2]) - before < 2, call
            assert len(workers) == 2 and not any(worker.is_running() for worker in workers)
        finally:
            child.kill()
