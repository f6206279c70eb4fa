import tracemalloc

import numpy as np
import pandas as pd
import polars
import pytest
from arch.bootstrap import MCS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import klic_lab as kl

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", ["range", "max", "bonferroni", "bonferroni_joint"])


@pytest.fixture
def losses():
    rng = np.random.default_rng(5)
    noise = rng.normal(size=(120, 5)) * [1, 2, 0.5, 1, 1] + rng.exponential(size=(120, 1))
    return pd.DataFrame(noise + np.array([0.1, 0.3, 0, 0.2, 1]), columns=list("abcde"))


@pytest.mark.parametrize(("method", "theirs"), [("range", "r"), ("max", "max")])
def test_agrees_with_arch(losses, method, theirs):
    peer = MCS(losses, 0.1, reps=10_000, block_size=1, method=theirs, seed=1)
    peer.compute()
    found = kl.confidence_set(losses, reps=40_000, method=method)
    assert_allclose(found.pvalues, peer.pvalues["Pvalue"][losses.columns], atol=0.02)
    assert found.included == sorted(peer.included)
    assert "e" in found.excluded


@pytest.mark.parametrize(("method", "tests"), [("bonferroni", 4), ("bonferroni_joint", 20)])
def test_bonferroni_follows_its_definition(losses, method, tests):
    found = kl.confidence_set(losses, method=method)
    for name in losses:
        gaps = losses.drop(columns=name).rsub(losses[name], axis=0)
        t = (120**0.5 * gaps.mean() / gaps.std(ddof=0)).max()
        assert_allclose(found.pvalues[name], min(1, tests * stats.norm.sf(t)))


@every_method
def test_twins_tie_and_certain_losers_change_nothing(losses, method):
    alone = kl.confidence_set(losses, method=method).pvalues
    crowd = losses.assign(
        twin=losses.a,
        rounded=losses.c * (1 + 1e-12),
        shifted=losses.c + 1e-4,
        impossible=(losses.c - 9).mask(losses.index == 3, np.inf),
    )
    found = kl.confidence_set(crowd, method=method)
    assert_allclose(found.pvalues, [*alone, alone.a, alone.c, 0, 0])
    assert "infinite loss: impossible" in repr(found)


@every_method
def test_degenerate_tables(losses, method):
    assert kl.confidence_set(losses[["b"]], method=method).included == ["b"]
    assert kl.confidence_set(np.zeros((9, 3)), method=method).included == [0, 1, 2]
    assert kl.confidence_set(np.tile([0.3, 0.1, 0.1], (9, 1)), method=method).included == [1, 2]
    blend = losses[["a", "c"]].assign(blend=(losses.a + losses.c) / 2 + 1)
    assert "blend" in kl.confidence_set(blend, method=method).excluded


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.permutations(range(4)), st.integers(-250, 250), st.sampled_from(["range", "max"]))
def test_order_units_and_common_terms_do_not_matter(order, power, method):
    rng = np.random.default_rng(2)
    table = rng.normal([0, 0.1, 0.2, 0.4], size=(50, 4))
    changed = (table + 1e3 * rng.normal(size=(50, 1)))[:, order] * 10.0**power
    expected = kl.confidence_set(table, reps=300, method=method).pvalues[order]
    assert_allclose(kl.confidence_set(changed, reps=300, method=method).pvalues, expected)


def test_weights_are_repeated_rows(losses):
    counts = np.arange(120) % 4
    weighted = kl.confidence_set(losses, reps=20_000, weights=counts)
    repeated = kl.confidence_set(losses.loc[losses.index.repeat(counts)], reps=20_000)
    assert_allclose(weighted.pvalues, repeated.pvalues, atol=0.015)
    assert_allclose(weighted.mean_loss, repeated.mean_loss)
    assert weighted.units == 180


def test_copies_within_a_cluster_add_no_evidence(losses):
    copies = losses.loc[losses.index.repeat(4)]
    clustered = kl.confidence_set(copies.assign(school=copies.index.astype(str)), cluster="school")
    assert_allclose(clustered.pvalues, kl.confidence_set(losses).pvalues)


