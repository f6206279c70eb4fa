"""Workers, clusters, memory, progress and interrupts."""

import pickle
import sys
import threading
import tracemalloc
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import sympy as sp

import klic_lab as kl

WAITS = kl.Gamma(shape=2, scale=1)


def outputs(**options):
    y, x = sp.symbols("y x", positive=True)
    a = sp.Symbol("a", positive=True)
    rayleigh = kl.Family(
        "Rayleigh", sp.log(y / a**2) - y**2 / (2 * a**2), y, {a: (0, sp.oo)}, (0, sp.oo)
    )
    studies = kl.simulate(
        [kl.Weibull, (rayleigh, "y ~ x")],
        kl.Gamma(shape=2, scale=x).given({x: kl.Uniform(1, 2)}),
        n=20,
        reps=1600,
        seed=7,
        statistic=lambda first, second, seed: second.aic - first.aic + seed.random(len(first)),
        vectorized=True,
        progress=False,
        **options,
    )
    parts = [
        studies.statistic,
        studies.validation_loss,
        studies.tic,
        studies[0].se,
        studies[1].params,
    ]
    return pd.concat(parts, axis=1)


@pytest.fixture(scope="module")
def alone():
    return outputs()


def test_processes_give_identical_results(alone):
    pd.testing.assert_frame_equal(outputs(n_jobs=2), alone, check_exact=True)


def test_threads_give_identical_results(alone):
    with joblib.parallel_config(backend="threading", n_jobs=3):
        pd.testing.assert_frame_equal(outputs(), alone, check_exact=True)


def test_drawing_ahead_changes_nothing():
    alone, helped = (
        kl.simulate(kl.Weibull, WAITS, n=100, reps=2600, seed=1, n_jobs=n_jobs)
        for n_jobs in (1, None)
    )
    assert helped._experiment._can_draw_ahead and not alone._experiment._can_draw_ahead
    pd.testing.assert_frame_equal(helped.se, alone.se, check_exact=True)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("reps", [501, 1730])
def test_longer_chunks_hold_the_same_replicates(fixed, reps):
    x = sp.Symbol("x", real=True)
    truth = kl.Poisson(mean=sp.exp(x / 2)).given({x: kl.Normal(mean=0, sd=1)})
    run = partial(kl.simulate, kl.Poisson, truth, 12, reps, 1, formula="y ~ x", fixed=fixed)
    long, short = run(), run(statistic=lambda batch: batch.aic, vectorized=True)
    pd.testing.assert_frame_equal(long.se, short.se, rtol=1e-7)
    last = kl.fit(kl.Poisson, "y ~ x", data=long.sample(reps - 1))
    np.testing.assert_allclose(long.params.iloc[-1], last.params, rtol=1e-7)


def test_an_interrupt_among_longer_chunks_keeps_the_whole_ones(monkeypatch):
    module, sizes = sys.modules[kl.simulate.__module__], []
    whole, fit_draws = kl.simulate(kl.Gamma, WAITS, n=200, reps=3200, seed=1), module.fit_draws

    def interrupted(prepared, draws):
        if len(sizes) == 2:
            raise KeyboardInterrupt
        sizes.append(len(draws.y))
        return fit_draws(prepared, draws)

    monkeypatch.setattr(module, "fit_draws", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        kl.simulate(kl.Gamma, WAITS, n=200, reps=3200, seed=1)
    assert sizes == [1000, 1000]
    pd.testing.assert_series_equal(caught.value.study.lr, whole.lr[:2000])


def test_a_users_sampler_stays_on_the_callers_thread():
    x, a, callers = *sp.symbols("x a", positive=True), set()

    def sampler(rng, size, a):
        callers.add(threading.current_thread())
        return rng.exponential(a, size)

    own = kl.Family("Gamma", -sp.log(a) - x / a, x, {a: (0, sp.oo)}, (0, sp.oo), sampler=sampler)
    kl.simulate(kl.Exponential, own(a=2), n=200, reps=3000, seed=1)
    assert callers == {threading.current_thread()}


def test_a_dask_cluster_gives_identical_results(alone):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(
            n_workers=2, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **local
        ) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        result = outputs(n_jobs=-1)
    assert stream.data
    pd.testing.assert_frame_equal(result, alone, check_exact=True)


def test_memory_does_not_grow_with_the_draws():
    def peak(reps):
        tracemalloc.start()
        assert kl.simulate(kl.Exponential, WAITS, n=5000, reps=reps, progress=False).lr.size == reps
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(1500) < 1.2 * peak(150) < 30e6  # the larger run draws 60 MB


def test_workers_are_not_started_beyond_the_cores(monkeypatch):
    asked = []

    def parallel(n_jobs, **options):
        asked.append(n_jobs)
        return joblib.Parallel(1, **options)

    monkeypatch.setattr("klic_lab.routes.simulate.experiment.Parallel", parallel)
    kl.simulate(kl.Exponential, WAITS, n=5, reps=10, n_jobs=10**6)
    assert asked == [4 * joblib.cpu_count()]


def test_an_interrupt_stops_the_run_and_keeps_what_was_done():
    calls = []

    def statistic(batch):
        calls.append(len(batch))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return batch.aic

    arguments = {"n": 10, "reps": 5000, "seed": 1}
    with pytest.raises(KeyboardInterrupt) as caught:
        kl.simulate(kl.Exponential, WAITS, statistic=statistic, vectorized=True, **arguments)
    part, whole = caught.value.study, kl.simulate(kl.Exponential, WAITS, **arguments)
    assert len(calls) == 3 and part.reps == sum(calls[:2])
    np.testing.assert_array_equal(part.statistic, whole.aic[: part.reps])
    np.testing.assert_array_equal(part.lr, whole.lr[: part.reps])


@pytest.mark.parametrize("formula", [None, "y ~ 1"])
def test_an_unseeded_study_can_be_saved_and_redraws_its_own_samples(formula):
    study = kl.simulate(kl.Exponential, WAITS, n=10, reps=5, formula=formula)
    shown = repr(study)
    loaded = pickle.loads(pickle.dumps(study))
    assert repr(loaded) == shown
    scale = np.exp(study.params.iloc[4, 0]) if formula else study.params.iloc[4, 0]
    assert np.mean(np.asarray(loaded.sample(4))) == pytest.approx(scale)
