"""Verdicts, the check against the numerical route, and what a derivation shows."""

import pickle

import pytest
import sympy as sp
from scipy import stats
from sympy import log, oo

import klic_lab as kl

a, b, w, x = sp.symbols("a b w x")
TRUTHS = [kl.Gamma(a, b), kl.Weibull(a, b), kl.LogNormal(a, b), kl.Lomax(a, b), kl.Beta(a, b)]
COUNTS = [kl.Poisson(a), kl.NegativeBinomial(a, b), kl.ZeroInflatedPoisson(a, b), kl.Geometric(a)]
PARETO = kl.Family("Pareto", log(a * b**a / x ** (a + 1)), x, {a: (0, oo), b: (0, oo)}, (b, oo))
LOGIT = kl.Bernoulli.reparametrize([a, b], p=1 / (1 + sp.exp(-a - b * x)))


@pytest.mark.parametrize(
    ("family", "truth"),
    [(kl.Exponential, truth) for truth in TRUTHS]
    + [(kl.Geometric0, truth) for truth in COUNTS]
    + [
        (kl.InverseGaussian, kl.Gamma(a, b)),
        (kl.Laplace, kl.Uniform(a, b)),
        (kl.Laplace, kl.Exponential(a)),
        (kl.Gumbel, kl.Normal(a, b)),
        (kl.Exponential, kl.mixture([kl.Uniform(0, 1), kl.Exponential(a)], [w, 1 - w])),
        (LOGIT, kl.Bernoulli(w / 2 + x / 4).given({x: kl.Bernoulli(0.3)})),
    ],
    ids=str,
)
def test_closed_forms_agree_with_the_numerical_route(family, truth):
    d = kl.derive(family, truth)
    assert d.closed_form
    assert d.check()


@pytest.mark.parametrize("field", ["params", "I", "J", "sandwich", "eigenvalues", "penalty", "kl"])
def test_check_fails_on_a_corrupted_formula(field):
    d = kl.derive(kl.Exponential, kl.Weibull(a, b))
    assert d.check() and len(d.check().table) == 3
    setattr(d, field, getattr(d, field) * sp.Rational(1001, 1000))
    assert not d.check()
    assert f"DISAGREE with numerical integration: {field}\n" in repr(d.check())


