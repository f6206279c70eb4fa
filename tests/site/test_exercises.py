"""Every question of every exercise page, answered in Chromium."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

from klic_lab.exercises import Chain, Function, Written
from klic_lab.exercises.handout import names, published
from tests.site.answering import answer, box, open_exercises, run

ROOT = Path(__file__).parents[2]
NEED_THE_NOTEBOOK = {"any-curve"}  # Its cases are SciPy's laws.

# The masters' functions run in the pad once their few calls to SciPy are replaced.
WITHOUT_SCIPY = {
    "digamma(shape)": "float(mp.digamma(shape))",
    "special.gammaln": "np.vectorize(math.lgamma)",
    "stats.norm.cdf": "np.vectorize(mp.ncdf, [float])",
    "stats.poisson.logpmf(counts, others)": (
        "(counts * np.log(others) - others - np.vectorize(math.lgamma)(counts + 1))"
    ),
    "optimize.minimize_scalar(loss, bounds=(best - 0.01, best + 0.01)).x": (
        "min(np.linspace(best - 0.01, best + 0.01, 2001), key=loss)"
    ),
}
LEAST_DIVERGENCE = """
def least_divergence(share, shapes, scales):
    w, a, b = np.array([share, 1 - share]), np.array(shapes), np.array(scales)
    t = np.linspace(-90, 14, 100_001)
    u = (np.exp(t)[:, None] / b) ** a
    mass = np.maximum((a * u * np.exp(-u)) @ w, 1e-300)
    mean = w @ (b * np.vectorize(math.gamma)(1 + 1 / a))
    return 1 + np.log(mean) + np.trapezoid(mass * (np.log(mass) - t), t)
"""


def solution(notebook, name):
    """The master's own function."""
    if (notebook, name) == ("weibull-mixture", "divergence"):
        return LEAST_DIVERGENCE
    cells = json.loads((ROOT / "solutions" / notebook / f"{notebook}.ipynb").read_bytes())["cells"]
    code = next("".join(cell["source"]) for cell in cells if cell["id"] == f"{name}-answer")
    for theirs, ours in WITHOUT_SCIPY.items():
        code = code.replace(theirs, ours)
    return code


def replaying(code, results):
    """A function of the same name that returns these results in turn."""
    name = re.search(r"def (\w+)", code)[1]
    listed = [np.asarray(result, float).tolist() for result in results]
    return f"from math import inf, nan\nresults = iter({listed})\n{name} = lambda *_: next(results)"


def as_typed(question, value):
    if isinstance(question, Chain):
        return ["\n".join(value)]
    entries = np.array(sorted(value) if isinstance(value, set) else value, object).ravel()
    return [
        str(x).replace("**", "^") if isinstance(x, sp.Basic | str) else f"{x:.7g}" for x in entries
    ]


def plain_words(markdown):
    """The longest stretch of a message that has no mathematics or markup."""
    return max(re.split(r"\$[^$]*\$|[`*\n]", markdown), key=len).strip()


@pytest.mark.parametrize("notebook", names())
def test_each_question_accepts_its_answer_and_names_its_slips(browser, address, notebook):
    with browser.new_page() as page:
        # A reader who saves data has nothing judged ahead, which here would be done twice.
        page.add_init_script("Object.defineProperty(navigator.connection, 'saveData', {value: 1})")
        open_exercises(page, address, notebook)
        total, faults = 0, []
        for name, question in published(notebook).questions().items():
            here = box(page, name)
            if isinstance(question, Written):
                assert here.get_attribute("data-kind") == "written"
                continue
            if name in NEED_THE_NOTEBOOK:
                assert "needs the notebook" in here.text_content()
                continue
            if isinstance(question, Function):
                right = [solution(notebook, name)]
                slips = {m: [replaying(*right, slip)] for m, slip in question.slips.items()}
            else:
                right = as_typed(question, question.reference)
                slips = {m: as_typed(question, s) for m, s in question.wrong_answers.items()}
            for message, slip in slips.items():
                status, words = answer(here, *slip)
                if status != "wrong" or plain_words(message) not in words:
                    faults.append((name, slip, words))
            status, words = answer(here, *right)
            if status != "right":
                faults.append((name, right, words))
            total += question.points
        assert faults == []
        assert page.locator(".klic-total").text_content() == f"{total:g} of {total:g} points"
        assert page.locator("mjx-merror, mtext[mathcolor=red]").count() == 0

        # Whatever a pad is said to hold, it holds.
        data = json.loads(page.locator("#klic-exercises").text_content())
        last = [q for q in data["questions"] if q["kind"] in ("number", "formula")][-1]
        held = {
            n
            for q in data["questions"][: data["questions"].index(last)]
            for n in q.get("names", ())
        }
        assert (
            run(box(page, last["name"]), f"{[*held, *last['names']]} - globals().keys()")
            == "set()\n"
        )
