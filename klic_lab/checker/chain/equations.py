"""Whether one equation, or system, has the same solutions as the one before."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sympy as sp

from klic_lab.checker.arithmetic import inexact, is_exact, mp
from klic_lab.checker.deadline import OutOfTime, attempt, within
from klic_lab.checker.domain import Range, ranges
from klic_lab.checker.equivalence import TRIAL_SECONDS, by_symbol, rounded
from klic_lab.checker.evaluation import GUARD_DIGITS, Budget, Evaluator, OutOfWork
from klic_lab.checker.realness import needs
from klic_lab.checker.sampling import Point, Sampler, allows
from klic_lab.checker.structure import Unknown, free, is_tame, name
from klic_lab.checker.trial import MOST_STEPS, is_met

from . import slips
from .links import SLIP_SECONDS, Setting, half_unit, may_be_rounded
from .solutions import DIGITS, Condition, Equation, Root, at, is_same, sides, solutions, state
from .verdict import Slip, Verdict, Words

_ENOUGH = ((8, 0), (4, 20_000), (2, 60_000))  # points with a solution, after so many steps
_MOST_POINTS = 40


@dataclass
class _Finding:
    """What was found at one point. A ``spurious`` root is outside the equation's own domain."""

    value: Evaluator
    shared: list[Root] = field(default_factory=list)
    lost: list[Root] = field(default_factory=list)
    gained: list[Root] = field(default_factory=list)
    spurious: list[Root] = field(default_factory=list)


