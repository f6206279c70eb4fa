import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import (
    Abs,
    Integral,
    Max,
    Min,
    Piecewise,
    Rational,
    Sum,
    exp,
    gamma,
    log,
    oo,
    pi,
    sqrt,
    stats,
)

import klic_lab as kl
from klic_lab.checker.deadline import OutOfTime, within

PAIRS = json.loads((Path(__file__).parents[1] / "reference/answers.json").read_text())["pairs"]
KINDS = {
    "positive": lambda name: sp.Symbol(name, positive=True),
    "unit_interval": lambda name: sp.Symbol(name, positive=True),
    "real": lambda name: sp.Symbol(name, real=True),
    "real_nonzero": lambda name: sp.Symbol(name, real=True, nonzero=True),
    "positive_integer": lambda name: sp.Symbol(name, positive=True, integer=True),
    "index": lambda name: sp.Symbol(name, integer=True),
    "real_sequence": lambda name: sp.IndexedBase(name, real=True),
    "spd_matrix_2x2": lambda name: sp.MatrixSymbol(name, 2, 2),
    "plain": sp.Symbol,
}

x, y, m = sp.symbols("x y m", real=True)
a, b, s, p = sp.symbols("a b s p", positive=True)
n = sp.Symbol("n", positive=True, integer=True)
i, j, k = sp.symbols("i j k", integer=True)
z, w = sp.IndexedBase("z", real=True), sp.IndexedBase("w", positive=True)
A, B = sp.MatrixSymbol("A", 3, 3), sp.MatrixSymbol("B", 3, 3)
C, v = sp.MatrixSymbol("C", n, n), sp.MatrixSymbol("v", 3, 1)
f = sp.Function("f")
X, Y = stats.Normal("X", m, s), stats.Gamma("Y", a, b)
N, G, D = stats.Poisson("N", a), stats.Geometric("G", p), stats.Binomial("D", n, p)
E = stats.Expectation
UNIT = {p: (0, 1)}
normal = exp(-((x - m) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi))
half = Rational(1, 2)


def tower(height):
    return sp.Integer(9) if height == 1 else sp.Pow(9, tower(height - 1), evaluate=False)


