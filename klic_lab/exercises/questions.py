"""The kinds of question. Each judges an answer and says what is wrong, but never what is right.

Judging has two halves. ``state`` turns a student's answer into data, and ``rule`` judges that
data. A notebook does both; when a class is graded, only the first happens inside the sandbox.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import sympy as sp

from klic_lab.checker.reading import in_order_of
from klic_lab.errors import KlicError, listing

from .encoding import decode, encode
from .numbers import (
    ZERO,
    Malformed,
    agreement,
    code,
    finite_entries,
    is_close,
    numbers,
    point_to_entries,
    real,
    shown,
    zeros_like,
)

Status = Literal["unattempted", "wrong", "right", "recorded", "unchecked"]
STANDARD_ERRORS = 5
LONGEST_ANSWER = 2_000_000  # characters of JSON, which is about 100,000 numbers
TOO_LARGE = "The answer is too large to check."


class Undecided(Malformed):
    """An answer that could be shown neither right nor wrong, so that a person must mark it."""


@dataclass(eq=False, repr=False)
class Question:
    """What all questions share. A new kind overrides ``fault``.

    Args:
        answer: The right answer, or a function of no arguments that computes it when first needed.
        slips: Plausible wrong answers, given like ``answer``, each under the message it earns.
        hints: Shown one at a time, on request.
        points: Earned by a right answer. In a course, the master's cell sets them instead.
    """

    answer: Any
    _: KW_ONLY
    slips: Mapping[str, Any] = field(default_factory=dict)
    hints: Sequence[str] = ()
    points: float = 1

    def __post_init__(self) -> None:
        self.hints = [self.hints] if isinstance(self.hints, str) else list(self.hints)

    def resolve(self, value: Any) -> Any:
        """An answer or slip as a student would hand it in."""
        return value() if callable(value) and not isinstance(value, sp.Basic) else value

    @cached_property
    def reference(self) -> Any:
        """The right answer."""
        return self.resolve(self.answer)

    @cached_property
    def wrong_answers(self) -> dict[str, Any]:
        """The slips, by message."""
        return {message: self.resolve(slip) for message, slip in self.slips.items()}

    def fault(self, target: Any, given: Any) -> str | None:
        """None if ``given`` matches ``target``, else a sentence that does not reveal ``target``."""
        raise NotImplementedError

    def total(self, value: Any) -> float:
        """One number for an answer, by which it can be looked up among many; nan if it has none."""
        return np.nan

    @property
    def leeway(self) -> float:
        """The most by which a right answer's `total` can miss that of the reference."""
        return 0.0

    def template(self) -> "Question":
        """A question that knows the answer's form and nothing else."""
        return Question(None)

    def reading(self, given: Any) -> str:
        """How an answer was read, as Markdown. Raises ``Malformed`` if its form is wrong."""
        return code(repr(given))

    def judge(self, given: Any) -> tuple[Status, str]:
        """The status of an answer, and the message that goes with it."""
        return self.rule(self.state(given))

    def state(self, given: Any) -> str:
        """An answer as JSON, or the reason why it cannot be one."""
        try:
            text = json.dumps({"answer": encode(self.outcome(given))})
        except Malformed as error:
            problem = str(error)
        except TypeError as error:
            problem = f"Something of type {code(str(error))} cannot be part of this answer."
        except (RecursionError, ValueError):
            problem = TOO_LARGE
        else:
            if len(text) <= LONGEST_ANSWER:
                return text
            problem = TOO_LARGE
        return json.dumps({"problem": problem})

    def outcome(self, given: Any) -> Any:
        """What is judged: the answer itself, unless it has to be run."""
        return given

    def rule(self, stated: str) -> tuple[Status, str]:
        """The status of an answer that ``state`` wrote, and its message. The text may be forged."""
        if len(stated) > LONGEST_ANSWER:
            return "wrong", TOO_LARGE
        try:
            data = json.loads(stated)
            if "problem" in data:
                return "wrong", str(data["problem"])[:10_000]
            given = decode(data["answer"], assumptions=False)
        except Exception:  # SymPy's constructors raise errors of many kinds.
            return "wrong", "The answer could not be read."
        if isinstance(given, np.ndarray) and not given.ndim:
            given = given.item()
        if is_blank(given):
            return "unattempted", ""
        filled = [not is_blank(e) for e in given] if isinstance(given, list | tuple) else []
        if gaps := point_to_entries(filled, "Fill in"):
            return "wrong", f"Part of the answer is still blank.{gaps}"
        try:
            return self.compare(given)
        except Undecided as error:
            return "unchecked", str(error)
        except Malformed as error:
            return "wrong", str(error)

    def compare(self, given: Any) -> tuple[Status, str]:
        """The status and message for an answer that has been rebuilt from its data."""
        fault = self.fault(self.reference, given)
        if fault is None:
            return "right", ""
        for message, slip in self.wrong_answers.items():
            try:
                if self.fault(slip, given) is None:
                    return "wrong", message
            except Malformed:
                continue
        return "wrong", fault


@dataclass(eq=False, repr=False, kw_only=True)
class Form(Question):
    """A question without its answer. It confirms an answer's form and shows how it was read."""

    answer: Any = None
    of: Question

    def template(self) -> Question:
        return self.of

    def outcome(self, given: Any) -> Any:
        return self.of.outcome(given)

    def compare(self, given: Any) -> tuple[Status, str]:
        return "recorded", f"Read as {self.of.reading(given)}"


class _InNumbers(Question):
    def total(self, value: Any) -> float:
        return finite_entries(value).sum()

    def template(self) -> Question:
        return Number(zeros_like(self.reference))


