"""Standard errors and intervals for the parameters, and for any function of them.

An interval holds the function's values along a path through the estimate: the one on which it
changes fastest for its standard error, followed for the critical number of standard errors each
way. So it is symmetric for a coefficient, cannot leave the range of the function, and is unbounded
if the path meets a pole.
"""

import reprlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import sympy as sp
from scipy import special

from klic_lab.arguments import probability
from klic_lab.contract.density import Modelled
from klic_lab.contract.fitted import Errors
from klic_lab.errors import KlicError, unknown_name
from klic_lab.limits import Cost
from klic_lab.symbolic.compiling import to_numpy

_COLUMNS = pd.Index(["estimate", "se", "lower", "upper"])
_SHARES = [(step / 8) ** 2 for step in range(1, 8)]  # of a path, short of its end
STEP = 0.01
"""For differences: in model-based standard errors, or on a logarithmic scale if that is less."""


@dataclass(frozen=True)
class Margins:
    """The uncertainty of some functions, which are nan where there is no robust error.

    Attributes:
        se: Their standard errors.
        df: The degrees of freedom of each one's t law.
        reach: Functions by working coordinates: the step to the upper end of each one's path.
        errors: The kind of standard error.
    """

    se: np.ndarray
    df: np.ndarray
    reach: np.ndarray
    errors: Errors

    @staticmethod
    @np.errstate(all="ignore")
    def of(fit: Modelled, gradients: np.ndarray, level: float, errors: Errors) -> "Margins":
        """For gradients in the working coordinates, as rows."""
        upper, information = (1 + probability(level, "level")) / 2, fit.information(errors)
        # Fourth powers of a gradient are taken, and that of a far tail may be 1e-100.
        sizes = np.maximum(gradients.max(1, initial=0), -gradients.min(1, initial=0))
        missing = ~np.isfinite(sizes)
        gradients = gradients / np.where(sizes > 0, sizes, 1)[:, None]
        gradients[missing] = 0
        whitened = gradients @ information.root
        covariances = information.covariances(whitened)
        variances, claimed = np.vecdot(covariances, whitened), np.vecdot(whitened, whitened)
        missing |= information.rests_on_one_unit(gradients) | (variances < -1e-10 * claimed)
        df = np.full(len(gradients), float(fit.dependence.plain_df(errors)))
        if errors == "jackknife":
            missing |= variances < fit.information().least_variance * claimed
            varies = ~missing & (claimed > 0)
            tested = gradients if varies.all() else gradients[varies]
            df[varies] = fit.degrees_of_freedom(tested[:, None])
        se = np.where(missing, np.nan, np.sqrt(abs(variances) / fit.n))
        places, distinct = pd.factorize(df, use_na_sentinel=False)
        critical = special.stdtrit(distinct, upper)[places]
        covariances *= np.where(se > 0, critical / (fit.n * se), 0)[:, None]
        reach = np.matmul(covariances, information.root.T, out=whitened)
        return Margins(se * sizes, np.where(missing, np.nan, df), reach, errors)

    def table(
        self, estimate: Any, labels: Any, below: Iterable[Any], above: Iterable[Any], scale: Any = 1
    ) -> pd.DataFrame:
        """From the functions' values at some points on each half of their paths.

        ``scale`` multiplies the errors, where the gradients were only in proportion to theirs.
        """
        halves = np.array([[estimate, *below], [estimate, *above]], float)
        # A path may leave the function's domain. Then the limit on that side is unknown.
        lower = np.fmin(halves[0].min(0), np.fmin.reduce(halves[1])) + 0 * self.se
        upper = np.fmax(halves[1].max(0), np.fmax.reduce(halves[0])) + 0 * self.se
        lower[np.isnan(halves[0]).any(0)] = upper[np.isnan(halves[1]).any(0)] = np.nan
        values = np.array(np.broadcast_arrays(halves[0, 0], self.se * scale, lower, upper)).T
        # This prints in the table's corner, where brackets keep it from passing for a heading.
        note = "(errors: jackknife, t)" if self.errors == "jackknife" else None
        return pd.DataFrame(values, labels, _COLUMNS.rename(note), copy=False)


