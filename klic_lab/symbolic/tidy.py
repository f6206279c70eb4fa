"""The form a textbook would print: the shortest of a few cheap rewritings.

SymPy's ``simplify`` can run for minutes. Here nothing large is ever multiplied out.
"""

from collections import defaultdict
from functools import lru_cache
from math import comb, prod

import sympy as sp

from klic_lab.limits import spend

from .layout import length
from .ratios import Ratios, TooLarge
from .signs import sign_of
from .symbols import count_parts

_MOST_TERMS = 40
_LONGEST = 2500
_INFINITE = tuple(map(type, (sp.oo, -sp.oo, sp.nan, sp.zoo)))
_Opaque = sp.Function("opaque", real=True)
_Written = sp.Function("written", real=True)


@lru_cache(maxsize=2048)
def tidy(e: sp.Expr) -> sp.Expr:
    if e.is_Atom or is_infinite(e):
        return e
    spend(2 * count_parts(e))
    if isinstance(e, sp.Piecewise):
        return sp.Piecewise(*((tidy(piece), case) for piece, case in e.args))
    parts = sorted(_outermost(e), key=sp.default_sort_key)
    opaque = {part: _Opaque(i) for i, part in enumerate(parts)}
    if length(hidden := e.xreplace(opaque)) > _LONGEST:
        return e
    e = _inside_out(hidden)
    best = _shortest(e)
    # Γ(1 + 1/α) is the familiar form, and gives way only when a function cancels.
    if best.has(sp.gamma, sp.polygamma) and _functions(best) > 1:
        shifted = best.replace(_is_gamma, _shifted)
        if shifted != best and (best.has(sp.log) or _functions(shifted) < _functions(best)):
            best = min(best, _shortest(_inside_out(shifted)), key=_functions)
    return _joined_logs(_decaying(best)).xreplace({mark: part for part, mark in opaque.items()})


