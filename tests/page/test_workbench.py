"""The workbench's Derive and Check my working, as the page calls them."""

import ast
import json
import subprocess
import sys
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
import sympy as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st

import klic_lab as kl
from klic_lab.families.catalogue import CATALOGUE
from klic_lab.families.letters import LETTERS
from klic_lab.page.workbench import check_working, derive
from klic_lab.page.workbench.call import call_to_derive
from klic_lab.page.workbench.call import example as example_of
from klic_lab.page.workbench.choice import BadField, read_choice
from tests.page.trees import formulas, words

WITHOUT_SCIPY = """
import json, sys
sys.modules.update(dict.fromkeys(["scipy", "pandas", "matplotlib", "formulaic", "tqdm"]))
from klic_lab.page.calls import respond
for fields in json.load(sys.stdin):
    print(respond("workbench.derive", json.dumps({"fields": fields})))
"""


def in_a_browser(*choices):
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_SCIPY],
        input=json.dumps(choices),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr) == (0, "")
    return [json.loads(line)["result"] for line in run.stdout.splitlines()]


def typed(role, density, support="", parameters=""):
    fields = {"density": density, "support": support, "parameters": parameters}
    return {role: "typed"} | {f"{role}.{name}": text for name, text in fields.items()}


def run(call):
    """The value of a program's last line, and its variables."""
    *setup, last = call.splitlines()
    names = {}
    exec("\n".join(setup), names)
    return eval(last, names), names


def test_every_family_has_a_letter_for_each_parameter():
    assert {name: len(letters) for name, letters in LETTERS.items()} == {
        name: len(family.parameters) for name, family in CATALOGUE.items()
    }


def test_pairs_of_the_catalogue_give_steps_a_true_refusal_or_a_call_that_runs():
    """One pair in 23, which takes nearly every family as a model and as a truth."""
    choices = [{"model": f, "truth": g} for f, g in product(CATALOGUE, repeat=2)][3::23]
    results = in_a_browser(*choices)
    assert {result["status"] for result in results} == {"derived", "refused", "needs SciPy"}
    for choice, result in zip(choices, results, strict=True):
        if result["status"] == "needs SciPy":
            try:
                assert len(run(result["call"])[0].params), choice
            except kl.KlicError as refusal:  # A density can grow a spike on a count.
                assert refusal.cause == "unbounded" and CATALOGUE[choice["truth"]].discrete
        elif result["status"] == "derived":
            assert formulas(result["steps"][-1]) and "KL" in str(result["steps"]), choice
        else:  # Quadrature finds no answer either.
            pair = read_choice(choice)
            numbers = {s: {"N": 6, "u": 3}.get(s.name, 0.6) for s in pair.symbols}
            with pytest.raises(kl.KlicError) as refusal:
                kl.project(*pair.at({s: sp.S(v) for s, v in numbers.items()}).built())
            assert refusal.value.cause in ("support", "no_pseudo_true"), choice


def test_a_root_in_numbers_needs_scipy_and_the_call_finds_it():
    lognormal = {"truth": "LogNormal", "truth.meanlog": "0", "truth.sdlog": "1"}
    own = typed("model", "lambda^a x^(a-1) e^(-lambda x)/Gamma(a)", "x > 0", "a > 0, lambda > 0")
    gamma, by_hand = in_a_browser({"model": "Gamma"} | lognormal, own | lognormal)
    for result in (gamma, by_hand):
        assert result["status"] == "needs SciPy" and "need SciPy" in words(result["message"])
        assert "must solve" in words(result["steps"]) and "letters" in words(result["message"])
        # The gamma's shape solves log a − ψ(a) = log E X − E log X, which is 1/2 here.
        shape = run(result["call"])[0].params.iloc[0]
        assert np.log(shape) - float(sp.digamma(shape)) == pytest.approx(0.5)


def test_a_density_that_only_scipy_can_check_gets_a_call_with_values_in_range():
    model = typed("model", "exp(k cos(x))/(2pi besseli(0, k))", "-pi < x < pi", "k > 0")
    (result,) = in_a_browser(model | {"truth": "Uniform", "truth.lower": "t", "truth.upper": "1"})
    assert result["status"] == "needs SciPy"
    assert run(result["call"])[0].params["k"] > 0
    truth = {name.replace("model", "truth"): text for name, text in model.items()}
    assert in_a_browser({"model": "StudentT"} | truth)[0]["status"] == "needs SciPy"


