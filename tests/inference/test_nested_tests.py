"""The likelihood-ratio, Wald and score tests, against R and against closed forms."""

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy import integrate, special, stats

import klic_lab as kl
from klic_lab.inference.laws import QuadraticForm
from tests.references import reference, reference_fit

TESTS = [kl.lr_test, kl.wald_test, kl.score_test]
QUINE, DAYS = kl.datasets.quine(), kl.datasets.strikes()["duration"].to_numpy(float)
rng = np.random.default_rng(1)
X = rng.normal(size=120)
DATA = {
    "x": X,
    "year": np.round(1990 + 8 * X),
    "y": 0.2 * X + np.abs(X) * rng.normal(size=120),
    "count": rng.negative_binomial(6, 2 / 3, 120),
    "under": rng.binomial(4, 0.5, 120),
    "wait": rng.lognormal(0.2 * X, 1.1),
    "heavy": rng.standard_t(5, 120),
    "seen": rng.random(120) < 0.8,
    "times": rng.integers(0, 4, 120),
    "school": np.arange(120) // 8,
}


def fit(family, y, data=DATA, **options):
    return kl.fit(family, y, data=data, **options)


def cause(test, *arguments, **options):
    with pytest.raises(kl.KlicError) as caught:
        test(*arguments, **options)
    return caught.value.cause


@pytest.mark.parametrize("case", reference("tests")["robust_lr"]["tests"], ids=lambda c: c["full"])
def test_asymptotic_likelihood_ratio_matches_r(case):
    test = kl.lr_test(
        reference_fit(case["restricted"]), reference_fit(case["full"]), errors="sandwich"
    )
    found = [test.statistic, test.classical_pvalue, test.pvalue, *test.law.weights]
    expected = [case["lr"], case["p_naive"], case["p_weighted"], *case["weights"]]
    assert found == approx(expected, rel=1e-8, abs=0)


def test_default_tests_of_a_slope_use_hc3_and_satterthwaite():
    design, y = np.column_stack([X**0, X]), DATA["y"]
    hat = np.linalg.pinv(design)
    slope, residuals = (hat @ y)[1], y - design @ hat @ y
    hc3 = ((hat[1] * residuals / (1 - (design @ hat).diagonal())) ** 2).sum()
    squares = (hat[1] * residuals) ** 2
    df = round(2 * 120 * squares.mean() ** 2 / squares.var())
    small, large = fit(kl.Normal, "y"), fit(kl.Normal, "y ~ x")
    assert kl.wald_test(small, large).pvalue == approx(stats.f.sf(slope**2 / hc3, 1, df))
    weight = hc3 / (residuals.var() * (hat[1] ** 2).sum())
    ratio = 120 * np.log(y.var() / residuals.var())
    assert kl.lr_test(small, large).pvalue == approx(stats.f.sf(ratio / weight, 1, df))


def test_a_studentised_sum_is_its_average_over_the_denominator():
    top = kl.weighted_chi2([3, 1])
    expected = integrate.quad(lambda s: top.sf(9 * s / 7) * stats.chi2.pdf(s, 7), 0, 80)[0]
    law = QuadraticForm(np.array([3.0, 1.0]), 7)
    assert [law.sf(9), law.cdf(9), law.isf(expected)] == approx([expected, 1 - expected, 9])


def test_wald_is_the_squared_distance_in_standard_errors():
    weibull = kl.fit(kl.Weibull, DAYS)
    for null in ({"shape": 1}, kl.fit(kl.Exponential, DAYS)):
        test = kl.wald_test(null, weibull, errors="sandwich")
        assert test.statistic == approx(((weibull.params["shape"] - 1) / weibull.se["shape"]) ** 2)
    full, names = (
        fit(kl.Poisson, "days ~ eth + age", QUINE),
        ["age[T.F1]", "age[T.F2]", "age[T.F3]"],
    )
    gaps = full.params[names]
    expected = gaps @ np.linalg.solve(full.covariance().loc[names, names], gaps)
    for null in (names, fit(kl.Poisson, "days ~ eth", QUINE)):
        assert kl.wald_test(null, full, errors="sandwich").pvalue == approx(
            stats.chi2.sf(expected, 3)
        )


def test_score_for_a_poisson_slope():
    y = DATA["count"]
    terms = (X - X.mean()) * (y - y.mean())
    test = kl.score_test(fit(kl.Poisson, "count ~ x"), "x", errors="sandwich")
    assert test.statistic == approx(terms.sum() ** 2 / (terms**2).sum())


