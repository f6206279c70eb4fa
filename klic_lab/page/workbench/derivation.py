"""Derive: the steps for a model and a truth, or the reason why the page has none."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from klic_lab.checker.typeset import prose
from klic_lab.errors import KlicError
from klic_lab.page.advice import for_page
from klic_lab.page.markup import tree
from klic_lab.routes.derive.derivation import Derivation
from klic_lab.routes.derive.derivation import derive as derivation_of
from klic_lab.symbolic.typeset import Line, Step, Steps

from .call import call_to_derive, call_to_project, example
from .choice import BadField, Choice, Side, read_choice, read_side
from .density import Density
from .edges import EDGES
from .wording import in_letters, joined, named, steps_in_markdown, written_out

_NO_FORMULA = ("no_closed_form", "irregular")
_IF_INSIDE = (
    "The steps rest on equations with no closed form, and hold if the best fit lies inside the "
    "family and not at an edge."
)
_RUN_THIS = "Where klic-lab is installed, this gives the numbers, or says why there are none."


def derive(fields: Mapping[str, str], widest: float = 60) -> dict[str, Any]:
    """The answer to the form "Derive", with formulas broken at about ``widest`` letters.

    Returns:
        ``status``, and ``message``, a sentence about it. For ``"unreadable"`` there is the
        ``field`` at fault. Otherwise there are ``reading``, the pair as it was understood; its
        ``steps``; and ``call``, a program to run, which ``advice`` introduces. The status is then
        ``"derived"``, ``"refused"`` if the pair has no answer, or ``"needs SciPy"``.
    """
    try:
        choice = read_choice(fields)
        status, message, steps = _outcome(choice)
        if status == "needs SciPy":
            with suppress(KlicError):  # SciPy may be needed even to check a typed truth
                status, message, steps = _minding_the_edge(choice, message, steps)
    except BadField as error:
        message = prose(for_page(str(error)))
        return {"status": "unreadable", "message": tree(message), "field": error.field}
    if status == "needs SciPy":
        message += " Numbers need SciPy, which this page lacks: the call to run is below."
        example = " It has an example value for each letter." * bool(choice.symbols)
        advice, call = _RUN_THIS + example, call_to_project(choice)
    else:
        advice, call = "", call_to_derive(choice)
    return {
        "status": status,
        "message": tree(prose(in_letters(message))),
        "reading": tree(f"**Model:** {_read(choice.model)}.\n\n**Truth:** {_read(choice.truth)}."),
        "steps": [tree(step) for step in steps_in_markdown(steps, widest)],
        "advice": advice,
        "call": call,
    }


def _outcome(choice: Choice) -> tuple[str, str, Steps]:
    try:
        d = derivation_of(*choice.built())
        steps = Steps([*d.steps, *_in_decimals(d)])
    except BadField:
        raise
    except KlicError as error:
        if error.cause == "missing_package":
            return "needs SciPy", *_in_usual_letters(choice)
        status = "needs SciPy" if error.cause in _NO_FORMULA else "refused"
        return status, for_page(str(error)), Steps([])
    if d.equations:
        return "needs SciPy", _IF_INSIDE, steps
    return "derived", f"Derived in {len(steps)} steps.", steps


def _minding_the_edge(choice: Choice, message: str, steps: Steps) -> tuple[str, str, Steps]:
    """Where the fit peaks at an edge the equations have no root, so give the steps for the edge."""
    model, truth = choice.model, choice.truth
    edge = None if model.values else EDGES.get(model.source.name)
    if not edge or edge.family.discrete != truth.family.discrete:
        return "needs SciPy", message, steps
    peak = f"the fit peaks at the edge {edge.place}, where the model becomes the {edge.simpler}"
    sign, point = edge.sign(*choice.built()), example(choice)
    if sign is None and edge.sign(*choice.at(point).built()) in (-1, 0):
        values = ", ".join(f"{s} = {float(value):g}" for s, value in point.items())
        opening = f"When the truth does not have {edge.excess}, as at {values},"
    elif sign in (-1, 0):
        opening = f"The truth does not have {edge.excess}, so"
    else:
        doubt = f" Unless the truth has {edge.excess}, {peak}." * (sign is None)
        return "needs SciPy", message + doubt, steps
    status, _, steps = _outcome(Choice(Side(edge.family, {}), truth))
    message = f"{opening} {peak}. The steps are for that case."
    if edge.one_peak or truth.source is edge.family:
        return status, message, steps
    return "needs SciPy", f"{message} A higher peak inside is not ruled out.", steps


def _in_usual_letters(choice: Choice) -> tuple[str, Steps]:
    """Equations with numbers in them would have to be solved, but those with letters can stand."""
    if not isinstance(choice.truth.source, Density):
        truth = read_side({"truth": choice.truth.family.name}, "truth")
        if truth != choice.truth:
            _, message, steps = _outcome(Choice(choice.model, truth))
            if steps:
                return f"Here letters stand for the truth's numbers. {message}", steps
    return "No closed form is found for this pair.", Steps([])


def _in_decimals(d: Derivation) -> list[Step]:
    """A last step for a pair with no symbols, unless its results are plain fractions."""
    if d.symbols:
        return []
    lines = [Line(f"{name}_g", value) for name, value in d.params.items()]
    if d.regular and d.family.names:
        lines += [Line("I", d.I), Line("J", d.J), Line("V", d.sandwich), Line("penalty", d.penalty)]
    try:
        rounded = [
            Line(name, formula.evalf(15).evalf(5))
            for name, formula in (*lines, Line("KL", d.kl))
            if not all(entry.is_Atom for entry in np.ravel(formula))
        ]
    except KlicError:  # a special function that only SciPy has
        return []
    return [Step("To five digits:", tuple(rounded))] * bool(rounded)


def _read(side: Side) -> str:
    if isinstance(side.source, Density):
        return written_out(side.source)
    free = [name for name in side.source.names if name not in side.values]
    return named(side.source.name, side.values) + f", with {joined(free)} estimated" * bool(free)
