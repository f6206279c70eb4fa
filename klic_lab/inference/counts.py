"""Two checks of a model for counts: its variance, and its number of zeros.

Each compares a total with what the fit expects. The variance is the model's own, summed over the
support, less the part that estimating the parameters takes away.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from klic_lab.errors import KlicError, unknown_name
from klic_lab.limits import Cost
from klic_lab.progress import shows_progress
from klic_lab.routes.fit.result import Fit

from .comparable import check_fit
from .laws import RareEvents, Standard, two_sided
from .null_law import NullLaw
from .result import HypothesisTest

Side = Literal["two-sided", "greater", "less"]
_BLOCK = 200_000
_WIDEST = 2**21


def dispersion_test(fit: Fit, alternative: Side = "two-sided") -> HypothesisTest:
    """Test whether counts vary as much as a one-parameter family says that they should.

    For a Poisson sample the statistic is √(n/2)(v̂/X̄ − 1), with n the divisor of the variance. In
    a regression it also allows for the spread that the fitted slopes absorb.

    Args:
        fit: A Poisson, binomial or geometric fit, or one of a user's family with one parameter.
        alternative: ``"greater"`` looks only for overdispersion and ``"less"`` for the opposite.

    Returns:
        A `HypothesisTest`, whose ``statistic`` is positive for overdispersion.

    Examples:
        >>> import klic_lab as kl
        >>> counts = [0, 0, 1, 1, 2, 2, 2, 8]  # mean 2, variance 5.75
        >>> round(kl.dispersion_test(kl.fit(kl.Poisson, counts)).statistic, 4)
        3.75
    """
    _check(fit, "dispersion_test", alternative)
    if len(fit.family.symbols) > 1:
        raise KlicError(
            "invalid_input",
            f"{fit.family.name} has a parameter with which to fit the dispersion. Test that "
            "parameter with lr_test, or the whole model with information_matrix_test.",
        )
    z, law = _standardise(fit, lambda y, mean: (y - mean) ** 2, of_spread=True)
    words = {"two-sided": "more or less", "greater": "more", "less": "less"}[alternative]
    return HypothesisTest(
        name="Dispersion test",
        null=f"“{fit.name}” is right, and so is its variance",
        alternative=f"the counts vary {words} than the model says",
        statistic=z,
        pvalue=_pvalue(law, z, alternative),
        law=law,
        notes=[f"The null law is {law}. A positive statistic means overdispersion."],
    )


def zero_count_test(fit: Fit, alternative: Side = "two-sided") -> HypothesisTest:
    """Test whether there are as many zeros as a model for counts expects.

    For a Poisson sample with p₀ = exp(−X̄) the statistic is (N₀ − np₀)/√{np₀(1 − p₀ − X̄p₀)}.

    Args:
        fit: A fit of any family for counts that allows a zero.
        alternative: ``"greater"`` looks only for too many zeros and ``"less"`` for too few.

    Returns:
        A `HypothesisTest`, whose ``statistic`` is positive for too many zeros.

    Examples:
        >>> import klic_lab as kl
        >>> counts = [0, 0, 0, 0, 2, 3, 3, 8]  # four zeros, where a Poisson expects 1.08
        >>> round(kl.zero_count_test(kl.fit(kl.Poisson, counts)).statistic, 3)
        3.638
    """
    _check(fit, "zero_count_test", alternative)
    z, law = _standardise(fit, lambda y, mean: 1.0 * (y == 0), of_spread=False)
    words = {"two-sided": "more or fewer", "greater": "more", "less": "fewer"}[alternative]
    return HypothesisTest(
        name="Zero-count test",
        null=f"“{fit.name}” is right, and so is its chance of a zero",
        alternative=f"zeros are {words} than the model says",
        statistic=z,
        pvalue=_pvalue(law, z, alternative),
        law=law,
        notes=[f"The null law is {law}. A positive statistic means too many zeros."],
    )


def _check(fit: Fit, name: str, alternative: str) -> None:
    check_fit(fit).observations.check_density(name)
    if alternative not in ("two-sided", "greater", "less"):
        raise unknown_name("alternative", alternative, ["two-sided", "greater", "less"])
    if not fit.family.discrete:
        problem = f"is for counts, and {fit.family.name} is continuous"
    elif not fit.dependence.independent:
        problem = "takes the rows to be independent, so it cannot honour cluster= or lags="
    elif fit.density.censored.any():
        problem = "needs every count, so it cannot honour the censoring in event="
    else:
        fit.information()  # refuses a model with no scores
        return
    raise KlicError("invalid_input", f"{name} {problem}. Use information_matrix_test.")


def _pvalue(law: NullLaw, z: float, alternative: Side) -> float:
    if alternative == "two-sided":
        return two_sided(law, z)
    return law.sf(z) if alternative == "greater" else law.cdf(z)


class _Table(NamedTuple):
    """Some rows' possible counts by rows; their masses; and scores, with coordinates first."""

    rows: np.ndarray
    y: np.ndarray
    mass: np.ndarray
    scores: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        return (self.mass * values).sum(-2)


