"""Integrals that no moment rule covers, but that a first course in calculus does."""

from functools import cache, lru_cache, reduce

import sympy as sp
from sympy import S, oo

from klic_lab.symbolic.calculus import derivative
from klic_lab.symbolic.signs import sign_of
from klic_lab.symbolic.symbols import divisors
from klic_lab.symbolic.tidy import is_infinite, is_small, tidy

from .closed_forms import Mean
from .moment_rules import NoRule, StandardNormal, Term, require
from .tails import Condition

_WAVES = (sp.sin, sp.cos)
_HIGHEST_DEGREE = 8


@lru_cache(maxsize=512)
def elementary(integrand: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Mean | None:
    """The integral and what it needs, given that it converges at its ends; None if no rule fits."""
    if sp.Tuple(integrand, low, high).has(sp.Integral, sp.Sum, sp.Piecewise, sp.Abs, sp.sign, sp.I):
        return None
    if (low, high) == (-oo, oo):
        rules = [_gaussian, _harmonic]
    elif is_infinite(high - low):
        rules = [_exponential] if high == oo and integrand.has(*_WAVES) else []
    else:
        rules = [_powers_of_a_line, _circular, _exponential, _with_arctangents]
    for rule in rules if is_small(integrand, 60) else ():
        try:
            value, conditions = rule(integrand, z, low, high)
        except NoRule:
            continue
        if not (is_infinite(value) or value.has(sp.I)):
            return value, conditions
    return None


def _powers_of_a_line(integrand: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Mean:
    """By partial fractions, and the antiderivative of vʳ logʲ v, where v is a line in z."""
    bent = _bent(integrand, z)
    require(all(isinstance(e, sp.log) or (e.is_Pow and not e.exp.has(z)) for e in bent))
    values, conditions = [], []
    v, r = sp.Dummy(positive=True), sp.Dummy()
    total = sp.expand_mul(integrand) if bent else partial_fractions(integrand, z)
    for term in sp.Add.make_args(total):
        inside = [e.args[0] for e in _bent(term, z)]
        line, *_ = *inside, *divisors(term, z), z
        slope, ends = derivative(line, z), [tidy(line.xreplace({z: end})) for end in (low, high)]
        require(not slope.has(z))
        term = term.xreplace({line: v}).xreplace({z: (v - line.xreplace({z: 0})) / slope})
        for part in sp.Add.make_args(sp.expand(term, log=False, power_exp=False)):
            part, logs = part.xreplace({sp.log(v): r}).as_coeff_exponent(r)
            constant, power = sp.powsimp(part).as_coeff_exponent(v)
            require(not constant.has(v, r) and logs.is_Integer and logs >= 0)
            if sign_of(power + 1) != 1 and (power.is_number or 0 in ends):
                # The pole at v = 0 must lie outside the range.
                margin = ends[0] * ends[1]
                require(sign_of(margin) not in (0, -1))
                conditions += [] if sign_of(margin) else [Condition(margin)]
            elif sign_of(power + 1) != 1:
                conditions += [Condition(end) for end in ends if sign_of(end) != 1]
            if power == -1 and not logs:
                values.append(constant * sp.log(ends[1] / ends[0]) / slope)
                continue
            if power == -1:
                whole = sp.log(v) ** (logs + 1) / (logs + 1)
            else:
                whole = (v**r / r).diff(r, logs).xreplace({r: power + 1})
            first, last = (0 if end == 0 else whole.xreplace({v: end}) for end in ends)
            values.append(constant * (last - first) / slope)
    return sp.Add(*values), conditions


def partial_fractions(ratio: sp.Expr, z: sp.Symbol) -> sp.Expr:
    """A ratio of polynomials in z, as a polynomial and constants over powers of lines."""
    require(ratio.is_rational_function(z) and len(ratio.free_symbols) <= 5)
    # With symbols in a denominator that is no line, SymPy is slow and the rules do not follow.
    require(all(u.free_symbols == {z} or not derivative(u, z).has(z) for u in divisors(ratio, z)))
    constant, ratio = ratio.as_independent(z, as_Add=False)
    require(max(sp.degree(side, z) for side in ratio.as_numer_denom()) <= _HIGHEST_DEGREE)
    # SymPy is many times slower with a coefficient such as log p than with a symbol.
    held = {part: sp.Dummy() for part in sp.ordered(ratio.atoms(sp.Function))}
    try:
        apart = sp.apart(ratio.xreplace(held), z).xreplace({d: part for part, d in held.items()})
    except sp.PolynomialError as error:
        raise NoRule from error
    return sp.Add(*(constant * term for term in sp.Add.make_args(apart)))


def _with_arctangents(integrand: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Mean:
    """A polynomial over a parabola that has no real root."""
    terms = sp.Add.make_args(partial_fractions(integrand, z))
    for u in (u for term in terms for u in divisors(term, z)):
        require(sp.degree(u, z) == 2 and u.free_symbols == {z} and sp.discriminant(u, z) < 0)
    whole = sp.Add(*(sp.integrate(term, z) for term in terms))
    return whole.xreplace({z: high}) - whole.xreplace({z: low}), []


def _exponential(integrand: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Mean:
    """Polynomials times exponentials, sines and cosines of lines, by parts."""
    values = []
    for factor, exponent in _exponential_terms(integrand, z):
        rate = derivative(exponent, z)
        require(factor.is_polynomial(z) and not rate.has(z))
        p = sp.Poly(factor, z)
        if rate == 0:
            whole = p.integrate().as_expr()
        else:
            parts = (factor.diff(z, k) * (-1 / rate) ** k for k in range(p.degree() + 1))
            whole = sp.Add(*parts) / rate
        whole *= sp.exp(exponent)
        require(high != oo or sign_of(sp.re(rate)) == -1)
        values.append((0 if high == oo else whole.xreplace({z: high})) - whole.xreplace({z: low}))
    return _real(sp.Add(*values)), []


def _circular(integrand: sp.Expr, z: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Mean:
    """Over a whole turn, exp(κ cos z) takes a wave of frequency m to the Bessel function Iₘ(κ)."""
    weights = [e for e in integrand.atoms(sp.exp) if e.has(z)]
    require(high - low == 2 * sp.pi and len(weights) == 1)
    size, wave = weights[0].exp.as_independent(z, as_Add=False)
    require(isinstance(wave, sp.cos) and (slope := derivative(wave.args[0], z)) in (1, -1))
    rest = (integrand / weights[0]).xreplace({z: slope * (z - wave.args[0].xreplace({z: 0}))})
    values = []
    for factor, exponent in _exponential_terms(rest, z):
        frequency = derivative(exponent, z) / sp.I
        require(frequency.is_Integer and not factor.has(z))
        values.append(factor * sp.exp(exponent.xreplace({z: 0})) * sp.besseli(abs(frequency), size))
    return 2 * sp.pi * _real(sp.Add(*values)), []


def _gaussian(integrand: sp.Expr, z: sp.Symbol, *line: sp.Expr) -> Mean:
    """Polynomials times the exponential of a parabola, by completing the square.

    A sine, a cosine or the error function of a line may go with them.
    """
    others = {e.func for e in integrand.atoms(sp.Function) if e.has(z)} - {sp.exp, *_WAVES}
    require(others <= {sp.erf, sp.erfc})
    integrand = integrand.replace(sp.erfc, lambda u: 1 - sp.erf(u))
    values, conditions = [], []
    for factor, exponent in _exponential_terms(integrand, z):
        precision = tidy(-derivative(derivative(exponent, z), z))
        require(not precision.has(z) and sign_of(precision) not in (0, -1))
        conditions += [] if sign_of(precision) else [Condition(precision)]
        centre = derivative(exponent, z).xreplace({z: 0}) / precision
        height = sp.exp(exponent.xreplace({z: 0}) + precision * centre**2 / 2)
        mean = _normal_mean(factor.xreplace({z: centre + z / sp.sqrt(precision)}), z)
        values.append(sp.sqrt(2 * sp.pi) / sp.sqrt(precision) * height * mean)
    return _real(sp.Add(*values)), conditions


def _harmonic(integrand: sp.Expr, z: sp.Symbol, *line: sp.Expr) -> Mean:
    """The Cauchy density averages a harmonic function, such as log |z − w|², to its value at i."""
    constant, log = (integrand * (1 + z**2)).as_independent(z, as_Add=False)
    require(isinstance(log, sp.log) and log.args[0].is_polynomial(z))
    require(sp.degree(log.args[0], z) == 2)
    a, b, c = sp.Poly(log.args[0], z).all_coeffs()
    require(sign_of(a) == 1 == sign_of(gap := tidy(4 * a * c - b**2)))
    return sp.pi * constant * sp.log(a + c + tidy(sp.sqrt(gap))), []


def _normal_mean(e: sp.Expr, z: sp.Symbol) -> sp.Expr:
    """Under the standard normal, of a polynomial times at most one error function."""
    steps, polynomial = sp.sift(sp.Mul.make_args(e), lambda f: f.has(sp.erf) and f.has(z), True)
    require(sp.Mul(*polynomial).is_polynomial(z))
    step = sp.Mul(*steps)
    require(step == 1 or (isinstance(step, sp.erf) and not derivative(step.args[0], z).has(z)))

    @cache
    def moment(k: int) -> sp.Expr:
        if step == 1:
            return StandardNormal().moment(Term(S(k))).value
        if k == 0:
            (u,) = step.args
            return sp.erf(u.xreplace({z: 0}) / sp.sqrt(1 + 2 * derivative(u, z) ** 2))
        # Stein's identity: E Z f(Z) = E f′(Z).
        slope, _ = _gaussian(z ** (k - 1) * step.diff(z) * sp.exp(-(z**2) / 2), z)
        return slope / sp.sqrt(2 * sp.pi) + (k - 1) * moment(max(k - 2, 0))

    return sp.Add(*(c * moment(k) for (k,), c in sp.Poly(sp.Mul(*polynomial), z).terms()))


def _exponential_terms(e: sp.Expr, z: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """Pairs (factor, exponent) for a sum of factor × exp(exponent); waves have imaginary ones."""
    e = e.replace(
        lambda p: p.is_Pow and p.exp.has(z) and not p.base.has(z) and sign_of(p.base) == 1,
        lambda p: sp.exp(p.exp * sp.log(p.base)),
    )
    powers = [p for p in e.atoms(sp.Pow) if p.has(z)]
    require(all(p.exp.is_Integer and p.exp > 0 for p in powers))
    require(not any(log.has(z) for log in e.atoms(sp.log)))
    e = e.replace(lambda f: isinstance(f, _WAVES) and f.has(z), lambda f: f.rewrite(sp.exp))
    # Constants are hidden, or multiplying out would take an exponential into their denominators.
    hidden = {p: sp.Dummy() for p in e.atoms(sp.Pow) if not p.has(z) and not p.is_number}
    back = {mark: power for power, mark in hidden.items()}
    pairs = []
    for term in sp.Add.make_args(sp.expand(e.xreplace(hidden), log=False, power_exp=False)):
        growing, rest = sp.sift(sp.Mul.make_args(term.xreplace(back)), _is_exp, binary=True)
        pairs.append((sp.Mul(*rest), sp.Add(*(f.exp for f in growing))))
    return pairs


def _bent(e: sp.Expr, z: sp.Symbol) -> list[sp.Expr]:
    """The parts that keep it from being a ratio of polynomials in z."""
    parts = (part for part in sp.ordered(e.atoms(sp.Function, sp.Pow)) if part.has(z))
    return [part for part in parts if not (part.is_Pow and part.exp.is_Integer)]


def _is_exp(e: sp.Expr) -> bool:
    return isinstance(e, sp.exp)


def _real(e: sp.Expr) -> sp.Expr:
    """A sum whose imaginary parts cancel, without them."""
    return _in_parts(e)[0]


def _in_parts(e: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The real and imaginary parts, where all but i is real. SymPy's leave products unworked."""
    if e == sp.I or not e.has(sp.I):
        return (S.Zero, S.One) if e == sp.I else (e, S.Zero)
    if _is_exp(e):
        size, angle = _in_parts(e.exp)
        return sp.exp(size) * sp.cos(angle), sp.exp(size) * sp.sin(angle)
    if e.is_Add:
        reals, imaginaries = zip(*map(_in_parts, e.args), strict=True)
        return sp.Add(*reals), sp.Add(*imaginaries)
    if e.is_Mul:
        factors = list(map(_in_parts, e.args))
    else:
        require(e.is_Pow and e.exp.is_Integer)
        a, b = _in_parts(e.base)
        factors = [(a, b) if e.exp > 0 else (a / (a**2 + b**2), -b / (a**2 + b**2))] * abs(e.exp)
    return reduce(lambda u, v: (u[0] * v[0] - u[1] * v[1], u[0] * v[1] + u[1] * v[0]), factors)
