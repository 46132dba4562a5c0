"""Set one fit's estimates beside the true values, a row for each quantity."""

from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.fit import Fit
from bayesrace.ml_fit import MLFit
from bayesrace.numerics.arrays import Floats
from bayesrace.validation.sources import Truth

QUANTITY = ["level", "parameter", "cell"]
_LABELS = [*QUANTITY, "participant"]
# The posterior's variables whose labels, such as "B: rule[OR]", begin with the parameter.
LINK_SCALE = ("group_mean", "group_sd", "correlation")


def flatten(posterior: xr.Dataset) -> tuple[pd.MultiIndex, Floats]:
    """The label of every element of every variable, and their values by draw."""
    labels, blocks = [], []
    for name, variable in posterior.items():
        places = product(*(posterior[dim].to_numpy().tolist() for dim in variable.dims[2:]))
        labels += [_label(str(name), *place) for place in places]
        blocks.append(variable.to_numpy().reshape(np.prod(variable.shape[:2]), -1))
    return pd.MultiIndex.from_tuples(labels, names=_LABELS), np.hstack(blocks)


def _label(variable: str, *place: str) -> tuple[str, ...]:
    if variable == "correlation":
        return variable, variable, place[0], ""
    if variable in LINK_SCALE:
        parameter, _, cell = place[0].partition(": ")
        return variable, parameter, cell or "average", ""
    if len(place) == 1:
        return "group", variable.removesuffix("_group"), place[0], ""
    return "participant", variable, place[1], place[0]


def true_values(truth: Truth) -> pd.Series:
    labels, values = flatten(truth.labelled())
    return pd.Series(values[0], labels, name="truth").dropna()


def pair_draws(fit: Fit, truth: Truth) -> tuple[pd.DataFrame, Floats]:
    """The quantities that both have, with their `truth`, and the fit's values of them by draw."""
    labels, draws = flatten(fit.datatree["posterior"].to_dataset())
    true = true_values(truth).reindex(labels)
    return true.dropna().reset_index(), draws[:, true.notna().to_numpy()]


def describe_draws(rows: pd.DataFrame, draws: Floats, interval: float) -> pd.DataFrame:
    lower, upper = np.quantile(draws, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
    return rows.assign(estimate=draws.mean(axis=0), lower=lower, upper=upper)


def pair_estimates(fit: MLFit, truth: Truth) -> pd.DataFrame:
    """Participants' rows. There is no interval, and no estimate where it is not identified."""
    # Both list the parameters in turn, by participant and then by cell.
    rows = true_values(truth).reset_index().query("level == 'participant'")
    table = fit.participants()
    estimate = table["estimate"].where(table["identified"]).to_numpy()
    return rows.assign(estimate=estimate, lower=np.nan, upper=np.nan)


def covered(estimates: pd.DataFrame) -> pd.Series:
    """1 or 0, and missing where there is no interval."""
    inside = estimates["truth"].between(estimates["lower"], estimates["upper"])
    return inside.astype(float).where(estimates["lower"].notna())


def clustered_mean(values: pd.Series, table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each group's `mean` over data sets, and its `sem`: one data set's rows are related."""
    within = values.groupby([table[name] for name in (*by, "dataset")], sort=False).mean()
    return within.groupby(by, sort=False).agg(["mean", "sem"])