def test_a_null_that_fixes_every_parameter():
    y, null = DATA["heavy"], {"mean": 0.1, "sd": 1.2}
    normal = kl.fit(kl.Normal, y)
    test = kl.lr_test(normal, null, errors="sandwich")
    assert test.statistic == approx(2 * (normal.loglik - stats.norm.logpdf(y, 0.1, 1.2).sum()))
    assert test.law.weights == approx(normal.eigenvalues)
    scores = np.array([y - 0.1, (y - 0.1) ** 2 - 1.44])
    expected = scores.sum(1) @ np.linalg.solve(scores @ scores.T, scores.sum(1))
    assert kl.score_test(normal, null, errors="sandwich").statistic == approx(expected)


@pytest.mark.parametrize("null", [{"Intercept": 0, "x": 0.3}, {"Intercept": 0, "x": 0.3, "sd": 1}])
def test_every_coefficient_stated(null):
    line, residuals = fit(kl.Normal, "y ~ x"), DATA["y"] - 0.3 * X
    loglik = stats.norm.logpdf(residuals, 0, null.get("sd", np.sqrt(np.mean(residuals**2)))).sum()
    assert kl.lr_test(line, null).statistic == approx(2 * (line.loglik - loglik))


BOUNDARIES = [
    (kl.Poisson, kl.NegativeBinomial, "count"),
    (kl.Poisson, kl.ZeroInflatedPoisson, "count"),
    (kl.Normal, kl.StudentT, "heavy"),
    (kl.Exponential, kl.Lomax, "wait"),
]


@pytest.mark.parametrize(("small", "large", "y"), BOUNDARIES)
def test_boundary_laws(small, large, y):
    small, whole, sloped = fit(small, y), fit(large, y), fit(large, f"{y} ~ x")
    test = kl.lr_test(small, whole, errors="sandwich")
    name = next(name for name in ("size", "zero", "df", "shape") if name in whole.names)
    weight = (whole.se[name] / whole.se_model[name]) ** 2
    assert test.classical_pvalue == approx(stats.chi2.sf(test.statistic, 1) / 2)
    assert test.pvalue == approx(stats.chi2.sf(test.statistic / weight, 1) / 2, rel=1e-5)
    test = kl.lr_test(small, sloped)
    assert test.classical_pvalue == approx(stats.chi2.sf(test.statistic, [1, 2]).mean())
    assert cause(kl.wald_test, small, whole) == "irregular"


def test_boundary_law_with_a_slope_matches_simulated_projections():
    large = fit(kl.NegativeBinomial, "count ~ x")
    test = kl.lr_test(fit(kl.Poisson, "count"), large, errors="sandwich")
    sandwich, model = (large.covariance(kind).to_numpy()[1:, 1:] for kind in ("sandwich", "model"))
    draws = np.random.default_rng(0).multivariate_normal([0, 0], sandwich, 400_000)
    whole = np.vecdot(draws, draws @ np.linalg.inv(model))
    limit = whole - np.minimum(draws[:, 1], 0) ** 2 / model[1, 1]
    assert test.law.sf([1, 5]) == approx([np.mean(limit > 1), np.mean(limit > 5)], abs=0.003)


def test_boundary_scores_are_one_sided():
    y = DATA["count"]
    terms = (y - y.mean()) ** 2 - y
    test = kl.score_test(fit(kl.NegativeBinomial, "count"), {"size": np.inf})
    assert test.pvalue == approx(special.ndtr(-terms.sum() / np.linalg.norm(terms)), rel=1e-3)
    z = DATA["wait"] / DATA["wait"].mean()
    terms = z**2 / 2 - z - (np.mean(z**2) - 1) * (z - 1)
    test = kl.score_test(fit(kl.Exponential, "wait"), fit(kl.Lomax, "wait"))
    assert test.pvalue == approx(special.ndtr(-terms.sum() / np.linalg.norm(terms)), rel=1e-3)


@pytest.mark.parametrize("mean", [1e5, 1e6, 1e7, 1e8])
def test_rounding_in_large_counts_does_not_move_a_statistic_off_zero(mean):
    for share in (0.1, 0.2, 0.3, 0.5, 0.7):
        y = mean + round(share * mean**0.5) * DATA["under"]
        large = kl.fit(kl.NegativeBinomial, y)
        assert large.status == "boundary"
        assert kl.lr_test(kl.fit(kl.Poisson, y), large).pvalue == 1


@pytest.mark.parametrize(("mean", "size"), [(1e8, 4), (1e9, 4), (1e9, 1e4)])
@pytest.mark.parametrize("columns", [0, 1])
def test_the_poisson_is_found_in_the_negative_binomial_at_large_counts(mean, size, columns):
    rng = np.random.default_rng(0)
    y = rng.poisson(mean * rng.gamma(size, 1 / size, 200))
    X = [np.c_[np.ones(200), rng.normal(size=200)]] * columns
    small, large = kl.fit(kl.Poisson, y, *X), kl.fit(kl.NegativeBinomial, y, *X)
    test = kl.lr_test(small, large)
    assert "puts size at an end" in " ".join(test.notes)
    assert test.pvalue < 1e-20


