"""``equivalent``: whether two expressions agree on their symbols' domain."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import sympy as sp
from sympy.core.function import AppliedUndef

from klic_lab.errors import KlicError
from klic_lab.progress import shows_progress

from . import proof, realness, trial, typeset
from .arithmetic import inexact, is_exact, mp
from .deadline import OutOfTime, attempt, within
from .domain import Range, checked, declared, ranges, refuse_stray_keys
from .moments import Moments, Outcome
from .notation import MOMENTS
from .reading import in_order_of, read_together
from .realness import Positive
from .sampling import Entries, Point
from .structure import Unknown, stand_in
from .text.echo import BREAK

TRIAL_SECONDS = 20.0  # a backstop: the trial's count of steps should run out first
CLOSED_FORM_SECONDS = 2.0
PROOF_SECONDS = 1.0
MOMENT_SECONDS = 10.0


@dataclass(frozen=True, repr=False)
class Equivalence:
    """The verdict on two expressions, truthy when they agree.

    Attributes:
        reference: The first expression.
        answer: The second.
        status: ``"proved"`` by algebra, ``"tested"`` at high precision, ``"different"``, or
            ``"undecided"`` when neither agreement nor a difference could be shown.
        counterexample: When different, the value of each symbol at a point where they differ.
        values: The reference and the answer at that point.
        detail: How the test went, or what stopped it.
        typed: The two in TeX, as they were typed.
    """

    reference: sp.Basic
    answer: sp.Basic
    status: Literal["proved", "tested", "different", "undecided"]
    counterexample: dict[sp.Basic, sp.Basic] | None = None
    values: tuple[sp.Basic, sp.Basic] | None = None
    detail: str = ""
    typed: tuple[str, str] | None = None

    def __bool__(self) -> bool:
        return self.status in ("proved", "tested")

    @property
    def proved(self) -> bool:
        """Whether agreement was shown by algebra, not only at test points."""
        return self.status == "proved"

    def place(self, show: Callable[[Any], str] = typeset.text) -> str:
        """The counterexample in words, such as "at p = 0.3, n = 2"."""
        return place(self.counterexample or {}, show)

    def explain(self, show: Callable[[Any], str], first: str, second: str) -> str:
        """The verdict in a sentence, with the two expressions called ``first`` and ``second``."""
        if self.values is not None:
            a, b = ("undefined" if value is sp.nan else show(value) for value in self.values)
            return f"Not equivalent: {self.place(show)}, {first} is {a} and {second} is {b}."
        opening = "Equivalent" if self else "Undecided"
        return f"{opening}: {self.detail or 'proved by algebra'}."

    def __repr__(self) -> str:
        return self.explain(typeset.text, "the reference", "the answer")

    def _repr_markdown_(self) -> str:
        sign = "=" if self else r"\ne" if self.status == "different" else r"\overset{?}{=}"
        left, right = self.typed or map(typeset.latex, (self.reference, self.answer))
        verdict = self.explain(typeset.inline, "the left side", "the right side")
        return typeset.wrapped(f"{left}{BREAK}{{}}{sign} {right}") + f"\n\n{verdict}"


def place(point: Mapping[Any, Any], show: Callable[[Any], str]) -> str:
    """A point in words."""
    settings, outcomes = [], dict[sp.Symbol, list[str]]()
    for symbol, value in point.items():
        if isinstance(symbol, Outcome):
            outcomes.setdefault(symbol.variable, []).append(show(_short(value)))
        else:
            settings.append(f"{show(symbol)} = {show(_short(value))}")
    more = ", ..." if len(settings) > 12 else ""
    laws = [
        f"{show(variable)} is one of {', '.join(values)}" for variable, values in outcomes.items()
    ]
    words = [f"at {', '.join(settings[:12])}{more}"] * bool(settings)
    words += [f"if {' and '.join(laws)}, with equal chances"] * bool(laws)
    return ", ".join(words) or "as numbers"


@shows_progress("Checking")
def equivalent(reference: Any, answer: Any, domain: Mapping[Any, Any] | None = None) -> Equivalence:
    r"""Decide whether two expressions agree wherever their symbols may lie.

    The two are compared at a fixed set of points, to 50 digits (16 with integrals or infinite
    sums), and if they agree a proof is tried. Symbols match by name, are real, and take the
    reference's assumptions. An isolated point where one side is undefined is ignored, as is
    a point where an integral or series diverges. A float such as ``1/3`` counts as the fraction,
    but 0.333 does not.

    Args:
        reference: A SymPy expression or matrix, a number, a nested list, or text or LaTeX.
            It may hold sums, integrals, derivatives and ``sympy.stats`` expectations.
        answer: The same.
        domain: Ranges by symbol or name. A pair ``(low, high)`` is open for a real symbol and
            closed for an integer, and may mention other symbols. An ``Interval``, a ``range``
            or a set also serves, and for a matrix ``"symmetric"`` or ``"positive definite"``.

    Returns:
        A verdict that is truthy or falsy, and that carries a counterexample if they differ.

    Examples:
        >>> import klic_lab as kl
        >>> kl.equivalent("1 - p", "sqrt(1 - 2p + p^2)", domain={"p": (0, 1)})
        Equivalent: proved by algebra.
        >>> kl.equivalent("λe^(-λx)", r"\frac{\lambda}{e^{\lambda x}}").status
        'proved'
    """
    domain = checked(domain)
    given = {"reference": reference, "answer": in_order_of(reference, answer)}
    (left, left_tex), (right, right_tex) = read_together(given, declared(domain))
    refuse_stray_keys(domain, [left, right])
    return replace(decide(left, right, domain), typed=(left_tex, right_tex))


def decide(
    reference: sp.Basic,
    answer: sp.Basic,
    domain: Mapping[Any, Any] | None,
    context: Sequence[sp.Basic] = (),
    prove: bool = True,
    *,
    needs: Sequence[Positive] | None = None,
    moments: Moments | None = None,
) -> Equivalence:
    """``equivalent`` for expressions already read. Assumptions in ``context`` come first.

    With ``needs``, the two are compared only where those hold and both are real. ``moments`` says
    what is known of any random variables.
    """
    domain, both = checked(domain), sp.Tuple(reference, answer)
    if reference == answer and not reference.has(sp.nan):
        return Equivalence(reference, answer, "proved")
    if not both.has(*MOMENTS):
        return _compared(reference, answer, domain, context, prove, needs)
    moments, verdicts = moments or Moments([both]), []
    for sizes in moments.sizes(both):
        try:
            sides = within(MOMENT_SECONDS, partial(moments.written_out, both, sizes))
        except (Unknown, OutOfTime, KlicError) as obstacle:
            reason = (
                obstacle if isinstance(obstacle, Unknown) else "has a mean that cannot be taken"
            )
            return Equivalence(reference, answer, "undecided", detail=f"one side {reason}")
        verdict = _compared(sides[0], sides[1], domain, context, prove and not sizes, needs)
        if verdict.counterexample is not None:
            verdict = replace(verdict, counterexample=sizes | verdict.counterexample)
        elif verdict and sizes:
            verdict = replace(verdict, status="tested", detail="tested on small samples")
        verdicts.append(replace(verdict, reference=reference, answer=answer))
        if not verdict:
            break
    return verdicts[-1]


def _compared(
    reference: sp.Basic,
    answer: sp.Basic,
    domain: Mapping[Any, Any],
    context: Sequence[sp.Basic],
    prove: bool,
    needs: Sequence[Positive] | None,
) -> Equivalence:
    where: dict[str, Range] = {}

    def tried(left: sp.Basic, right: sp.Basic) -> trial.Trial:
        def job() -> trial.Trial:
            own = [] if needs is None else [*needs, *realness.needs(left), *realness.needs(right)]
            where.update(ranges([left, right], domain, context, own))
            return trial.run(left, right, where, needs)

        try:
            return within(TRIAL_SECONDS, job)
        except Unknown as obstacle:
            return trial.Trial(None, obstacle=str(obstacle))
        except OutOfTime:
            return trial.Trial(None, obstacle="takes too long to evaluate")

    result = tried(reference, answer)
    both = sp.Tuple(reference, answer)
    if result.agree is None and both.has(sp.Sum, sp.Product, sp.Integral):
        done = attempt(CLOSED_FORM_SECONDS, lambda: proof.closed_form(both))
        if done and not done.has(sp.Sum, sp.Product, sp.Integral):
            result = tried(*done)
    if result.agree is False:
        return _refutation(both, result, where)
    if (prove or not result.agree) and attempt(
        PROOF_SECONDS, lambda: proof.proves(reference, answer, where)
    ):
        return Equivalence(reference, answer, "proved")
    if result.agree:
        places = f" at {result.points} points" if result.points > 1 else ""
        detail = f"tested to {result.digits} digits{places}, not proved"
        return Equivalence(reference, answer, "tested", detail=detail)
    return Equivalence(reference, answer, "undecided", detail=f"one side {result.obstacle}")


def by_symbol(point: Point, where: Mapping[str, Range]) -> dict[sp.Basic, sp.Basic]:
    """A test point in SymPy."""
    found: dict[sp.Basic, sp.Basic] = {}
    for label, value in point.items():
        symbol = where[label].symbol
        if isinstance(value, Entries):
            found |= {symbol[indices]: sp.Rational(x) for indices, x in sorted(value.used.items())}
        elif isinstance(value, list):
            found[symbol] = sp.ImmutableMatrix(value)
        else:
            found[symbol] = sp.Rational(value)
    return found


def _refutation(both: sp.Tuple, result: trial.Trial, where: dict[str, Range]) -> Equivalence:
    assert result.point is not None and result.values is not None
    point = by_symbol(result.point, where)
    for call in sorted(both.atoms(AppliedUndef), key=lambda call: call.name):
        point[call.func] = stand_in(call.func, len(call.args))
    for digits in (6, 12, 25, 60):  # as many as it takes to see the difference
        left, right = (rounded(value, digits) for value in result.values)
        if left != right:
            break
    return Equivalence(both[0], both[1], "different", point, (left, right))


def rounded(value: Any, digits: int) -> sp.Basic:
    if isinstance(value, mp.matrix):
        return sp.ImmutableMatrix([[rounded(x, digits) for x in row] for row in value.tolist()])
    if is_exact(value) and value.denominator == 1 and abs(value) < 10**digits:
        return sp.Integer(value.numerator)
    value = inexact(value)
    re, im = (sp.Float(part, digits) for part in (value.real, value.imag))
    return re + im * sp.I if abs(value.imag) > 1e-9 * abs(value) else re


def _short(value: Any) -> Any:
    """A test value as the decimal it was drawn as."""
    if isinstance(value, sp.MatrixBase):
        return value.applyfunc(_short)
    return sp.Float(value, 15) if value.is_Rational and not value.is_Integer else value
