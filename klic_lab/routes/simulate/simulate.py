"""`simulate`: from models and a truth to a `Study`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import cpu_count

from klic_lab.arguments import Seed, finite_array, generator, parameter_values, whole_number
from klic_lab.data.columns import numbers
from klic_lab.data.tables import as_frame
from klic_lab.data.variables import typed
from klic_lab.errors import KlicError, listing
from klic_lab.families.distribution import Regression, as_truth
from klic_lab.limits import Cost
from klic_lab.solver.cost import fit_cost
from klic_lab.solver.starts import has_one_peak

from .batch import Batch, fit_draws
from .candidate import candidates_of
from .experiment import Draws, Experiment, stream_size
from .prepared import Prepared
from .records import records_of
from .statistic import Outcomes, Statistic, join
from .studies import Studies
from .study import Study


class Interrupted(KeyboardInterrupt):
    """The interrupt that stopped a simulation; ``study`` holds the replicates that were done."""

    def __init__(self, study: Study | Studies) -> None:
        super().__init__(
            f"Stopped after {study.reps} replicates. They are in this exception's .study "
            "(in a notebook, sys.last_value.study)."
        )
        self.study = study


def simulate(
    family: Any,
    truth: Any,
    n: int | None = None,
    reps: int = 2000,
    seed: Seed = None,
    *,
    formula: str | Sequence[str] | Mapping[str, str] | None = None,
    link: str | None = None,
    on: str | None = None,
    offset: str | None = None,
    trials: int | str | None = None,
    fixed: bool = False,
    design: Any = None,
    statistic: Callable[..., Any] | None = None,
    vectorized: bool = False,
    target: Mapping[str, float] | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Any:
    """Draw many samples from the truth, and fit one model or several to each.

    Args:
        family: The model. Or a list or dict of models to fit to the same draws, each a family,
            a tuple ``(family, formula)`` or ``(family, formula, link)``, or a `Candidate`.
        truth: A distribution from the library or ``scipy.stats``, or a regression made with
            ``given``.
        n: The size of each sample.
        reps: The number of samples.
        seed: With the truth, ``n`` and ``reps``, it fixes the draws, whatever the models are.
        formula: A formula in ``y`` and the truth's regressors; or a list or dict of them.
        link: As in `fit`.
        on: As in `fit`.
        offset: An expression in the regressors, such as ``"log(t)"``.
        trials: The binomial's trials, as a number or a regressor's name; by default the truth's.
        fixed: Whether the regressors keep the same values, their quantiles, in every sample.
        design: A data frame or dict of fixed values for the truth's symbols, in place of
            ``given`` and ``n``.
        statistic: A function that takes one `Fit` for each model and returns a number, a label,
            a dict or array of them, or a test. If it has a ``seed`` argument, it gets a generator.
        vectorized: Whether the statistic takes a `Batch` of many fits in place of each `Fit`, and
            returns arrays. This is far quicker.
        target: For one model, the parameters to measure bias and coverage against, if not the
            pseudo-true ones.
        n_jobs: The number of joblib workers, −1 for all. It does not change the result.
        progress: Whether a run of more than a few seconds shows a progress bar.

    Returns:
        A `Study`; or, for a list or dict of models, their `Studies`.

    Examples:
        The Poisson's own 95% intervals cover too seldom when the counts are geometric.

        >>> import klic_lab as kl
        >>> study = kl.simulate(kl.Poisson, kl.Geometric0(p=0.3), n=50, reps=5000, seed=1)
        >>> for errors in ("model", "sandwich"):
        ...     print(errors, study.coverage(errors=errors).loc["mean", "coverage"].round(1))
        model 0.7
        sandwich 0.9
    """
    candidates, listed = candidates_of(
        family, formula, link=link, on=on, offset=offset, trials=trials
    )
    experiment = _experiment(truth, fixed, design, n, reps, seed, n_jobs, progress)
    models = [Prepared.of(candidate, experiment) for candidate in candidates]
    if target is not None and listed is not None:
        raise KlicError("invalid_input", "target= is for a simulation of one model.")
    aim = None
    if target is not None:
        aim = finite_array(parameter_values(target, models[0].names, "target"), "target", 1)
    function = None if statistic is None else Statistic.of(statistic, vectorized, experiment.reps)
    singly = function is not None and not vectorized
    cost = _checked_cost(experiment.truth, experiment.n, experiment.reps, models, singly)
    # A statistic's seed goes by the chunk, and a search for starts is held to a chunk's memory.
    direct = all(has_one_peak(one.model) and one.model.family.regular for one in models)
    running = experiment.in_longer_chunks(cost) if direct and function is None else experiment
    done: list[tuple[list[dict[str, np.ndarray]], Any]] = []

    def result() -> Study | Studies:
        finished = replace(experiment, reps=running.replicates(len(done) - 1).stop)
        outcomes = join([part for _, part in done], finished.reps) if function else None
        studies = []
        for j, prepared in enumerate(models):
            parts = [records[j] for records, _ in done]
            records = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            studies.append(Study(finished, prepared, records, outcomes, aim))
        if listed is None:
            return studies[0]
        names = list(listed) if isinstance(listed, Mapping) else _names(models)
        return Studies(dict(zip(names, studies, strict=True)), outcomes)

    try:
        done.extend(running.run(partial(_chunk, running, models, function), takes_draws=True))
    except KeyboardInterrupt as interrupt:
        if done:
            raise Interrupted(result()) from interrupt
        raise
    return result()


def _chunk(
    experiment: Experiment,
    models: list[Prepared],
    statistic: Statistic | None,
    chunk: int,
    drawn: Draws | None = None,
) -> tuple[list[dict[str, np.ndarray]], Outcomes | None]:
    draws, records = drawn or experiment.draws(chunk), []
    kept: list[tuple[np.ndarray, Batch | None]] = []
    for prepared in models:
        with np.errstate(all="ignore"):
            status, batch = fit_draws(prepared, draws)
            records.append(records_of(prepared, status, batch))
        if statistic:
            kept.append((records[-1]["found"], batch))
    if statistic is None:
        return records, None
    status = np.full(len(draws.y), "no_fit", object)
    complete = np.all([found for found, _ in kept], axis=0)
    if not complete.any():
        return records, Outcomes(None, status, {})
    batches = [batch.only(np.flatnonzero(complete[found])) for found, batch in kept if batch]
    replicates = np.array(experiment.replicates(chunk))[complete]
    outcomes = statistic(batches, replicates, experiment.rng(chunk, 2))
    status[complete] = outcomes.status
    return records, replace(outcomes, status=status)


def _experiment(
    truth: Any, fixed: bool, design: Any, n: Any, reps: Any, seed: Seed, n_jobs: Any, progress: bool
) -> Experiment:
    truth, columns, types = as_truth(truth, fixed and design is None), None, {}
    if design is not None:
        if isinstance(truth, Regression):
            raise KlicError(
                "invalid_input", "Give the regressors by .given or by design=, not both."
            )
        frame = as_frame(design)
        columns = {str(k): numbers(v, f"Column {k!r} of the design") for k, v in frame.items()}
        if not columns or n not in (None, len(frame)):
            raise KlicError("invalid_input", f"The design has {len(frame)} rows, but n is {n}.")
        n = len(frame)
        types = {str(name): typed(column, False).dtype for name, column in frame.items()}
        types = {name: dtype for name, dtype in types.items() if dtype.kind != "f"}
    if missing := sorted(s.name for s in truth.free_symbols if s.name not in (columns or ())):
        raise KlicError(
            "invalid_input",
            f"The truth needs a number for {listing(missing)}: use .subs or, for a regressor, "
            ".given or design=.",
        )
    n, reps = whole_number(n, "n", 1), whole_number(reps, "reps", 1)
    if n_jobs is not None and not (np.issubdtype(type(n_jobs), np.integer) and n_jobs):
        raise KlicError(
            "invalid_input", f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}."
        )
    if n_jobs is not None:  # More workers than this only take memory.
        n_jobs = min(n_jobs, 4 * cpu_count())
    _checked_cost(truth, n, reps, [], False)  # before a fixed design is made
    if isinstance(truth, Regression) and truth.fixed:
        columns = {name: np.asarray(c, float) for name, c in truth.regressors(n).items()}
    entropy = int.from_bytes(generator(seed).bytes(16))
    return Experiment(
        truth, columns, n, reps, entropy, stream_size(n, reps), n_jobs, progress, types
    )


def _checked_cost(truth: Any, n: int, reps: int, models: list[Prepared], singly: bool) -> Cost:
    """A replicate's, unless the study is too large; ``singly`` if a statistic takes each fit."""
    variables = 1 + len(truth.design) if isinstance(truth, Regression) else 1
    replicate, kept = Cost(draws=float(n) * variables, held=2.0 * n * variables), 0.0
    for prepared in models:
        replicate += fit_cost(prepared.model, n, len(prepared.pilot.names))
        replicate += Cost(calls=150 * singly)
        kept += 2 * (4 * len(prepared.names) + 5)  # its records, and their copy when joined
    (reps * replicate + Cost(held=reps * kept)).check(
        f"A simulation with n = {n:,} and reps = {reps:,}",
        "Reduce n × reps, or use fewer or simpler models.",
        simulated=True,
    )
    return replicate


def _names(models: list[Prepared]) -> list[str]:
    """The shortest description that tells the models apart, numbered where none does."""
    families = [prepared.candidate.family.name for prepared in models]
    formulas = [prepared.candidate.formula or "" for prepared in models]
    names = [prepared.name for prepared in models]
    if len(set(formulas)) == 1 and len(set(families)) == len(models):
        return families
    if len(set(families)) == 1 and all(formulas) and len(set(formulas)) == len(models):
        return formulas
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} #{j + 1}" for j, name in enumerate(names)]