# Textbook identities: (reference, an equal form, a near miss, domain).
CASES = {
    "tail": (sp.erfc(x), 1 - sp.erf(x), 1 - sp.erf(Min(x, 7)), None),
    "log tail": (log(sp.erfc(x)), log(1 - sp.erf(x)), log(1 + sp.erf(x)), None),
    "log of noise": (log(1 - 1 / (1 + exp(-x))), -log(1 + exp(x)), -log(1 + exp(-x)), None),
    "double base": (exp(-a), math.e**-a, 2.718282**-a, None),
    "double in a power": ((2 * pi * a) ** (-n / 2), (2 * math.pi * a) ** (-n / 2), a**-n, None),
    "cancelled doubles": (a / 1000, (1.001 - 1) * a, 0.00100001 * a, None),
    "zero": (0, sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, exp(-200 - x**2), None),
    "tiny offset": (x, (x**2 + x) / (x + 1), x + Rational(1, 10**200), None),
    "far kink": (x, Min(x, x + 1), Min(x, 10**20), None),
    "window": (x, Max(x, x - 1), Piecewise((0, (x - 37.25) ** 2 < 1e-12), (x, True)), None),
    "one integer": (n, sp.floor(n + half), Piecewise((0, sp.Eq(n, 1234)), (n, True)), None),
    "partly defined": (Abs(x), sqrt(x**2), Piecewise((x, x > 0)), None),
    "negative log": (log(x**2), 2 * log(Abs(x)), 2 * log(x), None),
    "logit": (log(p / (1 - p)), log(p) - log(1 - p), -log(p / (1 - p)), UNIT),
    "ordered": (Abs(a - b), b - a, a - b, {b: (a, oo)}),
    "two values": (y**2, y, 1, {y: {0, 1}}),
    "parity": (sp.cos(pi * n / 2) ** 2, (1 + (-1) ** n) / 2, 0, None),
    "binomial": (sp.binomial(n, k), sp.binomial(n, n - k), sp.binomial(n + 1, k), {k: (0, n)}),
    "doubles": (log(2 * pi) * a, math.log(2 * math.pi) * a, 1.837877 * a, None),
    "bessel": (sp.besselk(half, a), sqrt(pi / (2 * a)) * exp(-a), exp(-a) / sqrt(a), None),
    "incomplete": (sp.lowergamma(a, b), gamma(a) - sp.uppergamma(a, b), gamma(a), None),
    "complex": (exp(sp.I * x), sp.cos(x) + sp.I * sp.sin(x), exp(-sp.I * x), None),
    "product": (log(sp.Product(w[i], (i, 1, n))), Sum(log(w[j]), (j, 1, n)), n * log(w[1]), None),
    "double sum": (
        Sum(z[i], (i, 1, n)) ** 2,
        Sum(z[i] * z[j], (i, 1, n), (j, 1, n)),
        Sum(z[i] ** 2, (i, 1, n)),
        None,
    ),
    "series": (Sum(k * p * (1 - p) ** (k - 1), (k, 1, oo)), 1 / p, (1 - p) / p, UNIT),
    "slow series": (Sum(1 / (k + a) ** 2, (k, 0, oo)), sp.polygamma(1, a), 1 / a, None),
    "alternating": (Sum((-1) ** (k + 1) / k, (k, 1, oo)), log(2), 0.693147, None),
    "long sum": (Sum(k, (k, 1, 10**12)), 10**12 * (10**12 + 1) // 2, 10**24 // 2, None),
    "kinked": (Integral(Abs(x - m) * normal, (x, -oo, oo)), s * sqrt(2 / pi), s, None),
    "narrow": (Integral(normal.subs({m: 1000, s: Rational(1, 1000)}), (x, -oo, oo)), 1, 0, None),
    "odd": (Integral((x - m) * normal, (x, -oo, oo)), 0, s / 10**6, None),
    "singular ends": (
        Integral(x ** (a - 1) * (1 - x) ** (b - 1), (x, 0, 1)),
        sp.beta(a, b),
        sp.beta(a + 1, b),
        None,
    ),
    "heavy tail": (Integral(x * a / (1 + x) ** (a + 1), (x, 0, oo)), 1 / (a - 1), 1 / a, None),
    "oscillating": (Integral(sp.sin(x) / x, (x, 0, oo)), pi / 2, pi, None),
    "double integral": (Integral(a * x * y, (x, 0, y), (y, 0, 1)), a / 8, a / 4, None),
    "E log": (E(log(Y)), sp.polygamma(0, a) + log(b), log(a * b), None),
    "E product": (E((N + Y) * N), a**2 + a + a**2 * b, a**2 + a**2 * b, None),
    "variance": (stats.Variance(N), a, a**2, None),
    "geometric": (E(G), 1 / p, (1 - p) / p, UNIT),
    "binomial mean": (E(D), n * p, p, UNIT),
    "probability": (stats.Probability(X > 0), (1 + sp.erf(m / s / sqrt(2))) / 2, half, None),
    "derivative": (sp.Derivative(log(f(x) ** 2), x), 2 * f(x).diff(x) / f(x), 2 / f(x), None),
    "transpose": ((A * B).T, B.T * A.T, B * A, None),
    "symmetric": ((A * B).T, B * A, A * B, {A: "symmetric", B: "positive definite"}),
    "log det": (
        log(sp.Determinant(A * B)),
        log(sp.Determinant(A)) + log(sp.Determinant(B)),
        0,
        None,
    ),
    "any size": (sp.Trace(C * (2 * C + C.T).I * (2 * C + C.T)), sp.Trace(C.T), n * C[0, 0], None),
    "quadratic form": (v.T * A * v, sp.Trace(A * v * v.T), sp.Trace(A) * v.T * v, None),
    "array": (
        sp.Matrix([[1, half], [0, 2]]),
        np.array([[1, 0.5], [0, 2]]),
        [[1, 0], [half, 2]],
        None,
    ),
    "labelled": (
        pd.Series({"shape": a, "scale": b}),
        pd.Series({"scale": b, "shape": a}),
        pd.Series({"scale": a, "shape": b}),
        None,
    ),
    "polynomial": (a**2 + 1, sp.Poly(a**2 + 1), sp.Poly(a**2), None),
    "integral and kink": (Integral(exp(-x / a), (x, 0, oo)), a, Min(a, 5000), None),
    "infinite": (oo, math.inf, 10**100, None),
    "text": (a**2 / 3 + log(b), "a^2/3 + ln(b)", "a**2/3 - log(b)", None),
}


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair["id"])
def test_reference_pairs(pair):
    def parse(side, kinds):
        return sp.sympify(pair[side], {name: KINDS[kind](name) for name, kind in kinds.items()})

    kinds = pair["symbols"]
    reference = parse("reference", kinds)
    answer = parse("student", kinds | pair.get("student_symbols", {}))
    domain = {name: (0, 1) for name, kind in kinds.items() if kind == "unit_interval"}
    verdict = kl.equivalent(reference, answer, domain=domain)
    assert bool(verdict) == pair["equal"]
    if not pair["equal"]:
        point = verdict.counterexample
        sizes = {symbol: value for symbol, value in point.items() if symbol.is_Symbol}
        left, right = (side.subs(sizes).doit().subs(point).doit() for side in (reference, answer))
        assert sp.N(left, 30) != sp.N(right, 30)


