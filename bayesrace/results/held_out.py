"""Sum the log predictive density of trials that a fit has not seen."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.errors import InputError, ReliabilityWarning, listing, warn
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.results.criteria import standard_error
from bayesrace.results.ranking import within_groups


def check_held_out(trials: Trials) -> None:
    if not isinstance(trials, Trials):
        raise InputError(
            f"Scoring takes Trials, from br.read_trials, but got a {type(trials).__name__}."
        )
    if trials.frame["rt"].isna().all():
        raise InputError(
            "These trials have no responses: they are a design, with nothing to score."
        )


def total_score(density: Floats) -> dict[str, float]:
    se = float(standard_error(density)) if np.isfinite(density).all() else np.nan
    return {"n": len(density), "elpd": float(density.sum()), "se": se}


def score_table(trials: Trials, density: Floats, by: Sequence[str]) -> pd.DataFrame:
    if len(impossible := np.flatnonzero(~np.isfinite(density))):
        warn(
            f"Rows {listing(impossible)} of the held-out trials are impossible under this fit, so "
            "their score is minus infinity. A Bayesian fit with lapse=True and omission=True "
            "allows for any trial.",
            ReliabilityWarning,
        )

    def total(rows: Indices) -> pd.DataFrame:
        return pd.DataFrame([total_score(density[rows])])

    return within_groups(trials.frame, by, total)