def test_integrals_are_given_in_decimals_without_scipy():
    model = {"model": "StudentT", "model.df": "11", "model.scale": "1"}
    (result,) = in_a_browser(model | {"truth": "Normal", "truth.mean": "0", "truth.sd": "1"})
    assert result["status"] == "derived" and "V = 1.0218" in formulas(result["steps"][-1])


GAMMA, NORMAL = {"truth": "Gamma", "truth.shape": "k", "truth.scale": "0.5"}, {"model": "Normal"}
POISSON = {"model": "Poisson"}


@pytest.mark.parametrize(
    ("fields", "pseudo_true"),
    [
        ({"model": "Exponential"} | GAMMA, "k/2"),
        ({"model": "Exponential"} | GAMMA | {"truth.scale": " 0,5"}, "k/2"),
        ({"model": "Gamma", "model.shape": "2"} | GAMMA, "k/4"),
        (typed("model", "f(x; λ) = λe^(-λx)", "x >= 0", "lambda>0") | GAMMA, "2/k"),
        (typed("model", r"$\theta e^{-\theta x}$", "(0, oo)", r"\theta > 0") | GAMMA, "2/k"),
        (typed("model", "rate*exp(-rate*x)", "x in [0, inf)", "rate > 0") | GAMMA, "2/k"),
        (typed("model", "phi(x - m)", "real", "m in R") | GAMMA, "k/2"),
        (typed("model", "1/θ", "0 < x < θ", "θ > 0") | {"truth": "Beta"}, "1"),
        (typed("model", "θx^(θ-1)", "0<x<1", "θ>0") | typed("truth", "6x(1-x)", "0≤x≤1"), "6/5"),
        (POISSON | typed("truth", "1/6", "1, 2, 3, 4, 5, 6"), "7/2"),
        (POISSON | typed("truth", "p(1-p)^(x-1)", "x = 1, 2, …", "0 < p < 1"), "1/p"),
        (POISSON | typed("truth", "binom(n, x)/2^n", "x ∈ {0, ..., n}", "n = 5"), "5/2"),
        (POISSON | typed("truth", "1/(n+1)", "x = 0, ..., n", "n is a positive integer"), "n/2"),
        (POISSON | typed("truth", "2x/(n(n+1))", "0 < x ≤ n, integer", "n ∈ ℕ"), "(2*n + 1)/3"),
        (POISSON | typed("truth", "P q^x", "X ∈ ℕ₀", "P in (0, 1), q = 1 - p"), "(1 - p)/p"),
        (POISSON | typed("truth", "2^(-x)", "positive integers"), "2"),
        (POISSON | typed("truth", "p^x (1-p)^(1-x)", "x = 0 or 1", "0<p<1"), "p"),
        (NORMAL | typed("truth", "(1 + rx)/2", "|x| < 1", "|r| < 1"), "r/3"),
        (typed("model", "F(x) = 1/θ exp(-x/θ), x > 0", "", "θ positive") | GAMMA, "k/2"),
        (typed("model", "x/s² e^(-x/s)", "x > 0, 0 otherwise", r"s\in\mathbb{R}^+") | GAMMA, "k/4"),
        (typed("model", "phi((x-m)/s)/s", "all x", "m real, s² = 4") | GAMMA, "k/2"),
        (typed("model", "b^a x^(a-1) e^(-bx)/Γ(a)", "x>0", "a>0 known, b>0") | GAMMA, "2*a/k"),
        (typed("model", "b^a x^(a-1) e^(-bx)/Γ(a)", "x>0", "a>0 b>0, a is known") | GAMMA, "2*a/k"),
        (NORMAL | typed("truth", "2x I(0 < x < 1)"), "2/3"),
        (NORMAL | typed("truth", "(1 + r x)/2", "-1 < x < 1", "r in [-1, 1]"), "r/3"),
        (NORMAL | typed("truth", "a k^a/x^(a+1)", "x > k", "a > 4 and k = 0.5"), "a/(2*a - 2)"),
    ],
)
def test_the_page_and_its_call_give_what_a_pencil_does(fields, pseudo_true):
    result = derive(fields)
    steps, names = run(result["call"])
    best = kl.derive(names["model"], names["truth"]).params.iloc[0]
    assert result["status"] == "derived" and kl.equivalent(best, sp.sympify(pseudo_true))
    assert any(shown.endswith(f"_{{g}} = {sp.latex(best)}") for shown in formulas(result["steps"]))
    assert "log-density" in repr(steps)


