"""The sweep in benchmarks/sweep reaches every public function, and measures what it says."""

import inspect
import re

import pytest

import klic_lab as kl
from benchmarks.sweep.__main__ import Cost, Row
from benchmarks.sweep.cases import NOT_SWEPT, cases
from benchmarks.sweep.subjects import USUAL, Subjects
from klic_lab import exercises
from klic_lab.grading.cli import main

CALLS = "\n".join(call for call, _ in cases())


def test_every_public_function_has_a_case_or_a_reason():
    modules = {"kl": kl, "kl.plots": kl.plots, "kl.datasets": kl.datasets, "exercises": exercises}
    public = {
        f"{prefix}.{name}"
        for prefix, module in modules.items()
        for name in module.__all__
        if inspect.isfunction(getattr(module, name))
    }
    swept = set(re.findall(r"([\w.]+)\(", CALLS)) | {f"kl.datasets.{n}" for n in Subjects.data_sets}
    assert public - swept == set(NOT_SWEPT)


def test_every_command_has_a_case(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    commands = re.search(r"\{(.*?)\}", capsys.readouterr().out)[1].split(",")
    assert set(commands) == set(re.findall(r'command\("(\w+)"', CALLS))


def test_every_axis_has_a_size_and_a_case():
    assert {axis for _, powers in cases() for axis in powers} == set(USUAL)


def test_excess_is_growth_over_what_the_job_needs():
    usual, square = Cost(1, 100), Cost(100, 100)
    assert Row("", "rows", 1, usual, square).excess == 10
    assert Row("", "columns", 2, usual, square).excess == 1
    assert Row("", "rows", 1, usual, Cost(1, 5000)).excess == 5
