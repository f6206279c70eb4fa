"""Two checks of a model for counts: its variance, and its number of zeros.

Each compares a total with what the fit expects. The variance is the model's own, summed over the
support, less the part that estimating the parameters takes away.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, cast

import numpy as np

from klic_lab.errors import KlicError, unknown_name
from klic_lab.limits import Cost, batches
from klic_lab.progress import shows_progress
from klic_lab.routes.fit.density import FitDensity
from klic_lab.routes.fit.result import Fit

from .comparable import check_fit
from .laws import RareEvents, Standard, two_sided
from .null_law import NullLaw
from .result import HypothesisTest

Side = Literal["two-sided", "greater", "less"]
_WIDEST = 2**22
_STRIDES = 64  # on each side of the mean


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


def _tables(density: FitDensity, index: np.ndarray, centres: np.ndarray) -> Iterator[_Table]:
    """The fitted law of each row, out to where nothing is left of its sixth moment.

    A wide law that fades away on both sides has the same moments on a coarser lattice. If it is not
    smooth enough for that, its masses there do not add to 1.
    """
    reach, smooth, low = 16, np.ones(len(centres), bool), density.estimates.model.family.support[0]
    lowest = float(low) if low.is_number else -np.inf
    while len(index):
        coarse = smooth[index] & (centres[index] - reach > lowest)
        waiting = np.zeros(len(centres), bool)
        for stride, rows in [(max(reach // _STRIDES, 1), index[coarse]), (1, index[~coarse])]:
            steps = np.arange(0, _checked_width(2 * reach, stride, len(rows)), stride)[:, None]
            for first, stop in batches(len(rows), 4 * max(len(steps), 1)):
                some = rows[first:stop]
                y = np.maximum(centres[some] - reach, lowest) + steps
                points = density.on(np.tile(some, len(y)), y.ravel())
                mass = np.where(points.possible, np.exp(points.logliks(points.theta)), 0)
                mass = stride * np.nan_to_num(mass).reshape(y.shape)
                total, ends = mass.sum(0), mass[-1] + mass[0] * (y[0] > lowest)
                whole = abs(total - 1) < (max(1e-9, points.rounding) if stride > 1 else 1e-3)
                done = whole & (ends <= 1e-18)
                waiting[some], smooth[some] = (
                    ~done,
                    smooth[some] & (whole | (ends > 1e-18) | (stride == 1)),
                )
                if done.any():
                    scores = points.scores(points.theta).values.reshape(-1, *y.shape)
                    scores = np.where(mass > 0, scores, 0)[..., done]
                    yield _Table(some[done], y[:, done], (mass / total)[:, done], scores)
        index, reach = np.flatnonzero(waiting), 2 * reach


def _checked_width(width: int, stride: int, rows: int) -> int:
    if rows and (width > stride * _WIDEST or width > 2**53):
        raise KlicError(
            "too_large",
            "The fitted counts spread over too many values, or have too heavy a tail, for "
            "their moments to be summed. Use information_matrix_test.",
        )
    Cost(numbers=200 * width / stride * rows).check(
        f"Summing over {width // stride:,} counts in each of {rows:,} rows",
        "Use information_matrix_test.",
    )
    return width if rows else 0


@np.errstate(all="ignore")
@shows_progress("Summing over the counts")
def _standardise(
    fit: Fit, quantity: Callable[[np.ndarray, np.ndarray], np.ndarray], of_spread: bool
) -> tuple[float, NullLaw]:
    """The quantity's total less its expectation, over its standard deviation; and its law."""
    y, weights, alike = fit.density.y, fit.dependence.frequencies, not fit.density.has_regressors
    index = np.flatnonzero(weights)
    index, counts = (index[:1], np.full(len(weights), float(fit.n))) if alike else (index, weights)
    centres = y
    with suppress(KlicError):
        centres = np.round(np.nan_to_num(fit.predict(), posinf=0, neginf=0))
    density = cast(FitDensity, fit.density)
    (X, _), root, p = density.regressors, fit.information().root, fit.coefficients
    # This takes scores in the predictor and the other coordinates to those where I is the identity.
    lift = np.empty((fit.k, 1 + fit.k - p, len(y)))
    lift[:, 0], lift[:, 1:] = root[:p].T @ X, root[p:].T[..., None]

    # By row, in the few coordinates through which the parameters act on it.
    means, expected = np.zeros((2, len(weights)))
    slopes, coupling = np.zeros((2, *lift.shape[1:]))
    fisher, varied = np.zeros((len(slopes), *slopes.shape)), False
    for table in _tables(density, index, centres):
        rows, scores = table.rows, table.scores
        means[rows] = mean = table.mean(table.y)
        values = quantity(table.y, mean)
        expected[rows] = table.mean(values)
        slopes[:, rows] = table.mean((table.y - mean) * scores)
        coupling[:, rows] = table.mean((values - expected[rows]) * scores)
        fisher[..., rows] = table.mean(scores * scores[:, None])
        varied |= bool(((table.mass > 0).sum(0) > 2).any())
    total = np.tensordot(np.einsum("kin,ijn->kjn", lift, fisher * counts), lift, ((1, 2), (1, 2)))
    inverse, moments = np.linalg.pinv(total, 1e-10, hermitian=True), np.zeros(3)
    explained = np.tensordot(inverse @ np.tensordot(lift, coupling * counts), lift, 1)
    for table in _tables(density, index, centres):
        centred = quantity(table.y, means[table.rows]) - expected[table.rows]
        left = centred - (explained[:, None, table.rows] * table.scores).sum(0)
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
        slopes = np.einsum("kin,in->kn", lift, slopes)
        slopes -= (slopes @ weights / fit.n)[:, None]
        excess += (slopes * (inverse @ slopes)).sum(0) @ weights
    # A total driven by a couple of rare events is nowhere near normal.
    events = variance**3 / third**2 if third > 0 else np.inf
    return float(excess / np.sqrt(variance)), RareEvents(events) if events < 2 else Standard()
