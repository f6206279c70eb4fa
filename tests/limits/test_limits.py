"""Whatever is too large is refused before its time or memory is taken, and nothing usual is."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import klic_lab as kl
from klic_lab import limits
from klic_lab.limits import Cost

rng = np.random.default_rng(0)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory.")
def test_every_function_refuses_under_a_cap_on_memory_and_time():
    script = Path(__file__).with_name("excessive.py")
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=one_thread)
    assert done.returncode == 0, done.stdout[-300:] + done.stderr
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(replies) > 50
    for call, cause, message in replies:
        assert cause == "too_large", (call, message)
        assert re.search(r"\d.* would take about .*\. The limits are .*\. \w|at most \d", message)


@pytest.mark.parametrize(
    ("cost", "need"),
    [
        (3 * Cost(numbers=3.6e12), "3 hours"),
        (Cost(held=5e9), "40 GB of memory"),
        (10**6 * Cost(numbers=1e9, held=5e11), "12 days and 4 TB of memory"),
    ],
)
def test_a_refusal_says_what_was_asked_what_it_costs_and_what_to_do(cost, need):
    with pytest.raises(kl.KlicError) as raised:
        cost.check("This", "Ask less.")
    limit = "The limits are 5 minutes and 16 GB."
    assert str(raised.value) == f"This would take about {need}. {limit} Ask less."


class Accepted(Exception):
    pass


@pytest.fixture
def stop_once_accepted(monkeypatch):
    def stop(*arguments):
        raise Accepted

    return lambda: monkeypatch.setattr(limits, "Progress", stop)


def regression(family, n, p, **more):
    X = np.c_[np.ones(n), rng.normal(size=(n, p - 1))]
    return kl.fit(family, rng.standard_t(4, n), X, **more)


@pytest.mark.parametrize(
    ("family", "n", "p", "censored", "ask"),
    [
        (kl.Normal, 200_000, 10, False, kl.bootstrap),
        (kl.Normal, 30_000, 5, False, kl.cross_validate),
        (kl.Normal, 100, 2, False, lambda fit: kl.bootstrap(fit, reps=10**6)),
        (kl.Normal, 100_000, 5, False, kl.information_matrix_test),
        (kl.Laplace, 20_000, 5, False, kl.bootstrap),
        (kl.StudentT, 3000, 5, False, kl.bootstrap),
        (kl.StudentT, 200, 2, True, kl.cross_validate),
    ],
)
def test_what_users_bring_is_accepted(family, n, p, censored, ask, stop_once_accepted):
    fit = regression(family, n, p, **({"event": rng.random(n) < 0.7} if censored else {}))
    stop_once_accepted()
    with pytest.raises(Accepted):
        ask(fit)


def test_censoring_kinks_and_peaks_each_lower_the_number_of_refits(stop_once_accepted):
    y, event = rng.gamma(3, size=400), rng.random(400) < 0.6
    X = np.c_[np.ones(400), rng.normal(size=400)]
    plain = kl.fit(kl.Gamma, y, X)
    harder = [kl.fit(family, y, X) for family in (kl.Laplace, kl.Cauchy)]
    harder.append(kl.fit(kl.Gamma, y, X, event=event))
    stop_once_accepted()
    with pytest.raises(Accepted):
        kl.bootstrap(plain, reps=2 * 10**6)
    for fit in harder:
        with pytest.raises(kl.KlicError, match="fewer reps"):
            kl.bootstrap(fit, reps=2 * 10**6)


def test_outliers_add_a_search_to_each_refit_only_where_there_are_some(stop_once_accepted):
    data = {"x": rng.normal(size=2000), "y": 1 + rng.normal(size=2000) / 10}
    clean = kl.fit(kl.Normal, "y ~ x", data=data, link="log")
    data["y"][0] = 1500
    spoilt = kl.fit(kl.Normal, "y ~ x", data=data, link="log")
    stop_once_accepted()
    with pytest.raises(Accepted):
        kl.bootstrap(clean, reps=10**5)
    with pytest.raises(kl.KlicError, match="fewer reps"):
        kl.bootstrap(spoilt, reps=10**5)


def test_the_jackknife_has_its_own_estimate(monkeypatch):
    fit = regression(kl.Normal, 5000, 150)
    monkeypatch.setattr(limits, "MOST_SECONDS", 0.01)
    with pytest.raises(kl.KlicError, match=r"The jackknife of 5,000 rows .* Use errors='HC1'"):
        fit.conf_int()
    assert fit.conf_int(errors="HC1").notna().all(axis=None)


def test_the_limit_on_time_can_be_raised(monkeypatch, stop_once_accepted):
    fit = regression(kl.Normal, 100, 2)
    stop_once_accepted()
    with pytest.raises(kl.KlicError):
        kl.bootstrap(fit, reps=5 * 10**7)
    monkeypatch.setattr(limits, "MOST_SECONDS", 36_000)
    with pytest.raises(Accepted):
        kl.bootstrap(fit, reps=5 * 10**7)


def test_a_search_through_outliers_counts_the_tails_that_it_must_integrate(monkeypatch):
    own = np.random.default_rng(0)
    X, y = np.c_[np.ones(100), own.normal(size=100)], np.r_[own.wald(1, 2, 99), 1e4]
    monkeypatch.setattr(limits, "MOST_SECONDS", 0.5)
    assert kl.fit(kl.InverseGaussian, y, X).status == "converged"
    with pytest.raises(kl.KlicError, match="through the outliers"):
        kl.fit(kl.InverseGaussian, y, X, event=np.arange(100) % 2)
