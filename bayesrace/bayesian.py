"""A model's posterior, with everything that can be read from it."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.data import Trials
from bayesrace.design.binding import Binding
from bayesrace.errors import ReliabilityWarning, check_whole, warn
from bayesrace.fitter import Fittable
from bayesrace.inference.diagnostics import Diagnostics
from bayesrace.model.priors import Hierarchy
from bayesrace.numerics.arrays import Floats
from bayesrace.predictive import Predictive, describe_extent, describe_model
from bayesrace.results import criteria
from bayesrace.results.causes import classify_trials
from bayesrace.results.contrasts import contrast_table
from bayesrace.results.designs import bind_design
from bayesrace.results.display import CellTable
from bayesrace.results.draws import count_draws, recover_coefficients, spread_draws
from bayesrace.results.pointwise import log_likelihood_matrix, log_predictive_density
from bayesrace.results.storage import SavedFit, current_versions, write_fit
from bayesrace.results.tables import Tables, clear_of
from bayesrace.results.weights import Request

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData
    from matplotlib.figure import Figure


class BayesianFit(Predictive):
    """All of `Fit` but its pages, for the code on which those are built."""

    def __init__(
        self,
        model: Fittable,
        hierarchy: Hierarchy,
        datatree: xr.DataTree,
        diagnostics: Diagnostics,
        *,
        scores: xr.Dataset | None = None,
        versions: dict[str, str] | None = None,
    ) -> None:
        self.versions = versions or current_versions()
        self.model, self.trials, self.diagnostics = model, hierarchy.design.trials, diagnostics
        self.datatree = datatree.copy()
        self.datatree["observed_data"] = _observed_data(self.trials)
        self._hierarchy, self._design, self._scores = hierarchy, hierarchy.design, scores
        self._posterior = datatree["posterior"].to_dataset()

    def __repr__(self) -> str:
        sizes = self._posterior.sizes
        return (
            f"Fit of {describe_model(self.model)} to {describe_extent(self.trials)}: "
            f"{sizes['chain']} chains of {sizes['draw']} draws.\n"
            f"{self.diagnostics.advice}"
        )

    @property
    def hierarchy(self) -> Hierarchy:
        """The model's formulas and priors, applied to these trials."""
        return self._hierarchy

    @property
    def seed(self) -> int:
        return int(self.datatree["sample_stats"].attrs["seed"])

    def summary(self, statistic: str = "median", interval: float = 0.95) -> pd.DataFrame:
        """The group's value of each free cell, on the natural scale.

        Parameters
        ----------
        statistic
            What to estimate about the population of people: its ``"median"``, ``"mean"`` or
            ``"sd"``. Without partial pooling only the default works, and the `statistic` column
            names what stands in for it.
        interval
            The probability between `lower` and `upper`, with equal tails.

        Returns
        -------
        DataFrame
            `parameter`, its factors, `statistic`, and that statistic's posterior `mean`, `sd`,
            `lower`, `upper`, `ess_bulk` and `r_hat`. A factor with one of those names gets
            `_level` added.
        """
        return self._checked(CellTable(self._tables(interval).group(statistic)))

    def participants(self, interval: float = 0.95) -> pd.DataFrame:
        """Each participant's value of each free cell, laid out as `summary` is.

        It adds group-level predictors, and the number of their `trials` in the cell. Where that
        is 0, the estimate comes from the group and from their other cells.
        """
        return self._checked(CellTable(self._tables(interval).participants()))

    def correlations(self, interval: float = 0.95) -> pd.DataFrame:
        """How link-scale coefficients correlate over people, with ``covariance="full"``."""
        return self._checked(self._tables(interval).correlations())

    def contrast(
        self,
        parameter: str,
        levels: Mapping[str, object] | None = None,
        /,
        *,
        by: str | Sequence[str] = (),
        interval: float = 0.95,
        **named_levels: object,
    ) -> pd.DataFrame:
        """A difference between cells, draw by draw, for the group and for each participant.

        ``fit.contrast("B", rule=("AND", "OR"))`` is AND minus OR on the natural scale. A second
        pair gives the interaction, and a single level selects. Cells are averaged with equal
        weights over the factors that are not named. Fixed cells take part at their fixed value.

        Parameters
        ----------
        parameter
            A parameter, or ``"mean_rate"``: the mean of the rate after truncation.
        levels
            The same as the keywords, for a factor whose name cannot be one.
        by
            Factors to split by: each of their levels gets its own contrast.

        Returns
        -------
        DataFrame
            The group's rows, whose `participant` is missing, and then each participant's.
            `contrast`, `averaged_over` and `statistic` say what was computed. Beside the columns of
            `summary` are the probabilities `p_positive` and `p_negative`, and the fewest `trials`
            that the participant has in any of the cells.
        """
        request = Request.of(levels, named_levels, by)
        return self._checked(CellTable(contrast_table(self._tables(interval), parameter, request)))

    def classify_trials(self, *, draws: int = 1000) -> pd.DataFrame:
        """`trials.frame`, with the posterior probability of each way that a trial could arise.

        `p_followed` is for following the rule, `p_only_<channel>` for answering from that channel
        alone, and `p_lapse` for a guess. A model has the columns of its own causes, which sum to 1.
        They are averages over at most `draws` evenly spaced draws.
        """
        check_whole("draws", draws, 1)
        coefficients = self._coefficients(min(draws, count_draws(self._posterior)))
        return self._checked(classify_trials(self._design.binding, coefficients))

    def plot_forest(
        self, parameters: str | Sequence[str] | None = None, *, interval: float = 0.95
    ) -> "Figure":
        """Each participant's estimate and the group's, with a panel for each free cell.

        By default the parameters are `p` and `q` or, in a model without those, all that are free.
        """
        from bayesrace.plots.forest import plot_forest

        return self._checked(plot_forest(self._tables(interval), parameters))

    def loo(self) -> "ELPDData":
        """PSIS-LOO, leaving out one trial at a time, from at most 4,000 evenly spaced draws."""
        return self._checked(self._criterion("loo"))

    def waic(self) -> "ELPDData":
        """WAIC as an elpd, so higher is better, from the same draws as `loo`."""
        return self._checked(self._criterion("waic"))

    @property
    def scores(self) -> xr.Dataset:
        """Each trial's `elpd_loo`, `p_loo`, `pareto_k`, `elpd_waic` and `p_waic`, computed once."""
        if self._scores is None:
            convergence = self.diagnostics.table
            self._scores = criteria.score_trials(self._design, self._posterior, convergence)
        return self._scores.copy(deep=True)

    def influential_trials(self) -> pd.DataFrame:
        """The rows of `trials.frame` whose `pareto_k` is too high for LOO, worst first."""
        frame, scores = self.trials.frame, self.scores
        table = frame.set_axis(clear_of(["pareto_k"], list(frame)), axis=1)
        table = table.assign(pareto_k=scores["pareto_k"].to_numpy())
        return table[criteria.unreliable(scores, "loo")].sort_values("pareto_k", ascending=False)

    def log_likelihood(self) -> xr.DataArray:
        """By chain, draw and trial, for ArviZ. It takes 8 bytes for each; `loo` does without it."""
        posterior, dims = self._posterior, ("chain", "draw", "trial")
        coefficients = self._coefficients(count_draws(posterior))
        matrix = log_likelihood_matrix(self._design.binding, coefficients)
        coords = posterior["chain"], posterior["draw"], np.arange(len(self.trials))
        by_chain = matrix.reshape(posterior.sizes["chain"], posterior.sizes["draw"], -1)
        return xr.DataArray(by_chain, dict(zip(dims, coords, strict=True)), dims, "log_likelihood")

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write one netCDF file, which `load` reads. It appears whole or not at all."""
        model = self.model.to_dict()
        saved = SavedFit(
            model, self.trials, self.datatree, self.diagnostics, self._scores, self.versions
        )
        write_fit(saved, path, overwrite)

    def log_density(self, trials: Trials) -> Floats:
        draws = min(count_draws(self._posterior), criteria.MOST_DRAWS)
        return log_predictive_density(self._bind(trials), self._coefficients(draws))

    def _bind(self, design: Trials | pd.DataFrame | None) -> Binding:
        return self._design.binding if design is None else bind_design(self._design, design)

    def _coefficients(self, draws: int) -> Floats:
        chosen = spread_draws(self._posterior, draws)
        return recover_coefficients(self._design, self._posterior, chosen)

    def _tables(self, interval: float) -> Tables:
        return Tables(self._hierarchy, self._posterior, self.diagnostics.table, interval)

    def _criterion(self, criterion: str) -> "ELPDData":
        from bayesrace.results.elpd import as_elpd_data

        result = as_elpd_data(self.scores, criterion)
        if result.warning:
            message = criteria.describe_unreliable(self.scores, criterion)
            warn(message, ReliabilityWarning)
        return result


def _observed_data(trials: Trials) -> xr.Dataset:
    frame = trials.frame
    legend = ", ".join(f"{code}: {label}" for code, label in enumerate(trials.responses))
    codes = frame["response"].cat.codes.to_numpy(copy=True)
    return xr.Dataset(
        {
            "rt": ("trial", frame["rt"].to_numpy(float, copy=True), {"units": "s"}),
            "response": ("trial", codes, {"codes": f"-1: no response, {legend}"}),
        },
        {"trial": np.arange(len(frame))},
    )
