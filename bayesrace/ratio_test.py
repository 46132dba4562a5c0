"""`likelihood_ratio`: whether a model's extra parameters improve on a special case of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, stats
from scipy.sparse import csgraph

from bayesrace.errors import ConvergenceWarning, InputError, listing, warn
from bayesrace.ml.information import totals
from bayesrace.ml.nesting import check_nested
from bayesrace.ml_fit import MLFit
from bayesrace.numerics.arrays import Indices
from bayesrace.results.alignment import align
from bayesrace.results.ranking import grouping_columns, within_groups

# Two searches that reach the same maximum can differ by this much in deviance.
_SLACK = 0.01
_LOCAL_MAXIMUM = "The simpler model fits better, in whole or part, so a search missed its maximum."


def likelihood_ratio(
    simple: MLFit,
    complex: MLFit,  # noqa: A002
    by: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Test a maximum-likelihood fit against one of a model in which it is nested.

    Parameters
    ----------
    by
        Columns, such as ``"participant"``, within which to test. No parameter may span two groups.

    Returns
    -------
    DataFrame
        Any `by` columns; `chi_square`, the drop in deviance; `df`; `p_value`; `converged`; and a
        `note` wherever the chi-square distribution does not strictly apply.
    """
    for fit in (simple, complex):
        if not isinstance(fit, MLFit):
            raise InputError(
                f"likelihood_ratio takes fits from model.fit_ml, but got a {type(fit).__name__}."
            )
    columns = grouping_columns(by, simple.trials.frame)
    aligned = align(simple.trials, complex.trials, (simple.name, complex.name))
    on_boundary = check_nested(simple.design, complex.design, aligned)
    if complex.parameters <= simple.parameters:
        raise InputError("The second model has no more parameters than the first: nothing to test.")
    missed = _missed_maximum(simple.estimates, complex.estimates.isel(trial=aligned))

    def test(rows: Indices) -> pd.DataFrame:
        null = totals(simple.estimates, rows, repr(simple.name))
        full = totals(complex.estimates, aligned[rows], repr(complex.name))
        drop, df = null["deviance"] - full["deviance"], full["parameters"] - null["parameters"]
        held = [name for name, trials in on_boundary.items() if trials[rows].any()]
        sound = drop > -_SLACK
        found = sound and not missed[rows].any()
        row = {
            "chi_square": max(drop, 0.0) if sound else drop,
            "df": df,
            "p_value": stats.chi2.sf(drop, df) if sound and df > 0 else np.nan,
            "converged": found and null["converged"] and full["converged"],
            "note": _note(held, "q" in complex.design.free) if found else _LOCAL_MAXIMUM,
        }
        return pd.DataFrame([row])

    table = within_groups(simple.trials.frame, columns, test)
    people = within_groups(simple.trials.frame, ["participant"], test)
    if len(failed := people["participant"][~people["converged"]]):
        if not columns:
            table["converged"] = False
        warn(
            f"NOT CONVERGED for {listing(failed)}: a search failed, or the simpler model fits "
            "better. Do not report this test; fit again with more starts.",
            ConvergenceWarning,
        )
    return table


def _missed_maximum(simple: xr.Dataset, other: xr.Dataset) -> np.ndarray:
    """Each trial's verdict, from the smallest set of trials that neither model ties to the rest.

    In any larger sum, gains elsewhere can hide a search that ended behind the simpler model's.
    """
    ours = simple["part_of_trial"].to_numpy()
    theirs = other["part_of_trial"].to_numpy() + ours.max() + 1
    ties = sparse.coo_array((np.ones(len(ours)), (ours, theirs)), (theirs.max() + 1,) * 2)
    piece = csgraph.connected_components(ties, directed=False)[1][ours]
    drop = np.bincount(piece, simple["deviance"].to_numpy() - other["deviance"].to_numpy())
    return drop[piece] <= -_SLACK


def _note(held: list[str], has_q: bool) -> str:
    if not held:
        return ""
    note = (
        f"The simpler model has {listing(held)} on a boundary, which makes chi-square conservative."
    )
    if "p" in held and has_q:
        note += " At p = 1, q is unidentified, so df is only nominal."
    return note
