"""Starts for a regression's highest peak, among curves that give up most of its rows."""

import numpy as np

from .guesses import constant_fit
from .likelihood import Likelihood
from .rows import piece

_CURVES = 200  # through each extreme row, of which the best few are climbed
_STEPS = 3000
_MOST_PINS = 8  # rows that one curve is made to pass through
_MOST_NUMBERS = 2**22


def steep_starts(
    likelihood: Likelihood,
    theta: np.ndarray,
    sample: int,
    target: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The best few of many curves through each extreme row, and of many steps between rows.

    Args:
        likelihood: What is maximised.
        theta: The sample's highest peak so far.
        sample: Its place in the batch.
        target: The predictor that would suit each row best.
        rng: For the curves' directions.
    """
    rows, p = likelihood.rows, likelihood.rows.p
    assert rows.design
    X, level = (piece(a, sample, slice(None)) for a in (rows.design.columns, constant_fit(rows)))
    if rows.weights is not None:
        used = piece(rows.weights, sample, slice(None)) > 0
        X, target = X[:, used], target[used]
    if len(target) < 1000:  # copies of a row count once, as they do when given by a weight
        distinct = np.unique(np.vstack([X, target]), axis=1)
        X, target = distinct[:-1], distinct[-1]
    if len(target) < p:
        return theta[None]
    basis, triangle = np.linalg.qr(X.T)
    from_basis, present = np.linalg.pinv(triangle).T, triangle @ theta[:p]

    def planes(most: int) -> _Planes:
        count = int(np.clip(_MOST_NUMBERS / len(target), 20, most))
        return _Planes(basis, target, np.tile(present, (count, 1)))

    def best(coefficients: np.ndarray, kept: int) -> np.ndarray:
        points = np.c_[coefficients @ from_basis, np.tile(theta[p:], (len(coefficients), 1))]
        values = likelihood.value(points, np.full(len(points), sample)).astype(np.float32)
        return points[np.unique(-values, return_index=True)[1][:kept]]

    by_residual, by_size = np.argsort(target - basis @ (target @ basis)), np.argsort(target)
    extremes = np.unique(np.r_[by_residual[:3], by_residual[-3:], by_size[:2], by_size[-2:]])
    starts = [theta * np.where(np.arange(len(theta)) < p, np.c_[[3, 10, 30]], 1)]
    for row in extremes:
        steep, pinned = _through(planes(_CURVES), row, extremes, triangle @ level[0], rng)
        starts += [best(steep, 3), best(pinned, 8)]
    if likelihood.model.link not in ("identity", "log"):
        starts += [best(steps, 6) for steps in _steps(planes(_STEPS), rng)]
    return np.vstack(starts)


def _steps(planes: "_Planes", rng: np.random.Generator) -> list[np.ndarray]:
    """Planes that fit a few rows and take the rest to either end of the link: nearly, and quite.

    The rows are drawn from those nearest the present curve's middle, some narrowly and some widely.
    """
    (count, p), present = planes.coefficients.shape, planes.coefficients
    by_distance = np.argsort(abs(planes.basis @ present[0]))
    breadth = np.minimum(2 * p * (len(by_distance) / p) ** rng.random(count), len(by_distance))
    for _ in range(p - 1):
        planes.pin(by_distance[(rng.random(count) * breadth).astype(int)])
    across = planes.free(present / np.linalg.norm(present[0]))
    across *= rng.choice([-1, 1, 1, 1], (count, 1))
    flat = planes.coefficients - across * np.vecdot(planes.coefficients, across)[:, None]
    slopes, heights = abs(across @ planes.basis.T), abs(flat @ planes.basis.T)
    needed = (np.where(slopes > 1e-9, (heights + end) / slopes, 0).max(1) for end in (1, 8))
    return [flat + across * steepness[:, None] for steepness in needed]


def _through(
    planes: "_Planes", row: int, extremes: np.ndarray, level: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Planes that are tilted about a row at random; and the same, tilted on until they meet rows.

    The second kind rest on faces of the design's convex hull, as the steepest peaks do.
    """
    count, p = planes.coefficients.shape
    planes.pin(np.full(count, row))
    partners = rng.choice([0, 0, 0, 1, 1, 2, 3], count)
    for earlier in range(min(3, p - 1)):
        planes.pin(np.where(partners > earlier, rng.choice(extremes, count), row))
    # This way raises or lowers all the other rows together.
    away = planes.free(np.tile(level, (count, 1)))
    away = planes.free(away + rng.normal(size=(count, p)) * rng.uniform(0, 0.3, (count, 1)))
    if len(planes.basis) > p:
        away[::2] = planes.free(np.tile(_separating(planes.basis, row, level), (count, 1)))[::2]
    reach = np.linalg.norm(planes.target - planes.target.mean()) * 10 ** rng.uniform(-1, 3, count)
    planes.coefficients = steep = (
        planes.coefficients + away * np.c_[rng.choice([-1, 1], count) * reach]
    )
    for _ in range(min(p - 1, _MOST_PINS)):
        planes.tilt_to_nearest_row(planes.free(rng.normal(size=(count, p))))
    return steep, planes.coefficients


def _separating(basis: np.ndarray, row: int, level: np.ndarray) -> np.ndarray:
    """The plane that is 0 at a row and furthest above 0 at the rest, if the row is on the hull."""
    from scipy.optimize import nnls  # slow to import, and seldom needed

    # It points from the row to the nearest point of the other rows' convex hull.
    others = np.delete(basis, row, 0) - basis[row]
    shares = nnls(np.vstack([others.T, np.ones(len(others))]), np.r_[0 * level, 1], maxiter=10**6)[
        0
    ]
    plane = shares @ others
    return (plane - level * (plane @ basis[row])) / (np.linalg.norm(plane) + 1e-300)


class _Planes:
    """Linear predictors, each of which keeps to the targets of the rows that it is pinned to.

    Args:
        basis: The design as rows by orthonormal columns.
        target: The predictor that would suit each row best.
        coefficients: A line for each plane.
    """

    def __init__(self, basis: np.ndarray, target: np.ndarray, coefficients: np.ndarray) -> None:
        self.basis, self.target, self.coefficients = basis, target, coefficients
        self._pins = np.zeros((len(coefficients), 0, basis.shape[1]))

    def free(self, directions: np.ndarray) -> np.ndarray:
        """The nearest unit directions that move no pinned row, or 0 where there are none."""
        overlaps = np.vecdot(self._pins, directions[:, None])
        directions = directions - (overlaps[..., None] * self._pins).sum(1)
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        return np.where(lengths > 1e-8, directions / lengths, 0)

    def pin(self, rows: np.ndarray, directions: np.ndarray | None = None) -> None:
        """Move each plane to its row's target: along a free direction, or by the shortest way."""
        x = self.basis[rows]
        shortest = self.free(x)
        directions = shortest if directions is None else directions
        steps = (self.target[rows] - np.vecdot(self.coefficients, x)) / np.vecdot(directions, x)
        self.coefficients = (
            self.coefficients + directions * np.c_[np.nan_to_num(steps, False, 0, 0, 0)]
        )
        self._pins = np.concatenate([self._pins, shortest[:, None]], axis=1)

    def tilt_to_nearest_row(self, directions: np.ndarray) -> None:
        slopes, gaps = directions @ self.basis.T, self.target - self.coefficients @ self.basis.T
        steps = np.where(abs(slopes) > 1e-9, abs(gaps / slopes), np.inf)
        self.pin(steps.argmin(1), directions)
