"""Algebra and adaptive quadrature count their steps, so that one which runs away is refused."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

import klic_lab as kl
from klic_lab import limits, progress
from klic_lab.limits import open_ended, spend
from klic_lab.routes.project import high_precision

z = sp.symbols("z:9")
standard = kl.Normal(0, 1)
squares = {z[0]: standard} | {z[i]: kl.Normal(z[i - 1] ** 2, 1) for i in range(1, 9)}
tower = kl.Normal(z[8], 1).given(squares)
RUNAWAYS = {
    "moments of degree 512": lambda: kl.derive(kl.Normal, tower),
    "the same in a hierarchy": lambda: kl.moments(tower).variance,
    "a formula asked for later": lambda: (
        kl.derive(kl.Normal, kl.mixture([kl.Normal(m, 1) for m in sp.symbols("m:25")])).sandwich
    ),
    "the log of a long sum": lambda: kl.kl_divergence(
        kl.mixture([kl.Normal(m, 1) for m in sp.symbols("m:300")]), standard
    ),
    "terms that cancel": lambda: kl.project(kl.NegativeBinomial, kl.NegativeBinomial(1e7, 1e-3)),
    "a climb in many digits": lambda: kl.project(kl.StudentT, kl.Weibull(0.02, 1)),
}


@pytest.mark.parametrize("kind", RUNAWAYS)
def test_a_runaway_is_refused_in_any_thread(kind, monkeypatch):
    monkeypatch.setattr(limits, "MOST_OPEN_SECONDS", 1)
    with ThreadPoolExecutor() as pool, pytest.raises(kl.KlicError, match="at most 1 s") as raised:
        pool.submit(RUNAWAYS[kind]).result()
    assert raised.value.cause == "too_large"
    assert kl.derive(kl.Exponential, kl.Gamma(z[0], 1)).penalty == 1 / z[0]


def test_steps_are_counted_and_never_timed(monkeypatch):
    monkeypatch.setattr(limits, "MOST_OPEN_SECONDS", 0.01)
    with open_ended("Waiting", ""):
        time.sleep(0.05)
        spend(numbers=9e6, ahead=True)
        spend(numbers=9e6)
    spend(numbers=1e20)  # outside such work


def test_work_within_work_shares_one_allowance_and_cannot_hide_the_refusal():
    taken = 0
    with pytest.raises(kl.KlicError, match=r"^Outer .* Ask less"), open_ended("Outer", "Ask less."):
        while taken < 10:
            try:
                with open_ended("Inner", ""):
                    assert [work.title for work in progress._running] == ["Outer"]
                    spend(numbers=25e9)
            except kl.KlicError:
                pass
            taken += 1
    assert taken == 2


def test_a_huge_shape_is_not_spelt_out_under_censoring():
    scale = kl.derive(kl.Exponential, kl.Gamma(10**7, z[0]), censor=2).params["scale"]
    assert scale.has(sp.uppergamma) and sp.count_ops(scale) < 100


def test_an_ordinary_projection_compiles_nothing_in_many_digits(monkeypatch):
    monkeypatch.setattr(high_precision, "_parts", None)
    assert kl.project(kl.Normal, kl.Gamma(4, 1)).params.tolist() == pytest.approx([4, 2])
