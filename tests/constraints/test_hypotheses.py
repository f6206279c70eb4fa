"""The two tests, against R and against laws known in closed form; and the plot."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import klic_lab as kl
from tests.references import reference

NITROFEN = kl.datasets.nitrofen()


def decreasing(response, family=kl.Normal, data=NITROFEN, **options):
    fit = kl.fit(family, f"{response} ~ C(conc)", data=data, **options)
    return kl.constrain(fit, decreasing="conc")


@pytest.mark.parametrize(
    "case", reference("order_restricted")["tests"], ids=lambda c: c["response"]
)
def test_reference_values(case):
    pooled, shaped = case["pooled_variance"], decreasing(case["response"])
    known = kl.Normal.fix(sd=np.sqrt(10 * pooled["variances_of_means"][0]))
    assert_allclose(shaped.profile()["constrained"], pooled["restricted_means"], rtol=1e-10)
    for fit, errors, expected in (
        (shaped, "sandwich", case["hc0_variance"]),
        (decreasing(case["response"], known), "model", pooled),
    ):
        for letter, test in (("A", fit.test_equality(errors)), ("B", fit.test_shape(errors))):
            assert test.statistic == pytest.approx(expected[f"{letter}_statistic"], rel=1e-8)
            assert_allclose(test.pvalue, expected[f"{letter}_p"], rtol=1e-7)
        assert_allclose(test.law.weights[::-1], expected["weights_df0_to_4"], atol=1e-9)
    ratio = shaped.test_equality("model")
    assert -np.expm1(-ratio.statistic / 50) == pytest.approx(pooled["A_ebar2"], rel=1e-8)
    assert_allclose(shaped.test_equality().classical_pvalue, ratio.pvalue)


def test_one_bound_gives_the_one_sided_t_test():
    fit = kl.fit(kl.Weibull, np.random.default_rng(0).weibull(1.1, 90))
    z = (fit.params["shape"] - 1) / fit.standard_errors("jackknife")["shape"]
    above, below = (kl.constrain(fit, **{side: {"shape": 1}}) for side in ("at_least", "at_most"))
    one_sided = stats.t.sf(z, fit.summary().loc["shape", "df"])
    assert above.test_equality().pvalue == pytest.approx(one_sided)
    assert below.test_shape().pvalue == pytest.approx(one_sided)
    assert above.test_shape().pvalue == below.test_equality().pvalue == 1
    with pytest.raises(kl.KlicError, match="all bind at once"):
        kl.constrain(fit, at_least={"shape": 1}, at_most={"shape": 2}).test_shape()
    with pytest.raises(kl.KlicError, match="never binds"):
        kl.constrain(fit, positive="shape").test_equality()


def test_weights_are_repeats_and_clustered_copies_add_nothing():
    twice = NITROFEN.assign(animal=range(50)).loc[np.repeat(range(50), 2)]
    once = decreasing("brood1").test_shape("sandwich").statistic
    weighted = decreasing("brood1", weights=np.full(50, 2)).test_shape()
    assert weighted.pvalue == pytest.approx(decreasing("brood1", data=twice).test_shape().pvalue)
    clustered = decreasing("brood1", data=twice, cluster="animal").test_shape("sandwich")
    assert clustered.statistic == pytest.approx(once * 49 / 50)


def test_results_speak_in_words():
    shaped = decreasing("total", kl.Poisson)
    assert "flat from conc = 0 to 80" in repr(shaped)
    assert "Null: the mean does not vary with conc." in repr(shaped.test_equality())
    conclusion = shaped.test_equality().conclusion
    assert "rejected: the means are not all equal" in conclusion and "decreasing" not in conclusion
    assert "not rejected" in shaped.test_shape().conclusion
    bent = kl.constrain(shaped.unconstrained, convex="conc")
    assert bent.test_shape().null == "the log of the mean is convex in conc"
    assert "contradict the alternative" in repr(bent.test_equality())


def test_size_for_a_poisson_model_of_overdispersed_counts():
    rng, dose = np.random.default_rng(5), np.arange(200) % 4
    X = np.eye(4)[dose]
    rejections = np.zeros(4)
    for _ in range(200):
        fit = kl.fit(kl.Poisson, rng.negative_binomial(1, 0.2, 200), X)
        shaped = kl.constrain(fit, matrix=np.diff(np.eye(4), axis=0))
        tests = shaped.test_equality(), shaped.test_shape()
        rejections += (
            np.array([*(t.pvalue for t in tests), *(t.classical_pvalue for t in tests)]) < 0.05
        )
    assert ((rejections[:2] > 2) & (rejections[:2] < 20)).all()
    assert (rejections[2:] > 40).all()


def test_the_plot_draws_both_fits_and_the_data():
    ax = kl.plots.constrained_fit(decreasing("total"), ax=Figure().subplots())
    free, shaped = ax.lines
    assert_allclose(free.get_ydata(), NITROFEN.groupby("conc").total.mean())
    assert_allclose(shaped.get_xydata().T, [[0, 80, 160, 235, 310], [31.45, 31.45, 28.3, 17.2, 6]])
    assert_allclose(ax.collections[0].get_offsets(), NITROFEN[["conc", "total"]])


@pytest.mark.parametrize("errors", ["jackknife", "sandwich"])
def test_a_level_of_one_row_or_cluster_has_no_robust_test(errors):
    for shaped in (decreasing("total", data=NITROFEN[:41]), decreasing("total", cluster="conc")):
        for test in (shaped.test_equality, shaped.test_shape):
            with pytest.raises(kl.KlicError, match=r"a single (row|cluster) determines"):
                test(errors)
        assert shaped.test_equality("model").pvalue < 1e-4
    others = kl.fit(kl.Normal, "total ~ C(conc)", data=NITROFEN[:41])
    assert kl.constrain(others, negative="C(conc)[T.235]").test_equality(errors).pvalue < 1e-4
