"""Pareto-smoothed importance sampling for leaving one trial out, for many trials at once.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), with Zhang and Stephens's
(2009) estimate of the tail. ArviZ gives the same numbers, but loops over trials in Python.
"""

import math

import numpy as np
from scipy import special

from bayesrace.numerics.arrays import Floats

# A fifth of these is the shortest tail that can be fitted.
LEAST_DRAWS = 30
# The shape is shrunk towards this value, as if by this many draws.
_PRIOR_SHAPE, _PRIOR_DRAWS = 0.5, 10


def good_k(n_draws: int) -> float:
    """The Pareto k above which an estimate from this many draws is unreliable."""
    return min(1 - 1 / math.log10(n_draws), 0.7)


def leave_one_out(log_likelihood: Floats, efficiency: float) -> tuple[Floats, Floats]:
    """Each trial's elpd and Pareto k, from log-likelihoods by trial and draw.

    `efficiency` is the effective share of the draws. A tail that cannot be fitted is left as it
    is: k is then NaN if the tail is flat, which is harmless, and otherwise infinite.
    """
    n_draws = log_likelihood.shape[1]
    n_tail = int(min(n_draws / 5, 3 * math.sqrt(n_draws / efficiency)))
    n_body = n_draws - n_tail
    least = log_likelihood.min(axis=1)
    log_ratios = least[:, None] - log_likelihood
    log_ratios.partition(n_body - 1, axis=1)
    log_tail, body = np.sort(log_ratios[:, n_body:], axis=1), np.exp(log_ratios[:, :n_body])
    with np.errstate(all="ignore"):
        log_smoothed, k = _smooth(log_tail, body[:, -1:])
    # Outside the tail, a draw's ratio times its likelihood is exp(least), whichever draw it is.
    log_gain = np.logaddexp(math.log(n_body), special.logsumexp(log_smoothed - log_tail, axis=1))
    return least + log_gain - np.log(body.sum(axis=1) + np.exp(log_smoothed).sum(axis=1)), k


def _smooth(log_tail: Floats, cutoff: Floats) -> tuple[Floats, Floats]:
    """Replace each sorted tail by its fitted quantiles, capped at the largest ratio, which is 1."""
    n = log_tail.shape[1]
    k, scale = _fit_pareto(np.exp(log_tail) - cutoff)
    exponential = -np.log1p(-(np.arange(n) + 0.5) / n)
    quantiles = cutoff + scale[:, None] * exponential * special.exprel(k[:, None] * exponential)
    fitted = np.isfinite(k) & (scale > 0)
    log_smoothed = np.where(fitted[:, None], np.minimum(np.log(quantiles), 0), log_tail)
    return log_smoothed, np.where(fitted, k, np.where(log_tail[:, 0] == 0, np.nan, np.inf))


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """The generalised Pareto's shape and scale for each sorted row, or NaN if ties prevent it."""
    n = excess.shape[1]
    n_grid, quartile = 30 + math.isqrt(n), excess[:, int(n / 4 - 0.5), None]
    steps = np.sqrt(n_grid / (np.arange(n_grid) + 0.5)) - 1
    # Candidates for shape / scale, which are averaged by their profile likelihood.
    grid = steps / (3 * quartile) - 1 / excess[:, -1:]
    terms = grid[:, :, None] * excess[:, None, :]
    shapes = np.log1p(terms, out=terms).mean(axis=2)
    weights = special.softmax(n * (np.log(grid / shapes) - shapes), axis=1)
    ratio = np.where(quartile[:, 0] > excess[:, 0], (grid * weights).sum(axis=1), np.nan)
    shape = np.log1p(ratio[:, None] * excess).mean(axis=1)
    return (n * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (n + _PRIOR_DRAWS), shape / ratio
