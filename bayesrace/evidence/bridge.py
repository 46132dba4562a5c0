"""The optimal bridge (Meng and Wong, 1996), and its error (Frühwirth-Schnatter, 2004)."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import optimize, special

from bayesrace.numerics.arrays import Floats


class Estimate(NamedTuple):
    """For each independent part of a posterior, the log of its constant and that log's error."""

    logs: Floats
    errors: Floats
    total_error: float


def bridge(posterior: Floats, proposed: Floats) -> Estimate:
    """From the log ratios of the unnormalised posterior to the proposal.

    Those at the posterior's draws are by chain, draw and part, and the proposal's by draw and part.
    """
    constants, ours, theirs = (
        np.stack(found, axis=-1)
        for found in zip(*map(_part, np.moveaxis(posterior, -1, 0), proposed.T), strict=True)
    )
    # The parts share their chains, so the total's error is not found from theirs.
    ours, theirs = (np.append(x, x.sum(axis=-1, keepdims=True), axis=-1) for x in (ours, theirs))
    effective = array_stats.ess(ours, chain_axis=0, draw_axis=1, method="mean")
    errors = np.sqrt(ours.var(axis=(0, 1)) / effective + theirs.var(axis=0) / len(theirs))
    return Estimate(constants, errors[:-1], float(errors[-1]))


def _part(posterior: Floats, proposed: Floats) -> tuple[float, Floats, Floats]:
    """The log constant, and each side's terms over their mean."""
    # Autocorrelated draws count for less, in the bridge as in its error.
    log_odds = np.log(array_stats.ess(posterior, method="bulk") / len(proposed))

    def log_terms(log_constant: float) -> tuple[Floats, Floats]:
        return (
            special.log_expit(log_constant - posterior - log_odds),
            special.log_expit(proposed - log_constant + log_odds) - log_odds,
        )

    def imbalance(log_constant: float) -> float:
        ours, theirs = map(log_mean_exp, log_terms(log_constant))
        return float(ours - theirs)

    ratios = np.append(posterior, proposed[np.isfinite(proposed)])
    log_constant = optimize.brentq(imbalance, ratios.min() - 50, ratios.max() + 50)
    ours, theirs = (np.exp(terms - log_mean_exp(terms)) for terms in log_terms(log_constant))
    return log_constant, ours, theirs


def log_mean_exp(logs: Floats) -> Floats:
    return special.logsumexp(logs) - np.log(logs.size)
