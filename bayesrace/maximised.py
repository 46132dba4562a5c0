"""Each participant's maximum-likelihood estimates, and what can be read from them."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.data import Trials
from bayesrace.design.binding import Binding
from bayesrace.design.design import Design
from bayesrace.errors import InputError, listing
from bayesrace.fitter import Fittable
from bayesrace.ml.axes import determined, row_space
from bayesrace.ml.estimation import trial_deviances
from bayesrace.ml.information import totals
from bayesrace.ml.parts import free_rows, participant_of_condition
from bayesrace.ml.reporting import participant_table, summary_table
from bayesrace.ml.steps import INTERACTIONS, TwoStepDesign
from bayesrace.numerics.arrays import Floats
from bayesrace.predictive import Predictive, describe_extent, describe_model
from bayesrace.results.designs import bind_design
from bayesrace.results.display import CellTable
from bayesrace.results.pointwise import log_predictive_density
from bayesrace.results.ranking import within_groups
from bayesrace.results.storage import SavedEstimates, current_versions, write_fit


@dataclass(frozen=True, repr=False)
class SearchDiagnostics:
    """`failed` names the participants whose search did not end at a maximum.

    After two steps, `distorted` names those whose rho and eta had to explain a guess or omission.
    """

    failed: tuple[str, ...]
    two_step: bool = False
    distorted: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return self.advice

    @property
    def converged(self) -> bool:
        return not self.failed

    @property
    def advice(self) -> str:
        steps = (
            "The fit was in two steps: rho and eta come from the trials with several signals, and "
            "all else from the other trials."
        )
        lines = self._verdict, steps * self.two_step, self.distortion
        return "\n".join(filter(None, lines))

    @property
    def distortion(self) -> str:
        return bool(self.distorted) * (
            f"Do not report rho and eta for {listing(self.distorted)}: some of their trials with "
            "several signals look like guesses or omissions, for which the first step left no "
            "room. Fit jointly."
        )

    @property
    def _verdict(self) -> str:
        if self.converged:
            return "Converged: every participant's search ended at a maximum."
        return (
            f"NOT CONVERGED: the search did not end at a maximum for {listing(self.failed)}.\n"
            "Do not report their estimates. Try more starts, a simpler model or a Bayesian fit."
        )


class MaximisedFit(Predictive):
    """All of `MLFit` but its pages, for the code on which those are built."""

    def __init__(
        self,
        model: Fittable,
        design: Design,
        estimates: xr.Dataset,
        versions: dict[str, str] | None = None,
    ) -> None:
        _check_belongs(design, estimates)
        self.two_step = bool(estimates.attrs.get("two_step"))
        if self.two_step and not isinstance(design, TwoStepDesign):
            design = TwoStepDesign(design)
        self.versions = versions or current_versions()
        self.model, self.trials = model, design.trials
        self.design, self.estimates = design, estimates
        whole = totals(estimates, np.arange(len(self.trials)), self.name)
        self.deviance, self.aic, self.bic = whole["deviance"], whole["aic"], whole["bic"]
        self.parameters = whole["parameters"]
        self._table = within_groups(
            self.trials.frame,
            ["participant"],
            lambda rows: pd.DataFrame([totals(estimates, rows, self.name)]),
        )
        failed = tuple(self._table["participant"][~self._table["converged"]])
        self.diagnostics = SearchDiagnostics(failed, self.two_step, _distorted(design, estimates))

    def __repr__(self) -> str:
        estimates = self.estimates
        unidentified = int((estimates["estimable"] & ~estimates["identified"]).sum())
        return (
            f"{'Two-step maximum' if self.two_step else 'Maximum'}-likelihood fit of "
            f"{describe_model(self.model)} to {describe_extent(self.trials)}.\n"
            f"Deviance {self.deviance:.1f}, AIC {self.aic:.1f}, "
            f"BIC {self.bic:.1f}, with {self.parameters} parameters. Estimates on a boundary: "
            f"{int(estimates['boundary'].sum())}; not identified: {unidentified}.\n"
            f"{self.diagnostics.advice}"
        )

    @property
    def seed(self) -> int:
        return int(self.estimates.attrs["seed"])

    @property
    def table(self) -> pd.DataFrame:
        """Each `participant`'s `n`, `deviance`, `aic`, `bic`, `parameters` and `converged`."""
        return self._checked(self._table.copy())

    def participants(self) -> pd.DataFrame:
        """Each participant's `estimate` of each free cell, on the natural scale.

        `boundary` marks one at an end of its range. Where `identified` is false, the estimate is
        only where the search stopped, and others fit as well: do not report it. It is missing
        where the participant's trials say nothing about the cell.
        """
        return self._checked(CellTable(participant_table(self.design, self.estimates)))

    def summary(self) -> pd.DataFrame:
        """For each cell, how many `participants` have an identified estimate, and of those the
        `median`, `minimum` and `maximum`; then how many are `on_boundary` and `unidentified`.
        """
        return self._checked(
            CellTable(summary_table(participant_table(self.design, self.estimates)))
        )

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write one netCDF file, which `load` reads. It appears whole or not at all."""
        saved = SavedEstimates(self.model.to_dict(), self.trials, self.estimates, self.versions)
        write_fit(saved, path, overwrite)

    def log_density(self, trials: Trials) -> Floats:
        return log_predictive_density(self._bind(trials), self._coefficients(1))

    def _bind(self, design: Trials | pd.DataFrame | None) -> Binding:
        if design is None:
            return self.design.binding
        binding = bind_design(self.design, design)
        _refuse_unseen_cells(self.design, binding)
        return binding

    def _coefficients(self, draws: int) -> Floats:
        return np.tile(self.estimates["coefficients"].to_numpy(), (draws, 1, 1))


def _distorted(design: Design, estimates: xr.Dataset) -> tuple[str, ...]:
    if not isinstance(design, TwoStepDesign) or design.free.keys().isdisjoint(INTERACTIONS):
        return ()
    rows = design.unexplained(estimates["coefficients"].to_numpy())
    return tuple(design.trials.frame["participant"].iloc[rows].unique())


def _check_belongs(design: Design, estimates: xr.Dataset) -> None:
    """Coefficients from a release that coded formulas otherwise would mean other values."""
    coefficients = estimates["coefficients"].to_numpy()
    if coefficients.shape != (len(design.trials.participants), design.size) or not np.allclose(
        trial_deviances(design, coefficients), estimates["deviance"], 1e-6, 1e-6
    ):
        raise InputError("The estimates do not give their recorded deviance. Fit again.")


def _refuse_unseen_cells(design: Design, new: Binding) -> None:
    """Without a group to borrow from, a participant has no values beyond their own trials."""
    owners = [(each, participant_of_condition(design, each)) for each in (design.binding, new)]
    for participant, who in enumerate(design.trials.participants):
        for name in design.free:
            fitted, wanted = (
                free_rows(design, binding, name, participant, owner == participant)[1]
                for binding, owner in owners
            )
            if not determined(wanted, row_space(fitted)).all():
                raise InputError(
                    f"The trials of {who} do not determine {name} for some of the design's rows. "
                    "Leave those rows out, or use a hierarchical fit."
                )
