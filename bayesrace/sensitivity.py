"""`prior_sensitivity`: which estimates would move if the priors were a little stronger."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense_summary

from bayesrace.errors import InputError
from bayesrace.evidence.group import read_draws
from bayesrace.fit import Fit
from bayesrace.inference.target import Target
from bayesrace.numerics.arrays import Floats
from bayesrace.predictive import warn_unless_converged
from bayesrace.results.display import CellTable
from bayesrace.results.draws import count_draws
from bayesrace.results.tables import Tables, clear_of

_COLUMNS = ["prior", "likelihood", "diagnosis"]
_BATCH_DRAWS = 250


def prior_sensitivity(
    fit: Fit, statistic: str = "median", *, participants: bool = False
) -> pd.DataFrame:
    """ArviZ's power-scaling diagnosis (Kallioinen et al., 2024), without refitting.

    Under partial pooling it scales the priors of the group's means, SDs and correlations, and not
    the distribution of participants around the group, which is part of the model.

    Parameters
    ----------
    statistic
        As for `Fit.summary`, whose rows the table has.
    participants
        Whether to give the rows of `Fit.participants` instead.

    Returns
    -------
    DataFrame
        The columns that name each row; how far its posterior moves as the `prior` and as the
        `likelihood` are raised to a power, where 0.05 or more counts as sensitive; and `diagnosis`.
    """
    if not isinstance(fit, Fit):
        raise InputError(
            "prior_sensitivity takes a Bayesian fit, from model.fit or br.load, but got a "
            f"{type(fit).__name__}."
        )
    if participants and statistic != "median":
        raise InputError(f"statistic={statistic!r} describes the group: drop participants=True.")
    posterior = fit.datatree["posterior"].to_dataset()
    tables = Tables(fit.hierarchy, posterior, fit.diagnostics.table, 0.95)
    free = fit.hierarchy.design.free.values()
    if participants:
        table, draws = tables.participant_rows(), map(tables.participant_draws, free)
    else:
        table = tables.group_rows(statistic)
        draws = map(partial(tables.group_draws, statistic=statistic), free)
    shape, dims = (posterior.sizes["chain"], posterior.sizes["draw"]), ("chain", "draw")
    values = np.hstack(list(draws)).reshape(*shape, -1)
    prior, likelihood = _log_densities(Target.of(fit.hierarchy), posterior).reshape(2, *shape)
    groups = {
        "posterior": xr.Dataset({"value": ((*dims, "row"), values)}, {"row": table.index}),
        "log_prior": xr.Dataset({"prior": (dims, prior)}),
        "log_likelihood": xr.Dataset({"trials": (dims, likelihood)}),
    }
    with warnings.catch_warnings():
        # ArviZ's own use of xarray, which a user can do nothing about.
        warnings.filterwarnings("ignore", "DataTree.ds is deprecated", FutureWarning)
        found = psense_summary(xr.DataTree.from_dict(groups), sample_dims=dims, round_to=15)
    table.columns = clear_of(_COLUMNS, list(table))
    warn_unless_converged(fit)
    return CellTable(table).assign(**{name: found[name].to_numpy() for name in _COLUMNS})


def _log_densities(target: Target, posterior: xr.Dataset) -> Floats:
    """The top-level prior with its taper, and then the exact likelihood, by draw."""
    found = np.empty((2, count_draws(posterior)))
    for start in range(0, found.shape[1], _BATCH_DRAWS):
        draws = np.arange(start, min(start + _BATCH_DRAWS, found.shape[1]))
        groups, coefficients = read_draws(target, posterior, draws)
        if target.pooled:
            found[0, draws] = groups.log_stated_prior()
        else:
            found[0, draws] = groups.log_density(coefficients[:, :, None]).sum(axis=(1, 2))
        values = target.value_map(coefficients)
        found[0, draws] += target.hierarchy.taper.log_weights(values).sum(axis=1)
        found[1, draws] = [*map(target.likelihood.total, values)]
    if not np.isfinite(found).all():
        raise InputError(
            "Some trials are impossible under some draws, so the likelihood cannot be scaled. "
            "Fit again with lapse=True, or with compress=False."
        )
    return found
