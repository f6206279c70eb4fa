"""What a study keeps of each chunk of fits."""

import numpy as np

from klic_lab.solver.estimates import has_estimate

from .batch import Batch, fit_draws
from .experiment import Experiment
from .prepared import Prepared

Records = dict[str, np.ndarray]


def records_of(prepared: Prepared, status: np.ndarray, batch: Batch | None) -> Records:
    """What a study keeps of a chunk: a few numbers for each replicate, nan where it failed."""
    found, k = has_estimate(status), len(prepared.names)
    vectors = ["params", "finite_params", *["se", "se_model"] * prepared.model.has_hessian]
    scalars = ["loglik", *["penalty", "unseen"] * prepared.model.has_hessian]
    records: Records = {name: np.full((len(status), k), np.nan) for name in vectors}
    records |= {name: np.full(len(status), np.nan) for name in scalars}
    for name, values in _figures(batch).items() if batch else ():
        records[name][found] = values
    return records | {"status": status, "found": found}


def _figures(batch: Batch) -> Records:
    """As plain arrays, since a batch's tables take longer to make than its numbers."""
    figures = {"params": batch.estimates.params, "finite_params": batch.estimates.finite_params}
    if batch.estimates.model.has_hessian:
        information = batch.information()
        figures["se"] = information.deviations / batch.n**0.5
        figures["se_model"] = information.model_deviations / batch.n**0.5
        figures |= {"penalty": batch.penalty, "unseen": batch.unseen}
    return figures | {"loglik": batch.loglik}


def jackknife_errors(experiment: Experiment, prepared: Prepared, chunk: int) -> np.ndarray:
    with np.errstate(all="ignore"):
        status, batch = fit_draws(prepared, experiment.draws(chunk))
        errors = np.full((len(status), len(prepared.names)), np.nan)
        if batch:
            errors[has_estimate(status)] = batch.se_jackknife
    return errors
