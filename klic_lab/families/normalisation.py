"""The check that a user's family is what it claims to be: a density, with its own survival."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from klic_lab.errors import KlicError
from klic_lab.expectation.numeric.layout import Reach
from klic_lab.expectation.numeric.quadrature import Quadrature, outline_of, pick, support_of
from klic_lab.expectation.numeric.rule import Rule
from klic_lab.symbolic.compiling import to_numpy
from klic_lab.symbolic.symbols import assumed_domain

from .definition import Definition
from .member import Member

_TOLERANCE = 1e-6
_SETTINGS = 3  # how many settings of the parameters must pass, if that many are valid
_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_DRAWS = 2000


def check_family(family: Definition) -> None:
    """Refuse a family whose density, survival function or sampler is wrong at trial values."""
    symbols = family.arguments
    names = [symbol.name for symbol in (family.x, *symbols)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise KlicError(
            "invalid_input",
            f"{family.name} uses two symbols called {twice[0]}. Symbols with one name but "
            "different assumptions are different symbols to SymPy.",
        )
    member = Member(family, {symbol.name: symbol for symbol in symbols})
    # Ranges cannot state a constraint such as lower < mode, nor where a regressor lies.
    constrained = not family.regular or bool(family.regressors)
    passed, failures = [], []
    for at in _settings(family):
        low, high = support_of(member, at)
        if not low < high + family.discrete:
            continue
        total, undefined = _total(member, at)
        if abs(total - 1) < _TOLERANCE:
            passed.append(at)
        elif undefined or constrained:
            failures.append((total, at))
        else:
            raise _not_a_density(member, total, at)
        if len(passed) == (_SETTINGS if symbols else 1):
            break
    if not passed and not failures:
        raise KlicError("invalid_input", f"The support of {family.name} must run from low to high.")
    if not passed:
        raise _not_a_density(member, *failures[0])
    if family.survival is not None or family.sampler is not None:
        _check_extras(member, passed[0])


def _settings(family: Definition) -> Iterator[dict[str, np.ndarray]]:
    """Unremarkable values, never 0 or 1, at which a missing constant would vanish."""
    rng, counts = np.random.default_rng(0), sp.Tuple(*family.support).free_symbols
    symbols = family.arguments
    for _ in range(24 if symbols else 1):
        setting = {}
        for symbol, share in zip(symbols, rng.uniform(0.1, 0.9, len(symbols)), strict=True):
            domain = family.parameters.get(symbol, assumed_domain(symbol))
            low, high, odds = float(domain.start), float(domain.end), 1.7 * share / (1 - share)
            if np.isfinite(low):
                value = low + (share * (high - low) if np.isfinite(high) else np.sqrt(odds))
            else:
                value = high - np.sqrt(odds) if np.isfinite(high) else np.log(odds)
            whole = symbol.is_integer or (family.discrete and symbol in counts)
            value = np.clip(np.ceil(value) + 1, low, np.ceil(high) - 1) if whole else value
            setting[symbol.name] = np.array([float(f"{value:.3g}") if low == 0 else value])
        yield setting


def _total(member: Member, at: dict[str, np.ndarray]) -> tuple[float, bool]:
    """The integral of the density, and whether the formula is undefined somewhere."""
    undefined = False

    def log_density(x: np.ndarray, row: np.ndarray) -> np.ndarray:
        nonlocal undefined
        values = member.logpdf(x, pick(at, row))
        undefined |= bool(np.isnan(values[np.abs(x) < 1e3]).any())
        return values

    try:
        outline = outline_of(member, at)
        return float(Rule(log_density, outline, Reach()).total[0]), undefined
    except KlicError as error:
        if error.cause == "missing_package":
            raise
        return np.nan, True
    except (NameError, TypeError, NotImplementedError) as error:
        raise KlicError(
            "invalid_input",
            f"The log-density of {member.family.name} cannot be evaluated with NumPy and SciPy. "
            "Write it with SymPy's elementary and special functions, without sums or integrals.",
        ) from error


def _where(at: dict[str, np.ndarray]) -> str:
    values = ", ".join(f"{name} = {value[0]:.6g}" for name, value in at.items())
    return f" at {values}" if at else ""


def _not_a_density(member: Member, total: float, at: dict[str, np.ndarray]) -> KlicError:
    family = member.family
    # If the formula is itself a density, its logarithm was forgotten.
    x = np.clip(np.arange(-20.0, 21.0) / (1 if family.discrete else 8), *support_of(member, at))
    values = member.logpdf(x, at)
    advice = (
        "log_density is never negative here: if it is the density itself, pass its logarithm."
        if not (values[np.isfinite(values)] < 0).any() and total > 1
        else "Check that log_density keeps every constant, and check the support, the "
        "parameters' ranges and discrete=."
    )
    return KlicError(
        "invalid_input",
        f"The density of {family.name} {'sums' if family.discrete else 'integrates'} to "
        f"{total:.7g}, not 1, from {family.support[0]} to {family.support[1]}{_where(at)}. "
        + advice,
    )


def _check_extras(member: Member, at: dict[str, np.ndarray]) -> None:
    family, point = member.family, {name: value[0] for name, value in at.items()}
    _, nodes, weights = Quadrature.of(member, at).nodes()  # rough quantiles, without SciPy
    order = np.argsort(nodes)
    x = nodes[order][np.searchsorted(weights[order].cumsum(), _LEVELS)]
    above = member.sf(x, point)
    if family.survival is not None:
        symbols = (family.x, *member.values.values())
        if extra := family.survival.free_symbols - set(symbols):
            raise KlicError("invalid_input", f"survival uses {extra}, which the density does not.")
        with np.errstate(all="ignore"):
            stated = np.broadcast_to(
                to_numpy(symbols, family.survival)(x, *point.values()), x.shape
            )
        _compare("survival gives", stated, above, x, _TOLERANCE, at)
    if family.sampler is not None:
        try:
            draws = member.sample(_DRAWS, 0, point)
        except TypeError as error:
            named = "".join(f", {name}=..." for name in point)
            raise KlicError(
                "invalid_input", f"The sampler is called as sampler(rng, size{named}): {error}."
            ) from error
        if draws.shape != (_DRAWS,):
            raise KlicError("invalid_input", "sampler must return an array of the size asked for.")
        # Seven standard errors: a correct sampler is never refused.
        shares = (draws > x[:, None]).mean(1)
        _compare("The sampler's draws give", shares, above, x, 3.5 / np.sqrt(_DRAWS), at)


def _compare(
    source: str,
    stated: np.ndarray,
    found: np.ndarray,
    x: np.ndarray,
    tolerance: float,
    at: dict[str, np.ndarray],
) -> None:
    worst = np.argmax(np.abs(stated - found))
    if not abs(stated[worst] - found[worst]) < tolerance:
        raise KlicError(
            "invalid_input",
            f"{source} P(X > {x[worst]:.6g}) = {stated[worst]:.7g}{_where(at)}, but the density "
            f"gives {found[worst]:.7g}.",
        )
