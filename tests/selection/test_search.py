from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import klic_lab as kl
from tests.references import reference, reference_fit


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(3), 90
    data = pd.DataFrame({"a": rng.normal(size=n), "b c": rng.normal(size=n)})
    data["g"], data["site"] = rng.choice(list("pqr"), n), np.arange(n) // 3
    data["w"], data["seen"] = rng.integers(3, size=n), rng.random(n) < 0.8
    data["time"] = np.exp(data.a + (data.g == "q") + rng.normal(size=n) / 2)
    data["count"], data["won"] = rng.poisson(data.time), data.a > rng.logistic(size=n)
    return data


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic"])
def test_agrees_with_leaps(criterion):
    known = reference("selection")["best_subset"][criterion]
    found = kl.best_subset(reference_fit("uscrime_full"), criterion)
    assert found.terms == known["terms"]
    assert found.value == pytest.approx(known["value"], abs=1e-9)
    assert getattr(found.best, criterion) == pytest.approx(known["value"], abs=1e-9)


@pytest.mark.parametrize(
    ("family", "response", "options", "criterion"),
    [
        (kl.Normal, "log(time)", {"weights": "w", "offset": "site / 50"}, "BIC"),
        (kl.LogNormal, "time", {}, "AICc"),
        (kl.LogNormal, "time", {"event": "seen"}, "AIC"),
        (kl.Normal, "time", {"link": "log"}, "AIC"),
        (kl.Normal, "time", {"on": "sd"}, "AIC"),
        (kl.Normal, "time", {}, "TIC"),
        (kl.Laplace, "time", {}, "BIC"),
        (kl.Cauchy, "log(time)", {}, "BIC"),
        (kl.Weibull, "time", {"event": "seen", "weights": "w"}, "TIC"),
        (kl.NegativeBinomial, "count", {}, "TIC"),
        (kl.Poisson, "count", {"cluster": "site"}, "TIC"),
        (kl.Bernoulli, "won", {"link": "probit"}, "CV"),
    ],
)
def test_each_candidate_is_the_fit_of_its_formula(frame, family, response, options, criterion):
    def fit(terms):
        return kl.fit(family, f"{response} ~ {terms}", data=frame, **options)

    found = kl.best_subset(fit("a + `b c` + g"), criterion)
    table = kl.compare({terms: fit(terms) for terms in found.table.index}, criterion)
    assert len(table) == 8
    assert found.table[criterion].tolist() == pytest.approx(table[criterion].tolist(), rel=1e-7)
    assert found.table.k.tolist() == table.k.tolist()
    assert found.best.params.to_dict() == pytest.approx(fit(table.index[0]).params.to_dict())


def test_terms_move_whole_and_interactions_follow_their_parts(frame):
    full = kl.fit(kl.Normal, "log(time) ~ a * g + poly(`b c`, 2)", data=frame)
    found = kl.best_subset(full, "BIC")
    assert len(found.table) == 10 and found.terms == ["a", "g"]
    assert found.best.predict(frame[["a", "g"]]) == pytest.approx(found.best.predict())
    assert list(found.best.observations.variables) == ["a", "g"]
    assert kl.best_subset(full, keep="a:g").table["size"].tolist() in ([0, 1], [1, 0])
    assert len(kl.best_subset(full, max_size=1).table) == 4
    kept = kl.best_subset(full, keep=["poly(`b c`,2)"]).best
    assert kept.predict(frame[:5]) == pytest.approx(kept.predict()[:5])
    again = kl.fit(kl.Normal, kept.observations.formula, data=frame)
    assert again.loglik == pytest.approx(kept.loglik)


def test_a_factor_that_stands_for_the_intercept_stays(frame):
    found = kl.best_subset(kl.fit(kl.Normal, "time ~ 0 + g + a", data=frame))
    assert sorted(found.table.index) == ["g", "g + a"]


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.integers(1, 5), st.booleans(), st.integers(-9, 9))
def test_matrices_agree_with_statsmodels(p, constant, power):
    rng = np.random.default_rng(p)
    y, X = rng.normal(size=20), rng.normal(size=(20, p))
    X = np.column_stack([X, np.full(20, 2.0)]) if constant else X
    masks = [[*mask, *[True] * constant] for mask in product([False, True], repeat=p)]
    expected = [sm.OLS(y, X[:, mask]).fit().aic + 2 for mask in masks if any(mask)]
    found = kl.best_subset(kl.fit(kl.Normal, y, X * 10.0**power), lambda k, n: k)
    assert found.table["own"].tolist() == pytest.approx(sorted(expected))


def test_the_order_of_a_polynomial_in_raw_years():
    rng, year = np.random.default_rng(0), np.arange(1950.0, 2020)
    t = (year - 1985) / 35
    y = 1 + t - 2 * t**2 + rng.normal(size=70) / 4
    formula = "y ~ year + I(year**2) + {year**3} + I(year**4)"
    found = kl.best_order(kl.fit(kl.Normal, formula, data={"y": y, "year": year}), "BIC")
    expected = [sm.OLS(y, np.vander(t, d + 1)).fit().bic + np.log(70) for d in range(5)]
    assert found.by_size["BIC"].tolist() == pytest.approx(expected, abs=1e-5)
    assert found.best.k == 4 and found.by_size["size"].tolist() == [0, 1, 2, 3, 4]


def test_candidates_with_no_criterion_are_kept_and_named():
    rng = np.random.default_rng(0)
    found = kl.best_subset(kl.fit(kl.Normal, rng.normal(size=5), rng.normal(size=(5, 3))), "AICc")
    assert found.table["AICc"].isna().tolist() == [False] * 6 + [True]
    assert "x0 + x1 + x2" in repr(found)


def test_refusals(frame):
    rng = np.random.default_rng(0)
    wide = kl.fit(kl.Normal, rng.normal(size=200), rng.normal(size=(200, 70)))
    assert len(kl.best_subset(wide, max_size=2).table) == 70 + 70 * 69 // 2
    for call, cause in [
        (lambda: kl.best_subset(wide), "too_large"),
        (lambda: kl.best_subset(wide, "CV", max_size=3), "too_large"),
        (lambda: kl.best_subset(wide, keep="x99"), "invalid_input"),
        (lambda: kl.best_order(kl.fit(kl.Normal, frame.a)), "invalid_input"),
        (lambda: kl.best_order(kl.fit(kl.Laplace, "time ~ a", data=frame), "TIC"), "irregular"),
    ]:
        with pytest.raises(kl.KlicError) as error:
            call()
        assert error.value.cause == cause


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 14), st.integers(1, 3), st.integers(0, 13), st.integers(0, 99))
def test_every_small_subset_has_the_likelihood_of_its_own_least_squares(p, most, kept, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(40, p)) + rng.normal(size=(40, 1))).add_prefix("x")
    y = rng.normal(size=40) + X["x0"]
    keep = [f"x{kept}"] * (kept < p)
    table = kl.best_subset(kl.fit(kl.Normal, y, X), max_size=most, keep=keep).table
    for label, loglik in table["loglik"].items():
        rss = np.linalg.lstsq(X[label.split(" + ")], y)[1][0]
        assert loglik == pytest.approx(-20 * (np.log(2 * np.pi * rss / 40) + 1))
