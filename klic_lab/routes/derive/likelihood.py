"""The maximum of a symbolic sample's likelihood."""

from collections.abc import Collection
from itertools import combinations
from typing import Any

import sympy as sp

from klic_lab.errors import KlicError, listing
from klic_lab.expectation.exact.stand_ins import StandIns
from klic_lab.families.family import Family
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.compiling import with_logs_opened
from klic_lab.symbolic.isolate import isolate
from klic_lab.symbolic.layout import Hat
from klic_lab.symbolic.pieces import pieces
from klic_lab.symbolic.signs import ranged, sign_of, vanishes
from klic_lab.symbolic.symbols import POSITIVE
from klic_lab.symbolic.tidy import is_infinite, tidy

from .equations import Solved, eliminate, match
from .sample import Maximum, Median, Minimum, Sample

SUPPORT = "The likelihood rises as the support narrows, until it just covers the data."
MEDIAN = "A sum of absolute deviations is least at a median, where the signs balance."


class SampleLikelihood:
    """A family's log-likelihood in stand-ins, and its maximiser.

    Attributes:
        solved: The estimates that have a formula, which may use those that do not.
        equations: The mean scores that the others make zero.
        reasons: Each argument that gave some estimates without the score equations.
        clipped: Whether a peak may lie beyond a parameter's range, whose end then takes its place.
        margins: What must be positive for the estimates to lie within their ranges.
    """

    def __init__(self, family: Family, regressors: Collection[sp.Symbol]) -> None:
        self.family = family
        self.constants = [symbol for symbol in family.regressors if symbol not in regressors]
        positive = [u for u in _must_be_positive(family.log_density) if u in self.constants]
        self.names = StandIns([*family.constant_ranges, *((u, POSITIVE) for u in positive)])
        self.theta = tuple(
            ranged(
                s.name,
                *family.parameters[s].args[:2],
                **({"integer": True} if is_whole(s, family) else {}),
            )
            for s in family.symbols
        )
        self.own = dict(zip(family.symbols, self.theta, strict=True))
        columns = {(z := self.names.inner[s.name]): (z.low, z.high) for s in regressors}
        for symbol, law in family.laws.items():
            support = [self._read(end) for end in law.densities.support]
            low = support[0] if support[0].is_number else 0 if sign_of(support[0]) == 1 else -sp.oo
            ends = low, support[1] if support[1].is_number else sp.oo
            self.own[symbol] = self.x = (
                sp.Dummy(symbol.name, real=True) if law.discrete else ranged(symbol.name, *ends)
            )
            columns[self.x] = ends
        self.support = support
        taken = {symbol.name for symbol in (*self.own, *family.regressors)}
        size = next(name for name in ("n", "N", "m", "rows") if name not in taken)
        self.sample = Sample(columns, self.theta, sp.Symbol(size, integer=True))
        self.log_f = self._read(family.log_density)
        if not family.root.traits.built_in:
            # A user may write branches for outside the support, or the logarithm of a product.
            parts = () if family.discrete else pieces(self.log_f, self.x, *support) or ()
            written = parts[0].formula if len(parts) == 1 else sp.piecewise_fold(self.log_f)
            self.log_f = with_logs_opened(written)
        for y, z in combinations(self.sample.binary, 2):
            if is_infinite(self.log_f.xreplace({y: 1}).xreplace({z: 1})):
                self.sample.rule_out(y * z)  # they mark different cells of a multinomial
        self.scores = {unknown: derivative(self.log_f, unknown) for unknown in self.theta}
        self.reasons: dict[str, list[sp.Symbol]] = {}
        self.clipped = False
        self.margins: list[sp.Expr] = []
        self.solved, self.equations = self._maximum()

    def _read(self, formula: sp.Expr) -> sp.Expr:
        return self.names.read(formula, self.own)

    def write(self, e: sp.Basic, hats: bool = True) -> Any:
        """In the user's symbols, and sums over the sample."""
        marks = {
            unknown: Hat(f"{symbol.name}_hat") if hats else symbol
            for symbol, unknown in zip(self.family.symbols, self.theta, strict=True)
        }
        return self.names.write(self.sample.write(e), marks)

    def _maximum(self) -> tuple[Solved, list[sp.Expr]]:
        if self.family.branches.jumps:
            raise self._no_formula("its density jumps at a point that moves with the parameters")
        solved: Solved = {}
        for reason, argument in ((SUPPORT, self._tightest_support), (MEDIAN, self._medians)):
            if found := {u: self._within_range(u, value) for u, value in argument().items()}:
                self.reasons[reason] = list(found)
                solved |= found
        argued = set(solved)
        for unknown in (u for u in self.theta if u not in argued):
            if unknown.is_integer:
                raise self._no_formula(f"{unknown.name} is whole, and has no score equation")
            if sign_of(derivative(self.scores[unknown], unknown)) == 1:
                raise self._no_formula(f"its log-likelihood is convex in {unknown.name}")
            # A root that is the same whatever the others are can be held within its range at once.
            equation = self.sample.average(self.scores[unknown].xreplace(solved))
            root = isolate(tidy(equation) if equation.has(sp.polygamma) else equation, unknown)
            if root is not None and not (root := tidy(root)).has(*self.theta):
                self._note_needs(root, equation.xreplace({unknown: root}))
                solved[unknown] = self._within_range(unknown, root)
        settled = set(solved)
        scores = [score for unknown, score in self.scores.items() if unknown not in solved]
        more, equations = eliminate(scores, self.theta, solved, self.sample.average)
        if len(equations) > 1:  # they read better as they were than with others put into them
            more = {u: value for u, value in more.items() if not value.has(*self.theta)}
            rest = (score for unknown, score in self.scores.items() if unknown not in more)
            equations = [self.sample.average(score.xreplace(more)) for score in rest]
        solved = more
        equations = [_without_factors(tidy(equation)) for equation in equations]
        left = [unknown for unknown in self.theta if unknown not in solved]
        if any(map(vanishes, equations)):
            raise KlicError(
                "not_unique",
                f"Many values of {listing([s.name for s in left])} give {self.family.name} the "
                "same likelihood. Fix a parameter, or name the symbols that vary in regressors=.",
            )
        values = sp.Tuple(*solved.values())
        if (
            is_infinite(values)
            or values.has(sp.I)
            or any(sign_of(e) or not e.has(*left) for e in equations)
        ):
            raise self._no_formula("its score equations have no root")
        for unknown in (u for u in solved if u not in settled):
            self.margins += self._doubts(unknown, solved[unknown]).values()
            self._note_needs(solved[unknown])
        return solved, equations

    def _note_needs(self, root: sp.Expr, residual: sp.Expr = sp.S.Zero) -> None:
        """What a root needs in order to be real, and to solve an equation that was squared."""
        self.margins += _must_be_positive(root)
        for size in residual.atoms(sp.Abs) - root.atoms(sp.Abs):
            signed = (size.args[0], -size.args[0])
            self.margins += [u for u in signed if vanishes(residual.xreplace({size: u}))]

    def _doubts(self, unknown: sp.Symbol, value: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """The ends of its range that an estimate may pass, and its distance inside each.

        It cannot pass one at which the likelihood vanishes.
        """
        gaps = {unknown.low: value - unknown.low, unknown.high: unknown.high - value}
        return {
            end: gap
            for end, gap in gaps.items()
            if end.is_finite
            and sign_of(tidy(gap)) != 1
            and not is_infinite(self.log_f.xreplace({unknown: end}))
        }

    def _within_range(self, unknown: sp.Symbol, peak: sp.Expr) -> sp.Expr:
        below = (u for u in sp.Mul.make_args(sp.denom(peak)) if u not in self.names.outer)
        if any(u.is_Symbol and not sign_of(u) for u in below):
            # It may leave its range by way of infinity, and then no end is the nearer.
            gaps = peak - unknown.low, unknown.high - peak
            self.margins += [gap for gap in gaps if not is_infinite(gap)]
            return peak
        for end in self._doubts(unknown, peak):
            self.clipped = True
            peak = (sp.Max if end == unknown.low else sp.Min)(end, peak)
        return peak

    def _tightest_support(self) -> Solved:
        moving = {
            side: end
            for side, end in zip((-1, 1), self.support, strict=True)
            if end.has(*self.theta)
        }
        unknowns = [
            unknown for unknown in self.theta if any(end.has(unknown) for end in moving.values())
        ]
        if not unknowns:
            return {}
        if sp.Tuple(*moving.values()).has(*self.sample.columns, sp.Piecewise) and len(unknowns) > 1:
            raise self._no_formula("its support moves with several parameters")
        extreme = {-1: Minimum, 1: Maximum}
        if len(unknowns) == 2 == len(moving):
            # With the two ends themselves as the parameters.
            low, width = ranged("low"), ranged("width", 0)
            ends = match([(moving[-1], low), (moving[1], low + width)], unknowns, [])
            log_f = self.log_f.xreplace(ends or {})
            flat = not log_f.has(self.x) and vanishes(tidy(derivative(log_f, low)))
            if ends and flat and sign_of(tidy(derivative(log_f, width))) == -1:
                first, last = (self.sample.statistic(extreme[side], self.x) for side in moving)
                point = {low: first, width: last - first}
                return {unknown: tidy(value.xreplace(point)) for unknown, value in ends.items()}
        elif len(unknowns) == 1:
            (unknown,) = unknowns
            low, high = self.support
            inside = low + ranged("t", 0) if not low.is_infinite else high - ranged("t", 0)
            score = tidy(self.scores[unknown])
            if score == 0:
                raise KlicError(
                    "not_unique",
                    f"Every {unknown.name} at which the support of {self.family.name} covers the "
                    "smallest and the largest observation has the same likelihood.",
                )
            pull = sign_of(score) or sign_of(tidy(score.xreplace({self.x: inside})))
            pull = pull or (
                sign_of(tidy(score * (high - low))) if not is_infinite(high - low) else None
            )
            widens = {
                side: sign_of(side * derivative(end, unknown)) for side, end in moving.items()
            }
            # Each row sets a bound on the parameter, at each end that closes in on it.
            bounds = [
                isolate(moving[side] - self.x, unknown)
                for side in moving
                if pull and widens[side] == -pull
            ]
            if (
                bounds
                and None not in (*bounds, *widens.values())
                and not sp.Tuple(*bounds).has(*self.theta)
            ):
                limits = [self._extreme(tidy(bound), -1 if pull == 1 else 1) for bound in bounds]
                return {unknown: (sp.Min if pull == 1 else sp.Max)(*limits)}
        raise self._no_formula("its support moves, and the likelihood need not peak at a bound")

    def _extreme(self, term: sp.Expr, side: int) -> sp.Expr:
        """The largest value of a term (side 1) or its smallest, by that of x where it can be."""
        others = [column for column in self.sample.columns if column != self.x]
        rising = None if term.has(*others) else sign_of(derivative(term, self.x))
        kind = Maximum if side * (rising or 1) == 1 else Minimum
        if not rising:
            return self.sample.statistic(kind, term)
        return term.xreplace({self.x: self.sample.statistic(kind, self.x)})

    def _medians(self) -> Solved:
        if self.family.smooth:
            return {}
        found = {}
        for unknown, score in self.scores.items():
            if not any(u.has(unknown) for u in map(self._read, self.family.branches.kinks)):
                continue
            (kink, *others) = map(self._read, self.family.branches.kinks)
            place = None if others else isolate(kink, unknown)
            sides = pieces(score, self.x, *self.support) or ()
            pulls = [tidy(side.formula) for side in sides]
            if (
                place is None
                or place.has(*self.theta)
                or len(pulls) != 2
                or sp.Tuple(*pulls).has(*self.sample.columns)
                or not vanishes(sum(pulls))
            ):
                raise self._no_formula("its density has a kink, and the maximum is not a median")
            found[unknown] = self.sample.statistic(Median, tidy(place))
        return found

    def _no_formula(self, why: str) -> KlicError:
        return KlicError(
            "no_closed_form",
            f"No formula or equation gives the estimate for {self.family.name}: {why}. "
            "Use fit for numbers.",
        )


def is_whole(symbol: sp.Symbol, family: Family) -> bool:
    """Whether it is a whole number, as it is if it ends the range of a count."""
    return bool(symbol.is_integer or (family.discrete and sp.Tuple(*family.support).has(symbol)))


def _must_be_positive(e: sp.Basic) -> list[sp.Expr]:
    """What the formula takes a logarithm or a fractional power of."""
    bases = {power.base for power in e.atoms(sp.Pow) if not power.exp.is_integer}
    return list(sp.ordered(bases | {log.args[0] for log in e.atoms(sp.log)}))


def _without_factors(equation: sp.Expr) -> sp.Expr:
    """What is zero when the equation is: it without its denominator and its factors of one sign."""
    factors = sp.Mul.make_args(equation)
    return sp.Mul(*(f for f in factors if not (sign_of(f) or (f.is_Pow and f.exp.is_negative))))
