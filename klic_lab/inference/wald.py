"""The Wald test, with a covariance that holds when the model is wrong."""

from math import inf

import numpy as np

from klic_lab.contract.density import Leveraged, Modelled
from klic_lab.contract.fitted import Errors, provides
from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress
from klic_lab.theory.nested import wald_statistic

from .contrasts import check_units, check_variable, normals, source_of, variance_along
from .equations import Equations
from .hypothesis import Null, read_nesting, read_pair, stated_hypotheses
from .laws import hotelling
from .nesting import Nesting
from .result import HypothesisTest


@shows_progress("Testing")
def wald_test(small: Null, large: Null, *, errors: Errors = "jackknife") -> HypothesisTest:
    """Test a null by how far the large fit's estimates are from it, in standard errors.

    The default test of one parameter is that of the fit's table, and rejects just the values
    outside `Fit.conf_int`. So it measures a bounded parameter on the log or logit scale. With
    ``errors="sandwich"`` the statistic is the textbook's ((estimate − value)/se)².

    Args:
        small: A smaller fit. Or values for some of the large fit's parameters, such as
            ``{"shape": 1}``. Or one or a list of: a coefficient or a term that is 0, such as
            ``"age"``, and linear equations, such as ``"kid5 = ment"``. These may also come second.
        large: The larger fit. Either may be a result from statsmodels.
        errors: The covariance, as in `Fit.covariance`. ``"jackknife"`` also allows for its
            sampling error, by Hotelling's law in place of χ².

    Returns:
        A `HypothesisTest`, with ``statistic``, ``pvalue``, ``classical_pvalue`` and ``law``.

    Raises:
        KlicError: ``irregular`` if the null or a tested estimate is on a boundary;
            ``too_few_rows`` if a tested coefficient rests on a single row or cluster.

    Examples:
        >>> import klic_lab as kl
        >>> absence = kl.fit(kl.NegativeBinomial, "days ~ eth + age", data=kl.datasets.quine())
        >>> round(kl.wald_test(absence, "age").pvalue, 3)
        0.029
        >>> round(kl.wald_test(absence, "age[T.F2] = age[T.F3]").pvalue, 3)
        0.752
    """
    null, fit = read_pair(small, large)
    if isinstance(null, Equations):
        return _wald(fit, *_stated(fit, null, errors), stated_hypotheses(null, fit), errors)
    if not (provides(null, Modelled) and provides(fit, Modelled)):
        raise KlicError(
            "invalid_input",
            "Arrays do not show at which values the large model becomes the small one. State "
            "them, as in wald_test(large, {'x': 0}), or use lr_test.",
        )
    return wald(*read_nesting(null, fit), errors)


def wald(
    nesting: Nesting, hypotheses: tuple[str, str], errors: Errors = "jackknife"
) -> HypothesisTest:
    """`wald_test`, for a nesting that has been verified."""
    nesting.check_regular()
    fit, density = nesting.large, nesting.large.density
    if nesting.edge is not None:
        raise _on_boundary(f"The null puts {fit.names[nesting.edge]}")
    stopped, columns = fit.information().on_boundary, normals(nesting)
    for j in np.flatnonzero(stopped):
        if np.abs(columns[j]).max() > 1e-4 * nesting.scale[j]:
            raise _on_boundary(f"The fit puts {fit.names[j]}")
    gap = density.theta - nesting.point
    if errors != "jackknife":
        (values, slopes), (there, its_slopes) = map(
            density.unfolded, (density.theta, nesting.point)
        )
        gap, columns = (values - there) / slopes, normals(nesting, its_slopes / slopes)
    gap[stopped] = columns[stopped] = 0
    return _wald(fit, columns, gap @ columns, hypotheses, errors)


def _stated(fit: Modelled, null: Equations, errors: Errors) -> tuple[np.ndarray, np.ndarray]:
    """The equations' gradients in the working coordinates, as columns, and their gaps."""
    information, (R, r, _) = fit.information(), null
    if not provides(fit, Modelled):  # whose coordinates are then its parameters
        if fit.params.isna().any():
            raise KlicError("invalid_input", "The Wald test needs from_arrays(..., params=).")
        return R.T, R @ fit.params.to_numpy() - r
    density = fit.density
    used, (lows, highs) = R.any(0), density.ranges
    for name in fit.names[used & information.on_boundary]:
        raise _on_boundary(f"The fit puts {name}")
    gaps = R[:, used] @ fit.params.to_numpy()[used] - r
    for i, j in np.argwhere(R * (np.count_nonzero(R, axis=1) == 1)[:, None]):
        value, name = r[i] / R[i, j], fit.names[j]
        if value in (lows[j], highs[j]):
            raise _on_boundary(f"The null puts {name}")
        if not lows[j] < value < highs[j]:
            raise KlicError(
                "invalid_input",
                f"{name} lies between {lows[j]:g} and {highs[j]:g}; it cannot be {value:g}.",
            )
        if errors == "jackknife" and density.logarithmic[j]:
            if not np.isfinite(there := density.folded(j, value)):
                raise KlicError(
                    "support", f"With {name} = {value:g}, some of the data would be impossible."
                )
            gaps[i] = R[i, j] * information.jacobian[j, j] * (density.theta[j] - there)
    return (R[:, used] @ information.jacobian[used]).T, gaps


def _on_boundary(subject: str) -> KlicError:
    return KlicError(
        "irregular",
        f"{subject} at an end of its range, where a standard error is no measure of distance. "
        "Use lr_test or score_test, which have the proper law there.",
    )


def _wald(
    fit: Leveraged,
    columns: np.ndarray,
    gaps: np.ndarray,
    hypotheses: tuple[str, str],
    errors: Errors,
) -> HypothesisTest:
    information, q = fit.information(errors), len(gaps)
    if errors != "model":
        check_units(fit, columns, errors)
    # Combine the restrictions so that the model claims the identity for their covariance.
    tested, triangle = np.linalg.qr(information.root.T @ columns)
    distance, V = np.linalg.solve(triangle.T, gaps), variance_along(information, tested)
    check_variable(fit, np.linalg.eigvalsh(V))
    statistic, df = wald_statistic(distance, V, fit.n), fit.dependence.plain_df(errors)
    if errors == "jackknife":
        df = float(fit.degrees_of_freedom(np.linalg.solve(triangle.T, columns.T)[None])[0])
    law = hotelling(q, df)
    return HypothesisTest(
        name="Wald test",
        null=hypotheses[0],
        alternative=hypotheses[1],
        statistic=statistic,
        pvalue=law.sf(statistic),
        law=law,
        classical_pvalue=None
        if fit.observations.pseudo
        else hotelling(q, inf).sf(wald_statistic(distance, np.eye(q), fit.n)),
        notes=[
            f"The null law is {law}.",
            f"The covariance comes from {source_of(errors)}.",
            *fit.jackknife_notes * (errors == "jackknife"),
        ],
    )
