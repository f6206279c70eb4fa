"""One meaning for a kink however it is spelt, against textbook values and SciPy's quadrature."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from sympy import Heaviside, Max, Min, Piecewise, Rational, log, oo, pi, sign, sqrt

import klic_lab as kl

x, m, s, p, a, b, t = sp.symbols("x m s p a b t")
LINE, POSITIVE, HALF = (-oo, oo), (0, oo), Rational(1, 2)
SPELLINGS = {
    "Abs": abs,
    "Max": lambda u: Max(u, -u),
    "Min": lambda u: u - 2 * Min(u, 0),
    "sign": lambda u: u * sign(u),
    "Heaviside": lambda u: u * (2 * Heaviside(u) - 1),
    "root": lambda u: sqrt(u**2),
    "two branches": lambda u: Piecewise((u, u > 0), (-u, True)),
    "three branches": lambda u: Piecewise((-u, u < -1), (u, u > 0), (-u, True)),
}
every_spelling = pytest.mark.parametrize("spelling", SPELLINGS)


@cache
def laplace(spelling):
    return kl.Family("Own", -log(2 * s) - SPELLINGS[spelling](x - m) / s, x, {m: LINE, s: POSITIVE})


@every_spelling
def test_a_laplace_in_any_spelling(spelling):
    family = laplace(spelling)
    assert family.fisher_information() == sp.eye(2) / s**2
    assert family(a, b).variance() == 2 * b**2
    itself = kl.derive(family.fix(s=1), family(0, 1))
    assert [*itself.I, *itself.J] == [1, 1]
    # The median of normal data has variance π σ²/2.
    d = kl.derive(family, kl.Normal(a, b))
    assert [*d.params, d.sandwich[0, 0]] == [a, sqrt(2 / pi) * b, pi * b**2 / 2]
    assert family(0, 1).expect(family.hessian(m=0, s=1)[0, 0]) == -1


@pytest.mark.parametrize(
    "density",
    [
        Piecewise((2 * x / p, x < p), (2 * (1 - x) / (1 - p), True)),
        Piecewise((0, x < 0), (2 * x / p, x <= p), (2 * (1 - x) / (1 - p), x <= 1), (0, True)),
        2 * Min(x / p, (1 - x) / (1 - p)),
        2 * x / p * Heaviside(p - x) + 2 * (1 - x) / (1 - p) * Heaviside(x - p),
    ],
    ids=["two branches", "four branches", "Min", "Heaviside"],
)
def test_a_triangular_mode(density):
    family = kl.Family("Triangular", log(density), x, {p: (0, 1)}, (0, 1))
    assert family.fisher_information()[0] == 1 / (p * (1 - p))
    d = kl.derive(family, family(HALF))
    assert [*d.I, *d.J, *d.sandwich] == [4, 4, Rational(1, 4)]
    d = kl.derive(family, kl.Beta(2, 2))
    assert [*d.params, *d.I, d.penalty] == [HALF, 2, 2]


def test_a_stationary_point_that_is_a_minimum_is_refused():
    density = Piecewise((2 * x / p, x < p), (2 * (1 - x) / (1 - p), True))
    family = kl.Family("Triangular", log(density), x, {p: (0, 1)}, (0, 1))
    bowl = kl.Family("Bowl", log(1 + a * (6 * x**2 - 6 * x + 1)), x, {a: (0, 1)}, (0, 1))
    with pytest.raises(kl.KlicError, match="no maximum"):
        kl.derive(family, bowl(HALF))


def test_hubers_estimate_has_no_delta_term():
    loss = Piecewise(((x - m) ** 2 / 2, abs(x - m) < 1), (abs(x - m) - HALF, True))
    total = sqrt(2 * pi) * sp.erf(1 / sqrt(2)) + 2 * sp.exp(-HALF)
    d = kl.derive(kl.Family("Huber", -loss - log(total), x, {m: LINE}), kl.Normal(3, 2))
    noise = stats.norm(0, 2)
    inside = 1 - 2 * noise.sf(1)
    expected = [3, inside, noise.expect(np.square, lb=-1, ub=1) + 1 - inside]
    assert d.closed_form and not d.hessian.has(sp.DiracDelta)
    assert list(map(float, [*d.params, *d.I, *d.J])) == pytest.approx(expected)


def test_a_quantile_has_its_usual_variance():
    check = Max(p * (x - m), (p - 1) * (x - m))
    family = kl.Family("Check", log(p * (1 - p)) - check, x, {m: LINE, p: (0, 1)}).fix(p=0.25)
    d = kl.derive(family, kl.Logistic(0, 1))
    assert [*d.params, *d.sandwich] == [-log(3), Rational(16, 3)]


def test_a_step_inside_a_nonlinear_function():
    formula = -((x - m) ** 2) / (2 * (1 + a * sign(x - m)) ** 2) - log(2 * pi) / 2
    family = kl.Family("Two-piece", formula, x, {m: LINE, a: (-1, 1)})
    expected = np.array([[1, np.sqrt(8 / np.pi)], [np.sqrt(8 / np.pi), 3]]) / (1 - 0.3**2)
    assert np.array(family.fisher_information(a=0.3).evalf(), float) == pytest.approx(expected)


@pytest.mark.parametrize("spelling", ["Max", "two branches"])
def test_a_kink_in_a_regressor(spelling):
    # The residual has mean r = −1/4, so I = 1 − 2 r g(0) and J = 1 + r², where g(0) = 1/2.
    family = kl.Normal.fix(sd=1).reparametrize([a], mean=SPELLINGS[spelling](t - a))
    truth = kl.Normal(abs(t) - Rational(1, 4), 1).given({t: kl.Uniform(-1, 1)})
    found = kl.derive(family, truth).evaluate()
    assert [*found.params, *found.I[0], *found.J[0]] == pytest.approx([0, 1.25, 1.0625], abs=1e-9)


def test_a_broken_stick_that_fits_exactly():
    family = kl.Normal.fix(sd=1).reparametrize([a, b], mean=b * Max(t - a, 0))
    truth = kl.Normal(2 * Max(t - HALF, 0), 2).given({t: kl.Uniform(0, 1)})
    found = kl.derive(family, truth).evaluate()
    assert [*found.params, *found.I.ravel()] == pytest.approx([0.5, 2, 2, -1 / 4, -1 / 4, 1 / 24])


LAWS = [
    (kl.Normal(0.5, 1), stats.norm(0.5, 1)),
    (kl.Laplace(0.5, 1), stats.laplace(0.5, 1)),
    (kl.Gamma(2, 1), stats.gamma(2)),
    (kl.Beta(2, 3), stats.beta(2, 3)),
    (kl.Gumbel(0, 1), stats.gumbel_r()),
]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.sampled_from(LAWS), *[st.sampled_from(list(SPELLINGS))] * 2, *[st.integers(-4, 8)] * 2)
def test_nested_kinks_have_the_mean_that_quadrature_finds(laws, inner, outer, i, j):
    (ours, theirs), c, k = laws, Rational(i, 4), Rational(j, 4)
    found = ours.expect(ours.x * SPELLINGS[outer](SPELLINGS[inner](ours.x - c) - k))
    low, high = theirs.ppf([1e-14, 1 - 1e-14])
    points = np.clip([i / 4, (i - j) / 4, (i + j) / 4, 0.5], low, high)
    expected, _ = integrate.quad(
        lambda y: y * abs(abs(y - i / 4) - j / 4) * theirs.pdf(y), low, high, points=points
    )
    assert float(found) == pytest.approx(expected, rel=1e-7, abs=1e-9)


def test_a_kink_may_be_measured_from_a_constant_that_is_itself_an_integral_over_a_kink():
    """The Laplace's scale is the Gumbel's mean distance from its median, with no closed form."""
    truth = kl.Gumbel(0.4, 2)
    exact, numerical = kl.derive(kl.Laplace, truth).evaluate(), kl.project(kl.Laplace, truth)
    assert exact.sandwich == pytest.approx(numerical.sandwich, rel=1e-6)
    # That integral is met again under another letter, and inside others, yet is written once.
    assert repr(kl.derive(kl.Laplace, truth)).count("Integral") == 2