class Comparison:
    """Two conditions on the same unknowns.

    Args:
        earlier: The conditions that led to ``before``. Where one is undefined, no root counts.
        is_last: Whether no equation follows, so that no root outside the domain may remain.
    """

    def __init__(
        self,
        setting: Setting,
        before: Condition,
        after: Condition,
        unknowns: Sequence[Any],
        earlier: Sequence[Condition],
        is_last: bool,
    ) -> None:
        self.setting, self.before, self.after = setting, before, after
        self.unknowns, self.earlier, self.is_last = unknowns, [before, *earlier], is_last
        self.where: dict[str, Range] = {}

    def verdict(self) -> Verdict:
        self.setting.refuse_if_late()
        try:
            findings = within(TRIAL_SECONDS, self._search)
        except OutOfTime:
            return Verdict("undecided", ("Its solutions take too long to find.",))
        # One point may be a special one, such as a sample that is all zeros.
        enough = 2 if len(self.where) > len(self.unknowns) and len(findings) > 1 else 1
        wrong = [f for f in findings if f.lost or f.gained]
        spurious = [replace(f, gained=f.spurious) for f in findings if f.spurious]
        if len(wrong) >= enough:
            if all(map(self._is_rounded, wrong)):
                return Verdict("tested", ("It is rounded.",))
            return self._refuted(wrong)
        has_roots = [f for f in findings if f.shared or f.spurious or f.lost or f.gained]
        if self.is_last and len(spurious) >= enough and len(spurious) == len(has_roots):
            return self._refuted(spurious).saying("An earlier line is not defined there.")
        if sum(bool(f.shared or f.spurious) for f in findings) >= enough or self._is_rearranged():
            return Verdict("tested")
        return Verdict("undecided", ("No solution was found, of this line or of the one before.",))

    def _is_rounded(self, finding: _Finding) -> bool:
        """Whether each root that is lost comes back as a decimal to which it rounds."""
        decimals = [side for side in sides(self.after) if may_be_rounded(side)]

        def rounds(old: Any, new: Any) -> bool:
            old, new = complex(inexact(old)), complex(inexact(new))
            same = [d for d in decimals if abs(float(d) - new) <= 1e-12 * abs(new)]
            room = [half_unit(d) for d in same]
            return abs(old - new) <= min(room, default=1e-12 * abs(new))

        if not decimals or any(unknown.is_Matrix for unknown in self.unknowns):
            return False
        return len(finding.lost) == len(finding.gained) and all(
            any(all(rounds(x, new[u]) for u, x in old.items()) for new in finding.gained)
            for old in finding.lost
        )

    def _is_rearranged(self) -> bool:
        """Whether terms have merely changed sides."""
        if sum(map(len, (*self.before, *self.after))) != 2:
            return False
        old, new = self.before[0][0], self.after[0][0]
        return any(self.setting.decide(old.gap, form.gap) for form in (new, Equation(*new[::-1])))

    def _search(self) -> list[_Finding]:
        both = sp.Tuple(*sides(self.before), *sides(self.after), *self.unknowns)
        moving = set(map(name, self.unknowns))
        own = [*self.setting.needs, *needs(both)]
        fixed = [need for need in own if not moving & free(need.quantity).keys()]
        self.where = ranges(both, self.setting.domain, self.setting.context, fixed)
        budget, findings = Budget(MOST_STEPS), list[_Finding]()
        has_parameters = len(self.where) > len(self.unknowns)
        with mp.workdps(DIGITS + GUARD_DIGITS):
            try:
                points = Sampler(self.where, both, budget).points(landmarks=False)
                for turn, (point, _) in enumerate(points):
                    sizes = [f.value.point.get("n") for f in findings if f.lost or f.gained]
                    is_repeat = point.get("n", 0) in sizes  # a factor of n must show as one
                    if turn < _MOST_POINTS and (is_repeat or self._is_degenerate(point)):
                        continue
                    findings.append(self._at(Evaluator(point, DIGITS, budget, only_real=True)))
                    solved = sum(bool(self._admitted(f)) for f in findings)
                    is_ample = any(
                        solved >= n and MOST_STEPS - budget.steps > s for n, s in _ENOUGH
                    )
                    is_refuted = sum(bool(f.lost or f.gained) for f in findings) >= 3
                    if (
                        not has_parameters
                        or is_ample
                        or is_refuted
                        or len(findings) == _MOST_POINTS
                    ):
                        break
            except OutOfWork:
                budget.steps = MOST_STEPS
        return findings

    def _is_degenerate(self, point: Point) -> bool:
        """Whether a count is 0 or 1, where an equation may well collapse."""
        ranges = {label: self.where[label] for label in point.keys() - map(name, self.unknowns)}
        counts = [point[label] for label, r in ranges.items() if r.whole and not r.choices]
        return any(is_exact(count) and abs(count) < 2 for count in counts)

    def _admitted(self, finding: _Finding) -> list[Root]:
        return [root for root in finding.shared if self._is_real(finding.value, root)]

    def _at(self, value: Evaluator) -> _Finding:
        finding = _Finding(value)
        try:
            for root in self._solutions(self.after, value):
                outcome = state(self.before, value, root)
                if outcome == "holds" and self._is_defined(value, root):
                    finding.shared.append(root)
                elif (
                    outcome == "fails"
                    and self._is_defined(value, root)
                    and self._is_real(value, root)
                ):
                    finding.gained.append(root)
                else:
                    finding.spurious.append(root)
            for root in self._solutions(self.before, value):
                if state(self.after, value, root) == "holds":
                    finding.shared += [root] * (not any(is_same(root, r) for r in finding.shared))
                elif self._is_defined(value, root) and self._is_real(value, root):
                    finding.lost.append(root)
        except Unknown:
            return _Finding(value)
        if finding.lost and not finding.shared:
            finding.gained += finding.spurious
        return finding

    def _solutions(self, condition: Condition, value: Evaluator) -> list[Root]:
        return [
            root
            for root in solutions(condition, value, self.unknowns, self.where)
            if all(
                not is_exact(x) or allows(self.where[name(u)], value, x) for u, x in root.items()
            )
        ]

    def _is_defined(self, value: Evaluator, root: Root) -> bool:
        known = [c for c in self.earlier if free(sides(c)).keys() <= self.where.keys()]
        return all(state(condition, value, root) != "undefined" for condition in known)

    def _is_real(self, value: Evaluator, root: Root) -> bool:
        return is_met(self.setting.needs, self.where, at(value, root))

    def _refuted(self, findings: list[_Finding]) -> Verdict:
        first = findings[0]
        with mp.workdps(DIGITS + GUARD_DIGITS):
            lost, gained = (_shown(r[0]) if r else None for r in (first.lost, first.gained))
        point = by_symbol(first.value.point, self.where)
        point = {symbol: x for symbol, x in point.items() if symbol not in self.unknowns}
        opening: Words = ("Tried ", point, ", it ") if point else ("It ",)
        slip: Slip = "wrong root" if lost and gained else "lost root" if lost else "gained root"
        if lost and gained:
            words = (*opening, "gives ", *_listed(gained), " in place of ", *_listed(lost), ".")
        else:
            root, condition = (lost, self.before) if lost else (gained or {}, self.after)
            solve = partial(self._formula, condition, root, point)
            formula = attempt(SLIP_SECONDS, solve) if point else None
            verb = "loses the solution " if lost else "gains the solution "
            words = (*(("It ",) if formula else opening), verb, *_listed(formula or root), ".")
        if (
            lost
            and not first.shared
            and (found := attempt(SLIP_SECONDS, lambda: self._slip(findings)))
        ):
            slip, words = found[0], (*found[1], " ", *words)
        return Verdict("different", words, slip, point | (lost or gained or {}), None, lost, gained)

    def _formula(self, condition: Condition, root: Root, point: dict) -> Root | None:
        """The root in terms of the other symbols, where SymPy can say."""
        for system in condition:
            gaps = sp.Tuple(*(equation.gap for equation in system))
            if not is_tame(gaps) or gaps.has(sp.Sum, sp.Product, sp.Integral, sp.MatrixSymbol):
                return None
            for solution in sp.solve(list(gaps.doit()), self.unknowns, dict=True, simplify=False):
                values = {unknown: solution[unknown].subs(point).evalf() for unknown in root}
                if all(abs(values[unknown] - x) <= 1e-5 * abs(x) for unknown, x in root.items()):
                    return solution
        return None

    def _slip(self, findings: list[_Finding]) -> slips.Found:
        findings = [finding for finding in findings if finding.lost]
        if sum(map(len, (*self.before, *self.after))) != 2:
            return None
        was, now = sides(self.before), sides(self.after)

        def mends(before: Any, after: Any) -> bool:
            if before != was:  # the earlier line, so changed, has the new line's solution
                return all(f.gained and _holds(before, f.value, f.gained[0]) for f in findings)
            return all(_holds(after, f.value, f.lost[0]) for f in findings)

        with mp.workdps(DIGITS + GUARD_DIGITS):
            if mends(was, (now[0], -now[1])):
                return "sign", ("The sign is wrong.",)
            if now[0].is_Matrix or len(self.where) == 1:
                return slips.by_term(was, now, mends)
            pairs = [[inexact(at(f.value, f.lost[0])(side)) for side in now] for f in findings]
            ratios = [right / left for left, right in pairs]
            return slips.by_ratio(ratios, [f.value.point for f in findings]) or slips.by_term(
                was, now, mends
            )


def _holds(both: Any, value: Evaluator, root: Root) -> bool:
    return state([[Equation(*both)]], value, root) == "holds"


def _shown(root: Root) -> Root:
    def shown(x: Any) -> sp.Basic:
        if is_exact(x) and abs(x) < 1e-25:
            return sp.S.Zero
        return sp.Rational(x) if is_exact(x) and x.denominator < 20 else rounded(x, 6)

    return {unknown: shown(x) for unknown, x in root.items()}


def _listed(root: Root) -> Words:
    pieces = [piece for unknown, x in root.items() for piece in (", ", unknown, " = ", x)]
    return tuple(pieces[1:])