@pytest.mark.parametrize(
    ("truth", "field", "message"),
    [
        (typed("truth", "x", "0 < x < 1"), "density", "it integrates to 0.5, not 1, from 0 to 1."),
        (typed("truth", "2^(-x)", "x = 0, 1, ..."), "density", "it sums to 2, not 1"),
        (typed("truth", "exp(-ax)", "x > 0", "a > 0"), "density", "not 1, from 0 to ∞ at a ="),
        (typed("truth", "3x - 1/2", "0 < x < 1"), "density", "it is negative at x = 0.001"),
        (typed("truth", "-1", "0 < x < 1"), "density", "it is negative"),
        (typed("truth", "(1 + rx)/2", "-1 < x < 1", "r real"), "density", "it is negative"),
        (typed("truth", "sqrt(x)", "-1 < x < 1"), "density", "not real"),
        (typed("truth", "m^x e^(-m)/x!", "x ≥ 0", "m > 0"), "density", "For counts"),
        (typed("truth", "a exp(-a x)", "x > 0"), "parameters", "Say where a lies"),
        (typed("truth", "phi((x-m)/s)/s", "", "m, s > 0"), "parameters", "Say where m lies"),
        (typed("truth", "1/(b-a)", "a < x < b", "a < b"), "parameters", "between numbers"),
        (typed("truth", "a", "0 < x < 1", "a > 2, a < 1"), "parameters", "to a larger one"),
        (typed("truth", "x/a", "0 < x < 1", "a = 0"), "parameters", "undefined"),
        (typed("truth", "2y", "0 < y < 1"), "support", "Call the observation x"),
        (typed("truth", "1/3", "k = 1, 2, 3"), "support", "Call the observation x"),
        (typed("truth", "a e^(-ax)", "x > 0", "a > 0 perhaps"), "parameters", "perhaps is not"),
        (typed("truth", "a e^(-ax)", "x > 0", "a = b, b = a"), "parameters", "A value is"),
        (typed("truth", "1/3", "x = 0, 2, 4"), "support", "none left out"),
        (typed("truth", "1", "1 < x < 0"), "density", "from low to high"),
        (typed("truth", "int(t, t=0..x)", "x > 0"), "density", "no integral"),
        (typed("truth", ""), "density", "empty"),
        (typed("truth", "x+" * 300), "density", "500 characters"),
        (GAMMA | {"truth.shape": "-1"}, "shape", "must lie in (0, ∞)"),
        (GAMMA | {"truth.shape": "x"}, "shape", "x is the observation"),
        (GAMMA | {"truth.scale": "9^9^9"}, "scale", "too large"),
        (GAMMA | {"truth.scale": "__import__('os')"}, "scale", "cannot be read"),
        ({"truth": "<script>"}, "", "Choose the truth from the list"),
    ],
)
def test_bad_input_is_told_why_and_where(truth, field, message):
    result = derive(NORMAL | truth)
    assert (result["status"], result["field"]) == ("unreadable", f"truth.{field}".strip("."))
    assert message in words(result["message"]) and "=." not in words(result["message"])


@pytest.mark.parametrize(
    ("model", "truth", "edge"),
    [
        ("NegativeBinomial", {"truth": "Binomial"}, "size"),
        ("NegativeBinomial", {"truth": "Geometric", "truth.p": "0.6"}, "size"),
        ("NegativeBinomial", {"truth": "Geometric", "truth.p": "0.4"}, None),
        ("ZeroInflatedPoisson", {"truth": "Binomial"}, "zero"),
        ("ZeroInflatedPoisson", {"truth": "NegativeBinomial"}, None),
        ("StudentT", {"truth": "Uniform"}, "df"),
        ("Lomax", {"truth": "Gamma"}, "shape"),
        ("Lomax", {"truth": "Gamma", "truth.shape": "1/2"}, None),
    ],
)
def test_a_best_fit_at_an_edge_is_not_given_as_a_root(model, truth, edge):
    fields = {"model": model} | truth
    (result,) = in_a_browser(fields)
    choice = read_choice(fields)
    by_quadrature = kl.project(*choice.at(example_of(choice)).built())
    assert (by_quadrature.status == "boundary") == bool(edge)
    assert ("steps are for that case" in words(result["message"])) == bool(edge)
    assert ("must solve" in words(result["steps"])) != bool(edge)
    assert not edge or f"at the edge {edge}" in words(result["message"])


