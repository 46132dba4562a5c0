"""Rank models by their scores, over all trials or within groups of them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy import optimize, special

from bayesrace.design.levels import distinct
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.results.criteria import standard_error, unreliable
from bayesrace.results.tables import clear_of

# Keeps the logarithm finite if the search gives no weight to the only model that fits a trial.
_LEAST_DENSITY = 1e-10


def ranker(
    scores: Mapping[str, xr.Dataset], criterion: str, reference: str | None
) -> Callable[[Indices], pd.DataFrame]:
    """From some trials' rows to the models' ranking on those, best first."""
    elpd, p = (
        np.array([model[f"{kind}_{criterion}"] for model in scores.values()])
        for kind in ("elpd", "p")
    )
    high_k = np.array([unreliable(model, "loo") for model in scores.values()])
    return lambda rows: _rank(list(scores), elpd[:, rows], p[:, rows], high_k[:, rows], reference)


def rank_by_evidence(
    names: Sequence[str], log_ml: Floats, mcse: Floats, reference: str | None = None
) -> pd.DataFrame:
    """Best first, with each model's Bayes factor against the reference, or else the best."""
    order = np.argsort(-log_ml, kind="stable")
    base = order[0] if reference is None else names.index(reference)
    log_bf = log_ml - log_ml[base]
    with np.errstate(over="ignore"):
        bayes_factor = np.exp(log_bf)
    columns = {
        "model": names,
        "rank": np.argsort(order),
        "log_ml": log_ml,
        "mcse": mcse,
        "log_bf": log_bf,
        "log_bf_mcse": np.where(np.arange(len(names)) == base, 0.0, np.hypot(mcse, mcse[base])),
        "bayes_factor": bayes_factor,
        "weight": special.softmax(log_ml),
        "converged": True,
    }
    return pd.DataFrame(columns).iloc[order]


def within_groups(
    frame: pd.DataFrame, by: Sequence[str], tabulate: Callable[[Indices], pd.DataFrame]
) -> pd.DataFrame:
    """A table from each group's rows, stacked, with the `by` columns first."""
    groups, of_trial = distinct(frame, by)
    members = np.split(np.argsort(of_trial, kind="stable"), np.cumsum(np.bincount(of_trial))[:-1])
    tables = [tabulate(rows) for rows in members]
    groups.columns = clear_of([*tables[0], "converged"], by)
    repeated = groups.loc[groups.index.repeat(list(map(len, tables)))].reset_index(drop=True)
    return repeated.join(pd.concat(tables, ignore_index=True))


def grouping_columns(by: str | Sequence[str] | None, frame: pd.DataFrame) -> list[str]:
    columns = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if unknown := [name for name in columns if not isinstance(name, str) or name not in frame]:
        raise InputError(
            f"by= names {listing(map(repr, unknown))}, but the columns of the first fit's trials "
            f"are {listing(frame, 30)}."
        )
    return list(dict.fromkeys(map(str, columns)))


def _rank(
    names: list[str], elpd: Floats, p: Floats, high_k: np.ndarray, reference: str | None
) -> pd.DataFrame:
    order = np.argsort(-elpd.sum(axis=1), kind="stable")
    difference = elpd - elpd[order[0] if reference is None else names.index(reference)]
    columns = {
        "model": names,
        "rank": np.argsort(order),
        "elpd": elpd.sum(axis=1),
        "se": standard_error(elpd),
        "p": p.sum(axis=1),
        "elpd_diff": difference.sum(axis=1),
        "dse": standard_error(difference),
        "weight": stacking_weights(elpd),
        "high_k": high_k.sum(axis=1),
    }
    return pd.DataFrame(columns).iloc[order]


def stacking_weights(elpd: Floats) -> Floats:
    """The mixture of models that predicts best (Yao et al., 2018), from elpd by model and trial."""
    # Scaling each trial by its best model moves no weight, and nothing that matters underflows.
    density = np.exp(elpd - elpd.max(axis=0))

    def loss(weights: Floats) -> tuple[float, Floats]:
        # With the sum as a penalty, the minimum lies on the simplex: bounds are enough.
        mixture = weights @ density + _LEAST_DENSITY
        return weights.sum() - np.log(mixture).mean(), 1 - (density / mixture).mean(axis=1)

    weights = optimize.minimize(
        loss,
        np.full(len(elpd), 1 / len(elpd)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(elpd),
        options={"ftol": 0, "gtol": 1e-10, "maxls": 100},
    ).x
    return weights / weights.sum()
