"""Nodes and weights for a density, refined for each function until its mean is settled."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from klic_lab.errors import KlicError
from klic_lab.limits import spend

from .layout import LogDensity, Outline, Reach, lay_out
from .panels import NODES, Panels

# Takes points and each line's row; gives the values of several functions on a new first axis.
Integrand = Callable[[np.ndarray, np.ndarray], np.ndarray]

_TOLERANCE = 2e-11
_TAIL_TOLERANCE = 1e-8  # for a bound that is several times the error
_NEGLIGIBLE = 1e-16  # a formula may fail by rounding at a node of less weight than this
_MOST_ROUNDS = 80
_MOST_PANELS = 50_000


@dataclass(frozen=True)
class Nodes(Panels):
    """A line of nodes for each panel; the weights are probabilities."""

    x: np.ndarray
    weights: np.ndarray
    roughness: np.ndarray

    @property
    def panels(self) -> Panels:
        return Panels(self.row, self.low, self.high, self.anchor)

    @staticmethod
    def atoms(row: np.ndarray, x: np.ndarray, mass: np.ndarray) -> "Nodes":
        """Single points, which are never refined."""
        weights, exact = np.outer(mass, np.arange(NODES) == 0), np.zeros((len(x), 2, NODES))
        return Nodes(row, x, x, x - 1, np.repeat(x[:, None], NODES, 1), weights, exact)


class Rule:
    """The means of functions under one density, for each row of its parameter values.

    Attributes:
        nodes: Nodes that integrate the density itself.
        tails: What lies beyond them.
        lumps: A point that stands for each tail, where a set of nodes must do for every function.
        total: The integral of each row's density, by which every mean is divided.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, log_density: LogDensity, outline: Outline, reach: Reach, atoms: Nodes | None = None
    ) -> None:
        self.log_density, self.outline, self.size = log_density, outline, len(outline.centre)
        self.noise = 30 * outline.rounding
        rows = np.arange(self.size)
        rows = rows if atoms is None else np.setdiff1d(rows, atoms.row)
        panels, self.tails = lay_out(log_density, outline, rows, reach)
        self.lumps = self.tails.x[:, -1 - reach.second]
        self.nodes = self.weigh(panels) if atoms is None else self.weigh(panels).join(atoms)
        total, self.nodes, _ = self._integrate(lambda x, _: np.ones((1, *x.shape)), self.nodes, 0)
        self.total = total[0]
        if reach.second and outline.discrete:
            # Sums have the same nodes in any layout, so their weights are shaken instead, by as
            # much rounding as the total shows.
            noise = np.maximum(abs(self.total - 1), 1e-15)[self.nodes.row, None]
            shaken = self.nodes.weights * (1 + noise * np.cos(self.nodes.x**2 % 1e6))
            self.nodes = replace(self.nodes, weights=shaken)

    @np.errstate(all="ignore")
    def points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one row: each node, the length that it stands for, and its probability."""
        panels, beyond = self.nodes.panels, self.lumps[:, None]
        panels, x, lengths, _ = panels.summing() if self.outline.discrete else panels.integrating()
        reach = self.tails.mass / np.exp(self.log_density(beyond, self.tails.row))[:, 0]
        x, lengths = np.r_[x.ravel(), self.lumps], np.r_[lengths.ravel(), reach]
        masses = np.exp(self.log_density(x[None], np.zeros(1, int))[0] + np.log(lengths))
        return x, lengths, np.where(np.isfinite(masses), masses, 0)

    @np.errstate(all="ignore")
    def mean(
        self, function: Integrand, breaks: np.ndarray, floor: np.ndarray | float = 0
    ) -> tuple[np.ndarray, Nodes]:
        """The means, a line for each function and a column for each row, and the nodes used.

        A divergent mean is ``inf`` or ``-inf``, or ``nan`` if it diverges both ways.

        Args:
            function: The functions to average.
            breaks: For each row, points where they are known to jump or to change quickly.
            floor: For each function, a size below which its error need not shrink with it.
        """
        nodes = self.nodes
        if breaks.size:
            points = breaks[nodes.row]
            if self.outline.discrete:
                points = nodes.low[:, None] + np.ceil(points - nodes.low[:, None])
            hit = ((nodes.low[:, None] < points) & (points < nodes.high[:, None])).any(1)
            if hit.any():
                nodes = nodes[~hit].join(self.weigh(nodes.panels[hit].cut(points[hit])))
        integrals, nodes, doubtful = self._integrate(function, nodes, floor)
        if doubtful:
            raise KlicError(
                "no_convergence",
                "An integral owes too much to a tail that lies beyond the reach of floating-point "
                "numbers. For an exact answer, try derive.",
            )
        return integrals / self.total, nodes

    def weigh(self, panels: Panels) -> Nodes:
        panels, x, lengths, roughness = (
            panels.summing() if self.outline.discrete else panels.integrating()
        )
        density = np.exp(self.log_density(x, panels.row) + np.log(lengths))
        weights = np.where(np.isfinite(density), density, 0)
        return Nodes(panels.row, panels.low, panels.high, panels.anchor, x, weights, roughness)

    def _by_row(self, row: np.ndarray, values: np.ndarray) -> np.ndarray:
        if self.size == 1:
            return values.sum(1, keepdims=True)
        return np.array([np.bincount(row, line, self.size) for line in values], float)

    def _integrate(
        self, function: Integrand, nodes: Nodes, floor: np.ndarray | float
    ) -> tuple[np.ndarray, Nodes, bool]:
        """The integrals, the nodes that were needed, and whether the tails leave any in doubt."""
        total, kept = np.zeros(1), None
        size = floor = np.reshape(floor, (-1, 1))
        tails, doubt = self.tails, np.zeros(1)
        if len(tails.row):
            remainders, errors = tails.remainder(function(tails.x, tails.row), floor)
            total, doubt = self._by_row(tails.row, remainders), self._by_row(tails.row, errors)
            size = size + self._by_row(tails.row, np.where(errors < np.inf, np.abs(remainders), 0))
        slack, count = _TOLERANCE, 0
        for _ in range(_MOST_ROUNDS):
            spend(100, 40 * nodes.x.size * len(floor))
            terms = function(nodes.x, nodes.row) * nodes.weights
            terms[np.isnan(terms) & (nodes.weights < _NEGLIGIBLE)] = 0
            sizes = np.abs(terms).sum(-1)
            errors = np.abs(nodes.roughness @ terms.transpose(1, 2, 0)).sum(1).T
            noise = slack + self.noise[nodes.row]
            # An unresolved panel may overstate its size, which would loosen the others' test.
            trusted = np.where(errors > 0.3 * sizes, 0, sizes)
            allowed = _TOLERANCE * (size + self._by_row(nodes.row, trusted))[:, nodes.row]
            rough = (errors > allowed + noise * (sizes + floor * nodes.weights.sum(1))).any(0)
            rough &= nodes.high - nodes.low > 64 * np.spacing(np.abs(nodes.low))
            total = total + self._by_row(nodes.row[~rough], terms.sum(-1)[:, ~rough])
            done = nodes[~rough] if rough.any() else nodes
            kept = done if kept is None else kept.join(done)
            size = size + self._by_row(done.row, sizes[:, ~rough])
            if not rough.any():
                doubtful = (doubt > (_TAIL_TOLERANCE + self.noise) * size) | (doubt == np.inf)
                return total, kept, bool(doubtful.any())
            # Dividing isolates a kink, so slight roughness that multiplies instead is rounding.
            slack = min(slack * 30, 1e-6) if rough.sum() > 2 * count > 0 else slack
            if (count := rough.sum()) > _MOST_PANELS:
                break
            nodes = self.weigh(nodes.panels[rough].quartered(self.outline.discrete))
        raise KlicError(
            "no_convergence",
            f"An integral does not settle near {np.median(nodes.x):.6g}, where the density or "
            "the function averaged is too irregular.",
        )