def test_counts_near_a_billion_have_the_normal_law_s_statistic():
    y = np.random.default_rng(1).negative_binomial(2e9, 0.4, 20)
    spread = y.var() / y.mean()
    test = kl.lr_test(kl.fit(kl.Poisson, y), kl.fit(kl.NegativeBinomial, y))
    assert test.statistic == approx(20 * (spread - 1 - np.log(spread)), rel=1e-3)
    huge = [kl.fit(family, 1e4 * y) for family in (kl.Geometric, kl.Poisson)]
    assert cause(kl.lr_test, *huge) == "too_large"


def test_a_large_fit_on_its_boundary():
    poisson, stopped = fit(kl.Poisson, "under"), fit(kl.NegativeBinomial, "under")
    assert stopped.status == "boundary"
    assert kl.lr_test(poisson, stopped).pvalue == kl.score_test(poisson, stopped).pvalue == 1
    sloped = fit(kl.NegativeBinomial, "under ~ x")
    test = kl.lr_test(poisson, sloped)
    assert test.classical_pvalue == approx(stats.chi2.sf(test.statistic, [1, 2]).mean())
    # With the size at infinity under both hypotheses, these are tests of a Poisson slope.
    for test in TESTS:
        expected = test(poisson, fit(kl.Poisson, "under ~ x"), errors="sandwich").pvalue
        assert test(stopped, sloped, errors="sandwich").pvalue == approx(expected, rel=1e-3)
    assert kl.lr_test(fit(kl.Geometric0, "under"), stopped).pvalue < 1e-6
    assert cause(kl.wald_test, fit(kl.Geometric0, "under"), stopped) == "irregular"


@pytest.mark.parametrize("test", TESTS)
def test_units_and_raw_years_change_nothing(test):
    def pvalues(unit, origin):
        data = DATA | {"wait": DATA["wait"] * unit, "t": (DATA["year"] - origin) * unit}
        pairs = [
            (kl.Exponential, "wait ~ t", kl.Weibull, "wait ~ t + I(t**2) + I(t**3)"),
            (kl.Normal, "wait", kl.Normal, "wait ~ t"),
            (kl.Exponential, "wait", kl.Gamma, "wait"),
            (kl.Exponential, "wait", kl.Lomax, "wait"),
            (kl.Exponential, "wait", kl.Lomax, "wait ~ t"),
        ][: 3 if test is kl.wald_test else 5]
        return [test(fit(a, f, data), fit(b, g, data)).pvalue for a, f, b, g in pairs]

    for unit in (1e-9, 1e9):
        assert pvalues(unit, 0) == approx(pvalues(1, 1990), rel=1e-3)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("cluster", [None, "school"])
def test_weights_are_repeated_rows(test, cluster):
    repeated = {name: np.repeat(column, DATA["times"]) for name, column in DATA.items()}
    pvalues = [
        test(
            *(
                fit(f, y, event="seen", cluster=cluster, **how)
                for f, y in [(kl.Exponential, "wait"), (kl.Weibull, "wait ~ x")]
            )
        ).pvalue
        for how in ({"weights": "times"}, {"data": repeated})
    ]
    assert pvalues[0] == approx(pvalues[1])


@pytest.mark.parametrize("test", TESTS)
def test_copies_within_a_cluster_add_no_evidence(test):
    def pvalue(copies):
        data = {name: np.tile(column, copies) for name, column in DATA.items()}
        return test(fit(kl.Poisson, "count ~ x", data, cluster="school"), "x").pvalue

    assert pvalue(5) == approx(pvalue(1))


@pytest.mark.parametrize("test", TESTS)
def test_a_category_of_one_row(test):
    data = DATA | {"alone": np.arange(120) == np.abs(DATA["y"]).argmax()}
    large = fit(kl.Normal, "y ~ x + alone", data)
    assert 0.001 < test(large, "x").pvalue < 1
    for null in (fit(kl.Normal, "y ~ x", data), "alone", ["x", "alone"]):
        for errors in ("jackknife", "sandwich"):
            assert cause(test, null, large, errors=errors) == "too_few_rows"


