"""The calls that the sweep times. Their names are those of `subjects.Subjects`.

A line that is not indented gives the axes of the calls below it, each with the power of it that
their job needs. Ten times the columns make X'WX a hundred times the work, hence ``columns^2``.
Unit effects add rows and columns at once, hence ``units^3``. Calls under "none" have no size.
"""

from collections.abc import Iterator

TABLE = """
rows columns^2 levels^2 clusters crossed units^3 lags censored
    kl.fit(family, formula, data=frame, **options)
    str(fit)
    fit.summary(), fit.conf_int(), fit.covariance("jackknife")
    fit.se, fit.penalty, fit.unseen, fit.eigenvalues, fit.scores
    fit.delta(lambda params: params["x0"] / params["x1"])
    fit.predict(frame), fit.predict(frame, 0.9)
    fit.predict(level=0.95)
    fit.survival([1, 2, 3], frame[:100])
    fit.marginal_effects("x0")
    fit.residuals("pearson"), fit.residuals("quantile")
    kl.wald_test(small, fit)
    kl.score_test(small, fit)
    kl.lr_test(small, fit)
    kl.vuong(fit, rival)
    str(kl.compare([small, fit, rival]))
    kl.table([small, fit, rival]).to_latex()
    kl.constrain(fit, negative="x0").summary()
rows columns^2 levels^2 clusters lags censored
    kl.cross_validate(fit, folds=10)
    kl.bootstrap(fit, reps=50).conf_int()
    kl.confidence_set([small, fit, rival], reps=200, folds=10)
    constrained.test_shape(reps=500), constrained.test_equality(reps=500)
    drawn(kl.plots.qq(fit))
rows columns^3 levels^3 clusters
    logit.marginal_effects()
    kl.wald_test(null, fit)
    kl.lr_test(null, fit)
    kl.score_test(null, fit)
rows columns^2 levels^2 clusters
    str(kl.fit(kl.Bernoulli, formula.replace("y", "won"), data=frame, **options))
    str(kl.fit(kl.NegativeBinomial, formula.replace("y", "count"), data=frame, **options))
    str(kl.fit(kl.StudentT, formula, data=frame, **options))
    kl.fit(kl.Laplace, formula, data=frame, **options)
    logit.predict(level=0.95)
    kl.vuong(poisson, negative_binomial)
    kl.lr_test(poisson, negative_binomial)
rows
    kl.cross_validate(kl.fit(kl.Weibull, frame.y))
    kl.cross_validate(logit)
rows^2
    kl.cross_validate(kl.fit(kl.Laplace, frame.y[: rows // 4]))
    kl.confidence_set([kl.fit(f, frame.y[: rows // 10]) for f in (kl.Weibull, kl.Gamma)])
clusters
    kl.cross_validate(fit)
rows censored
    str(kl.fit(kl.Weibull, frame.y, event=options.get("event")))
    str(kl.fit(kl.Gamma, frame.y, event=options.get("event")))
    str(kl.fit(kl.StudentT, frame.y, event=options.get("event")))
    drawn(kl.plots.data_and_fits(sample))
rows columns^2
    kl.fit(kl.Normal, formula, data=frame.assign(x0=frame.x0 + 2000)).predict(frame, level=0.95)
rows
    str(kl.fit(mixture, frame.x0 + 4 * frame.won))
    str(kl.fit(typed_family(), frame.y))
    fit.logpdf(frame.y, frame), fit.sample(10, seed=0), fit.refit(weights=frame["count"])
    truth.sample(rows, seed=0), truth.cdf(frame.y), truth.quantile(frame.y / (1 + frame.y))
    typed_family()(2).sample(rows, seed=0)
    kl.mle(kl.Normal).evaluate(frame.y)
    kl.weighted_chi2([3, 2, 1]).sf(frame.y[: rows // 50])
    sample.survival(frame.y[: rows // 200])
counts^0
    kl.lr_test(*large_counts)
    kl.vuong(*large_counts)
    kl.dispersion_test(large_counts[0])
    large_counts[1].residuals("quantile"), large_counts[1].predict(what=0.9, level=0.95)
rows replicates
    kl.bootstrap(sample, reps), kl.bootstrap(sample, reps, parametric=True)
    kl.optimism(sample, reps)
    kl.information_matrix_test(sample, reps=reps)
    kl.information_matrix_test(narrow, reps=reps)
columns^4
    kl.information_matrix_test(few_columns, method="opg")
    kl.information_matrix_test(few_columns, method="white")
    kl.information_matrix_test(few_columns, reps=19)
rows columns^2 levels^2 clusters
    kl.compare([statsmodels_logit])
    kl.compare([statsmodels_nb1])
    kl.vuong(statsmodels_nb1, poisson)
    str(kl.from_arrays(*arrays))
rows columns^2 levels^2
    kl.dispersion_test(poisson), kl.zero_count_test(poisson)
    kl.lasso(kl.Normal, formula, data=frame)
    kl.lasso(kl.Bernoulli, formula.replace("y", "won"), data=frame)
    drawn(kl.plots.lasso_path(lasso)), lasso.predict(frame)
rows columns^3
    str(kl.best_order(fit))
    str(kl.best_order(logit, "TIC"))
    str(kl.best_subset(fit, max_size=2))
rows
    drawn(kl.plots.criteria(kl.best_subset(narrow, "TIC")))
    str(kl.best_subset(logit, max_size=2))
rows levels^3
    kl.constrain(doses, increasing="dose").test_shape(reps=500)
    kl.constrain(doses, convex="dose").test_equality(reps=500)
    drawn(kl.plots.constrained_fit(kl.constrain(doses, increasing="dose")))
models
    str(kl.compare(fits)), str(kl.table(fits))
    drawn(kl.plots.criteria(kl.compare(fits)))
    kl.simulate([kl.Candidate(kl.Weibull)] * models, truth, 200, reps, 0).summary()
    kl.plots.slider(lambda ax, v: ax.plot([0, v]), range(models), label="v", alt="A line")
    kl.chi_bar_squared([1 / models] * models).isf(0.05)
    kl.weighted_chi2(range(1, models + 1)).isf(0.05)
    kl.overselection(models)
models^2
    kl.confidence_set(fits, folds=10)
models^3
    kl.Cone(np.diff(np.eye(models), axis=0)).law(2000).isf(0.05)
rows models^2 replicates clusters lags
    kl.confidence_set(losses, reps=reps, **options)
    drawn(kl.plots.confidence_set(kl.confidence_set(losses, reps=reps, method="max", **options)))
rows replicates
    str(kl.simulate(kl.Weibull, truth, rows // 10, reps, 0))
    kl.simulate(kl.Poisson, regression, rows // 10, reps, 0, formula="y ~ x").se_jackknife
    kl.simulate(kl.Weibull, truth, rows // 10, reps, 0, statistic=lambda fit: fit.tic)
    str(kl.expected_kl(kl.Weibull, truth, rows // 10, reps))
    study.loss, study.validation_loss
    drawn(kl.plots.sampling_distribution(study)), drawn(kl.plots.intervals(study))
    drawn(kl.plots.coverage(study))
lines
    str(kl.check_derivation([f"{j} x + {j} = {3 * j}" for j in range(1, lines + 1)]))
    str(kl.check_derivation([f"(x + {j})^2 - {2 * j} x - {j * j}" for j in range(lines)]))
    kl.equivalent(sum(x**j for j in range(lines)) * (x - 1), x**lines - 1)
    kl.project(kl.Normal, kl.mixture([kl.Normal(j, 1) for j in range(lines)]))
    kl.derive(kl.Normal, kl.mixture([kl.Normal(j * a, 1) for j in range(lines)])).sandwich
students weeks
    command("gradebook", *graded_weeks, "--out", "term.csv", within=course)
students
    command("grade", "submitted", "--out", "out", "--solutions", "solutions", within=handed_in)
none
    command("release", "--with-published", within=course)
    exercises.load("01-scores").summary()
    str(kl.derive(kl.Exponential, kl.Gamma(a, 1)).check())
    str(kl.derive(kl.Normal, kl.LogNormal(0, a)).steps)
    str(kl.derive(kl.Exponential, kl.Exponential(a), censor=2))
    str(kl.derive(kl.Weibull, truth))
    str(kl.mle(kl.Normal).check())
    str(kl.moments(kl.Binomial(x, 0.3).given({x: kl.Poisson(a)})).check())
    kl.kl_divergence(kl.Gamma(a, 1), kl.Exponential(2)), kl.kl_divergence(truth, kl.Weibull(2, 3))
    kl.joint({x: kl.Normal(0, 1), a: kl.Normal(x / 2, 1)}).expect(x * a)
    kl.Gamma.fisher_information(), kl.Gamma.fix(shape=2).score(), truth.entropy()
    str(kl.project(kl.Weibull, truth))
    str(kl.project(kl.StudentT, truth))
    str(kl.project(kl.NegativeBinomial, kl.ZeroInflatedPoisson(3, 0.2)))
    str(kl.project(kl.Laplace, truth))
    drawn(kl.plots.closest_model(projection))
    drawn(kl.plots.kl_surface(projection, "shape", "scale"))
    [kl.datasets.load(name) for name in data_sets]
"""

NOT_SWEPT = {
    "kl.plots.use_style": "It sets a fixed list of Matplotlib's options.",
    "exercises.check_derivation": "It is kl.check_derivation.",
    "exercises.equivalent": "It is kl.equivalent.",
}
"""The public functions that have no case, and why."""


def cases() -> Iterator[tuple[str, dict[str, int]]]:
    """Each call, with the power that it needs of each of its axes."""
    powers: dict[str, int] = {}
    for line in TABLE.strip().splitlines():
        if line.startswith(" "):
            yield line.strip(), powers
        else:
            axes = [word.partition("^") for word in line.split() if word != "none"]
            powers = {axis: int(power or 1) for axis, _, power in axes}
