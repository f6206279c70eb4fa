"""Why a model cannot be fitted to these data, in words that say what to do."""

import numpy as np

from klic_lab.data.columns import whole_numbers
from klic_lab.data.observations import Observations
from klic_lab.errors import KlicError, listing
from klic_lab.families.family import Family
from klic_lab.solver.design import DependentColumnsError, Design, design_of
from klic_lab.solver.estimates import Estimates, has_estimate
from klic_lab.solver.guesses import least_squares, working_response
from klic_lab.solver.model import Model
from klic_lab.solver.rows import Rows
from klic_lab.solver.support import widest_support

# Linear exponential families with no other parameter: their scores need only the mean to be right.
_QUASI = ("Poisson", "Bernoulli")


def check_support(family: Family, seen: Observations) -> None:
    y, what = seen.y, f"The response {seen.response}"
    if seen.quasi and (family.root.name not in _QUASI or seen.event is not None):
        raise KlicError(
            "invalid_input",
            "quasi=True is for Poisson and Bernoulli, with no censoring. A family for a continuous "
            "response, such as Normal or Gamma, does not need it.",
        )
    if seen.levels and family.root.name not in ("Bernoulli", "Binomial"):
        raise KlicError(
            "invalid_input",
            f"{what} should hold numbers, but has text such as {seen.levels[0]!r}. Fit Bernoulli, "
            f"or make it 0 and 1, as I({seen.response} == {seen.levels[1]!r}) does in a formula.",
        )
    if np.count_nonzero(outside := outside_support(family, seen)):
        if family.discrete and not seen.quasi:
            reason = f"since {family.name} is a model for counts"
            reason += " (with quasi=True it models only the mean)" * (family.root.name in _QUASI)
            whole_numbers(y, what, seen.labels, reason)
        open_ends = widest_support(family)[1]
        brackets = "[("[open_ends[0]], "])"[open_ends[1]]
        raise KlicError(
            "support",
            f"{what} is {y[outside][0]:g} in {seen.rows_named(outside)}, outside the support of "
            f"{family.name}, {brackets[0]}{family.support[0]}, {family.support[1]}{brackets[1]}. "
            "Check those values, or choose a family that allows them.",
        )


def outside_support(family: Family, seen: Observations) -> np.ndarray:
    """The rows that have no finite log-likelihood, whatever the parameters are."""
    y, (ends, open_ends) = seen.y, widest_support(family)
    low, high = ends(*[seen.columns[symbol.name] for symbol in family.regressors])
    outside = (y <= low if open_ends[0] else y < low) | (y >= high if open_ends[1] else y > high)
    if seen.event is not None:
        outside |= (seen.event == 0) & (y >= high)
    return outside | (y != np.rint(y)) if family.discrete and not seen.quasi else outside


def check_enough(model: Model, seen: Observations) -> None:
    family, k = model.family, len(seen.names) + len(model.shared)
    if seen.n < max(k, 1):
        raise KlicError(
            "too_few_rows",
            f"Too few rows: {seen.n}, for the {k} parameters of this {family.name} model.",
        )
    if not seen.dependence.independent and seen.dependence.units == 1:
        raise KlicError(
            "too_few_rows", f"All rows are in one {seen.dependence.unit}; errors need at least two."
        )
    if seen.event is not None and not seen.event @ seen.frequencies:
        raise KlicError(
            "unbounded", "Every row is censored (event is 0), so nothing bounds the fit."
        )
    if not family.discrete and len(family.symbols) > 1 and seen.offset is None and not seen.columns:
        y = seen.y if seen.weights is None else seen.y[seen.weights > 0]
        slack = 1e-15 * abs(y[0])
        if abs(y[-1] - y[0]) <= slack and np.ptp(y) <= slack:
            raise KlicError(
                "constant",
                f"The response {seen.response} is constant at {y[0]:g}, so the likelihood of "
                f"{family.name} has no maximum.",
            )


def checked_design(seen: Observations) -> Design | None:
    if seen.X is None:
        return None
    try:
        if seen.weights is not None and not seen.weights.all():
            design_of(seen.X[seen.weights > 0].T)
        return design_of(seen.X.T)
    except DependentColumnsError as error:
        columns = [seen.names[j] for j in error.args[0]]
        names = _by_term(seen, columns)
        # A single column is the likelier to be the one too many, as educ is beside C(id).
        culprit = [columns[-1], *(k for k in names if k in columns and k != "Intercept")][-1]
        others = _by_term(seen, [name for name in columns if name != culprit])
        relation = f"a linear combination of {listing(others, 10)}" if others else "0 in every row"
        raise KlicError(
            "collinear", f"The regressors are collinear: {culprit} is {relation}. Drop it."
        ) from None


