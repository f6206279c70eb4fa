"""The drill's answers against quadrature, and its slips."""

from itertools import product

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats

from klic_lab import KlicError
from klic_lab.page.workbench import drill, judge_drill
from klic_lab.page.workbench.drilling import exercise_numbered, questions_numbered
from klic_lab.page.workbench.pairs import FIGURES, PAIRS, pair_numbered
from tests.page.trees import formulas, words

VALUES = {"a": 2.5, "b": 1.5, "m": 1.8, "s": 0.7, "n": 4, "p": 0.3, "w": 0.2}
# Each model again, from the name that the student is given.
MODELS = {
    "an exponential with mean θ": lambda t: stats.expon(scale=t).logpdf,
    "an exponential with rate θ": lambda t: stats.expon(scale=1 / t).logpdf,
    "a gamma with shape 2 and scale θ": lambda t: stats.gamma(2, scale=t).logpdf,
    "a Rayleigh": lambda t: stats.rayleigh(scale=np.sqrt(t / 2)).logpdf,
    "a Poisson with mean θ": lambda t: stats.poisson(t).logpmf,
    "a Poisson with log-mean θ": lambda t: stats.poisson(np.exp(t)).logpmf,
    "a geometric": lambda t: stats.geom(t, loc=-1).logpmf,
    "a binomial": lambda t: stats.binom(5, t).logpmf,
    "a normal with mean θ and variance 2": lambda t: stats.norm(t, np.sqrt(2)).logpdf,
    "a normal with variance θ": lambda t: stats.norm(0, np.sqrt(t)).logpdf,
    "a normal with variance θ²": lambda t: stats.norm(0, t).logpdf,
    "a Laplace": lambda t: stats.laplace(0, t).logpdf,
}


def nodes_of(truth):
    """Values and their weights, by a sum or by Gauss's rule on panels that meet at 0."""
    low, high = np.clip(np.array(truth.support, float), -200, 200)
    if truth.discrete:
        x = np.arange(low, high + 1)
        return x, truth.pdf(x)
    ends = np.unique(
        np.clip(np.r_[0, np.outer([-1, 1], np.geomspace(1e-9, 200, 200)).ravel()], low, high)
    )
    u, w = np.polynomial.legendre.leggauss(30)
    half = np.diff(ends)[:, None] / 2
    x = (ends[:-1, None] + half * (1 + u)).ravel()
    return x, (half * w).ravel() * truth.pdf(x)


def number_of(model, truth, in_letters=True):
    place = next(i for i, (f, g) in enumerate(PAIRS) if (f.name, g) == (model, truth))
    return str(place + len(PAIRS) * (place % 2 == in_letters))


@pytest.mark.parametrize(("model", "truth"), [(model.name, truth) for model, truth in PAIRS])
def test_answers_agree_with_quadrature(model, truth):
    d, model = exercise_numbered(number_of(model, truth)).d, MODELS[model]
    point = {symbol: VALUES[symbol.name] for symbol in d.symbols}
    answers = [float(answer.subs(point)) for answer in (d.params["theta"], d.I[0], d.J[0])]
    x, weights = nodes_of(d.truth.subs(point))
    h = 1e-4 * (abs(answers[0]) or 1)

    def score(t):
        return (model(t + h)(x) - model(t - h)(x)) / (2 * h)

    best = optimize.brentq(lambda t: weights @ score(t), answers[0] - 500 * h, answers[0] + 500 * h)
    I = weights @ (score(best - h) - score(best + h)) / (2 * h)
    assert answers == pytest.approx([best, I, weights @ score(best) ** 2], rel=1e-4, abs=1e-7)
    for figures in product(*(map(sp.Rational, FIGURES[s.name].split()) for s in d.symbols)):
        assert abs((d.J[0] / d.I[0]).subs(zip(d.symbols, figures, strict=True)) - 1) > 0.01


@pytest.mark.parametrize("number", range(0, len(PAIRS), 5))
def test_the_answer_is_accepted_and_each_slip_earns_its_own_message(number):
    for name, question in questions_numbered(str(number)).items():
        assert judge_drill(str(number), name, str(question.answer))["status"] == "right"
        assert len(question.slips) >= (name != "theta") * 3
        for message, slip in question.slips.items():
            assert question.judge(str(slip)) == ("wrong", message)


@pytest.mark.parametrize(
    ("question", "answer", "verdict"),
    [
        ("theta", "ab", "Right"),
        ("theta", "θ* = b*a", "Right"),
        ("theta", "b", "the truth's own scale"),
        ("theta", "1/(ab)", r"1/\theta_g"),
        ("theta", "E[X]", "Work out each"),
        ("theta", " ", "Not attempted"),
        ("I", r"I = \frac{1}{a^2 b^2}", "Right"),
        ("I", "1/(a^3 b^2)", "That is J."),
        ("I", "-(ab)^-2", "minus that"),
        ("I", "1/b^2", "the truth's scale for θ"),
        ("I", "1/theta^2", "Now put in the value"),
        ("I", "2ab/θ_g^3 - 1/θ_g^2", "Now put in the value"),
        ("I", "2x/θ^3 - 1/θ^2", "should not depend on x"),
        ("J", "1/(a^3 b^2)", "Right"),
        ("J", "1/θ^2", "under the model"),
        ("J", "a(a+1)b^2/(ab)^4", "second moment"),
        ("J", "1/a", "squared"),
        ("J", "a b^2", "the variance of X"),
        ("J", "a + b", "differs from the right answer"),
        ("J", "1/(a^3 b^2", "closing bracket"),
    ],
)
def test_an_exponential_for_a_gamma_by_pencil(question, answer, verdict):
    result = judge_drill(number_of("an exponential with mean θ", "Gamma a b"), question, answer)
    assert verdict in words(result["verdict"])
    assert (result["status"] == "right") == (verdict == "Right")


def test_a_number_may_be_rounded_to_four_digits():
    number = number_of("a Laplace", "Normal 0 s", in_letters=False)
    right = stats.halfnorm(scale=int(pair_numbered(int(number))[1]["truth.sd"])).mean()
    assert judge_drill(number, "theta", f"{right:.4g}")["status"] == "right"
    assert judge_drill(number, "theta", f"{right:.4g}".replace(".", ","), True)["status"] == "right"
    assert "more digits" in words(judge_drill(number, "theta", f"{1.01 * right:.4g}")["verdict"])


def test_a_right_answer_with_too_few_digits_is_called_close():
    in_letters = number_of("a Laplace", "Normal 0 s")
    for answer, verdict in [("0.8 s", "close"), ("0.9 s", "differs"), ("θ ≈ s√(2/π)", "Right")]:
        assert verdict in words(judge_drill(in_letters, "theta", answer)["verdict"])


def test_hints_and_working_follow_the_pair():
    found = drill(number_of("a normal with variance θ", "Laplace 0 b"))
    assert "Laplace(loc = 0, scale = b)" in words(found["statement"])
    assert formulas(found["hints"]["J"][-1]) == ["X^{2}", r"\displaystyle 20 b^{4}"]
    assert formulas(found["working"][-1])[-1] == r"J = \frac{5}{16 b^{4}}"
    assert "x" not in "".join(formulas(found["working"][3:]))


def test_a_number_keeps_its_pair_and_no_pair_comes_again_soon():
    assert pair_numbered(2)[0].name == "a Poisson with log-mean θ"
    assert pair_numbered(2)[1]["truth"] == "Geometric"
    assert len({str(pair_numbered(n)) for n in range(1234, 1234 + 96)}) == 96
    with pytest.raises(KlicError, match="whole number"):
        drill("1e9")
