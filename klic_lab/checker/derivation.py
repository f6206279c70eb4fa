"""``check_derivation``: the first line of a derivation that does not follow."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress

from . import typeset
from .chain.definitions import Definitions
from .chain.follower import Follower
from .chain.forms import titles
from .chain.laws import given_law, needs_of
from .chain.links import Setting
from .chain.remarks import remarks
from .chain.sorting import read_chain
from .chain.statements import Chain
from .chain.verdict import Verdict, Words, gravest, sentence
from .domain import checked, declared, refuse_stray_keys
from .moments import Law, Moments
from .names import parts
from .realness import Positive
from .structure import name
from .text.rows import rows
from .text.shapes import COLUMNS, ROWS
from .text.tree import MOST_CHARACTERS, MOST_LINES

_MARKS = {"different": "does not follow", "undecided": "could not be checked"}
_MARKS |= {"given": "taken as given", "defined": "a definition"}
_COVARIANCES = ("Sigma", "Omega", "V", "W")


@dataclass(frozen=True, repr=False)
class CheckedDerivation:
    """The verdict on a chain, truthy when every line follows.

    Attributes:
        typed: Each line as it was typed.
        lines: The last expression on each line, in SymPy.
        verdicts: The ``Verdict`` on each line.
        result: Where the chain ends, with defined names written out: an expression, an equation,
            or for several equations a tuple of alternatives, each a tuple of equations.
        typeset: Each line in TeX.
        notes: Where the lines were compared, and what was taken for granted.
    """

    typed: tuple[str, ...]
    lines: tuple[sp.Basic, ...]
    verdicts: tuple[Verdict, ...]
    result: sp.Basic | None
    typeset: tuple[str, ...]
    notes: tuple[Words, ...]

    def __bool__(self) -> bool:
        return self.first_error is None

    @property
    def steps(self) -> tuple[Verdict, ...]:
        """The verdicts on the lines after the first: ``steps[i]`` leads to ``lines[i + 1]``."""
        return self.verdicts[1:]

    @property
    def first_error(self) -> int | None:
        """The index in ``lines`` of the first line not shown to follow, or None."""
        return next((i for i, verdict in enumerate(self.verdicts) if not verdict), None)

    @property
    def counterexample(self) -> dict[sp.Basic, sp.Basic] | None:
        """A point where that line fails."""
        return None if self.first_error is None else self.verdicts[self.first_error].counterexample

    def mark(self, i: int) -> str:
        """The few words that stand beside a line, such as "does not follow: sign"."""
        verdict = self.verdicts[i]
        mark = (
            ""
            if i == 0 and verdict.status == "given"
            else _MARKS.get(verdict.status, verdict.status)
        )
        return f"{mark}: {verdict.slip}" if verdict.slip else mark

    def conclusions(self, formula: Callable[[Any], str], prose: Callable[[str], str]) -> list[str]:
        """The verdict in a sentence and then the notes, printed by ``formula`` and ``prose``."""
        i = self.first_error
        if i is not None:
            words: Words = (
                f"Line {i} {_MARKS[self.verdicts[i].status]}. ",
                *self.verdicts[i].words,
            )
        elif all(verdict.status in ("given", "defined") for verdict in self.verdicts):
            words = ("No line could be checked against another.",)
        elif any(verdict.status == "given" for verdict in self.steps):
            words = ("Every line follows, from those taken as given.",)
        else:
            words = ("Every line follows from the one before.",)
        return [sentence(each, formula, prose) for each in (words, *self.notes)]

    def __repr__(self) -> str:
        rows = [
            f"{'>>' if i == self.first_error else '  '} ({i}) {' '.join(line.split())}"
            + (f"   [{mark}]" if (mark := self.mark(i)) else "")
            for i, line in enumerate(self.typed)
        ]
        return "\n".join([*rows, *self.conclusions(typeset.text, str)])

    def _repr_markdown_(self) -> str:
        rows = []
        for i, line in enumerate(self.typeset):
            row, mark = f"({i})&ensp;{typeset.wrapped(line)}", self.mark(i).replace(" ", "&nbsp;")
            is_first = i == self.first_error
            mark = f"**⇐&nbsp;{mark}**" if not self.verdicts[i] else mark and f"*{mark}*"
            rows.append(f"{'> ' * is_first}{row} &ensp; {mark}")
        return "\n\n".join([*rows, *self.conclusions(typeset.inline, typeset.prose)])


@shows_progress("Checking")
def check_derivation(
    lines: str | Iterable[Any],
    domain: Mapping[Any, Any] | None = None,
    *,
    solve_for: Any = None,
    laws: Mapping[Any, Any] | None = None,
    symbols: Iterable[sp.Basic] = (),
) -> CheckedDerivation:
    r"""Find the first line of a derivation that does not follow from those before it.

    An expression must equal the one before, wherever both are real. An equation must have the
    same solutions as the one before. A line may also begin with ``=``, define a name, state a
    condition such as ``0 < p < 1``, or give a law such as ``X ~ Poisson(λ)``.

    Args:
        lines: A list of lines in plain text, LaTeX or SymPy, or one text such as an ``align``
            block.
        domain: Ranges of symbols, as in ``equivalent``.
        solve_for: The unknown of the equations, or a list of them. It can be left out if there
            is one symbol, or if a hat, a derivative or a solved line shows which is meant.
        laws: The distributions of random variables, by name.
        symbols: SymPy symbols, sequences or matrices for the names in the text to stand for.

    Returns:
        A verdict that is truthy or falsy and displays the chain. Its ``first_error`` is the
        index, from 0, of the first line that does not follow.

    Examples:
        >>> import klic_lab as kl
        >>> kl.check_derivation(["x^2 = 4", "x = 2"])
           (0) x^2 = 4
        >> (1) x = 2   [does not follow: lost root]
        Line 1 does not follow. It loses the solution x = -2.
        >>> score = r"\frac{n}{\lambda} - \sum_{i=1}^n x_i &= 0 \\ \hat\lambda &= 1 / \bar{x}"
        >>> bool(kl.check_derivation(score))
        True
    """
    given, domain, context = _lines(lines), checked(domain), _context(symbols)
    if not isinstance(laws, Mapping | None):
        raise KlicError("invalid_input", 'laws= takes a dict such as {"X": kl.Poisson(mean=m)}.')
    stated = {key: given_law(key, law) for key, law in (laws or {}).items()}
    known = {name(key).removesuffix("[]"): law for key, law in stated.items()}
    context += [s for law in known.values() for s in sorted(law.distribution.free_symbols, key=str)]
    unknowns = _unknowns(solve_for)
    chain = read_chain(given, context, [*declared(domain), *unknowns, *known])
    if len(chain.values) < 2:
        raise KlicError("invalid_input", "A derivation needs at least two lines, or an equality.")
    every = [*chain.values, *chain.averages.values(), *context]
    every += [value for law in chain.laws.values() for value in law.values.values()]
    refuse_stray_keys(domain, every)
    refuse_stray_keys(dict.fromkeys(unknowns), chain.values, "solve_for=")
    refuse_stray_keys(dict.fromkeys(known), every, "laws=", any_case=True)
    domain = {**_usual_ranges(chain), **chain.ranges, **domain}
    follower = Follower(chain, _setting(chain, domain, context, known | chain.laws), unknowns)
    follower.run()
    last = {member.line: member.value for relation in chain.relations for member in relation}
    return CheckedDerivation(
        typed=tuple(line if isinstance(line, str) else typeset.text(line) for line in given),
        lines=tuple(last.get(i, sp.true) for i in range(len(given))),
        verdicts=tuple(gravest(follower.found[i]) for i in range(len(given))),
        result=follower.result,
        typeset=tuple(chain.typeset),
        notes=remarks(chain, follower.setting, follower.identities.adopted),
    )


def _setting(
    chain: Chain, domain: Mapping[Any, Any], context: list[sp.Basic], laws: dict[str, Law]
) -> Setting:
    """What holds before the first line: the laws, and that n and σ are positive."""
    inputs = [
        s for law in laws.values() for s in (*law.values.values(), *law.distribution.free_symbols)
    ]
    if nested := sorted(titles(sp.Tuple(*inputs)) & laws.keys()):
        advice = "write the mean as an integral or a sum"
        raise KlicError(
            "invalid_input", f"A law that depends on the random {nested[0]} is not read: {advice}."
        )
    definitions = Definitions(chain.averages)
    moments = Moments([definitions.expanded(value) for value in chain.values])
    moments.laws, moments.independent = laws, chain.independent
    needs = [need for law in laws.values() for need in needs_of(law)]
    seen = titles(sp.Tuple(*inputs))
    stated = set(declared(domain))
    for symbol in sorted(sp.Tuple(*chain.values).atoms(sp.Symbol), key=str):
        is_plain = symbol.is_real is None and name(symbol) not in stated
        needs += [Positive(symbol)] * (is_plain and parts(symbol.name).base in ("sigma", "n"))
    return Setting(domain, [*context, *chain.values], definitions, moments, needs, seen)


def _lines(lines: Any) -> list[Any]:
    if isinstance(lines, sp.Basic) or not isinstance(lines, Iterable):
        raise KlicError("invalid_input", "A derivation is a list of at least two lines, or a text.")
    given = [lines] if isinstance(lines, str) else [*islice(lines, MOST_LINES + 1)]
    if sum(len(line) for line in given if isinstance(line, str)) > MOST_CHARACTERS:
        raise KlicError("too_large", f"The text is over {MOST_CHARACTERS:,} characters long.")
    found: list[Any] = []
    for line in given:
        is_system = isinstance(line, list | tuple) and all(
            isinstance(e, str) and "=" in e for e in line
        )
        line = " and ".join(line) if is_system and line else line
        found += (rows(line) or [""] * (len(given) > 1)) if isinstance(line, str) else [line]
    if len(found) > MOST_LINES:
        raise KlicError("too_large", f"The derivation has over {MOST_LINES} lines.")
    return found


def _context(symbols: Any) -> list[sp.Basic]:
    given = (
        [symbols]
        if isinstance(symbols, sp.Basic) or not isinstance(symbols, Iterable)
        else [*symbols]
    )
    if not all(isinstance(each, sp.Basic) for each in given):
        raise KlicError("invalid_input", "symbols= takes a list of SymPy symbols.")
    return given


def _unknowns(solve_for: Any) -> list[str]:
    given = (
        solve_for if isinstance(solve_for, list | tuple) else [solve_for] * (solve_for is not None)
    )
    if not all(isinstance(each, str | sp.Symbol | sp.MatrixSymbol) for each in given):
        raise KlicError("invalid_input", 'solve_for= takes a name such as "theta", or a list.')
    return [parts(name(each).removesuffix("^2")).unaccented for each in given]


def _usual_ranges(chain: Chain) -> dict[str, Any]:
    """What goes without saying of letters that were taken for matrices."""
    found: dict[str, Any] = {
        each: "positive definite" for each in chain.matrices if parts(each).base in _COVARIANCES
    }
    design = chain.matrices.get("X")
    if design is not None and design.shape == (ROWS, COLUMNS):
        found |= {"n": {ROWS}, "p": {COLUMNS}, "k": {COLUMNS}}
    return found
