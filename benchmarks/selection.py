"""Leave-one-out, best subset and the lasso, against loops over their peers and scikit-learn."""

import warnings
from itertools import product

import numpy as np
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, lasso_path

import klic_lab as kl
from benchmarks.timing import ratio

rng = np.random.default_rng(0)


def regression(n, p):
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    return X, X[:, :3] @ [1, -0.5, 0.5]


def leave_one_out(n=500):
    y = 3 * rng.weibull(1.5, n)
    law = stats.weibull_min
    ratio(
        f"leave-one-out, Weibull, n = {n} (scipy)",
        lambda: kl.cross_validate(kl.fit(kl.Weibull, y)).loglik,
        lambda: sum(law.logpdf(y[i], *law.fit(np.delete(y, i), floc=0)) for i in range(n)),
        target=20,
        rounds=2,
    )
    X, eta = regression(n, 4)
    X, won = sm.add_constant(X), 1.0 * (eta + rng.logistic(size=n) > 0)

    def held_out(i):
        beta = sm.Logit(np.delete(won, i), np.delete(X, i, 0)).fit(disp=0).params
        return -np.logaddexp(0, (1 - 2 * won[i]) * X[i] @ beta)

    ratio(
        f"leave-one-out, logit, {n} by 5 (statsmodels)",
        lambda: kl.cross_validate(kl.fit(kl.Bernoulli, won, X)).loglik,
        lambda: sum(map(held_out, range(n))),
        target=20,
        rounds=3,
    )


def deleted_residuals(n=100_000):
    X, eta = regression(n, 4)
    X, y = sm.add_constant(X), eta + rng.normal(size=n)
    ratio(
        f"leave-one-out, linear, {n:,} by 5 (closed form)",
        lambda: kl.cross_validate(kl.fit(kl.Normal, y, X)).loglik,
        lambda: sm.OLS(y, X).fit().get_influence().resid_press,
    )


def best_subset(family, peer, p, target=None, n=200):
    X, eta = regression(n, p)
    X = sm.add_constant(X)
    y = eta + rng.normal(size=n) if family is kl.Normal else 1.0 * (eta > rng.logistic(size=n))
    masks = [[True, *mask] for mask in product([False, True], repeat=p)]
    ratio(
        f"best subset, {family.name}, {n} by {p} (statsmodels)",
        lambda: kl.best_subset(kl.fit(family, y, X)).best,
        lambda: min(masks, key=lambda mask: peer(y, X[:, mask]).aic),
        target=target,
        rounds=1,
    )


def linear_lasso(n, p):
    X, eta = regression(n, p)
    y = eta + rng.normal(size=n)
    grid = kl.lasso(kl.Normal, y, X, criterion=None).path.index.to_numpy()

    def standard():
        return (X - X.mean(0)) / X.std(0)

    ratio(
        f"lasso path, {n:,} by {p:,} (sklearn's default)",
        lambda: kl.lasso(kl.Normal, y, X, criterion=None),
        lambda: lasso_path(standard(), y - y.mean(), alphas=grid),
        target=0.83,
    )
    ratio(
        f"lasso by 10-fold CV, {n:,} by {p:,} (sklearn's default)",
        lambda: kl.lasso(kl.Normal, y, X),
        lambda: LassoCV(alphas=grid, cv=10).fit(standard(), y),
        target=0.83,
        rounds=2,
    )


def logistic_lasso(n, p):
    X, eta = regression(n, p)
    y = eta + rng.logistic(size=n) > 0
    grid = kl.lasso(kl.Bernoulli, y, X, criterion=None).path.index

    def path():
        standard = (X - X.mean(0)) / X.std(0)
        model = LogisticRegression(l1_ratio=1, solver="saga", warm_start=True, random_state=0)
        return [model.set_params(C=1 / (n * lam)).fit(standard, y).coef_.copy() for lam in grid]

    ratio(
        f"logistic lasso path, {n:,} by {p} (sklearn's default)",
        lambda: kl.lasso(kl.Bernoulli, y, X, criterion=None),
        path,
        target=0.83,
        rounds=2,
    )


def logistic_lasso_by_cv(n, p):
    X = rng.normal(size=(n, p))
    y = X[:, :3] @ [1, -0.5, 0.5] + rng.logistic(size=n) > 0
    grid = kl.lasso(kl.Bernoulli, y, X, criterion=None).path.index.to_numpy()
    peer = LogisticRegressionCV(
        Cs=1 / (n * grid), l1_ratios=[1], cv=10, solver="liblinear", scoring="neg_log_loss"
    )
    ratio(
        f"logistic lasso by 10-fold CV, {n} by {p} (liblinear)",
        lambda: kl.lasso(kl.Bernoulli, y, X),
        lambda: peer.fit((X - X.mean(0)) / X.std(0), y),
        target=2,
        rounds=1,
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")  # its default stops short, and says so
    leave_one_out()
    deleted_residuals()
    best_subset(kl.Normal, lambda y, X: sm.OLS(y, X).fit(), 15, target=50)
    best_subset(kl.Bernoulli, lambda y, X: sm.Logit(y, X).fit(disp=0), 10)
    linear_lasso(1000, 100)
    linear_lasso(100, 1000)
    logistic_lasso(1000, 50)
    logistic_lasso_by_cv(300, 150)
    logistic_lasso_by_cv(200, 100)