def _by_term(seen: Observations, columns: list[str]) -> list[str]:
    """The columns' names, with a term's own name in place of three or more of its columns."""
    names, wanted = [], set(columns)
    for term, own in seen.columns_by_term.items():
        among = [name for name in own if name in wanted]
        names += among if len(among) < 3 else [term]
    return names


def check_estimate(estimates: Estimates, seen: Observations) -> None:
    exact_fit = passes_through_every_row(estimates)
    if estimates.all_converged and not exact_fit:
        return
    model, family, status = estimates.model, estimates.model.family, estimates.status[0]
    if status == "separation":
        moving = [name for name, way in zip(seen.names, estimates.escape[0], strict=False) if way]
        culprits = listing([name for name in moving if name != "Intercept"] or moving, 20)
        if not (family.discrete or model.censored):
            raise KlicError(
                "separation",
                f"The likelihood rises without end along {culprits}: in some rows the {model.link} "
                f"link cannot take {model.driven} as far as the data ask. Choose another link=.",
            )
        raise KlicError(
            "separation",
            f"Separation: {culprits} can pick out rows that are all at one extreme (all 0, all 1 "
            "or all censored), so no finite coefficients maximise the likelihood. Merge or drop "
            "the categories or regressors involved.",
        )
    if exact_fit:
        raise KlicError(
            "unbounded",
            f"The regressors fit {seen.response} exactly, so the spread tends to 0 and the "
            "likelihood is unbounded. To get the coefficients, fix the spread, as in "
            "Normal.fix(sd=1).",
        )
    if has_estimate(status):
        return
    if status == "not_unique" and model.link == "log" and seen.X is not None:
        _refuse_steep_curve(seen.X @ estimates.finite_params[0, : len(seen.names)], seen)
    named = zip(seen.parameter_names(model), estimates.finite_params[0], strict=True)
    values, p = [f"{name} = {value:.3g}" for name, value in named], len(seen.names)
    point = listing(values if len(values) <= 12 else values[p:] + values[:p], 12)
    reasons = {
        "support": "is still rising at {}, where the "
        f"{model.link} link takes {model.driven} to the edge of its range in some row. No standard "
        "errors hold on that edge. Leave out link=, or change the regressors.",
        "not_unique": "has a flat ridge through {}: these data cannot tell the parameters apart. "
        "Fix one of them.",
        "unbounded": "is unbounded: it was still rising at {}. Tied values and very small samples "
        "can cause this. Fix a parameter, or choose another family.",
        "no_convergence": "has no maximum that the solver could reach; it stopped at {}. Check "
        "that the family suits the data, or pass start=.",
    }
    raise KlicError(status, f"The likelihood of {family.name} {reasons[status].format(point)}")


def passes_through_every_row(estimates: Estimates) -> bool:
    """Whether a continuous response equals its predictor to rounding, with a spread to estimate."""
    model, rows = estimates.model, estimates.rows
    if rows.design is None or model.family.discrete or not model.shared:
        return False
    found = has_estimate(estimates.status[0])

    def exact(rows: Rows) -> bool:
        assert rows.design
        response = working_response(model, rows)
        theta = estimates.theta[:, None, : rows.p] if found else least_squares(model, rows)
        residuals = response - (theta @ rows.design.columns)[:, 0]
        if rows.weights is not None:
            residuals *= rows.weights > 0
        return abs(residuals).max() <= (4e-15 if found else 1e-11) * abs(response).max()

    with np.errstate(all="ignore"):
        # A few rows are nearly always enough to show that it does not.
        return (not found or exact(rows.thinned(500))) and exact(rows)


def _refuse_steep_curve(logs: np.ndarray, seen: Observations) -> None:
    """A peak looks like a ridge if, in floats, fewer rows than coefficients bear on it."""
    logs = np.where(
        seen.frequencies > 0, logs + (0 if seen.offset is None else seen.offset), -np.inf
    )
    if 0 < (heavy := logs > logs.max() - np.log(1e4)).sum() < len(seen.names):
        raise KlicError(
            "no_convergence",
            f"The best curve climbs so steeply to {seen.rows_named(heavy)} that rounding hides the "
            "other rows, and its coefficients cannot be found. Check that value, or choose a "
            "family whose spread grows with its mean, such as Gamma.",
        )
