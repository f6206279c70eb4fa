"""Particular inputs that the reader must get right, with values worked out without it."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import sparse, stats

import klic_lab as kl

D = pd.DataFrame(
    {
        "y": [9, 11, 19, 21, 14, 16],
        "x": [1, 2, 3, 4, 5, 6],
        "dose": pd.Categorical([1, 1, 2, 2, 3, 3]),
        "a": [True, True, False, False, True, False],
        "b": [True, False, True, False, True, True],
        "g": list("ppqqrr"),
        "date": pd.to_datetime([f"{2000 + 3 * k}-12-31 23:30" for k in range(6)]),
    }
)


def normal(formula, data=D, **options):
    return kl.fit(kl.Normal, formula, data=data, **options)


def refused(words, cause="invalid_input"):
    return pytest.raises(kl.KlicError, match=words, check=lambda error: error.cause == cause)


@pytest.mark.parametrize(
    "new",
    [
        {"dose": [1, 2, 3]},
        {"dose": [1.0, 2.0, 3.0]},
        {"dose": pd.Categorical([1, 2, 3], [3, 2, 1, 0])},
        pl.DataFrame({"dose": [1, 2, 3]}),
    ],
)
def test_new_rows_take_the_fitted_categories(new):
    assert_allclose(normal("y ~ dose").predict(new), [10, 20, 15])


def test_new_rows_take_the_fitted_numbers_truth_values_and_dates():
    line = np.polyval(np.polyfit(D.x, D.y, 1), [2, 5])
    assert_allclose(normal("y ~ x").predict({"x": pd.Categorical([2, 5])}), line)
    assert_allclose(normal("y ~ I(~a)").predict({"a": [0, 1]}), D.y.groupby(D.a).mean())
    by_year = normal("y ~ I(date.dt.year)")
    assert_allclose(by_year.predict({"date": ["2003-01-01", "2012-06-30"]}), line)
    assert_allclose(by_year.predict(D.iloc[1]), line[:1])
    with refused("held dates or times"):
        by_year.predict({"date": [2003]})


def test_dates_keep_their_time_zone():
    local = D.assign(date=D.date.dt.tz_localize("America/Chicago"))  # already next year in UTC
    fit, expected = normal("y ~ I(date.dt.year)", local), normal("y ~ I(date.dt.year)").predict()
    assert_allclose(fit.predict({"date": local.date.dt.tz_convert("UTC")}), expected)
    assert_allclose(fit.predict(pl.DataFrame({"date": local.date.tolist()})), expected)


def test_a_level_is_the_same_in_single_precision():
    doses = D.assign(dose=np.repeat([0.1, 0.2, 0.3], 2))
    single = doses.astype({"dose": "float32"})
    for fitted, new in ((doses, single), (single, doses)):
        assert_allclose(normal("y ~ C(dose)", fitted).predict(new[::2]), [10, 20, 15])


@pytest.mark.parametrize(
    ("terms", "new", "words"),
    [
        ("dose", {"dose": [1, 4]}, "4 in row 1, which is not one of the fitted"),
        ("g", {"g": ["p", "s"]}, "'s' in row 1, which is not one of the fitted"),
        ("I(g == 'p')", {"g": ["p "]}, "differ only in spaces"),
        ("I(g == 'p')", {"g": [1]}, "not one of the fitted"),
        ("x", {"x": ["2"]}, "stored as text"),
        ("I(x.rank())", D[:2], "depends on the other rows"),
        ("I(x.cumsum())", D[2:], "depends on the other rows"),
        ("I(x.shift(fill_value=0))", D[2:], "depends on the other rows"),
        ("I(x.groupby(g).transform('mean'))", D[:1], "depends on the other rows"),
        ("I(g.duplicated())", D[1:2], "depends on the other rows"),
    ],
)
def test_new_rows_that_have_no_value_are_refused(terms, new, words):
    fit = normal(f"y ~ {terms}")
    assert_allclose(fit.predict(D), fit.predict())
    with refused(words):
        fit.predict(new)


def test_statistics_are_those_of_the_fitted_rows_even_after_pickling():
    fit = pickle.loads(pickle.dumps(normal("y ~ I(x - x.mean())")))
    slope = np.polyfit(D.x, D.y, 1)[0]
    assert_allclose(fit.predict({"x": [3.5, 100]}), [15, 15 + 96.5 * slope])


def test_a_censored_row_scores_its_survival():
    gehan = kl.datasets.gehan()
    row = gehan[gehan.event == 0][:1]
    for event in ("event == 1", "event", "1 - (event == 0)", gehan.event):
        fit = kl.fit(kl.Weibull, "weeks ~ treated", data=gehan, event=event)
        law = stats.weibull_min(fit.params["shape"], scale=fit.predict(row, "scale"))
        assert_allclose(fit.logpdf(row), law.logsf(row.weeks))
        assert_allclose(fit.logpdf(row[["weeks", "treated"]]), law.logpdf(row.weeks))
    fit = kl.fit(kl.Weibull, "weeks ~ treated", data=gehan, event=gehan.event.to_numpy())
    with refused("Give event= here too"):
        fit.logpdf(row)
    assert_allclose(fit.logpdf(row, event=0), law.logsf(row.weeks))


def test_columns_of_a_matrix_are_matched_by_label():
    X = pd.DataFrame(np.c_[np.ones(6), D.x])
    for fit in (kl.fit(kl.Normal, D.y, X), kl.fit(kl.Normal, D.y, X[[1, 0]])):
        assert_allclose(fit.predict(X[[1, 0]]), fit.predict(X))
    assert_allclose(fit.predict(X[[1, 0]].to_numpy()), fit.predict())


RNG = np.random.default_rng(0)
LONG = pd.DataFrame(
    {"y": RNG.poisson(3, 40), "x": RNG.normal(size=40), "v": RNG.integers(1, 9, 40)}
).set_axis(RNG.permutation(40))
V, X = LONG.v, LONG[["x"]]


def counts(family=kl.Poisson, **options):
    return kl.fit(family, "y ~ x", data=LONG, **options)


def in_the_set(**options):
    losses = LONG[["y", "x"]].assign(y=LONG.y / 3 - 1)
    return kl.confidence_set(losses, method="bonferroni", **options).pvalues


BY_LABEL = {
    "weights": lambda v: counts(weights=v).params,
    "offset": lambda v: counts(offset=v).params,
    "trials": lambda v: counts(kl.Binomial, trials=v + 10).params,
    "event": lambda v: counts(kl.Normal, event=v > 2).params,
    "cluster": lambda v: counts(cluster=v).se,
    "a matrix's weights": lambda v: kl.fit(kl.Poisson, LONG.y, X, weights=v).params,
    "a dict's column": lambda v: normal("y ~ v", {"y": LONG.y, "v": v}).params,
    "new offset": lambda v: counts(offset="v").predict(LONG, offset=v),
    "new trials": lambda v: counts(kl.Binomial, trials=20).logpdf(LONG, trials=v + 10),
    "new event": lambda v: counts(kl.Normal).logpdf(LONG, event=v > 2),
    "refit": lambda v: counts().refit(weights=v).params,
    "folds": lambda v: kl.cross_validate(counts(), folds=v).loglik,
    "lasso": lambda v: kl.lasso(kl.Normal, "y ~ x", data=LONG, folds=v, weights=v).table["CV"],
    "lasso's offset": lambda v: kl.lasso(kl.Normal, LONG.y, X, offset=V).predict(X, offset=v),
    "losses' weights": lambda v: in_the_set(weights=v),
    "losses' cluster": lambda v: in_the_set(cluster=v),
    "losses": lambda v: kl.confidence_set({"a": LONG.y + 1.5, "b": v}).pvalues,
}
IN_ONE_ORDER = {
    "y": lambda v: kl.fit(kl.Poisson, v, X).params,
    "X": lambda v: kl.fit(kl.Poisson, LONG.y, v).params,
    "new y": lambda v: counts().logpdf(v, LONG),
    "lasso's y": lambda v: kl.lasso(kl.Normal, v, X).params,
    "beside an array": lambda v: normal("y ~ v + x", {"y": LONG.y, "v": v, "x": X.x.array}).params,
    "with no labelled data": lambda v: kl.fit(kl.Poisson, LONG.y.array, weights=V, cluster=v).se,
}


@pytest.mark.parametrize("name", BY_LABEL | IN_ONE_ORDER)
def test_labelled_arguments_are_matched_or_refused(name):
    result = (BY_LABEL | IN_ONE_ORDER)[name]
    by_position = result(V.to_numpy())
    assert_allclose(result(V), by_position)
    if name in BY_LABEL:
        assert_allclose(result(V.sort_index()), by_position)
    else:
        with refused("different orders"):
            result(V.sort_index())
    for other in (V.rename({7: 99}), V.rename({7: 8}), V.rename(str)):
        with refused("row labels .* do not match"):
            result(other)


def test_rows_lost_from_each_side_are_named():
    y, X = D.y.mask(D.index == 1), D[["x"]].mask(D[["x"]] == 5)
    with refused("only X has 1; only y has 4"):
        kl.fit(kl.Normal, y.dropna(), X.dropna())


def test_a_table_without_labels_pairs_by_position():
    columns = {name: LONG[name].tolist() for name in ("y", "x")}
    for data in (columns, pl.DataFrame(columns)):
        assert_allclose(normal("y ~ x", data, weights=V).se, normal("y ~ x", LONG, weights="v").se)


@pytest.mark.parametrize(
    ("short", "full"),
    [
        (". * g", "(x + v) * g"),
        (".^2", "(x + v + g)^2"),
        ("g * . - v", "g * (x + v) - v"),
        ("0 + .", "0 + x + v + g"),
    ],
)
def test_a_dot_is_all_the_other_columns(short, full):
    data = LONG.assign(g=["p", "q"] * 20)
    expected = normal(f"log(y + 1) ~ {full}", data).params
    assert normal(f"log(y + 1) ~ {short}", data).params.to_dict() == pytest.approx(dict(expected))


A, B, YEAR = D.a.to_numpy(float), D.b.to_numpy(float), np.arange(2000.0, 2016, 3)


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("a + b", A + B),
        ("a - b", A - B),
        ("-a", -A),
        ("a.add(b)", A + B),
        ("np.add(a, b)", A + B),
        ("exp(a)", np.exp(A)),
        ("exp10(x)", 10.0**D.x),
        ("a | ~b", np.maximum(A, 1 - B)),
        ("(x > 2) + (x > 4)", [0, 0, 1, 1, 2, 2]),
        ("x ** 30", D.x.astype(float) ** 30),
        ("x.astype('uint8') - 3", D.x - 3),
        ("date.dt.year ** 4", YEAR**4),
        ("dose * 2", [2, 2, 4, 4, 6, 6]),
    ],
)
def test_arithmetic_neither_wraps_nor_saturates(code, values):
    assert_allclose(normal(f"y ~ 0 + I({code})").observations.X[:, 0], values)
    assert_allclose(normal(f"I({code}) ~ 1").observations.y, values)


def test_a_column_used_as_a_category_is_still_safe_as_a_number():
    data = D.assign(k=np.array([200, 200, 250, 250, 200, 250], np.uint8))
    X = normal("y ~ C(k) + I(k * k * x)", data).observations.X
    assert_allclose(X[:, 2], data.k.astype(float) ** 2 * data.x)


@pytest.mark.parametrize(
    "cluster",
    ["v + y", "C(v) + C(y)", ["v", "y"], (V, LONG.y), LONG[["v", "y"]]],
    ids=lambda cluster: str(cluster)[:12],
)
def test_two_way_clusters_may_be_written_in_many_ways(cluster):
    fit = counts(cluster=cluster)
    assert len(fit.dependence.ways) == 2
    assert_allclose(fit.J, counts(cluster=["y", "v"]).J)
    with refused("two-way"):
        kl.confidence_set(LONG.assign(z=0.0), cluster=cluster)


@pytest.mark.parametrize("cluster", ["v*y", "v:y", "100 * v + y", "v + y // 2"])
def test_an_expression_in_two_columns_is_not_guessed_at(cluster):
    with refused("one grouping or two"):
        counts(cluster=cluster)


def test_one_grouping_may_be_written_in_many_ways():
    expected = counts(cluster=V.to_numpy()).se
    for cluster in ("v", ["v"], "C(v)", "2 * v", "I(v + 0 * y)", LONG[["v"]], V.astype(str)):
        assert_allclose(counts(cluster=cluster).se, expected)
    panel = LONG.set_index("v", append=True)
    assert_allclose(kl.fit(kl.Poisson, "y ~ x", data=panel, cluster="v").se, expected)


@pytest.mark.parametrize("terms", ["center(x)", "poly(x, 2)", "bs(x, df=4)"])
def test_transforms_take_weights_too_large_to_repeat(terms):
    data = LONG.assign(x=np.resize(np.arange(7.0), 40))
    few, many = (normal(f"y ~ {terms}", data, weights=V * factor) for factor in (10, 10**9))
    assert_allclose(many.params["Intercept"], few.params["Intercept"])
    assert_allclose(many.predict(), few.predict())


def test_a_row_of_weight_zero_has_a_value_only_where_the_fit_gives_one():
    fit = normal("y ~ g", weights=[1, 1, 2, 0, 0, 0])
    assert_allclose(fit.predict(), [10, 10, 19, 19, np.nan, np.nan])
    for values in (fit.logliks, fit.scores[:, 0], fit.sample(seed=0), fit.sample(3, seed=0)[2]):
        assert np.isnan(values).tolist() == [False] * 4 + [True] * 2
    y = fit.sample(seed=0)
    assert_allclose(fit.refit(y).params[0, 0], y[:2].mean())
    with refused("depends on the other rows"):
        normal("y ~ I(x.rank())", weights="x")


def test_a_missing_value_code_of_weight_zero_does_not_reach_a_search():
    data = LONG.assign(y=LONG.y + np.exp(X.x + 1), w=1 * (V > 1), x=X.x.where(V > 1, 9999999))
    weighted = kl.best_subset(kl.fit(kl.Gamma, "y ~ x + v", data=data, weights="w"))
    assert_allclose(
        weighted.value, kl.best_subset(kl.fit(kl.Gamma, "y ~ x + v", data[V > 1])).value
    )


def test_no_new_rows_give_no_values():
    fit = normal("y ~ a + center(x)")
    assert fit.predict(D[:0]).shape == fit.logpdf(D[:0]).shape == (0,)


@pytest.mark.parametrize("terms", ["educ + C(id)", "C(id) + educ"])
def test_a_regressor_that_is_constant_within_units_is_collinear(terms):
    rng, ids = np.random.default_rng(0), np.arange(545).repeat(8)
    data = {"id": ids, "educ": rng.integers(3, 17, 545)[ids], "y": rng.normal(size=len(ids))}
    with refused(r"^.{30}educ is a linear combination of Intercept, C\(id\)\..{,30}$", "collinear"):
        normal(f"y ~ {terms}", data)


@pytest.mark.parametrize(
    ("y", "one", "share"),
    [
        (["yes", "no", "yes", "yes"], "yes", 0.75),
        (pl.Series(["yes", "no", "yes", "yes"]), "yes", 0.75),
        (pd.Categorical(["dead", "alive", "dead", "dead"], ["dead", "alive"]), "alive", 0.25),
    ],
)
def test_a_response_of_two_words(y, one, share):
    for fit in (kl.fit(kl.Bernoulli, y), kl.fit(kl.Bernoulli, "y ~ 1", data={"y": y})):
        assert_allclose(fit.predict(), share)
        assert_allclose(fit.logpdf({"y": [one]}), np.log(share))
        assert f"y is 1 for {one!r}" in str(fit)
        with refused("not one of the fitted"):
            fit.logpdf({"y": ["maybe"]})
    with refused("Fit Bernoulli"):
        kl.fit(kl.Poisson, y)


def test_every_column_with_gaps_is_named_at_once():
    data = D.assign(w=1.0).mask(np.eye(6, 8, dtype=bool)).assign(w=[1, 1, 1, None, 1, 1])
    with refused("'w' .* row 3.*'x' .* row 1.*'g' .* row 5.*'y' .* row 0", "non_finite"):
        normal("y ~ x + g", data, weights="w")
    with refused("'y' of X .* row 0.*'x' of X .* row 1", "non_finite"):
        kl.fit(kl.Normal, D.y, data[["y", "x"]])
    with refused("g.map.* rows 4, 5", "non_finite"):
        normal("y ~ C(g.map({'p': 'low', 'q': 'high'}))")


@pytest.mark.parametrize("terms", ["C(id)", "C(id // 2):bs(y, df=4)", "sparse", "dense"])
def test_300_000_rows_by_4_000_levels_are_refused_before_they_are_built(terms):
    rows = np.arange(300_000)
    data = pd.DataFrame({"y": rows % 7, "id": rows % 4000})
    X = sparse.csr_array((np.ones(len(rows)), (rows, data.id)))
    matrices = {"sparse": X, "dense": np.broadcast_to(True, X.shape)}
    tracemalloc.start()
    with refused("300,000 rows.* would take about", "too_large"):
        if terms in matrices:
            kl.fit(kl.Normal, data.y, matrices[terms])
        else:
            normal(f"y ~ {terms}", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8


def test_arithmetic_on_long_identifiers_cannot_merge_clusters():
    data = {"y": [9, 11, 19, 21, 14, 16], "plant": [0, 1, 0, 1, 0, 1]}
    data["firm"] = 10**15 + np.arange(6) // 2
    with pytest.raises(kl.KlicError, match="round different labels to one"):
        normal("y ~ 1", data, cluster="I(100 * firm + plant)")


@pytest.mark.parametrize("term", ["I(id % 2)", "I(id // 3)", f"I(id == {2**60 + 1})"])
def test_arithmetic_on_the_last_digits_of_long_numbers_is_refused(term):
    data = {"y": [1.0, 3, 2, 5, 4, 7], "id": 2**60 + np.arange(6)}
    with pytest.raises(kl.KlicError, match="last digits of 'id'"):
        kl.fit(kl.Normal, f"y ~ {term}", data=data)


@pytest.mark.parametrize("name", ["X", "y", "offset", "weights", "event", "cluster"])
def test_a_regressor_of_the_family_may_share_its_name_with_an_argument(name):
    x, slope, w = (sp.Symbol(letter, real=True) for letter in ("x", "slope", name))
    line = (-sp.oo, sp.oo)
    density = -((x - slope * w) ** 2) / 2 - sp.log(2 * sp.pi) / 2
    family = kl.Family("Line", density, x=x, parameters={slope: line}, support=line)
    z, counts = np.linspace(-1, 2, 12), np.arange(12) % 3 + 1
    response = 2 * z + np.sin(9 * z)
    fit = kl.fit(family, "out", data={name: z, "out": response}, weights=counts)
    expected = (counts * z) @ response / (counts @ z**2)
    assert fit.params["slope"] == pytest.approx(expected)
    assert fit.predict({name: [3.0]}) == pytest.approx(3 * expected)
