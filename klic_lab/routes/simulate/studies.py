"""Several models fitted to the same samples."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from klic_lab.contract.leverage import sees_alike
from klic_lab.errors import KlicError, unknown_name
from klic_lab.report import Report, Reported
from klic_lab.theory.criteria import tic as tic_of

from .statistic import HasStatistic, Outcomes
from .study import Study, describe, status_notes

_CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "tic": "TIC"}


def _by_model(name: str, description: str) -> Any:
    def table(self: "Studies") -> pd.DataFrame:
        return pd.DataFrame({key: getattr(study, name) for key, study in self.items()})

    return property(table, doc=f"{description}, as replicates by models.")


@dataclass(frozen=True, eq=False, repr=False)
class Studies(HasStatistic, Reported):
    """What `simulate` returns for several models.

    Index it by a model's name or position for that model's `Study`, or unpack it:
    ``small, large = studies``.
    """

    _studies: Mapping[Any, Study]
    _outcomes: Outcomes | None

    status = _by_model("status", "Each fit's status")
    failed = _by_model("failed", "Whether each fit failed")
    loglik = _by_model("loglik", "The maximised log-likelihoods")
    penalty = _by_model("penalty", "The estimates of tr(I⁻¹J)")
    unseen = _by_model("unseen", "About how many coefficients each penalty misses")
    aic = _by_model("aic", "AIC")
    aicc = _by_model("aicc", "AICc")
    bic = _by_model("bic", "BIC")
    tic = _by_model("tic", "TIC")
    lr = _by_model("lr", "The likelihood-ratio statistics at the pseudo-true values")
    loss = _by_model("loss", "The exact losses on a new row")
    validation_loss = _by_model("validation_loss", "The mean losses on a fresh sample")

    def __getitem__(self, model: Any) -> Study:
        if model in self._studies:
            return self._studies[model]
        if isinstance(model, int | np.integer) and -len(self) <= model < len(self):
            return list(self)[model]
        raise unknown_name("model", model, self.names)

    def __iter__(self) -> Iterator[Study]:
        return iter(self._studies.values())

    def __len__(self) -> int:
        return len(self._studies)

    def items(self) -> Any:
        """Each model's name with its `Study`."""
        return self._studies.items()

    @property
    def names(self) -> list[Any]:
        """The models' names, in order."""
        return list(self._studies)

    @property
    def _first(self) -> Study:
        return next(iter(self))

    @property
    def n(self) -> int:
        """The size of each sample."""
        return self._first.n

    @property
    def reps(self) -> int:
        """The number of replicates, failed ones included."""
        return self._first.reps

    @property
    def k(self) -> pd.Series:
        """Each model's number of parameters."""
        return pd.Series({name: study.k for name, study in self.items()})

    @property
    def failures(self) -> pd.DataFrame:
        """The number of failed replicates, as causes by models."""
        counts = pd.DataFrame({name: study.failures for name, study in self.items()})
        return counts.fillna(0).astype(int)

    def sample(self, replicate: int) -> Any:
        """One replicate's data; see `Study.sample`."""
        return self._first.sample(replicate)

    def pick(self, criterion: str | pd.DataFrame) -> pd.Series:
        """The model with the smallest criterion in each replicate; missing if any fit failed.

        Args:
            criterion: ``"aic"``, ``"aicc"``, ``"bic"`` or ``"tic"``; or your own, as replicates
                by models, such as ``-2 * studies.loglik + 4 * studies.k``.

        Returns:
            The models' names, as a categorical Series by replicate.
        """
        if len({(s.family.discrete, s._prepared.pilot.response) for s in self}) > 1:
            raise KlicError(
                "different_data",
                "These likelihoods cannot be compared: the models differ in their response, or "
                "some are densities and some are mass functions.",
            )
        if isinstance(criterion, str):
            if criterion.lower() not in _CRITERIA:
                raise unknown_name("criterion", criterion, _CRITERIA)
            name = criterion.lower()
            criterion = self._tic_to_compare if name == "tic" else getattr(self, name)
            criterion = pd.DataFrame(criterion).fillna(np.inf).mask(self.failed)
            criterion = criterion.mask(np.isinf(criterion).all(axis=1), axis=0)
        values = pd.DataFrame(criterion)[self.names].to_numpy(float)
        # Between models that tie to within rounding, the first listed wins.
        least = values.min(1, keepdims=True)
        best = np.isclose(values, least, 1e-11, 0).argmax(1)
        codes = np.where(np.isnan(least[:, 0]), -1, best)
        names = pd.Index(self.names, tupleize_cols=False)
        return pd.Series(pd.Categorical.from_codes(codes, names), self._first.status.index)

    @property
    def _tic_to_compare(self) -> pd.DataFrame:
        """As in `compare`, a model is passed over if it hides more parameters than a rival."""
        unseen = self.unseen.where(self.penalty.notna(), np.inf)
        return tic_of(self.loglik, self.penalty).where(sees_alike(unseen.to_numpy()))

    @property
    def picks(self) -> pd.DataFrame:
        """The model that each criterion picks, as replicates by the criteria that exist."""
        picks = {"aic": self.pick("aic")}
        for criterion in list(_CRITERIA)[1:]:
            with suppress(KlicError):
                picks[criterion] = self.pick(criterion)
        return pd.DataFrame(picks)

    @property
    def shares(self) -> pd.DataFrame:
        """How often each criterion picks each model, with a row for any failed replicates."""
        picks = self.picks
        shares = pd.DataFrame({k: v.value_counts(sort=False).to_numpy() for k, v in picks.items()})
        shares = shares.set_axis(pd.Index(self.names, tupleize_cols=False)) / self.reps
        failed = self.failed.any(axis=1)
        if failed.any():
            shares.loc["(a fit failed)"] = failed.mean()
        if (withheld := picks[~failed].isna()).any(axis=None):
            shares.loc["(withheld for every model)"] = withheld.sum() / self.reps
        return shares

    def summary(self) -> pd.DataFrame:
        """The `shares`, each with its Monte Carlo error."""
        shares = self.shares.unstack()
        errors = np.sqrt(shares * (1 - shares) / self.reps)
        return pd.DataFrame({"share": shares, "MC error": errors})

    def _report(self) -> Report:
        try:
            shares = self.shares.rename(columns=_CRITERIA)
            errors = np.sqrt(shares * (1 - shares) / self.reps)
            table = shares.map("{:.3f} ± ".format) + errors.map("{:.3f}".format)
            notes = ["The share of samples in which each model is picked, ± Monte Carlo error."]
        except KlicError as error:
            table, notes = self.k.to_frame("k"), [str(error)]
        for name, study in self.items():
            notes += status_notes(study, f"{name}: ")
        if not self.failed.any(axis=None):
            notes.append("No replicate failed.")
        title = f"{len(self)} models fitted to {describe(self._first)}"
        return Report(title, table, notes + self._statistic_notes())
