"""`fit`: from a family and data to a `Fit`."""

from collections.abc import Mapping
from typing import Any

from klic_lab.arguments import parameter_values
from klic_lab.data.observations import Observations
from klic_lab.data.reading import read
from klic_lab.errors import KlicError
from klic_lab.families.family import Family
from klic_lab.limits import errors_cost
from klic_lab.solver.balance import with_balanced_design
from klic_lab.solver.cost import fit_cost, is_quick
from klic_lab.solver.guesses import coordinates_of
from klic_lab.solver.maximise import estimate
from klic_lab.solver.model import Model, model_of
from klic_lab.solver.outliers import levels_off

from .refusals import check_enough, check_estimate, check_support, checked_design
from .result import Fit


def fit(
    family: Family,
    y: Any,
    X: Any = None,
    *,
    data: Any = None,
    link: str | None = None,
    on: str | None = None,
    offset: Any = None,
    weights: Any = None,
    sampling_weights: Any = None,
    trials: Any = None,
    event: Any = None,
    cluster: Any = None,
    lags: int | str | None = None,
    quasi: bool = False,
    start: Mapping[str, float] | None = None,
) -> Fit:
    """Fit a family by maximum likelihood, with errors that hold when it is wrong.

    The arguments from ``offset`` to ``cluster`` each take an array, or the name of a column of
    ``data``, or an expression in its columns such as ``"log(exposure)"``. A pandas Series is
    matched to the rows by its labels.

    Args:
        family: The model.
        y: A sample, the name of a column of ``data``, or a formula such as ``"days ~ eth + age"``.
        X: A design matrix, used as given: no intercept is added.
        data: A pandas or Polars data frame, or a dict of columns.
        link: One of identity, log, logit, probit and cloglog; by default the family's usual one.
        on: The parameter that the linear predictor drives, if not the family's usual one.
        offset: A known part of the linear predictor.
        weights: How many times each row was observed.
        sampling_weights: Positive numbers on any scale, such as the inverse of each row's chance
            of being sampled. They multiply the rows' log-likelihoods, and n stays as it is.
        trials: The binomial's number of trials.
        event: 1 where the response was observed, and 0 where it is only known to exceed ``y``.
        cluster: Labels for groups of rows that may depend on one another; or two such groupings,
            as ``["firm", "year"]`` or ``"firm + year"``.
        lags: For rows in time order. With a number, ``se`` is Newey and West's with so many lags.
            With ``"auto"`` it comes from a cosine series, whose length is chosen from n.
        quasi: Let Poisson take any response from 0 up, and Bernoulli any in [0, 1], as models of
            the mean alone.
        start: A value for every parameter, to climb to the peak nearest them. Never required.

    Returns:
        A `Fit`, with the estimates, their errors, the criteria, and ``predict`` for new rows.

    Raises:
        KlicError: If the data are unfit for the model or the likelihood has no maximum.

    Examples:
        >>> import klic_lab as kl
        >>> counts = kl.fit(kl.Poisson, [0, 1, 2, 9])
        >>> print(counts.params["mean"].round(2), counts.se["mean"].round(2))
        3.0 1.77
        >>> data = {"y": [9, 11, 19, 21], "dose": ["low", "low", "high", "high"]}
        >>> kl.fit(kl.Normal, "y ~ dose", data=data).predict({"dose": ["low", "high"]}).round(2)
        array([10., 20.])
    """
    regressors = [symbol.name for symbol in model_of(family).family.regressors]
    if y is None:
        raise KlicError("invalid_input", "fit needs a sample, a column's name or a formula.")
    given = {"offset": offset, "weights": weights, "trials": trials, "event": event}
    given |= {"sampling_weights": sampling_weights, "cluster": cluster}
    seen = read(y, X, data, regressors, lags=lags, quasi=quasi, **given)
    model = model_of(family, seen.X is not None, on, link, event is not None)
    return fit_observations(family, model, seen, start)


def fit_observations(
    family: Family, model: Model, seen: Observations, start: Mapping[str, float] | None = None
) -> Fit:
    """`fit`, for data that have been read already. Returns the `Fit`."""
    check_support(model.family, seen)
    check_enough(model, seen)
    rows, columns = len(seen.y), len(seen.names)
    if is_quick(model, rows, columns):
        return _solved(family, model, seen, start)
    cost = fit_cost(model, rows, columns, seen.censored_share) + errors_cost(rows, columns)
    job = f"Fitting {family.name} to {rows:,} rows" + f" and {columns:,} columns" * (columns > 1)
    with cost.accept(job, "Use fewer rows, terms or levels, or a simpler family."):
        return _solved(family, model, seen, start)


def _solved(
    family: Family, model: Model, seen: Observations, start: Mapping[str, float] | None
) -> Fit:
    rows, point = seen.as_rows(checked_design(seen)), None
    if start is not None:
        values = parameter_values(start, seen.parameter_names(model), "start")
        point = coordinates_of(model, rows, values)
    estimates = estimate(model, rows, point, nearest=start is not None)
    if levels_off(model):
        estimates = with_balanced_design(estimates)
    check_estimate(estimates, seen)
    return Fit(family, seen, estimates)