def tidy_around(e: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The same, but leaving each function of ``x`` as it was written, such as (x/scale)^shape."""
    if isinstance(e, sp.Piecewise):
        return sp.Piecewise(*((tidy_around(piece, x), case) for piece, case in e.args))
    marks: dict[sp.Expr, sp.Expr] = {}
    hidden = {}
    for part in sorted(e.atoms(sp.log, sp.exp, sp.Pow), key=sp.default_sort_key):
        base, power = part.as_base_exp()
        if part.has(x) and not (part.is_Pow and power.is_Integer):
            multiple, rest = power.as_coeff_Mul(rational=True)
            unit = base ** (rest * sp.sign(multiple) / multiple.q)
            mark = _Written(len(marks))
            mark = marks.setdefault(unit, sp.log(mark) if isinstance(unit, sp.log) else mark)
            hidden[part] = mark ** abs(multiple.p)
    best = tidy(e.xreplace(hidden))
    for unit, mark in list(marks.items()):
        if isinstance(unit, sp.exp) and 1 + mark in _denominators(best):
            # (1 − e⁻ᶻ)/(1 + e⁻ᶻ) is tanh(z/2).
            half = _Written(len(marks))
            other = tidy(best.xreplace({mark: (1 - half) / (1 + half)}))
            marks[sp.tanh(-unit.exp / 2)] = half
            best = min(best, other, key=length)
    return best.xreplace({mark: unit for unit, mark in marks.items()})


@lru_cache(maxsize=8192)
def is_infinite(e: sp.Basic) -> bool:
    """Whether it holds ±∞ or nan, other than as a limit of an integral or sum."""
    if isinstance(e, sp.Integral | sp.Sum):
        return False
    return isinstance(e, _INFINITE) or any(map(is_infinite, e.args))


def is_small(e: sp.Expr, most: int = 400) -> bool:
    """Whether SymPy can put it over one denominator and multiply it out quickly."""
    return sum(_size(e)) <= most


def _size(e: sp.Expr) -> tuple[int, int]:
    """Bounds on the number of terms in the numerator and the denominator."""
    if e.is_Mul:
        tops, bottoms = zip(*map(_size, e.args), strict=True)
        return prod(tops), prod(bottoms)
    if e.is_Add:
        bottom = prod(_size(base**-k)[0] for base, k in _denominators(e).items())
        return sum(top * max(bottom // below, 1) for top, below in map(_size, e.args)), bottom
    if e.is_Pow and e.exp.is_Rational:
        power = min(int(abs(e.exp)), 500)
        top, bottom = (comb(n + power - 1, power) for n in _size(e.base))
        return (top, bottom) if e.exp > 0 else (bottom, top)
    return 1, 1


def _denominators(e: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    if not (e.is_Add or e.is_Mul):
        below = e.is_Pow and e.exp.is_Rational and e.exp < 0 and e.base.is_Add
        return {e.base: e.exp} if below else {}
    lowest: dict[sp.Expr, sp.Expr] = {}
    for part in e.args:
        lowest |= {base: min(k, lowest.get(base, 0)) for base, k in _denominators(part).items()}
    return lowest


def _outermost(e: sp.Basic) -> set[sp.Basic]:
    if isinstance(e, sp.Integral | sp.Sum | sp.Piecewise):
        return {e}
    return set().union(*map(_outermost, e.args))


@lru_cache(maxsize=2048)
def _shortest(e: sp.Expr, factored: bool = False) -> sp.Expr:
    if not e.has(sp.Add):
        return _joined_powers(e)
    spend(50 * count_parts(e))
    try:
        ratio = Ratios(e)
        if ratio.has_whole_root():
            ratio = Ratios(ratio.expanded())
        if len(ratio.top) > max(_MOST_TERMS, length(e) / 10):
            return e
        forms = [ratio.factored()] if factored else ratio.written()
    except TooLarge:
        return e.func(*map(_shortest, e.args)) if e.is_Add or e.is_Mul else e
    best = min(map(_joined_powers, forms), key=length)
    if factored or length(e) >= 0.8 * length(best):
        return best
    return min(e, _joined_powers(ratio.factored()), key=length)


def _joined_powers(e: sp.Expr) -> sp.Expr:
    """exp(a + b) for exp(a) exp(b), and likewise for any base."""
    if e.is_Add:
        return sp.Add(*map(_joined_powers, e.args))
    if not e.is_Mul:
        return e
    factors, powers = tuple(map(_joined_powers, e.args)), defaultdict(list)
    for base, power in (factor.as_base_exp() for factor in factors):
        powers[base].append(power)
    if len(powers) == len(e.args) and factors == e.args:
        return e
    return sp.Mul(*(base ** sp.Add(*parts) for base, parts in powers.items()))


def _decaying(e: sp.Expr) -> sp.Expr:
    """1 − exp(−a), not (exp(a) − 1) exp(−a)."""
    if e.is_Add and e.has(sp.exp):
        return sp.Add(*map(_decaying, e.args))
    for factor in e.args if e.is_Mul else ():
        if isinstance(factor, sp.exp) and factor.exp.could_extract_minus_sign():
            for total in e.args:
                if total.is_Add and any(1 / factor in sp.Mul.make_args(t) for t in total.args):
                    rest = (other for other in e.args if other not in (factor, total))
                    terms = (_joined_powers(term * factor) for term in total.args)
                    return min(e, sp.Mul(*rest, sp.Add(*terms)), key=length)
    return e


@lru_cache(maxsize=2048)
def _inside_out(e: sp.Expr) -> sp.Expr:
    """Tidy the arguments of functions and powers, and open the logarithms of products."""
    if e.is_Atom:
        return e
    parts = [_inside_out(part) for part in e.args]
    if e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer):
        return e if tuple(parts) == e.args else e.func(*parts)
    if isinstance(e, sp.log):
        return _opened_log(_shortest(parts[0], factored=True))
    if isinstance(e, sp.Abs | sp.sign) and (sign := sign_of(parts[0])):
        return sign * (parts[0] if isinstance(e, sp.Abs) else sp.S.One)
    if isinstance(e, sp.besseli) and parts[0] == 2:  # by its recurrence
        return sp.besseli(0, parts[1]) - 2 * sp.besseli(1, parts[1]) / parts[1]
    if isinstance(e, sp.loggamma):
        return sp.log(sp.gamma(_argument(parts[0])))
    if e.is_Pow:
        base, power = _shortest(parts[0], factored=True), _argument(parts[1])
        plain, rest = _positive_and_rest(base)
        return sp.Mul(*(_raised(factor, power) for factor in plain)) * rest**power
    return e.func(*map(_argument, parts))


def _raised(factor: sp.Expr, power: sp.Expr) -> sp.Expr:
    """A power of a positive factor. SymPy does not know the ranges, and would write |u − l|."""
    if factor.is_Pow and (sign := sign_of(factor.base)):
        return (sign * factor.base) ** (factor.exp * power)
    return factor**power


def _argument(e: sp.Expr) -> sp.Expr:
    if not e.has(sp.Add) or not is_small(e, 12):
        return e
    return _shortest(e) if _denominators(e) else sp.expand(e, log=False, power_exp=False)


def _positive_and_rest(e: sp.Expr) -> tuple[list[sp.Expr], sp.Expr]:
    factors = e.primitive() if e.is_Add else sp.Mul.make_args(e)
    plain, rest = sp.sift(factors, lambda factor: sign_of(factor) == 1, binary=True)
    return plain, sp.Mul(*rest)


def _opened_log(e: sp.Expr) -> sp.Expr:
    if e.is_Mul or (e.is_Add and e.primitive()[0] != 1):
        plain, rest = _positive_and_rest(e)
        return sp.Add(*map(_opened_log, plain)) + (sp.log if rest.is_Mul else _opened_log)(rest)
    if isinstance(e, sp.exp):
        return e.exp
    if e.is_Pow and (sign_of(e.base) == 1 or not e.exp.is_integer or e.exp.is_odd):
        return e.exp * _opened_log(e.base)
    if e.is_Rational and e > 0 and max(e.p, e.q) < 10**6:
        return sp.Add(*(k * sp.log(prime) for prime, k in sp.factorrat(e).items()))
    return sp.log(e)


def _joined_logs(e: sp.Expr) -> sp.Expr:
    """log(2π)/2, not log(2)/2 + log(π)/2."""
    joined: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    rest = []
    for term in sp.Add.make_args(e):
        multiple, part = term.as_coeff_Mul()
        plain = isinstance(part, sp.log) and part.args[0].is_Atom and part.is_number
        if plain and multiple.is_Rational and abs(multiple.p) <= 8:
            joined[sp.S.One / multiple.q].append(part.args[0] ** multiple.p)
        else:
            rest.append(term)
    products = {share: sp.Mul(*numbers) for share, numbers in joined.items()}
    if len(rest) + len(joined) == len(sp.Add.make_args(e)) or len(str(products)) > 40:
        return e
    logs = (
        -share * sp.log(1 / n) if n.as_numer_denom()[0] == 1 else share * sp.log(n)
        for share, n in products.items()
    )
    return sp.Add(*rest, *logs)


def _is_gamma(e: sp.Basic) -> bool:
    return isinstance(e, sp.gamma | sp.polygamma)


def _functions(e: sp.Basic) -> int:
    return len(e.atoms(sp.Function))


def _shifted(e: sp.Expr) -> sp.Expr:
    """Γ and ψ with the whole number taken out of the argument, by their recurrences."""
    constant, rest = e.args[-1].as_coeff_Add()
    steps = int(sp.floor(constant))
    low = rest + constant - steps
    if not 0 < abs(steps) <= 8 or (steps > 0 and sign_of(low) != 1):
        return e
    between, side = [low + i for i in range(min(steps, 0), max(steps, 0))], sp.sign(steps)
    if isinstance(e, sp.gamma):
        return sp.gamma(low) * sp.Mul(*between) ** side
    n = e.args[0]
    jumps = sp.Add(*(place ** (-n - 1) for place in between))
    return sp.polygamma(n, low) + side * (-1) ** n * sp.factorial(n) * jumps
