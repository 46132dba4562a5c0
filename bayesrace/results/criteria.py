"""PSIS-LOO and WAIC, from one pass over the real trials."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.design.design import Design
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.results.draws import count_draws, recover_coefficients, spread_draws
from bayesrace.results.pointwise import map_chunks
from bayesrace.results.psis import LEAST_DRAWS, good_k, leave_one_out

MOST_DRAWS = 4000
# Above this, a trial's WAIC is unreliable (Vehtari, Gelman & Gabry, 2017).
MOST_P_WAIC = 0.4
_SCORES = ("elpd_loo", "p_loo", "pareto_k", "elpd_waic", "p_waic")
# Few enough trials that their draws stay in the processor's cache.
_BLOCK_TRIALS = 32


def score_trials(design: Design, posterior: xr.Dataset, convergence: pd.DataFrame) -> xr.Dataset:
    """Both criteria for each trial, from at most `MOST_DRAWS` evenly spaced draws."""
    n_draws = min(count_draws(posterior), MOST_DRAWS)
    if n_draws < LEAST_DRAWS:
        raise InputError(f"LOO and WAIC need {LEAST_DRAWS} draws or more, but there are {n_draws}.")
    # It only sets the length of the tail, so the ESS that is already known serves.
    efficiency = float(np.fmin(convergence["ess_bulk"].mean() / n_draws, 1))

    def score(rows: Indices, chunk: Floats) -> Floats:
        blocks = (slice(at, at + _BLOCK_TRIALS) for at in range(0, len(rows), _BLOCK_TRIALS))
        return np.hstack([_score(chunk[:, x].T.copy(), rows[x], efficiency) for x in blocks])

    coefficients = recover_coefficients(design, posterior, spread_draws(posterior, n_draws))
    scores = map_chunks(design.binding, coefficients, score, len(_SCORES))
    return xr.Dataset(
        {name: ("trial", values) for name, values in zip(_SCORES, scores, strict=True)},
        {"trial": np.arange(len(design.trials))},
        {"n_draws": n_draws, "r_eff": efficiency},
    )


def _score(log_likelihood: Floats, rows: Indices, efficiency: float) -> Floats:
    mean, most = log_likelihood.mean(axis=1), log_likelihood.max(axis=1)
    impossible = ~np.isfinite(mean)
    if impossible.any():
        raise InputError(
            f"Rows {listing(rows[impossible])} of the trials are impossible under some draws, so "
            "LOO and WAIC are undefined. Fit again with lapse=True, or with compress=False."
        )
    elpd_loo, pareto_k = leave_one_out(log_likelihood, efficiency)
    # In place, since passes over the draws are most of the work.
    work = log_likelihood - mean[:, None]
    p_waic = np.vecdot(work, work) / (work.shape[1] - 1)
    np.subtract(log_likelihood, most[:, None], out=work)
    within_sample = most + np.log(np.exp(work, out=work).mean(axis=1))
    return np.array([elpd_loo, within_sample - elpd_loo, pareto_k, within_sample - p_waic, p_waic])


def standard_error(by_trial: Floats) -> Floats:
    """Of the sum over the last axis. One trial has none."""
    n = by_trial.shape[-1]
    return by_trial.std(axis=-1) * (n / math.sqrt(n - 1) if n > 1 else math.nan)


def unreliable(scores: xr.Dataset, criterion: str) -> np.ndarray:
    """Whether each trial fails the criterion's own check."""
    name, limit = _check(scores, criterion)
    return scores[name].to_numpy() > limit


def describe_unreliable(scores: xr.Dataset, criterion: str) -> str:
    """Name the trials that fail the criterion's check, worst first."""
    name, limit = _check(scores, criterion)
    failed = scores[name].to_series()[unreliable(scores, criterion)].sort_values(ascending=False)
    rows = listing((f"{row} ({value:.2f})" for row, value in failed.items()), 5)
    remedy = "LOO is more robust"
    if criterion == "loo":
        remedy = "See fit.influential_trials(), and use K-fold: br.kfold(fit), or criterion='kfold'"
    return (
        f"{criterion.upper()} may be too optimistic for {len(failed)} of {scores.sizes['trial']} "
        f"trials, whose {name} is above {limit:.2f}: rows {rows}. {remedy}."
    )


def _check(scores: xr.Dataset, criterion: str) -> tuple[str, float]:
    if criterion == "loo":
        return "pareto_k", good_k(int(scores.attrs["n_draws"]))
    return "p_waic", MOST_P_WAIC