@dataclass(eq=False, repr=False, kw_only=True)
class Number(_InNumbers):
    """A number or an array, or a tuple or dict of them.

    Args:
        rtol: The relative error allowed. The default accepts four significant digits, except
            that an answer written in integers, such as a count, must be met to four decimals.
        atol: The absolute error allowed as well. An entry whose answer is 0 is allowed 1e-8.
    """

    rtol: float | None = None
    atol: float = 0.0

    def fault(self, target: Any, given: Any) -> str | None:
        whole, rtol, atol = self._tolerance()
        right = agreement(target, given, rtol, atol)
        if right.all():
            return None
        # Labelled entries may be in another order than the target's.
        where = "" if hasattr(given, "keys") else point_to_entries(right)
        if whole and right.ndim == 0 and numbers(given) % 1:
            return "The answer should be a whole number."
        if not whole and is_close(target, given, min(20 * rtol, 0.02), atol):
            return f"That is close. Keep more digits, and check for a small slip.{where}"
        return _wrong_unit(target, given, rtol, atol) or f"That is not the value.{where}"

    def _tolerance(self) -> tuple[bool, float, float]:
        """Whether the answer is in whole numbers, and the relative and absolute errors allowed."""
        if self.rtol is None and not self.atol and _is_whole(self.reference):
            return True, 0, 1e-4
        return False, 1e-3 if self.rtol is None else self.rtol, self.atol

    @property
    def leeway(self) -> float:
        _, rtol, atol = self._tolerance()
        return (rtol * abs(finite_entries(self.reference)) + np.max(atol) + ZERO).sum()

    def reading(self, given: Any) -> str:
        agreement(self.reference, given, 0, 0)
        return code(shown(in_order_of(self.reference, given)))


@dataclass(eq=False, repr=False, kw_only=True)
class Simulation(_InNumbers):
    """A Monte Carlo estimate, right within five standard errors, so that any seed passes.

    Args:
        answer: What the simulation estimates, at the sample size that the question states.
        se: The Monte Carlo standard error at the stated number of replicates, or a function of
            no arguments that gives it. An array gives each entry its own.
        run: A correct simulation as a function of the seed, by which to test ``answer`` and ``se``.
    """

    se: Any
    run: Callable[[int], Any] | None = None

    @cached_property
    def standard_error(self) -> np.ndarray:
        """``se`` as an array."""
        return real(self.resolve(self.se))

    def fault(self, target: Any, given: Any) -> str | None:
        allowed = STANDARD_ERRORS * self.standard_error
        right = agreement(target, given, 0, allowed)
        if right.all():
            return None
        return _wrong_unit(target, given, 0, allowed) or (
            "That is further off than chance explains."
            + (point_to_entries(right) or " Check the sample size and the replicates.")
        )

    @property
    def leeway(self) -> float:
        each = STANDARD_ERRORS * self.standard_error.max() + ZERO
        return each * len(finite_entries(self.reference))


@dataclass(eq=False, repr=False, kw_only=True)
class Choice(Question):
    """One option, such as ``"b"``, or all that apply, such as ``{"a", "c"}``.

    Args:
        options: The labels offered: a string of letters, or a list of words.
    """

    options: Sequence[str] = "abcd"

    def fault(self, target: Any, given: Any) -> str | None:
        return None if self._chosen(target) == self._chosen(given) else "That is not the answer."

    def template(self) -> Question:
        return Choice(None, options=self.options)

    def reading(self, given: Any) -> str:
        return code(", ".join(sorted(self._chosen(given))))

    def _chosen(self, given: Any) -> set[str]:
        options = [str(option).casefold() for option in self.options]
        chosen: set[str] = set()
        several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        for item in given if several else [given]:
            label = str(item).casefold().strip()
            words = [label] if label in options else re.findall(r"\w+", label)
            for word in words:
                if word not in options and word != "and":
                    chosen |= set(word) if isinstance(self.options, str) else {word}
                elif word in options:
                    chosen.add(word)
        if not chosen or not chosen <= set(options):
            raise Malformed(f"Choose from {listing([repr(x) for x in self.options], 20)}.")
        return chosen


@dataclass(eq=False, repr=False)
class Written(Question):
    """An answer in words, marked by a person from the guide in the master notebook."""

    answer: Any = None

    def judge(self, given: Any) -> tuple[Status, str]:
        raise KlicError("invalid_input", "A written answer is marked by a person, not checked.")


def is_blank(given: Any) -> bool:
    if isinstance(given, list | tuple | dict):
        return all(map(is_blank, given.values() if isinstance(given, dict) else given))
    return given is None or given is ... or (isinstance(given, str) and given.strip(" .\n") == "")


def _is_whole(answer: Any) -> bool:
    if isinstance(answer, Mapping):
        answer = list(answer.values())
    if isinstance(answer, list | tuple):
        return all(map(_is_whole, answer))
    return isinstance(answer, sp.Integer) or np.asarray(answer).dtype.kind in "iu"


def _wrong_unit(target: Any, given: Any, rtol: float, atol: Any) -> str:
    """A sentence for percentages given as proportions, or the reverse."""
    try:
        wanted, found = real(target), numbers(in_order_of(target, given))
    except (TypeError, ValueError, Malformed):
        return ""
    # A share may stand in a list beside other quantities, which are right as they are.
    right = agreement(wanted, found, rtol, atol)
    in_percent = (np.abs(wanted.squeeze()) <= 1) & agreement(wanted, found / 100, rtol, atol)
    if np.all(right | in_percent):
        where = "" if hasattr(given, "keys") else point_to_entries(right)
        return f"That is 100 times too large. Give proportions, not percentages.{where}"
    if np.all(np.abs(found) <= 1) and is_close(wanted, found * 100, rtol, atol):
        return "That is 100 times too small. Does the question ask for percentages?"
    return ""
