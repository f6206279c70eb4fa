"""The pseudo-true parameter: solved, defined by equations, or shown not to exist."""

from dataclasses import dataclass, field, replace
from functools import partial

import sympy as sp

from klic_lab.errors import KlicError, listing
from klic_lab.expectation.exact.unevaluated import Root, Routine, has_closed_form
from klic_lab.symbolic.kinks import switches
from klic_lab.symbolic.signs import evident_sign, known_values, ranged, sign_of, vanishes
from klic_lab.symbolic.tidy import is_infinite, tidy

from . import shortcuts
from .equations import Solved, eliminate
from .pair import Pair
from .roots import projection_at, roots_at


@dataclass(frozen=True)
class Solution:
    """The maximiser of the mean log-density, in the pair's stand-ins.

    Attributes:
        values: Each parameter, in terms of the truth's symbols and the keys of ``roots``.
        reason: The argument that gave some values without the score equations, if any did.
        equations: What the roots make zero.
        roots: The symbol that stands for each root, and the root as the user sees it.
        edge: The parameters that lie at an end of their range.
        margins: What must not be negative, for the model to cover the truth.
        regular: Whether the estimate has its usual normal limit, so that I and J apply.
    """

    values: Solved
    reason: str = ""
    equations: tuple[sp.Expr, ...] = ()
    roots: dict[sp.Symbol, Root] = field(default_factory=dict)
    edge: dict[str, sp.Expr] = field(default_factory=dict)
    margins: tuple[sp.Expr, ...] = ()
    regular: bool = True


RIGHT_MODEL = "The truth is a member of the family, and no divergence is less than zero."
SYMMETRY = "Model and truth are symmetric with one peak, so their centres agree."
SUPPORT = "The density rises as the support narrows, until it just covers the truth."


def solve(pair: Pair) -> Solution:
    """The pseudo-true parameter. Raises `KlicError` where there is none, or no formula for it."""
    covering = _covering(pair)
    solution = _stationary(pair)
    if solution.reason == RIGHT_MODEL:
        values = {s.name: v.xreplace(known_values(v)) for s, v in solution.values.items()}
        numbers = {name: float(value) for name, value in values.items() if value.is_number}
        solution = replace(solution, regular=pair.family.may_be_regular(**numbers))
    elif pair.support_moves and solution.regular and solution.values and not solution.roots:
        room = [gap.xreplace(solution.values) for gap in _gaps(pair, moving=True)]
        if any(sign_of(gap) == -1 for gap in room):
            raise shortcuts.pressed_against_truth(pair)
        covering += tuple(gap for gap in room if sign_of(gap) is None)
    return replace(solution, margins=covering, edge=solution.edge or _edge(pair, solution))


def _gaps(pair: Pair, moving: bool) -> list[sp.Expr]:
    """How far the model's ends lie beyond the truth's: those that move, or those that do not."""
    seen = sp.oo if pair.censor is None else pair.names.read(pair.censor)
    return [
        side * (end - (sp.Min(reach, seen) if side > 0 else reach))
        for part in pair.parts
        for _, truth in part.truth.parts
        for end, reach, side in zip(part.model.support, truth.support, (-1, 1), strict=True)
        if not end.is_infinite and end.has(*pair.theta) == moving and end != reach
    ]


def _covering(pair: Pair) -> tuple[sp.Expr, ...]:
    """What must not be negative for the model's fixed ends to enclose the truth."""
    family, truth = pair.family, pair.response
    if any(part.model.discrete > part.truth.discrete for part in pair.parts):
        raise KlicError(
            "support",
            f"{family.name} is a model for whole numbers, and {pair.truth} takes other values. "
            "Choose a continuous family.",
        )
    if truth.discrete and any(u.has(family.x) for u in family.branches.kinks):
        raise KlicError(
            "no_closed_form",
            f"The kink of {family.name} sits on a value with positive probability, so no equation "
            "defines the pseudo-true value. Use project for numbers.",
        )
    gaps = _gaps(pair, moving=False)
    # A density that is 0 or infinite at its end cannot be fitted to counts that fall there.
    ends = [end for end in truth.support if end.is_finite and truth.discrete > pair.model.discrete]
    gaps += [
        pair.log_f.xreplace({pair.x: end})
        for end in ends
        if is_infinite(pair.log_f.xreplace({pair.x: end}))
    ]
    if any(
        is_infinite(gap) or sign_of(gap) == -1 or (gap != 0 and gap.is_nonpositive) for gap in gaps
    ):
        span = ", on {} to {},".format(*family.support) if len(pair.parts) == 1 else ""
        raise KlicError(
            "support",
            f"{pair.truth} takes values that {family.name}{span} rules out: the divergence is "
            "infinite. Choose a family whose support covers the truth.",
        )
    return tuple(gap for gap in gaps if sign_of(gap) is None and not gap.is_nonnegative)