def on_path(along: Callable[[float], Any], estimate: Any, rise: Any) -> list[list[Any]]:
    """Some functions' values on each half of a path, along which their tangents ``rise`` so much.

    The points before its ends matter only to a function that turns back. One that ends near its
    tangent both ways is taken not to.
    """
    ends = {side: along(side) for side in (-1, 1)}
    gaps = np.array([end - estimate - side * rise for side, end in ends.items()])
    inner = [] if (abs(gaps) <= 0.1 * abs(rise)).all() else _SHARES
    return [[*(along(side * share) for share in inner), end] for side, end in ends.items()]


@np.errstate(all="ignore")
def moved(value: Any, step: Any, ends: Any, errors: Errors = "jackknife", share: Any = 1) -> Any:
    """A parameter after a share of a step, taken on the log or logit scale if its range has ends.

    Errors other than the default keep to the textbook's straight line while the whole step, either
    way, stays inside the range.
    """
    low, high = ends
    below, above = value - low, high - value
    growth = np.exp(np.clip(share * step * (1 / below + 1 / above), -700, 700))
    curved = np.where(
        low > -np.inf,
        low + (1 + below / above) / (1 / (below * growth) + 1 / above),
        high - above / growth,
    )
    room = np.minimum(below, above)
    straight = ~((room > 0) & (room < np.inf)) | (step == 0)
    straight |= (errors != "jackknife") & (abs(step) < room)
    return np.where(straight, value + share * step, np.minimum(curved, high))


@np.errstate(all="ignore")
def slope(f: Callable[[float], Any], h: Any, share: float = 1) -> Any:
    """The derivative of a function of a share of the step h, by a difference of fourth order."""
    return (8 * (f(share) - f(-share)) - (f(2 * share) - f(-2 * share))) / (12 * h * share)


def parameter_table(fit: Modelled, level: float, errors: Errors) -> tuple[pd.DataFrame, np.ndarray]:
    """The parameters' estimates, errors and intervals; and their degrees of freedom."""
    information, params = fit.information(errors), fit.params
    gradients = np.where(information.on_boundary[:, None], np.nan, information.jacobian)
    margins = Margins.of(fit, gradients, level, errors)
    steps = np.vecdot(margins.reach, information.jacobian)
    ends = moved(params.to_numpy(), steps, fit.density.limits, errors, np.array([[-1], [1]]))
    return margins.table(params, params.index, ends[:1], ends[1:]), margins.df


def delta_table(fit: Modelled, function: Any, level: float, errors: Errors) -> Any:
    """`Fit.delta`."""
    of_params, information = _as_function(function, fit.names), fit.information(errors)
    params, limits = fit.params.to_numpy(), fit.density.limits
    value = of_params(fit.params)
    count = len(estimate := _numbers(value))
    # Each function has a path of its own, along which all of them are evaluated.
    cost = (20 * count + 8 * fit.k) * Cost(numbers=3 * count, calls=40)
    (cost + Cost(held=12.0 * fit.k * count)).check(
        f"Finding the errors of {count:,} functions", "Give fewer at a time, or use predict."
    )
    jacobian = np.where(information.on_boundary[:, None], 0, information.jacobian)

    @np.errstate(all="ignore")
    def along(step: np.ndarray, share: float) -> np.ndarray:
        point = pd.Series(moved(params, step, limits, errors, share), fit.names)
        try:
            return pd.Series(of_params(point), dtype=float).to_numpy()
        except (ArithmeticError, ValueError):  # as math.log raises outside its domain
            return np.full(len(estimate), np.nan)

    axes = information.root.T / np.sqrt(fit.n)
    sizes = STEP / np.maximum(abs(axes * fit.density.logarithmic).max(1, initial=0), 1)
    steps = sizes[:, None] * axes @ jacobian.T
    slopes = _slopes(estimate.to_numpy(), [partial(along, step) for step in steps])
    # These are slopes along the columns of a root of I⁻¹/n, whose inverse is √n Rᵀ I.
    back = np.sqrt(fit.n) * information.root.T @ information.I
    gradients = (slopes / sizes[:, None]).T @ back
    if information.on_boundary.any():
        gradients[~gradients.any(1)] = np.nan  # it moves only with a parameter that is held
    margins = Margins.of(fit, gradients, level, errors)
    steps = margins.reach @ jacobian.T
    ends = [_range(partial(along, step), j) for j, step in enumerate(steps)]
    lower, upper = np.reshape(ends, (-1, 2)).T
    table = margins.table(estimate, estimate.index, [lower], [upper])
    return table.iloc[0].rename(None) if np.isscalar(value) else table