def _tables(fit: Fit, index: np.ndarray) -> Iterator[_Table]:
    """The fitted law of each row, out to where nothing is left of its sixth moment."""
    root, reach, first = fit.information().root, 16, 0
    lowest = float(low) if (low := fit.family.support[0]).is_number else -np.inf
    while first < len(index):
        if reach > _WIDEST:
            raise KlicError(
                "too_large",
                "The fitted counts spread over too many values, or have too heavy a tail, for "
                "their moments to be summed. Use information_matrix_test.",
            )
        Cost(numbers=100 * (fit.k + 2) * reach * (len(index) - first)).check(
            f"Summing over {2 * reach:,} counts in each of {len(index):,} rows",
            "Use information_matrix_test.",
        )
        some = index[first : first + max(1, _BLOCK // (2 * reach * max(fit.k, 1)))]
        y = np.maximum(fit.density.y[some] - reach, lowest) + np.arange(2 * reach)[:, None]
        points = fit.density.on(np.tile(some, len(y)), y.ravel())
        mass = np.where(points.possible, np.exp(points.logliks(points.theta)), 0)
        mass = np.nan_to_num(mass).reshape(y.shape)
        ends = mass[-1] + mass[0] * (y[0] > lowest)
        if (mass.sum(0) < 0.999).any() or ends.max() > 1e-18:
            reach *= 2
            continue
        scores = np.where(mass.ravel() > 0, points.scores(points.theta), 0)
        yield _Table(some, y, mass / mass.sum(0), (root.T @ scores).reshape(-1, *y.shape))
        first += len(some)


@np.errstate(all="ignore")
@shows_progress("Summing over the counts")
def _standardise(
    fit: Fit, quantity: Callable[[np.ndarray, np.ndarray], np.ndarray], of_spread: bool
) -> tuple[float, NullLaw]:
    """The quantity's total less its expectation, over its standard deviation; and its law."""
    y, weights, alike = fit.density.y, fit.dependence.frequencies, not fit.density.has_regressors
    index = np.flatnonzero(weights)
    if alike:
        index = index[[np.abs(y[index] - np.average(y, weights=weights)).argmin()]]
    counts = np.full(len(weights), float(fit.n)) if alike else weights

    means, expected = np.zeros((2, len(weights)))
    slopes = np.zeros((fit.k, len(weights)))
    fisher, coupling, varied = np.zeros((fit.k, fit.k)), np.zeros(fit.k), False
    for table in _tables(fit, index):
        means[table.rows] = mean = table.mean(table.y)
        values, weighted = quantity(table.y, mean), table.scores * counts[table.rows]
        expected[table.rows] = table.mean(values)
        slopes[:, table.rows] = table.mean((table.y - mean) * table.scores)
        coupling += table.mean((values - expected[table.rows]) * weighted).sum(1)
        fisher += np.tensordot(weighted * table.mass, table.scores, ((1, 2), (1, 2)))
        varied |= bool(((table.mass > 0).sum(0) > 2).any())
    inverse, moments = np.linalg.pinv(fisher, 1e-10, hermitian=True), np.zeros(3)
    for table in _tables(fit, index):
        centred = quantity(table.y, means[table.rows]) - expected[table.rows]
        left = centred - np.tensordot(inverse @ coupling, table.scores, 1)
        powers = np.array([centred * centred, left * left, left * left * left])
        moments += table.mean(powers) @ counts[table.rows]
    whole, variance, third = moments
    if not varied or not variance > 1e-10 * whole:
        raise KlicError(
            "constant",
            f"Under {fit.name} this total cannot differ from its fitted value (the model fits it "
            "exactly, rules it out, or allows only two counts), so there is nothing to test.",
        )

    if alike:
        means[:], expected[:] = means[index], expected[index]
    excess = (quantity(y, means) - expected) @ weights
    if of_spread and not alike:
        # Residuals are short by the variance of the fitted means about their average.
        slopes -= (slopes @ weights / fit.n)[:, None]
        excess += (slopes * (inverse @ slopes)).sum(0) @ weights
    # A total driven by a couple of rare events is nowhere near normal.
    events = variance**3 / third**2 if third > 0 else np.inf
    return float(excess / np.sqrt(variance)), RareEvents(events) if events < 2 else Standard()
