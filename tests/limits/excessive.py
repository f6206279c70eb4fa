"""Asks each function for too much, under a cap on memory and time, and prints what it says."""

import json
import resource

import numpy as np
import pandas as pd
import sympy as sp
from scipy import sparse, stats

import klic_lab as kl

resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))

rng, x = np.random.default_rng(0), sp.Symbol("x")
noise, rows = rng.standard_t(5, 10**6), np.arange(300_000)
small = pd.DataFrame({"x": noise[:400], "y": noise[400:800], "g": rows[:400] % 12})
small = small.assign(seen=rows[:400] % 3 > 0, count=rng.poisson(3, 400))
long = pd.DataFrame({"y": noise[:300_000], "x": noise[-300_000:], "id": rows % 4000})
standard = kl.Normal(0, 1)
regression = kl.Normal(x, 1).given({x: standard})
line = kl.fit(kl.Normal, "y ~ x", data=small)
medium = kl.fit(kl.Normal, noise[:70_000])
large = kl.fit(kl.Normal, noise)
counts = kl.fit(kl.Poisson, "count ~ C(g)", data=small)
shape = kl.constrain(counts, convex="g")
censored = kl.fit(kl.StudentT, "y ~ x", data=small, event="seen")
kinked = kl.fit(kl.Laplace, "y ~ x", data=small, event="seen")
peaked = kl.fit(kl.Cauchy, "y ~ x", data=small)
wide = kl.fit(kl.Normal, small.y, noise[: 400 * 300].reshape(400, 300))
weighted = kl.fit(kl.Poisson, rows[:2000] % 9, weights=np.full(2000, 400_000))
foreign = kl.from_arrays(large.logliks, large.scores, -large.n * large.I)
m, line_of_reals = sp.Symbol("m"), (-sp.oo, sp.oo)
shifted = kl.Family("Shifted", -abs(x - m) - sp.log(2), x, {m: line_of_reals}, line_of_reals)
dummies = sparse.csr_array((rows + 1.0, (rows, long.id)))
mixed = kl.mixture([standard, stats.norm()])
ids = {"id": np.zeros(5_000_000, int)}

CALLS = """
kl.fit(kl.Normal, "y ~ C(id)", data=long)
kl.fit(kl.Normal, "y ~ x + C(id)", data=long, cluster=["id", rows % 7])
kl.fit(kl.Normal, long.y, dummies)
kl.fit(kl.Normal, "y ~ poly(x, 100000)", data=long)
kl.fit(kl.Normal, "y ~ bs(x, df=100000)", data=long)
kl.fit(kl.Normal, "y ~ cr(x, df=100000)", data=long, weights=1 + rows % 2)
kl.fit(kl.Normal, "y ~ poly(x, 100) * poly(y, 100)", data=small.sample(20_000, replace=True))
kl.fit(kl.StudentT, "y ~ C(id % 1500)", data=long[:15_000])
kl.fit(kl.Normal, "y ~ bs(x, degree=100000)", data=small)
kl.fit(kl.Normal, "y ~ C(id)", data=long[:1000].assign(id=rows[:1000] % 400)).predict(ids)
kl.Cone(noise.reshape(-1, 50) ** 2, np.eye(50)).law()
kl.chi_bar_squared(np.full(10**5, 1e-5)).sf(noise)
line.sample(reps=10**9)
censored.refit(weights=np.ones((50_000, 400), bool))
kl.bootstrap(line, reps=10**9)
kl.bootstrap(line, reps=10**400)
kl.bootstrap(large, reps=10**6, parametric=True)
kl.bootstrap(censored, reps=10**5)
kl.bootstrap(kinked, reps=10**6)
kl.bootstrap(peaked, reps=10**6)
kl.optimism(shape, reps=10**7)
kl.cross_validate(large)
kl.cross_validate(large, folds=10**5)
kl.cross_validate(weighted, folds=10**8)
kl.cross_validate(foreign)
kl.compare([large, large], criteria=["CV"])
kl.compare([medium] * 20, criteria=["CV"])
kl.confidence_set([large, large])
kl.confidence_set([medium, medium], reps=10**8)
kl.confidence_set(np.c_[noise, noise[::-1]], reps=10**6)
kl.confidence_set(noise.reshape(10, -1))
kl.confidence_set(noise.reshape(10, -1), method="bonferroni")
kl.best_subset(wide)
kl.best_subset(wide, "TIC", max_size=4)
kl.best_order(kl.fit(kl.Normal, "y ~ poly(x, 3)", data=long), "CV")
kl.lasso(kl.Normal, "y ~ x", data=long, folds=None)
kl.lasso(kl.Normal, small.y, noise.reshape(400, -1), lambdas=1 + rows)
kl.lasso(kl.Bernoulli, small.seen, noise.reshape(400, -1), lambdas=1 / (1 + rows[:20_000]))
kl.overselection(10**8)
kl.lr_test(line, "x = 0", reps=10**9)
kl.information_matrix_test(large, reps=10**6)
kl.information_matrix_test(wide, method="opg")
kl.information_matrix_test(kl.fit(kl.Normal, noise[:9000], noise[:900_000].reshape(-1, 100)))
kl.information_matrix_test(weighted)
shape.test_shape(reps=10**10)
shape.test_equality(reps=10**10)
kl.Cone(noise[:600].reshape(30, 20), np.eye(20)).law(reps=10**10)
kl.weighted_chi2([1, 2]).rvs(10**11)
kl.weighted_chi2(noise[:3000]).sf(noise)
kl.weighted_chi2([1, 2]).ppf(rng.random(10**6))
kl.chi_bar_squared([0.5, 0.5]).rvs((10**6, 10**6))
kl.simulate(kl.Normal, standard, n=10**6, reps=10**8)
kl.simulate(kl.Normal, standard, n=10**10, reps=1)
kl.simulate(kl.Normal, standard, n=5, reps=10**10)
kl.simulate(kl.Cauchy, regression, n=1000, reps=5 * 10**7, formula="y ~ x")
kl.simulate(kl.Normal, regression, n=10**10, reps=1, formula="y ~ x", fixed=True)
kl.simulate(kl.Normal, regression, n=10**7, reps=1, formula="y ~ bs(x, df=300)")
kl.expected_kl(kl.Normal, standard, n=10**6, reps=10**8)
kl.expected_kl(kl.Normal, regression, n=10**5, reps=10**6, formula="y ~ x", fixed=True)
standard.sample(10**11)
regression.sample(10**11)
mixed.sample((10**6, 10**5))
shifted(sp.Symbol("z")).sample(10**7, 0, {"z": np.zeros(10**7)})
kl.table([line], digits=10**10)
kl.plots.qq(kl.fit(kl.Normal, small.y, weights=np.full(400, 10**8)))
kl.plots.slider(print, range(10**12), label="", alt="")
kl.plots.slider(print, range(100), label="", alt="", panels=10**6)
""".strip().splitlines()

if __name__ == "__main__":
    for call in CALLS:
        try:
            said = ["accepted", str(eval(call))]
        except kl.KlicError as error:
            said = [error.cause, str(error)]
        print(json.dumps([call, *said]), flush=True)
