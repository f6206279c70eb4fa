"""A choice as a Python program. It is printed from SymPy's trees, so it holds no typed text."""

import keyword
import re
from itertools import islice, product

import sympy as sp
from sympy.printing.str import StrPrinter

from klic_lab.errors import KlicError

from .choice import Choice, Side
from .density import Density
from .reading import X

# Values at which the atlas's truths have four moments, and the uniform suits any continuous model.
_USUAL = {"mu": 0, "l": 0.2, "u": 0.7, "sigma": 0.5, "phi": 2, "alpha": 4.5, "nu": 7}
_USUAL |= {"m": 2, "p": 0.3, "w": 0.2, "N": 6}
_OTHERS = (3, 0.2, 5, -0.5)


def call_to_derive(choice: Choice) -> str:
    """The program that gives the steps."""
    return _program(choice, "kl.derive(model, truth).steps")


def call_to_project(choice: Choice) -> str:
    """The program that gives the answer in numbers, with an example for each symbol."""
    return _program(choice.at(example(choice)), "kl.project(model, truth)")


def example(choice: Choice) -> dict[sp.Symbol, sp.Expr]:
    """The first of some plain values at which the model and the truth both exist."""
    typed = [side.source for side in choice if isinstance(side.source, Density)]
    ranges = {symbol: domain for each in typed for symbol, domain in each.ranges.items()}
    options = []
    for symbol in choice.symbols:
        values = [*map(sp.S, [_USUAL.get(symbol.name, 3), *_OTHERS])]
        if domain := ranges.get(symbol):
            values += [domain.start + 1, domain.end - 1, (domain.start + domain.end) / 2]
            values = [v for v in values if v.is_finite and domain.start < v < domain.end]
        options.append(dict.fromkeys(values))
    points = [dict(zip(choice.symbols, v, strict=True)) for v in islice(product(*options), 500)]
    return next((point for point in points if _exists(choice.at(point))), points[0])


def _exists(choice: Choice) -> bool:
    """A typed family is not built for this, since that may be what needs SciPy."""
    try:
        for source, values in choice:
            if not isinstance(source, Density):
                source.fix(**values)
    except KlicError:
        return False
    return True


def _program(choice: Choice, last: str) -> str:
    typed = [side.source for side in choice if isinstance(side.source, Density)]
    symbols = [*dict.fromkeys([*(s for each in typed for s in (X, *each.ranges)), *choice.symbols])]
    names = " ".join(symbol.name for symbol in symbols)
    lines = [f'{", ".join(map(_python, symbols))} = sp.symbols("{names}")'] * bool(symbols)
    fixed = f".fix({_arguments(choice.model)})" * bool(choice.model.values)
    lines += [f"model = {_family(choice.model)}{fixed}"]
    lines += [f"truth = {_family(choice.truth)}({_arguments(choice.truth)})", last]
    body = "\n".join(lines)
    return "import sympy as sp\n" * ("sp." in body) + f"import klic_lab as kl\n\n{body}"


def _family(side: Side) -> str:
    if not isinstance(typed := side.source, Density):
        return f"kl.{typed.name}"
    ranges = ", ".join(f"{_python(s)}: {_python(domain)}" for s, domain in typed.ranges.items())
    low, high, discrete = typed.support
    arguments = [f'"{typed.name}"', _python(typed.log_density), "x", f"parameters={{{ranges}}}"]
    arguments += [f"support=({_python(low)}, {_python(high)})", *["discrete=True"] * discrete]
    return "kl.Family(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def _arguments(side: Side) -> str:
    if isinstance(side.source, Density):  # a typed name may be lambda
        items = ", ".join(f'"{name}": {_python(value)}' for name, value in side.values.items())
        return f"**{{{items}}}" * bool(items)
    return ", ".join(f"{name}={_python(value)}" for name, value in side.values.items())


def _python(value: sp.Basic) -> str:
    """Every name but a symbol's, which the printer marks with @, is one of SymPy's."""
    text = _Printer({"full_prec": False}).doprint(value)
    return re.sub(r"(?<![@\w.])(?!True\b)(?=[A-Za-z])", "sp.", text).replace("@", "")


class _Printer(StrPrinter):
    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        is_taken = keyword.iskeyword(symbol.name) or symbol.name in ("sp", "kl", "model", "truth")
        return f"@{symbol.name}{'_' * is_taken}"

    def _print_Rational(self, number: sp.Rational) -> str:
        return str(number.p) if number.q == 1 else f"Rational({number.p}, {number.q})"

    def _print_Interval(self, domain: sp.Interval) -> str:
        if domain.left_open and domain.right_open:
            return self._print((domain.start, domain.end))
        return super()._print_Interval(domain)