PIECES = ["a", "lam", "sp", "kl", "model", "exec", "import", "os", "None", "2", "0.5", "x", "pi"]
PIECES += [*"+-*/^_(){}.,;'\"#\n\\ =", "exp", "gamma", "Max", r"\text", "θ", "ª"]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
@example('a_{"); exec("x}')
@example("import + model*lam")
@example("exec(2)")
def test_no_address_puts_code_into_the_call(text):
    with suppress(BadField):
        call = call_to_derive(read_choice(NORMAL | {"truth": "Normal", "truth.mean": text}))
        nodes = [*ast.walk(ast.parse(call))]
        for called in (node.func for node in nodes if isinstance(node, ast.Call)):
            function = getattr({"sp": sp, "kl": kl}[called.value.id], called.attr)
            is_ours = function in (sp.symbols, sp.Rational, sp.sqrt, kl.Normal, kl.derive)
            assert is_ours or isinstance(function, sp.FunctionClass)
        assert run(call.removesuffix(".steps"))[0].truth.family is kl.Normal


def test_the_first_faulty_line_is_counted_from_one():
    lines = [
        "ℓ(p) = log(p) + (x-1) log(1-p)",
        "",
        "ℓ'(p) = 1/p + (x-1)/(1-p)",
        "= (1-2p+px)/(p-p^2)",
    ]
    result = check_working({"working": "\r\n".join(lines)})
    assert result["status"] == "wrong" and words(result["message"]).startswith("Line 2 does not")
    assert [line["follows"] for line in result["lines"]] == [True, False, True]
    assert "sign" in result["lines"][1]["mark"] and "0 < p < 1" in words(result["notes"])
    assert r"\frac{1}{p}" in "".join(formulas(result["lines"][1]["reading"]))


@pytest.mark.parametrize(
    ("working", "solve_for", "status", "message"),
    [
        (
            r"\begin{align} (a+1)^2 &= a^2 + 2a + 1 \\ &= a(a+2) + 1 \end{align}",
            "",
            "right",
            "Every",
        ),
        ("a t^2 = b t\nt(a t - b) = 0", "", "unreadable", "in the field “Solve for”"),
        ("a t^2 = b t\nt(a t - b) = 0", "t", "right", "Every line follows"),
        ("t^2 = a t\nt = a", " t ", "wrong", "loses the solution"),
        ("a + b = 3, a - b = 1\na = 2, b = 1", "a and b", "right", "Every line follows"),
        ("t^2 = 4\nt = ±2", "q", "unreadable", "Unknown symbol in “Solve for”"),
        ("1. (x + 1)^2\n2. = x^2 + 2x + 1", "", "right", "Every line follows"),
        ("(1) t^2 = 4\n(2) t = ±2", "", "right", "Every line follows"),
        ("l = t^3\nDifferentiating, we get\ndl/dt = 3t^2 (power rule) ✓", "", "right", "Every"),
        ("l = t^3\nTake the derivative.\ndl/dt = 2t^2 (power rule)", "", "wrong", "Line 3"),
        ("2 alpha beta\n= 2 (alpha beta)", "", "right", "Every"),
        ("x + 1\n= 1 + (x", "", "unreadable", "Line 2 cannot be read"),
        ("speed * 2\n= 2 speed", "", "unreadable", "one letter for a symbol"),
        ("T = sum(x_i)\nm = T/n", "", "unchecked", "No line could be checked"),
        ("", "", "unreadable", "at least two lines"),
    ],
)
def test_working_is_answered_in_the_words_of_the_form(working, solve_for, status, message):
    result = check_working({"working": working, "solve_for": solve_for})
    assert result["status"] == status and message in words(result["message"])
    assert result.get("field") in (None, "solve_for" if "Solve" in message else "working")


def test_a_step_of_many_screens_is_left_out_and_says_so():
    steps = derive({"model": "Weibull", "truth": "Uniform"})["steps"]
    assert "too long to show" in words(steps) and "must solve" in words(steps)
    assert max(len("".join(formulas(step))) for step in steps) < 10_000


def test_a_formula_broken_for_a_phone_keeps_both_its_brackets():
    shown = formulas(derive({"model": "Gamma", "truth": "Weibull"}, widest=24)["steps"])
    assert any(r"\Big[" in formula for formula in shown)
    assert all(formula.count(r"\Big[") == formula.count(r"\Big]") for formula in shown)
