"""The score test, with a variance that holds when the model is wrong."""

from functools import cache
from math import inf

import numpy as np

from klic_lab.contract.degrees import satterthwaite
from klic_lab.contract.dependence import Dependence
from klic_lab.contract.information import at_least
from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress
from klic_lab.theory.nested import adjusted_scores, score_statistic
from klic_lab.theory.sandwich import score_variance

from .contrasts import Robust, check_robust, check_units, check_variable, normals
from .hypothesis import Null, read_nesting
from .laws import EvenMixture, QuadraticForm
from .likelihood_ratio import boundary_note
from .matching import lengths
from .nesting import Nesting, can_sample, complement
from .null_law import NullLaw
from .result import HypothesisTest


@shows_progress("Testing")
def score_test(small: Null, large: Null, *, errors: Robust = "jackknife") -> HypothesisTest:
    """Test a null by the slope of the large model's likelihood at the small fit.

    The scores of the tested parameters are adjusted for the estimation of the rest, and their
    variance is estimated from the rows or clusters at the null. On a boundary only a slope
    that points inwards counts.

    Args:
        small: A smaller fit, or the null in any form that `wald_test` takes.
        large: The larger fit.
        errors: ``"sandwich"`` gives the asymptotic test, whose statistic is n s̄′Ĵ⁻¹s̄ if the null
            fixes every parameter. ``"jackknife"`` inflates each score by its leverage, and allows
            for the sampling error of the variance.

    Returns:
        A `HypothesisTest`, with ``statistic``, ``pvalue`` and ``law``.

    Examples:
        >>> import klic_lab as kl
        >>> poisson = kl.fit(kl.Poisson, [0, 1, 1, 2, 6])
        >>> test = kl.score_test(poisson, {"mean": 1}, errors="sandwich")
        >>> round(test.statistic, 4)  # 5² / (1 + 0 + 0 + 1 + 25)
        0.9259
    """
    nesting, hypotheses = read_nesting(small, large)
    if not can_sample(nesting.small, nesting.large):
        raise KlicError(
            "invalid_input", "The score test needs a model of klic-lab's own. Use lr_test."
        )
    return score(nesting, hypotheses, errors)


@np.errstate(all="ignore")
def score(
    nesting: Nesting, hypotheses: tuple[str, str], errors: Robust = "jackknife"
) -> HypothesisTest:
    """`score_test`, for a nesting that has been verified."""
    nesting.check_regular()
    fit, q = nesting.large, nesting.restrictions
    check_robust(errors)
    check_units(fit, normals(nesting), errors)
    dependence, tested = fit.dependence, _tested(nesting)
    scores = fit.density.scores(nesting.point).written_out()
    tested /= lengths((tested.T @ scores)[:, dependence.frequencies > 0].T)
    basis = np.hstack([tested, nesting.tangent @ nesting.small.information().root])
    I = basis.T @ fit.density.moments(nesting.point)[0] @ basis
    u = adjusted_scores(basis.T @ scores, I, q)
    J, df = dependence.mean_square(u), dependence.plain_df(errors)
    check_variable(fit, np.linalg.eigvalsh(fit.n * J))
    if errors == "jackknife":
        # A lone boundary score is skewed to the right, which makes its test cautious already.
        inflate = nesting.edge is None or q > 1
        parts = cache(lambda way: _small_sample(way, u) if inflate else (way.mean_square(u), inf))
        J = at_least(*dependence.combined(lambda way: parts(way)[0]))
        df = min(parts(way)[1] for way in dependence.ways)
    total = dependence.sums(u) @ dependence.counts
    law: NullLaw = QuadraticForm(np.ones(q), df)
    if nesting.edge is not None:
        law = EvenMixture([QuadraticForm(np.ones(q - 1), df), law])
        if np.linalg.solve(J, total)[-1] < 0:  # the last direction, off the boundary, is barred
            total, J = total[:-1], J[:-1, :-1]
    statistic = score_statistic(total, J, fit.n)
    return HypothesisTest(
        name="Score test",
        null=hypotheses[0],
        alternative=hypotheses[1],
        statistic=statistic,
        pvalue=law.sf(statistic),
        law=law,
        notes=[f"The null law is {law}.", *boundary_note(nesting)],
    )


def _small_sample(way: Dependence, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """J with each unit's score inflated by its leverage, and its degrees of freedom."""
    u = way.sums(scores)
    values, vectors = np.linalg.eigh(way.n * way.mean_square(scores))
    whitening = (vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1]))).T
    leverages = ((whitening @ u) ** 2).mean(0)
    J = score_variance(u / np.maximum(1 - leverages, 1e-3), way.counts, way.n)
    return J, float(satterthwaite(way, u, whitening[None])[0])


def _tested(nesting: Nesting) -> np.ndarray:
    """Directions that lead out of the small model; on a boundary, the last leads off it."""
    kept = np.arange(nesting.large.k) != nesting.edge
    tangent = (nesting.tangent * nesting.scale[:, None])[kept]
    directions = np.eye(nesting.large.k)[:, kept] @ complement(tangent / lengths(tangent))
    directions /= nesting.scale[:, None]
    if nesting.outward is None:
        return directions
    return np.column_stack([directions, -nesting.outward])