@pytest.mark.parametrize("case", CASES)
def test_identity_is_accepted_and_near_miss_refuted(case):
    reference, equal, miss, domain = CASES[case]
    assert kl.equivalent(reference, equal, domain=domain)
    assert kl.equivalent(reference, miss, domain=domain).status == "different"


MOMENTS = {
    "Gumbel": (kl.Gumbel(loc=1, scale=2), lambda t: t, 1 + 2 * sp.EulerGamma),
    "Weibull": (kl.Weibull(shape=a, scale=b), log, log(b) - sp.EulerGamma / a),
    "Beta": (kl.Beta(a=a, b=b), log, sp.digamma(a) - sp.digamma(a + b)),
    "peaked Gamma": (kl.Gamma(shape=400, scale=1), lambda t: t, 400),
    "far mode": (
        kl.mixture([kl.Poisson(mean=1), kl.Poisson(mean=299)], weights=[half, half]),
        lambda t: t,
        150,
    ),
    "hidden peak": (
        kl.mixture([kl.Exponential(scale=1), kl.Gamma(shape=3999, scale=1)], weights=[half, half]),
        lambda t: t,
        2000,
    ),
    "Binomial": (kl.Binomial(trials=n, p=p), lambda t: (t - n * p) ** 2, n * p * (1 - p)),
    "Geometric0": (kl.Geometric0(p=p), lambda t: t, 1 / p - 1),
    "ZeroInflatedPoisson": (kl.ZeroInflatedPoisson(rate=a, zero=p), lambda t: t, a * (1 - p)),
}


@pytest.mark.parametrize("name", MOMENTS)
def test_expectations_under_the_library_s_distributions(name):
    law, quantity, textbook = MOMENTS[name]
    mean = law.expectation(quantity(law.x))
    domain = UNIT if mean.has(p) else None
    assert kl.equivalent(mean, textbook, domain=domain)
    assert kl.equivalent(mean, textbook * 1.001, domain=domain).status == "different"


MONSTERS = {
    "tower": tower(3),
    "taller tower": sp.Add(x, tower(5), evaluate=False),
    "tower as text": "9**9**9**9 + factorial(10**10)",
    "exponentials": exp(exp(exp(exp(exp(exp(x**2)))))),
    "power": (x + y + 1) ** 10**9,
    "sine": sp.sin(tower(3), evaluate=False),
    "long sum": Sum(sp.sin(k * x) / k**k, (k, 1, 10**12)),
    "geometric sum": Sum(2**k, (k, 1, 10**12)),
    "sum of towers": Sum(2**2**k, (k, 1, 900)),
    "nested sums": Sum(sp.sin(i * j * k * x), (i, 1, 999), (j, 1, 999), (k, 1, 999)),
    "hard integral": Integral(sp.sin(y**y + x), (y, 0, oo)),
    "divergent": Integral(1 / y, (y, 1, oo)),
    "derivative": sp.Derivative(exp(sp.sin(x)), (x, 10**6)),
    "polygamma": sp.polygamma(10**9, x, evaluate=False),
    "nan": sp.nan,
}


@pytest.mark.parametrize("name", MONSTERS)
def test_monsters_are_rejected_and_printed_off_the_main_thread(name):
    def job():
        verdict = kl.equivalent(x, MONSTERS[name])
        return bool(verdict), bool(repr(verdict)), bool(verdict._repr_markdown_())

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(job).result() == (False, True, True)


def test_an_endless_job_is_stopped():
    def endless():
        while True:
            pass

    with pytest.raises(OutOfTime):
        within(0.05, endless)


