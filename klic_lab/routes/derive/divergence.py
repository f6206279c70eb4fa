"""The Kullback–Leibler divergence between two distributions, exact where there are symbols."""

from typing import Any

import sympy as sp

from klic_lab.errors import KlicError, listing, needing
from klic_lab.expectation.exact.stand_ins import ranges_in
from klic_lab.families.distribution import Regression, as_distribution, as_regression, as_truth
from klic_lab.families.joint import JointLaw
from klic_lab.limits import deriving
from klic_lab.symbolic.inequalities import sides
from klic_lab.symbolic.signs import sign_of


def kl_divergence(truth: Any, model: Any) -> Any:
    """KL(g‖f) = E_g log(g/f), in nats.

    Args:
        truth: g, from the library or ``scipy.stats``, a regression made with ``given``, or a
            `joint` law.
        model: f, one distribution, or a joint law of the same variables. In a regression it may
            use the truth's regressors, and the divergence is averaged over their law.

    Returns:
        A float; or a SymPy expression, if either has symbols for parameters. It is infinite if
        the truth puts probability where the model has none, or if the mean diverges.

    Examples:
        >>> import sympy as sp
        >>> import klic_lab as kl
        >>> a, b = sp.symbols("a b")
        >>> kl.kl_divergence(kl.Normal(a, 1), kl.Normal(b, 1))
        (a - b)**2/2
    """
    truth = as_truth(truth)
    whole = as_regression(truth)
    if isinstance(model, JointLaw):
        laws = {s.name: law for s, law in (*model.design.items(), (model.x, model.response))}
        if not isinstance(truth, JointLaw) or laws.keys() != {
            truth.x.name,
            *map(str, truth.design),
        }:
            raise KlicError(
                "invalid_input", f"The truth must be a joint law of {listing(list(laws))} too."
            )
        exact = _exact(whole, laws)
        return exact if truth.free_symbols | model.free_symbols else float(exact)
    if isinstance(truth, JointLaw):
        raise KlicError("invalid_input", "The truth is a joint law, so the model must be one too.")
    model = model.response if isinstance(model, Regression) else as_distribution(model, "The model")
    if {s.name for s in whole.free_symbols | model.free_symbols} <= set(map(str, whole.design)):
        with needing("SciPy", "A divergence in numbers"):
            from klic_lab.routes.project.divergence import numerical_divergence
        return numerical_divergence(truth, model)
    return _exact(whole, {None: model})


@deriving()
def _exact(truth: Regression, laws: dict[Any, Any]) -> sp.Expr:
    """Given the model's law for each variable by name; any other name is the response's."""
    expectations = truth.expectations(
        ranges=[r for law in laws.values() for r in ranges_in(law.densities)]
    )
    names = expectations.names
    log_ratio, gaps = sp.S.Zero, []
    last = {truth.x.name: expectations.x} if isinstance(truth, JointLaw) else {}
    for name, law in laws.items():
        x = next((s for s in expectations.design if s.name == name), expectations.x)
        g, f = expectations.design.get(x, expectations.law), names.law(law.densities)
        if g.discrete != f.discrete:
            return sp.oo
        own = {names.inner[n]: x for n, x in last.items() if n in names.inner}
        log_ratio += g.log_at(x) - f.log_at(x).xreplace(own)
        ends = zip(f.support, g.support, (-1, 1), strict=True)
        gaps += [
            side * (end.xreplace(own) - reach) for end, reach, side in ends if not end.is_infinite
        ]
    gaps = [gap for gap in gaps if not (gap.is_nonnegative or sign_of(gap) in (0, 1))]
    if any(gap.is_nonpositive or gap.is_infinite or sign_of(gap) == -1 for gap in gaps):
        return sp.oo
    if log_ratio.has(sp.zoo, sp.nan) or sp.Tuple(*gaps).has(expectations.x, *expectations.design):
        raise KlicError(
            "no_closed_form",
            "No formula says where one of these distributions has no probability. Give numbers "
            "for their parameters.",
        )
    value = expectations.mean(log_ratio)
    if value is sp.nan or value.has(sp.zoo):
        raise KlicError("no_closed_form", "The formula is undefined here. Give numbers instead.")
    value = value.xreplace({sp.nan: sp.oo})  # its negative part always has a finite mean
    covered = sp.And(*(sp.Ge(*map(names.write, pair)) for pair in sides(gaps)))
    return sp.Piecewise((value, covered), (sp.oo, True))
