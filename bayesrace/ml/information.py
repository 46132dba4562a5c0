"""Deviance, AIC and BIC of any whole parts of a fit, as in Bushmakin et al. (2017), section 4.1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import log_softmax

from bayesrace.errors import InputError, ReliabilityWarning, listing, warn
from bayesrace.numerics.arrays import Indices


def totals(estimates: xr.Dataset, rows: Indices, name: str) -> dict[str, Any]:
    """Over several participants, BIC charges each parameter the log of all their trials."""
    of_trial = estimates["part_of_trial"].to_numpy()
    parts = np.unique(of_trial[rows])
    if np.bincount(of_trial)[parts].sum() != len(rows):
        raise InputError(
            f"In {name}, some parameters are shared between the groups of by=, so a group has no "
            "parameter count of its own. Group by participant, or fit each group's trials apart."
        )
    deviance = float(estimates["deviance"].to_numpy()[rows].sum())
    parameters = int(estimates["parameters"].to_numpy()[parts].sum())
    return {
        "n": len(rows),
        "deviance": deviance,
        "aic": deviance + 2 * parameters,
        "bic": deviance + parameters * float(np.log(len(rows))),
        "parameters": parameters,
        "converged": bool(estimates["converged"].to_numpy()[parts].all()),
    }


def rank_by_information(
    estimates: Mapping[str, xr.Dataset], criterion: str, rows: Indices
) -> pd.DataFrame:
    """Best first, with Akaike or Schwarz weights (Wagenmakers & Farrell, 2004)."""
    _check_steps(estimates)
    table = pd.DataFrame(
        [{"model": name} | totals(each, rows, repr(name)) for name, each in estimates.items()]
    ).sort_values(criterion, kind="stable")
    difference = table[criterion] - table[criterion].min()
    log_weight = log_softmax(-0.5 * difference.to_numpy())
    table.insert(1, "rank", np.arange(len(table)))
    added = {
        f"{criterion}_diff": difference,
        "weight": np.exp(log_weight),
        "log_weight": log_weight,
    }
    return table.drop(columns="converged").assign(**added, converged=table["converged"])


def _check_steps(estimates: Mapping[str, xr.Dataset]) -> None:
    two_step = [name for name, each in estimates.items() if each.attrs.get("two_step")]
    if 0 < len(two_step) < len(estimates):
        raise InputError(
            f"Only some of these fits are two-step ({listing(two_step)}), and that alone raises "
            "their deviance. Fit every model jointly, without two_step."
        )
    if two_step:
        warn(
            "In two-step fits rho and eta also absorb the first step's errors, so AIC and BIC "
            "favour models that have them. To choose a model, fit jointly.",
            ReliabilityWarning,
        )
