"""Formulas in the form that a textbook prints, and their layout on the page."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import exp, log, pi, sqrt

import klic_lab as kl
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.printers import tex, text
from klic_lab.symbolic.signs import ranged, sign_of
from klic_lab.symbolic.typeset import Line

a, b, c, p, x = sp.symbols("a b c p x")


@pytest.mark.parametrize(
    ("family", "truth", "name", "expected"),
    [
        (kl.Normal, kl.Lomax(a, b), "sd", b * sqrt(a) / (sqrt(a - 2) * (a - 1))),
        (kl.Normal, kl.Uniform(a, b), "sd", (b - a) / sqrt(12)),
        (kl.InverseGaussian, kl.Beta(a, b), "shape", a * (a - 1) / b),
        (kl.InverseGaussian, kl.LogNormal(0, b), "shape", exp(b**2 / 2) / (exp(b**2) - 1)),
        (kl.Laplace, kl.Logistic(a, b), "scale", 2 * b * log(2)),
        (
            kl.Poisson,
            kl.mixture([kl.Poisson(a), kl.Poisson(b)], [p, 1 - p]),
            "mean",
            p * a + (1 - p) * b,
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_parameters_have_their_usual_form(family, truth, name, expected):
    assert kl.derive(family, truth).params[name] == expected


def test_a_condition_used_to_simplify_is_still_stated():
    only_the_mean = kl.derive(kl.Laplace.fix(loc=0, scale=1), kl.Lomax(a, 1))
    assert list(map(str, only_the_mean.conditions)) == ["a > 1"]
    assert list(map(str, kl.derive(kl.Weibull.fix(shape=c), kl.Lomax(a, b)).conditions)) == [
        "a > 2*c"
    ]
    with pytest.raises(kl.KlicError, match="no pseudo-true"):
        kl.derive(kl.Normal, kl.Lomax(a, 1)).evaluate({a: 1.5})


def test_a_logarithm_in_a_solution_is_a_condition():
    d = kl.derive(kl.Normal.fix(sd=1).reparametrize([c], mean=exp(c)), kl.Laplace(a, 1))
    assert d.params["c"] == log(a) and list(map(str, d.conditions)) == ["a > 0"]


def test_laplace_fitted_to_logistic_is_closed_and_right():
    d = kl.derive(kl.Laplace, kl.Logistic(a, b))
    assert d.closed_form and d.check({a: 1, b: 2})


def test_scores_keep_the_deviation_whole():
    assert text(kl.Logistic.score(loc=a, scale=1)[0]).startswith("tanh(")
    assert text(kl.Gumbel.score()[1]) == "((1 - exp(-(x - loc)/scale))*(x - loc) - scale)/scale**2"
    assert list(map(text, kl.Laplace.score(loc=a, scale=1))) == ["sign(x - a)", "Abs(x - a) - 1"]


@pytest.mark.parametrize(
    "formula",
    [pi / sqrt(6), -a / (sqrt(12) * b), 5 * sqrt(6) * (a + b) / 4, (a - 1) / 2, 3 / (a / 2 + b / 2),
     (a / 2 + b / 2) ** 2, c - sqrt(2) * a / 2, c * (a / 3 - b / 3), a ** (1 / sqrt(2))],
    ids=str,
)  # fmt: skip
def test_printing_keeps_the_value(formula):
    assert sp.cancel(sp.sympify(text(formula)) - formula) == 0


def test_a_root_goes_below_the_line():
    assert (text(pi / sqrt(6)), tex(pi / sqrt(6))) == ("pi/sqrt(6)", r"\frac{\pi}{\sqrt{6}}")


def test_a_root_joins_the_denominator_of_a_sum():
    assert text(sp.Mul(sqrt(3) / 6, b - a)) == "(b - a)/(2*sqrt(3))"


def test_a_wide_numerator_runs_over_several_rows():
    ((_, row),) = Line("J", sum(a**k for k in range(30)) / b).rows()
    assert r"\frac{1}{b} \\ &\times \Big[a^{29}" in row and row.count(r"\\") > 2


def test_a_wide_matrix_goes_entry_by_entry():
    long = sum(a**k for k in range(9))
    rows = Line("J", sp.ImmutableMatrix([[long, b], [b, long]])).rows()
    assert [name for name, _ in rows] == ["J_{11}", "J_{12}", "J_{22}"]
    assert len(Line("J", sp.ImmutableMatrix([[a, b], [b, a]])).rows()) == 1


def test_a_name_stays_text_in_markdown():
    family = kl.Family("<b>*$", log(a) - a * x, x, {a: (0, sp.oo)}, (0, sp.oo))
    title = kl.derive(family, kl.Gamma(2, b))._repr_markdown_().splitlines()[0]
    assert not set(title) & set("<>*$")


@settings(derandomize=True, max_examples=25, deadline=None)
@given(*[st.integers(-3, 3)] * 4)
def test_quick_signs_and_derivatives_agree_with_sympy(i, j, k, m):
    u = ranged("u", 1, 3)
    formula = (u + i) ** j * sp.gamma(u) ** k + m * sqrt(u + 3 + i) + k * u**u
    points = [1.001, 1.7, 2.4, 2.999]
    for point in points:
        ours, theirs = (float(e.subs(u, point)) for e in (derivative(formula, u), formula.diff(u)))
        assert ours == pytest.approx(theirs)
    if (sign := sign_of(formula)) is not None:
        assert {sp.sign(formula.subs(u, point)) for point in points} == {sign}


def test_a_number_too_long_to_read_is_printed_rounded():
    scale = sp.Symbol("a", positive=True)
    d = kl.derive(kl.Exponential, kl.Weibull(2000, scale), censor=2000)
    # 2000²⁰⁰⁰ is 2²⁰⁰⁰ times 10⁶⁰⁰⁰, and 2²⁰⁰⁰ opens with these digits.
    assert str(2**2000).startswith("114813069527425")
    for shown in (d, d.steps):
        assert "1.14813069527425e+6602/a**2000" in repr(shown)
        assert r"1.14813069527425 \cdot 10^{6602}" in shown._repr_markdown_()
    assert d.params["scale"].has(sp.Integer(2000**2000))
