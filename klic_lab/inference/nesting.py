"""Whether one model lies inside another, and how it lies there."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice

import numpy as np

from klic_lab.contract.density import Density, Modelled
from klic_lab.contract.fitted import provides
from klic_lab.contract.slopes import Slopes
from klic_lab.errors import KlicError, listing
from klic_lab.report import short_names

from .matching import LOOSEST, Target, regress, spaced

_SMALL_DESIGN = 10_000  # numbers, for which a trial on a few rows saves nothing
_FEW_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class Nesting:
    """How a small model lies in a large one, in the large model's working coordinates.

    Attributes:
        small: The small fit.
        large: The large fit.
        point: Where the small fit is; very near it, if it is on a boundary.
        tangent: How the point moves with each of the small model's coordinates, as columns.
        scale: A typical score in each coordinate there.
        outward: If the small model is on a boundary, the direction that leads towards it.
        edge: The coordinate that then runs off to infinity.
        regular: False if some parameter has no effect there, or several boundaries meet.
        notes: What a test that relies on it should say.
    """

    small: Modelled
    large: Modelled
    point: np.ndarray
    tangent: np.ndarray
    scale: np.ndarray
    outward: np.ndarray | None = None
    edge: int | None = None
    regular: bool = True
    notes: tuple[str, ...] = ()

    @property
    def restrictions(self) -> int:
        return self.large.k - self.small.k

    @property
    def hypotheses(self) -> tuple[str, str]:
        small, large = (f"“{name}”" for name in short_names([self.small.name, self.large.name]))
        return (
            f"{large} comes no closer to the truth than {small}",
            f"{large} comes closer to the truth",
        )

    @property
    def has_limit(self) -> bool:
        return self.regular and self.large.has_hessian and self.small.has_hessian

    def check_regular(self) -> None:
        """Refuse a pair whose statistics have no limit made of χ² laws."""
        advice = "lr_test(small, large, reps=999) simulates the null law instead."
        if not can_sample(self.small, self.large):
            advice = "Compare the two with kl.vuong or kl.compare."
        for fit in (self.large, self.small):
            if not fit.has_hessian:
                raise KlicError(
                    "irregular", f"{fit.why_no_hessian}, so the usual limits fail. {advice}"
                )
        if not self.regular:
            check_digits(self.small, self.large, LOOSEST / 10)
            raise KlicError(
                "irregular",
                f"Where {self.large.name} becomes {self.small.name}, some parameter has no effect "
                f"or several boundaries meet, so the usual limits fail. {advice}",
            )


def check_digits(small: Modelled, large: Modelled, most_rounding: float) -> None:
    """Refuse to blame the models for what may be the rounding in large counts."""
    if can_sample(small) and small.density.rounding > most_rounding:
        raise KlicError(
            "too_large",
            f"Counts as large as {small.density.y.max():.3g} leave too few digits to tell how "
            f"“{small.name}” lies in “{large.name}”. Use kl.compare.",
        )


def can_sample(*fits: Modelled) -> bool:
    """Whether each has a whole density, and not only that of the observed responses."""
    return all(provides(getattr(fit, "density", None), Density) for fit in fits)


def nesting_by_names(small: Modelled, large: Modelled) -> Nesting:
    """On the caller's word: the small model holds fixed the parameters that it does not name."""
    shared = large.names.isin(small.names) & (large.names.inferred_type == "string")
    if shared.sum() != small.k or shared.all():
        raise KlicError(
            "not_nested",
            "A fit from arrays is nested by names=: the second model must have all the first's "
            f"parameters, and more. They have [{listing(list(small.names))}] and "
            f"[{listing(list(large.names))}]. Compare other models with kl.vuong.",
        )
    information, fixed = large.information(), listing(list(large.names[~shared]))
    tangent, scale = information.to_parameters[:, shared], information.I.diagonal() ** 0.5
    note = f"By their names, the small model is taken to be the large one with {fixed} fixed."
    return Nesting(small, large, np.full(large.k, np.nan), tangent, scale, notes=(note,))