@np.errstate(all="ignore")
def _slopes(estimate: np.ndarray, paths: list[Any]) -> np.ndarray:
    """Paths by functions, from shorter steps for any function that bends within one."""
    shape, noise = (len(paths), len(estimate)), 1e-12 * np.fmax(abs(estimate), 1)
    paths, slopes, bend = [*map(cache, paths)], np.zeros(shape), np.full(len(estimate), np.inf)
    for h in (1, 1e-2, 1e-4):
        fine = np.reshape([slope(f, 1, h) for f in paths], shape)
        coarse = np.reshape([(f(h) - f(-h)) / (2 * h) for f in paths], shape)
        gap = abs(coarse - fine).max(0, initial=0) / abs(fine).max(0, initial=0)
        better = (gap < bend) | (h == 1)
        slopes[:, better], bend[better] = fine[:, better], gap[better]
        if not (bend > 1e-3).any():
            break
    rough = (bend > 0.1) & (abs(slopes) > noise).any(0)
    for f in paths if (flat := ~slopes.any(0)).any() else ():
        rough |= flat & (abs(np.array([f(-3 / STEP), f(3 / STEP)]) - estimate) > noise).any(0)
    if rough.any():
        raise KlicError(
            "irregular",
            "The function has a jump, a pole or a flat stretch at the estimate, so its slope there "
            "gives no error. If it rounds or clips, give delta the smooth function inside it.",
        )
    return slopes


def _numbers(value: Any) -> pd.Series:
    with suppress(TypeError, ValueError):
        if len(numbers := pd.Series(value, dtype=float)) and numbers.notna().all():
            return numbers
    raise KlicError(
        "invalid_input",
        "delta's function must give a number, or a dict or list of numbers, but at the estimate it "
        f"gives {reprlib.repr(value)}.",
    )


def _range(along: Callable[[float], np.ndarray], j: int) -> tuple[float, float]:
    """The least and the greatest that the j-th function is on its path, where it is defined."""
    # A point just short of each end shows whether the function has turned before it.
    half = np.array([*_SHARES, 1 - 1e-6, 1])
    shares = np.r_[-half[::-1], 0, half]
    values = np.array([along(share)[j] for share in shares])
    least = -_greatest(lambda share: -along(share)[j], shares, -values)
    return least + 0.0, _greatest(lambda share: along(share)[j], shares, values)


@np.errstate(invalid="ignore")
def _greatest(function: Callable[[float], float], shares: np.ndarray, values: np.ndarray) -> float:
    """From values on a grid, by closing in on a turn, a pole or the edge of the domain."""
    values = np.fmax(values, -np.inf)
    best = int(values.argmax())
    if values[best] in (values[0], values[-1], np.inf):
        return values[best]
    (left, share, right), peaks = shares[best - 1 : best + 2], [values[best]]
    for _ in range(40):
        grid = [left, (left + share) / 2, share, (share + right) / 2, right]
        heights = np.fmax([function(grid[1]), peaks[-1], function(grid[3])], -np.inf)
        best = 1 if heights[1] == heights.max() else int(heights.argmax())
        left, share, right = grid[best : best + 3]
        peaks.append(heights[best])
    early, late = peaks[20] - peaks[0], peaks[40] - peaks[20]
    if not late <= max(early / 2, 1e-6 * np.ptp(values[np.isfinite(values)])):
        return np.inf  # it climbs as fast as ever
    return 0.0 if abs(peaks[40]) <= late else peaks[40]


def _as_function(function: Any, names: pd.Index) -> Callable[[pd.Series], Any]:
    def by_name(params: pd.Series) -> Any:
        try:
            return function(params)
        except KeyError as error:
            raise unknown_name("parameter", error.args[0], names) from error

    if not isinstance(function, sp.Expr):
        if not callable(function):
            raise KlicError(
                "invalid_input",
                f"delta needs a function, such as lambda params: 2 * params[{names[0]!r}], or a "
                f"SymPy expression, not {function!r}.",
            )
        return by_name
    symbols = list(function.free_symbols)
    for symbol in symbols:
        if symbol.name not in names:
            raise unknown_name("parameter", symbol.name, names)
    compiled = to_numpy(symbols, function)
    return lambda params: float(compiled(*(params[symbol.name] for symbol in symbols)))
