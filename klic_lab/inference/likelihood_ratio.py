"""The likelihood-ratio test of nested models, either of which may be wrong."""

from dataclasses import replace
from typing import Any

import numpy as np

from klic_lab.arguments import Seed
from klic_lab.contract.fitted import Errors, Refits
from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress
from klic_lab.theory.nested import likelihood_ratio_weights

from .contrasts import check_units, check_variable, normals, source_of, variance_along
from .hypothesis import Null, read_nesting
from .laws import EvenMixture, QuadraticForm
from .nesting import Nesting, complement
from .null_law import NullLaw
from .parametric import simulated_law
from .result import HypothesisTest


@shows_progress("Testing")
def lr_test(
    small: Null,
    large: Null,
    *,
    errors: Errors = "jackknife",
    reps: int | None = None,
    seed: Seed = 0,
) -> HypothesisTest:
    """Test whether a large model comes closer to the truth than a small one nested in it.

    The statistic is 2(ℓ_large − ℓ_small). When the models may be wrong its limit is a weighted
    sum of χ²₁ variables; ``.law.weights`` holds the weights. If the small model is on a
    boundary, as the Poisson is in the negative binomial, the limit is an even mixture of two such
    sums. The nesting is verified from the densities, so it may be of any kind.

    Args:
        small: The smaller fit, or the null in any form that `wald_test` takes.
        large: The larger fit. Either may be a result from statsmodels or `from_arrays`.
        errors: How the weights are estimated. ``"jackknife"`` also allows for their sampling
            error; ``"sandwich"`` gives the asymptotic test; ``"model"`` the classical one.
        reps: If given, simulate the null law from so many samples of the small fit instead. That
            trusts the small model, but needs no regularity.
        seed: For that simulation.

    Returns:
        A `HypothesisTest`, with ``statistic``, ``pvalue``, ``classical_pvalue`` and ``law``.

    Raises:
        KlicError: ``different_data``; ``not_nested``; ``irregular`` if there is no such limit; or
            ``too_few_rows`` if a tested coefficient rests on a single row or cluster.

    Examples:
        >>> import klic_lab as kl
        >>> days = kl.datasets.strikes()["duration"]
        >>> test = kl.lr_test(kl.fit(kl.Exponential, days), kl.fit(kl.Weibull, days))
        >>> round(test.statistic, 4), round(test.classical_pvalue, 4)
        (0.7213, 0.3957)
    """
    nesting, hypotheses = read_nesting(small, large)
    return likelihood_ratio(nesting, hypotheses, errors, reps, seed)


def likelihood_ratio(
    nesting: Nesting,
    hypotheses: tuple[str, str],
    errors: Errors = "jackknife",
    reps: int | None = None,
    seed: Seed = 0,
) -> HypothesisTest:
    """`lr_test`, for a nesting that has been verified."""
    small, large = nesting.small, nesting.large
    stopped = large.information().on_boundary if large.has_hessian else np.ones(large.k, bool)
    at_null = (
        nesting.restrictions == 1
        and nesting.has_limit
        and nesting.edge is not None
        and stopped[nesting.edge]
    )
    if large.loglik < small.loglik - 1e-5 * large.n and not at_null:
        raise KlicError(
            "no_convergence",
            f"{large.name} contains {small.name} but has the lower likelihood, so it was fitted "
            "at a lesser peak. Fit it again with start= near the small model's estimates.",
        )
    statistic = (
        0.0 if at_null else float(_ratio(large.loglik - small.loglik, stopped.any(), large.n))
    )
    law: NullLaw
    if reps is None:
        nesting.check_regular()
        classical = _classical_law(nesting)
        law, notes = (classical, []) if errors == "model" else _robust_law(nesting, errors)
        notes = [f"The null law is {law}.", *notes, *boundary_note(nesting), *nesting.notes]
        notes += large.jackknife_notes * (errors == "jackknife")
    else:

        def ratio(first: Refits, second: Refits) -> np.ndarray:
            return _ratio(second.loglik - first.loglik, second.status == "boundary", large.n)

        law, note = simulated_law([small, large], ratio, reps, seed, "Leave out reps=.")
        notes = [note]
    return HypothesisTest(
        name="Likelihood-ratio test",
        null=hypotheses[0],
        alternative=hypotheses[1],
        statistic=statistic,
        pvalue=law.sf(statistic),
        law=law,
        classical_pvalue=None if reps or large.observations.pseudo else classical.sf(statistic),
        notes=notes,
    )


def _ratio(gain: Any, on_boundary: Any, n: int) -> np.ndarray:
    # The solver stops just short of a boundary, which must not move the statistic off its atom.
    return np.where(2 * gain <= 1e-9 * n * on_boundary, 0.0, 2 * gain)


def _classical_law(nesting: Nesting) -> NullLaw:
    ones = np.ones(nesting.restrictions)
    whole = QuadraticForm(ones)
    return whole if nesting.edge is None else EvenMixture([QuadraticForm(ones[1:]), whole])


def boundary_note(nesting: Nesting) -> list[str]:
    if nesting.edge is None:
        return []
    return [
        f"The null puts {nesting.large.names[nesting.edge]} at an end of its range, so the "
        "ordinary χ² law does not apply."
    ]


def _robust_law(nesting: Nesting, errors: Errors) -> tuple[NullLaw, list[str]]:
    large, edge = nesting.large, nesting.edge
    # Near a boundary, one Newton step says little about where a refit would go.
    kind: Errors = "HC1" if errors == "jackknife" and edge is not None else errors
    information = large.information(kind)
    check_units(large, normals(nesting), errors)
    if kind != errors:
        _, *floors = large.dependence.combined(lambda way: way.J(large.working_scores))
        information = replace(information, floors=floors)
    root = information.root

    def weights_along(directions: np.ndarray) -> np.ndarray:
        """For directions as columns, in the coordinates where I is the identity."""
        C, V = directions.T @ directions, variance_along(information, directions)
        return likelihood_ratio_weights(C, V)

    tested = _measured(nesting, root, information.held)
    weights = weights_along(tested)
    check_variable(large, weights[:1])
    df = large.dependence.plain_df(errors) * max(weights.size, 1)
    if (
        errors == "jackknife"
        and weights.size
        and (edge is None or not large.dependence.independent)
    ):
        gradients = (information.I @ root @ tested).T
        df = float(large.degrees_of_freedom(gradients[None], jointly=False)[0])
    notes = [f"Its weights come from {source_of(kind)}."] * bool(weights.size)
    unmeasured = np.full(nesting.restrictions - len(weights), weights.max(initial=1))
    if unmeasured.size:
        notes.append(
            "The large fit is on a boundary, where it cannot estimate one weight: that is taken "
            "as 1, or as the largest of the others if that is more."
        )
    whole = QuadraticForm(np.append(unmeasured, weights), df)
    if edge is None:
        return whole, notes
    # By symmetry the estimate is stopped by the boundary half the time, and then moves along it.
    if unmeasured.size:
        return EvenMixture([QuadraticForm(whole.weights[1:], df), whole]), notes
    along = tested @ complement(tested.T @ root[edge][:, None])
    return EvenMixture([QuadraticForm(weights_along(along), df), whole]), notes


def _measured(nesting: Nesting, root: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Orthonormal tested directions where I is the identity, less any that a boundary holds."""
    columns = normals(nesting)
    if held.any():
        _, sizes, mixes = np.linalg.svd(columns[held] / nesting.scale[held, None])
        columns = columns @ mixes[(sizes > 1e-4).sum() :].T
    return np.linalg.qr(root.T @ columns).Q