def test_with_no_threads_the_checks_still_run(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    monkeypatch.setattr("klic_lab.checker.deadline.sys", mock.Mock(platform="emscripten"))
    assert kl.equivalent("(a + b)^2", "a^2 + 2ab + b^2").proved
    assert kl.check_derivation(["x^2 = 4", "x = 2"]).first_error == 1


def region(*conditions):
    return Piecewise((1, sp.And(*conditions)), (0, True))


NARROW = a**2 - 10 * a + 24.99
CURVED = log(a) ** 2 - 3.2 * log(a) + 2.559
# Pairs that differ only in a small place, with a test of whether a point is in it.
HIDDEN = {
    "close roots": (Abs(NARROW), NARROW, lambda at: 4.9 < at[a] < 5.1),
    "under a root": (sqrt(NARROW**2), NARROW, lambda at: 4.9 < at[a] < 5.1),
    "not a polynomial": (Max(CURVED, 0), CURVED, lambda at: 4.79 < at[a] < 5.12),
    "corner": (
        region(x > 0, x < 1, y > 0, y < 1, x + y > 3 * half),
        0,
        lambda at: at[x] + at[y] > 1.5 and max(at[x], at[y]) < 1,
    ),
    "disc": (
        region((x - 5) ** 2 + (y + 7) ** 2 < 0.01),
        0,
        lambda at: math.hypot(at[x] - 5, at[y] + 7) < 0.1,
    ),
    "box": (
        region(x > 20, x < 21, y > 30, y < 31, m > x + y, m < 51),
        0,
        lambda at: 50 < at[x] + at[y] < at[m] < 51,
    ),
}


@pytest.mark.parametrize("case", HIDDEN)
def test_a_difference_in_a_small_place_is_found(case):
    reference, answer, is_inside = HIDDEN[case]
    assert is_inside(kl.equivalent(reference, answer).counterexample)


def test_a_domain_key_is_matched_in_any_spelling_or_refused():
    assert kl.equivalent("|σ|", r"\sigma", domain={"sigma": (0, oo)})
    assert kl.equivalent("sum(x_i^2)", "sum(x_i)", domain={"x_i": {0, 1}})
    with pytest.raises(kl.KlicError, match="Did you mean 'theta'"):
        kl.equivalent("|θ|", "θ", domain={"thetta": (0, oo)})
    with pytest.raises(kl.KlicError, match="symbol in domain="):
        kl.check_derivation([x, x], domain={y: (0, 1)})


def test_proof_and_test_are_told_apart():
    assert kl.equivalent(1 - p, sqrt(1 - 2 * p + p**2), domain=UNIT).status == "proved"
    assert kl.equivalent(Integral(exp(-(x**2)), (x, -oo, oo)), sqrt(pi)).status == "tested"


def test_verdict_is_repeatable_and_leaves_mpmath_alone():
    first, second = (kl.equivalent(Abs(x - m), x - m) for _ in range(2))
    assert first.counterexample == second.counterexample
    assert first.counterexample[x] < first.counterexample[m]
    assert mpmath.mp.dps == 15


@pytest.mark.parametrize(
    ("answer", "domain"),
    [
        (None, None),
        ("print(1)", None),
        ("x.real", None),
        (sp.Eq(x, 1), None),
        ([[1], [1, 2]], None),
        (y, {x: (1, 0)}),
        (y, {x: 3}),
        (y, {x: (0, y), y: (x, 1)}),
        (y, (0, 1)),
    ],
)
def test_bad_input_is_named(answer, domain):
    with pytest.raises(kl.KlicError) as error:
        kl.equivalent(x, answer, domain=domain)
    assert error.value.cause == "invalid_input"


positives = st.recursive(
    st.sampled_from([a, b, n, Rational(2, 3), pi]),
    lambda inner: st.one_of(
        st.builds(sp.Add, inner, inner),
        st.builds(lambda u, t: u / t, inner, inner),
        st.builds(lambda u: log(1 + u), inner),
        st.builds(lambda u: exp(-u), inner),
        st.builds(sqrt, inner),
    ),
    max_leaves=6,
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(positives)
def test_rearranging_keeps_the_verdict_and_scaling_changes_it(expression):
    assert kl.equivalent(expression, sp.together(sp.expand(expression * (a + 1))) / (a + 1))
    assert not kl.equivalent(expression, expression * (1 + Rational(1, 10**25)))


def test_derivation_marks_the_first_wrong_line():
    lines = [(x + 1) ** 2 - 1, x**2 + 2 * x, x * (x + 1), x**2 + x, x]
    checked = kl.check_derivation(lines)
    assert not checked
    assert checked.first_error == 2
    assert checked.counterexample[x] != 0
    assert repr(checked).splitlines()[2].startswith(">>")
    (marked,) = [row for row in checked._repr_markdown_().splitlines() if row.startswith(">")]
    assert r"x \left(x + 1\right)" in marked


def test_derivation_carries_assumptions_down_the_chain():
    plain = sp.Symbol("a")
    checked = kl.check_derivation([a, sqrt(plain**2), plain])
    assert checked
    assert checked.first_error is None


def test_derivation_takes_equations_and_needs_two_lines():
    assert kl.check_derivation([sp.Eq(y, 2 * (x + m)), sp.Eq(y, 2 * x + m)]).first_error == 1
    with pytest.raises(kl.KlicError, match="two lines"):
        kl.check_derivation([x])