def test_covers_tied_models_at_its_level():
    rng = np.random.default_rng(0)
    sets = [
        kl.confidence_set(rng.exponential([1, 1, 1, 2], (200, 4)), reps=200, seed=rng).included
        for _ in range(400)
    ]
    assert 0.86 < np.mean([found == [0, 1, 2] for found in sets]) < 0.94


def test_every_kind_of_table_gives_one_answer(losses):
    expected = kl.confidence_set(losses).pvalues
    columns = losses.to_dict("list")
    for table in (columns, polars.DataFrame(columns), losses.convert_dtypes(), losses.values):
        assert_allclose(kl.confidence_set(table).pvalues, expected)


def test_memory_does_not_grow_with_rows_times_resamples():
    table = np.random.default_rng(0).normal(size=(20_000, 3))
    tracemalloc.start()
    kl.confidence_set(table, reps=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize(
    ("change", "options", "cause", "message"),
    [
        (lambda t: t.assign(b=t.b.mask(t.index == 7)), {}, "non_finite", "b in row 7"),
        (lambda t: t.assign(b=t.b.mask(t.index == 7)).convert_dtypes(), {}, "non_finite", "row 7"),
        (lambda t: t.assign(b=-np.inf), {}, "non_finite", "-inf"),
        (lambda t: t + np.inf, {}, "non_finite", "Every model"),
        (lambda t: t.assign(b="x"), {}, "invalid_input", "model b"),
        (lambda t: t[["a", "a"]], {}, "invalid_input", "own name"),
        (lambda t: t.a, {}, "invalid_input", "column for each model"),
        (lambda t: t.head(2), {}, "too_few_rows", "at least 5"),
        (lambda t: {"a": t.a, "b": t.b[1:]}, {}, "different_data", "same rows"),
        (lambda t: t, {"level": 90}, "invalid_input", "level"),
        (lambda t: t, {"reps": 10**9}, "too_large", "limits"),
        (lambda t: t, {"method": "Range"}, "invalid_input", "Did you mean 'range'"),
        (lambda t: t, {"weights": [0.5] * 120}, "non_integer", "whole"),
        (lambda t: t, {"weights": [0] * 120}, "too_few_rows", "at least 5"),
        (lambda t: t, {"cluster": [1, 2]}, "invalid_input", "120 rows"),
        (lambda t: t, {"cluster": [None, *range(119)]}, "non_finite", "row 0"),
    ],
)
def test_refusals_name_the_cause(losses, change, options, cause, message):
    with pytest.raises(kl.KlicError, match=message) as caught:
        kl.confidence_set(change(losses), **options)
    assert caught.value.cause == cause


def test_many_rows_are_dealt_into_folds_by_default():
    y = np.random.default_rng(0).gamma(3, size=40_000)
    fits = [kl.fit(family, y) for family in (kl.Gamma, kl.Weibull, kl.Normal)]
    kept = kl.confidence_set(fits, reps=100)
    assert kept.included == ["Gamma"] and "50 folds" in str(kept)
    # Held-out losses exceed the fitted ones by about TIC's penalty.
    assert_allclose(kept.mean_loss, [fit.tic / 2 / len(y) for fit in fits], atol=3e-5)
    assert "folds" not in str(
        kl.confidence_set([kl.fit(kl.Gamma, y[:300]), kl.fit(kl.Normal, y[:300])])
    )


def test_folds_that_lose_a_category_give_way_to_leave_one_out(monkeypatch):
    monkeypatch.setattr("klic_lab.selection.cross_validation._QUICK", 0)
    data = {"y": np.random.default_rng(0).normal(size=200), "g": np.arange(200) // 2}
    fits = [kl.fit(kl.Normal, formula, data=data) for formula in ("y ~ 1", "y ~ C(g)")]
    with pytest.raises(kl.KlicError, match="category"):
        kl.confidence_set(fits, folds=50)
    expected = kl.confidence_set([kl.cross_validate(fit) for fit in fits])
    assert_allclose(kl.confidence_set(fits).mean_loss, expected.mean_loss)
