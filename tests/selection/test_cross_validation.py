import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import klic_lab as kl
from tests.references import cases, reference_fit


def by_loop(family, y, X=None, labels=None, **columns):
    """Each row's log-likelihood under a fit that never saw its fold."""
    labels, values = np.arange(len(y)) if labels is None else labels, np.empty(len(y))

    def part(rows):
        data = (y[rows], None if X is None else X[rows])
        return data, {name: column[rows] for name, column in columns.items()}

    for label in np.unique(labels):
        (train, options), (test, new) = part(labels != label), part(labels == label)
        values[labels == label] = kl.fit(family, *train, **options).logpdf(*test, **new)
    return values


@pytest.mark.parametrize("name", cases("fits"))
def test_reference_values(name):
    result = kl.cross_validate(reference_fit(name))
    assert result.loglik == pytest.approx(cases("fits")[name]["loo_loglik"], rel=1e-9)
    assert result.logliks.sum() == pytest.approx(result.loglik)


def test_the_normal_in_closed_form():
    y = np.random.default_rng(0).exponential(size=900)  # more than one batch
    others = np.array([np.delete(y, i) for i in range(len(y))])
    expected = stats.norm.logpdf(y, others.mean(1), others.std(1))
    assert kl.cross_validate(kl.fit(kl.Normal, y)).logliks == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("n", [14, 15])
def test_a_kink(n):
    rng = np.random.default_rng(n)
    y, X = rng.normal(size=n), np.column_stack([np.ones(n), rng.normal(size=n)])
    for design in (None, X):
        found = kl.cross_validate(kl.fit(kl.Laplace, y, design)).logliks
        assert found == pytest.approx(by_loop(kl.Laplace, y, design), abs=1e-6)


def test_a_fold_may_move_to_another_peak():
    y = np.array([-10.2, -10.1, -10.0, -9.9, -9.8, 9.7, 9.85, 10.0, 10.15, 10.3])
    grid, expected = np.linspace(-11, 11, 2201), []
    for i in range(len(y)):

        def loss(at, rest=np.delete(y, i)):  # noqa: B008
            return -stats.cauchy.logpdf(rest, np.expand_dims(at, -1)).sum(-1)

        near = grid[loss(grid).argmin()]
        peak = optimize.minimize_scalar(loss, (near - 0.02, near, near + 0.02), tol=1e-12).x
        expected.append(stats.cauchy.logpdf(y[i], peak))
    found = kl.cross_validate(kl.fit(kl.Cauchy.fix(scale=1), y)).logliks
    assert max(expected) < -7  # every row is predicted from the far peak
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_family_of_ones_own_with_censoring():
    x, a = sp.symbols("x a", positive=True)
    density, tail = sp.log(x / a**2) - x**2 / (2 * a**2), sp.exp(-(x**2) / (2 * a**2))
    rayleigh = kl.Family("Rayleigh", density, x, {a: (0, sp.oo)}, (0, sp.oo), survival=tail)
    rng = np.random.default_rng(1)
    y, event = rng.gamma(3, size=30), rng.random(30) < 0.7
    variance = ((y**2).sum() - y**2) / (2 * (event.sum() - event))
    expected = event * np.log(y / variance) - y**2 / (2 * variance)
    assert kl.cross_validate(kl.fit(rayleigh, y, event=event)).logliks == pytest.approx(expected)


def test_what_a_fold_rules_out_is_minus_infinity():
    uniform = kl.cross_validate(kl.fit(kl.Uniform, [1, 1, 2, 4, 7]))
    assert uniform.logliks == pytest.approx([-np.log(6)] * 4 + [-np.inf])
    lone = kl.cross_validate(kl.fit(kl.Poisson, [0, 0, 0, 0, 3]))
    assert lone.logliks == pytest.approx([-0.75] * 4 + [-np.inf])
    assert lone.loglik == -np.inf and "row 4" in repr(lone)


def test_a_boundary_gives_the_limiting_model():
    y = np.random.default_rng(0).binomial(8, 0.5, 40)
    expected = stats.poisson.logpmf(y, (y.sum() - y) / 39)
    assert kl.cross_validate(kl.fit(kl.NegativeBinomial, y)).logliks == pytest.approx(expected)


@pytest.mark.parametrize("family", [kl.Normal, kl.NegativeBinomial, kl.Laplace, kl.Cauchy])
@pytest.mark.parametrize("lone", ["a", "z"])
def test_a_category_of_one_is_named(family, lone):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": 1 + rng.poisson(300, 41), "g": [*"bc" * 20, lone]}, range(100, 141))
    result = kl.cross_validate(kl.fit(family, "y ~ g", data=frame))
    assert result.failed.to_dict() == {140: "not_unique"}
    assert np.isnan(result.logliks).tolist() == [False] * 40 + [True]
    with pytest.raises(kl.KlicError, match="row 140"):
        _ = result.loglik


