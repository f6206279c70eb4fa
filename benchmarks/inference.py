"""What is asked of a fit afterwards: tests, the printed table, bands and marginal effects."""

import tracemalloc

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import klic_lab as kl
from benchmarks.timing import ratio

rng = np.random.default_rng(0)


def unit_effects(units: int) -> None:
    g = np.arange(5 * units) // 5
    frame = pd.DataFrame({"g": g, "x": rng.normal(size=len(g)), "y": rng.normal(size=len(g))})

    def ours() -> float:
        return kl.wald_test("x", kl.fit(kl.Normal, "y ~ x + C(g)", data=frame, cluster="g")).pvalue

    def peer() -> float:
        model = smf.ols("y ~ x + C(g)", frame)
        return model.fit(cov_type="cluster", cov_kwds={"groups": g}).t_test("x").pvalue

    work = f"fit and default test, {units:,} clustered unit effects"
    ratio(work, ours, peer, target=0.33, rounds=2)
    tracemalloc.start()
    ours()
    share = tracemalloc.get_traced_memory()[1] / (8 * len(g) * (units + 1))
    tracemalloc.stop()
    print(f"{work:<58}peak {share:.1f} times the design{' MISSED' * (share > 10)}")


def vuong(first: kl.Family, second: kl.Family, rounds: int = 5) -> None:
    frame = pd.DataFrame({"x": rng.normal(size=4000), "g": rng.integers(130, size=4000)})
    y = np.exp(frame.x / 3) * rng.gamma(4, 1, 4000)
    frame["y"] = rng.poisson(y) if first.discrete else y

    def fits() -> list[kl.Fit]:
        return [kl.fit(family, "y ~ x + C(g)", data=frame) for family in (first, second)]

    fresh = [fits() for _ in range(rounds + 1)]
    work = f"vuong, {first.name}, {second.name}, 130 levels (its fits)"
    ratio(work, lambda: kl.vuong(*fresh.pop()), fits, target=0.5, rounds=rounds)


def after_a_regression(n: int, p: int) -> None:
    frame = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    formula, eta = f"y ~ {' + '.join(frame)}", (frame.x0 - frame.x1) / 3
    linear, binary = (
        frame.assign(y=eta + rng.normal(size=n)),
        frame.assign(y=1 * (eta > rng.logistic(size=n))),
    )
    counts = frame.assign(y=rng.poisson(np.exp(eta) * rng.gamma(2, 1, n)))

    def nb1() -> object:
        return smf.negativebinomial(formula, counts, loglike_method="nb1").fit(disp=0, maxiter=200)

    theirs = nb1()
    for work, ours, peer in [
        (
            "fit and print",
            lambda: str(kl.fit(kl.Normal, formula, data=linear)),
            lambda: str(smf.ols(formula, linear).fit(cov_type="HC3").summary()),
        ),
        (
            "fit and bands",
            lambda: kl.fit(kl.Normal, formula, data=linear).predict(level=0.95),
            lambda: smf.ols(formula, linear).fit(cov_type="HC3").get_prediction().summary_frame(),
        ),
        (
            "fit and marginal effects",
            lambda: kl.fit(kl.Bernoulli, formula, data=binary).marginal_effects(),
            lambda: smf.logit(formula, binary).fit(disp=0, cov_type="HC0").get_margeff(),
        ),
        ("reading an NB1 fit, against making it", lambda: kl.compare([theirs]), nb1),
    ]:
        ratio(f"{work}, {n:,} by {p} (statsmodels)", ours, peer, rounds=3)


if __name__ == "__main__":
    unit_effects(200)
    unit_effects(1000)
    vuong(kl.Gamma, kl.LogNormal)
    vuong(kl.Poisson, kl.NegativeBinomial)
    after_a_regression(4000, 8)
    after_a_regression(100_000, 20)
