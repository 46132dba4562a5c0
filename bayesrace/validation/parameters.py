"""`recover_parameters`: how well a design lets a model's parameters be estimated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.values import Values
from bayesrace.errors import InputError, check_probability, check_whole, listing
from bayesrace.fit import Fit
from bayesrace.fitter import Fitter
from bayesrace.ml_fit import MLFit
from bayesrace.tasks.checkpoints import Checkpoint, Folder
from bayesrace.tasks.running import Workers
from bayesrace.validation import scoring
from bayesrace.validation.scoring import QUANTITY, clustered_mean
from bayesrace.validation.sizing import Counts, plans
from bayesrace.validation.sources import Origin, Source, Truth
from bayesrace.validation.study import DATASET, SIZE, Job, Record, Study, run_study, stack_records

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ParameterRecovery(Study):
    """What `recover_parameters` returns.

    Attributes
    ----------
    estimates
        A row for each quantity of each data set: its `truth`, `estimate` (the posterior mean),
        `lower` and `upper`. The `level` is ``"group"`` or ``"participant"``, on the natural scale,
        or ``"group_sd"`` or ``"correlation"``, on the link scale.
    """

    estimates: pd.DataFrame
    interval: float

    def __repr__(self) -> str:
        level = self._rows(None, None)["level"].iloc[0]
        table = self.summary(level).drop(columns="level")
        shown = table.to_string(index=False, float_format="{:.3f}".format)
        intervals = f", with {self.interval:.0%} intervals" * ("coverage" in table)
        return f"Recovery of {level} values{intervals}.\n{shown}\n{self.account}"

    def summary(self, level: str | None = None) -> pd.DataFrame:
        """For each size and cell, at one level or at all: how far estimates lie from the truth.

        It has `bias`, `rmse`, the `correlation` of estimates with true values where those vary, and
        the intervals' `coverage` and mean `width`. `bias_se` and `coverage_se` are Monte Carlo
        errors. `unidentified` is the share of maximum-likelihood estimates that had to be left out.
        """
        rows, by = self.estimates if level is None else self._rows(None, level), SIZE + QUANTITY
        error, groups = rows["estimate"] - rows["truth"], rows.groupby(by, sort=False)

        def mean(values: pd.Series) -> pd.DataFrame:
            return clustered_mean(values, rows, by)

        bias, coverage = mean(error), mean(scoring.covered(rows))
        columns = {
            "datasets": groups["dataset"].nunique(),
            "bias": bias["mean"],
            "bias_se": bias["sem"],
            "rmse": np.sqrt(mean(error**2)["mean"]),
            "correlation": groups[["truth", "estimate"]].apply(_correlation),
        }
        if rows["lower"].notna().any():
            columns |= {"coverage": coverage["mean"], "coverage_se": coverage["sem"]}
            columns["width"] = mean(rows["upper"] - rows["lower"])["mean"]
        else:
            columns["unidentified"] = mean(rows["estimate"].isna())["mean"]
        return pd.DataFrame(columns).reset_index()

    def power(
        self,
        parameter: str,
        *,
        below: float | None = None,
        above: float | None = None,
        level: str = "group",
    ) -> pd.DataFrame:
        """How often each cell's whole interval lies `below` a value or `above` one, by size."""
        if self.estimates["lower"].isna().all():
            raise InputError("Maximum likelihood gives no intervals. Use recover_models for power.")
        if (below is None) == (above is None) or not isinstance(below or above or 0, Real):
            raise InputError("Give one number, as below= or as above=.")
        rows = self._rows(parameter, level)
        clear = rows["upper"] < below if above is None else rows["lower"] > above
        power = clustered_mean(clear.astype(float), rows, SIZE + QUANTITY)
        return power.set_axis(["power", "power_se"], axis=1).reset_index()

    def plot(
        self, parameters: str | Sequence[str] | None = None, *, level: str | None = None
    ) -> "Figure":
        """Estimates against true values, with a panel for each cell and a colour for each size."""
        from bayesrace.plots.validation import plot_recovery

        return plot_recovery(self._rows(parameters, level), self.interval)

    def _rows(self, parameters: str | Sequence[str] | None, level: str | None) -> pd.DataFrame:
        """By default the group's, if there is one."""
        rows, levels = self.estimates, list(self.estimates["level"].unique())
        level = level or ("group" if "group" in levels else "participant")
        if level not in levels:
            raise InputError(f"level is one of {listing(map(repr, levels))}, not {level!r}.")
        rows = rows[rows["level"] == level]
        known = list(rows["parameter"].unique())
        wanted = [parameters] if isinstance(parameters, str) else list(parameters or known)
        if unknown := [name for name in wanted if name not in known]:
            raise InputError(f"There is no free {listing(unknown)}, only {listing(known, 12)}.")
        return rows[rows["parameter"].isin(wanted)]


def recover_parameters(
    model: Origin,
    design: Trials | None = None,
    *,
    values: Values | None = None,
    participants: Counts = None,
    trials: Counts = None,
    datasets: int = 50,
    method: str = "bayes",
    interval: float = 0.9,
    seed: int | None = None,
    executor: Workers = None,
    checkpoint: Folder = None,
    progress: bool = True,
    **options: Any,
) -> ParameterRecovery:
    """Simulate data sets at known values, fit each, and set the estimates beside the truth.

    Parameters
    ----------
    model
        A model (or its name or file), whose prior gives the true values. Or a fit: a hierarchical
        one gives new people from a posterior draw's population, and any other its own people.
    design
        The trials to simulate, from `read_design` or `read_trials`. By default, the fit's.
    values
        True values for any of the parameters, as `Model.simulate` takes them, such as
        ``{"p": 0.9}``. They replace those of the prior or the fit.
    participants, trials
        Other numbers of participants, and of trials for each. Lists give every combination.
    datasets
        How many to simulate at each size. A checkpoint can be resumed with more.
    method, seed, executor, checkpoint, **options
        As in `fit_models`.
    """
    source, fitter = Source.of(model, design, values), Fitter(method, options)
    check_whole("datasets", datasets, 1)
    check_probability("interval", interval)
    sized = plans([source.design], participants, trials)
    settings = fitter.settings | {"study": "parameters", "interval": interval}
    inputs = source.inputs | {"data": [plan.trials for plan in sized], "settings": settings}
    kept = Checkpoint(checkpoint, seed, inputs)
    jobs: dict[tuple[int, ...], Job] = {
        (*plan.size, dataset): Job(truth, source.model, partial(_reduce, interval))
        for plan in sized
        for dataset, truth in enumerate(source.truths(plan, datasets, kept.seed))
    }
    fits, records = run_study(jobs, DATASET, fitter, kept, executor, progress)
    return ParameterRecovery(fits, kept.seed, stack_records(records), interval)


def _reduce(interval: float, fit: Fit | MLFit, truth: Truth) -> Record:
    if isinstance(fit, MLFit):
        rows = scoring.pair_estimates(fit, truth)
    else:
        rows = scoring.describe_draws(*scoring.pair_draws(fit, truth), interval)
    # The group's cells say the same as its coefficients, on a scale that people read.
    return {"rows": rows[rows["level"] != "group_mean"].to_dict("list")}


def _correlation(pairs: pd.DataFrame) -> float:
    pairs = pairs.dropna()
    varies = len(pairs) > 2 and (pairs.std() > 1e-9).all()
    return pairs["truth"].corr(pairs["estimate"]) if varies else np.nan
