"""Exact means: in closed form where a moment rule applies, and as integrals or sums elsewhere."""

from contextlib import suppress
from itertools import pairwise

import sympy as sp
from sympy import S, oo

from klic_lab.errors import KlicError
from klic_lab.limits import spend
from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.isolate import isolate
from klic_lab.symbolic.kinks import switches
from klic_lab.symbolic.pieces import Piece, denominators, pieces, roots_of, value_at
from klic_lab.symbolic.signs import sign_of, vanishes
from klic_lab.symbolic.symbols import Own, count_parts
from klic_lab.symbolic.tidy import is_infinite, is_small, tidy_around

from . import tails
from .closed_forms import closed_form, combined
from .densities import Density, Law, as_product
from .elementary import elementary, partial_fractions
from .moment_rules import Count, NoRule, W, require
from .unevaluated import Integral, Sum

_FEW = 12  # a sum with no more terms than this is written out


class Means:
    """Takes expectations, and gathers the ``conditions`` under which their formulas hold.

    A mean that certainly diverges is ±∞, or nan if it does so in both directions.
    With ``kinks_inside``, a kink whose place is in doubt is taken to lie within the support,
    and that joins the conditions.
    """

    def __init__(self, kinks_inside: bool = False) -> None:
        self.conditions: list[tails.Condition] = []
        self.kinks_inside = kinks_inside

    def of(self, quantity: sp.Expr, x: sp.Symbol, law: Law) -> sp.Expr:
        """The mean of ``quantity`` when ``x`` has the distribution ``law``."""
        spend(count_parts(quantity))
        if not quantity.has(x):
            return quantity
        return combined([(weight, self._under(quantity, x, part)) for weight, part in law.parts])

    def unevaluated(self, quantity: sp.Expr, x: sp.Symbol, law: Law) -> sp.Expr:
        """The same mean as integrals or sums, even where it has a closed form."""
        return combined([(w, self._open(quantity, x, part, False)) for w, part in law.parts])

    def _under(self, quantity: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
        spend(200 + 3 * count_parts(quantity))
        low, high = density.support
        if not quantity.has(x) or (is_infinite(quantity) and not quantity.has(sp.Piecewise)):
            return quantity
        if quantity.has(sp.DiracDelta):
            return self._with_spikes(quantity, x, density)
        if density.discrete and high - low == 1:
            return _written_out(quantity, x, density)
        if density.discrete and quantity.has(sp.Eq):
            return self._with_special_points(quantity, x, density)
        try:
            return self._closed(quantity, x, density)
        except NoRule:
            pass
        if density.discrete and (high - low).is_Integer and high - low < _FEW:
            return _written_out(quantity, x, density)
        if density.discrete:
            with suppress(NoRule):
                rule = self._with_first_terms if switches(quantity) else self._with_poles
                return rule(quantity, x, density)
        if (
            density.template.location
            and quantity.is_Add
            and Means()._open(quantity, x, density, False) == 0
        ):
            return self._open(quantity, x, density)  # odd as a whole, though its terms are not
        closed: list[sp.Expr] = []
        rest: list[sp.Expr] = []
        for term in _summands(quantity, x):
            (closed if self._has_rule(term, x, density) else rest).append(term)
        # Kinks that cannot be put in order have their rules only one at a time.
        groups = [sp.Add(*closed)] if self._has_rule(sp.Add(*closed), x, density) else closed
        parts = [self._closed(group, x, density) for group in groups]
        parts += [self._open(sp.Add(*rest), x, density)] if rest else []
        if not {oo, -oo} <= set(parts):  # which may cancel, point by point
            return combined([(S.One, part) for part in parts])
        return self._open(quantity, x, density)

    def _has_rule(self, quantity: sp.Expr, x: sp.Symbol, density: Density) -> bool:
        try:
            closed_form(quantity, x, density, self.kinks_inside)
        except NoRule:
            return False
        return True

    def _closed(self, quantity: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
        mean, conditions = closed_form(quantity, x, density, self.kinks_inside)
        self.conditions += conditions
        return mean

    def _with_special_points(self, quantity: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
        """A formula with a case for x = c: the general case, and a correction at c."""
        cases = {case: isolate(case.lhs - case.rhs, x) for case in quantity.atoms(sp.Eq)}
        cases = {case: point for case, point in cases.items() if point is not None}
        general = quantity.xreplace(dict.fromkeys(cases, S.false))
        low, high = density.support
        points = [c for c in set(cases.values()) if sign_of(c - low) != -1 != sign_of(high - c)]
        if general.has(sp.Eq) or any(is_infinite(general.xreplace({x: c})) for c in points):
            return self._open(quantity, x, density)
        jumps = (
            (quantity.xreplace({x: c}) - general.xreplace({x: c})) * density.at(c) for c in points
        )
        return self._under(general, x, density) + sp.Add(*jumps)

    def _with_first_terms(self, quantity: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
        """A formula that changes branch at small counts: its last branch, and corrections."""
        low, high = density.support
        places = [roots_of(u, x) if not switches(u) else None for u in switches(quantity)]
        points = [low, *(point for some in places for point in some or ())]
        require(None not in places and all(point.is_Rational for point in points))
        last = sp.floor(max(points))
        require(last - low < _FEW and sign_of(high - last) == 1)
        tail = pieces(quantity, x, last + 1, oo)
        require(tail and not any(u.has(x) for u in switches(tail[0].formula)))
        general = tail[0].formula  # type: ignore[index]
        gaps = [(quantity - general).xreplace({x: S(k)}) for k in range(low, last + 1)]
        require(not any(map(is_infinite, gaps)))
        jumps = (gap * density.at(low + i) for i, gap in enumerate(gaps))
        return self._under(general, x, density) + sp.Add(*jumps)

    def _with_poles(self, quantity: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
        """The mean of 1/(N + m) is the integral of E w^(N + m − 1) from 0 to 1."""
        laws = [way.law for way in density.forms if isinstance(way.law, Count)]
        require(laws)
        means = []
        for term in sp.Add.make_args(partial_fractions(quantity, x)):
            if term.is_polynomial(x):
                means.append(self._closed(term, x, density))
                continue
            slope = sp.cancel(derivative(1 / term, x))
            shift = sp.cancel(1 / (term * slope) - x)
            require(not slope.has(x) and shift.is_Integer and shift < _FEW)
            require(sign_of(shift + density.support[0]) == 1)
            found = elementary(W ** (shift - 1) * laws[0].generating, W, S.Zero, S.One)
            if found is None or found[1]:
                raise NoRule
            means.append(found[0] / slope)
        return sp.Add(*means)

    def _with_spikes(self, quantity: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
        """The second derivative of a kink is a delta function, whose mean is the density there."""
        flat, marker = dict.fromkeys(quantity.atoms(sp.DiracDelta), S.Zero), sp.Dummy()
        means = [self._under(quantity.xreplace(flat), x, density)]
        for spike in sp.ordered(flat):
            u, weight = spike.args[0], derivative(quantity.xreplace(flat | {spike: marker}), marker)
            if not u.has(x):  # it waits for the mean over a regressor
                means.append(spike * self._under(weight, x, density))
            else:
                means.append(_height(weight, u, x, density))
        return sp.Add(*means)

    def _open(
        self, quantity: sp.Expr, x: sp.Symbol, density: Density, calculus: bool = True
    ) -> sp.Expr:
        """An explicit integral or sum, over the distribution with its location and scale out.

        With ``calculus``, an elementary integral or a sum of powers is worked out.
        """
        spend(5000 + 200 * count_parts(quantity))
        shift, stretch, plain = density.standardised()
        low, high = ends = plain.support
        taken = {s.name for s in sp.Tuple(quantity, *density.given).atoms(sp.Symbol) - {x}}
        first = "k" if density.discrete else x.name if plain == density else "z"
        name = next(n for n in (first, *"zuvwtjm", *map("z{}".format, range(99))) if n not in taken)
        side = "nonnegative" if density.discrete else "positive"
        z = Own(name, **{side if low.is_nonnegative else "real": True})
        inner = quantity.xreplace({x: shift + stretch * z})
        parts = _integrands(inner, z, plain)
        found = [
            condition
            for a, b, (q, g) in parts
            for between in pairwise([a, *(() if density.discrete else _poles(q, z, a, b)), b])
            for condition in tails.conditions(q * g, z, between, density.discrete)
        ]
        self.conditions += [c for c in found if sign_of(c.margin) is None]
        infinite = [c.otherwise or S.NaN for c in found if sign_of(c.margin) is not None]
        if infinite := infinite + [q for _, _, (q, _) in parts if q.is_infinite]:
            return sp.Add(*infinite)
        mirror = -z if low == -oo == -high else low + high - z
        if not mirror.has(oo, -oo) and _is_odd(inner * plain.at(z), z, mirror, ends):
            return S.Zero
        kind = Sum if density.discrete else Integral
        totals = []
        for a, b, (q, g) in parts:
            q = tidy_around(q, z) if is_small(q, 60) else q
            constant, q = (q if q.is_Mul else sp.factor_terms(q)).as_independent(z, as_Add=False)
            known = calculus and (_power_sum if density.discrete else elementary)(q * g, z, a, b)
            value, conditions = known or (kind(q * g, (z, a, b)), [])
            self.conditions += conditions
            totals.append(constant * value)
        return sp.Add(*totals)


def _integrands(quantity: sp.Expr, z: sp.Symbol, density: Density) -> list[Piece]:
    """The quantity and the density, in as many pieces as their branches need."""
    written = sp.Tuple(quantity, density.template.log_density, *density.given)
    if not density.discrete and written.has(sp.Piecewise, sp.Max, sp.Min, sp.Heaviside):
        parts = pieces(sp.Tuple(quantity, density.log_at(z)), z, *density.support) or ()
        if len(parts) == 1 or (parts and all(sign_of(b - a) == 1 for a, b, _ in parts)):
            return [
                Piece(a, b, (q, as_product(log_g)))
                for a, b, (q, log_g) in parts
                if q != 0 and not log_g.is_infinite
            ]
    return [Piece(*density.support, (quantity, density.at(z)))]


def _power_sum(
    term: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr
) -> tuple[sp.Expr, list[tails.Condition]] | None:
    """A polynomial's sum, by Faulhaber's formula. It needs no conditions."""
    if is_infinite(high - low) or not term.is_polynomial(z) or term.has(sp.Integral, sp.Sum):
        return None
    parts = (
        weight * (sp.bernoulli(k + 1, high + 1) - sp.bernoulli(k + 1, low)) / (k + 1)
        for (k,), weight in sp.Poly(term, z).terms()
    )
    return sp.factor(sp.Add(*parts)), []


def _poles(quantity: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
    """The points certainly between the ends at which a denominator is zero."""
    if quantity.has(sp.Integral, sp.Sum):
        return []
    roots = (root for u in denominators(quantity, z) for root in roots_of(u, z) or ())
    return [root for root in roots if sign_of(root - low) == 1 == sign_of(high - root)]


def _height(weight: sp.Expr, u: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
    """The mean of ``weight`` times δ(u)."""
    places = roots_of(u, x)
    if places is None or (density.discrete and any(place.is_integer for place in places)):
        raise KlicError(
            "no_closed_form",
            "A kink lies where no formula can find it, or on a value with positive probability. "
            "Use project for numbers.",
        )
    height = weight * density.at(x) / abs(derivative(u, x))
    return sp.Add(
        *(
            sp.Piecewise((value_at(height, x, place), density.within(place)), (0, True))
            for place in places
            if not density.discrete
        )
    )


def _written_out(quantity: sp.Expr, x: sp.Symbol, density: Density) -> sp.Expr:
    low, high = density.support
    masses = {low + i: density.at(low + i) for i in range(high - low + 1)}
    return combined([(mass, _at(quantity, x, k)) for k, mass in masses.items() if mass != 0])


def _at(e: sp.Expr, x: sp.Symbol, k: sp.Expr) -> sp.Expr:
    """The formula at a count, with 0 log 0 = 0: a later count's chance may be 0 given this one."""
    value = e.xreplace({x: k})
    if not (value.has(S.NaN) and (e.is_Add or e.is_Mul)):
        return value
    parts = [_at(part, x, k) for part in e.args]
    logs = all(part.has(sp.log) for part, v in zip(e.args, parts, strict=True) if is_infinite(v))
    return S.Zero if e.is_Mul and 0 in parts and logs else e.func(*parts)


def _summands(quantity: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    if quantity.is_Add:
        return [term for part in quantity.args for term in _summands(part, x)]
    if isinstance(quantity, sp.Piecewise) and quantity.args[-1].cond == S.true:
        return [
            sp.Piecewise(*((term if other == branch else 0, other.cond) for other in quantity.args))
            for branch in quantity.args
            for term in _summands(branch.expr, x)
        ]
    constant, rest = quantity.as_independent(x, as_Add=False)
    divisible = rest.is_Add or (isinstance(rest, sp.Piecewise) and constant != 1)
    return [constant * term for term in _summands(rest, x)] if divisible else [quantity]


def _is_odd(integrand: sp.Expr, z: sp.Symbol, mirror: sp.Expr, ends: tuple) -> bool:
    inner = integrand.atoms(sp.Integral, sp.Sum)
    if any(part.has(z) for part in inner):
        return False
    integrand = integrand.xreplace({part: sp.Dummy(positive=True) for part in inner})
    both = sp.Add(integrand, integrand.xreplace({z: mirror}), evaluate=False)
    low, high = (0, 3) if ends[0] == -oo else ends
    places = (low + (high - low) * sp.Rational(n, 101) for n in (7, 23, 43))
    return all(vanishes(sp.Add(*(t.xreplace({z: p}) for t in both.args))) for p in places)