def test_refusals():
    exponential, weibull = kl.fit(kl.Exponential, DAYS), kl.fit(kl.Weibull, DAYS)
    with pytest.raises(kl.KlicError, match="smaller model first"):
        kl.lr_test(weibull, exponential)
    clustered = fit(kl.Poisson, "days ~ eth + sex", QUINE, cluster="lrn")
    for test in TESTS:
        assert cause(test, exponential, kl.fit(kl.LogNormal, DAYS)) == "not_nested"
        assert cause(test, weibull, weibull) == "not_nested"
        assert cause(test, exponential, kl.fit(kl.Weibull, DAYS[1:])) == "different_data"
        assert cause(test, clustered, ["eth[T.N]", "sex[T.M]"]) == "too_few_rows"
        for null in ({"shap": 1}, {"shape": -1}, {"shape": np.nan}, {}, 3):
            assert cause(test, weibull, null) == "invalid_input"
        assert cause(test, exponential, weibull, errors="robust") == "invalid_input"


def test_a_constrained_fit_is_sent_to_its_own_tests():
    free = fit(kl.Normal, "y ~ x")
    constrained = kl.constrain(free, increasing="x")
    for test in (*TESTS, kl.vuong):
        assert cause(test, constrained, free) == cause(test, free, constrained) == "irregular"


def test_irregular_nestings_are_simulated_on_request():
    laplace = fit(kl.Laplace, "heavy")
    assert cause(kl.lr_test, laplace, {"loc": 0}) == "irregular"
    x, m = sp.symbols("x m", real=True)
    p = sp.Symbol("p", positive=True)
    density = ((1 - p) * sp.exp(-(x**2) / 2) + p * sp.exp(-((x - m) ** 2) / 2)) / sp.sqrt(2 * sp.pi)
    mixed = kl.Family("Mixed", sp.log(density), x, {p: (0, 1), m: (-sp.oo, sp.oo)})
    y = np.append(X, 3 + X[:20])
    assert (
        cause(kl.lr_test, kl.fit(kl.Normal.fix(mean=0, sd=1), y), kl.fit(mixed, y)) == "irregular"
    )
    assert kl.lr_test(laplace, {"loc": 1}, reps=99, seed=1).pvalue == approx(0.01)


def test_the_bootstrap_recovers_the_exact_f_test():
    small, large = fit(kl.Normal, "heavy"), fit(kl.Normal, "heavy ~ x")
    exact = stats.pearsonr(X, DATA["heavy"]).pvalue
    assert kl.lr_test(small, large, reps=4000, seed=1).pvalue == approx(exact, abs=0.025)


def test_a_result_prints_in_words():
    text = repr(kl.lr_test(reference_fit("gehan_exponential"), reference_fit("gehan_weibull")))
    assert "Null: “Weibull” comes no closer" in text
    assert "classical p-value" in text and "the null is rejected" in text


@pytest.mark.parametrize("limit", [0.5, sp.oo])
@pytest.mark.parametrize("shape", [-0.2, 0, 0.2])
def test_the_gumbel_lies_inside_a_gev_whose_formula_is_0_over_0_there(limit, shape):
    x, m, xi = sp.symbols("x m xi", real=True)
    s = sp.Symbol("s", positive=True)
    t = 1 + xi * (x - m) / s
    ranges = {m: (-sp.oo, sp.oo), s: (0, sp.oo), xi: (-limit, limit)}
    gev = kl.Family("GEV", -sp.log(s) - (1 + 1 / xi) * sp.log(t) - t ** (-1 / xi), x, ranges)
    y = stats.genextreme(-shape, 10, 2).rvs(150, random_state=1)
    small, large = kl.fit(kl.Gumbel, y), kl.fit(gev, y)
    ratio = 2 * (stats.genextreme.logpdf(y, *stats.genextreme.fit(y, 0)).sum() - small.loglik)
    test = kl.lr_test(small, large, errors="sandwich")
    assert test.classical_pvalue == approx(stats.chi2.sf(ratio, 1), rel=1e-4)
    assert test.law.weights == approx([(large.se / large.se_model)["xi"] ** 2], rel=1e-5)
    assert kl.wald_test(small, large).pvalue == approx(kl.wald_test(large, "xi").pvalue, rel=1e-4)

    def logliks(point):
        return stats.genextreme.logpdf(y, -point[2], *point[:2])

    null, steps = np.append(small.params, 0), 1e-4 * np.eye(3)

    def scores(point):
        return np.array([logliks(point + h) - logliks(point - h) for h in steps]) / 2e-4

    H = np.array([(scores(null + h) - scores(null - h)).sum(1) for h in steps])
    u = scores(null)[2] - H[2, :2] @ np.linalg.solve(H[:2, :2], scores(null)[:2])
    found = kl.score_test(small, large, errors="sandwich").statistic
    assert found == approx(u.sum() ** 2 / (u @ u), rel=1e-4)