@pytest.mark.parametrize(
    ("family", "truth", "cause"),
    [
        (kl.Normal, kl.Cauchy(a, b), "no_pseudo_true"),
        (kl.Gumbel, kl.StudentT(a, 0, 1), "no_pseudo_true"),
        (kl.Exponential, kl.Normal(3, 1), "support"),
        (kl.Geometric, kl.Poisson(a), "support"),
        (kl.Gamma, kl.Poisson(a), "support"),
        (kl.Poisson, kl.Gamma(a, b), "support"),
        (kl.Uniform.fix(lower=0), kl.Exponential(1), "support"),
        (kl.Cauchy.fix(scale=1), kl.mixture([kl.Normal(-5, 1), kl.Normal(5, 1)]), "not_unique"),
        (kl.Normal.reparametrize([a, b], mean=a + b), kl.Normal(0, 1), "not_unique"),
        (kl.Lomax, kl.Gamma(3, 1), "no_closed_form"),
        (kl.Exponential, stats.gamma(2), "no_closed_form"),
        (kl.Gamma(2, 1), kl.Gamma(2, 1), "invalid_input"),
        (kl.Binomial, kl.Poisson(2), "invalid_input"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_question_with_no_answer_names_its_cause(family, truth, cause):
    with pytest.raises(kl.KlicError) as error:
        kl.derive(family, truth)
    assert error.value.cause == cause


def test_an_infinite_j_leaves_the_rest():
    d = kl.derive(kl.Normal, kl.StudentT(3, 0, 1))
    assert list(d.params) == [0, sp.sqrt(3)]
    assert list(d.J) == [sp.Rational(1, 3), sp.nan, sp.nan, oo]
    assert d.penalty == oo and d.kl.is_finite


def test_a_root_exactly_where_a_moment_ends_gives_an_infinite_j():
    # The Gumbel's scale is twice the logistic's, where E exp(-2X/scale) just diverges.
    d = kl.derive(kl.Gumbel, kl.Logistic(0, 1))
    assert float(d.params["scale"]) == pytest.approx(2)
    assert d.penalty == oo


def test_a_moving_support_has_only_params_and_kl():
    d = kl.derive(kl.Uniform.fix(lower=0), kl.Uniform(1, 4))
    assert d.params["upper"] == 4 and d.kl == log(sp.Rational(4, 3))
    pareto = kl.derive(PARETO, kl.Uniform(1, sp.E)).params
    assert list(map(float, pareto)) == pytest.approx([float(sp.E - 1), 1])
    with pytest.raises(kl.KlicError) as error:
        _ = d.sandwich
    assert error.value.cause == "irregular"


@pytest.mark.parametrize(
    ("family", "truth", "expected"),
    [
        (kl.NegativeBinomial, kl.Poisson(a), [a, oo]),
        (kl.NegativeBinomial, kl.Binomial(10, 0.3), [3, oo]),
        (kl.ZeroInflatedPoisson, kl.Poisson(a), [a, 0]),
        (kl.ZeroInflatedPoisson, kl.Geometric(a), [1 / a, 0]),
        (kl.Poisson, kl.Poisson(0), [0]),
    ],
    ids=str,
)
def test_a_maximum_on_the_edge_is_an_answer(family, truth, expected):
    d = kl.derive(family, truth)
    assert (list(d.params), d.status) == (expected, "boundary")
    assert not d.kl.has(sp.nan)


@pytest.mark.parametrize("shape", [2.718281828, 10**6, 1e6, sp.Rational(1, 3), 0.001])
def test_awkward_numbers_are_quick_and_right(shape):
    d = kl.derive(kl.Exponential, kl.Gamma(shape, 1e-6))
    assert float(d.penalty) == pytest.approx(1 / float(shape))
    assert float(d.kl) == pytest.approx(1 + float(log(shape)) - stats.gamma(float(shape)).entropy())


def test_values_are_checked():
    d = kl.derive(kl.Exponential, kl.Gamma(a, b))
    assert d.subs({"a": 2}).params["scale"] == 2 * b
    for values, words in [
        ({a: 2}, "number for b"),
        ({a: -1, b: 1}, "must lie"),
        ({w: 1}, "Unknown"),
    ]:
        with pytest.raises(kl.KlicError, match=words):
            d.evaluate(values)


def test_steps_are_typeset_and_a_name_stays_text():
    family = kl.Family(r"a}$\bad", log(a) - a * x, x, {a: (0, oo)}, (0, oo))
    steps = kl.derive(family, kl.Gamma(2, b)).steps
    assert "a_g = 1/(2*b)" in repr(steps)
    assert r"\frac{1}{2 b}" in steps._repr_latex_()
    assert r"\bad" not in steps._repr_latex_() and steps._repr_latex_().count("$") == 2


@pytest.mark.parametrize(
    ("family", "truth"),
    [
        (kl.Gamma, kl.LogNormal(a, b)),
        (kl.Logistic, kl.Gumbel(a, b)),
        (kl.Normal, kl.Lomax(a + 4, b)),
        (PARETO.fix(b=1), PARETO(a, b + 1)),
        (kl.NegativeBinomial, kl.Poisson(a + b)),
    ],
    ids=str,
)
def test_a_derivation_and_its_parts_survive_pickling(family, truth):
    d = kl.derive(family, truth)
    fresh, shown = pickle.loads(pickle.dumps(d)), str(d.steps)
    used, steps, params = pickle.loads(pickle.dumps((d, d.steps, d.params)))
    assert str(fresh.steps) == str(used.steps) == str(steps) == shown
    assert list(params) == list(fresh.params) == list(d.params)
    assert fresh.evaluate({a: 1, b: 0.5}).kl == pytest.approx(d.evaluate({a: 1, b: 0.5}).kl)


def test_a_family_of_your_own_may_have_no_parameters():
    x = sp.Symbol("x")
    ramp = kl.Family("Ramp", sp.log(2 * x), x, {}, (0, 1))
    d = kl.derive(ramp, kl.Uniform(0, 1))  # −∫ log 2x = 1 − log 2
    assert d.kl == 1 - sp.log(2) and "divergence" in repr(d.steps)
