"""Vuong's tests of which of two models, neither of them assumed right, is closer to the truth."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from klic_lab.arguments import Seed
from klic_lab.contract.density import Modelled
from klic_lab.contract.dependence import Dependence
from klic_lab.contract.fitted import Scored, provides
from klic_lab.contract.leverage import tic_to_compare
from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress
from klic_lab.report import short_names
from klic_lab.routes.fit.result import Fit
from klic_lab.theory.criteria import aic, bic
from klic_lab.theory.vuong import likelihood_ratio_weights, variance_weights, vuong_z

from .comparable import testable
from .contrasts import Robust, check_robust
from .laws import QuadraticForm, Standard, two_sided
from .likelihood_ratio import likelihood_ratio
from .nesting import Nesting, can_sample, find_nesting
from .result import LEVEL, HypothesisTest
from .vuong_small_sample import small_sample_t
from .weighted_chi2 import WeightedChi2

_SAME = 1e-7  # a root mean square difference of log-densities that is only rounding


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class VuongTest(HypothesisTest):
    """What `vuong` returns. ``statistic`` is the uncorrected z, positive if the first is better.

    Attributes:
        t: The statistic that ``pvalue`` and ``law`` belong to: by default z corrected for fitting,
            and with ``errors="sandwich"`` z itself. Nested models have none.
        errors: Which of those it is.
        names: The two models' names.
        corrections: z and its two-sided p-value with no correction, and with those of AIC, BIC
            and TIC. Nested models have no such p-values.
        variance_test: Whether the two closest members differ at all; None if a fit has no Hessian.
        omega2: The variance of the rows' differences in log-likelihood.
        eigenvalues: The weights in the limit of 2(ℓ₁ − ℓ₂) if the closest members coincide.
        nested: For nested models, the likelihood-ratio test that supplies ``pvalue`` and ``law``.
    """

    t: float
    errors: Robust
    names: tuple[str, str]
    corrections: pd.DataFrame
    variance_test: HypothesisTest | None
    omega2: float
    eigenvalues: np.ndarray | None
    nested: HypothesisTest | None

    @property
    def conclusion(self) -> str:
        if self.nested:
            return self.nested.conclusion
        if np.isnan(self.pvalue):
            return "The data cannot show which model is closer to the truth."
        if self.pvalue > LEVEL:
            return f"At the {LEVEL:.0%} level neither model is shown to be closer to the truth."
        verdict = f"At the {LEVEL:.0%} level “{short_names(self.names)[self.t < 0]}” is closer"
        distinct = self.variance_test is None or self.variance_test.pvalue <= LEVEL
        if distinct or self.errors == "jackknife":
            return f"{verdict} to the truth."
        return (
            f"{verdict} to the truth, provided that the models have no member in common. If they "
            "have, the variance test must reject first, and it does not."
        )

    def _table(self) -> pd.DataFrame:
        rows = {}
        if self.nested:
            rows["likelihood ratio"] = self.nested.statistic, self.nested.pvalue
        elif self.errors == "jackknife":
            rows["t, corrected for fitting"] = self.t, self.pvalue
        if self.variance_test:
            rows["variance test"] = self.variance_test.statistic, self.variance_test.pvalue
        for name, z, pvalue in self.corrections.itertuples():
            rows["z" if name == "none" else f"z, {name} correction"] = z, pvalue
        return pd.DataFrame.from_dict(rows, orient="index", columns=["statistic", "p-value"])


@shows_progress("Comparing the two fits")
def vuong(first: Fit, second: Fit, *, errors: Robust = "jackknife", seed: Seed = 0) -> VuongTest:
    """Test whether two models are equally close to the truth in KL divergence.

    Vuong's z = (ℓ₁ − ℓ₂)/(ω̂√n) favours the larger model, and is too wide in a small sample. So
    the default test takes half the difference of the penalties off ℓ₁ − ℓ₂, finds ω̂ from one-step
    leave-one-out differences, and refers the result to t. It needs no variance test before it.
    Nested models are recognised in either order, and ``pvalue`` is then that of `lr_test`.

    Args:
        first: A fit: ours, a statsmodels result, or one from `from_arrays`.
        second: Another, to the same data.
        errors: ``"sandwich"`` gives Vuong's own asymptotic tests: z against the normal law, or t on
            G − 1 degrees of freedom for G clusters and on ν for ``lags="auto"``; and for nested
            models the likelihood ratio against the law weighted by ``eigenvalues``.
        seed: For the bootstrap that nested models get if their likelihood ratio has no usual limit.

    Returns:
        A test with ``pvalue`` and its statistic ``t``; the classical z as ``statistic``, with
        ``classical_pvalue``; z's ``corrections``; and the ``variance_test``.

    Examples:
        >>> import klic_lab as kl
        >>> days = kl.datasets.strikes()["duration"]
        >>> test = kl.vuong(kl.fit(kl.Weibull, days), kl.fit(kl.LogNormal, days))
        >>> round(test.statistic, 3), round(test.classical_pvalue, 3), round(test.pvalue, 3)
        (0.957, 0.339, 0.375)
    """
    first, second = testable(first, second)
    check_robust(errors)
    nesting = find_nesting(first, second) or find_nesting(second, first)
    if nesting and not nesting.restrictions:
        raise KlicError(
            "constant",
            f"“{first.name}” and “{second.name}” are one model written in two ways: their "
            "log-likelihoods agree in every row, so there is nothing to test.",
        )
    return vuong_given(first, second, nesting, errors, seed)


def vuong_given(
    first: Fit,
    second: Fit,
    nesting: Nesting | None,
    errors: Robust = "jackknife",
    seed: Seed = 0,
) -> VuongTest:
    """`vuong`, once it is known whether the models are nested."""
    dependence, n = first.dependence, first.n
    gain, used = first.loglik - second.loglik, dependence.frequencies > 0
    centred = np.zeros(len(used))
    centred[used] = first.logliks[used] - second.logliks[used] - gain / n
    omega2 = float(centred**2 @ dependence.frequencies / n)
    # A pseudo-likelihood has the units of the response, which may be tiny.
    rounding = _SAME * min(1, np.abs(first.logliks[used]).max())
    same = omega2 + (gain / n) ** 2 <= rounding**2
    variance = dependence.J(centred[None])[0, 0]
    if not same and dependence.mean_square(centred[None])[0, 0] < (rounding * 1e-3) ** 2:
        raise KlicError(
            "constant",
            "The log-likelihoods differ by the same amount in every row or cluster, so the "
            "difference has no variance to test against. Compare them with kl.compare.",
        )

    names = first.name, second.name
    short = short_names(names)
    both_smooth = first.has_hessian and second.has_hessian
    extra = first.k - second.k
    first_tic, second_tic = tic_to_compare([first, second])
    gaps = [-2 * gain, aic(gain, extra), bic(gain, extra, n), first_tic - second_tic]
    leads = np.array(gaps) / -2
    if first.observations.pseudo:
        leads[1:3] = np.nan
    z = vuong_z(leads, variance if variance > 0 and not same else np.nan, n)
    z[0] = 0 if same else z[0]
    law = Standard(dependence.df)
    pvalues = [np.nan if nesting or np.isnan(value) else two_sided(law, value) for value in z]
    eigenvalues, variance_test = (
        _variance_test(first, second, 0 if same else n * omega2) if both_smooth else (None, None)
    )
    nested = _nested_test(nesting, first, eigenvalues, errors, seed) if nesting else None
    if nesting and not nested and errors == "sandwich":
        nesting.check_regular()

    t, notes = np.nan if nested else z[0], [f"A positive statistic favours “{short[0]}”."]
    if nested:
        notes += [
            "The models are nested, so z is not normal under the null. The p-value is that of "
            "the likelihood ratio.",
            *nested.notes,
        ]
    elif same:
        notes.append("The two fits are the same distribution, which both models contain.")
    elif errors == "sandwich":
        notes.append(f"z is referred to {law}.")
    else:
        t, law, found = small_sample_t(first, second, eigenvalues)
        notes += [f"The verdict rests on the first row, referred to {law}."] * bool(np.isfinite(t))
        notes += [*found, *first.jackknife_notes, *second.jackknife_notes]
    if nesting and not nested:
        notes.append("The models are nested, but their likelihood ratio has no usual limit.")
    if not (provides(first, Modelled) and provides(second, Modelled)):
        notes.append("Arrays cannot show a nesting. If there is one, lr_test has more power.")
    if np.isnan(z[0]):
        notes.append("There is no z, since its two-way variance V₁ + V₂ − V₁₂ is negative.")
    if not both_smooth:
        notes.append("Without a Hessian there is no variance test or TIC.")
    elif np.isnan(first_tic - second_tic):
        notes.append("There is no TIC correction: one penalty cannot see some of its parameters.")
    if variance_test and not nested:
        notes.append(f"The variance test's null is that {variance_test.null}.")
    pvalue = np.nan if np.isnan(t) else two_sided(law, t)
    tie = f"“{short[0]}” and “{short[1]}” are equally close to the truth"
    return VuongTest(
        name="Vuong's test",
        null=nested.null if nested else tie,
        alternative=nested.alternative if nested else "one of them is closer",
        statistic=float(z[0]),
        pvalue=nested.pvalue if nested else pvalue,
        classical_pvalue=None if nesting else pvalues[0],
        law=nested.law if nested else law,
        notes=notes,
        t=float(t),
        errors=errors,
        names=names,
        corrections=pd.DataFrame({"z": z, "pvalue": pvalues}, ["none", "AIC", "BIC", "TIC"]),
        variance_test=variance_test,
        omega2=omega2,
        eigenvalues=eigenvalues,
        nested=nested,
    )


def _variance_test(
    first: Scored, second: Scored, statistic: float
) -> tuple[np.ndarray, HypothesisTest | None]:
    if not (fits := [fit for fit in (first, second) if fit.k]):
        return np.empty(0), None
    # In these coordinates each I is the identity.
    dependence, roots = first.dependence, [fit.information().root for fit in fits]
    A = np.diag(np.repeat([1.0, -1.0], [first.k, second.k]))
    if dependence.independent:
        Sigma = block_diag(*(fit.information().whitened for fit in fits))
        if len(fits) == 2:
            one, other = (dependence.sums(fit.working_scores) for fit in fits)
            between = roots[0].T @ (one * dependence.counts @ other.T) @ roots[1] / first.n
            Sigma[: first.k, first.k :], Sigma[first.k :, : first.k] = between, between.T
        eigenvalues = likelihood_ratio_weights(A, Sigma)
        law = QuadraticForm(np.sort(eigenvalues**2)[::-1])
    else:
        root, scores = block_diag(*roots), np.vstack([fit.working_scores for fit in fits])
        rows = Dependence(dependence.frequencies)
        Sigma, Sigma_row = (root.T @ way.J(scores) @ root for way in (dependence, rows))
        eigenvalues = likelihood_ratio_weights(A, Sigma)
        law = QuadraticForm(variance_weights(A, Sigma, Sigma_row))
    return eigenvalues, HypothesisTest(
        name="Vuong's variance test",
        null="the members closest to the truth are one distribution",
        alternative="they differ",
        statistic=statistic,
        pvalue=law.sf(statistic),
        law=law,
        notes=[f"The null law is {law}."],
    )


def _nested_test(
    nesting: Nesting,
    first: Fit,
    eigenvalues: np.ndarray | None,
    errors: Robust,
    seed: Seed,
) -> HypothesisTest | None:
    if not nesting.has_limit:
        if not can_sample(nesting.small, nesting.large):
            return None
        return likelihood_ratio(nesting, nesting.hypotheses, reps=999, seed=seed)
    test = likelihood_ratio(nesting, nesting.hypotheses, errors)
    interior = nesting.edge is None and not nesting.large.information().on_boundary.any()
    if errors == "jackknife" or eigenvalues is None or not interior:
        return test
    law = WeightedChi2(eigenvalues if first is nesting.large else -eigenvalues)
    notes = ["Its null law is the sum of χ²(1) variables weighted by all of Vuong's eigenvalues."]
    return replace(test, pvalue=law.sf(test.statistic), law=law, notes=notes)
