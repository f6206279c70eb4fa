"""The pairs of the drill: models with one parameter, under truths whose moments are well known."""

from collections.abc import Mapping
from random import Random
from typing import NamedTuple

from klic_lab.families.catalogue import CATALOGUE

from .choice import TYPED


class Model(NamedTuple):
    """A model as it would be typed into the form."""

    name: str
    density: str
    support: str
    parameters: str = "θ > 0"


_COUNT = "x = 0, 1, ..."
_WAITS = ["Gamma a b", "Uniform 0 b", "InverseGaussian m a", "Beta a 1"]
_COUNTS = ["Bernoulli p", "Binomial n p", "NegativeBinomial m a", "ZeroInflatedPoisson m w"]
_TRUTHS = {
    Model("an exponential with mean θ", "1/θ * exp(-x/θ)", "x > 0"): _WAITS,
    Model("an exponential with rate θ", "θ e^(-θx)", "x > 0"): _WAITS,
    Model("a gamma with shape 2 and scale θ", "x/θ^2 * exp(-x/θ)", "x > 0"): [
        "Exponential b",
        *_WAITS[:3],
    ],
    Model("a Rayleigh", "2x/θ * exp(-x^2/θ)", "x > 0"): [
        "Exponential b",
        "Uniform 0 b",
        "Beta a 1",
    ],
    Model("a Poisson with mean θ", "θ^x e^(-θ)/x!", _COUNT): [
        *_COUNTS,
        "Geometric p",
        "Geometric0 p",
    ],
    Model("a Poisson with log-mean θ", "exp(θx - e^θ)/x!", _COUNT, "θ real"): [
        *_COUNTS,
        "Geometric p",
    ],
    Model("a geometric", "θ (1 - θ)^x", _COUNT, "0 < θ < 1"): [*_COUNTS[:3], "Poisson m"],
    Model("a binomial", "binom(5, x) θ^x (1 - θ)^(5 - x)", "x = 0, 1, ..., 5", "0 < θ < 1"): [
        "Bernoulli p",
        "Binomial 2 p",
    ],
    Model(
        "a normal with mean θ and variance 2", "1/sqrt(4π) * exp(-(x - θ)^2/4)", "x real", "θ real"
    ): [
        "Normal m s",
        "Laplace m b",
        "Exponential b",
        *_WAITS[:2],
    ],
    **dict.fromkeys(
        [
            Model("a normal with variance θ", "1/sqrt(2πθ) * exp(-x^2/(2θ))", "x real"),
            Model("a normal with variance θ²", "1/(θ sqrt(2π)) * exp(-x^2/(2θ^2))", "x real"),
        ],
        ("Laplace 0 b", "Uniform -b b", "Exponential b", "Normal m 1"),
    ),
    Model("a Laplace", "1/(2θ) * exp(-|x|/θ)", "x real"): [
        "Normal 0 s",
        "Uniform -b b",
        "Gamma a b",
    ],
}
PAIRS = [(model, truth) for model, truths in _TRUTHS.items() for truth in truths]
# Python keeps the values of random() from version to version, so a link keeps its pair.
_draw = Random(0).random
PAIRS.sort(key=lambda _: _draw())

# At none of these does I equal J, which would hide the slip of exchanging them.
FIGURES = {"a": "3 5", "b": "2 3", "m": "2 4", "s": "3 4", "n": "3 4 6"}
PROBABILITIES = {"p": "1/3 1/4 2/3", "w": "1/3 1/4"}
FIGURES |= PROBABILITIES


def pair_numbered(number: int) -> tuple[Model, Mapping[str, str]]:
    """A model, and the fields of the form "Derive" that give it with its truth.

    Consecutive numbers go through all the pairs, which have letters and figures by turns.
    """
    rounds, place = divmod(number, len(PAIRS))
    model, truth = PAIRS[place]
    name, *values = truth.split()
    if (rounds + place) % 2:
        draw = Random(number).random
        figures = {letter: min(f.split(), key=lambda _: draw()) for letter, f in FIGURES.items()}
        values = [value.translate(str.maketrans(figures)) for value in values]
    fields = {f"model.{key}": getattr(model, key) for key in ("density", "support", "parameters")}
    fields |= {f"truth.{s}": v for s, v in zip(CATALOGUE[name].parameters, values, strict=True)}
    return model, {"model": TYPED, "truth": name, **fields}