def test_a_separated_fold_is_named():
    frame = {"x": np.arange(8.0), "y": [0, 0, 1, 0, 0, 1, 1, 1]}
    result = kl.cross_validate(kl.fit(kl.Bernoulli, "y ~ x", data=frame))
    assert result.failed.to_dict() == {2: "separation"}
    assert "row 2" in repr(result)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.integers(0, 4), min_size=8, max_size=8).filter(lambda w: w.count(0) < 4))
def test_a_weight_is_that_many_rows(weights):
    y = np.array([0.3, 0.7, 1.1, 1.2, 2.5, 3.0, 4.4, 9.0])
    fit = kl.fit(kl.Gamma, y, weights=weights)
    result, repeated = kl.cross_validate(fit), by_loop(kl.Gamma, y.repeat(weights))
    assert result.logliks.repeat(weights) == pytest.approx(repeated)
    assert result.loglik == pytest.approx(repeated.sum())
    assert kl.cross_validate(fit, fit.n).loglik == pytest.approx(repeated.sum())


def test_folds_and_clusters():
    rng = np.random.default_rng(2)
    X, offset = np.column_stack([np.ones(45), rng.normal(size=45)]), rng.normal(size=45) / 4
    y, cluster = rng.poisson(4, 45), rng.integers(9, size=45)
    fit = kl.fit(kl.Poisson, y, X, offset=offset)
    clustered = kl.fit(kl.Poisson, y, X, offset=offset, cluster=cluster)
    expected = by_loop(kl.Poisson, y, X, cluster, offset=offset)
    assert kl.cross_validate(clustered).logliks == pytest.approx(expected)
    assert kl.cross_validate(fit, cluster.astype(str)).logliks == pytest.approx(expected)
    for model in (fit, clustered):
        result = kl.cross_validate(model, 3, seed=5)
        labels = result.folds.fold[np.argsort(result.folds.row)]
        assert result.logliks == pytest.approx(by_loop(kl.Poisson, y, X, labels, offset=offset))
    assert pd.Series(labels).groupby(cluster).nunique().max() == 1
    assert np.bincount(kl.cross_validate(fit, 4).folds.fold).tolist() == [12, 11, 11, 11]
    assert kl.cross_validate(fit, 4, seed=1).loglik != kl.cross_validate(fit, 4, seed=2).loglik
    with pytest.raises(kl.KlicError, match="split a cluster"):
        kl.cross_validate(clustered, np.arange(45) % 2)


def test_memory_is_bounded_and_equal_rows_share_a_refit():
    rng = np.random.default_rng(0)
    normal = kl.fit(kl.Normal, rng.normal(size=4000))
    counts = kl.fit(kl.Poisson, rng.poisson(3, 200_000))
    tracemalloc.start()
    assert kl.cross_validate(normal).optimism == pytest.approx(2, abs=0.2)
    assert kl.cross_validate(counts).optimism == pytest.approx(1, abs=0.02)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # 4,000² numbers would be 128 MB


@pytest.mark.parametrize(
    ("folds", "cause"),
    [
        (None, "too_large"),
        (1, "invalid_input"),
        (2.5, "invalid_input"),
        ("group", "invalid_input"),
        ([0, 1], "invalid_input"),
        (10**6, "too_few_rows"),
    ],
)
def test_refusals(folds, cause):
    fit = kl.fit(kl.Laplace, np.arange(1.0, 300_000))
    with pytest.raises(kl.KlicError) as error:
        kl.cross_validate(fit, folds)
    assert error.value.cause == cause


@pytest.mark.parametrize("family", [kl.Normal, kl.Gamma, kl.Laplace, kl.Uniform])
def test_a_fold_that_leaves_a_constant_is_named(family):
    assert kl.cross_validate(kl.fit(family, [2, 2, 2, 2, 5])).failed.to_dict() == {4: "unbounded"}


def test_new_parameters_do_not_lower_the_limit_on_rows():
    rate, y = sp.Symbol("rate", positive=True), np.random.default_rng(0).exponential(size=15_000)
    fit = kl.fit(kl.Exponential.reparametrize([rate], scale=1 / rate), y)
    others = (y.sum() - y) / (len(y) - 1)
    assert kl.cross_validate(fit).loglik == pytest.approx(-(np.log(others) + y / others).sum())
