"""The terms of a regression, the sets of them that make sense, and the fit of one set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np

from klic_lab.errors import KlicError, unknown_name
from klic_lab.routes.fit.fitting import fit_observations
from klic_lab.routes.fit.result import Fit

from .candidates import refuse_constrained


@dataclass(frozen=True)
class Terms:
    """A set of terms is a mask, with one entry for each.

    Attributes:
        fit: The fit with every term.
        names: The terms of a formula, or the columns of a matrix.
        owner: Each column's term.
        needs: Terms by terms: an interaction needs each of its parts.
        kept: The terms that are in every candidate.
    """

    fit: Fit
    names: list[str]
    owner: np.ndarray
    needs: np.ndarray
    kept: np.ndarray

    def chain(self, most: int) -> np.ndarray:
        """The kept terms with none of the others, with the first, the first two, and so on."""
        free = np.cumsum(~self.kept)
        masks = self.kept | (free <= np.arange(min(most, free[-1]) + 1)[:, None])
        return masks[masks.any(1)]

    def subsets(self, most: int, check: Callable[[int, float], None]) -> np.ndarray:
        """All with up to ``most`` optional terms, in lexical order.

        Before they are made, ``check`` hears at least how many there are, and their mean size.
        """
        free = int((~self.kept & ~(self.needs & ~self.kept).any(1)).sum())
        check(sum(comb(free, size) for size in range(min(most, free, 64) + 1)), min(most, free / 2))
        masks, sizes = self.kept[None].copy(), np.zeros(1, int)
        for term in np.flatnonzero(~self.kept):
            may_enter = (sizes < most) & masks[:, self.needs[term]].all(1)
            check(len(masks) + int(may_enter.sum()), sizes.mean())
            times = 1 + may_enter
            masks, sizes = masks.repeat(times, axis=0), sizes.repeat(times)
            entered = np.cumsum(times)[may_enter] - 1
            masks[entered, term] = True
            sizes[entered] += 1
        return masks if self.kept.any() else masks[1:]

    def label(self, mask: np.ndarray) -> str:
        """The terms, as the right side of a formula."""
        names = [name for name, chosen in zip(self.names, mask, strict=True) if chosen]
        return " + ".join([name for name in names if name != "1"] or names)

    def fitted(self, mask: np.ndarray) -> Fit:
        seen, columns = self.fit.observations, np.flatnonzero(mask[self.owner]).tolist()
        assert seen.X is not None
        seen = replace(seen, X=seen.X[:, columns], names=[seen.names[j] for j in columns])
        if seen.formula:
            terms = [term for term, chosen in zip(seen.recipe.terms, mask, strict=True) if chosen]
            left, origin = seen.formula.partition("~")[0].strip(), "0 + " * ("1" not in self.names)
            formula = f"{left} ~ {origin}{self.label(mask)}"
            recipe, variables = seen.recipe.subset(terms), seen.variables
            assert variables is not None
            variables = variables[[name for name in variables if name in recipe.variables]]
            seen = replace(seen, formula=formula, recipe=recipe, variables=variables)
        return fit_observations(self.fit.family, self.fit.model, seen)


def terms_of(fit: Fit, keep: str | Sequence[str]) -> Terms:
    refuse_constrained(fit, "A search would drop the constraints")
    if not isinstance(fit, Fit) or fit.observations.X is None:
        raise KlicError(
            "invalid_input",
            "A search starts from the regression with every candidate term, such as "
            "fit(Normal, 'y ~ a + b + c', data=frame). To choose among families, use compare.",
        )
    seen, X = fit.observations, fit.observations.X
    names, owner = list(seen.names), np.arange(len(seen.names))
    needs = np.zeros((len(names), len(names)), bool)
    if seen.formula:
        terms = seen.recipe.terms
        names = [":".join(map(_written, term.factors)) for term in terms]
        for index, term in enumerate(terms):
            owner[seen.recipe.term_indices[term]] = index
        parts = [{factor.expr for factor in term.factors} for term in terms]
        needs = np.array([[other < own for other in parts] for own in parts])
    # An intercept stays, and so does a factor that stands in for one.
    sums = (X[:, owner == index].sum(1) for index in range(len(names)))
    kept = np.array([total[0] != 0 and np.ptp(total) <= 1e-12 * abs(total[0]) for total in sums])
    plain = [_plain(name) for name in names]
    for name in [keep] if isinstance(keep, str) else keep:
        if _plain(name) not in plain:
            raise unknown_name("term", name, names)
        kept[plain.index(_plain(name))] = True
    return Terms(fit, names, owner, needs, kept | needs[kept].any(0))


def _written(factor: Any) -> str:
    expr: str = factor.expr
    kind = factor.eval_method.value
    if kind == "lookup" and not expr.isidentifier():
        return f"`{expr}`"
    is_call = expr.endswith(")") and expr.partition("(")[0].replace(".", "_").isidentifier()
    return f"{{{expr}}}" if kind == "python" and not is_call else expr


def _plain(name: object) -> str:
    plain = "".join(c for c in str(name) if c not in " `{}")
    return "1" if plain == "Intercept" else plain