def _stationary(pair: Pair) -> Solution:
    family = pair.family
    if (own := shortcuts.own_member(pair)) is not None:
        return Solution(own, RIGHT_MODEL)
    for name, limit in family.root.traits.limits.items():
        if name in family.names and getattr(pair.distribution, "family", None) is limit.family:
            smaller = shortcuts.own_member(pair.fixing({name: sp.oo}))
            if smaller is not None:
                return Solution({}, edge={name: sp.oo})
    solved = shortcuts.tightest_support(pair) if pair.support_moves else {}
    regular = not solved
    if regular and family.branches.jumps and switches(pair.log_f):
        raise KlicError(
            "no_closed_form",
            f"The density of {family.name} jumps at a point that moves with its parameters, so its "
            "score equations do not define the pseudo-true value. Use project for numbers.",
        )
    solved = solved or shortcuts.centre_of_symmetry(pair)
    reason = "" if not solved else SYMMETRY if regular else SUPPORT
    if is_infinite(pair.mean(pair.log_f.xreplace(solved))):
        raise _no_maximum(pair, "the mean log-density is −∞, from a tail or an end of the support")
    pair.assume_margins()
    scores = [s for unknown, s in zip(pair.theta, pair.score, strict=True) if unknown not in solved]
    solved, equations = eliminate(scores, pair.theta, solved, pair.mean)
    if not equations:
        return Solution(solved, reason, regular=regular)
    left = [unknown for unknown in pair.theta if unknown not in solved]
    equations = [tidy(equation) for equation in equations]
    if any(map(vanishes, equations)):
        raise KlicError(
            "not_unique",
            f"Under {pair.truth}, many values of {listing([s.name for s in left])} fit equally "
            "well. Fix or remove a parameter.",
        )
    if (special := shortcuts.special_case(pair, solved)) is not None:
        return Solution(special, RIGHT_MODEL)
    if any(is_infinite(e) or sign_of(e) or not e.has(*left) for e in equations):
        for symbol, score in zip(family.symbols, pair.score, strict=True):
            domain, sign = family.parameters[symbol], sign_of(tidy(pair.mean(score)))
            if sign and (end := domain.sup if sign > 0 else domain.inf) in domain:
                return Solution({}, edge={symbol.name: end})
        if pair.support_moves and regular:
            raise shortcuts.pressed_against_truth(pair)
        raise _no_maximum(pair, "the mean score is never zero")
    return _with_roots(pair, Solution(solved, reason, tuple(equations), regular=regular), left)


def _with_roots(pair: Pair, solution: Solution, left: list[sp.Symbol]) -> Solution:
    routine = Routine(partial(roots_at, pair, solution.equations, left), left[0].dummy_index)
    marks = {unknown: ranged(unknown.name, unknown.low, unknown.high) for unknown in left}
    if not pair.symbols:
        projection = projection_at(pair, ())
        if projection.status == "boundary":
            ends = zip(pair.theta, projection.params, strict=True)
            edge = {s.name: end for s, v in ends for end in (s.low, s.high) if v == float(end)}
            reachable = pair.family.root.traits.limits
            ranges = {symbol.name: domain for symbol, domain in pair.family.parameters.items()}
            if edge and all(n in reachable or end in ranges[n] for n, end in edge.items()):
                return Solution({}, edge=edge)
            raise KlicError(
                "no_closed_form",
                f"The fit of {pair.family.name} to {pair.truth} improves towards a limit that is "
                "outside the family, so no equation defines it. Use project for numbers.",
            )
        # With their values known, the roots settle whether each moment exists.
        found = zip(left, routine.function(), strict=True)
        marks = {unknown: ranged(unknown.name, value, value) for unknown, value in found}
    roots = {
        mark: Root.named(f"{mark.name}_g", i, routine, *pair.symbols)
        for i, mark in enumerate(marks.values())
    }
    values = {unknown: value.xreplace(marks) for unknown, value in solution.values.items()}
    equations = tuple(equation.xreplace(marks) for equation in solution.equations)
    return replace(solution, values=values | marks, equations=equations, roots=roots)


def _edge(pair: Pair, solution: Solution) -> dict[str, sp.Expr]:
    """Parameters whose solution reaches an end of their range. Other doubts become conditions."""
    edge, family = {}, pair.family
    pair.margins += map(pair.read, getattr(family, "margins", ()))
    for unknown, symbol in zip(pair.theta, family.symbols, strict=True):
        value, domain = solution.values[unknown], family.parameters[symbol]
        real = evident_sign(value) or value.is_extended_real is not False
        if is_infinite(value) or value.has(sp.I) or not real:
            raise _no_maximum(pair, f"no value of {symbol} makes the mean score zero")
        # A built-in parameter's range holds by construction, as a variance is positive.
        own = family.root.traits.forms and family.root_values.get(symbol.name) == symbol
        if not own and solution.reason != RIGHT_MODEL:
            logs = (log.args[0] for log in value.atoms(sp.log) if has_closed_form(value))
            pair.margins += sorted(logs, key=sp.default_sort_key)
        for end, side in ((domain.inf, -1), (domain.sup, 1)):
            if end.is_infinite:
                continue
            gap = side * (end - value)
            if (sign := sign_of(tidy(gap) if end else gap)) == 1:
                continue
            if sign is None:
                if solution.reason != RIGHT_MODEL and not (own and end not in domain):
                    pair.margins.append(gap)
            elif end in domain:
                edge[symbol.name] = end
            else:
                raise _no_maximum(pair, f"the fit improves all the way as {symbol} tends to {end}")
    return edge


def _no_maximum(pair: Pair, why: str) -> KlicError:
    return KlicError(
        "no_pseudo_true",
        f"{pair.family.name} has no pseudo-true value under {pair.truth}: {why}. "
        "Choose another family.",
    )
