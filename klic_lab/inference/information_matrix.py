"""White's test of the information equality, I = J."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from klic_lab.arguments import Seed, whole_number
from klic_lab.contract.density import Modelled, SmoothRefits
from klic_lab.contract.jackknife import RowDerivatives
from klic_lab.errors import KlicError, unknown_name
from klic_lab.limits import Cost
from klic_lab.progress import shows_progress

from .comparable import check_fit
from .laws import QuadraticForm
from .null_law import NullLaw
from .parametric import simulated_law
from .result import HypothesisTest

Method = Literal["bootstrap", "opg", "white"]
_BLOCK = 30_000
_ASYMPTOTIC = "method='opg' uses the χ² limit, which is accurate only in very large samples."


@shows_progress("Testing I = J")
def information_matrix_test(
    fit: Modelled, *, method: Method = "bootstrap", reps: int = 999, seed: Seed = 0
) -> HypothesisTest:
    """Test a model by whether I = J, as it must if the model is right.

    The indicators are the entries of ssᵀ + ∇²log f, less any that the scores or the other
    indicators determine.

    Args:
        fit: The fitted model.
        method: ``"opg"`` is the explained sum of squares when ones are regressed on the scores
            and indicators, and ``"white"`` is White's form with third derivatives. Both use the
            χ² limit and reject a true model far too often. ``"bootstrap"`` refers the OPG
            statistic to its law in samples from the fitted model.
        reps: The number of bootstrap samples.
        seed: For the bootstrap.

    Returns:
        A `HypothesisTest`, with ``statistic``, ``pvalue`` and ``law``.

    Examples:
        >>> import klic_lab as kl
        >>> normal = kl.fit(kl.Normal, kl.datasets.newcomb()["deviation"])
        >>> test = kl.information_matrix_test(normal, seed=1)
        >>> round(test.statistic, 2), test.pvalue < 0.01
        (55.07, True)
    """
    if method not in ("bootstrap", "opg", "white"):
        raise unknown_name("method", method, ["bootstrap", "opg", "white"])
    check_fit(fit).observations.check_density("The information matrix test")
    cost = _checked_cost(fit, whole_number(reps, "reps", 19) if method == "bootstrap" else 0)
    root = fit.information().root  # which refuses a model with no Hessian
    products, totals = fit.dependence.products(_columns(fit.jackknife.rows, root))
    statistics, scores, directions = _opg(products[None], totals[None], fit.k)
    statistic, kept = float(statistics[0]), directions[0][:, directions[0].any(0)]
    df = kept.shape[1]
    if not df:
        raise KlicError(
            "irregular",
            f"For {fit.name} on these data, I = J whatever the truth, so there is nothing to test.",
        )
    if df + scores[0] >= fit.dependence.units:
        raise KlicError(
            "too_few_rows",
            f"The test of {fit.k} parameters has as many indicators as there are "
            f"{fit.dependence.unit}s. Test a smaller model.",
        )
    law: NullLaw = QuadraticForm(np.ones(df))
    if method == "white":
        statistic = _white(fit, products, totals, kept)
    note = (
        f"The null law is {law}, a limit that rejects true models too often even at n = 1,000. "
        "The default, a bootstrap, does not."
    )
    if method == "bootstrap":
        law, note = simulated_law([fit], _batch_statistic, reps, seed, _ASYMPTOTIC, cost)
    form = "White's form" if method == "white" else "outer-product form"
    return HypothesisTest(
        name=f"Information matrix test ({form}, {df} indicator{'s' * (df > 1)})",
        null=f"“{fit.name}” is right, so that I = J",
        alternative="I differs from J, so the model is wrong",
        statistic=statistic,
        pvalue=law.sf(statistic),
        law=law,
        notes=[note],
    )


def _checked_cost(fit: Modelled, reps: int) -> Cost:
    """That of the statistic in one sample, unless it is too much for so many more."""
    columns = fit.k * (fit.k + 3) / 2
    if not fit.k:
        raise KlicError("invalid_input", f"{fit.name} has no parameters, and so no I or J.")
    rows, units = len(fit.dependence.frequencies), fit.dependence.units
    cost = Cost(
        numbers=15 * rows * columns,
        products=(rows + 15 * columns) * columns**2,
        held=(10 * columns + (0 if fit.dependence.independent else 3 * units)) * columns,
    )
    job = f"Testing {columns - fit.k:,.0f} indicators on {rows:,} rows"
    ((1 + reps) * cost).check(
        job + f" and in {reps:,} samples" * bool(reps),
        "Use fewer reps, or test a smaller model." if reps else "Test a smaller model.",
    )
    return cost


def _columns(rows: RowDerivatives, root: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """For each run of rows: their scores above their indicators, where I is the identity."""
    X, first, second, order = rows
    root, p, n, (i, j) = root[..., order, :], X.shape[-2], X.shape[-1], np.triu_indices(len(order))
    size = max(_BLOCK // root.size, len(i))
    for part in (slice(start, start + size) for start in range(0, n, size)):
        # How each coordinate moves the predictor, and then each of the other parameters.
        predictor = (root[..., :p, :].mT @ X[..., part])[..., None, :, :]
        others = root[..., p:, :, None] + np.zeros(predictor.shape[-1])
        axes = np.concatenate([predictor, others], -3)
        scores = np.einsum("...ar,...akr->...kr", first[..., part], axes)
        half = np.einsum("...abr,...bkr->...akr", second[..., part], axes)
        hessians = np.einsum("...akr,...alr->...klr", axes, half)[..., i, j, :]
        yield part, np.concatenate([scores, hessians + scores[..., i, :] * scores[..., j, :]], -2)


def _batch_statistic(refits: SmoothRefits) -> np.ndarray:
    root, products, totals = refits.information.root, np.zeros(()), np.zeros(())
    for _, block in _columns(refits.row_derivatives(), root):
        products, totals = products + block @ block.mT, totals + block.sum(2)
    failed = ~np.isfinite(products.sum((1, 2)))
    products[failed] = 0
    return np.where(failed, np.nan, _opg(products, totals, root.shape[-1])[0])


def _opg(products: np.ndarray, totals: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
    """The statistics, the ranks of the scores, and the free combinations of the indicators."""
    floor = 1e-12 * products.trace(0, 1, 2)[:, None]
    scores = _whitening(products[:, :k, :k], floor)
    coupling = products[:, k:, :k] @ scores
    directions = _whitening(products[:, k:, k:] - coupling @ coupling.mT, floor)
    remainder = totals[:, k:, None] - coupling @ (scores.mT @ totals[:, :k, None])
    return ((directions.mT @ remainder) ** 2).sum((1, 2)), scores.any(1).sum(1), directions


def _whitening(products: np.ndarray, floor: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(products)
    return vectors / np.sqrt(np.where(values > floor, values, np.inf))[:, None]


@np.errstate(all="ignore")
def _white(fit: Modelled, products: np.ndarray, totals: np.ndarray, kept: np.ndarray) -> float:
    """Adjust each indicator by its derivative in the reported parameters times their error."""
    density, k = fit.density, fit.k
    root, slopes = fit.information().root, density.unfolded(density.theta)[1]

    def mean_indicators(step: np.ndarray) -> np.ndarray:
        I, J = density.moments(density.theta + step)
        turn = root * (slopes / density.unfolded(density.theta + step)[1])[:, None]
        return (turn.T @ (J - I) @ turn)[np.triu_indices(k)]

    derivatives = []
    for axis in root.T:
        h = 1e-3 / max(1, np.abs(axis * density.logarithmic).max())
        near, far = (mean_indicators(c * axis) - mean_indicators(-c * axis) for c in (h, 2 * h))
        derivatives.append((8 * near - far) / (12 * h))
    adjusted = np.vstack([derivatives, np.eye(len(kept))]) @ kept
    means = totals @ adjusted
    return float(means @ np.linalg.solve(adjusted.T @ products @ adjusted, means))