def complement(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis for the directions at right angles to independent columns."""
    return np.linalg.qr(columns, mode="complete").Q[:, columns.shape[1] :]


@np.errstate(all="ignore")
def find_nesting(small: Modelled, large: Modelled) -> Nesting | None:
    """The nesting, if every member of the small model is a member or a limit of the large.

    None is found for a fit that cannot be evaluated away from its estimate.
    """
    if small.k > large.k or not (provides(small, Modelled) and provides(large, Modelled)):
        return None
    found = _locate(small, large, small.density.inside(1e-4), [])
    if found is None:
        return None
    target, point = found
    own_slopes = target.own_slopes()
    nesting = _describe(small, large, target, point, own_slopes)
    if not small.k:
        return nesting
    # The fit may be a special member, with a slope of exactly 0, say. An arbitrary one is not.
    step = np.cos(1 + 2.4 * np.arange(small.k)) * 0.2 * np.sqrt(len(target.values) / small.k)
    step = np.nan_to_num(step / own_slopes.lengths)
    other = small.density.inside(0.1) + np.where(
        small.density.logarithmic, np.clip(step, -1, 1), step
    )
    guess = nesting.point + nesting.tangent @ (other - target.theta)
    return nesting if _locate(small, large, other, [guess]) else None


def _locate(
    small: Modelled, large: Modelled, theta: np.ndarray, guesses: list[np.ndarray]
) -> tuple[Target, np.ndarray] | None:
    """Match a member on a few rows and then, if rows have regressors, on all of them."""
    inner, outer, p = small.density, large.density, getattr(large, "coefficients", 0)
    own = ~large.names.isin(small.names) & (np.arange(large.k) >= p)
    if not can_sample(small, large):
        observed = partial(Target.observed, inner, outer, theta)
        return _search([observed], [*guesses, outer.inside(0.1)], own)
    used = np.flatnonzero(small.dependence.frequencies)
    by_response = used[np.argsort(inner.y[used], kind="stable")]
    few, starts = spaced(by_response, 40 + 5 * large.k), outer.guesses(inner, theta, used)
    if not (inner.has_regressors or outer.has_regressors):
        trials = [few]
    elif len(used) * large.k <= _SMALL_DESIGN:
        trials = [used]
    elif p <= _FEW_COLUMNS:
        trials = [few, used]
    else:
        trials, few = [used], spaced(by_response, 6 + 2 * (large.k - p))
        starts = _in_the_family(inner, outer, theta, few, starts, own[p:])
    targets = [partial(Target.of, inner, outer, theta, rows) for rows in trials]
    return _search(targets, chain(guesses, starts), own)


def _in_the_family(
    small: Density,
    large: Density,
    theta: np.ndarray,
    few: np.ndarray,
    starts: Iterator[np.ndarray],
    own: np.ndarray,
) -> Iterator[np.ndarray]:
    """The starts that are worth trying on a wide design, which is slow to search.

    A few rows fix no coefficient, but they tell the families apart and fix the other coordinates.
    """
    narrow = large.narrowed(few)
    rank, guesses = len(narrow.theta) - len(own), narrow.guesses(small, theta, few)
    first, target = next(guesses), partial(Target.of, small, narrow, theta, few)
    if found := _search([target], chain([first], guesses), np.append(np.zeros(rank, bool), own)):
        predictor, others = np.split(found[1], [rank])
        # If the first guess has the right predictor, no other has better coefficients.
        for start in islice(starts, 1 if np.array_equal(predictor, first[:rank]) else None):
            yield np.append(start[: len(start) - len(own)], others)


def _search(
    targets: Sequence[Callable[[], Target]], starts: Iterable[np.ndarray], own: np.ndarray
) -> tuple[Target, np.ndarray] | None:
    """The last target and its match, from the first start that matches each target in turn."""
    targets, likely = [*map(cache, targets)], None
    for start in starts:
        point, likely = start, start if likely is None else likely
        for target in targets:
            if (match := target().match(point, own, likely)) is None:
                break
            point = match
        else:
            return target(), point
    return None


def _defined(slopes: Slopes) -> Slopes:
    return replace(slopes, values=np.nan_to_num(slopes.values))


def _describe(
    small: Modelled, large: Modelled, target: Target, point: np.ndarray, own_slopes: Slopes
) -> Nesting:
    """Take one more step towards the member. On the way to a boundary, a score fades."""
    before = _defined(target.slopes(point))
    step = target.step(before, target.gaps(point))
    slopes = _defined(target.slopes(point + step))
    fading = int((np.abs(np.linalg.eigvals(regress(before, slopes))) < 0.7).sum())
    outward, edge, kept = None, None, np.ones(large.k, bool)
    moving = np.linalg.norm(slopes.along(step)) < 0.9 * np.linalg.norm(before.along(step))
    if fading == 1 and moving:
        sizes = np.abs(step)
        if (sizes * large.density.logarithmic).max() > 0.1:
            sizes *= large.density.logarithmic
        outward, edge = step, int(np.argmax(sizes > 0.4 * sizes.max()))
        kept[edge] = False
    tangent = np.zeros((large.k, small.k))
    tangent[kept] = regress(slopes.only(kept), _defined(own_slopes))
    regular = fading == (edge is not None)
    if not can_sample(large) and large.has_hessian:
        # A step in a coordinate not known to be logarithmic can go so far that its score is gone.
        sizes = np.linalg.svd(slopes.written_out().T @ large.information().root, compute_uv=False)
        regular &= bool((sizes < 1e-3 * sizes[0]).sum() <= fading)
    return Nesting(small, large, point + step, tangent, slopes.lengths, outward, edge, regular)
